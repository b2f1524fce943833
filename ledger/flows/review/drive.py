"""One pass over a review's issues."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.agents.protocol import Agent, AgentChoice
from ledger.core.caveats import Caveat, caveats
from ledger.core.review import decide
from ledger.core.review.approvals import lapse
from ledger.core.review.order import in_order
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver, delivered
from ledger.flows.dry_run import DryRun, dry_run
from ledger.flows.jobs import Job, until_others_move
from ledger.flows.options import DriveOptions
from ledger.flows.review import git, github
from ledger.flows.review.handover import Handovers, check_conflicts, hand_on
from ledger.flows.review.hidden import hidden_values
from ledger.flows.review.issue import work_on
from ledger.flows.review.preparing import BASE, try_base
from ledger.flows.review.team import Team, as_before, last_reviewers, team_of
from ledger.flows.start import driving, with_model_as_before
from ledger.projections.bill import Bill, bill
from ledger.projections.review.files import issue_text_name
from ledger.projections.review.summary import Summary, summary
from ledger.result import Result
from ledger.storage.known import known_of
from ledger.storage.namesakes import namesakes
from ledger.storage.open_run import of_kind, open_run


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


def require_ready(root: Path, run: Review, handovers: Handovers) -> None:
    for case in run.issues.values():
        if case.tip is None and git.tip(root, branch := case.branch):
            reviews = (other for other in namesakes(root, run.id, None) if isinstance(other, Review))
            owner = next((r.id for r in reviews if case.issue.id in r.issues and r.issues[case.issue.id].tip), None)
            whose = f" Run {owner} made it: swarm run {owner} --agent NAME goes on, and swarm retry adds a round."
            raise SwarmError(
                f"The branch {branch} exists already, and is not this review's to write on.{whose if owner else ''} "
                f"To keep it and start afresh, rename it: git branch -m {branch} NAME"
            )
        if case.tip is None and (other := git.in_the_way(root, case.branch)):
            raise SwarmError(
                f"Git cannot make the branch {case.branch} while there is one named {other}. "
                f"Rename that one: git branch -m {other} NAME"
            )
        if "pull-request" in handovers:
            github.target(root, run.opening, case.branch)


def dry_run_of(run: Review, team: Team, options: DriveOptions, *, exists: bool) -> DryRun:
    found = dry_run(run, team.roles, decide.agents_left(run), options, exists=exists)
    return replace(found, issues={id: case.issue.title for id, case in run.issues.items()}, setup=run.opening.setup)


def go_on(id: str, agent: Agent, options: DriveOptions) -> Reviewed | DryRun:
    with open_run(options.directory, id) as readable:
        root, run = readable.root, of_kind(readable, Review, "review").run
        team = team_of(root, None if run.opening.existing else agent.choice, _reviewers(root, run, agent.choice))
    return drive(id, team, {}, options)


def _reviewers(root: Path, run: Review, given: AgentChoice) -> list[AgentChoice]:
    """The one agent stands in for a lone reviewer. Several stay who they were, or one verdict would pass for all."""
    if run.opening.reviewers == 1 or not decide.agents_left(run)[1]:
        return [given] * run.opening.reviewers
    starts = last_reviewers(run, next(iter(run.issues.values())))
    if len(known := [c for start in starts if (c := as_before(root, start, given))]) < run.opening.reviewers:
        raise SwarmError(
            f"Run {run.id} has {run.opening.reviewers} reviewers, and its log does not say enough to start each. "
            "To go on, give the same swarm review command."
        )
    return known


def _with_models_as_before(root: Path, run: Review, team: Team, options: DriveOptions) -> Team:
    attempts = sorted((attempt for case in run.issues.values() for attempt in case.attempts), key=lambda one: one.seq)
    wrote, judged = ([a.start for a in attempts if (a.start.role == "reviewer") == judges] for judges in (False, True))
    given = [role.agent.choice for role in team.reviewers]
    by_seat = [[start] for start in last_reviewers(run, next(iter(run.issues.values())))] if given[1:] else [judged]
    reviewers = [
        with_model_as_before(one, run, starts, options)
        for one, starts in zip(given, by_seat or [[]] * len(given), strict=True)
    ]
    writer = team.writers["coder"].agent.choice if team.writers else None
    coder = writer and with_model_as_before(writer, run, wrote, options)
    return team if (coder, reviewers) == (writer, given) else team_of(root, coder, reviewers)


def drive(id: str, team: Team, handovers: Handovers, options: DriveOptions) -> Reviewed | DryRun:
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Review, "review")
        run = opened.run
        team = _with_models_as_before(opened.root, run, team, options)
        if options.dry_run:
            return dry_run_of(run, team, options, exists=True)
        with driving(opened, team.roles, options) as driver:
            require_ready(opened.root, run, handovers)
            if not any(case.outcome == "open" or decide.reopening(case) for case in run.issues.values()):
                driver.warn(f"This review had ended, so no agent started. For another round: swarm retry {id} ISSUE")
            return one_pass(driver, team, handovers, run.issues)


def one_pass(driver: Driver[Review], team: Team, handovers: Handovers, ids: Collection[str]) -> Reviewed:
    """The base is tried first, and an issue's turn comes after those that it depends on."""
    run, pending = driver.run, {BASE, *ids}
    driver.hidden = hidden_values(driver.opened.root, run)

    if decide.must_try_base(run):
        driver.options.tell(f"Trying the set-up and the gates on {run.opening.base}, before any agent starts.")

    def job(id: str) -> Job:
        try:
            if id != BASE:
                while pending & {BASE, *run.opening.depends.get(id, ())}:
                    yield from until_others_move()
                yield from work_on(driver, run.issues[id], team)
                yield from hand_on(driver, run.issues[id], handovers)
            elif decide.must_try_base(run):
                yield from try_base(driver)
        finally:
            pending.remove(id)

    ordered = [id for id in in_order(run.issues, run.opening.depends) if id in ids]
    driver.drive(map(job, [BASE, *ordered]), decide.standing, decide.trial_result)
    check_conflicts(driver)
    for id, case in run.issues.items():
        if case.accepted and (why := lapse(run, case, partial(git.contains, driver.opened.root))):
            driver.warn(f"Issue {id} {why}.")
            if case.pull_request and "pull-request" not in case.handed:
                driver.warn(
                    f"{case.pull_request} still says that issue {id} is approved. "
                    "To correct its text, give the same swarm review command with --pr."
                )
        if not case.accepted and decide.handovers(case, ["pull-request"]):
            driver.warn(
                f"Issue {id} is {case.outcome}, and {case.pull_request} still says that it is approved. "
                "To correct its text, give the same swarm review command with --pr."
            )
    return delivered(_result(driver, handovers), driver.interrupted)


def _has_moved(root: Path, run: Review, case: IssueState) -> bool:
    """A branch that was merged and then deleted has not."""
    if tip := git.current_tip(root, run.opening, case.branch):
        return tip != case.commit
    return not git.contains(root, git.resolve(root, run.opening.base) or "", case.commit or "")


def _result(driver: Driver[Review], asked: Handovers) -> Reviewed:
    run, root, path = driver.run, driver.opened.root, driver.opened.path
    handed = [handed for case in run.issues.values() for handed in case.handed.values()]
    closed = all(case.outcome != "open" for case in run.issues.values())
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
        moved=tuple(c.branch for c in accepted if _has_moved(root, run, c)),
        undelivered=tuple(f"Issue {h.unit}, {h.to}: {h.message}" for h in handed if h.to in asked and not h.done),
        bill=bill(run.spent),
        directory=path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
        caveats=caveats(run, known_of(root, run, driver.opened.store)),
    )
