"""The layout of a panel, a jury or a fanout: its headline, then a section for each question."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from ledger.analysis.summaries import Summary
from ledger.contracts.questions.fields import Field, FieldSummary, Stat
from ledger.core.swarm.cuts import Chosen
from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.items import item_blocks
from ledger.projections.swarm.jury import JuryResult
from ledger.projections.swarm.pairs import PairResult
from ledger.projections.swarm.questions import GroupTest, Question
from ledger.projections.swarm.sections import (
    QuestionLayout,
    numbers_section,
    options_section,
    rate_section,
    tests_section,
)
from ledger.projections.swarm.side_by_side import pair_blocks
from ledger.projections.swarm.uncertainty import Uncertainty
from ledger.projections.swarm.wording import leading_sentence, missing_sentence, nps_phrase, states_end
from ledger.result.blocks import (
    Axis,
    Block,
    Bullets,
    Cards,
    Fields,
    Fold,
    Headline,
    Note,
    Paragraph,
    Quote,
    Section,
    Span,
    Table,
    TableRow,
    Text,
    behind,
    notes,
    small,
    strong,
)
from ledger.text import js
from ledger.text.escaping import clipped, count
from ledger.text.figures import amount, as_heading, between, origin, percent, span

T = TypeVar("T")

PERCENT = Axis(0, 1, ("0%", "100%"))
OPTION_SECTIONS = ("scales", "choices", "rankings")
"""Those of a tally whose answer types summarise themselves, option by option."""
_MOST_JURORS = 24
_REASONS_IN_SIGHT, _MOST_REASONS, _MOST_NAMED = 10, 200, 30


class TallyFigures(Struct, frozen=True):
    """All that the figures of the layout come from."""

    tally: dict[str, Any]
    fields: Mapping[str, Field]
    measure: str | None
    doubts: Uncertainty
    items: JuryResult | None
    questions: Mapping[str, Question]
    cut: Chosen | None = None
    tests: Sequence[GroupTest] = ()
    pairs: PairResult | None = None
    models: Mapping[str, str] = {}

    def asked(self, name: str) -> str:
        return f"“{as_heading(self.fields[name].ask or name)}”"

    @property
    def filtered(self) -> tuple[str, ...]:
        return self.cut.filtered if self.cut else ()

    @property
    def leading(self) -> str | None:
        """The measure, or else the first closed question."""
        closed = (name for name, field in self.fields.items() if not (field.free_text or name in self.filtered))
        return self.measure or next(closed, None)


def by_group(overall: T, groups: Mapping[str, Mapping[str, T]]) -> Iterator[tuple[Text, T]]:
    """Each with its row's label."""
    yield "all", overall
    for name, values in groups.items():
        yield from (((small(f"{name}:"), f" {value}"), found) for value, found in values.items())


def written(stat: Stat) -> str:
    return (
        str(stat.value) if stat.unit == "count" else percent(stat.value) if stat.unit == "share" else amount(stat.value)
    )


def group_figures(found: FieldSummary, order: Sequence[str]) -> list[tuple[str, str]]:
    """Each with its column, a group's row: the question's own figures, or where it has none, one for each option."""
    by_option = {one.option: written(one.stats[-1]) for one in found.options}
    figures = [(stat.name, written(stat)) for stat in found.stats] or [(option, by_option[option]) for option in order]
    return [("answers", str(found.count)), *figures]


def pairs(values: Mapping[str, Any] | None, fields: Mapping[str, Field] | None = None) -> list[tuple[str, str]]:
    """An answer for a reader, in the order of its `fields`; or without them, a card."""
    values = values or {}
    if fields is None:
        return [(name, _plain(value)) for name, value in values.items() if name != "id"]
    return [(name, field.shown(values[name])) for name, field in fields.items() if name in values]


def recorded_card(run: Swarm, unit: str) -> Mapping[str, Any]:
    """Without a column that a cut took from the people's table, of which it has only the group."""
    card, people = run.cards[unit], run.people
    return {name: card[name] for name in card if name in people.columns} if people else card


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(value) or "none"
    return ("yes" if value else "no") if isinstance(value, bool) else js.as_text(value)


def _figured(found: TallyFigures) -> str | None:
    """The question whose figure the headline gives. `verify` holds older pages to it, so only a cut changes that."""
    if found.cut and found.cut.measure:
        return found.measure
    rate = found.doubts.rate.field if found.doubts.rate and found.doubts.rate.field not in found.filtered else None
    return found.measure if found.measure in found.doubts.means else rate


def _headline(found: TallyFigures) -> Headline:
    """Only a sample has an interval: listed jurors and tasks are all that there are."""
    kind, units, doubts, name = found.tally["kind"], found.tally["units"], found.doubts, _figured(found)
    valid, total, sampled = units["valid"], units["total"], kind == "panel" or found.items is not None
    rate, asked = (doubts.rate.all, found.asked(doubts.rate.field)) if doubts.rate and valid else (None, "")
    if doubts.rate and doubts.rate.field in found.filtered:
        rate = None
    of = found.questions[name].all if name and valid and sampled else Summary(base=0)
    answers = count(of.base, "simulated answer")
    said: Text = ""
    if name and of.base and (yes := of.rate):
        figure, words, where = percent(yes.estimate), f"said yes to {found.asked(name)}", {f"answer.{name}": "true"}
        counts = f"{'Before weighting, ' if doubts.effective_size else ''}{yes.count} of {answers}."
        said = counts, *_runs_from(span(yes.low, yes.high))
    elif name and of.base and (mean := of.mean):
        figure, words, where = (
            amount(mean.estimate),
            f"is the mean answer to {found.asked(name)}",
            {f"answer.{name}": ""},
        )
        said = f"Of {answers}.", *_runs_from(between(mean.low, mean.high))
    elif kind == "jury" and rate and doubts.rate and not sampled:
        name = doubts.rate.field
        figure, words, where = f"{rate.yes} of {rate.of}", f"jurors said yes to {asked}", {f"answer.{name}": "true"}
    else:
        name, figure, where = None, f"{valid} of {total}", {}
        words = "units answered" if sampled else "jurors answered" if kind == "jury" else "tasks reported back"
        said = (strong(str(rate.yes)), f" of them said yes to {asked}.") if rate and not sampled else ""
    answer, lead, end = found.items.outcome if found.items else "", found.leading, None
    if lead and kind != "fanout" and (leading := found.questions[lead].all).base:
        field = found.fields[lead]
        if not (answer and (field.numeric or not found.cut)):
            answer = "" if lead == name else leading_sentence(lead, field, leading)
        end = f"{field.best_end}." if states_end(field, True) else None
    elif lead and valid and kind != "fanout":
        answer = f"None of these units answered {found.asked(lead)}."
    if doubts.among:
        words = f"{words}, among {doubts.among}"
        answer = answer and f"{answer.removesuffix('.')}, among {doubts.among}."
    scored = ((one, found.questions[one].all.nps) for one in (found.cut.nps if found.cut else ()))
    scores = [Paragraph(f"Net promoter score of {found.asked(one)}: {nps_phrase(nps)}.") for one, nps in scored if nps]
    counted = f"{valid} of {count(total, 'unit')} counted; {total - valid} without a valid answer."
    is_of_rate = not (found.cut and found.cut.measure) or (doubts.rate and doubts.rate.field == name)
    missing = missing_sentence(rate) if rate and rate.missing and kind != "fanout" and is_of_rate else None
    below = [*scores, *notes(end, counted, missing, doubts.basis), Bullets(doubts.warnings, "cautions")]
    body = [Paragraph(said), *below] if said else below
    return Headline(figure, words, body, answer=answer, behind=behind({k: v or () for k, v in where.items()}))


def _runs_from(ends: str) -> tuple[str | Span, ...]:
    return () if ends == "n/a" else (" The 95% interval runs from ", strong(ends), ".")


def _about(run: Swarm, unit: str) -> str:
    """Who it is that is quoted: the unit's groups, and its vote."""
    measures, fields = run.definition.tally, run.definition.answer.fields
    card = recorded_card(run, unit)
    groups = [js.as_text(card[name]) for name in measures.group_by if name in card]
    vote = pairs(run.units[unit].answer, {measures.rate: fields[measures.rate]}) if measures.rate else []
    return " · ".join([*groups, *map(": ".join, vote)])


def _quotes(found: TallyFigures, asked: QuestionLayout, run: Swarm | None) -> Section:
    """Where the tally names the question, its quotes are the tally's."""
    kept, label = {one.unit: one.text for one in asked.found.quotes}, origin(found.tally["kind"])
    if tallied := found.tally["quotes"].get(asked.name):
        kept |= {one["unit"]: one["text"] for _, own in by_group(tallied["all"], tallied["groups"]) for one in own}
    quotes = [Quote(unit, [("", text)], label, _about(run, unit) if run else "") for unit, text in kept.items()]
    first = f"The first {'of each group' if tallied and tallied['groups'] else 'ones'}, verbatim." if quotes else None
    note = notes(f"{count(asked.found.all.base, 'answer')}.", *asked.remarks(), first)
    return Section(asked.title, [Cards(quotes), *note], label, kind="quotes")


def _jurors(run: Swarm) -> Section:
    vote, cards = run.definition.tally.rate, []
    for id, unit in run.units.items():
        said = dict(pairs(unit.answer, run.definition.answer.fields))
        title: Text = id
        if vote and (voted := said.pop(vote, None)):
            title = f"{id} ", Span(f"{vote}: {voted}", "yes" if voted == "yes" else "badge")
        answer = Fields(list(said.items())) if unit.answer else Paragraph(Span("no answer", "open"))
        cards.append(Section(title, [Note(str(run.cards[id]["lens"])), answer]))
    return Section("The jurors", [Cards(cards)], "simulated", id="jurors")


def _is_one_answer(field: Field, said: Summary) -> bool:
    if said.rate:
        return said.rate.count in (0, said.base)
    return not field.has_option_columns and any(one.count == said.base for one in said.options.values())


def _sections(found: TallyFigures, run: Swarm | None) -> Iterator[Block]:
    """The leading question, the other closed ones as they were asked, and then the texts."""
    tally, doubts, is_split = found.tally, found.doubts, bool(found.cut and found.cut.split)
    sampled = tally["kind"] != "fanout"
    told = [doubts.note] if run else []  # A page's chart is copied with its note, and without the provenance.
    note = " ".join(told + ["Groups are exploratory."] * bool(tally["groupBy"])) or None if sampled else None
    for name in sorted(found.fields, key=lambda name: (found.fields[name].free_text, name != found.leading)):
        field, said = found.fields[name], found.questions[name]
        asked = QuestionLayout(name, field, said, doubts.effective_size is not None, sampled, doubts.among)
        if found.pairs and (field.compares or field.free_text):  # Words on "the first" need their texts beside them.
            continue
        if name in found.filtered and _is_one_answer(field, said.all):
            continue
        if field.free_text:
            yield _quotes(found, asked, run)
        elif said.all.rate:
            is_rate = doubts.rate is not None and doubts.rate.field == name
            yield rate_section(asked, is_rate=is_rate, skips_count=is_rate and "base" not in tally, note=note)
        else:
            yield options_section(asked, opened=is_split) if field.categories else numbers_section(asked)
            yield from notes(note)
        note = None
        if name == found.leading and found.tests:
            yield tests_section(found.tests, found.fields)


def tally_blocks(found: TallyFigures, run: Swarm | None = None) -> Iterator[Block]:
    """A page also gives the `run`, for what a result does not carry: each juror's answer, and who is quoted."""
    if found.pairs:
        units, doubts = found.tally["units"], found.doubts
        counted = f"{units['valid']} of {count(units['total'], 'unit')} answered."
        below = notes(counted, doubts.basis, doubts.note if run and not found.pairs.corrected else None)
        yield from pair_blocks(found.pairs, [*below, Bullets(doubts.warnings, "cautions")], run)
    else:
        yield _headline(found)
    if found.models:
        rows = [TableRow(juror, [model]) for juror, model in found.models.items()]
        yield Section("Each juror's model", [Table(("juror", "model"), rows, "prose")], id="models")
    yield from item_blocks(found.items, run) if found.items else ()
    if run and run.kind == "jury" and not run.items and run.n <= _MOST_JURORS:
        yield _jurors(run)
    if found.tally["units"]["valid"]:
        yield from _sections(found, run)


def not_counted(reasons: Mapping[str, str], side: str = "") -> Iterator[Section]:
    """`reasons` is by unit. Each reason is told once, with its units."""
    by_reason: dict[str, list[str]] = {}
    for unit, reason in reasons.items():
        by_reason.setdefault(reason, []).append(unit)
    lines: list[Text] = []
    for reason, ids in list(by_reason.items())[:_MOST_REASONS]:
        more = f" and {len(ids) - _MOST_NAMED} more" if ids[_MOST_NAMED:] else ""
        lines.append((strong(", ".join(ids[:_MOST_NAMED])), f"{more}: skipped, {clipped(reason, 600)}"))
    body: list[Block] = [Bullets(lines[:_REASONS_IN_SIGHT])]
    if rest := lines[_REASONS_IN_SIGHT:]:
        body.append(Fold(count(len(by_reason) - _REASONS_IN_SIGHT, "more reason"), [Bullets(rest)], more=True))
    if lines:
        yield Section(f"Not counted{side}", body, kind="skipped")
