"""Shell completion of run and unit ids. It never fails: at worst it offers nothing."""

import os
from typing import TYPE_CHECKING

import click

from ledger.errors import SwarmError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def _directory(context: click.Context) -> str:
    """The shell hands the words over as they were typed, with `~` and variables still in them."""
    return os.path.expandvars(os.path.expanduser(getattr(context.obj, "directory", ".")))


def complete_folders(_: click.Context, __: click.Parameter, begun: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(begun, type="dir")]


def complete_runs(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from .names import run_names

    try:
        return [name for name in run_names(_directory(context)) if name.startswith(begun)]
    except (SwarmError, OSError):
        return []


def complete_units(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from .names import unit_names

    try:
        run = context.params.get("run") or next(iter(context.args), "latest")
        return [name for name in unit_names(_directory(context), run) if name.startswith(begun)]
    except (SwarmError, OSError):
        return []
