import json
import os
import random
import time
from collections import Counter
from functools import partial

from ledger import layout
from tests.faults.children import linux_only, start, step
from tests.faults.scenes import STRESS, rebuilt
from tests.support.project import answer

PROCESSES = 32
UNITS = 1000 if STRESS else 32


def together(works):
    """Each in a process of its own, all let go at one moment."""
    gate, opener = os.pipe()

    def wait_then(work):
        os.close(opener)
        os.read(gate, 1)
        return work()

    finishes = [start(partial(wait_then, work)) for work in works]
    os.close(opener)
    os.close(gate)
    return [finish() for finish in finishes]


def test_32_processes_on_one_run_lose_nothing_and_each_unit_has_one_winner(project):
    run = project.panel(UNITS, "--seed 7 --approved")
    units = [unit["id"] for wave in project.ok(["briefs", run])["waves"] for unit in wave["units"]]

    def work(me):
        """Each unit is in two processes' shares, and both reach it at about the same time."""
        commands = []
        for unit in units[me // 2 :: PROCESSES // 2]:
            project.write(f"reply-{me}.txt", answer(unit, reason=f"From {me}"))
            commands.append((unit, me, project.swarm(f"save {run} {unit} --input reply-{me}.txt")))
            if len(commands) % 16 == 1:
                verb = random.Random(me + len(commands)).choice(["briefs", "tally"])
                commands += [(None, me, project.swarm([name, run])) for name in (verb, "replay")]
        return commands

    began = time.monotonic()
    commands = [one for share in together(partial(work, me) for me in range(PROCESSES)) for one in share]
    elapsed = time.monotonic() - began
    for unit, _, done in commands:
        assert done.code == 0 or f"Unit {unit} already has a valid answer" in done.err, done.out + done.err
    winners = sorted((unit, f"From {me}") for unit, me, done in commands if unit and done.code == 0)
    assert [unit for unit, _ in winners] == units

    events, tree = project.events(run), project.tree(run)
    filed = [event["payload"]["answer"] for event in events if event["type"] == "AnswerFiled"]
    assert sorted((given["id"], given["reason"]) for given in filed) == winners
    assert [(unit, json.loads(tree[f"answers/{unit}.json"])["reason"]) for unit in units] == winners
    types = Counter(event["type"] for event in events)
    assert types["AnswerRefused"] == UNITS
    assert 2 * (types["BriefsWritten"] - 1 + types["Tallied"]) == sum(unit is None for unit, _, _ in commands)
    assert tree == rebuilt(project, run)
    assert project.ok(["replay", run])["checked"]["answers"] == UNITS
    print(f"\n{PROCESSES} processes, {UNITS} units: {len(commands)} commands in {elapsed:.0f} s; {dict(types)}")


def test_approvals_at_once_give_one_run(project):
    refused = project.panel(30)
    made = together([partial(project.ok, f"approve {refused} --yes")] * 8)
    assert len({one["run"] for one in made}) == 1
    assert [one["already"] for one in made].count(False) == 1


def test_imports_at_once_give_one_ledger(project):
    run = project.jury()
    project.ledger(run).rename(project.root / "colleague.db")
    made = together([partial(project.ok, "import colleague.db")] * 8)
    assert [one["already"] for one in made].count(False) == 1
    assert [event["type"] for event in project.events(run)] == ["RunCreated", "LedgerImported"]


def test_voidings_at_once_void_once_and_the_answer_does_not_come_back(project):
    run = project.jury()
    project.write_answer(run, "J001")
    lines = [f"void {run} J001 --reason Duplicate", f"tally {run}"] * 4
    done = together(partial(project.swarm, line) for line in lines)
    assert sorted(one.code for one in done[::2]) == [0, 1, 1, 1]
    assert project.ok(["tally", run])["tally"]["units"]["valid"] == 0


def at_every_call(project, line, before, meanwhile):
    """Run `line` once for each of its system calls, doing `meanwhile` just before that call."""
    calls = []
    before()
    step(project, line, calls.append)
    for call in calls if STRESS else calls[-30:]:  # The files come last.
        before()
        step(project, line, lambda number, call=call: number == call and meanwhile() and False)
        yield call


@linux_only
def test_an_answer_file_that_lands_while_a_verb_writes_the_files_is_never_overwritten(project):
    run = project.jury()
    path = project.write_answer(run, "J001", buys="maybe")
    project.ok(["briefs", run])
    ledger, landed = project.ledger(run).read_bytes(), []

    def before():
        project.ledger(run).write_bytes(ledger)
        path.unlink()
        landed.clear()

    def land():
        landed.append(project.write("landing.json", answer("J001")).replace(path))

    for _ in at_every_call(project, f"briefs {run}", before, land):
        assert not landed or json.loads(path.read_bytes()) == answer("J001")


@linux_only
def test_replay_raises_no_alarm_at_a_tally_file_that_appears_while_it_looks(project):
    run = project.jury()
    project.ok(["tally", run])
    path = project.folder(run) / "tally.md"
    content = path.read_bytes()
    before, appear = partial(path.unlink, missing_ok=True), partial(path.write_bytes, content)
    # `step` itself fails unless the command's exit code is 0.
    assert len(list(at_every_call(project, f"replay {run}", before, appear))) > 10


@linux_only
def test_a_command_that_is_slow_to_write_its_files_puts_no_older_tally_over_a_newer(project):
    run = project.jury()
    journal, seen = project.root / f"{layout.ledger_file(run)}-journal", []

    def overtake(_):
        """Once the slow one has committed, and holds no lock."""
        if journal.exists():
            seen[:] = ["committing"]
        elif seen == ["committing"] and is_free(project.ledger(run)):
            project.write_answer(run, "J001")
            seen.append(project.ok(["tally", run])["tally"])

    step(project, f"tally {run}", overtake)
    assert json.loads(project.tree(run)["tally.json"]) == seen[1]
    assert seen[1]["units"]["valid"] == 1
    assert project.tree(run) == rebuilt(project, run)


def is_free(ledger):
    with open(ledger, "r+b") as file:
        try:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
        except OSError:
            return False
    return True
