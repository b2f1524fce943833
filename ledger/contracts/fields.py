"""The types of an answer's fields. A new type is one struct, here or beside this file, named in `Field`.

A struct's JSON is its entry in `definition.json` and in events, and its problems go on record: neither may change.
"""

from typing import Any, ClassVar, Self, get_args

import msgspec

from ledger.contracts import json_schema
from ledger.contracts.base_field import BaseField, OptionsField
from ledger.contracts.json_schema import NOT_BLANK, Schema
from ledger.contracts.limits import ASK_LENGTH, LARGEST_NUMBER, Span
from ledger.contracts.shape import ABSENT, Node
from ledger.contracts.survey_fields import ChoicesField, RankingField, ScaleField
from ledger.text import js


def _require_order(node: Node, low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high and not (node["min"].failed or node["max"].failed):
        node["min"].fail(f"may not be above max, {js.number_text(high)}")


class BooleanField(BaseField, frozen=True, tag="boolean"):
    measure = "rate"
    numeric = True

    def problem(self, value: Any) -> str | None:
        return None if isinstance(value, bool) else "must be true or false"

    def describe(self) -> str:
        return "true or false"

    def schema(self) -> Schema:
        return {"type": "boolean"}


class _BoundedField(BaseField, frozen=True, omit_defaults=True):
    """What integers and numbers share."""

    min: int | float | None = None
    max: int | float | None = None

    measure = "numbers"
    numeric = True
    noun: ClassVar[str]

    @classmethod
    def parse_bound(cls, node: Node) -> int | float:
        raise NotImplementedError

    @classmethod
    def parse(cls, node: Node) -> Self:
        low, high = (None if node[key].value is ABSENT else cls.parse_bound(node[key]) for key in ("min", "max"))
        _require_order(node, low, high)
        return cls(low, high)

    def problem(self, value: Any) -> str | None:
        if not js.is_number(value):
            return "must be a number"
        if self.min is not None and value < self.min:
            return f"is below {js.number_text(self.min)}"
        if self.max is not None and value > self.max:
            return f"is above {js.number_text(self.max)}"
        return None

    def describe(self) -> str:
        bounds = {"at least": self.min, "at most": self.max}
        given = [f"{words} {js.number_text(bound)}" for words, bound in bounds.items() if bound is not None]
        return ", ".join([self.noun, *given])

    def schema(self) -> Schema:
        keys = {"type": self.type, "minimum": self.min, "maximum": self.max}
        return {key: value for key, value in keys.items() if value is not None}


class IntegerField(_BoundedField, frozen=True, tag="integer"):
    noun = "an integer"
    BOUNDS: ClassVar[Span] = Span(-LARGEST_NUMBER, LARGEST_NUMBER)

    @classmethod
    def parse_bound(cls, node: Node) -> int:
        return node.integer(*cls.BOUNDS)

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        return {"min": json_schema.integer(*cls.BOUNDS), "max": json_schema.integer(*cls.BOUNDS)}

    def problem(self, value: Any) -> str | None:
        if js.is_number(value) and not js.is_whole(value):
            return "must be an integer"
        return super().problem(value)


class NumberField(_BoundedField, frozen=True, tag="number"):
    noun = "a number"

    @classmethod
    def parse_bound(cls, node: Node) -> int | float:
        return node.number()

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        return {"min": {"type": "number"}, "max": {"type": "number"}}


class StringField(BaseField, frozen=True, tag="string"):
    LENGTHS: ClassVar[Span] = Span(0, 20000)
    DEFAULT: ClassVar[Span] = Span(0, 4000)

    min: int = DEFAULT.least
    max: int = DEFAULT.most

    measure = "quotes"
    free_text = True

    @classmethod
    def parse(cls, node: Node) -> Self:
        low = node["min"].integer(*cls.LENGTHS, default=cls.DEFAULT.least)
        high = node["max"].integer(*cls.LENGTHS, default=cls.DEFAULT.most)
        _require_order(node, low, high)
        return cls(low, high)

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        length = json_schema.integer(*cls.LENGTHS)
        return {"min": {**length, "default": cls.DEFAULT.least}, "max": {**length, "default": cls.DEFAULT.most}}

    def problem(self, value: Any) -> str | None:
        if not isinstance(value, str):
            return "must be a string"
        if "\0" in value:
            return "contains a NUL character"
        if self.min and js.length(js.trim(value)) < self.min:
            return f"is shorter than {self.min}"
        if js.length(value) > self.max:
            return f"is longer than {self.max}"
        return None

    def describe(self) -> str:
        return f"a text of {self.min} to {self.max} characters"

    def schema(self) -> Schema:
        # An emoji is two of our characters and one of a schema's, so half the minimum may be enough.
        least = {"minLength": (self.min + 1) // 2, "pattern": NOT_BLANK} if self.min else {}
        description = f"{self.min} to {self.max} characters; an emoji counts as two."
        return json_schema.about(description, {"type": "string", **least, "maxLength": self.max})


class EnumField(OptionsField, frozen=True, tag="enum"):
    measure = "counts"

    def problem(self, value: Any) -> str | None:
        return None if value in self.values else f"must be one of {', '.join(self.values)}"

    def describe(self) -> str:
        return f"one of {', '.join(map(js.compact, self.values))}"

    def schema(self) -> Schema:
        return {"type": "string", "enum": list(self.values)}


class ListField(BaseField, frozen=True, tag="list"):
    COUNT: ClassVar[Span] = Span(0, 200)
    DEFAULT: ClassVar[int] = 50
    ITEM_LENGTH: ClassVar[int] = 1000

    max_items: int = DEFAULT

    free_text = True

    @classmethod
    def parse(cls, node: Node) -> Self:
        return cls(node["maxItems"].integer(*cls.COUNT, default=cls.DEFAULT))

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        return {"maxItems": {**json_schema.integer(*cls.COUNT), "default": cls.DEFAULT}}

    def problem(self, value: Any) -> str | None:
        if not isinstance(value, list):
            return "must be a list of strings"
        if len(value) > self.max_items:
            return f"has more than {self.max_items} items"
        if all(isinstance(item, str) and js.trim(item) and js.length(item) <= self.ITEM_LENGTH for item in value):
            return None
        return f"items must be nonempty strings of at most {self.ITEM_LENGTH} characters"

    def describe(self) -> str:
        return f"a list of at most {self.max_items} texts"

    def schema(self) -> Schema:
        return {"type": "array", "items": json_schema.text(self.ITEM_LENGTH), "maxItems": self.max_items}


Field = (
    BooleanField
    | IntegerField
    | NumberField
    | StringField
    | EnumField
    | ListField
    | ScaleField
    | ChoicesField
    | RankingField
)
TYPES: dict[str, type[Field]] = {struct.__struct_config__.tag: struct for struct in get_args(Field)}


def parse_field(node: Node) -> Field:
    """Where `node["type"]` fails, the result is a stand-in."""
    if not isinstance(node.value, dict):
        node.fail('must be an object such as {"type": "boolean"}')
    elif "type" not in node.value:
        node.keys("type", "ask", *dict.fromkeys(key for struct in TYPES.values() for key in struct.key_schemas()))
    struct = TYPES.get(node["type"].one_of(TYPES))
    if struct is None:
        return BooleanField()
    field = struct.parse(node.keys("type", "ask", *struct.key_schemas()))
    return msgspec.structs.replace(field, ask=node["ask"].text(ASK_LENGTH)) if node["ask"].given else field


def declaration_schema() -> Schema:
    """What `parse_field` takes."""
    cases, wording = [], json_schema.or_null(json_schema.text(ASK_LENGTH))
    ask = json_schema.about("The question, for the brief and as the heading of its result.", wording)
    for name, struct in TYPES.items():
        required = [key.encode_name for key in msgspec.structs.fields(struct) if key.required]
        keys = json_schema.object_with(required, type={}, ask=ask, **struct.key_schemas())
        cases.append(json_schema.when("type", name, keys))
    return {"type": "object", "properties": {"type": {"enum": list(TYPES)}}, "required": ["type"], "allOf": cases}
