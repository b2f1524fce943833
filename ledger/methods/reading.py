"""An answer file or a reply, to its answer or its problems. Replay picks the method that the event names.

Method 2 reads UTF-32, knows more marks of reasoning, takes a quoted mark for prose, and overlooks a reply's sign-off.
Method 3 also takes an option in another case from a reply that was held to a schema.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from ledger.contracts.questions.answer import NOT_JSON, NOT_OBJECT, NOT_TEXT, Answer, AnswerOrProblems, Contract, judge
from ledger.text import js
from ledger.text.encoding import NotText, decode, decode_as

if TYPE_CHECKING:
    from ledger.methods.replies import Found, Marks


class ReadingMethod(Struct, frozen=True, dict=True):
    decode: Callable[[bytes], str]
    knows_quoting: bool
    overlooks_case: bool = False

    def read_file(
        self, contract: Contract, unit: str, data: bytes, texts: Mapping[str, str] | None = None
    ) -> AnswerOrProblems:
        """An answer file is the JSON object and nothing else: only its encoding is forgiven."""
        try:
            answer = js.loads(self.decode(data))
        except NotText as error:
            return AnswerOrProblems(None, (NOT_TEXT,), f"In the file, {error}.")
        except js.JsonSlip as slip:
            return AnswerOrProblems(None, (NOT_JSON,), f"At {slip}.")
        return (
            judge(contract, unit, answer, texts) if isinstance(answer, dict) else AnswerOrProblems(None, (NOT_OBJECT,))
        )

    def find_answer(self, data: bytes, unit: str, judge: Callable[[Answer], AnswerOrProblems]) -> AnswerOrProblems:
        """A reply may wrap its answer in prose, fences, reasoning or an agent program's JSON."""
        return self._finder(data, unit, judge)

    @cached_property
    def _finder(self) -> Callable[[bytes, str, Callable[[Answer], AnswerOrProblems]], AnswerOrProblems]:
        from ledger.methods import replies  # Few verbs need it.

        return partial(replies.find_answer, decode=self.decode, marks=self._marks())

    def last_object(self, text: str) -> "tuple[Found, str] | None":
        """The last object outside reasoning, and what the agent said after it. Raises TooDeep."""
        from ledger.methods import replies

        if not (found := replies.objects(text, self._marks())[0]):
            return None
        after = text[found[-1].end :]
        return found[-1], replies.without_sign_off(after) if self.knows_quoting else after

    def _marks(self) -> "type[Marks]":
        from ledger.methods import replies

        return replies.QuotableMarks if self.knows_quoting else replies.Marks


def _decode_1(data: bytes) -> str:
    """Frozen: ledgers hold the refusals that it made, of UTF-32 among others."""
    if data.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        raise NotText("it is UTF-32; save it as UTF-8")
    if data.startswith(b"\xff\xfe") or data[1:2] == b"\0":
        return decode_as(data, "utf-16-le")
    if data.startswith((b"\xfe\xff", b"\0")):
        return decode_as(data, "utf-16-be")
    return decode_as(data, "utf-8")


METHODS: dict[int, ReadingMethod] = {
    1: ReadingMethod(_decode_1, knows_quoting=False),
    2: ReadingMethod(decode, knows_quoting=True),
    3: ReadingMethod(decode, knows_quoting=True, overlooks_case=True),
}
LATEST = 3


# Structured output: the schema that an agent is held to, and how a reply that was held to it is read.
#
# The schema has what every provider takes: types and enums, every field required, no other field, and no bound.
# Bounds stay in the prompt and in our validator. An answer's id is not in it, or each unit would compile its own.


Schema = dict[str, Any]
_PORTABLE = ("type", "enum")
_VERDICTS = ("approved", "blocked")


def _object(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _only(keys: tuple[str, ...], schema: Schema) -> Schema:
    kept: Schema = {key: schema[key] for key in keys if key in schema}
    return kept | {"items": _only(keys, schema["items"])} if "items" in schema else kept


def answer_schema(contract: Contract, *, lists_shuffled: bool = True) -> Schema:
    """The schema of a reply. Without `lists_shuffled` it omits shuffled options, so it is the same for every unit."""
    fields = {
        name: _only(_PORTABLE if lists_shuffled or not field.shuffle else ("type",), field.schema())
        for name, field in contract.fields.items()
    }
    nullable = {name: {"anyOf": [schema, {"type": "null"}]} for name, schema in fields.items()}
    chosen = {name: (fields if name in contract.required else nullable)[name] for name in fields}
    return _object({"id": {"type": "string"}, **chosen})


def verdict_schema(issue: str | None = None) -> Schema:
    """A verdict with another id is not used, so the id is fixed wherever the issue is known."""
    finding = _object({"file": {"type": "string"}, "line": {"type": "integer"}, "problem": {"type": "string"}})
    return _object(
        {
            "id": {"type": "string"} if issue is None else {"type": "string", "enum": [issue]},
            "summary": {"type": "string"},
            "findings": {"type": "array", "items": finding},
            "verdict": {"type": "string", "enum": list(_VERDICTS)},
        }
    )


def as_meant(contract: Contract, unit: str, answer: Answer, *, any_case: bool) -> Answer:
    """A reply that was held to the schema, as an answer: a null in an optional field leaves that field out.

    And the reply is that of the unit which was asked, however well the model copied its id.
    """
    given = dict(answer)
    for name, field in contract.fields.items():
        if (value := given.get(name)) is None:
            if name not in contract.required:
                given.pop(name, None)
        elif any_case and field.values and value not in field.values:
            given[name] = option_meant(field.values, value)
    given["id"] = unit
    return given


def verdict_meant(answer: Answer) -> Answer:
    return {name: option_meant(_VERDICTS, value) if name == "verdict" else value for name, value in answer.items()}


def option_meant(options: Sequence[str], value: Any) -> Any:
    """Some servers' grammars let the case of an option change. It stands for an option only if no other fits."""
    if isinstance(value, list):
        return [option_meant(options, item) if isinstance(item, str) else item for item in value]
    alike = [option for option in options if isinstance(value, str) and option.lower() == value.lower()]
    return alike[0] if len(alike) == 1 else value
