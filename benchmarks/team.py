"""What `sync` costs with nothing new, in a team of 1000 runs, beside git's own fetch."""

import ledger
from benchmarks.bench import Bench
from benchmarks.timing import Command, once, print_row
from tests.support.clones import Team
from tests.support.scripted import git

RUNS = 1000


def team(bench: Bench, runs: int = RUNS) -> None:
    print(f"\n### A team with {runs} runs\n")
    (folder := bench.scratch / "team").mkdir()
    clones = Team(folder)
    maker, reader = clones.first, clones.clone("reader")
    for _ in range(runs):
        ledger.init(definition="jury.json", directory=maker.root)
    git(maker.root, "fetch", "-q")
    sync = [str(bench.programs / "swarm"), "sync"]
    print_row("Command", "Time (s)", "Peak (MB)")
    print("|---|---:|---:|")
    for label, words, project in (
        ("The first `sync`, which sends them", sync, maker),
        ("The first in another clone", sync, reader),
        ("Nothing new, where the runs are", sync, maker),
        ("Nothing new, in the other clone", sync, reader),
        ("`git fetch`", ["git", "fetch", "-q"], reader),
    ):
        cost = once(Command(words, project.root))
        print_row(label, f"{cost.seconds:.2f}", f"{cost.peak / 1e6:.0f}")
