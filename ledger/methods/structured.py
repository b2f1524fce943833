"""Structured output: the schema that an agent is held to, and how a reply that was held to it is read.

The schema has what every provider takes: types and enums, every field required, no other field, and no bound.
Bounds stay in the prompt and in our validator. An answer's id is not in it, or each unit would compile its own.
"""

from collections.abc import Sequence
from typing import Any

from ledger.contracts.answer import Answer, Contract

Schema = dict[str, Any]
_PORTABLE = ("type", "enum")
_VERDICTS = ("approved", "blocked")


def _object(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _only(keys: tuple[str, ...], schema: Schema) -> Schema:
    kept: Schema = {key: schema[key] for key in keys if key in schema}
    return kept | {"items": _only(keys, schema["items"])} if "items" in schema else kept


def answer_schema(contract: Contract, *, lists_shuffled: bool = True) -> Schema:
    """Without the options of its shuffled fields it is the same for every unit, and shows none of them first."""
    fields = {
        name: _only(_PORTABLE if lists_shuffled or not field.shuffle else ("type",), field.schema())
        for name, field in contract.fields.items()
    }
    nullable = {name: {"anyOf": [schema, {"type": "null"}]} for name, schema in fields.items()}
    chosen = {name: (fields if name in contract.required else nullable)[name] for name in fields}
    return _object({"id": {"type": "string"}, **chosen})


def verdict_schema(issue: str | None = None) -> Schema:
    """A verdict with another id is not used, so the id is fixed wherever the issue is known."""
    finding = _object({"file": {"type": "string"}, "line": {"type": "integer"}, "problem": {"type": "string"}})
    return _object(
        {
            "id": {"type": "string"} if issue is None else {"type": "string", "enum": [issue]},
            "summary": {"type": "string"},
            "findings": {"type": "array", "items": finding},
            "verdict": {"type": "string", "enum": list(_VERDICTS)},
        }
    )


def as_meant(contract: Contract, unit: str, answer: Answer, *, any_case: bool) -> Answer:
    """Under the schema, null is the only way to leave an optional field out.

    And the reply is that of the unit which was asked, however well the model copied its id.
    """
    optional = contract.fields.keys() - contract.required
    given = {name: value for name, value in answer.items() if value is not None or name not in optional}
    if any_case:
        given |= {name: option_meant(f.values, given[name]) for name, f in contract.fields.items() if name in given}
    return given | {"id": unit}


def verdict_meant(answer: Answer) -> Answer:
    return {name: option_meant(_VERDICTS, value) if name == "verdict" else value for name, value in answer.items()}


def option_meant(options: Sequence[str], value: Any) -> Any:
    """Some servers' grammars let the case of an option change. It stands for an option only if no other fits."""
    if isinstance(value, list):
        return [option_meant(options, item) if isinstance(item, str) else item for item in value]
    alike = [option for option in options if isinstance(value, str) and option.lower() == value.lower()]
    return alike[0] if len(alike) == 1 else value
