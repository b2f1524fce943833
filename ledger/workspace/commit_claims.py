"""What `verify --commit` states: the claim of each review that the commit rests on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger.core.caveats import Caveat, ProjectKnowledge
from ledger.core.register import Block
from ledger.core.review.proof import SentProof, proof_of
from ledger.core.review.state import Review
from ledger.core.signatures import SignerList, Signers
from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.projections.claim import Claim
from ledger.storage.ledger import catalog
from ledger.storage.ledger.signatures import agreed_budgets, held_to, read_signers
from ledger.storage.proof.verification import CheckedClaim, VerifyRequest, seq_of
from ledger.text.escaping import count, line
from ledger.workspace import commits, git, merging, proofs, trees
from ledger.workspace.base_policy import policy_of
from ledger.workspace.merging import Approval, Merge

Hold = Callable[[VerifyRequest, str], list[CheckedClaim]]
"""Replays a run, a ledger file or a report."""


def _has_head(root: Path, run: str, head: str | None) -> bool:
    return head is not None and seq_of(catalog.locate(root, run)[0], head) is not None


def _replayed(
    hold: Hold,
    asked: VerifyRequest,
    target: str,
    commit: str,
    stands: Callable[[Run, ProjectKnowledge], Collection[str]],
) -> CheckedClaim:
    conclude = partial(commits.acceptance, root=asked.root, commit=commit)
    [held] = hold(replace(asked, commit=commit, stands=stands, conclude=conclude), target)
    own = (caveat for caveat in held.caveats if caveat.kind != "incomplete")  # That is of the review's other issues.
    return replace(held, caveats=tuple(own))


def _with_blocks(held: Sequence[CheckedClaim], blocks: Sequence[Block]) -> list[CheckedClaim]:
    said = merging.same_change_blocked(blocks, (caveat.message for one in held for caveat in one.caveats))
    return [replace(held[0], caveats=(*held[0].caveats, *(Caveat("other-tries", one) for one in said))), *held[1:]]


def _exactly(hold: Hold, asked: VerifyRequest, target: str | None, commit: str, base: str | None) -> list[CheckedClaim]:
    """By the commit's hash, which needs no repository."""
    root, blocks = asked.root, list[Block]()
    if target is None:
        if not (reviews := list(commits.reviews_of(root, commit))):
            raise Mismatch(
                None,
                f"no review in {root} has taken up commit {commit}. Name its ledger or its report, or add --base "
                "BRANCH to go by its changes and the team's proofs",
            )
        target = max(reviews, key=lambda run: (_has_head(root, run.id, asked.head), commits.accepts(run, commit))).id

    def stands(run: Run, told: ProjectKnowledge) -> set[str]:
        held = commits.require_standing(root, commit, base, run, told)
        if isinstance(run, Review) and git.commit_of(root, commit):
            for case in (case for case in run.issues.values() if case.accepted and case.commit == commit):
                blocks.extend(merging.blocks_known(root, proof_of(run, case)))
        return held

    return _with_blocks([_replayed(hold, asked, target, commit, stands)], blocks)


def _review_in(hold: Hold, asked: VerifyRequest, target: str) -> Review:
    found: list[Review] = []

    def keep(run: Run, _: ProjectKnowledge) -> tuple[()]:
        found.append(commits.as_review(run))
        return ()

    hold(replace(asked, stands=keep), target)
    return found[0]


def _from_proof(asked: VerifyRequest, merge: Merge, approval: Approval) -> CheckedClaim:
    proof, policy = approval.proof, merge.rules.policy
    listed = merge.rules.signers if asked.signers is None else read_signers(asked.root, asked.signers)
    signer, lifted = merging.signer(approval, listed), any(work.overridden for work in proof.works)
    verdicts = (
        f"Commit {work.commit}, on top of {work.start[:10]}: "
        f"{'blocked, and overridden by a person' if work.overridden else 'approved'}."
        for work in proof.works
    )
    gates = f"It had {count(len(proof.gates), 'gate')}." if proof.gates else "There were no gates."
    claim = Claim(
        run=proof.run,
        kind="review",
        title="The proof of a pull request",
        disclosure="AI agents reviewed this code. An approval is a model's verdict, not a person's.",
        provenance="Every reply here is a model's or a program's, not a person's.",
        head=proof.head,
        result=tuple(verdicts),
        checks=(gates, *(f"The policy's gate `{line(gate)}` ran." for gate in policy.gates)),
        answered_by=count(len(proof.works[0].reviewers), "reviewer"),
        answerers=(),
        approved_by="",
        signed_by=(f"{signer}: the verdict",) if signer else (),
    )
    sign = f"Nobody on the list signed the verdict of {proof.run}. Ask for: swarm approve {proof.run} --sign KEY"
    is_wanted = listed is not None and (lifted or asked.signers is not None)
    note = (
        f"Only the proof of {proof.run} was checked, and nothing was replayed. It is the word of "
        f"{signer or 'whoever can push to the remote'}. To replay it, ask for: swarm sync {proof.run}"
    )
    unseen = "It could not be noted at the witness before its agents started, so other tries may have gone unseen."
    caveats = [Caveat("unwitnessed", unseen)] * proof.unwitnessed + [Caveat("unsigned", sign)] * (
        is_wanted and not signer
    )
    return CheckedClaim(claim, tuple(caveats), (note,))


def _by_list(root: Path, listed: SignerList | None, run: Run) -> Signers | None:
    return held_to(listed, run, agreed_budgets(root, listed)(run.id)) if listed else None


def _claim(hold: Hold, asked: VerifyRequest, target: str | None, merge: Merge, approval: Approval) -> CheckedClaim:
    if approval.ledger is None:
        return _from_proof(asked, merge, approval)
    root, proof = asked.root, approval.proof
    if asked.signers is None:
        asked = replace(asked, listed=partial(_by_list, root, merge.rules.signers))
    if not (target or _has_head(root, proof.run, asked.head)):  # It is the head of another of the reviews.
        asked = replace(asked, head=None)
    stands = partial(commits.require_standing, root, proof.commit, proof.base)
    return _replayed(hold, asked, target or proof.run, proof.commit, stands)


def _tried_together(merge: Merge, reviews: Sequence[Review], told: Iterable[SentProof]) -> bool:
    """Whether the gates ran on just what the merge would give. Raises Mismatch if one failed there."""
    tried = [(run, run.together.commit) for run in reviews if run.together and run.together.commit]
    known = trees.trees_of(merge.root, [merge.commit, *(commit for _, commit in tried)])
    merged = git.answer(merge.root, "merge-tree", "--write-tree", merge.base, merge.commit) or known.get(merge.commit)
    same = [run for run, commit in tried if merged and known.get(commit) == merged]
    failures = [(run.id, f"the gate `{line(gate.command)}`") for run in same for gate in run.failed_together]
    mended = {run.id: run.seq for run in reviews if not run.failed_together}
    failures += (
        (sent.proof.run, "a gate")
        for sent in told
        if merged and sent.failed_together == merged and not sent.withdrawn and mended.get(sent.proof.run, 0) < sent.seq
    )
    for id, what in failures:
        raise Mismatch(
            None,
            f"{what} failed on these changes together, in {id}. "
            f"To have one issue fit the others: swarm retry {id} ISSUE --feedback TEXT",
        )
    return bool(same)


def _notes(merge: Merge, found: merging.Mergeable) -> Iterator[str]:
    if found.policies:
        yield f"It meets {line(' and '.join(found.policies))}, as committed on {merge.name}."
    else:
        yield f"No policy on {merge.name} requires anything of these changes."
    for run in dict.fromkeys(block.run for block in found.blocks):
        yield f"If the block was wrong, a person runs: swarm override {run} ISSUE --reason TEXT, then swarm sync"
    for run in dict.fromkeys(one.proof.run for one in found.approvals if one.proof.unwitnessed):
        yield f"{run} stays unwitnessed. For a new review, amend the commit and give swarm review --branch NAME --pr."


def _by_changes(
    hold: Hold, asked: VerifyRequest, target: str | None, commit: str, base: str, name: str
) -> tuple[list[CheckedClaim], bool]:
    root, reviews = asked.root, list(commits.reviews_in(asked.root))
    rules, notes = policy_of(root, name, base), merging.review_notes(root, reviews)
    told = proofs.brought(root).values()
    withdrawn = [sent for sent in told if sent.withdrawn]
    merge = Merge(root=root, commit=commit, base=base, name=name, rules=rules, notes=notes, withdrawn=withdrawn)
    named = [_review_in(hold, asked, target)] if target else []
    approvals = merging.approvals_in(named or reviews, () if named else told, commit)

    def has_head(one: Approval) -> bool:
        return _has_head(root, one.proof.run, asked.head) if one.ledger else one.proof.head.startswith(asked.head or "")

    if asked.head and not target:
        approvals.sort(key=has_head, reverse=True)
    try:
        found = merging.require_approved(merge, approvals)
    except merging.Unapproved:
        if any(commits.took_up(run, commit) for run in named or reviews):
            _exactly(hold, asked, target, commit, base)  # Its ledger can say more.
        raise
    if asked.head and not target and not any(map(has_head, found.approvals)):
        raise Mismatch(None, f"no event has the hash {asked.head} in the reviews that approved it")
    is_tried = _tried_together(merge, [*named, *reviews], told)
    held = _with_blocks([_claim(hold, asked, target, merge, one) for one in found.approvals], found.blocks)
    warnings = [
        f"The base has moved since the gates ran: they ran on top of {start[:10]}, and {name} is now at {base[:10]}."
        for start in found.moved
    ]
    if held[1:] and not is_tried:
        warnings.append("The gates that are on record here ran on each change apart from the others.")
    warnings += (
        f"A reviewer in {one.proof.run} blocked commit {work.commit[:10]} as it is, and a later round approved it."
        for one in found.approvals
        for work in one.proof.works
        if work.was_blocked
    )
    first = replace(held[0], warnings=(*warnings, *held[0].warnings), notes=(*held[0].notes, *_notes(merge, found)))
    return [first, *held[1:]], bool(found.moved)


def hold_commit(
    hold: Hold, asked: VerifyRequest, target: str | None, revision: str, base: str | None
) -> tuple[list[CheckedClaim], bool | None]:
    """The claims, and whether the base has moved since the gates ran. Raises Mismatch."""
    commit = commits.commit_named(root := asked.root, revision)
    if base is None:
        return _exactly(hold, asked, target, commit, None), None
    try:
        into = commits.commit_named(root, base)
    except SwarmError:
        raise SwarmError(
            f'--base "{base}" names no commit in {root}. Give a branch, such as origin/main, or a whole hash. '
            "In CI, fetch all the history, as with fetch-depth: 0."
        ) from None
    in_git = git.answer(root, "rev-parse", "--git-dir") is not None
    if in_git and len(trees.trees_of(root, {commit, into})) == len({commit, into}):
        return _by_changes(
            hold, asked, target, commit, into, base.removeprefix("refs/remotes/").removeprefix("refs/heads/")
        )
    if in_git:
        raise SwarmError(
            f"This clone lacks commit {commit} or its base. Fetch all the history, as with fetch-depth: 0."
        )
    [held] = _exactly(hold, asked, target, commit, into)
    return [replace(held, notes=(*held.notes, "There is no repository here, so the base's policy was not read."))], None
