"""What a run takes from a table of people or of items: some columns of some rows."""

from collections.abc import Iterator

from msgspec import Struct

from ledger.contracts.recorded import Card
from ledger.text.escaping import count, first_few

EMPTY = "(empty)"
"""Stands for an empty cell, in a brief and as a group."""
LEAST_WEIGHT = 1e-15
QUOTE_PATTERN = "A pattern for --items goes in quotes, as in --items 'docs/*.md'."


class Wanted(Struct, frozen=True):
    """The columns that a run uses, apart from `id`."""

    sent: tuple[str, ...]
    """Those that a brief shows."""
    grouped: tuple[str, ...] = ()
    banded: tuple[str, ...] = ()
    weight: str | None = None
    systems: tuple[str, ...] = ()
    """Those whose texts are compared."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(sorted({*self.sent, *self.grouped, *self.systems, *filter(None, [self.weight])} - {"id"}))


class TableRequest(Struct, frozen=True):
    """How a table is to be read."""

    encoding: str | None = None
    id: str | None = None
    headings: dict[str, str] = {}
    """By the name that the run uses."""
    method: int = 2


class TableReading(Struct, frozen=True):
    """How a table was read."""

    path: str
    format: str
    rows: int
    columns: dict[str, tuple[str, ...]]
    """By the name that the run uses, its heading or those of a multi-select. Without `id`, the rows are numbered."""
    unused: int
    """How many columns the run does not use."""
    notes: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        yield f"{self.path} is read as {self.format}: {count(self.rows, 'row')}."
        if "id" not in self.columns:
            yield "  id: the row's number"
        for name, headings in self.columns.items():
            yield f"  {name}: " + first_few([f'"{heading}"' for heading in headings], 10)
        if self.unused:
            yield f"  Not used: {count(self.unused, 'column')}, which no model sees and no ledger keeps."
        yield from (f"  {note}" for note in self.notes)


class Selection(Struct, frozen=True):
    rows: tuple[Card, ...] = ()
    """Each with its `id`."""
    among: int = 0
    warnings: tuple[str, ...] = ()
    key: str | None = None
    """The heading of the ids, unless that is `id`."""
    reading: TableReading | None = None
    weight: str | None = None
    """Of items, the column by which they are weighted."""
