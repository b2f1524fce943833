"""Run the gates on all accepted work together, on the base as it is now. No branch moves."""

from functools import partial

from ledger import events as ev
from ledger.core.review.decide import gates_due_together, to_try_together
from ledger.core.review.state import Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, outside_lock
from ledger.flows.review.issue import execute, open_tree, secrets_of, trial_tree
from ledger.text.credentials import scrub
from ledger.workspace import git, stacking
from ledger.workspace.gates import gate_ran
from ledger.workspace.secrets import masked
from ledger.workspace.worktrees import Worktree

TOGETHER = "_together"
"""In the place of an issue's id, which it cannot be."""


def try_together(driver: Driver[Review]) -> Job:
    run = driver.run
    if driver.stop_cause or not (commits := to_try_together(run)):
        return
    tree = yield from trial_tree(driver, TOGETHER)
    try:
        yield from _try(driver, tree, commits)
    except SwarmError as error:
        driver.warn(scrub(f"The approved branches were not tried together: {error}", secrets_of(driver)))
    yield from outside_lock(tree.discard)


def _try(driver: Driver[Review], tree: Worktree, commits: dict[str, str]) -> Job:
    run, root, last = driver.run, driver.opened.root, driver.run.together
    base = (yield from outside_lock(partial(git.resolve, root, run.opening.base))) or run.opening.base_commit
    if last and last.commits == commits and last.commit and not any(gate.exit_code != 0 for gate in last.gates):
        passed = last.commit
        if (yield from outside_lock(lambda: git.contains(root, passed, base) or git.contains(root, base, passed))):
            return
    commit, files = yield from outside_lock(partial(stacking.together, root, base, commits))
    ran = []
    if commit and commit not in commits.values():  # No branch keeps it.
        yield from outside_lock(partial(git.git, root, "update-ref", f"refs/swarm/{run.id}/{TOGETHER}", commit))
    if commit and (commands := gates_due_together(run, commits, commit)):
        folder, _ = yield from open_tree(driver, tree, commit)
        for command in commands:
            if (outcome := (yield from execute(driver, tree, command, folder, commit))).failure == "interrupted":
                return
            ran.append((command, outcome))
    gates = tuple(gate_ran("", *gate, driver.batch.blobs.keeper("")) for gate in ran)
    conflicts = tuple(masked(file, secrets_of(driver)) for file in files)
    driver.batch.add(ev.TriedTogether(commits=commits, base=base, commit=commit, conflicts=conflicts, gates=gates))
