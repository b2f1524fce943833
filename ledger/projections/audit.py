"""The whole project in figures, from the register's notes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct
from msgspec.structs import asdict

from ledger.core.register import RunNoted, Spent, gave
from ledger.core.signatures import Signer
from ledger.projections.bill import rounded_cost
from ledger.text import js


class AuditedDecision(Struct, frozen=True, kw_only=True, gc=False):
    time: str
    action: str
    """`approval`, `void`, `override` or `redaction`."""
    by: str
    assistant: str | None
    run: str
    seq: int
    unit: str | None
    agents: int
    """That the run needed."""
    reason: str | None
    """None for an approval, and where the ledger is gone."""
    key: str | None
    signer: str | None
    """Whose key that is, by the project's list of signers. `by` is only what was typed."""
    borrowed: bool = False
    """The key is someone else's than `by`."""


class Spend(Struct, frozen=True, kw_only=True, rename="camel"):
    by: str
    model: str
    agents: int
    tokens: int | None
    cost_usd: float | None
    """The sum of the costs that are known; None when none is."""
    unpriced: int


class MonthSpend(Spend, frozen=True, kw_only=True, rename="camel"):
    month: str
    """Such as 2026-03, in UTC."""


class Period(Struct, frozen=True):
    """From one day to another, both included. An empty one sets no limit."""

    since: str
    until: str

    def holds(self, time: str) -> bool:
        return self.since <= time[:10] <= (self.until or time)


class ReviewShare(Struct, frozen=True, kw_only=True, rename="camel"):
    issues: int
    """Those that came to a verdict."""
    blocked: int
    """With the ones whose block was overridden."""
    overridden: int
    blocked_share: float | None


class MissingRun(Struct, frozen=True, kw_only=True, rename="camel"):
    """A run that the register knows, and whose ledger is gone or does not hold."""

    run: str
    kind: str | None = None
    created_at: str | None = None
    head: str | None = None
    gave: str | None = None
    by: str | None = None
    """Who first noted it."""
    problem: str


def repeated(notes: Iterable[RunNoted]) -> Iterator[str]:
    """A sentence for each question that one population answered in several runs. A study's cells are one run."""
    same: dict[tuple[str, str | None], dict[str, str]] = {}
    for note in notes:
        if note.question and (one := note.gave) and one.answered:
            told = f"{one.study}: a study" if one.study else f"{note.run}: {gave(one)}"
            same.setdefault((note.question, one.population), {})[one.study or note.run] = told
    for runs in dict.fromkeys(tuple(tries.values()) for tries in same.values() if len(tries) > 1):
        yield f"{len(runs)} runs asked the same question. {'; '.join(runs)}."


def gap(run: str, note: RunNoted | None, problem: str, by: str | None = None) -> MissingRun:
    if note is None:
        return MissingRun(run=run, problem=problem)
    result = gave(note.gave) if note.gave else ", ".join(f"{n} {what}" for what, n in note.outcomes.items()) or None
    return MissingRun(
        run=run, kind=note.kind, created_at=note.created_at, head=note.head, gave=result, by=by, problem=problem
    )


def decisions(
    notes: Iterable[RunNoted],
    period: Period,
    reasons: dict[tuple[str, int], str],
    signed: dict[tuple[str, int], Signer | None],
) -> list[AuditedDecision]:
    found = [
        AuditedDecision(
            time=made.time,
            action=made.what,
            by=made.by,
            assistant=made.assistant,
            run=note.run,
            seq=made.seq,
            unit=made.unit,
            agents=note.n,
            reason=reasons.get((note.run, made.seq)),
            key=made.key,
            signer=signer.name if signer else None,
            borrowed=bool(signer and signer.borrowed),
        )
        for note in notes
        for made in note.decided
        if period.holds(made.time)
        for signer in [signed.get((note.run, made.seq))]
    ]
    return sorted(found, key=lambda made: made.time)


def _total(by: str, model: str, parts: list[Spent]) -> Spend:
    tokens = [part.tokens for part in parts if part.tokens is not None]
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Spend(
        by=by,
        model=model,
        agents=sum(part.agents for part in parts),
        tokens=sum(tokens) if tokens else None,
        cost_usd=rounded_cost(sum(costs)) if costs else None,
        unpriced=sum(part.unpriced for part in parts),
    )


def spend(parts: Iterable[Spent]) -> list[Spend]:
    groups: dict[tuple[str, str], list[Spent]] = {}
    for part in parts:
        groups.setdefault((part.by, part.model), []).append(part)
    return [_total(by, model, groups[by, model]) for by, model in sorted(groups)]


def spend_by_month(parts: Iterable[Spent]) -> list[MonthSpend]:
    months = groupby(sorted(parts, key=lambda part: part.day), lambda part: part.day[:7])
    return [MonthSpend(month=month, **asdict(total)) for month, some in months for total in spend(some)]


def review_share(notes: Iterable[RunNoted]) -> ReviewShare:
    outcomes = Counter[str]()
    for note in notes:
        outcomes.update(note.outcomes)
    blocked = outcomes["blocked"] + outcomes["overridden"]
    issues = blocked + outcomes["approved"]
    share = js.rounded(blocked / issues, 4) if issues else None
    return ReviewShare(issues=issues, blocked=blocked, overridden=outcomes["overridden"], blocked_share=share)
