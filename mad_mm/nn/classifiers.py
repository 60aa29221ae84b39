"""The classifiers that can be MAD's general branch, each seen as one vector per class."""

import itertools
from collections.abc import Sequence
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mad_mm.nn.precision import widen


class DilatedClassifier(nn.ModuleList):
    """DeepLab-v2's classifier: the sum of dilated 3×3 convolutions."""

    def __init__(
        self, in_channels: int, num_classes: int, dilations: Sequence[int] = (6, 12, 18, 24)
    ) -> None:
        super().__init__(
            nn.Conv2d(in_channels, num_classes, 3, padding=d, dilation=d) for d in dilations
        )
        self.dilations = tuple(dilations)

    def forward(self, features: Tensor) -> Tensor:
        return classify(self, features, *class_parameters(self))


Classifier = nn.Linear | nn.Conv2d | DilatedClassifier


def class_parameters(classifier: Classifier) -> tuple[Tensor, Tensor | None]:
    """Return the K×D class vectors, which are the flattened kernels joined, and the K biases."""
    if isinstance(classifier, DilatedClassifier):
        convs = cast(list[nn.Conv2d], list(classifier))
        bias = torch.stack([cast(Tensor, conv.bias) for conv in convs]).sum(0)
        return torch.cat([conv.weight.flatten(1) for conv in convs], 1), bias
    return classifier.weight.flatten(1), classifier.bias


def classify(
    classifier: Classifier, features: Tensor, vectors: Tensor, bias: Tensor | None
) -> Tensor:
    """Apply ``classifier`` with N×D ``vectors`` in place of its own. The scores are on axis 1."""
    if isinstance(classifier, nn.Linear):
        return F.linear(features, vectors, bias).movedim(-1, 1)
    if isinstance(classifier, nn.Conv2d):
        kernel = vectors.unflatten(1, classifier.weight.shape[1:])
        return classifier._conv_forward(features, kernel, bias)
    kernels = vectors.unflatten(1, (len(classifier), -1, 3, 3))
    # One product is faster on a CPU while there are few outputs. It would fix an exported size.
    few = 9 * len(classifier) * len(vectors) <= 2 * features.shape[1]
    if few and features.device.type == 'cpu' and not torch.onnx.is_in_onnx_export():
        return _shifted_product(features, kernels, classifier.dilations, bias)
    return _sum_of_dilated(features, kernels.unbind(1), classifier.dilations, bias)


def _shifted_product(
    features: Tensor, kernels: Tensor, dilations: Sequence[int], bias: Tensor | None
) -> Tensor:
    """Apply every tap of N×4×C×3×3 kernels at every position, then shift each into place."""
    product = F.conv2d(features, kernels.permute(1, 3, 4, 0, 2).flatten(0, 3)[..., None, None])
    shifts = itertools.product(dilations, (-1, 0, 1), (-1, 0, 1))
    total: Any = 0 if bias is None else bias[:, None, None]
    for tap, (d, down, across) in zip(product.split(len(kernels), 1), shifts, strict=True):
        if abs(d * down) < features.shape[2] and abs(d * across) < features.shape[3]:
            total = total + widen(F.pad(tap, (-d * across, d * across, -d * down, d * down)))
    return total


def _sum_of_dilated(
    features: Tensor, kernels: Sequence[Tensor], dilations: Sequence[int], bias: Tensor | None
) -> Tensor:
    total = F.conv2d(features, kernels[0], bias, padding=dilations[0], dilation=dilations[0])
    for kernel, d in zip(kernels[1:], dilations[1:], strict=True):
        total = total + F.conv2d(features, kernel, padding=d, dilation=d)
    return total
