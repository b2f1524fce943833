"""What leaves a review, and only when asked: pull requests, and findings for a tracker."""

import shutil
from functools import partial
from itertools import combinations
from pathlib import Path

from ledger import events as ev
from ledger.core.review.decide import commits_to_merge, next_handover
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, outside_lock
from ledger.flows.review import git
from ledger.projections.review.files import issue_text
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped, line


def pull_request_target(root: Path, review: ev.ReviewCreated) -> tuple[str, str, str]:
    """The path of `gh`, the remote and the branch to merge into; or why no pull request can be opened."""
    base = review.base
    if (gh := shutil.which("gh")) is None:
        raise SwarmError("--pr needs gh, GitHub's command line, and it was not found. Install it, or leave out --pr.")
    remotes, (first, _, rest) = git.git(root, "remote").split(), base.partition("/")
    if git.tip(root, base):
        remote, into = git.answer(root, "config", f"branch.{base}.remote") or "origin", base
    elif first in remotes and rest:
        remote, into = first, rest
    else:
        raise SwarmError(f'--pr needs a branch to merge into, and the base "{base}" is not one. Give --base BRANCH.')
    if remote not in remotes:
        raise SwarmError(f'--pr needs the git remote "{remote}". Add it with: git remote add {remote} URL')
    if not git.contains(root, f"refs/remotes/{remote}/{into}", review.base_commit):
        raise SwarmError(
            f"--pr would publish commits of {base} that {remote}/{into} lacks, and that no reviewer sees. "
            f"Push {base} first, or give --base {remote}/{into}."
        )
    return gh, remote, into


def _open_pull_request(root: Path, review: ev.ReviewCreated, case: IssueState, text: bytes) -> str:
    branch, (gh, remote, into) = case.issue.branch, pull_request_target(root, review)
    if git.tip(root, branch) != case.commit:
        raise SwarmError(f"{branch} is no longer at {case.commit}, the commit that was reviewed; nothing was pushed.")
    git.git(root, "push", "--quiet", "--", remote, f"{case.commit}:refs/heads/{branch}")
    options = [f"--base={into}", f"--head={branch}", f"--title={line(case.issue.title)}", "--body-file=-"]
    return as_printed(git.output([gh, "pr", "create", *options], root, text)).strip()


def hand_on(driver: Driver[Review], case: IssueState, pr: bool, on_blocked: str | None) -> Job:
    run, root, unit = driver.run, driver.opened.root, case.issue.id
    to = next_handover(case, pr=pr, tracker=bool(on_blocked))
    if driver.pace.stop and driver.pace.stop.cause == "interrupted":
        return
    if to == "pull-request":
        opening = partial(_open_pull_request, root, run.opening, case, issue_text(run, case))
        try:
            event = ev.HandedOn(unit=unit, to="pull-request", done=True, message=(yield from outside_lock(opening)))
        except SwarmError as error:
            event = ev.HandedOn(unit=unit, to="pull-request", done=False, message=str(error))
        driver.batch.add(event)
    elif to == "tracker" and on_blocked:
        told = {"SWARM_BRANCH": case.issue.branch, "SWARM_TITLE": line(case.issue.title)}
        outcome = yield from driver.execute(
            on_blocked, root, issue_text(run, case), driver.environment(unit) | told, git.LOCATING
        )
        said = clipped(f"{outcome.message} {outcome.text}".strip(), 1000)
        driver.batch.add(ev.HandedOn(unit=unit, to="tracker", done=outcome.failure is None, message=said))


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
    with driver.opened.writing() as batch:
        clashes = tuple((a, b, files) for a, b, files in merges if files is not None)
        batch.add(ev.ConflictsChecked(units=tuple(accepted), conflicts=clashes))
