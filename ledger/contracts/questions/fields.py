"""The types of an answer's fields. Each is one struct, which parses, checks, describes, scores and summarises.

No other code asks what type a field has. To add one, write its struct, name it in `Field`, and give it a case in
`methods/checks/swarm-validate.cjs`. A struct's JSON is its entry in `definition.json` and in events, its description
is in briefs, and its problems go on record: none of them may change.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from math import fsum, inf
from typing import Annotated, Any, ClassVar, Literal, Self, cast, get_args

import msgspec
from msgspec import NODEFAULT, UNSET, Struct, UnsetType
from msgspec.structs import replace

from ledger.contracts.limits import LARGEST_NUMBER, Bounds
from ledger.contracts.shape import (
    COLUMN,
    LATER,
    NOT_BLANK,
    Form,
    Node,
    Pattern,
    Schema,
    integer,
    listed,
    matching,
    one_of,
    read,
    rule,
    text,
)
from ledger.text import js
from ledger.text.passages import has_words, stands_in

Measure = Literal["rate", "counts", "quotes", "numbers", "scales", "choices", "rankings"]
ALWAYS_COUNTED: tuple[Measure, ...] = ("scales", "choices", "rankings")
"""The sections of a tally that hold every field of theirs, whether or not the definition's `tally` names it."""
NUMERIC = "a boolean, a scale, an integer or a number"
Level = Literal["nominal", "ordinal", "interval"]
Cell = Literal["yes or no", "number", "option", "options"]

_PRESENTATION = ("ask", "shuffle", "labels", "best", "nps")
_BEST = Annotated[Annotated[str, one_of(("high", "low"))] | None, rule(about="The end that wins. The default is high.")]
_SOURCE = Pattern(
    rf"(?:(?:context|item)\.{COLUMN.regex}|context\.[a-z0-9_-]+|pair\.first|pair\.second)",
    "the text that is quoted: context.NAME, item.NAME, pair.first or pair.second, "
    'where a heading such as "Review text" is item.review_text',
)
_OF = Annotated[str, matching(_SOURCE, "The text that is quoted: context.NAME, item.NAME, pair.first or pair.second.")]


class Stat(Struct, frozen=True):
    """One number of a summary, with what a renderer needs to write it."""

    name: str
    value: float | None
    unit: Literal["count", "share", "amount"]


class OptionStats(Struct, frozen=True):
    """One option or point of a summary. Its last stat is the one to show where there is room for only one."""

    option: str
    label: str
    share: float
    """The length of its bar, from 0 to 1."""
    stats: tuple[Stat, ...]


class FieldSummary(Struct, frozen=True):
    """What one group said to one question."""

    count: int
    stats: tuple[Stat, ...] = ()
    """Of the question as a whole, such as its mean."""
    options: tuple[OptionStats, ...] = ()
    """In the order in which to show them."""


def _counted(option: str, label: str, times: float, among: float) -> OptionStats:
    share = times / among if among else None
    return OptionStats(option, label, share or 0, (Stat("answers", times, "count"), Stat("share", share, "share")))


class BaseField(Struct, frozen=True, kw_only=True, tag_field="type", rename="camel"):
    """What every type does, with the defaults of a question that has one closed answer."""

    ask: str | UnsetType = UNSET
    """The question's wording."""
    best: str | UnsetType = UNSET
    """Of a numeric field: "low" where less is better, or for a boolean, no."""

    measure: ClassVar[Measure | None] = None
    """The section of the tally that holds it."""
    free_text: ClassVar[bool] = False
    numeric: ClassVar[bool] = False
    """Each answer is one number, `score`, whose mean a comparison can test."""
    is_share: ClassVar[bool] = False
    """What is estimated is a share: of yes, or of each option."""
    finer: ClassVar[int] = 1
    """Of a share: how many answers of yes or no one of its answers can be worth."""
    level: ClassVar[Level] = "nominal"
    """How the distance between two answers is measured."""
    step: ClassVar[int] = 1
    """The least by which two scores can differ; 0 if there is none."""
    cell: ClassVar[Cell | None] = None
    """How a person writes an answer in a table. None if people's answers cannot correct it."""
    heading: ClassVar[str] = ""
    """What its results are called where the question has no wording."""
    note: ClassVar[str] = ""
    """What a reader must know to read its summary."""
    picks: ClassVar[str] = ""
    """Which part of an answer `picked` gives, where that is not the whole of it."""
    compares: ClassVar[bool] = False
    """It is answered by a text's place in a pair, so it means nothing until that is turned into a system."""
    has_option_columns: ClassVar[bool] = False
    """An export has a column for each of its values, filled by `option_cell`."""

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

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a score can be. Either may be infinite."""
        return 0, 1

    @property
    def categories(self) -> tuple[str, ...]:
        """Every group that an answer can put its unit in. Empty for an open number or a free text."""
        return self.values

    @property
    def point_labels(self) -> dict[str, str]:
        """The words that stand for some of its categories."""
        return {}

    @property
    def is_quantity(self) -> bool:
        """Its answers are numbers, and not yes or no."""
        return self.numeric and not self.is_share

    @property
    def low_wins(self) -> bool:
        return self.best == "low"

    @property
    def best_end(self) -> str:
        """Of a numeric field, as a sentence with no full stop: `Lower is better (1 is "Very easy")`."""
        end = self.point_labels and self.categories[0 if self.low_wins else -1]
        label = f" ({end} is {js.compact(self.point_labels[end])})" if end and end in self.point_labels else ""
        return f"{'Lower' if self.low_wins else 'Higher'} is better{label}"

    @property
    def top_two(self) -> tuple[int, ...]:
        """The two best points of a scale."""
        return ()

    @property
    def has_nps(self) -> bool:
        """Its result includes the net promoter score."""
        return False

    @classmethod
    def written(cls) -> dict[str, Any]:
        """For each of its own struct fields, the annotation of what a definition may write there."""
        return {}

    def checked(self, node: Node) -> Self:
        """Report what is wrong between its keys, and read those that `written` leaves for later."""
        return self

    def terms(self) -> dict[str, Any]:
        """Its JSON, equal for two fields that take the same answers."""
        terms = {key: value for key, value in msgspec.to_builtins(self).items() if key not in _PRESENTATION}
        if self.values:
            terms["values"] = tuple(sorted(self.values))
        return terms

    def describe(self) -> str:
        """What an agent is told to give."""
        raise NotImplementedError

    def schema(self) -> Schema:
        """The JSON Schema of an answer's value. It takes every value that has no problem."""
        raise NotImplementedError

    def what_to_write(self) -> str:
        """What a person is told to put in a cell."""
        return self.describe()

    def problem(self, value: Any) -> str | None:
        """The first thing wrong with an answer's value."""
        raise NotImplementedError

    @property
    def source(self) -> str | None:
        """Of a quotation: the placeholder of the text in which it must stand."""
        return None

    def misquoted(self, value: Any, text: str) -> str | None:
        """Of a quotation that has no other problem: why it is none of that text."""
        raise NotImplementedError

    def holding(self, text: str) -> Any:
        """Of a free text: an answer that holds only this text, as an erased one does."""
        return text

    def picked(self, value: Any) -> Sequence[str]:
        """The categories that this answer puts its unit in."""
        return (js.as_text(value),)

    def score(self, value: Any) -> float:
        """Of a numeric field: the answer as the number that is averaged, with yes as 1 and no as 0."""
        return float(value)

    def shares(self, value: Any) -> dict[str, float]:
        """For each category, 1 if this answer picked it and else 0: the numbers whose means are its shares."""
        picked = self.picked(value)
        return {category: float(category in picked) for category in self.categories}

    def comparable(self, value: Any) -> Hashable:
        """The answer in a form that is equal for two who said the same."""
        return tuple(value) if isinstance(value, list) else value

    def consensus(self, values: Sequence[Any]) -> Any:
        """What jurors said together: their mean, or their most frequent answer. None for a tie, or no answer."""
        if self.is_quantity and values:
            return js.rounded(fsum(value / len(values) for value in values), 4)
        top = Counter(map(self.comparable, values)).most_common(2)
        return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None

    def shown(self, value: Any) -> str:
        """The answer, for a reader."""
        if isinstance(value, list | tuple):
            return str(value[0]) if len(value) == 1 else "".join(f"\n• {item}" for item in value)
        return js.as_text(value)

    def option_cell(self, value: Any, option: str) -> int:
        """What an export writes in that option's column."""
        return option in self.picked(value)

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        """Of a closed field: from its entry in `tally.json`, under `all` or under one group."""
        raise NotImplementedError


def _require_order(node: Node, low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low > high and not (node["min"].failed or node["max"].failed):
        node["min"].fail(f"may not be above max, {js.number_text(high)}")


class BooleanField(BaseField, frozen=True, tag="boolean"):
    measure = "rate"
    numeric = True
    is_share = True
    cell = "yes or no"
    heading = "Rate"

    @property
    def categories(self) -> tuple[str, ...]:
        return "true", "false"

    @property
    def best_end(self) -> str:
        return f"{'No' if self.low_wins else 'Yes'} is better"

    def describe(self) -> str:
        return "true or false"

    def schema(self) -> Schema:
        return {"type": "boolean"}

    def what_to_write(self) -> str:
        return "yes or no"

    def problem(self, value: Any) -> str | None:
        return None if isinstance(value, bool) else "must be true or false"

    def shown(self, value: Any) -> str:
        return "yes" if value else "no"

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        stats = Stat("yes", tallied["yes"], "count"), Stat("rate", tallied["rate"], "share")
        return FieldSummary(tallied["of"], stats)


class _BoundedField(BaseField, frozen=True, omit_defaults=True):
    """What integers and numbers share."""

    min: int | float | None = None
    max: int | float | None = None

    measure = "numbers"
    numeric = True
    level = "interval"
    cell = "number"
    heading = "Numbers"
    noun: ClassVar[str]

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    def checked(self, node: Node) -> Self:
        _require_order(node, self.min, self.max)
        return self

    def describe(self) -> str:
        bounds = {"at least": self.min, "at most": self.max}
        given = [f"{words} {js.number_text(bound)}" for words, bound in bounds.items() if bound is not None]
        return ", ".join([self.noun, *given])

    def schema(self) -> Schema:
        keys = {"type": self.type, "minimum": self.min, "maximum": self.max}
        return {key: value for key, value in keys.items() if value is not None}

    def problem(self, value: Any) -> str | None:
        if not js.is_number(value):
            return "must be a number"
        if self.min is not None and value < self.min:
            return f"is below {js.number_text(self.min)}"
        if self.max is not None and value > self.max:
            return f"is above {js.number_text(self.max)}"
        return None

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        stats = (Stat(name, tallied[name], "amount") for name in ("median", "mean", "min", "max"))
        return FieldSummary(tallied["count"], tuple(stats))


class IntegerField(_BoundedField, frozen=True, tag="integer"):
    noun = "an integer"

    @classmethod
    def written(cls) -> dict[str, Any]:
        return dict.fromkeys(("min", "max"), Annotated[int, integer(-LARGEST_NUMBER, LARGEST_NUMBER)])

    def problem(self, value: Any) -> str | None:
        if js.is_number(value) and not js.is_whole(value):
            return "must be an integer"
        return super().problem(value)


class NumberField(_BoundedField, frozen=True, tag="number"):
    noun = "a number"
    step = 0

    @classmethod
    def written(cls) -> dict[str, Any]:
        return {"min": float, "max": float}


class StringField(BaseField, frozen=True, tag="string"):
    min: int = 0
    max: int = 4000

    measure = "quotes"
    heading = "Quotes"
    free_text = True

    @classmethod
    def written(cls) -> dict[str, Any]:
        return dict.fromkeys(("min", "max"), Annotated[int, integer(0, 20000)])

    def checked(self, node: Node) -> Self:
        _require_order(node, self.min, self.max)
        return self

    def describe(self) -> str:
        return f"a text of {self.min} to {self.max} characters"

    def schema(self) -> Schema:
        # An emoji is two of our characters and one of a schema's, so half the minimum may be enough.
        least = {"minLength": (self.min + 1) // 2, "pattern": NOT_BLANK} if self.min else {}
        description = f"{self.min} to {self.max} characters; an emoji counts as two."
        return {"description": description, "type": "string", **least, "maxLength": self.max}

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


def _named(source: str) -> str:
    group, _, name = source.partition(".")
    return {"context": f'the text "{name}"', "item": f'the item\'s "{name}"', "pair": f"the {name} text"}[group]


def _copied(source: str) -> str:
    return f"copied word for word from {_named(source)}, with nothing left out and no quotation marks added"


def _misquoted(passage: str, text: str, source: str) -> str | None:
    """The problem goes on record, so it does not repeat the passage."""
    if not has_words(passage):
        return "quotes no words"
    return None if stands_in(passage, text) else f"does not stand in {_named(source)}: copy one passage word for word"


class QuoteField(StringField, frozen=True, kw_only=True, tag="quote"):
    min: int = 1
    of: str

    @property
    def source(self) -> str:
        return self.of

    @classmethod
    def written(cls) -> dict[str, Any]:
        return {"of": _OF} | dict.fromkeys(("min", "max"), Annotated[int, integer(1, 20000)])

    def describe(self) -> str:
        return f"one passage of {self.min} to {self.max} characters, {_copied(self.of)}"

    def misquoted(self, value: Any, text: str) -> str | None:
        return _misquoted(value, text, self.of)


class ListField(BaseField, frozen=True, tag="list"):
    ITEM_LENGTH: ClassVar[int] = 1000

    max_items: int = 50
    of: str | UnsetType = UNSET
    """Makes it a list of quotations."""

    free_text = True

    @property
    def source(self) -> str | None:
        return self.of or None

    def misquoted(self, value: Any, text: str) -> str | None:
        found = ((at, _misquoted(item, text, self.of or "")) for at, item in enumerate(value, 1))
        return next((f"item {at} {problem}" for at, problem in found if problem), None)

    @classmethod
    def written(cls) -> dict[str, Any]:
        return {"max_items": Annotated[int, integer(0, 200)], "of": _OF}

    def describe(self) -> str:
        return f"a list of at most {self.max_items} " + (f"passages, each {_copied(self.of)}" if self.of else "texts")

    def schema(self) -> Schema:
        item = {"type": "string", "maxLength": self.ITEM_LENGTH, "pattern": NOT_BLANK}
        return {"type": "array", "items": item, "maxItems": self.max_items}

    def problem(self, value: Any) -> str | None:
        if not isinstance(value, list):
            return "must be a list of strings"
        if len(value) > self.max_items:
            return f"has more than {self.max_items} items"
        if all(isinstance(item, str) and js.trim(item) and js.length(item) <= self.ITEM_LENGTH for item in value):
            return None
        return f"items must be nonempty strings of at most {self.ITEM_LENGTH} characters"

    def holding(self, text: str) -> Any:
        return [text]


class ScaleField(BaseField, frozen=True, tag="scale"):
    BOUNDS: ClassVar[Bounds] = Bounds(-100, 100)
    LABEL_LENGTH: ClassVar[int] = 100

    min: int
    max: int
    labels: dict[str, str] | UnsetType = UNSET
    """By point, for those that have one."""
    nps: bool | UnsetType = UNSET

    measure = "scales"
    numeric = True
    level = "ordinal"
    cell = "number"
    heading = "Scale"

    @property
    def points(self) -> range:
        return range(self.min, self.max + 1)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.min, self.max

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(map(str, self.points))

    @property
    def point_labels(self) -> dict[str, str]:
        return self.labels or {}

    @property
    def top_two(self) -> tuple[int, ...]:
        return tuple(self.points[:2] if self.low_wins else self.points[-2:])

    @property
    def has_nps(self) -> bool:
        return self.nps is True

    @classmethod
    def written(cls) -> dict[str, Any]:
        point, label = Annotated[int, integer(*cls.BOUNDS)], text(cls.LABEL_LENGTH)
        in_order = Annotated[tuple[Annotated[str, label], ...], listed(2, cls.BOUNDS.most - cls.BOUNDS.least + 1)]
        by_point = Annotated[dict[str, Annotated[str, label]], rule(propertyNames={"pattern": "^-?[0-9]+$"})]
        labels = Annotated[in_order | by_point | None, rule(about="For each point, the ends, or by point."), LATER]
        nps = Annotated[bool | None, rule(about="Also give the net promoter score, of a scale from 0 to 10.")]
        return {"min": point, "max": point, "labels": labels, "nps": nps}

    def checked(self, node: Node) -> Self:
        low, high = self.min, self.max
        if low >= high and not (node["min"].failed or node["max"].failed):
            node["min"].fail(f"must be below max, {high}")
        if self.nps and ((low, high) != (0, 10) or self.low_wins):
            node["nps"].report("needs a scale from 0 to 10 on which 10 is best", "change the scale, or remove it.")
        if not node["labels"].given or node["min"].failed or node["max"].failed:
            return self
        labels = self._labels(node["labels"], self.categories)
        return replace(self, labels={point: label.text(self.LABEL_LENGTH) for point, label in labels.items()} or UNSET)

    @staticmethod
    def _labels(node: Node, points: Sequence[str]) -> dict[str, Node]:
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

    def describe(self) -> str:
        meanings = ", ".join(f"{point} is {js.compact(label)}" for point, label in (self.labels or {}).items())
        return f"an integer from {self.min} to {self.max}" + (f", where {meanings}" if meanings else "")

    def schema(self) -> Schema:
        return {"type": "integer", "minimum": self.min, "maximum": self.max, "enum": list(self.points)}

    def problem(self, value: Any) -> str | None:
        fits = js.is_number(value) and js.is_whole(value) and self.min <= value <= self.max
        return None if fits else f"must be an integer from {self.min} to {self.max}"

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        count, times = tallied["count"], tallied["distribution"]
        stats = Stat("mean", tallied["mean"], "amount"), Stat("top two", tallied["topTwo"]["rate"], "share")
        labels = {point: f"{point} {self.point_labels.get(point, '')}".rstrip() for point in self.categories}
        return FieldSummary(count, stats, tuple(_counted(p, label, times[p], count) for p, label in labels.items()))


class OptionsField(BaseField, frozen=True, omit_defaults=True):
    """What the types share that are answered from a list of texts."""

    COUNT: ClassVar[Bounds] = Bounds(1, 50)

    values: tuple[str, ...]
    shuffle: bool = False

    is_share = True

    @classmethod
    def written(cls) -> dict[str, Any]:
        return {
            "values": Annotated[tuple[Annotated[str, text(100)], ...], listed(*cls.COUNT, distinct="texts")],
            "shuffle": Annotated[bool | None, rule(about="Show each unit the values in an order of its own.")],
        }


class EnumField(OptionsField, frozen=True, tag="enum"):
    measure = "counts"
    cell = "option"
    heading = "Counts"

    def describe(self) -> str:
        return f"one of {', '.join(map(js.compact, self.values))}"

    def schema(self) -> Schema:
        return {"type": "string", "enum": list(self.values)}

    def problem(self, value: Any) -> str | None:
        return None if value in self.values else f"must be one of {', '.join(self.values)}"

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        count = round(sum(tallied.values()))
        return FieldSummary(count, options=tuple(_counted(v, v, times, count) for v, times in tallied.items()))


class PreferenceField(EnumField, frozen=True, tag="preference"):
    values: tuple[str, ...] = ("first", "second", "tie")

    compares = True
    heading = "Preference"

    @classmethod
    def written(cls) -> dict[str, Any]:
        return {}

    def what_to_write(self) -> str:
        return "first, second or tie"


def _list_problem(values: tuple[str, ...], given: Any) -> str | None:
    if not isinstance(given, list) or not all(item in values for item in given):
        return f"must be a list with items from {', '.join(values)}"
    return "has an item twice" if len(set(given)) < len(given) else None


def _list_schema(values: tuple[str, ...], least: int, most: int) -> Schema:
    item = {"type": "string", "enum": list(values)}
    return {"type": "array", "items": item, "minItems": least, "maxItems": most, "uniqueItems": True}


class ChoicesField(OptionsField, frozen=True, tag="choices"):
    min_items: int = 0
    max_items: int | None = None

    measure = "choices"
    cell = "options"
    heading = "Choices"
    note = "A unit may choose several."
    has_option_columns = True

    @property
    def most(self) -> int:
        return self.max_items or len(self.values)

    @classmethod
    def written(cls) -> dict[str, Any]:
        least, most = (Annotated[int, integer(low, cls.COUNT.most), LATER] for low in (0, 1))
        return super().written() | {"min_items": least, "max_items": most}

    def checked(self, node: Node) -> Self:
        offered = len(self.values) or self.COUNT.most
        most = node["maxItems"].integer(1, offered, default=offered)
        least = node["minItems"].integer(0, most, default=0)
        return replace(self, min_items=least, max_items=None if most == offered else most)

    def describe(self) -> str:
        size = self.most if self.min_items == self.most else f"{self.min_items} to {self.most}"
        return f"a list of {size} of these, none twice: {', '.join(map(js.compact, self.values))}"

    def schema(self) -> Schema:
        return _list_schema(self.values, self.min_items, self.most)

    def what_to_write(self) -> str:
        return f"{self.describe()}; with ; between them" + ("" if self.min_items else ', or "none"')

    def problem(self, value: Any) -> str | None:
        if problem := _list_problem(self.values, value):
            return problem
        if len(value) < self.min_items:
            return f"has fewer than {self.min_items} items"
        return f"has more than {self.most} items" if len(value) > self.most else None

    def picked(self, value: Any) -> Sequence[str]:
        return tuple(value)

    def comparable(self, value: Any) -> Hashable:
        return tuple(option for option in self.values if option in value)

    def consensus(self, values: Sequence[Any]) -> Any:
        """The options that more than half chose."""
        return [o for o in self.values if 2 * sum(o in chosen for chosen in values) > len(values)] if values else None

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        options = []
        for value, found in sorted(tallied["options"].items(), key=lambda option: -option[1]["chosen"]):
            stats = Stat("chosen by", found["chosen"], "count"), Stat("share", found["share"], "share")
            options.append(OptionStats(value, value, found["share"] or 0, stats))
        return FieldSummary(tallied["count"], options=tuple(options))


class RankingField(OptionsField, frozen=True, tag="ranking"):
    COUNT: ClassVar[Bounds] = Bounds(2, OptionsField.COUNT.most)

    measure = "rankings"
    heading = "Ranking"
    note = "Rank 1 is the best; groups show mean ranks."
    picks = "first place"
    has_option_columns = True

    def describe(self) -> str:
        listed = ", ".join(map(js.compact, self.values))
        return f"a list of all {len(self.values)} of these, each once, ranked from first place to last: {listed}"

    def schema(self) -> Schema:
        return _list_schema(self.values, len(self.values), len(self.values))

    def problem(self, value: Any) -> str | None:
        if problem := _list_problem(self.values, value):
            return problem
        unranked = [option for option in self.values if option not in value]
        return f"leaves out {', '.join(unranked)}" if unranked else None

    def picked(self, value: Any) -> Sequence[str]:
        return tuple(value[:1])

    def shown(self, value: Any) -> str:
        return "".join(f"\n{rank}. {option}" for rank, option in enumerate(value, 1))

    def option_cell(self, value: Any, option: str) -> int:
        return int(value.index(option)) + 1

    def summary(self, tallied: Mapping[str, Any]) -> FieldSummary:
        options = []
        for value, found in sorted(tallied["options"].items(), key=lambda option: option[1]["meanRank"] or 0):
            stats = Stat("first place", found["firstShare"], "share"), Stat("mean rank", found["meanRank"], "amount")
            options.append(OptionStats(value, value, found["firstShare"] or 0, stats))
        return FieldSummary(tallied["count"], options=tuple(options))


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
    | PreferenceField
    | QuoteField
)
TYPES: dict[str, type[Field]] = {struct.__struct_config__.tag: struct for struct in get_args(Field)}


@cache
def form_of(struct: type[Field]) -> type[Form]:
    """A field of that type as a definition declares it."""
    ask = Annotated[str | None, text(1000, "The question, for the brief and as the heading of its result.")]
    defaults = {one.name: UNSET if one.default is None else one.default for one in msgspec.structs.fields(struct)}
    written = {"ask": ask} | struct.written() | ({"best": _BEST} if struct.numeric else {})
    keys = [(name, kind, defaults.get(name, NODEFAULT)) for name, kind in written.items()]
    tag = struct.__struct_config__.tag
    form = msgspec.defstruct(f"{tag}Form", keys, bases=(Form,), kw_only=True, tag_field="type", tag=tag)
    return cast("type[Form]", form)


def parse_field(node: Node) -> Field:
    """From its entry in a definition. Where the type is unknown, the result is a stand-in."""
    if not isinstance(node.value, dict):
        node.fail('must be an object such as {"type": "boolean"}')
    elif "type" not in node.value:
        keys = (key for struct in TYPES.values() for key in form_of(struct).__struct_encode_fields__)
        node.keys("type", *dict.fromkeys(keys))
    struct = TYPES.get(node["type"].one_of(TYPES))
    if struct is None:
        return BooleanField()
    given = msgspec.structs.asdict(read(node, form_of(struct)))
    return struct(**{name: value for name, value in given.items() if value is not UNSET}).checked(node)
