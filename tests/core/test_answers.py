import pytest

from ledger.contracts.questions.answer import NOT_A_FILE
from ledger.core.swarm.answers import take_file, take_reply, unit_of, void
from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.encoding import digest
from tests.core.given import answered, given, keep, then
from tests.support.project import answer

GOOD, OTHER, BAD = (js.dumps(answer("U001", buys=buys)) for buys in (True, False, "yes"))


def when_file(run, found):
    ruling = take_file(run, run.units["U001"], found, keep)
    return ruling and then(run, ruling.event) and ruling.event


def when_reply(run, reply):
    ruling = take_reply(run, run.units["U001"], reply, keep, "save")
    assert run.blob(ruling.event.raw) == reply
    return then(run, ruling.event) and ruling.event


def test_a_valid_file_is_filed_with_its_own_bytes_and_only_once():
    event = when_file(run := given(), b"\xef\xbb\xbf" + GOOD)
    assert (run.answers["U001"], event.file) == (answer("U001"), digest(b"\xef\xbb\xbf" + GOOD))
    assert when_file(run, b"\xef\xbb\xbf" + GOOD) is None


def test_an_invalid_file_is_refused_once_and_may_be_mended():
    run = given()
    assert when_file(run, BAD).problems == ('field "buys" must be true or false',)
    assert (when_file(run, BAD), run.units["U001"].state) == (None, "invalid")
    event = when_file(run, GOOD)
    assert (event.answer, event.texts) == ({"id": "U001", "buys": True}, ("reason",))
    assert run.answers["U001"] == answer("U001")


@pytest.mark.parametrize(
    ("found", "cause"), [(OTHER, "edit"), (BAD, "edit"), (NOT_A_FILE, "edit"), (GOOD + b"\n", "reformat")]
)
def test_the_first_valid_answer_is_final_and_a_later_change_is_recorded_once(found, cause):
    run = answered(given(), "U001")
    assert when_file(run, found).cause == cause
    assert when_file(run, found) is None
    assert (run.units["U001"].answer, run.units["U001"].edited) == (answer("U001"), cause == "edit")


def test_a_reply_is_kept_whole_and_its_answer_becomes_the_file():
    event = when_reply(given(), reply := b"Here: " + GOOD.replace(b"\n", b""))
    assert (event.raw, event.file) == (digest(reply), digest(GOOD))


def test_a_refused_reply_leaves_the_unit_as_it_was():
    assert when_reply(run := given(), js.dumps(answer("U002"))).problems == ('id is "U002", expected "U001"',)
    assert run.units["U001"].state == "missing"


def test_a_second_reply_is_refused_until_the_answer_is_voided():
    run = answered(given(), "U001")
    assert when_reply(run, OTHER).cause == "answered"
    then(run, void(run, run.units["U001"], "wrong brief"))
    assert when_reply(run, OTHER).answer["buys"] is False


@pytest.mark.parametrize(("unit", "reason", "message"), [("U002", "why", "open already"), ("U001", " ", "--reason")])
def test_voiding_needs_an_answer_and_a_reason(unit, reason, message):
    run = answered(given(), "U001")
    with pytest.raises(SwarmError, match=message):
        void(run, run.units[unit], reason)


def test_an_unknown_unit_gets_the_nearest_one():
    with pytest.raises(SwarmError, match=r'Unknown unit u002 in run .* Did you mean "U002"'):
        unit_of(given(), "u002")
