"""Take one issue through its rounds: write, gate, review, and again if it is blocked."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.secrets import diff_warning
from ledger.core.review.briefs import role_brief
from ledger.core.review.decide import (
    AskRole,
    ChooseStart,
    Collect,
    Move,
    ReadVerdict,
    collect,
    next_for_issue,
    refusal_of,
    reopening,
)
from ledger.core.review.state import IssueState, Review
from ledger.core.review.verdicts import take_verdict
from ledger.core.steps import RunGate
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review import git
from ledger.flows.review.hidden import exposures, files_holding, masked, never_sent, with_masked_names, without_folders
from ledger.flows.review.own_script import check_own_script, own_imports
from ledger.flows.review.preparing import open_tree, set_up
from ledger.flows.review.team import Team
from ledger.flows.review.worktree import USES, Use, Worktree, folder_of, pin_stashes, unpin_stashes
from ledger.methods.structured import verdict_schema
from ledger.text.credentials import longest_first, scrub, secrets_in


def work_on(driver: Driver[Review], case: IssueState, team: Team) -> Job:
    """Trouble with git leaves this issue open, and the others go on."""
    run, root = driver.run, driver.opened.root
    if reopened := reopening(case):
        driver.batch.add(reopened)
    try:
        for use in USES:  # Those that a crash left.
            for path in sorted(folder_of(run.id).glob(f"{case.issue.id}.{use}-*")):
                yield from _close(driver, case, _worktree(driver, case, use, path))
        while (move := next_for_issue(run, case)) and (yield from _make(driver, case, move, team)):
            pass
        if case.closed and case.commit and case.commit == case.start and not run.opening.existing:
            # An empty branch would only block a new try.
            yield from outside_lock(partial(git.delete_if_at, root, case.branch, case.commit))
    except SwarmError as error:
        driver.warn(scrub(f"Issue {case.issue.id}: {error}", secrets_of(driver)))


def secrets_of(driver: Driver[Review]) -> list[str]:
    """What must not be repeated from git's words, such as a file's name."""
    return longest_first({*driver.hidden, *secrets_in(os.environ)})


def _worktree(driver: Driver[Review], case: IssueState, use: Use, path: Path | None = None) -> Worktree:
    run, issue = driver.run, case.issue
    path = path or folder_of(run.id) / f"{issue.id}.{use}-{run.seq}"
    return Worktree(driver.opened.root, path, use, run.id, issue.id, case.branch)


def _record(driver: Driver[Review], events: Sequence[ev.WorkSetAside | ev.CommitRefused]) -> None:
    for event in events:
        if isinstance(event, ev.CommitRefused):
            driver.batch.add(refused := replace(event, message=scrub(event.message, secrets_of(driver))))
            driver.warn(f"Issue {event.unit}: {refusal_of(refused)}")
        else:
            secrets = secrets_of(driver)
            driver.batch.add(replace(event, paths=tuple(masked(path, secrets) for path in event.paths)))


def _close(driver: Driver[Review], case: IssueState, tree: Worktree) -> Job:
    """Record what is in the worktree, then remove it. A writer's work goes on the branch, finished or not."""
    if (yield from outside_lock(tree.was_going)):
        pass  # What it held is on record.
    elif (yield from outside_lock(tree.is_kept)):
        driver.warn(masked(tree.kept_warning, secrets_of(driver)))
        return
    elif tree.use == "write":
        commit, leftovers, aside = yield from outside_lock(tree.collect)
        _record(driver, aside)
        if leftovers or commit != case.tip:
            driver.batch.add(ev.BranchMoved(unit=tree.unit, commit=commit, leftovers=leftovers))
    elif tree.use == "review" and case.commit:
        _record(driver, (yield from outside_lock(partial(tree.changes_from, case.commit))))
    if warning := (yield from outside_lock(tree.remove)):
        driver.warn(masked(warning, secrets_of(driver)))


def _make(driver: Driver[Review], case: IssueState, move: Move, team: Team) -> Steps[bool]:
    """False if the pass has stopped."""
    root, unit = driver.opened.root, case.issue.id
    match move:
        case ChooseStart():
            start = yield from outside_lock(partial(git.joined, root, move.after))
            driver.batch.add(ev.StartChosen(unit=unit, after=move.after, commit=start))
        case AskRole():
            return (yield from _ask(driver, case, move, team))
        case RunGate():
            return (yield from _run_gates(driver, case))
        case Collect():
            yield from _collect(driver, case)
        case ReadVerdict():
            driver.batch.add(take_verdict(driver.run, case))
        case ev.IssueClosed():
            driver.batch.add(move)
    return True


def _collect(driver: Driver[Review], case: IssueState) -> Job:
    run, root, unit, start, commit = driver.run, driver.opened.root, case.issue.id, case.start or "", case.tip or ""
    secrets = yield from outside_lock(partial(never_sent, root, run, driver.hidden))
    hidden = longest_first({*driver.hidden, *secrets})
    diff = with_masked_names(run, (yield from outside_lock(partial(git.diff, root, start, commit, hidden))), hidden)
    holding = yield from outside_lock(partial(files_holding, root, commit, driver.hidden))
    added = yield from outside_lock(partial(exposures, root, start, commit, secrets))
    exposing = {masked(path, hidden) for path in holding}
    driver.batch.add(collect(run, case, commit, diff, driver.batch.blobs.keeper(unit), exposing, added))
    if warning := diff_warning(run.id, unit, diff):
        driver.warn(warning)


def _open_for_writer(driver: Driver[Review], case: IssueState, tree: Worktree) -> Steps[tuple[Path, Path]]:
    """If earlier work on the issue broke the set-up, the agent is there to mend that."""
    commit = case.tip or ""
    try:
        folder, common = yield from open_tree(driver, tree, commit)
        if (failure := (yield from set_up(driver, tree, folder, commit))) and commit == case.start:
            raise SwarmError(failure)
    except SwarmError:
        yield from outside_lock(tree.discard)
        raise
    yield from outside_lock(tree.attach)
    return folder, common


def _ask(driver: Driver[Review], case: IssueState, move: AskRole, team: Team) -> Steps[bool]:
    run, root, unit, writes = driver.run, driver.opened.root, case.issue.id, move.role != "reviewer"
    if not (yield from driver.turn(unit)):
        return False
    if case.tip is None:
        driver.batch.add(ev.BranchCreated(unit=unit, branch=case.branch))
    tree, told = _worktree(driver, case, "write" if writes else "review"), {"SWARM_ROUND": str(move.round)}
    if writes:
        role = team.writers[move.role]
        folder, common = yield from _open_for_writer(driver, case, tree)
    else:
        role, told["SWARM_REVIEWER"] = team.reviewers[case.rounds[-1].seat], str(case.rounds[-1].seat + 1)
        if warning := check_own_script(role, run.opening, case):
            driver.warn(warning)
        told |= own_imports(role, root)
        folder, common = yield from open_tree(driver, tree, case.commit or "")
    pins = (yield from outside_lock(partial(pin_stashes, root, run.id, unit))) if writes else {}
    prompt = brief = role_brief(run, case, move.role)
    if not role.request.tools:
        prompt = yield from outside_lock(partial(without_folders, brief, root, folder_of(run.id)))
    request = replace(
        role.request,
        prompt=prompt,
        schema=role.request.schema and verdict_schema(unit),
        cwd=folder,
        writable=(common,) if writes else (),
        env={"SWARM_ROLE": move.role, **told},
    )
    if allowed := (yield from driver.turn(unit, driver.quote(role.agent, request))):
        yield from driver.ask(role.agent, request, unit, brief=brief, role=move.role, round=move.round)
    _record(driver, (yield from outside_lock(partial(unpin_stashes, root, unit, pins))))
    yield from _close(driver, case, tree)
    return allowed


def _run_gates(driver: Driver[Review], case: IssueState) -> Steps[bool]:
    """In a fresh checkout, as in CI: a file that the coder did not commit cannot make a gate pass."""
    tree, commit, commands = _worktree(driver, case, "gate"), case.commit or "", driver.run.opening.checks
    folder, _ = yield from open_tree(driver, tree, commit)
    results = []
    for command in commands:
        if (ran := (yield from driver.gate(case.issue.id, command, folder, unset=git.LOCATING))) is None:
            break
        results.append(ran)
        yield from outside_lock(partial(tree.undo_edits, commit))
    if whole := len(results) == len(commands):  # All or none, since a later gate may need an earlier one's build.
        for record in results:
            record()
    yield from _close(driver, case, tree)
    return whole
