"""What a run takes from a table of people or of items: some columns of some rows."""

from msgspec import Struct

from ledger.contracts.recorded import Card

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

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(sorted({*self.sent, *self.grouped, *filter(None, [self.weight])} - {"id"}))


class Selection(Struct, frozen=True):
    rows: tuple[Card, ...] = ()
    """Each with its `id`."""
    among: int = 0
    warnings: tuple[str, ...] = ()
