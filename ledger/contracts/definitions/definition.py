"""The definition: what kind of run it is, what each unit is told and must answer, and what is counted."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.definitions.units import Card, jury_cards, parse_jury_list, portability_problem
from ledger.contracts.questions.answer import Contract, parse_contract
from ledger.contracts.questions.measures import Measures, parse_measures, tested_fields
from ledger.contracts.shape import Node, Pattern

SOURCES = {"panel": "profile", "jury": "list", "fanout": "input"}
ID = Pattern("[a-z0-9][a-z0-9-]{0,63}", "up to 64 lower-case letters, digits and -, not starting with -")
CONTEXT_NAME = Pattern("[a-z][a-z0-9_-]{0,31}", "a lower-case letter, then up to 31 of a-z, 0-9, _ and -")
PREFIX = Pattern("[A-Za-z]{1,4}", "1 to 4 letters")


class Units(Struct, frozen=True, omit_defaults=True, rename="camel"):
    source: str
    id_prefix: str | None
    listed: tuple[Card, ...] = msgspec.field(default=(), name="list")


class Brief(Struct, frozen=True):
    template: str
    context: tuple[str, ...]


class Definition(Struct, frozen=True, rename="camel"):
    """Normalised, with its defaults filled: as JSON it is `definition.json`."""

    schema_version: int
    id: str
    kind: str
    title: str
    pack: str | None
    units: Units
    brief: Brief
    answer: Contract
    tally: Measures
    disclosure: str

    @property
    def tested(self) -> tuple[str, ...]:
        """The fields that a comparison tests, the leading one first."""
        return tested_fields(self.tally, self.answer)


def parse_definition(root: Node) -> Definition:
    root.keys("schemaVersion", "id", "kind", "title", "pack", "units", "brief", "answer", "tally", "disclosure")
    version = root["schemaVersion"].integer(*limits.SCHEMA_VERSION)
    name, kind = root["id"].matching(ID), root["kind"].one_of(SOURCES)
    if kind == "fanout" and len(name) > limits.FANOUT_ID_LENGTH:
        root["id"].fail(
            f"may have at most {limits.FANOUT_ID_LENGTH} characters for a fanout, so that Nexus takes the run's id"
        )
    title = root["title"].text(limits.TITLE_LENGTH)
    pack = root["pack"].matching(ID) if root["pack"].given else None
    units, brief, answer = _units(root["units"], kind), _brief(root["brief"]), parse_contract(root["answer"])
    tally = parse_measures(root["tally"], answer, root["answer"]["fields"])
    disclosure = root["disclosure"].text(limits.DISCLOSURE_LENGTH)
    return Definition(version, name, kind, title, pack, units, brief, answer, tally, disclosure)


def _units(node: Node, kind: str) -> Units:
    node.keys("source", "idPrefix", "list")
    if not kind:
        return Units("", None)
    source = node["source"].one_of([SOURCES[kind]], f'"{SOURCES[kind]}" for a {kind}')
    listed = parse_jury_list(node["list"]) if kind == "jury" else ()
    if kind != "jury" and node["list"].given:
        node["list"].report("belongs to a jury", "remove it.")
    prefix = None
    if kind == "fanout" and node["idPrefix"].given:
        node["idPrefix"].report("does not apply to a fanout, whose units have ids", "remove it.")
    elif node["idPrefix"].given or kind == "panel" or (node["list"].sound and any("id" not in u for u in listed)):
        prefix = node["idPrefix"].matching(PREFIX)
    if node["list"].sound:
        ids = (str(card["id"]).lower() for card in jury_cards(listed, prefix or ""))
        node["list"].distinct(ids, "ids, in any case")
    return Units(source, prefix, listed)


def _brief(node: Node) -> Brief:
    node.keys("template", "context")
    template = node["template"].text(limits.PATH_LENGTH).replace("\\", "/").removeprefix("./")
    if template and (problem := portability_problem(template)):
        node["template"].fail(problem)
        template = ""
    names = tuple(name.matching(CONTEXT_NAME) for name in node["context"].items(*limits.CONTEXTS))
    node["context"].distinct(names, "names")
    return Brief(template, tuple(filter(None, names)))


# What a questionnaire may use that the first release does not know. A run's first event names those that it needs.


PLACED_QUESTIONS = "brief:questions"
FOLLOW_UP = "follow-up"

OF_DEFINITION: dict[str, Callable[[Definition], object]] = {
    "question:ask": lambda given: any(field.ask for field in given.answer.fields.values()),
    "question:shuffle": lambda given: any(field.shuffle for field in given.answer.fields.values()),
    "tally:measure": lambda given: given.tally.measure,
    "tally:base": lambda given: given.tally.base != "all",
    "tally:bands": lambda given: given.tally.bands,
    "tally:by-answer": lambda given: any("." in name for name in given.tally.group_by),
}
QUESTION_FEATURES = frozenset({*OF_DEFINITION, PLACED_QUESTIONS, FOLLOW_UP})
