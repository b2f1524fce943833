import os
from collections.abc import Callable, Iterator, Mapping, Sequence

import click

from ledger import Proposal, approve
from ledger.projections.bill import estimate_lines
from ledger.text.escaping import clipped, count, lines

from .init import created_lines
from .shared.command import Call, columns, run_argument, tell, verb
from .shared.inputs import sign_option


def design_lines(factors: Mapping[str, Sequence[str]], repeats: int) -> Iterator[str]:
    """Each value in quotes, so that `4,99` is seen to have become two."""
    for name, values in factors.items():
        yield f"{name} has {count(len(values), 'value')}: " + ", ".join(f'"{clipped(one, 60)}"' for one in values)
    if repeats > 1:
        yield f"Each card is asked each variant {repeats} times."


def _ask(proposal: Proposal) -> bool:
    if proposal.step:
        tell(f"{proposal.title} ({proposal.run})", f"Step {proposal.step} gave:", "", *lines(proposal.output or ""), "")
        return _agrees(f"Approve step {proposal.step}, and let the chain go on?")
    if proposal.leaves:
        tell(proposal.leaves)
        return _agrees("Start a new run all the same?")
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
            f"A {proposal.kind} that needs {proposal.n} sub-agents{seed}; the budget is {proposal.budget}.",
            *design_lines(proposal.factors, proposal.repeats),
            "Its inputs, as they were frozen when it was refused:",
            *columns(inputs),
            *estimate_lines(proposal.estimate),
        ]
        question = f"Approve {proposal.n} sub-agents?"
    tell(f"{proposal.title} ({proposal.run})", *about, *(f"It runs the command: {gate}" for gate in proposal.commands))
    return _agrees(question)


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question, default=False, err=True)
    except click.Abort:  # Ctrl-C and Ctrl-D are ways to say no, and go on record as one.
        tell("")
        return False


def at_terminal() -> Callable[[Proposal], bool] | None:
    """The way to ask a person, if one is there to see the question and to answer it."""
    return _ask if os.isatty(0) and os.isatty(2) else None


@verb("approve", "swarm approve latest", "swarm approve latest --yes --by ops-lead")
@run_argument()
@click.option("--yes", is_flag=True, help="Do not ask. The log shows that --yes was used.")
@sign_option("the approval")
def command(call: Call, run: str, yes: bool, sign: str | None) -> None:
    """Let a run that was refused over its budget go ahead, or a paused chain go on.

    It shows what the run would do and asks. The approved run is a new one, made from the refused run's frozen
    inputs; the refused run stays refused. With --sign, on a chain or a review that has ended, it signs the outcome.
    """
    made = approve(run, yes=yes, sign=sign, confirm=at_terminal(), directory=call.directory, by=call.by)
    if made.signed:
        call.show(made, [f"{made.run}: its outcome is signed with {made.signed}."])
        return
    if made.step:
        call.show(made, [f"{made.run}: step {made.step} is approved.", f"Next: {made.next}"])
        return
    how = "was approved before" if made.already else "is approved"
    call.show(made, [f"{made.follows} {how}, as {made.run}.", *created_lines(made)], made.warnings)
