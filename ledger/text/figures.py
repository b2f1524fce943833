"""Rates, changes, amounts and labels, as people read them."""

import re
from collections.abc import Mapping

from ledger.text import js


def _hundredths(share: float) -> str:
    """Whole, unless that would pass a little off as none, or nearly all as all."""
    value = abs(share) * 100
    if 0 < value < 1 or 99 < value < 100:
        return f"{min(max(value, 0.1), 99.9):.1f}".removesuffix(".0")
    return js.number_text(js.rounded(value, 0))


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{_hundredths(rate)}%"


def span(low: float | None, high: float | None) -> str:
    return "n/a" if low is None else f"{percent(low)} to {percent(high)}"


def points(change: float | None) -> str:
    """A difference of rates in percentage points, with its sign."""
    return "n/a" if change is None else ("+" if change > 0 else "-" if change < 0 else "") + _hundredths(change)


def amount(value: float | None) -> str:
    return "n/a" if value is None or not js.is_number(value) else js.number_text(_short(value))


def _short(value: float) -> float:
    return js.rounded(value, 2) if 0.1 <= abs(value) < 1e15 else value


def signed(value: float | None) -> str:
    return "+" + amount(value) if value is not None and js.is_number(value) and value > 0 else amount(value)


def between(low: float | None, high: float | None) -> str:
    return "n/a" if low is None else f"{amount(low)} to {amount(high)}"


def level(value: float | None, share: bool) -> str:
    """A share as a percentage, or any other figure as an amount."""
    return percent(value) if share else amount(value)


def step(value: float | None, share: bool) -> str:
    """A difference of two such figures, with its sign."""
    return points(value) if share else signed(value)


def interval(low: float | None, high: float | None, share: bool) -> str:
    return span(low, high) if share else between(low, high)


def as_heading(wording: str) -> str:
    """On one line, and with `[price]` for `{{vary.price}}`, which each unit read with a value of its own.

    `tally.md` has such headings, and replay renders it again, so what this gives may not change.
    """
    return " ".join(re.sub(r"\{\{\s*(?:\w+\.)?([^{}\s]+)\s*\}\}", r"[\1]", wording).split())


def heading(kind: str, field: str, questions: Mapping[str, str]) -> str:
    """Of a field's result: its wording where it has one."""
    return f"{as_heading(questions[field])} ({field})" if field in questions else f"{kind}: {field}"


def origin(kind: str) -> str:
    """The label on every answer. A fanout's agents play nobody: they report on work that they did."""
    return "written by an agent" if kind == "fanout" else "simulated"


def chance(p: float) -> str:
    """Just under 0.05 is not shown as 0.05, on which the conclusion turns."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.4f}" if 0.049 < p < 0.051 else f"p = {p:.3f}"


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.2f}" if cost >= 1 else f"${cost:.4f}"


def come_out(lowest: str, highest: str) -> str:
    """Where missing answers could have put a figure."""
    return (
        f"would still be {lowest}" if lowest == highest else f"could have come out anywhere from {lowest} to {highest}"
    )
