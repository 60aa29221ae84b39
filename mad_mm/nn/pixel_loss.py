"""Upsampling, cross-entropy and accuracy as one operation."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mad_mm.errors import UserError
from mad_mm.nn.precision import no_autocast, widen
from mad_mm.nn.tiles import cut, first_best, resize_matrix, tile_of, widen_strip


class PixelSums(NamedTuple):
    """Sums over the valid pixels. A pixel is a hit when its class is the first best."""

    loss: Tensor
    weight: Tensor
    hits: Tensor
    pixels: Tensor


def upsampled_cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = 255,
    align_corners: bool = False,
    class_weight: Tensor | None = None,
    form: str | None = None,
) -> Tensor:
    """Cross-entropy of B×K×h×w logits, bilinearly resized to the B×H×W target.

    Returns the mean over valid pixels, and 0 when there are none. ``form`` is ``'tiled'``, the
    default on a CPU, which never holds a full-size map and has no second derivative; ``'plain'``,
    the default elsewhere; or ``'compiled'``, through ``torch.compile``.
    """
    sums = pixel_sums(
        logits,
        target,
        ignore_index=ignore_index,
        align_corners=align_corners,
        class_weight=class_weight,
        form=form,
    )
    return sums.loss / torch.where(sums.weight > 0, sums.weight, 1)


def pixel_sums(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = 255,
    align_corners: bool = False,
    class_weight: Tensor | None = None,
    form: str | None = None,
) -> PixelSums:
    """Return the sums behind :func:`upsampled_cross_entropy`, and behind its accuracy."""
    if (
        logits.ndim != 4
        or target.ndim != 3
        or len(logits) != len(target)
        or target.is_floating_point()
    ):
        raise UserError(
            'Expected logits of B×K×h×w and whole-number labels of B×H×W, '
            f'but got {tuple(logits.shape)} and {target.dtype} of {tuple(target.shape)}.'
        )
    logits, classes = widen(logits), logits.shape[1]
    weight = None if class_weight is None else class_weight.to(logits, non_blocking=True)
    if weight is not None and weight.shape != (classes,):
        raise UserError(f'Expected {classes} class weights, but got {tuple(weight.shape)}.')
    compute = loss_form(form or ('tiled' if logits.device.type == 'cpu' else 'plain'))
    with no_autocast(logits):
        return PixelSums(*compute(logits, target, weight, ignore_index, align_corners))


def _valid_labels(target: Tensor, ignore_index: int) -> tuple[Tensor, Tensor]:
    """Return the labels, with 0 for the ignored ones, and whether each is valid."""
    labels = target.long()
    valid = labels != ignore_index
    return labels.where(valid, 0), valid


def _weights(labels: Tensor, valid: Tensor, class_weight: Tensor | None, like: Tensor) -> Tensor:
    return valid.to(like.dtype) if class_weight is None else class_weight[labels] * valid


def _plain(
    logits: Tensor, target: Tensor, class_weight: Tensor | None, ignore_index: int, align: bool
) -> tuple[Tensor, ...]:
    labels, valid = _valid_labels(target, ignore_index)
    weights = _weights(labels, valid, class_weight, logits)
    full = F.interpolate(logits, target.shape[1:], mode='bilinear', align_corners=align)
    losses = F.cross_entropy(full, labels, reduction='none')
    hits = (full.argmax(1) == labels) & valid
    return (losses * weights).sum(), weights.sum(), hits.sum(), valid.sum()


def _tiled(logits: Tensor, *others: Any) -> tuple[Tensor, ...]:
    return _Tiled.apply(logits, torch.is_grad_enabled() and logits.requires_grad, *others)


class _Tiled(torch.autograd.Function):
    """Each tile's gradient is taken while the tile is at hand, and kept at the logits' size."""

    @staticmethod
    def forward(
        ctx: Any,
        logits: Tensor,
        learn: bool,
        target: Tensor,
        class_weight: Tensor | None,
        ignore_index: int,
        align: bool,
    ) -> tuple[Tensor, ...]:
        classes, height = logits.shape[1:3]
        sizes = zip(logits.shape[2:], target.shape[1:], strict=True)
        down, across = (resize_matrix(*pair, align) for pair in sizes)
        rows, columns = cut(down, across, logits)
        gradient, sums = torch.zeros_like(logits), logits.new_zeros(4, dtype=torch.float64)
        for image, column in (
            (image, column) for image in range(len(logits)) for column in columns
        ):
            labels, valid = _valid_labels(target[image, :, None, column.outputs], ignore_index)
            _check_labels(labels, classes, ignore_index)
            weights = _weights(labels, valid, class_weight, logits)
            # In base two, because exp2 is several times faster than exp on some processors.
            strip = widen_strip(
                logits[image], column._replace(weights=column.weights / math.log(2))
            )
            back = torch.zeros_like(strip)
            margins, totals = torch.empty_like(weights), torch.empty_like(weights)
            hits, tied = valid.clone(), _has_ties(logits[image, :, :, column.inputs])
            for row in rows:
                tile, span = tile_of(strip, row, classes), row.outputs
                tile -= tile.amax(1, keepdim=True)
                torch.gather(tile, 1, labels[span], out=margins[span])
                total = torch.sum(tile.exp2_(), 1, keepdim=True, out=totals[span])
                if tied:
                    hits[span] &= first_best(tile.clone())[:, None] == labels[span]
                if learn:
                    tile.mul_(weights[span] / total).scatter_add_(1, labels[span], -weights[span])
                    back[row.inputs].addmm_(row.weights.T, tile.flatten(1))
            narrow = back.view(height, classes, -1) @ column.weights
            gradient[image, :, :, column.inputs] += narrow.transpose(0, 1)
            losses, hits = totals.log2_().sub_(margins).mul_(weights), hits & margins.logical_not()
            counts = [hits.count_nonzero(), valid.count_nonzero()]
            sums += torch.stack(
                [one.double() for one in (math.log(2) * losses.sum(), weights.sum(), *counts)]
            )
        outputs = (
            *(one.to(logits, copy=True) for one in sums[:2]),
            *(one.long() for one in sums[2:]),
        )
        ctx.save_for_backward(gradient)
        ctx.mark_non_differentiable(*outputs[1:])
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor, *unused: Any) -> tuple[Tensor | None, ...]:
        return ctx.saved_tensors[0] * upstream, *[None] * 5


def _has_ties(logits: Tensor) -> bool:
    """Unless the best classes tie, as on dead features, a margin of zero shows a hit."""
    return bool((logits - logits.amax(0)).sign_().sum(0).max() > 1 - len(logits))


def _check_labels(labels: Tensor, classes: int, ignore_index: int) -> None:
    low, high = torch.aminmax(labels)
    if low < 0 or high >= classes:
        raise UserError(
            f'A label is {int(low if low < 0 else high)}, but there are {classes} classes and '
            f'{ignore_index} is ignored.\nMake the masks and num_classes agree.'
        )


@functools.cache
def loss_form(name: str) -> Callable[..., tuple[Tensor, ...]]:
    """Return the function behind a form's name."""
    if name not in ('tiled', 'plain', 'compiled'):
        raise UserError(f"The loss's form is 'tiled', 'plain' or 'compiled', not {name!r}.")
    return torch.compile(_plain) if name == 'compiled' else dict(tiled=_tiled, plain=_plain)[name]
