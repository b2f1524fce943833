"""Create a run of any kind: its id, its ledger with the budget's verdict, and its files."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger import layout
from ledger.blobs import Blob, NewBlobs
from ledger.core import approval
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.identity.actor import now, refuse_inside_agent
from ledger.seal import EventRow
from ledger.storage.files.paths import PathLike
from ledger.storage.files.writing import ensure_ignored, publish
from ledger.storage.ledger import store
from ledger.storage.ledger.catalog import name_of, put_stamp
from ledger.storage.ledger.open_run import open_run, runs_of_same_name
from ledger.storage.ledger.project_knowledge import with_earlier_tries
from ledger.storage.ledger.register import note_run
from ledger.storage.ledger.signatures import sign_approval
from ledger.storage.ledger.store import Batch
from ledger.usage import CostEstimate

_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"


def draw(below: int) -> int:
    return int.from_bytes(os.urandom(16)) % below


def new_id(name: str) -> str:
    return f"{name}-{now()[:10].replace('-', '')}-{''.join(_ALPHABET[draw(36)] for _ in range(4))}"


def renamed(opening: ev.FirstEvent) -> ev.FirstEvent:
    return msgspec.structs.replace(opening, run=new_id(name_of(opening.run)))


def write_ledger(root: Path, run: str, rows: Iterable[EventRow], blobs: Iterable[tuple[str, Blob]]) -> bool:
    """Write a new ledger. False if the project already has one of that name."""
    try:
        ensure_ignored(root)
        store.clear_orphan_journal(root / layout.ledger_file(run))
        return publish(root, layout.ledger_file(run), partial(store.create, rows=rows, blobs=blobs))
    except OSError as error:
        raise SwarmError(
            f"The ledger cannot be created in {root / layout.LEDGERS}: {error.strerror}. No run was created."
        ) from None


def unsaved_run(opening: ev.FirstEvent, blobs: NewBlobs, actor: ev.Actor, *, approved: bool = False) -> Run:
    """The run as it would begin, in memory only."""
    batch = Batch(None, actor, blobs)
    run = batch.add(opening)
    if approved and (granted := approval.at_creation(run, "", "flag", None)):
        batch.add(granted)
    return run


def create_run(
    root: Path,
    opening: ev.FirstEvent,
    blobs: NewBlobs,
    actor: ev.Actor,
    verb: str,
    approved: approval.How | None,
    follows: str | None = None,
    *,
    sign: PathLike | None = None,
    estimate: CostEstimate | None = None,
) -> Run:
    refuse_inside_agent("start a run, a chain or a review of its own")
    opening = with_earlier_tries(root, unsaved_run(opening, blobs, actor), actor)
    while True:
        batch = Batch(None, actor, blobs)
        run = batch.add(opening)
        if approved and follows is None:
            follows = approval.refused_before(run, runs_of_same_name(root, run.id))
        if verdict := approval.at_creation(run, verb, approved, follows, estimate):
            batch.add(verdict)
        if approved:
            sign_approval(root, batch, sign)
        taken = os.path.lexists(root / layout.RUNS / run.id)
        if not taken and write_ledger(root, run.id, batch.rows, batch.named_blobs()):
            break
        opening = renamed(opening)
    put_stamp(root, run.id, run.head)
    note_run(root, run, actor)
    with open_run(root, run.id) as opened:
        opened.sync_files()
    return run
