"""`swarm review`: a coder and an independent reviewer for each issue, each issue on a branch of its own."""

import os
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.agents.protocol import READ_TOOLS, TOOLS, Agent, Request
from ledger.core.review.decide import agents_needed
from ledger.core.state import AnyRun, Case, Review
from ledger.errors import SwarmError
from ledger.flows import start
from ledger.flows.driver import Driver
from ledger.flows.dry_run import Preview, preview
from ledger.flows.jobs import Job
from ledger.flows.options import Orders
from ledger.flows.review import git
from ledger.flows.review.handover import check_conflicts, hand_on, pull_request_target
from ledger.flows.review.issue import work_on
from ledger.flows.review.terms import Terms, prepare
from ledger.projections.bill import Bill, bill
from ledger.projections.review.files import ACCEPTED, Summary, issue_text_name, summary
from ledger.result import Result
from ledger.storage.create_run import namesakes
from ledger.storage.open_run import open_book
from ledger.storage.paths import project_root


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
    moved: tuple[str, ...]
    """Accepted branches that are no longer at the commit that was reviewed."""
    undelivered: tuple[str, ...]
    """Why a pull request or a hand-over that was asked for failed."""
    bill: Bill | None
    directory: str
    head: str
    warnings: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return self.status == "approved" and not (self.undelivered or self.moved or self.message)


def paired(coder: Agent, name: str | None, model: str | None, command: str | None) -> tuple[Agent, Agent]:
    """The coder, and a reviewer like it but for what is given. A model's name means nothing to another program."""
    name = name or coder.name
    if coder.command and "command" not in (coder.name, name):
        raise SwarmError("--command goes with --coder command or --reviewer command.")
    model = model or (coder.model if name == coder.name else None)
    command = command or (coder.command if name == "command" else None)
    return coder if coder.name == "command" else Agent(coder.name, coder.model), Agent(name, model, command)


def _roles(root: Path, team: Team) -> dict[str, start.Role]:
    writing = Request(prompt="", cwd=root, tools=TOOLS)
    reading = Request(prompt="", cwd=root, tools=() if team.reviewer.name == "llm" else READ_TOOLS)
    given = {"coder": (team.coder, writing), "patcher": (team.coder, writing), "reviewer": (team.reviewer, reading)}
    roles = {name: start.Role(name, *what, "the issue's worktree") for name, what in given.items()}
    start.check(roles.values())
    return roles


def _require_ready(root: Path, run: Review, team: Team) -> None:
    for case in run.cases.values():
        if case.tip is None and git.tip(root, branch := case.issue.branch):
            reviews = (other for other in namesakes(root, run.id) if isinstance(other, Review))
            owner = next((r.id for r in reviews if case.issue.id in r.cases and r.cases[case.issue.id].tip), None)
            whose = f" Run {owner} made it; if that is unfinished: swarm run {owner} --agent NAME." if owner else ""
            raise SwarmError(
                f"The branch {branch} exists already, and is not this review's to write on.{whose} "
                f"To keep it and start anew, rename it: git branch -m {branch} NAME"
            )
    if team.pr:
        pull_request_target(root, run.opening)


def _preview(run: Review, exists: bool, roles: dict[str, start.Role], orders: Orders) -> Preview:
    left = [case for case in run.cases.values() if not case.closed]
    spent = sum(a.counts for a in run.attempts.values() if not run.cases[a.start.unit].closed)
    most = agents_needed(len(left), run.opening.rounds) - spent
    return preview(run, exists, [*roles.values()], (min(2 * len(left), most), most), run.opening.gates, orders)


def review(terms: Terms, team: Team, orders: Orders) -> Reviewed | Preview:
    """The same command goes on with its run for as long as an issue is open or one of its branches stands."""

    def goes_on(run: AnyRun) -> bool:
        cases = run.cases.values() if isinstance(run, Review) else ()
        return any(not case.closed or git.tip(root, case.issue.branch) for case in cases)

    root = project_root(orders.directory)
    roles = _roles(root, team)
    opening, contents = prepare(root, terms)
    with start.alone(root, opening, roles.values(), orders):
        run = start.unfinished(root, opening, goes_on, orders)
        if run is None and isinstance(unborn := start.unborn(opening, orders), Review):
            _require_ready(root, unborn, team)
            if orders.dry_run:
                return _preview(unborn, False, roles, orders)
        return run_review(run or start.create(root, opening, contents, roles.values(), "review", orders), team, orders)


def run_review(run: str, team: Team, orders: Orders) -> Reviewed | Preview:
    with open_book(orders.directory, run) as opened:
        root, state = opened.root, opened.of_kind(Review, "review").run
    roles = _roles(root, team)
    if orders.dry_run:
        return _preview(state, True, roles, orders)
    with start.driving(root, state.id, Review, [*roles.values()], orders) as driver:
        state = driver.run
        _require_ready(root, state, team)
        for name in git.LOCATING:  # Nor may the agents and the gates inherit them.
            os.environ.pop(name, None)

        def job(case: Case) -> Job:
            yield from work_on(driver, case, roles)
            yield from hand_on(driver, case, team.pr, team.on_blocked)

        def standing() -> tuple[int, int, int]:
            outcomes = [case.outcome for case in state.cases.values()]
            done = sum(outcome in ACCEPTED for outcome in outcomes)
            return done, len(outcomes) - done - outcomes.count("open"), len(outcomes)

        if all(case.closed for case in state.cases.values()):
            driver.warn("This review had ended, so no agent started. To start anew, delete or rename its branches.")
        driver.drive(map(job, state.cases.values()), standing)
        check_conflicts(driver)
        return _result(driver, team)


def _has_moved(root: Path, run: Review, case: Case) -> bool:
    """A branch that was merged and then deleted has not."""
    tip = git.tip(root, case.issue.branch)
    return tip != case.commit and not (tip is None and git.contains(root, run.opening.base, case.commit or ""))


def _result(driver: Driver[Review], team: Team) -> Reviewed:
    run, root, path = driver.run, driver.book.root, driver.book.path
    asked = {"pull-request": team.pr, "tracker": team.on_blocked}
    handed = [handed for case in run.cases.values() for handed in case.handed.values()]
    closed = all(case.closed for case in run.cases.values())
    accepted = [case for case in run.cases.values() if case.outcome in ACCEPTED]
    return Reviewed(
        status=run.status if closed else "stopped",
        run=run.id,
        disclosure=run.disclosure,
        summary=summary(run),
        texts={id: path(layout.in_tree(run.id, issue_text_name(c))) for id, c in run.cases.items() if c.closed},
        message=driver.why_stopped or ("" if closed else "an issue could not go on, as the warnings say"),
        moved=tuple(c.issue.branch for c in accepted if _has_moved(root, run, c)),
        undelivered=tuple(f"Issue {h.unit}, {h.to}: {h.message}" for h in handed if asked[h.to] and not h.done),
        bill=bill(run.attempts.values()),
        directory=path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
    )
