"""After a redaction: where under the project's state the same texts can still be read."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.core.erasure.holdings import holdings
from ledger.errors import SwarmError
from ledger.storage import catalog
from ledger.storage.open_run import Log
from ledger.storage.reading import files_under
from ledger.storage.store import Store
from ledger.storage.system import is_link
from ledger.text.escaping import first_few
from ledger.text.traces import Traces

_MOST_ADVISED = 3


class Remnant(Struct, frozen=True):
    path: str
    """In the project."""
    message: str


def remains(root: Path, run: str, traces: Traces) -> tuple[Remnant, ...]:
    ids = catalog.ledger_ids(root)
    found = {id: list(_in_ledger(root, id, traces, own=id == run)) for id in sorted(ids, key=lambda id: id != run)}
    # The files of another run go with its ledger.
    told = tuple(f"{folder}/{id}/" for id in ids if found[id] and id != run for folder in (layout.RUNS, layout.REPORTS))
    ledgers = {layout.ledger_file(id) for id in ids}
    paths = (f"{layout.STATE}/{name}" for name in files_under(root / layout.STATE))
    files = [
        Remnant(path, f"{path} holds some of the same text.")
        for path in paths
        if path not in ledgers and not path.startswith(told) and _in_file(root / path, traces)
    ]
    return *(remnant for remnants in found.values() for remnant in remnants), *files


def _in_file(path: Path, traces: Traces) -> bool:
    if is_link(path) or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    before = b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            if traces.found_in(before + piece):
                return True
            before = piece[-(1 << 16) :]
    return False


def _in_ledger(root: Path, run: str, traces: Traces, *, own: bool) -> Iterator[Remnant]:
    path, options, fixed = layout.ledger_file(run), dict[str, None](), False
    try:
        with closing(Store(root / path)) as store:
            events = [f"{row.seq} ({row.type.decode()})" for row in store.rows() if traces.found_in(row.payload)]
            log = Log(store)
            holding = {name for name in store.digests() if traces.found_in(log.blob(name))}
            for name, role, owner in (held for entry in log.entries() for held in holdings(entry)) if holding else ():
                if name in holding and owner and role != "asked":
                    options[f"--context {owner}" if role == "context" else f"--unit {owner}"] = None
                fixed = fixed or (name in holding and role == "fixed")
    except SwarmError:
        yield Remnant(path, f"{path} cannot be read, so it was not searched.")
        return
    whose = "this run" if own else f"run {run}"
    if events:
        yield Remnant(
            path,
            f"Some of the text is in {whose}'s event {first_few(events, 5)}, which its hashes cover and which cannot "
            "be erased. Only deleting the run removes it.",
        )
    if fixed:
        yield Remnant(path, f"Some of the text is in an input that replay needs, such as the template of {whose}.")
    if options:
        commands = first_few([f"swarm redact {run} {option}" for option in options], _MOST_ADVISED)
        yield Remnant(path, f"Some of the same text is {'elsewhere ' * own}in {whose}. To erase it: {commands}")
    if holding and not (events or fixed or options):
        yield Remnant(path, f"Some of the same text is in a stored file of {whose}.")
