"""Drive a review: one pass over its issues, the hand-over of what came of them, and a retry."""

from collections.abc import Collection, Mapping
from functools import partial
from itertools import combinations
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.agents.protocol import AgentChoice
from ledger.core import approval
from ledger.core.caveats import caveats
from ledger.core.resume import is_over_budget
from ledger.core.review import decide
from ledger.core.review.approvals import lapsed_approval, work_beneath
from ledger.core.review.decide import commits_to_merge, handovers
from ledger.core.review.state import IssueState, Review, agents_a_round, in_order
from ledger.core.state import TOLD_BY_ARGUMENTS
from ledger.errors import SwarmError
from ledger.flows.driver import Driver, delivered
from ledger.flows.jobs import Job, Steps, outside_lock, until_others_move
from ledger.flows.options import DriveOptions
from ledger.flows.remembered import recall, remember, was_driven_here
from ledger.flows.review.inputs import Team, as_before, coder_of, last_reviewers, reviewers_of, team_of, with_endpoint
from ledger.flows.review.issue import BASE, secrets_of, try_base, work_on
from ledger.flows.review.proving import correct_proofs, push_with_proof, with_same_change
from ledger.flows.review.together import try_together
from ledger.flows.start import DryRun, PassResult, driving, dry_run, pass_result, record_retry, with_model_as_before
from ledger.projections.review.status import ReviewSummary, issue_text, issue_text_name, summary
from ledger.storage.ledger.catalog import is_undelivered
from ledger.storage.ledger.open_run import of_kind, open_run, runs_of_same_name
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.text.credentials import scrub
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import clipped, count, line
from ledger.workspace import git, github
from ledger.workspace.github import send_pull_request
from ledger.workspace.secrets import committed_secret, fit_to_send, hidden_values, masked, values_never_sent

# What leaves a review, and only when asked: pull requests, and the user's own commands.


Handovers = Mapping[ev.Handover, str]
"""The hand-overs that were asked for, each with its command. A pull request has none."""


def hand_on(driver: Driver[Review], case: IssueState, asked: Handovers) -> Job:
    for to in handovers(case, asked):
        if driver.stop_cause == "interrupted":
            return
        try:
            done, message = yield from _hand(driver, case, to, asked[to])
        except SwarmError as error:
            done, message = False, scrub(str(error), secrets_of(driver))
        driver.batch.add(ev.HandedOn(unit=case.issue.id, to=to, done=done, message=message))
        if not done:  # The command may count on the pull request.
            return


def _other_tries(driver: Driver[Review], case: IssueState) -> list[str]:
    """What the project's other reviews said against this commit, or against one beneath it."""
    run, known = driver.run, project_knowledge(driver.opened.root, driver.run, driver.opened.store)
    held = {
        case.commit,
        *(commit for other, built_on in work_beneath(run, case) for commit in (built_on, other.commit)),
    }
    known = replace(known, blocks=tuple(block for block in known.blocks if block.commit in held))
    told = [caveat.message for caveat in caveats(run, known) if caveat.kind == "other-tries"]
    return with_same_change(driver.opened.root, run, case, told)


def _hand(driver: Driver[Review], case: IssueState, to: ev.Handover, command: str) -> Steps[tuple[bool, str]]:
    run, root = driver.run, driver.opened.root
    secrets = yield from outside_lock(partial(values_never_sent, root, run, driver.hidden))
    lapsed = (
        (yield from outside_lock(partial(lapsed_approval, run, case, partial(git.contains, root))))
        if case.accepted
        else None
    )
    text = fit_to_send(secrets, issue_text(run, case, lapsed, _other_tries(driver, case)))
    title = as_printed(fit_to_send(secrets, encode(line(case.issue.title))))
    send = partial(send_pull_request, root, run.opening, case, title, text)
    if lapsed and to == "pull-request" and case.pull_request:
        yield from outside_lock(send)
        raise SwarmError(f"Nothing was pushed, and {case.pull_request} says that it {lapsed}.")
    if lapsed:
        raise SwarmError(f"Nothing was sent, since it {lapsed}.")
    if case.accepted and (yield from outside_lock(partial(git.resolve, root, case.branch))) != case.commit:
        raise SwarmError(
            f"{case.branch} is no longer at {case.commit}, the commit that was reviewed; nothing was sent. "
            f"To have it reviewed as it is now: swarm retry {run.id} {case.issue.id}"
        )
    if case.accepted and (why := (yield from outside_lock(partial(committed_secret, root, run, case, secrets)))):
        raise SwarmError(
            f"On {case.branch}, {why}, so nothing was pushed or sent. Rewrite that commit, then: "
            f"swarm retry {run.id} {case.issue.id}. If it is no secret, push the branch yourself."
        )
    if to == "pull-request":
        if case.accepted:
            yield from push_with_proof(driver, case)
        return True, (yield from outside_lock(send))
    if to == "on-approved" and run.failed_together:
        raise SwarmError("The command did not run, since a gate fails on the accepted work together.")
    told = {
        "SWARM_BRANCH": case.branch,
        "SWARM_TITLE": title,
        "SWARM_COMMIT": case.commit or "",
        "SWARM_PULL_REQUEST": case.pull_request or "",
    }
    outcome = yield from driver.execute(command, root, text, driver.environment(case.issue.id) | told, git.LOCATING)
    return outcome.failure is None, clipped(f"{outcome.message} {outcome.text}".strip(), 1000)


def check_conflicts(driver: Driver[Review]) -> None:
    if not (accepted := commits_to_merge(driver.run)):
        return
    try:
        merges = [
            (a, b, git.conflicts(driver.opened.root, accepted[a], accepted[b])) for a, b in combinations(accepted, 2)
        ]
    except SwarmError as error:
        driver.warn(str(error))
        return
    secrets = secrets_of(driver)
    with driver.opened.writing() as batch:
        clashes = tuple(
            (a, b, tuple(masked(file, secrets) for file in files)) for a, b, files in merges if files is not None
        )
        batch.add(ev.ConflictsChecked(units=tuple(accepted), conflicts=clashes))


# The pass.


class Reviewed(PassResult, frozen=True, kw_only=True):
    """The status is `approved`, `blocked`, `failed`, or `stopped` where the same command would go on."""

    summary: ReviewSummary
    texts: dict[str, str]
    """For each closed issue, the path of its pull request's text or of its findings."""
    message: str
    """Why it stopped."""
    reopens: tuple[str, ...]
    """Issues whose agent failed, and which the same command asks again."""
    moved: tuple[str, ...]
    """Accepted branches that are no longer at the commit that was reviewed."""
    undelivered: tuple[str, ...]
    """Why a pull request or a hand-over that was asked for failed."""

    @property
    def succeeded(self) -> bool:
        is_held = self.undelivered or self.moved or self.message or self.summary.fails_together
        return self.status == "approved" and not is_held


def require_ready(root: Path, run: Review, handovers: Handovers) -> None:
    for case in run.issues.values():
        if case.tip is None and git.tip(root, branch := case.branch):
            reviews = (other for other in runs_of_same_name(root, run.id, None) if isinstance(other, Review))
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


def _require_own_gates(root: Path, run: Review, options: DriveOptions) -> None:
    """A ledger that came with a copy of the folder brings commands that nobody here has typed."""
    is_copied = decide.follows_dependencies(run) and run.spent.agents and not was_driven_here(root, run.id)
    is_unread = run.commands() and not approval.is_allowed(run, options.allow_gates)
    if is_copied and is_unread and not git.origin_of(root, run):  # For any other origin, the driver asks.
        allowing = approval.allowing(run)
        raise SwarmError(f"Run {run.id} was started in another folder. Read its gates, then add: {allowing}")


def dry_run_of(run: Review, team: Team, options: DriveOptions, *, exists: bool) -> DryRun:
    found = dry_run(run, team.roles, decide.agents_left(run), options, exists=exists)
    return replace(found, issues={id: case.issue.title for id, case in run.issues.items()}, setup=run.opening.setup)


def team_as_given(root: Path, run: Review) -> Team | None:
    """The team that this clone was last given for the review, if all of it is remembered."""
    given = recall(root, run.id)
    is_whole = len(given.reviewers) == run.opening.reviewers and (given.agent or run.opening.existing)
    return team_of(root, given.agent, given.reviewers) if is_whole else None


def go_on(id: str, choice: AgentChoice | None, options: DriveOptions) -> Reviewed | DryRun:
    """Without a `choice`, the team is as for a retry."""
    with open_run(options.directory, id) as readable:
        root, run = readable.root, of_kind(readable, Review, "review").run
        if choice:
            team = team_of(root, None if run.opening.existing else choice, _reviewers(root, run, choice))
        else:
            team = _team(root, run, next(iter(run.issues.values())), options, writes=not run.opening.existing)
    return drive(id, team, {}, options)


def _reviewers(root: Path, run: Review, given: AgentChoice) -> list[AgentChoice]:
    """The reviewers for `swarm run RUN`. The given agent replaces a lone reviewer; several stay who they were."""
    if run.opening.reviewers == 1 or not decide.agents_left(run)[1]:
        return [given] * run.opening.reviewers
    if len(remembered := recall(root, run.id).reviewers) == run.opening.reviewers:
        return list(remembered)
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
        _require_own_gates(opened.root, run, options)
        with driving(opened, team.roles, options) as driver:
            require_ready(opened.root, run, handovers)
            due = (c.outcome == "open" or decide.reopening(c) or decide.restacking(run, c) for c in run.issues.values())
            if not (any(due) or "pull-request" in handovers):
                driver.warn(f"This review had ended, so no agent started. For another round: swarm retry {id} ISSUE")
            return one_pass(driver, team, handovers, run.issues)


def one_pass(driver: Driver[Review], team: Team, handovers: Handovers, ids: Collection[str]) -> Reviewed:
    """Work on these issues. The base is tried first, and each issue comes after those that it depends on."""
    run, pending = driver.run, {BASE, *ids}
    driver.hidden = hidden_values(driver.opened.root, run)
    coder = team.writers["coder"].agent.choice if team.writers else None
    remember(driver.opened.root, run.id, coder, [role.agent.choice for role in team.reviewers])

    if decide.must_try_base(run):
        driver.options.tell(f"Trying the set-up and the gates on {run.opening.base}, before any agent starts.")

    def job(id: str) -> Job:
        try:
            if id != BASE:
                while pending & {BASE, *run.opening.depends.get(id, ())}:
                    yield from until_others_move()
                yield from work_on(driver, run.issues[id], team)
                if not run.issues[id].accepted:
                    yield from hand_on(driver, run.issues[id], handovers)
            elif decide.must_try_base(run):
                yield from try_base(driver)
        finally:
            pending.remove(id)

    def last() -> Job:
        while pending:
            yield from until_others_move()
        yield from try_together(driver)
        for id in ordered:
            if run.issues[id].accepted:
                yield from hand_on(driver, run.issues[id], handovers)

    ordered = [id for id in in_order(run.issues, run.opening.depends) if id in ids]
    driver.drive([*map(job, [BASE, *ordered]), last()], decide.standing, decide.trial_result)
    check_conflicts(driver)
    correct_proofs(driver, with_pr="pull-request" in handovers)
    for id, case in run.issues.items():
        if case.accepted and (why := lapsed_approval(run, case, partial(git.contains, driver.opened.root))):
            driver.warn(f"Issue {id} {why}.")
            if case.pull_request and "pull-request" not in case.handed:
                driver.warn(
                    f"{case.pull_request} still says that issue {id} is approved. "
                    "To correct its text, give the same swarm review command with --pr."
                )
        elif case.accepted and case.pull_request and "pull-request" not in case.handed:
            driver.warn(
                f"{case.pull_request} is out of date. To update it, give the same swarm review command with --pr."
            )
        if not case.accepted and decide.handovers(case, ["pull-request"]):
            driver.warn(
                f"Issue {id} is {case.outcome}, and {case.pull_request} still says that it is approved. "
                "To correct its text, give the same swarm review command with --pr."
            )
    return delivered(_result(driver, handovers), driver.interrupted)


def _has_moved(root: Path, run: Review, case: IssueState) -> bool:
    """Whether the branch has left the reviewed commit. One that was merged and then deleted has not."""
    if tip := git.current_tip(root, run.opening, case.branch):
        return tip != case.commit
    return not git.contains(root, git.resolve(root, run.opening.base) or "", case.commit or "")


def _result(driver: Driver[Review], asked: Handovers) -> Reviewed:
    run, root, path = driver.run, driver.opened.root, driver.opened.path
    handed = [handed for case in run.issues.values() for handed in case.handed.values()]
    closed = all(case.outcome != "open" and not decide.restacking(run, case) for case in run.issues.values())
    accepted = [case for case in run.issues.values() if case.accepted]
    return Reviewed(
        **pass_result(driver, run.status if closed else "stopped"),
        summary=summary(run),
        texts={id: path(layout.in_tree(run.id, issue_text_name(c))) for id, c in run.issues.items() if c.closed},
        message=driver.why_stopped or ("" if closed else "an issue could not go on, as the warnings or the log say"),
        reopens=tuple(id for id, case in run.issues.items() if decide.reopening(case)),
        moved=tuple(c.branch for c in accepted if _has_moved(root, run, c)),
        undelivered=tuple(f"Issue {h.unit}, {h.to}: {h.message}" for h in handed if h.to in asked and not h.done),
    )


# One more round for an issue.


_NOT_FROM_LOG = "a command or an address is never taken from the log."


def retry(id: str, unit: str | None, options: DriveOptions) -> Reviewed | DryRun:
    """Give one issue another round. The issues that depend on it go on too, and no other does."""
    if options.gate is not None:
        raise SwarmError(f"--gate is for a chain's step. Run {id} is a review, and keeps its gates.")
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Review, "retry")
        run, root = opened.run, opened.root
        owed = run.last_retried if is_undelivered(root, run.id) else None
        case = decide.issue_to_retry(run, unit or owed)
        decided = partial(_decide, root, case.issue.id, options.feedback or "", options.approved, owed)
        retried = decided(run)
        writer = case.writer_after(retried, run.opening) if retried else case.rounds[-1].writer
        waiting = [other for other in run.dependents(case) if decide.follows_dependencies(run) or not other.closed]
        team = _team(root, run, case, options, writes=bool(writer or waiting or decide.restacking(run, case)))
        if options.dry_run:
            agents = bool(writer) + run.opening.reviewers
            more = sum(agents_a_round(run.opening) if other.closed else other.allowance for other in waiting)
            found = dry_run(run, team.roles, (agents, agents + more), options, exists=True)
            return replace(found, approval="pending") if retried and is_over_budget(run, retried) else found
        _require_own_gates(root, run, options)
        with driving(opened, team.roles, options) as driver:
            record_retry(driver, decided)
            return one_pass(driver, team, {}, [case.issue.id, *(other.issue.id for other in waiting)])


def _decide(root: Path, unit: str, feedback: str, approved: bool, owed: str | None, run: Review) -> ev.Retried | None:
    case = run.issues[unit]
    tip = git.current_tip(root, run.opening, case.branch)
    if decide.only_goes_on(case, feedback, owes_result=owed == unit and tip in (None, case.tip)):
        return None
    if decide.restacking(run, case) and not feedback and tip in (None, case.tip):
        return None
    retried = decide.retry(run, case, feedback, tip, approved=approved)
    if git.commit_of(root, commit := retried.commit or case.tip or "") is None:
        raise SwarmError(f"This repository lacks commit {commit}, at which issue {unit} was left. Fetch it first.")
    if case.writer_after(retried, run.opening) and git.is_checked_out(root, case.branch):
        raise SwarmError(f"{case.branch} is checked out, so no agent can write on it. Switch to another branch first.")
    return retried


def _team(root: Path, run: Review, case: IssueState, options: DriveOptions, *, writes: bool) -> Team:
    """The team for a retry: as named, or else as before. A command or an address is never taken from the log."""
    starts = (attempt.start for other in (*run.issues.values(), case) for attempt in other.attempts)
    wrote = [start for start in starts if start.role != "reviewer"]
    given, known = None, recall(root, run.id)
    if name := options.agent or ("command" if options.command else None):
        command = options.command or (known.agent.command if known.agent and name == "command" else None)
        given = AgentChoice(name, options.model, command)
    elif known.agent:
        given = replace(known.agent, model=options.model or known.agent.model)
    elif wrote and wrote[-1].agent not in TOLD_BY_ARGUMENTS:
        given = AgentChoice(wrote[-1].agent, options.model or wrote[-1].model)
    before = last_reviewers(run, case)
    if run.opening.existing and given and name and before:
        same_kind = [start for start in before if start.agent == name]
        if options.reviewer or options.reviewer_command or not any(as_before(root, one, given) for one in same_kind):
            raise SwarmError(
                f"Run {run.id} judges existing work, and has no coder. Commit the change on {case.branch}, and retry "
                "without --agent or --command. To name who judges, give --reviewer or --reviewer-command."
            )
    if writes and given is None:
        writer = "--command CMD" if wrote and wrote[-1].agent == "command" else "--agent NAME"
        same = wrote and all(start.arguments == wrote[-1].arguments for start in before)
        others = "" if same or options.reviewer or options.reviewer_command else _reviewer_options(before)
        also = f", and the reviewers, with {others}" if others else ""
        raise SwarmError(f"Name the agent that is to write, with {writer}{also}: {_NOT_FROM_LOG}")
    is_named = options.reviewer or options.reviewer_command or (run.opening.existing and given)
    if is_named or not (before or known.reviewers):
        if given is None and not (options.reviewer or options.reviewer_command):
            raise SwarmError("Name the reviewer, with --reviewer or --reviewer-command.")
        reviewers = reviewers_of(
            given or AgentChoice(""), options.reviewer, options.reviewer_model, options.reviewer_command
        )
    else:
        reviewers = list(known.reviewers) or [_as_before(root, start, given, before) for start in before]
        if models := options.reviewer_model or ((options.model,) if run.opening.existing and options.model else ()):
            names, commands = [r.name for r in reviewers], [r.command for r in reviewers if r.command]
            chosen = zip(reviewers_of(AgentChoice(""), names, models, commands), reviewers, strict=False)
            reviewers = [replace(new, endpoint=old.endpoint) for new, old in chosen]
    if len(reviewers) != run.opening.reviewers:
        raise SwarmError(f"Run {run.id} has {count(run.opening.reviewers, 'reviewer')}. Name each with --reviewer.")
    coder = coder_of(given, reviewers) if writes and given else None
    return team_of(root, coder, with_endpoint(reviewers, options.endpoint()))


def _reviewer_options(starts: list[ev.AgentStarted]) -> str:
    """The options that would name these reviewers again. Empty if the log says enough to start them."""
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
