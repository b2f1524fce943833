"""Scales, choices and rankings as bars and tables, which the terminal, the report and a notebook each draw."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from ledger.projections.swarm.judged_tables import judged_tables
from ledger.projections.swarm.jury import JuryResult
from ledger.projections.swarm.uncertainty import Uncertainty, rate_lines, scale_sentence
from ledger.text import markup
from ledger.text.escaping import count
from ledger.text.figures import amount, between, heading, percent, span

if TYPE_CHECKING:
    from ledger.projections.swarm.comparison import Comparison

Summary = Mapping[str, Any]
"""Of one question and one group, as in the tally."""
Figures = list[tuple[str, str]]
"""Each with its column."""
Row = tuple[str, str, Figures]
"""What is grouped by, the group, and its figures."""


class Bar(Struct, frozen=True):
    label: str
    shares: tuple[float, ...]
    """One, or that of A and that of B."""
    figures: tuple[str, ...]


class Chart(Struct, frozen=True):
    title: str
    sentence: str
    columns: tuple[str, ...]
    bars: list[Bar]
    group_columns: tuple[str, ...]
    groups: list[tuple[str, str, tuple[str, ...]]]
    """What is grouped by, the group, and its figures."""


def _points(found: Summary) -> dict[str, tuple[float, tuple[str, ...]]]:
    shares = {point: (n / (found["count"] or 1), n) for point, n in found["distribution"].items()}
    return {
        point: (share, (str(n), percent(share if found["count"] else None))) for point, (share, n) in shares.items()
    }


def _chosen(found: Summary) -> dict[str, tuple[float, tuple[str, ...]]]:
    options = sorted(found["options"].items(), key=lambda option: -option[1]["chosen"])
    return {value: (o["share"] or 0, (str(o["chosen"]), percent(o["share"]))) for value, o in options}


def _ranked(found: Summary) -> dict[str, tuple[float, tuple[str, ...]]]:
    options = sorted(found["options"].items(), key=lambda option: option[1]["meanRank"] or 0)
    return {value: (o["firstShare"] or 0, (percent(o["firstShare"]), amount(o["meanRank"]))) for value, o in options}


class _Kind(Struct, frozen=True):
    name: str
    columns: tuple[str, ...]
    bars: Callable[[Summary], dict[str, tuple[float, tuple[str, ...]]]]
    """By label, its share and its figures. The last figure is the one that a group's row shows."""
    note: str = ""


_KINDS = {
    "scales": _Kind("Scale", ("answers", "share"), _points),
    "choices": _Kind("Choices", ("chosen by", "share"), _chosen, "A unit may choose several."),
    "rankings": _Kind("Ranking", ("first place", "mean rank"), _ranked, "Rank 1 is the best; groups show mean ranks."),
}


def _row(section: str, found: Summary, order: Sequence[str]) -> Figures:
    if section == "scales":
        figures = [("mean", amount(found["mean"])), ("top two", percent(found["topTwo"]["rate"]))]
    else:
        bars = _KINDS[section].bars(found)
        figures = [(value, bars[value][1][-1]) for value in order]
    return [("answers", str(found["count"])), *figures]


def _moves(section: str, a: Summary, b: Summary, order: Sequence[str]) -> Figures:
    pairs = zip(_row(section, a, order), _row(section, b, order), strict=True)
    return [(name, f"{before} -> {after}") for (name, before), (_, after) in pairs]


def _chart(
    section: str, title: str, sentence: str, labels: Mapping[str, str], sides: Sequence[Summary], rows: Sequence[Row]
) -> Chart:
    """Of one run, or of A and B with each figure as "A -> B"."""
    kind = _KINDS[section]
    drawn = [kind.bars(side) for side in sides]
    bars = [
        Bar(
            f"{label} {labels.get(label, '')}".rstrip(),
            tuple(side[label][0] for side in drawn),
            tuple(map(" -> ".join, zip(*(side[label][1] for side in drawn), strict=True))),
        )
        for label in drawn[0]
    ]
    columns = tuple(name for name, _ in rows[0][2]) if rows else ()
    groups = [(by, value, tuple(figure for _, figure in row)) for by, value, row in rows]
    return Chart(title, f"{sentence} {kind.note}".strip(), kind.columns, bars, columns, groups)


def tally_charts(tally: Mapping[str, Any], doubts: Uncertainty) -> Iterator[Chart]:
    for section, kind in _KINDS.items():
        for field, found in tally.get(section, {}).items():
            overall, order = found["all"], list(kind.bars(found["all"]))
            rows = [(by, v, _row(section, s, order)) for by, each in found["groups"].items() for v, s in each.items()]
            sentence = f"{count(overall['count'], 'answer')}."
            if section == "scales" and overall["count"]:
                sentence = scale_sentence(doubts, field)
                for by, value, row in rows:
                    mean = doubts.means[field].groups[by][value]
                    row.append(("95% interval of the mean", between(mean.low, mean.high)))
            if skips := tally["units"]["valid"] - overall["count"]:
                sentence += f" Left out: {skips} that skipped it."
            title = heading(kind.name, field, tally.get("questions", {}))
            yield _chart(section, title, sentence, found.get("labels", {}), [overall], rows)


def comparison_charts(found: "Comparison") -> Iterator[Chart]:
    for section, kind in _KINDS.items():
        for field, shift in getattr(found, section).items():
            order = list(kind.bars(shift.all.a))
            groups = ((by, value, sides) for by, each in shift.groups.items() for value, sides in each.items())
            rows = [(by, value, _moves(section, sides.a, sides.b, order)) for by, value, sides in groups]
            told = _moves(section, shift.all.a, shift.all.b, ())
            sentence = "A -> B: " + "; ".join(f"{name} {move}" for name, move in told) + "."
            title = heading(kind.name, field, found.questions)
            yield _chart(section, title, sentence, found.labels.get(field, {}), [shift.all.a, shift.all.b], rows)


# A tally as a notebook shows it.


_MOST_ITEMS = 20


def _groups(overall: Any, groups: dict[str, dict[str, Any]]) -> list[tuple[str, Any]]:
    each = ((f"{field}: {value}", found) for field, values in groups.items() for value, found in values.items())
    return [("all", overall), *each]


def _parts(tally: dict[str, Any], doubts: Uncertainty) -> Iterator[markup.Html]:
    units = tally["units"]
    headline, *more = [*rate_lines(doubts), f"{units['valid']} of {units['total']} units counted."]
    yield markup.paragraph(headline, strong=True)
    yield markup.bullets([*more, *doubts.warnings])
    if (rates := doubts.rate) and rates.groups:
        rows = [
            (group, markup.bar(e.yes, e.of), percent(e.rate), f"{e.yes} of {e.of}", span(e.low, e.high))
            for group, e in _groups(rates.all, rates.groups)
        ]
        yield markup.table((rates.field, "", "rate", "yes", "95% interval"), rows)
    for chart in tally_charts(tally, doubts):
        bars = [(each.label, markup.bar(each.shares[0], 1), *each.figures) for each in chart.bars]
        yield markup.table((chart.title, "", *chart.columns), bars)
    for field, counts in tally["counts"].items():
        shares = [(value, markup.bar(number, units["valid"]), number) for value, number in counts["all"].items()]
        yield markup.table((field, "", "answers"), shares)
    for field, numbers in tally["numbers"].items():
        found = _groups(numbers["all"], numbers["groups"])
        yield markup.table((field, *numbers["all"]), [(group, *map(amount, n.values())) for group, n in found])


def _of_items(items: JuryResult | None) -> Iterator[markup.Html]:
    for each in judged_tables(items, _MOST_ITEMS) if items else ():
        yield from (markup.paragraph(each.title, strong=True), markup.table(each.columns, each.rows))
        yield markup.paragraph(each.note)


def glance(tally: dict[str, Any], doubts: Uncertainty, items: JuryResult | None = None) -> markup.Html:
    return markup.joined([*_parts(tally, doubts), *_of_items(items)])
