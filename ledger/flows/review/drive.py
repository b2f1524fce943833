"""One pass over a review's issues."""

from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.agents.protocol import READ_TOOLS, TOOLS, Agent, Request
from ledger.core.caveats import Caveat, caveats
from ledger.core.review import decide
from ledger.core.review.state import IssueState, Review
from ledger.core.state import ENDPOINTS
from ledger.errors import SwarmError
from ledger.flows.driver import Driver, delivered
from ledger.flows.dry_run import DryRun, dry_run
from ledger.flows.jobs import Job
from ledger.flows.options import DriveOptions
from ledger.flows.review import git
from ledger.flows.review.handover import check_conflicts, hand_on, pull_request_target
from ledger.flows.review.issue import work_on
from ledger.flows.start import Role, driving
from ledger.methods.replies.finder import MAX_REPLY
from ledger.methods.structured import verdict_schema
from ledger.projections.bill import Bill, bill
from ledger.projections.review.files import issue_text_name
from ledger.projections.review.summary import Summary, summary
from ledger.result import Result
from ledger.storage.known import known_of
from ledger.storage.namesakes import namesakes
from ledger.storage.open_run import of_kind, open_run


class Team(Struct, frozen=True, kw_only=True):
    """What may differ from one pass to the next."""

    coder: Agent
    reviewer: Agent
    pr: bool = False
    on_blocked: str | None = None


class Reviewed(Result, frozen=True, kw_only=True):
    """The status is `approved`, `blocked`, `failed`, or `stopped` where the same command would go on."""

    run: str
    disclosure: str
    summary: Summary
    texts: dict[str, str]
    """For each closed issue, the path of its pull request's text or of its findings."""
    message: str
    """Why it stopped."""
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    reopens: tuple[str, ...]
    """Issues whose agent failed, and which the same command asks again."""
    moved: tuple[str, ...]
    """Accepted branches that are no longer at the commit that was reviewed."""
    undelivered: tuple[str, ...]
    """Why a pull request or a hand-over that was asked for failed."""
    bill: Bill | None
    directory: str
    head: str
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()

    @property
    def succeeded(self) -> bool:
        return self.status == "approved" and not (self.undelivered or self.moved or self.message)


def roles_of(root: Path, team: Team) -> dict[str, Role]:
    writing = Request(prompt="", cwd=root, tools=TOOLS, unset=git.LOCATING)
    schema = verdict_schema()
    reading = Request(
        schema=schema,
        untrusted=True,
        longest_reply=MAX_REPLY,
        prompt="",
        cwd=root,
        tools=() if team.reviewer.choice.name in ("llm", *ENDPOINTS) else READ_TOOLS,
        unset=git.LOCATING,
    )
    given = {"coder": (team.coder, writing), "patcher": (team.coder, writing), "reviewer": (team.reviewer, reading)}
    return {name: Role(name, *what, "the issue's worktree") for name, what in given.items()}


def require_ready(root: Path, run: Review, team: Team) -> None:
    for case in run.issues.values():
        if case.tip is None and git.tip(root, branch := case.issue.branch):
            reviews = (other for other in namesakes(root, run.id, None) if isinstance(other, Review))
            owner = next((r.id for r in reviews if case.issue.id in r.issues and r.issues[case.issue.id].tip), None)
            whose = f" Run {owner} made it; if that is unfinished: swarm run {owner} --agent NAME." if owner else ""
            raise SwarmError(
                f"The branch {branch} exists already, and is not this review's to write on.{whose} "
                f"To keep it and start anew, rename it: git branch -m {branch} NAME"
            )
    if team.pr:
        pull_request_target(root, run.opening)


def dry_run_of(run: Review, roles: dict[str, Role], options: DriveOptions, *, exists: bool) -> DryRun:
    return dry_run(run, [*roles.values()], decide.agents_left(run), options, exists=exists)


def go_on(id: str, agent: Agent, options: DriveOptions) -> Reviewed | DryRun:
    return drive(id, Team(coder=agent, reviewer=agent), options)


def drive(id: str, team: Team, options: DriveOptions) -> Reviewed | DryRun:
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Review, "review")
        run, roles = opened.run, roles_of(opened.root, team)
        if options.dry_run:
            return dry_run_of(run, roles, options, exists=True)
        with driving(opened, [*roles.values()], options) as driver:
            require_ready(opened.root, run, team)

            def job(case: IssueState) -> Job:
                yield from work_on(driver, case, roles)
                yield from hand_on(driver, case, team.pr, team.on_blocked)

            if not decide.agents_left(run)[1] and all(case.closed for case in run.issues.values()):
                driver.warn("This review had ended, so no agent started. To start anew, delete or rename its branches.")
            driver.drive(map(job, run.issues.values()), decide.standing, decide.trial_result)
            check_conflicts(driver)
            return delivered(_result(driver, team), driver.interrupted)


def _has_moved(root: Path, run: Review, case: IssueState) -> bool:
    """A branch that was merged and then deleted has not."""
    tip = git.tip(root, case.issue.branch)
    return tip != case.commit and not (tip is None and git.contains(root, run.opening.base, case.commit or ""))


def _result(driver: Driver[Review], team: Team) -> Reviewed:
    run, root, path = driver.run, driver.opened.root, driver.opened.path
    asked = {"pull-request": team.pr, "tracker": team.on_blocked}
    handed = [handed for case in run.issues.values() for handed in case.handed.values()]
    closed = all(case.closed for case in run.issues.values())
    accepted = [case for case in run.issues.values() if case.accepted]
    return Reviewed(
        status=run.status if closed else "stopped",
        run=run.id,
        disclosure=run.disclosure,
        summary=summary(run),
        texts={id: path(layout.in_tree(run.id, issue_text_name(c))) for id, c in run.issues.items() if c.closed},
        message=driver.why_stopped or ("" if closed else "an issue could not go on, as the warnings or the log say"),
        stopped=driver.stop_cause,
        reopens=tuple(id for id, case in run.issues.items() if decide.reopening(case)),
        moved=tuple(c.issue.branch for c in accepted if _has_moved(root, run, c)),
        undelivered=tuple(f"Issue {h.unit}, {h.to}: {h.message}" for h in handed if asked[h.to] and not h.done),
        bill=bill(run.spent),
        directory=path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
        caveats=caveats(run, known_of(root, run, driver.opened.store)),
    )
