"""The classification head, plain and with MAD."""

from typing import Any

from torch import Tensor, nn

from mad_mm.models.staged import Staged
from mad_mm.nn import BiasedBranch, Criterion
from mad_mm.nn.precision import no_autocast, widen
from mad_mm.registry import MODELS


@MODELS.register_module()
class ClsHead(nn.Module):
    """One linear layer."""

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.fc = nn.Linear(in_channels, num_classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.fc(features)

    def loss(self, features: Tensor, criterion: Criterion) -> Any:
        logits = widen(self(features))
        with no_autocast(logits):
            return criterion(logits)

    def general_share(self) -> float:
        """Return the present weight of any further loss on this classifier."""
        return 1.0


@MODELS.register_module()
class MADClsHead(Staged, ClsHead):
    """``ClsHead`` with a biased branch. Further keywords go to :class:`BiasedBranch`."""

    def __init__(
        self, in_channels: int, num_classes: int, num_biased_heads: int = 3, **options: Any
    ) -> None:
        super().__init__(in_channels, num_classes)
        self.biased = BiasedBranch(self.fc, num_heads=num_biased_heads, **options)

    def loss(self, features: Tensor, criterion: Criterion) -> dict[str, Tensor]:
        return self.biased.loss(self.fc, features, criterion, stage=self.current_stage())

    def general_share(self) -> float:
        return self.biased.general_share(self.current_stage())
