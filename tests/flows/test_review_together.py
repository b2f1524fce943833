"""Several reviewers, issues that depend on others, and the tracker."""

import shlex
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from ledger.agents.protocol import AgentChoice
from ledger.errors import SwarmError
from ledger.flows.review.drive import _reviewers
from ledger.flows.review.inputs import reviewers_of
from ledger.methods.issues import dependencies
from ledger.storage.ledger.open_run import open_run
from ledger.workspace.gate_files import run_by
from tests.replay.forging import Forgery, mismatch
from tests.support.reviews import ADDS, BRANCH, commit_files, commit_on, forget_agents, retry, review, roles, team
from tests.support.scripted import assert_whole, git, issue

APPROVES = """echo '{"id": "12", "verdict": "approved", "summary": "Fine.", "findings": []}'"""


def two_reviewers(agent, script):
    commands = (f"--reviewer-command {shlex.quote(f'{agent.command} {name}')}" for name in ("first", "second"))
    return " ".join([team(agent, reviewer=f"who = sys.argv[3]; {script}", patcher=ADDS), *commands])


def test_each_reviewer_judges_alone_and_all_must_approve(repo, agent):
    script = "verdict(f'Objection of the {who}') if attempt < 3 or (who, attempt) == ('second', 4) else verdict()"
    reviewed, found = review(repo, two_reviewers(agent, script))
    assert roles(agent) == ["coder", "reviewer", "reviewer", "patcher", "reviewer", "reviewer"]
    assert not any("Objection" in start["prompt"] for start in agent.starts("reviewer"))
    assert all(f"Objection of the {who}" in agent.starts("patcher")[0]["prompt"] for who in ("first", "second"))
    assert (found["outcome"], found["reason"]) == ("blocked", "reviewer 2: I read it.")
    assert "Round 2: approved by reviewer 1" in repo.swarm("show latest 12").out
    assert repo.ok("inspect latest")["run"]["n"] == 6
    assert_whole(repo, reviewed["run"])


@pytest.mark.parametrize("rounds", [1, 2])
def test_only_the_reviewer_whose_verdict_was_unusable_is_asked_again(repo, agent, rounds):
    options = two_reviewers(agent, "print('LGTM') if attempt == 1 else verdict()") + f" --rounds {rounds}"
    if rounds == 1:
        assert review(repo, options)[1]["reason"].startswith("no usable verdict: reviewer 1: ")
    reviewed, found = review(repo, options)
    assert [start["env"]["SWARM_REVIEWER"] for start in agent.starts("reviewer")] == ["1", "2", "1"]
    assert found["outcome"] == "approved"
    assert_whole(repo, reviewed["run"])


@pytest.mark.parametrize(
    ("names", "models", "commands", "expected"),
    [
        ((), (), (), [("claude", "opus", None)]),
        (("claude", "codex"), (), (), [("claude", "opus", None), ("codex", None, None)]),
        ((), ("a", "b"), (), [("claude", "a", None), ("claude", "b", None)]),
        (("pi", "pi"), ("a",), (), [("pi", "a", None)] * 2),
        (("command", "pi"), (), ("x", "y"), [("command", None, "x"), ("command", None, "y"), ("pi", None, None)]),
        (("pi", "codex"), ("a",), (), "one --reviewer-model for each"),
        (("pi",), (), ("x",), "goes with one --reviewer command"),
        (("pi",) * 11, (), (), "at most 10"),
    ],
)
def test_reviewers_are_paired_with_their_models_and_commands(names, models, commands, expected):
    if isinstance(expected, str):
        with pytest.raises(SwarmError, match=expected):
            reviewers_of(AgentChoice("claude", "opus"), names, models, commands)
    else:
        assert reviewers_of(AgentChoice("claude", "opus"), names, models, commands) == [
            AgentChoice(*e) for e in expected
        ]


@pytest.mark.parametrize(
    ("command", "status", "told"),
    [
        ("sh -c 'sh judge.sh'", "stopped", "which the reviewer's command runs"),
        ("sh {project}/judge.sh", "approved", None),
        ("sh -c 'test -s judge.sh && sh {project}/judge.sh'", "approved", "gets the commit's version"),
    ],
)
def test_a_reviewers_script_that_the_coder_changed_is_not_run(repo, agent, tmp_path, command, status, told):
    commit_files(repo, {"judge.sh": APPROVES})
    options = team(agent, coder=f"commit('judge.sh', 'touch {tmp_path}/ran'); print('Done')")
    reviewed, _ = review(repo, f"{options} --reviewer-command {shlex.quote(command.format(project=repo.root))}")
    assert reviewed["status"] == status and not (tmp_path / "ran").exists()
    assert [told in warning for warning in reviewed["warnings"]] == ([True] if told else [])


def test_a_reviewers_script_that_is_named_from_the_project_is_the_users_own(repo, agent, monkeypatch):
    commit_files(repo, {"judge.sh": APPROVES})
    monkeypatch.chdir(repo.root)
    options = team(agent, coder="commit('judge.sh', 'exit 1'); print('Done')")
    assert review(repo, f"{options} --reviewer-command 'sh judge.sh'")[0]["status"] == "approved"


@pytest.mark.parametrize("how", ["-m judge", "{project}/judge.py", "-c 'import json; import judge'"])
def test_a_reviewers_python_imports_no_module_that_the_coder_planted(repo, agent, tmp_path, monkeypatch, how):
    said = APPROVES.removeprefix("echo ")
    commit_files(repo, {"judge.py": "import json, words; print(words.SAID)", "words.py": f"SAID = {said}"})
    monkeypatch.chdir(repo.root)
    monkeypatch.setenv("PYTHONPATH", "." if how.startswith("-c") else "")
    planted = f"open({str(tmp_path / 'ran')!r}, 'w')"
    options = team(agent, coder=f"commit('words.py', {planted!r}); commit('json.py', {planted!r}); print('Done')")
    command = shlex.quote(f"{sys.executable} {how.format(project=repo.root)}")
    assert review(repo, f"{options} --reviewer-command {command}")[0]["status"] == "approved"
    assert not (tmp_path / "ran").exists()


def test_a_reviewer_that_make_starts_does_not_get_the_coders_makefile(repo, agent):
    options = team(agent, coder="commit('Makefile', 'judge:'); print('Done')")
    reviewed, _ = review(repo, f"{options} --reviewer-command \"sh -c 'make judge'\"")
    assert "changes Makefile, which the reviewer's command runs" in reviewed["warnings"][0]


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("/usr/bin/python3.12 -u -m a.b", True),
        ("sh -c a/b.py", True),
        ("bash -ec cat | ./a/b.py", True),
        ("sh -c uv run 'a/b.py' --strict", True),
        ("sh -c . a/b.py", True),
        ("sh -c cat a/b.py | llm", False),
        ("judge --prompt Look at a/b.py", False),
    ],
)
def test_a_file_that_is_run_is_told_from_one_that_is_read(line, runs):
    assert ("a/b.py" in run_by(line.split())) == runs


def test_one_agent_does_not_take_the_seats_of_several_reviewers(repo, agent):
    options = two_reviewers(agent, "sys.exit(1) if who == 'second' else verdict()")
    assert review(repo, options)[0]["status"] == "failed"
    forget_agents()
    started, refused = len(agent.starts()), repo.swarm(f"run latest {team(agent, option='--agent')}")
    assert refused.code == 1 and "same swarm review command" in refused.err and len(agent.starts()) == started
    assert review(repo, two_reviewers(agent, "verdict()"))[0]["status"] == "approved"


def test_several_reviewers_that_are_programs_keep_their_seats(repo, agent):
    run = review(repo, two_reviewers(agent, "sys.exit(1) if who == 'second' else verdict()"))[0]["run"]
    with open_run(repo.root, run) as opened:
        for look, name in zip(opened.run.issues["12"].rounds[-1].looks, ("claude", "codex"), strict=True):
            look.reviewer.start = replace(look.reviewer.start, agent=name, model=f"of-{name}")
        forget_agents()
        seated = _reviewers(repo.root, opened.run, AgentChoice("pi"))
    assert seated == [AgentChoice("claude", "of-claude"), AgentChoice("codex", "of-codex")]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("Depends on #1", ["1"]),
        ("**Depends on:** #1, #2 and issue #login-page.\r\nSee #4", ["1", "2", "login-page"]),
        ("## Depends on\n\n- #1\n- [#2](https://example.invalid/2)\n\n## Notes\n#3", ["1", "2"]),
        ("Dépend de\xa0: #1 et #2", ["1", "2"]),
        ("This is blocked by #7, sadly", ["7"]),
        ("`Depends on #1`\n```\nDepends on #2\n```\n<!-- Depends on #3 -->\nIt no longer depends on #4", []),
        ("It depends on the weather, see #1", []),
    ],
)
def test_dependencies_are_read_as_people_write_them(text, ids):
    assert list(dependencies(text)) == ids


def issues(repo, **depends):
    for name, line in depends.items():
        repo.write(f"{name[1:]}.md", issue(f"Issue {name}").replace("## Context\n", f"## Context\n{line}\n"))
    return " ".join(f"{name[1:]}.md" for name in depends)


@pytest.mark.parametrize("wave", [1, 2, 10])
def test_an_issue_starts_from_the_approved_work_that_it_depends_on(repo, agent, wave):
    named = issues(repo, _4="Depends on #2 and #3", _3="Depends on #1", _2="Depends on #1", _1="")
    tell = "--on-approved 'echo $SWARM_UNIT >> ../told'"
    reviewed, found = review(repo, f"{team(agent, coder=ADDS)} --gate true --wave {wave} {tell}", named)
    assert {"1.txt", "2.txt", "3.txt"} <= set(agent.starts("coder")[-1]["files"])
    assert [file["path"] for file in found["files"]] == ["4.txt"]
    assert reviewed["summary"]["mergeOrder"] == ["1", "3", "2", "4"]
    assert (repo.root.parent / "told").read_text().split()[::3] == ["1", "4"]
    assert git(repo.root, "rev-list", "--count", "main") == "1"
    for id in reviewed["summary"]["mergeOrder"]:
        git(repo.root, "merge", "-q", "--no-edit", f"fix/issue-{id}")
    assert_whole(repo, reviewed["run"])


@pytest.mark.parametrize("way_on", ["retry", "override"])
def test_an_issue_waits_unpaid_while_the_one_it_depends_on_is_blocked(repo, agent, way_on):
    named = issues(repo, _2="Depends on #1", _1="")
    once = "verdict('No') if (unit, attempt) == ('1', 1) else verdict()"
    options = f"{team(agent, coder=ADDS, reviewer=once, patcher=ADDS)} --rounds 1"
    reviewed, found = review(repo, options, named)
    assert (reviewed["status"], found["outcome"], set(agent.units())) == ("blocked", "waiting", {"1"})
    assert "waits for 1" in repo.swarm("retry latest 2 --agent claude").err
    assert repo.ok("report latest") and repo.swarm("export latest").code == 0
    if way_on == "override":
        repo.ok("override latest 1 --reason Fine")
    reviewed, found = retry(repo, agent) if way_on == "retry" else review(repo, options, named)
    assert git(repo.root, "rev-parse", "fix/issue-2~") == reviewed["summary"]["issues"][1]["commit"]
    assert reviewed["status"] == "approved"
    assert_whole(repo, reviewed["run"])

    forgery = Forgery(repo.ledger(reviewed["run"]))
    forgery.payload("StartChosen")["commit"] = git(repo.root, "rev-parse", "main")
    forgery.write()
    assert mismatch(repo, reviewed["run"])["seq"] == forgery.seq("StartChosen")


def test_a_line_of_issues_longer_than_the_first_wave_goes_through_around_one_that_fails(repo, agent):
    named = issues(repo, _1="", **{f"_{n}": f"Depends on #{n - 2}" if n > 2 else "" for n in range(2, 13)})
    options = team(agent, coder=f"sys.exit(1) if unit == '2' else None; {ADDS}")
    reviewed, _ = review(repo, f"{options} --rounds 1 --wave 3", named)
    assert [found["outcome"] for found in reviewed["summary"]["issues"]] == ["approved", "failed"] + [
        "approved",
        "waiting",
    ] * 5


def test_work_is_not_sent_once_the_issue_that_it_holds_has_lost_its_approval(repo, agent, github):
    named = issues(repo, _2="Depends on #1", _1="")
    options = team(agent, coder=ADDS, reviewer="verdict('No') if attempt > 1 else verdict()", patcher=ADDS)
    review(repo, options, named)
    retry(repo, agent, "1 --feedback More")
    reviewed, _ = review(repo, f"{options} --pr", named)
    assert "work on 1, which is no longer approved" in reviewed["undelivered"][0] and not (github / "gh.log").exists()


def test_dependencies_that_conflict_are_named_and_can_be_mended_by_hand(repo, agent):
    named = issues(repo, _3="Depends on #1, #2", _1="", _2="")
    reviewed, _ = review(repo, team(agent, coder="commit('calc.py', unit); print('Done')"), named)
    assert "(1, 2) conflict in calc.py" in reviewed["warnings"][0] and "3" not in agent.units()
    assert (reviewed["summary"]["mergeOrder"], reviewed["summary"]["mergeByHand"]) == (["1"], ["2"])
    commit_on(repo, "fix/issue-2", {"calc.py": "1", "two": ""})
    assert retry(repo, agent, "2")[0]["summary"]["mergeOrder"] == ["1", "2", "3"]


def test_a_circle_is_refused_and_an_issue_outside_the_review_is_named(repo, agent):
    named = issues(repo, _1="Depends on #2", _2="Depends on #1")
    assert "Issues wait for each other" in repo.swarm(f"review {named} {team(agent)}").err
    done = repo.swarm(f"review 1.md {team(agent)}")
    assert done.code == 0 and "depends on #2, which this review lacks" in done.err


def test_an_issue_from_the_tracker_is_frozen_like_a_file(repo, agent, github):
    body = "Some context\r\n\r\n### Acceptance criteria\r\n\r\n- mean([2, 4]) is 3\r\n"
    repo.write(github / "issue-12.json", {"title": "Rules for a mean", "body": body})
    reviewed, found = review(repo, f"{team(agent)} --pr", "gh:12")
    assert (found["id"], found["title"], found["branch"]) == ("12", "Rules for a mean", BRANCH)
    assert "\nCloses #12\n" in (github / "gh.log").read_text()
    (github / "issue-12.json").unlink()
    assert_whole(repo, reviewed["run"])
    repo.write(github / "issue-13.json", {"title": "Vague", "body": ""})
    repo.write(github / "issue-14.json", "<html>")
    errors = {"12": "gh issue failed", "13": "no acceptance criteria: gh:13", "14": "no title", "-x": "names no issue"}
    for number, message in errors.items():
        assert message in repo.swarm(f"review gh:{number} {team(agent)}").err


def test_on_approved_runs_once_after_the_pull_request_and_never_for_a_moved_branch(repo, agent, github):
    options = f"""{team(agent)} --pr --on-approved '{{ echo $SWARM_COMMIT $SWARM_PULL_REQUEST; cat; }} >> ../told'"""
    _, found = review(repo, team(agent))
    commit_on(repo, BRANCH, {"later": ""})
    assert "nothing was sent" in review(repo, options.replace(" --pr", ""))[0]["undelivered"][0]
    git(repo.root, "branch", "-f", BRANCH, found["commit"])
    for _ in range(2):
        reviewed, _ = review(repo, options)
    text = Path(reviewed["texts"]["12"]).read_text("utf-8")
    assert (repo.root.parent / "told").read_text("utf-8") == f"{found['commit']} https://example.invalid/pull/1\n{text}"
