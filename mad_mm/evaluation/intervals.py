"""How far a score depends on the choice of test samples, by the bootstrap."""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

DRAWS = 1000
_VALUES_AT_ONCE, _FEW = 2_000_000, 8


def resampled(
    counts: np.ndarray, groups: np.ndarray, scored: Sequence[int], domain: str
) -> dict[str, np.ndarray]:
    """Score a domain again on each of many draws of its groups, with replacement.

    The draws follow from the domain's name and size alone. So two models are scored on the same
    ones, and the differences of their scores are paired.

    Args:
        counts: Rows of a sample, a class, and its hits, true pixels and predicted pixels there.
        groups: For each sample, the number from 0 of its file. A file's slices are not independent.
        scored: The classes that count.

    Returns:
        The ``mIoU``, the ``accuracy`` and class 1's ``Dice`` of each draw.
    """
    size, classes = int(groups.max()) + 1, max(2, int(counts[:, 1].max()) + 1)
    cells = counts[:, 1], groups[counts[:, 0]]
    tables = [
        sparse.csr_matrix((counts[:, n].astype(float), cells), (classes, size)) for n in (2, 3, 4)
    ]
    random = np.random.RandomState(zlib.crc32(ascii(domain).encode()))  # Its stream never changes.
    step, parts = max(1, _VALUES_AT_ONCE // size), []
    for start in range(0, DRAWS, step):
        draws = random.randint(size, size=(min(step, DRAWS - start), size), dtype=np.int64)
        times = np.stack([np.bincount(draw, minlength=size) for draw in draws], 1).astype(float)
        parts.append([table @ times for table in tables])
    hits, truth, predicted = np.concatenate(parts, 2)
    with np.errstate(invalid='ignore', divide='ignore'):
        overlaps = (hits / (truth + predicted - hits).clip(1))[scored]
        return {
            'mIoU': 100 * overlaps.sum(0) / (truth[scored] > 0).sum(0),
            'accuracy': 100 * hits[scored].sum(0) / truth[scored].sum(0),
            'Dice': 200 * hits[1] / (truth[1] + predicted[1]),
        }


def interval(draws: np.ndarray, size: int) -> list[float] | None:
    """Return the 95% interval of a score's draws from so many groups. One group gives none.

    The percentiles are moved out as Student's t is from the normal, because the plain ones are too
    narrow for few samples (Hesterberg, The American Statistician, 2015). With very few, even the
    extreme draws are too near, so it is Student's interval with the draws' deviation.
    """
    if size < 2 or not len(draws := draws[np.isfinite(draws)]):
        return None
    reach = -np.sqrt(size / (size - 1)) * special.stdtrit(size - 1, 0.025)
    if size < _FEW:
        return [float(draws.mean() + sign * reach * draws.std()) for sign in (-1, 1)]
    return np.quantile(draws, [special.ndtr(-reach), special.ndtr(reach)]).tolist()


def score_interval(draws: np.ndarray, size: int, key: str, score: float) -> list[float] | None:
    """Return the interval of the score of this name, which holds that score."""
    if (found := interval(draws, size)) is None:
        return None
    if key == 'accuracy' and score in (0, 100):  # No draw differs, so this is the binomial bound.
        bound = 100 * 0.025 ** (1 / size)
        return [bound, 100.0] if score else [0.0, 100 - bound]
    return [max(0.0, min(found[0], score)), min(100.0, max(found[1], score))]
