"""A reviewer starts in the commit's checkout, where `sh -c 'sh review.sh'` runs what the coder made of that file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ledger import events as ev
from ledger.core.review.state import IssueState
from ledger.errors import SwarmError
from ledger.flows.start import Role
from ledger.methods.changes import named_by, steers
from ledger.text.escaping import first_few

_RUNNERS = r"(?:ba|da|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|pwsh|Rscript|source|exec|env|run|\."
_RUN = re.compile(rf"""(?=(?:(?<![\w.-])(?:{_RUNNERS})\s|[;&|(\n])\s*((?:-\S+\s+)*(?:"[^"]*"|'[^']*'|[^\s;&|]+)))""")
"""The word that follows an interpreter or a shell's operator, with the options before it."""


def run_by(arguments: Sequence[str]) -> set[str]:
    return {path for found in _RUN.findall(" ".join(arguments)) for path in named_by(found)}


def own_imports(reviewer: Role, root: Path) -> dict[str, str]:
    """Variables under which a command's Python imports the user's modules, and none that a coder planted.

    PYTHONSAFEPATH keeps the checkout off Python's path. It does the same to a script's folder, which is put back.
    """
    if reviewer.agent.choice.command is None:
        return {}
    arguments = reviewer.agent.arguments(reviewer.request)
    folders = [
        str(Path(w).resolve().parent) for w in arguments if os.path.isabs(w) and os.path.isfile(w) and _is_python(w)
    ]
    modules = re.findall(r"\s-m\s*(\w+)", " ".join(arguments))
    if any(os.path.exists(root / name) for module in modules for name in (module, f"{module}.py")):
        folders.append(str(root))
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join([*folders, *map(os.path.abspath, inherited)])}


def _is_python(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return path.endswith(".py") or re.match(b"#!.*python", file.readline(200)) is not None
    except OSError:
        return False


def check_own_script(reviewer: Role, review: ev.ReviewCreated, case: IssueState) -> str | None:
    """Refuses a command that would run a changed file. Gives a warning for one that only names it, perhaps to read it.

    A word that is a file of the project is absolute by now, so it is the user's own.
    """
    if reviewer.agent.choice.command is None or case.work is None:
        return None
    arguments = reviewer.agent.arguments(reviewer.request)
    changed = {file.path.removeprefix(review.prefix) for file in case.work.files}
    run = run_by(arguments)
    programs = {arguments[0], *run, *re.findall(r"\s-c\s+([^\s;&|]+)", " ".join(arguments))}
    read = {path for path in changed if "/" not in path and steers(path, programs - {path})}  # As make reads Makefile.
    if run := (changed & run) | read:
        raise SwarmError(
            f"the commit changes {first_few(sorted(run), 3)}, which the reviewer's command runs, "
            "so that reviewer was not started. Give the file's absolute path in the command."
        )
    if named := sorted(changed & named_by(" ".join(arguments[1:]))):
        return (
            f"Issue {case.issue.id}: the reviewer's command names {first_few(named, 3)}, and gets the commit's "
            "version. If the file steers the reviewer, give its absolute path."
        )
    return None
