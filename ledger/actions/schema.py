"""`schema`: the JSON Schema of an input file, or of a run's answers.

An input's schema is generated from the structs that its parser reads. It takes all that the parser takes, but cannot
say all that it refuses: shares that add up, names that refer to each other, or scopes that overlap.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.contracts.definitions.chain import ChainFile
from ledger.contracts.definitions.definition import DefinitionFile
from ledger.contracts.definitions.options import options_schema
from ledger.contracts.definitions.policy import policy_schema
from ledger.contracts.definitions.profile import Profile
from ledger.contracts.definitions.run_file_schema import run_file_schema
from ledger.contracts.definitions.units import UnitsFile
from ledger.contracts.questions.answer import Contract
from ledger.contracts.recorded import MAX_UNITS, UNIT_ID
from ledger.contracts.shape import Schema, json_schema
from ledger.core.state import require_unit
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import of_kind, open_run
from ledger.text.escaping import suggest

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def _file(title: str, body: Schema) -> Schema:
    properties = {"$schema": {"description": "Where your editor finds this schema."}, **body["properties"]}
    return {"$schema": _DIALECT, "title": title, **body, "properties": properties}


INPUTS: dict[str, Callable[[], Schema]] = {
    "run": lambda: _file("A run file", run_file_schema()),
    "definition": lambda: _file("A swarm definition", json_schema(DefinitionFile)),
    "profile": lambda: _file("A panel's profile", json_schema(Profile)),
    "units": lambda: _file("A fanout's units", json_schema(UnitsFile)),
    "options": lambda: _file("A run's options", options_schema()),
    "chains": lambda: _file("A chain file", json_schema(ChainFile)),
    "policy": lambda: {"$schema": _DIALECT, "title": "A team's policy", **policy_schema()},
}
SUBJECTS = (*INPUTS, "answer")


def answer_schema(title: str, contract: Contract, units: Sequence[str]) -> Schema:
    """Past MAX_UNITS it gives the form of an id: a list of them all would be most of the schema."""
    ids: Schema = {"type": "string", "enum": list(units)}
    if len(units) > MAX_UNITS:
        ids = {"description": f"The unit's id, such as {units[0]}.", "type": "string", "pattern": f"^{UNIT_ID.regex}$"}
    properties = {"id": ids} | {name: field.schema() for name, field in contract.fields.items()}
    body = {"type": "object", "properties": properties, "required": list(contract.required)}
    return {"$schema": _DIALECT, "title": title, **body, "additionalProperties": False}


def schema(
    what: str, run: PathLike | None = None, unit: str | None = None, *, directory: PathLike = "."
) -> dict[str, Any]:
    """Of a `run`, `definition`, `profile`, `units`, `options`, `chains` or `policy` file, or of a run's `answer`."""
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
