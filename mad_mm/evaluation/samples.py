"""What is kept of each test sample: a few counts of all, and small masks of a few."""

import dataclasses
import heapq
import zlib
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

import numpy as np

from mad_mm.evaluation.intervals import resampled, score_interval

_WORST, _TYPICAL, _POOL, _MISTAKES, _SIDE = 4, 3, 24, 12, 480


@dataclasses.dataclass(slots=True)
class Scored:
    """One sample.

    Args:
        file: The stack that it is a slice of, if any.
        counts: Rows of a class, and its hits, true pixels and predicted pixels.
        figure: Its own mIoU, or a classifier's confidence. It is None if no pixel is labelled.
        masks: Its truth and its prediction, shrunk.
    """

    name: str
    file: str
    counts: Any
    figure: float | None
    masks: np.ndarray | None = None


def of_masks(
    name: str, file: str, confusion: np.ndarray, masks: Sequence[np.ndarray], coarse: np.ndarray
) -> Scored:
    """Describe a segmented image. ``coarse`` gives the class that each is scored as."""
    true, said = np.nonzero(confusion)
    amounts, true, said = confusion[true, said], coarse[true], coarse[said]
    hits, truth, predicted = (
        np.bincount(classes, weights, len(coarse)).astype(np.int64)
        for classes, weights in ((true, amounts * (true == said)), (true, amounts), (said, amounts))
    )
    counts = np.column_stack([np.arange(len(coarse)), hits, truth, predicted])
    overlaps = hits[truth > 0] / (truth + predicted - hits)[truth > 0]
    table = np.arange(256, dtype=np.uint8)
    table[: len(coarse)] = coarse[:256]
    small = table[np.stack(masks).astype(np.uint8)]
    figure = 100 * float(overlaps.mean()) if len(overlaps) else None
    return Scored(name, file, counts[truth + predicted > 0], figure, small)


def shrunk(mask: Any) -> Any:
    """Return few enough of a mask's pixels to show it."""
    step = -(-max(mask.shape) // _SIDE)
    return mask[
        min(step // 2, mask.shape[0] - 1) :: step, min(step // 2, mask.shape[1] - 1) :: step
    ]


def of_answer(name: str, true: int, said: int, confidence: float) -> Scored:
    """Describe a classified sample."""
    counts = ((true, 1, 1, 1),) if true == said else ((true, 0, 1, 0), (said, 0, 0, 1))
    return Scored(name, '', counts, confidence)


class SampleLog:
    """One domain's samples, by their positions in it."""

    def __init__(self) -> None:
        self.samples: dict[int, Scored] = {}
        self._pictured: set[int] = set()

    def add(self, position: int, sample: Scored) -> None:
        """Keep masks for the worst samples, and for a fixed draw that typical ones come from."""
        self.samples[position] = sample
        if sample.figure is None or sample.masks is None:
            sample.masks = None
            return
        self._pictured.add(position)
        pool = heapq.nsmallest(_POOL, self._pictured, key=lambda n: zlib.crc32(b'%d' % n))
        for other in self._pictured - {*self._worst(), *pool}:
            self._pictured.remove(other)
            self.samples[other].masks = None

    def _worst(self) -> list[int]:
        return heapq.nsmallest(_WORST, self._pictured, key=lambda n: (self.samples[n].figure, n))

    def shown(self) -> list[tuple[str, int]]:
        """Return the kind and the position of each sample that is worth a look."""
        figures = {n: one.figure for n, one in self.samples.items() if one.figure is not None}
        if not self._pictured:
            wrong = (n for n in sorted(figures) if len(self.samples[n].counts) > 1)
            return [('mistake', n) for n in heapq.nlargest(_MISTAKES, wrong, figures.__getitem__)]
        middle, worst = median(figures.values()), self._worst()[: max(1, len(figures) // 2)]
        others = sorted(self._pictured - {*worst}, key=lambda n: (abs(figures[n] - middle), n))
        return [*(('worst', n) for n in worst), *(('typical', n) for n in others[:_TYPICAL])]

    def names(self) -> list[str]:
        """Return the samples' names, in order."""
        return [self.samples[n].name for n in sorted(self.samples)]

    def counts(self) -> np.ndarray:
        """Return every sample's counts, each row behind the sample's number."""
        ordered = (self.samples[n].counts for n in sorted(self.samples))
        rows = [(n, *row) for n, own in enumerate(ordered) for row in own]
        return np.array(rows, np.int64).reshape(-1, 5)

    def resample(
        self, domain: str, scores: Mapping[str, Any], classes: Sequence[str]
    ) -> dict[str, Any]:
        """Set the main score's ``draws`` and the number of ``groups``. Returns the intervals."""
        files: dict[str | int, int] = {}
        groups = [
            files.setdefault(self.samples[n].file or n, len(files)) for n in sorted(self.samples)
        ]
        scored = [n for n, name in enumerate(classes) if name in scores['per_class']]
        draws = resampled(self.counts(), np.array(groups), scored, domain)
        main = 'mIoU' if 'mIoU' in scores else 'accuracy'
        self.draws, self.groups = draws[main], len(files)
        return {
            name: score_interval(draws[key], len(files), key, scores[key])
            for name, key in (('interval', main), ('Dice_interval', 'Dice'))
            if key in scores
        }
