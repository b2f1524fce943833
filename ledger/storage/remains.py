"""Where under the project's state some texts can be read, and which redactions would erase them."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.core.erasure.holdings import holdings
from ledger.errors import SwarmError
from ledger.storage import catalog
from ledger.storage.open_run import Log
from ledger.storage.proof import is_page, open_page
from ledger.storage.reading import files_under
from ledger.storage.store import Store
from ledger.storage.system import is_link
from ledger.text.escaping import first_few

_MOST_ADVISED = 3
Holds = Callable[[bytes], bool]


class Remnant(Struct, frozen=True):
    path: str
    """In the project."""
    message: str
    commands: tuple[str, ...] = ()
    """Those that erase it, each but for its `--reason`."""


def remains(root: Path, holds: Holds, what: str, run: str | None = None) -> tuple[Remnant, ...]:
    """`what` names the text in each message. `run` comes first, as "this run"."""
    ids = catalog.ledger_ids(root)
    found = {id: list(_in_run(root, id, holds, what, own=id == run)) for id in sorted(ids, key=lambda id: id != run)}
    erasable = (id for id in ids if any(remnant.commands for remnant in found[id]))  # Their files go with the ledger.
    told = tuple(f"{folder}/{id}/" for id in erasable for folder in (layout.RUNS, layout.REPORTS))
    ledgers = {layout.ledger_file(id) for id in ids}
    paths = (f"{layout.STATE}/{name}" for name in files_under(root / layout.STATE))
    others = (path for path in paths if path not in ledgers and not path.startswith(told))
    files = (remnant for path in others for remnant in _in_file(root, path, holds, what))
    return *(remnant for remnants in found.values() for remnant in remnants), *files


def _unsearched(path: str) -> Remnant:
    return Remnant(path, f"{path} cannot be read, so it was not searched.")


def _in_file(root: Path, path: str, holds: Holds, what: str) -> Iterator[Remnant]:
    if is_link(root / path) or not os.path.isfile(root / path):
        return
    try:
        if _in_bytes(root / path, holds) or _in_proof(root / path, holds):
            yield Remnant(path, f"{path} holds {what}.")
    except (OSError, SwarmError):
        yield _unsearched(path)


def _in_bytes(path: Path, holds: Holds) -> bool:
    before = b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            if holds(before + piece):
                return True
            before = piece[-(1 << 16) :]
    return False


def _in_proof(path: Path, holds: Holds) -> bool:
    if not is_page(path):
        return False
    with open_page(path) as page:
        return any(any(_in_ledger(ledger, holds)) for ledger in page.ledgers.values())


def _in_ledger(path: Path, holds: Holds) -> tuple[list[str], list[str], bool]:
    """The events that hold it; the options of `redact` that erase it; and whether a blob holds it that none erases."""
    with closing(Store(path)) as store:
        events = [f"{row.seq} ({row.type.decode()})" for row in store.rows() if holds(row.actor + row.payload)]
        log = Log(store)
        names = {name for name in store.digests() if holds(log.blob(name))}
        held = [one for entry in (log.entries() if names else ()) for one in holdings(entry) if one.name in names]
    # A prompt repeats a context or a card, and goes with it.
    owned = [one for one in held if one.owner and one.role != "asked"]
    fixed = any(one.role == "fixed" for one in held)
    owned = owned or [one for one in held if one.owner and not fixed]
    flags = {"context": "--context", "item": "--item"}
    options = dict.fromkeys(f"{flags.get(one.role, '--unit')} {shlex.quote(one.owner or '')}" for one in owned)
    people = {"rating": "--rater NAME", "sheet": "--human-file"}
    options |= dict.fromkeys(option for role, option in people.items() if any(one.role == role for one in held))
    return events, list(options), fixed or bool(names and not (options or events))


def _in_run(root: Path, run: str, holds: Holds, what: str, *, own: bool) -> Iterator[Remnant]:
    path, whose, what = layout.ledger_file(run), "this run" if own else f"run {run}", what[0].upper() + what[1:]
    try:
        events, options, fixed = _in_ledger(root / path, holds)
    except SwarmError:
        yield _unsearched(path)
        return
    for_good = "Only deleting the run removes it."
    if events:
        place = f"{whose}'s event {first_few(events, 5)}"
        yield Remnant(path, f"{what} is in {place}, which its hashes cover and which cannot be erased. {for_good}")
    if fixed:
        place = f"a stored file of {whose}, such as a template or an issue"
        yield Remnant(path, f"{what} is in {place}, that no --unit or --context names. {for_good}")
    if options:
        commands = tuple(f"swarm redact {run} {option}" for option in options)
        likewise = f" --reason TEXT; and likewise {first_few(options[1:], _MOST_ADVISED)}"
        advice = commands[0] + (likewise if options[1:] else " --reason TEXT")
        yield Remnant(path, f"{what} is {'elsewhere ' * own}in {whose}. To erase it: {advice}", commands)
