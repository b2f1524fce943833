"""The sample replies here are model-written."""

import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.contracts.questions.answer import Contract, judge, judge_verdict
from ledger.contracts.questions.fields import BooleanField, NumberField, StringField
from ledger.methods.reading import LATEST, METHODS
from ledger.methods.replies import AMBIGUOUS, MAX_REPLY, NO_OBJECT, objects
from ledger.text import js
from tests.contracts.javascript import keys, texts, values

CONTRACT = Contract(("id", "buys", "why"), {"buys": BooleanField(), "why": StringField(), "n": NumberField()})
ANSWER = {"id": "U1", "buys": True, "why": "Près d'ici", "n": 2}
YES, NO = js.compact(ANSWER), js.compact(ANSWER | {"buys": False})
SHAPE = '{"id": "U1", "buys": "true or false", "why": "one sentence", "n": 0}'


def find(reply):
    data = reply if isinstance(reply, bytes) else reply.encode("utf-8", "backslashreplace")
    return METHODS[LATEST].find_answer(data, "U1", partial(judge, CONTRACT, "U1"))


def claude(text, **more):
    return json.dumps({"type": "result", "subtype": "success", "result": text} | more)


def pi(role, text):
    return json.dumps({"type": "message_end", "message": {"role": role, "content": [{"type": "text", "text": text}]}})


def codex(kind, text):
    return json.dumps({"type": "item.completed", "item": {"id": "item_0", "type": kind, "text": text}})


WRAPPED = {
    "a fence and prose": f"Gladly.\n```json\n{YES}\n```\nMore?",
    "a list of one": f"[{YES}]",
    "utf-16": f"Voilà\r\n{YES}".encode("utf-16"),
    "terminal codes": "\x1b]0;title\x07" + YES.replace("true", "\x1b[1;33mtrue\x1b(B\x1b[m"),
    "code and stray marks": 'a { b: 0 } {} a 5" nail {"' + YES,
    "a broken object first": '{"a": [1, oops ' + YES,
    "the shape before": SHAPE + YES,
    "the shape after": YES + SHAPE,
    "a shape that is not JSON after": f'{NO} </think> {YES} as in {{"id": "U1", "buys": false|true, "why": <text>}}',
    "a mistake, then the correction": NO.replace("false", '"no"') + YES,
    "the same twice": YES + json.dumps(dict(reversed(ANSWER.items())), indent=1),
    "the same again, cut off": YES + YES[:30],
    "the same key and value twice": YES[:-1] + ',"n":2.0}',
    "another unit's answer": NO.replace("U1", "U2") + YES + NO.replace("U1", "U3"),
    "a draft in reasoning": f"<Thinking>{NO}</Thinking>{YES}[THINK]{NO}[/THINK]",
    "reasoning with no opening tag": f"{NO}</think>{YES}",
    "reasoning that is cut off after it": f"{YES}<think>{NO}",
    "reasoning that names its own tag": f"<think>I use <think> tags {NO}</think>{YES}",
    "claude's result": claude("```\r\n" + json.dumps(ANSWER, indent=1).replace("\n", "\r\n")),
    "claude's messages": f'[{{"type": "system"}}, {claude(YES)}]',
    "claude's structured output": claude("", structured_output=ANSWER),
    "pi's stream": "\n".join([pi("user", NO), pi("assistant", NO), pi("assistant", YES), pi("assistant", "")]),
    "codex's stream": "\n".join([codex("agent_message", YES), codex("reasoning", NO)]),
}
REFUSED = {
    "nothing": (" \n", NO_OBJECT, "The reply is empty."),
    "prose": ("I would rather not.", NO_OBJECT, "Ask the sub-agent"),
    "cut off": (YES[:-1], NO_OBJECT, "ends before"),
    "a trailing comma": ("{} Here:\n  " + YES[:-1] + ",}", NO_OBJECT, "line 2, column 5"),
    "a python literal": (repr(ANSWER), NO_OBJECT, "double quotes"),
    "NaN": (YES.replace("2", "NaN"), NO_OBJECT, "NaN is not a JSON number"),
    "inside a broken object": ('{"example": ' + YES + ", ", NO_OBJECT, "not valid JSON"),
    "only a draft": (f"<think>{YES}</think>No idea.", NO_OBJECT, "reasoning block"),
    "only a draft, after an inner block": (f"<think><reasoning></reasoning>{YES}", NO_OBJECT, "reasoning block"),
    "an agent's error": (claude(YES, is_error=True), NO_OBJECT, "is an error"),
    "only the prompt's example": (pi("user", YES) + pi("assistant", "No."), NO_OBJECT, "Ask the sub-agent"),
    "two answers": (f"{YES} or {NO}", AMBIGUOUS, ""),
    "a correction that lacks a field": (YES + '{"id": "U1", "n": 3}', AMBIGUOUS, ""),
    "a correction of the wrong type": (YES + NO.replace("false", '"false"'), AMBIGUOUS, ""),
    "a correction that is not JSON": (f"{YES} Sorry: {NO[:-1]},}}", AMBIGUOUS, ""),
    "a correction that is cut off": (YES + '{"id": "U1", "buys": false', AMBIGUOUS, ""),
    "a key with two values": (YES[:-1] + ',"buys":1}', 'the key "buys" has two values', ""),
    "too many candidates": ("".join(f'{{"id":"U1","n":{n}}}' for n in range(101)), "over 100 objects", ""),
    "a boolean as text": (YES.replace("true", '"true"'), 'field "buys" must be true or false', ""),
    "another unit": (YES.replace("U1", "U2") + "{}", 'id is "U2", expected "U1"', ""),
    "a legacy code page": (YES.encode("cp1252"), "not UTF-8 or UTF-16", "0xE8"),
    "too deep": ('{"a":' * 65 + YES, "nested more than 64 levels", ""),
    "too long": (YES + " " * MAX_REPLY, "exceeds 1 MiB", ""),
}


@pytest.mark.parametrize("kind", WRAPPED)
def test_wrapping_is_forgiven(kind):
    assert find(WRAPPED[kind]).answer == ANSWER


@pytest.mark.parametrize("kind", REFUSED)
def test_content_is_never_repaired_or_guessed_at(kind):
    reply, problem, hint = REFUSED[kind]
    reading = find(reply)
    assert reading.answer is None
    assert problem in reading.problems[0]
    assert hint in reading.hint


def test_an_approval_that_the_reviewer_took_back_is_not_filed():
    reply = b'{"id":"i","verdict":"approved","summary":"Fine"} Wait. {"id":"i","verdict":"blocked","summary":"..."}'
    assert METHODS[LATEST].find_answer(reply, "i", partial(judge_verdict, "i")).problems == (AMBIGUOUS,)


NOISE = [*'{}[]":,\\ \n1', '{"', '"id"', '"U1"', "<think>", "</think>", "```", "true", YES[:25], YES[25:]]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(NOISE) | st.sampled_from([YES, NO, SHAPE]), max_size=10).map("".join))
def test_an_answer_is_always_valid_and_literally_in_the_reply(reply):
    reading = find(reply)
    assert (reading.answer is None) == bool(reading.problems)
    if reading.answer is not None:
        assert judge(CONTRACT, "U1", reading.answer).answer is not None
        assert reading.answer in [parsed_at(reply, at) for at in range(len(reply)) if reply[at] == "{"]


def parsed_at(text, at):
    try:
        return json.JSONDecoder().raw_decode(text, at)[0]
    except ValueError:
        return None


@given(st.lists(st.sampled_from(NOISE) | texts).map("".join), st.text(st.characters(exclude_characters="{<[\0\x1b")))
def test_whatever_a_text_field_holds_it_comes_back_unchanged(why, prose):
    answer = js.loads(json.dumps(ANSWER | {"why": why.replace("\0", "")}))
    assert find(prose + js.compact(answer) + prose).answer == answer


@given(st.dictionaries(keys, values, max_size=3), st.sampled_from([None, 1]))
def test_the_scanner_reads_every_object_that_json_does_and_survives_any_cut(value, indent):
    text = json.dumps(value, indent=indent)
    assert [(each.value, each.whole) for each in objects(text)[0]] == [(js.loads(text), True)]
    assert all(find(text[:end]).problems for end in range(0, len(text), 1 + len(text) // 40))


@given(st.sampled_from(["result", "message_end", "item.completed"]), values, st.binary(max_size=8))
def test_a_malformed_envelope_or_any_bytes_are_refused_with_a_reason(kind, value, data):
    inner = {"role": "assistant", "type": "agent_message", "content": value, "text": value}
    assert find(json.dumps({"type": kind, "result": value, "message": inner, "item": inner})).problems
    assert find(data).problems


@pytest.mark.parametrize(
    "reply",
    [
        f"Thinking...\nPerhaps {NO}\n...done thinking.\n\n{YES}\n",
        f"<|channel|>analysis<|message|>{NO}<|end|><|start|>assistant<|channel|>final<|message|>{YES}",
        f"With no `<think>` block, as asked: {YES}",
        f"{YES}\nI left out the `</think>` tag.",
        f"<think>I must not print `</think>` early. {NO}</think>{YES}",
        f"<think>```{NO}```</think>```json\n{YES}\n```",
    ],
)
def test_reasoning_ends_where_the_model_ends_it_and_not_where_it_mentions_a_tag(reply):
    assert find(reply).answer == ANSWER


def test_a_long_key_with_two_values_is_not_quoted_whole():
    key = "k" * 100_000
    (problem,) = find(f'{{"id": "U1", "{key}": 1, "{key}": 2}}').problems
    assert problem == f'the reply is ambiguous: the key "{"k" * 199}... has two values'


def test_an_object_knows_its_place_in_the_text():
    text = f'First {YES}, then {{"a": 1, oops'
    assert [text[each.start : each.end] for each in objects(text)[0]] == [YES, '{"a": 1']


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*'{}[],:" \n-.e\\', '{"a":', '"a"', "1", "4.0", "NaN", "true", YES]), max_size=12))
def test_the_same_objects_are_found_among_few_brackets_as_among_many(pieces):
    text = "".join(pieces)
    assert objects(" " * 65 + text) == objects("[" * 65 + text)
