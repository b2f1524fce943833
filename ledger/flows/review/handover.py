"""What leaves a review, and only when asked: pull requests, and the user's own commands."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

from msgspec.structs import replace

from ledger import events as ev
from ledger.core.caveats import caveats
from ledger.core.review.approvals import beneath, lapse
from ledger.core.review.decide import commits_to_merge, handovers
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review import git
from ledger.flows.review.github import send_pull_request
from ledger.flows.review.hidden import committed_secret, masked, never_sent, without
from ledger.flows.review.issue import secrets_of
from ledger.projections.review.files import issue_text
from ledger.storage.known import known_of
from ledger.text.credentials import scrub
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
            done, message = False, scrub(str(error), secrets_of(driver))
        driver.batch.add(ev.HandedOn(unit=case.issue.id, to=to, done=done, message=message))
        if not done:  # The command may count on the pull request.
            return


def _other_tries(driver: Driver[Review], case: IssueState) -> list[str]:
    """What the project's other reviews said against this commit, or against one beneath it."""
    run, known = driver.run, known_of(driver.opened.root, driver.run, driver.opened.store)
    held = {case.commit, *(commit for other, built_on in beneath(run, case) for commit in (built_on, other.commit))}
    known = replace(known, blocks=tuple(block for block in known.blocks if block.commit in held))
    return [caveat.message for caveat in caveats(run, known) if caveat.kind == "other-tries"]


def _hand(driver: Driver[Review], case: IssueState, to: ev.Handover, command: str) -> Steps[tuple[bool, str]]:
    run, root = driver.run, driver.opened.root
    secrets = yield from outside_lock(partial(never_sent, root, run, driver.hidden))
    lapsed = (
        (yield from outside_lock(partial(lapse, run, case, partial(git.contains, root)))) if case.accepted else None
    )
    text = without(secrets, issue_text(run, case, lapsed, _other_tries(driver, case)))
    title = as_printed(without(secrets, encode(line(case.issue.title))))
    send = partial(send_pull_request, root, run.opening, case, title, text, push=case.accepted and not lapsed)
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
        return True, (yield from outside_lock(send))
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
