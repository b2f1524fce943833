"""The pieces that our JSON Schemas are built from. Each matches a check of `shape.Node`."""

from collections.abc import Sequence
from typing import Any

from ledger.contracts.shape import NAME, Pattern

Schema = dict[str, Any]

NOT_BLANK = r"[^\t-\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]"
"""What JavaScript's `trim` keeps. The usual class for that would mean something else to each validator."""


def about(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def text(most: int) -> Schema:
    return {"type": "string", "maxLength": most, "pattern": NOT_BLANK}


def matching(pattern: Pattern) -> Schema:
    return {"type": "string", "pattern": f"^{pattern.regex}$"}


def integer(low: int, high: int) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def or_null(schema: Schema) -> Schema:
    return {**schema, "type": [schema["type"], "null"]}


def list_of(items: Schema, least: int, most: int, **more: bool) -> Schema:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most, **more}


def object_with(required: Sequence[str], /, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def named(values: Schema, most: int) -> Schema:
    """An object whose keys the user chooses."""
    return {"type": "object", "propertyNames": matching(NAME), "additionalProperties": values, "maxProperties": most}


def when(key: str, value: str, then: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then}
