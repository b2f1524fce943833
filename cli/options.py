"""The table of options as flags: those that a verb reads, and those that a suggested command repeats."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import click
from click.core import ParameterSource

from ledger.contracts.definitions.options import Option, given_to, table
from ledger.contracts.recorded import AGENTS
from ledger.text.credentials import scrub_arguments, secrets_in

_SETTINGS: dict[str | None, dict[str, Any]] = {
    "text": {},
    "path": {"type": click.Path(readable=False)},
    "agent": {"shell_complete": lambda _, __, begun: [name for name in AGENTS if name.startswith(begun)]},
    "whole": {"type": int},
    "number": {"type": float},
    "flag": {"is_flag": True},
    "switch": {"default": None},
}


def flag_of(option: Option) -> str:
    return f"{option.flag}/{_negated(option)}" if option.type.word == "switch" else option.flag


def _negated(option: Option) -> str:
    return option.flag.replace("--", "--no-", 1)


def help_of(option: Option) -> str:
    told = option.help.replace("{agents}", f"{', '.join(AGENTS[:-1])} or {AGENTS[-1]}")
    return f"{told} {option.limit.help}".rstrip() if option.limit else told


def _flag(option: Option) -> click.Option:
    settings = _SETTINGS[option.type.word]
    if parse := option.type.parse:
        settings = settings | {"multiple": True, "callback": lambda _, __, words: parse(words)}
    default = option.unset or option.default
    told = help_of(option) + (f"  [default: {default}]" if default else "")
    return click.Option([flag_of(option), option.name], metavar=option.metavar or None, help=told, **settings)


def flags(verb: str) -> list[click.Option]:
    """Without `-d` and `--by`, which every verb has."""
    return [
        _flag(option) for name, option in table(verb).items() if option.type.word and name not in ("directory", "by")
    ]


def typed_keywords() -> dict[str, Any]:
    """The keywords for the verb at work: only what was typed, so that the defaults are the table's."""
    context = click.get_current_context()
    call, names = context.obj, table(str(context.command.name))
    given = (name for name in names if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    keywords = {name: context.params[name] for name in given if name in context.params}
    if "confirm_secret" in names:
        keywords["confirm_secret"] = (lambda _: True) if "confirm_secret" in keywords else _ask_about_secret
    return keywords | {"directory": call.directory, "by": call.by}


def typed_values() -> dict[str, Any]:
    """The same, in the types of the table's fields."""
    return given_to(str(click.get_current_context().command.name), typed_keywords())


def _ask_about_secret(_: str) -> bool:
    """Where no person is there to answer, the answer is no."""
    at_terminal = os.isatty(0) and os.isatty(2)
    return at_terminal and click.confirm("Create the run with it all the same?", default=False, err=True)


def _carried(verb: str, given: Mapping[str, Any]) -> Iterator[str]:
    for name, option in table(verb).items():
        if not option.carried or name not in given:
            continue
        if option.type.word == "switch":
            flag = option.flag if given[name] else _negated(option)
            yield from [] if flag == f"--{option.unset}" else [flag]
        else:
            yield from (one for word in option.type.words(given[name]) for one in (option.flag, word))


def suggested(verb: str, *arguments: str, given: Mapping[str, Any] | None = None) -> str:
    """A command line for `verb`, with those options that it needs again. By default `given` is what was typed."""
    if given is None:
        given = typed_values()
        if "coder" in given:  # To `retry`, a review's coder is its agent.
            given = {"agent": given["coder"], **given}
    if verb == "run" and "model" in (typed := typed_keywords()):  # As typed: only the run can tell what several mean.
        given = {**given, "model": typed["model"]}
    carried = scrub_arguments(list(_carried(verb, given)), secrets_in(os.environ))
    directory = click.get_current_context().obj.directory
    return shlex.join(["swarm", verb, *arguments, *carried, *([] if directory == "." else ["-d", directory])])
