"""Whether a commit may be merged: reviews that meet the base's policy approved exactly what it adds to that base."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec import Struct

from ledger import layout
from ledger.core.caveats import MOST_LISTED
from ledger.core.register import Block, RunNoted, note_of
from ledger.core.review.approvals import approving, fallen_by
from ledger.core.review.proof import CommitProof, SentProof, covering, proof_of, shortfalls
from ledger.core.review.state import Review
from ledger.core.signatures import SignerList
from ledger.errors import Mismatch, SwarmError
from ledger.identity.signing import signing_key
from ledger.storage.ledger.signatures import holders, signer_of
from ledger.storage.ledger.team import team_register
from ledger.text.escaping import first_few
from ledger.workspace import git, trees
from ledger.workspace.base_policy import BasePolicy
from ledger.workspace.commits import reviews_in
from ledger.workspace.composing import Carried, Composed, compose


class Approval(Struct, frozen=True):
    """An accepted commit, as a ledger has it or as only its proof tells."""

    sent: SentProof
    ledger: Review | None = None

    @property
    def proof(self) -> CommitProof:
        return self.sent.proof


class Unapproved(Mismatch):
    """No approval covers the change, and none was found wanting."""


class Merge(Struct, frozen=True, kw_only=True):
    root: Path
    commit: str
    base: str
    name: str
    """Of the base, as it was given."""
    rules: BasePolicy
    notes: Sequence[RunNoted]


class Mergeable(Struct, frozen=True):
    approvals: tuple[Approval, ...]
    blocks: tuple[Block, ...]
    moved: tuple[str, ...] = ()
    """The commits that the reviews began at, where the base is no longer as it was there."""


def review_notes(root: Path, reviews: Iterable[Review]) -> list[RunNoted]:
    """Every note of the team's reviews, and not only the last: a note that someone adds then lifts no block."""
    return [*(note for note in team_register(root).notes if note.kind == "review"), *map(note_of, reviews)]


def approvals_in(reviews: Iterable[Review], told: Iterable[SentProof]) -> list[Approval]:
    """Overrides come first, since they answer a block; then the newest, and a ledger before its proof."""
    cases = ((run, case) for run in reviews for case in run.issues.values() if case.accepted)
    found = [*(Approval(SentProof(proof_of(run, case), run.seq), run) for run, case in cases), *map(Approval, told)]
    found.sort(key=lambda one: (one.proof.works[0].overridden, one.proof.run.split("-")[-2]), reverse=True)
    return found


def signer(approval: Approval, listed: SignerList | None) -> str | None:
    """Who on the list signed its verdict."""
    proof, signed = approval.proof, approval.sent.signed
    if listed and (run := approval.ledger):
        cases = (case for case in run.issues.values() if case.commit == proof.commit)
        found = (signer_of(listed, run.id, made) for made in covering(run, cases))
        return next((one.name for one in found if one and not one.borrowed), None)
    if listed and signed and proof.digest in signed.proofs:
        statement = signed.statement(proof.run)
        if key := signing_key(statement, signed.signature):
            return next(iter(holders(listed, statement, key, signed.signature, signed.time)), None)
    return None


def _objection(merge: Merge, approval: Approval) -> str | None:
    """Why an approval does not count."""
    proof, sent, rules = approval.proof, approval.sent, merge.rules
    if approval.ledger:
        try:
            approving(approval.ledger, proof.commit, partial(git.contains, merge.root))
        except Mismatch as mismatch:
            return str(mismatch)
    seq, held = min(sent.seq, sent.signed.seq if sent.signed else sent.seq), {work.commit for work in proof.works}
    later = (note for note in merge.notes if note.run == proof.run and note.seq > seq)
    if fallen := held.intersection(commit for note in later for commit in fallen_by(note)):
        return (
            f"{proof.run} later blocked commit {min(fallen)[:10]} or withdrew its approval. "
            "If it has approved it again since, send that with --pr"
        )
    approved = f"{proof.run} approved commit {proof.commit[:10]}, but the policy on {merge.name} requires"
    if lacking := list(shortfalls(proof, rules.policy)):
        return f"{approved} {' and '.join(lacking)}. Rebase it, and run: swarm review --branch NAME --base {merge.name}"
    if rules.policy.signed_verdicts and not signer(approval, rules.signers):
        if not (rules.signers and rules.signers.lines):
            return f"{approved} a signed verdict, and {merge.name} lists nobody in {layout.SIGNERS}. Commit that first"
        return (
            f"{approved} a signed verdict. Someone whom {merge.name} lists in {layout.SIGNERS} runs: "
            f"swarm approve {proof.run} --sign KEY, and then swarm sync"
        )
    return None


def blocks_of(root: Path, notes: Sequence[RunNoted], start: str, commit: str) -> Iterator[Block]:
    """Where a review blocked this commit, or the same change in another. Its lines in another place are not that."""
    if not any(note.blocked for note in notes):
        return
    change = trees.change_of(root, start, commit) if trees.forks(root, start, commit) else None
    blocked = {Block(note.run, one): note.blocked_changes.get(one) for note in notes for one in note.blocked}
    for block, other in blocked.items():
        if block.commit == commit:
            yield block
        elif change and other and other.lines == change.lines:
            there = trees.trees_of(root, [other.start]) and trees.carried(root, start, commit, other.start)
            if not there or there == other.tree:  # Where git cannot place it, the block stands.
                yield block


def blocks_against(root: Path, notes: Sequence[RunNoted], proof: CommitProof) -> list[Block]:
    others = [note for note in notes if note.run != proof.run]
    return [block for work in proof.works for block in blocks_of(root, others, work.start, work.commit)]


def blocks_known(root: Path, proof: CommitProof) -> tuple[Block, ...]:
    return tuple(dict.fromkeys(blocks_against(root, review_notes(root, reviews_in(root)), proof)))


def same_change_blocked(blocks: Iterable[Block], told: Iterable[str]) -> list[str]:
    """A sentence on those blocks that are not `told` of already, if there are any."""
    known = " ".join(told)
    new = [name for block in blocks if (name := f"{block.commit[:10]} in {block.run}") not in known]
    return [f"Another review blocked the same change: {first_few(new, MOST_LISTED)}."] if new else []


def _span(merge: Merge) -> tuple[str, str]:
    """The tree that the commit's changes are made to, and the tree that they give."""
    forks = trees.forks(merge.root, merge.base, merge.commit)
    if not forks and git.git(merge.root, "rev-parse", "--is-shallow-repository") == "true":
        raise SwarmError(
            f"This clone is shallow, so git cannot tell what the commit adds to {merge.name}. "
            "Run git fetch --unshallow, or give actions/checkout the option fetch-depth: 0."
        )
    if not forks:
        raise Mismatch(None, f"commit {merge.commit} shares no history with {merge.name}")
    tree = trees.trees_of(merge.root, [merge.commit, merge.base, *forks])
    if not forks[1:]:
        return tree[forks[0]], tree[merge.commit]
    if (merged := trees.merged(merge.root, merge.base, merge.commit)) is None:
        raise Mismatch(None, f"commit {merge.commit} conflicts with {merge.name}. Rebase it")
    return tree[merge.base], merged


def _only_noted(merge: Merge, approvals: Sequence[Approval]) -> str:
    """What to do about a review that may have approved it, and whose proof is not here."""
    proved = trees.trees_of(merge.root, (one.proof.commit for one in approvals))
    last = {note.run: note for note in sorted(merge.notes, key=lambda note: (note.created_at, note.seq))}
    noted = {work.commit: run for run, note in last.items() for work in note.accepted if work.commit not in proved}
    own = git.git(merge.root, "rev-list", f"{merge.base}..{merge.commit}").split()
    if run := next((noted[commit] for commit in own if commit in noted), None):
        return f"A note says that {run} approved it, but a note is no proof. Its author {_send(run)}"
    recent = (noted[commit] for commit in list(noted)[:-4:-1] if not git.contains(merge.root, merge.base, commit))
    if runs := list(dict.fromkeys(recent)):
        return f"No proof is here for {', '.join(runs)}. If one of them approved it, its author {_send('RUN')}"
    return f"Run swarm sync first, or have it judged: swarm review --branch NAME --base {merge.name} --pr"


def _send(run: str) -> str:
    return f"gives the same swarm review command with --pr, or sends the ledger with: swarm sync {run}"


def _unapproved(merge: Merge, approvals: Sequence[Approval], nearest: Composed, goal: str) -> Mismatch:
    for block in blocks_of(merge.root, merge.notes, merge.base, merge.commit):
        return Unapproved(None, f"{block.run} blocked this change, as commit {block.commit[:10]}")
    files = first_few(trees.paths(merge.root, nearest.tree, goal), 10)
    runs = ", ".join(dict.fromkeys(approvals[one.at].proof.run for one in nearest.changes))
    found = f"it differs from what {runs} approved in" if runs else "no review here approved its changes to"
    many = " Not every combination of reviews was tried." if nearest.gave_up else ""
    return Unapproved(None, f"{found} {files}.{many} {_only_noted(merge, approvals)}")


def _require_unprotected(merge: Merge, used: Sequence[Approval], changed: Iterable[str]) -> None:
    lifted = [work for one in used for work in one.proof.works if work.overridden]
    spans = [(fork, work.commit) for work in lifted for fork in trees.forks(merge.root, work.start, work.commit)[:1]]
    allowed = set[str]().union(*trees.paths_of_each(merge.root, spans))
    if touched := [path for path in changed if merge.rules.protects(path) and path not in allowed]:
        raise Mismatch(
            None,
            f"it changes what the policy on {merge.name} protects: {first_few(touched, 10)}. To accept that, have it "
            f"judged with swarm review --branch NAME --base {merge.name}, and lift the block with swarm override",
        )


def _moved_from(merge: Merge, changes: Sequence[Carried]) -> tuple[str, ...]:
    starts = [fork for one in changes for fork in trees.forks(merge.root, one.start, one.commit)[:1]]
    beneath = [merge.base, *(one.commit for one in changes)]
    tree = trees.trees_of(merge.root, [*starts, *beneath])
    return tuple(dict.fromkeys(start for start in starts if tree[start] not in map(tree.get, beneath)))


def require_approved(merge: Merge, approvals: Sequence[Approval]) -> Mergeable:
    """Raises Mismatch. A commit that adds nothing passes only if it was itself approved, and is merged already."""
    root, objections = merge.root, dict[int, str]()

    @cache
    def counts(at: int) -> bool:
        if why := _objection(merge, approvals[at]):
            objections[at] = why
        return why is None

    onto, goal = _span(merge)
    nearest = compose(root, [one.proof for one in approvals], counts, onto, goal)
    used = [approvals[one.at] for one in nearest.changes]
    if onto == goal:
        used = [one for at, one in enumerate(approvals) if one.proof.commit == merge.commit and counts(at)][:1]
    if nearest.distance or not used:
        taken = {one.proof.commit for one in used}
        wanting = [at for at in objections if approvals[at].proof.commit not in taken]
        for at in sorted(wanting, key=lambda at: approvals[at].proof.commit != merge.commit):
            raise Mismatch(None, objections[at])
        if onto == goal:
            raise Unapproved(None, f"it adds nothing to {merge.name}. Give as --base the commit from before the merge")
        raise _unapproved(merge, approvals, nearest, goal)
    _require_unprotected(merge, used, trees.paths(root, onto, goal))
    others = [note for note in merge.notes if all(note.run != one.proof.run for one in used)]
    blocks = [block for one in used for block in blocks_against(root, merge.notes, one.proof)]
    blocks += (block for one in used for block in one.sent.blocks)
    blocks += blocks_of(root, others, merge.base, merge.commit)
    return Mergeable(tuple(used), tuple(dict.fromkeys(blocks)), _moved_from(merge, nearest.changes))
