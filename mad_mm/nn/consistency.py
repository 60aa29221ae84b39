"""The consistency losses of AugMix and ACVC. They know nothing of MAD."""

import math

import torch
from torch import Tensor

from mad_mm.nn.precision import widen


def jensen_shannon(logits: Tensor) -> Tensor:
    """Mean divergence among V views' softmaxes over the last axis, for V×B×N logits."""
    logs = widen(logits).log_softmax(-1)
    mixture = logs.logsumexp(0) - math.log(len(logs))
    return (logs.exp() * (logs - mixture)).sum(-1).mean()


def attention_consistency(maps: Tensor, target: Tensor, *, wrong_classes: int = 3) -> Tensor:
    """ACVC's loss on V×B×K×N class activation maps, whose first view is the clean one.

    The true class's maps should agree between views, and those of the wrong classes that are most
    active in the clean view should be flat.
    """
    maps, rows = widen(maps), torch.arange(len(target), device=target.device)
    activity = maps[0].detach().sum(-1).scatter(1, target[:, None], -math.inf)
    wrong = activity.topk(min(wrong_classes, maps.shape[2] - 1)).indices
    unevenness = -maps[:, rows[:, None], wrong].log_softmax(-1).mean(-1)
    return jensen_shannon(maps[:, rows, target]) + unevenness.sum(-1).mean()
