"""Choose the unit's one answer among the objects in a reply. Recorded refusals replay through these rules."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from ledger.contracts.questions.answer import NOT_TEXT, Answer, AnswerOrProblems, shortened
from ledger.text import js
from ledger.text.encoding import NotText

# Find the JSON objects in prose, leaving out those that a model only thought about.


_REASONING = "think|thinking|thought|reasoning|scratchpad"
_TAG = rf"</?(?:{_REASONING})>|\[/?THINK\]"
# How Ollama ends a model's reasoning, and how the Harmony format starts its answer.
_END = r"\n\.\.\.done thinking\.|<\|channel\|>final"
OBJECT = r'\{[ \t\r\n]*["}]'
_MARK = rf"(?ai)(?P<object>{OBJECT})|(?P<mention>`(?:{_TAG})`(?!`))|(?P<end>{_END})|{_TAG}"
_TOKEN = (
    r'[ \t\r\n]*(?:(?P<string>"[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})[^"\\\x00-\x1f]*)*")'
    r"|(?P<mark>[{}\[\],:])"
    r"|(?P<scalar>true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?))"
)
_ALTERNATIVE = r" ?(?:\||/(?![/*])|or\b)"
_CLOSER = {"{": "}", "[": "]"}


class Marks:
    """What begins an object, or begins or ends reasoning, in one text. As it stands, this is reading method 1."""

    pattern = _MARK

    def __init__(self, text: str) -> None:
        self.text = text

    def is_quoted(self, mark: re.Match[str], *, in_block: bool) -> bool:
        return mark["mention"] is not None


class TooDeep(ValueError):
    pass


class Undecided(dict[str, Any]):
    """An object that gives one key two values."""

    key: str


class Found(Struct, frozen=True, gc=False):
    """An object in the text. When it is not whole, `value` has the members that came before the slip."""

    start: int
    source: str
    value: dict[str, Any]
    whole: bool

    @property
    def end(self) -> int:
        """Where it ends in the text. A broken one ends with its last readable member, without the added brace."""
        end = self.start + len(self.source)
        return end if self.whole else end - 1


def _pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        for key, item in pairs:
            if type(item) is not type(value[key]) or item != value[key]:
                undecided = Undecided(value)
                undecided.key = key
                return undecided
    return value


_READER = js.reader(_pairs)


def _found(start: int, source: str, whole: bool) -> Found:
    return Found(start, source, _READER.raw_decode(source)[0] if len(source) > 2 else {}, whole)


def _object_at(text: str, start: int) -> tuple[Found, int]:
    """The object at `start`, and where the search goes on.

    A broken object is skipped, with all that is nested in it, except its last string: a stray quote may have
    swallowed the opening of the real answer. Only that one token is read twice, which keeps the search linear.
    (`json` cannot do this part: each of its errors counts the lines from the start of the text.)
    """
    closers = ["}"]
    position = resume = members = start + 1
    expected, may_close = "key", True
    token_at, alternative_at = re.compile(_TOKEN).match, re.compile(_ALTERNATIVE).match  # Few replies need them.
    while token := token_at(text, position):
        kind, mark = token.lastgroup, token["mark"]
        if may_close and mark == closers[-1]:
            closers.pop()
            if not closers:
                return _found(start, text[start : token.end()], True), token.end()
            expected = ","
        elif expected == "value" and mark in _CLOSER:
            closers.append(_CLOSER[mark])
            if len(closers) > js.MAX_DEPTH:
                raise TooDeep
            expected = "key" if mark == "{" else "value"
        elif expected == "value" and not mark:
            expected = ","
        elif expected == "key" and kind == "string":
            expected = ":"
        elif mark == expected:
            expected = "key" if mark == "," and closers[-1] == "}" else "value"
        else:
            break
        may_close = expected == "," or mark in _CLOSER
        position = token.end()
        resume = token.start("string") + 1 if kind == "string" else position
        if expected == "," and len(closers) == 1 and not alternative_at(text, position):  # true|false is no value.
            members = position
    return _found(start, text[start:members] + "}", False), resume


def _library_object_at(text: str, start: int) -> tuple[Found, int]:
    """The same as `_object_at`, and sooner for a whole object."""
    try:
        value, end = _READER.raw_decode(text, start)
    except ValueError:
        return _object_at(text, start)
    return Found(start, text[start:end], value, True), end


def objects(text: str, kind: type[Marks] = Marks) -> tuple[list[Found], bool]:
    """The outermost objects outside reasoning blocks, and whether any were inside one. Raises TooDeep."""
    found: list[Found] = []
    blocks: dict[str, None] = {}
    settled, thought = 0, False
    # With so few brackets nothing is too deep, and `json` fails too seldom to slow the search.
    object_at = _library_object_at if text.count("{") + text.count("[") <= js.MAX_DEPTH else _object_at
    position = 0
    if text.startswith('{"'):  # Most replies are the object and nothing else, and need no search for marks.
        first, position = object_at(text, 0)
        if position == len(text):
            return [first], False
        found.append(first)
    marks, pattern = kind(text), re.compile(kind.pattern)
    while mark := pattern.search(text, position):
        if mark["object"]:
            candidate, position = object_at(text, mark.start())
            found.append(candidate)
            continue
        position, name = mark.end(), mark[0].strip("<>[]◁▷/").lower()
        if marks.is_quoted(mark, in_block=bool(blocks)):
            continue
        if "/" not in mark[0] and not mark["end"]:
            settled = settled if blocks else len(found)
            blocks.setdefault(name)
        elif name in blocks and name != next(iter(blocks)):
            del blocks[name]
        else:  # Some chat templates open the block for the model, so a lone closing tag also ends one.
            blocks, thought = {}, thought or len(found) > settled
            del found[settled:]
    return (found[:settled], thought or len(found) > settled) if blocks else (found, thought)


# The JSON that agent programs print around a reply, for output that is piped to `save` as it is.
#
# The adapters read the same shapes, and share no code with this: they follow the programs, while recorded replies
# replay through these rules.


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def enclosed(message: dict[str, Any]) -> str | None:
    """The assistant's text in one of Claude Code's, pi's or Codex's messages; None for anything else."""
    match message.get("type"):
        case "result" if "subtype" in message or "result" in message:
            if message.get("is_error"):
                return ""
            if isinstance(structured := message.get("structured_output"), dict):
                return js.compact(structured)
            return result if isinstance(result := message.get("result"), str) else ""
        case "message_end" if _field(message.get("message"), "role") == "assistant":
            content = message["message"].get("content")
            parts = content if isinstance(content, list) else []
            texts = [_field(part, "text") for part in parts if _field(part, "type") == "text"]
            return "".join(text for text in texts if isinstance(text, str))
        case "item.completed" if _field(message.get("item"), "type") == "agent_message":
            return text if isinstance(text := message["item"].get("text"), str) else ""
    return None


# Choose the unit's one answer among the objects in a reply. Recorded refusals replay through these rules.


MAX_REPLY = 1 << 20
MAX_CANDIDATES = 100
NO_OBJECT = "no JSON object found"
AMBIGUOUS = "the reply is ambiguous: it holds two different answers"

_TERMINAL_CODES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])"
_PLACEHOLDER = r"(?i)\.\.\.|…|<.*>|string|bool|boolean|number|integer|[\w-]+(?:(?: ?[|/] ?| or )[\w-]+)+"
_ENVELOPE_LAYERS = 2

Judge = Callable[[Answer], AnswerOrProblems]


def find_answer(
    data: bytes, unit: str, judge: Judge, decode: Callable[[bytes], str], marks: type[Marks]
) -> AnswerOrProblems:
    """Called through a method of `ledger.methods.reading`, which says how to decode it and how reasoning is marked."""
    if len(data) > MAX_REPLY:
        return AnswerOrProblems(None, ("the reply exceeds 1 MiB",))
    try:
        return _search(decode(data), unit, judge, marks, _ENVELOPE_LAYERS)
    except NotText as error:
        return AnswerOrProblems(None, (NOT_TEXT,), f"In the reply, {error}.")
    except TooDeep:
        return AnswerOrProblems(None, (f"the reply is nested more than {js.MAX_DEPTH} levels deep",))


def _search(text: str, unit: str, judge: Judge, marks: type[Marks], layers: int) -> AnswerOrProblems:
    if "\x1b" in text:
        text = re.sub(_TERMINAL_CODES, "", text)
    found, thought = objects(text, marks)
    own = [each for each in found if each.value.get("id") == unit]
    for each in own:
        if each.whole:
            return _choose(own, judge)
    values = [each.value for each in found if each.whole]
    messages = [inner for value in values if (inner := enclosed(value)) is not None]
    if messages and layers:
        if last := next((inner for inner in reversed(messages) if inner.strip()), None):
            return _search(last, unit, judge, marks, layers - 1)
        return AnswerOrProblems(None, (NO_OBJECT,), "The agent's result is empty, or is an error.")
    if values and not own:  # It will be refused for its id: the likeliest object gives the most useful problems.
        return _judged(next((value for value in reversed(values) if "id" in value), max(values, key=len)), judge)
    return AnswerOrProblems(None, (NO_OBJECT,), _why_none(text, own or found, thought))


def _judged(value: Answer, judge: Judge) -> AnswerOrProblems:
    if isinstance(value, Undecided):
        return AnswerOrProblems(
            None, (f"the reply is ambiguous: the key {shortened(js.compact(value.key))} has two values",)
        )
    return judge(value)


def _choose(own: list[Found], judge: Judge) -> AnswerOrProblems:
    """The one valid answer among the objects with the unit's id, unless the unit went on to take it back."""
    if len(own) == 1:
        return _judged(own[0].value, judge)
    last_of = {(each.source, each.whole): each for each in own}
    if len(last_of) > MAX_CANDIDATES:
        return AnswerOrProblems(None, (f"the reply is ambiguous: over {MAX_CANDIDATES} objects carry the unit's id",))
    distinct = sorted(last_of.values(), key=lambda each: each.start)
    results = [(each, _judged(each.value, judge)) for each in distinct if each.whole]
    valid = [each for each, judged in results if judged.answer is not None]
    if not valid:
        return results[-1][1]
    answer = valid[-1].value
    later = (each.value for each in distinct if each.start > valid[-1].start)
    if any(each.value != answer for each in valid) or any(_takes_back(answer, value, judge) for value in later):
        return AnswerOrProblems(None, (AMBIGUOUS,))
    return AnswerOrProblems(answer)


def _takes_back(answer: Answer, later: Answer, judge: Judge) -> bool:
    """Whether an invalid or broken object after the answer is a botched correction, and not an echo of the shape.

    An echo gives itself away by a placeholder that its field cannot hold, as in "buys": "true or false".
    """
    changed = {key: value for key, value in later.items() if value != answer.get(key, value)}
    placeholders = {key: value for key, value in changed.items() if _is_placeholder(value)}
    return isinstance(later, Undecided) or (bool(changed) and judge(answer | placeholders).answer is not None)


def _is_placeholder(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 100 and re.fullmatch(_PLACEHOLDER, value) is not None


def _why_none(text: str, broken: list[Found], thought: bool) -> str:
    if not text.strip():
        return "The reply is empty."
    if thought and not broken:
        return "Its only JSON is inside a reasoning block, which is a draft and not an answer."
    if (start := broken[-1].start if broken else text.rfind("{")) >= 0:
        # Blanks stand for what comes before, so that the line and column are the reply's own.
        blanks = "\n" * text.count("\n", 0, start) + " " * (start - text.rfind("\n", 0, start) - 1)
        try:
            js.loads(blanks + text[start:])
        except js.JsonSlip as slip:
            return f"What looks like one is not valid JSON at {slip}."
    return "Ask the sub-agent to print its answer as one JSON object."


# Reading method 2: how today's open models mark their reasoning, and when such a mark is only being quoted.


_WORDS = "think|thinking|thought|reasoning|scratchpad"
# With a maker's prefix (<seed:think>, <mm:think>) or an underscore (<longcat_think>); Mistral's; Kimi's.
_PAIRED = rf"</?(?:[a-z]{{1,16}}[:_])?(?:{_WORDS})>|\[/?THINK\]|◁/?think▷"
# Harmony, Gemma, Command, OpenThinker, and Ollama's first line.
_START = r"<\|channel\|>analysis|<\|channel>thought|<\|START_THINKING\|>|<\|begin_of_thought\|>|\AThinking\.\.\.\n"
# The same, then Apriel's, and Harmony's where a server has dropped its special tokens.
_REASONING_END = (
    r"<\|channel\|>final|<channel\|>|<\|END_THINKING\|>|<\|end_of_thought\|>|\n\.\.\.done thinking\."
    r"|\[BEGIN FINAL RESPONSE\]|assistantfinal"
)
_REASONING_MARK = rf"(?ai)(?P<object>{OBJECT})|(?P<end>{_REASONING_END})|{_PAIRED}|{_START}"

_FENCE = r"(?m)^[ \t]*(`{3,}|~{3,})([^`\n]*)$"
_CODE_SPAN = r"(?<![\w`])(``?)(?!`)[^`\n]+\1(?!`)"
_IN_QUOTES = ('""', "''", "“”", "‘’", "«»")

Span = tuple[int, int]


def _fences(text: str) -> Iterator[Span]:
    opening = None
    for line in re.finditer(_FENCE, text):
        if opening is None:
            opening = line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(), line.end()
            opening = None


def _within(spans: list[Span], position: int) -> bool:
    index = bisect_right(spans, (position, position))
    return index > 0 and position < spans[index - 1][1]


class QuotableMarks(Marks):
    """Code that holds an answer quotes nothing: a model may fence its whole reply, or leave a backtick open."""

    pattern = _REASONING_MARK

    @cached_property
    def _fenced(self) -> list[Span]:
        return [span for span in _fences(self.text) if self.text.find('"id"', *span) < 0]

    @cached_property
    def _inline(self) -> list[Span]:
        return [code.span() for code in re.finditer(_CODE_SPAN, self.text) if '"id"' not in code[0]]

    def is_quoted(self, mark: re.Match[str], *, in_block: bool) -> bool:
        start, end = mark.span()
        before, after = self.text[max(start - 2, 0) : start], self.text[end : end + 2]
        in_backticks = before[-1:] + after[:1] == "``" and after != "``"  # A fence may end and another begin here.
        if in_backticks or before[-1:] + after[:1] in _IN_QUOTES or _within(self._inline, start):
            return True
        if in_block:
            return False
        in_sentence = re.fullmatch(r"[a-zA-Z,] |.?\(", before) and re.match(r" [a-z]|[.,;)]", after)
        return bool(in_sentence) or _within(self._fenced, start)


_CITATIONS = ("<oai-mem-citation>", "</oai-mem-citation>")
_SIGN_OFF = (
    r"(?:\[END FINAL RESPONSE\]|</(?:answer|response)>|<\|(?:end|return|im_end|eot_id|END_RESPONSE|end_of_solution)\|>"
    r"|<turn\|>|<end_of_turn>)\Z"
)


def without_sign_off(text: str) -> str:
    """Without what a program or a chat template puts after a reply: Codex's citations, and end-of-turn marks."""
    text = text.rstrip()
    if text.endswith(_CITATIONS[1]) and (start := text.rfind(f"\n{_CITATIONS[0]}")) >= 0:
        text = text[:start].rstrip()
    for _ in range(2):  # The end of the answer, and that of the turn.
        if mark := re.compile(_SIGN_OFF).search(text, max(len(text) - 30, 0)):
            text = text[: mark.start()].rstrip()
    return text
