"""Bars, tables and paragraphs for results in a terminal."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from ledger.analysis.calibration import Figure
from ledger.projections.swarm import corrected_words as words
from ledger.projections.swarm.calibration import Calibration
from ledger.projections.swarm.charts import Chart
from ledger.text.escaping import lines
from ledger.text.figures import heading

from .command import columns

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


# A calibration in a terminal: the sentence, a picture of the three figures, and what else it found.


_WIDTH = 41


def _reach(figure: Figure, start: float, end: float) -> str:
    """The interval as a band on a line, with a dot at the estimate."""
    line, band, dot = "·━●" if (sys.stdout.encoding or "").lower().startswith("utf") else ".=O"
    cells, whole = [line] * _WIDTH, end / 2 - start / 2

    def at(value: float) -> int:
        return round((value / 2 - start / 2) / whole * (_WIDTH - 1)) if whole else _WIDTH // 2

    if figure.low is not None and figure.high is not None:
        cells[at(figure.low) : at(figure.high) + 1] = band * (at(figure.high) + 1 - at(figure.low))
    if figure.estimate is not None:
        cells[at(figure.estimate)] = dot
    return "".join(cells)


def calibration_lines(found: Calibration, questions: Mapping[str, str]) -> Iterator[str]:
    yield f"{next(iter(found.fields))}: {found.summary}"
    for at, (name, field) in enumerate(found.fields.items()):
        rows = [(d.label, _reach(d.figure, *words.axis(field)), d.estimate, d.interval) for d in words.three(field)]
        body = hanging("", words.headline(field)) if at else []
        body += columns([("", "", "", "95% interval"), *rows])
        body += (line for label, text in words.findings(field, found.of) for line in hanging(f"{label:<14}", text))
        if field.options:
            body += ["", *columns([words.OPTION_COLUMNS, *words.option_rows(field)])]
        yield from section(heading("People and the model", name, questions), body)
    yield from ("", found.assumption, words.provenance(found))
