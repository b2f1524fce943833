"""`verify`: replay a run, a ledger or a report, and state its claim."""

import os
from collections.abc import Iterable

from ledger.core.caveats import Caveat, allowed_kinds, labelled
from ledger.errors import Mismatch, SwarmError
from ledger.projections.claim import Claim
from ledger.result import Result
from ledger.seal import require_head
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.ledger import catalog
from ledger.storage.proof.embedded import is_page
from ledger.storage.proof.verification import CheckedClaim, VerifyRequest, verify_ledger

_MEANINGS = {
    "clean": "The result follows from the replies on record, with no caveat. That does not show that it is true.",
    "qualified": "The result follows from the replies on record, but its caveats change how to read it.",
    "failed": "The claim does not hold.",
}
_APPROVED = "Reviews accepted exactly what it adds to the base. That does not show that it is right."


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
    """One; two for a comparison; or one for each change in a commit. `run` and `head` are the first one's."""
    comparison: str | None = None
    """Of the report of a comparison: its verdict on B against A, with the figures."""
    base_moved: bool | None = None
    """With `base`: whether it has moved since the gates ran."""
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
    which it is to be merged into, reviews that meet the base's policy must have approved exactly what it adds.
    `signers` is your own allowed_signers file, to which the run's signatures are held.
    """
    if base is not None and commit is None:
        raise SwarmError("--base goes with --commit REV.")
    head = head and head.strip()
    require_head(head, "tally")
    asked, allowed = (
        VerifyRequest(root=project_root(directory), head=head and head.lower(), signers=signers),
        allowed_kinds(allow),
    )
    name, moved = None if target is None else os.fspath(target), None
    try:
        if commit is not None:
            from ledger.workspace.commit_claims import hold_commit  # Only a commit pays for git.

            held, moved = hold_commit(_hold, asked, name, commit, base)
        elif name is not None:
            held = _hold(asked, name)
        else:
            raise SwarmError("verify needs a run such as latest, a ledger file or a report; or else --commit REV.")
    except Mismatch as mismatch:
        return Verification(
            status="failed", passed=False, meaning=_MEANINGS["failed"], allowed=allowed, problem=str(mismatch)
        )
    if commit is None and held[1:]:
        caveats, sides = labelled({"A": held[0].caveats, "B": held[1].caveats}), ["A: ", "B: "]
    else:
        caveats, sides = tuple(dict.fromkeys(caveat for one in held for caveat in one.caveats)), [""] * len(held)
    status, first = "qualified" if caveats else "clean", held[0].claim
    return Verification(
        status=status,
        meaning=_APPROVED if base and not caveats else _MEANINGS[status],
        passed=all(caveat.kind in allowed for caveat in caveats),
        run=first.run,
        disclosure=" ".join(dict.fromkeys(one.claim.disclosure for one in held)),
        provenance=" ".join(dict.fromkeys(one.claim.provenance for one in held)),
        warnings=tuple(side + warning for side, one in zip(sides, held, strict=True) for warning in one.warnings),
        head=first.head,
        claims=tuple(one.claim for one in held),
        comparison=held[0].comparison,
        base_moved=moved,
        caveats=caveats,
        allowed=allowed,
        notes=tuple(dict.fromkeys(note for one in held for note in one.notes)),
    )
