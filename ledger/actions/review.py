"""`review`: a coder and an independent reviewer for each issue, each issue on a branch of its own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import AgentChoice
from ledger.contracts.definitions.option_types import paths
from ledger.contracts.definitions.options import given_to, with_keywords
from ledger.core.review.decide import goes_on
from ledger.core.review.state import Review
from ledger.flows.options import DriveOptions, drive_options
from ledger.flows.review.drive import Reviewed, drive, dry_run_of, require_ready, team_as_given
from ledger.flows.review.inputs import coder_of, prepare, reviewers_of, team_of, with_endpoint
from ledger.flows.review.policy import under_policy
from ledger.flows.start import DryRun, NewRun
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger.open_run import readable
from ledger.workspace import git

if TYPE_CHECKING:
    from ledger.actions.keywords import ReviewKeywords

_NAMES_AGENTS = ("coder", "model", "command", "reviewer", "reviewer_model", "reviewer_command")
Paths = PathLike | Sequence[PathLike]


@overload
def review(
    issues: Paths = (), *, dry_run: Literal[False] = False, **keywords: Unpack["ReviewKeywords"]
) -> Reviewed: ...
@overload
def review(issues: Paths = (), *, dry_run: Literal[True], **keywords: Unpack["ReviewKeywords"]) -> DryRun: ...
@with_keywords(DriveOptions)
def review(issues: Paths = (), **keywords: Any) -> Reviewed | DryRun:
    """Have each issue, a file or "gh:12", coded on a branch, then judged. It stops, goes on and raises as `run` does.

    With `branch`, existing work is judged, and no agent writes. It then needs no issue.
    """
    options = drive_options("review", given_to("review", keywords, DriveOptions))
    seen = (*options.allow_gates, *options.gates, *options.setup)  # Whoever types a gate has seen it.
    options, given = replace(options, allow_gates=seen), AgentChoice(options.coder, options.model, options.command)
    judges = reviewers_of(given, options.reviewer, options.reviewer_model, options.reviewer_command)
    root, coding = project_root(options.directory), coder_of(given, judges)
    opening, blobs = prepare(root, paths(issues), len(judges), options)
    opening, judges, options = under_policy(root, opening, judges, options)
    judges = with_endpoint(judges, options.endpoint())
    team = team_of(root, coding if options.branch is None else None, judges)
    hooks: dict[ev.Handover, str | None] = {"tracker": options.on_blocked, "on-approved": options.on_approved}
    handovers = {to: line for to, line in hooks.items() if line}
    if options.pr:
        handovers["pull-request"] = ""
    draft = NewRun[Review](root, opening, blobs, options)
    with draft.lock(team.roles):
        id = draft.unfinished(lambda run: goes_on(run, lambda name: bool(git.current_tip(root, run.opening, name))))
        if id is None:
            require_ready(root, draft.run, handovers)
            if options.dry_run:
                return dry_run_of(draft.run, team, options, exists=False)
        elif not (any(map(keywords.get, _NAMES_AGENTS)) or options.endpoint()):
            team = (isinstance(run := readable(root, id), Review) and team_as_given(root, run)) or team
        return drive(id or draft.create(team.roles, "review"), team, handovers, options)
