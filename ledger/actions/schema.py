"""`schema`: the JSON Schema of a run's answers. Those of the input files need no project."""

from ledger.contracts.schemas import Schema, answer_schema
from ledger.core.state import require_unit
from ledger.storage.open_run import open_swarm
from ledger.storage.paths import PathLike


def schema_of_answers(run: PathLike, unit: str | None = None, *, directory: PathLike = ".") -> Schema:
    with open_swarm(directory, run, "schema answer", or_file=True) as book:
        swarm = book.run
    if unit is not None:
        require_unit(swarm, unit)
    units = list(swarm.units) if unit is None else [unit]
    return answer_schema(f"An answer in run {swarm.id}", swarm.definition.answer, units)
