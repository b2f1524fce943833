"""Drive `swarm review` and `swarm retry` with scripted agents, in a real repository."""

import os
import shlex
import shutil
import sys

from tests.support.scripted import git

BRANCH = "fix/issue-12"
GOOD = "def mean(xs):\n    return sum(xs) / len(xs)\n"
BUGGY = "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n"
TESTS = shlex.quote(f"{sys.executable} -c 'import calc; assert calc.mean([2, 4]) == 3'")
WRITES = f"commit('calc.py', {GOOD!r}); print('Files: calc.py')"
ADDS = "commit(f'{unit}.txt', f'{role} {attempt}'); print('Done')"

_GH = """#!/bin/sh
if [ "$1" = issue ]; then echo "$6" >> FOLDER/issues.log; cat "FOLDER/issue-$3.json" || exit 1; exit; fi
{ printf "%s\\n" "$@"; cat; } >> FOLDER/gh.log
echo https://example.invalid/pull/1
"""


def team(agent, coder=WRITES, reviewer="verdict()", patcher=WRITES, option="--coder"):
    scripts = {"coder": coder, "reviewer": reviewer, "patcher": patcher}
    return agent.does(f"exec({scripts!r}[role])", option)


def outcome_of(repo, line):
    """All of the JSON, and its first issue."""
    done = repo.swarm(f"{line} --json")
    assert "summary" in done.json, done.out
    held = done.json["undelivered"], done.json["moved"], (done.json["summary"]["together"] or {}).get("blocks")
    assert done.code == (done.json["status"] != "approved" or any(held))
    return done.json, done.json["summary"]["issues"][0]


def review(repo, options, issues="12-mean.md"):
    return outcome_of(repo, f"review {issues} {options}")


def retry(repo, agent, options=""):
    """With the script that the agent was last given."""
    return outcome_of(repo, f"retry latest {options} --command {shlex.quote(agent.command)}")


def forget_agents():
    """As in another clone, which has the ledger alone."""
    shutil.rmtree(f"{os.environ['XDG_STATE_HOME']}/swarm-ledger/agents")


def roles(agent):
    return [start["role"] for start in agent.starts()]


def worktrees(repo):
    return git(repo.root, "worktree", "list").splitlines()[1:]


def commit_files(repo, files):
    for name, text in files.items():
        repo.write(name, text)
    git(repo.root, "add", "-f", *files)
    git(repo.root, "commit", "-qm", "By hand")
    return git(repo.root, "rev-parse", "HEAD")


def commit_on(repo, branch, files):
    git(repo.root, "switch", "-q", *([] if git(repo.root, "branch", "--list", branch) else ["-c"]), branch)
    commit = commit_files(repo, files)
    git(repo.root, "switch", "-q", "main")
    return commit


def hook(repo, name, script, folder=".git/hooks"):
    repo.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def stand_in_for_github(repo, folder, monkeypatch):
    """A real remote, and a `gh` that prints FOLDER/issue-N.json, or notes its arguments and its input."""
    git(folder, "init", "-q", "--bare", "remote.git")
    git(repo.root, "remote", "add", "origin", str(folder / "remote.git"))
    git(repo.root, "push", "-q", "origin", "main")
    repo.write(folder / "bin/gh", _GH.replace("FOLDER", str(folder))).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return folder
