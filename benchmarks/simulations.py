"""How often a study's statistics mislead, on seeded answers whose truth is known."""

import random
from statistics import fmean
from typing import Any

from benchmarks.bench import Bench
from benchmarks.timing import print_row
from ledger.analysis.comparisons import is_clear, ranking
from ledger.analysis.scores import difference, summary
from tests.support.variants import NORMAL, scored, simulate

STUDIES, PAIRS, CARDS, SEED = 1000, 2000, 30, 14

_TWELVE = [
    ("All at 40%", [0.4] * 12, 1, True),
    ("All at 40%", [0.4] * 12, 3, True),
    ("All the same mean", [0.4] * 12, 3, False),
    ("Two at 70%, ten at 20%", [0.7] * 2 + [0.2] * 10, 3, True),
]
_TWO: list[tuple[str, tuple[float, float], bool, dict[str, Any]]] = [
    ("25% and 45%", (0.25, 0.45), True, {"loyalty": 0.2}),
    ("25% and 45%", (0.25, 0.45), True, {"loyalty": 0.9}),
    ("2% and 10%", (0.02, 0.1), True, {"loyalty": 0.9}),
    ("40% and 44%, few cards moving", (0.4, 0.44), True, {"loyalty": 0.99, "alike": 1}),
    ("Two means", (0.25, 0.45), False, {"loyalty": 0.2}),
    ("Two means", (0.25, 0.45), False, {"loyalty": 0.9}),
]


def _shares(trials: list[tuple[bool, ...]]) -> list[str]:
    return [f"{fmean(column):.1%}" for column in zip(*trials, strict=True)]


def _errors(rng: random.Random, rates: list[float], repeats: int, share: bool) -> tuple[bool, ...]:
    places = ranking(scored(simulate(rng, rates, CARDS, repeats, share=share), share))
    behind = {place.index for place in places if place.behind and place.behind.clear}
    return is_clear(places), 0 in behind, any(rates[index] == max(rates) for index in behind)


def _covered(rng: random.Random, rates: tuple[float, float], share: bool, bond: dict[str, Any]) -> tuple[bool, ...]:
    a, b = scored(simulate(rng, rates, CARDS, 3, share=share, **bond), share)
    low, high = rates if share else map(NORMAL.inv_cdf, rates)
    found = (summary(a), low), (difference(a, b), high - low)
    return tuple(one.low is not None and one.high is not None and one.low <= truth <= one.high for one, truth in found)


def simulations(_: Bench) -> None:
    rng = random.Random(SEED)
    print(f"\n### {STUDIES} studies of twelve variants and {CARDS} cards\n")
    print_row("The truth", "Repeats", "A winner is named", "A given best is `behind`", "Any of the best is `behind`")
    print("|---|---:|---:|---:|---:|")
    for name, twelve, repeats, share in _TWELVE:
        print_row(name, repeats, *_shares([_errors(rng, twelve, repeats, share) for _ in range(STUDIES)]))
    print(f"\n### {PAIRS} studies of two variants, {CARDS} cards and 3 repeats\n")
    print_row("The truth", "Correlation of repeats", "The first's interval covers", "The lead's interval covers")
    print("|---|---:|---:|---:|")
    for name, two, share, bond in _TWO:
        print_row(name, bond["loyalty"], *_shares([_covered(rng, two, share, bond) for _ in range(PAIRS)]))
