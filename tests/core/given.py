"""A run's state from its events, with no disk."""

from ledger.blobs import NewBlobs
from ledger.contracts.settings import Settings
from ledger.core.fold import evolve
from ledger.core.swarm.answers import take_file
from ledger.events import Actor, Entry
from ledger.text import js
from tests.contracts.inputs import drafted
from tests.support.project import answer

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
