"""`verify`: replay a run, a ledger or a report, and state its claim."""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger.core.caveats import Caveat, allowed_kinds, labelled
from ledger.errors import Mismatch, SwarmError
from ledger.projections.claim import Claim
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.proof.embedded import is_page
from ledger.storage.proof.verification import CheckedClaim, VerifyRequest, seq_of, verify_ledger

_MEANINGS = {
    "clean": "The result follows from the replies on record, with no caveat. That does not show that it is true.",
    "qualified": "The result follows from the replies on record, but its caveats change how to read it.",
    "failed": "The claim does not hold.",
}


class Verification(Result, frozen=True, kw_only=True):
    """The status is `clean`, `qualified` (there are caveats) or `failed`."""

    passed: bool
    """It is clean, or each caveat's kind was allowed."""
    meaning: str
    """Of the status."""
    run: str | None = None
    disclosure: str | None = None
    provenance: str | None = None
    """That the answers are not people's, in our own words."""
    head: str | None = None
    claims: tuple[Claim, ...] = ()
    """One, or two for the report of a comparison. `run` and `head` are the first one's."""
    comparison: str | None = None
    """Of the report of a comparison: its verdict on B against A, with the figures."""
    caveats: tuple[Caveat, ...] = ()
    warnings: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None
    """Why it failed."""


def _hold(asked: VerifyRequest, target: str) -> list[CheckedClaim]:
    if target.lower().endswith((".html", ".htm")) and catalog.ledger_file(asked.root, target) is None:
        raise SwarmError(f"Report does not exist: {target}.")
    path, own = catalog.locate(asked.root, target)
    if own is None and is_page(path):
        from ledger.storage.proof.pages import hold_page  # Only a page pays for the renderer.

        return hold_page(asked, path)
    return [verify_ledger(asked, path, own)]


def _hold_commit(asked: VerifyRequest, target: str | None, revision: str, base: str | None) -> list[CheckedClaim]:
    from ledger.workspace import commits  # Only a commit pays for git.

    commit = commits.commit_named(root := asked.root, revision)
    try:
        merges_into = None if base is None else commits.commit_named(root, base)
    except SwarmError:
        raise SwarmError(f'--base "{base}" names no commit in {root}. Give a branch or a whole hash.') from None

    if target is None:
        if not (reviews := list(commits.reviews_of(root, commit))):
            raise Mismatch(None, f"no review in {root} has taken up commit {commit}. Name its ledger or its report")
        target = max(reviews, key=lambda run: (_has_head(root, run.id, asked.head), commits.accepts(run, commit))).id
    stands = partial(commits.require_standing, root, commit, merges_into)
    conclude = partial(commits.acceptance, root=root, commit=commit)
    [held] = _hold(replace(asked, commit=commit, stands=stands, conclude=conclude), target)
    own = (caveat for caveat in held.caveats if caveat.kind != "incomplete")  # That is of the review's other issues.
    return [replace(held, caveats=tuple(own))]


def _has_head(root: Path, run: str, head: str | None) -> bool:
    return head is not None and seq_of(catalog.locate(root, run)[0], head) is not None


def verify(
    target: PathLike | None = None,
    *,
    head: str | None = None,
    allow: Iterable[str] = (),
    commit: str | None = None,
    base: str | None = None,
    signers: PathLike | None = None,
    directory: PathLike = ".",
) -> Verification:
    """Replay a run, a ledger file or a report, and state its claim with its caveats. Records nothing.

    With `commit`, it fails unless a review approved exactly that commit, or a person overrode its block. With `base`,
    which it is to be merged into, it fails too if the review began at a commit that `base` does not contain.
    `signers` is your own allowed_signers file, to which the run's signatures are held.
    """
    if base is not None and commit is None:
        raise SwarmError("--base goes with --commit REV.")
    head = head and head.strip()
    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise SwarmError("--head takes the hash that tally printed, or at least its first 16 characters.")
    asked, allowed = (
        VerifyRequest(root=project_root(directory), head=head and head.lower(), signers=signers),
        allowed_kinds(allow),
    )
    name = None if target is None else os.fspath(target)
    try:
        if commit is not None:
            held = _hold_commit(asked, name, commit, base)
        elif name is not None:
            held = _hold(asked, name)
        else:
            raise SwarmError("verify needs a run such as latest, a ledger file or a report; or else --commit REV.")
    except Mismatch as mismatch:
        return Verification(
            status="failed", passed=False, meaning=_MEANINGS["failed"], allowed=allowed, problem=str(mismatch)
        )
    caveats, first = labelled({letter: one.caveats for letter, one in zip("AB", held, strict=False)}), held[0].claim
    status, sides = "qualified" if caveats else "clean", ("A: ", "B: ") if held[1:] else ("",)
    return Verification(
        status=status,
        meaning=_MEANINGS[status],
        passed=all(caveat.kind in allowed for caveat in caveats),
        run=first.run,
        disclosure=" ".join(dict.fromkeys(one.claim.disclosure for one in held)),
        provenance=" ".join(dict.fromkeys(one.claim.provenance for one in held)),
        warnings=tuple(side + warning for side, one in zip(sides, held, strict=True) for warning in one.warnings),
        head=first.head,
        claims=tuple(one.claim for one in held),
        comparison=held[0].comparison,
        caveats=caveats,
        allowed=allowed,
        notes=tuple(note for one in held for note in one.notes),
    )
