"""Work that was once slow, each at two sizes: no cost may grow faster than its work."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing

import ledger
from benchmarks.bench import Bench
from benchmarks.size import driven
from benchmarks.timing import Cost, once, print_row
from ledger import layout
from tests.support.project import FILES, PANEL, Project

MOST_GROWTH = 11
Costs = Iterator[tuple[str, Cost]]


def _table(bench: Bench, what: str, large: int, costs: Callable[[Bench, int], Costs]) -> None:
    print(f"\n### {large // 10:,} and {large:,} {what}\n")
    print_row(
        "Command", "Small: CPU (s)", "Large: CPU (s)", "Time (s)", "Peak (MB)", "Growth", f"At most {MOST_GROWTH}×"
    )
    print("|---|---:|---:|---:|---:|---:|---|")
    bench.clear()
    small = dict(costs(bench, large // 10))
    bench.clear()
    for name, cost in costs(bench, large):
        growth = cost.cpu / small[name].cpu
        figures = f"{small[name].cpu:.2f}", f"{cost.cpu:.2f}", f"{cost.seconds:.2f}", f"{cost.peak / 1e6:.0f}"
        print_row(name, *figures, f"{growth:.1f}×", "met" if growth <= MOST_GROWTH else "missed")


def _of_units(bench: Bench, n: int) -> Costs:
    root = bench.project.root
    yield "`run`, 50 at once", once(driven(bench, f"{PANEL} --n {n} --wave 50 --seed 7 --approved"))
    [path] = (root / layout.LEDGERS).glob("*.db")
    before, elsewhere = shutil.copy(path, root / "before.db"), bench.scratch / f"elsewhere-{n}"
    yield "`replay`", once(bench.swarm("replay latest"))
    once(bench.swarm(f"void latest U{1:0{len(str(n))}} --reason Duplicate"))
    yield "`run`, going on with the last unit", once(driven(bench, "latest"))
    yield "`compare` with a copy, which it replays", once(bench.swarm("compare before.db latest"))
    elsewhere.mkdir()
    yield "`import`", once(bench.swarm(f"-d {elsewhere} import {before}"))
    shutil.rmtree(elsewhere)
    before.unlink()


def _of_cells(bench: Bench, cells: int) -> Costs:
    bench.project.write("pitch.md", "{{vary.cups}} cups for {{vary.price}} € a month.\n")
    prices, cups = (",".join(map(str, range(1, most + 1))) for most in (cells // 10, 10))
    once(driven(bench, f"{PANEL} --n 10 --vary price={prices} --vary cups={cups} --wave 50 --seed 7 --approved"))
    bench.project.write("pitch.md", FILES["pitch.md"])
    yield "`redact` of a unit", once(bench.swarm("redact latest --unit U001 --reason Asked"))


def _add_runs(project: Project, runs: int) -> None:
    """Each has 30 units, and is approved and tallied. One in ten has a void, and each question is asked five times."""
    for number in range(runs):
        project.write("pitch.md", f"A coffee every day for {number // 5} € a month.\n")
        run = project.panel(30, "--approved")
        for unit in range(1, 31):
            project.write_answer(run, f"U{unit:03}", buys=unit % 3 == 0)
        ledger.tally(run, directory=project.root)
        if number % 10 == 0:
            ledger.void(run, "U001", "A duplicate", directory=project.root)
        shutil.rmtree(project.folder(run))
    project.write("pitch.md", FILES["pitch.md"])


def _of_runs(bench: Bench, runs: int) -> Costs:
    _add_runs(bench.project, runs)
    for line in ("search Nobody", "runs", "audit", "verify latest --allow other-tries,voided", f"init {PANEL} --n 4"):
        yield f"`{line.split()[0]}`", once(bench.swarm(line))
    shutil.rmtree(bench.project.root / layout.NOTES)
    yield "`audit`, the first with no register", once(bench.swarm("audit"))


def _of_rows(bench: Bench, rows: int) -> Costs:
    spare = ",".join(str(10 + column % 90) for column in range(200)) + "," * 18
    lines = (f"c{row},{('student', 'retired')[row % 2]},{18 + row % 60},{spare}\n" for row in range(rows))
    header = ",".join(["id", "segment", "age", *(f"q{column}" for column in range(218))])
    table = bench.project.write("wide.csv", f"{header}\n{''.join(lines)}")
    line = "init --definition panel.json --people wide.csv --context pitch=pitch.md --n 20"
    yield "`init` of 20 people, from 3 columns", once(bench.swarm(line))
    table.unlink()


def _locked_register(bench: Bench) -> None:
    bench.clear()
    run = driven(bench, f"{PANEL} --n 4 --new")
    free = once(run)
    with closing(sqlite3.connect(bench.project.root / layout.REGISTER, isolation_level=None)) as register:
        register.execute("BEGIN EXCLUSIVE")
        print(f"\nA locked register holds `run` up for {once(run).seconds - free.seconds:.1f} s.")


def units(bench: Bench) -> None:
    _table(bench, "units", 100_000, _of_units)


def costs(bench: Bench) -> None:
    _table(bench, "cells of 10 units", 200, _of_cells)
    _table(bench, "runs of 30 units", 1000, _of_runs)
    _table(bench, "rows of 221 columns", 100_000, _of_rows)
    _locked_register(bench)
