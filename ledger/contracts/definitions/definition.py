"""A definition file: what kind of run it is, what each unit is told and must answer, and what is counted."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Union

import msgspec

from ledger.contracts import limits
from ledger.contracts.definitions.units import Jurors, jury_cards, parse_jury_list, portability_problem
from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import ALWAYS_COUNTED, NUMERIC, TYPES, Field, Measure, form_of, parse_field
from ledger.contracts.recorded import BASES, CONTEXT_NAME, SOURCES, Brief, Definition, Measures, Units
from ledger.contracts.shape import (
    COLUMN,
    LATER,
    NAME,
    Form,
    Node,
    Pattern,
    Schema,
    SchemaVersion,
    integer,
    listed,
    matching,
    named,
    one_of,
    read,
    rule,
    text,
)

ID = Pattern("[a-z0-9][a-z0-9-]{0,63}", "up to 64 lower-case letters, digits and -, not starting with -")
PREFIX = Pattern("[A-Za-z]{1,4}", "1 to 4 letters")
GROUP = Pattern(
    rf"(?:answer\.|earlier\.|item\.)?{COLUMN.regex}",
    f"{COLUMN.rule}; after answer. or earlier. for an answer, and after item. for an item's column",
)
_FANOUT_ID_LENGTH = 50
_MOST_FIELDS = 50
_MOST_GROUPS = 5
_QUOTES = limits.Bounds(1, 10)

_FieldName = Annotated[str, matching(NAME), LATER]
_FieldNames = Annotated[tuple[_FieldName, ...], listed(0, _MOST_FIELDS)]
_Group = Annotated[str, matching(GROUP)]
_Cuts = Annotated[tuple[float, ...], listed(1, 20)]
if TYPE_CHECKING:
    _Declared = Field
else:
    _Declared = Annotated[Union[*map(form_of, TYPES.values())], LATER]


class _UnitsForm(Form, frozen=True):
    source: Annotated[str, one_of(SOURCES.values(), "profile for a panel, list for a jury, input for a fanout."), LATER]
    id_prefix: Annotated[str | None, matching(PREFIX, "B gives the ids B001, B002 and so on."), LATER] = None
    jurors: Annotated[Jurors | None, rule(about="A jury's units."), LATER] = msgspec.field(default=None, name="list")


class _BriefForm(Form, frozen=True):
    template: Annotated[str, text(limits.PATH_LENGTH, "The template's path, from this file's folder.")]
    context: Annotated[
        tuple[Annotated[str, matching(CONTEXT_NAME)], ...],
        listed(*limits.CONTEXTS, "The names given to --context.", distinct="names"),
    ] = ()


class _AnswerForm(Form, frozen=True):
    fields: Annotated[
        dict[str, _Declared], named(_MOST_FIELDS, "By name; id is implicit."), rule(properties={"id": False})
    ] = {}
    required: Annotated[
        tuple[_FieldName, ...], listed(0, _MOST_FIELDS + 1, "The fields that no answer may leave out.")
    ] = ()


class _TallyForm(Form, frozen=True):
    rate: Annotated[_FieldName | None, rule(about="A boolean field, whose share of true is counted.")] = None
    group_by: Annotated[
        tuple[_Group, ...], listed(0, _MOST_GROUPS, "Card fields, or answer.FIELD, to split every measure by.")
    ] = ()
    counts: Annotated[_FieldNames, rule(about="Enum fields, counted by value.")] = ()
    quotes: Annotated[
        dict[str, Annotated[int, integer(*_QUOTES), LATER]],
        named(_MOST_FIELDS, "String fields, and how many of each to quote."),
    ] = {}
    numbers: Annotated[_FieldNames, rule(about="Integer or number fields to summarise.")] = ()
    measure: Annotated[
        _FieldNames | _FieldName, rule(about="The boolean, scale or number fields that a comparison tests."), LATER
    ] = ()
    base: Annotated[
        Annotated[str, one_of(BASES)] | None, rule(about="answered leaves a skipped question out of its rate.")
    ] = None
    bands: Annotated[
        dict[str, _Cuts],
        named(_MOST_GROUPS, "Numbers to split by, each with the values at which a new band starts.", GROUP),
    ] = {}

    def check(self, node: Node) -> None:
        for name, cuts in self.bands.items():
            if node["bands"][name].sound and any(low >= high for low, high in pairwise(cuts)):
                node["bands"][name].fail("must rise: each number is where a band starts")


class DefinitionForm(Form, frozen=True, kw_only=True):
    schema_version: SchemaVersion
    id: Annotated[str, matching(ID, "The start of each run's id.")]
    kind: Annotated[str, one_of(SOURCES)]
    title: Annotated[str, text(200)]
    pack: Annotated[str | None, matching(ID)] = None
    units: _UnitsForm
    brief: _BriefForm
    answer: Annotated[_AnswerForm, LATER]
    tally: _TallyForm | None = None
    disclosure: Annotated[str, text(500, "Opens every result: say that the units are simulated.")]


def parse_definition(root: Node) -> Definition:
    given = read(root, DefinitionForm)
    if given.kind == "fanout" and len(given.id) > _FANOUT_ID_LENGTH:
        root["id"].fail(
            f"may have at most {_FANOUT_ID_LENGTH} characters for a fanout, so that Nexus takes the run's id"
        )
    units, brief = _units(root["units"], given.kind), _brief(root["brief"], given.brief)
    answer = parse_contract(root["answer"])
    tally = _measures(root["tally"], given.tally or _TallyForm(), answer, root["answer"]["fields"])
    return Definition(
        given.schema_version,
        given.id,
        given.kind,
        given.title,
        given.pack,
        units,
        brief,
        answer,
        tally,
        given.disclosure,
    )


def _units(node: Node, kind: str) -> Units:
    if not kind:
        return Units("", None)
    source = node["source"].one_of([SOURCES[kind]], f'"{SOURCES[kind]}" for a {kind}')
    jurors = parse_jury_list(node["list"]) if kind == "jury" else ()
    if kind != "jury" and node["list"].given:
        node["list"].report("belongs to a jury", "remove it.")
    prefix = None
    if kind == "fanout" and node["idPrefix"].given:
        node["idPrefix"].report("does not apply to a fanout, whose units have ids", "remove it.")
    elif node["idPrefix"].given or kind == "panel" or (node["list"].sound and any("id" not in u for u in jurors)):
        prefix = node["idPrefix"].matching(PREFIX)
    if node["list"].sound:
        ids = (str(card["id"]).lower() for card in jury_cards(jurors, prefix or ""))
        node["list"].distinct(ids, "ids, in any case")
    return Units(source, prefix, jurors)


def _units_of(kind: str) -> Schema:
    """What `_units` asks of that kind, in JSON Schema."""
    needed = {"panel": {"idPrefix": {"type": "string"}}, "jury": {"list": {"type": "array"}}, "fanout": {}}[kind]
    refused = {"panel": ["list"], "jury": [], "fanout": ["list", "idPrefix"]}[kind]
    keys = {"source": {"const": SOURCES[kind]}, **needed, **{key: {"type": "null"} for key in refused}}
    short_id = {"id": {"maxLength": _FANOUT_ID_LENGTH}} if kind == "fanout" else {}
    then = {"properties": {"units": {"properties": keys, "required": list(needed)}, **short_id}}
    return {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": then}


DefinitionFile = Annotated[DefinitionForm, rule(allOf=[_units_of(kind) for kind in SOURCES])]


def _brief(node: Node, given: _BriefForm) -> Brief:
    template = given.template.replace("\\", "/").removeprefix("./")
    if template and (problem := portability_problem(template)):
        node["template"].fail(problem)
        template = ""
    return Brief(template, tuple(filter(None, given.context)))


def parse_contract(node: Node) -> Contract:
    given = read(node, _AnswerForm)
    if "id" in given.fields:
        node["fields"]["id"].report("is implicit and may not be declared", "remove it.")
    fields = {name: parse_field(node["fields"][name]) for name in given.fields if name != "id"}
    required = [name.naming(["id", *fields], "a declared field", node["fields"]) for name in node["required"].parts]
    return Contract(tuple(dict.fromkeys(["id", *required])), fields)


def _measures(node: Node, given: _TallyForm, contract: Contract, declared: Node) -> Measures:
    unclear = [key for key in contract.fields if declared[key]["type"].failed]  # They have been reported already.
    always = [key for key, each in contract.fields.items() if each.measure in ALWAYS_COUNTED]

    def field(name: Node, measure: Measure) -> str:
        fitting = [key for key, each in contract.fields.items() if each.measure == measure or key in unclear]
        types = " or ".join(tag for tag, struct in TYPES.items() if struct.measure == measure)
        return name.naming(fitting, f"an answer field of type {types}", declared)

    def fields(measure: Measure) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field(name, measure) for name in node[measure].parts if name.value not in always))

    quotes = {name: node["quotes"][name] for name in given.quotes}
    for name, keep in quotes.items():
        field(keep.child(name, keep.place), "quotes")
    numeric = [key for key, each in contract.fields.items() if each.numeric or key in unclear]
    tested = [node["measure"]] if isinstance(node["measure"].value, str) else node["measure"].items(0, _MOST_FIELDS)
    return Measures(
        rate=field(node["rate"], "rate") if node["rate"].given else None,
        group_by=tuple(dict.fromkeys(filter(GROUP.fits, [*given.group_by, *given.bands]))),
        counts=fields("counts"),
        quotes={name: keep.integer(*_QUOTES) for name, keep in quotes.items()},
        numbers=fields("numbers"),
        measure=tuple(dict.fromkeys(name.naming(numeric, f"a field that is {NUMERIC}", declared) for name in tested)),
        base=given.base or "all",
        bands=given.bands,
    )
