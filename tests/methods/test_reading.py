import json
from functools import partial

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ledger.contracts.questions.answer import NOT_JSON, NOT_TEXT, AnswerOrProblems, Contract, judge
from ledger.contracts.questions.fields import BooleanField
from ledger.methods.reading import LATEST, METHODS
from ledger.methods.replies import NO_OBJECT
from ledger.text.encoding import NotText, decode

CONTRACT = Contract(("id", "buys"), {"buys": BooleanField()})
ANSWER = {"id": "U1", "buys": True}
TEXT = json.dumps(ANSWER)

encoded = st.builds(
    str.encode,
    st.text("\ufeff\ufffe\0\r\n a{éĀ一😀", max_size=6) | st.text(max_size=6),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]),
)
loose = st.lists(st.sampled_from([b"\0", b"\xff", b"\xfe", b"\xef\xbb\xbf", b"a", b"\r", b"\xd8"]), max_size=8)


def both_ways(method, data):
    judge_unit = partial(judge, CONTRACT, "U1")
    return METHODS[method].read_file(CONTRACT, "U1", data), METHODS[method].find_answer(data, "U1", judge_unit)


@settings(max_examples=2000)
@given(encoded | loose.map(b"".join) | st.binary(max_size=8))
@example("\ufeff\ufeffa".encode())
@example("a".encode("utf-16-le"))
@example("a一".encode("utf-16-le"))
@example("aĀ".encode("utf-16-be"))
def test_every_input_that_method_1_took_is_still_the_same_text(data):
    try:
        text = METHODS[1].decode(data)
    except NotText:
        return
    if "\0" not in text:  # An input with a NUL was never taken.
        assert decode(data) == text


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_every_method_reads_utf8_and_utf16(method, codec):
    assert both_ways(method, TEXT.encode(codec)) == (AnswerOrProblems(ANSWER), AnswerOrProblems(ANSWER))


@pytest.mark.parametrize(
    ("data", "of_file", "of_reply"),
    [
        (TEXT.encode("utf-32"), NOT_TEXT, NOT_TEXT),
        (TEXT.encode("utf-32-le"), NOT_JSON, NO_OBJECT),
        (TEXT.encode("utf-32-be"), NOT_JSON, NO_OBJECT),
        (bytes(1), NOT_TEXT, NOT_TEXT),
        (bytes(3), NOT_TEXT, NOT_TEXT),
        (bytes(6), NOT_JSON, NO_OBJECT),
    ],
)
def test_method_1_repeats_the_refusals_that_old_ledgers_hold(data, of_file, of_reply):
    assert [judged.problems for judged in both_ways(1, data)] == [(of_file,), (of_reply,)]


@pytest.mark.parametrize("codec", ["utf-32", "utf-32-le", "utf-32-be"])
def test_the_latest_method_reads_utf32(codec):
    assert both_ways(LATEST, TEXT.encode(codec)) == (AnswerOrProblems(ANSWER), AnswerOrProblems(ANSWER))
