"""Argument parsing and printing. The work is in ``mad_mm.apis``."""

from mad_mm.cli.main import main

__all__ = ['main']
