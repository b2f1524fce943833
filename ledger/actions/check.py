"""`check`: which units still need an answer, and why."""

from msgspec import Struct

from ledger import layout
from ledger.core.state import UnitState
from ledger.core.swarm.quotations import quotable
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Unit
from ledger.methods import reading
from ledger.projections.swarm.status import notices
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import names_in, read_if_regular
from ledger.storage.ledger.answers import with_answer_files
from ledger.storage.ledger.open_run import OpenRun, of_kind, open_run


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


def _misnamed(opened: OpenRun[Swarm]) -> dict[str, str]:
    """Files such as `b001.json` or `B001.json.txt`, by the id in lower case of the unit that they seem meant for."""
    names = set(names_in(opened.path(layout.in_tree(opened.run.id, "answers")))) if opened.is_own else set()
    strays = names - {f"{id}.json" for id in opened.run.units}
    return {name.partition(".")[0].lower(): name for name in sorted(strays)}


def _open_unit(opened: OpenRun[Swarm], unit: Unit, misnamed: dict[str, str]) -> OpenUnit:
    if unit.state == "missing" and (name := misnamed.get(unit.id.lower())):
        return OpenUnit(unit.id, unit.state, unit.reason, f"answers/{name} is not read: name it {unit.id}.json.")
    data = read_if_regular(opened.path(layout.answer_file(opened.run.id, unit.id))) if unit.problems else None
    if data is None:
        return OpenUnit(unit.id, unit.state, unit.reason)
    judged = reading.METHODS[reading.LATEST].read_file(
        opened.run.definition.answer, unit.id, data, quotable(opened.run, unit.id)
    )
    return OpenUnit(unit.id, unit.state, unit.reason, judged.hint if judged.problems == unit.problems else "")


def check(run: PathLike, *, directory: PathLike = ".") -> Checked:
    """Validate the answer files against the log. Records nothing and writes nothing."""
    with open_run(directory, run, or_file=True) as readable:
        opened = of_kind(readable, Swarm, "check")
        state = with_answer_files(opened)
        misnamed = _misnamed(opened)
        pending = tuple(_open_unit(opened, unit, misnamed) for unit in state.units.values() if unit.answer is None)
    return Checked(
        status="incomplete" if pending else "complete",
        run=opened.run.id,
        units=opened.run.n,
        valid=opened.run.n - len(pending),
        pending=pending,
        warnings=notices(state),
    )
