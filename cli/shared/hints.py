"""The commands that a result suggests, with the options that they need to be given again."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import click
from click.core import ParameterSource

from ledger.text.credentials import scrub_arguments, secrets_in, without_credentials

from .command import Call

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
