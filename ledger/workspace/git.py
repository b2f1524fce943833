"""Run git for reviews and gates. No command here changes the user's checkout, index or current branch."""

import os
import re
import subprocess
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from ledger import events as ev
from ledger import layout
from ledger.agents.programs import system
from ledger.core.approval import Origin, copies_commands, follows
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.methods.changes import sections
from ledger.storage.ledger.open_run import readable
from ledger.text.credentials import hide, scrub, secrets_in
from ledger.text.encoding import as_printed

# Inherited from a hook, these would turn our commands on the user's checkout.
LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
NOBODY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "swarm"), ("EMAIL", "swarm@localhost"))
}
_one_at_a_time = threading.RLock()
"""Git's own locks, on refs and on the list of worktrees, fail instead of waiting."""
_ASK_NOTHING = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "0"}


def _environment(added: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in LOCATING} | added


def call(
    argv: list[str], cwd: Path, stdin: bytes = b"", may_ask: bool = False, /, **added: str
) -> subprocess.CompletedProcess[bytes]:
    """Run a program in a process group of its own, so that Ctrl-C does not cut it off halfway.

    One that `may_ask`, as for a key's passphrase, stays in our group, since only that can read the terminal.
    """
    environment = _environment(added if may_ask else {"GIT_TERMINAL_PROMPT": "0", **added})
    try:
        with _one_at_a_time:
            return subprocess.run(
                argv,
                cwd=cwd,
                input=stdin,
                env=environment,
                capture_output=True,
                timeout=600,
                check=False,
                **({} if may_ask else system.OWN_GROUP),
            )
    except FileNotFoundError as error:
        raise SwarmError(f"{error.filename} was not found. Reviews and sync need git, and --pr needs gh.") from None
    except subprocess.TimeoutExpired:
        raise SwarmError(f"{' '.join(argv[:2])} did not end within 10 minutes, in {cwd}.") from None


def call_within(
    seconds: float, argv: list[str], cwd: Path, stdin: bytes, may_ask: bool
) -> subprocess.CompletedProcess[bytes] | None:
    """`call` for a command that reaches a remote. None if it ran out of time: it is then ended, with its ssh."""
    pipe, environment = subprocess.PIPE, _environment({} if may_ask else _ASK_NOTHING)
    group = {} if may_ask else system.OWN_GROUP
    with subprocess.Popen(argv, cwd=cwd, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, **group) as process:
        try:
            out, err = process.communicate(stdin, max(seconds, 0))
            return subprocess.CompletedProcess(argv, process.returncode, out, err)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.returncode is None:
                process.kill()
                process.wait()
                system.end_groups([] if may_ask else [process.pid])


def output(argv: list[str], cwd: Path, stdin: bytes = b"", may_ask: bool = False, /, **added: str) -> bytes:
    done = call(argv, cwd, stdin, may_ask, **added)
    if done.returncode:
        said = scrub(" ".join(as_printed(done.stderr).split()), secrets_in(os.environ))
        verb = next(word for word in argv[1:] if not word.startswith("-") and "=" not in word)
        raise SwarmError(f"{Path(argv[0]).stem} {verb} failed in {cwd}: {said or f'exit {done.returncode}'}")
    return done.stdout


def git(cwd: Path, *words: str, **added: str) -> str:
    return os.fsdecode(output(["git", *words], cwd, b"", **added)).removesuffix("\n")


def answer(cwd: Path, *words: str) -> str | None:
    """What a git command prints, or None if it fails. It is for questions whose answer may be no."""
    done = call(["git", *words], cwd)
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def commit_of(root: Path, name: str) -> str | None:
    return answer(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def _ref(root: Path, name: str) -> str | None:
    """What exactly this ref holds. `rev-parse` would also take a tag whose name is all of it."""
    return answer(root, "show-ref", "--verify", "--hash", "--", name)


def tip(root: Path, branch: str) -> str | None:
    return _ref(root, f"refs/heads/{branch}")


def resolve(root: Path, name: str) -> str | None:
    """The commit of a name. A branch, even a remote's, comes before a tag, though git would take the tag."""
    ref = re.split("[~^]", name)[0]
    held = (_ref(root, folder + ref) for folder in ("", "refs/heads/", "refs/remotes/"))
    return commit_of(root, next(filter(None, held), ref) + name.removeprefix(ref))


def current_tip(root: Path, review: ev.ReviewCreated, branch: str) -> str | None:
    """The commit that an issue's branch is at now. Only existing work may go by a name that is no branch."""
    return resolve(root, branch) if review.existing else tip(root, branch)


def current_branch(root: Path) -> str | None:
    return (answer(root, "symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/") or None


def is_checked_out(root: Path, branch: str) -> bool:
    return f"branch refs/heads/{branch}" in git(root, "worktree", "list", "--porcelain").split("\n")


def in_the_way(root: Path, branch: str) -> str | None:
    """A branch that keeps this one from being made: git cannot have both `fix` and `fix/issue-1`."""
    names = git(root, "for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{branch.partition('/')[0]}").split()
    return next((name for name in names if branch.startswith(f"{name}/") or name.startswith(f"{branch}/")), None)


def base_of(root: Path, given: str | None) -> tuple[str, str]:
    """The name that work starts from, by default the current branch, and its commit."""
    if answer(root, "rev-parse", "--is-inside-work-tree") != "true":
        said = " ".join(as_printed(call(["git", "rev-parse", "--git-dir"], root, LC_ALL="C").stderr).split())
        if said and "not a git repository (or any" not in said:  # Such as another user's, or a broken configuration.
            raise SwarmError(f"git will not read the repository at {root}: {said}")
        raise SwarmError(f"A review needs a git repository, and {root} is not in one. Run git init, and commit.")
    name = given or current_branch(root) or commit_of(root, "HEAD") or "HEAD"
    if (commit := resolve(root, name)) is None:
        raise SwarmError(f'The base "{name}" names no commit in {root}. Commit first, or give --base BRANCH.')
    return name, commit


def contains(root: Path, commit: str, earlier: str) -> bool:
    return answer(root, "merge-base", "--is-ancestor", earlier, commit) is not None


def stashes(root: Path) -> list[str]:
    return (answer(root, "stash", "list", "--format=%H") or "").split()


def delete_if_at(root: Path, branch: str, commit: str) -> None:
    if tip(root, branch) == commit:
        answer(root, "branch", "--quiet", "-D", branch)  # Git refuses if someone has it checked out.


def diff(root: Path, base: str, commit: str, hidden: Sequence[str] = ()) -> bytes:
    """The diff, always as text: one NUL or a line in .gitattributes would make git hide a source file as binary."""
    plain = ["--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules=none"]
    plain += ["--find-renames", "--submodule=short", "--src-prefix=a/", "--dst-prefix=b/"]
    whole = output(["git", "diff", *plain, f"{base}...{commit}", "--"], root)
    return b"".join(header + _unless_binary(mark + hide(body, hidden)) for header, mark, body in sections(whole))


def _unless_binary(body: bytes) -> bytes:
    if b"\0" not in body or (body.count(b"\0") + as_printed(body).count("\ufffd")) * 10 < len(body):
        return body
    return b"\nBinary content, %d bytes, is not shown.\n" % len(body)


def contents(printed: bytes, sizes: Iterable[tuple[str, int]]) -> dict[str, bytes]:
    """What `cat-file --batch` printed, by name. `sizes` are in the order in which the files were asked for."""
    found, end = {}, -1
    for name, size in sizes:
        start = printed.index(b"\n", end + 1) + 1
        found[name] = printed[start : (end := start + size)]
    return found


def merge_of(root: Path, first: str, second: str) -> tuple[str, tuple[str, ...] | None]:
    done = call(["git", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", first, second], root)
    if done.returncode not in (0, 1) or not done.stdout:
        raise SwarmError("The branches were not checked for conflicts: that needs git 2.38 or later.")
    tree, *files = os.fsdecode(done.stdout).split("\0")
    return tree, tuple(filter(None, files)) if done.returncode else None


def conflicts(root: Path, first: str, second: str) -> tuple[str, ...] | None:
    """The files in which merging the two would conflict; None if they merge. Needs git 2.38."""
    return merge_of(root, first, second)[1]


def identity(root: Path) -> dict[str, str]:
    """Variables under which we can commit: none where git knows who the user is."""
    return {} if answer(root, "var", "GIT_AUTHOR_IDENT") and answer(root, "var", "GIT_COMMITTER_IDENT") else NOBODY


def signs(root: Path) -> bool:
    return answer(root, "config", "--type=bool", "commit.gpgsign") == "true"


# Whether a run's ledger may be someone else's.


def _in_git(root: Path, run: str) -> Origin | None:
    """Whether git tracks the ledger, or once did. If git will not read the repository, it is taken to track it."""
    ledger = root / layout.ledger_file(run)
    if not any((folder / ".git").exists() for folder in ledger.parents):
        return None
    name = f":(icase){ledger.name}"
    try:
        listed = call(["git", "ls-files", "--", name], ledger.parent, LC_ALL="C")
        if listed.stdout or (listed.returncode != 0 and b"not a git repository" not in listed.stderr):
            return "is tracked by git"
        history = "--exclude=refs/stash", "--all", "--full-history"  # `git stash --all` takes our own ledgers too.
        return "was once tracked by git" if answer(ledger.parent, "rev-list", "-1", *history, "--", name) else None
    except SwarmError:
        return "is tracked by git"


def origin_of(root: Path, run: Run) -> Origin | None:
    """Why the ledger may be someone else's, if so. A run that `approve` copied from such a ledger may be too."""
    if run.foreign:
        return "was imported"
    if origin := _in_git(root, run.id):
        return origin
    if (refused := follows(run)) and copies_commands(run):
        earlier = readable(root, refused)
        if earlier is None or earlier.foreign or _in_git(root, refused):
            return "follows a run from elsewhere"
    return None
