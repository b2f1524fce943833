"""The types of field that a questionnaire adds: a point on a scale, several of a list, and a whole list in order."""

from typing import Any, ClassVar, Self

from msgspec import UNSET, UnsetType

from ledger.contracts import json_schema
from ledger.contracts.base_field import BaseField, OptionsField
from ledger.contracts.json_schema import Schema
from ledger.contracts.limits import Span
from ledger.contracts.shape import Node
from ledger.text import js


class ScaleField(BaseField, frozen=True, tag="scale"):
    BOUNDS: ClassVar[Span] = Span(-100, 100)
    MOST_POINTS: ClassVar[int] = BOUNDS.most - BOUNDS.least + 1
    LABEL_LENGTH: ClassVar[int] = 100

    min: int
    max: int
    labels: dict[str, str] | UnsetType = UNSET
    """By point, for those that have one."""

    measure = "scales"
    numeric = True

    @property
    def points(self) -> range:
        return range(self.min, self.max + 1)

    def label(self, point: int) -> str:
        return (self.labels or {}).get(str(point), "")

    @classmethod
    def parse(cls, node: Node) -> Self:
        low, high = node["min"].integer(*cls.BOUNDS), node["max"].integer(*cls.BOUNDS)
        if low >= high and not (node["min"].failed or node["max"].failed):
            node["min"].fail(f"must be below max, {high}")
        if not node["labels"].given or node["min"].failed or node["max"].failed:
            return cls(low, high)
        labels = cls._labels(node["labels"], [str(point) for point in range(low, high + 1)])
        return cls(low, high, {point: label.text(cls.LABEL_LENGTH) for point, label in labels.items()} or UNSET)

    @staticmethod
    def _labels(node: Node, points: list[str]) -> dict[str, Node]:
        if isinstance(node.value, dict):
            node.keys(*points)
            return {point: node[point] for point in points if point in node.value}
        if isinstance(node.value, list) and len(node.value) in (2, len(points)):
            labelled = [points[0], points[-1]] if len(node.value) == 2 else points
            return dict(zip(labelled, node.items(2, len(points)), strict=True))
        node.fail(
            f"must be a list of {len(points)} texts, one for each point; a list of 2, for the ends; "
            f'or an object such as {{"{points[0]}": "Never"}}'
        )
        return {}

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        bound, label = json_schema.integer(*cls.BOUNDS), json_schema.text(cls.LABEL_LENGTH)
        by_point = {"type": "object", "propertyNames": {"pattern": "^-?[0-9]+$"}, "additionalProperties": label}
        labels = {"anyOf": [json_schema.list_of(label, 2, cls.MOST_POINTS), json_schema.or_null(by_point)]}
        return {
            "min": bound,
            "max": bound,
            "labels": json_schema.about("For each point, the ends, or by point.", labels),
        }

    def problem(self, value: Any) -> str | None:
        fits = js.is_number(value) and js.is_whole(value) and self.min <= value <= self.max
        return None if fits else f"must be an integer from {self.min} to {self.max}"

    def describe(self) -> str:
        meanings = ", ".join(f"{point} is {js.compact(label)}" for point, label in (self.labels or {}).items())
        return f"an integer from {self.min} to {self.max}" + (f", where {meanings}" if meanings else "")

    def schema(self) -> Schema:
        return {"type": "integer", "minimum": self.min, "maximum": self.max, "enum": list(self.points)}


def _list_problem(values: tuple[str, ...], given: Any) -> str | None:
    if not isinstance(given, list) or not all(item in values for item in given):
        return f"must be a list with items from {', '.join(values)}"
    return "has an item twice" if len(set(given)) < len(given) else None


def _list_schema(values: tuple[str, ...], least: int, most: int) -> Schema:
    return json_schema.list_of({"type": "string", "enum": list(values)}, least, most, uniqueItems=True)


class ChoicesField(OptionsField, frozen=True, tag="choices"):
    min_items: int = 0
    max_items: int | None = None

    measure = "choices"

    @property
    def most(self) -> int:
        return self.max_items or len(self.values)

    @classmethod
    def parse(cls, node: Node) -> Self:
        options = super().parse(node)
        offered = len(options.values) or cls.COUNT.most
        most = node["maxItems"].integer(1, offered, default=offered)
        least = node["minItems"].integer(0, most, default=0)
        return cls(options.values, options.shuffle, least, None if most == offered else most)

    @classmethod
    def key_schemas(cls) -> dict[str, Schema]:
        least, most = json_schema.integer(0, cls.COUNT.most), json_schema.integer(*cls.COUNT)
        return {**super().key_schemas(), "minItems": {**least, "default": 0}, "maxItems": most}

    def problem(self, value: Any) -> str | None:
        if problem := _list_problem(self.values, value):
            return problem
        if len(value) < self.min_items:
            return f"has fewer than {self.min_items} items"
        return f"has more than {self.most} items" if len(value) > self.most else None

    def describe(self) -> str:
        size = self.most if self.min_items == self.most else f"{self.min_items} to {self.most}"
        return f"a list of {size} of these, none twice: {', '.join(map(js.compact, self.values))}"

    def schema(self) -> Schema:
        return _list_schema(self.values, self.min_items, self.most)


class RankingField(OptionsField, frozen=True, tag="ranking"):
    COUNT: ClassVar[Span] = Span(2, OptionsField.COUNT.most)

    measure = "rankings"

    def problem(self, value: Any) -> str | None:
        if problem := _list_problem(self.values, value):
            return problem
        unranked = [option for option in self.values if option not in value]
        return f"leaves out {', '.join(unranked)}" if unranked else None

    def describe(self) -> str:
        listed = ", ".join(map(js.compact, self.values))
        return f"a list of all {len(self.values)} of these, each once, ranked from first place to last: {listed}"

    def schema(self) -> Schema:
        return _list_schema(self.values, len(self.values), len(self.values))
