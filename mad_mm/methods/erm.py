"""Plain training: the task's own loss on the batch as it is."""

from typing import Any

from torch import Tensor

from mad_mm.methods.base import Loss, Losses, Objective, Scorer, cross_entropy
from mad_mm.registry import MODELS


@MODELS.register_module()
class ERM(Objective):
    """Empirical risk minimisation, the default objective."""

    def prepare(self, inputs: Any, labels: Tensor) -> tuple[Any, Scorer]:
        def criterion(logits: Tensor, loss: Loss = cross_entropy) -> Losses:
            return loss(logits, labels)

        return inputs, criterion
