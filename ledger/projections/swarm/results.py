"""A swarm's results: its tally, one unit in full, and a row for each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import unified_diff
from functools import lru_cache
from io import StringIO
from typing import Any

from ledger import events as ev
from ledger.blobs import is_withheld
from ledger.contracts.questions.answer import Answer, Contract
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import Card
from ledger.contracts.tables.selection import EMPTY
from ledger.core.stretches import ROUTINE
from ledger.core.swarm.cuts import Chosen, apply_cut, past_filters
from ledger.core.swarm.decide import was_erased
from ledger.core.swarm.models import named_models
from ledger.core.swarm.outputs import brief_renderer, tally_of
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import AnswerSource
from ledger.methods.briefs import ANY_PATH
from ledger.projections.bill import Bill, bill, bill_lines, rounded_cost
from ledger.projections.log import when
from ledger.projections.swarm.benchmark import Benchmark, benchmark_of
from ledger.projections.swarm.blocks import TallyFigures, not_counted, tally_blocks
from ledger.projections.swarm.calibration import Calibration, calibration
from ledger.projections.swarm.corrected import people_first
from ledger.projections.swarm.counted import leading_measure
from ledger.projections.swarm.jury import JuryResult, closed_fields, judged, verdicts
from ledger.projections.swarm.page import with_units
from ledger.projections.swarm.pairs import PairResult, preferences, preferred
from ledger.projections.swarm.questions import GroupTest, Question, first_closed, questions_and_tests
from ledger.projections.swarm.rounds import Rounds, among_rounds, pairs_of, rounds_of, said_before
from ledger.projections.swarm.status import (
    UnitChanges,
    edit_notice,
    reasons,
    source_lines,
    sources,
    standing,
    void_notices,
    worked,
    worked_lines,
)
from ledger.projections.swarm.uncertainty import Uncertainty, uncertainty
from ledger.projections.views import Results, Row, Shown, TalliedView, UnitEvent, attempts_section, heading, unit_events
from ledger.result.blocks import Block, Fields, Note, Paragraph, Patch, Section, Verbatim
from ledger.text import js
from ledger.text.encoding import as_printed, text_of
from ledger.text.escaping import both_ends
from ledger.text.figures import origin

Columns = dict[str, dict[str, str]]
"""By field, the column of each of its options."""


def option_columns(contract: Contract) -> Columns:
    """Only letters and digits go into a name, so that no spreadsheet or database reads more into it."""
    found: Columns = {}
    for name, field in contract.fields.items():
        if field.has_option_columns:
            words = {value: "_".join(re.findall(r"[^\W_]+", value.lower())) for value in sorted(field.values)}
            spelled = list(words.values())
            apart = {v: w if w and spelled.count(w) == 1 else f"{w}.{n}" for n, (v, w) in enumerate(words.items(), 1)}
            found[name] = {value: f"answer_{name}.{apart[value]}" for value in field.values}
    return found


def option_cells(contract: Contract, columns: Columns, answer: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Whether each option was chosen, or its rank."""
    for name, by_value in columns.items():
        if name in answer:
            cell = contract.fields[name].option_cell
            yield from ((column, cell(answer[name], value)) for value, column in by_value.items())


MOST_LINES = 20_000
"""Of all the files, before and after together. Comparing takes more than linear time."""


def _lines(run: Swarm, version: ev.FileVersion | None) -> list[str]:
    return list(StringIO(as_printed(run.blob(version.content)), newline="\n")) if version else []


def _compared(run: Swarm, changes: Iterator[tuple[str, ev.FileChange]]) -> Iterator[str]:
    left = MOST_LINES
    for path, change in changes:
        before, after = _lines(run, change.before), _lines(run, change.after)
        if any(each and is_withheld(run.blob(each.content)) for each in (change.before, change.after)):
            yield f"Not shown, being left out of the page that this run came from: {path}\n"
        elif any(each and (each.link or b"\0" in run.blob(each.content)) for each in (change.before, change.after)):
            yield f"Not shown, being binary or a link: {path}\n"
        elif len(before) + len(after) > left:
            yield f"Not shown, being past the limit of {MOST_LINES} lines: {path}\n"
        else:
            left -= len(before) + len(after)
            names = f"a/{path}" if change.before else "/dev/null", f"b/{path}" if change.after else "/dev/null"
            for line in unified_diff(before, after, *names):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def diff_of(run: Swarm, unit: str) -> str | None:
    """Of its last work, whether that was brought back or not."""
    work = run.works.latest.get(unit)
    return None if work is None or was_erased(run, work) else "".join(_compared(run, work.changes()))


class ShownTally(Shown, frozen=True, kw_only=True):
    tally: dict[str, Any]
    reasons: dict[str, str]
    """Why each skipped unit has no answer: more than the tally, which never changes, can say."""
    tallied_at: str | None
    uncertainty: Uncertainty
    bill: Bill | None
    sources: dict[str, int]
    """How many of the answers came from each "agent/model", and by `save`, `file` and `import`."""
    models: dict[str, str] = {}
    """By juror, where they have their own."""
    cell: ev.Cell | None = None
    """Its place in a study."""
    items: JuryResult | None = None
    pairs: PairResult | None = None
    calibration: Calibration | None = None
    benchmark: Benchmark | None = None
    fields: dict[str, Field]
    """The answer's, as in the definition."""
    measure: str | None
    """The field that the result leads with."""
    questions: dict[str, Question] = {}
    cut: Chosen | None = None
    tests: tuple[GroupTest, ...] = ()
    """Of a cut's groups."""
    rounds: Rounds | None = None

    def _figures(self, run: Swarm | None = None) -> Iterator[Block]:
        if self.cut:
            told = Paragraph(self.cut.sentence)
            yield Section("", [told], kind="chosen") if run else told
        yield from among_rounds(self.rounds, self.fields, self._own_figures(run))
        yield from said_before(run) if run else ()

    def _own_figures(self, run: Swarm | None) -> Iterator[Block]:
        figures = self.tally, self.fields, self.measure, self.uncertainty, self.items, self.questions
        blocks = tally_blocks(TallyFigures(*figures, self.cut, self.tests, self.pairs, self.models), run)
        yield from [next(blocks)] if self.pairs else []  # Its headline has the corrected shares.
        yield from people_first(
            self.calibration,
            self.benchmark,
            self.tally.get("questions", {}),
            self.kind,
            bool(self.pairs),
            is_news=self.status == "benchmarked",
        )
        yield from blocks

    def _blocks(self) -> list[Block]:
        at = f"Tallied {when(self.tallied_at)} UTC." if self.tallied_at else "Not tallied yet."
        body = *self._figures(), *not_counted(self.reasons)
        return self._framed(body, at, *source_lines(self.sources), *bill_lines(self.bill, self.sources))


class ShownUnit(Shown, frozen=True, kw_only=True):
    unit: str
    state: str
    reason: str | None
    card: Card
    brief: str
    briefed: bool
    attempts: tuple[UnitEvent, ...]
    answer: Answer | None
    source: AnswerSource | None
    work: UnitChanges | None = None
    diff: str | None = None
    """Of an isolated unit's last work."""

    def _blocks(self) -> list[Block]:
        body: list[Block] = [
            Paragraph(f"Unit {self.unit}: {self.state}" + (f" ({self.reason})." if self.reason else ".")),
            Section("Card", [as_given(self.card)]),
            Section("Brief", [Verbatim(self.brief)], "" if self.briefed else "not written yet"),
            attempts_section(self.attempts),
        ]
        if work := self.work:
            output = [Verbatim(work.output)] if work.output else []
            body.append(Section("In its copy of the project", [*map(Paragraph, worked_lines(work)), *output]))
        if self.diff:
            body.append(Section("Its changes", [Patch(both_ends(self.diff, 40_000))]))
        answer: list[Block] = [Paragraph("None.") if self.answer is None else as_given(self.answer)]
        if source := self.source:
            when = f"reused from {source.reused}" if source.reused else f"started at #{source.attempt}"
            by = f"from {source.answered_by}, {when}" if source.agent else f"by {source.via}"
            answer.append(Note(f"({by})"))
        return self._framed([*body, Section("Answer", answer, origin(self.kind))])


def as_given(values: Mapping[str, Any]) -> Fields:
    """A card or an answer, with each value as a brief would show it."""
    return Fields([(name, js.as_text(value)) for name, value in values.items() if name != "id"])


def as_cut(view: TalliedView[Swarm]) -> tuple[Swarm, Chosen | None]:
    if view.cut is None:
        return view.run, None
    [run], chosen = apply_cut([view.run], view.cut)
    return run, past_filters(run, chosen)


def _page(view: TalliedView[Swarm]) -> Iterator[Block]:
    run, chosen = as_cut(view)
    return with_units(_shown(view, run, chosen, on_page=True)._figures(run), [run])


def _shown(view: TalliedView[Swarm], run: Swarm, chosen: Chosen | None, *, on_page: bool = False) -> ShownTally:
    tested = {*(chosen.measure or first_closed(run))}.difference(chosen.filtered) if chosen else ()
    asked, tests = questions_and_tests(run, tested)
    measure = chosen.measure[0] if chosen and chosen.measure else leading_measure(run)
    return ShownTally(
        **heading(view.run, view.warnings),
        tally=tally_of(run, without_figures=on_page),
        reasons=reasons(run),
        tallied_at=run.tallied.time if run.tallied else None,
        uncertainty=uncertainty(run, asked),
        questions=asked,
        cut=chosen,
        tests=tests,
        rounds=rounds_of(run, chosen),
        calibration=calibration(run),
        benchmark=benchmark_of(view.run, run),
        bill=bill(run.spent, view.basis.known.spent_before),
        models=named_models(run),
        sources=sources(view.run),
        cell=run.cell,
        items=judged(run),
        pairs=pairs_of(run, chosen.measure if chosen else ()),
        fields=run.definition.answer.fields,
        measure=None if chosen and measure in chosen.filtered else measure,
    )


def _unit_warnings(run: Swarm, with_files: Swarm, id: str) -> Iterator[str]:
    unit, again = run.units[id], f"Run: swarm tally {run.id}"
    if id in with_files.waiting:
        yield f"The answer file of {id} has not been taken in yet, and is not shown. {again}"
    if run.tallied is None and unit.answer is not None:
        yield f"Run {run.id} has no tally yet. {again}"
    elif unit.changed_seq > run.result_seq:
        yield f"The answer of {id} was filed or voided after the last tally. {again}"
    if with_files.units[id].edited:
        yield edit_notice(run, id)
    yield from void_notices(run, id)


def shown_unit(run: Swarm, with_files: Swarm, id: str, entries: Iterable[ev.Entry]) -> ShownUnit:
    unit = run.units[id]
    return ShownUnit(
        **heading(run, _unit_warnings(run, with_files, id)),
        unit=id,
        state=unit.state,
        reason=standing(run, unit)[1],
        card=run.cards[id],
        brief=text_of(brief_renderer(run)(id, ANY_PATH)),  # Where the project lay at the time is not on record.
        briefed=unit.briefed,
        attempts=tuple(unit_events(run, id, entries)),
        answer=unit.answer.whole() if unit.answer else None,
        source=unit.answer.source if unit.answer else None,
        work=worked(run, id),
        diff=diff_of(run, id),
    )


def _place(run: Swarm) -> Row:
    if run.cell is None:
        return {}
    return {f"vary_{name}": value for name, value in run.cell.values.items()} | {"repeat": run.cell.repeat}


def columns(run: Swarm) -> list[str]:
    """The prefixes keep a card field, an answer field and a column of ours apart, whatever their names."""
    own = ("id", "item", "juror") if run.items else ("id",)
    cards = dict.fromkeys(name for card in run.cards.values() for name in card if name not in own)
    contract = run.definition.answer
    options = option_columns(contract)
    return [
        *_place(run),
        *(["juror", "item", *(f"item_{name}" for name in run.items.columns)] if run.items else ()),
        *(["weight"] if run.weight else ()),
        *(f"card_{name}" for name in cards),
        *(column for name in contract.fields for column in (f"answer_{name}", *options.get(name, {}).values())),
        *(f"order_{name}" for name, field in contract.fields.items() if field.shuffle),
        *(
            ["jury_rank", *(f"jury_{name}_verdict" for name in closed_fields(run))]
            if run.items and not run.systems
            else ()
        ),
        *(f"preferred_{name}" for name in preferences(run)),
        *(f"earlier_{name}" for name in (run.origin.fields if run.origin else ())),
        *(["peer"] if run.hears and run.quotations.hears_one else ()),
        "source",
    ]


def rows(run: Swarm) -> Iterator[Row]:
    place, item = _place(run), lru_cache(1)(run.item)
    of_items = {each.item: each for each in verdicts(run)} if run.items and not run.systems else {}
    contract = run.definition.answer
    options, shuffled = option_columns(contract), [name for name, field in contract.fields.items() if field.shuffle]
    cards = run.cards.values() if run.people else ()
    numbers = {name for card in cards for name, value in card.items() if js.is_number(value)}
    for id, unit in run.units.items():
        state, reason = standing(run, unit)
        row: Row = {"unit": id, "state": state, "reason": reason, **place}
        row |= {"agents": unit.agents, "tokens": unit.tokens, "cost_usd": rounded_cost(unit.cost_usd)}
        row |= {f"card_{name}": value for name, value in run.cards[id].items()}
        row |= {f"card_{name}": None for name in numbers if run.cards[id].get(name) == EMPTY}
        if run.items:
            row |= {"item": row["card_item"], "juror": row["card_juror"]}
            row |= {f"item_{name}": value for name, value in item(row["item"]).items()}
        if of_items:
            row |= {f"jury_{name}_verdict": value for name, value in of_items[row["item"]].verdict.items()}
            row["jury_rank"] = of_items[row["item"]].rank
        if run.weight:
            row["weight"] = row[f"{'item' if run.items else 'card'}_{run.weight}"]
        if shuffled:
            shown_fields = run.contract_for(id).fields
            row |= {f"order_{name}": list(shown_fields[name].values) for name in shuffled}
        if run.origin:
            row |= {f"earlier_{name}": value for name, value in run.earlier[id].items()}
            row |= {"peer": next(iter(run.quotations.heard_by(id)), None)} if run.quotations.hears_one else {}
        if answer := unit.answer:
            row.update(option_cells(contract, options, answer))
            row |= {f"answer_{name}": value for name, value in answer.whole().items()}
            row |= preferred(run, id) if run.systems else {}
            row |= {"source": answer.source.via, "model": answer.source.answered_by}
        yield row


RESULTS = Results(
    columns=columns,
    rows=rows,
    shown=lambda view: _shown(view, *as_cut(view)),
    shown_unit=shown_unit,
    page=_page,
    told_on_page=void_notices,
    routine=ROUTINE,
)
