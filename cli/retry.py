from importlib import import_module
from typing import Any

import ledger

from .options import flags
from .shared.command import Call, run_argument, unit_argument, verb
from .shared.driving import (
    drive,
    show_dry_run,
)


@verb(
    "retry",
    "swarm retry latest 12 --feedback 'an empty list should raise ValueError'",
    "swarm retry latest 2-builder --agent claude --model opus",
    late=lambda: flags("retry"),
)
@run_argument()
@unit_argument(required=False)
def command(call: Call, run: str, unit: str | None, **_: Any) -> int:
    """Give an issue another round, or run a chain again from a step.

    UNIT is the issue or the step, by default the one that failed. A commit that you added to an issue's branch is
    taken up. A retry is recorded, and counts against the budget.
    """
    done = drive(ledger.retry, run, unit)
    if isinstance(done, ledger.DryRun):
        return show_dry_run(call, done)
    kind = "chain" if isinstance(done, ledger.Chained) else "review"
    code: int = import_module(f".{kind}", __package__).conclude(call, done)
    return code
