"""`override`: a person lifts a reviewer's block. Who, when and why go on record."""

from ledger import layout
from ledger.core.review import decide
from ledger.core.review.state import Review
from ledger.errors import SwarmError
from ledger.flows.witness import witness_result
from ledger.identity.actor import as_typed, refuse_inside_agent
from ledger.projections.review.status import issue_text_name
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.open_run import open_to_write
from ledger.storage.ledger.signatures import sign_decision
from ledger.workspace import git


class Overridden(Result, frozen=True, kw_only=True):
    run: str
    issue: str
    branch: str
    commit: str
    reason: str
    text: str
    """The path of the pull request's text."""
    warnings: tuple[str, ...] = ()


def override(
    run: str, issue: str, reason: str, *, sign: PathLike | None = None, directory: PathLike = ".", by: str | None = None
) -> Overridden:
    """Lift the block on an issue of a review. No branch is pushed, but a witness is told."""
    refuse_inside_agent("override a block")
    with open_to_write(directory, run, Review, "override", by) as opened:
        with opened.writing() as batch:
            case = decide.issue_named(opened.run, issue)
            event = decide.override(case, as_typed(reason))
            if (tip := git.current_tip(opened.root, opened.run.opening, case.branch)) not in (None, event.commit):
                raise SwarmError(
                    f"{case.branch} is at {tip}, and the block is on {event.commit}, so lifting it would not cover the "
                    f"branch. To have the branch reviewed as it is now: swarm retry {opened.run.id} {event.unit}"
                )
            batch.add(event)
            sign_decision(opened.root, batch, sign)
        warnings = witness_result(opened)
    return Overridden(
        status="overridden",
        run=opened.run.id,
        issue=event.unit,
        branch=case.branch,
        commit=event.commit,
        reason=event.reason,
        text=opened.path(layout.in_tree(opened.run.id, issue_text_name(case))),
        warnings=warnings,
    )
