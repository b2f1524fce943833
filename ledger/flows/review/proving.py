"""Keep the proof that CI needs beside a review's pull requests. The register and the ledger stay at home."""

import os
from functools import partial
from pathlib import Path

from ledger.core.review.proof import proof_of
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, outside_lock
from ledger.workspace import github, merging, proofs
from ledger.workspace.remote import Remote, RemoteError


def _remote(root: Path, run: Review, case: IssueState) -> Remote:
    return Remote(root, github.target(root, run.opening, case.branch).push_to, may_ask=os.isatty(0) and os.isatty(2))


def with_same_change(root: Path, run: Review, case: IssueState, told: list[str]) -> list[str]:
    """Add to what a pull request is `told` of other reviews: their blocks of this change under another hash."""
    blocks = merging.blocks_known(root, proof_of(run, case)) if case.accepted else ()
    return [*told, *merging.same_change_blocked(blocks, told)]


def prove(driver: Driver[Review], case: IssueState) -> Job:
    """It goes before the branch, whose arrival starts CI. A host that refuses it still gets the pull request."""
    run, root = driver.run, driver.opened.root
    remote = yield from outside_lock(partial(_remote, root, run, case))
    try:
        yield from outside_lock(partial(proofs.send_proof, remote, proof_of(run, case), run.seq))
    except RemoteError as error:
        again = f"To send it with the whole ledger: swarm sync {run.id}"
        driver.warn(f"The proof that CI needs for issue {case.issue.id} was not sent. {error} {again}")


def withdraw_outdated(driver: Driver[Review]) -> None:
    """Or CI would go on passing what a retry has blocked."""
    run, root = driver.run, driver.opened.root
    if (case := next((one for one in run.issues.values() if one.pull_request), None)) is None:
        return
    try:
        if refs := proofs.outdated(root, run):
            proofs.withdraw(_remote(root, run, case), refs)
    except SwarmError as error:
        driver.warn(f"CI still has the proof of an approval that no longer stands, until you run swarm sync. {error}")
