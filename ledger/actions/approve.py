"""`approve`: a person lets a refused run's work go ahead, as a new run with the same frozen inputs."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from ledger import __version__
from ledger import events as ev
from ledger.actions.init import Created, created
from ledger.core import approval
from ledger.core.state import AnyRun, Chain, Swarm
from ledger.errors import NeedsApproval, SwarmError
from ledger.identity.actor import actor, refuse_inside_agent
from ledger.storage.create_run import found, namesakes, renamed
from ledger.storage.open_run import Book, open_book
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_if_regular
from ledger.text.encoding import digest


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
    changed: tuple[str, ...] = ()
    """The inputs whose files now differ from the frozen copies, by path."""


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


def _changed(root: Path, inputs: Iterable[ev.Input]) -> tuple[str, ...]:
    """A person who opens one of these to see what they approve would read the wrong text."""
    now = {given: read_if_regular(root / given.path) for given in inputs if "\0" not in given.path}
    return tuple(given.path for given, data in now.items() if data is not None and digest(data) != given.sha256)


def successor(book: Book[AnyRun]) -> AnyRun | None:
    """The run that was approved in this refused one's place, as it began."""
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
        asked = proposal(refused)
        asked = msgspec.structs.replace(asked, changed=_changed(book.root, asked.inputs.values()))
        if not (yes or successor(book) or (confirm and confirm(asked))):
            with book.writing(who) as page:
                page.add(approval.refuse(refused, "approve"))
            needs = approval.needs_approval(refused)
            why = (
                f"The run needs {needs.n} sub-agents and the budget is {needs.budget}, and there is no terminal to ask "
                f"at: ask the user, then run swarm approve {needs.run} --yes."
            )
            raise NeedsApproval(
                needs.run, needs.n, needs.budget, needs.seed, "It was not approved." if confirm else why
            )
        contents = [book.blob(name) for name in refused.opening.blobs() if name]
        # The refused run's lock makes two approvals at once give one run.
        with book.store.transaction(writing=True):
            earlier = successor(book)
            opening = msgspec.structs.replace(renamed(refused.opening), product=__version__)
            made = earlier or found(
                book.root, opening, contents, who, "approve", "yes" if yes else "prompt", refused.id
            )
    warnings = tuple(f"{path} has changed since the refusal; the run has it as it was then." for path in asked.changed)
    fields = msgspec.structs.asdict(created(book.root, made, warnings))
    return ApprovedRun(**fields, follows=refused.id, already=earlier is not None)
