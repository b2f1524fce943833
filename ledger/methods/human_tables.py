"""Find people's answers in a table as a survey or labelling tool exports it, and make the plain table that is kept.

A column or a code that is not certain is never guessed: the error shows it, with the command that settles it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from shlex import quote

from msgspec import Struct
from msgspec.structs import replace

from ledger.contracts import limits
from ledger.contracts.definitions.brief import fill_known
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import Card
from ledger.contracts.shape import Source
from ledger.contracts.tables import survey_tools as tools
from ledger.contracts.tables.columns import matched_ids
from ledger.contracts.tables.headed import HeadedTable, open_table
from ledger.contracts.tables.headings import Heading, column_name, unaccented_name
from ledger.contracts.tables.reader import InputRow, InputTable
from ledger.errors import InputError, SwarmError
from ledger.methods import human_cells as cells
from ledger.methods import human_votes as votes
from ledger.methods.human import (
    GROUP,
    RATER,
    SHOWN,
    VARY,
    Expected,
    Reading,
    Sheet,
    answerable,
    option_meant,
    plain_sheet,
)
from ledger.methods.variants import value_meant
from ledger.text import js
from ledger.text.escaping import clipped, count, first_few, nearest, suggest

_RATERS = (RATER, "annotator", "rater_id", "annotator_id", "coder")
_A_RATER = re.compile(r"(?:rater|annotator|coder|judge|reviewer|expert|human)(?:_?\d+|_[a-z])|r\d+")
_OF_LABEL_STUDIO = ("annotation_id", "task_id", "lead_time", "id")
"""Its own numbers, which match numbered items by chance."""


class Hints(Struct, frozen=True):
    """What the user said of a table."""

    encoding: str | None = None
    id: str | None = None
    columns: Mapping[str, str] = {}
    codes: Mapping[str, object] = {}
    command: str = "swarm calibrate RUN --human FILE"
    """As it was typed, apart from these."""
    saved: Mapping[str, str] = {}
    """The columns that the run was created with. Each holds where none is typed and the table has it."""
    items: Mapping[str, Card] = {}
    """By id, what the run was given to judge. A table that repeats their texts is held to them."""

    def command_with(self, flag: str, value: str) -> str:
        """The whole command, with one option added or changed."""
        codes = {name: cells.codes_of(name, given).items() for name, given in self.codes.items()}
        options = [
            *((f, given) for f, given in (("--encoding", self.encoding), ("--id", self.id)) if given and f != flag),
            *(("--column", f"{name}={heading}") for name, heading in self.columns.items()),
            *(("--codes", f"{name}={','.join(map(':'.join, pairs))}") for name, pairs in codes.items()),
        ]
        kept = [one for one in options if (one[0], one[1].partition("=")[0]) != (flag, value.partition("=")[0])]
        return " ".join([self.command, *(f"{f} {quote(given)}" for f, given in [*kept, (flag, value)])])


class NoneMatch(InputError):
    """The table names no unit of the run."""


class _Place(Struct, frozen=True):
    """The columns of one field."""

    headings: Sequence[Heading]
    raters: Sequence[str] = ()
    """For each column, where each is one rater's."""
    options: Sequence[str] = ()
    """For each column, where each is one box's. Empty for a column whose cells name the option."""
    by_variant: bool = False
    """Each column may be that of one variant, as a form has a block for each."""


def _rater_in(name: str, heading: Heading) -> str:
    """What a heading says beside the field's name, as in `score_ann` or `Ann: score`."""
    found = re.fullmatch(rf"{name}_(.+)|(.+)_{name}", column_name(heading.text[:200]))
    return (found[1] or found[2]) if found else ""


class _Finder(Struct, frozen=True):
    """Which columns hold what. Its problems go to the table's list."""

    table: HeadedTable
    expected: Expected
    hints: Hints
    codes: Mapping[str, cells.Codes]
    texts: Mapping[str, str]
    """From a text that tells an item from the others to its id."""

    def ask(self, rule: str, found: str, flag: str, *values: str) -> None:
        """Each command ends a line, so that it can be copied."""
        first, *others = (self.hints.command_with(flag, value) for value in values)
        self.table.whole.report(rule, f"{found} {first}")
        self.table.problems.extend(f"Or: {command}" for command in others)

    def one(self, name: str, *spellings: str) -> Heading | None:
        """The column that the user named for it, or else that bears one of its names."""
        flag, start = ("--id", "") if name == "id" else ("--column", f"{name}=")
        typed = self.hints.columns.get(name) or (self.hints.id if name == "id" else None)
        found = next(filter(None, map(self.table.find, [typed] if typed else spellings)), [])
        if len(found) > 1:
            self.ambiguous(name, found, flag, start)
        elif typed and not found:
            self.absent(typed, flag, start)
        return found[0] if found else None

    def ambiguous(self, name: str, found: Sequence[Heading], flag: str, start: str) -> None:
        said = f"{name} could be {self.table.listing(found)}. Name the one that you mean:"
        self.ask("must have distinct columns", said, flag, *(start + one.text for one in found[:5]))

    def absent(self, typed: str, flag: str, start: str) -> None:
        near = nearest(typed, [column.text for column in self.table.columns[:500]])
        said = f'none is headed "{clipped(typed, 200)}". Its columns are {self.table.listing()}. Name the right one:'
        self.ask(f"must have the column that {flag} names", said, flag, start + (near or "HEADING"))

    def place(self, name: str, field: Field) -> _Place | None:
        table, fields = self.table, self.expected.fields
        typed = self.hints.columns.get(name)
        if not (typed or table.find(name)) and (worded := self.worded(field)):
            return _Place(list(worded), by_variant=True)
        usual = votes.VOTE_HEADINGS if field.compares and len(answerable(fields)) == 1 else ()
        for wanted in [typed] if typed else [name, *([field.ask] if field.ask else []), *usual]:
            found, parts = table.find(wanted), table.spread(wanted)
            if not typed and wanted == name and found:  # Of `buys` and `Buys`, either may be meant.
                found = [one for one in table.columns if one in found or unaccented_name(one.text[:200]) == name]
            elif not typed:  # A wording does not take another column's name.
                found = [one for one in found if column_name(one.text) not in ("id", *fields)]
            if field.cell == "options" and (parts or found[1:]):
                return self.boxes(name, field, parts or found)
            if len(found) == 1:
                return _Place(found)
            if found or parts:
                if len(parts) > 1 and all(_A_RATER.fullmatch(column_name(one.option)) for one in parts):
                    return _Place(parts, [one.option for one in parts])
                if found and self.expected.factors:
                    return _Place(found, by_variant=True)
                self.ambiguous(name, found or parts, "--column", f"{name}=")
                return None
        if typed:
            return self.listed(name, field, typed)
        if field.cell != "options":
            return self.of_raters(name)
        for start in (f"{name}_", ""):  # As our own export heads them, and as Typeform does.
            boxes = [table.find(start + value) or table.find(column_name(start + value)) for value in field.values]
            if all(len(box) == 1 and column_name(box[0].text) not in fields for box in boxes):
                return _Place([box[0] for box in boxes], options=field.values)
        return None

    def worded(self, field: Field) -> dict[Heading, set[tuple[str, ...]]]:
        """The columns that are headed with a question as some variants word it, each with those variants."""
        found, factors = dict[Heading, set[tuple[str, ...]]](), self.expected.factors
        for variant in product(*factors.values()):
            wording = fill_known(field.ask or "", {f"vary.{n}": v for n, v in zip(factors, variant, strict=True)})
            for one in self.table.find(wording) if wording != (field.ask or "") else ():
                found.setdefault(one, set()).add(variant)
        return found

    def listed(self, name: str, field: Field, typed: str) -> _Place | None:
        """Several headings with commas between them are a list's boxes, a study's blocks, or else raters."""
        if not (headings := self.table.several(typed)):
            self.absent(typed, "--column", f"{name}=")
            return None
        if field.cell == "options":
            return self.boxes(name, field, [replace(one, option=one.option or one.text) for one in headings])
        raters = [_rater_in(name, one) or one.option or one.text for one in headings]
        return _Place(headings, raters, by_variant=bool(self.expected.factors))

    def of_raters(self, name: str) -> _Place | None:
        """Columns that plainly say whose they are. `stars_ann` does not: `stars_food` looks the same."""
        fields = self.expected.fields
        free = [one for one in self.table.columns if column_name(one.text[:200]) not in fields]
        free = [one for one in free if not one.text.startswith((*SHOWN, "show_", VARY))]
        whose = {one: rater for one in free if (rater := _rater_in(name, one))}
        if not whose and len(answerable(fields)) == 1:
            whose = {one: one.text for one in free if _A_RATER.fullmatch(column_name(one.text[:200]))}
        if len(whose) < 2:
            return None
        raters = [column_name(rater) for rater in whose.values()]
        if all(map(_A_RATER.fullmatch, raters)):
            return _Place(list(whose), list(whose.values()))
        said = f"{name} could be {self.table.listing(list(whose))}. Name one, or all if each is a rater's:"
        texts = [one.text for one in whose]
        self.ask("must have distinct columns", said, "--column", f"{name}={texts[0]}", f"{name}={','.join(texts)}")
        return None

    def boxes(self, name: str, field: Field, headings: Sequence[Heading]) -> _Place | None:
        """A box that is none of the options is spare. An option with no box would seem chosen by nobody."""
        if not any(one.option for one in headings):
            return _Place(headings, options=[""] * len(headings))
        codes = self.codes.get(name, {})
        meant = {one: option_meant(field.values, codes.get(one.option.casefold(), one.option)) for one in headings}
        if missing := [value for value in field.values if value not in meant.values()]:
            spare = [one.option for one, value in meant.items() if not value]
            said = f'none of {self.table.listing(headings)} is for "{missing[0]}". Say which is, as in:'
            pairs = zip([*spare, *["BOX"] * len(missing)], missing, strict=False)
            self.ask(
                f"must have a column for each option of {name}",
                said,
                "--codes",
                f"{name}={','.join(map(':'.join, pairs))}",
            )
            return None
        return _Place([one for one in headings if meant[one]], options=[value for value in meant.values() if value])

    def no_field(self) -> None:
        fields = list(answerable(self.expected.fields))
        texts = [column.text for column in self.table.columns[:500]]
        close = {name: near for name in fields if (near := nearest(name, texts))}
        said = [
            f"none is headed {first_few(fields, 20)}, or with the whole wording of its question.",
            *(f'For "{near}", did you mean "{name}"?' for name, near in close.items()),
            f"Its columns are {self.table.listing()}.",
            "Name each field's column, or its columns with commas between them if each is a rater's:",
        ]
        name, heading = next(iter(close.items()), (fields[0], "HEADING"))
        self.ask("must have a column for a field", " ".join(said), "--column", f"{name}={heading}")

    def no_key(self, key: Heading | None, used: Sequence[Heading]) -> InputError:
        """Names the columns that do hold the run's ids."""
        noun, others = self.expected.noun, [one for one in self.table.columns[:300] if one not in used and one != key]
        no_ids = (*_RATERS, *(_OF_LABEL_STUDIO if self.table.form == tools.LABEL_STUDIO else ()))
        others = [one for one in others if column_name(one.text[:200]) not in no_ids]
        trial = replace(self.table, problems=[]).take({str(one.at): one for one in others}, limits.MOST_RATINGS)
        fit = [one for one in others if trial and 2 * self.matching(trial, str(one.at)) > len(trial.rows)]
        example = js.compact(next(iter(self.expected.keys or ()), ""))
        said = f'"{key.text}" does not hold them.' if key else 'no row names the column "id".'
        said += f" Its columns are {self.table.listing()}. Name the one with ids such as {example}:"
        self.ask(
            f"must have a column of the {noun}s' ids", said, "--id", *([one.text for one in fit[:5]] or ["HEADING"])
        )
        return (InputError if fit or self.hints.id else NoneMatch)(*self.table.problems)

    def matching(self, table: InputTable, name: str) -> int:
        by_id = matched_ids(replace(table, problems=[]), name, self.expected.keys or (), "")
        return max(sum(map(bool, by_id)), sum(map(bool, self.by_text(table.column(name)))))

    def by_text(self, column: Sequence[str]) -> list[str]:
        """For each cell, the one item whose text it is, or nothing."""
        return [self.texts.get(_plain_text(cell), "") for cell in column] if self.texts else [""] * len(column)


def _plain_text(value: object) -> str:
    return " ".join(str(value).split())


def _telling_texts(items: Mapping[str, Card]) -> dict[str, str]:
    """Those that one item alone has. A number is none, since it may be an id."""
    owners: dict[str, set[str]] = {}
    for key, item in items.items():
        for text in (_plain_text(value) for name, value in item.items() if name != "id"):
            if any(map(str.isalpha, text)) and text not in items:
                owners.setdefault(text, set()).add(key)
    return {text: min(keys) for text, keys in owners.items() if len(keys) == 1}


def _text_columns(finder: _Finder, asked: Sequence[Heading]) -> list[Heading]:
    """The columns that bear the name of one that the items have."""
    names = dict.fromkeys(name for item in finder.hints.items.values() for name in item if name != "id")
    found = (one for name in names for way in ("", "item_", "data.") for one in finder.table.find(way + name))
    return [one for one in dict.fromkeys(found) if one not in asked]


def _ids(
    finder: _Finder, taken: InputTable, key: Heading | None, asked: Sequence[Heading], texts: Sequence[Heading]
) -> tuple[Heading, list[str]]:
    """The column that tells each row's unit or item, and the ids. Raises InputError."""
    table, noun, typed = finder.table, finder.expected.noun, finder.hints.id
    said = {one: finder.by_text(taken.column(str(one.at))) for one in texts}
    given = taken.column(str(key.at)) if key else []
    is_task_number = table.form == tools.LABEL_STUDIO and not typed and all(map(str.isdigit, given))
    if (is_task_number or not key) and (whole := next((one for one in texts if all(said[one])), None)):
        return whole, said[whole]
    if not key or not finder.matching(taken, str(key.at)):
        raise finder.no_key(key, asked)
    given = [meant or cell for cell, meant in zip(given, finder.by_text(given), strict=True)]
    column = replace(taken, names=["id"], rows=[InputRow(0, [cell]) for cell in given], problems=[])
    ids = matched_ids(column, "id", finder.expected.keys or (), "") if texts else []
    for one in texts:
        rows = zip(taken.rows, ids, said[one], strict=True)
        if wrong := next(((row, id, meant) for row, id, meant in rows if id and meant and id != meant), None):
            found = f'{taken.place(wrong[0])} has the id "{wrong[1]}" and the text of item "{wrong[2]}".'
            rule = "must have each item's text beside its own id"
            finder.ask(rule, f"{found} Correct that, or match the items by their text:", "--id", one.text)
            raise InputError(*table.problems)
    if is_task_number:
        found = f'"id" may be Label Studio\'s own number for a task. Its columns are {table.listing()}. Name the one:'
        finder.ask(f"must have a column of the {noun}s' ids", found, "--id", "HEADING", "id")
    return key, given


def _settled(finder: _Finder, taken: InputTable, about: Mapping[str, list[str]], name: str, place: _Place) -> _Place:
    """Columns are blocks if each variant's people answered in one of them only, and that one is worded for them."""
    factors, worded = finder.expected.factors, finder.worded(finder.expected.fields[name])
    if not (place.by_variant or not worded.keys().isdisjoint(place.headings)):
        return place
    meant = [{cell: value_meant(values, cell) or "" for cell in set(about[VARY + n])} for n, values in factors.items()]
    seen = list(zip(*(map(m.__getitem__, about[VARY + n]) for n, m in zip(factors, meant, strict=True)), strict=True))
    blocks: dict[tuple[str, ...], set[Heading]] = {}
    for one in place.headings:
        for row, variant, cell in zip(taken.rows, seen, taken.column(str(one.at)), strict=True):
            if cells.is_filled(cell) and all(variant):
                blocks.setdefault(variant, set()).add(one)
                if variant not in worded.get(one, {variant}):
                    found = f'it is of {", ".join(variant)}, and answers "{clipped(one.text, 200)}". Correct one.'
                    taken.checked(row).report("answers the question of another variant", found)
                    raise InputError(*taken.problems)
    if not place.by_variant or all(len(columns) == 1 for columns in blocks.values()):
        return replace(place, raters=()) if place.by_variant else place
    if not place.raters:
        finder.ambiguous(name, place.headings, "--column", f"{name}=")
        raise InputError(*taken.problems)
    return replace(place, by_variant=False)


def _described_columns(finder: _Finder) -> dict[str, Heading]:
    """The columns that are no answers, by their names in the plain table."""
    table, expected = finder.table, finder.expected
    found = {"id": finder.one("id", "id") or table.key}
    if RATER not in expected.fields:
        found[RATER] = finder.one(RATER, *(name for name in _RATERS if name not in expected.fields))
    for factor in expected.factors:
        name = VARY + factor
        found[name] = finder.one(name, name, f"vary.{factor}")
        if not found[name] and name not in finder.hints.columns:
            said = f"none is headed {name}. Its columns are {table.listing()}. Add it, or name it:"
            meant = next((one.text for one in table.find(factor)), "HEADING")
            finder.ask("must say which variant each person saw", said, "--column", f"{name}={meant}")
    for name, headings in votes.HEADINGS.items() if expected.pairs else ():
        found[name] = finder.one(headings[0], *(one for one in headings if one not in expected.fields))
    if expected.keys is None:
        found |= {GROUP + name: finder.one(name, name, f"card_{name}") for name in expected.groups}
    else:
        names = {column_name(one.text[:200]): one for one in table.columns}
        found |= {n: one for n, one in names.items() if n.startswith(SHOWN) and n not in expected.fields}
    return {name: one for name, one in found.items() if one}


def _column_names(expected: Expected) -> list[str]:
    described = [*(VARY + name for name in expected.factors), *expected.groups]
    described += (headings[0] for headings in votes.HEADINGS.values() if expected.pairs)
    return [*answerable(expected.fields), "id", RATER, *described]


def _with_saved(table: HeadedTable, expected: Expected, hints: Hints) -> Hints:
    def has(heading: str) -> bool:
        return bool(table.find(heading) or table.spread(heading) or all(map(table.find, heading.split(","))))

    known = _column_names(expected)
    saved = {name: heading for name, heading in hints.saved.items() if name in known and has(heading)}
    key = saved.pop("id", None)
    return replace(hints, id=hints.id or key, columns={**saved, **hints.columns})


def _check_names(expected: Expected, hints: Hints) -> None:
    fields, columns = list(answerable(expected.fields)), _column_names(expected)
    for flag, given, known in (("--column", hints.columns, columns), ("--codes", hints.codes, fields)):
        if stray := next((name for name in given if name not in known), None):
            raise SwarmError(
                f'{flag} names "{clipped(stray, 60)}", which is no field to calibrate. {suggest(stray, known)}'
            )


def _given(taken: InputTable, place: _Place) -> list[list[str]]:
    """The cells as they were typed. The blocks of a study are one column."""
    given = [taken.column(str(one.at)) for one in place.headings]
    return [[max(row, key=cells.is_filled) for row in zip(*given, strict=True)]] if place.by_variant else given


def _answer_columns(finder: _Finder, taken: InputTable, name: str, place: _Place) -> list[list[str]]:
    """The field's cells in words: one column, or one for each rater."""
    field, codes = finder.expected.fields[name], finder.codes.get(name, {})
    given = _given(taken, place)
    if place.options:
        given, codes = [cells.joined(field, codes, place.options, given)], {}
    columns = [cells.decoded(field, codes, column) for column in given]
    numbered = finder.table.form in (tools.QUALTRICS, tools.SURVEY_MONKEY)
    if not codes and (unsure := cells.unsettled_codes(field, [cell for one in columns for cell in one], numbered)):
        said = f"{finder.table.listing(place.headings)} holds {unsure[0]}. Look up what they stand for, and say so:"
        finder.ask(f"have codes for {name}", said, "--codes", *(f"{name}={meaning}" for meaning in unsure[1]))
    return columns


def _no_box_ticked(
    finder: _Finder, places: Mapping[str, _Place], answers: Mapping[str, list[list[str]]]
) -> Iterator[str]:
    """A form leaves a list empty where no box was ticked. Someone who answered nothing after it may have left."""
    for name, place in places.items():
        field, form = finder.expected.fields[name], finder.table.form
        is_our_sheet = not (form or place.options) and column_name(place.headings[0].text) == name
        if field.cell != "options" or field.problem([]) or is_our_sheet or cells.EMPTY in finder.codes.get(name, {}):
            continue
        others = [other for other in places if other != name]
        later = [other for other in others if places[other].headings[0].at > place.headings[0].at]
        may_leave = form in (tools.QUALTRICS, tools.SURVEY_MONKEY)
        signs = [] if form == tools.GOOGLE_FORMS else (may_leave and later) or others
        witnesses, column = [one for other in signs for one in answers[other]], answers[name][0]
        if not any(column):  # Nobody was shown it.
            continue
        empty = [at for at, cell in enumerate(column) if not cell and (not signs or any(one[at] for one in witnesses))]
        for at in empty:
            column[at] = cells.NONE
        if empty:
            yield (
                f"In {name}, an empty answer counts as no box ticked: {count(len(empty), 'row')}. If those people "
                f"were not asked, add: --codes {name}={cells.EMPTY}:{cells.SKIP}"
            )


def _plain(
    taken: InputTable,
    about: Mapping[str, list[str]],
    places: Mapping[str, _Place],
    answers: Mapping[str, list[list[str]]],
    kept: Mapping[str, str],
) -> InputTable:
    """A row for each rater of each row."""
    by_rater: dict[str, dict[str, list[str]]] = {}
    for name, place in places.items():
        for rater, column in zip(place.raters or [""], answers[name], strict=True):
            by_rater.setdefault(rater, {})[name] = column
    nothing, parts = [""] * len(taken.rows), []
    for rater, said in by_rater.items():
        is_named = rater or (len(by_rater) > 1 and RATER not in about)
        whose = {RATER: [kept.get(rater) or "unnamed"] * len(nothing)} if is_named else {}
        parts.append({"id": nothing, **about, **whose, **{name: said.get(name, nothing) for name in places}})
    names = list(parts[0])
    each = zip(*(zip(*(part[name] for name in names), strict=True) for part in parts), strict=True)
    rows = [InputRow(row.line, one) for row, several in zip(taken.rows, each, strict=True) for one in several]
    return replace(taken, names=names, rows=rows)


def _spare(finder: _Finder, used: Sequence[Heading], places: Mapping[str, _Place]) -> Iterator[str]:
    taken = {one.at for one in used} | {one.at for one in finder.table.columns if one.text.startswith("show_")}
    if spare := [one.text for one in finder.table.columns if one.at not in taken and one.text]:
        listed = first_few([js.compact(clipped(text, 60)) for text in spare], 10)
        yield f"Neither counted nor kept in the ledger: the column{'s' * bool(spare[1:])} {listed}."
        if lacking := [name for name in answerable(finder.expected.fields) if name not in places]:
            yield f"No column is for {first_few(lacking, 10)}. If one is, add: --column {lacking[0]}=HEADING"


def read_answers(source: Source, expected: Expected, hints: Hints) -> Sheet:
    """Raises InputError, or NoneMatch where its people could only be a benchmark."""
    _check_names(expected, hints)
    fields, problems = answerable(expected.fields), list[str]()
    names = ["id", *fields, *(field.ask for field in fields.values() if field.ask)]
    names += {**hints.saved, **hints.columns}.values()
    if (table := open_table(source, [*names, *filter(None, [hints.id])], problems, hints.encoding)) is None:
        raise InputError(*problems)
    hints = _with_saved(table, expected, hints)
    codes = {name: cells.codes_of(name, given) for name, given in hints.codes.items()}
    finder = _Finder(table, expected, hints, codes, _telling_texts(hints.items))
    places = {name: place for name, field in fields.items() if (place := finder.place(name, field))}
    if not places and not problems:
        finder.no_field()
    described, owners = _described_columns(finder), dict[int, str]()
    for name, one in ((name, one) for name, place in places.items() for one in place.headings):
        if (other := owners.setdefault(one.at, name)) != name:
            said = f'"{one.text}" would answer both {other} and {name}. Name the column of each:'
            finder.ask("must have a column for each field", said, "--column", f"{name}=HEADING")
    if problems:
        raise InputError(*problems)
    asked = [one for place in places.values() for one in place.headings]
    texts = [] if expected.keys is None else _text_columns(finder, asked)
    if (
        taken := table.take({str(one.at): one for one in (*described.values(), *asked, *texts)}, limits.MOST_RATINGS)
    ) is None:
        raise InputError(*problems)
    about = {name: taken.column(str(one.at)) for name, one in described.items()}
    if expected.keys is None:
        ids = about.pop("id", [])  # It is kept as the person's name, by which they can be erased.
        about = ({RATER: ids} if ids and RATER not in expected.fields else {}) | about
    else:
        described["id"], about["id"] = _ids(finder, taken, described.get("id"), asked, texts)
    raters = {*about.get(RATER, ()), *(rater for place in places.values() for rater in place.raters or ())}
    kept = {name: cells.rater_kept(name, expected.study) for name in raters}
    if RATER in about:
        about[RATER] = [kept[name] for name in about[RATER]]
    used = [*described.values(), *asked]
    places = {name: _settled(finder, taken, about, name, place) for name, place in places.items()}
    answers = {name: _answer_columns(finder, taken, name, place) for name, place in places.items()}
    if any("have codes for" in problem or "--id" in problem for problem in problems):
        raise InputError(*problems)
    warnings = [*taken.warnings, *_no_box_ticked(finder, places, answers)]
    made = _plain(taken, about, places, answers, kept)
    if expected.pairs:
        made = votes.settled_votes(made, expected, hints.items)
        if made.problems:
            raise InputError(*dict.fromkeys(made.problems))
    try:
        sheet = replace(plain_sheet(made, expected), raters={kept[name]: name for name in kept})
    except InputError as error:
        wrong = (name for name in places if any(f", column {name} must be" in one for one in error.problems))
        if not (coded := next((n for n in wrong if table.form or n in hints.columns or n in hints.codes), None)):
            raise
        advice = f"To say what a cell means, or that it is no answer: --codes '{coded}=CELL:ANSWER,CELL:skip'"
        raise InputError(*error.problems, advice) from None
    columns: dict[str, tuple[str, ...]] = {name: (one.text,) for name, one in described.items()}
    columns |= {name: tuple(one.text for one in place.headings) for name, place in places.items()}
    values = {
        name: cells.taken_for(fields[name], given, [cell for column in answers[name] for cell in column])
        for name, place in places.items()
        if not (place.options or expected.pairs)
        and (given := [cell for column in _given(taken, place) for cell in column])
    }
    warnings += [*sheet.warnings, *_spare(finder, used, places)]
    warnings += [
        f"In {name}, each of these columns counts as one rater: {table.listing(place.headings)}."
        for name, place in places.items()
        if place.raters and name not in hints.columns
    ]
    reading = Reading(table.format, tuple(taken.notes), len(taken.rows), len(sheet.ratings), columns, values)
    plain = sheet.without_spare or b""
    is_plain = not hints.encoding and source.data in (plain, plain.replace(b"\r\n", b"\n"))
    return replace(sheet, warnings=warnings, reading=reading, without_spare=None if is_plain else plain)
