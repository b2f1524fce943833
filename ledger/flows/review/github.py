"""GitHub, through `gh`: issues come from it, and pull requests go to it."""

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
from ledger.flows.review import git
from ledger.methods.issues import TRACKED
from ledger.text.encoding import as_printed, encode
from ledger.text.escaping import line

_ADDRESS = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([\w.-]+)(?::[0-9]+)?[:/]/?([\w.-]+)/([\w.-]+?)(?:\.git)?/?")


class _Tracked(Struct):
    title: str
    body: str


class Target(Struct, frozen=True):
    """Where a pull request goes."""

    gh: str
    push_to: str
    options: tuple[str, ...]


def _gh(what: str) -> str:
    if (gh := shutil.which("gh")) is None:
        raise SwarmError(f"{what} needs gh, GitHub's command line, and it was not found. Install it.")
    return gh


def read_issue(root: Path, name: str) -> Source:
    """`gh:12` as a Markdown file: its title and its text, without the comments."""
    if (number := TRACKED.fullmatch(name)) is None:
        raise SwarmError(f'"{name}" names no issue. Give its number in this repository, such as gh:12.')
    printed = git.output([_gh(name), "issue", "view", number[1], "--json", "title,body"], root, NO_COLOR="1")
    try:
        issue = msgspec.json.decode(printed, type=_Tracked)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise SwarmError(f"gh gave no title and body for {name} ({error}). Try: gh issue view {number[1]}") from None
    if len(data := encode(f"# {' '.join(issue.title.split())}\n\n{issue.body}\n")) > limits.ISSUE_BYTES:
        raise SwarmError(f"Issue exceeds {limits.ISSUE_BYTES} bytes: {name}. Split it.")
    return Source("Issue", name, data)


def _repository(root: Path, remote: str) -> tuple[str, str]:
    """As `gh --repo` takes it, and its owner."""
    typed = git.answer(root, "config", f"remote.{remote}.url") or ""
    if not (found := _ADDRESS.fullmatch(typed) or _ADDRESS.fullmatch(git.git(root, "remote", "get-url", remote))):
        return typed, remote
    host, owner, name = found.groups()
    elsewhere = "." in host and "github.com" not in host  # And no alias from ~/.ssh/config.
    return (f"{host}/" if elsewhere else "") + f"{owner}/{name}", owner


def target(root: Path, review: ev.ReviewCreated, branch: str) -> Target:
    """Raises why no pull request can be opened."""
    base, gh = review.base, _gh("--pr")
    remotes, (first, _, rest) = git.git(root, "remote").split(), base.partition("/")
    if git.tip(root, base):
        remote, into = git.answer(root, "config", f"branch.{base}.remote") or "origin", base
    elif first in remotes and rest:
        remote, into = first, rest
    else:
        raise SwarmError(f'--pr needs a branch to merge into, and the base "{base}" is not one. Give --base BRANCH.')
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
    (repository, _), (fork, owner) = _repository(root, remote), _repository(root, push_to)
    head = branch if fork == repository else f"{owner}:{branch}"
    which = [f"--repo={repository}"] if len(remotes) > 1 else []  # Of several, gh would choose by their names.
    return Target(gh, push_to, (f"--base={into}", f"--head={head}", *which))


def send_pull_request(root: Path, review: ev.ReviewCreated, case: IssueState, text: bytes) -> str:
    """Its address. After a retry, the one that is open already is brought up to date."""
    to = target(root, review, case.branch)
    git.git(root, "push", "--quiet", "--", to.push_to, f"{case.commit}:refs/heads/{case.branch}")
    if case.pull_request:
        git.output([to.gh, "pr", "edit", "--body-file=-", "--", case.pull_request], root, text)
        return case.pull_request
    options = [*to.options, f"--title={line(case.issue.title)}", "--body-file=-"]
    return as_printed(git.output([to.gh, "pr", "create", *options], root, text)).strip()
