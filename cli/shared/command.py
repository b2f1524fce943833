"""What makes a verb: `-d`, `--json` and `--by` on either side of it, its examples, and completion in a shell.

Start-up is most of a verb's time, and several verbs share a file. So in this folder, what only some verbs need is
imported by the function that uses it, and the verbs themselves are reached as `ledger.NAME`, which loads on first use.
"""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO

import click
import msgspec
from msgspec import Struct

from ledger.errors import SwarmError
from ledger.text import js
from ledger.text.escaping import json_safe, line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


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


# All that the command prints goes through here, so that no control character reaches the terminal raw.


@contextmanager
def _delivering(stream: TextIO) -> Iterator[None]:
    """A reader that has left, such as `head`, neither stops the work nor changes its exit code."""
    try:
        yield
        stream.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # Or Python would fail once more, flushing it on the way out.
            os.dup2(nowhere.fileno(), stream.fileno())
        if stream is sys.stdout and error.errno not in (errno.EPIPE, errno.EINVAL):  # The second is Windows's EPIPE.
            tell(f"Swarm: The output could not be written: {error.strerror}. What was recorded is safe.")
            raise SystemExit(1) from None


def _write(stream: TextIO | None, lines: Iterable[str]) -> None:
    text = "".join(f"{line(text)}\n" for text in lines)
    if stream is not None:
        encoding = stream.encoding or "utf-8"
        with _delivering(stream):
            stream.write(text.encode(encoding, "backslashreplace").decode(encoding))


def say(lines: Iterable[str]) -> None:
    _write(sys.stdout, lines)


def tell(*lines: str) -> None:
    """On stderr: errors, warnings, questions and progress."""
    _write(sys.stderr, lines)


def say_bytes(data: bytes) -> None:
    if sys.stdout is not None:
        with _delivering(sys.stdout):
            sys.stdout.flush()
            sys.stdout.buffer.write(data)


def _as_json(value: object) -> bytes:
    """In UTF-8, whatever the locale."""
    data = js.dumps(msgspec.to_builtins(value))
    return data if data.isascii() and b"\x7f" not in data else json_safe(data.decode("utf-8")).encode("utf-8")


def json_line(result: object) -> str:
    return json.dumps(msgspec.to_builtins(result))


def say_json(result: object) -> None:
    say_bytes(_as_json(result))


def say_json_with(result: object, key: str, items: Iterator[object]) -> None:
    """As `say_json`, with `items` read a few at a time into the empty list that `result` has under `key`."""
    opening = f'\n  "{key}": ['.encode()
    before, _, after = _as_json(result).partition(opening)
    say_bytes(before + opening)
    comma = b""
    while part := list(islice(items, 200)):
        # In a list within a list, the items come out indented as they are under the key.
        say_bytes(comma + _as_json([part])[len(b"[\n  [") : -len(b"\n  ]\n]\n")])
        comma = b","
    say_bytes(b"\n  " + after if comma else after)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table, with every column but the last padded to its widest cell."""
    shown = [[line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["  ".join(map(str.ljust, row, [*widths[:-1], 0])).rstrip() for row in shown]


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


Flags = Callable[[], Sequence[click.Parameter]]


class Verb(click.Command):
    """A command whose first parameters are made only once it is used, since they need modules that take time."""

    late: Flags | None = None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self.late is not None:
            self.params, self.late = [*self.late(), *self.params, *shared_options()], None
        return super().get_params(ctx)


def verb(name: str, *examples: str, late: Flags = tuple) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes the Call, then its own options, and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @wraps(function)
        def run(**options: Any) -> int:
            from ledger.storage.ledger.create import delivering

            with delivering():  # A run's result is delivered once it is printed.
                return function(click.get_current_context().ensure_object(Call), **options) or 0

        epilog = "\n".join(["\b", "Examples:" if len(examples) > 1 else "Example:", *(f"  {e}" for e in examples)])
        command = click.command(name, Verb, epilog=epilog)(run)
        command.late = late
        return command

    return decorate


def run_argument(name: str = "run", **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.argument(name, shell_complete=complete_runs, **settings)


def unit_argument(name: str = "unit", **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.argument(name, shell_complete=complete_units, **settings)


def sign_option(what: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    told = f"Sign {what}. KEY is an SSH key, or the .pub file of one in your ssh-agent."
    return click.option("--sign", metavar="KEY", type=click.Path(readable=False), help=told)


def options_of(verb: str, *only: str) -> Flags:
    """The verb's flags from the table of options, or `only` some of them."""

    def late() -> Sequence[click.Parameter]:
        from ..options import flags

        return [flag for flag in flags(verb) if not only or flag.name in only]

    return late
