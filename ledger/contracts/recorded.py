"""The inputs as events hold them, once they are parsed: a definition, cards, a chain's steps, an issue, the settings.

Opening a ledger loads these and the answer contract, and no parser. Their JSON is on record, so it never changes.
"""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.questions.answer import Contract
from ledger.contracts.shape import Pattern

SOURCES = {"panel": "profile", "jury": "list", "fanout": "input"}
"""For each kind of swarm, where its units come from."""
PROGRAMS = ("claude", "pi", "codex", "llm", "command")
"""The agents that are programs. Each has a module of its name in `ledger.agents.programs`."""
ENDPOINTS = ("openai", "anthropic")
"""The agents that are a model behind a server. Each has a module of its name in `ledger.agents.endpoints`."""
AGENTS = (*PROGRAMS, *ENDPOINTS)
BASES = ("all", "answered")
CONTEXT_NAME = Pattern("[a-z][a-z0-9_-]{0,31}", "a lower-case letter, then up to 31 of a-z, 0-9, _ and -")
MAX_UNITS = limits.LISTED_UNITS.most
UNIT_ID = Pattern("[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "up to 64 letters, digits, - and _, not starting with - or _")

CardValue = str | bool | int | float | list[str]
Card = dict[str, CardValue]


def scope_of(card: Card) -> list[str]:
    scope = card.get("scope")
    return scope if isinstance(scope, list) else []


class Units(Struct, frozen=True, omit_defaults=True, rename="camel"):
    source: str
    id_prefix: str | None
    listed: tuple[Card, ...] = msgspec.field(default=(), name="list")


class Brief(Struct, frozen=True):
    template: str
    context: tuple[str, ...]


class Measures(Struct, frozen=True, omit_defaults=True, rename="camel"):
    rate: str | None
    group_by: tuple[str, ...]
    counts: tuple[str, ...]
    quotes: dict[str, int]
    numbers: tuple[str, ...]
    measure: tuple[str, ...] = ()
    """The fields that a comparison tests, where the definition names them."""
    base: str = "all"
    """Of a rate: every valid answer, or only those that `answered` the question."""
    bands: dict[str, tuple[int | float, ...]] = {}
    """For a number in `group_by`: where each band after the first starts."""


def tested_fields(measures: Measures, contract: Contract) -> tuple[str, ...]:
    """Those named; else the rate and the scales; else the numbers. The first is the one that a result leads with."""
    scales = [name for name, field in contract.fields.items() if field.measure == "scales"]
    return measures.measure or tuple(filter(None, [measures.rate, *scales])) or measures.numbers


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


# What a questionnaire may use that the first release does not know. A run's first event names those that it needs.
PLACED_QUESTIONS = "brief:questions"
FOLLOW_UP = "follow-up"

OF_DEFINITION: dict[str, Callable[[Definition], object]] = {
    "question:ask": lambda given: any(field.ask for field in given.answer.fields.values()),
    "question:shuffle": lambda given: any(field.shuffle for field in given.answer.fields.values()),
    "question:of": lambda given: given.answer.quoted,
    "question:best": lambda given: any(field.best for field in given.answer.fields.values()),
    "question:nps": lambda given: any(field.has_nps for field in given.answer.fields.values()),
    "tally:measure": lambda given: given.tally.measure,
    "tally:base": lambda given: given.tally.base != "all",
    "tally:bands": lambda given: given.tally.bands,
    "tally:by-answer": lambda given: any("." in name for name in given.tally.group_by),
}
QUESTION_FEATURES = frozenset({*OF_DEFINITION, PLACED_QUESTIONS, FOLLOW_UP})


class Step(Struct, frozen=True, omit_defaults=True):
    """A step with its agent resolved. `role` is the agent's name in the chain file."""

    role: str
    system: str
    tools: tuple[str, ...]
    prompt: str
    gate: str | None
    program: str | None = None
    model: str | None = None
    """Where the file names no program or no model, that of the command line is used."""
    thinking: str | None = None
    retries: int = 0
    """How often a failed gate sends the step back."""
    pause: bool = False
    """After the step and its gate, a person must approve."""


class Issue(Struct, frozen=True):
    id: str
    title: str
    criteria: str
    rules: str

    @property
    def branch(self) -> str:
        return f"fix/issue-{self.id}"


class Settings(Struct, frozen=True, rename="camel"):
    budget: int = 26
    wave: int = 10
    media_credits: str = "ask"
