"""Hold a replayed run to what lies beside its ledger: the sources of its units, and its tally files."""

import os
from collections import Counter
from pathlib import Path

from ledger import layout
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.storage.files import run_files
from ledger.storage.files.reading import read_regular
from ledger.text.encoding import digest

# Hold a run, in a replay, to what its units were taken from. Most runs have nothing of the kind, and load nothing.


def check_origin(root: Path, ledger: Path, whole: Run) -> list[str]:
    """Notes for a replay, on where its units come from. Raises Mismatch."""
    run = next(iter(whole.members()), None)  # The cells of a study share their units.
    if not isinstance(run, Swarm):
        return []
    if run.origin:
        from ledger.storage.inputs.follow_up import check_earlier

        return check_earlier(root, ledger, whole, run, run.origin)
    if run.items or run.people:
        from ledger.storage.inputs.tables import check_table

        return check_table(root, run)
    return []


# Hold the tally files that are at hand to the ones on record.


def first_altered(root: Path, run: Run, checked: Counter[str], notes: list[str]) -> tuple[str, str] | None:
    """Its path and its problem. One that a killed command was about to replace may be behind."""
    swarms = (member for member in (run.members() if run.parts() else [run]) if isinstance(member, Swarm))
    return next(filter(None, (_first_altered(root, swarm, checked, notes) for swarm in swarms)), None)


def _first_altered(root: Path, run: Swarm, checked: Counter[str], notes: list[str]) -> tuple[str, str] | None:
    behind = run_files.due(root, run.id)
    usual = [layout.in_tree(run.id, name) for name in ("tally.json", "tally.md")]
    for path in dict.fromkeys([*run.tally_paths, *usual]):
        if path not in run.files:
            if os.path.lexists(root / path):
                problem = "no tally on record gave it: it was put there, or the log was cut"
                return (path, f"{problem}; move it away and replay again")
            continue
        try:  # One look only: a command that has committed may be writing the file this instant.
            found = digest(read_regular(root / path, 1 << 30))
        except (FileNotFoundError, NotADirectoryError):
            notes.append(f"{path} is absent, so it was not compared; swarm rebuild writes it again.")
            continue
        except OSError:
            found = None
        if found == digest(run.blob(run.files[path])):
            checked["files"] += 1
        elif path in behind and found in run.file_versions[path]:
            notes.append(f"{path} is an earlier tally: its command did not finish. The next one that writes mends it.")
        else:
            return (path, f"it is not the file on record; restore it with: swarm rebuild {run.id}")
    return None
