"""`chains`: the chains that a project can run."""

from msgspec import Struct

from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import read_chains


class ListedChain(Struct, frozen=True):
    name: str
    description: str
    steps: tuple[str, ...]
    gates: tuple[str, ...]


class Chains(Result, frozen=True, kw_only=True):
    source: str
    chains: tuple[ListedChain, ...]


def chains(*, file: PathLike | None = None, directory: PathLike = ".") -> Chains:
    """The chains of `file`, or else of the project's chain file, or else the packaged ones."""
    source, recipes = read_chains(project_root(directory), file)
    listed = (
        ListedChain(name, r.description, tuple(s.role for s in r.steps), tuple(s.gate for s in r.steps if s.gate))
        for name, r in recipes.items()
    )
    return Chains(status="listed", source=source.path, chains=tuple(listed))
