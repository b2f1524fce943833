"""`approve`: a person lets a refused run's work go ahead, as a new run with the same frozen inputs."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger.core import approval
from ledger.core.approval import Proposal
from ledger.identity.actor import refuse_inside_agent
from ledger.projections.created import Created, created
from ledger.storage.batch import new_blobs
from ledger.storage.create_run import create_run, renamed
from ledger.storage.namesakes import namesakes
from ledger.storage.open_run import open_run, to_write
from ledger.storage.paths import PathLike
from ledger.storage.reading import read_if_regular
from ledger.storage.signatures import require_key
from ledger.text.encoding import digest
from ledger.version import VERSION


class ApprovedRun(Created, frozen=True, kw_only=True):
    follows: str
    already: bool
    """It had been approved before, and no further run was created."""


def _changed(root: Path, inputs: Iterable[ev.Input]) -> tuple[str, ...]:
    """A person who opens one of these to see what they approve would read the wrong text."""
    now = {given: read_if_regular(root / given.path) for given in inputs if "\0" not in given.path}
    return tuple(given.path for given, data in now.items() if data is not None and digest(data) != given.sha256)


def approve(
    run: str,
    *,
    yes: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> ApprovedRun:
    """With neither `yes` nor a `confirm` that agrees, the attempt is recorded and NeedsApproval is raised.

    `sign` is the file of an SSH key, with which the approval is signed.
    """
    approval.require_plain_answer("yes", yes)
    refuse_inside_agent("approve a run")
    with open_run(directory, run) as readable:
        opened = to_write(readable, "approve", by)
        refused, root = opened.run, opened.root
        approval.require_approvable(refused)
        asked = approval.proposal(refused, _changed(root, refused.inputs().values()))
        if not (agreed := approval.successor(refused, namesakes(root, refused.id))):
            require_key(root, sign, refused.id)
        if not (yes or agreed or (confirm and approval.require_plain_answer("what confirm returns", confirm(asked)))):
            with opened.writing() as batch:
                batch.add(approval.refuse(refused, "approve"))
            raise approval.not_approved(refused, asked=confirm is not None)
        blobs = new_blobs()
        blobs.update({name: opened.log.stored(name) for name in refused.opening.blobs() if name})
        # The refused run's lock makes two approvals at once give one run.
        with opened.store.transaction(writing=True):
            earlier = approval.successor(refused, namesakes(root, refused.id))
            opening = msgspec.structs.replace(renamed(refused.opening), product=VERSION)
            how: approval.How = "yes" if yes else "prompt"
            made = earlier or create_run(root, opening, blobs, opened.actor, "approve", how, refused.id, sign=sign)
    warnings = tuple(f"{path} has changed since the refusal; the run has it as it was then." for path in asked.changed)
    if earlier and sign is not None:
        warnings += (f"Nothing was signed: an approval is signed as it is given, and {earlier.id} has its own.",)
    fields = msgspec.structs.asdict(created(made, opened.path, warnings, refused))
    return ApprovedRun(**fields, follows=refused.id, already=earlier is not None)
