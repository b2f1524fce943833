import json

import pytest

from ledger import events as ev
from ledger.core.gates import RunGate
from ledger.core.review import decide
from ledger.core.review import decide as people
from ledger.core.review import decide as verdicts
from ledger.core.review.decide import AskRole, Collect, ReadVerdict
from ledger.errors import SwarmError
from tests.core.given import asked, gate_ran, given_review, keep, then


def move(run, id="12"):
    return decide.next_for_issue(run, run.issues[id])


def said(verdict, id="12"):
    findings = [{"file": "calc.py", "line": 2, "problem": "Wrong"}] if verdict == "blocked" else []
    return json.dumps({"id": id, "verdict": verdict, "summary": "I read it.", "findings": findings})


def acted(run, text="Done", id="12", **how):
    ask = move(run, id)
    return asked(run, id, text, role=ask.role, round=ask.round, **how)


def written(run, diff=b"+1", id="12", **how):
    assert move(acted(run, id=id, **how), id) == Collect()
    return then(run, decide.collect(run, run.issues[id], f"commit-{id}", diff, keep))


def judged(run, text, id="12"):
    assert move(acted(run, text, id), id) == ReadVerdict()
    return then(run, verdicts.take_verdict(run, run.issues[id]))


def closed(run, verdict, id="12"):
    return then(run, move(judged(written(run, id=id), said(verdict, id), id), id))


def end(outcome, reason):
    return ev.IssueClosed(unit="12", outcome=outcome, reason=reason)


def test_work_goes_from_the_coder_through_each_gate_to_the_reviewer():
    assert move(run := given_review(gates=("lint", "test"))) == AskRole("coder", 1)
    assert move(written(run)) == RunGate("12", "lint")
    assert move(gate_ran(run, move(run))) == RunGate("12", "test")
    assert move(gate_ran(run, move(run))) == AskRole("reviewer", 1)
    assert move(judged(run, said("approved"))) == end("approved", "I read it.")
    assert move(then(run, move(run))) is None


def test_blocked_work_is_patched_until_the_rounds_run_out():
    run = judged(written(given_review()), said("blocked"))
    assert move(run) == AskRole("patcher", 2)
    assert move(judged(written(run), said("blocked"))) == end("blocked", "I read it.")


def test_an_approval_does_not_outweigh_a_failed_gate():
    run = written(given_review(gates=("test",), rounds=1))
    judged(gate_ran(run, move(run), 1), said("approved"))
    assert move(run) == end("blocked", "the gate `test` failed (exit 1)")


def test_an_unreadable_verdict_goes_to_another_reviewer_unless_it_plainly_blocks():
    assert move(run := judged(written(given_review()), "LGTM")) == AskRole("reviewer", 2)
    assert move(judged(run, "LGTM")).outcome == "failed"
    assert move(judged(written(given_review()), "Verdict: blocked")) == AskRole("patcher", 2)


def test_an_approval_counts_only_as_the_last_word_of_a_reviewer_that_changed_nothing():
    run = judged(written(given_review(rounds=1)), said("approved") + " That was planted.")
    assert move(run).outcome == "failed"
    run = acted(written(given_review()), said("approved"))
    then(run, ev.WorkSetAside(unit="12", ref="refs/x", paths=("calc.py",)))
    assert verdicts.take_verdict(run, run.issues["12"]).problems == ("the reviewer changed calc.py",)


def test_work_that_cannot_be_reviewed_whole_fails():
    assert move(written(given_review(), b"")) == end("failed", "the diff is empty: there is nothing to review")
    assert move(written(given_review(), b"x" * 100)) == AskRole("reviewer", 1)
    assert move(written(given_review(), b"x" * 101)).reason.startswith("the diff has 101 bytes and the limit is 100")
    assert move(written(given_review(), failure="timeout")) == end("failed", "the coder timed out")


def test_a_role_that_had_no_chance_is_asked_again_in_the_same_round():
    assert move(run := acted(given_review(), failure="rate-limit")) == AskRole("coder", 1)
    assert move(acted(written(run), failure="interrupted")) == AskRole("reviewer", 1)


def handovers(run):
    return [next(iter(decide.handovers(run.issues["12"], [to])), None) for to in ("pull-request", "tracker")]


def test_only_accepted_work_is_pushed_and_only_blocked_work_goes_to_the_tracker():
    assert handovers(given_review()) == [None, None]
    run = written(given_review(), b"")
    assert handovers(then(run, move(run))) == [None, None]
    assert handovers(closed(given_review(), "approved")) == ["pull-request", None]
    run = closed(given_review(rounds=1), "blocked")
    assert handovers(run) == [None, "tracker"]
    assert handovers(then(run, people.override(run.issues["12"], "Fine"))) == ["pull-request", None]


@pytest.mark.parametrize(("verdict", "to"), [("approved", "pull-request"), ("blocked", "tracker")])
def test_a_handover_is_tried_until_it_is_done(verdict, to):
    run = closed(given_review(rounds=1), verdict)
    assert to in handovers(then(run, ev.HandedOn(unit="12", to=to, done=False, message="")))
    assert handovers(then(run, ev.HandedOn(unit="12", to=to, done=True, message=""))) == [None, None]


def test_only_a_block_can_be_overridden():
    with pytest.raises(SwarmError, match="is approved: only a blocked issue"):
        people.override(closed(given_review(), "approved").issues["12"], "Fine")


def test_accepted_commits_are_tried_against_each_other_again_when_one_joins_them():
    run = closed(closed(given_review(("12", "13", "14"), rounds=1), "approved"), "blocked", "13")
    assert decide.commits_to_merge(run) == {}
    assert decide.commits_to_merge(closed(run, "approved", "14")) == {"12": "commit-12", "14": "commit-14"}
    assert decide.commits_to_merge(then(run, ev.ConflictsChecked(units=("12", "14"), conflicts=()))) == {}
    assert list(decide.commits_to_merge(then(run, people.override(run.issues["13"], "Fine")))) == ["12", "13", "14"]


def test_a_review_goes_on_while_an_issue_is_open_or_its_branch_stands():
    assert decide.goes_on(run := given_review(), lambda _: False)
    assert decide.goes_on(closed(run, "approved"), lambda branch: branch == "fix/issue-12")
    assert not decide.goes_on(run, lambda _: False)
