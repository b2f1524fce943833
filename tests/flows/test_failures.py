"""What `run`, `chain` and `review` do when agents fail."""

import json
import resource
import shlex
import shutil
import subprocess

import pytest

from ledger.core import pacing
from tests.flows.test_chain import CHAINS, ECHO, FILE, with_gate
from tests.flows.test_resume import at_a_terminal
from tests.flows.test_review import WRITES, review, team
from tests.support.project import PANEL, SWARM
from tests.support.scripted import assert_whole, background, git, issue, until

OUTAGE = "sys.exit('502 Bad Gateway')"
COSTS = """print('SWARM_USAGE {"costUsd": 1}', file=sys.stderr, flush=True)"""


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch, project):
    monkeypatch.setattr(pacing, "PAUSES", (0.01, 0.01))
    project.write(FILE, CHAINS)


def roles(agent):
    return [start["role"] for start in agent.starts()]


def test_the_same_command_asks_only_the_missing_unit_and_new_starts_afresh(project, agent):
    line = f"run {PANEL} --n 3 {agent.does('sys.exit(1) if unit == ' + repr('U002') + ' else answer()')}"
    run = project.swarm(f"{line} --json").json["run"]
    assert project.swarm(f"{line} --dry-run --new --json").json["run"] is None
    agent.does("answer()")
    again = project.swarm(line)
    assert again.code == 0 and f"Going on with run {run}." in again.err
    assert agent.units() == ["U001", "U002", "U002", "U002", "U003"]
    assert_whole(project, run)


@pytest.mark.parametrize("script", ["pass", "print('Surely I would buy it.')"])
def test_a_first_wave_with_no_valid_answer_stops_the_run_and_costs_no_later_chance(project, agent, script):
    ran = project.swarm(f"run {project.panel(20)} --wave 5 --json {agent.does(script)}").json
    assert ran["stopped"] == "error" and len(agent.starts()) == 10
    assert ("Surely I would buy it." if "print" in script else "empty") in ran["message"]
    assert sum("its last" in unit["reason"] for unit in ran["tally"]["units"]["skipped"]) == 5
    assert project.ok(f"run latest {agent.does('answer()')}")["status"] == "complete"


@pytest.mark.parametrize("words", ["test_client: connection refused", "the rate limit test failed"])
def test_a_word_in_one_units_error_does_not_stop_the_others(project, agent, words):
    options = agent.does(f"sys.exit({words!r}) if unit == 'U001' else answer()")
    ran = project.swarm(f"run {project.panel(3)} --wave 1 --json {options}").json
    assert (ran["stopped"], [unit["id"] for unit in ran["missing"]]) == (None, ["U001"])


def test_a_reviewer_that_gives_no_verdict_stops_a_review_after_its_first_issues(repo, agent):
    names = [repo.write(f"{number}-mean.md", issue()).name for number in range(21, 27)]
    options = team(agent, reviewer="print('Looks fine to me')")
    done, _ = review(repo, f"{options} --wave 2 --rounds 1", " ".join(names))
    assert done["stopped"] == "error" and "26" not in agent.units()
    assert "as the reviewer" in done["message"] and "Looks fine to me" in done["message"]


@pytest.mark.parametrize(("command", "timeout"), [("false", 600), ("sleep 600", 0.2)])
def test_a_first_wave_that_errs_or_hangs_does_so_once(project, command, timeout):
    run = project.panel(20)
    ran = project.swarm(f"run {run} --wave 5 --json --agent command --command '{command}' --timeout {timeout}").json
    assert ran["stopped"] == "error" and len(project.events(run, "AgentStarted")) == 5


def test_a_wave_that_is_right_only_once_it_is_told_what_was_wrong_goes_on(project, agent):
    options = agent.does("answer(buys=True if 'field \"buys\" must be true or false' in prompt else 'yes')")
    assert project.ok(f"run {project.panel(8)} --wave 5 {options}")["verified"]
    assert '"buys": "yes"' in project.swarm("show latest U008").out


@pytest.mark.parametrize("end", ["sys.exit(3)", "time.sleep(600)"])
def test_a_whole_answer_counts_however_its_process_ended(project, agent, end):
    options = agent.does(f"answer(); sys.stdout.flush(); {end}")
    assert project.ok(f"run {project.panel(1)} {options} --timeout 3")["verified"]
    assert len(agent.starts()) == 1


def test_show_includes_what_a_failed_agent_printed(project, agent):
    project.swarm(f"run {project.panel(1)} " + agent.does("print('I got halfway'); sys.exit('boom')"))
    assert "| I got halfway" in (shown := project.swarm("show latest U001").out) and "boom" in shown


@pytest.mark.parametrize(("failure", "status"), [(OUTAGE, "stopped"), ("sys.exit('boom')", "failed")])
def test_a_chain_goes_on_from_the_step_whose_agent_failed(project, agent, failure, status):
    line = "chain ship kite --json " + agent.does(f"{failure} if role == 'builder' else print('A plan')")
    first = project.swarm(line).json
    assert (first["status"], first["goesOn"]) == (status, True)
    agent.does(ECHO)
    second = project.swarm(line).json
    assert (second["run"], second["status"], roles(agent).count("planner")) == (first["run"], "passed", 1)
    assert_whole(project, first["run"])


def test_a_chain_that_failed_its_gate_has_ended(project, agent):
    project.write(FILE, with_gate("exit 1"))
    first, second = (project.swarm(f"chain ship kite --json {agent.does(ECHO)}").json for _ in range(2))
    assert (first["status"], first["goesOn"]) == ("failed", False) and second["run"] != first["run"]


@pytest.mark.parametrize(
    ("script", "outcome", "rounds"),
    [
        ({"reviewer": OUTAGE}, "open", 1),
        ({"reviewer": "sys.exit('boom')"}, "failed", 2),
        ({"coder": "sys.exit('boom')"}, "failed", 1),
    ],
)
def test_a_review_goes_on_where_an_agent_failed_and_no_finished_coder_is_paid_again(
    repo, agent, script, outcome, rounds
):
    first, found = review(repo, team(agent, **script))
    assert found["outcome"] == outcome
    second, found = review(repo, team(agent))
    assert (second["run"], found["outcome"], found["rounds"]) == (first["run"], "approved", rounds)
    assert roles(agent).count("coder") == 1 + ("coder" in script)
    assert_whole(repo, first["run"])


@pytest.mark.parametrize(
    "script",
    [{"coder": "commit('calc.py', 'x')"}, {"coder": f"{WRITES}; sys.exit(1)"}, {"reviewer": "verdict(); sys.exit(1)"}],
)
def test_a_finished_commit_or_verdict_counts_however_its_process_ended(repo, agent, script):
    reviewed, found = review(repo, team(agent, **script))
    assert (found["outcome"], roles(agent)) == ("approved", ["coder", "reviewer"])
    assert_whole(repo, reviewed["run"])


def test_a_second_reviewer_is_told_what_was_wrong_with_the_first_verdict(repo, agent):
    reviewed, found = review(
        repo, team(agent, reviewer="verdict() if '- no JSON object found' in prompt else print('LGTM')")
    )
    assert (found["outcome"], found["rounds"]) == ("approved", 2)
    assert_whole(repo, reviewed["run"])


def test_replies_that_cannot_be_recorded_stop_the_run_are_named_and_count_against_the_cap(project, agent):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 << 10, 100 << 10))

    line = f"run {project.panel(8)} --wave 1 --max-cost 3 " + agent.does(f"{COSTS}; print('x' * 200_000); answer()")
    tries = [project.spawn(line, preexec_fn=small_disk) for _ in range(5)]
    assert "the work of 1 agent was lost (U004), which cost $1.00" in tries[0].err
    assert "Nothing was recorded" not in tries[0].err and "--max-cost is $3.00" in tries[-1].out
    assert len(agent.starts()) == 3


def test_the_status_is_the_truth_and_the_log_can_be_followed(project, agent):
    def seen():
        found = project.ok("inspect latest")
        assert project.ok("runs")["runs"][0]["status"] == found["status"]
        return found["status"], found["activity"], found["progress"]["1-planner"]

    line = "chain ship kite " + agent.does("wait_for('go'); print('Done')")
    with background(project, line) as driver:
        until(agent.starts)
        assert seen() == ("running", "running", "at work")
        driver.kill(), driver.wait()
    assert seen() == ("interrupted", "interrupted", "interrupted")
    with background(project, line):
        until(lambda: len(agent.starts()) == 2)
        with subprocess.Popen(
            [*SWARM, "log", "latest", "--follow", "--json"], cwd=project.root, stdout=subprocess.PIPE
        ) as log:
            assert json.loads(log.stdout.readline())["type"] == "ChainCreated"
            agent.release()
            assert [json.loads(line)["type"] for line in log.stdout][-2:] == ["ChainEnded", "PassEnded"]
    assert seen() == ("passed", "ended", "answered")


def test_a_panel_whose_driver_was_killed_says_so(project, agent):
    with background(project, f"run {project.panel(1)} " + agent.does("wait_for('go')")):
        until(agent.starts)
        assert project.ok("inspect latest")["status"] == "running"
    found = project.ok("inspect latest")
    assert (found["status"], found["run"]["status"]) == ("interrupted", "briefed")


@pytest.mark.parametrize("refused", [True, False])
@pytest.mark.parametrize("route", ["import", "git", "history"])
def test_someone_elses_gate_runs_only_once_a_person_has_seen_it(repo, agent, tmp_path, route, refused):
    repo.write(FILE, with_gate("touch ran"))
    repo.write("_bmad/config.yaml", f"swarm:\n  budget: {1 if refused else 9}\n")
    run = repo.swarm(f"chain ship kite --json {agent.does(OUTAGE)}").json["run"]
    if route == "import":
        repo.ok(["import", shutil.move(repo.ledger(run), tmp_path / "theirs.db")])
    else:
        git(repo.root, "add", "-f", repo.ledger(run))
    if route == "history":
        git(repo.root, "commit", "-qm", "Share the run")
        git(repo.root, "rm", "-q", "--cached", repo.ledger(run))
        git(repo.root, "commit", "-qm", "Stop sharing it")
    if refused:
        run = repo.ok("approve latest --yes")["run"]
    line, started = f"run {run} {agent.does(ECHO)}", len(agent.starts())
    assert "--allow-gate 'touch ran'" in repo.ok(f"{line} --dry-run")["warnings"][0]
    assert repo.ok(f"{line} --dry-run --allow-gate 'touch ran'")["warnings"] == []
    for done in (repo.swarm(line), repo.swarm(f"{line} --allow-gate true")):
        assert done.code == 1 and "--allow-gate 'touch ran'" in done.err
    code, seen = at_a_terminal(repo, line, b"n\n")
    assert code == 1 and "It runs the command: touch ran" in seen
    assert len(agent.starts()) == started and not (repo.root / "ran").exists()
    agreed = (
        at_a_terminal(repo, line, b"y\n")[0]
        if refused
        else repo.swarm(f"{line} --allow-gate {shlex.quote('touch ran')}").code
    )
    assert agreed == 0 and (repo.root / "ran").exists()
    assert repo.events(run, "CommandsAccepted")[0]["payload"]["commands"] == ["touch ran"]
    assert_whole(repo, run)
