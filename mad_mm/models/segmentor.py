"""MMSeg's encoder-decoder, trained under one of the methods' objectives."""

import functools
from typing import Any

import torch
from mmengine.registry import MODELS as ANY_MODEL
from mmengine.structures import PixelData
from mmseg.models.segmentors import EncoderDecoder
from mmseg.structures import SegDataSample
from mmseg.utils import add_prefix
from torch import Tensor, nn

from mad_mm.registry import MODELS


@MODELS.register_module()
class Segmentor(EncoderDecoder):
    """Takes the stock model's arguments and an ``objective``, as ``Classifier`` does.

    The objective shapes training alone. Prediction and the checkpoint's keys are stock's.
    """

    def __init__(self, *args: Any, objective: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.objective = ANY_MODEL.build(objective)
        self.views = self.objective.VIEWS
        self.data_preprocessor.register_forward_pre_hook(self._part_views, with_kwargs=True)

    def init_weights(self) -> None:
        super().init_weights()  # The runner does this before it resumes, too.
        self.objective.remember(self.backbone)

    def _part_views(self, module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        """Views travel as more bands of one image. Each becomes a sample, normalised alone."""
        data, training = args[0], args[1] if args[1:] else kwargs.get('training')
        if self.views == 1 or not training:
            return None
        inputs = [view for image in data['inputs'] for view in image.chunk(self.views)]
        bands = next(m for m in self.backbone.modules() if isinstance(m, nn.Conv2d)).in_channels
        if len(data['inputs'][0]) != self.views * bands:
            raise self.objective.lacking_views()
        samples = [sample.clone() for sample in data['data_samples'] for _ in range(self.views)]
        return ({**data, 'inputs': inputs, 'data_samples': samples}, *args[1:]), kwargs

    def loss(self, inputs: Tensor, data_samples: list[SegDataSample]) -> dict[str, Tensor]:
        labels = torch.stack([sample.gt_sem_seg.data[0] for sample in data_samples[:: self.views]])
        inputs = inputs.unflatten(0, (-1, self.views)) if self.views > 1 else inputs
        inputs, criterion = self.objective.prepare(inputs, labels)
        features = self.backbone(inputs)
        losses = self.objective.feature_losses(inputs, features[-1], labels)
        features = self.neck(features) if self.with_neck else features
        for name, head in self._heads().items():
            own = functools.partial(criterion, loss=functools.partial(_pixel_losses, head))
            ours = hasattr(head, 'loss_under')
            losses |= add_prefix(
                head.loss_under(features, own) if ours else own(head(features)), name
            )
        return losses

    def _heads(self) -> dict[str, Any]:
        """Return each head under the name that stock logs its losses by."""
        others: Any = self.auxiliary_head if self.with_auxiliary_head else nn.ModuleList()
        if not isinstance(others, nn.ModuleList):
            return {'decode': self.decode_head, 'aux': others}
        return {'decode': self.decode_head, **{f'aux_{n}': one for n, one in enumerate(others)}}


def _pixel_losses(head: Any, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    samples = [SegDataSample(gt_sem_seg=PixelData(data=label[None])) for label in labels]
    return getattr(head, 'pixel_losses', head.loss_by_feat)(logits, samples)
