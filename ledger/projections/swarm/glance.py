"""A tally as a notebook shows it."""

from collections.abc import Iterator
from typing import Any

from ledger.projections.swarm.judged import Judged
from ledger.projections.swarm.judged_tables import judged_tables
from ledger.projections.swarm.survey_charts import tally_charts
from ledger.projections.swarm.uncertainty import Uncertainty, rate_lines
from ledger.text import markup
from ledger.text.figures import amount, percent, span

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


def _of_items(items: Judged | None) -> Iterator[markup.Html]:
    for each in judged_tables(items, _MOST_ITEMS) if items else ():
        yield from (markup.paragraph(each.title, strong=True), markup.table(each.columns, each.rows))
        yield markup.paragraph(each.note)


def glance(tally: dict[str, Any], doubts: Uncertainty, items: Judged | None = None) -> markup.Html:
    return markup.joined([*_parts(tally, doubts), *_of_items(items)])
