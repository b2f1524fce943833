"""A run's state from its events, with no disk."""

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts.definitions.issue import parse_issue
from ledger.contracts.recorded import Settings, Step
from ledger.contracts.shape import Source
from ledger.core.fold import evolve
from ledger.core.swarm.answers import take_file, take_reply
from ledger.events import Actor, Entry
from ledger.text import js
from tests.contracts.inputs import drafted
from tests.support.project import answer
from tests.support.scripted import issue

RUN = "coffee-20260302-k3fa"
TIME = "2026-03-02T09:14:07.000Z"
BLOBS = NewBlobs()
"""Named by their content, so all tests can share them."""
keep = BLOBS.keep


def then(run, event, time=TIME):
    entry = Entry(run.seq + 1 if run else 1, time, Actor("ops-lead", "flag", False, None), event, "", event.VERSION)
    return evolve(run, entry, BLOBS.read)


def given(kind="panel", files=None, *, budget=1000, **options):
    return then(None, drafted(kind, files, **options).created(RUN, Settings(budget=budget), "1", BLOBS))


def answered(run, unit, **fields):
    return then(run, take_file(run, run.units[unit], js.dumps(answer(unit, **fields)), keep).event)


def started(run, unit, agent="pi", model="tiny", arguments=(), **fields):
    return then(run, ev.AgentStarted(unit=unit, agent=agent, model=model, arguments=arguments, **fields))


def finished(run, attempt, text="", failure=None, message="", **fields):
    start = attempt.start
    told = {"unit": start.unit, "start": attempt.seq, "agent": start.agent, "model": start.model} | fields
    unknown = dict.fromkeys(("exit_code", "tokens", "cost_usd", "raw"))
    reply = keep(text.encode())
    return then(run, ev.AgentFinished(**told, **unknown, elapsed_ms=1, failure=failure, message=message, text=reply))


def asked(run, unit, text="", failure=None, message="", **start):
    """An agent starts and ends."""
    return finished(run, started(run, unit, **start).last_start, text, failure, message)


def replied(run, unit, text, via="agent"):
    return then(run, take_reply(run, run.units[unit], text.encode(), keep, via).event)


def reply_of(unit, **fields):
    return js.dumps(answer(unit, **fields)).decode()


def pass_ended(run, cause="done"):
    return then(run, ev.PassEnded(cause=cause, message=""))


def gate_ran(run, move, exit_code=0):
    gate = ev.GateRan(unit=move.unit, command=move.command, exit_code=exit_code, elapsed_ms=1, output=keep(b""))
    return then(run, gate)


def given_chain(gate=None, task="a kite", budget=1000):
    steps = (Step("planner", "", (), "Plan $INPUT", gate), Step("builder", "", (), "Build $INPUT for $ORIGINAL", None))
    common = {"run": RUN, "n": 2, "settings": Settings(budget=budget), "product": "1"}
    return then(
        None, ev.ChainCreated(**common, name="ship", task=task, file=ev.Input("c.json", keep(b"")), steps=steps)
    )


def given_review(ids=("12",), gates=(), rounds=2):
    files = [Source("Issue", f"{id}-mean.md", issue().encode()) for id in ids]
    opening = ev.ReviewCreated(
        run=RUN,
        n=len(ids) * rounds * 2,
        settings=Settings(budget=1000),
        product="1",
        issues=tuple(parse_issue(file, []) for file in files),
        files=tuple(map(ev.Input.of, files)),
        base="main",
        base_commit="0" * 40,
        gates=gates,
        rounds=rounds,
        max_diff=100,
        templates={},
        patterns=None,
    )
    return then(None, opening)
