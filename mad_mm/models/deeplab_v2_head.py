"""DeepLab-v2's head, which MMSeg lacks."""

from collections.abc import Sequence
from typing import Any

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import Tensor

from mad_mm.nn import DilatedClassifier
from mad_mm.registry import MODELS


@MODELS.register_module()
class DeepLabV2Head(BaseDecodeHead):
    """Four dilated 3×3 convolutions from features to classes, summed. They are its ``conv_seg``."""

    def __init__(
        self,
        in_channels: int | Sequence[int],
        *,
        dilations: Sequence[int] = (6, 12, 18, 24),
        dropout_ratio: float = 0.0,
        **kwargs: Any,
    ) -> None:
        kwargs['channels'] = in_channels if isinstance(in_channels, int) else sum(in_channels)
        super().__init__(in_channels, dropout_ratio=dropout_ratio, **kwargs)
        self.conv_seg = DilatedClassifier(self.channels, self.out_channels, dilations)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.cls_seg(self._transform_inputs(inputs))
