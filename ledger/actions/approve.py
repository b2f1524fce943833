"""`approve`: a person lets a refused run's work go ahead, as a new run with the same frozen inputs."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from ledger import __version__
from ledger import events as ev
from ledger.actions.book import Book, open_book
from ledger.actions.circumstances import actor, refuse_inside_agent
from ledger.actions.founding import found, namesakes, renamed
from ledger.actions.init import Created, created
from ledger.decide import approval
from ledger.errors import NeedsApproval, SwarmError
from ledger.files.paths import PathLike
from ledger.state import AnyRun, Chain, Swarm


class Proposal(Struct, frozen=True):
    """What the person is asked to approve."""

    run: str
    kind: str
    title: str
    n: int
    budget: int
    seed: int | None
    inputs: dict[str, ev.Input]
    commands: tuple[str, ...]
    """The gates that a chain or a review will run."""


Confirm = Callable[[Proposal], bool]


class ApprovedRun(Created, frozen=True, kw_only=True):
    follows: str
    already: bool
    """It had been approved before, and no further run was created."""


def proposal(run: AnyRun) -> Proposal:
    seed: int | None = None
    commands: tuple[str, ...] = ()
    if isinstance(run, Swarm):
        seed, inputs = run.opening.seed, run.opening.inputs.labelled()
    elif isinstance(run, Chain):
        inputs, commands = {"chain file": run.opening.file}, tuple(s.gate for s in run.opening.steps if s.gate)
    else:
        inputs, commands = {f"issue {id}": case.file for id, case in run.cases.items()}, run.opening.gates
    return Proposal(run.id, run.kind, run.title, run.n, run.budget, seed, inputs, commands)


def _successor(book: Book[AnyRun]) -> AnyRun | None:
    return next((run for run in namesakes(book.root, book.run.id, 2) if approval.follows(run) == book.run.id), None)


def approve(
    run: str, *, yes: bool = False, confirm: Confirm | None = None, directory: PathLike = ".", by: str | None = None
) -> ApprovedRun:
    """With neither `yes` nor a `confirm` that agrees, the attempt is recorded and NeedsApproval is raised."""
    refuse_inside_agent("approve a run")
    with open_book(directory, run) as book:
        refused, who = book.run, actor(by)
        if refused.approval != "pending":
            raise SwarmError(f"Run {refused.id} needs no approval: it is {approval.decision(refused)}.")
        if isinstance(refused.opening, ev.RunImported):
            raise SwarmError(
                f"Run {refused.id} was imported without its original inputs. Run init again with --approved."
            )
        if not (yes or _successor(book) or (confirm and confirm(proposal(refused)))):
            with book.writing(who) as page:
                page.add(approval.refuse(refused, "approve"))
            needs = approval.needs_approval(refused)
            why = "It was not approved." if confirm else "There is no terminal to ask at: ask the user, then add --yes."
            raise NeedsApproval(needs.run, needs.n, needs.budget, needs.seed, why)
        contents = [book.blob(name) for name in refused.opening.blobs() if name]
        # The refused run's lock makes two approvals at once give one run.
        with book.store.transaction(writing=True):
            earlier = _successor(book)
            opening = msgspec.structs.replace(renamed(refused.opening), product=__version__)
            made = earlier or found(
                book.root, opening, contents, who, "approve", "yes" if yes else "prompt", refused.id
            )
    fields = msgspec.structs.asdict(created(book.root, made))
    return ApprovedRun(**fields, follows=refused.id, already=earlier is not None)
