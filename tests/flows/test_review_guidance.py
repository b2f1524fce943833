"""What a review tells a person, or a patcher, to do next is true and is enough."""

import json
import re
import shlex
from pathlib import Path

from tests.support.reviews import (
    ADDS,
    BRANCH,
    commit_files,
    commit_on,
    forget_agents,
    retry,
    review,
    roles,
    stand_in_for_github,
    team,
)
from tests.support.scripted import assert_whole, git

ONCE = "verdict('Wrong') if attempt == 1 else verdict()"


def says(repo, name, verdict, *findings):
    """The option for a reviewer that always gives this verdict."""
    reply = {"id": "12", "verdict": verdict, "summary": f"Summary of {name}", "findings": list(findings)}
    return f"--reviewer-command {shlex.quote(f'cat {repo.write(name, json.dumps(reply))}')}"


def test_the_same_command_finds_its_run_from_the_issues_own_branch(repo, agent):
    first, _ = review(repo, team(agent))
    git(repo.root, "switch", "-q", BRANCH)
    again, _ = review(repo, team(agent))
    assert (again["run"], roles(agent)) == (first["run"], ["coder", "reviewer"])


def test_an_approval_is_not_given_to_the_patcher_as_a_reason(repo, agent):
    remark = {"file": "calc.py", "line": 1, "problem": "A long name"}
    reviewers = f"{says(repo, 'a', 'approved')} {says(repo, 'b', 'approved', remark)}"
    reviewed, _ = review(repo, f"{team(agent, patcher=ADDS)} {reviewers} --gate 'test -f 12.txt'")
    told = agent.starts()[1]["prompt"]
    assert "Summary of" not in told and "approved it, with these remarks:\n- calc.py:1: A long name" in told
    repo.ok("report latest --out page.html")
    opened = re.findall("<details open><summary>(Round .: approved.*?)<", (repo.root / "page.html").read_text("utf-8"))
    assert opened == [f"Round {round}: approved by reviewer {seat}" for round, seat in ((1, 2), (2, 1), (2, 2))]
    assert_whole(repo, reviewed["run"])


def test_a_mistyped_gate_is_not_to_be_run_again_as_it_is(repo, agent):
    out = repo.swarm(f"review 12-mean.md {team(agent)} --gate ./tset.sh").out
    assert "Check its spelling" in out and "Once that is mended" in out and "same command" not in out
    assert out.startswith("Disclosure: No agent has started") and "wrote this code" not in out


def test_set_up_is_not_called_a_gate_and_the_dry_run_names_the_issues(repo, agent):
    line = f"review 12-mean.md {team(agent)} --setup 'echo up' --gate true"
    preview = repo.swarm(f"{line} --dry-run").out
    assert "\nIssue 12: " in preview and "\nSet-up: echo up\nGate: true\n" in preview
    progress = repo.swarm(line).err
    repo.ok("report latest --out page.html")
    page = (repo.root / "page.html").read_text("utf-8")
    for told in (progress, repo.swarm("log latest").out, page):
        assert "Set-up of 12 passed: echo up" in told and "Gate of 12 passed: true" in told
    said = repo.swarm(f"verify --commit {BRANCH}").out
    assert "\nBudget:      approved by nobody on record (" in said and "Approved by" not in said


def test_a_finished_review_gives_one_way_to_start_afresh_and_it_works(repo, agent):
    first, _ = review(repo, team(agent))
    said = repo.swarm(f"review 12-mean.md {team(agent)}").err
    assert re.findall("To start .*", said) == ["To start afresh, rename or delete its branches and add --new."]
    git(repo.root, "branch", "-m", BRANCH, "kept")
    assert review(repo, f"{team(agent)} --new")[0]["run"] != first["run"]


def test_the_retry_that_a_block_suggests_works_as_printed(repo, agent):
    out = repo.swarm(f"review 12-mean.md {team(agent, reviewer=ONCE, patcher=ADDS)} --rounds 1").out
    hint = re.search("For another round: swarm (.*)", out)[1]
    assert repo.ok(hint.replace(" ISSUE ", " 12 "))["status"] == "approved"


def test_a_finding_is_shown_once_on_one_line_and_retry_asks_for_all_that_it_needs(repo, agent):
    finding = {"file": "calc.py", "line": 0, "problem": "It is wrong.\nMend it."}
    reviewers = f"{says(repo, 'a', 'blocked', finding)} {says(repo, 'b', 'blocked', finding)}"
    out = repo.swarm(f"review 12-mean.md {team(agent)} {reviewers} --rounds 1").out
    assert [line for line in out.splitlines() if "wrong." in line] == ["  calc.py: It is wrong. Mend it."]
    forget_agents()
    needed = "with --command CMD, and the reviewers, with --reviewer-command CMD --reviewer-command CMD:"
    assert needed in repo.swarm("retry latest").err
    assert "with --command CMD: a command" in repo.swarm(f"retry latest {reviewers}").err


def test_only_a_branch_that_holds_a_commit_by_hand_says_so(repo, agent):
    for name, more in {"1.md": "", "2.md": "Depends on #1", "3.md": ""}.items():
        repo.write(name, f"# Work\n\n{more}\n\n## Acceptance criteria\n- Done\n")
    reviewer = "verdict('Wrong') if (unit, attempt) == ('1', 1) else verdict()"
    _, blocked = review(repo, f"{team(agent, ADDS, reviewer)} --rounds 1", "1.md 2.md 3.md")
    commit_on(repo, "fix/issue-1", {"mine.txt": "mine"})
    reviewed, found = retry(repo, agent, "1")
    by_hand = {id: "added by hand" in Path(path).read_text("utf-8") for id, path in reviewed["texts"].items()}
    assert by_hand == {"1": True, "2": True, "3": False}
    said = repo.swarm(f"verify --commit {blocked['commit']}").out
    assert f"blocked commit {blocked['commit']}: issue 1 is approved at {found['commit']}." in said


def test_set_up_is_not_called_a_gate_and_a_patchers_report_names_its_round(repo, agent):
    reviewed, _ = review(repo, f"{team(agent, reviewer=ONCE, patcher=ADDS)} --setup true --gate 'test 1'")
    text, shown = Path(reviewed["texts"]["12"]).read_text("utf-8"), repo.swarm("show latest 12").out
    assert "- true (set-up): passed\n- test 1: passed" in text and "## The patcher's report, round 2" in text
    assert "set-up passed: true" in shown and "gate passed: test 1" in shown


def test_a_colleagues_remote_branch_is_named_in_the_advice(repo, agent, tmp_path_factory, monkeypatch):
    stand_in_for_github(repo, tmp_path_factory.mktemp("github"), monkeypatch)
    commit = commit_on(repo, "scratch", {"theirs.txt": "theirs"})
    git(repo.root, "push", "-q", "origin", f"{commit}:refs/heads/team/login")
    line = f"review 12-mean.md {team(agent)} --branch"
    assert 'Did you mean "origin/team/login"?' in repo.swarm(f"{line} team/login").err
    assert "git branch NAME origin/team/login" in repo.swarm(f"{line} origin/team/login --pr").err


def test_a_branch_that_took_in_the_base_is_judged_by_its_own_change(repo, agent):
    review(repo, team(agent))
    commit_files(repo, {"news.txt": "news"})
    git(repo.root, "switch", "-q", BRANCH)
    git(repo.root, "merge", "-q", "--no-edit", "main")
    _, found = review(repo, f"{team(agent)} --branch {BRANCH} --base main")
    assert [file["path"] for file in found["files"]] == ["calc.py"]
    assert repo.ok(f"verify --commit {BRANCH} --base main")


def test_no_agent_writes_on_the_branch_while_it_is_checked_out(repo, agent):
    options = team(agent, "open('half.txt', 'w').write('half'); raise SystemExit(1)")
    run = review(repo, options)[0]["run"]
    git(repo.root, "switch", "-q", BRANCH)
    done = repo.swarm(f"review 12-mean.md {options}")
    assert run in done.out and "checked out" in done.out + done.err and roles(agent) == ["coder"]


def test_a_policy_that_wants_signatures_and_lists_no_signer_is_told_at_once(repo, agent):
    repo.write(".swarm/policy.toml", "signed_verdicts = true\n")
    git(repo.root, "add", ".swarm")
    git(repo.root, "commit", "-qm", "Require signatures")
    assert "main lists nobody in .swarm/allowed_signers" in repo.swarm(f"review 12-mean.md {team(agent)}").err
