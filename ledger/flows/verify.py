"""`verify`: replay a run, a ledger or a report, and state its claim."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ledger.core.caveats import ALLOWABLE, Caveat, labelled
from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.projections.claim import Claim
from ledger.result import Result
from ledger.storage import catalog
from ledger.storage.claims import Asked, Held, hold_ledger, seq_of
from ledger.storage.paths import PathLike, project_root
from ledger.storage.proof import is_page
from ledger.text.spelling import suggest


class Verification(Result, frozen=True, kw_only=True):
    """The status is `clean`, `qualified` (there are caveats) or `failed`."""

    passed: bool
    """It is clean, or each caveat's kind was allowed."""
    run: str | None = None
    disclosure: str | None = None
    head: str | None = None
    claims: tuple[Claim, ...] = ()
    """One, or two for the report of a comparison. `run` and `head` are the first one's."""
    caveats: tuple[Caveat, ...] = ()
    allowed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None
    """Why it failed."""


def _kinds(allow: Iterable[str]) -> tuple[str, ...]:
    kinds = [kind.strip() for given in ([allow] if isinstance(allow, str) else allow) for kind in given.split(",")]
    for kind in kinds:
        if kind not in ALLOWABLE:
            raise SwarmError(f'--allow takes a kind of caveat, not "{kind}". {suggest(kind, ALLOWABLE)}')
    return tuple(dict.fromkeys(kinds))


def _hold(asked: Asked, target: str) -> list[Held]:
    if target.lower().endswith((".html", ".htm")) and catalog.ledger_file(asked.root, target) is None:
        raise SwarmError(f"Report does not exist: {target}.")
    path, own = catalog.locate(asked.root, target)
    if own is None and is_page(path):
        from ledger.storage.page_claims import hold_page  # Only a page pays for Jinja.

        return hold_page(asked, path)
    return [hold_ledger(asked, path, own)]


def _hold_commit(asked: Asked, target: str | None, revision: str, base: str | None) -> list[Held]:
    from ledger.flows.review import commits  # Only a commit pays for git.
    from ledger.flows.review.base import require_start_within

    commit = commits.commit_named(root := asked.root, revision)
    try:
        merges_into = None if base is None else commits.commit_named(root, base)
    except SwarmError:
        raise SwarmError(f'--base "{base}" names no commit in {root}. Give a branch or a whole hash.') from None

    def conclude(run: Run) -> tuple[str, ...]:
        accepted = commits.acceptance(run, commit)
        if merges_into:
            require_start_within(root, run, merges_into)
        return accepted

    if target is None:
        if not (reviews := list(commits.reviews_of(root, commit))):
            raise Mismatch(None, f"no review in {root} has taken up commit {commit}. Name its ledger or its report")
        target = max(reviews, key=lambda run: (_has_head(root, run.id, asked.head), commits.accepts(run, commit))).id
    [held] = _hold(replace(asked, commit=commit, conclude=conclude), target)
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
    asked, allowed = Asked(root=project_root(directory), head=head and head.lower(), signers=signers), _kinds(allow)
    name = None if target is None else os.fspath(target)
    try:
        if commit is not None:
            held = _hold_commit(asked, name, commit, base)
        elif name is not None:
            held = _hold(asked, name)
        else:
            raise SwarmError("verify needs a run such as latest, a ledger file or a report; or else --commit REV.")
    except Mismatch as mismatch:
        return Verification(status="failed", passed=False, allowed=allowed, problem=str(mismatch))
    caveats, first = labelled({letter: one.caveats for letter, one in zip("AB", held, strict=False)}), held[0].claim
    return Verification(
        status="qualified" if caveats else "clean",
        passed=all(caveat.kind in allowed for caveat in caveats),
        run=first.run,
        disclosure=" ".join(dict.fromkeys(one.claim.disclosure for one in held)),
        head=first.head,
        claims=tuple(one.claim for one in held),
        caveats=caveats,
        allowed=allowed,
        notes=tuple(note for one in held for note in one.notes),
    )
