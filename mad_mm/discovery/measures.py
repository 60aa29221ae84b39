"""What a source's pixels say of the model that suits it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from mad_mm.datasets.segmentation.labels import IGNORE
from mad_mm.datasets.survey import Sample, read_each

_SAMPLES, _PIXELS = 100, 256**2


@dataclasses.dataclass(frozen=True)
class Shapes:
    """The regions of every class but the commonest.

    Args:
        width: Twice their area over their outline, in pixels. For a line, that is its width.
        length: Their usual area over the square of that. It is about 4 for a blob.
    """

    width: float
    length: float


def band_statistics(
    samples: Sequence[Sample], load: Callable[[Sample], np.ndarray]
) -> tuple[list[float], list[float]]:
    """Return each band's mean and deviation, with colour as RGB, over a spread of the samples."""

    def moments(sample: Sample) -> np.ndarray:
        image = load(sample)
        step = 1 + int((image.shape[0] * image.shape[1] / _PIXELS) ** 0.5)
        pixels = image[::step, ::step].reshape(-1, image.shape[2]).astype(np.float64)
        return np.stack([pixels.mean(0), pixels.var(0)])

    means, variances = np.stack(_of_some(samples, moments), 1)
    deviations = np.sqrt(variances.mean(0) + means.var(0))
    order = -1 if len(deviations) == 3 else 1
    return _rounded(means.mean(0)[::order]), [one or 1.0 for one in _rounded(deviations[::order])]


def shapes_of(
    samples: Sequence[Sample], load: Callable[[Sample], np.ndarray], *, ground: int
) -> Shapes | None:
    """Measure the masks that ``load`` gives, leaving out the class ``ground``."""

    def sums(sample: Sample) -> np.ndarray:
        ids = load(sample)
        counted, outline = (ids != ground) & (ids != IGNORE), 0
        for one, mask in ((ids, counted), (ids.T, counted.T)):
            edges = one[1:] != one[:-1]
            outline += (edges & mask[1:]).sum() + (edges & mask[:-1]).sum()
        areas = cv2.connectedComponentsWithStats(counted.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        return np.array([areas.sum(), outline, np.square(areas, dtype=float).sum()])

    area, outline, squares = np.sum(_of_some(samples, sums), 0).tolist()
    if not outline:
        return None
    width = 2 * area / (outline * np.pi / 4)  # Steps along the grid are longer than the outline.
    return Shapes(width, squares / area / width**2)


def _of_some(samples: Sequence[Sample], read: Callable[[Sample], Any]) -> list[Any]:
    some = samples[:: 1 + len(samples) // _SAMPLES]
    return read_each(some, read, label='Measuring', cache_key=None)


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f'{value:.6g}') for value in values.tolist()]
