"""Take one issue through its rounds: write, gate, review, and again if it is blocked."""

from functools import partial
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger.core.review.briefs import role_brief
from ledger.core.review.decide import (
    AskRole,
    Collect,
    Move,
    ReadVerdict,
    collect,
    next_for_issue,
    reopening,
    take_verdict,
)
from ledger.core.review.state import IssueState, Review
from ledger.core.steps import RunGate
from ledger.errors import SwarmError
from ledger.flows import start
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review import git
from ledger.flows.review.worktree import USES, Use, Worktree, pin_stashes, unpin_stashes
from ledger.storage.paths import own_folder


def work_on(driver: Driver[Review], case: IssueState, roles: dict[str, start.Role]) -> Job:
    """Trouble with git leaves this issue open, and the others go on."""
    run, root = driver.run, driver.opened.root
    if reopened := reopening(case):
        driver.batch.add(reopened)
    try:
        for use in USES:  # Those that a crash left.
            for path in sorted(_folder(run).glob(f"{case.issue.id}.{use}-*")):
                yield from _close(driver, case, _worktree(driver, case, use, path))
        while (move := next_for_issue(run, case)) and (yield from _make(driver, case, move, roles)):
            pass
        if case.closed and case.commit == run.opening.base_commit:  # An empty branch would only block a new try.
            yield from outside_lock(partial(git.delete_if_at, root, case.issue.branch, case.commit))
    except SwarmError as error:
        driver.warn(f"Issue {case.issue.id}: {error}")


def _folder(run: Review) -> Path:
    return own_folder() / "worktrees" / run.id


def _worktree(driver: Driver[Review], case: IssueState, use: Use, path: Path | None = None) -> Worktree:
    run, issue = driver.run, case.issue
    path = path or _folder(run) / f"{issue.id}.{use}-{run.seq}"
    return Worktree(driver.opened.root, path, use, run.id, issue.id, issue.branch)


def _record(driver: Driver[Review], events: list[ev.WorkSetAside]) -> None:
    for event in events:
        driver.batch.add(event)


def _close(driver: Driver[Review], case: IssueState, tree: Worktree) -> Job:
    """Record what is in the worktree, then remove it. A writer's work goes on the branch, finished or not."""
    if (yield from outside_lock(tree.was_going)):
        pass  # What it held is on record.
    elif (yield from outside_lock(tree.is_kept)):
        driver.warn(tree.kept_warning)
        return
    elif tree.use == "write":
        commit, leftovers, aside = yield from outside_lock(tree.collect)
        _record(driver, aside)
        if leftovers or commit != case.tip:
            driver.batch.add(ev.BranchMoved(unit=tree.unit, commit=commit, leftovers=leftovers))
    elif tree.use == "review" and case.commit:
        _record(driver, (yield from outside_lock(partial(tree.changes_from, case.commit))))
    if warning := (yield from outside_lock(tree.remove)):
        driver.warn(warning)


def _make(driver: Driver[Review], case: IssueState, move: Move, roles: dict[str, start.Role]) -> Steps[bool]:
    """False if the pass has stopped."""
    review, unit = driver.run.opening, case.issue.id
    match move:
        case AskRole():
            return (yield from _ask(driver, case, move, roles[move.role]))
        case RunGate():
            return (yield from _run_gates(driver, case))
        case Collect():
            commit = case.tip or review.base_commit
            diff = yield from outside_lock(partial(git.diff, driver.opened.root, review.base_commit, commit))
            driver.batch.add(collect(driver.run, case, commit, diff, driver.batch.blobs.keeper(unit)))
        case ReadVerdict():
            driver.batch.add(take_verdict(driver.run, case))
        case ev.IssueClosed():
            driver.batch.add(move)
    return True


def _ask(driver: Driver[Review], case: IssueState, move: AskRole, role: start.Role) -> Steps[bool]:
    run, root, unit, writes = driver.run, driver.opened.root, case.issue.id, move.role != "reviewer"
    if not (yield from driver.turn(unit)):
        return False
    if case.tip is None:
        driver.batch.add(ev.BranchCreated(unit=unit, branch=case.issue.branch))
    tree = _worktree(driver, case, "write" if writes else "review")
    folder, common = yield from outside_lock(partial(tree.open, (case.tip if writes else case.commit) or ""))
    pins = (yield from outside_lock(partial(pin_stashes, root, run.id, unit))) if writes else {}
    request = msgspec.structs.replace(
        role.request,
        prompt=role_brief(run, case, move.role),
        cwd=folder,
        writable=(common,) if writes else (),
        env={"SWARM_ROLE": move.role, "SWARM_ROUND": str(move.round)},
    )
    if allowed := (yield from driver.turn(unit, driver.quote(role.agent, request))):
        yield from driver.ask(role.agent, request, unit, role=move.role, round=move.round)
    _record(driver, (yield from outside_lock(partial(unpin_stashes, root, unit, pins))))
    yield from _close(driver, case, tree)
    return allowed


def _run_gates(driver: Driver[Review], case: IssueState) -> Steps[bool]:
    """In a fresh checkout, as in CI: a file that is not in the commit cannot make a gate pass."""
    tree, commit, commands = _worktree(driver, case, "gate"), case.commit or "", driver.run.opening.gates
    folder, _ = yield from outside_lock(partial(tree.open, commit))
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
