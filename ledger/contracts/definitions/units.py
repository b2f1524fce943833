"""Units that are listed and not dealt: a jury's list, and a fanout's units file with each unit's write scope.

A scope is a path that means the same on every system, and that no other unit shares.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import UNSET, Struct, UnsetType

from ledger.contracts import limits
from ledger.contracts.recorded import MAX_UNITS, UNIT_ID, Card, CardValue, scope_of
from ledger.contracts.shape import (
    COLUMN,
    LATER,
    MOST_PROBLEMS,
    NOT_BLANK,
    Form,
    Node,
    Pattern,
    SchemaVersion,
    Source,
    document,
    listed,
    matching,
    named,
    read,
    rule,
    source_text,
    text,
)
from ledger.text import js

_DEVICE = r"(?i)(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?"
_FORBIDDEN = r'[\\:<>"|?*\x00-\x1f\x7f]'
_HALF_EMOJI = r"[\ud800-\udfff]"  # Apart, since it is slow to compile.


def portability_problem(path: str) -> str | None:
    if js.length(path) > limits.PATH_LENGTH:
        return f"may have at most {limits.PATH_LENGTH} characters"
    if re.search(_FORBIDDEN, path) or (not path.isascii() and re.search(_HALF_EMOJI, path)):
        return 'may hold no control character and none of \\:<>"|?* (write / between folders)'
    for part in path.split("/"):
        if part in ("", ".", ".."):
            return 'must be relative, with no empty, "." or ".." part'
        if part[-1] in ". ":
            return "may have no part that ends in a dot or a space"
        if re.fullmatch(_DEVICE, part):
            return "may not use a Windows device name"
    return None


def scope_problem(path: str) -> str | None:
    if path.split("/", maxsplit=1)[0].lower() in (".git", ".bmad-plus"):
        return "may not start with .git or .bmad-plus"
    return portability_problem(path)


def lineage(path: str) -> list[str]:
    """The path and each folder above it, in one spelling: some file systems fold case, and é with e + accent."""
    found = [unicodedata.normalize("NFC", path).lower()]
    while above := found[-1].rpartition("/")[0]:
        found.append(above)
    return found


def overlaps(scopes: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str, str]]:
    """For (unit, path) pairs, each (earlier unit, later unit, its path) that clashes. Linear in the paths' parts."""
    owner: dict[str, str] = {}
    below: dict[str, dict[str, None]] = {}
    for unit, path in scopes:
        paths = lineage(path)
        others = [*(owner[p] for p in paths if p in owner), *below.get(paths[0], ())]
        if other := next((name for name in others if name != unit), None):
            yield other, unit, path
            continue
        owner[paths[0]] = unit
        for folder in paths[1:]:
            if len(units := below.setdefault(folder, {})) < 2:  # Of two units, one is always another.
                units[unit] = None


LOWER_ID = Pattern("[a-z0-9][a-z0-9_-]{0,63}", "up to 64 lower-case letters, digits, - and _, not starting with - or _")
_FIELD = Pattern(f"(?!.*[A-Z]){COLUMN.regex}", "a name: a lower-case letter, then up to 199 letters, digits and _")
_MOST_FIELDS = 1000
_TEXT_LENGTH = 2000
_SCOPES = limits.Bounds(1, 20)
_VALUE = {
    "description": "A card value, for {{card.NAME}}.",
    "type": ["string", "number", "boolean"],
    "maxLength": _TEXT_LENGTH,
    "pattern": NOT_BLANK,
}
_OTHER_FIELDS = rule(additionalProperties=_VALUE)
_Path = Annotated[str, text(limits.PATH_LENGTH)]


class _Juror(Struct, frozen=True):
    lens: Annotated[str, text(_TEXT_LENGTH, "What this juror judges by.")]
    id: Annotated[str | UnsetType, matching(UNIT_ID)] = UNSET


class _FanoutUnit(Struct, frozen=True):
    id: Annotated[str, matching(LOWER_ID)]
    scope: Annotated[
        _Path | Annotated[tuple[_Path, ...], listed(*_SCOPES)],
        rule(about="The files or folders that only this unit writes."),
    ]


Jurors = Annotated[tuple[Annotated[_Juror, named(_MOST_FIELDS), _OTHER_FIELDS], ...], listed(*limits.LISTED_UNITS)]
_Unit = Annotated[
    _FanoutUnit, named(_MOST_FIELDS, names=_FIELD), _OTHER_FIELDS, rule(**{"not": {"required": ["lens"]}}), LATER
]


class UnitsFile(Form, frozen=True):
    schema_version: SchemaVersion
    units: Annotated[tuple[_Unit, ...], listed(*limits.LISTED_UNITS)]


def numbered_id(prefix: str, position: int, n: int) -> str:
    return f"{prefix}{position:0{max(3, len(str(n)))}}"


def _card_value(node: Node) -> CardValue:
    if isinstance(node.value, str):
        return node.text(_TEXT_LENGTH)
    if isinstance(node.value, bool):
        return node.value
    if not js.is_number(node.value):
        node.fail("must be a text, a number, true or false")
    return node.number()


def parse_jury_list(node: Node) -> tuple[Card, ...]:
    jurors = []
    for unit in node.items(*limits.LISTED_UNITS):
        values = unit.entries(_MOST_FIELDS)
        values.setdefault("lens", unit["lens"]).text(_TEXT_LENGTH)
        if "id" in values:
            values["id"].matching(UNIT_ID)
        jurors.append({name: _card_value(value) for name, value in values.items()})
        if len(node.problems) > MOST_PROBLEMS:
            break
    return tuple(jurors)


def jury_cards(jurors: tuple[Card, ...], prefix: str) -> tuple[Card, ...]:
    n = len(jurors)
    return tuple(
        unit if "id" in unit else {**unit, "id": numbered_id(prefix, i, n)} for i, unit in enumerate(jurors, 1)
    )


def is_json(source: Source, text: str) -> bool:
    """Whether a units file is JSON. A first `[` does not tell, since a table's title may be in brackets."""
    return source.path.lower().endswith(".json") or re.match(r'\s*(\{|\[\s*[{"\]])', text) is not None


def parse_units_file(source: Source, problems: list[str]) -> tuple[Card, ...]:
    """JSON, or a table as a spreadsheet saves it."""
    if (content := source_text(source, problems)) is None:
        return ()
    if is_json(source, content):
        read(root := document(source, problems), UnitsFile)
        units = root["units"].parts
    else:
        from ledger.contracts.tables.units import table_units  # Most runs need no CSV reader.

        units = table_units(source, content, MAX_UNITS, problems)
    return fanout_cards(source, units, problems)


def fanout_cards(source: Source, units: Sequence[Node], problems: list[str]) -> tuple[Card, ...]:
    cards = [_fanout_card(unit) for unit in units if len(problems) <= MOST_PROBLEMS]
    Node(None, source, problems).distinct((str(card["id"]) for card in cards), "ids")
    for first, second, path in overlaps((str(card["id"]), path) for card in cards for path in scope_of(card)):
        problems.append(
            f"Units {first} and {second} share a write scope. In {source.path}, "
            f'"{path}" equals, contains or lies inside a scope of {first}; give each unit files of its own.'
        )
    return tuple(cards)


def _fanout_card(unit: Node) -> Card:
    values = unit.entries(_MOST_FIELDS, _FIELD)
    if "lens" in values:
        values["lens"].report("belongs to a jury", "rename it.")
    scope = unit["scope"]
    paths = [_scope(path) for path in (scope.items(*_SCOPES) if isinstance(scope.value, list) else [scope])]
    card: Card = {"id": unit["id"].matching(LOWER_ID), "scope": [path for path in paths if path]}
    return card | {name: _card_value(value) for name, value in values.items() if name not in card}


def _scope(node: Node) -> str:
    path = node.text(limits.PATH_LENGTH)
    if path and (problem := scope_problem(path)):
        tidy = path.replace("\\", "/").removeprefix("./").rstrip("/ ")
        node.fail(problem, "" if scope_problem(tidy) else f'Write "{tidy}".')
        return ""
    return path
