"""A jury's result over its items as tables, which the terminal, the report and a notebook each draw."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ledger.analysis.agreement import Alpha
from ledger.projections.swarm.jury import JuryResult, Verdict
from ledger.text.escaping import clipped, count, first_few
from ledger.text.figures import amount, percent, points, signed

_MOST_FIELDS = 4
_MOST_DISPUTED = 5
_MOST_JURORS = 8
"""In a row of disputed answers."""


class Listing(Struct, frozen=True):
    id: str
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    note: str
    items: tuple[str | None, ...] = ()
    """That of each row, where the rows are items."""


def _said(value: Any, nothing: str = "no answer") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return clipped(", ".join(value), 60) or "none"
    return nothing if value is None else clipped(value, 60) if isinstance(value, str) else amount(value)


def _score(found: JuryResult, value: float | None) -> str:
    return percent(value) if found.share else amount(value)


def _ranking(found: JuryResult, most: int) -> Listing:
    names = [name for name in found.ranking[0].verdict if name != found.measure][:_MOST_FIELDS]

    def row(each: Verdict) -> tuple[str, ...]:
        ranked = (str(each.rank or ""), _score(found, each.score)) if found.measure else ()
        others = (_said(each.verdict[name], "no verdict") for name in names)
        return clipped(each.item, 60), *ranked, *others, str(each.answers)

    columns = ("item", *(("rank", found.measure) if found.measure else ()), *names, "answers")
    note = "Each is the jurors' mean, or their most common answer."
    listed: list[Verdict | None] = list(found.ranking)
    if (hidden := len(listed) - most) > 0:
        listed[most - most // 4 : -(most // 4)] = [None]
        note += f" swarm export has the other {count(hidden, 'item')} too."
    rows = [row(each) if each else ("...",) + ("",) * (len(columns) - 1) for each in listed]
    title = f"Items, by {found.measure}" if found.measure else "Items"
    return Listing("items", title, columns, rows, note, tuple(each.item if each else None for each in listed))


def _verdicts(found: JuryResult) -> Iterator[Listing]:
    for name, times in found.verdicts.items():
        decided = sum(each.verdict[name] is not None for each in found.ranking)
        ordered = sorted(times.items(), key=lambda each: -each[1])
        rows: list[tuple[str, ...]] = [(v, str(n), percent(n / len(found.ranking))) for v, n in ordered]
        rest = len(found.ranking) - decided
        note = f"Of {count(len(found.ranking), 'item')}" + (f"; {rest} had a tie or no answer." if rest else ".")
        yield Listing(f"verdicts-{name}", f"Verdicts: {name}", ("", "items", "share"), rows, note)


def _leniency(found: JuryResult, name: str) -> Listing:
    small = all(abs(each.mean or 0) < 1 for each in found.leniency[name])

    def step(value: float | None) -> str:
        return points(value) if found.share else signed(value if small or value is None else round(value, 2))

    rows: list[tuple[str, ...]] = [
        (
            each.juror,
            _score(found, each.mean),
            step(each.leniency),
            "n/a" if each.low is None else f"{step(each.low)} to {step(each.high)}",
        )
        for each in found.leniency[name]
    ]
    note = f"How much higher a juror scores than the others on the same items{', in points' if found.share else ''}."
    return Listing("leniency", f"Leniency: {name}", ("juror", "mean", "leniency", "95% interval"), rows, note)


def _figures(one: Alpha) -> tuple[str, str]:
    return (
        "n/a" if one.alpha is None else f"{one.alpha:.2f}",
        "n/a" if one.low is None else f"{one.low:.2f} to {one.high:.2f}",
    )


def _agreement(found: JuryResult) -> Listing:
    rows: list[tuple[str, ...]] = [(name, *_figures(one), one.level) for name, one in found.agreement.items()]
    note = "Krippendorff's alpha: 1 is full agreement, and 0 is chance. Jurors played by one model share its errors."
    return Listing("agreement", "Agreement", ("", "alpha", "95% interval", "level"), rows, note)


def _disputed(found: JuryResult, name: str) -> Listing:
    jurors, keys = found.jurors[:_MOST_JURORS], tuple(each.item for each in found.disputed[name][:_MOST_DISPUTED])
    rows = [
        (clipped(each.item, 60), *(_said(each.answers[juror]) for juror in jurors))
        for each in found.disputed[name][:_MOST_DISPUTED]
    ]
    note = "The widest disagreement comes first."
    if len(jurors) < len(found.jurors):
        note += f" These are {len(jurors)} of the {len(found.jurors)} jurors."
    return Listing("disputed", f"Most disputed: {name}", ("item", *jurors), rows, note, keys)


def judged_tables(found: JuryResult, most: int) -> list[Listing]:
    """Past `most` items, the ranking shows its top and its bottom. Nothing, until a juror has answered."""
    if not any(each.answers for each in found.ranking):
        return []
    disputed = next((name for name, items in found.disputed.items() if items), None)
    ranking = [_ranking(found, most)]
    return [
        *(ranking if found.measure else []),
        *_verdicts(found),
        *([_leniency(found, found.measure)] if found.measure and found.leniency else []),
        *([_agreement(found)] if found.agreement else []),
        *([_disputed(found, disputed)] if disputed else []),
        *([] if found.measure else ranking),  # With no ranks it is only a list, which may be long.
    ]


def item_lines(found: JuryResult | None) -> Iterator[str]:
    """The first of the ranking and the leading field's agreement, in words."""
    if found is None:
        return
    if best := [clipped(each.item, 60) for each in found.ranking if each.rank == 1]:
        score = _score(found, found.ranking[0].score)
        yield f"Highest of {count(len(found.ranking), 'item')} on {found.measure}: {first_few(best, 5)} ({score})."
    for name, one in list(found.agreement.items())[:1]:
        if one.alpha is not None:
            value, reach = _figures(one)
            yield f"Agreement on {name}: alpha {value}" + ("." if one.low is None else f" (95% interval {reach}).")
