"""The results of a run of any kind. Each kind's folder has `results.RESULTS`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Literal, TypeVar, assert_never

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, is_withheld
from ledger.core.caveats import Caveat, ProjectKnowledge, labelled
from ledger.core.gates import gate_result
from ledger.core.provenance import provenance
from ledger.core.state import Attempt, Run, spending
from ledger.events import Entry
from ledger.projections.bill import Bill, bill, rounded_cost
from ledger.projections.log import concerns, sentence, set_up_of, who
from ledger.projections.status import status_of
from ledger.result import Result
from ledger.text.encoding import as_printed, text_of
from ledger.text.escaping import without_colours
from ledger.text.figures import dollars

R = TypeVar("R", bound=Run)
Row = dict[str, Any]


class Basis(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a view is made from: a log up to an event, and what was known beside it."""

    run: str
    seq: int
    head: str
    known: ProjectKnowledge


class TalliedView(Struct, Generic[R], frozen=True):
    """A run as of its last tally, or as of now where it has none."""

    run: R
    warnings: tuple[str, ...]
    """What it leaves out, and the run's notices."""
    entries: Callable[[], Iterator[Entry]]
    caveats: tuple[Caveat, ...]
    """Of the whole log, and not only up to the tally."""
    basis: Basis


class Results(Struct, Generic[R], frozen=True, kw_only=True):
    columns: Callable[[R], Iterable[str]]
    rows: Callable[[R], Iterator[Row]]
    shown: Callable[[TalliedView[R]], "Shown"]
    shown_unit: Callable[[R, R, str, Iterable[Entry]], "Shown"]
    """From the state, the same with the answer files laid over it, the unit, and the run's events."""
    page: Callable[[R], tuple[str, dict[str, Any]]]
    """The report's template, and what fills it."""
    routine: tuple[type, ...] = ()
    """Events of which the report tells a stretch as one."""


def results_of(run: Run) -> Results[Any]:
    match run.opening:
        case ev.RunCreated() | ev.RunImported():
            from ledger.projections.swarm import results as swarm

            return swarm.RESULTS
        case ev.StudyCreated():
            from ledger.projections.study import results as study

            return study.RESULTS
        case ev.ChainCreated():
            from ledger.projections import chain

            return chain.RESULTS
        case ev.ReviewCreated():
            from ledger.projections.review import results as review

            return review.RESULTS
        case other:
            assert_never(other)


def left_out(run: Run) -> tuple[str, ...]:
    if run.approval == "pending":
        return (f"Run {run.id} was over its budget and not approved: no agent was asked.",)
    return *status_of(run).left_out(run), *status_of(run).notices(run)


def caveats_of(views: Sequence[TalliedView[Any]]) -> tuple[Caveat, ...]:
    """Of one run, or of the two sides of a comparison."""
    return labelled({letter: view.caveats for letter, view in zip("AB", views, strict=False)})


def disclosure_of(*runs: Run) -> str:
    return " ".join(dict.fromkeys(run.disclosure for run in runs))


# What `show` returns for every kind of run.


class Shown(Result, frozen=True, kw_only=True):
    status: str = "shown"
    disclosure: str
    provenance: str
    run: str
    kind: str
    title: str
    head: str
    """It vouches for all that is shown, but for the warnings."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


class UnitEvent(Struct, frozen=True):
    seq: int
    time: str
    by: str
    summary: str
    refused: str | None
    """The reply or the file that was refused."""
    printed: str | None = None
    """By an agent that finished: all of it where that is on record, else its reply."""


def heading(run: Run, warnings: Iterable[str]) -> dict[str, Any]:
    """The fields of Shown."""
    named = {"disclosure": run.disclosure, "run": run.id, "kind": run.kind, "title": run.title}
    return named | {"provenance": provenance(run), "head": run.head, "warnings": tuple(warnings)}


def _printed(run: Run, finish: ev.AgentFinished) -> str:
    whole = run.blob(finish.raw or finish.text)
    return text_of(run.blob(finish.text) if is_withheld(whole) else whole)


def unit_events(run: Run, unit: str, entries: Iterable[ev.Entry]) -> Iterator[UnitEvent]:
    set_up = set_up_of(run.opening)
    for entry in entries:
        if concerns(event := entry.event, unit):
            refused = text_of(run.blob(event.raw)) if isinstance(event, ev.AnswerRefused) and event.raw else None
            printed = _printed(run, event) if isinstance(event, ev.AgentFinished) else None
            yield UnitEvent(entry.seq, entry.time, who(entry.actor), sentence(event, set_up), refused, printed)


# A chain's steps and a review's issues in one shape, which `show` and the report both lay out.


Tone = Literal["good", "bad", "open"]


class Passage(Struct, frozen=True):
    label: str
    text: str
    form: Literal["outcome", "text", "diff"] = "text"
    """An outcome is what a reader came for; the rest is how it came about."""


class Part(Struct, frozen=True):
    id: str
    title: str
    state: str
    tone: Tone
    reason: str
    facts: dict[str, str]
    passages: tuple[Passage, ...]


class ShownFlow(Shown, frozen=True, kw_only=True):
    outcome: list[str]
    parts: tuple[Part, ...]
    bill: Bill | None


class ShownPart(Shown, frozen=True, kw_only=True):
    part: Part
    attempts: tuple[UnitEvent, ...]


def facts_with_bill(facts: dict[str, str], attempts: Sequence[Attempt]) -> dict[str, str]:
    """Without those that are empty."""
    if spent := bill(spending(attempts)):
        cost = "unknown" if spent.cost_usd is None else dollars(spent.cost_usd) + (" or more" if spent.unpriced else "")
        facts = facts | {"model": ", ".join(spent.models), "time": f"{spent.elapsed_ms / 1000:.1f} s", "cost": cost}
    return {name: value for name, value in facts.items() if value}


def bill_cells(attempts: Sequence[Attempt]) -> Row:
    spent = spending(attempts)
    model = ", ".join(spent.replies) or None
    return {"model": model, "agents": spent.agents, "tokens": spent.tokens, "cost_usd": rounded_cost(spent.cost_usd)}


def printed(run: Run, name: Digest) -> str:
    return without_colours(as_printed(run.blob(name)))


def gate_passage(run: Run, gate: ev.GateRan, prefix: str = "Gate") -> Passage:
    label = f"{prefix} {gate_result(gate)}: {gate.command}"
    return Passage(label, printed(run, gate.output), "text" if gate.exit_code == 0 else "outcome")


def results_in_parts(
    part: Callable[[R, str], Part],
    outcome: Callable[[R], list[str]],
    columns: Sequence[str],
    rows: Callable[[R], Iterator[Row]],
    task: Callable[[R], str | None] = lambda _: None,
) -> Results[R]:
    """`outcome` has the headline first."""

    def parts(run: R) -> tuple[Part, ...]:
        return tuple(part(run, id) for id in run.unit_ids())

    def shown(view: TalliedView[R]) -> ShownFlow:
        run = view.run
        return ShownFlow(**heading(run, view.warnings), outcome=outcome(run), parts=parts(run), bill=bill(run.spent))

    def shown_unit(run: R, _: R, id: str, entries: Iterable[ev.Entry]) -> ShownPart:
        attempts = tuple(unit_events(run, id, entries))
        return ShownPart(**heading(run, left_out(run)), part=part(run, id), attempts=attempts)

    def page(run: R) -> tuple[str, dict[str, Any]]:
        return "flow.html", {"task": task(run), "outcome": outcome(run), "parts": parts(run)}

    return Results(columns=lambda _: columns, rows=rows, shown=shown, shown_unit=shown_unit, page=page)
