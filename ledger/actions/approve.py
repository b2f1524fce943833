"""`approve`: a person lets a refused run's work go ahead, as a new run with the same frozen inputs.

Or they let a paused chain go on.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

import msgspec

from ledger import events as ev
from ledger.contracts.shape import Source
from ledger.core import approval
from ledger.core.approval import Proposal
from ledger.core.caveats import unended
from ledger.core.chain import Chain, StepState, approve_step
from ledger.errors import SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.projections.status import Created, created
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import read_if_regular
from ledger.storage.ledger.create import create_run, renamed
from ledger.storage.ledger.open_run import WritableRun, namesakes, open_run, to_write
from ledger.storage.ledger.signatures import require_key, sign_approval, sign_outcome
from ledger.storage.ledger.store import new_blobs
from ledger.text.encoding import as_printed, digest
from ledger.version import VERSION


class ApprovedRun(Created, frozen=True, kw_only=True):
    follows: str
    already: bool
    """It had been approved before, and no further run was created."""
    step: str | None = None
    """The step of a paused chain that was approved. `run` and `follows` are then both that chain."""
    signed: str | None = None
    """The key that signed the outcome of a chain or a review. `run` and `follows` are then both that run."""


def _changed(root: Path, inputs: Mapping[str, ev.Input]) -> tuple[str, ...]:
    """A person who opens one of these to see what they approve would read the wrong text."""
    now = {given: read_if_regular(root / given.path) for given in inputs.values() if "\0" not in given.path}
    units = inputs.get("units")
    differing = {given: data for given, data in now.items() if data is not None and digest(data) != given.sha256}
    return tuple(given.path for given, data in differing.items() if given != units or _units_differ(given, data))


def _units_differ(frozen: ev.Input, data: bytes) -> bool:
    """A workbook is frozen as CSV. Of a file in a legacy code page, we cannot tell."""
    from ledger.contracts.tables.units import units_as_text  # Most runs need no CSV reader.

    try:
        return digest(units_as_text(Source("Units", frozen.path, data), None).data) != frozen.sha256
    except SwarmError:
        return False


def _approve_step(
    opened: WritableRun[Chain], done: StepState, confirm: Callable[[Proposal], bool] | None, sign: PathLike | None
) -> ApprovedRun:
    """`confirm` is None where no question is to be asked."""
    run, shown = opened.run, approve_step(opened.run, "prompt" if confirm else "yes")
    output = as_printed(run.blob(done.finish.text)) if done.finish else ""
    asked = msgspec.structs.replace(approval.proposal(run), step=done.id, output=output)
    if confirm and not approval.require_plain_answer("what confirm returns", confirm(asked)):
        raise approval.step_not_approved(run, done.id, asked=True)
    with opened.writing() as batch:
        if shown is None or approve_step(run, shown.how) != shown:
            raise SwarmError(f"Run {run.id} has moved on meanwhile, so nothing was approved. See: swarm show {run.id}")
        batch.add(shown)
        sign_approval(opened.root, batch, sign)
    return ApprovedRun(**msgspec.structs.asdict(created(run, opened.path)), follows=run.id, already=False, step=done.id)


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

    `sign` is the file of an SSH key, with which the approval is signed. Of a chain or a review that has ended, it
    signs the outcome.
    """
    approval.require_plain_answer("yes", yes)
    refuse_inside_agent("approve a run")
    with open_run(directory, run) as readable:
        opened = to_write(readable, "approve", by)
        refused, root = opened.run, opened.root
        if isinstance(refused, Chain) and (paused := refused.paused_at):
            require_key(root, sign, refused.id)
            if not (yes or confirm):
                raise approval.step_not_approved(refused, paused.id, asked=False)
            return _approve_step(cast(WritableRun[Chain], opened), paused, None if yes else confirm, sign)
        if sign is not None and refused.kind in ("chain", "review") and refused.approval != "pending":
            with opened.writing() as batch:
                if unended(opened.run):
                    raise SwarmError(f"Run {refused.id} has not ended, so it has no outcome to sign.")
                key = sign_outcome(root, batch, sign)
            fields = msgspec.structs.asdict(created(opened.run, opened.path))
            fields["next"] = f"swarm verify {refused.id}"
            return ApprovedRun(**fields, follows=refused.id, already=False, signed=key)
        approval.require_approvable(refused)
        asked = approval.proposal(refused, _changed(root, refused.inputs()))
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
