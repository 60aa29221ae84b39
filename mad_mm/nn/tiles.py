"""Bilinear resizing as two small matrix products, in tiles that stay in the CPU's cache."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

_TILE_VALUES = 200_000


class Band(NamedTuple):
    """A run of output positions, the input positions that they read, and the weights between."""

    outputs: slice
    inputs: slice
    weights: Tensor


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


def cut(down: Tensor, across: Tensor, like: Tensor) -> tuple[list[Band], list[Band]]:
    """Cut the two axes' matrices into the rows and columns of tiles, for ...×K×h×w ``like``."""
    classes = like.shape[-3]
    width = min(len(across), 128 if classes <= 64 else 64)
    height = min(96, max(4, _TILE_VALUES // (classes * width)))
    return list(_bands(down.to(like), height)), list(_bands(across.to(like), width))


def _bands(matrix: Tensor, step: int) -> Iterator[Band]:
    read = (matrix > 0).byte()
    first = read.argmax(1).tolist()
    end = (matrix.shape[1] - read.flip(1).argmax(1)).tolist()
    for start in range(0, len(matrix), step):
        outputs = slice(start, start + step)
        inputs = slice(min(first[outputs]), max(end[outputs]))
        yield Band(outputs, inputs, matrix[outputs, inputs].contiguous())


def widen_strip(logits: Tensor, column: Band) -> Tensor:
    """Resize K×h×w logits across, for one column of W outputs. Returns h×(K·W)."""
    return (logits[:, :, column.inputs].transpose(0, 1).contiguous() @ column.weights.T).flatten(1)


def tile_of(strip: Tensor, row: Band, classes: int) -> Tensor:
    """Resize a strip down, for one row of H outputs. Returns H×K×W."""
    return (row.weights @ strip[row.inputs]).unflatten(1, (classes, -1))


def resized_argmax(logits: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Return the H×W best classes of K×h×w logits, resized by H×h and W×w matrices."""
    classes = len(logits)
    rows, columns = cut(down, across, logits)
    best = torch.empty(len(down), len(across), dtype=torch.long, device=logits.device)
    for column in columns:
        strip = widen_strip(logits, column)
        for row in rows:
            best[row.outputs, column.outputs] = first_best(tile_of(strip, row, classes))
    return best


def first_best(tile: Tensor) -> Tensor:
    """Return ``tile.argmax(1)`` in floats, overwriting the tile. ``argmax`` is not vectorised."""
    classes = tile.shape[1]
    losers = tile.sub_(tile.amax(1, keepdim=True)).sign_()
    ranks = torch.arange(0, -classes, -1, dtype=tile.dtype, device=tile.device)[:, None]
    return torch.add(ranks, losers, alpha=classes, out=tile).amax(1).neg_()
