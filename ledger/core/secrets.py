"""A person is asked before a run is made of a context that seems to hold a secret."""

from collections.abc import Callable

from ledger.contracts.secrets import secret_warnings
from ledger.contracts.shape import Source
from ledger.core.approval import require_plain_answer
from ledger.core.state import Run
from ledger.errors import SwarmError

ConfirmSecret = Callable[[str], bool]
"""Gets the warning, and says whether to go on."""


def require_secrets_confirmed(run: Run, confirm: ConfirmSecret | None) -> None:
    """`run` is not yet saved. With nobody to ask, the warning is all: much that looks like a secret is none."""
    if confirm is None:
        return
    for label, given in run.inputs().items():
        if label.startswith("context "):
            for warning in secret_warnings({label.split()[1]: Source(label, given.path, run.blob(given.sha256))}):
                if not require_plain_answer("what confirm_secret returns", confirm(warning)):
                    raise SwarmError(f"No run was created. Take the secret out of {given.path}, and try again.")
