"""A run beside people who are none of its units, as in an anonymous survey: both figures and the gap, by group."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.comparisons import Contrast, Gap, compare, corrected
from ledger.analysis.distributions import LEVEL
from ledger.analysis.estimates import Estimate, estimate
from ledger.analysis.table import AnswerRow, AnswerTable, table_of
from ledger.contracts.questions.fields import TYPES
from ledger.core.swarm.calibration import fields_in_order, ratings_of
from ledger.core.swarm.cuts import Cut, apply_cut
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.counting import Groups, by_band
from ledger.methods.human import Rating
from ledger.projections.log import who
from ledger.projections.swarm.wording import level_phrase
from ledger.result.blocks import Block, Bullets, Headline, Note, Paragraph, Section, Table, TableRow, strong
from ledger.text.escaping import clipped, count, first_few
from ledger.text.figures import as_heading, heading, level, step

NOTHING_PAIRED = (
    "Nothing was paired: these people match no unit, so no figure is corrected. The gap is the model's figure less "
    "theirs, and may also come of who was asked."
)
WHOLE_RUN = "The benchmark is of the whole run: --where cannot be applied to people who match no unit."


class Beside(Struct, frozen=True, kw_only=True):
    model: Estimate
    people: Estimate
    gap: Gap
    """The model's figure less the people's."""


class BenchmarkFigures(Beside, frozen=True, kw_only=True):
    groups: dict[str, dict[str, Beside]]
    """By what the people are grouped, then by the group's label. Their gaps are corrected for their number."""


class BenchmarkField(BenchmarkFigures, frozen=True, kw_only=True):
    type: str
    option: str | None
    """Of a choice: the people's most frequent, whose share the figures above are of."""
    options: dict[str, BenchmarkFigures]


class Benchmark(Struct, frozen=True, kw_only=True, rename="camel"):
    summary: str
    """The leading field's result, in a sentence."""
    paired: bool = False
    note: str = NOTHING_PAIRED
    fields: dict[str, BenchmarkField]
    """The leading one first."""
    level: float = LEVEL
    file: str
    answers: int
    """Rows of that file."""
    attached_by: str
    attached_at: str
    cautions: tuple[str, ...]


_Grouped = dict[str, tuple[Groups, Groups]]
"""By name, the groups of the units and those of the people."""


def _label(cell: str, labels: Mapping[str, str], bands: Sequence[float]) -> str | None:
    with suppress(ValueError):
        if (number := float(cell)) == number and bands:
            return next(label for label, own in by_band({"": {"": number}}, "", bands).items() if own)
        cell = cell if cell.casefold() in labels else f"{number:.15g}"
    return labels.get(cell.casefold())


def _grouped(run: Swarm, people: Mapping[str, Rating], cautions: list[str]) -> _Grouped:
    """By each name that the people have too, as `--split` would."""
    found: _Grouped = {}
    for name in dict.fromkeys(name for one in people.values() for name in one.groups):
        try:
            (split,), _ = apply_cut([run], Cut(split=(name,)))
        except SwarmError:
            cautions.append(f'The people are not grouped by "{name}", since the run\'s units cannot be.')
            continue
        ((by, units),) = split.breakdowns().items()
        labels, bands = {label.casefold(): label for label in units}, split.definition.tally.bands.get(by, ())
        theirs, unknown = {label: list[str]() for label in units}, list[str]()
        for id, one in people.items():
            if cell := one.groups.get(name, "").strip():
                if label := cell if cell in units else _label(cell, labels, bands):
                    theirs[label].append(id)
                else:
                    unknown.append(f'"{clipped(cell, 40)}"')
        if unknown:
            cautions.append(
                f'The groups by "{by}" leave out {count(len(unknown), "row")} with a value that no unit has: '
                f"{first_few(list(dict.fromkeys(unknown)), 5)}."
            )
        found[by] = units, theirs
    return found


def _beside(model: AnswerTable, people: AnswerTable, gap: Gap) -> Beside:
    return Beside(model=estimate(model), people=estimate(people), gap=gap)


def _gap(model: AnswerTable, people: AnswerTable) -> Contrast:
    return compare(people, model, paired=False)


def _figures(model: AnswerTable, people: AnswerTable, groups: _Grouped, tests: int) -> BenchmarkFigures:
    parts = {
        (by, label): pair
        for by, (ours, theirs) in groups.items()
        for label, *pair in zip(ours, model.cut(ours).values(), people.cut(theirs).values(), strict=True)
    }
    found: dict[str, dict[str, Beside]] = {}
    gaps = corrected([_gap(its, theirs) for its, theirs in parts.values()])
    for ((by, label), (its, theirs)), gap in zip(parts.items(), gaps, strict=True):
        found.setdefault(by, {})[label] = _beside(its, theirs, gap)
    return BenchmarkFigures(**asdict(_beside(model, people, _gap(model, people).judged(tests))), groups=found)


def _field(model: AnswerTable, said: Mapping[str, tuple[str, Any]], groups: _Grouped) -> BenchmarkField:
    """`said` has, for each row of people's answers, whose it is and its value."""
    field = model.field
    people = AnswerTable(field, [AnswerRow(id, whose, value) for id, (whose, value) in said.items()])
    if field.numeric:
        return BenchmarkField(**asdict(_figures(model, people, groups, 1)), type=field.type, option=None, options={})
    options = {
        name: _figures(model.share_of(name), people.share_of(name), groups, len(field.values)) for name in field.values
    }
    options = dict(sorted(options.items(), key=lambda each: -(each[1].people.estimate or 0)))
    option = next(iter(options))
    return BenchmarkField(**asdict(options[option]), type=field.type, option=option, options=options)


def benchmark(
    runs: Sequence[Swarm], entry: ev.Entry | None, ratings: Sequence[Rating] | None = None
) -> Benchmark | None:
    """`runs` are one run, or the cells of one variant with the `ratings` of those who saw it.

    None if no field has answers of both.
    """
    if entry is None or not isinstance(event := entry.event, ev.Calibrated):
        return None
    ratings = [rating for _, rating in ratings_of(event, runs[0].blob)] if ratings is None else ratings
    people, cautions, fields = {str(at): one for at, one in enumerate(ratings)}, list[str](), {}
    groups = _grouped(runs[0], people, cautions)
    for name in fields_in_order(runs[0]):
        if any(name in one.said for one in ratings) and (model := table_of(runs, name)).answered:
            skip = False if any(row.skipped for row in model.rows) else None
            said = {
                id: ((one.rater and f"by {one.rater}") or id, one.said.get(name, skip)) for id, one in people.items()
            }
            fields[name] = _field(model, said, groups)
    if not fields:
        return None
    return Benchmark(
        summary=gap_sentence(next(iter(fields.values()))),
        fields=fields,
        file=event.path,
        answers=len(ratings),
        attached_by=who(entry.actor),
        attached_at=entry.time,
        cautions=tuple(cautions),
    )


def benchmark_of(whole: Swarm, cut: Swarm) -> Benchmark | None:
    """Of a run as it was cut. The people cannot be narrowed as its units were, so they stand beside all of them."""
    found = benchmark([replace(whole, definition=cut.definition)], whole.benchmarked) if whole.benchmarked else None
    if found is None or cut.n == whole.n:
        return found
    return replace(found, cautions=(WHOLE_RUN, *found.cautions))


def _gap_text(gap: Gap, share: bool) -> str:
    reach = "" if gap.low is None else f" ({step(gap.low, share)} to {step(gap.high, share)})"
    return step(gap.estimate, share) + (" points" if share and gap.estimate is not None else "") + reach


def gap_sentence(field: BenchmarkField) -> str:
    share, of = TYPES[field.type].is_share, "" if field.option is None else f' for "{field.option}"'
    people = "1 person says" if field.people.cards == 1 else f"{field.people.cards} people say"
    verdict = "is clear" if field.gap.clear else "may be chance" if field.gap.method else "rests on too few to tell"
    return (
        f"{people} {level_phrase(field.people, share)}{of}; the model says {level(field.model.estimate, share)}. "
        f"The gap of {_gap_text(field.gap, share)} {verdict}. Nothing was paired."
    )


def _source(found: Benchmark) -> str:
    return f"People's answers: {count(found.answers, 'row')} of {found.file}, attached by {found.attached_by}."


def benchmark_lines(found: Benchmark) -> list[str]:
    """For where the whole layout would be too much."""
    return [*(f"{name}: {gap_sentence(one)}" for name, one in found.fields.items()), _source(found), *found.cautions]


def _row(label: str, one: Beside, share: bool) -> TableRow:
    gap = _gap_text(one.gap, share)
    figures = level_phrase(one.people, share), str(one.people.cards), level(one.model.estimate, share)
    return TableRow(label, (*figures, strong(gap) if one.gap.clear else gap))


def _field_blocks(field: BenchmarkField) -> Iterator[Block]:
    share, rows = TYPES[field.type].is_share, list[TableRow]()
    each: Mapping[str, BenchmarkFigures] = field.options or {"all": field}
    rows += (_row(option, one, share) for option, one in each.items())
    for option, one in each.items():
        prefix = f"{option}, " if field.options else ""
        for by, groups in one.groups.items():
            rows += (_row(f"{prefix}{by}: {label}", group, share) for label, group in groups.items())
    yield from (Paragraph(gap_sentence(field)), Table(("", "people", "of", "model alone", "gap"), rows))


def benchmark_blocks(found: Benchmark, questions: Mapping[str, str], *, leads: bool = True) -> Iterator[Block]:
    """It opens with a headline if it `leads` the result."""
    for at, (name, field) in enumerate(found.fields.items()):
        body, share = list(_field_blocks(field)), TYPES[field.type].is_share
        if not at:
            body += Note(f"{found.note} {_source(found)}"), Bullets(found.cautions, "cautions")
        if at or not leads:
            yield Section(heading("Benchmark", name, questions), body, "people beside the model")
            continue
        said = f"answered “{field.option}”" if field.options else "said yes"
        words = f"of people in the benchmark {said}" if share else "is the mean answer of people in the benchmark"
        yield Headline(
            level(field.people.estimate, share), f"{words} to “{as_heading(questions.get(name, name))}”", body
        )
