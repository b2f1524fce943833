import pytest

from ledger import events as ev
from ledger import layout
from ledger.core.swarm.decide import asking_order, chances_left, goes_on, next_for_unit, scope_breach
from ledger.core.swarm.outputs import write_tally
from ledger.errors import Mismatch
from tests.core.given import RUN, answered, asked, given, keep, pass_ended, replied, reply_of, started, then

PI = ("pi", "tiny", ())


def tallied(run):
    return then(run, write_tally(run, layout.in_tree(RUN, "tally.md"), keep)[0])


def test_a_unit_with_no_tools_is_told_to_print_and_a_fanouts_is_told_nothing_more():
    assert "Print your answer" in next_for_unit(given(), "U001").note
    assert "J002" in next_for_unit(given("jury"), "J002").note
    assert next_for_unit(given("fanout"), "tea").note == ""


@pytest.mark.parametrize("failure", [None, "timeout", "error", "empty"])
def test_a_unit_has_two_chances_and_the_second_adds_to_what_the_first_was_told(failure):
    first = next_for_unit(run := given(), "U001")
    assert next_for_unit(asked(run, "U001", failure=failure), "U001").note.startswith(first.note)
    assert next_for_unit(asked(run, "U001", failure=failure), "U001") is None
    assert (run.out_of_chances, chances_left(run, "U002")) == ({"U001"}, 2)


@pytest.mark.parametrize("failure", ["missing", "auth", "rate-limit", "interrupted"])
def test_what_is_not_the_units_doing_costs_it_no_chance(failure):
    assert chances_left(asked(given(), "U001", failure=failure), "U001") == 2


def test_an_agent_that_never_finished_costs_no_chance():
    assert chances_left(started(given(), "U001"), "U001") == 2


@pytest.mark.parametrize(("cause", "left"), [("done", 2), ("interrupted", 0), ("max-cost", 0), ("error", 2)])
def test_chances_stay_used_only_where_a_person_cut_the_pass_short(cause, left):
    run = asked(asked(given(), "U001"), "U001")
    assert chances_left(pass_ended(run, cause), "U001") == left


def test_an_answered_unit_is_not_asked_until_it_is_voided():
    run = replied(asked(asked(given(), "U001"), "U001", reply_of("U001")), "U001", reply_of("U001"))
    assert (next_for_unit(run, "U001"), run.out_of_chances) == (None, set())
    with pytest.raises(Mismatch, match="has a valid answer already"):
        started(answered(given(), "U001"), "U001")
    assert chances_left(then(run, ev.AnswerVoided(unit="U001", reason="Twice")), "U001") == 2


def test_a_unit_that_stopped_a_pass_goes_last_but_one_that_was_interrupted_keeps_its_place():
    run = asked(asked(answered(given(), "U003"), "U001", failure="auth"), "U002", failure="interrupted")
    assert asking_order(run) == [*(id for id in asking_order(given()) if id in ("U002", "U004")), "U001"]


def test_a_run_that_no_agent_touched_is_taken_up_only_if_it_was_meant_for_agents():
    assert goes_on(given(), *PI) is None
    assert goes_on(pass_ended(given(), "interrupted"), *PI) is True
    assert goes_on(pass_ended(given()), *PI) is None
    for follows, expected in (("coffee-20260301-aaaa", True), (None, None)):
        run = then(given(budget=1), ev.ApprovalGranted(how="yes", n=4, budget=1, follows=follows))
        assert goes_on(run, *PI) is expected


def test_a_run_belongs_to_its_agent_model_and_command():
    run = asked(given(), "U001", arguments=("pi", "-p"))
    assert [goes_on(run, *asker) for asker in (PI, ("pi", "large", ()), ("llm", "tiny", ()))] == [True, None, None]
    run = asked(given(), "U001", agent="command", arguments=("a",))
    assert [goes_on(run, "command", "tiny", (word,)) for word in "ab"] == [True, None]


def test_a_run_is_over_once_every_unit_is_answered_and_tallied():
    run = tallied(pass_ended(asked(given(), "U001")))
    assert goes_on(run, *PI) is True
    for unit in run.units:
        replied(asked(run, unit, reply_of(unit)), unit, reply_of(unit))
    assert goes_on(pass_ended(run), *PI) is True
    assert goes_on(tallied(run), *PI) is False
    assert goes_on(tallied(pass_ended(run, "interrupted")), *PI) is True


def test_only_files_outside_every_scope_are_a_breach():
    run = given("fanout")
    inside = ["docs/tea.md", "docs/milk/deep/a.md", layout.answer_file(RUN, "tea"), layout.in_tree(RUN, "run.json")]
    outside = ("docs/milkshake", "docs/tea.md.bak", "README.md", layout.brief_file(RUN, "tea"))
    assert scope_breach(run, inside, 1) is None
    assert scope_breach(run, [*inside, *outside], 1) == ev.ScopeBreached(paths=outside)


def test_an_answer_file_that_came_during_the_pass_before_its_own_agent_started_is_a_breach():
    run = answered(answered(asked(given("fanout"), "tea"), "tea"), "milk")
    assert scope_breach(run, [], 1) == ev.ScopeBreached(paths=(layout.answer_file(RUN, "milk"),))
    assert scope_breach(run, [], run.seq) is None
