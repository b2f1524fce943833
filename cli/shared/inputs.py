"""The options that say what a run is made of, which `init` and `run` share."""

from collections.abc import Callable, Iterator
from typing import Any

import click

from ledger import Previewed
from ledger.text.escaping import both_ends, clipped, count, lines

from .command import Call, columns

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def sign_option(what: str) -> Decorator:
    told = f"Sign {what} with this SSH key, or with the .pub file of one in your ssh-agent."
    return click.option("--sign", metavar="KEY", type=click.Path(readable=False), help=told)


# The text of `init --dry-run`.


_LONGEST_SHOWN = 100_000
"""Of the sample brief, in characters. `--json` has it whole."""


def _lines(shown: Previewed) -> Iterator[str]:
    verdict = ": a person must approve it" if shown.needs_approval else ""
    yield f"The inputs are valid: a {shown.kind} of {count(shown.n, 'unit')}, budget {shown.budget}{verdict}."
    yield f"Disclosure: {shown.disclosure}"
    if shown.quotas:
        yield "Quotas:"
        yield from columns(
            [
                ("" if position else f"  {name}", value, str(units).rjust(len(str(shown.n))))
                for name, counts in shown.quotas.items()
                for position, (value, units) in enumerate(counts.items())
            ]
        )
    else:
        yield f"Units: {clipped(', '.join(shown.units), 400)}"
    if shown.columns:
        yield f"Columns that enter the ledger, besides the id: {', '.join(shown.columns)}"
    yield f"The brief of {shown.brief.unit}:"
    yield from (f"  | {line}".rstrip() for line in lines(both_ends(shown.brief.text, _LONGEST_SHOWN)))
    same_cards = "" if shown.seed is None else f" --seed {shown.seed} deals these cards."
    yield f"No run was created. Next: the same command without --dry-run.{same_cards}"


def show_preview(call: Call, shown: Previewed) -> None:
    call.show(shown, _lines(shown), shown.warnings)
