from collections.abc import Iterator, Sequence

import click

from ledger import Compared, compare
from ledger.analysis.design import Rate
from ledger.contracts.questions.measures import BASES
from ledger.core.caveats import caveat_lines
from ledger.projections.swarm.charts import comparison_charts
from ledger.projections.swarm.comparison import COLUMNS, ChangedMind, Comparison, nothing_differs, rows_of_tests
from ledger.text import js
from ledger.text.escaping import clipped
from ledger.text.figures import amount, heading, percent, points, signed

from .shared.charts import by_group, hanging, section, survey, table
from .shared.command import Call, run_argument, verb

MOST_MINDS, LONGEST_LINE = 12, 2000


def _shared_start(first: str, second: str) -> int:
    unlike = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unlike, min(len(first), len(second)))


def _shortened(text: str, diff: Sequence[str]) -> str:
    """A pitch is often one long line, which is shown from just before its first change."""
    if len(text) > LONGEST_LINE and text[0] in "+-":
        others = (other[1:] for other in diff if other[:1] in ("+", "-") and other[0] != text[0])
        same = max((_shared_start(text[1:], other) for other in others), default=0)
        text = text if same < 200 else f"{text[0]}...{text[same - 100 :]}"
    return clipped(text.expandtabs(4), LONGEST_LINE)


def _differences(found: Comparison) -> Iterator[str]:
    for difference in found.differences:
        same_file = difference.a == difference.b
        yield f"{difference.what}: {difference.a}" + ("" if same_file else f" in A, {difference.b} in B")
        yield from (f"  {_shortened(text, difference.diff)}" for text in difference.diff)
    if not found.differences:
        yield nothing_differs(found)


def _mind(mind: ChangedMind, groups: list[str]) -> Iterator[str]:
    card = ", ".join(js.as_text(mind.card[field]) for field in groups if field in mind.card)
    yield (f"{mind.unit} ({card})" if card else mind.unit) + (": no, then yes" if mind.b else ": yes, then no")
    for field, quotes in mind.quotes.items():
        for letter, quote in zip("AB", quotes, strict=True):
            yield from hanging(f"  {letter}, {field}: " if len(mind.quotes) > 1 else f"  {letter}: ", f'"{quote}"')


def _rate(rate: Rate) -> str:
    return f"{percent(rate.rate):>4} ({rate.yes} of {rate.of})"


def _out_of(*sides: dict[str, float]) -> str:
    return " -> ".join(amount(sum(side.values())) for side in sides)


def _shifts(found: Comparison) -> Iterator[str]:
    if found.rate and found.rate_field and (found.rate.groups or not found.change):
        rates = by_group(found.rate.all, found.rate.groups)
        rows = [(group, _rate(s.a), _rate(s.b), points(s.change)) for group, s in rates]
        yield from table(heading("Rate", found.rate_field, found.questions), [("", "A", "B", "points"), *rows])
    for chart in comparison_charts(found):
        yield from survey(chart)
    for field, counts in found.counts.items():
        moves = [
            (group, *(f"{n} -> {s.b[v]}" for v, n in s.a.items()), _out_of(s.a, s.b))
            for group, s in by_group(counts.all, counts.groups)
        ]
        yield from table(
            f"{heading('Counts', field, found.questions)} (A -> B)", [("", *counts.all.a, "out of"), *moves]
        )
    for field, numbers in found.numbers.items():
        measures = ("count", "median", "mean")
        moves = [
            (group, *(f"{amount(s.a[m])} -> {amount(s.b[m])}" for m in measures), signed(s.mean_change))
            for group, s in by_group(numbers.all, numbers.groups)
        ]
        yield from table(
            f"{heading('Numbers', field, found.questions)} (A -> B)", [("", *measures, "change of mean"), *moves]
        )


def _lines(compared: Compared) -> Iterator[str]:
    found = compared.comparison
    yield f"Disclosure: {compared.disclosure}"
    yield f"Provenance: {compared.provenance}"
    for letter, side in (("A", found.a), ("B", found.b)):
        yield f"{letter}: {side.run}, {side.valid} of {side.units} units counted"
    yield from caveat_lines(compared.caveats)
    yield from section("What differs", _differences(found))
    yield from section("Result", [found.sentence, found.basis])
    if rows := list(rows_of_tests(found.tests)):
        yield from table("Measures tested", [("", *COLUMNS), *rows])
    if found.rate and found.change and (pairs := found.change.pairs):
        groups, more = list(found.rate.groups), len(found.changed_minds) - MOST_MINDS
        said = [text for mind in found.changed_minds[:MOST_MINDS] for text in _mind(mind, groups)]
        if more > 0:
            said.append(f"... and {more} more: --json has them all.")
        title = f"Changed their mind: {pairs.gained} to yes, {pairs.lost} to no"
        yield from section(f"{title} (simulated quotes)" if said else title, said)
    yield from _shifts(found)
    yield from ("", *found.notes, f"Head of A: {found.a.head}", f"Head of B: {found.b.head}")


@verb("compare", "swarm compare k3fa latest", "swarm compare k3fa latest --measure appeal --measure buys")
@run_argument("a")
@run_argument("b")
@click.option(
    "--measure", metavar="FIELD", multiple=True, help="A boolean, scale or number to test. Repeat it for several."
)
@click.option("--base", type=click.Choice(BASES), help="answered leaves a skipped question out of its rate.")
def command(call: Call, a: str, b: str, measure: tuple[str, ...], base: str | None) -> None:
    """Compare two runs: what differs, and is the change clear?

    A and B are runs or ledger files, each taken as of its last tally. Runs with the same cards (the same profile, n
    and seed) are compared unit by unit, which needs far fewer units to show a difference.
    """
    compared = compare(a, b, measure=measure, base=base, directory=call.directory)
    call.show(compared, _lines(compared), compared.warnings + compared.comparison.cautions)
