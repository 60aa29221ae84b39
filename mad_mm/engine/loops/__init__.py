"""Loops for training and for scoring. ``mad_mm.engine`` exports them."""
