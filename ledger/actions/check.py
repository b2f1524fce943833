"""`check`: which units still need an answer, and why."""

from msgspec import Struct

from ledger import layout
from ledger.contracts.answer import read_answer_file
from ledger.core.state import Swarm, Unit, UnitState
from ledger.projections.swarm.notices import notices
from ledger.result import Result
from ledger.storage.answer_files import lay_over
from ledger.storage.open_run import Book, is_own, open_swarm
from ledger.storage.paths import PathLike
from ledger.storage.reading import names_in, read_if_regular
from ledger.text.encoding import digest


class OpenUnit(Struct, frozen=True, omit_defaults=True):
    id: str
    state: UnitState
    reason: str
    hint: str = ""
    """The line and column of a JSON slip, or the field or file name that was probably meant."""


class Checked(Result, frozen=True, kw_only=True):
    run: str
    units: int
    valid: int
    pending: tuple[OpenUnit, ...]
    warnings: tuple[str, ...]


def _misnamed(book: Book[Swarm]) -> dict[str, str]:
    """Files such as `b001.json` or `B001.json.txt`, by the id in lower case of the unit that they seem meant for."""
    names = set(names_in(book.path(layout.in_tree(book.run.id, "answers")))) if is_own(book) else set()
    strays = names - {f"{id}.json" for id in book.run.units}
    return {name.partition(".")[0].lower(): name for name in sorted(strays)}


def _open_unit(book: Book[Swarm], unit: Unit, misnamed: dict[str, str]) -> OpenUnit:
    if unit.state == "missing" and (name := misnamed.get(unit.id.lower())):
        return OpenUnit(unit.id, unit.state, unit.reason, f"answers/{name} is not read: name it {unit.id}.json.")
    data = read_if_regular(book.path(layout.answer_file(book.run.id, unit.id))) if unit.problems else None
    if data is None or digest(data) != unit.file:
        return OpenUnit(unit.id, unit.state, unit.reason)
    return OpenUnit(unit.id, unit.state, unit.reason, read_answer_file(book.run.definition.answer, unit.id, data).hint)


def check(run: PathLike, *, directory: PathLike = ".") -> Checked:
    """Validate the answer files against the log. Records nothing and writes nothing."""
    with open_swarm(directory, run, "check", or_file=True) as book:
        lay_over(book)
    misnamed = _misnamed(book)
    pending = tuple(_open_unit(book, unit, misnamed) for unit in book.run.units.values() if unit.answer is None)
    return Checked(
        status="incomplete" if pending else "complete",
        run=book.run.id,
        units=book.run.n,
        valid=book.run.n - len(pending),
        pending=pending,
        warnings=notices(book.run),
    )
