from ledger.core.approval import decision, needs_approval, work_digest
from ledger.events import ApprovalGranted
from tests.core.given import given, then
from tests.support.project import FILES


def test_a_run_needs_approval_only_above_its_budget():
    assert decision(given(n=4, budget=4)) == "within budget"
    assert decision(run := given(n=5, budget=4)) == "needs approval: 5 units exceed the budget of 4"
    assert decision(then(run, ApprovalGranted(how="flag", n=5, budget=4, follows=None))) == "approved by the user"


def test_a_refusal_tells_how_to_get_the_same_cards_again():
    assert needs_approval(given(budget=1, seed=0)).next.endswith("re-run init with --approved --seed 0.")
    assert needs_approval(given("jury", budget=1)).next.endswith("re-run init with --approved.")


def test_the_same_work_is_the_same_bytes_size_and_seed_under_any_file_name():
    work = work_digest(given())
    assert work_digest(given(files={"x.md": FILES["pitch.md"]}, contexts={"pitch": "x.md"})) == work
    for other in (given(n=5), given(seed=8), given(files={"pitch.md": "Tea"})):
        assert work_digest(other) != work
