"""Keep the books for a swarm of sub-agents.

The names in `__all__` are the whole public API: the verbs of the `swarm` command, the struct that each returns
(which its `--json` prints), and the two errors. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ledger.errors import NeedsApproval, SwarmError

__version__ = "0.1.0"
__all__ = [
    "Briefed",
    "Checked",
    "Counted",
    "Created",
    "Inspected",
    "Listed",
    "Logged",
    "NeedsApproval",
    "Planned",
    "Rebuilt",
    "Replayed",
    "Saved",
    "SwarmError",
    "briefs",
    "check",
    "init",
    "inspect",
    "log",
    "plan",
    "rebuild",
    "replay",
    "runs",
    "save",
    "tally",
]

if TYPE_CHECKING:
    from ledger.actions.briefs import Briefed, briefs
    from ledger.actions.check import Checked, check
    from ledger.actions.init import Created, init
    from ledger.actions.inspect import Inspected, inspect
    from ledger.actions.log import Logged, log
    from ledger.actions.plan import Planned, plan
    from ledger.actions.rebuild import Rebuilt, rebuild
    from ledger.actions.replay import Replayed, replay
    from ledger.actions.runs import Listed, runs
    from ledger.actions.save import Saved, save
    from ledger.actions.tally import Counted, tally
else:
    _VERB_OF = {
        "Briefed": "briefs",
        "Checked": "check",
        "Created": "init",
        "Inspected": "inspect",
        "Logged": "log",
        "Planned": "plan",
        "Rebuilt": "rebuild",
        "Replayed": "replay",
        "Listed": "runs",
        "Saved": "save",
        "Counted": "tally",
    }

    def __getattr__(name: str) -> object:
        """Each verb loads when it is first used: start-up is most of a command's time."""
        if name in __all__:
            return getattr(import_module(f"ledger.actions.{_VERB_OF.get(name, name)}"), name)
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
