"""Search the ledgers and the files made from them for a text, and keep note of erasures that left some of theirs."""

import os
import re
import shlex
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

import msgspec
from msgspec import Struct

from ledger import layout
from ledger.blobs import is_erased
from ledger.contracts import limits
from ledger.contracts.tables.reader import Unreadable, is_workbook, sheets_as_csv
from ledger.core.erasure.replay import holdings
from ledger.errors import Mismatch, SwarmError
from ledger.seal import EventRow
from ledger.storage.erasure.erase import DRAFTS, ProjectOutput
from ledger.storage.files.outputs import is_dataset
from ledger.storage.files.paths import flush, is_link, sqlite_uri
from ledger.storage.files.reading import files_under, read_if_regular, start_of
from ledger.storage.files.writing import Folder
from ledger.storage.ledger import catalog
from ledger.storage.ledger.store import Log, Store
from ledger.storage.proof.embedded import is_page, open_page, starts_as_page
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import first_few
from ledger.text.search import Print

FILE = f"{layout.NOTES}/unfinished.jsonl"


class Unfinished(Struct, frozen=True):
    """What a later `redact` needs to finish an erasure. The text itself is gone, so digests of it are kept."""

    option: str
    """That of `redact`, such as "unit"."""
    names: dict[str, str]
    """By run, what is to be erased there. Of a rater it has only enough of a digest to tell two apart."""
    doubtful: list[str] = []
    """The runs that may hold the same row."""
    prints: set[Print] = set()


def read_unfinished(root: Path) -> list[Unfinished]:
    """The unfinished erasures. A line that a full disk cut short is passed over: nothing was erased after it."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for line in (root / FILE).read_bytes().splitlines():
            with suppress(msgspec.MsgspecError):
                found.append(msgspec.json.decode(line, type=Unfinished))
    return found


def _line(note: Unfinished) -> bytes:
    return b"\n" + msgspec.json.encode(note)


def add_unfinished(root: Path, note: Unfinished) -> None:
    with open(root / FILE, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(_line(note))
        file.flush()
        flush(file.fileno())


def put_unfinished(root: Path, notes: Iterable[Unfinished]) -> None:
    folder = Folder(root, f"{FILE}.tmp")
    if lines := list(map(_line, notes)):
        folder.put(FILE, lines, durable=True)
    else:
        folder.remove(FILE)


_MOST_ADVISED = 3
_FOR_GOOD = "Only deleting the run removes it."
_IN_REGISTER = "It is the register of runs, whose hashes cover its notes, so they cannot be erased."
Holds = Callable[[bytes], bool]


class Remnant(Struct, frozen=True):
    path: str
    """In the project."""
    message: str
    commands: tuple[str, ...] = ()
    """Those that erase it, each but for its `--reason`."""


def find_remnants(
    root: Path, holds: Holds, what: str, shown: Sequence[ProjectOutput], but: Collection[str] = ()
) -> tuple[Remnant, ...]:
    """The places among the ledgers, our other files and `shown` where `holds` finds the text that `what` names.

    The runs in `but` are passed over, with their files.
    """
    ids, holds = catalog.ledger_ids(root), partial(_in_data, holds=holds)
    found = {id: list(_in_run(root, id, holds, what)) for id in ids if id not in but}
    erasable = {id for id in found if any(one.commands for one in found[id])}  # Their files go with the ledger.
    theirs = {one.path for one in shown if one.shows(but) and not one.shows(found)}
    passed = {FILE, *map(layout.ledger_file, ids), *theirs}
    paths = (f"{layout.STATE}/{name}" for name in files_under(root / layout.STATE))
    others = (path for path in paths if _run_of(path) not in erasable)
    outputs = (one.path for one in shown if not one.is_ours or _run_of(one.path) not in erasable)
    searched = (path for path in dict.fromkeys((*others, *outputs)) if path not in passed and _run_of(path) not in but)
    files = (remnant for path in searched for remnant in _in_file(root, path, holds, what))
    return *(remnant for remnants in found.values() for remnant in remnants), *files


def _run_of(path: str) -> str | None:
    inside = (path.removeprefix(top) for top in (f"{layout.RUNS}/", f"{layout.REPORTS}/") if path.startswith(top))
    return next(inside, "").partition("/")[0] or None


def _unsearched(path: str) -> Remnant:
    return Remnant(path, f"{path} cannot be read, so it was not searched. Restore it, or delete it.")


def _in_file(root: Path, path: str, holds: Holds, what: str) -> Iterator[Remnant]:
    try:
        if _holds_file(os.path.join(root, path), holds):
            fix = _IN_REGISTER if path == layout.REGISTER else "Take it out, or delete the file."
            yield Remnant(path, f"{path} holds {what}. {fix}")
    except (OSError, SwarmError, sqlite3.Error):
        yield _unsearched(path)


def _holds_file(path: str, holds: Holds) -> bool:
    """Most files are small, and are neither a database nor a page: one read settles those."""
    data = read_if_regular(path, 1 << 20)
    if data and not data.startswith(b"SQLite") and not starts_as_page(path, data):
        return holds(data)
    if is_link(path) or not os.path.isfile(path):
        return False
    return any(search(Path(path), holds) for search in (_in_bytes, _in_tables, _in_proof))


def changed_outputs(root: Path, shown: Iterable[ProjectOutput], names: Collection[str]) -> Iterator[Remnant]:
    """The outputs that the user changed, and that still name an erased unit, item or rater."""
    named = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE).search
    holds = partial(_in_data, holds=lambda data: not names or bool(named(text_of(data))))
    for path in (one.path for one in shown if not one.is_ours):
        if any(_in_file(root, path, holds, "")):
            yield Remnant(
                path,
                f"{path} shows what was erased. It may hold work of yours, so it was kept: "
                f"{'take that out of it, or ' if names else ''}delete it.",
            )


def is_made_since(root: Path, path: str, erasures: Mapping[str, str]) -> bool:
    """Whether a page shows its runs after their last redactions. `erasures` has the hash of each, by run."""

    def since(ledger: Path, run: str) -> set[str]:
        with closing(Store(ledger)) as store:
            return set(dropwhile(erasures[run].__ne__, (row.hash.decode() for row in store.rows())))

    with suppress(OSError, SwarmError, Mismatch, sqlite3.Error):
        if is_page(root / path):
            with open_page(root / path) as page:
                shown = [one for one in (page.manifest.shown if page.manifest else ()) if one.run in erasures]
                after = [bool(since(file, run)) for run, file in page.ledgers.items() if run in erasures]
                after = after or [one.head in since(root / layout.ledger_file(one.run), one.run) for one in shown]
                return bool(after) and all(after)
    return False


def kept_drafts(root: Path, runs: Iterable[str]) -> Iterator[Remnant]:
    for path in (f"{DRAFTS}/{run}/{name}" for run in runs for name in files_under(root / DRAFTS / run)):
        yield Remnant(
            path,
            f"{path} is a file of yours that an erased unit changed or deleted, and the ledger may have had its only "
            "copy. Move it back, or delete it.",
        )


def _in_data(data: bytes, holds: Holds) -> bool:
    """Search bytes. A workbook is compressed, so its sheets are read out first."""
    if is_workbook(data):
        with suppress(Unreadable):
            return holds(data) or any(holds(encode(sheet)) for sheet in sheets_as_csv(data).values())
    return holds(data)


def _in_bytes(path: Path, holds: Holds) -> bool:
    before, size = b"", limits.ITEMS_BYTES if start_of(path, 2) == b"PK" else 1 << 20
    with path.open("rb") as file:
        while piece := file.read(size):
            if holds(before + piece):
                return True
            before = piece[-(1 << 16) :]
    return False


def _in_tables(path: Path, holds: Holds) -> bool:
    """Search an exported database by its rows, since SQLite may cut a long text at any letter."""
    if not is_dataset(start_of(path, 100)):
        return False
    with closing(sqlite3.connect(f"{sqlite_uri(path)}?immutable=1", uri=True)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = (row for name in names for row in db.execute('SELECT * FROM "{}"'.format(name.replace('"', '""'))))
        return any(holds(encode("\n".join(map(str, row)))) for row in rows)


def _in_proof(path: Path, holds: Holds) -> bool:
    if not is_page(path):
        return False
    with open_page(path) as page:
        return any(any(_in_ledger(ledger, holds)) for ledger in page.ledgers.values())


def _rows_holding(rows: Iterator[EventRow], holds: Holds) -> Iterator[EventRow]:
    """Few do, so many are searched at once before any is searched alone."""
    while texts := [(row, row.actor + row.payload) for row in islice(rows, 100)]:
        if holds(b"\n".join([text for _, text in texts])):
            yield from (row for row, text in texts if holds(text))


def _in_ledger(path: Path, holds: Holds) -> tuple[list[str], list[str], bool]:
    """The events that hold it; the options of `redact` that erase it; and whether a blob holds it that none erases."""
    with closing(Store(path)) as store:
        events = [f"{row.seq} ({row.type.decode()})" for row in _rows_holding(store.rows(), holds)]
        log = Log(store)
        found = {name: is_erased(blob.content) for name, blob in log.all_stored() if holds(blob.content)}
        names = {name for name, is_gone in found.items() if not (is_gone and events)}  # An id is in its stand-ins.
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


def in_events(run: str, what: str, events: Sequence[str]) -> Remnant:
    place = f"run {run}'s event {first_few(events, 5)}"
    message = f"{what} is in {place}, which its hashes cover and which cannot be erased. {_FOR_GOOD}"
    return Remnant(layout.ledger_file(run), message)


def _in_run(root: Path, run: str, holds: Holds, what: str) -> Iterator[Remnant]:
    path, whose, what = layout.ledger_file(run), f"run {run}", what[0].upper() + what[1:]
    try:
        events, options, fixed = _in_ledger(root / path, holds)
    except SwarmError:
        yield _unsearched(path)
        return
    if events:
        yield in_events(run, what, events)
    if fixed:
        place = f"a stored file of {whose}, such as a template or an issue"
        yield Remnant(path, f"{what} is in {place}, that no --unit or --context names. {_FOR_GOOD}")
    if options:
        commands = tuple(f"swarm redact {run} {option}" for option in options)
        likewise = f" --reason TEXT; and likewise {first_few(options[1:], _MOST_ADVISED)}"
        advice = commands[0] + (likewise if options[1:] else " --reason TEXT")
        if any(option.startswith("--context") for option in options):
            advice += " (the whole context goes, with all replies that quote it: try --dry-run first)"
        yield Remnant(path, f"{what} is in {whose}. To erase it: {advice}", commands)
