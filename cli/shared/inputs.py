"""The options that say what a run is made of, which `init` and `run` share."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from ledger import Previewed
from ledger.errors import SwarmError
from ledger.text.escaping import both_ends, clipped, count, lines

from .command import Call, columns

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def stacked(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def sign_option(what: str) -> Decorator:
    told = f"Sign {what} with this SSH key, or with the .pub file of one in your ssh-agent."
    return click.option("--sign", metavar="KEY", type=click.Path(readable=False), help=told)


approved_option = stacked(
    click.option("--approved", is_flag=True, help="A person has approved going over the budget."),
    sign_option("that approval"),
)


def _contexts(_: click.Context, __: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    contexts: dict[str, str] = {}
    for pair in given:
        name, _equals, path = pair.partition("=")
        if not name or not path:
            raise SwarmError(f"A context is written NAME=FILE: {pair}")
        if name in contexts:
            raise SwarmError(f'Context "{name}" is given twice. Keep one --context {name}=FILE.')
        contexts[name] = path
    return contexts


_FILE: dict[str, Any] = {"metavar": "FILE", "type": click.Path(readable=False)}


def input_options(*, most_units: int) -> Decorator:
    return stacked(
        click.option("--definition", **_FILE, help="What kind of run it is, and what its units must answer."),
        click.option("--profile", **_FILE, help="A panel's population."),
        click.option("--people", **_FILE, help="A table whose rows are a panel's cards, in place of a profile."),
        click.option("--weight", metavar="COLUMN", help="Weight every estimate by this column of --people."),
        click.option("--items", **_FILE, help="What each juror judges: a table with an id, or a 'pattern' of files."),
        click.option("--units", **_FILE, help="A fanout's units, as JSON, CSV or .xlsx."),
        click.option("--encoding", metavar="NAME", help="The code page of those files, such as windows-1252."),
        click.option(
            "--context",
            "contexts",
            metavar="NAME=FILE",
            multiple=True,
            callback=_contexts,
            help="A text that the briefs quote. Repeat it for each.",
        ),
        click.option("--n", type=int, metavar="N", help=f"How many units a panel has, 1 to {most_units}."),
        click.option("--seed", type=int, metavar="N", help="The same seed deals the same cards.  [default: drawn]"),
        click.option("--from", "from_run", metavar="RUN", help="Follow up on a run: ask the units that answered it."),
        click.option("--where", metavar="FIELD=VALUE", multiple=True, help="Only those units. Also !=, <, <=, >, >=."),
        approved_option,
    )


# The question that follows a warning of a secret, and the option that answers it.


def go_on_with_secret(_: str) -> bool:
    """Where no person is there to answer, the answer is no."""
    at_terminal = os.isatty(0) and os.isatty(2)
    return at_terminal and click.confirm("Create the run with it all the same?", default=False, err=True)


allow_secret_option = click.option(
    "--allow-secret",
    "confirm_secret",
    is_flag=True,
    callback=lambda _, __, allowed: (lambda _: True) if allowed else go_on_with_secret,
    help="Go on though an input looks as if it holds a secret, or ids that tell who someone is.",
)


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
