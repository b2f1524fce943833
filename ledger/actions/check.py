"""`check`: which units still need an answer, and why."""

from msgspec import Struct

from ledger import layout
from ledger.actions.book import Book, open_swarm
from ledger.actions.intake import lay_over
from ledger.actions.result import Result
from ledger.contracts.answer import read_answer_file
from ledger.contracts.encoding import digest
from ledger.files.paths import PathLike
from ledger.files.reading import read_if_regular
from ledger.projections.notices import notices
from ledger.state import Swarm, Unit, UnitState


class OpenUnit(Struct, frozen=True, omit_defaults=True):
    id: str
    state: UnitState
    reason: str
    hint: str = ""
    """The line and column of a JSON slip, or the field that was probably meant."""


class Checked(Result, frozen=True, kw_only=True):
    run: str
    units: int
    valid: int
    pending: tuple[OpenUnit, ...]
    warnings: tuple[str, ...]


def _open_unit(book: Book[Swarm], unit: Unit) -> OpenUnit:
    data = read_if_regular(book.path(layout.answer_file(book.run.id, unit.id))) if unit.problems else None
    hint = (
        ""
        if data is None or digest(data) != unit.file
        else read_answer_file(book.run.definition.answer, unit.id, data).hint
    )
    return OpenUnit(unit.id, unit.state, unit.reason, hint)


def check(run: PathLike, *, directory: PathLike = ".") -> Checked:
    """Validate the answer files against the log. Records nothing and writes nothing."""
    with open_swarm(directory, run, "check", or_file=True) as book:
        lay_over(book)
    pending = tuple(_open_unit(book, unit) for unit in book.run.units.values() if unit.answer is None)
    return Checked(
        status="incomplete" if pending else "complete",
        run=book.run.id,
        units=book.run.n,
        valid=book.run.n - len(pending),
        pending=pending,
        warnings=notices(book.run),
    )
