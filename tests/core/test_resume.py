"""Which earlier run a command goes on with, and which one an approval follows."""

import pytest
from msgspec.structs import replace

from ledger import events as ev
from ledger.core import approval
from ledger.core.resume import EarlierRun, is_same_work, run_to_resume
from ledger.errors import Mismatch, SwarmError
from tests.core.given import answered, given, given_chain, given_review, then


def named(id, run=None):
    return replace(run or given(), id=id)


def imported(run):
    return then(run, ev.LedgerImported(head=""))


def test_the_same_work_has_the_same_inputs_and_size_and_any_seed_only_if_none_was_named():
    assert is_same_work(given(), given(), any_seed=False)
    assert [is_same_work(given(), given(seed=8), any_seed=free) for free in (True, False)] == [True, False]
    for other in (given(n=5), given(files={"pitch.md": "Tea"}), given("jury"), given_chain(), given(budget=1)):
        assert not is_same_work(given(), other, any_seed=True)


def test_a_chains_task_and_gates_and_a_reviews_terms_are_part_of_the_work():
    for make, changes in (
        (given_chain, [{"task": "a boat"}, {"gate": "make"}]),
        (given_review, [{"gates": ("make",)}, {"rounds": 3}, {"ids": ("13",)}]),
    ):
        assert is_same_work(make(), make(), any_seed=False)
        assert not any(is_same_work(make(), make(**change), any_seed=True) for change in changes)


@pytest.mark.parametrize(
    ("verdicts", "resumed"),
    [
        ({}, None),
        ({"new": True, "old": True}, "new"),
        ({"new": None, "old": True}, "old"),
        ({"new": False, "old": True}, None),
    ],
)
def test_the_newest_run_of_this_command_decides(verdicts, resumed):
    found = run_to_resume(EarlierRun(named(id), verdict) for id, verdict in verdicts.items())
    assert (found and found.id) == resumed


def test_a_run_with_no_agent_yet_is_any_commands_if_its_own_was_cut_short():
    run = given()
    assert run_to_resume([EarlierRun(run, None, undelivered=True)]) is run
    assert run_to_resume([EarlierRun(run, None)]) is None
    assert run_to_resume([EarlierRun(run, True, undelivered=True, busy=True)]) is None


def test_an_imported_run_is_never_resumed():
    runs = named("theirs", imported(given())), named("ours")
    assert run_to_resume(EarlierRun(run, True) for run in runs).id == "ours"


def test_a_new_run_is_refused_only_over_its_budget_and_with_no_approval():
    assert approval.at_creation(given(budget=4), "init", None, None) is None
    assert approval.at_creation(given(budget=3), "run", None, None) == ev.ApprovalRefused(verb="run", n=4, budget=3)
    granted = ev.ApprovalGranted(how="flag", n=4, budget=3, follows="earlier")
    assert approval.at_creation(given(budget=3), "init", "flag", "earlier") == granted


@pytest.mark.parametrize("verb", ["briefs", "save", "tally", "plan", "void", "run", "override", "a later verb"])
def test_each_attempt_on_a_refused_run_is_recorded(verb):
    assert approval.refusal_of(given(budget=3), verb) == ev.ApprovalRefused(verb=verb, n=4, budget=3)
    assert approval.refusal_of(given(budget=4), verb) is None


def test_a_refused_run_stays_refused():
    run = then(given(budget=3), ev.ApprovalRefused(verb="init", n=4, budget=3))
    assert [approval.refusal_of(run, verb) for verb in ("approve", "import", "rebuild")] == [None] * 3
    with pytest.raises(Mismatch, match="was not approved"):
        answered(run, "U001")
    with pytest.raises(Mismatch, match="approved as it is created, or never"):
        then(run, ev.ApprovalGranted(how="yes", n=4, budget=3, follows=None))


def test_an_approval_follows_the_refused_run_of_the_very_same_work():
    refused = named("refused", given(budget=3))
    others = [named("within budget"), named("other seed", given(budget=3, seed=8))]
    assert approval.refused_before(given(budget=3), others) is None
    assert approval.refused_before(given(budget=3), [*others, refused]) == "refused"
    approved = then(given(budget=3), ev.ApprovalGranted(how="yes", n=4, budget=3, follows="refused"))
    assert approval.successor(refused, [*others, approved]) is approved
    assert approval.successor(others[1], [approved]) is None
    approval.require_approvable(refused)
    with pytest.raises(SwarmError, match="needs no approval: it is approved by the user"):
        approval.require_approvable(approved)
