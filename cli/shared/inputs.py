"""The options that say what a run is made of, which `init` and `run` share."""

from collections.abc import Callable, Iterable
from typing import Any

import click

from ledger.errors import SwarmError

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
