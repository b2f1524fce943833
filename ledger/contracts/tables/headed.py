"""The reader of tables for new runs, method 2: find the header, name the columns, and take only those that are used.

Whatever it leaves out or changes, it says. `reader` has method 1, by which older ledgers replay.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.shape import Node, Source, source_text
from ledger.contracts.tables import survey_tools as tools
from ledger.contracts.tables.headings import Heading, column_name, matches, named
from ledger.contracts.tables.reader import MOST_PROBLEMS, InputRow, InputTable, Unreadable, as_utf8, is_workbook
from ledger.contracts.tables.records import Record, Records, delimited, is_json_table, json_records, unwrapped, unzipped
from ledger.text.escaping import clipped, count, first_few, nearest

_HEADER_WITHIN = 31
_MARKUP = re.compile(r"\s*(?:```\w*|:?-{2,}:?|)\s*")
"""A fence, or the rule under a Markdown table's header."""
_SHIFTED = "put quotes around a cell that holds the delimiter"


class _Grid(Struct, frozen=True):
    """One way to see a file as rows."""

    records: Records
    format: str
    counted: str = "line"
    delimiter: str = ","
    text: str = ""
    """Of delimited text. In any other format a number's decimal mark is a point."""
    hidden: frozenset[int] = frozenset()


class HeadedTable(Struct, frozen=True):
    """A table whose header was read."""

    source: Source
    problems: list[str]
    form: str
    """The tool whose export it is, if any."""
    columns: tuple[Heading, ...]
    grid: _Grid
    top: list[Record]
    """The rows of the header, after any above it."""
    above: int

    @property
    def whole(self) -> Node:
        return Node(None, self.source, self.problems)

    @property
    def format(self) -> str:
        return f"an export of {self.form} ({self.grid.format})" if self.form else self.grid.format

    def find(self, name: str) -> list[Heading]:
        return named(name, self.columns, lambda column: column.names)

    def spread(self, name: str) -> list[Heading]:
        """The columns of one multi-select or grid."""
        return named(name, self.columns, lambda column: column.question)

    def several(self, typed: str) -> list[Heading]:
        """The columns whose headings were typed with commas between them. A heading may hold commas itself."""
        parts, found = typed.split(","), list[Heading]()
        while parts:
            sizes = range(min(len(parts), 9), 0, -1)
            if not (size := next((n for n in sizes if len(self.find(",".join(parts[:n]))) == 1), 0)):
                return []
            found, parts = found + self.find(",".join(parts[:size])), parts[size:]
        return found

    @property
    def key(self) -> Heading | None:
        """The column `id`, or else the one by which the export's tool tells its rows apart."""
        found = next(filter(None, map(self.find, ("id", *tools.KEYS.get(self.form, ())))), [])
        return found[0] if len(found) == 1 else None

    def listing(self, columns: Sequence[Heading] = ()) -> str:
        return first_few([f'"{described(column)}"' for column in columns or self.columns if column.text], 30)

    def one(self, name: str, flag: str) -> Heading | None:
        """Reports where no column or several have the name. `flag` is what a heading follows, as in "--id "."""
        if len(found := self.find(name) or self.spread(name)) == 1:
            return found[0]
        texts = {text: c for c in self.columns[:500] for n in c.names for text in (column_name(n[:200]),) if text}
        start = column_name(name)
        near = next((text for text in texts if len(start) > 20 and text.startswith(start)), nearest(name, texts))
        meant = found[0] if found else texts[near] if near else None
        word, _, field = flag.partition(" ")
        command = f"{word} {shlex.quote(field + (meant.text if meant else 'HEADING'))}"
        if found:
            rule, said = "must have distinct columns", f'"{name}" could be {self.listing(found)}. Choose one'
        else:
            hint = f'For "{near}", did you mean "{name}"? ' if near and field == f"{name}=" else ""
            rule = "must be a table with a header"
            said = f'no row names the column "{name}". {hint}Its columns are: {self.listing()}. Name the right one'
            if field and self.form == tools.TYPEFORM:
                said += ", or all the options of a multi-select with commas between them"
        self.whole.report(rule, f"{said}, as in: {command}")
        return None

    def take(self, columns: Mapping[str, Heading], most: int) -> InputTable | None:
        """These columns of every row that counts, under these names. None if that was reported as impossible."""
        grid, places = self.grid, [column.at for column in columns.values()]
        table = InputTable(
            self.source, list(columns), [], grid.delimiter, self.problems, [], [], grid.counted, not grid.text
        )
        left_out: dict[str, list[int]] = {}
        clean = {tools.LABEL_STUDIO: unwrapped, tools.PROLIFIC: lambda c: "" if c == tools.EXPIRED else c}.get(
            self.form
        )
        try:
            for line, cells in islice(self._rows(table, left_out), most + 1):
                taken = [cells[at].strip() if at < len(cells) else "" for at in places]
                table.rows.append(InputRow(line, list(map(clean, taken)) if clean else taken))
        except Unreadable as error:
            self.whole.report("is not valid CSV", f"{error}.")
            return None
        for why, lines in left_out.items():
            table.warnings.append(f"Left out {count(len(lines), 'row')} {why} ({self._at(lines)}): {self.source.path}.")
        if not 1 <= len(table.rows) <= most:
            found = f"there are {'more' if table.rows else 'none'} under the header."
            self.whole.report(f"must have 1 to {most} rows", " ".join([found, *table.warnings]))
            return None
        lines = [line for line, _ in self.top]
        if not lines[0]:
            return table
        table.notes.append(f"The header is {self._at(lines[self.above :])}.")
        if self.above:
            said = (
                f"What stands above the header of {self.source.path} is passed over: {self._at(lines[: self.above])}."
            )
            filled = [sum(map(bool, cells)) for _, cells in self.top]
            (table.warnings if max(filled[: self.above]) >= max(filled[self.above], 3) else table.notes).append(said)
        return table

    def _at(self, lines: Sequence[int]) -> str:
        return f"{self.grid.counted}{'s' * (len(lines) > 1)} {first_few([str(line) for line in lines[:6]], 5)}"

    def _rows(self, table: InputTable, left_out: dict[str, list[int]]) -> Iterator[Record]:
        reason, width = tools.reason_to_leave_out(self.form, self.columns), len(self.columns)
        heads = [[cell.casefold() for cell in cells] for _, cells in self.top[self.above :]]
        starts, gaps = {head[0] for head in heads}, [column.at for column in self.columns if not column.text]
        long, short, rows, start = list[int](), list[int](), 0, self.top[-1][0]
        spaced, worded, usual_ends = self._spaced_lines(), list[int](), set[bool]()
        for line, cells in self.grid.records():
            if line <= start or not (first := next(filter(str.strip, cells), "")):
                continue
            if line in self.grid.hidden:
                why = "that the sheet hides"
            elif cells[0].strip().casefold() in starts and [cell.strip().casefold() for cell in cells] in heads:
                why = "like the header"
            elif self.grid.text and _MARKUP.fullmatch(first) and all(map(_MARKUP.fullmatch, cells)):
                if line == start + 1 or "`" in first:
                    continue
                why = "of dashes"
            else:
                why = reason(cells)
            if why:
                left_out.setdefault(why, []).append(line)
                continue
            rows += 1
            if gaps or len(cells) != width:
                unheaded = (at for at in (*gaps, *range(width, len(cells))) if at < len(cells) and cells[at].strip())
                # The row numbers that pandas and R write have no heading.
                if (stray := next((at for at in unheaded if at or not cells[0].isdigit()), None)) is not None:
                    self._report(line, "has a cell under no heading", f"name column {stray + 1}, or {_SHIFTED}.")
                elif len(cells) != width:
                    (long if len(cells) > width else short).append(line)
            if spaced and len(cells) == width and (end := cells[-1].strip()):
                if line not in spaced:
                    usual_ends.add(end[-1].isdigit())
                elif not any(map(str.isdigit, end)):
                    worded.append(line)
            yield line, cells
        for line in worded if usual_ends == {True} else ():
            said = "has words in a column of numbers and a delimiter as prose has it, so its cells may have shifted"
            self._report(line, said, f"{_SHIFTED}, or take out the space after it.")
        if long and (len(long) < rows or spaced):  # Some programs end each row with one.
            for line in long:
                self._report(line, "has more cells than the header, so they may have shifted", f"{_SHIFTED}.")
        if short:
            table.warnings.append(
                f"{count(len(short), 'row')} of {self.source.path} ended early ({self._at(short)}), so the last cells "
                "count as empty. Check that no cell is missing from the middle."
            )

    def _spaced_lines(self) -> set[int]:
        """Of the first rows, those that have a delimiter as prose has it, outside quotes, where the header has none."""
        spaced, start = f"{self.grid.delimiter} ", self.top[-1][0]
        header, _, body = "\n".join(self.grid.text[:100_000].split("\n")[start - 1 :]).partition("\n")
        lines = re.sub(r'"[^"]*(?:"|$)', lambda quoted: '"' + "\n" * quoted[0].count("\n"), body).split("\n")
        return {line for line, text in enumerate(lines, start + 1) if spaced in text and spaced not in header}

    def _report(self, line: int, rule: str, detail: str) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            Node(None, self.source, self.problems, f"{self.grid.counted} {line}").report(rule, detail)


def described(column: Heading) -> str:
    """With the wording, where its heading is a code."""
    worded = [name for name in column.names[1:2] if column.text not in name and not column.option]
    return clipped(": ".join([column.text, *worded]), 160)


def _grids(source: Source, problems: list[str], encoding: str | None) -> list[_Grid]:
    """Raises Unreadable."""
    if source.data.startswith(b"PK\x03\x04") and not is_workbook(source.data) and source.path.lower().endswith(".zip"):
        source = Source(source.label, source.path, unzipped(source.data))
    if is_workbook(source.data):
        from ledger.contracts.tables.sheets import shown_sheets  # Only a workbook pays for these imports.

        return [
            _Grid(partial(delimited, sheet.text, ",", True), f'the sheet "{name}"', "row", hidden=sheet.hidden)
            for name, sheet in shown_sheets(source.data).items()
        ]
    plain = as_utf8(source, (), problems, encoding)
    if plain is None or (text := source_text(plain, problems)) is None:
        return []
    if (fenced := re.fullmatch(r"(?s)```\w*(\n.*)```\s*", text)) and is_json_table(fenced[1]):
        text = fenced[1]
    if is_json_table(text):
        listed = re.match(r"\s*\[", text)
        return [_Grid(json_records(text), "a JSON list" if listed else "JSON Lines", "row" if listed else "line")]
    words = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
    return [
        _Grid(partial(delimited, text, d), f"text with {word}", "line", d, text or " ") for d, word in words.items()
    ]


def _top(grid: _Grid) -> list[Record]:
    """The rows that may be of the header. Titles and Excel's `sep=;` may stand above it."""
    top: list[Record] = []
    with suppress(Unreadable):
        for line, cells in islice(grid.records(), _HEADER_WITHIN + 2):
            if len(cells) > limits.MOST_COLUMNS:
                break
            if any(map(str.strip, cells)):
                top.append((line, list(map(str.strip, cells))))
    return top


def _headed(source: Source, grid: _Grid, hints: Sequence[str], problems: list[str]) -> tuple[int, HeadedTable] | None:
    """With how many of the hints it has. Its header is a survey tool's, or else the first row with the most hints."""
    if not (top := _top(grid)):
        return None
    rows = [cells for _, cells in top]
    filled = [sum(map(bool, cells)) for cells in rows]
    at, header = 0, tools.header_at(rows if top[0][0] else rows[:1])
    if header.height == 1 and top[0][0]:
        ranks = [(matches(hints, row), 2 * filled[at] > max(filled), -at) for at, row in enumerate(rows)]
        at, full = -max(ranks)[2], -max(rank[1:] for rank in ranks)[1]
        if max(ranks)[0] < min(2, len(hints)) and filled[at] <= filled[full]:
            at = full  # A cell may be a column's name, so one hint alone does not pass over a row as full as its own.
        if last := next((place for place, row in enumerate(rows) if tools.has_import_ids(row)), 0):
            at = last - 2 if last > 1 and 2 * filled[last - 2] > filled[last] else last - 1
        header = tools.header_at(rows[at:])
    names = [name for column in header.columns for name in (*column.names, *column.question)]
    table = HeadedTable(source, problems, header.form, header.columns, grid, top[: at + header.height], at)
    return matches(hints, names), table


def open_table(
    source: Source, hints: Sequence[str], problems: list[str], encoding: str | None = None
) -> HeadedTable | None:
    """`hints` are names that it may have, which tell its header from a title. None if it cannot be read."""
    known, whole = len(problems), Node(None, source, problems)
    try:
        grids = _grids(source, problems, encoding)
    except Unreadable as error:
        form = "a workbook" if is_workbook(source.data) else "a table"
        problems.append(f"{source.label} cannot be read as {form}: {source.path}: {error}.")
        return None
    if not (found := [each for grid in grids if (each := _headed(source, grid, hints, problems))]):
        if len(problems) == known:
            said = f"there is nothing, an unclosed quote in the first row, or more than {limits.MOST_COLUMNS} columns."
            whole.report("must be a table with a header", said)
        return None
    best = max(score for score, _ in found)
    fitting = [table for score, table in found if score == best]
    if grids[0].counted == "row" and len(fitting) > 1 and best:
        first, second = (table.grid.format.removeprefix("the sheet ") for table in fitting[:2])
        said = f"both {first} and {second} have its columns. Save the one that you mean by itself."
        whole.report("has the table on several sheets", said)
        return None
    return max(fitting, key=lambda table: (len(table.columns), -table.above))
