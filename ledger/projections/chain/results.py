"""A chain's results, step by step."""

from collections.abc import Iterator

from msgspec.structs import replace

from ledger.core.chain.state import Chain, StepState
from ledger.projections.chain.status import step_state
from ledger.projections.log import who
from ledger.projections.parts import Part, Passage, Tone, bill_cells, facts_with_bill, gate_passage, results_in_parts
from ledger.projections.views import Row
from ledger.text.encoding import as_printed
from ledger.text.escaping import count


def _passages(run: Chain, done: StepState) -> Iterator[Passage]:
    for number, earlier in enumerate(done.earlier, 1):
        if finish := earlier.attempt.finish:
            yield Passage(f"Try {number}: output", as_printed(run.blob(finish.text)))
        if earlier.gate:
            yield replace(gate_passage(run, earlier.gate, f"Try {number}: gate"), form="text")
    if done.feedback:
        yield Passage("A person's feedback", done.feedback, "outcome")
    if done.attempt and done.finish:
        if done.attempt.start.prompt:
            yield Passage("Prompt", as_printed(run.blob(done.attempt.start.prompt)))
        yield Passage("Output", as_printed(run.blob(done.finish.text)), "outcome")
    if done.gate:
        yield gate_passage(run, done.gate)


def part(run: Chain, id: str) -> Part:
    done = run.steps[id]
    tone: Tone = "bad" if done.state == "invalid" else "good" if done.has_passed else "open"
    facts = facts_with_bill({"tools": ", ".join(done.step.tools), "thinking": done.step.thinking or ""}, done.attempts)
    return Part(id, done.step.role, step_state(run, done), tone, "", facts, tuple(_passages(run, done)))


def outcome(run: Chain) -> list[str]:
    changed = [
        f"{who(done.gate_changed.actor)} changed the gate of step {done.id} to: {done.step.gate}"
        for done in run.steps.values()
        if done.gate_changed
    ]
    return _standing(run) + changed


def _standing(run: Chain) -> list[str]:
    if run.ended:
        return [f"{run.ended.outcome.capitalize()}: {run.ended.reason}."]
    if done := run.paused_at:
        return [f"Paused: step {done.id} waits for a person's approval."]
    return [f"{sum(bool(done.attempt) for done in run.steps.values())} of {count(len(run.steps), 'step')} have run."]


def rows(run: Chain) -> Iterator[Row]:
    for id, done in run.steps.items():
        yield {
            "unit": id,
            "state": step_state(run, done),
            "role": done.step.role,
            "output": as_printed(run.blob(done.finish.text)) if done.finish else None,
            "gate": done.step.gate,
            "gate_exit_code": done.gate.exit_code if done.gate else None,
            **bill_cells(done.attempts),
        }


RESULTS = results_in_parts(
    part, outcome, ("role", "output", "gate", "gate_exit_code"), rows, lambda run: run.opening.task
)
