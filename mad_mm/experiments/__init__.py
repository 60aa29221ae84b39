"""Sweeps, paired statistics and reports."""

from mad_mm.experiments.reporting import report
from mad_mm.experiments.sweeping import compare, sweep

__all__ = ['compare', 'report', 'sweep']
