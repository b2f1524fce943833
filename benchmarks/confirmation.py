"""How often seeded people confirm a study's winner, where the model is wrong and where it is right."""

import random

from benchmarks.bench import Bench
from benchmarks.timing import print_row
from tests.support.confirming import model_at, study_of, verdicts

CARDS, TIMES, MOST_WRONGLY = 200, 400, 0.05
_DESIGNS = [
    ((0.7, 0.3), {"prefer another": (0.45, 0.5), "are indifferent": (0.5, 0.5), "agree": (0.62, 0.38)}),
    ((0.7, 0.4, 0.3), {"prefer another": (0.5, 0.53, 0.3), "are indifferent": (0.5, 0.5, 0.5)}),
]


def confirmation(bench: Bench) -> None:
    print(f"\n### A study's winner before seeded people, {TIMES} samples in each row\n")
    print_row("Variants", "The people", "Asked", "Confirmed", "Overturned", "Result")
    print("|---:|---|---:|---:|---:|---|")
    for model, truths in _DESIGNS:
        arms = "abc"[: len(model)]
        said = model_at(random.Random(7), dict(zip(arms, model, strict=True)), CARDS)
        bench.clear()
        run = study_of(bench.project, arms, said)
        for seed, (name, truth) in enumerate(truths.items()):
            for people in (30, 150):
                found = verdicts(bench.project, run, said, dict(zip(arms, truth, strict=True)), people, TIMES, seed)
                rate, met = found["confirmed"] / TIMES, found["confirmed"] <= MOST_WRONGLY * TIMES
                result = "" if name == "agree" else "met" if met else "missed"
                print_row(len(arms), name, people, f"{rate:.1%}", f"{found['overturned'] / TIMES:.1%}", result)
