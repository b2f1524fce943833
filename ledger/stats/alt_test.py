"""The alternative annotator test (Calderon, Reichart and Dror, 2025): could the model stand in for one rater?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import fsum, isclose
from typing import Any

from msgspec import Struct

from ledger.stats import means
from ledger.stats.intervals import LEVEL
from ledger.stats.student import t_tail
from ledger.text import js

FEWEST_ITEMS = 30
"""That a rater shares with others, to be tested."""


class AltTest(Struct, frozen=True, rename="camel"):
    winning_rate: float
    """The share of the raters whom the model can be shown to match, to within `epsilon`."""
    advantage: float
    """The share of a rater's items on which the model is at least as close to the others, averaged over raters."""
    passed: bool
    epsilon: float
    raters: int
    left_out: int
    """Raters with too few items."""


def _leads(model: Any, given: Sequence[Any], numeric: bool) -> Iterator[int]:
    """For each rater of an item: 1 if they are closer to the others than the model is, -1 if further, else 0."""
    times, total = Counter(given), fsum(given) if numeric else 0.0
    for own in given:
        if numeric:  # Whoever is nearer the others' mean has the smaller root mean square error.
            centre = (total - own) / (len(given) - 1)
            theirs, its = abs(own - centre), abs(model - centre)
        else:
            theirs, its = 1 - times[own], (model == own) - times[model]
        yield 0 if isclose(theirs, its) else 1 if theirs < its else -1


def _p(leads: Sequence[int], epsilon: float) -> float:
    """One-sided, against the rater's leading by `epsilon` or more."""
    found = means.mean(leads)
    return t_tail((epsilon - found.value) / found.error, found.df) if found.error else float(found.value >= epsilon)


def discoveries(chances: Sequence[float]) -> int:
    """How many hold by Benjamini and Yekutieli's method, which allows for tests that share their data."""
    step = (1 - LEVEL) / len(chances) / fsum(1 / rank for rank in range(1, len(chances) + 1))
    return max((rank for rank, p in enumerate(sorted(chances), 1) if p <= rank * step), default=0)


def alt_test(items: Iterable[tuple[Any, Mapping[str, Any]]], epsilon: float, *, numeric: bool) -> AltTest | None:
    """Each item is the model's answer, and the people's by rater. None if no rater has enough items."""
    leads: dict[str, list[int]] = {}
    everyone: set[str] = set()
    leads_on = cache(lambda model, given: list(_leads(model, given, numeric)))
    for model, given in items:
        everyone.update(given)
        for rater, lead in zip(given, leads_on(model, tuple(given.values())), strict=True) if len(given) > 1 else ():
            leads.setdefault(rater, []).append(lead)
    if not (tested := [own for own in leads.values() if len(own) >= FEWEST_ITEMS]):
        return None
    won = discoveries([_p(own, epsilon) for own in tested]) / len(tested)
    advantage = fsum(1 - own.count(1) / len(own) for own in tested) / len(tested)
    return AltTest(
        js.rounded(won, 4), js.rounded(advantage, 4), won >= 0.5, epsilon, len(tested), len(everyone) - len(tested)
    )
