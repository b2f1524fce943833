"""What every type of an answer's field does. The types are in `fields` and `survey_fields`."""

from typing import Any, ClassVar, Literal, Self

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ledger.contracts import json_schema
from ledger.contracts.json_schema import Schema
from ledger.contracts.limits import Span
from ledger.contracts.shape import Node

Measure = Literal["rate", "counts", "quotes", "numbers", "scales", "choices", "rankings"]

_PRESENTATION = ("ask", "shuffle", "labels")


class BaseField(Struct, frozen=True, kw_only=True, tag_field="type", rename="camel"):
    """Its struct fields are the keys that a definition may give it."""

    ask: str | UnsetType = UNSET
    """The question's wording."""

    measure: ClassVar[Measure | None] = None
    """The section of the tally that holds it."""
    free_text: ClassVar[bool] = False
    numeric: ClassVar[bool] = False
    """Its answers have a mean, which a comparison can test."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def values(self) -> tuple[str, ...]:
        """The texts that an answer chooses among."""
        return ()

    @property
    def shuffle(self) -> bool:
        """Each unit is shown the values in an order of its own."""
        return False

    @classmethod
    def parse(cls, node: Node) -> Self:
        """From its entry in a definition."""
        return cls()

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        """What `parse` takes, by key."""
        return {}

    def problem(self, value: Any) -> str | None:
        """The first thing wrong with an answer's value."""
        raise NotImplementedError

    def describe(self) -> str:
        """What an agent is told to give."""
        raise NotImplementedError

    def schema(self) -> Schema:
        """Takes every value that has no problem."""
        raise NotImplementedError

    def terms(self) -> dict[str, Any]:
        """Its JSON, equal for two fields that take the same answers."""
        terms = {key: value for key, value in msgspec.to_builtins(self).items() if key not in _PRESENTATION}
        if self.values:
            terms["values"] = tuple(sorted(self.values))
        return terms


class OptionsField(BaseField, frozen=True, omit_defaults=True):
    """What the types share that are answered from a list of texts."""

    COUNT: ClassVar[Span] = Span(1, 50)
    VALUE_LENGTH: ClassVar[int] = 100

    values: tuple[str, ...]
    shuffle: bool = False

    @classmethod
    def parse(cls, node: Node) -> Self:
        values = tuple(value.text(cls.VALUE_LENGTH) for value in node["values"].items(*cls.COUNT))
        node["values"].distinct(values, "texts")
        if node["shuffle"].given and not isinstance(node["shuffle"].value, bool):
            node["shuffle"].fail("must be true or false")
        return cls(values, node["shuffle"].value is True)

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        return {
            "values": json_schema.list_of(json_schema.text(cls.VALUE_LENGTH), *cls.COUNT, uniqueItems=True),
            "shuffle": json_schema.about(
                "Show each unit the values in an order of its own.", json_schema.or_null({"type": "boolean"})
            ),
        }
