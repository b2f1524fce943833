"""Choose the unit's one answer among the objects in a reply. Recorded refusals replay through these rules."""

import re
from collections.abc import Callable

from ledger.contracts.answer import NOT_TEXT, Answer, Judged, shortened
from ledger.methods.replies.envelopes import enclosed
from ledger.methods.replies.scan import Found, Marks, TooDeep, Undecided, objects
from ledger.text import js
from ledger.text.encoding import NotText

MAX_REPLY = 1 << 20
MAX_CANDIDATES = 100
NO_OBJECT = "no JSON object found"
AMBIGUOUS = "the reply is ambiguous: it holds two different answers"

_TERMINAL_CODES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])"
_PLACEHOLDER = r"(?i)\.\.\.|…|<.*>|string|bool|boolean|number|integer|[\w-]+(?:(?: ?[|/] ?| or )[\w-]+)+"
_ENVELOPE_LAYERS = 2

Judge = Callable[[Answer], Judged]


def find_answer(data: bytes, unit: str, judge: Judge, decode: Callable[[bytes], str], marks: type[Marks]) -> Judged:
    """Called through a method of `ledger.methods.reading`, which says how to decode it and how reasoning is marked."""
    if len(data) > MAX_REPLY:
        return Judged(None, ("the reply exceeds 1 MiB",))
    try:
        return _search(decode(data), unit, judge, marks, _ENVELOPE_LAYERS)
    except NotText as error:
        return Judged(None, (NOT_TEXT,), f"In the reply, {error}.")
    except TooDeep:
        return Judged(None, (f"the reply is nested more than {js.MAX_DEPTH} levels deep",))


def _search(text: str, unit: str, judge: Judge, marks: type[Marks], layers: int) -> Judged:
    if "\x1b" in text:
        text = re.sub(_TERMINAL_CODES, "", text)
    found, thought = objects(text, marks)
    own = [each for each in found if each.value.get("id") == unit]
    if any(each.whole for each in own):
        return _choose(own, judge)
    values = [each.value for each in found if each.whole]
    messages = [inner for value in values if (inner := enclosed(value)) is not None]
    if messages and layers:
        if last := next((inner for inner in reversed(messages) if inner.strip()), None):
            return _search(last, unit, judge, marks, layers - 1)
        return Judged(None, (NO_OBJECT,), "The agent's result is empty, or is an error.")
    if values and not own:  # It will be refused for its id: the likeliest object gives the most useful problems.
        return _judged(next((value for value in reversed(values) if "id" in value), max(values, key=len)), judge)
    return Judged(None, (NO_OBJECT,), _why_none(text, own or found, thought))


def _judged(value: Answer, judge: Judge) -> Judged:
    if isinstance(value, Undecided):
        return Judged(None, (f"the reply is ambiguous: the key {shortened(js.compact(value.key))} has two values",))
    return judge(value)


def _choose(own: list[Found], judge: Judge) -> Judged:
    """The one valid answer among the objects with the unit's id, unless the unit went on to take it back."""
    if len(own) == 1:
        return _judged(own[0].value, judge)
    last_of = {(each.source, each.whole): each for each in own}
    if len(last_of) > MAX_CANDIDATES:
        return Judged(None, (f"the reply is ambiguous: over {MAX_CANDIDATES} objects carry the unit's id",))
    distinct = sorted(last_of.values(), key=lambda each: each.start)
    results = [(each, _judged(each.value, judge)) for each in distinct if each.whole]
    valid = [each for each, judged in results if judged.answer is not None]
    if not valid:
        return results[-1][1]
    answer = valid[-1].value
    later = (each.value for each in distinct if each.start > valid[-1].start)
    if any(each.value != answer for each in valid) or any(_takes_back(answer, value, judge) for value in later):
        return Judged(None, (AMBIGUOUS,))
    return Judged(answer)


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
