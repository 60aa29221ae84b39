"""Accuracy for each domain."""

from typing import Any

import numpy as np

from mad_mm.evaluation.domain_metric import DomainMetric
from mad_mm.evaluation.samples import Scored, of_answer
from mad_mm.evaluation.scores import classification_scores
from mad_mm.registry import METRICS


@METRICS.register_module()
class DomainAccuracy(DomainMetric):
    """Scores classification, over the samples of the classes that the source has."""

    def count(self, sample: dict[str, Any]) -> tuple[Any, Any]:
        return (sample['gt_label'], sample['pred_label']), 1

    def described(self, sample: dict[str, Any], counted: Any, domain: dict[str, Any]) -> Scored:
        confidence = float(sample['pred_score'].max()) if 'pred_score' in sample else 1.0
        return of_answer(sample.get('name', ''), int(counted[0][0]), int(counted[0][1]), confidence)

    def score(self, confusion: np.ndarray, domain: dict[str, Any]) -> dict[str, Any]:
        exclude = (self.source or {}).get('absent', ())
        return classification_scores(
            confusion, domain['classes'], domain=domain['domain'], exclude=exclude
        )
