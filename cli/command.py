"""What makes a verb: `-d`, `--json` and `--by` on either side of it, its examples, and completion in a shell.

Start-up is most of a verb's time, and several verbs share a file. So in this folder, what only some verbs need is
imported by the function that uses it, and the verbs themselves are reached as `ledger.NAME`, which loads on first use.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from ledger.errors import SwarmError

from .output import say, say_json, tell

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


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


Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Flags = Callable[[], Sequence[click.Parameter]]


_NEVER_TWICE = ("--unit", "--context", "--item", "--rater", "--human", "--head", "--gate", "--feedback")
"""To drop one of two would leave something unerased, uncounted or unchecked. Of any other option, the last holds."""


class Verb(click.Command):
    """A command whose first parameters are made only once it is used, since they need modules that take time."""

    late: Flags | None = None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self.late is not None:
            self.params, self.late = [*self.late(), *self.params, *shared_options()], None
        return super().get_params(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A number after --until-clear is its margin. Any other word there is the run, or the next flag."""
        words: list[str] = []
        for word in args:
            if word.startswith("--until-clear="):
                words += ["--margin", word.partition("=")[2]]
            elif words[-1:] == ["--until-clear"] and re.fullmatch(r"[-+±/ ]*[0-9.,]+ ?(%|pp|pts?|points?)?", word):
                words += ["--margin", word]
            else:
                words.append(word)
        if not ctx.resilient_parsing:
            self._refuse_repeats(ctx, words)
        return super().parse_args(ctx, words)

    def _refuse_repeats(self, ctx: click.Context, words: list[str]) -> None:
        """Click keeps only the last value of an option, so this reads them all."""
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        single = [one for one in options if one.opts[0] in _NEVER_TWICE and not one.multiple]
        if not single:
            return
        twins = [click.Option([*one.opts, str(one.name)], multiple=True) if one in single else one for one in options]
        reader = click.Command(self.name, params=[one for one in twins if one is not self.get_help_option(ctx)])
        given, _, _ = reader.make_parser(ctx).parse_args(list(words))
        for one in single:
            values = given.get(str(one.name))
            if isinstance(values, list) and len(set(values)) > 1:
                ctx.fail(f"{one.opts[0]} is given more than once, and takes one value. Give one in each command.")


def verb(name: str, *examples: str, late: Flags = tuple) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes the Call, then its own options, and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @wraps(function)
        def run(**options: Any) -> int:
            from ledger.storage.ledger.catalog import delivering

            with delivering():  # A run's result is delivered once it is printed.
                return function(click.get_current_context().ensure_object(Call), **options) or 0

        epilog = "\n".join(["\b", "Examples:" if len(examples) > 1 else "Example:", *(f"  {e}" for e in examples)])
        command = click.command(name, Verb, epilog=epilog)(run)
        command.late = late
        return command

    return decorate


def run_argument(name: str = "run", **settings: Any) -> Decorator:
    return click.argument(name, shell_complete=complete_runs, **settings)


def unit_argument(name: str = "unit", **settings: Any) -> Decorator:
    return click.argument(name, shell_complete=complete_units, **settings)


def sign_option(what: str) -> Decorator:
    told = f"Sign {what}. KEY is an SSH key, or the .pub file of one in your ssh-agent."
    return click.option("--sign", metavar="KEY", type=click.Path(readable=False), help=told)


def options_of(verb: str, *only: str) -> Flags:
    """The verb's flags from the table of options, or `only` some of them."""

    def late() -> Sequence[click.Parameter]:
        from .options import flags

        return [flag for flag in flags(verb) if not only or flag.name in only]

    return late


def _directory(context: click.Context) -> str:
    """The shell hands the words over as they were typed, with `~` and variables still in them."""
    return os.path.expandvars(os.path.expanduser(getattr(context.obj, "directory", ".")))


def complete_folders(_: click.Context, __: click.Parameter, begun: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(begun, type="dir")]


def complete_runs(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    """It never fails: at worst it offers nothing. So does `complete_units`."""
    from ledger.storage.files.paths import project_root
    from ledger.storage.ledger import catalog

    try:
        root = project_root(_directory(context))
        names = ["latest", *catalog.ledger_ids(root), *catalog.unimported_ids(root)]
        return [name for name in names if name.startswith(begun)]
    except (SwarmError, OSError):
        return []


def complete_units(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from ledger.storage.ledger.open_run import open_run

    run = context.params.get("run") or next(iter(context.args), "latest")
    try:
        with open_run(_directory(context), run, or_file=True, most=1) as opened:
            return [name for name in opened.run.unit_ids() if name.startswith(begun)]
    except (SwarmError, OSError):
        return []
