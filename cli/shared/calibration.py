"""A calibration in a terminal: the sentence, a picture of the three figures, and what else it found."""

import sys
from collections.abc import Iterator, Mapping

from ledger.projections.swarm import corrected_words as words
from ledger.projections.swarm.calibration import Calibration
from ledger.stats.calibration import Figure
from ledger.text.figures import heading

from .charts import hanging, section
from .output import columns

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
