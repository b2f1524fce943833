"""One more round for an issue."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import AgentChoice
from ledger.core.retry import is_over_budget
from ledger.core.review import people
from ledger.core.review.order import with_dependents
from ledger.core.review.state import IssueState, Review
from ledger.core.state import TOLD_BY_ARGUMENTS
from ledger.errors import SwarmError
from ledger.flows.dry_run import DryRun, dry_run
from ledger.flows.options import DriveOptions
from ledger.flows.retrying import Retry, record_retry
from ledger.flows.review import git
from ledger.flows.review.drive import Reviewed, one_pass
from ledger.flows.review.team import Team, as_before, coder_of, last_reviewers, reviewers_of, team_of, with_endpoint
from ledger.flows.start import driving
from ledger.storage.open_run import of_kind, open_run
from ledger.storage.undelivered import is_undelivered
from ledger.text.escaping import count

_NOT_FROM_LOG = "a command or an address is never taken from the log."


def retry(id: str, asked: Retry, options: DriveOptions) -> Reviewed | DryRun:
    """The issues that waited for it go on too. No other does."""
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Review, "retry")
        run, root = opened.run, opened.root
        owed = run.last_retried if is_undelivered(root, run.id) else None
        case = people.issue_to_retry(run, asked.unit or owed)
        decide = partial(_decide, root, case.issue.id, asked.feedback, options.approved, owed)
        retried, ids = decide(run), with_dependents(case.issue.id, run.opening.depends)
        writer = case.writer_after(retried, run.opening) if retried else case.rounds[-1].writer
        waiting = [run.issues[other] for other in ids[1:] if not run.issues[other].closed]
        team = _team(root, run, case, asked, writes=bool(writer or waiting))
        if options.dry_run:
            agents = bool(writer) + run.opening.reviewers
            found = dry_run(run, team.roles, (agents, agents + sum(c.allowance for c in waiting)), options, exists=True)
            return replace(found, approval="pending") if retried and is_over_budget(run, retried) else found
        with driving(opened, team.roles, options) as driver:
            record_retry(driver, decide, asked.sign)
            return one_pass(driver, team, {}, [case.issue.id, *(other.issue.id for other in waiting)])


def _decide(root: Path, unit: str, feedback: str, approved: bool, owed: str | None, run: Review) -> ev.Retried | None:
    case = run.issues[unit]
    tip = git.current_tip(root, run.opening, case.branch)
    if people.only_goes_on(case, feedback, owes_result=owed == unit and tip in (None, case.tip)):
        return None
    retried = people.retry(run, case, feedback, tip, approved=approved)
    if git.commit_of(root, commit := retried.commit or case.tip or "") is None:
        raise SwarmError(f"This repository lacks commit {commit}, at which issue {unit} was left. Fetch it first.")
    if case.writer_after(retried, run.opening) and git.is_checked_out(root, case.branch):
        raise SwarmError(f"{case.branch} is checked out, so no agent can write on it. Switch to another branch first.")
    return retried


def _team(root: Path, run: Review, case: IssueState, asked: Retry, *, writes: bool) -> Team:
    """Whoever is not named is as before. A command or an address is never taken from the log."""
    starts = (attempt.start for other in (*run.issues.values(), case) for attempt in other.attempts)
    wrote = [start for start in starts if start.role != "reviewer"]
    given = None
    if name := asked.agent or ("command" if asked.command else None):
        given = AgentChoice(name, asked.model, asked.command)
    elif wrote and wrote[-1].agent not in TOLD_BY_ARGUMENTS:
        given = AgentChoice(wrote[-1].agent, asked.model or wrote[-1].model)
    before = last_reviewers(run, case)
    if writes and given is None:
        writer = "--command CMD" if wrote and wrote[-1].agent == "command" else "--agent NAME"
        same = wrote and all(start.arguments == wrote[-1].arguments for start in before)
        others = "" if same or asked.reviewers or asked.reviewer_commands else _reviewer_options(before)
        also = f", and the reviewers, with {others}" if others else ""
        raise SwarmError(f"Name the agent that is to write, with {writer}{also}: {_NOT_FROM_LOG}")
    if asked.reviewers or asked.reviewer_commands or not before or (run.opening.existing and given):
        if given is None and not (asked.reviewers or asked.reviewer_commands):
            raise SwarmError("Name the reviewer, with --reviewer or --reviewer-command.")
        reviewers = reviewers_of(
            given or AgentChoice(""), asked.reviewers, asked.reviewer_models, asked.reviewer_commands
        )
    else:
        reviewers = [_as_before(root, start, given, before) for start in before]
        if models := asked.reviewer_models or ((asked.model,) if run.opening.existing and asked.model else ()):
            names, commands = [r.name for r in reviewers], [r.command for r in reviewers if r.command]
            reviewers = reviewers_of(AgentChoice(""), names, models, commands)
    if len(reviewers) != run.opening.reviewers:
        raise SwarmError(f"Run {run.id} has {count(run.opening.reviewers, 'reviewer')}. Name each with --reviewer.")
    coder = coder_of(given, reviewers) if writes and given else None
    return team_of(root, coder, with_endpoint(reviewers, asked.endpoint))


def _reviewer_options(starts: list[ev.AgentStarted]) -> str:
    """What names them all again. Empty if the log is enough."""
    names = [start.agent for start in starts]
    if not any(name in TOLD_BY_ARGUMENTS for name in names):
        return ""
    options = [] if set(names) == {"command"} else [f"--reviewer {name}" for name in names]
    options += ["--reviewer-command CMD"] * names.count("command")
    served = any(name != "command" and name in TOLD_BY_ARGUMENTS for name in names)
    return " ".join(options) + (" and the server's options" if served else "")


def _as_before(
    root: Path, start: ev.AgentStarted, given: AgentChoice | None, before: list[ev.AgentStarted]
) -> AgentChoice:
    if choice := as_before(root, start, given):
        return choice
    raise SwarmError(f"Name the reviewers again, as with {_reviewer_options(before)}: {_NOT_FROM_LOG}")
