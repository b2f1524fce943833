"""Read the files that configure a call: the project's chains, and the `options.json` in a run's folder."""

import os
import posixpath
from pathlib import Path
from typing import Any

from ledger.contracts.definitions.chain import CHAIN_FILE, Recipe, parse_chains
from ledger.contracts.definitions.options import OPTIONS_FILE, parse_options_file
from ledger.contracts.inspection import repeated_keys
from ledger.contracts.shape import Source, document, grouped
from ledger.contracts.tables.selection import QUOTE_PATTERN
from ledger.errors import InputError, SwarmError
from ledger.storage.files.paths import PathLike, input_path
from ledger.storage.files.reading import packaged, read_input, read_source

_MOST_BYTES = 1 << 20


def read_chains(root: Path, file: PathLike | None) -> tuple[Source, dict[str, Recipe]]:
    if file or os.path.lexists(root / CHAIN_FILE):
        source = read_input(root, "Chain file", file or CHAIN_FILE)
    else:
        source = Source("Chain file", "(packaged)", packaged("data/chains.json"))
    problems: list[str] = []
    recipes = parse_chains(source, problems)
    if problems:
        raise InputError(*grouped(problems))
    return source, recipes


def names_folder(root: Path, given: PathLike) -> bool:
    """Whether it is meant as a folder and not as a run, whose id holds no slash."""
    text = os.fspath(given)
    return "/" in text or "\\" in text or os.path.lexists(root / text / OPTIONS_FILE)


def read_run_options(root: Path, given: PathLike) -> dict[str, Any]:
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
    options = parse_options_file(document(source, problems))
    if problems := problems or repeated_keys(source, "Keep the one that you mean."):
        raise InputError(*problems)
    return options
