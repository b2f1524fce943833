"""What leaves a review, and only when asked: pull requests, and the user's own commands."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

from ledger import events as ev
from ledger.agents.redaction import scrub
from ledger.core.review.approvals import lapse
from ledger.core.review.decide import commits_to_merge, handovers
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review import git
from ledger.flows.review.github import send_pull_request
from ledger.flows.review.hidden import committed_secret, never_sent, without
from ledger.projections.review.files import issue_text
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import clipped, line

Handovers = Mapping[ev.Handover, str]
"""Those that were asked for, each with its command. A pull request has none."""


def hand_on(driver: Driver[Review], case: IssueState, asked: Handovers) -> Job:
    for to in handovers(case, asked):
        if driver.stop_cause == "interrupted":
            return
        try:
            done, message = yield from _hand(driver, case, to, asked[to])
        except SwarmError as error:
            done, message = False, scrub(str(error), driver.hidden)
        driver.batch.add(ev.HandedOn(unit=case.issue.id, to=to, done=done, message=message))
        if not done:  # The command may count on the pull request.
            return


def _hand(driver: Driver[Review], case: IssueState, to: ev.Handover, command: str) -> Steps[tuple[bool, str]]:
    run, root, text = driver.run, driver.opened.root, issue_text(driver.run, case)
    if case.accepted and (yield from outside_lock(partial(git.resolve, root, case.branch))) != case.commit:
        raise SwarmError(
            f"{case.branch} is no longer at {case.commit}, the commit that was reviewed; nothing was sent. "
            f"To have it reviewed as it is now: swarm retry {run.id} {case.issue.id}"
        )
    if case.accepted and (why := (yield from outside_lock(partial(lapse, run, case, partial(git.contains, root))))):
        raise SwarmError(f"Nothing was sent, since it {why}.")
    secrets = yield from outside_lock(partial(never_sent, root, run, driver.hidden))
    if case.accepted and (why := (yield from outside_lock(partial(committed_secret, root, run, case, secrets)))):
        raise SwarmError(
            f"On {case.branch}, {why}, so nothing was pushed or sent. Rewrite that commit, then: "
            f"swarm retry {run.id} {case.issue.id}. If it is no secret, push the branch yourself."
        )
    text, title = without(secrets, text), as_printed(without(secrets, encode(line(case.issue.title))))
    if to == "pull-request":
        return True, (yield from outside_lock(partial(send_pull_request, root, run.opening, case, title, text)))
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
    with driver.opened.writing() as batch:
        clashes = tuple((a, b, files) for a, b, files in merges if files is not None)
        batch.add(ev.ConflictsChecked(units=tuple(accepted), conflicts=clashes))
