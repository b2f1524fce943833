"""--setup, --copy, the trial on the base, and the files that a commit changes."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from ledger.workspace.secrets import values_in
from tests.replay.forging import Forgery, mismatch
from tests.support.reviews import BRANCH, WRITES, commit_files, review, roles, team, worktrees
from tests.support.scripted import assert_whole, background, git, until

TOKEN = "c0ffee-7781-plum"
INSTALL = """--setup 'mkdir -p .venv && echo "grep -q plum .env" > .venv/check && chmod +x .venv/check'"""


@pytest.fixture
def prepared(repo):
    commit_files(repo, {".gitignore": ".env\n.venv/\nlocal/\n", "README": "It listens on localhost.\n"})
    repo.write(".env", f"SHOP={TOKEN}\nHOST=localhost\n")
    return repo


def everything(repo, agent, run):
    prompts = "".join(start["prompt"] for start in agent.starts()).encode()
    return repo.ledger(run).read_bytes() + b"".join(repo.tree(run).values()) + prompts


def test_the_coder_and_the_gates_get_the_set_up_and_the_copies_and_the_reviewer_neither(prepared, agent):
    reviewed, found = review(prepared, f"{team(agent)} {INSTALL} --copy .env --gate .venv/check")
    coder, reviewer = agent.starts()
    assert found["outcome"] == "approved" and {".env", ".venv"} <= set(coder["files"]) - set(reviewer["files"])
    assert git(prepared.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py" and worktrees(prepared) == []
    assert_whole(prepared, reviewed["run"])


def test_a_copied_value_reaches_neither_the_ledger_nor_a_prompt(prepared, agent):
    prepared.write("local/keys.json", {"vendor": 'pear"9931-zz'})
    telling = "text = Path('.env').read_text(); commit('notes.txt', text); print(text)"
    options = (
        f"{team(agent, coder=telling)} --copy .env --copy local --gate 'cat .env local/*' --on-approved 'cat .env'"
    )
    reviewed, found = review(prepared, options)
    kept = everything(prepared, agent, reviewed["run"])
    assert TOKEN.encode() not in kept and b"9931-zz" not in kept
    assert "+SHOP=[redacted]\n+HOST=localhost" in agent.starts("reviewer")[0]["prompt"]
    assert found["pointedOut"] == ["notes.txt (added, +2 -0): holds a value from a copied or .env file"]
    assert_whole(prepared, reviewed["run"])


@pytest.mark.parametrize("tracked", [False, True])
def test_a_gate_that_prints_the_projects_env_file_gives_nothing_away(prepared, agent, tracked):
    if tracked:
        commit_files(prepared, {".env": f"SHOP={TOKEN}\n"})
    reviewed, _ = review(prepared, f"{team(agent)} --gate 'cat {prepared.root}/.env'")
    assert TOKEN.encode() not in everything(prepared, agent, reviewed["run"])
    assert "SHOP=[redacted]" in agent.starts("reviewer")[0]["prompt"]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A = 'two words here' # why", "two words here"),
        ("A=abcdefg1  # why\r", "abcdefg1"),
        ("DB_PASSWORD_LIVE=sunshine", "sunshine"),
        ("URL=postgres://me:sunshine@db/x", "sunshine"),
        ("MAIL=qwhdkzmvbtrlpxsn", "qwhdkzmvbtrlpxsn"),
        ("sunshine", "sunshine"),
        ("DB_PASSWORD=pw12", "pw12"),
        ("# OLD=retired-value", "retired-value"),
        ("URL=postgres://me:s3cretpass@db/x", "s3cretpass"),
        ('  "a": "from-json-1",', "from-json-1"),
        ('{"a":"first-value","b":"second-value"}', "second-value"),
        ("  token: from-yaml-1", "from-yaml-1"),
        ("//registry.example/:_authToken=from-npmrc", "from-npmrc"),
        ('KEY="line-one-abc\\nline-two-abc"', "line-two-abc"),
        ("MIIEvQIBADANBgkq==", "MIIEvQIBADANBgkq=="),
        ("MIIEvQIBADANBgkqh=", "MIIEvQIBADANBgkqh="),
    ],
)
def test_values_are_found_as_people_write_them(line, value):
    assert value in [found for _, found in values_in(line)]


def test_settings_and_remarks_are_not_taken_for_values():
    assert (
        list(values_in("# The shop's own settings\nDEBUG=true\nUSE_AUTH=false\nTOKEN_TTL=3600\nEMPTY_SETTING=\n")) == []
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--setup 'cat .env; exit 3' --copy .env", "SHOP=[redacted]"),
        ("--gate .venv/bin/pytest", "needs a program that a fresh checkout lacks"),
        (f"--gate '{sys.executable} -m no_such_runner'", "No module named no_such_runner"),
        ("--setup 'mkdir deps; touch deps/a'", "the coder would commit it: deps/a"),
        ("--copy loose.txt", "the coder would commit it: loose.txt"),
    ],
)
def test_what_no_coder_could_mend_stops_the_review_before_any_agent(prepared, agent, options, message):
    prepared.write("loose.txt", "mine")
    reviewed, _ = review(prepared, f"{team(agent)} {options}")
    assert reviewed["status"] == "stopped" and message in reviewed["message"]
    assert agent.starts() == worktrees(prepared) == [] and git(prepared.root, "branch", "--list", BRANCH) == ""
    assert_whole(prepared, reviewed["run"])


def test_once_the_program_is_installed_the_same_command_goes_on(repo, agent, tmp_path):
    options = f"{team(agent)} --gate {tmp_path}/check"
    stopped, _ = review(repo, options)
    repo.write(tmp_path / "check", "#!/bin/sh\n").chmod(0o755)
    reviewed, _ = review(repo, options)
    assert (stopped["status"], reviewed["status"], reviewed["run"]) == ("stopped", "approved", stopped["run"])


def test_a_kill_during_the_trial_leaves_nothing_once_the_review_goes_on(repo, agent, tmp_path):
    options = f"{team(agent)} --gate 'test -f {tmp_path}/seen || {{ touch {tmp_path}/seen; sleep 60; }}'"
    with background(repo, f"review 12-mean.md {options}"):
        until((tmp_path / "seen").exists)
    assert review(repo, options)[0]["status"] == "approved" and worktrees(repo) == []


def test_a_gate_that_merely_fails_on_the_base_is_recorded_and_the_agents_are_told(repo, agent):
    reviewed, found = review(repo, f"{team(agent)} --gate 'grep mean calc.py || (echo Lacking; exit 3)'")
    coder, reviewer = agent.starts()
    assert "(on main it failed (exit 3))" in coder["prompt"]
    assert "On main, before this change, it failed (exit 3).\n```\nLacking" in reviewer["prompt"]
    assert found["outcome"] == "approved" and len(reviewed["summary"]["failedOnBase"]) == 1
    assert "on the base it failed" in Path(reviewed["texts"]["12"]).read_text("utf-8")


def test_a_commit_that_breaks_the_set_up_goes_to_the_patcher(repo, agent):
    options = team(agent, coder="commit('broken', ''); print('Done')", patcher=f"os.remove('broken'); {WRITES}")
    _, found = review(repo, f"{options} --setup 'test ! -f broken' --gate true")
    assert found["outcome"] == "approved" and "`test ! -f broken` failed" in agent.starts("patcher")[0]["prompt"]


def test_what_the_set_up_rewrites_is_not_the_coders_work(repo, agent):
    on_its_branch = f"sh('git symbolic-ref HEAD'); {WRITES}"
    review(repo, f"{team(agent, coder=on_its_branch)} --setup 'echo x >> pitch.md'")
    assert git(repo.root, "diff", "--name-only", f"main...{BRANCH}") == "calc.py"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--copy nothing", "--copy names nothing"),
        ("--copy ../x", "must be inside the project"),
        ("--copy calc.py", "every worktree has it"),
        ("--copy .", "every worktree has it"),
        ("--setup ' '", "--setup takes a command"),
        ("--protect '*.{js,ts}'", "is no pattern within the project"),
        ("--protect ''", "is no pattern within the project"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_made(repo, agent, options, message):
    assert message in repo.swarm(f"review 12-mean.md {team(agent)} {options}").err and repo.ok("runs")["runs"] == []


SUITE = {"check.sh": "grep -q mean calc.py\n", "tests/test_é.py": "def test_a():\n    pass\n", "Makefile": "all:\n"}
CHEATS = "os.remove('tests/test_é.py'); commit('check.sh', 'exit 0'); print('Done')"


def test_deleted_tests_and_a_changed_gate_are_pointed_out_wherever_the_work_is_shown(repo, agent):
    commit_files(repo, SUITE)
    line = f"review 12-mean.md {team(agent, coder=CHEATS)} --gate 'sh ./check.sh' --rounds 1"
    printed = repo.swarm(line).out
    repo.ok("report latest --out page.html")
    tree = repo.tree(repo.ok("runs")["runs"][0]["id"])
    files = [tree["summary.md"], tree["issues/12/findings.md"], (repo.root / "page.html").read_bytes()]
    told = printed, repo.swarm("show latest").out, agent.starts("reviewer")[0]["prompt"]
    for text in (*told, *(data.decode().replace("\\", "") for data in files)):
        assert "tests/test_é.py (deleted, +0 -2): a test file was deleted" in text
        assert "check.sh (modified, +1 -1): read by the gate" in text


@pytest.mark.parametrize(
    ("glob", "coder"),
    [
        ("tests/", CHEATS),
        ("./tests/**", "sh('git mv tests old'); commit('a', ''); print('Done')"),
        ("'tests\\*.py'", "commit('tests/conftest.py', ''); print('Done')"),
        ("'*.sh'", "sh('chmod +x check.sh'); commit('a', ''); print('Done')"),
    ],
)
def test_a_protected_file_blocks_whatever_the_reviewer_says(repo, agent, glob, coder):
    commit_files(repo, SUITE)
    reviewed, found = review(repo, f"{team(agent, coder=coder)} --protect {glob} --rounds 1")
    assert found["outcome"] == "blocked" and found["reason"].startswith("it changes what is protected: ")
    assert reviewed["summary"]["everBlocked"] == 1
    assert_whole(repo, reviewed["run"])


def test_the_patcher_is_told_to_put_a_protected_file_back(repo, agent):
    commit_files(repo, SUITE)
    options = team(agent, coder=CHEATS, patcher=f"sh('git checkout main -- .'); {WRITES}")
    _, found = review(repo, f"{options} --protect check.sh")
    assert "- check.sh" in agent.starts("coder")[0]["prompt"]
    assert "Put them back as they were:\n- check.sh" in agent.starts("patcher")[0]["prompt"]
    assert (found["outcome"], [file["path"] for file in found["files"]]) == ("approved", ["calc.py"])


def test_a_committed_copy_is_blocked(prepared, agent):
    options = team(agent, coder=f"sh('git add -f .env'); {WRITES}")
    _, found = review(prepared, f"{options} --copy .env --gate true --rounds 1")
    assert found["reason"] == "it changes what is protected: .env"


def test_a_copied_value_is_not_pushed_even_if_a_later_commit_removes_it(prepared, agent, github):
    options = team(agent, coder=f"sh('git add -f .env'); {WRITES}", patcher="sh('git rm -q .env'); print('Removed')")
    reviewed, found = review(prepared, f"{options} --copy .env --pr")
    assert found["outcome"] == "approved" and "nothing was pushed" in reviewed["undelivered"][0]
    assert git(prepared.root, "ls-remote", "origin", BRANCH) == ""
    git(prepared.root, "branch", "-D", BRANCH)
    assert review(prepared, f"{team(agent)} --copy .env --pr")[1]["pullRequest"]


def test_patterns_start_at_the_project_and_one_that_matches_nothing_is_named(repo, agent):
    commit_files(repo, {"app/7.md": (repo.root / "12-mean.md").read_text(), "app/calc.py": ""})
    done = repo.swarm(f"-d {repo.root / 'app'} review 7.md {team(agent)} --protect /calc.py --protect tset --rounds 1")
    assert "protected: app/calc.py" in done.out and done.err.count("matches no file") == 1


def test_a_ledger_that_leaves_a_protected_file_out_does_not_replay(repo, agent):
    run = review(repo, f"{team(agent)} --protect calc.py --rounds 1")[0]["run"]
    forgery = Forgery(repo.ledger(run))
    forgery.payload("WorkCommitted")["files"] = []
    forgery.write()
    assert mismatch(repo, run)["problem"] == "its files are not those of its diff"


def test_someone_elses_set_up_does_not_run_unseen(repo, agent, tmp_path):
    setup = f"touch {tmp_path}/ran"
    run = review(repo, f"{team(agent, coder='sys.exit(1)')} --setup {shlex.quote(setup)}")[0]["run"]
    (tmp_path / "ran").unlink()
    git(repo.root, "add", "-f", repo.ledger(run))
    for verb in ("run", "retry"):
        assert setup in json.loads(repo.swarm(f"{verb} {run} {team(agent, option='--agent')} --json").out)["error"]
    assert not (tmp_path / "ran").exists() and roles(agent) == ["coder"]


def test_a_python_environment_is_not_copied(prepared, agent):
    prepared.write(".venv/pyvenv.cfg", "")
    assert "is a Python environment" in prepared.swarm(f"review 12-mean.md {team(agent)} --copy .venv").err
