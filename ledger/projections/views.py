"""What the results of every kind of run share, and the one shape that a chain's steps and a review's issues have."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Literal, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import is_withheld
from ledger.core.caveats import Caveat, ProjectKnowledge, caveat_lines, labelled
from ledger.core.gates import gate_result
from ledger.core.provenance import provenance
from ledger.core.state import Attempt, Run, spending
from ledger.core.swarm.cuts import Cut
from ledger.core.swarm.state import WITH_PEOPLE, with_people
from ledger.events import Entry
from ledger.projections.bill import Bill, bill, bill_lines, rounded_cost
from ledger.projections.log import concerns, sentence, set_up_of, when, who
from ledger.projections.status import printed, status_of
from ledger.result import Result
from ledger.result.blocks import (
    Block,
    Bullets,
    Fields,
    Fold,
    Headline,
    Note,
    Paragraph,
    Patch,
    Section,
    Span,
    Table,
    TableRow,
    Verbatim,
    small,
    strong,
)
from ledger.text.encoding import text_of
from ledger.text.escaping import both_ends, clipped, gist, line, lines
from ledger.text.figures import dollars

R = TypeVar("R", bound=Run)
Row = dict[str, Any]
_LOG_IN_SIGHT = 15


class Basis(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """All that a view is made from: a log up to an event, and what was known beside it."""

    run: str
    seq: int
    head: str
    known: ProjectKnowledge
    cut: Cut | None = None


class TalliedView(Struct, Generic[R], frozen=True):
    """A run as of its last tally, or as of now where it has none."""

    run: R
    warnings: tuple[str, ...]
    """What it leaves out, and the run's notices."""
    entries: Callable[..., Iterator[Entry]]
    """Given the hash and the number of an event, it starts after that one, and may go on past the state's last."""
    caveats: tuple[Caveat, ...]
    """Of the whole log, and not only up to the tally."""
    basis: Basis

    @property
    def cut(self) -> Cut | None:
        """What the reader chose afterwards. `run` is whole: a result applies this with `apply_cut`."""
        return self.basis.cut


class Results(Struct, Generic[R], frozen=True, kw_only=True):
    columns: Callable[[R], Iterable[str]]
    rows: Callable[[R], Iterator[Row]]
    shown: Callable[[TalliedView[R]], "Shown"]
    shown_unit: Callable[[R, R, str, Iterable[Entry]], "Shown"]
    """From the state, the same with the answer files laid over it, the unit, and the run's events."""
    page: Callable[[TalliedView[R]], Iterable[Block]]
    """The layout of `shown`, and after it what only a page has room for."""
    told_on_page: Callable[[R], Iterable[str]] = lambda _: ()
    """The warnings that a section of the page tells in full."""
    routine: tuple[type, ...] = ()
    """Events of which the report tells a stretch as one."""


def left_out(run: Run) -> tuple[str, ...]:
    if run.approval == "pending":
        return (f"Run {run.id} was over its budget and not approved: no agent was asked.",)
    return *status_of(run).left_out(run), *status_of(run).notices(run)


def caveats_of(views: Sequence[TalliedView[Any]]) -> tuple[Caveat, ...]:
    """Of one run, or of the two sides of a comparison."""
    return labelled({letter: view.caveats for letter, view in zip("AB", views, strict=False)})


def disclosure_of(*runs: Run) -> str:
    told = [run.disclosure for run in runs]
    if not any(WITH_PEOPLE in one for one in told):
        return " ".join(dict.fromkeys(told))
    own = (with_people(one.removesuffix(WITH_PEOPLE)).removesuffix(WITH_PEOPLE).strip() for one in told)
    return with_people(" ".join(dict.fromkeys(own)))


class Qualified(Protocol):
    """A result, with what a reader must know beside its figures."""

    @property
    def provenance(self) -> str: ...
    @property
    def warnings(self) -> tuple[str, ...]: ...
    @property
    def caveats(self) -> tuple[Caveat, ...]: ...


def framed(
    result: Qualified, disclosure: str, names: Iterable[str], body: Iterable[Block], ending: Iterable[str]
) -> list[Block]:
    """A layout as a terminal and a notebook show it: under the disclosure, the names of its runs and its caveats."""
    top = f"Disclosure: {disclosure}", f"Provenance: {result.provenance}", *names, *caveat_lines(result.caveats)
    return [*map(Paragraph, top), Bullets(result.warnings, "warnings"), *body, *map(Note, ending)]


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

    def _framed(self, body: Iterable[Block], *ending: str) -> list[Block]:
        return framed(
            self, self.disclosure, [f"{self.title} ({self.kind} {self.run})"], body, [*ending, f"Head: {self.head}"]
        )


class UnitEvent(Struct, frozen=True):
    seq: int
    time: str
    by: str
    summary: str
    refused: str | None
    """The reply or the file that was refused."""
    printed: str | None = None
    """By an agent that finished: all of it where that is on record, else its reply."""
    calls: tuple[str, ...] = ()
    """That agent's tool calls."""
    reply: str | None = None
    """Its reply, where it made calls. A reader gets these two in place of all that it printed."""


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
            told = UnitEvent(entry.seq, entry.time, who(entry.actor), sentence(event, set_up), refused, printed)
            if isinstance(event, ev.AgentFinished) and event.calls and not is_withheld(calls := run.blob(event.calls)):
                told = replace(told, calls=tuple(text_of(calls).split("\n")), reply=text_of(run.blob(event.text)))
            yield told


def attempts_section(attempts: Iterable[UnitEvent]) -> Section:
    """What an agent printed stands behind a bar, so that it cannot pass for an event."""
    said, last_printed = list[str](), None
    for one in attempts:
        said.append(line(f"#{one.seq}  {when(one.time)}  {one.by}  {clipped(one.summary, 400)}"))
        said += (f"    > {line(call)}" for call in one.calls)
        if shown := one.reply if one.calls else one.printed:
            said += (f"    | {text}" for text in lines(both_ends(shown, 4000)))
            last_printed = shown
        if one.refused and one.refused != last_printed:
            said += (f"    | {text}" for text in lines(clipped(one.refused, 2000)))
    return Section("Attempts", [Verbatim("\n".join(said) or "None.")])


Tone = Literal["good", "bad", "open"]


class Passage(Struct, frozen=True):
    label: str
    text: str
    form: Literal["outcome", "text", "diff"] = "text"
    """An outcome is what a reader came for; the rest is how it came about."""
    is_log: bool = False


class Part(Struct, frozen=True):
    id: str
    title: str
    state: str
    tone: Tone
    reason: str
    facts: dict[str, str]
    passages: tuple[Passage, ...]


class ShownFlow(Shown, frozen=True, kw_only=True):
    answer: str
    """What became of the task, or of each issue, in a reader's words."""
    outcome: list[str]
    parts: tuple[Part, ...]
    bill: Bill | None

    def _blocks(self) -> list[Block]:
        """A chain's also has its last output, which is what it was run for."""
        last = [part for part in self.parts if part.passages][-1:] if self.kind == "chain" else []
        outputs = (
            Section(f"{part.id}: {passage.label}", [Verbatim(passage.text)])
            for part in last
            for passage in part.passages
            if passage.form == "outcome"
        )
        return self._framed([*_overview(self), *outputs], *bill_lines(self.bill))


class ShownPart(Shown, frozen=True, kw_only=True):
    part: Part
    attempts: tuple[UnitEvent, ...]

    def _blocks(self) -> list[Block]:
        return self._framed([_part_section(self.part, self.kind), attempts_section(self.attempts)])


def _badge(part: Part) -> Span:
    """After a colon, a state goes on with an agent's error."""
    return Span(part.state.partition(": ")[0], part.tone)


def _overview(shown: ShownFlow) -> Iterator[Block]:
    first, *rest = shown.outcome
    in_full = [Fold("In full", [Verbatim(first)])] if gist(first) != first else []
    yield Headline("", gist(first), [*in_full, *map(Paragraph, rest)], answer=shown.answer)
    rows = [
        TableRow(
            Span(part.id if shown.kind == "chain" else f"{part.id}: {part.title}", link=f"part-{part.id}"),
            ((_badge(part), "  ", small(part.facts.get("time", ""))), clipped(part.reason, 200)),
        )
        for part in shown.parts
    ]
    yield Section("Steps" if shown.kind == "chain" else "Issues", [Table((), rows, "prose")])


def _part_section(part: Part, kind: str, *, on_page: bool = False) -> Section:
    """A page shows the end of a failed gate's long log, and folds the whole."""
    body: list[Block] = [Fold("The error", [Verbatim(part.state)])] if ": " in part.state else []
    body += [Fields([("reason", part.reason)])] if part.reason else []
    facts = [text for name, value in part.facts.items() for text in (" · ", f"{name} ", strong(value))]
    body.append(Note(tuple(facts[1:])))
    for one in part.passages:
        end = "\n".join(one.text.rstrip().split("\n")[-_LOG_IN_SIGHT:])[-_LOG_IN_SIGHT * 100 :]
        whole: Block = (Patch if one.form == "diff" else Verbatim)(one.text)
        if on_page and one.is_log and one.form == "outcome" and end != one.text.rstrip():
            body.append(Fold(one.label, [Note("It ends:"), Verbatim(end), Fold("The whole log", [whole])], open=True))
        else:
            body.append(Fold(one.label, [whole], one.form == "outcome"))
    title = f"{'Step' if kind == 'chain' else 'Issue'} {part.id}: {part.title} ", _badge(part)
    return Section(title, body, kind="part", id=f"part-{part.id}")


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


def gate_passage(run: Run, gate: ev.GateRan, prefix: str = "Gate") -> Passage:
    label = f"{prefix} {gate_result(gate)}: {gate.command}"
    return Passage(label, printed(run, gate.output), "text" if gate.exit_code == 0 else "outcome", is_log=True)


def results_in_parts(
    part: Callable[[R, str], Part],
    outcome: Callable[[R], list[str]],
    answer: Callable[[R], str],
    columns: Sequence[str],
    rows: Callable[[R], Iterator[Row]],
    task: Callable[[R], str | None] = lambda _: None,
) -> Results[R]:
    """`outcome` has the headline first."""

    def parts(run: R) -> tuple[Part, ...]:
        return tuple(part(run, id) for id in run.unit_ids())

    def shown(view: TalliedView[R]) -> ShownFlow:
        run = view.run
        return ShownFlow(
            **heading(run, view.warnings),
            answer=answer(run),
            outcome=outcome(run),
            parts=parts(run),
            bill=bill(run.spent),
        )

    def shown_unit(run: R, _: R, id: str, entries: Iterable[ev.Entry]) -> ShownPart:
        attempts = tuple(unit_events(run, id, entries))
        return ShownPart(**heading(run, left_out(run)), part=part(run, id), attempts=attempts)

    def page(view: TalliedView[R]) -> Iterator[Block]:
        yield from _overview(found := shown(view))
        if given := task(view.run):
            yield Section("The task", [Verbatim(given)])
        yield from (_part_section(one, found.kind, on_page=True) for one in found.parts)

    return Results(columns=lambda _: columns, rows=rows, shown=shown, shown_unit=shown_unit, page=page)
