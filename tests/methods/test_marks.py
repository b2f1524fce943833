"""The sample replies here are model-written."""

from functools import partial

import pytest

from ledger.contracts.questions.answer import Contract, judge
from ledger.contracts.questions.fields import BooleanField
from ledger.methods.reading import METHODS

CONTRACT = Contract(("id", "buys"), {"buys": BooleanField()})
ANSWER, YES, NO = {"id": "U1", "buys": True}, '{"id":"U1","buys":true}', '{"id":"U1","buys":false}'
QUOTING = [
    'The call `s.split("<think>")` is wrong.',
    "Use ``text.startswith(<think>)``.",
    'It looks for "<think>" only.',
    "It looks for '[THINK]' and “<thinking>”.",
    "The parser drops the <think> tag too early.",
    "One tag (<reasoning>) is never closed.",
    "The template is:\n```jinja\n<think>\n{{ text }}\n```\n",
]
PAIRS = [
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
]


def answer(reply, method=2):
    return METHODS[method].find_answer(reply.encode(), "U1", partial(judge, CONTRACT, "U1")).answer


@pytest.mark.parametrize("prose", QUOTING)
def test_a_quoted_mark_begins_no_reasoning_though_method_1_took_it_so(prose):
    assert (answer(f"{prose} {YES}"), answer(f"{prose} {YES}", 1)) == (ANSWER, None)


@pytest.mark.parametrize("prose", ['It splits at `split("</think>")`.', "It misses the </think> tag."])
def test_a_quoted_closing_mark_neither_drops_the_answer_nor_settles_between_two(prose):
    assert answer(f"{YES} {prose}") == ANSWER
    assert answer(f"{NO} {prose} {YES}") is None


@pytest.mark.parametrize(("start", "end"), PAIRS)
def test_a_draft_in_an_open_models_reasoning_is_not_the_answer(start, end):
    assert answer(f"{start}Perhaps {NO}{end}{YES}") == answer(f"Perhaps {NO}{end}{YES}") == ANSWER
    assert answer(f"{start}Perhaps {NO}{end}{YES}", 1) is None


@pytest.mark.parametrize("end", ["\n[BEGIN FINAL RESPONSE]\n", "assistantfinal"])
def test_a_mark_that_begins_the_answer_ends_the_drafts(end):
    assert answer(f"Perhaps {NO}{end}{YES}") == ANSWER


@pytest.mark.parametrize(
    "start",
    [
        *(start for start, _ in PAIRS),
        "<|channel|>analysis<|message|>",
        "Thinking...\n",
        "Well. <think> ",
        "```\n<think>",
    ],
)
def test_reasoning_that_is_cut_off_holds_no_answer(start):
    assert answer(f"{start}perhaps {NO}\n```") is None


def test_a_stray_backtick_in_reasoning_does_not_hide_its_end():
    assert answer(f"<think>a ` mark {NO}</think>`{YES}`") == ANSWER
