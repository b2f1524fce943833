"""Where an answer came from, as the fold decides it."""

import pytest

from ledger import events as ev
from ledger.core.swarm.answers import take_file
from ledger.core.swarm.units import AnswerSource
from tests.core.given import answered, asked, finished, given, keep, replied, reply_of, started, then


def source(run, unit="U001"):
    return run.units[unit].answer.source


def printed(run, unit="U001", **start):
    return replied(asked(run, unit, reply_of(unit), **start), unit, reply_of(unit))


def test_an_answer_with_no_agent_behind_it_names_none():
    assert source(answered(given(), "U001")) == AnswerSource("file")
    assert source(replied(given(), "U001", reply_of("U001"), "save")).answered_by is None


def test_a_reply_belongs_to_the_attempt_that_printed_it():
    run = replied(asked(given(), "U001", "I refuse", model="first"), "U001", "I refuse")
    assert source(printed(run, model="second")) == AnswerSource("agent", "pi", "second", attempt=5)


def test_the_model_is_the_one_that_answered_and_not_the_one_asked_for():
    run = started(given(), "U001", model="alias")
    finished(run, run.last_start, reply_of("U001"), model="tiny-2")
    assert source(replied(run, "U001", reply_of("U001"))).answered_by == "pi/tiny-2"


def test_agents_that_work_side_by_side_keep_their_own_answers():
    first = started(run := given(), "U001", model="slow").last_start
    printed(run, "U002", model="quick")
    replied(finished(run, first, reply_of("U001")), "U001", reply_of("U001"))
    assert [source(run, unit).answered_by for unit in ("U001", "U002")] == ["pi/slow", "pi/quick"]


@pytest.mark.parametrize(("kind", "unit"), [("panel", "U001"), ("fanout", "tea")])
def test_an_answer_saved_after_an_agent_is_not_that_agents(kind, unit):
    run = asked(given(kind), unit, "I refuse", agent="command")
    assert source(replied(run, unit, reply_of(unit), "save"), unit) == AnswerSource("save")


@pytest.mark.parametrize(
    ("kind", "unit", "agent", "by"),
    [("fanout", "tea", "pi", "pi/tiny"), ("panel", "U001", "command", "command/tiny"), ("panel", "U001", "pi", None)],
)
def test_a_file_found_as_an_agent_ends_is_its_own_if_it_could_write(kind, unit, agent, by):
    assert source(answered(asked(given(kind), unit, agent=agent), unit), unit).answered_by == by


def test_a_file_that_came_later_or_is_another_units_is_not_the_agents():
    run = asked(given("fanout"), "tea")
    filed = take_file(run, run.units["tea"], reply_of("tea").encode(), keep).event
    assert source(then(run, filed, "2026-03-02T09:15:00.000Z"), "tea") == AnswerSource("file")
    assert source(answered(asked(given("fanout"), "tea"), "milk"), "milk") == AnswerSource("file")


def test_a_voided_answer_takes_its_source_with_it():
    voiding = ev.AnswerVoided(unit="U001", reason="Twice")
    assert source(run := printed(then(printed(given()), voiding), model="large")).answered_by == "pi/large"
    assert source(answered(then(run, voiding), "U001")) == AnswerSource("file")
