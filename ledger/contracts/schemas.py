"""JSON Schemas, for editors and for models' structured output.

The parsers beside this file decide. A schema takes all that they take, and cannot say all that they refuse: shares
that add up, names that refer to each other, scopes that overlap, or an emoji that counts as two characters.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.contracts.answer import Contract, Field
from ledger.contracts.definition import CONTEXT_NAME, ID, PREFIX, SOURCES
from ledger.contracts.shape import NAME, Pattern
from ledger.contracts.units import LOWER_ID, MAX_UNITS, UNIT_ID

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
# What JavaScript's `trim` keeps. `\S` would mean something else to each validator.
_NOT_BLANK = r"[^\t-\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]"
_VERSION = {"const": 1}


def _about(description: str, schema: Schema) -> Schema:
    return {"description": description, **schema}


def _text(most: int) -> Schema:
    return {"type": "string", "maxLength": most, "pattern": _NOT_BLANK}


def _matching(pattern: Pattern) -> Schema:
    return {"type": "string", "pattern": f"^{pattern.regex}$"}


def _integer(low: int, high: int) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def _or_null(schema: Schema) -> Schema:
    return {**schema, "type": [schema["type"], "null"]}


def _list(items: Schema, least: int, most: int, **more: bool) -> Schema:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most, **more}


def _object(required: Sequence[str], /, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _named(values: Schema, most: int) -> Schema:
    """An object whose keys the user chooses."""
    return {"type": "object", "propertyNames": _matching(NAME), "additionalProperties": values, "maxProperties": most}


def _when(key: str, value: str, then: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then}


def _file(title: str, schema: Schema) -> Schema:
    properties = {"$schema": {"description": "Where your editor finds this schema."}, **schema["properties"]}
    return {"$schema": _DIALECT, "title": title, **schema, "properties": properties}


def _card(required: Sequence[str], **known: Schema | bool) -> Schema:
    value = _about("A card value, for {{card.NAME}}.", {**_text(2000), "type": ["string", "number", "boolean"]})
    return {**_named(value, 1000), "properties": known, "required": list(required)}


def _declared_field() -> Schema:
    whole, length = _integer(-(10**15), 10**15), _integer(0, 20000)
    keys: dict[str, Schema] = {
        "boolean": {},
        "integer": {"min": whole, "max": whole},
        "number": {"min": {"type": "number"}, "max": {"type": "number"}},
        "string": {"min": {**length, "default": 0}, "max": {**length, "default": 4000}},
        "enum": {"values": _list(_text(100), 1, 50, uniqueItems=True)},
        "list": {"maxItems": {**_integer(0, 200), "default": 50}},
    }
    return {
        "type": "object",
        "properties": {"type": {"enum": list(keys)}},
        "required": ["type"],
        "allOf": [_when("type", t, _object(["values"] * (t == "enum"), type={}, **own)) for t, own in keys.items()],
    }


def _units_of(kind: str) -> Schema:
    needed = {"panel": {"idPrefix": {"type": "string"}}, "jury": {"list": {"type": "array"}}, "fanout": {}}[kind]
    refused = {"panel": ["list"], "jury": [], "fanout": ["list", "idPrefix"]}[kind]
    properties = {"source": {"const": SOURCES[kind]}, **needed, **{key: {"type": "null"} for key in refused}}
    own: Schema = {"units": {"properties": properties, "required": list(needed)}}
    return _when("kind", kind, {"properties": own | ({"id": {"maxLength": 50}} if kind == "fanout" else {})})


def _definition() -> Schema:
    name = _matching(NAME)
    juror = _card(["lens"], id=_matching(UNIT_ID), lens=_about("What this juror judges by.", _text(2000)))
    units = _object(
        ["source"],
        source=_about("profile for a panel, list for a jury, input for a fanout.", {"enum": list(SOURCES.values())}),
        idPrefix=_about("B gives the ids B001, B002 and so on.", _or_null(_matching(PREFIX))),
        list=_about("A jury's units.", _or_null(_list(juror, 1, MAX_UNITS))),
    )
    brief = _object(
        ["template"],
        template=_about("The template's path, from this file's folder.", _text(500)),
        context=_about("The names given to --context.", _list(_matching(CONTEXT_NAME), 0, 20, uniqueItems=True)),
    )
    answer = _object(
        [],
        fields=_about("By name; id is implicit.", {**_named(_declared_field(), 50), "properties": {"id": False}}),
        required=_about("The fields that no answer may leave out.", _list(name, 0, 51)),
    )
    tally = _object(
        [],
        rate=_about("A boolean field, whose share of true is counted.", _or_null(name)),
        groupBy=_about("Card fields to split every measure by.", _list(name, 0, 5)),
        counts=_about("Enum fields, counted by value.", _list(name, 0, 50)),
        quotes=_about("String fields, and how many of each to quote.", _named(_integer(1, 10), 50)),
        numbers=_about("Integer or number fields to summarise.", _list(name, 0, 50)),
    )
    definition = _object(
        ["schemaVersion", "id", "kind", "title", "disclosure", "units", "brief", "answer"],
        schemaVersion=_VERSION,
        id=_about("The start of each run's id.", _matching(ID)),
        kind={"enum": list(SOURCES)},
        title=_text(200),
        pack=_or_null(_matching(ID)),
        disclosure=_about("Opens every result: say that the units are simulated.", _text(500)),
        units=units,
        brief=brief,
        answer=answer,
        tally=_or_null(tally),
    )
    return _file("A swarm definition", {**definition, "allOf": [_units_of(kind) for kind in SOURCES]})


def _profile() -> Schema:
    bounds = _list({"type": "number", "minimum": -(10**15), "maximum": 10**15}, 2, 2)
    ranges = _about("Card fields drawn from [low, high]; whole bounds give whole numbers.", _named(bounds, 20))
    value = _object(
        ["value", "share"],
        value=_text(100),
        share=_about("A dimension's shares add up to 1.", {"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
        note=_about("On the card as <dimension>_note.", _or_null(_text(500))),
        ranges=ranges,
    )
    dimension = _object(["name", "values"], name=_matching(NAME), values=_list(value, 1, 50))
    profile = _object(
        ["schemaVersion", "subject", "target", "dimensions"],
        schemaVersion=_VERSION,
        subject=_about("What the panel is asked about.", _text(200)),
        target=_about("Whom the panel stands for.", _text(500)),
        dimensions=_about("Card fields dealt by quota.", _list(dimension, 1, 10)),
        ranges=ranges,
        pools=_about("Card fields picked at random from a list of texts.", _named(_list(_text(500), 1, 200), 20)),
    )
    return _file("A panel's profile", profile)


def _units() -> Schema:
    scope = _about(
        "The files or folders that only this unit writes.", {"anyOf": [_text(500), _list(_text(500), 1, 20)]}
    )
    unit = _card(["id", "scope"], id=_matching(LOWER_ID), scope=scope, lens=False)
    units = _object(["schemaVersion", "units"], schemaVersion=_VERSION, units=_list(unit, 1, MAX_UNITS))
    return _file("A fanout's units", units)


def _chains() -> Schema:
    optional: Schema = {"type": ["string", "null"], "pattern": f"^$|{_NOT_BLANK}"}
    tools = _about('Comma-separated, such as "read,grep,find,ls".', {"type": "string"})
    agent = _object(["tools"], description=optional, tools=tools, system=_about("Its system prompt.", optional))
    step = _object(
        ["agent", "prompt"],
        agent=_about("One of this file's agents.", {"type": "string"}),
        prompt=_about("$INPUT is the step before's output, and $ORIGINAL the task.", _text(1 << 20)),
        gate=_about("A command that must succeed after the step.", optional),
    )
    chain = _object(["steps"], description=optional, steps=_list(step, 1, 1000))
    chains = _object(
        ["agents", "chains"],
        agents={"type": "object", "additionalProperties": agent, "maxProperties": 200},
        chains={"type": "object", "additionalProperties": chain, "minProperties": 1, "maxProperties": 200},
    )
    return _file("A chain file", chains)


INPUTS: dict[str, Callable[[], Schema]] = {
    "definition": _definition,
    "profile": _profile,
    "units": _units,
    "chains": _chains,
}


def _answered_field(field: Field) -> Schema:
    keys: Schema
    match field.type:
        case "enum":
            keys = {"type": "string", "enum": list(field.values)}
        case "string":
            # An emoji is two of our characters and one of a schema's, so half the minimum may be enough.
            least = {"minLength": (int(field.min) + 1) // 2, "pattern": _NOT_BLANK} if field.min else {}
            about = f"{field.min or 0} to {field.max} characters; an emoji counts as two."
            keys = _about(about, {"type": "string", **least, "maxLength": field.max})
        case "list":
            keys = {"type": "array", "items": _text(1000), "maxItems": field.max_items}
        case _:
            keys = {"type": field.type, "minimum": field.min, "maximum": field.max}
    return {key: value for key, value in keys.items() if value is not None}


def answer_schema(title: str, contract: Contract, units: Sequence[str]) -> Schema:
    fields = {name: _answered_field(field) for name, field in contract.fields.items()}
    answer = _object(contract.required, id={"type": "string", "enum": list(units)}, **fields)
    return {"$schema": _DIALECT, "title": title, **answer}
