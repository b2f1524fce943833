from functools import partial
from typing import get_args

import pytest

from ledger import events as ev
from ledger.core import pacing, state
from ledger.core import pacing as trial
from ledger.core.swarm.answers import take_agents_reply
from ledger.core.swarm.decide import chances_left, next_for_unit, trial_result
from ledger.text import js
from tests.core.agents import finish, start
from tests.core.given import given, keep, then
from tests.support.project import answer

GOOD = js.dumps(answer("U001"))


def replied(run, unit, text, failure=None, **more):
    finished = finish(run, unit, failure, text=text, **more)
    if ruling := take_agents_reply(run, finished, keep):
        then(run, ruling.event)
    return finished


def test_every_failure_is_in_one_class_or_is_our_own_doing():
    classed = [*state.PASSING, *state.FATAL, *state.OWN, *state.NOT_WHOLE, "interrupted", "lost"]
    assert sorted(classed) == sorted(get_args(ev.Failure))


@pytest.mark.parametrize("failure", get_args(ev.Failure))
def test_only_what_the_unit_did_uses_a_chance(failure):
    finish(run := given(), "U001", failure)
    assert chances_left(run, "U001") == (1 if failure in ("error", "timeout", "empty", "cut-off", "refused") else 2)


@pytest.mark.parametrize("failure", [None, *get_args(ev.Failure)])
def test_a_whole_answer_counts_unless_the_model_was_stopped_short(failure):
    replied(run := given(), "U001", GOOD, failure)
    assert run.answered == (failure not in ("cut-off", "refused", "lost"))


def test_the_second_chance_is_told_what_was_wrong_even_after_an_outage():
    first = next_for_unit(run := given(), "U001").note
    replied(run, "U001", js.dumps(answer("U001", buys="maybe")))
    finish(run, "U001", "outage", message="502 from a private host")
    second = next_for_unit(run, "U001").note
    assert second.startswith(first) and '- field "buys" must be true or false' in second and "502" not in second
    assert next_for_unit(run, "U001", method=1).note == first


@pytest.mark.parametrize(
    ("schema", "fields", "filed"),
    [(True, {"price": None}, True), (False, {"price": None}, False), (True, {"buys": None}, False)],
)
def test_null_is_absent_only_under_a_schema_and_only_for_an_optional_field(schema, fields, filed):
    replied(run := given(), "U001", js.dumps(answer("U001", **fields)), schema=schema)
    assert run.answers == ({"U001": answer("U001")} if filed else {})


@pytest.mark.parametrize(("failure", "pauses"), [("rate-limit", pacing.PAUSES), ("outage", (1, 2, 4, 8, 16))])
def test_pauses_grow_and_then_the_pass_stops(failure, pauses):
    run, pace, now = given(), pacing.Pace(1), 1.0
    for pause in pauses:
        assert pacing.note_finish(pace, finish(run, "U001", failure), None, now, now) == pause
        assert pacing.next_start(pace, run, now) == pause
        assert pacing.next_start(pace, run, now := now + pause) == 0
    assert pacing.note_finish(pace, finish(run, "U001", failure), None, now, now) == 0
    assert pacing.is_put_off(pace, "U001") and pacing.next_start(pace, run, now) == 0
    assert pacing.note_finish(pace, finish(run, "U002", failure), None, now, now).cause == "error"


def test_a_unit_that_alone_meets_a_rate_limit_is_put_off_but_not_one_of_many():
    run, alone, shared = given(), pacing.Pace(2), pacing.Pace(2)
    for now in range(1, 10):
        assert not pacing.is_put_off(alone, "U001")
        for pace, units in ((alone, ["U001"]), (shared, ["U001", "U002"])):
            for unit in units:
                pacing.note_finish(pace, finish(run, unit, "rate-limit"), None, now, now)
            pacing.note_finish(pace, finish(run, "U003"), None, now, now)
    assert (alone.put_off, shared.put_off) == ({"U001"}, set())


def test_agents_that_met_the_same_limit_make_one_pause_as_long_as_the_longest_wait_asked_for():
    run, pace = given(), pacing.Pace(2)
    assert pacing.note_finish(pace, finish(run, "U001", "rate-limit"), 7, began=1, now=2) == 7
    assert pacing.note_finish(pace, finish(run, "U002", "rate-limit"), 20, began=1, now=3) == 0
    assert (pace.pauses, pacing.next_start(pace, run, 3)) == (1, 20)
    assert "told to wait 60 minutes" in pacing.note_finish(pace, finish(run, "U001", "rate-limit"), 3600, 9, 9).message


def test_a_unit_that_always_meets_an_outage_while_others_work_is_put_off():
    run, pace = given(), pacing.Pace(2)
    for now in range(1, 8):
        assert not pacing.is_put_off(pace, "U001")
        assert pacing.note_finish(pace, finish(run, "U001", "outage"), None, now, now) == 1
        pacing.note_finish(pace, finish(run, "U002"), None, now, now)
    assert pacing.is_put_off(pace, "U001") and not pacing.is_put_off(pace, "U002")


def test_the_cap_counts_unknown_costs_at_the_average_and_names_them():
    finish(run := given(), "U001", cost=1.0)
    finish(run, "U002", "timeout")
    finish(run, "U002", "rate-limit")
    start(run, "U003")
    pace = pacing.Pace(1, max_cost=3, abandoned=pacing.abandoned_in(run))
    start(run, "U004")  # At work, and not abandoned.
    said = pacing.next_start(pace, run, 0).message
    assert "may have cost $3.00" in said and "2 agents of unknown cost (U002, U003) at the run's average, $1.00" in said


def tried(replies):
    run, found = given(n=6), trial.trial_of(1)
    result = partial(trial_result, run)
    for unit, (text, failure) in replies:
        assert trial.admit(found, unit, result) == (result(unit) is None)
        trial.note_trial_finish(found, replied(run, unit, text, failure), text)
    return trial.judge(found, result), trial.admit(found, "U006", result)


FIRST = [f"U00{number}" for number in range(1, 6)]


@pytest.mark.parametrize(
    ("reply", "times"), [((b"", "error"), 1), ((b"", "timeout"), 1), ((b"", "empty"), 2), ((b"No JSON", None), 2)]
)
def test_a_first_wave_that_cannot_work_stops_the_pass_and_holds_the_rest_back(reply, times):
    attempts = [(unit, reply) for unit in FIRST for _ in range(times)]
    assert tried(attempts[:-1] if times == 2 else [*attempts[:-1], ("U005", (b"", "outage"))]) == (None, False)
    stop, admitted = tried(attempts)
    assert not admitted and "first 5 units" in stop.message and reply[0].decode() in stop.message


def test_one_answer_passes_the_trial():
    assert tried([*((unit, (b"", "error")) for unit in FIRST), ("U001", (GOOD, None))]) == (None, True)
