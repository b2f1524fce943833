"""Intervals and tests. Pure, over answers and never over a run."""
