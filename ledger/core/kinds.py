"""The one switch between kinds of run.

A kind is a line here, and a folder of its name in each room that deals with it: `core` (state, decide, verify,
caveats), `projections` (files, results) and `flows` (drive). A folder is loaded when a run of its kind is opened.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

from ledger import events as ev

FOLDERS: dict[type[ev.Opening], str] = {
    ev.RunCreated: "swarm",
    ev.RunImported: "swarm",
    ev.ChainCreated: "chain",
    ev.ReviewCreated: "review",
    ev.StudyCreated: "study",
}


def module_for(opening: ev.Opening, room: str, name: str) -> ModuleType:
    """The module `name` in the kind's folder of `room`. Callers name their own room, so imports still go down."""
    return _module(room, FOLDERS[type(opening)], name)


@cache
def _module(room: str, folder: str, name: str) -> ModuleType:
    return import_module(f"ledger.{room}.{folder}.{name}")
