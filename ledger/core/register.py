"""The project's register: a log of how each run stood when it was created, tallied or decided on.

It outlives the ledgers, so it holds ids, digests, figures and who acted, and no text that may have to be erased.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.contracts.definitions.brief import fill_known
from ledger.contracts.recorded import tested_fields
from ledger.core.approval import work_digest
from ledger.core.likeness import SKETCH, sketch
from ledger.core.state import OUTCOME, Accepted, Decision, Run, agent_label
from ledger.core.swarm.state import Swarm, rounds_behind
from ledger.methods.changes import Change
from ledger.methods.pairing import shares_of_wins, verdicts_in
from ledger.seal import encode
from ledger.text import js
from ledger.text.encoding import digest, text_of
from ledger.text.escaping import count
from ledger.text.figures import amount, percent

# Runs that ask the same question are tries of it, and each must tell of the others.


MOST_NAMED = 100
"""The most earlier tries that a run's first event names. It only counts the rest."""


class Block(Struct, frozen=True):
    """A review that blocked a commit. It is kept in sight, so that nobody can ask again until a reviewer approves."""

    run: Annotated[str, Meta(pattern=rf"\A{ev.RUN_ID}\Z")]
    commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


def accepted_commits(run: Run) -> tuple[str, ...]:
    return tuple(dict.fromkeys(work.commit for work in run.commit_verdicts().accepted))


def _place(run: Swarm) -> list[str]:
    """To ask the same again in a later round of a debate is no other try."""
    return [f"after {len(before)} rounds"] if (before := rounds_behind(run)) else []


def question_digest(run: Run) -> str | None:
    """A digest of what the units are told and asked. The seed, the size, titles and white space are left out."""
    if not isinstance(run, Swarm):
        return None

    varied = run.varied

    def words(name: str) -> str:
        return digest(encode(" ".join(fill_known(text_of(run.blob(name)), varied).split())))

    definition, tasks = run.definition, run.opening.inputs.units
    fields = sorted((name, field.type) for name, field in definition.answer.fields.items())
    asked = [" ".join(wording.split()) for wording in definition.answer.questions.values()]
    asked += run.origin.where if run.origin else ()
    asked += _place(run)
    asked += [run.items.file.sha256] if run.items else ()
    told = words(run.template), sorted(map(words, run.contexts.values())), *sorted(asked)
    jurors = [{name: value for name, value in card.items() if name != "id"} for card in definition.units.listed]
    return digest(encode((run.kind, fields, told, jurors, tasks.sha256 if tasks and run.kind == "fanout" else None)))


def question_sketch(run: Run) -> str | None:
    """Alike for runs whose words are nearly the same, and whose kind, items, tasks and chosen units are the same."""
    if not isinstance(run, Swarm):
        return None
    definition, tasks = run.definition, run.opening.inputs.units
    texts = [fill_known(text_of(run.blob(name)), run.varied) for name in (run.template, *run.contexts.values())]
    texts += (f"{name} {wording}" for name, wording in definition.answer.questions.items())
    texts += [" ".join(name for name in definition.answer.fields if name not in definition.answer.questions)]
    texts += [" ".join(str(value) for card in definition.units.listed for name, value in card.items() if name != "id")]
    files = run.items.file.sha256 if run.items else None, tasks.sha256 if tasks and run.kind == "fanout" else None
    where = sorted(run.origin.where) if run.origin else ()
    return sketch(filter(None, texts), digest(encode((run.kind, files, where, *_place(run)))))


def population_digest(run: Run) -> str | None:
    """A digest of whom a panel asks: its table of people, or its profile without the titles and the white space."""
    first = next(iter(run.members()), None)
    if not (isinstance(first, Swarm) and isinstance(opening := first.opening, ev.RunCreated)):
        return None
    if opening.people:
        return digest(encode(opening.people.file.sha256))
    if opening.inputs.profile is None:
        return None
    profile = js.loads(text_of(first.blob(opening.inputs.profile.sha256)))
    return digest(encode([profile.get(key) for key in ("dimensions", "ranges")]))


def _leader(run: Swarm, given: Collection[Mapping[str, Any]]) -> tuple[str, float, int] | None:
    name = next((name for name, field in run.definition.answer.fields.items() if field.compares), None)
    if name is None or not all("id" in answer for answer in given):
        return None
    verdicts, _ = verdicts_in(run.all_cards, {answer["id"]: answer for answer in given}, name, run.systems, run.weights)
    return next(iter(shares_of_wins(verdicts)), None)


def try_of(run: Swarm, answers: Collection[Mapping[str, Any]] | None = None) -> ev.Try:
    """The result that `answers` give on the leading field. By default these are all in the log, tallied or not."""
    given = [unit.answer for unit in run.units.values() if unit.answer is not None] if answers is None else answers
    measures, contract = run.definition.tally, run.definition.answer
    field = next(iter(tested_fields(measures, contract)), None)
    values = [value for answer in given if field and (value := answer.get(field)) is not None]
    is_rate = field is not None and contract.fields[field].measure == "rate"
    weights, skips_count = run.weights, is_rate and field == measures.rate and measures.base == "all"
    based = [answer for answer in given if weights and field and (skips_count or field in answer)]
    total = sum(weights[answer["id"]] for answer in based)
    return ev.Try(
        run=run.id,
        seed=run.seed,
        n=run.n,
        answered=len(given),
        of=len(given) if skips_count else len(values),
        yes=sum(values) if is_rate else None,
        mean=sum(value / len(values) for value in values) if values and not is_rate else None,
        weighted=sum(weights[a["id"]] / total * a.get(field or "", 0) for a in based) if based else None,
        study=run.cell.study if run.cell else None,
        measure=field,
        leader=_leader(run, given),
    )


def other_tries(run: Run, same_question: Iterable[ev.Try]) -> tuple[ev.Try, ...]:
    """The tries other than this run. The cells of its own study do not count, since they are shown together."""
    return tuple(other for other in same_question if other.run != run.id and other.study != run.driven_as)


def gave(one: ev.Try) -> str:
    if one.leader:
        system, share, items = one.leader
        won = f"{system} {percent(share)} of wins on {count(items, 'item')}"
        return f"{gave(replace(one, leader=None))}, and {won}" if one.measure else won
    if one.weighted is not None:
        figure = f"a mean of {amount(one.weighted)}" if one.yes is None else percent(one.weighted)
        return f"{figure} ({count(one.of, 'weighted answer')})"
    if one.yes is not None and one.of:
        return f"{percent(one.yes / one.of)} ({one.yes} of {one.of})"
    if one.mean is not None:
        return f"a mean of {amount(one.mean)} ({count(one.of, 'answer')})"
    return f"{one.answered} of {one.n} answered" if one.answered else "no answer on record"


# The notes in the register.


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
    """What one person spent on one model in one day."""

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
    """The ledger was imported, so a longer copy from its source may replace the events that we added."""
    gave: ev.Try | None = None
    """Its result so far. None for a refused run, a chain or a review, which do not count as tries."""
    decided: tuple[Decided, ...] = ()
    """The decisions since the run's last note. With those of its earlier notes they number `decisions`."""
    decisions: int = 0
    spent: tuple[Spent, ...] = ()
    outcomes: dict[str, int] = {}
    blocked: tuple[str, ...] = ()
    fallen: tuple[str, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    blocked_changes: dict[str, Change] = {}
    """`outcomes`, `blocked`, `fallen`, `accepted` and `blocked_changes` are as in CommitVerdicts."""
    budget: int | None = None
    """The budget that it was created under. None in a note from before 0.3.0."""
    sketch: Annotated[str, Meta(pattern=SKETCH)] | None = None
    """Of its question, by which one that differs in a few words is found."""
    as_received: bool = False
    """It only tells of an import. It does not travel, so a clone that only reads has nothing to send."""
    status: str | None = None
    """What `runs` shows to a colleague."""
    begins: str | None = None
    """Drawn at random for a pass that is about to start agents, so that a copy which starts them again shows."""


def _decided(decision: Decision) -> Decided:
    entry, key = decision.entry, decision.signed.key if decision.signed else None
    unit = getattr(entry.event, "unit", None)
    return Decided(entry.seq, entry.time, decision.what, entry.actor.name, entry.actor.assistant, unit, key)


def _spent_on_agents(run: Run) -> Iterable[Spent]:
    """One that never finished, as in a crash, counts at an unknown cost."""
    spent = {key: Spent(*key, s.agents, s.tokens, s.cost_usd, s.agents - s.priced) for key, s in run.spent_by.items()}
    for one in run.unfinished.values():
        if not one.start.batch:
            key = one.time[:10], one.by, agent_label(one.start.agent, one.start.model)
            was = spent.get(key) or Spent(*key, 0, None, None, 0)
            spent[key] = replace(was, agents=was.agents + 1, unpriced=was.unpriced + 1)
    return spent.values()


def note_of(run: Run, after: int = 0) -> RunNoted:
    """The register's note of the run as it stands, with the decisions that came `after` that event."""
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
        gave=replace(try_of(run), population=population_digest(run))
        if isinstance(run, Swarm) and run.approval != "pending"
        else None,
        decided=tuple(_decided(decision) for decision in decisions if decision.entry.seq > after),
        decisions=len(decisions),
        spent=(
            *_spent_on_agents(run),
            *(  # A batch is billed whether or not it is collected.
                Spent(one.time[:10], one.by, f"{plan.agent}/{plan.model}", plan.requests, None, None, plan.requests)
                for one in run.batches.values()
                if (plan := one.plan) and one.id and not one.is_closed
            ),
        ),
        **asdict(run.commit_verdicts()),
        budget=run.budget,
        sketch=question_sketch(run),
        as_received=run.imported_seq == run.seq,
        status=run.true_status,
    )
