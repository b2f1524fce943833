"""A run's state from its events, with no disk."""

from ledger.contracts.settings import Settings
from ledger.core.fold import evolve
from ledger.core.swarm.answers import take_file
from ledger.events import Actor, Entry
from ledger.text import js
from tests.contracts.inputs import drafted
from tests.support.project import answer

RUN = "coffee-20260302-k3fa"


def then(run, event):
    seq = len(run.entries) + 1 if run else 1
    return evolve(run, Entry(seq, "2026-03-02T09:14:07.000Z", Actor("ops-lead", "flag", False, None), event, ""))


def given(kind="panel", files=None, *, budget=1000, **options):
    return then(None, drafted(kind, files, **options).created(RUN, Settings(budget=budget), "1"))


def answered(run, unit, **fields):
    return then(run, take_file(run, run.units[unit], js.dumps(answer(unit, **fields))).event)
