"""Hooks: what happens between the steps of any runner. ``mad_mm.engine`` exports them."""
