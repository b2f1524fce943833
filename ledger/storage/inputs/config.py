"""The project's own settings and chains."""

import os
import posixpath
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.contracts.definitions.chain import CHAIN_FILE, Recipe, parse_chains
from ledger.contracts.definitions.options import OPTIONS_FILE, RunOptions, parse_run_options
from ledger.contracts.definitions.settings import CONFIG, Settings, parse_settings
from ledger.contracts.inspection import repeated_keys
from ledger.contracts.shape import Source, document, grouped
from ledger.contracts.tables.selection import QUOTE_PATTERN
from ledger.core.swarm.draft import Options
from ledger.errors import InputError, SwarmError
from ledger.storage.files.paths import PathLike, input_path
from ledger.storage.files.reading import packaged, read_input, read_source


def read_settings(root: Path) -> Settings:
    """Those that a new run gets. Where the project lists signers, its budget is no more than they agreed to."""
    settings = written_settings(root)
    if not os.path.lexists(root / layout.SIGNERS):
        return settings
    from ledger.storage.ledger.signatures import agreed_budgets, read_signers  # It imports this module.

    if (signers := read_signers(root)) is None:
        return settings
    return replace(settings, budget=min(settings.budget, agreed_budgets(root, signers)(None)))


def why_budget_is_lower(root: Path) -> str:
    """To follow a refusal, where the signers' budget is below the configuration's. Otherwise it is empty."""
    with suppress(SwarmError):
        if (agreed := read_settings(root).budget) < (written := written_settings(root).budget):
            return (
                f" This project lists signers, so {CONFIG} cannot raise its budget from {agreed} to {written}. "
                f"For that, a signer writes the line '# budget: {written}' in {layout.SIGNERS}."
            )
    return ""


def written_settings(root: Path) -> Settings:
    if not os.path.lexists(root / CONFIG):
        return Settings()
    problems: list[str] = []
    settings = parse_settings(read_input(root, "Configuration", CONFIG), problems)
    if problems:
        raise InputError(*problems)
    return settings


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


# A folder that holds a run's files and its options, as `swarm new` writes it.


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
