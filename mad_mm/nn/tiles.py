"""Work on resized logits, in tiles that stay in the cache. Resizing is two small products."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mad_mm.nn.devices import sent

_TILE_VALUES, _DEVICE_TILE_VALUES = 200_000, 6_000_000


class Band(NamedTuple):
    """A run of output positions, the input positions that they read, and the weights between."""

    outputs: slice
    inputs: slice
    weights: Tensor


Bands = tuple[list[Band], list[Band]]


def resize_rows(matrix: Tensor, rows: int, align_corners: bool) -> Tensor:
    """Resize along the first axis, as ``F.interpolate`` does."""
    size, places = len(matrix), torch.arange(rows, dtype=torch.float64)
    if align_corners:
        places = places * (size - 1) / max(rows - 1, 1)
    else:
        places = ((places + 0.5) * size / rows - 0.5).clamp(min=0)
    before = places.long()
    return matrix[before].lerp(matrix[(before + 1).clamp(max=size - 1)], places.frac()[:, None])


def resize_matrix(size: int, new_size: int, align_corners: bool) -> Tensor:
    """Return the new_size×size weights that resize one axis."""
    return resize_rows(torch.eye(size, dtype=torch.float64), new_size, align_corners)


def cut(down: Tensor, across: Tensor, like: Tensor) -> Bands:
    """Cut the two axes' matrices into the rows and columns of tiles, for ...×K×h×w ``like``.

    A CPU's tiles fit its cache. A device's are far larger, since it pays for each launch.
    """
    classes = like.shape[-3]
    if like.is_cpu:
        width = min(len(across), 128 if classes <= 64 else 64)
        height = min(96, max(4, _TILE_VALUES // (classes * width)))
    else:
        width = min(len(across), 2048)
        height = max(4, _DEVICE_TILE_VALUES // (like.shape[:-2].numel() * width))
    return list(_bands(down, height, like)), list(_bands(across, width, like))


def bands_between(logits: Tensor, size: Sequence[int], align_corners: bool) -> Bands:
    """Return the tiles that resize B×K×h×w logits to a size. Each step asks for the same ones."""
    return _bands_between(logits.shape, logits.dtype, logits.device, tuple(size), align_corners)


@functools.lru_cache(maxsize=16)
def _bands_between(shape: Any, dtype: Any, device: Any, size: Any, align_corners: bool) -> Bands:
    down, across = (
        resize_matrix(*pair, align_corners) for pair in zip(shape[2:], size, strict=True)
    )
    return cut(down, across, torch.empty((), dtype=dtype, device=device).expand(shape))


def _bands(matrix: Tensor, step: int, like: Tensor) -> Iterator[Band]:
    for start in range(0, len(matrix), step):
        outputs = slice(start, start + step)
        first, last = matrix[outputs].sum(0).nonzero()[[0, -1], 0].tolist()
        inputs = slice(first, last + 1)
        weights = matrix[outputs, inputs].to(like.dtype).contiguous()
        yield Band(outputs, inputs, sent(weights, like.device))


def widen_strip(logits: Tensor, column: Band) -> Tensor:
    """Resize B×K×h×w logits across, for one column of W outputs. Returns B×h×(K·W)."""
    return (logits[..., column.inputs].transpose(1, 2).contiguous() @ column.weights.T).flatten(2)


def tile_of(strip: Tensor, row: Band, classes: int) -> Tensor:
    """Resize a strip down, for one row of H outputs. Returns B×H×K×W."""
    weights = row.weights.expand(len(strip), -1, -1)
    return weights.bmm(strip[:, row.inputs]).unflatten(2, (classes, -1))


def choose_resized(
    logits: Tensor, down: Tensor, across: Tensor, labels: Tensor, confidence: Tensor | None = None
) -> None:
    """Resize K×h×w logits by H×h and W×w matrices, and fill in each pixel's best class.

    Args:
        labels: The H×W map to fill.
        confidence: Another, for the probability of each pixel's class.
    """
    classes = len(logits)
    rows, columns = cut(down, across / math.log(2), logits)  # For exp2, which is faster than exp.
    for column in columns:
        strip = widen_strip(logits[None], column)
        for row in rows:
            tile, place = tile_of(strip, row, classes), (row.outputs, column.outputs)
            tile.sub_(tile.amax(2, keepdim=True))
            if confidence is not None:
                confidence[place] = tile.exp2().sum(2).reciprocal_()[0]
            labels[place] = first_best(tile)[0]


def first_best(tile: Tensor) -> Tensor:
    """Return ``argmax(2)``, which is not vectorised, of a tile whose maxima are 0. It is spent."""
    classes, losers = tile.shape[2], tile.sign_()
    ranks = torch.arange(0, -classes, -1, dtype=tile.dtype, device=tile.device)[:, None]
    return torch.add(ranks, losers, alpha=classes, out=tile).amax(2).neg_()


def column_cross_entropy(
    logits: Tensor,
    labels: Tensor,
    weights: Tensor,
    rows: list[Band],
    column: Band,
    gradient: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return each pixel's weighted loss, and whether it is a hit, for B×H×1×W labels.

    Each tile's gradient is taken while the tile is at hand, and added to the low-resolution one.
    """
    classes, low = logits.shape[1], logits[..., column.inputs]
    # Unless the best classes tie, as on dead features, a margin of zero shows a hit.
    # A device is not asked, since that would wait for it.
    tied = not low.is_cpu or (low - low.amax(1, keepdim=True)).sign_().sum(1).max() > 1 - classes
    # In base two, because exp2 is several times faster than exp on some processors.
    strip = widen_strip(logits, column._replace(weights=column.weights / math.log(2)))
    back, losses, hits = torch.zeros_like(strip), [], []
    for row in rows:
        tile, label, weight = (
            tile_of(strip, row, classes),
            labels[:, row.outputs],
            weights[:, row.outputs],
        )
        margin = tile.sub_(tile.amax(2, keepdim=True)).gather(2, label)
        hits.append(first_best(tile.clone())[:, :, None] == label if tied else margin == 0)
        total = tile.exp2_().sum(2, keepdim=True)
        tile.mul_(weight / total).scatter_add_(2, label, -weight)
        back[:, row.inputs] += row.weights.T.expand(len(tile), -1, -1).bmm(tile.flatten(2))
        losses.append(total.log2_().sub_(margin))
    gradient[..., column.inputs] += (back.unflatten(2, (classes, -1)) @ column.weights).transpose(
        1, 2
    )
    return torch.cat(losses, 1).mul_(weights).mul_(math.log(2)), torch.cat(hits, 1)
