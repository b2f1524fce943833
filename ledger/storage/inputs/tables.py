"""Read a run's people or its items: to create the run, and to hold it to those files in a replay."""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts import inspection, limits
from ledger.contracts.definitions.definition import parse_definition
from ledger.contracts.definitions.options import Options
from ledger.contracts.recorded import Definition
from ledger.contracts.shape import NAME, Source, document, source_text
from ledger.contracts.tables.people_and_items import file_items, read_people, table_items
from ledger.contracts.tables.reader import field_name
from ledger.contracts.tables.selection import Selection, Wanted
from ledger.core.swarm.cards import TakenRows, recorded_rows, wanted_by
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.methods.briefs import names_used
from ledger.methods.dealing import sample
from ledger.seal import encode
from ledger.storage.files.paths import input_path
from ledger.storage.files.reading import read_input
from ledger.text.encoding import digest, text_of
from ledger.text.escaping import count

_WILDCARD = re.compile(r"[*?[]")
UNREAD = TakenRows(ev.Input("", ""), None, (), 0)


def _read_table(root: Path, label: str, path: str) -> Source:
    source = read_input(root, label, path, limits.ITEMS_BYTES)
    inspection.require_few_lines(source, limits.MOST_UNITS_LINES)
    return source


def _matching(root: Path, pattern: str) -> list[Source]:
    """The files that match a pattern, by path. Like a shell's, a wildcard passes over names that start with a dot."""
    found = (path for path in glob.iglob(pattern, root_dir=root, recursive=True) if not os.path.isdir(root / path))
    paths, files, size = sorted(set(islice(found, limits.MOST_ITEMS + 1))), [], 0
    if not paths:
        raise SwarmError(f"--items matches no file: {pattern}. Paths start at the project's folder, {root}.")
    if len(paths) > limits.MOST_ITEMS:
        raise SwarmError(f"--items matches more than {limits.MOST_ITEMS} files: {pattern}. Narrow the pattern.")
    for path in paths:
        files.append(read_input(root, "Item", path))
        if (size := size + len(files[-1].data)) > limits.ITEMS_BYTES:
            raise SwarmError(f"The files of {pattern} exceed {limits.ITEMS_BYTES >> 20} MiB. Narrow the pattern.")
    return sorted(files, key=lambda file: file.path)


def _items(
    root: Path, given: str, wanted: Wanted, encoding: str | None, problems: list[str]
) -> tuple[ev.Input, Selection]:
    path = input_path(root, "Items", given)
    if os.path.isdir(root / path):
        raise SwarmError(f"--items names a folder: {given}. Give a pattern in quotes: '{posixpath.join(path, '*.md')}'")
    if os.path.lexists(root / path) or not _WILDCARD.search(path):
        source = _read_table(root, "Items", path)
        return ev.Input.of(source), table_items(source, wanted, encoding, problems)
    files = _matching(root, path)
    folder = "/".join(takewhile(lambda part: not _WILDCARD.search(part), path.split("/")))
    listing = encode([(file.path, digest(file.data)) for file in files])
    return ev.Input(path, digest(listing)), file_items(path, folder, files, wanted, encoding, problems)


def _tabled(
    root: Path, options: Options, definition: Definition, wanted: Wanted, drawn_seed: int, problems: list[str]
) -> tuple[TakenRows, tuple[str, ...]]:
    if options.items:
        file, taken = _items(root, options.items, wanted, options.encoding, problems)
        return TakenRows(file, options.encoding, taken.rows, taken.among), taken.warnings
    source = _read_table(root, "People", options.people or "")
    n, seed = options.n if type(options.n) is int else None, drawn_seed if options.seed is None else options.seed

    def choose(ids: Sequence[str]) -> Sequence[int]:
        if n is not None and n > len(ids):
            problems.append(f"--n is {n}, and {source.path} has {count(len(ids), 'row')}. Lower it, or leave it out.")
        return range(len(ids)) if n is None else sample(ids, n, seed)

    taken = read_people(source, wanted, definition.units.id_prefix or "", choose, options.encoding, problems)
    drawn = seed if len(taken.rows) < taken.among else options.seed
    return TakenRows(
        ev.Input.of(source), options.encoding, taken.rows, taken.among, drawn, wanted.weight
    ), taken.warnings


def _uses(root: Path, options: Options) -> tuple[Definition, set[str]] | None:
    """The definition and its placeholders. What is wrong with those files is told later, with all the rest."""
    try:
        source = read_input(root, "Definition", options.definition or "")
        definition = parse_definition(document(source, []))
        template = read_input(root, "", posixpath.join(posixpath.dirname(source.path), definition.brief.template))
        inspection.require_few_placeholders(template)
    except SwarmError:
        return None
    text = source_text(template, [])
    return None if text is None else (definition, names_used(text, definition.answer))


def read_tabled(
    root: Path, options: Options, drawn_seed: int, problems: list[str]
) -> tuple[TakenRows, tuple[str, ...]]:
    """The rows of the run's table of people or items, with warnings. Only the columns that it uses are taken."""
    uses = _uses(root, options)
    if uses is None or uses[0].kind != ("jury" if options.items else "panel") or (options.items and options.people):
        return UNREAD, ()
    weight = field_name(options.weight) if options.weight is not None and options.people else None
    wanted = wanted_by(*uses, weight)
    if weight is not None and (weight == "id" or not NAME.fits(weight)):
        problems.append("--weight takes a column of numbers, whose heading starts with a Latin letter.")
    elif options.items and not wanted.sent:
        problems.append("The brief template shows no item. Put {{item.text}} in it, or {{item.NAME}} for a column.")
    elif options.people and not set(wanted.sent) - {"id"}:
        problems.append(
            f"The brief template shows no column of {options.people}. Put {{{{card.NAME}}}} in it for each."
        )
    else:
        try:
            return _tabled(root, options, uses[0], wanted, drawn_seed, problems)
        except SwarmError as error:
            problems.append(str(error))
    return UNREAD, ()


def check_table(root: Path, run: Swarm) -> list[str]:
    """Compare a run's rows with the table that they came from, if it is at hand. Gives notes; raises Mismatch."""
    if not isinstance(run.opening, ev.RunCreated) or (ours := recorded_rows(run.opening, run.blob)) is None:
        return []
    what, path = "items" if run.items else "cards", ours.file.path
    n = run.n if run.people and run.n < ours.among else None
    options = Options(definition=None, n=n, seed=run.seed, encoding=ours.encoding)
    options = replace(options, items=path) if run.items else replace(options, people=path)
    wanted = wanted_by(run.definition, names_used(text_of(run.blob(run.template)), run.definition.answer), ours.weight)
    try:
        again = _tabled(root, options, run.definition, wanted, 0, [])[0]
    except SwarmError:
        again = UNREAD
    if again.file.sha256 != ours.file.sha256:
        return [f"Its {what} were not held to {path}, which is not at hand as it was (sha256 {ours.file.sha256[:12]})."]
    erased = {run.cards[id]["item"] if run.items else id for id in run.erased_cards}
    kept = [(each.among, [row["id"] if row["id"] in erased else row for row in each.rows]) for each in (ours, again)]
    if encode(kept[0]) != encode(kept[1]):
        raise Mismatch(1, f"its {what} are not those that {path} gives")
    return [f"Its {what} are those that {path} gives{', but for the erased ones' if erased else ''}."]
