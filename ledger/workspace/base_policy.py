"""The policy and the signers as a base has them committed, where no branch and no working tree can change them."""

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


def policy_of(root: Path, name: str, commit: str) -> BasePolicy:
    """The project's own in that commit, or else the nearest above it. `name` is what the user calls the commit."""
    own = PurePosixPath(git.git(root, "rev-parse", "--show-prefix"))
    folders = ["".join(f"{part}/" for part in folder.parts) for folder in (own, *own.parents)]
    found = ((folder, _committed(root, name, commit, folder + layout.POLICY, LABEL)) for folder in folders)
    folder, policy = next((pair for pair in found if pair[1]), (folders[0], None))
    signers = _committed(root, name, commit, folder + layout.SIGNERS, "The list of signers")
    return BasePolicy(parse_policy(policy) if policy else Policy(), folder, parse_signers(signers) if signers else None)
