"""Keep the proof that CI needs beside a review's pull requests. The register and the ledger stay at home."""

import os
from functools import partial
from pathlib import Path

from ledger.core.review.proof import proof_of
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, outside_lock
from ledger.flows.witness import witness_of
from ledger.workspace import github, merging, proofs
from ledger.workspace.remote import Remote


def _remote(root: Path) -> Remote:
    """Where `sync` reads."""
    return Remote(root, witness_of(root), may_ask=os.isatty(0) and os.isatty(2))


def with_same_change(root: Path, run: Review, case: IssueState, told: list[str]) -> list[str]:
    """Add to what a pull request is `told` of other reviews: their blocks of this change under another hash."""
    blocks = merging.blocks_known(root, proof_of(run, case)) if case.accepted else ()
    return [*told, *merging.same_change_blocked(blocks, told)]


def push_with_proof(driver: Driver[Review], case: IssueState) -> Job:
    """A branch that is refused leaves no proof to publish its commit. One whose proof is refused still goes on.

    Both go before the pull request is opened or edited, which starts CI.
    """
    run, root = driver.run, driver.opened.root
    to = yield from outside_lock(partial(github.target, root, run.opening, case.branch))
    yield from outside_lock(partial(github.push_branch, root, to, case))
    try:
        remote = yield from outside_lock(partial(_remote, root))
        yield from outside_lock(partial(proofs.send_proof, remote, proof_of(run, case), run))
    except SwarmError as error:
        again = f"To send it with the whole ledger: swarm sync {run.id}"
        driver.warn(f"The proof that CI needs for issue {case.issue.id} was not sent. {error} {again}")
        return
    if remote.name != to.home and not witness_of(root):
        driver.warn(
            f'The proof went to "{remote.name}", as swarm sync does, and the CI of "{to.home}" does not look there. '
            f"A maintainer can review the branch in a clone of {to.home}."
        )


def correct_proofs(driver: Driver[Review], *, with_pr: bool) -> None:
    """Or CI would go on passing what a retry has withdrawn, what this review has blocked, or what fails together."""
    run, root = driver.run, driver.opened.root
    try:
        for sent in proofs.outdated(root, run):
            proofs.withdraw(_remote(root), sent, run.seq)
            if not with_pr:
                driver.warn(
                    f"CI no longer passes commit {sent.proof.commit[:10]}, and nothing new was pushed. "
                    "To send what stands approved, give the same swarm review command with --pr."
                )
        for sent in proofs.contested(root, run):
            if with_pr:
                proofs.add_blocks(_remote(root), sent)
            else:
                driver.warn(f"{sent.proof.run} approved the same change, and CI passes it until you run swarm sync.")
    except SwarmError as error:
        driver.warn(f"CI still passes an approval that this review speaks against, until you run swarm sync. {error}")
    try:
        for sent in proofs.tried_since(root, run):
            proofs.send_proof(_remote(root), sent.proof, run)
    except SwarmError as error:
        driver.warn(f"CI was not told how the gates fared together. {error} To try again: swarm run {run.id}")
