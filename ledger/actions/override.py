"""`override`: a person lifts a reviewer's block. Who, when and why go on record."""

from ledger import layout
from ledger.core.review import decide as review
from ledger.core.state import Review
from ledger.identity.actor import actor, as_typed, refuse_inside_agent
from ledger.projections.review.files import issue_text_name
from ledger.result import Result
from ledger.storage.open_run import open_book
from ledger.storage.paths import PathLike


class Overridden(Result, frozen=True, kw_only=True):
    run: str
    issue: str
    branch: str
    commit: str
    reason: str
    text: str
    """The path of the pull request's text."""


def override(run: str, issue: str, reason: str, *, directory: PathLike = ".", by: str | None = None) -> Overridden:
    refuse_inside_agent("override a block")
    with open_book(directory, run) as opened:
        book, who = opened.of_kind(Review, "override"), actor(by)
        book.require_approval(who, "override")
        case = review.case_of(book.run, issue)
        with book.writing(who) as page:
            page.add(event := review.override(case, as_typed(reason)))
    return Overridden(
        status="overridden",
        run=book.run.id,
        issue=event.unit,
        branch=case.issue.branch,
        commit=event.commit,
        reason=event.reason,
        text=book.path(layout.in_tree(book.run.id, issue_text_name(case))),
    )
