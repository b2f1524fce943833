"""Read a JSON input and note every problem with its file and place, instead of stopping at the first.

A `Form` is a struct that declares an object as people write it, with the limits of each key in its annotation.
`read` checks a file against those annotations, and `json_schema` turns the same ones into a schema for editors.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Annotated, Any, Final, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from ledger.contracts import limits
from ledger.text import js
from ledger.text.encoding import NotText, decode
from ledger.text.escaping import nearest, suggest

ABSENT: Final = object()
MOST_UNKNOWN = 20
"""Past so many unknown keys or placeholders it is the wrong file, and each suggestion takes time."""
MOST_PROBLEMS = 5000
"""A list of units is walked no further."""


class Pattern(Struct, frozen=True):
    regex: str
    rule: str

    def fits(self, value: object) -> bool:
        return isinstance(value, str) and re.fullmatch(self.regex, value) is not None


NAME = Pattern("[a-z][a-z0-9_]{0,31}", "a name: a lower-case letter, then up to 31 of a-z, 0-9 and _")
COLUMN = Pattern(
    r"[^\x00-\x40\x5b-\x60\x7b-\xbf\u2000-\u2bff][^\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\xbf\u2000-\u2bff]{0,199}",
    "a name: a letter, then up to 199 letters, digits and _",
)
"""How a placeholder or a group names a table's column, in any script."""


class Source(Struct, frozen=True):
    """An input file: what messages call it, where it was, and its bytes."""

    label: str
    path: str
    data: bytes


def source_text(source: Source, problems: list[str]) -> str | None:
    try:
        text = decode(source.data)
    except NotText as error:
        problems.append(f"{source.label} is not UTF-8 or UTF-16 text: {source.path}: {error}.")
        return None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        problems.append(f"{source.label} holds a NUL character: {source.path}, line {line}. Save it as UTF-8 text.")
        return None
    if "\x1b$" in text and re.search(r"\x1b\$[@AB()]", text):  # The one legacy family whose bytes pass for UTF-8.
        problems.append(f"{source.label} is not UTF-8 or UTF-16 text: {source.path}: it is ISO-2022; save it as UTF-8.")
        return None
    return text


class Node:
    """A value at a place. A check that fails adds a problem and returns a stand-in, so that the walk goes on.

    A node reports once, and what lies under a failed node is silent: one slip makes one message.
    """

    __slots__ = ("_members", "_parent", "_reported", "failed", "parts", "place", "problems", "source", "value")

    def __init__(self, value: Any, source: Source, problems: list[str], place: str = "", failed: bool = False) -> None:
        self.value, self.source, self.problems, self.place, self.failed = value, source, problems, place, failed
        self._members: dict[str, Node] = {}
        self._parent: Node | None = None
        self._reported = False
        self.parts: Sequence[Node] = ()
        """A list's items, once `items` has walked it."""

    def __getitem__(self, key: str) -> "Node":
        if key not in self._members:
            value = self.value.get(key, ABSENT) if isinstance(self.value, dict) else ABSENT
            joint = ", column " if self.place.startswith("line ") else "."  # A table's row is placed by its line.
            self._members[key] = self.child(value, f"{self.place}{joint}{key}" if self.place else key)
        return self._members[key]

    def child(self, value: object, place: str) -> "Node":
        node = Node(value, self.source, self.problems, place, self.failed)
        node._parent = self
        return node

    @property
    def sound(self) -> bool:
        """No problem so far, here or below. A rule that spans two places is only worth checking between sound ones."""
        return not (self.failed or self._reported)

    @property
    def given(self) -> bool:
        return self.value is not ABSENT and self.value is not None

    def report(self, rule: str, detail: str) -> None:
        """Add `LABEL PLACE RULE. In FILE, DETAIL`."""
        if not self.failed:
            subject = f"{self.source.label} {self.place}".strip()
            self.problems.append(f"{subject} {rule}. In {self.source.path}, {detail}")
            node: Node | None = self
            while node:
                node._reported, node = True, node._parent

    def fail(self, rule: str, advice: str = "") -> None:
        self.report(rule, f"it is {_shown(self.value)}. {advice}".strip())
        self.failed = True

    def keys(self, *known: str) -> "Node":
        """An object with no other keys than these."""
        if not isinstance(self.value, dict):
            self.fail("must be an object")
            return self
        unknown = (key for key in self.value if key not in known and (self.place or key != "$schema"))
        for key in islice(unknown, MOST_UNKNOWN):
            self.report(f"has an unknown key {_shown(key)}", f"remove or rename it. {suggest(key, known)}")
            if (meant := nearest(key, known)) and meant not in self.value:
                self[meant].failed = True  # That it is absent is the same slip.
        return self

    def entries(self, most: int, names: Pattern | None = NAME) -> dict[str, "Node"]:
        """An object whose keys the user chooses. Absent, it is empty."""
        if self.value is ABSENT:
            return {}
        if not isinstance(self.value, dict) or len(self.value) > most:
            self.fail(f"must be an object of at most {most} keys")
            return {}
        for key in self.value:
            if names and not names.fits(key):
                self.report(f"has a key that is not {names.rule}", f"rename {_shown(key)}.")
                self[key].failed = True
                if (lower := key.strip().lower()) not in self.value:
                    self[lower].failed = True  # Where "Scope" stands, "scope" is not also absent.
        return {key: self[key] for key in self.value}

    def items(self, least: int, most: int) -> list["Node"]:
        if self.value is ABSENT and least == 0:
            return []
        if not isinstance(self.value, list) or not least <= len(self.value) <= most:
            self.fail(f"must be a list of {least} to {most} items")
            return []
        self.parts = parts = [self.child(value, f"{self.place}[{index}]") for index, value in enumerate(self.value)]
        return parts

    def text(self, most: int) -> str:
        value = self.value
        if isinstance(value, str) and js.trim(value) and "\0" not in value and js.length(value) <= most:
            return value
        self.fail(f"must be a text of at most {most} characters, not blank and with no NUL")
        return ""

    def matching(self, pattern: Pattern) -> str:
        if pattern.fits(self.value):
            return str(self.value)
        self.fail(f"must be {pattern.rule}")
        return ""

    def one_of(self, known: Collection[str], what: str = "") -> str:
        if isinstance(self.value, str) and self.value in known:
            return self.value
        advice = suggest(self.value, known) if isinstance(self.value, str) else ""
        self.fail(f"must be {what or 'one of ' + ', '.join(known)}", advice)
        return ""

    def naming(self, known: Collection[str], what: str, declared: "Node") -> str:
        """One of the keys of `declared`. Where a slip there hides what they are, any text passes."""
        hidden = declared.failed or (isinstance(declared.value, dict) and not all(map(NAME.fits, declared.value)))
        return self.value if hidden and isinstance(self.value, str) else self.one_of(known, what)

    def integer(self, low: int, high: int, default: int | None = None) -> int:
        if self.value is ABSENT and default is not None:
            return default
        if type(self.value) is int and low <= self.value <= high:
            return self.value
        self.fail(f"must be {low}" if low == high else f"must be an integer from {low} to {high}")
        return low if default is None else default

    def number(self) -> int | float:
        if js.is_number(self.value):
            return js.number(self.value)
        self.fail("must be a number")
        return 0

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.fail("must be true or false")
        return self.value is True

    def distinct(self, values: Iterable[str], what: str) -> None:
        seen = set()
        for value in values:
            if value and value in seen:
                self.report(f"must have distinct {what}", f"{_shown(value)} comes twice.")
            seen.add(value)


def document(source: Source, problems: list[str]) -> Node:
    """The root of a JSON input file; a failed node if it is not JSON."""
    text = source_text(source, problems)
    if text is not None and js.has_more_values(text, limits.MOST_JSON_VALUES):
        problems.append(
            f"{source.label} has more than {limits.MOST_JSON_VALUES} values: {source.path}. "
            "Check that it is the right file."
        )
    elif text is not None:
        try:
            return Node(js.loads(text), source, problems)
        except js.JsonSlip as slip:
            problems.append(f"{source.label} is not valid JSON: {source.path}, {slip}.")
    return Node(ABSENT, source, problems, failed=True)


def _has_few_values(value: object) -> bool:
    """Writing out a huge value, only to find it too long to show, takes seconds."""
    values = [value]
    for each in values:
        if isinstance(each, list | dict):
            if len(values) + len(each) > 60:
                return False
            values.extend(each.values() if isinstance(each, dict) else each)
    return True


def _shown(value: object) -> str:
    if value is ABSENT:
        return "absent"
    text = js.compact(value) if _has_few_values(value) else ""
    if 0 < len(text) <= 60:
        return text
    if isinstance(value, str):
        return f'{text[:40]}..." ({js.length(value)} characters)'
    return f"a list of {len(value)}" if isinstance(value, list) else "an object"


Schema = dict[str, Any]
NOT_BLANK = r"[^\t-\r \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]"
"""What JavaScript's `trim` keeps. The usual class for that would mean something else to each validator."""


class Form(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """An object as people write it. A key with a default may be left out, and one that takes None may be null."""

    def check(self, node: Node) -> None:
        """Report what is wrong between its keys, each of which has been read."""


F = TypeVar("F", bound=Form)


def rule(reader: Callable[[Node, Any], Any] | None = None, about: str = "", **keywords: Any) -> Meta:
    """A key's limit: `reader` checks a node, given the key's type, and `keywords` say the same in JSON Schema.

    msgspec's own constraints would stop at the first problem, and count an emoji as one character where we count two.
    """
    return Meta(description=about or None, extra_json_schema=keywords, extra={"reader": reader} if reader else None)


LATER = rule(lambda node, kind: None)
"""Last in an annotation: `read` gives None, since what the key may hold depends on others. Its parser checks it."""


def text(most: int, about: str = "") -> Meta:
    return rule(lambda node, _: node.text(most), about, maxLength=most, pattern=NOT_BLANK)


def matching(pattern: Pattern, about: str = "") -> Meta:
    return rule(lambda node, _: node.matching(pattern), about, pattern=f"^{pattern.regex}$")


def one_of(known: Collection[str], about: str = "") -> Meta:
    return rule(lambda node, _: node.one_of(known), about, enum=list(known))


def integer(low: int, high: int, about: str = "") -> Meta:
    return rule(lambda node, _: node.integer(low, high), about, minimum=low, maximum=high)


def listed(least: int, most: int, about: str = "", distinct: str = "") -> Meta:
    """For a tuple. `distinct` is what to call its items, if none may come twice."""

    def reader(node: Node, kind: Any) -> tuple[Any, ...]:
        values = tuple(_read(item, get_args(kind)[0]) for item in node.items(least, most))
        if distinct:
            node.distinct(values, distinct)
        return values

    unique = {"uniqueItems": True} if distinct else {}
    return rule(reader, about, minItems=least, maxItems=most, **unique)


def named(most: int, about: str = "", names: Pattern | None = NAME) -> Meta:
    """For a dict, whose keys the user chooses."""

    def reader(node: Node, kind: Any) -> dict[str, Any]:
        return {name: _read(value, get_args(kind)[1]) for name, value in node.entries(most, names).items()}

    keys = {"propertyNames": {"pattern": f"^{names.regex}$"}} if names else {}
    return rule(reader, about, maxProperties=most, **keys)


SchemaVersion = Annotated[int, integer(*limits.SCHEMA_VERSION)]
_keys_of = cache(msgspec.structs.fields)


def read(node: Node, form: type[F]) -> F:
    """Where a key has a problem, the result holds a stand-in for it."""
    keys, values = _keys_of(form), {}
    node.keys(*filter(None, [form.__struct_config__.tag_field]), *(key.encode_name for key in keys))
    for key in keys:
        if key.required:
            values[key.name] = _read(node[key.encode_name], key.type)
        elif (at := node[key.encode_name]).value is not ABSENT and (value := _read(at, key.type)) is not None:
            values[key.name] = value
    (found := form(**values)).check(node)
    return found


def _read(node: Node, kind: Any) -> Any:
    kind, *rules = get_args(kind) if get_origin(kind) is Annotated else (kind,)
    if get_origin(kind) in (Union, UnionType):
        if node.value is None and NoneType in get_args(kind):
            return None
        kind = get_args(kind)[0]
    if readers := [each.extra["reader"] for each in rules if each.extra]:
        return readers[-1](node, kind)
    if get_origin(kind) is Annotated:
        return _read(node, kind)
    return node.flag() if kind is bool else node.number() if kind is float else read(node, kind)


def json_schema(form: Any) -> Schema:
    """With each form written out where it is used, so that a reader follows no references."""
    [root], forms = msgspec.json.schema_components([form], ref_template="{name}")

    def written_out(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(written_out, part))
        if not isinstance(part, dict):
            return part
        referred = {key: value for key, value in forms.get(part.get("$ref", ""), {}).items() if key != "title"}
        merged = referred | {key: value for key, value in part.items() if key not in ("$ref", "discriminator")}
        return {key: written_out(value) for key, value in merged.items()}

    return dict(written_out(root))


_TOLD_APART = 3
_POSITION = r"(?<=\[)\d+(?=\])|(?<=line )\d+|(?<=^Units )\S+ and \S+(?= share)"


def _kind(problem: str) -> tuple[str, str]:
    """Its place and its rule, without the position; and the advice, unless that only quotes this one's value."""
    rule, found, detail = problem.partition(". In ")
    if not found:
        return problem, ""
    quotes_value = ", it is " in detail or "share a write scope" in rule
    return re.sub(_POSITION, "", rule), "" if quotes_value else detail


def grouped(problems: Iterable[str]) -> list[str]:
    """In their order. Where many units have the same problem, the first stands for them all."""
    kinds = [(_kind(problem), problem) for problem in problems]
    alike: dict[tuple[str, str], list[str]] = {}
    for kind, problem in kinds:
        alike.setdefault(kind, []).append(problem)
    told = []
    for kind, problem in kinds:
        if len(same := alike.get(kind, [])) > _TOLD_APART:
            told.append(f"{problem} The same goes for {len(same) - 1} more, up to: {same[-1].partition('. In ')[0]}.")
            del alike[kind]
        elif same:
            told.append(problem)
    return told
