"""Large runs: how the cost grows with the units, and what each verb costs at the limit."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.stand_in import answer
from benchmarks.timing import Command, once, print_row
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS
from tests.results.conftest import QUIET
from tests.support.project import PANEL

MOST_GROWTH, MOST_MEGABYTES, MOST_FLOORS, MOST_SECONDS_TO_OPEN = 11, 300, 50, 3
CUT, MOST_SECONDS_TO_CUT = "--split age --where segment=student --measure price", 5


def _verdict(met: bool) -> str:
    return "met" if met else "missed"


def driven(bench: Bench, line: str) -> Command:
    stand_in = [str(bench.programs / "python"), str(Path(__file__).with_name("stand_in.py"))]
    return Command([*stand_in, "run", *line.split(), "--agent", "command", "--command", "true"], bench.project.root)


def _new_run(bench: Bench, n: int, wave: int) -> Command:
    bench.clear()
    return driven(bench, f"{PANEL} --n {n} --wave {wave} --seed 7 --approved")


def scaling(bench: Bench) -> None:
    """One pair of sizes has a file per unit, and the other has none."""
    print("\n### Ten times the units\n")
    print_row("At once", "Units", "CPU (s)", "Ten times the units (s)", "Ratio", "Target", "Peak (MB)", "Result")
    print("|---:|---:|---:|---:|---:|---:|---:|---|")
    for wave in (1, 50):
        for n in (100, 1001):
            few, many = (once(_new_run(bench, units, wave)) for units in (n, 10 * n))
            ratio = many.cpu / few.cpu
            figures = f"{few.cpu:.2f}", f"{many.cpu:.2f}", f"{ratio:.1f}×", f"{MOST_GROWTH}×", f"{many.peak / 1e6:.0f}"
            print_row(wave, n, *figures, _verdict(ratio <= MOST_GROWTH))


def _verbs(bench: Bench) -> Iterator[tuple[str, Command]]:
    """Each goes on from where the one before left the project's one run."""
    project = bench.project
    [ledger] = project.root.glob(".bmad-plus/swarm/ledger/*.db")
    first, second = (f"U{number:0{len(str(MAX_DRIVEN_UNITS))}}" for number in (1, 2))
    shutil.copy(ledger, project.root / "before.db")
    project.write("reply.txt", json.dumps(answer(first) | {"buys": False}))
    (project.root / "elsewhere").mkdir(exist_ok=True)
    for unit in (first, second):
        yield "`void`", bench.swarm(f"void latest {unit} --reason Duplicate")
    yield "`save`", bench.swarm(f"save latest {first} --input reply.txt")
    yield "`run`, going on with the last unit", driven(bench, "latest")
    yield "`compare`", bench.swarm("compare before.db latest")
    yield "`report` of a comparison", bench.swarm("report before.db latest")
    yield (
        "`rows`",
        Command([str(bench.programs / "python"), "-c", "import ledger; ledger.rows('latest')"], project.root),
    )
    yield "`show` of a unit", bench.swarm(f"show latest {first}")
    yield "`report` of a cut", bench.swarm(f"report latest {CUT} --out cut.html")
    yield "`report`", bench.swarm("report latest --out report.html")
    for verb in ("tally", "check", "show", "log", "log --json", "replay"):
        yield f"`{verb}`", bench.swarm(f"{verb} latest")
    for format in ("csv", "jsonl", "sqlite"):
        yield f"`export --format {format}`", bench.swarm(f"export latest --format {format}")
    yield "`runs`", bench.swarm("runs")
    yield "`import`", bench.swarm(f"-d elsewhere import {project.root / 'before.db'}")
    yield "`rebuild`, with two files per unit", bench.swarm("rebuild latest")


def _print_cost(name: str, command: Command) -> None:
    cost = once(command)
    megabytes = cost.peak / 1e6
    print_row(name, f"{cost.seconds:.1f}", f"{cost.cpu:.1f}", f"{megabytes:.0f}", _verdict(megabytes < MOST_MEGABYTES))


def _floors_of_inspect(bench: Bench) -> float:
    inspect, floor = bench.swarm("inspect latest"), bench.floor
    return median(once(inspect).cpu / median(once(floor).cpu for _ in range(5)) for _ in range(3))


def _seconds_to_open(page: Path) -> float:
    """From the request until the loaded page has been drawn."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        tab, began = browser.new_page(offline=True), time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        return time.perf_counter() - began


def huge(bench: Bench) -> None:
    print(f"\n### {MAX_DRIVEN_UNITS} units\n")
    print_row("Command", "Time (s)", "CPU (s)", "Peak (MB)", f"Under {MOST_MEGABYTES} MB")
    print("|---|---:|---:|---:|---|")
    _print_cost("`run`, 50 at once", _new_run(bench, MAX_DRIVEN_UNITS, 50))
    _print_cost("`inspect`", bench.swarm("inspect latest"))
    floors = _floors_of_inspect(bench)
    cut = median(once(bench.swarm(f"show latest {CUT}")).seconds for _ in range(3))
    for name, command in _verbs(bench):
        _print_cost(name, command)
    seconds = _seconds_to_open(bench.project.root / "report.html")
    print(
        f"\n`inspect` takes {floors:.0f}× the floor's CPU, of at most {MOST_FLOORS}: {_verdict(floors <= MOST_FLOORS)}."
    )
    print(f"A new cut takes {cut:.1f} s, of at most {MOST_SECONDS_TO_CUT}: {_verdict(cut <= MOST_SECONDS_TO_CUT)}.")
    print(f"The report opens in {seconds:.1f} s, of at most {MOST_SECONDS_TO_OPEN}: ", end="")
    print(f"{_verdict(seconds <= MOST_SECONDS_TO_OPEN)}.")
