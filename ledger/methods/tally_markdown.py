"""`tally.md`, from the tally. Replay renders a recorded tally again, so any change to the output is a new method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ledger.text import js
from ledger.text.encoding import encode
from ledger.text.escaping import markdown
from ledger.text.figures import as_heading


def _by_group(measure: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "All", measure["all"]
    for field, groups in measure["groups"].items():
        for value, result in groups.items():
            yield f"{field}: {value}", result


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], of: str = "Group") -> str:
    def cell(value: object) -> str:
        if isinstance(value, str):
            return markdown(value)
        return js.as_text(value) if js.is_number(value) else "n/a"  # No value, or a mean that overflowed.

    top, *body = ("| " + " | ".join(map(cell, row)) + " |" for row in ([of, *header], *rows))
    return "\n".join([top, "|---|" + "---:|" * len(header), *body])


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{js.number_text(js.rounded(rate * 100, 1))}%"


def _title(tally: dict[str, Any], kind: str, field: str) -> str:
    wording = tally.get("questions", {}).get(field)
    return "## " + (markdown(f"{as_heading(wording)} ({field})") if wording else f"{kind}: {markdown(field)}")


def _survey_blocks(tally: dict[str, Any]) -> Iterator[str]:
    for field, scale in tally.get("scales", {}).items():
        points = sorted(scale["all"]["distribution"], key=int)
        header = ["Count", "Mean", "Top two", *(f"{p} {scale['labels'].get(p, '')}".rstrip() for p in points)]
        rows = (
            [group, s["count"], s["mean"], percent(s["topTwo"]["rate"]), *(s["distribution"][p] for p in points)]
            for group, s in _by_group(scale)
        )
        yield from (_title(tally, "Scale", field), _table(header, rows))
    for field, choices in tally.get("choices", {}).items():
        yield from (_title(tally, "Choices", field), _by_option(choices, lambda option: percent(option["share"])))
    for field, ranking in tally.get("rankings", {}).items():
        yield _title(tally, "Ranking", field)
        yield from ("Mean rank, where 1 is the best:", _by_option(ranking, lambda option: option["meanRank"]))
        yield from ("First place:", _by_option(ranking, lambda option: percent(option["firstShare"])))


def _by_option(measure: dict[str, Any], figure: Callable[[dict[str, Any]], object]) -> str:
    rows = ([group, found["count"], *map(figure, found["options"].values())] for group, found in _by_group(measure))
    return _table(["Count", *measure["all"]["options"]], rows)


def _blocks(tally: dict[str, Any]) -> Iterator[str]:
    units, voided = tally["units"], tally.get("voided", [])
    yield f"> {markdown(tally['disclosure'])}"
    yield f"# {markdown(tally['title'])} (run {tally['run']})"
    yield f"{units['valid']} of {units['total']} units counted; {len(units['skipped'])} skipped."
    if weight := tally.get("weight"):
        yield (
            f"Rates, means and the counts of each option are weighted by {markdown(weight['column'])}. "
            f"The effective sample size is {js.as_text(weight['effectiveSize'])}."
        )
    if voided:
        yield "Answers that were voided, and are not counted:"
        yield "\n".join("- " + markdown(f"{v['unit']}, by {v['by']} at {v['at']}: {v['reason']}") for v in voided)
    for field, systems in tally.get("wins", {}).items():
        yield _title(tally, "Wins", field)
        yield "The jurors' own shares, with a tie as a half. `swarm show` says whether a system clearly wins."
        if units["skipped"]:
            yield "They leave out each pair that lacks an answer. Those may all lean one way."
        rows = ([system, percent(won["share"]), won["items"]] for system, won in systems.items())
        yield _table(["Share of wins", "Items"], rows, "System")
    if rate := tally["rate"]:
        yield _title(tally, "Rate", rate["field"])
        yield _table(["Yes", "Of", "Rate"], ([g, r["yes"], r["of"], percent(r["rate"])] for g, r in _by_group(rate)))
    yield from _survey_blocks(tally)
    for field, counts in tally["counts"].items():
        if field in tally.get("wins", {}):
            yield f"## Position: {markdown(field)}"
            yield "Each pair was shown in both orders, so this is the place that jurors picked, and not a system."
        else:
            yield _title(tally, "Counts", field)
        yield _table(list(counts["all"]), ([group, *found.values()] for group, found in _by_group(counts)))
    for field, quotes in tally["quotes"].items():
        yield f"{_title(tally, 'Quotes', field)} (up to {quotes['keep']} per group, verbatim)"
        for group, kept in _by_group(quotes):
            yield f"### {markdown(group)}"
            yield "\n".join("- " + markdown(f'{q["unit"]}: "{q["text"]}"') for q in kept) or "None."
    for field, numbers in tally["numbers"].items():
        yield _title(tally, "Numbers", field)
        yield _table(["Count", "Median", "Mean", "Min", "Max"], ([g, *n.values()] for g, n in _by_group(numbers)))
    if units["skipped"]:
        yield "## Skipped"
        yield "\n".join("- " + markdown(f"{unit['unit']}: {unit['reason']}") for unit in units["skipped"])


def tally_markdown(tally: dict[str, Any]) -> bytes:
    return encode("\n\n".join(_blocks(tally)) + "\n")


def with_provenance(tally: dict[str, Any]) -> bytes:
    """The disclosure is its author's word, so ours follows it."""
    disclosure, *rest = _blocks(tally)
    ours = f"> The units are {'agents' if tally['kind'] == 'fanout' else 'simulated'}, not people."
    return encode("\n\n".join([disclosure, ours, *rest]) + "\n")


METHODS = {1: tally_markdown, 2: with_provenance}
LATEST = 2
