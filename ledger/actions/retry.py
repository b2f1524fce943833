"""`retry`: one more round for an issue of a review, or a chain again from one of its steps."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Unpack, assert_never, overload

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.options import given_to, with_keywords
from ledger.core.approval import still_refused
from ledger.core.resume import stated_feedback
from ledger.errors import SwarmError
from ledger.flows.options import DriveOptions, drive_options
from ledger.flows.start import DryRun
from ledger.identity.actor import as_typed
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import open_run, to_write

if TYPE_CHECKING:
    from ledger.actions.keywords import RetryKeywords
    from ledger.flows.chain import Chained
    from ledger.flows.review.drive import Reviewed


@overload
def retry(
    run: PathLike, unit: str | None = None, *, dry_run: Literal[False] = False, **keywords: Unpack["RetryKeywords"]
) -> "Chained | Reviewed": ...
@overload
def retry(
    run: PathLike, unit: str | None = None, *, dry_run: Literal[True], **keywords: Unpack["RetryKeywords"]
) -> DryRun: ...
@with_keywords(DriveOptions)
def retry(run: PathLike, unit: str | None = None, **keywords: Any) -> "Chained | Reviewed | DryRun":
    """Give an issue of a review another round, or run a chain again from a step. It stops and raises as `run` does.

    `unit` is the issue or the step, by default the one that failed. `feedback` is a person's words for its agents.
    `gate` replaces the gate of a chain's step; without feedback, it first judges the output that is there.
    """
    options = drive_options("retry", given_to("retry", keywords, DriveOptions))
    feedback = stated_feedback(options.feedback and as_typed(options.feedback))
    options = replace(options, feedback=feedback, gate=options.gate and as_typed(options.gate))
    with open_run(options.directory, os.fspath(run), most=2) as opened:
        found = opened.run
    again: Callable[[str, str | None, DriveOptions], Chained | Reviewed | DryRun]
    match found.opening:
        case ev.ChainCreated():
            from ledger.flows import chain

            again = chain.retry
        case ev.ReviewCreated():
            from ledger.flows.review import drive

            again = drive.retry
        case ev.RunCreated() | ev.RunImported() | ev.StudyCreated():
            raise SwarmError(
                f"retry takes a chain or a review; run {found.id} is a {found.kind}. "
                f"To ask a unit again, void its answer, then: swarm run {found.id} --agent NAME"
            )
        case other:
            assert_never(other)
    if found.approval == "pending":
        if not options.dry_run:
            with open_run(options.directory, found.id) as refused:
                to_write(refused, "retry", options.by)  # It records the attempt, and raises.
        raise still_refused(found, "retry")
    return again(found.id, unit, options)
