"""Accuracy for each domain."""

from typing import Any

import numpy as np

from mad_mm.evaluation.domain_metric import DomainMetric
from mad_mm.evaluation.scores import classification_scores
from mad_mm.registry import METRICS


@METRICS.register_module()
class DomainAccuracy(DomainMetric):
    """Scores classification, over the samples of the classes that the source has."""

    def count(self, sample: dict[str, Any]) -> tuple[Any, Any]:
        return (sample['gt_label'], sample['pred_label']), 1

    def score(self, confusion: np.ndarray, domain: dict[str, Any]) -> dict[str, Any]:
        exclude = (self.source or {}).get('absent', ())
        return classification_scores(
            confusion, domain['classes'], domain=domain['domain'], exclude=exclude
        )
