import pytest

from ledger import events as ev
from ledger.core.chain import AskStep, goes_on, next_in_chain
from ledger.core.gates import RunGate
from tests.core.given import asked, gate_ran, given_chain, started, then

FIRST = AskStep("1-planner", "Plan a kite")


def test_each_step_gets_the_output_before_it_and_the_chain_ends_once():
    run = given_chain()
    assert next_in_chain(run) == FIRST
    assert next_in_chain(asked(run, "1-planner", "$ORIGINAL")) == AskStep("2-builder", "Build $ORIGINAL for a kite")
    end = next_in_chain(asked(run, "2-builder", "Built"))
    assert (end, goes_on(run)) == (ev.ChainEnded(outcome="passed", reason="every step answered"), True)
    assert (next_in_chain(then(run, end)), goes_on(run)) == (None, False)


def test_a_gate_stands_between_its_step_and_the_next():
    run = asked(given_chain("make"), "1-planner", "A plan")
    assert (gate := next_in_chain(run)) == RunGate("1-planner", "make")
    assert next_in_chain(gate_ran(run, gate)).unit == "2-builder"
    assert next_in_chain(asked(run, "2-builder", "Built")).reason == "every step answered and every gate passed"


@pytest.mark.parametrize(("code", "told"), [(2, "failed (exit 2)"), (None, "timed out")])
def test_a_gate_that_does_not_pass_ends_the_chain(code, told):
    run = asked(given_chain("make"), "1-planner", "A plan")
    end = next_in_chain(gate_ran(run, next_in_chain(run), code))
    assert end == ev.ChainEnded(outcome="failed", reason=f"the gate of step 1-planner {told}")


@pytest.mark.parametrize(
    ("failure", "told"), [("error", "failed: Oh"), ("timeout", "timed out"), ("empty", "said nothing")]
)
def test_a_step_that_fails_ends_the_chain_before_its_gate(failure, told):
    run = asked(given_chain("make"), "1-planner", failure=failure, message="Oh")
    assert next_in_chain(run) == ev.ChainEnded(outcome="failed", reason=f"step 1-planner {told}")


@pytest.mark.parametrize("failure", ["missing", "auth", "rate-limit", "interrupted"])
def test_a_step_that_had_no_chance_is_asked_again(failure):
    run = asked(started(given_chain(), "1-planner"), "1-planner", failure=failure)
    assert next_in_chain(run) == FIRST
