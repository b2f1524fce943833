"""Keep the books for a swarm of sub-agents.

The names in `__all__` are the whole public API: the verbs of the `swarm` command, each returning the struct that
its `--json` prints. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ledger.errors import NeedsApproval, SwarmError

__version__ = "0.1.0"
__all__ = [
    "NeedsApproval",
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
    from ledger.actions.briefs import briefs
    from ledger.actions.check import check
    from ledger.actions.init import init
    from ledger.actions.inspect import inspect
    from ledger.actions.log import log
    from ledger.actions.plan import plan
    from ledger.actions.rebuild import rebuild
    from ledger.actions.replay import replay
    from ledger.actions.runs import runs
    from ledger.actions.save import save
    from ledger.actions.tally import tally
else:

    def __getattr__(name: str) -> object:
        """Each verb loads when it is first used: start-up is most of a command's time."""
        if name in __all__:
            return getattr(import_module(f"ledger.actions.{name}"), name)
        raise AttributeError(f"module 'ledger' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
