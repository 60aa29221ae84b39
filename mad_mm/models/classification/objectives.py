"""Training methods. Each turns a batch into inputs, and a criterion on their logits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mad_mm.errors import UserError
from mad_mm.nn import Criterion
from mad_mm.nn.consistency import attention_consistency, jensen_shannon
from mad_mm.nn.precision import no_autocast
from mad_mm.registry import MODELS


@MODELS.register_module()
class ERM:
    """Plain cross-entropy."""

    def prepare(self, inputs: Any, labels: Tensor) -> tuple[Any, Criterion]:
        return inputs, lambda logits: {'loss_ce': F.cross_entropy(logits, labels)}


@MODELS.register_module()
class Mixup:
    """Mixes each input and label with another's. Zhang et al., ICLR 2018."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.shares = torch.distributions.Beta(float(alpha), float(alpha))

    def prepare(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Criterion]:
        share = float(self.shares.sample())
        other = torch.randperm(len(labels)).to(labels.device, non_blocking=True)

        def criterion(logits: Tensor) -> dict[str, Tensor]:
            own, others = F.cross_entropy(logits, labels), F.cross_entropy(logits, labels[other])
            return {'loss_ce': others.lerp(own, share)}

        return inputs[other].lerp(inputs, share), criterion


@MODELS.register_module()
class AugMix:
    """Cross-entropy on the clean view, and agreement among the three of ``AugMixViews``."""

    def __init__(self, weight: float = 12.0) -> None:
        self.weight = weight

    def prepare(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Criterion]:
        def criterion(logits: Tensor) -> dict[str, Tensor]:
            views = logits.unflatten(0, (3, -1))
            agreement = self.weight * jensen_shannon(views)
            return {'loss_ce': F.cross_entropy(views[0], labels), 'loss_jsd': agreement}

        return _view_by_view(inputs, 3, 'AugMix'), criterion


@MODELS.register_module()
class ACVC:
    """Cross-entropy on both views of ``ACVCViews``, and agreement of their activation maps."""

    def __init__(self, weight: float = 0.06) -> None:
        self.weight = weight

    def prepare(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Criterion]:
        def criterion(logits: Tensor) -> dict[str, Tensor]:
            return {'loss_ce': 2 * F.cross_entropy(logits, labels.repeat(2))}

        return _view_by_view(inputs, 2, 'ACVC'), criterion

    def attention_loss(self, maps: Tensor, labels: Tensor) -> Tensor:
        with no_autocast(maps):
            return self.weight * attention_consistency(maps.unflatten(0, (2, -1)), labels)


def _view_by_view(inputs: Tensor, views: int, method: str) -> Tensor:
    if inputs.ndim != 5 or inputs.shape[1] != views:
        raise UserError(
            f'{method} needs {views} views of each image.\n'
            f"Add dict(type='mad_mm.{method}Views') before the training pipeline's last step."
        )
    return inputs.transpose(0, 1).flatten(0, 1)
