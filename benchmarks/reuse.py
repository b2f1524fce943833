"""What it costs to look up 100,000 answers in a project of 1000 runs, beside asking a mock server for them."""

import ledger
from benchmarks.bench import Bench
from benchmarks.endpoints import alone, served
from benchmarks.timing import Command, once, print_row
from tests.support.project import PANEL

RUNS, UNITS, SMALL = 1000, 100_000, 10


def reuse(bench: Bench, runs: int = RUNS, units: int = UNITS) -> None:
    """The other runs have the same questions and unit ids, so none can be passed over by its form."""
    print(f"\n### Reusing {units:,} answers in a project of {runs} runs\n")
    with served() as port:
        url, root = f"http://127.0.0.1:{port}/0/v1", bench.project.root
        same = {"definition": "panel.json", "profile": "profile.json", "agent": "openai", "model": "m", "base_url": url}
        for number in range(runs - 1):
            bench.project.write("other.md", f"Pitch {number}.\n")
            ledger.run(contexts={"pitch": "other.md"}, n=SMALL, new=True, directory=root, **same)
        line = f"run {PANEL} --n {units} --wave 50 --seed 7 --approved --agent openai --model m --base-url {url}"
        print_row("Command", "Time (s)", "CPU (s)", "Peak (MB)")
        print("|---|---:|---:|---:|")
        for label, flags in (("Ask the mock", ""), ("Look up", "--reuse --dry-run"), ("Look up and reuse", "--reuse")):
            words = alone(bench, bench.programs / "swarm", *line.split(), *flags.split()).words
            cost = once(Command(words, root))
            print_row(label, f"{cost.seconds:.1f}", f"{cost.cpu:.1f}", f"{cost.peak / 1e6:.0f}")
