"""`tally.md`, from the tally. Replay renders a recorded tally again, so any change to the output is a new method."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ledger.text import js
from ledger.text.encoding import encode
from ledger.text.escaping import markdown


def _by_group(measure: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "All", measure["all"]
    for field, groups in measure["groups"].items():
        for value, result in groups.items():
            yield f"{field}: {value}", result


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return markdown(value)
        return js.as_text(value) if js.is_number(value) else "n/a"  # No value, or a mean that overflowed.

    top, *body = ("| " + " | ".join(map(cell, row)) + " |" for row in (["Group", *header], *rows))
    return "\n".join([top, "|---|" + "---:|" * len(header), *body])


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{js.number_text(js.rounded(rate * 100, 1))}%"


def _blocks(tally: dict[str, Any]) -> Iterator[str]:
    units, voided = tally["units"], tally.get("voided", [])
    yield f"> {markdown(tally['disclosure'])}"
    yield f"# {markdown(tally['title'])} (run {tally['run']})"
    yield f"{units['valid']} of {units['total']} units counted; {len(units['skipped'])} skipped."
    if voided:
        yield "Answers that were voided, and are not counted:"
        yield "\n".join("- " + markdown(f"{v['unit']}, by {v['by']} at {v['at']}: {v['reason']}") for v in voided)
    if rate := tally["rate"]:
        yield f"## Rate: {markdown(rate['field'])}"
        yield _table(["Yes", "Of", "Rate"], ([g, r["yes"], r["of"], percent(r["rate"])] for g, r in _by_group(rate)))
    for field, counts in tally["counts"].items():
        yield f"## Counts: {markdown(field)}"
        yield _table(list(counts["all"]), ([group, *found.values()] for group, found in _by_group(counts)))
    for field, quotes in tally["quotes"].items():
        yield f"## Quotes: {markdown(field)} (up to {quotes['keep']} per group, verbatim)"
        for group, kept in _by_group(quotes):
            yield f"### {markdown(group)}"
            yield "\n".join("- " + markdown(f'{q["unit"]}: "{q["text"]}"') for q in kept) or "None."
    for field, numbers in tally["numbers"].items():
        yield f"## Numbers: {markdown(field)}"
        yield _table(["Count", "Median", "Mean", "Min", "Max"], ([g, *n.values()] for g, n in _by_group(numbers)))
    if units["skipped"]:
        yield "## Skipped"
        yield "\n".join("- " + markdown(f"{unit['unit']}: {unit['reason']}") for unit in units["skipped"])


def tally_markdown(tally: dict[str, Any]) -> bytes:
    return encode("\n\n".join(_blocks(tally)) + "\n")


METHODS = {1: tally_markdown}
LATEST = 1
