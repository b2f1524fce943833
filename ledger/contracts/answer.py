"""The answer contract: the fields that a unit must fill, and what is wrong with an answer that does not.

`methods/checks/swarm-validate.cjs` states the same rules for Node; a property test holds the two together.
"""

from typing import Any

from msgspec import Struct

from ledger.contracts.shape import ABSENT, Node
from ledger.text import js
from ledger.text.encoding import NotText, decode
from ledger.text.spelling import nearest

Answer = dict[str, Any]

NOT_TEXT = "the answer is not UTF-8 or UTF-16 text"
NOT_JSON = "the answer is not valid JSON"
NOT_OBJECT = "the answer is not a JSON object"
NOT_A_FILE = "the answer is not a regular file"
TOO_LARGE = "the answer exceeds 16 MiB"
UNREADABLE = "the answer cannot be read"

# Problems go on record, into every tally and back to the agent, so an answer may not make them as long as itself.
MOST_UNKNOWN_FIELDS = 50
_LONGEST_QUOTE = 200

_KEYS = {
    "boolean": (),
    "integer": ("min", "max"),
    "number": ("min", "max"),
    "string": ("min", "max"),
    "enum": ("values",),
    "list": ("maxItems",),
}


class Field(Struct, frozen=True, omit_defaults=True, rename="camel"):
    type: str
    min: int | float | None = None
    max: int | float | None = None
    values: tuple[str, ...] = ()
    max_items: int | None = None


class Contract(Struct, frozen=True):
    required: tuple[str, ...]
    fields: dict[str, Field]


class Reading(Struct, frozen=True):
    """What was found in a file or a reply: an answer, or problems. The hint is advice, and is never recorded."""

    answer: Answer | None = None
    problems: tuple[str, ...] = ()
    hint: str = ""


def parse_contract(node: Node) -> Contract:
    node.keys("fields", "required")
    declared = node["fields"].entries(50)
    if "id" in declared:
        declared.pop("id").report("is implicit and may not be declared", "remove it.")
    fields = {name: _parse_field(field) for name, field in declared.items()}
    known = ["id", *fields]
    required = [name.naming(known, "a declared field", node["fields"]) for name in node["required"].items(0, 51)]
    return Contract(tuple(dict.fromkeys(["id", *required])), fields)


def _parse_field(node: Node) -> Field:
    if not isinstance(node.value, dict):
        node.fail('must be an object such as {"type": "boolean"}')
    elif "type" not in node.value:
        node.keys("type", "min", "max", "values", "maxItems")
    kind = node["type"].one_of(_KEYS)
    if kind:
        node.keys("type", *_KEYS[kind])
    low, high = node["min"], node["max"]
    match kind:
        case "enum":
            values = tuple(value.text(100) for value in node["values"].items(1, 50))
            node["values"].distinct(values, "texts")
            return Field(kind, values=values)
        case "list":
            return Field(kind, max_items=node["maxItems"].integer(0, 200, default=50))
        case "string":
            field = Field(kind, low.integer(0, 20000, default=0), high.integer(0, 20000, default=4000))
        case "integer" | "number":
            field = Field(kind, _bound(low, kind), _bound(high, kind))
        case _:
            return Field(kind)
    if field.min is not None and field.max is not None and field.min > field.max and not (low.failed or high.failed):
        low.fail(f"may not be above max, {js.number_text(field.max)}")
    return field


def _bound(node: Node, kind: str) -> int | float | None:
    if node.value is ABSENT:
        return None
    return node.integer(-(10**15), 10**15) if kind == "integer" else node.number()


def field_problem(field: Field, value: Any) -> str | None:
    match field.type:
        case "boolean":
            return None if isinstance(value, bool) else "must be true or false"
        case "enum":
            return None if value in field.values else f"must be one of {', '.join(field.values)}"
        case "string":
            return _string_problem(field, value)
        case "list":
            return _list_problem(field, value)
        case _:
            return _number_problem(field, value)


def _number_problem(field: Field, value: Any) -> str | None:
    if not js.is_number(value):
        return "must be a number"
    if field.type == "integer" and not js.is_whole(value):
        return "must be an integer"
    if field.min is not None and value < field.min:
        return f"is below {js.number_text(field.min)}"
    if field.max is not None and value > field.max:
        return f"is above {js.number_text(field.max)}"
    return None


def _string_problem(field: Field, value: object) -> str | None:
    if not isinstance(value, str):
        return "must be a string"
    if "\0" in value:
        return "contains a NUL character"
    if field.min and js.length(js.trim(value)) < field.min:
        return f"is shorter than {field.min}"
    if field.max is not None and js.length(value) > field.max:
        return f"is longer than {field.max}"
    return None


def _list_problem(field: Field, value: object) -> str | None:
    if not isinstance(value, list):
        return "must be a list of strings"
    if field.max_items is not None and len(value) > field.max_items:
        return f"has more than {field.max_items} items"
    if all(isinstance(item, str) and js.trim(item) and js.length(item) <= 1000 for item in value):
        return None
    return "items must be nonempty strings of at most 1000 characters"


def shortened(text: str) -> str:
    """A piece of an answer, as a problem quotes it."""
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def id_problems(unit: str, answer: Answer) -> list[str]:
    if answer.get("id") == unit:
        return []
    return [f'id is {shortened(js.compact(answer["id"])) if "id" in answer else "undefined"}, expected "{unit}"']


def judge(contract: Contract, unit: str, answer: Answer) -> Reading:
    problems = id_problems(unit, answer)
    problems += [f'missing required field "{name}"' for name in contract.required[1:] if name not in answer]
    unknown = []
    for name in js.key_order(answer):
        if field := contract.fields.get(name):
            if problem := field_problem(field, answer[name]):
                problems.append(f'field "{name}" {problem}')
        elif name != "id":
            unknown.append(name)
            if len(unknown) <= MOST_UNKNOWN_FIELDS:
                problems.append(f'unknown field "{shortened(name)}"')
    if len(unknown) > MOST_UNKNOWN_FIELDS:
        problems.append(f"{len(unknown)} unknown fields in all")
    if not problems:
        return Reading(answer)
    meant = [(shortened(name), nearest(name, ["id", *contract.fields])) for name in unknown[:5]]
    return Reading(None, tuple(problems), " ".join(f'For "{a}", did you mean "{b}"?' for a, b in meant if b))


def read_answer_file(contract: Contract, unit: str, data: bytes) -> Reading:
    """An answer file is the JSON object and nothing else: only its encoding is forgiven."""
    try:
        answer = js.loads(decode(data))
    except NotText as error:
        return Reading(None, (NOT_TEXT,), f"In the file, {error}.")
    except js.JsonSlip as slip:
        return Reading(None, (NOT_JSON,), f"At {slip}.")
    return judge(contract, unit, answer) if isinstance(answer, dict) else Reading(None, (NOT_OBJECT,))
