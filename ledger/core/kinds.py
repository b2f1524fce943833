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
_ONE_FILE = {
    ("core", "chain"),
    ("core", "study"),
    ("projections", "chain"),
    *(("flows", k) for k in ("chain", "study", "swarm")),
}
_FILES = {("core", "review", "caveats"): "replay", ("flows", "review", "retry"): "drive"} | {
    ("projections", kind, "files"): "status" for kind in FOLDERS.values()
}


def module_for(opening: ev.Opening, room: str, name: str) -> ModuleType:
    """The module `name` in the kind's folder of `room`. Callers name their own room, so imports still go down."""
    return _module(room, FOLDERS[type(opening)], name)


@cache
def _module(room: str, folder: str, name: str) -> ModuleType:
    name = _FILES.get((room, folder, name), name.replace("verify", "replay"))
    whole = (room, folder) in _ONE_FILE
    return import_module(f"ledger.{room}.{folder}" if whole else f"ledger.{room}.{folder}.{name}")
