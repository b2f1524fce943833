"""How often the statistics mislead, and how often they find what is there, on seeded answers whose truth is known."""

import random

from benchmarks.bench import Bench
from benchmarks.timing import print_row
from tests.support import simulations as simulated

STUDIES, PAIRS, SEED = 1000, 2000, 14

_STUDIES = [
    ("Three at 40%", [0.4] * 3, 30, 3, "rate"),
    ("Three the same", [0.4] * 3, 30, 1, "number"),
    ("Twelve at 40%", [0.4] * 12, 30, 1, "rate"),
    ("Twelve at 40%", [0.4] * 12, 30, 3, "rate"),
    ("Twelve the same", [0.4] * 12, 13, 1, "scale"),
    ("Twelve the same", [0.4] * 12, 30, 3, "number"),
    ("Two at 70%, ten at 20%", [0.7] * 2 + [0.2] * 10, 30, 3, "rate"),
    ("One at 60%, one at 40%", [0.6, 0.4], 100, 1, "rate"),
    ("One at 60%, three at 40%", [0.6] + [0.4] * 3, 100, 1, "rate"),
    ("One at 60%, eleven at 40%", [0.6] + [0.4] * 11, 100, 1, "rate"),
    (
        "50, 40, 33 and 25%, less 0, 10 and 20",
        [(r - c) / 100 for r in (50, 40, 33, 25) for c in (0, 10, 20)],
        360,
        1,
        "rate",
    ),
]


def simulations(_: Bench) -> None:
    rng = random.Random(SEED)
    print(f"\n### {STUDIES} studies of each kind\n")
    print_row("The truth", "Answers", "Cards", "Repeats", "A winner is named", "Any of the best is `behind`")
    print("|---|---|---:|---:|---:|---:|")
    for name, rates, cards, repeats, kind in _STUDIES:
        found = simulated.studies(rng, STUDIES, rates, cards, repeats, kind)
        print_row(name, kind, cards, repeats, *(f"{share:.1%}" for share in found))
    print(f"\n### {PAIRS} comparisons of each kind\n")
    print_row("Design", "Cards", "A false finding", "A's interval covers", "The change's covers", "A true one is found")
    print("|---|---:|---:|---:|---:|---:|")
    for name in simulated.DESIGNS:
        for cards in (13, 30):
            print_row(name, cards, *(f"{share:.1%}" for share in simulated.comparisons(rng, PAIRS, name, cards)))
