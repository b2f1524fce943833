"""What --until-clear saves and how often it is right, on seeded answers whose truth is known."""

import random

from benchmarks.bench import Bench
from benchmarks.timing import print_row
from tests.support import stopping as simulated

SEED, CEILING, FIXED = 23, 720, 360
STUDIES = [
    ("50, 40, 33 and 25%, less 0, 10 and 20", simulated.GRID, 600),
    ("Two at 50%", [0.5] * 2, 1000),
    ("Two at 50%, ten at 30%", [0.5] * 2 + [0.3] * 10, 600),
    ("Four at 40%", [0.4] * 4, 200),
    ("Twelve at 40%", [0.4] * 12, 150),
    ("One at 60%, three at 40%", [0.6] + [0.4] * 3, 200),
    ("One at 50%, eleven at 40%", [0.5] + [0.4] * 11, 100),
    ("One at 50%, one at 40%", [0.5, 0.4], 200),
    ("One at 45%, one at 40%", [0.45, 0.4], 200),
    ("One at 45%, three at 40%", [0.45] + [0.4] * 3, 100),
]


def study_row(project, name, rates, times):
    study = simulated.planned(project, len(rates), CEILING, until_clear=True)
    named, right, answers, *shares = simulated.studies(random.Random(SEED), study, rates, times)
    figures = f"{named:.1%}", f"{right:.1%}", f"{answers:.0f}", FIXED * len(rates)
    print_row(name, times, *figures, *(f"{share:.1%}" for share in shares))


def margin_rows(project, times=1000):
    rng = random.Random(SEED)
    for name, draw, truth, margin in [
        ("A rate of 50%", lambda: rng.random() < 0.5, 0.5, "5%"),
        ("A rate of 10%", lambda: rng.random() < 0.1, 0.1, "5%"),
        ("A rate of 30%", lambda: rng.random() < 0.3, 0.3, "15%"),
        ("A normal number", lambda: rng.gauss(5, 1), 5, "0.3"),
        ("A skewed number", lambda: rng.expovariate(1), 1, "0.2"),
    ]:
        run = simulated.planned(project, 1, CEILING, margin=margin, mean="%" not in margin)
        answers, covered, _ = simulated.single_runs(run, draw, truth, times)
        print_row(name, margin, f"{answers:.0f}", f"{covered:.1%}")


def stopping(bench: Bench) -> None:
    print(f"\n### Studies that ask until it is clear, with at most {CEILING} cards\n")
    verdicts = "A winner is named", "It is one of the best", "Answers", f"With {FIXED} cards each"
    slips = "One of the best is dropped", "It is called behind"
    print_row("The truth", "Studies", *verdicts, *slips, "Intervals cover", "Those of leads")
    print("|---" + "|---:" * 9 + "|")
    for name, rates, times in STUDIES:
        study_row(bench.project, name, rates, times)
    print("\n### 1000 runs that ask until their interval is within a margin\n")
    print_row("The truth", "Margin", "Answers", "The interval covers")
    print("|---|---:|---:|---:|")
    margin_rows(bench.project)
