"""From the logits of overlapping windows to a class map, with no full-size logits on the way.

Upsampling a window's logits, blending it with its neighbours, unpadding, unflipping and resizing
to the original size each act on one axis at a time. So they compose into one sparse matrix an axis.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from mad_mm.nn.precision import no_autocast, widen
from mad_mm.nn.tiles import choose_resized

_HELD_VALUES = 10_000_000  # Of one row of windows' logits.
_PANEL_POSITIONS = 2048
_BATCH_PIXELS = 150_000


@dataclasses.dataclass(frozen=True)
class Axis:
    """How one axis of an input is cut into windows, and how it maps back to the original.

    Args:
        size: Its length as the network sees it, with any padding.
        original: Its length in the class map.
        window, stride: The windows' length and their distance. The last is moved back to fit.
        blend: Fades a window out towards its ends. Otherwise overlapping windows weigh the same.
        padding: How much was added before and after.
    """

    size: int
    original: int
    window: int
    stride: int
    blend: bool = False
    padding: tuple[int, int] = (0, 0)
    flipped: bool = False
    align_corners: bool = False

    @property
    def spans(self) -> list[slice]:
        """The windows."""
        last = max(0, self.size - self.window)
        return [
            slice(n, min(n + self.window, self.size)) for n in (*range(0, last, self.stride), last)
        ]


def fade(length: int, overlap: int) -> np.ndarray:
    """Return a window's weights, which rise from each end over the ``overlap``."""
    middles = np.arange(length) + 0.5
    return (np.minimum(middles, length - middles) / max(overlap, 0.5)).clip(max=1)


@functools.lru_cache(maxsize=16)
def _matrix(axis: Axis, positions: int) -> sparse.csr_matrix:
    """Return the weights from all windows' logits, of so many ``positions`` each, to the map."""
    spans, length = axis.spans, min(axis.window, axis.size)
    places = np.concatenate([np.arange(span.start, span.stop) for span in spans])
    weights = np.tile(fade(length, (axis.window - axis.stride) * axis.blend), len(spans))
    weights /= np.bincount(places, weights)[places]
    blend = sparse.csr_matrix((weights, (places, np.arange(len(places)))), (axis.size, len(places)))
    upsample = sparse.block_diag([_resizing(positions, length, axis.align_corners)] * len(spans))
    kept = np.arange(axis.padding[0], axis.size - axis.padding[1])[:: -1 if axis.flipped else 1]
    return _resizing(len(kept), axis.original, axis.align_corners) @ (blend @ upsample)[kept]


def _resizing(size: int, new_size: int, align_corners: bool) -> sparse.csr_matrix:
    """Return the new_size×size weights of ``F.interpolate``."""
    rows = np.arange(new_size)
    if align_corners:
        places = rows * (size - 1) / max(new_size - 1, 1)
    else:
        places = ((rows + 0.5) * size / new_size - 0.5).clip(0)
    before, share = places.astype(int), places % 1
    cells = np.tile(rows, 2), np.concatenate([before, (before + 1).clip(max=size - 1)])
    return sparse.csr_matrix((np.concatenate([1 - share, share]), cells), (new_size, size))


def _blocks(axis: Axis, positions: int, most: int) -> Iterator[tuple[slice, range, slice, Tensor]]:
    """Cut the map where it reaches ``most`` further windows.

    Yields each block's span, its windows, the positions that it reads in those, and the weights.
    """
    matrix = _matrix(axis, positions)
    reached = np.maximum.reduceat(matrix.indices, matrix.indptr[:-1]) // (positions * most)
    for start, end in itertools.pairwise([0, *np.flatnonzero(np.diff(reached)) + 1, len(reached)]):
        block = matrix[start:end]
        first, last = int(block.indices.min()), int(block.indices.max())
        windows = range(first // positions, last // positions + 1)
        read = slice(first % positions, last + 1 - windows.start * positions)
        yield (
            slice(start, end),
            windows,
            read,
            torch.from_numpy(block[:, first : last + 1].toarray()),
        )


def class_maps(
    network: Callable[[Sequence[tuple[slice, slice]]], Tensor],
    down: Axis,
    across: Axis,
    *,
    confidence: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Return an input's H×W classes and, if asked, each one's probability.

    It works down panels of a few windows' width, so the logits that it holds do not grow with the
    input. Only the windows between two panels are computed twice.

    Args:
        network: Gives N×K×h×w logits for N windows, each a pair of spans.
    """
    rows, columns = down.spans, across.spans
    corner = widen(network([(rows[0], columns[0])]))
    (_, classes, height, width), pixels = corner.shape, rows[0].stop * columns[0].stop

    def row_of(row: int, windows: range) -> Tensor:
        known = [corner] * (row == windows.start == 0)
        spans = [(rows[row], columns[n]) for n in windows[len(known) :]]
        step = max(1, _BATCH_PIXELS // pixels)
        found = [widen(network(spans[n : n + step])) for n in range(0, len(spans), step)]
        return _joined([one for batch in (*known, *found) for one in batch], 2)

    size, kind = (down.original, across.original), torch.uint8 if classes < 256 else torch.long
    labels = corner.new_empty(size, dtype=kind)
    chances = corner.new_empty(size) if confidence else None
    most = max(1, min(_HELD_VALUES // corner.numel(), _PANEL_POSITIONS // width))
    for panel, windows, used, sideways in _blocks(across, width, most):
        held: dict[int, Tensor] = {}
        for band, needed, read, downwards in _blocks(down, height, 1):
            held = {n: held[n] for n in needed if n in held}
            held |= {n: row_of(n, windows) for n in needed if n not in held}
            logits = _joined([held[n] for n in needed], 1)[:, read, used]
            outputs = (one if one is None else one[band, panel] for one in (labels, chances))
            with no_autocast(logits):
                choose_resized(logits, downwards, sideways, *outputs)  # type: ignore[arg-type]
    return labels, chances


def _joined(parts: list[Tensor], axis: int) -> Tensor:
    return torch.cat(parts, axis) if parts[1:] else parts[0]
