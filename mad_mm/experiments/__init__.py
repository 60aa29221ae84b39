"""Sweeps, paired statistics and reports."""

from mad_mm.lazy import names_in, on_first_use

HOMES = {
    '.reporting': 'report',
    '.sweeping': 'compare sweep',
}
__all__ = names_in(HOMES)
__getattr__ = on_first_use(__name__, HOMES)
