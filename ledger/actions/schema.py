"""`schema`: the JSON Schema of an input file, or of a run's answers."""

from typing import Any

from ledger.contracts.schemas import INPUTS, answer_schema
from ledger.core.state import require_unit
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import of_kind, open_run
from ledger.text.escaping import suggest

SUBJECTS = (*INPUTS, "answer")


def schema(
    what: str, run: PathLike | None = None, unit: str | None = None, *, directory: PathLike = "."
) -> dict[str, Any]:
    """Of a `definition`, `profile`, `units` or `chains` file; or of an `answer` in `run`, by `unit` alone if given."""
    if what not in SUBJECTS:
        raise SwarmError(f'There is no schema "{what}". {suggest(what, SUBJECTS)}')
    if what != "answer" and run is not None:
        raise SwarmError(f"The {what} schema is the same for every run. Run: swarm schema {what}")
    if what != "answer":
        return INPUTS[what]()
    if run is None:
        raise SwarmError("Each run has its own answer schema, so name one. Try: swarm schema answer latest")
    with open_run(directory, run, or_file=True, most=1) as opened:
        swarm = of_kind(opened, Swarm, "schema answer").run
    if unit is not None:
        require_unit(swarm, unit)
    units = list(swarm.units) if unit is None else [unit]
    return answer_schema(f"An answer in run {swarm.id}", swarm.definition.answer, units)
