"""Read a run's people or its items: to create the run, and to hold it to those files in a replay."""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts import inspection, limits
from ledger.contracts.definitions.definition import parse_definition
from ledger.contracts.definitions.options import Options
from ledger.contracts.recorded import Definition
from ledger.contracts.shape import Source, document, source_text
from ledger.contracts.tables.headings import card_name
from ledger.contracts.tables.people_and_items import read_people, table_items
from ledger.contracts.tables.selection import Selection, TableRequest, Wanted
from ledger.core.swarm.cards import TakenRows, recorded_rows, wanted_by
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.methods.briefs import names_used
from ledger.methods.dealing import sample
from ledger.methods.pairing import outputs_of, systems_named
from ledger.seal import encode
from ledger.storage.files.paths import input_path
from ledger.storage.files.reading import read_input, read_named
from ledger.storage.inputs.item_files import names_files, read_item_files
from ledger.text.encoding import text_of
from ledger.text.escaping import count, suggest

UNREAD = TakenRows(ev.Input("", ""), TableRequest(), (), 0)


def _read_table(root: Path, options: Options, label: str, path: str) -> Source:
    source = options.inline(label, path) or read_input(root, label, path, limits.ITEMS_BYTES)
    inspection.require_few_lines(source, limits.MOST_UNITS_LINES)
    return source


def _items(
    root: Path, options: Options, wanted: Wanted, request: TableRequest, problems: list[str]
) -> tuple[ev.Input, Selection]:
    if wanted.systems:
        from ledger.storage.inputs.pairs import read_pairs  # Other runs start faster without it.

        return read_pairs(root, options, wanted, request, partial(_plain_items, root, options), problems)
    return _plain_items(root, options, wanted, request, problems)


def _plain_items(
    root: Path, options: Options, wanted: Wanted, request: TableRequest, problems: list[str]
) -> tuple[ev.Input, Selection]:
    path = given = options.items or ""
    if not options.inline("Items", given) and os.path.isdir(root / (path := input_path(root, "Items", given))):
        raise SwarmError(f"--items names a folder: {given}. Give a pattern in quotes: '{posixpath.join(path, '*.md')}'")
    if names_files(root, path):
        return read_item_files(root, path, wanted, request.encoding, problems)
    source = _read_table(root, options, "Items", path)
    return ev.Input.of(source), table_items(source, wanted, request, problems)


def _tabled(
    root: Path,
    options: Options,
    definition: Definition,
    wanted: Wanted,
    request: TableRequest,
    drawn_seed: int,
    problems: list[str],
) -> tuple[TakenRows, tuple[str, ...]]:
    n, seed = options.n if type(options.n) is int else None, drawn_seed if options.seed is None else options.seed
    if options.items:
        file, taken = _items(root, options, wanted, request, problems)
        how, items = replace(request, id=taken.key), taken.rows
        if n is not None and n > len(items) > 0:
            problems.append(f"--n is {n}, and {file.path} has {count(len(items), 'item')}. Lower it, or leave it out.")
        elif n is not None and n > 0:
            items = tuple(items[at] for at in sample([str(row["id"]) for row in items], n, seed))
        drawn = seed if len(items) < len(taken.rows) else options.seed
        paired = wanted.systems, tuple(outputs_of(row, wanted.systems) for row in items if wanted.systems)
        return TakenRows(file, how, items, taken.among, drawn, taken.weight, taken.reading, *paired), taken.warnings
    source = _read_table(root, options, "People", options.people or "")

    def choose(ids: Sequence[str]) -> Sequence[int]:
        if n is not None and n > len(ids):
            problems.append(f"--n is {n}, and {source.path} has {count(len(ids), 'row')}. Lower it, or leave it out.")
        return range(len(ids)) if n is None else sample(ids, n, seed)

    taken = read_people(source, wanted, definition.units.id_prefix or "", choose, request, problems)
    drawn = seed if len(taken.rows) < taken.among else options.seed
    how = replace(request, id=taken.key)
    rows = TakenRows(ev.Input.of(source), how, taken.rows, taken.among, drawn, wanted.weight, taken.reading)
    return rows, taken.warnings


def _uses(root: Path, options: Options) -> tuple[Definition, set[str]] | None:
    """The definition and its placeholders. What is wrong with those files is told later, with all the rest."""
    try:
        path = options.definition or ""
        source = options.inline("Definition", path) or read_input(root, "Definition", path)
        definition = parse_definition(document(source, []))
        named = posixpath.join(posixpath.dirname(source.path), definition.brief.template)
        template = options.inline("", named) or read_named(root, "", path, named)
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
    weight, headings = None, dict(options.columns)
    if options.weight is not None:
        weight = card_name(options.weight) or "weight"
        weight = next((name for name in wanted_by(*uses).columns if card_name(name) == weight), weight)
        headings = {weight: options.weight} | headings if options.weight != weight else headings
    try:
        systems = systems_named(options.pair)
    except SwarmError as error:
        problems.append(str(error))
        return UNREAD, ()
    headings = {name: typed for name, typed in systems.items() if typed != name} | headings
    wanted = replace(wanted_by(*uses, weight), systems=tuple(systems))
    used = {name: heading for name, heading in headings.items() if name in wanted.columns}
    request = TableRequest(options.encoding, options.id or headings.get("id"), used)
    known = [*wanted.columns, *uses[0].answer.fields, "id", "rater"]
    lower = Counter(name.lower() for name in ("id", *wanted.columns))
    if stray := next((name for name in headings if name not in known and not name.startswith("vary_")), None):
        problems.append(f'--column names "{stray}", which the run does not use. {suggest(stray, known)}')
    elif weight == "id" or options.weight == "":
        problems.append("--weight takes a column of numbers.")
    elif twin := next((name for name in wanted.columns if lower[name.lower()] > 1), None):
        problems.append(f'The run uses "{twin}" in upper and in lower case. Write "{twin.lower()}" everywhere.')
    elif options.items and not (wanted.sent or systems):
        problems.append("The brief template shows no item. Put {{item.text}} in it, or {{item.NAME}} for a column.")
    elif options.people and not set(wanted.sent) - {"id"}:
        problems.append(
            f"The brief template shows no column of {options.people}. Put {{{{card.NAME}}}} in it for each."
        )
    else:
        try:
            return _tabled(root, options, uses[0], wanted, request, drawn_seed, problems)
        except SwarmError as error:
            problems.append(str(error))
    return UNREAD, ()


def check_table(root: Path, run: Swarm) -> list[str]:
    """Compare a run's rows with the table that they came from, if it is at hand. Gives notes; raises Mismatch."""
    if not isinstance(run.opening, ev.RunCreated) or (ours := recorded_rows(run.opening, run.blob)) is None:
        return []
    what, path = "items" if run.items else "cards", ours.file.path
    n = len(ours.rows) if len(ours.rows) < ours.among and run.seed is not None else None
    options = Options(definition=None, n=n, seed=run.seed)
    options = replace(options, items=path) if run.items else replace(options, people=path)
    wanted = wanted_by(run.definition, names_used(text_of(run.blob(run.template)), run.definition.answer), ours.weight)
    wanted = replace(wanted, systems=ours.systems)
    try:
        again = _tabled(root, options, run.definition, wanted, ours.request, 0, [])[0]
    except SwarmError:
        again = UNREAD
    if again.file.sha256 != ours.file.sha256:
        return [f"Its {what} were not held to {path}, which is not at hand as it was (sha256 {ours.file.sha256[:12]})."]
    erased = {run.cards[id]["item"] if run.items else id for id in run.erased_cards}
    kept = [(each.among, [row["id"] if row["id"] in erased else row for row in each.rows]) for each in (ours, again)]
    if encode(kept[0]) != encode(kept[1]):
        raise Mismatch(1, f"its {what} are not those that {path} gives")
    return [f"Its {what} are those that {path} gives{', but for the erased ones' if erased else ''}."]
