"""People's answers to a run's questions, as a table: `id`, perhaps `rater`, and a column for each field.

Method 1 reads the file that was attached. Method 2 reads the plain table that `human_tables` made of it.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.questions.fields import Field
from ledger.contracts.shape import Source
from ledger.contracts.tables import columns as cells
from ledger.contracts.tables.reader import InputRow, InputTable, field_name, read_table
from ledger.errors import InputError
from ledger.methods.variants import value_meant
from ledger.text import js
from ledger.text.encoding import caseless
from ledger.text.escaping import clipped, count, first_few, nearest

LABEL = "People's answers"
RATER = "rater"
SHOWN = ("card_", "item_")
"""How the columns start that a sheet shows to the people."""
VARY, GROUP = "vary_", "group:"
SYSTEMS = ("pair:first", "pair:second")
"""The columns of a plain table of votes that name a row's two systems."""
NO_ANSWER = {"na", "n/a", "#n/a", "nan", "null", "-", "–"}
_NONE_OF_THEM = {"none", "[]"}


class Rating(Struct, frozen=True, gc=False, omit_defaults=True):
    """What one person said of one unit or item."""

    key: str
    """Empty for a person who is paired with none."""
    rater: str
    """Empty where the table names none."""
    said: dict[str, Any]
    vary: dict[str, str] = {}
    """The variant that the person saw: by factor, its value as the study spells it."""
    groups: dict[str, str] = {}
    """Of a person who is paired with no unit."""
    pair: tuple[str, ...] = ()
    """Of a vote: the systems that "first" and "second" stand for, in the run's order."""


class Expected(Struct, frozen=True):
    """What a run or a study asks of a table of people's answers."""

    fields: Mapping[str, Field]
    keys: Collection[str] | None
    """The ids that it may name, each a `noun`. None where its people are paired with none."""
    noun: str
    factors: Mapping[str, Sequence[str]] = {}
    groups: Sequence[str] = ()
    """The columns to keep of people who are not paired, where the table has them."""
    pairs: Mapping[str, Sequence[str]] = {}
    """Of a jury that compares: by item, the systems that have a text."""
    run: str = ""
    study: str = ""
    """The run that it is driven as, within which a rater has one pseudonym."""


class Reading(Struct, frozen=True):
    """How a table of people's answers was read."""

    format: str
    notes: tuple[str, ...]
    rows: int
    answered: int
    columns: dict[str, tuple[str, ...]]
    """By field, or by `id`, `rater`, `vary_NAME` or `group:NAME`: the headings that it was taken from."""
    values: dict[str, dict[str, str]]
    """By field of options, what each different cell was taken for."""

    def lines(self) -> list[tuple[str, str]]:
        lines = [("Read as", " ".join([f"{self.format}.", *self.notes]))]
        lines += [("Rows", f"{self.rows}, which give {count(self.answered, 'set')} of answers")]
        for name, headings in self.columns.items():
            taken = [f"{cells.shown(cell)} is {value}" for cell, value in self.values.get(name, {}).items()]
            source = first_few([js.compact(clipped(heading, 120)) for heading in headings], 8)
            lines.append((name, f"from {source}" + (f": {first_few(taken, 12)}" if taken else "")))
        return lines


class Sheet(Struct, frozen=True):
    ratings: list[Rating]
    warnings: list[str]
    """What the table holds that is not counted."""
    shown: dict[str, set[str]]
    """By id, the cells of its card or its item that are not empty."""
    without_spare: bytes | None
    """The table as CSV in UTF-8, with only what is counted or shown. None where the file is kept as it is."""
    reading: Reading | None = None
    raters: dict[str, str] = {}
    """Each as the table spells them, by the name that is kept."""


def answerable(fields: Mapping[str, Field]) -> dict[str, Field]:
    """The fields that people can answer in a table. Of a pair, they give only their preferences."""
    return {name: f for name, f in fields.items() if f.compares} or {name: f for name, f in fields.items() if f.cell}


def _folded(text: str) -> str:
    return caseless(cells.plain_id(text))


def rater_named(name: str) -> str:
    """Ann and ann are one rater."""
    return _folded(name.strip())


def _unaccented(text: str) -> str:
    """Only Latin letters lose their marks: in other scripts a mark makes another word."""
    return re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", _folded(text)))


def option_meant(values: Sequence[str], cell: str) -> str | None:
    if cell in values:
        return cell
    alike = [value for value in values if _folded(value) == _folded(cell)]
    alike = alike or [value for value in values if _unaccented(value) == _unaccented(cell)]
    if not alike and (said := cells.yes_or_no(cell)) is not None:
        words = [value for value in values if value.isalpha() and value[1:]]
        has_both = {True, False} <= set(map(cells.yes_or_no, words))
        alike = [word for word in words if has_both and cells.yes_or_no(word) is said]
    return alike[0] if len(alike) == 1 else None


def options_meant(values: Sequence[str], cell: str) -> list[str] | None:
    if only := option_meant(values, cell):
        return [only]
    if _folded(cell) in _NONE_OF_THEM:
        return []
    text = re.sub(r'^\[\s*"(.*)"\s*\]$', lambda found: re.sub(r'"\s*,\s*"', "\n", found[1]), cell)
    for between in ("\n", ";", "|", ","):
        found = [option_meant(values, part.strip()) for part in text.split(between) if part.strip()]
        if found and None not in found:
            return [value for value in values if value in found]
    return None


def _numbers(table: InputTable, name: str, field: Field) -> Iterator[Any]:
    """A scale's point may be given by its label."""
    labels = field.point_labels
    times = Counter(map(_folded, labels.values()))
    points = {_folded(label): point for point, label in labels.items() if times[_folded(label)] == 1}
    points = {label: point for label, point in points.items() if not cells.readings(label)}
    rows = [InputRow(line, [points.get(_folded(cell), cell)]) for line, [cell] in table.rows] if points else table.rows
    for value in cells.numbers(replace(table, rows=rows), name):
        yield int(value) if value is not None and value.is_integer() and abs(value) < 2**53 else value


def _values(table: InputTable, name: str, field: Field) -> Iterator[Any]:
    """Of a table of one column. None stands for an empty cell, and for one that was reported."""
    readers: dict[str | None, Callable[[str], Any]] = {
        "yes or no": cells.yes_or_no,
        "option": partial(option_meant, field.categories),
        "options": partial(options_meant, field.categories),
    }
    read = readers.get(field.cell)
    column = table.column(name)
    known = {cell: read(cell) for cell in set(column) if cell} if read else {}
    values = map(known.get, column) if read else _numbers(table, name, field)
    slips: dict[str, list[InputRow]] = {}
    for row, cell, value in zip(table.rows, column, values, strict=True):
        if field.problem(value) if value is not None else cell and read:
            slips.setdefault(cell, []).append(row)
        yield value
    for cell, (first, *others) in slips.items():
        lines = first_few([str(row.line) for row in others], 10)
        also = f", as in {count(len(others), 'more row')} ({lines})" if others else ""
        table.report(first, name, f"must be {clipped(field.what_to_write(), 300)}", f"it is {cells.shown(cell)}{also}.")


def _columns(table: InputTable, fields: Mapping[str, Field]) -> dict[str, str]:
    """By field. A form's export heads a column with the question's wording."""
    asked = {name: field_name(field.ask) for name, field in fields.items() if field.ask}
    times = Counter([*asked.values(), *map(field_name, table.names)])
    worded = {name: slug for name, slug in asked.items() if slug and times[slug] == 2 and slug not in ("id", *fields)}
    found = {name: name if name in table.names else worded.get(name) for name in fields}
    return {name: column for name, column in found.items() if column in table.names and column}


def _answers(table: InputTable, column: str, field: Field, warnings: list[str]) -> list[Any]:
    own = {*map(_folded, field.values), *map(_folded, field.point_labels.values())}
    given, blanks = table.column(column), NO_ANSWER - own
    rows = [InputRow(row.line, ["" if c.lower() in blanks else c]) for row, c in zip(table.rows, given, strict=True)]
    if marked := [cell for cell in given if cell.lower() in blanks]:
        warnings.append(
            f'In column {column}, "{marked[0]}" and the like count as no answer: {count(len(marked), "cell")}.'
        )
    return list(_values(replace(table, names=[column], rows=rows), column, field))


def _check_raters(table: InputTable, rated: Sequence[tuple[InputRow, Rating]]) -> None:
    first: dict[tuple[str, str], InputRow] = {}
    named = any(rating.rater for _, rating in rated)
    for row, rating in rated:
        if named and not rating.rater:
            table.report(row, RATER, "is empty", "other rows name their rater. Name one here too.")
        elif (before := first.setdefault((rating.key, rating.rater), row)) is not row:
            fix = "Remove one." if named else f'If two people answered, name each in a column "{RATER}".'
            whose = " by the same rater" if named else ""
            table.report(row, "id", "comes twice", f'"{rating.key}" is also at {table.place(before)}{whose}. {fix}')


def _shown(table: InputTable, ids: Sequence[str | None]) -> dict[str, set[str]]:
    places = [at for at, name in enumerate(table.names) if name.startswith(SHOWN)]
    found: dict[str, set[str]] = {}
    for key, (_, given) in zip(ids, table.rows, strict=True):
        if key and (filled := [given[at] for at in places if at < len(given) and given[at]]):
            found.setdefault(key, set()).update(filled)
    return found


def _without_spare(table: InputTable, used: Collection[str]) -> bytes | None:
    kept = [at for at, name in enumerate(table.names) if name in used or name.startswith(SHOWN)]
    rows = [table.names, *(row.cells for row in table.rows)]
    if len(kept) == max(map(len, rows)):
        return None
    writer = csv.writer(text := io.StringIO(), delimiter=table.delimiter)
    writer.writerows([row[at] for at in kept if at < len(row)] for row in rows)
    return text.getvalue().encode("utf-8", "replace")


def _no_column(table: InputTable, fields: Collection[str]) -> None:
    close = [f'For "{near}", did you mean "{name}"?' for name in fields if (near := nearest(name, table.names))]
    listed = first_few(list(fields), 20)
    table.whole.report("must have a column for a field", f"none is headed {listed}. {' '.join(close)}".strip())


def read_sheet(source: Source, expected: Expected, encoding: str | None) -> Sheet:
    """Raises InputError."""
    fields, keys, noun = expected.fields, expected.keys or (), expected.noun
    problems: list[str] = []
    warnings: list[str] = []
    if (table := read_table(source, ("id",), limits.MOST_RATINGS, problems, encoding)) is None:
        raise InputError(*problems)
    if not (columns := _columns(table, answerable(fields))):
        _no_column(table, answerable(fields))
        raise InputError(*problems)
    used = {"id", RATER, *columns.values()}
    for name in table.names:
        if name not in used and field_name(name) in used:
            table.whole.report("must have distinct columns", f'"{name}" and "{field_name(name)}" are the same name.')
    ids = cells.matched_ids(table, "id", keys, f"{noun} of the run")
    raters = table.column(RATER) if RATER in table.names and RATER not in fields else [""] * len(ids)
    names = {rater: rater_named(rater) for rater in set(raters)}
    answers = {name: _answers(table, column, fields[name], warnings) for name, column in columns.items()}
    rated, blank = [], []
    for at, (row, key, rater) in enumerate(zip(table.rows, ids, raters, strict=True)):
        if not (said := {name: values[at] for name, values in answers.items() if values[at] is not None}):
            blank.append(str(row.line))
        elif key is not None:
            rated.append((row, Rating(key, names[rater], said)))
    _check_raters(table, rated)
    if not (rated or problems):
        table.whole.report("must not all be empty", f"fill in {first_few(list(columns.values()), 20)}.")
    if problems:
        raise InputError(*problems)
    if blank:
        place = table.place(table.rows[0]).split()[0]
        warnings.append(f"Left out {count(len(blank), 'row')} with no answer: {place} {first_few(blank, 10)}.")
    if spare := [name for name in table.names if name not in (*used, "", "#") and not name.startswith(SHOWN)]:
        warnings.append(
            f"Neither counted nor kept in the ledger: the column{'s' * bool(spare[1:])} "
            f"{first_few([js.compact(clipped(name, 40)) for name in spare], 10)}."
        )
    return Sheet([rating for _, rating in rated], warnings, _shown(table, ids), _without_spare(table, used))


def _variants(table: InputTable, name: str, values: Sequence[str], rows: Collection[int]) -> list[str]:
    """For each row, the value of a factor. Only `rows` must have one."""
    column = table.column(name)
    meant = {cell: value_meant(values, cell) or "" for cell in set(column)}
    for at in (at for at in rows if not meant[column[at]]):
        rule = f"must be one of {first_few([js.compact(value) for value in values], 12)}"
        table.report(table.rows[at], name, rule, f"it is {cells.shown(column[at])}. Write the one that they saw.")
    return [meant[cell] for cell in column]


def _ids(table: InputTable, said: Sequence[Mapping[str, Any]], expected: Expected) -> list[str | None]:
    """A row with no answer needs no id: someone may only have opened the form."""
    needed = [bool(cell or answers) for cell, answers in zip(table.column("id"), said, strict=True)]
    rows = list(compress(table.rows, needed))
    ids = iter(cells.matched_ids(replace(table, rows=rows), "id", expected.keys or (), f"{expected.noun} of the run"))
    return [next(ids) if is_needed else None for is_needed in needed]


def _check_once(table: InputTable, rated: Sequence[tuple[InputRow, Rating]], expected: Expected) -> None:
    """An item may be rated in each variant, and a person sees one. People with no id cannot be told apart."""
    if expected.keys is None:
        named = [(row, Rating(one.rater, "", {})) for row, one in rated if one.rater]
        return _check_raters(table, named if expected.noun != "item" else [])
    by_variant: dict[tuple[str, ...], list[tuple[InputRow, Rating]]] = {}
    for row, one in rated:
        by_variant.setdefault((*one.vary.values(), *one.pair) if expected.noun == "item" else (), []).append((row, one))
    for part in by_variant.values():
        _check_raters(table, part)


def plain_sheet(table: InputTable, expected: Expected) -> Sheet:
    """Of a table whose columns bear our names, and none of which is spare. Raises InputError."""
    warnings, nothing = list[str](), [""] * len(table.rows)
    fields = {name: field for name, field in answerable(expected.fields).items() if name in table.names}
    raters = table.column(RATER) if RATER in table.names and RATER not in expected.fields else nothing
    names = {rater: rater_named(rater) for rater in set(raters)}
    answers = {name: _answers(table, name, field, warnings) for name, field in fields.items()}
    said = [
        {name: value for name, value in zip(answers, row, strict=True) if value is not None}
        for row in zip(*answers.values(), strict=True)
    ]
    filled = [at for at, one in enumerate(said) if one]
    ids: Sequence[str | None] = nothing if expected.keys is None else _ids(table, said, expected)
    seen = {name: _variants(table, VARY + name, values, filled) for name, values in expected.factors.items()}
    groups = {name.removeprefix(GROUP): table.column(name) for name in table.names if name.startswith(GROUP)}

    def of_row(columns: Mapping[str, list[str]], at: int) -> dict[str, str]:
        return {name: column[at] for name, column in columns.items() if column[at]}

    pairs = list(zip(*map(table.column, SYSTEMS), strict=True)) if expected.pairs else [()] * len(said)
    rated = [
        (table.rows[at], Rating(key, names[raters[at]], said[at], of_row(seen, at), of_row(groups, at), pairs[at]))
        for at in filled
        if (key := ids[at]) is not None
    ]
    _check_once(table, rated, expected)
    if not (rated or table.problems):
        table.whole.report("must not all be empty", f"fill in {first_few(list(fields), 20)}.")
    if table.problems:
        raise InputError(*dict.fromkeys(table.problems))
    lines = {row.line for row, _ in rated}
    if blank := [str(line) for line in dict.fromkeys(row.line for row in table.rows) if line not in lines]:
        place = table.place(table.rows[0]).split()[0]
        warnings.append(f"Left out {count(len(blank), 'row')} with no answer: {place} {first_few(blank, 10)}.")
    settled: dict[str, Sequence[str | None]] = {"id": ids, **{VARY + name: column for name, column in seen.items()}}
    for name in (name for name, field in fields.items() if field.cell == "number"):
        settled[name] = ["" if value is None else repr(value) for value in answers[name]]  # With one decimal mark.
    columns = [settled[name] if name in settled else table.column(name) for name in table.names]
    writer = csv.writer(text := io.StringIO())
    writer.writerows([table.names, *zip(*columns, strict=True)])
    shown = _shown(table, ids)
    return Sheet([rating for _, rating in rated], warnings, shown, text.getvalue().encode("utf-8", "replace"))


def read_plain(source: Source, expected: Expected, encoding: str | None) -> Sheet:
    """Read again what `plain_sheet` gave to be kept. Raises InputError."""
    text = source.data.decode("utf-8", "replace")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    names, *rows = list(csv.reader(io.StringIO(text, newline=""))) or [[]]
    if not {"id", *(VARY + name for name in expected.factors), *(SYSTEMS if expected.pairs else ())} <= set(names):
        raise InputError(f"{source.label} lack a column that they were kept with: {source.path}.")
    numbered = [InputRow(line, row) for line, row in enumerate(rows, 2)]
    return plain_sheet(InputTable(source, names, numbered, ",", []), expected)


METHODS = {1: read_sheet, 2: read_plain}
LATEST = 2
