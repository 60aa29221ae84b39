"""Per-domain metrics."""

from mad_mm.evaluation.accuracy import DomainAccuracy
from mad_mm.evaluation.domain_metric import DomainMetric
from mad_mm.evaluation.iou import DomainIoU
from mad_mm.evaluation.table import score_table

__all__ = ['DomainAccuracy', 'DomainIoU', 'DomainMetric', 'score_table']
