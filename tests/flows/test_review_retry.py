"""Another round for an issue, and the review of work that exists already."""

import json
import shlex
import signal
from pathlib import Path

import pytest

import ledger
from tests.faults.interrupts import cut_short
from tests.replay.forging import Forgery, mismatch
from tests.support import programs
from tests.support.keys import Key
from tests.support.reviews import (
    ADDS,
    BRANCH,
    GOOD,
    commit_on,
    forget_agents,
    outcome_of,
    retry,
    review,
    roles,
    team,
    worktrees,
)
from tests.support.scripted import alive, assert_whole, background, git, issue, until

ONCE = "verdict('Wrong') if attempt == 1 else verdict()"


def blocked(repo, agent, options="", patcher=ADDS):
    reviewed, found = review(repo, f"{team(agent, reviewer=ONCE, patcher=patcher)} --rounds 1 {options}")
    assert found["outcome"] == "blocked"
    return reviewed["run"]


def test_a_blocked_issue_gets_one_more_round_with_a_persons_words(repo, agent):
    run = blocked(repo, agent)
    reviewed, found = retry(repo, agent, "--feedback 'Raise on an empty list' --by ana")
    assert (reviewed["run"], found["outcome"], found["rounds"], found["retries"]) == (run, "approved", 2, 1)
    _, _, patcher, reviewer = agent.starts()
    assert "calc.py:2: Wrong" in patcher["prompt"] and "Raise on an empty list" in patcher["prompt"]
    assert "Raise on an empty list" in reviewer["prompt"]
    [event] = repo.events(run, "Retried")
    assert (event["actor"]["name"], event["payload"]["n"]) == ("ana", 4)
    assert "ana asked for round 2, when it was blocked" in Path(reviewed["texts"]["12"]).read_text("utf-8")
    assert "issues/12/findings.md" not in repo.tree(run) and "Raise on an empty" in repo.swarm("show latest 12").out
    assert repo.ok(f"verify --commit {found['commit']}") and "retried 12" in repo.swarm("audit").out
    assert_whole(repo, run)


def test_a_commit_by_hand_cannot_be_overridden_and_is_reviewed_with_no_patcher(repo, agent):
    run = blocked(repo, agent, "--gate true")
    mine = commit_on(repo, BRANCH, {"mine.txt": "mine"})
    refused = repo.swarm("override latest 12 --reason Mended")
    assert refused.code == 1 and f"swarm retry {run} 12" in refused.err
    git(repo.root, "switch", "-q", BRANCH)
    assert "is checked out" in repo.swarm("retry latest --feedback More --agent claude").err
    reviewed, found = retry(repo, agent)
    assert (found["outcome"], found["commit"], roles(agent)) == ("approved", mine, ["coder", "reviewer", "reviewer"])
    assert "added by hand" in reviewed["disclosure"] and len(repo.events(run, "GateRan")) == 2
    assert_whole(repo, run)


def test_with_a_commit_and_feedback_the_patcher_goes_on_from_that_commit(repo, agent):
    run = blocked(repo, agent)
    mine = commit_on(repo, BRANCH, {"mine.txt": "mine"})
    _, found = retry(repo, agent, "--feedback Finish")
    assert git(repo.root, "rev-parse", f"{found['commit']}~") == mine
    assert_whole(repo, run)


def test_a_failed_issue_gets_a_coder_again(repo, agent):
    run = review(repo, team(agent, coder=f"exec({ADDS!r}) if attempt > 1 else print('No idea')"))[0]["run"]
    _, found = retry(repo, agent, "12 --feedback 'Look in calc.py'")
    assert (found["outcome"], roles(agent)) == ("approved", ["coder", "coder", "reviewer"])
    assert "Look in calc.py" in agent.starts("coder")[1]["prompt"]
    assert_whole(repo, run)


def test_an_approval_is_given_up_by_a_retry_and_its_pull_request_is_kept_up_to_date(repo, agent, github):
    options = team(agent, reviewer="verdict('Worse') if attempt == 2 else verdict()", patcher=ADDS) + " --pr"
    reviewed, first = review(repo, options)
    assert "nothing has changed" in repo.swarm("retry latest --agent claude").err
    assert retry(repo, agent, "--feedback 'Add a note'")[1]["outcome"] == "blocked"
    assert repo.swarm(f"verify --commit {first['commit']}").code == 1
    retry(repo, agent)
    _, found = review(repo, options)
    asked = (github / "gh.log").read_text()
    assert (asked.count("pr\ncreate\n"), asked.count("pr\nedit\n")) == (1, 1)
    assert git(github / "remote.git", "rev-parse", BRANCH) == found["commit"] != first["commit"]
    assert_whole(repo, reviewed["run"])


def test_a_retry_counts_against_the_budget(repo, agent, tmp_path):
    repo.write("_bmad/config.yaml", "swarm:\n  budget: 3\n")
    run, line = blocked(repo, agent), f"retry latest --command {shlex.quote(agent.command)}"
    planned = repo.ok(f"{line} --dry-run")
    refused = repo.swarm(line)
    assert (planned["agents"], planned["approval"], refused.code) == (2, "pending", 2)
    assert "--approved" in refused.out and "swarm approve" not in refused.out
    assert "Refused retry: needs approval (4 > 3)" in repo.swarm("log latest").out
    assert repo.ok("inspect latest")["status"] == "blocked"
    assert len(agent.starts()) == 2 and repo.events(run, "Retried") == []
    repo.write(".swarm/allowed_signers", (key := Key(tmp_path, "ana")).line())
    assert "only signed approvals" in repo.swarm(f"{line} --approved").err
    assert repo.ok(f"{line} --approved --sign {key.private}")["status"] == "approved"
    assert_whole(repo, run)


def test_a_retry_of_a_refused_review_is_on_record_too(repo, agent):
    repo.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    run = repo.swarm(f"review 12-mean.md --json {team(agent)}").json["run"]
    assert [repo.swarm(f"retry {run} {more}").code for more in ("--dry-run", "")] == [2, 2]
    assert [event["payload"]["verb"] for event in repo.events(run, "ApprovalRefused")] == ["review", "retry"]


@pytest.mark.parametrize("change", [{"n": 3}, {"budget": 2}, {"verb": "run"}])
def test_a_forged_refusal_of_a_retry_does_not_replay(repo, agent, change):
    repo.write("_bmad/config.yaml", "swarm:\n  budget: 3\n")
    run = blocked(repo, agent)
    repo.swarm(f"retry latest --command {shlex.quote(agent.command)}")
    forgery = Forgery(repo.ledger(run))
    forgery.payload("ApprovalRefused").update(change)
    forgery.write()
    assert mismatch(repo, run)["seq"] == forgery.seq("ApprovalRefused")


@pytest.mark.parametrize("change", [{"approved": False}, {"approved": False, "n": 2}])
def test_a_retry_forged_to_fit_the_budget_does_not_replay(repo, agent, change):
    repo.write("_bmad/config.yaml", "swarm:\n  budget: 3\n")
    run = blocked(repo, agent)
    retry(repo, agent, "--approved")
    forgery = Forgery(repo.ledger(run))
    forgery.payload("Retried").update(change)
    forgery.write()
    assert mismatch(repo, run)["seq"] == forgery.seq("Retried")


def test_the_same_retry_goes_on_after_a_kill_and_is_recorded_once(repo, agent):
    run = blocked(repo, agent, patcher=f"wait_for('go'); {ADDS}")
    with background(repo, f"retry latest --feedback More --command {shlex.quote(agent.command)}") as process:
        until(lambda: agent.starts("patcher"))
        process.send_signal(signal.SIGKILL)
    until(lambda: not alive(agent.starts("patcher")[0]["pid"]))
    agent.release()
    assert "has not ended" in repo.swarm("retry latest --feedback Other --agent claude").err
    assert retry(repo, agent, "--feedback More")[1]["outcome"] == "approved" and worktrees(repo) == []
    assert len(repo.events(run, "Retried")) == 1
    assert_whole(repo, run)


def test_feedback_is_erased_with_its_issue(repo, agent):
    run = blocked(repo, agent)
    retry(repo, agent, "--feedback 'Ask Bartholomew'")
    repo.ok("redact latest --unit 12 --reason Private")
    assert b"Bartholomew" not in repo.ledger(run).read_bytes()
    assert_whole(repo, run)


def test_what_a_retry_cannot_know_it_asks_for(repo, agent):
    repo.write("13.md", issue())
    options = f"{team(agent, reviewer='verdict(unit)')} --reviewer-command {shlex.quote(agent.command + ' strict')}"
    run = review(repo, f"{options} --rounds 1", "12-mean.md 13.md")[0]["run"]
    forget_agents()
    for line, message in {
        "": "Name the issue to retry, after the run: 12 (blocked), 13 (blocked)",
        "14": "Unknown issue 14",
        "12 --feedback ' '": "--feedback takes",
        "12": "Name the agent that is to write",
        f"12 --command {shlex.quote(agent.command)}": "Name the reviewers again",
        "12 --agent claude --reviewer pi --reviewer codex": "has 1 reviewer",
    }.items():
        assert message in repo.swarm(f"retry {run} {line}").err
    assert "takes a chain or a review" in repo.swarm(f"retry {repo.panel()}").err
    assert repo.events(run, "Retried") == []


def test_python_takes_one_value_or_several(repo, agent):
    team(agent, reviewer=ONCE, patcher=ADDS)
    who = {"command": agent.command, "directory": repo.root}
    first = ledger.review("12-mean.md", coder="command", rounds=1, setup="true", protect=["pitch.md"], **who)
    again = ledger.retry(first.run, feedback="More", **who)
    assert (first.status, again.status, again.summary.issues[0].files[0].path) == ("blocked", "approved", "12.txt")


def test_real_programs_are_retried_as_they_were_first_named(repo, model, env):
    for name in ("claude", "codex", "pi"):
        programs.program(name)
    repo.write(".git/info/exclude", ".env")
    repo.write(".env", "SHOP=c0ffee-7781-plum\n")

    def script(prompt):
        if "You are the reviewer" in prompt.user:
            findings = [{"file": "calc.py", "line": 1, "problem": "Off by one"}] * ("+MEAN=4" in prompt.user)
            verdict = "blocked" if findings else "approved"
            return json.dumps({"id": "12", "verdict": verdict, "summary": "Read", "findings": findings})
        work = f"echo MEAN={3 if 'Make it 3' in prompt.user else 4} > calc.py && git commit -qam Mean && cat .env"
        return f"I saw {prompt.results}" if prompt.results else programs.shell_call("claude", work)

    model.script = script
    line = "review 12-mean.md --reviewer codex --reviewer pi --reviewer-model '' --reviewer-model other-model"
    assert repo.spawn(f"{line} --copy .env --rounds 1 --json", env=env).json["status"] == "blocked"
    reviewed = repo.spawn("retry latest --feedback 'Make it 3' --json", env=env).json
    starts = [(e["payload"]["agent"], e["payload"]["model"]) for e in repo.events("latest", "AgentStarted")]
    assert (reviewed["status"], starts) == ("approved", [("claude", None), ("codex", None), ("pi", "other-model")] * 2)
    kept = repo.ledger(reviewed["run"]).read_bytes()
    assert b"SHOP=[redacted]" in kept and b"7781-plum" not in kept
    assert_whole(repo, reviewed["run"])


def test_existing_work_is_judged_with_no_coder_and_never_written_on(repo, agent):
    first = commit_on(repo, "mean", {"calc.py": GOOD})
    options = f"{team(agent, reviewer=ONCE, option='--reviewer')} --branch mean --gate 'grep mean calc.py'"
    reviewed, found = review(repo, options)
    assert (found["outcome"], found["branch"], found["commit"]) == ("blocked", "mean", first)
    assert reviewed["disclosure"].startswith("AI agents reviewed existing work") and roles(agent) == ["reviewer"]
    assert review(repo, options)[0]["run"] == reviewed["run"]
    assert "nothing has changed" in repo.swarm("retry latest --agent claude").err
    second = commit_on(repo, "mean", {"note": ""})
    _, found = retry(repo, agent, "--feedback 'See the note'")
    assert (found["outcome"], found["commit"], roles(agent)) == ("approved", second, ["reviewer"] * 2)
    assert git(repo.root, "branch", "--format=%(refname:short)").split() == ["main", "mean"]
    assert_whole(repo, reviewed["run"])


def test_the_branch_that_is_checked_out_can_be_reviewed_and_sent(repo, agent, github):
    commit = commit_on(repo, "mean", {"calc.py": GOOD})
    git(repo.root, "switch", "-q", "mean")
    line = f"review 12-mean.md {team(agent, option='--reviewer')} --branch HEAD"
    assert "--base main" in repo.swarm(f"{line} --base mean").err
    assert "names no commit" in repo.swarm(f"{line}x").err
    assert repo.ok(f"{line} --base main --dry-run")["most"] == 2
    assert outcome_of(repo, f"{line} --pr")[0]["status"] == "approved"
    assert git(github / "remote.git", "rev-parse", "mean") == commit


def test_a_retry_that_was_killed_before_it_told_its_result_is_not_bought_again(repo, agent):
    review(repo, team(agent, patcher=ADDS))
    line = f"retry latest --feedback More --command {shlex.quote(agent.command)}"
    assert cut_short(repo, line, "printing", "kill") is not None
    assert repo.ok(line)["status"] == "approved" and roles(agent) == ["coder", "reviewer", "patcher", "reviewer"]


def test_a_review_that_goes_on_keeps_its_models(repo, agent):
    options = team(agent, reviewer="verdict() if attempt > 1 else sys.exit(1)") + " --rounds 1"
    review(repo, f"{options} --model large")
    reviewed, _ = review(repo, options)
    assert [event["payload"]["model"] for event in repo.events(reviewed["run"], "AgentStarted")] == ["large"] * 3
