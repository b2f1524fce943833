"""Take one issue through its rounds: write, gate, review, and again if it is blocked."""

from functools import partial
from pathlib import Path

import msgspec

from ledger import events as ev
from ledger.contracts.encoding import digest
from ledger.decide.chain import RunGate
from ledger.decide.review import AskRole, Collect, ReadVerdict, next_in_case, take_verdict
from ledger.errors import SwarmError
from ledger.flows import git, start
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, away
from ledger.flows.worktree import Worktree
from ledger.projections.review_briefs import role_brief
from ledger.state import Case, Review


def work_on(driver: Driver[Review], case: Case, roles: dict[str, start.Role]) -> Job:
    run, issue = driver.run, case.issue
    path = start.own_folder() / "worktrees" / run.id / issue.id
    tree = Worktree(driver.book.root, path, run.id, issue.id, issue.branch)
    if path.exists():
        yield from _clear(driver, case, tree)
    if case.closed or driver.stop:
        return
    if not case.branched:
        driver.page.add(ev.BranchCreated(unit=issue.id, branch=issue.branch))
    folder, common = yield from away(partial(tree.open, case.commit or run.opening.base_commit))
    try:
        while (move := next_in_case(run, case)) and (yield from _make(driver, case, tree, move, roles, folder, common)):
            pass
    except SwarmError as error:
        driver.halt("error", str(error))
    try:
        yield from _clear(driver, case, tree)
    except SwarmError as error:
        driver.warn(str(error))


def _clear(driver: Driver[Review], case: Case, tree: Worktree) -> Job:
    """Remove the worktree. A writer's unfinished work stays on the branch, for the next to go on from."""
    if case.commit is None or case.rounds[-1].work is None:
        *_, aside = yield from away(tree.collect)
        _record(driver, aside)
    else:
        yield from _restore(driver, case, tree)
    yield from away(tree.remove)
    if case.closed and case.commit == driver.run.opening.base_commit:  # An empty branch would only block a new try.
        yield from away(partial(git.answer, tree.root, "update-ref", "-d", f"refs/heads/{tree.branch}", case.commit))


def _record(driver: Driver[Review], aside: list[ev.WorkSetAside]) -> None:
    for event in aside:
        driver.page.add(event)


def _restore(driver: Driver[Review], case: Case, tree: Worktree) -> Job:
    if case.commit:
        _record(driver, (yield from away(partial(tree.restore, case.commit))))


def _make(
    driver: Driver[Review],
    case: Case,
    tree: Worktree,
    move: AskRole | Collect | ReadVerdict | RunGate | ev.IssueClosed,
    roles: dict[str, start.Role],
    folder: Path,
    common: Path,
) -> Steps[bool]:
    """False if the pass has stopped."""
    review, unit = driver.run.opening, case.issue.id
    match move:
        case AskRole():
            if move.role == "reviewer":
                yield from _restore(driver, case, tree)  # It sees the commit, not what the gates left.
            if not (yield from driver.turn()):
                return False
            role, writes = roles[move.role], move.role != "reviewer"
            request = msgspec.structs.replace(
                role.request,
                prompt=role_brief(driver.run, case, move.role, driver.blob),
                cwd=folder,
                writable=(common,) if writes else (),
                env={"SWARM_ROLE": move.role, "SWARM_ROUND": str(move.round)},
            )
            yield from driver.ask(role.agent, request, unit, role=move.role, round=move.round)
        case Collect():
            commit, leftovers, aside = yield from away(tree.collect)
            _record(driver, aside)
            diff = yield from away(partial(git.diff, tree.root, review.base_commit, commit))
            kept = digest(diff) if len(diff) <= review.max_diff else None
            work = ev.WorkCommitted(unit=unit, commit=commit, size=len(diff), diff=kept, leftovers=leftovers)
            driver.page.add(work, diff)
        case RunGate():
            yield from _restore(driver, case, tree)
            results = []
            for command in review.gates[len(case.rounds[-1].gates) :]:
                if (ran := (yield from driver.gate(unit, command, folder))) is None:
                    return False
                results.append(ran)
            for ran in results:  # All or none: a resumed run has a fresh worktree, and tests may need the build.
                driver.page.add(*ran)
        case ReadVerdict():
            yield from _restore(driver, case, tree)
            driver.page.add(take_verdict(case, driver.blob))
        case ev.IssueClosed():
            driver.page.add(move)
    return True
