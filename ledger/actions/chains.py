"""`chains`: the chains that a project can run."""

import os
from pathlib import Path

from msgspec import Struct

from ledger.contracts.chain import CHAIN_FILE, Recipe, parse_chains
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.result import Result
from ledger.storage.paths import PathLike, project_root
from ledger.storage.reading import packaged, read_input

PACKAGED = "(packaged)"


class ListedChain(Struct, frozen=True):
    name: str
    description: str
    steps: tuple[str, ...]
    gates: tuple[str, ...]


class Chains(Result, frozen=True, kw_only=True):
    source: str
    chains: tuple[ListedChain, ...]


def read_chains(root: Path, file: PathLike | None) -> tuple[Source, dict[str, Recipe]]:
    if file or os.path.lexists(root / CHAIN_FILE):
        source = read_input(root, "Chain file", file or CHAIN_FILE)
    else:
        source = Source("Chain file", PACKAGED, packaged("data/chains.json"))
    problems: list[str] = []
    recipes = parse_chains(source, problems)
    if problems:
        raise InputError(*problems)
    return source, recipes


def chains(*, file: PathLike | None = None, directory: PathLike = ".") -> Chains:
    source, recipes = read_chains(project_root(directory), file)
    listed = (
        ListedChain(name, r.description, tuple(s.role for s in r.steps), tuple(s.gate for s in r.steps if s.gate))
        for name, r in recipes.items()
    )
    return Chains(status="listed", source=source.path, chains=tuple(listed))
