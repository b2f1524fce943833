"""What `run`, `chain` and `review` share: their options, and the text of a dry run."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import click
from click.core import ParameterSource

from ledger import DryRun, Interrupted, Progress
from ledger.agents.registry import NAMES
from ledger.core.state import ENDPOINTS
from ledger.errors import SwarmError
from ledger.projections.bill import estimate_lines
from ledger.text.credentials import scrub_arguments, secrets_in, without_credentials
from ledger.text.escaping import count

from ..approve import at_terminal, design_lines
from .command import Call, tell
from .inputs import Decorator, stacked

# Progress on stderr: a bar on a terminal, plain lines elsewhere.


def bar(progress: Progress, width: int) -> str:
    status = str(progress)
    room = max(0, min(30, width - len(status) - 4))
    done, settled = (room * count // progress.total for count in (progress.done, progress.done + progress.failed))
    return f"[{'#' * done}{'!' * (settled - done)}{'.' * (room - settled)}] {status}"[: width - 1]


class Display:
    """Call it with each Progress. A reader that goes away must not cost the agents their work."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = 0

    def __call__(self, progress: Progress) -> None:
        news = [item.text for item in progress.news if not (self._terminal and item.routine)]
        count = "" if self._terminal else f"[{progress.done + progress.failed}/{progress.total}] "
        with suppress(OSError):
            self._draw("")
            tell(*(count + text for text in news), *progress.notes)
            if not progress.ended:
                self._draw(bar(progress, shutil.get_terminal_size().columns))

    def _draw(self, text: str) -> None:
        if self._terminal:
            sys.stderr.write(f"\r{' ' * self._drawn}\r{text}")
            sys.stderr.flush()
            self._drawn = len(text)


# What `run`, `chain` and `review` share: their options, and the text of a dry run.


model_option = click.option("--model", metavar="MODEL", help="Passed on to the agent.  [default: its own]")
command_option = click.option(
    "--command", metavar="CMD", help="For the agent `command`: the prompt on stdin, the reply on stdout."
)


def _params(_: click.Context, __: click.Parameter, given: Iterable[str]) -> dict[str, Any]:
    params = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise SwarmError("A parameter is written NAME=JSON, such as --param top_p=0.9")
        if name in params:
            raise SwarmError(f'Parameter "{name}" is given twice. Keep one --param {name}=JSON.')
        try:
            params[name] = json.loads(value)
        except (ValueError, RecursionError):
            raise SwarmError(f"--param {name} is not JSON. {_how_to_write(name, value.strip())}") from None
    return params


def _how_to_write(name: str, value: str) -> str:
    if re.fullmatch(r"-?[0-9]*[.,][0-9]+", value):
        return f"A number is written so: --param {name}={float(value.replace(',', '.'))}"
    if word := {"True": "true", "False": "false", "None": "null"}.get(value):
        return f"Write --param {name}={word}"
    if value.startswith(("{", "[")):
        return f"""Keep its quotes from the shell, as in --param '{name}={{"key": "text"}}'"""
    return f"""A text needs quotes: --param '{name}="text"'"""


endpoint_options = stacked(
    click.option(
        "--base-url",
        metavar="URL",
        help="The address of a model server: for the agents openai and anthropic.  [default: the maker's]",
    ),
    click.option("--key-env", metavar="NAME", help="For a model server: the variable that holds its key."),
    click.option("--temperature", type=float, metavar="T", help="For a model server.  [default: its own]"),
    click.option("--max-tokens", type=int, metavar="N", help="For a model server: the longest reply."),
    click.option(
        "--param",
        "params",
        metavar="NAME=JSON",
        multiple=True,
        callback=_params,
        help="For a model server: any other field of the request. Repeat it for each.",
    ),
    click.option(
        "--price", metavar="IN,OUT", help="For a model server: US dollars per million tokens.  [default: listed]"
    ),
)


def agent_option(name: str, metavar: str, **settings: Any) -> Decorator:
    settings.setdefault("help", f"One of {', '.join(NAMES[:-1])} or {NAMES[-1]}.")
    return click.option(name, metavar=metavar, shell_complete=_complete_agents, **settings)


def _complete_agents(_: click.Context, __: click.Parameter, begun: str) -> list[str]:
    return [name for name in NAMES if name.startswith(begun)]


reviewer_options = stacked(
    agent_option("--reviewer", "AGENT", multiple=True, help="Who judges. Repeat it for more: all must approve."),
    click.option("--reviewer-model", metavar="MODEL", multiple=True, help="One for each reviewer, in order."),
    click.option("--reviewer-command", metavar="CMD", multiple=True, help="For a reviewer that is a command."),
)


def pace_options(timeout: int = 600, *, new: bool = True) -> Decorator:
    afresh = click.option("--new", is_flag=True, help="Start afresh, even if the same command has an unfinished run.")
    return stacked(
        click.option("--timeout", type=float, default=timeout, show_default=True, metavar="SECONDS", help="Per agent."),
        click.option(
            "--max-cost",
            type=float,
            metavar="USD",
            help="The most that the run may cost.",
        ),
        *([afresh] if new else []),
        click.option(
            "--allow-gate",
            "allow_gates",
            metavar="CMD",
            multiple=True,
            help="A person has read this gate of a ledger from elsewhere, and agrees to it.",
        ),
        click.option("--dry-run", is_flag=True, help="Show how many agents would start, and how. Record nothing."),
    )


def drive(call: Call, verb: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """What `verb` returns, even if a signal stopped it. The process is ours, so its handlers and limits are too."""
    from ledger.agents.programs import system

    system.allow_many_pipes()
    numbers = system.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    heard = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]  # As under nohup.
    stop = threading.Event()

    def interrupt(number: int, _: object) -> None:
        if number != signal.SIGINT:  # No person is there to give it a second time.
            stop.set()
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in heard}
    options |= {"directory": call.directory, "by": call.by, "confirm": at_terminal(), "stop": stop}
    try:
        return verb(*arguments, **options, progress=Display(), notify=tell)
    except Interrupted as interrupted:
        return interrupted.result
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _preview(found: DryRun) -> Iterator[str]:
    most = f" (at most {found.most})" if found.most > found.agents else ""
    yield f"{found.run or 'A new run'}: {found.title} ({found.kind})"
    yield f"{count(found.agents, 'agent')} would start{most}, {found.wave} at a time, up to {found.timeout:g} s each."
    yield from design_lines(found.factors, found.repeats)
    for start in dict.fromkeys(found.starts):
        where = "" if start.agent in ENDPOINTS else f" in {start.folder},"
        who = f"The agent {start.role}" if found.kind == "chain" else f"Each {start.role}"
        yield f"{who},{where} with {', '.join(start.tools) or 'no tools'}:"
        yield f"  {shlex.join(start.arguments)}"
    yield from (f"Issue {id}: {title}" for id, title in found.issues.items())
    yield from (f"Set-up: {command}" for command in found.setup)
    yield from (f"Gate: {command}" for command in found.commands[len(found.setup) :])
    yield from estimate_lines(found.estimate)
    if found.approval == "pending":
        yield f"It is over the budget of {found.budget}: none starts until a person approves."
    yield "This was a dry run: nothing started, and nothing was recorded."


def show_dry_run(call: Call, found: DryRun) -> int:
    call.show(found, _preview(found), found.warnings)
    return 0


# The commands that a result suggests, with the options that they need to be given again.


_CARRIED = (
    "agent",
    "model",
    "command",
    "reviewer",
    "reviewer_model",
    "reviewer_command",
    "base_url",
    "key_env",
    "temperature",
    "max_tokens",
    "params",
    "price",
    "wave",
    "timeout",
    "max_cost",
)
"""What holds for one pass only, so that `run RUN` and `retry` do not take it from the log."""


def typed_options() -> dict[str, Any]:
    """Of the command at work, without its defaults."""
    context = click.get_current_context()
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name: context.params[name] for name, source in sources.items() if source is ParameterSource.COMMANDLINE}


def _words(name: str, value: Any) -> Iterator[str]:
    if name == "params":
        name, value = "param", tuple(f"{key}={json.dumps(without_credentials(one, key))}" for key, one in value.items())
    elif name == "price" and not isinstance(value, str):
        value = ",".join(map(str, value))
    for one in value if isinstance(value, tuple) else (value,):
        yield from (f"--{name.replace('_', '-')}", str(one).removesuffix(".0") if isinstance(one, float) else str(one))


def _suggested(arguments: list[str], options: Mapping[str, Any]) -> str:
    carried = [word for name in _CARRIED if options.get(name) is not None for word in _words(name, options[name])]
    carried += ["--no-isolate"] if options.get("isolate") is False else []
    directory = click.get_current_context().ensure_object(Call).directory
    place = [] if directory == "." else ["-d", directory]
    return shlex.join(["swarm", *arguments, *scrub_arguments(carried, secrets_in(os.environ)), *place])


def run_command(run: str, options: Mapping[str, Any]) -> str:
    return _suggested(["run", run], options)


def retry_command(*arguments: str) -> str:
    typed = typed_options()
    return _suggested(["retry", *arguments], {"agent": typed.get("coder"), **typed, "wave": None})


def again(stopped: str | None) -> str:
    if stopped == "error":
        return "Once that is mended, give the command again."
    return f"To go on, give the same command {'with a higher --max-cost' if stopped == 'max-cost' else 'again'}."


def going_on(stopped: str | None, message: str | None, by_name: str) -> Iterator[str]:
    """For a run with open units. With other agent options, the command that created it would stop to ask."""
    if stopped:
        yield f"Stopped: {(message or stopped).removesuffix('.')}. {again(stopped)}"
    else:
        yield "To ask the missing units again, give the same command."
    if stopped in (None, "error"):
        yield f"To change an option and keep this run, name it: {by_name}"
