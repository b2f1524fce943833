"""What `run`, `chain` and `review` share: their options, and the text of their results."""

import shlex
from collections.abc import Iterator
from typing import Any

import click

from ledger.actions.circumstances import refuse_inside_agent
from ledger.flows.chain import Chained
from ledger.flows.orders import Orders
from ledger.flows.review import Reviewed
from ledger.flows.start import Preview
from ledger.flows.wave import Ran
from ledger.projections.bill import bill_lines
from ledger.projections.review import summary_lines
from ledger.projections.text import clipped, count, lines

from .approve import at_terminal
from .command import Call
from .inputs import Decorator, stacked
from .output import tell
from .progress import Display

AGENTS = "claude, pi, codex, llm or command"

model_option = click.option("--model", metavar="MODEL", help="Passed on to the agent.  [default: its own]")
command_option = click.option(
    "--command", "program", metavar="CMD", help="For the agent `command`: the prompt on stdin, the reply on stdout."
)


def pace_options(timeout: int = 600) -> Decorator:
    return stacked(
        click.option("--timeout", type=float, default=timeout, show_default=True, metavar="SECONDS", help="Per agent."),
        click.option("--max-cost", type=float, metavar="USD", help="Start no agent once the run has cost this much."),
        click.option("--dry-run", is_flag=True, help="Show how many agents would start, and how. Record nothing."),
    )


def orders(call: Call, **given: Any) -> Orders:
    refuse_inside_agent("start a run, a chain or a review of its own")
    return Orders(directory=call.directory, by=call.by, confirm=at_terminal(), watch=Display(), tell=tell, **given)


def _again(why: str) -> str:
    return f"To go on, run the same command {'with a higher limit' if '--max-cost' in why else 'again'}."


def _preview(found: Preview) -> Iterator[str]:
    most = f" (at most {found.most})" if found.most > found.agents else ""
    yield f"{found.run or 'A new run'}: {found.title} ({found.kind})"
    yield f"{count(found.agents, 'agent')} would start{most}, {found.wave} at a time, up to {found.timeout:g} s each."
    for start in found.starts:
        yield f"Each {start.role}, in {start.folder}, with {', '.join(start.tools) or 'no tools'}:"
        yield f"  {shlex.join(start.arguments)}"
    yield from (f"Gate: {command}" for command in found.commands)
    if found.approval == "pending":
        yield f"It is over the budget of {found.budget}: none starts until a person approves."
    yield "This was a dry run: nothing started, and nothing was recorded."


def _ran(ran: Ran) -> Iterator[str]:
    units = ran.tally["units"]
    yield f"Disclosure: {ran.disclosure}"
    yield f"{ran.run}: {units['valid']} of {units['total']} units answered."
    by_reason: dict[str, list[str]] = {}
    for unit in ran.missing:
        by_reason.setdefault(unit.reason, []).append(unit.id)
    yield from (f"  {', '.join(ids)}  missing: {clipped(reason, 400)}" for reason, ids in by_reason.items())
    if ran.stopped:
        yield f"Stopped: {(ran.message or ran.stopped).removesuffix('.')}. {_again(ran.message)}"
    elif ran.missing:
        yield f"To ask the missing units again, name the run: swarm run {ran.run} --agent NAME"
    yield from (f"Changed outside every scope: {path}" for path in ran.outside_scopes[:20])
    yield from bill_lines(ran.bill)
    yield f"Tally: {ran.files.markdown}"
    yield f"Head: {ran.head}{' (replay verified)' * ran.verified}"
    yield f"Next: swarm show {ran.run}"


def _chained(chained: Chained) -> Iterator[str]:
    yield f"Disclosure: {chained.disclosure}"
    yield f"{chained.run}: {chained.status}: {chained.reason.removesuffix('.')}."
    yield from (f"  {id}  {state}" for id, state in chained.progress.items())
    if chained.output.strip():
        yield from ("", *lines(chained.output), "")
    yield from bill_lines(chained.bill)
    yield _again(chained.reason) if chained.status == "stopped" else f"Files: {chained.directory}"


def _reviewed(reviewed: Reviewed) -> Iterator[str]:
    yield f"Disclosure: {reviewed.disclosure}"
    yield f"{reviewed.run}: {reviewed.status}."
    for issue in reviewed.summary.issues:
        at = f" at {issue.commit[:10]}" if issue.commit else ""
        yield f"Issue {issue.id}, {issue.outcome} after {count(issue.rounds, 'round')}, on {issue.branch}{at}"
        details = [issue.reason, *(f"{f.file}:{f.line}: {f.problem}" for f in issue.findings)]
        details += [f"Changes kept off the branch: {ref}" for ref in issue.set_aside]
        details += [issue.pull_request or reviewed.texts.get(issue.id, "")]
        yield from (f"  {clipped(detail, 600)}" for detail in details if detail)
    yield from summary_lines(reviewed.summary)
    yield from bill_lines(reviewed.bill)
    yield from (f"{branch} has moved since its review: what is on it now is not approved." for branch in reviewed.moved)
    yield from (f"Not delivered. {why}" for why in reviewed.undelivered)
    if reviewed.message:
        yield f"Stopped: {reviewed.message.removesuffix('.')}. {_again(reviewed.message)}"
    elif reviewed.summary.blocked:
        yield f"If a block is wrong: swarm override {reviewed.run} ISSUE --reason TEXT"


def conclude(call: Call, result: Ran | Chained | Reviewed | Preview) -> int:
    """Show the result, and give the exit code."""
    match result:
        case Preview():
            text, good = _preview(result), True
        case Ran():
            text, good = _ran(result), result.verified and not result.missing
        case Chained():
            text, good = _chained(result), result.status == "passed"
        case Reviewed():
            text, good = (
                _reviewed(result),
                result.status == "approved" and not (result.undelivered or result.moved or result.message),
            )
    call.show(result, text, result.warnings + (result.uncertainty.warnings if isinstance(result, Ran) else ()))
    return 0 if good else 1
