"""Bars, tables and paragraphs for results in a terminal."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from ledger.projections.swarm.survey_charts import Chart
from ledger.text.escaping import lines

from .output import columns

T = TypeVar("T")
WIDTH = 20


def bar(share: float | None) -> str:
    """It is empty only for none, and full only for all."""
    full, empty = "█░" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    share = share or 0
    filled = min(max(round(share * WIDTH), share > 0), WIDTH - (share < 1))
    return full * filled + empty * (WIDTH - filled)


def by_group(overall: T, groups: dict[str, dict[str, T]]) -> Iterator[tuple[str, T]]:
    yield "all", overall
    for field, values in groups.items():
        yield from ((f"{field}: {value}", found) for value, found in values.items())


def section(title: str, body: Iterable[str]) -> list[str]:
    return ["", title, *(f"  {text}".rstrip() for text in body)]


def table(title: str, rows: Iterable[Sequence[str]]) -> list[str]:
    return section(title, columns(list(rows)))


def survey(chart: Chart) -> list[str]:
    rows = [(each.label, *map(bar, each.shares), *each.figures) for each in chart.bars]
    sides = ("A", "B") if len(chart.bars[0].shares) > 1 else ("",)
    body = [chart.sentence, *columns([("", *sides, *chart.columns), *rows])]
    if chart.groups:
        groups = [(f"{field}: {value}", *figures) for field, value, figures in chart.groups]
        body += ["", *columns([("", *chart.group_columns), *groups])]
    return section(chart.title, body)


def hanging(label: str, text: str) -> list[str]:
    """Every later line is indented, so that an agent's text cannot pass for ours."""
    wrapped = textwrap.wrap(" ".join(lines(text)), max(40, 96 - len(label))) or [""]
    return [label + wrapped[0], *(" " * len(label) + more for more in wrapped[1:])]
