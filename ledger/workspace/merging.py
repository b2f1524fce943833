"""Whether a commit may be merged: reviews that meet the base's policy approved exactly what it adds to that base."""

from collections.abc import Collection, Iterable, Iterator, Sequence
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
from ledger.methods.changes import named_by, steers
from ledger.storage.ledger.signatures import holders, signer_of
from ledger.storage.ledger.team import team_register
from ledger.text.escaping import first_few
from ledger.workspace import git, trees
from ledger.workspace.base_policy import BasePolicy, governing, policy_folders, policy_in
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
    """Of the base, as a person would type it."""
    rules: BasePolicy
    notes: Sequence[RunNoted]
    withdrawn: Sequence[SentProof] = ()


class Mergeable(Struct, frozen=True):
    approvals: tuple[Approval, ...]
    blocks: tuple[Block, ...]
    moved: tuple[str, ...] = ()
    """The commits that the reviews began at, where the base is no longer as it was there."""
    policies: tuple[str, ...] = ()
    """The paths of those that set requirements, all of which were met."""


def review_notes(root: Path, reviews: Iterable[Review]) -> list[RunNoted]:
    """Every note of the team's reviews, and not only the last: a note that someone adds then lifts no block."""
    return [*(note for note in team_register(root).notes if note.kind == "review"), *map(note_of, reviews)]


def approvals_in(reviews: Iterable[Review], told: Iterable[SentProof], commit: str) -> list[Approval]:
    """Overrides come first, since they answer a block; then the witnessed, those of this very commit, and the newest.

    A ledger comes before its proof.
    """

    def rank(one: Approval) -> tuple[bool, bool, bool, str]:
        proof = one.proof
        return proof.works[0].overridden, not proof.unwitnessed, proof.commit == commit, proof.run.split("-")[-2]

    cases = ((run, case) for run in reviews for case in run.issues.values() if case.accepted)
    found = [*(Approval(SentProof(proof_of(run, case), run.seq), run) for run, case in cases)]
    found += (Approval(sent) for sent in told if not sent.withdrawn)
    return sorted(found, key=rank, reverse=True)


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


def _ended(merge: Merge, approval: Approval) -> str | None:
    """Why an approval no longer stands."""
    proof, sent = approval.proof, approval.sent
    if approval.ledger:
        try:
            approving(approval.ledger, proof.commit, partial(git.contains, merge.root))
        except Mismatch as mismatch:
            return str(mismatch)
    seq, held = min(sent.seq, sent.signed.seq if sent.signed else sent.seq), {work.commit for work in proof.works}
    later = (note for note in merge.notes if note.run == proof.run and note.seq > seq)
    withdrawn = {one.proof.commit for one in merge.withdrawn if one.proof.run == proof.run and one.seq > seq}
    if fallen := held & {commit for note in later for commit in fallen_by(note)} | withdrawn & {proof.commit}:
        return (
            f"{proof.run} later blocked commit {min(fallen)[:10]} or withdrew its approval. "
            "If it has approved it again since, send that with --pr"
        )
    return None


def _requires(merge: Merge, rules: BasePolicy, proof: CommitProof) -> str:
    below = f" for {rules.folder}" if rules.folder else ""
    return f"{proof.run} approved commit {proof.commit[:10]}, but the policy{below} on {merge.name}"


def _judge_again(merge: Merge, rules: BasePolicy) -> str:
    where = f" in {rules.folder}" if rules.folder else ""
    return f"Rebase it, and run{where}: swarm review --branch NAME --base {merge.name} --pr"


def _unsigned(merge: Merge, rules: BasePolicy, approval: Approval) -> str | None:
    if not rules.policy.signed_verdicts or signer(approval, rules.signers):
        return None
    wants, signers = f"{_requires(merge, rules, approval.proof)} requires a signed verdict", layout.SIGNERS
    if not (rules.signers and rules.signers.lines):
        return f"{wants}, and {merge.name} lists nobody in {rules.folder}{signers}. Commit that first"
    return (
        f"{wants}. Someone whom {merge.name} lists in {rules.folder}{signers} runs: "
        f"swarm approve {approval.proof.run} --sign KEY, and then swarm sync"
    )


def _protected(merge: Merge, rules: BasePolicy, changed: Iterable[str]) -> str | None:
    if not (touched := sorted(filter(rules.protects, changed))):
        return None
    return (
        f"it changes what the policy on {merge.name} protects: {first_few(touched, 10)}. "
        f"{_judge_again(merge, rules)}. Then lift its block with swarm override"
    )


def _lifted(root: Path, proof: CommitProof, change: Carried) -> set[str]:
    """The files that, within this change, only overridden work touches."""
    works = proof.works[:1] if change.start == proof.works[0].start else proof.works
    spans = [(work, fork) for work in works for fork in trees.forks(root, work.start, work.commit)[:1]]
    by_override = {True: set[str](), False: set[str]()}
    for work, fork in spans:
        by_override[work.overridden].update(trees.paths(root, fork, work.commit))
    return by_override[True] - by_override[False]


def _aside(merge: Merge, change: Carried, before: str) -> set[str]:
    """The files that its review began with in a state that neither the base's history nor the work beneath it gave."""
    start = next(iter(trees.forks(merge.root, change.start, change.commit)), change.start)
    differ = set(trees.paths(merge.root, before, start))
    for fork in trees.forks(merge.root, merge.base, start)[:1]:
        differ.intersection_update(trees.paths(merge.root, fork, start))
        since = git.git(merge.root, "rev-list", "--first-parent", f"{fork}..{merge.base}").split() if differ else []
        if since:  # The work beneath may have been squashed into the base, and its files edited again.
            differ.intersection_update(*trees.paths_of_each(merge.root, [(start, commit) for commit in since]))
    return differ


def _unmet(
    merge: Merge, rules: BasePolicy, proof: CommitProof, change: Carried, before: str, changed: Collection[str]
) -> str | None:
    """What only another review would mend."""
    if lacking := list(shortfalls(proof, rules.policy)):
        return f"{_requires(merge, rules, proof)} requires {' and '.join(lacking)}. {_judge_again(merge, rules)}"
    words = set[str]().union(*map(named_by, rules.policy.gates))
    if read := sorted(path for path in _aside(merge, change, before) if rules.protects(path) or steers(path, words)):
        return (
            f"{_requires(merge, rules, proof)} rests on {first_few(read, 10)}, and the review began on work "
            f"that changes that and is not on {merge.name}. {_judge_again(merge, rules)}"
        )
    touched = set(filter(rules.protects, changed))
    return _protected(merge, rules, touched - _lifted(merge.root, proof, change)) if touched else None


def lifted_blocks(notes: Iterable[RunNoted]) -> set[Block]:
    """Those that a person overrode, as each review now stands."""
    last = {note.run: note for note in sorted(notes, key=lambda note: note.seq)}
    return {Block(run, work.commit) for run, note in last.items() for work in note.accepted if work.overridden}


def blocks_of(root: Path, notes: Sequence[RunNoted], start: str, commit: str) -> Iterator[Block]:
    """Where a review blocked this commit, or the same change in another. Its lines in another place are not that."""
    if not any(note.blocked for note in notes):
        return
    change = trees.change_of(root, start, commit) if trees.forks(root, start, commit) else None
    blocked = {Block(note.run, one): note.blocked_changes.get(one) for note in notes for one in note.blocked}
    for block in lifted_blocks(notes):
        blocked.pop(block, None)
    for block, other in blocked.items():
        if block.commit == commit:
            yield block
        elif change and other and other.lines == change.lines:
            there = trees.trees_of(root, [other.start]) and trees.carried(root, start, commit, other.start)
            if there == other.tree if there else other.files == change.files:  # Where git cannot place it, names do.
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
    first = "Have" if (merge.root / layout.TEAM).exists() else "Run swarm sync first, or have"
    return f"{first} it judged: swarm review --branch NAME --base {merge.name} --pr"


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


def _moved_from(merge: Merge, changes: Sequence[Carried]) -> tuple[str, ...]:
    starts = [fork for one in changes for fork in trees.forks(merge.root, one.start, one.commit)[:1]]
    beneath = [merge.base, *(one.commit for one in changes)]
    tree = trees.trees_of(merge.root, [*starts, *beneath])
    return tuple(dict.fromkeys(start for start in starts if tree[start] not in map(tree.get, beneath)))


def require_approved(merge: Merge, approvals: Sequence[Approval]) -> Mergeable:
    """Raises Mismatch. A commit that adds nothing passes only if it was itself approved, and is merged already."""
    root, objections = merge.root, dict[int, tuple[tuple[bool, bool, bool], str]]()
    (onto, goal), folders = _span(merge), policy_folders(root, merge.base)
    read, ended = (
        cache(partial(policy_in, root, merge.name, merge.base)),
        cache(lambda at: _ended(merge, approvals[at])),
    )

    def rules_over(paths: Iterable[str]) -> list[BasePolicy]:
        """A folder's own policy adds to that of the project in which the check is run, so a new one loosens nothing."""
        below = (read(folder) for folder in governing(folders, paths) if folder != merge.rules.folder)
        return [rules for rules in (merge.rules, *below) if rules.policy.binds_reviews]

    def counts(change: Carried, before: str, after: str) -> bool:
        approval, changed = approvals[change.at], trees.paths(root, before, after)
        every = rules_over(changed)
        unmet = (_unmet(merge, rules, approval.proof, change, before, changed) for rules in every)
        lacks_more = ended(change.at) or next(filter(None, unmet), None)
        if why := lacks_more or next(filter(None, (_unsigned(merge, rules, approval) for rules in every)), None):
            rank = after != goal, bool(lacks_more), change.commit != merge.commit  # The nearest to passing is told.
            objections[change.at] = min((rank, why), objections.get(change.at, (rank, why)))
        return why is None

    on_the_way = trees.trees_since(root, merge.base, merge.commit)
    nearest = compose(root, [one.proof for one in approvals], counts, (onto, goal), on_the_way)
    used = [approvals[one.at] for one in nearest.changes]
    if onto == goal:
        own = (Carried(at, one.proof.base, one.proof.commit) for at, one in enumerate(approvals))
        used = [approvals[one.at] for one in own if one.commit == merge.commit and counts(one, goal, goal)][:1]
    if nearest.distance or not used:
        taken = {one.proof.commit for one in used}
        wanting = [found for at, found in objections.items() if approvals[at].proof.commit not in taken]
        if wanting:
            raise Mismatch(None, min(wanting, key=lambda found: found[0])[1])
        if onto == goal:
            raise Unapproved(
                None,
                f"it adds nothing to {merge.name}. Check out the branch that is to be merged, or name it with "
                "--commit. If it is merged already, give as --base the commit from before the merge",
            )
        raise _unapproved(merge, approvals, nearest, goal)
    changed, merged = trees.paths(root, onto, goal), trees.merged(root, merge.base, merge.commit)
    renamed = set(trees.paths(root, merge.base, merged) if merged else ()).difference(changed)  # By the base, since.
    for rules in rules_over(renamed):
        unmet = (_unmet(merge, rules, approvals[one.at].proof, one, one.start, ()) for one in nearest.changes)
        unsigned = (_unsigned(merge, rules, one) for one in used)
        for why in filter(None, (_protected(merge, rules, renamed), *unmet, *unsigned)) if renamed else ():
            raise Mismatch(None, why)
    others = [note for note in merge.notes if all(note.run != one.proof.run for one in used)]
    blocks = [block for one in used for block in blocks_against(root, merge.notes, one.proof)]
    lifted = lifted_blocks(merge.notes)
    blocks += (block for one in used for block in one.sent.blocks if block not in lifted)
    blocks += blocks_of(root, others, merge.base, merge.commit)
    policies = tuple(rules.path for rules in rules_over([*changed, *renamed]))
    return Mergeable(tuple(used), tuple(dict.fromkeys(blocks)), _moved_from(merge, nearest.changes), policies)
