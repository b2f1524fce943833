"""Create a run of any kind: its id, its ledger with the budget's verdict, and its files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from ledger import events as ev
from ledger import layout
from ledger.contracts.settings import CONFIG, Settings, parse_settings
from ledger.core import approval
from ledger.core.state import AnyRun
from ledger.errors import InputError, SwarmError
from ledger.identity.actor import now, refuse_inside_agent
from ledger.seal import Row
from ledger.storage import catalog, store
from ledger.storage.open_run import Page, open_book
from ledger.storage.reading import read_input
from ledger.storage.writing import publish

_ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyz"
_DATE_AND_DRAW = len("-yyyymmdd-xxxx")


def read_settings(root: Path) -> Settings:
    if not os.path.lexists(root / CONFIG):
        return Settings()
    problems: list[str] = []
    settings = parse_settings(read_input(root, "Configuration", CONFIG), problems)
    if problems:
        raise InputError(*problems)
    return settings


def draw(below: int) -> int:
    return int.from_bytes(os.urandom(16)) % below


def new_id(name: str) -> str:
    return f"{name}-{now()[:10].replace('-', '')}-{''.join(_ALPHABET[draw(36)] for _ in range(4))}"


def namesakes(root: Path, run: str, most: int = -1) -> Iterator[AnyRun]:
    """The readable runs whose ids start like this one's, newest first, each folded up to event `most`."""
    for other in catalog.newest_first(root, run[: 1 - _DATE_AND_DRAW]):
        try:
            with open_book(root, other, most=most) as book:
                found = book.run
        except SwarmError:
            continue
        yield found


def write_ledger(root: Path, run: str, rows: Sequence[Row], blobs: Iterable[tuple[str, bytes]]) -> bool:
    """False if the project has a ledger of that name."""
    try:
        store.clear_orphan_journal(root / layout.ledger_file(run))
        return publish(root, layout.ledger_file(run), partial(store.create, rows=rows, blobs=blobs))
    except OSError as error:
        raise SwarmError(
            f"The ledger cannot be created in {root / layout.LEDGERS}: {error.strerror}. No run was created."
        ) from None


def found(
    root: Path,
    opening: ev.FirstEvent,
    contents: Iterable[bytes],
    actor: ev.Actor,
    verb: str,
    approved: Literal["flag", "prompt", "yes"] | None,
    follows: str | None = None,
) -> AnyRun:
    """Over budget and not approved, the run is created all the same, as a refused one."""
    refuse_inside_agent("start a run, a chain or a review of its own")
    contents = list(contents)
    if approved and follows is None:
        refused = (run for run in namesakes(root, opening.run, most=2) if run.approval == "pending")
        follows = next((run.id for run in refused if approval.work_of(run.opening) == approval.work_of(opening)), None)
    while True:
        page = Page(None, actor)
        run = page.add(opening, *contents)
        if approved:
            page.add(ev.ApprovalGranted(how=approved, n=run.n, budget=run.budget, follows=follows))
        elif run.approval == "pending":
            page.add(approval.refuse(run, verb))
        taken = os.path.lexists(root / layout.RUNS / run.id)
        if not taken and write_ledger(root, run.id, page.rows, page.blobs.items()):
            break
        opening = renamed(opening)
    with open_book(root, run.id) as book:
        book.project()
    return run


def renamed(opening: ev.FirstEvent) -> ev.FirstEvent:
    return msgspec.structs.replace(opening, run=new_id(opening.run[:-_DATE_AND_DRAW]))
