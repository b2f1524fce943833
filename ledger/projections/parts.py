"""A chain's steps and a review's issues in one shape, which `show` and the report both lay out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest
from ledger.core.state import Attempt, Run, spending
from ledger.core.steps import gate_result
from ledger.projections.bill import Bill, bill, rounded_cost
from ledger.projections.shown import Shown, UnitEvent, heading, unit_events
from ledger.projections.views import Results, Row, TalliedView, left_out
from ledger.text.encoding import as_printed
from ledger.text.escaping import without_colours
from ledger.text.figures import dollars

R = TypeVar("R", bound=Run)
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
