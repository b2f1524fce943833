"""What is measured, and against which target."""

import json
import shutil
from collections.abc import Callable, Iterator

import ledger
from benchmarks.bench import Bench
from benchmarks.calibration import calibration, coverage
from benchmarks.confirmation import confirmation
from benchmarks.costs import costs, units
from benchmarks.endpoints import endpoints
from benchmarks.isolation import isolation
from benchmarks.pairs import pairs, votes, winners
from benchmarks.reuse import reuse
from benchmarks.simulations import simulations
from benchmarks.size import huge, scaling
from benchmarks.stand_in import answer
from benchmarks.stopping import stopping
from benchmarks.study import study
from benchmarks.team import team
from benchmarks.timing import Case, Command, print_row, print_table
from benchmarks.verbs import verbs
from tests.support.project import FILES, PANEL

APPROVED = "--seed 7 --approved"
MEBIBYTE = 1 << 20


def _units(n: int) -> list[str]:
    return [f"U{number:0{max(3, len(str(n)))}}" for number in range(1, n + 1)]


def _reply(unit: str) -> str:
    return f"Here is my answer.\n\n```json\n{json.dumps(answer(unit), indent=2)}\n```\n"


def _briefed(bench: Bench, n: int) -> str:
    run = bench.project.panel(n, APPROVED)
    bench.project.ok(["briefs", run])
    return run


def _write_answers(bench: Bench, run: str, n: int) -> None:
    for unit in _units(n):
        bench.project.write_answer(run, unit, answer(unit))


def _save(bench: Bench, run: str, unit: str) -> Command:
    bench.project.write(f"{unit}.txt", _reply(unit))
    return bench.swarm(f"save {run} {unit} --input {unit}.txt", writes=True)


def _save_all_but_the_last(bench: Bench, run: str, n: int) -> None:
    for unit in _units(n)[:-1]:
        ledger.save(run, unit, _reply(unit), directory=bench.project.root)


def _init_fanout(bench: Bench, n: int) -> str:
    units = [{"id": f"u{i}", "scope": [f"docs/part-{i % 30}/page-{i}.md", f"src/page-{i}"]} for i in range(n)]
    bench.project.write(f"units-{n}.json", {"schemaVersion": 1, "units": units})
    return f"init --definition fanout.json --units units-{n}.json --approved"


def _life_of_a_run(bench: Bench, n: int) -> Iterator[tuple[str, Command]]:
    project, last = bench.project, _units(n)[-1]
    bench.clear()
    yield "`init`", bench.swarm(f"init {PANEL} --n {n} {APPROVED}", writes=True)
    bench.clear()
    run = project.panel(n, APPROVED)
    yield "`briefs`", bench.swarm(f"briefs {run}", writes=True)
    briefed = bench.snapshot()
    _write_answers(bench, run, n)
    yield "`check`, answers as new files", bench.swarm(f"check {run}")
    yield "`inspect`, answers as new files", bench.swarm(f"inspect {run}")
    yield "`tally`, answers as new files", bench.swarm(f"tally {run}", writes=True)
    yield "`replay`, answers as files", bench.swarm(f"replay {run}")
    briefed()
    _save_all_but_the_last(bench, run, n)
    yield "`save`, the last unit", _save(bench, run, last)
    yield "`check`, saved replies", bench.swarm(f"check {run}")
    yield "`inspect`, saved replies", bench.swarm(f"inspect {run}")
    yield "`tally`, saved replies", bench.swarm(f"tally {run}", writes=True)
    yield "`replay`, saved replies", bench.swarm(f"replay {run}")
    yield "`log`", bench.swarm(f"log {run}")
    yield "`runs`", bench.swarm("runs")
    yield "`void`", bench.swarm(f"void {run} {last} --reason Duplicate", writes=True)
    shutil.rmtree(project.folder(run))
    yield "`rebuild`, folder deleted", bench.swarm(f"rebuild {run}", writes=True)
    bench.clear()
    yield "`plan`", bench.swarm(f"plan {project.ok(_init_fanout(bench, n))['run']}", writes=True)


def _verbs(bench: Bench, n: int, usual: float, **targets: float) -> None:
    cases = (
        Case(name, command, bench.floor, targets.get(command.words[1], usual))
        for name, command in _life_of_a_run(bench, n)
    )
    print_table(f"{n} units", "Floor", cases, bench.repeats)


def small(bench: Bench) -> None:
    _verbs(bench, 30, 1.7, init=3)


def large(bench: Bench) -> None:
    _verbs(bench, 1000, 3, init=4, briefs=4, replay=5)


def saves(bench: Bench) -> None:
    run = _briefed(bench, 1000)
    first = _save(bench, run, "U0001")
    _save_all_but_the_last(bench, run, 1000)
    case = Case("the 1000th `save`", _save(bench, run, "U1000"), first, 1.3)
    print_table("The first save and the last", "First `save`", [case], bench.repeats)


def scopes(bench: Bench) -> None:
    case = Case("`init`, 1000 units of 2 scopes", bench.swarm(_init_fanout(bench, 1000), writes=True), bench.floor, 4)
    print_table("Scopes", "Floor", [case], bench.repeats)


def context(bench: Bench) -> None:
    print("\n### A 1 MiB context\n")
    print_row("Briefs", "Ledger, short context (KiB)", "Ledger, 1 MiB context (KiB)", "Copies stored", "Result")
    print("|---:|---:|---:|---:|---|")
    sizes = []
    for pitch in ("A line of the pitch, of 32 bytes" * (MEBIBYTE // 32), FILES["pitch.md"]):
        bench.project.write("pitch.md", pitch)
        sizes.append(bench.project.ledger(_briefed(bench, 100)).stat().st_size)
    long, short = sizes
    copies = (long - short) / MEBIBYTE
    print_row(100, short // 1024, long // 1024, f"{copies:.2f}", "met" if round(copies) == 1 else "missed")


def results(bench: Bench) -> None:
    runs = []
    for pitch in ("A coffee every day for 25 € a month.\n", FILES["pitch.md"]):
        bench.project.write("pitch.md", pitch)
        runs.append(run := _briefed(bench, 1000))
        _write_answers(bench, run, 1000)
        bench.project.ok(["tally", run])
    cases = [
        Case("`report`", bench.swarm(f"report {runs[0]}", writes=True), bench.floor, 6),
        Case("`compare`", bench.swarm(f"compare {runs[0]} {runs[1]}", writes=True), bench.floor, 6),
    ]
    print_table("Results of 1000 units", "Floor", cases, bench.repeats)


def agents(bench: Bench) -> None:
    reply = '{"id": "%s", "buys": true, "reason": "It is close by"}'
    script = bench.project.write("agent.sh", f"sleep 1\nprintf '{reply}' \"${{SWARM_UNIT:-$1}}\"\n")
    bench.project.write("units.txt", "\n".join(_units(200)))
    line = f"run {PANEL} --n 200 {APPROVED} --wave 20 --agent command --command 'sh {script}'"
    xargs = Command(["sh", "-c", "xargs -P 20 -n 1 sh agent.sh < units.txt"], bench.project.root)
    case = Case("`run`, 200 agents of 1 s, 20 at once", bench.swarm(line, writes=True), xargs, 1.1)
    print_table("Agents", "`xargs -P 20`", [case], min(bench.repeats, 3))


def replies(_: Bench) -> None:
    from benchmarks.replies import main

    print("\n### Finding the answer in a reply\n")
    main()


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (
        small,
        large,
        saves,
        scopes,
        context,
        results,
        agents,
        replies,
        scaling,
        huge,
        coverage,
        confirmation,
        stopping,
        calibration,
        endpoints,
        study,
        reuse,
        team,
        pairs,
        winners,
        votes,
        simulations,
        isolation,
        verbs,
        units,
        costs,
    )
}
