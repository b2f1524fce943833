"""Holm's correction: of several tests, the chance that any shows a difference where none is stays at the level."""

from collections.abc import Sequence


def holm(chances: Sequence[float]) -> list[float]:
    """The corrected p of each test, in the order given."""
    corrected, floor = [1.0] * len(chances), 0.0
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        corrected[index] = floor = max(floor, min(1.0, (len(chances) - rank) * chances[index]))
    return corrected
