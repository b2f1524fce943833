"""JSON Schemas, for editors and for models' structured output.

The parsers beside this file decide. A schema takes all that they take, and cannot say all that they refuse: shares
that add up, names that refer to each other, scopes that overlap, or an emoji that counts as two characters.
"""

from collections.abc import Callable, Sequence

from ledger.contracts import limits
from ledger.contracts.definitions.chain import MODEL_NAME, PROGRAMS, THINKING
from ledger.contracts.definitions.definition import CONTEXT_NAME, ID, PREFIX, SOURCES
from ledger.contracts.definitions.options import MOST_PARAMS, NAME_LENGTH
from ledger.contracts.definitions.units import LOWER_ID, MAX_UNITS, UNIT_ID
from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import (
    NOT_BLANK,
    about,
    declaration_schema,
    integer,
    list_of,
    matching,
    named,
    object_with,
    or_null,
    text,
    when,
)
from ledger.contracts.questions.fields import Schema as Schema
from ledger.contracts.questions.measures import BASES, GROUP
from ledger.contracts.shape import NAME

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_VERSION = {"const": limits.SCHEMA_VERSION.most}


def _file(title: str, schema: Schema) -> Schema:
    properties = {"$schema": {"description": "Where your editor finds this schema."}, **schema["properties"]}
    return {"$schema": _DIALECT, "title": title, **schema, "properties": properties}


def _card(required: Sequence[str], **known: Schema | bool) -> Schema:
    value = about(
        "A card value, for {{card.NAME}}.", {**text(limits.CARD_TEXT_LENGTH), "type": ["string", "number", "boolean"]}
    )
    return {**named(value, limits.MOST_CARD_FIELDS), "properties": known, "required": list(required)}


def _units_of(kind: str) -> Schema:
    needed = {"panel": {"idPrefix": {"type": "string"}}, "jury": {"list": {"type": "array"}}, "fanout": {}}[kind]
    refused = {"panel": ["list"], "jury": [], "fanout": ["list", "idPrefix"]}[kind]
    properties = {"source": {"const": SOURCES[kind]}, **needed, **{key: {"type": "null"} for key in refused}}
    own: Schema = {"units": {"properties": properties, "required": list(needed)}}
    return when(
        "kind", kind, {"properties": own | ({"id": {"maxLength": limits.FANOUT_ID_LENGTH}} if kind == "fanout" else {})}
    )


def _definition() -> Schema:
    name = matching(NAME)
    juror = _card(
        ["lens"], id=matching(UNIT_ID), lens=about("What this juror judges by.", text(limits.CARD_TEXT_LENGTH))
    )
    units = object_with(
        ["source"],
        source=about("profile for a panel, list for a jury, input for a fanout.", {"enum": list(SOURCES.values())}),
        idPrefix=about("B gives the ids B001, B002 and so on.", or_null(matching(PREFIX))),
        list=about("A jury's units.", or_null(list_of(juror, *limits.LISTED_UNITS))),
    )
    brief = object_with(
        ["template"],
        template=about("The template's path, from this file's folder.", text(limits.PATH_LENGTH)),
        context=about(
            "The names given to --context.", list_of(matching(CONTEXT_NAME), *limits.CONTEXTS, uniqueItems=True)
        ),
    )
    answer = object_with(
        [],
        fields=about(
            "By name; id is implicit.", {**named(declaration_schema(), limits.MOST_FIELDS), "properties": {"id": False}}
        ),
        required=about("The fields that no answer may leave out.", list_of(name, *limits.REQUIRED_FIELDS)),
    )
    group, cuts = matching(GROUP), list_of({"type": "number"}, *limits.BAND_CUTS)
    tally = object_with(
        [],
        rate=about("A boolean field, whose share of true is counted.", or_null(name)),
        groupBy=about("Card fields, or answer.FIELD, to split every measure by.", list_of(group, *limits.GROUP_BY)),
        counts=about("Enum fields, counted by value.", list_of(name, *limits.MEASURED_FIELDS)),
        quotes=about(
            "String fields, and how many of each to quote.", named(integer(*limits.QUOTES), limits.MOST_FIELDS)
        ),
        numbers=about("Integer or number fields to summarise.", list_of(name, *limits.MEASURED_FIELDS)),
        measure=about(
            "The boolean, scale or number fields that a comparison tests.",
            {"anyOf": [name, list_of(name, *limits.MEASURED_FIELDS)]},
        ),
        base=about("answered leaves a skipped question out of its rate.", {"enum": [*BASES, None]}),
        bands=about(
            "Numbers to split by, each with the values at which a new band starts.",
            {**named(cuts, limits.GROUP_BY.most), "propertyNames": group},
        ),
    )
    definition = object_with(
        ["schemaVersion", "id", "kind", "title", "disclosure", "units", "brief", "answer"],
        schemaVersion=_VERSION,
        id=about("The start of each run's id.", matching(ID)),
        kind={"enum": list(SOURCES)},
        title=text(limits.TITLE_LENGTH),
        pack=or_null(matching(ID)),
        disclosure=about("Opens every result: say that the units are simulated.", text(limits.DISCLOSURE_LENGTH)),
        units=units,
        brief=brief,
        answer=answer,
        tally=or_null(tally),
    )
    return _file("A swarm definition", {**definition, "allOf": [_units_of(kind) for kind in SOURCES]})


def _profile() -> Schema:
    bounds = list_of({"type": "number", "minimum": -limits.LARGEST_NUMBER, "maximum": limits.LARGEST_NUMBER}, 2, 2)
    ranges = about(
        "Card fields drawn from [low, high]; whole bounds give whole numbers.", named(bounds, limits.MOST_RANGES)
    )
    value = object_with(
        ["value", "share"],
        value=text(limits.VALUE_LENGTH),
        share=about("A dimension's shares add up to 1.", {"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
        note=about("On the card as <dimension>_note.", or_null(text(limits.NOTE_LENGTH))),
        ranges=ranges,
    )
    dimension = object_with(["name", "values"], name=matching(NAME), values=list_of(value, *limits.DIMENSION_VALUES))
    pool = list_of(text(limits.POOL_TEXT_LENGTH), *limits.POOL_TEXTS)
    profile = object_with(
        ["schemaVersion", "subject", "target", "dimensions"],
        schemaVersion=_VERSION,
        subject=about("What the panel is asked about.", text(limits.SUBJECT_LENGTH)),
        target=about("Whom the panel stands for.", text(limits.TARGET_LENGTH)),
        dimensions=about("Card fields dealt by quota.", list_of(dimension, *limits.DIMENSIONS)),
        ranges=ranges,
        pools=about("Card fields picked at random from a list of texts.", named(pool, limits.MOST_POOLS)),
    )
    return _file("A panel's profile", profile)


def _units() -> Schema:
    path = text(limits.PATH_LENGTH)
    scope = about("The files or folders that only this unit writes.", {"anyOf": [path, list_of(path, *limits.SCOPES)]})
    unit = _card(["id", "scope"], id=matching(LOWER_ID), scope=scope, lens=False)
    units = object_with(["schemaVersion", "units"], schemaVersion=_VERSION, units=list_of(unit, *limits.LISTED_UNITS))
    return _file("A fanout's units", units)


def _options() -> Schema:
    path, name, whole = text(limits.PATH_LENGTH), text(NAME_LENGTH), integer(0, limits.LARGEST_NUMBER)
    number: Schema = {"type": "number"}
    values = list_of({"anyOf": [number, text(limits.FACTOR_VALUE_LENGTH)]}, *limits.FACTOR_VALUES)
    optional = {
        **dict.fromkeys(("profile", "units", "people", "items"), path),
        **dict.fromkeys(("n", "seed", "repeat", "wave", "maxTokens"), whole),
        **dict.fromkeys(("agent", "model", "weight", "encoding"), name),
        **dict.fromkeys(("maxCost", "temperature"), number),
        "isolate": about("With false, a fanout's units work in the project, and not in copies.", {"type": "boolean"}),
        "price": about("US dollars per million tokens, in and out.", list_of(number, 2, 2)),
    }
    options = object_with(
        ["schemaVersion", "definition"],
        schemaVersion=_VERSION,
        definition=about("Paths start at this file's folder.", path),
        contexts=named(path, limits.CONTEXTS.most) | {"propertyNames": matching(CONTEXT_NAME)},
        vary=named(values, limits.MOST_FACTORS) | {"propertyNames": matching(CONTEXT_NAME)},
        params=about("Other fields of a request to a model server.", {"type": "object", "maxProperties": MOST_PARAMS}),
        **{key: or_null(schema) for key, schema in optional.items()},
    )
    return _file("A run's options", options)


def _chains() -> Schema:
    optional: Schema = {"type": ["string", "null"], "pattern": f"^$|{NOT_BLANK}"}
    tools = about('Comma-separated, such as "read,grep,find,ls".', {"type": "string"})
    who: dict[str, Schema] = {
        "program": about("The agent program or endpoint, in place of --agent.", {"enum": [*PROGRAMS, None]}),
        "model": about("In place of --model.", {"type": ["string", "null"], "pattern": f"^{MODEL_NAME.regex}$"}),
        "thinking": about("How hard the model thinks.", {"enum": [*THINKING, None]}),
    }
    system = about("Its system prompt.", optional)
    agent = object_with(["tools"], description=optional, tools=tools, system=system, **who)
    step = object_with(
        ["agent", "prompt"],
        agent=about("One of this file's agents.", {"type": "string"}),
        prompt=about("$INPUT is the step before's output, and $ORIGINAL the task.", text(limits.CHAIN_TEXT_LENGTH)),
        gate=about("A command that must succeed after the step.", optional),
        retries=about("How often a failed gate's output is sent back to the step.", or_null(integer(*limits.RETRIES))),
        pause=about("After the step and its gate, wait for a person's approval.", or_null({"type": "boolean"})),
        **who,
    )
    step["if"] = {"required": ["retries"], "properties": {"retries": {"type": "integer", "minimum": 1}}}
    step["then"] = {"required": ["gate"], "properties": {"gate": {"type": "string", "minLength": 1}}}
    chain = object_with(["steps"], description=optional, steps=list_of(step, *limits.STEPS))
    chains = object_with(
        ["agents", "chains"],
        agents={"type": "object", "additionalProperties": agent, "maxProperties": limits.MOST_AGENTS},
        chains={
            "type": "object",
            "additionalProperties": chain,
            "minProperties": 1,
            "maxProperties": limits.MOST_CHAINS,
        },
    )
    return _file("A chain file", chains)


INPUTS: dict[str, Callable[[], Schema]] = {
    "definition": _definition,
    "profile": _profile,
    "units": _units,
    "options": _options,
    "chains": _chains,
}


def answer_schema(title: str, contract: Contract, units: Sequence[str]) -> Schema:
    """Past MAX_UNITS it gives the form of an id: a list of them all would be most of the schema."""
    if len(units) > MAX_UNITS:
        ids = about(f"The unit's id, such as {units[0]}.", matching(UNIT_ID))
    else:
        ids = {"type": "string", "enum": list(units)}
    fields = {name: field.schema() for name, field in contract.fields.items()}
    return {"$schema": _DIALECT, "title": title, **object_with(contract.required, id=ids, **fields)}
