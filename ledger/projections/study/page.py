"""What fills the report of a study."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from ledger.analysis.scores import Figure, summary
from ledger.contracts.definitions.images import Image, image_or_text
from ledger.contracts.definitions.template import fill_known
from ledger.core.study import Study
from ledger.core.swarm.state import Swarm
from ledger.methods.grouping import totals, votes
from ledger.projections.study import wording
from ledger.projections.study.counted import doubts
from ledger.projections.study.findings import Curve, Findings, cells_by_variant, column, findings, scores_in
from ledger.text.encoding import text_of
from ledger.text.figures import as_heading, percent

_QUOTED = 3
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 560, 230, 56, 30, 22, 30
_LABEL_ROOM = 44


class Drawing(Struct, frozen=True):
    """A curve, in the coordinates of its picture."""

    line: str
    band: str
    dots: list[tuple[float, float, str, str]]
    """Each with its value and its figure, which are left out where they would overlap the last."""
    rules: list[tuple[float, str]]


def axis(figures: Iterable[Figure], share: bool) -> tuple[float, float]:
    ends = [end for one in figures for end in (one.estimate, one.low, one.high) if end is not None]
    return (0, 1) if share or not ends else (min(ends), max(ends))


def _between(value: float, low: float, high: float) -> float:
    return (value / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5


def drawing(found: Curve, share: bool) -> Drawing:
    low, high = axis(found.points, share)

    def x(value: float) -> float:
        return round(_LEFT + _between(value, found.points[0].x, found.points[-1].x) * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(value: float) -> float:
        return round(_HEIGHT - _BOTTOM - _between(value, low, high) * (_HEIGHT - _TOP - _BOTTOM), 1)

    dots, upper, lower, labelled_at = [], [], [], -float(_LABEL_ROOM)
    for point in found.points:
        if point.estimate is None:
            continue
        labels = ("", "")
        if x(point.x) - labelled_at >= _LABEL_ROOM:
            labels, labelled_at = (point.value, wording.level(point.estimate, share)), x(point.x)
        dots.append((x(point.x), y(point.estimate), *labels))
        if point.low is not None and point.high is not None:
            upper.append(f"{x(point.x)},{y(point.high)}")
            lower.append(f"{x(point.x)},{y(point.low)}")
    rules = [(y(value), wording.level(value, share)) for value in dict.fromkeys((low, low / 2 + high / 2, high))]
    return Drawing(" ".join(f"{dot[0]},{dot[1]}" for dot in dots), " ".join(upper + lower[::-1]), dots, rules)


def _other_answers(cells: Sequence[Swarm], measure: str | None) -> Iterator[tuple[str, str]]:
    """Of one variant: a figure for each other number or boolean, and the shares of each choice."""
    for name, field in cells[0].definition.answer.fields.items():
        asked = as_heading(fill_known(field.ask or name, cells[0].varied))
        if field.numeric and name != measure:
            share = field.type == "boolean"
            found = summary(scores_in(cells, [column(cell, name) for cell in cells], field))
            yield asked, f"{wording.level(found.estimate, share)} ({wording.interval(found, share)})"
        elif field.values:
            answers = [answer for cell in cells for answer in cell.drawn.values() if name in answer]
            given = [answer[name] for answer in answers]
            lists = ([one] if isinstance(one, str) else one[:1] if field.type == "ranking" else one for one in given)
            voted = totals(
                (value, vote) for picked, vote in zip(lists, votes(answers), strict=True) for value in picked
            )
            counts = sorted(voted.items(), key=lambda each: -each[1])
            said = ", ".join(f"{value} {percent(times / len(given))}" for value, times in counts)
            yield asked + (" (first place)" if field.type == "ranking" else ""), said or "n/a"


def _quotes(cell: Swarm) -> Iterator[tuple[str, str, str]]:
    """The first cards' words, which are the same cards in every variant."""
    for name in cell.definition.tally.quotes:
        given = [(id, answer) for id, answer in cell.answers.items() if name in answer][:_QUOTED]
        yield from ((name, id, answer[name]) for id, answer in given)


def _texts(cell: Swarm, names: Iterable[str]) -> dict[str, Image | str]:
    """Its contexts that differ between variants, as its units read them."""
    plain = {name: image_or_text(name, cell.blob(digest)) for name, digest in cell.contexts.items()}
    filled = {name: fill_known(text, cell.varied) if isinstance(text, str) else text for name, text in plain.items()}
    return {name: text for name, text in filled.items() if name in names or text != plain[name]}


def _details(study: Study, found: Findings) -> Iterator[dict[str, Any]]:
    by_values = {tuple(values.values()): cells for values, cells in cells_by_variant(study)}
    for variant in found.variants if study.cells else ():
        cells = by_values[tuple(variant.values.values())]
        yield {
            "variant": variant,
            "cells": cells,
            "texts": _texts(cells[0], found.factors),
            "others": list(_other_answers(cells, found.measure)),
            "quotes": list(_quotes(cells[0])),
        }


def page(study: Study) -> tuple[str, dict[str, Any]]:
    found, inputs = findings(study), study.opening.base.inputs
    details = list(_details(study, found))
    shared = [name for name in inputs.contexts if not any(name in one["texts"] for one in details)]
    told = {f"Context: {name}": image_or_text(name, study.blob(inputs.contexts[name].sha256)) for name in shared}
    return "study.html", {
        "found": found,
        "say": wording,
        "question": wording.question(found),
        "doubts": list(doubts(study, found)),
        "axis": axis(found.variants, found.share),
        "drawings": {name: drawing(one, found.share) for name, one in found.curves.items()},
        "details": details,
        "told": told | {"The brief's template": text_of(study.blob(inputs.template.sha256))},
    }
