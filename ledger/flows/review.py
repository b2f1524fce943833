"""`swarm review`: a coder and an independent reviewer for each issue, each issue on a branch of its own."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ledger import __version__, layout
from ledger import events as ev
from ledger.actions.book import open_book
from ledger.actions.founding import namesakes, new_id, read_settings
from ledger.actions.result import Result
from ledger.agents.protocol import TOOLS, Agent, Request
from ledger.contracts.issue import parse_issue
from ledger.contracts.shape import Source, source_text
from ledger.contracts.template import placeholders, unknown_placeholder
from ledger.decide.draft import frozen
from ledger.decide.review import agents_needed
from ledger.errors import InputError, SwarmError
from ledger.files.paths import PathLike, project_root
from ledger.files.reading import packaged, read_input
from ledger.flows import git, start
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job
from ledger.flows.orders import Orders
from ledger.flows.review_case import work_on
from ledger.flows.review_handover import check_conflicts, hand_on, pull_request_target
from ledger.projections.bill import Bill, bill
from ledger.projections.review import ACCEPTED, Summary, issue_text_name, summary
from ledger.projections.review_briefs import PLACEHOLDERS, REQUIRED
from ledger.state import AnyRun, Case, Review

PATTERNS = "CODEBASE-PATTERNS.md"
READ_TOOLS = ("read", "grep", "find", "ls")


class Terms(Struct, frozen=True, kw_only=True):
    """What is frozen in the run."""

    issues: Sequence[PathLike]
    base: str | None
    gates: tuple[str, ...]
    rounds: int
    max_diff: int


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


def _roles(root: Path, team: Team) -> dict[str, start.Role]:
    writing = Request(prompt="", cwd=root, tools=TOOLS)
    reading = Request(prompt="", cwd=root, tools=() if team.reviewer.name == "llm" else READ_TOOLS)
    given = {"coder": (team.coder, writing), "patcher": (team.coder, writing), "reviewer": (team.reviewer, reading)}
    roles = {name: start.Role(name, *what, "the issue's worktree") for name, what in given.items()}
    start.check(roles.values())
    return roles


def _template(root: Path, role: str, problems: list[str]) -> Source:
    label, path = f"The {role}'s brief", f".swarm/{role}.md"
    if not os.path.lexists(root / path):
        return Source(label, "(packaged)", packaged(f"data/review/{role}.md"))
    source = read_input(root, label, path)
    used = placeholders(source_text(source, problems) or "")
    problems += [
        unknown_placeholder(n, path, at, PLACEHOLDERS[role]) for n, at in used.items() if n not in PLACEHOLDERS[role]
    ]
    problems += [f"{label} must hold {{{{{name}}}}}. Add it to {path}." for name in REQUIRED[role] if name not in used]
    return source


def _prepare(root: Path, terms: Terms) -> tuple[ev.ReviewCreated, list[bytes]]:
    problems: list[str] = []
    files = [read_input(root, "Issue", path) for path in terms.issues]
    issues = tuple(parse_issue(file, problems) for file in files)
    first: dict[str, Source] = {}
    for issue, file in zip(issues, files, strict=True):
        if first.setdefault(issue.id, file) is not file:
            problems.append(f"Issues {first[issue.id].path} and {file.path} would share {issue.branch}. Rename one.")
    templates = {role: _template(root, role, problems) for role in PLACEHOLDERS}
    patterns = read_input(root, "Patterns", PATTERNS) if os.path.lexists(root / PATTERNS) else None
    if patterns:
        source_text(patterns, problems)
    if not all(gate.strip() for gate in terms.gates):
        problems.append("--gate takes a command, and an empty one would always pass.")
    if problems:
        raise InputError(*problems)
    base, commit = git.base_of(root, terms.base)
    opening = ev.ReviewCreated(
        run=new_id("review"),
        n=agents_needed(len(issues), terms.rounds),
        settings=read_settings(root),
        product=__version__,
        issues=issues,
        files=tuple(map(frozen, files)),
        base=base,
        base_commit=commit,
        gates=terms.gates,
        rounds=terms.rounds,
        max_diff=terms.max_diff,
        templates={role: frozen(source) for role, source in templates.items()},
        patterns=frozen(patterns) if patterns else None,
    )
    return opening, [source.data for source in (*files, *templates.values(), patterns) if source]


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


def _preview(run: Review, exists: bool, roles: dict[str, start.Role], orders: Orders) -> start.Preview:
    left = [case for case in run.cases.values() if not case.closed]
    spent = sum(a.counts for a in run.attempts.values() if not run.cases[a.start.unit].closed)
    most = agents_needed(len(left), run.opening.rounds) - spent
    return start.preview(run, exists, [*roles.values()], (min(2 * len(left), most), most), run.opening.gates, orders)


def review(terms: Terms, team: Team, orders: Orders) -> Reviewed | start.Preview:
    """The same command goes on with its run for as long as an issue is open or one of its branches stands."""

    def goes_on(run: AnyRun) -> bool:
        cases = run.cases.values() if isinstance(run, Review) else ()
        return any(not case.closed or git.tip(root, case.issue.branch) for case in cases)

    root = project_root(orders.directory)
    roles = _roles(root, team)
    opening, contents = _prepare(root, terms)
    with start.alone(root, opening, roles.values(), orders):
        run = start.unfinished(root, opening, goes_on, orders)
        if run is None and isinstance(unborn := start.unborn(opening, orders), Review):
            _require_ready(root, unborn, team)
            if orders.dry_run:
                return _preview(unborn, False, roles, orders)
        return run_review(run or start.create(root, opening, contents, roles.values(), "review", orders), team, orders)


def run_review(run: str, team: Team, orders: Orders) -> Reviewed | start.Preview:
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


def _result(driver: Driver[Review], team: Team) -> Reviewed:
    run, path = driver.run, driver.book.path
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
        moved=tuple(
            c.issue.branch for c in accepted if git.tip(driver.book.root, c.issue.branch) not in (None, c.commit)
        ),
        undelivered=tuple(f"Issue {h.unit}, {h.to}: {h.message}" for h in handed if asked[h.to] and not h.done),
        bill=bill(run.attempts.values()),
        directory=path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
    )
