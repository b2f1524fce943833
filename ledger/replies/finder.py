"""Choose the unit's one answer among the objects in a reply. Recorded refusals replay through these rules."""

import re
from collections.abc import Callable
from typing import Any

from ledger.contracts import js
from ledger.contracts.answer import NOT_TEXT, Answer, Reading
from ledger.contracts.encoding import NotText, decode
from ledger.replies.envelopes import enclosed
from ledger.replies.scan import Span, TooDeep, objects

MAX_REPLY = 1 << 20
MAX_CANDIDATES = 100
NO_OBJECT = "no JSON object found"
AMBIGUOUS = "the reply is ambiguous: it holds two different answers"

_TERMINAL_CODES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))"
_ENVELOPE_LAYERS = 2

Judge = Callable[[Answer], Reading]


class _Undecided(dict[str, Any]):
    """An object that gives one key two values."""

    key: str


def _pairs(pairs: list[tuple[str, Any]]) -> Answer:
    value = dict(pairs)
    if len(value) < len(pairs):
        for key, item in pairs:
            if type(item) is not type(value[key]) or item != value[key]:
                undecided = _Undecided(value)
                undecided.key = key
                return undecided
    return value


_READER = js.reader(_pairs)


def find_answer(data: bytes, unit: str, judge: Judge) -> Reading:
    if len(data) > MAX_REPLY:
        return Reading(None, ("the reply exceeds 1 MiB",))
    try:
        return _search(decode(data), unit, judge, _ENVELOPE_LAYERS)
    except NotText as error:
        return Reading(None, (NOT_TEXT,), f"In the reply, {error}.")
    except TooDeep:
        return Reading(None, (f"the reply is nested more than {js.MAX_DEPTH} levels deep",))


def _search(text: str, unit: str, judge: Judge, layers: int) -> Reading:
    if "\x1b" in text:
        text = re.sub(_TERMINAL_CODES, "", text)
    spans, thought = objects(text)
    found = [(span, _READER.decode(text[span.start : span.end])) for span in spans if span.whole]
    if own := [(span, value) for span, value in found if value.get("id") == unit]:
        return _choose(text, unit, own, spans[-1], judge)
    messages = [inner for _, value in found if (inner := enclosed(value)) is not None]
    if messages and layers:
        if last := next((inner for inner in reversed(messages) if inner.strip()), None):
            return _search(last.replace("\r\n", "\n"), unit, judge, layers - 1)
        return Reading(None, (NO_OBJECT,), "The agent's result is empty, or is an error.")
    broken = [span for span in spans if not span.whole]
    meant = [span for span in broken if _names(text, span, unit)]
    if found and not meant:
        values = [value for _, value in found]
        return _judged(next((v for v in reversed(values) if "id" in v), max(values, key=len)), judge)
    return Reading(None, (NO_OBJECT,), _why_none(text, meant or broken, thought))


def _names(text: str, span: Span, unit: str) -> bool:
    return f'"{unit}"' in text[span.start : span.end]


def _judged(value: Answer, judge: Judge) -> Reading:
    if isinstance(value, _Undecided):
        return Reading(None, (f"the reply is ambiguous: the key {js.compact(value.key)} has two values",))
    return judge(value)


def _choose(text: str, unit: str, own: list[tuple[Span, Answer]], last: Span, judge: Judge) -> Reading:
    """One valid answer wins over echoes of the shape, unless the unit went on to take it back."""
    distinct = {text[span.start : span.end]: value for span, value in own}
    if len(distinct) > MAX_CANDIDATES:
        return Reading(None, (f"the reply is ambiguous: over {MAX_CANDIDATES} objects carry the unit's id",))
    readings = {source: _judged(value, judge) for source, value in distinct.items()}
    valid = [(span, value) for span, value in own if readings[text[span.start : span.end]].answer is not None]
    if not valid:
        return readings[text[own[-1][0].start : own[-1][0].end]]
    span, answer = valid[-1]
    later = [value for other, value in own if other.start > span.start]
    if (
        any(value != answer for _, value in valid)
        or any(_reverses(answer, value, judge) for value in later[-MAX_CANDIDATES:])
        or (not last.whole and _names(text, last, unit) and _is_cut_correction(text, span, last))
    ):
        return Reading(None, (AMBIGUOUS,))
    return Reading(valid[0][1])


def _reverses(answer: Answer, later: Answer, judge: Judge) -> bool:
    """Whether a later, invalid object gives a yes-or-no field or a choice another value that the field could hold."""
    for key, value in answer.items():
        other = later.get(key, value)
        if other != value and type(other) is type(value) and judge({**answer, key: other}).answer is not None:
            is_choice = isinstance(value, str) and judge({**answer, key: value[:-1] + "\x01"}).answer is None
            if isinstance(value, bool) or is_choice:
                return True
    return False


def _is_cut_correction(text: str, answer: Span, last: Span) -> bool:
    """Whether the reply ends in the middle of a second answer that is not the first one over again."""
    if "}" in text[last.end :]:
        return False
    whole, begun = (re.sub("[ \t\n]", "", text[span.start : span.end]) for span in (answer, last))
    return not whole.startswith(begun)


def _why_none(text: str, broken: list[Span], thought: bool) -> str:
    if not text.strip():
        return "The reply is empty."
    start = broken[-1].start if broken else text.rfind("{")
    if thought and not broken:
        return "Its only JSON is inside a reasoning block, which is a draft and not an answer."
    if start >= 0:
        try:  # Blank out what comes before, so that the line and column are the reply's own.
            js.loads(re.sub("[^\n]", " ", text[:start]) + text[start:])
        except js.JsonSlip as slip:
            return f"What looks like one is not valid JSON at {slip}."
    return "Ask the sub-agent to print its answer as one JSON object."
