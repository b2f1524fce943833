"""`audit` of a project with 1000 runs, and what so many cost the other verbs."""

import shutil
from statistics import median

import ledger
from benchmarks.bench import Bench
from benchmarks.timing import once, print_row
from tests.support.project import PANEL, Project

RUNS, UNITS, MOST_SECONDS = 1000, 30, 1


def fill(project: Project, runs: int = RUNS) -> None:
    """Each run is approved and tallied. One in ten has a void, and each question is asked five times."""
    for number in range(runs):
        project.write("pitch.md", f"A coffee every day for {number // 5} € a month.\n")
        run = project.panel(UNITS, "--approved")
        for unit in range(1, UNITS + 1):
            project.write_answer(run, f"U{unit:03}", buys=unit % 3 == 0)
        ledger.tally(run, directory=project.root)
        if number % 10 == 0:
            ledger.void(run, "U001", "A duplicate", directory=project.root)
        shutil.rmtree(project.folder(run))


def audit(bench: Bench) -> None:
    fill(bench.project)
    run = ledger.runs(directory=bench.project.root).runs[0].id
    print(f"\n### {RUNS} runs of {UNITS} units\n")
    print_row("Command", "Time (ms)", "CPU (ms)", "Result")
    print("|---|---:|---:|---|")

    def measure(name: str, line: str, repeats: int, *, has_target: bool = False) -> None:
        costs = [once(bench.swarm(line)) for _ in range(repeats)]
        seconds, cpu = median(cost.seconds for cost in costs), median(cost.cpu for cost in costs)
        result = "no target" if not has_target else "met" if seconds <= MOST_SECONDS else "missed"
        print_row(name, f"{seconds * 1000:.0f}", f"{cpu * 1000:.0f}", result)

    measure("`audit`", "audit", bench.repeats, has_target=True)
    measure("`verify`", f"verify {run} --allow other-tries", bench.repeats)
    measure("`init`", f"init {PANEL} --n 4", bench.repeats)
    shutil.rmtree(bench.project.root / ".bmad-plus/swarm/register")
    measure("`audit`, the first with no register", "audit", 1)
