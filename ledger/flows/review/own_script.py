"""A reviewer starts in the commit's checkout, where `sh -c 'sh review.sh'` runs what the coder made of that file."""

import re
from collections.abc import Sequence

from ledger import events as ev
from ledger.core.review.state import IssueState
from ledger.errors import SwarmError
from ledger.flows.start import Role
from ledger.methods.changes import named_by
from ledger.text.escaping import first_few

_RUNNERS = r"(?:ba|da|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|pwsh|Rscript|source|exec|env|run|\."
_RUN = re.compile(rf"""(?=(?:(?<![\w.-])(?:{_RUNNERS})\s|[;&|(\n])\s*((?:-\S+\s+)*(?:"[^"]*"|'[^']*'|[^\s;&|]+)))""")
"""The word that follows an interpreter or a shell's operator, with the options before it."""


def run_by(arguments: Sequence[str]) -> set[str]:
    return {path for found in _RUN.findall(" ".join(arguments)) for path in named_by(found)}


def check_own_script(reviewer: Role, review: ev.ReviewCreated, case: IssueState) -> str | None:
    """Refuses a command that would run a changed file. Gives a warning for one that only names it, perhaps to read it.

    A word that is a file of the project is absolute by now, so it is the user's own.
    """
    if reviewer.agent.choice.command is None or case.work is None:
        return None
    arguments = reviewer.agent.arguments(reviewer.request)
    changed = {file.path.removeprefix(review.prefix) for file in case.work.files}
    if run := sorted(changed & run_by(arguments)):
        raise SwarmError(
            f"the commit changes {first_few(run, 3)}, which the reviewer's command runs, "
            "so that reviewer was not started. Give the file's absolute path in the command."
        )
    if named := sorted(changed & named_by(" ".join(arguments[1:]))):
        return (
            f"Issue {case.issue.id}: the reviewer's command names {first_few(named, 3)}, and gets the commit's "
            "version. If the file steers the reviewer, give its absolute path."
        )
    return None
