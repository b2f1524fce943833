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
from ledger.identity.actor import refuse_inside_agent
from ledger.identity.clock import now
from ledger.seal import Row
from ledger.storage import store
from ledger.storage.batch import Batch
from ledger.storage.known import with_earlier_tries
from ledger.storage.namesakes import name_of, namesakes
from ledger.storage.open_run import open_run
from ledger.storage.paths import PathLike
from ledger.storage.register import note_run
from ledger.storage.replaying import put_stamp
from ledger.storage.signatures import sign_approval
from ledger.storage.writing import publish
from ledger.usage import Estimate

_IGNORE_ALL = b"# Ledgers hold prompts and raw replies. To have git track them, empty this file.\n*\n"
_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"


def draw(below: int) -> int:
    return int.from_bytes(os.urandom(16)) % below


def new_id(name: str) -> str:
    return f"{name}-{now()[:10].replace('-', '')}-{''.join(_ALPHABET[draw(36)] for _ in range(4))}"


def renamed(opening: ev.FirstEvent) -> ev.FirstEvent:
    return msgspec.structs.replace(opening, run=new_id(name_of(opening.run)))


def write_ledger(root: Path, run: str, rows: Iterable[Row], blobs: Iterable[tuple[str, Blob]]) -> bool:
    """False if the project has a ledger of that name."""
    try:
        if not os.path.lexists(root / layout.IGNORE):
            publish(root, layout.IGNORE, lambda draft: draft.write_bytes(_IGNORE_ALL))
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
    estimate: Estimate | None = None,
) -> Run:
    refuse_inside_agent("start a run, a chain or a review of its own")
    opening = with_earlier_tries(root, unsaved_run(opening, blobs, actor), actor)
    while True:
        batch = Batch(None, actor, blobs)
        run = batch.add(opening)
        if approved and follows is None:
            follows = approval.refused_before(run, namesakes(root, run.id))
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
