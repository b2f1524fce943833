"""The project's own settings and chains."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger import layout
from ledger.contracts.chain import CHAIN_FILE, Recipe, parse_chains
from ledger.contracts.problems import grouped
from ledger.contracts.settings import CONFIG, Settings, parse_settings
from ledger.contracts.shape import Source
from ledger.errors import InputError, SwarmError
from ledger.storage.paths import PathLike
from ledger.storage.reading import packaged, read_input


def read_settings(root: Path) -> Settings:
    """Those that a new run gets. Where the project lists signers, its budget is no more than they agreed to."""
    settings = written_settings(root)
    if not os.path.lexists(root / layout.SIGNERS):
        return settings
    from ledger.storage.signatures import agreed_budgets, read_signers  # It imports this module.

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
