"""Per-domain metrics, their intervals, and the record of a run."""

from mad_mm.lazy import names_in, on_first_use

HOMES = {
    '.accuracy': 'DomainAccuracy',
    '.domain_metric': 'DomainMetric',
    '.iou': 'DomainIoU',
    '.table': 'score_table',
}
__all__ = names_in(HOMES)
__getattr__ = on_first_use(__name__, HOMES)
