"""What CI is told of an accepted commit, and whether that meets a policy. It holds ids and hashes, and no text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Struct

from ledger import events as ev
from ledger.contracts.definitions.policy import Policy
from ledger.core.register import Block
from ledger.core.review.approvals import work_beneath
from ledger.core.review.state import IssueState, Review
from ledger.core.state import OUTCOME, Decision
from ledger.methods.changes import GitHash
from ledger.seal import encode
from ledger.text.encoding import digest
from ledger.text.escaping import count, line


class ProvedWork(Struct, frozen=True, forbid_unknown_fields=True):
    start: GitHash
    commit: GitHash
    overridden: bool
    reviewers: tuple[str, ...]
    """The digest of each one's agent."""
    was_blocked: bool = False
    """Whether a reviewer blocked these very files in an earlier round."""


class CommitProof(Struct, frozen=True, forbid_unknown_fields=True):
    """A signature covers its JSON, so a change of shape needs a new struct."""

    run: Annotated[str, Meta(pattern=rf"\A{ev.RUN_ID}\Z")]
    head: GitHash
    """Of the event that accepted it."""
    base: GitHash
    gates: tuple[str, ...]
    """The digest of each command."""
    works: Annotated[tuple[ProvedWork, ...], Meta(min_length=1)]
    """Its own, and then those of the issues that it depends on."""
    unwitnessed: bool = False

    @property
    def commit(self) -> str:
        return self.works[0].commit

    @property
    def digest(self) -> str:
        return digest(encode(self))


class SignedVerdicts(Struct, frozen=True, forbid_unknown_fields=True):
    """One signature of all a review's proofs. That of its outcome can be checked only with the whole log."""

    seq: int
    time: str
    proofs: tuple[str, ...]
    signature: str = ""

    def statement(self, run: str) -> bytes:
        lines = "swarm-ledger", f"run {run}", f"verdicts at event {self.seq}", f"time {self.time}"
        return "".join(f"{one}\n" for one in (*lines, *(f"proof {one}" for one in self.proofs))).encode()


class SentProof(Struct, frozen=True, forbid_unknown_fields=True):
    proof: CommitProof
    seq: int
    """The length of the log when it stood accepted, or when it was withdrawn."""
    signed: SignedVerdicts | None = None
    blocks: tuple[Block, ...] = ()
    """Other reviews' blocks of the same change, which its sender knew of and may not have synced."""
    withdrawn: bool = False
    failed_together: GitHash | None = None
    """The tree of all the review's accepted work on the base, if a gate failed there."""

    @property
    def name(self) -> str:
        return f"{self.proof.run}.{self.proof.commit[:12]}"


def _named(text: str) -> str:
    return digest(encode(text))


def _content(work: ev.WorkCommitted) -> str:
    return work.change.tree if work.change else work.commit


def _work(case: IssueState) -> ProvedWork:
    agents = (look.reviewer.start.agent for look in case.rounds[-1].looks if look.reviewer)
    start = case.work.change.start if case.work and case.work.change else case.start
    blocked = {_content(done.work) for done in case.rounds if done.blocked and done.work}
    again = case.override is None and case.work is not None and _content(case.work) in blocked
    return ProvedWork(start or "", case.commit or "", case.override is not None, tuple(map(_named, agents)), again)


def proof_of(run: Review, case: IssueState) -> CommitProof:
    under = {other.issue.id: other for other, _ in work_beneath(run, case)}.values()
    gates = tuple(map(_named, run.opening.gates))
    works = tuple(map(_work, (case, *under)))
    return CommitProof(run.id, case.head, run.opening.base_commit, gates, works, run.missed_witness is not None)


def shortfalls(proof: CommitProof, policy: Policy) -> Iterator[str]:
    """The policy's gates and reviewers that the review lacked."""
    yield from (f"the gate `{line(gate)}`" for gate in policy.gates if _named(gate) not in proof.gates)
    if isinstance(wanted := policy.reviewers, int):
        if any(len(work.reviewers) < wanted for work in proof.works):
            yield count(wanted, "reviewer")
    elif any(Counter(map(_named, wanted)) - Counter(work.reviewers) for work in proof.works):
        yield f"a verdict from each of {', '.join(wanted)}"


def covering(run: Review, cases: Iterable[IssueState]) -> Iterator[Decision]:
    """The decisions whose signature would vouch for these issues' verdicts: later outcomes, and their overrides."""
    held = [one for case in cases for one in (case, *(other for other, _ in work_beneath(run, case)))]
    lifted = [case.override.seq for case in held if case.override]
    last = max([*lifted, *(attempt.seq for case in held for attempt in case.attempts)], default=0)
    return (
        made for made in run.decisions if made.entry.seq >= last and (made.what == OUTCOME or made.entry.seq in lifted)
    )
