"""A review in repositories as people have them: hooks, submodules, sparse checkouts, signing, forks."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.keys import Key
from tests.support.project import REPOSITORY, Project
from tests.support.reviews import BRANCH, GOOD, WRITES, commit_files, hook, review, team, worktrees
from tests.support.scripted import assert_whole, git, issue

LEAVES = f"write('calc.py', {GOOD!r}); print('Done')"
TRIES = "write('calc.py', 'x'); subprocess.run('git commit -qam Work', shell=True); print('Done')"


def test_hooks_in_an_ignored_folder_run_for_the_coder_and_a_refusal_is_named_and_quoted(repo, agent):
    hook(repo, "pre-commit", 'sh -e "$(dirname "$0")/../pre-commit"', ".husky/_")
    repo.write(".husky/_/.gitignore", "*")
    commit_files(repo, {".husky/pre-commit": "node_modules/.bin/lint\n"})
    git(repo.root, "config", "core.hooksPath", ".husky/_")
    reviewed, found = review(repo, team(agent, coder=TRIES))
    assert found["outcome"] == "failed" and found["reason"].startswith("the pre-commit hook refused")
    assert "node_modules/.bin/lint" in found["reason"] and worktrees(repo) == []
    assert git(repo.root, "show", f"{found['setAside'][0]}:calc.py") == "x"
    assert_whole(repo, reviewed["run"])

    hook(repo, "lint", "true", "node_modules/.bin")
    commit_files(repo, {".gitignore": "node_modules/\n"})
    _, found = review(repo, f"{team(agent, coder=TRIES)} --copy node_modules")
    assert (found["outcome"], [file["path"] for file in found["files"]]) == ("approved", ["calc.py"])


def test_hooks_that_cannot_be_brought_along_are_said_to_be_skipped(repo, agent):
    hook(repo, "pre-commit", "exit 1", "myhooks")
    git(repo.root, "config", "core.hooksPath", "myhooks")
    reviewed, found = review(repo, team(agent))
    assert "Your hooks in myhooks" in reviewed["warnings"][0] and len(found["files"]) == 1


def test_a_hook_that_rewrites_and_refuses_leaves_no_worktree(repo, agent):
    hook(repo, "commit-msg", "echo tidy > calc.py; echo Reformatted; exit 1")
    _, found = review(repo, team(agent, coder=LEAVES))
    assert "the commit-msg hook" in found["reason"] and "Reformatted" in found["reason"] and worktrees(repo) == []


@pytest.mark.parametrize("options", ["", "--gate true"])
def test_a_failing_post_checkout_hook_is_named_and_leaves_no_worktree(repo, agent, options):
    hook(repo, "post-checkout", "echo 'git-lfs was not found'; exit 2")
    reviewed, _ = review(repo, f"{team(agent)} {options}")
    said = reviewed["message"] + "".join(reviewed["warnings"])
    assert "your post-checkout hook failed in a fresh checkout: git-lfs was not found" in said
    assert agent.starts() == worktrees(repo) == []
    hook(repo, "post-checkout", "true")
    assert review(repo, f"{team(agent)} {options}")[0]["status"] == "approved"


@pytest.fixture
def with_submodules(repo, tmp_path):
    """vendor/lib, which has the submodule inner."""
    Path(tmp_path / "no-gitconfig").write_text(
        '[user]\nname=T\nemail=t@example.invalid\n[protocol "file"]\nallow=always\n'
    )
    for name in ("inner", "lib"):
        git(tmp_path, "init", "-q", name)
        repo.write(tmp_path / name / f"{name}.txt", name)
        if name == "lib":
            git(tmp_path / name, "submodule", "add", "-q", tmp_path / "inner")
        git(tmp_path / name, "add", "-A")
        git(tmp_path / name, "commit", "-qm", "Start")
    git(repo.root, "submodule", "add", "-q", tmp_path / "lib", "vendor/lib")
    git(repo.root, "submodule", "update", "-q", "--init", "--recursive")
    git(repo.root, "commit", "-qm", "Vendor")
    return repo


@pytest.mark.parametrize("source", ["the checkout", "its address"])
def test_submodules_are_whole_in_every_worktree(with_submodules, agent, tmp_path, source):
    repo, reads = with_submodules, "Path('vendor/lib/inner/inner.txt').read_text()"
    if source == "the checkout":
        (tmp_path / "lib").rename(tmp_path / "offline")
    else:
        git(repo.root, "submodule", "deinit", "-q", "--all")
    before = (repo.root / ".git/config").read_text(), git(repo.root, "submodule", "status", "--recursive")
    options = team(agent, coder=f"{reads}; {WRITES}", reviewer=f"{reads}; verdict()")
    reviewed, found = review(repo, f"{options} --gate 'test -f vendor/lib/inner/inner.txt'")
    assert (found["outcome"], len(found["files"]), reviewed["warnings"], worktrees(repo)) == ("approved", 1, [], [])
    assert ((repo.root / ".git/config").read_text(), git(repo.root, "submodule", "status", "--recursive")) == before


@pytest.mark.parametrize("commits", ["", "; sh('git -C vendor/lib commit -qam Mine')"])
def test_work_inside_a_submodule_is_never_thrown_away(with_submodules, agent, commits):
    coder = f"write('vendor/lib/lib.txt', 'precious'){commits}; {WRITES}"
    reviewed, _ = review(with_submodules, team(agent, coder=coder))
    assert Path(agent.starts()[0]["cwd"], "vendor/lib/lib.txt").read_text() == "precious"
    assert "was kept" in reviewed["warnings"][0]
    assert any("vendor/lib is empty" in warning for warning in reviewed["warnings"]) == bool(commits)


@pytest.mark.parametrize("how", [["--cone"], ["--cone", "--sparse-index"], ["--no-cone"]])
def test_a_sparse_checkout_gives_whole_worktrees_and_stays_sparse(repo, agent, how):
    commit_files(repo, {"near/a": "a", "far/b": "b"})
    git(repo.root, "sparse-checkout", "set", *how, "near", *(["/*.md"] if "--no-cone" in how else []))
    coder = "commit('far/new', Path('far/b').read_text()); write('far/loose', ''); print('Done')"
    _, found = review(repo, f"{team(agent, coder=coder)} --gate 'test -f far/b' --gate 'test -f far/b'")
    assert (found["outcome"], [file["path"] for file in found["files"]]) == ("approved", ["far/loose", "far/new"])
    assert not (repo.root / "far").exists() and git(repo.root, "config", "core.sparseCheckout") == "true"


def test_leftovers_are_committed_and_signed_as_the_users_git_would(repo, agent, tmp_path):
    key = Key(tmp_path, "test")
    signers = repo.write(tmp_path / "signers", key.line())
    settings = {"gpg.format": "ssh", "user.signingKey": key.private, "gpg.ssh.allowedSignersFile": signers}
    for name, value in (settings | {"commit.gpgsign": "true"}).items():
        git(repo.root, "config", name, value)
    review(repo, team(agent, coder=LEAVES))
    assert git(repo.root, "log", "-1", "--format=%G? %ae %ce", BRANCH) == "G test@example.invalid test@example.invalid"

    git(repo.root, "branch", "-D", BRANCH)
    key.private.unlink()
    assert review(repo, team(agent, coder=LEAVES))[1]["reason"].startswith("git refused to commit")


def test_leftovers_are_committed_even_where_git_knows_no_user(repo, agent):
    git(repo.root, "config", "--remove-section", "user")
    git(repo.root, "config", "user.useConfigOnly", "true")
    review(repo, team(agent, coder=LEAVES))
    assert git(repo.root, "log", "-1", "--format=%ae", BRANCH) == "swarm@localhost"


@pytest.mark.parametrize("name", ["fix", f"{BRANCH}/old"])
def test_a_branch_in_the_way_is_named(repo, agent, name):
    git(repo.root, "branch", name)
    assert f"git branch -m {name} NAME" in repo.swarm(f"review 12-mean.md {team(agent)}").err
    assert repo.ok("runs")["runs"] == []


@pytest.mark.parametrize("base", ["", "--base main"])
def test_tags_named_like_the_branches_change_nothing(repo, agent, github, base):
    git(repo.root, "tag", "main"), git(repo.root, "tag", BRANCH)
    newer = commit_files(repo, {"newer": ""})
    git(repo.root, "push", "-q", "origin", "refs/heads/main")
    reviewed, found = review(repo, f"{team(agent)} --pr {base}")
    assert reviewed["status"] == "approved" and git(repo.root, "rev-parse", f"{found['commit']}~") == newer
    assert "--base=main\n" in (github / "gh.log").read_text()


@pytest.mark.parametrize("setting", ["remote.pushDefault", "branch.main.pushRemote"])
def test_the_branch_goes_to_the_fork_and_the_pull_request_to_upstream(repo, agent, github, setting):
    git(github, "init", "-q", "--bare", "fork.git")
    addresses = {"remote": "https://git.example.invalid/shop/app.git", "fork": "git@git.example.invalid:me/app.git"}
    for name, address in addresses.items():
        git(repo.root, "config", f"url.{github}/{name}.git.insteadOf", address)
    git(repo.root, "remote", "set-url", "origin", addresses["remote"])
    git(repo.root, "remote", "add", "mine", addresses["fork"])
    git(repo.root, "config", setting, "mine")
    _, found = review(repo, f"{team(agent)} --pr")
    assert git(github / "fork.git", "rev-parse", BRANCH) == found["commit"]
    assert git(github / "remote.git", "branch", "--list", BRANCH) == ""
    assert f"--head=me:{BRANCH}\n--repo=git.example.invalid/shop/app\n" in (github / "gh.log").read_text()


def test_the_users_diff_settings_do_not_change_what_is_listed(repo, agent):
    for name, value in (("diff.noprefix", "true"), ("diff.renames", "copies"), ("core.quotePath", "false")):
        git(repo.root, "config", name, value)
    coder = (
        "sh('git mv pitch.md \"a b.md\"; cp calc.py twin.py'); write('q\"é', ''); commit('calc.py', 'x'); print('Done')"
    )
    _, found = review(repo, team(agent, coder=coder))
    assert [(file["path"], file["change"], file["was"]) for file in found["files"]] == [
        ("a b.md", "renamed", "pitch.md"),
        ("calc.py", "modified", None),
        ('q"é', "added", None),
        ("twin.py", "added", None),
    ]


def test_git_ignores_what_a_run_writes_until_told_otherwise(repo):
    git(repo.root, "rm", "-q", ".gitignore")
    repo.panel(2)
    assert git(repo.root, "ls-files", "--others", "--exclude-standard") == ""
    repo.write(".bmad-plus/swarm/.gitignore", "")
    assert repo.panel(2) in git(repo.root, "ls-files", "--others", "--exclude-standard")


def test_a_commit_of_this_projects_own_history_is_reviewed_with_its_files_as_git_counts_them(agent, tmp_path):
    released = "c72f983"
    if subprocess.run(["git", "cat-file", "-e", released], cwd=REPOSITORY, check=False).returncode:
        pytest.skip(f"This checkout's history lacks the released commit {released}. Run: git fetch --unshallow")
    git(tmp_path, "clone", "-q", "--shared", "--no-checkout", REPOSITORY, "clone")
    git(tmp_path / "clone", "checkout", "-q", "--detach", released)
    repo = Project(tmp_path / "clone")
    repo.write("1.md", issue())
    options = f"--branch {released} --base {released}~40 --max-diff 16000000 --protect tests/golden/"
    gate = f"--gate '{sys.executable} -m compileall -q ledger/core'"
    reviewed, found = review(repo, f"{team(agent, option='--reviewer')} {options} {gate}", "1.md")
    counted = git(repo.root, "diff", "--numstat", "--find-renames", f"{released}~40", released).splitlines()
    assert len(found["files"]) == len(counted) > 20
    for file, (added, removed, _) in zip(found["files"], (row.split("\t") for row in counted), strict=True):
        assert added == "-" or (file["added"], file["removed"]) == (int(added), int(removed))
    guarded = git(repo.root, "diff", "--name-only", f"{released}~40", released, "--", "tests/golden").split()
    assert found["outcome"] == "blocked" and guarded[0] in found["reason"]
    assert_whole(repo, reviewed["run"])
