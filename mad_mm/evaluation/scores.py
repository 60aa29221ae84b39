"""From exact counts to scores, in percent. Rows are true classes and columns are predictions."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from mad_mm.errors import UserError

HEADLINES = ('mIoU', 'mAcc', 'accuracy')


def segmentation_scores(
    confusion: np.ndarray,
    classes: Sequence[str],
    *,
    domain: str,
    merge: Mapping[str, str],
    exclude: Collection[str],
) -> dict[str, Any]:
    """Score the classes that have labelled pixels here and are not in ``exclude``.

    Predicting any other class still counts against the true one. ``merge`` leads from a class to
    the coarser one that this domain has.
    """
    coarse = [classes.index(merge[name]) if name in merge else k for k, name in enumerate(classes)]
    merging = np.eye(len(classes), dtype=np.int64)[coarse]
    confusion = merging.T @ confusion @ merging
    trained = {merge.get(name, name) for name in classes if name not in exclude}
    hits = confusion.diagonal().tolist()
    truth, predicted = confusion.sum(1).tolist(), confusion.sum(0).tolist()
    per_class = {
        name: {
            'IoU': 100 * hits[k] / (truth[k] + predicted[k] - hits[k]),
            'Acc': 100 * hits[k] / truth[k],
        }
        for k, name in enumerate(classes)
        if truth[k] and name in trained
    }
    if not per_class:
        raise UserError(
            f'{domain}: has no labelled pixel of any class that the source has, so it has no '
            'score.\nCheck its masks and label_map with `mad-mm check`.'
        )
    return {
        'mIoU': fmean(scores['IoU'] for scores in per_class.values()),
        'mAcc': fmean(scores['Acc'] for scores in per_class.values()),
        'per_class': per_class,
        'confusion': confusion.tolist(),
    }


def classification_scores(
    confusion: np.ndarray, classes: Sequence[str], *, domain: str, exclude: Collection[str]
) -> dict[str, Any]:
    """Score the samples whose class is not in ``exclude``."""
    hits, truth = confusion.diagonal().tolist(), confusion.sum(1).tolist()
    scored = [k for k, name in enumerate(classes) if truth[k] and name not in exclude]
    if not scored:
        raise UserError(f'{domain}: has no sample of a class that the source has, so no score.')
    return {
        'accuracy': 100 * sum(hits[k] for k in scored) / sum(truth[k] for k in scored),
        'per_class': {classes[k]: {'Acc': 100 * hits[k] / truth[k]} for k in scored},
        'confusion': confusion.tolist(),
    }


def target_mean(domains: Mapping[str, Mapping[str, Any]]) -> dict[str, float] | None:
    """Return the plain mean over the targets, where there are several."""
    targets = [scores for scores in domains.values() if scores['role'] == 'target']
    if len(targets) < 2:
        return None
    return {key: fmean(t[key] for t in targets) for key in HEADLINES if key in targets[0]}
