"""A chain's steps and a review's issues in one shape, which `show` and the report both lay out."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ledger import events as ev
from ledger.core.chain.decide import gate_result
from ledger.core.state import Attempt, Case, Chain, Review, Round, Stage
from ledger.methods.briefs import Blobs
from ledger.projections.bill import bill, dollars
from ledger.projections.chain.files import step_states
from ledger.projections.review.files import ACCEPTED, issue_summary, summary, summary_lines
from ledger.text.encoding import as_printed
from ledger.text.escaping import count

Tone = Literal["good", "bad", "open"]


class Passage(Struct, frozen=True):
    label: str
    text: str
    form: Literal["outcome", "text", "diff"] = "text"
    """An outcome is what a reader came for; the rest is how it came about."""


class Part(Struct, frozen=True):
    id: str
    title: str
    state: str
    tone: Tone
    reason: str
    facts: dict[str, str]
    passages: tuple[Passage, ...]


def _spending(run: Chain | Review, id: str) -> dict[str, str]:
    spent = bill(attempt for attempt in run.attempts.values() if attempt.start.unit == id)
    if spent is None:
        return {}
    cost = "unknown" if spent.cost_usd is None else dollars(spent.cost_usd) + " or more" * bool(spent.unpriced)
    return {"model": ", ".join(spent.models), "time": f"{spent.elapsed_ms / 1000:.1f} s", "cost": cost}


def _gate(gate: ev.GateRan, blob: Blobs, prefix: str = "Gate") -> Passage:
    return Passage(
        f"{prefix} {gate_result(gate)}: {gate.command}",
        as_printed(blob(gate.output)),
        "text" if gate.exit_code == 0 else "outcome",
    )


def _step_passages(stage: Stage, blob: Blobs) -> Iterator[Passage]:
    if (attempt := stage.attempt) and attempt.finish:
        if attempt.start.prompt:
            yield Passage("Prompt", as_printed(blob(attempt.start.prompt)))
        yield Passage("Output", as_printed(blob(attempt.finish.text)), "outcome")
    if stage.gate:
        yield _gate(stage.gate, blob)


def _step(run: Chain, stage: Stage, state: str, blob: Blobs) -> Part:
    finish = stage.attempt.finish if stage.attempt else None
    failed = finish and (finish.failure or (stage.gate and stage.gate.exit_code != 0))
    tone: Tone = "bad" if failed else "good" if finish and (stage.gate or not stage.step.gate) else "open"
    facts = {"tools": ", ".join(stage.step.tools)} | _spending(run, stage.id)
    return Part(stage.id, stage.step.role, state, tone, "", _given(facts), tuple(_step_passages(stage, blob)))


def _round_passages(label: str, done: Round, earlier: Attempt | None, blob: Blobs) -> Iterator[Passage]:
    if done.author is not earlier:  # A second reading of the same work repeats only the verdict.
        if done.author and done.author.finish:
            report = as_printed(blob(done.author.finish.text))
            yield Passage(f"{label}: the {done.author.start.role}'s report", report)
        if done.work and done.work.diff:
            yield Passage(f"{label}: the change at {done.work.commit[:10]}", as_printed(blob(done.work.diff)), "diff")
        yield from (_gate(gate, blob, f"{label}: gate") for gate in done.gates)
    if isinstance(verdict := done.verdict, ev.VerdictFiled):
        findings = [f"- {f.file}{f':{f.line}' * bool(f.line)}: {f.problem}" for f in verdict.findings]
        yield Passage(f"{label}: {verdict.verdict} by the reviewer", "\n".join([verdict.summary, *findings]), "outcome")
    elif verdict:
        yield Passage(f"{label}: the verdict was refused", "\n".join(verdict.problems), "outcome")


def _issue(run: Review, case: Case, blob: Blobs) -> Part:
    found, passages, earlier = issue_summary(run, case), [Passage("Acceptance criteria", case.issue.criteria)], None
    for number, done in enumerate(case.rounds, 1):
        passages += _round_passages(f"Round {number}", done, earlier, blob)
        earlier = done.author
    facts = {
        "branch": found.branch,
        "commit": (found.commit or "")[:10],
        "rounds": str(found.rounds),
        "pull request": found.pull_request or "",
        "set aside": ", ".join(found.set_aside),
    }
    tone: Tone = "good" if found.outcome in ACCEPTED else "open" if found.outcome == "open" else "bad"
    facts = _given(facts | _spending(run, found.id))
    return Part(found.id, found.title, found.outcome, tone, found.reason, facts, tuple(passages))


def _given(facts: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in facts.items() if value}


def parts(run: Chain | Review, blob: Blobs) -> tuple[Part, ...]:
    if isinstance(run, Chain):
        return tuple(_step(run, run.stages[id], state, blob) for id, state in step_states(run).items())
    return tuple(_issue(run, case, blob) for case in run.cases.values())


def outcome_lines(run: Chain | Review) -> list[str]:
    """The headline first."""
    if isinstance(run, Review):
        return summary_lines(summary(run))
    if run.ended:
        return [f"{run.ended.outcome.capitalize()}: {run.ended.reason}."]
    return [f"{sum(bool(stage.attempt) for stage in run.stages.values())} of {count(run.n, 'step')} have run."]
