"""GitHub, through `gh`: issues come from it, and pull requests go to it."""

import os
import re
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.contracts import limits
from ledger.contracts.shape import Source
from ledger.core.review.state import IssueState
from ledger.errors import SwarmError
from ledger.methods.issues import TRACKED
from ledger.text.encoding import as_printed, encode
from ledger.workspace import git

_ADDRESS = re.compile(r"(?:([\w+]+)://)?(?:[^@/]+@)?(\w[\w.-]*)(?::[0-9]+)?[:/]/?([\w.-]+)/([\w.-]+?)(?:\.git)?/?")


class _Tracked(Struct):
    title: str
    body: str


class PullRequestTarget(Struct, frozen=True):
    """Where a pull request goes."""

    gh: str
    home: str
    """The remote on which the base lives."""
    push_to: str
    options: tuple[str, ...]


def _gh(what: str) -> str:
    if (gh := shutil.which("gh")) is None:
        raise SwarmError(f"{what} needs gh, GitHub's command line, and it was not found. Install it.")
    return gh


def _host(root: Path, host: str, scheme: str | None) -> str:
    """The real host behind an address, which may be an alias in ~/.ssh/config. `ssh -G` only prints its settings."""
    if "ssh" in (scheme or "ssh") and (ssh := shutil.which("ssh")):
        named = re.search(r"(?m)^hostname (\S+)", as_printed(git.call([ssh, "-G", host], root).stdout))
        host = named[1] if named else host
    return "github.com" if re.fullmatch(r"(?:ssh\.|www\.)?github\.com(?:[-_][\w-]+)?", host.lower()) else host.lower()


def _repository(root: Path, remote: str, *, pushing: bool = False) -> str | None:
    """A remote as HOST/OWNER/NAME, or None. The host is included, or gh would take it from GH_HOST."""
    typed = (pushing and git.answer(root, "config", f"remote.{remote}.pushurl")) or git.answer(
        root, "config", f"remote.{remote}.url"
    )
    used = git.answer(root, "remote", "get-url", *["--push"] * pushing, "--", remote)
    for address in (used, typed):  # url.*.insteadOf may spell a short name out, or lead to a local mirror.
        if found := _ADDRESS.fullmatch(address or ""):
            scheme, host, owner, name = found.groups()
            return f"{_host(root, host, scheme)}/{owner}/{name}"
    return None


def _home_of(root: Path, base: str) -> tuple[str, str] | None:
    """The remote on which the base lives, and its name there. None if it is no branch."""
    first, _, rest = base.removeprefix("refs/remotes/").partition("/")
    if git.tip(root, branch := base.removeprefix("refs/heads/")):
        return git.answer(root, "config", f"branch.{branch}.remote") or "origin", branch
    return (first, rest) if rest and first in git.git(root, "remote").split() else None


def _choice_of_gh(root: Path) -> str | None:
    """The repository that a bare `gh issue view` reads, as OWNER/NAME or with its host."""
    remotes = git.git(root, "remote").split()
    ordered = [*(name for name in ("upstream", "github", "origin") if name in remotes), *remotes]
    defaults = ((name, git.answer(root, "config", f"remote.{name}.gh-resolved")) for name in ordered)
    remote, default = next((pair for pair in defaults if pair[1]), (ordered[0], "base"))
    return os.environ.get("GH_REPO") or (_repository(root, remote) if default == "base" else default)


def _issues_of(root: Path, name: str, given: str | None) -> list[str]:
    """The option of gh that reads issues from the base's repository, which is where the pull request goes."""
    base = git.base_of(root, given)[0]
    remote, branch = _home_of(root, base) or ("origin", "BRANCH")
    if (repository := _repository(root, remote)) is None:
        return []
    other = None if base.removeprefix("refs/remotes/") == f"{remote}/{branch}" else _choice_of_gh(root)
    if other and not f"/{repository}".lower().endswith(f"/{other}".lower()):
        raise SwarmError(
            f"{name} could be an issue of {repository}, where {base} lives, or of {other}, which gh reads here. "
            f"Name the base with its remote, as in --base {remote}/{branch}: the issue is read from that one."
        )
    return [f"--repo={repository}"]


def read_issue(root: Path, name: str, base: str | None) -> Source:
    """`gh:12` as a Markdown file: its title and its text, without the comments."""
    if (number := TRACKED.fullmatch(name)) is None:
        raise SwarmError(f'"{name}" names no issue. Give its number in this repository, such as gh:12.')
    argv = [_gh(name), "issue", "view", number[1], "--json", "title,body", *_issues_of(root, name, base)]
    printed = git.output(argv, root, NO_COLOR="1")
    try:
        issue = msgspec.json.decode(printed, type=_Tracked)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise SwarmError(f"gh gave no title and body for {name} ({error}). Try: gh issue view {number[1]}") from None
    if len(data := encode(f"# {' '.join(issue.title.split())}\n\n{issue.body}\n")) > limits.ISSUE_BYTES:
        raise SwarmError(f"Issue exceeds {limits.ISSUE_BYTES} bytes: {name}. Split it.")
    return Source("Issue", name, data)


def target(root: Path, review: ev.ReviewCreated, branch: str) -> PullRequestTarget:
    """Where the branch's pull request goes. Raises SwarmError if none can be opened."""
    base, gh = review.base, _gh("--pr")
    if (home := _home_of(root, base)) is None:
        raise SwarmError(f'--pr needs a branch to merge into, and the base "{base}" is not one. Give --base BRANCH.')
    remotes, (remote, into) = git.git(root, "remote").split(), home
    if review.existing and not git.tip(root, branch):
        raise SwarmError(
            f'--pr needs a branch of yours to push, and "{branch}" is not one. '
            f"Make one with git branch NAME {branch}, and give --branch NAME."
        )
    settings = f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"
    chosen = (git.answer(root, "config", name) for name in (*settings, f"branch.{base}.pushRemote"))
    push_to = next((name for name in chosen if name and name != "."), remote)
    for name in (remote, push_to):
        if name not in remotes:
            raise SwarmError(f'--pr needs the git remote "{name}". Add it with: git remote add {name} URL')
    if not git.contains(root, f"refs/remotes/{remote}/{into}", review.base_commit):
        raise SwarmError(
            f"--pr would publish commits of {base} that {remote}/{into} lacks, and that no reviewer sees. "
            f"Push {base} first, or give --base {remote}/{into}."
        )
    repository, fork = _repository(root, remote), _repository(root, push_to, pushing=True)
    head = f"{fork.split('/')[1]}:{branch}" if fork and fork.lower() != (repository or "").lower() else branch
    which = [f"--repo={repository}"] if repository else []  # Else gh would go by GH_REPO, or by the remotes' names.
    return PullRequestTarget(gh, remote, push_to, (f"--base={into}", f"--head={head}", *which))


def push_branch(root: Path, to: PullRequestTarget, case: IssueState) -> None:
    only = ["--no-follow-tags", "--recurse-submodules=no"]  # Neither was reviewed, or searched for secrets.
    argv = ["git", "push", "--quiet", *only, "--", to.push_to, f"{case.commit}:refs/heads/{case.branch}"]
    try:
        git.output(argv, root, b"", True)
    except SwarmError as error:
        if "(non-fast-forward)" not in str(error):
            raise
        raise SwarmError(
            f"{to.push_to} has commits on {case.branch} that the reviewed one lacks, so nothing was sent. If you "
            f"rebased or amended them, run: git push --force-with-lease {to.push_to} {case.branch}. "
            "Then give the same swarm review command."
        ) from None


def send_pull_request(root: Path, review: ev.ReviewCreated, case: IssueState, title: str, text: bytes) -> str:
    """Open the issue's pull request, or update the one that is open already. Returns its address."""
    to, address = target(root, review, case.branch), case.pull_request
    if not address:
        options = [*to.options, f"--title={title}", "--body-file=-"]
        try:
            return as_printed(git.output([to.gh, "pr", "create", *options], root, text)).strip()
        except SwarmError as error:
            if (
                existing := re.search(r"a pull request for branch .* already exists: (https?://\S+)", str(error))
            ) is None:
                raise
            address = existing[1]
    git.output([to.gh, "pr", "edit", "--body-file=-", "--", address], root, text)
    return address
