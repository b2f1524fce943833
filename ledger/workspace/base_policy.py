"""The policy and the signers as a base has them committed, where no branch and no working tree can change them."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from msgspec import Struct

from ledger import layout
from ledger.contracts.definitions.policy import LABEL, MOST_BYTES, Policy, parse_policy
from ledger.contracts.shape import Source
from ledger.core.review.state import patterns
from ledger.core.signatures import SignerList, parse_signers
from ledger.errors import SwarmError
from ledger.workspace import git, trees


class BasePolicy(Struct, frozen=True):
    policy: Policy = Policy()
    folder: str = ""
    """The one that holds its `.swarm`, from the top of the repository, with a final `/`."""
    signers: SignerList | None = None

    @property
    def path(self) -> str:
        return self.folder + layout.POLICY

    @property
    def protect(self) -> tuple[str, ...]:
        """A policy that binds reviews protects itself and the signers, or one approval could lift it for good."""
        return (*self.policy.protect, f"/{layout.POLICY}", f"/{layout.SIGNERS}") if self.policy.binds_reviews else ()

    def protects(self, path: str) -> bool:
        within = bool(self.protect) and path.startswith(self.folder)
        return within and patterns(self.protect).match_file(path.removeprefix(self.folder))


def _committed(root: Path, name: str, commit: str, path: str, label: str) -> Source | None:
    listed = git.git(root, "--literal-pathspecs", "ls-tree", "--full-tree", commit, "--", path).split()
    if not listed:
        return None
    data = trees.small_files(root, [listed[2]], MOST_BYTES).get(listed[2])
    if data is None or not listed[0].startswith("100"):
        raise SwarmError(f"{label}, {name}:{path}, must be a plain file of at most {MOST_BYTES >> 20} MB, not a link.")
    return Source(label, f"{name}:{path}", data)


def _folders_from(folder: PurePosixPath) -> list[str]:
    return ["".join(f"{part}/" for part in one.parts) for one in (folder, *folder.parents)]


def _nearest(root: Path, name: str, commit: str, folders: list[str]) -> BasePolicy:
    found = ((folder, _committed(root, name, commit, folder + layout.POLICY, LABEL)) for folder in folders)
    folder, policy = next((pair for pair in found if pair[1]), (folders[0], None))
    signers = _committed(root, name, commit, folder + layout.SIGNERS, "The list of signers")
    return BasePolicy(parse_policy(policy) if policy else Policy(), folder, parse_signers(signers) if signers else None)


def policy_of(root: Path, name: str, commit: str) -> BasePolicy:
    """The project's own in that commit, or else the nearest above it. `name` is what the user calls the commit."""
    return _nearest(root, name, commit, _folders_from(PurePosixPath(git.git(root, "rev-parse", "--show-prefix"))))


def policy_folders(root: Path, commit: str) -> set[str]:
    """Every folder that has a policy in that commit."""
    paths = git.git(root, "ls-tree", "-r", "--full-tree", "--name-only", "-z", commit).split("\0")
    return {path.removesuffix(layout.POLICY) for path in paths if f"/{path}".endswith(f"/{layout.POLICY}")}


def governing(folders: set[str], paths: Iterable[str]) -> list[str]:
    """Of those folders, the nearest above each path."""
    above = (folders.intersection(_folders_from(PurePosixPath(path).parent)) for path in paths)
    return sorted({max(found, key=len) for found in above if found})


def policy_in(root: Path, name: str, commit: str, folder: str) -> BasePolicy:
    return _nearest(root, name, commit, [folder])
