"""A jury over pairs: its cost beside a plain jury, its false winners, and its coverage on real votes."""

import random
from itertools import combinations
from statistics import fmean, median

from benchmarks.bench import Bench
from benchmarks.size import driven
from benchmarks.timing import Cost, once, print_row
from tests.support import pairs as jury

ITEMS, MOST_RATIO, LEAST_COVERAGE, MOST_FALSE = 10_000, 1.2, 0.93, 0.05
_PLAIN = '[questions.why]\ntype = "string"\n[questions.better]\ntype = "enum"\nvalues = ["first", "second", "tie"]\n'


def _cost(bench: Bench, line: str) -> Cost:
    bench.clear()
    return once(driven(bench, f"{line} --items outputs.jsonl --wave 50 --approved"))


def pairs(bench: Bench) -> None:
    """The plain jury has two jurors, who each see both of an item's texts."""
    print(f"\n### {ITEMS} items in both orders, and a plain jury of as many units\n")
    print_row("Measure", "Plain", "Pairs", "Ratio", "Target", "Result")
    print("|---|---:|---:|---:|---:|---|")
    jury.write_rows(bench.project, jury.outputs(ITEMS))
    bench.project.write("plain.toml", f'cards = ["old", "new"]\njurors = ["Facts", "Tone"]\n{_PLAIN}')
    bench.project.write("pairs.toml", f'pair = ["old", "new"]\n{jury.QUESTIONS}')
    rounds = [[_cost(bench, line) for line in ("plain.toml", "pairs.toml")] for _ in range(min(bench.repeats, 3))]
    for label, name, scale in (("CPU (s)", "cpu", 1), ("Time (s)", "seconds", 1), ("Peak (MB)", "peak", 1e6)):
        plain, ours = (median(getattr(cost, name) for cost in side) / scale for side in zip(*rounds, strict=True))
        verdict = "met" if ours <= MOST_RATIO * plain else "missed"
        print_row(label, f"{plain:.1f}", f"{ours:.1f}", f"{ours / plain:.2f}×", f"{MOST_RATIO}×", verdict)


def winners(_: Bench, runs: int = 2000) -> None:
    print(f"\n### Winners among equal systems, in {runs} runs with a judge that picks the first 65% of the time\n")
    print_row("Systems", "Items", "Pairs in an item", "With a winner", "Result")
    print("|---:|---:|---:|---:|---|")
    chance = random.Random(1)
    for size, items, each in ((2, 20, 1), (2, 100, 1), (2, 400, 1), (3, 60, 3), (5, 30, 10), (3, 150, 1), (8, 200, 1)):
        every = list(combinations(systems := "abcdefgh"[:size], 2))
        drawn = ([chance.sample(every, each) for _ in range(items)] for _ in range(runs))
        rate = fmean(bool(jury.winner(jury.simulated(chance, own, 0.5, 0.3), systems)) for own in drawn)
        print_row(size, items, each, f"{rate:.1%}", "met" if rate <= MOST_FALSE else "missed")


def votes(_: Bench, draws: int = 100) -> None:
    """Each draw is a run of 3000 of the arena's pairs. The judge's own intervals are of them all."""
    print(f"\n### Coverage of people's win rates, in {draws} draws of 20 systems\n")
    sizes, (rows, truth), chance = (200, 1000), jury.arena(), random.Random(1)
    print_row("Judge", "Its own", *(f"With {size} votes" for size in sizes), "Result")
    print("|---|---:|---:|---:|---|")
    for judge in jury.JUDGES:
        rates = [
            fmean(fmean(jury.arena_held(chance.choices(rows, k=3000), truth, judge, size)) for _ in range(draws))
            for size in sizes
        ]
        own = f"{sum(jury.arena_held(rows, truth, judge, 0))} of {len(truth)}"
        print_row(judge, own, *(f"{rate:.1%}" for rate in rates), "met" if min(rates) >= LEAST_COVERAGE else "missed")
