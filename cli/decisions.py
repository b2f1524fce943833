"""The verbs by which a person decides: `approve`, `void`, `override` and `redact`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import click

import ledger
from ledger.text.escaping import clipped, count, first_few, lines

from .command import Call, complete_units, run_argument, sign_option, unit_argument, verb
from .output import columns, tell


def design_lines(factors: Mapping[str, Sequence[str]], repeats: int) -> Iterator[str]:
    """Each value in quotes, so that `4,99` is seen to have become two."""
    for name, values in factors.items():
        yield f"{name} has {count(len(values), 'value')}: " + ", ".join(f'"{clipped(one, 60)}"' for one in values)
    if repeats > 1:
        yield f"Each card is asked each variant {repeats} times."


def _ask(proposal: ledger.Proposal) -> bool:
    from ledger.core.approval import reuse_lines
    from ledger.projections.bill import estimate_lines

    if proposal.step:
        tell(f"{proposal.title} ({proposal.run})", f"Step {proposal.step} gave:", "", *lines(proposal.output or ""), "")
        return agrees(f"Approve step {proposal.step}, and let the chain go on?")
    if proposal.leaves:
        tell(proposal.leaves)
        return agrees("Start a new run all the same?")
    seed = "" if proposal.seed is None else f", seed {proposal.seed}"
    notes = dict.fromkeys(proposal.changed, "(the file has changed since; the frozen copy runs)")
    inputs = [
        (f"  {label}", given.path, f"sha256 {given.sha256[:12]}", notes.get(given.path, ""))
        for label, given in proposal.inputs.items()
    ]
    if proposal.origin:
        about, question = [f"This {proposal.kind} {proposal.origin}, so someone else may have written it."], "Run it?"
    else:
        about = [
            f"A {proposal.kind} that needs {proposal.n} agents{seed}; the budget is {proposal.budget}.",
            *design_lines(proposal.factors, proposal.repeats),
            *filter(None, [proposal.aim]),
            "Its inputs, which are now frozen:",
            *columns(inputs),
            *reuse_lines(proposal.reused, proposal.reusable),
            *estimate_lines(proposal.estimate),
        ]
        question = f"Approve {proposal.n} agents?"
    tell(f"{proposal.title} ({proposal.run})", *about, *(f"It runs the command: {gate}" for gate in proposal.commands))
    return agrees(question)


def agrees(question: str) -> bool:
    try:
        return click.confirm(question, default=False, err=True)
    except click.Abort:  # Ctrl-C and Ctrl-D are ways to say no, and go on record as one.
        tell("")
        return False


def at_terminal() -> Callable[[ledger.Proposal], bool] | None:
    """The way to ask a person, if one is there to see the question and to answer it."""
    return _ask if os.isatty(0) and os.isatty(2) else None


@verb("approve", "swarm approve latest", "swarm approve latest --yes --by ops-lead")
@run_argument()
@click.option("--yes", is_flag=True, help="Do not ask. The log shows that --yes was used.")
@sign_option("the approval")
def approve(call: Call, run: str, yes: bool, sign: str | None) -> None:
    """Let a run that was refused over its budget go ahead, or a paused chain go on.

    It shows what the run would do and asks. The approved run is a new one, made from the refused run's frozen
    inputs; the refused run stays refused. With --sign, on a chain or a review that has ended, it signs the outcome.
    """
    from .bookkeeping import created_lines

    made = ledger.approve(run, yes=yes, sign=sign, confirm=at_terminal(), directory=call.directory, by=call.by)
    if made.signed:
        call.show(made, [f"{made.run}: its outcome is signed with {made.signed}."])
        return
    if made.step:
        call.show(made, [f"{made.run}: step {made.step} is approved.", f"Next: {made.next}"])
        return
    how = "was approved before" if made.already else "is approved"
    call.show(made, [f"{made.follows} {how}, as the new run {made.run}.", *created_lines(made)], made.warnings)


@verb("void", "swarm void latest B002 --reason 'it was shown the other answers'")
@run_argument()
@unit_argument()
@click.option("--reason", metavar="TEXT", required=True, help="Why. Every later tally shows it.")
@click.option("--keep-files", is_flag=True, help="Leave the files of an isolated unit as they are.")
@sign_option("the decision")
def void(call: Call, run: str, unit: str, reason: str, keep_files: bool, sign: str | None) -> None:
    """Set a unit's answer aside, and reopen the unit.

    The old answer stays in the log. The files that an isolated unit brought back are undone.
    """
    voided = ledger.void(run, unit, reason, keep_files=keep_files, sign=sign, directory=call.directory, by=call.by)
    now = f"its round is closed, since {voided.closed_by} has begun" if voided.closed_by else "the unit is open"
    said = [f"{voided.run}: answer of {voided.unit} voided; {now}."]
    said += [f"Undone: {first_few(voided.undone, 20)}"] if voided.undone else []
    call.show(voided, [*said, f"Next: {voided.next}"])


@verb("override", "swarm override latest 12 --reason 'the null check is in the caller'")
@run_argument()
@unit_argument("issue")
@click.option("--reason", metavar="TEXT", required=True, help="Why the block is wrong. It goes on record.")
@sign_option("the decision")
def override(call: Call, run: str, issue: str, reason: str, sign: str | None) -> None:
    """Lift a review's false block on an issue.

    No branch is pushed. To open the pull request, run the same `swarm review` again with --pr.
    """
    done = ledger.override(run, issue, reason, sign=sign, directory=call.directory, by=call.by)
    lifted = f"{done.run}: block on issue {done.issue} lifted, for {done.branch} at {done.commit[:10]}."
    then = "Next: for CI to know of it, run the same swarm review again with --pr."
    call.show(done, [lifted, f"Pull request text: {done.text}", then], done.warnings)


_MOST_REMAINS = 20


def _redact_lines(done: ledger.Erased) -> Iterator[str]:
    from ledger.storage.erasure.erase import DRAFTS

    what = f"the context {done.context}" if done.context else f"the texts of {done.unit}"
    what = f"the item {done.item}" if done.item else what
    rows = f", and {count(done.human, 'row')} of it" if done.human else ""
    people = "those answers of people" if done.human is None else f"the file of people's answers{rows}"
    named = done.unit or done.context or done.item
    what = people if not named else what if done.human is None else f"{what}; and {people}"
    dry = done.status == "dry-run"
    if done.runs:
        runs = done.run if done.runs == (done.run,) else f"{count(len(done.runs), 'run')} ({first_few(done.runs, 20)})"
        yield f"{runs}: {'would erase' if dry else 'erased'} {what}."
    elif not done.remains:
        yield f"{done.run}: nothing is left of {what} that can be erased."
    repeating = set(done.repeating)
    own = [unit for unit in done.units if unit != done.unit and unit not in repeating]
    for why, units in (("judged it" if done.item else "it answered as", own), ("repeated some of it", done.repeating)):
        if units:
            yield f"With it, the texts of {count(len(units), 'unit')} that {why}: {first_few(units, 10)}"
    yield from (f"{'Would remove' if dry else 'Removed'}: {path}" for path in done.removed)
    if dry and done.drafts:
        yield (
            f"The ledger may have the only copy of {first_few(done.drafts, 10)}, from before the unit's work. "
            f"Would save that under {DRAFTS}/, for you to move back or delete."
        )
    yield from (f"{'Would stay' if dry else 'Not erased'}: {one.message}" for one in done.remains[:_MOST_REMAINS])
    if done.remains[_MOST_REMAINS:]:
        yield f"And {len(done.remains) - _MOST_REMAINS} more places, which --json lists."
    if dry:
        yield "This was a dry run: nothing was erased, and nothing was recorded."
        return
    if done.remains:
        yield "The erasure is not whole. See to each place above, then give the same command again."
    elif done.unit or done.item:
        yield "Its id stays in the log, and so does all that is counted."
    yield "Your own input files, and copies outside the project, are as they were. Revoke a key that has leaked."
    yield "To confirm that a name or a key is gone from every run: swarm search TEXT"
    yield f"Head: {done.head}"


@verb(
    "redact",
    "swarm redact latest --unit B002 --reason 'erasure request 41'",
    "swarm redact latest --context pitch --reason 'it held an API key'",
)
@run_argument()
@click.option(
    "--unit",
    "--juror",
    metavar="UNIT",
    shell_complete=complete_units,
    help="Erase its replies, and its row. A juror's name stands for all its items.",
)
@click.option("--context", metavar="NAME", help="Erase this context; for a chain, `task`.")
@click.option("--item", metavar="ID", help="Erase this item of a jury, and what the jurors said of it.")
@click.option("--rater", metavar="NAME", help="Erase this person's answers from each calibration.")
@click.option("--human-file", is_flag=True, help="Erase the files that calibrate took in, and keep their answers.")
@click.option("--keep", metavar="RUN", multiple=True, help="This other run has somebody else. Leave it as it is.")
@click.option("--reason", metavar="TEXT", required=True, help="Why. It goes on record for good.")
@click.option("--dry-run", is_flag=True, help="Show which runs, units and files would go. Erase nothing.")
@sign_option("the decision")
def redact(call: Call, run: str, **options: Any) -> int:
    """Erase a person from every run and report, or a leaked key, for good.

    The events stay, so earlier heads hold and the counts replay. While some of the text is left, the exit code is 1
    and each place is named. The same command then finishes the erasure.
    """
    from ledger.actions.redact import NotErased

    try:
        done = ledger.redact(run, **options, directory=call.directory, by=call.by)
    except NotErased as error:
        done = error.result
    except KeyboardInterrupt:
        raise ledger.SwarmError("Interrupted, so the erasure may not be whole. Give the same command again.") from None
    call.show(done, _redact_lines(done), done.warnings)
    return 1 if done.status == "incomplete" else 0
