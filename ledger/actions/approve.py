"""`approve`: let a refused run go ahead as a new run, let a paused chain go on, or sign an outcome."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from msgspec.structs import asdict, replace

from ledger.core import approval
from ledger.core.approval import Proposal
from ledger.core.caveats import why_not_ended
from ledger.core.chain import Chain
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows.start import approve_refused
from ledger.flows.witness import witness_of, witness_start
from ledger.identity.actor import refuse_inside_agent
from ledger.projections.status import Created, created
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import WritableRun, open_run, to_write
from ledger.storage.ledger.signatures import sign_outcome

if TYPE_CHECKING:
    from ledger.core.review.state import Review


class ApprovedRun(Created, frozen=True, kw_only=True):
    follows: str
    already: bool
    """It had been approved before, and no further run was created."""
    step: str | None = None
    """The step of a paused chain that was approved. `run` and `follows` are then both that chain."""
    signed: str | None = None
    """The key that signed the outcome of a chain or a review. `run` and `follows` are then both that run."""


def approve(
    run: str,
    *,
    yes: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> ApprovedRun:
    """Approve a run that was refused for its size, or let a paused chain go on.

    With neither `yes` nor a `confirm` that agrees, NeedsApproval is raised. `sign` is the file of an SSH key that signs
    the approval; for a chain or a review that has ended, it signs the outcome.
    """
    approval.require_plain_answer("yes", yes)
    refuse_inside_agent("approve a run")
    with open_run(directory, run) as readable:
        opened = to_write(readable, "approve", by)
        named = opened.run
        if isinstance(named, Chain) and (paused := named.paused_at):
            from ledger.flows.chain import approve_pause  # Other runs do not need it.

            approve_pause(cast(WritableRun[Chain], opened), paused, yes=yes, confirm=confirm, sign=sign)
            return ApprovedRun(**asdict(created(named, opened.path)), follows=named.id, already=False, step=paused.id)
        if sign is not None and named.HAS_OUTCOME and named.approval != "pending":
            with opened.writing() as batch:
                if why_not_ended(named):
                    raise SwarmError(f"Run {named.id} has not ended, so it has no outcome to sign.")
                key = sign_outcome(opened.root, batch, sign)
                if named.kind == "review":
                    from ledger.workspace.proofs import sign_verdicts  # Only a review pays for git.

                    sign_verdicts(opened.root, cast("Review", named), sign)
            fields = asdict(replace(created(named, opened.path), next=f"swarm verify {named.id}"))
            return ApprovedRun(**fields, follows=named.id, already=False, signed=key)
        made, already, changed = approve_refused(opened, yes=yes, confirm=confirm, sign=sign)
    warnings = tuple(f"{path} has changed since the refusal; the run has it as it was then." for path in changed)
    if witness_of(opened.root) and isinstance(made, Swarm):  # An assistant may start its agents next.
        with open_run(directory, made.id) as approved:
            warnings += witness_start(to_write(approved, "approve", by))
    if already and sign is not None:
        warnings += (f"Nothing was signed: an approval is signed as it is given, and {made.id} has its own.",)
    return ApprovedRun(**asdict(created(made, opened.path, warnings, named)), follows=named.id, already=already)
