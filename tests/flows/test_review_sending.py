"""What leaves a review: to which repository, and never with a secret that was detected."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.storage.files.paths import own_folder
from ledger.workspace.secrets import without_folders
from tests.flows.test_review_preparing import everything
from tests.flows.test_review_together import issues
from tests.support.mock_endpoint import MockEndpoint
from tests.support.project import SWARM
from tests.support.reviews import ADDS, BRANCH, WRITES, commit_files, commit_on, hook, retry, review, team
from tests.support.scripted import assert_whole, git, issue

PASSWORD = "plum_c0ffee*7781"
KEY = "AKIA" + "Q7" * 8
LEAKS = f"commit('db.txt', {PASSWORD!r}); "
REMOVES = "sh('git rm -q db.txt && git commit -qm Tidy'); "
SENDS = "--pr --on-approved 'touch ../sent'"


@pytest.fixture
def repo(repo):
    commit_files(repo, {".gitignore": ".env\n", "api/app.py": ""})
    repo.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    return repo


def refusal(repo, github, reviewed):
    assert git(github / "remote.git", "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not (github / "gh.log").exists() and not (repo.root.parent / "sent").exists()
    assert PASSWORD not in str(reviewed) and KEY not in str(reviewed["undelivered"])
    return reviewed["undelivered"][-1]


@pytest.mark.parametrize(
    "coder",
    [
        LEAKS,
        LEAKS + REMOVES,
        f"commit('db.txt', {KEY!r}); {REMOVES}",
        f"sh(\"git commit -q --allow-empty -m 'Use {PASSWORD}'\"); ",
        f"sh('git commit -q --allow-empty -m {KEY}'); ",
        f"commit('db.txt', '\\0' + {PASSWORD!r}); {REMOVES}",
        f"commit('db.txt', 'db://x/?p=plum_c0ffee%2A7781'); {REMOVES}",
        f"commit('db.txt', 'from-the-shell'); {REMOVES}",
        f"commit('db.txt', 'from-a-folder'); {REMOVES}",
        "sh('git switch -qc side'); commit('side', ''); sh('git switch -q -'); commit('mine', ''); "
        f"sh('git merge -q --no-commit side'); {LEAKS}{REMOVES}",
    ],
)
def test_a_secret_anywhere_in_the_history_of_the_branch_is_not_pushed(repo, agent, github, monkeypatch, coder):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-shell")
    repo.write("api/.env", "SHOP=from-a-folder\n")
    reviewed, found = review(repo, f"{team(agent, coder + WRITES)} {SENDS}")
    assert found["outcome"] == "approved" and "nothing was pushed" in refusal(repo, github, reviewed)


def test_a_secret_of_the_environment_that_was_committed_reaches_no_reviewer(repo, agent, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-shell")
    review(repo, team(agent, f"commit('db.txt', 'use from-the-shell'); {WRITES}"))
    assert "+use [redacted]" in agent.starts("reviewer")[0]["prompt"]


def test_neither_an_override_nor_a_changed_env_file_nor_your_own_command_sends_it(repo, agent, github):
    options = f"{team(agent, LEAKS + WRITES, 'verdict(role)')} --rounds 1"
    review(repo, options)
    repo.ok("override latest 12 --reason Fine")
    repo.write(".env", "")
    for sends in (SENDS, SENDS.removeprefix("--pr")):
        assert "in db.txt" in refusal(repo, github, review(repo, f"{options} {sends}")[0])


@pytest.mark.parametrize(
    "coder",
    [
        LEAKS + REMOVES,
        f"commit('db.bin', '\\0' * 9 + {PASSWORD!r}); ",
        f"sh(\"git commit -q --allow-empty -m 'Use {PASSWORD}'\"); ",
        f"commit('db.txt', 'from-the-shell'); {REMOVES}",
    ],
)
def test_a_refused_commit_stays_refused_when_the_secret_has_changed(repo, agent, github, monkeypatch, coder):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-shell")
    options = f"{team(agent, coder + WRITES)} {SENDS}"
    named = "environment's SHOP_TOKEN" if "shell" in coder else "DB_PASSWORD in .env"
    assert named in refusal(repo, github, review(repo, options)[0])
    repo.write(".env", "DB_PASSWORD=another-one-1\n")
    monkeypatch.delenv("SHOP_TOKEN")
    assert "was a secret when" in refusal(repo, github, review(repo, options)[0])
    git(repo.root, "branch", "-f", BRANCH, f"{BRANCH}~")
    commit_on(repo, BRANCH, {"other.py": "x = 1"})
    retry(repo, agent)
    assert "was a secret when" in refusal(repo, github, review(repo, options)[0])


@pytest.mark.parametrize("token", ["tok-4471-zebra", "tök-4471-zebra"])
def test_a_secret_in_a_files_name_stays_off_the_record(repo, agent, github, monkeypatch, token):
    monkeypatch.setenv("SHOP_TOKEN", token)
    name = "'dump-' + __import__('os').environ['SHOP_TOKEN'] + '.txt'"
    reviewer = f"attempt == 1 and write('x' + {name}, ''); verdict()"
    reviewed, found = review(repo, f"{team(agent, f'commit({name}, unit); {WRITES}', reviewer)} {SENDS}")
    assert [file["path"] for file in found["files"]] == ["calc.py", "dump-[redacted].txt"]
    assert "in dump-[redacted].txt" in refusal(repo, github, reviewed)
    assert b"4471-zebra" not in everything(repo, agent, reviewed["run"]) + str(reviewed).encode()
    assert_whole(repo, reviewed["run"])


def test_masking_a_name_does_not_lift_its_protection(repo, agent):
    repo.write(".env", "LOCK=deps-2.lock\n")
    coder = "commit('deps-' + '2.lock', unit)"
    _, found = review(repo, f"{team(agent, coder)} --rounds 1 --protect '*.lock'")
    assert found["outcome"] == "blocked"


def test_a_plain_word_or_a_file_of_the_base_in_env_is_no_secret(repo, agent, github):
    repo.write(".env", "APP_ENV=development\nLOG_LEVEL='Information'\nMAIN=api/app.py\n")
    coder = "commit('api/app.py', 'development Information')"
    _, found = review(repo, f"{team(agent, coder)} --pr")
    assert found["pullRequest"] and found["files"][0]["path"] == "api/app.py"
    assert "+development Information" in agent.starts("reviewer")[0]["prompt"]


def test_a_retry_sends_it_only_once_the_commit_is_rewritten(repo, agent, github):
    options = team(agent, LEAKS + WRITES, patcher=REMOVES + ADDS)
    review(repo, options)
    retry(repo, agent, "--feedback 'Take it out'")
    assert "nothing was pushed" in refusal(repo, github, review(repo, f"{options} {SENDS}")[0])
    git(repo.root, "branch", "-f", BRANCH, "main")
    clean = commit_on(repo, BRANCH, {"calc.py": "x = 1"})
    retry(repo, agent)
    review(repo, f"{options} --pr")
    assert git(github / "remote.git", "rev-parse", BRANCH) == clean


def test_a_secret_in_a_branch_beneath_or_one_that_the_issue_quotes_is_not_pushed(repo, agent, github):
    named = issues(repo, _1=f"The password is {PASSWORD}", _2="Depends on #1")
    reviewed, _ = review(repo, f"{team(agent, f'''unit == '1' and {LEAKS}{ADDS}''')} {SENDS}", named)
    assert refusal(repo, github, reviewed).startswith("Issue 2, pull-request: On fix/issue-2, commit")


def test_what_the_base_holds_already_stops_no_push(repo, agent, github):
    commit_files(repo, {".env": f"DB_PASSWORD={PASSWORD}\n", "example.txt": f"{KEY}\n"})
    git(repo.root, "push", "-q", "origin", "main")
    coder = (
        f"write('.env', 'DB_PASSWORD={PASSWORD}\\nA=1\\n'); sh('git add -u; git mv example.txt moved.txt'); {WRITES}"
    )
    assert review(repo, f"{team(agent, coder)} --pr")[1]["pullRequest"]


def test_the_pull_requests_text_and_title_lose_their_secrets_and_no_tag_follows(repo, agent, github):
    repo.write("12-mean.md", issue(f"Change {PASSWORD}"))
    git(repo.root, "config", "push.followTags", "true")
    git(repo.root, "tag", "-a", "note", "-m", PASSWORD)
    options = (
        f"{team(agent, WRITES + '; print(role, repr(dict(password=role + str(77701))))', 'verdict(role)')} --rounds 1"
    )
    review(repo, f"{options} --on-blocked '{{ cat; echo \"$SWARM_TITLE\"; }} > ../told'")
    repo.ok(["override", "latest", "12", "--reason", f"It works with ghp_{'Q7' * 18}"])
    review(repo, f"{options} --pr")
    for sent in ((github / "gh.log").read_text(), (repo.root.parent / "told").read_text()):
        assert "Change [redacted]" in sent and not any(part in sent for part in ("c0ffee", "77701", "Q7Q7"))
    assert git(github / "remote.git", "tag") == ""


def test_a_pull_request_whose_approval_was_withdrawn_says_so_and_gets_no_blocked_commit(repo, agent, github):
    options = team(agent, reviewer="verdict('Worse') if attempt == 2 else verdict()", patcher=ADDS) + " --pr"
    _, first = review(repo, options)
    assert "still says that it is approved" in retry(repo, agent, "--feedback More")[0]["warnings"][-1]
    _, blocked = review(repo, options)
    edited = (github / "gh.log").read_text().partition("pr\nedit\n")[2]
    assert "\nBlocked: " in edited and "swarm verify" not in edited
    assert git(github / "remote.git", "rev-parse", BRANCH) == first["commit"]
    repo.ok("override latest 12 --reason Fine")
    review(repo, options)
    assert git(github / "remote.git", "rev-parse", BRANCH) == blocked["commit"]


def test_pull_requests_that_hold_withdrawn_work_say_so_until_it_stands_again(repo, agent, github):
    named, log = issues(repo, _1="", _2="Depends on #1", _3="Depends on #2"), github / "gh.log"
    reviewer = "verdict('Worse') if attempt == 2 else verdict()"
    options = f"{team(agent, ADDS, reviewer, patcher='print(role)')} --pr"
    review(repo, options, named)
    retry(repo, agent, "1 --feedback More")
    log.unlink()
    reviewed, _ = review(repo, options, named)
    assert log.read_text().count("\nNot approved: it holds the work on 1") == 2
    assert "\nApproved" not in log.read_text() and "swarm verify" not in log.read_text()
    repo.ok("override latest 1 --reason Fine")
    log.unlink()
    assert not review(repo, options, named)[0]["undelivered"] and log.read_text().count("\nApproved: ") == 2
    assert_whole(repo, reviewed["run"])


def test_a_pull_request_says_that_another_review_blocked_its_commit(repo, agent, github):
    _, blocked = review(repo, f"{team(agent)} --gate false --rounds 1")
    review(repo, f"{team(agent, option='--reviewer')} --branch {BRANCH} --pr")
    assert f"Another review blocked the same commit: {blocked['commit'][:10]}" in (github / "gh.log").read_text()


def test_a_folder_of_one_component_is_left_in_the_code():
    assert without_folders(route := '@app.route("/app/login")', Path("/app")) == route


def at(repo, github, remote, address):
    """Git reaches the local remote by that address, and `ssh` only tells what an alias stands for."""
    git(repo.root, "config", "--add", f"url.{github}/remote.git.insteadOf", address)
    git(repo.root, "config", f"remote.{remote}.url", address)
    git(repo.root, "config", f"remote.{remote}.fetch", f"+refs/heads/*:refs/remotes/{remote}/*")
    git(repo.root, "fetch", "-q", remote)
    script = '#!/bin/sh\n[ "$2" = work ] && echo hostname github.company.com || echo "hostname $2"\n'
    repo.write(github / "bin/ssh", script).chmod(0o755)
    repo.write(github / "issue-12.json", {"title": "A mean", "body": "## Acceptance criteria\n\n- It is 3\n"})


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("https://github.company.com/shop/app.git", "github.company.com"),
        ("git@work:shop/app.git", "github.company.com"),
        ("ssh://git@ssh.github.com:443/shop/app", "github.com"),
        ("git@github.com-me:shop/app.git", "github.com"),
    ],
)
def test_gh_is_told_the_host_of_the_remote(repo, agent, github, address, host):
    at(repo, github, "origin", address)
    review(repo, f"{team(agent)} --pr", "gh:12")
    for log in ("gh.log", "issues.log"):
        assert f"--repo={host}/shop/app\n" in (github / log).read_text()


def test_in_a_fork_an_issue_is_read_where_the_pull_request_will_close_it(repo, agent, github):
    at(repo, github, "origin", "https://git.example.invalid/me/app")
    at(repo, github, "upstream", "https://git.example.invalid/shop/app")
    said = repo.swarm(f"review gh:12 {team(agent)}").err
    assert "of git.example.invalid/me/app, where main lives, or of git.example.invalid/shop/app" in said
    git(repo.root, "config", "remote.origin.gh-resolved", "base")
    assert repo.ok(f"review gh:12 {team(agent)} --dry-run")
    git(repo.root, "config", "remote.pushDefault", "origin")
    review(repo, f"{team(agent)} --base upstream/main --pr", "gh:12")
    assert (github / "issues.log").read_text().split() == [
        f"--repo=git.example.invalid/{o}/app" for o in ("me", "shop")
    ]
    assert f"--head=me:{BRANCH}\n--repo=git.example.invalid/shop/app\n" in (github / "gh.log").read_text()


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal.")
def test_a_hook_can_ask_at_the_terminal_during_the_push(repo, agent, github):
    hook(repo, "pre-push", 'read said < /dev/tty && [ "$said" = sesame ]')
    in_terminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    line = [sys.executable, "-c", in_terminal, *SWARM, *shlex.split(f"review 12-mean.md {team(agent)} --pr")]
    done = subprocess.run(line, cwd=repo.root, input=b"sesame\n", capture_output=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout
    assert git(github / "remote.git", "branch", "--list", BRANCH)


def test_a_reviewer_that_is_a_server_is_told_none_of_the_users_folders(repo, agent, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ana"))
    coder = f"commit('calc.py', 'DATA = {home}/data'); print('I wrote', Path('calc.py').resolve())"
    gate = shlex.quote(f"pwd; ls {repo.root}/12-mean.md")
    with MockEndpoint(lambda _: '{"id": "12", "verdict": "approved", "summary": "Met.", "findings": []}') as server:
        judge = f"--reviewer openai --reviewer-model m --base-url {server.url}"
        reviewed, _ = review(repo, f"{team(agent, coder)} {judge} --gate {gate}")
    [told] = [sent.text for sent in server.sent]
    assert all(part in told for part in ("[home]/data", "I wrote [worktree]/calc.py", "`pwd; ls [project]/12-mean.md`"))
    assert not any(str(folder) in told for folder in (tmp_path, repo.root, own_folder()))
    assert_whole(repo, reviewed["run"])
