"""The layout of a panel, a jury or a fanout: its headline, then a section for each question."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from msgspec import Struct

from ledger.contracts.questions.fields import Field, FieldSummary, Stat
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import others, votes
from ledger.projections.swarm.jury import JuryResult, Verdict
from ledger.projections.swarm.uncertainty import Uncertainty
from ledger.projections.swarm.wording import alpha_figures, missing_sentence, scale_sentence
from ledger.result.blocks import (
    Axis,
    AxisMark,
    Bars,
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
    axis_of,
    notes,
    small,
    strong,
)
from ledger.text import js
from ledger.text.escaping import clipped, count
from ledger.text.figures import amount, as_heading, between, heading, level, origin, percent, span, step

T = TypeVar("T")

PERCENT = Axis(0, 1, ("0%", "100%"))
OPTION_SECTIONS = ("scales", "choices", "rankings")
"""Those of a tally whose answer types summarise themselves, option by option."""
_MOST_JURORS = 24
_MOST_ITEMS, _MOST_ITEMS_ON_A_PAGE, _MOST_FIELDS, _MOST_DISPUTED = 20, 500, 4, 5
_REASONS_IN_SIGHT, _MOST_REASONS, _MOST_NAMED = 10, 200, 30


class TallyFigures(Struct, frozen=True):
    """All that the figures of the layout come from."""

    tally: dict[str, Any]
    fields: Mapping[str, Field]
    measure: str | None
    doubts: Uncertainty
    items: JuryResult | None

    def title(self, name: str) -> str:
        return heading(self.fields[name].heading, name, self.tally.get("questions", {}))

    def asked(self, name: str) -> str:
        return f"“{as_heading(self.tally.get('questions', {}).get(name, name))}”"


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


def _plain(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(value) or "none"
    return ("yes" if value else "no") if isinstance(value, bool) else js.as_text(value)


def _headline(found: TallyFigures) -> Headline:
    """Only a sample has an interval: listed jurors and tasks are all that there are."""
    kind, units, doubts = found.tally["kind"], found.tally["units"], found.doubts
    valid, total, sampled = units["valid"], units["total"], kind == "panel" or found.items is not None
    rate, asked = (doubts.rate.all, found.asked(doubts.rate.field)) if doubts.rate and valid else (None, "")
    mean = doubts.means[found.measure].all if found.measure in doubts.means else None
    said: Text = ""
    if sampled and rate and not mean:
        figure, words = percent(rate.rate), f"said yes to {asked}"
        yes = f"{rate.yes} of {count(rate.of, 'simulated answer')}{', unweighted' if doubts.effective_size else ''}."
        said = yes, *_runs_from(span(rate.low, rate.high))
    elif sampled and mean and mean.count:
        figure, words = amount(mean.mean), f"is the mean answer to {found.asked(found.measure or '')}"
        said = f"Of {count(mean.count, 'simulated answer')}.", *_runs_from(between(mean.low, mean.high))
    elif kind == "jury" and rate and not sampled:
        figure, words = f"{rate.yes} of {rate.of}", f"jurors said yes to {asked}"
    else:
        figure = f"{valid} of {total}"
        words = "units answered" if sampled else "jurors answered" if kind == "jury" else "tasks reported back"
        said = (strong(str(rate.yes)), f" of them said yes to {asked}.") if rate else ""
    counted = f"{valid} of {count(total, 'unit')} counted; {len(units['skipped'])} skipped."
    missing = missing_sentence(rate) if rate and rate.missing and kind != "fanout" else None
    below = [*notes(counted, missing, doubts.basis), Bullets(doubts.warnings, "cautions")]
    return Headline(figure, words, [Paragraph(said), *below] if said else below)


def _runs_from(ends: str) -> tuple[str | Span, ...]:
    return () if ends == "n/a" else (" The 95% interval runs from ", strong(ends), ".")


def _rate(found: TallyFigures) -> Iterator[Section]:
    if (rates := found.doubts.rate) is None:
        return
    rows, body = list[TableRow](), list[Block]()
    for label, one in by_group(rates.all, rates.groups):
        if found.tally["kind"] == "fanout":
            silent = small(f"({one.missing} more did not report)") if one.missing else ""
            rows.append(TableRow(label, (strong(f"{one.yes} of {one.of}"), silent), [AxisMark(one.rate)]))
        else:
            cells = strong(percent(one.rate)), small(f"{one.yes} of {one.of}"), span(one.low, one.high)
            rows.append(TableRow(label, cells, [AxisMark(one.rate, (one.low, one.high))]))
    if found.tally["kind"] == "fanout":
        body = [Bars((), rows)]
    else:
        exploratory = "Groups are exploratory." if rates.groups else None
        body = [Bars(("rate", "yes", "95% interval"), rows, PERCENT), *notes(found.doubts.note, exploratory)]
    yield Section(found.title(rates.field), body, id="rate")


def _options(found: TallyFigures, name: str, tallied: Mapping[str, Any]) -> Section:
    field, doubts = found.fields[name], found.doubts
    overall = field.summary(tallied["all"])
    has_mean = name in doubts.top_two and overall.count > 0
    skips = found.tally["units"]["valid"] - overall.count
    sentence = scale_sentence(doubts, name) if has_mean else f"{count(overall.count, 'answer')}."
    sentence += f" Left out: {skips} that skipped it." * bool(skips) + f" {field.note}".rstrip()
    bars = [TableRow(one.label, list(map(written, one.stats)), [AxisMark(one.share)]) for one in overall.options]
    body: list[Block] = [Paragraph(sentence), Bars([stat.name for stat in overall.options[0].stats], bars)]
    order, groups = [one.option for one in overall.options], list(by_group(tallied["all"], tallied["groups"]))
    rows = [[figure for _, figure in group_figures(field.summary(one), order)] for _, one in groups]
    columns = ["", *(column for column, _ in group_figures(overall, order))]
    if has_mean:
        columns.append("95% interval of the mean")
        for row, (_, mean) in zip(rows, by_group(doubts.means[name].all, doubts.means[name].groups), strict=True):
            row.append(between(mean.low, mean.high))
    if groups[1:]:
        table = Table(columns, [TableRow(label, row) for (label, _), row in zip(groups, rows, strict=True)])
        body.append(Fold("By group", [table]))
    return Section(found.title(name), body, kind="survey")


def _counts(found: TallyFigures, name: str, tallied: Mapping[str, Any]) -> Section:
    """Shares are of all counted units, unless the tally's base leaves out those that skipped the question."""
    times = tallied["all"]
    base = (sum(times.values()) if "base" in found.tally else found.tally["units"]["valid"]) or 1
    bars = [
        TableRow(value, [(strong(str(n)), " ", small(f"({percent(n / base)})"))], [AxisMark(n / base)])
        for value, n in times.items()
    ]
    rows = [TableRow(label, list(map(str, one.values()))) for label, one in by_group(times, tallied["groups"])]
    groups = [Fold("By group", [Table(("", *times), rows)])] if rows[1:] else []
    return Section(found.title(name), [Bars((), bars), *groups], kind="counts")


def _middle_halves(run: Swarm, name: str) -> list[tuple[float | None, float | None]]:
    """Without the lowest and the highest quarter: of all units, and then of each group in the tally's order."""

    def past_a_quarter(voted: Sequence[tuple[float, float]]) -> float | None:
        sums = zip(voted, accumulate(vote for _, vote in voted), strict=True)
        return next((value for (value, _), below in sums if below > len(voted) / 4), None)

    groups = [ids for found in others(run.breakdowns(), name).values() for ids in found.values()]
    given = {id: answer for id, answer in run.drawn.items() if name in answer}
    members = ([given[id] for id in ids if id in given] for ids in (list(run.units), *groups))
    ranked = (sorted(zip((answer[name] for answer in each), votes(each), strict=True)) for each in members)
    return [(past_a_quarter(voted), past_a_quarter(voted[::-1])) for voted in ranked]


def _numbers(found: TallyFigures, name: str, tallied: Mapping[str, Any], run: Swarm | None) -> Section:
    rows, halves = [], _middle_halves(run, name) if run else None
    for at, (label, one) in enumerate(by_group(tallied["all"], tallied["groups"])):
        cells = strong(amount(one["median"])), amount(one["mean"]), between(one["min"], one["max"]), str(one["count"])
        rows.append(TableRow(label, cells, [AxisMark(one["median"], halves[at] if halves else (None, None))]))
    bars = Bars(
        ("median", "mean", "range", "count"), rows, axis_of(map(tallied["all"].get, ("min", "max")), share=False)
    )
    legend = "The dot is the median" + (", and the band holds the middle half of the answers." if run else ".")
    return Section(found.title(name), [bars, Note(legend)], kind="numbers")


def _about(run: Swarm, unit: str) -> str:
    """Who it is that is quoted: the unit's groups, and its vote."""
    measures, fields = run.definition.tally, run.definition.answer.fields
    groups = [js.as_text(run.cards[unit][name]) for name in measures.group_by if "." not in name]
    vote = pairs(run.units[unit].answer, {measures.rate: fields[measures.rate]}) if measures.rate else []
    return " · ".join([*groups, *map(": ".join, vote)])


def _quotes(found: TallyFigures, name: str, tallied: Mapping[str, Any], run: Swarm | None) -> Iterator[Section]:
    kept = {one["unit"]: one["text"] for _, group in by_group(tallied["all"], tallied["groups"]) for one in group}
    label = origin(found.tally["kind"])
    if quotes := [Quote(unit, [("", text)], label, _about(run, unit) if run else "") for unit, text in kept.items()]:
        note = Note(f"The first {'of each group' if found.tally['groupBy'] else 'ones'}, verbatim.")
        yield Section(found.title(name), [Cards(quotes), note], label, kind="quotes")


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


def _verdict(value: Any, nothing: str) -> str:
    return nothing if value is None else amount(value) if isinstance(value, float) else clipped(_plain(value), 60)


def _item(key: str, run: Swarm | None) -> Text:
    """On a page, with the start of its longest text: whoever gets the page may not have the items."""
    if run is None:
        return clipped(key, 60)
    longest = max((js.as_text(value) for name, value in run.item(key).items() if name != "id"), key=len, default="")
    return clipped(key, 60), small(clipped(" ".join(longest[:1000].split()), 160))


def _ranking(found: JuryResult, run: Swarm | None) -> Section:
    """A long one shows its top and its bottom."""
    names = [name for name in found.ranking[0].verdict if name != found.measure][:_MOST_FIELDS]

    def row(each: Verdict) -> TableRow:
        ranked = (str(each.rank or ""), level(each.score, found.share)) if found.measure else ()
        verdicts = (_verdict(each.verdict[name], "no verdict") for name in names)
        return TableRow(_item(each.item, run), (*ranked, *verdicts, str(each.answers)))

    columns = ("item", *(("rank", found.measure) if found.measure else ()), *names, "answers")
    note, most = "Each is the jurors' mean, or their most common answer.", _MOST_ITEMS_ON_A_PAGE if run else _MOST_ITEMS
    listed: list[Verdict | None] = list(found.ranking)
    if (hidden := len(listed) - most) > 0:
        listed[most - most // 4 : -(most // 4)] = [None]
        note += f" swarm export has the other {count(hidden, 'item')} too."
    rows = [row(each) if each else TableRow("...", [""] * (len(columns) - 1)) for each in listed]
    return _judged("items", f"Items, by {found.measure}" if found.measure else "Items", columns, rows, note)


def _judged(id: str, title: str, columns: Sequence[str], rows: Sequence[TableRow], note: str) -> Section:
    return Section(title, [Table(columns, rows), Note(note)], kind="judged", id=id)


def _leniency(found: JuryResult, name: str) -> Section:
    is_small = found.share or all(abs(each.mean or 0) < 1 for each in found.leniency[name])

    def moved(value: float | None) -> str:
        return step(value if is_small or value is None else round(value, 2), found.share)

    rows = []
    for each in found.leniency[name]:
        reach = "n/a" if each.low is None else f"{moved(each.low)} to {moved(each.high)}"
        rows.append(TableRow(each.juror, (level(each.mean, found.share), moved(each.leniency), reach)))
    note = f"How much higher a juror scores than the others on the same items{', in points' if found.share else ''}."
    return _judged("leniency", f"Leniency: {name}", ("juror", "mean", "leniency", "95% interval"), rows, note)


def item_blocks(found: JuryResult, run: Swarm | None) -> Iterator[Section]:
    """Of a jury over items, once a juror has answered."""
    if not any(each.answers for each in found.ranking):
        return
    if found.measure:
        yield _ranking(found, run)
    for name, times in found.verdicts.items():
        total, rest = len(found.ranking), sum(each.verdict[name] is None for each in found.ranking)
        rows = [TableRow(value, (str(n), percent(n / total))) for value, n in Counter(times).most_common()]
        note = f"Of {count(total, 'item')}" + (f"; {rest} had a tie or no answer." if rest else ".")
        yield _judged(f"verdicts-{name}", f"Verdicts: {name}", ("", "items", "share"), rows, note)
    if found.measure and found.leniency:
        yield _leniency(found, found.measure)
    if rows := [TableRow(name, (*alpha_figures(one), one.level)) for name, one in found.agreement.items()]:
        note = (
            "Krippendorff's alpha: 1 is full agreement, and 0 is chance. Jurors played by one model share its errors."
        )
        yield _judged("agreement", "Agreement", ("", "alpha", "95% interval", "level"), rows, note)
    if name := next((name for name, items in found.disputed.items() if items), ""):
        rows = [
            TableRow(_item(each.item, run), [_verdict(each.answers[juror], "no answer") for juror in found.jurors])
            for each in found.disputed[name][:_MOST_DISPUTED]
        ]
        note = "The widest disagreement comes first."
        yield _judged("disputed", f"Most disputed: {name}", ("item", *found.jurors), rows, note)
    if not found.measure:  # With no ranks it is only a list, which may be long.
        yield _ranking(found, run)


def tally_blocks(found: TallyFigures, run: Swarm | None = None) -> Iterator[Block]:
    """A page also gives the `run`, for what a result does not carry: each juror's answer, and who is quoted."""
    tally = found.tally
    yield _headline(found)
    yield from item_blocks(found.items, run) if found.items else ()
    by_juror = run and run.kind == "jury" and not run.items and run.n <= _MOST_JURORS
    if run and by_juror:
        yield _jurors(run)
    if not tally["units"]["valid"]:
        return
    yield from _rate(found)
    for section in OPTION_SECTIONS:
        yield from (_options(found, name, one) for name, one in tally.get(section, {}).items())
    if found.doubts.top_two and not found.doubts.rate:
        yield Note(found.doubts.note)
    yield from (_counts(found, name, one) for name, one in tally["counts"].items())
    yield from (_numbers(found, name, one, run) for name, one in tally["numbers"].items() if one["all"]["count"])
    for name, one in () if by_juror else tally["quotes"].items():
        yield from _quotes(found, name, one, run)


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
