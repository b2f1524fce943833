"""The project's register: a log of how each run stood when it was created, tallied or decided on.

It outlives the ledgers, so it holds ids, digests, figures and who acted, and no text that may have to be erased.
"""

from collections import Counter

from msgspec import Struct

from ledger import events as ev
from ledger.core.approval import work_digest
from ledger.core.decisions import OUTCOME, Decision
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.core.tries import Accepted, accepted_work, blocked_commits, fallen_commits, question_digest, try_of


class Decided(Struct, frozen=True, array_like=True, gc=False):
    """An approval, a void, an override or a redaction. Its reason stays in the ledger."""

    seq: int
    time: str
    what: str
    by: str
    assistant: str | None
    unit: str | None
    key: str | None
    """The fingerprint of the key that signed it."""


class Spent(Struct, frozen=True, array_like=True, gc=False):
    """By one person on one model, in one day."""

    day: str
    by: str
    model: str
    agents: int
    tokens: int | None
    cost_usd: float | None
    unpriced: int


class RunNoted(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """The register's one event. A run's first is its creation, and its last replaces the ones before."""

    run: str
    kind: str
    created_at: str
    work: str
    question: str | None
    n: int
    seq: int
    head: str
    tally_seq: int = 0
    imported: bool = False
    """Its log ends in events of our own, which a longer copy from its source may replace."""
    gave: ev.Try | None = None
    """None for a run that is no try: a refused one, a chain, a review."""
    decided: tuple[Decided, ...] = ()
    """The new ones. With those of the run's earlier notes they should come to `decisions`."""
    decisions: int = 0
    spent: tuple[Spent, ...] = ()
    outcomes: dict[str, int] = {}
    """Of a review's issues."""
    blocked: tuple[str, ...] = ()
    """The commits that its reviewers blocked."""
    fallen: tuple[str, ...] = ()
    """The commits that it blocked or withdrew its approval of, and has not accepted since."""
    accepted: tuple[Accepted, ...] = ()
    budget: int | None = None
    """The one that it was created under. None in a note from before 0.3.0."""


def _decided(decision: Decision) -> Decided:
    entry, key = decision.entry, decision.signed.key if decision.signed else None
    unit = getattr(entry.event, "unit", None)
    return Decided(entry.seq, entry.time, decision.what, entry.actor.name, entry.actor.assistant, unit, key)


def note_of(run: Run, after: int = 0) -> RunNoted:
    """With the decisions that came `after` that event."""
    decisions = [decision for decision in run.decisions if decision.what not in ("tally", OUTCOME)]
    return RunNoted(
        run=run.id,
        kind=run.kind,
        created_at=run.created_at,
        work=work_digest(run),
        question=question_digest(run),
        n=run.n,
        seq=run.seq,
        head=run.head,
        tally_seq=run.tallied.seq if run.tallied else 0,
        imported=run.foreign,
        gave=try_of(run) if isinstance(run, Swarm) and run.approval != "pending" else None,
        decided=tuple(_decided(decision) for decision in decisions if decision.entry.seq > after),
        decisions=len(decisions),
        spent=tuple(
            Spent(*key, s.agents, s.tokens, s.cost_usd, s.agents - s.priced) for key, s in run.spent_by.items()
        ),
        outcomes=dict(Counter(case.outcome for case in getattr(run, "issues", {}).values())),
        blocked=blocked_commits(run),
        fallen=fallen_commits(run),
        accepted=accepted_work(run),
        budget=run.budget,
    )
