"""A folder that holds a run's files and its options, as `swarm new` writes it."""

import os
import posixpath
from pathlib import Path

from ledger.contracts.run_options import OPTIONS_FILE, RunOptions, parse_run_options
from ledger.contracts.shape import document
from ledger.contracts.slips import repeated_keys
from ledger.contracts.taken import QUOTE_PATTERN
from ledger.core.swarm.draft import Options
from ledger.errors import InputError, SwarmError
from ledger.storage.paths import PathLike, input_path
from ledger.storage.reading import read_source

_MOST_BYTES = 1 << 20


def names_folder(root: Path, given: PathLike) -> bool:
    """Whether it is meant as a folder and not as a run, whose id holds no slash."""
    text = os.fspath(given)
    return "/" in text or "\\" in text or os.path.lexists(root / text / OPTIONS_FILE)


def read_run_options(root: Path, given: PathLike) -> RunOptions:
    """`given` is the folder, or the file in it."""
    path = input_path(root, "The run's folder", given)
    if posixpath.basename(path) != OPTIONS_FILE:
        path = posixpath.join(path, OPTIONS_FILE)
    if not os.path.lexists(root / path):
        stray = os.path.isfile(root / posixpath.dirname(path)) and not path.endswith(f".json/{OPTIONS_FILE}")
        advice = "Name a folder that `swarm new` wrote, or give --definition FILE."
        raise SwarmError(f"There is no {path}. {advice}" + (f" {QUOTE_PATTERN}" if stray else ""))
    problems: list[str] = []
    source = read_source(root, "Options", path, _MOST_BYTES)
    options = parse_run_options(document(source, problems))
    if problems := problems or repeated_keys(source, "Keep the one that you mean."):
        raise InputError(*problems)
    return options


def inputs_of(options: RunOptions) -> Options:
    return Options(**{name: getattr(options, name) for name in Options.__struct_fields__ if hasattr(options, name)})
