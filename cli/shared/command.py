"""What every verb shares: `-d`, `--json` and `--by` on either side of it, and an example in its help."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click
from msgspec import Struct

from ledger.storage.undelivered import delivering

from .completion import complete_folders, complete_runs, complete_units
from .output import say, say_json, tell


class Call(Struct):
    """The shared options, as given."""

    directory: str = "."
    json: bool = False
    by: str | None = None

    def show(self, result: object, lines: Iterable[str], warnings: Iterable[str] = ()) -> None:
        """The result as JSON, or else its text, with the warnings on stderr."""
        if self.json:
            say_json(result)
        else:
            say(lines)
            tell(*(f"Warning: {warning}" for warning in warnings))


def shared_options() -> list[click.Option]:
    def keep(context: click.Context, option: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            setattr(context.ensure_object(Call), str(option.name), value)

    def option(*names: str, **settings: Any) -> click.Option:
        return click.Option(names, callback=keep, expose_value=False, **settings)

    return [
        option(
            "-d",
            "--directory",
            metavar="DIR",
            shell_complete=complete_folders,
            help="The project's folder.  [default: the current one]",
        ),
        option("--json", is_flag=True, help="Print one JSON object."),
        option("--by", metavar="NAME", help="Who acts.  [default: SWARM_ACTOR, else your login]"),
    ]


def verb(name: str, *examples: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes the Call, then its own options, and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @wraps(function)
        def run(**options: Any) -> int:
            with delivering():  # A run's result is delivered once it is printed.
                return function(click.get_current_context().ensure_object(Call), **options) or 0

        epilog = "\n".join(["\b", "Examples:" if len(examples) > 1 else "Example:", *(f"  {e}" for e in examples)])
        command = click.command(name, epilog=epilog)(run)
        command.params += shared_options()
        return command

    return decorate


def run_argument(name: str = "run", **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.argument(name, shell_complete=complete_runs, **settings)


def unit_argument(name: str = "unit", **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.argument(name, shell_complete=complete_units, **settings)
