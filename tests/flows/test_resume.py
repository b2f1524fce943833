import json
import os
import pty
import shutil
import signal
from contextlib import suppress

import pytest

from ledger import Progress
from ledger.cli.progress import bar
from tests.support.project import PANEL
from tests.support.scripted import alive, assert_whole, background, until


def waiting(*units):
    """With seed 7, units are asked in the order U004, U001, U005, U003, U002."""
    return f"wait_for('go') if unit in {units} else None; answer()"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_same_command_goes_on_and_no_filed_answer_is_paid_for_twice(project, agent, how):
    line = f"run {PANEL} --n 5 --seed 7 --wave 2 --json " + agent.does(waiting("U005", "U003"))
    with background(project, line) as process:
        until(lambda: len(agent.starts()) == 4)
        process.send_signal(how)
        out, err = process.communicate()
    if how == signal.SIGKILL:
        until(lambda: not any(alive(start["pid"]) for start in agent.starts()))
    else:
        assert not any(alive(start["pid"]) for start in agent.starts())
        assert (process.returncode, json.loads(out)["stopped"]) == (1, "interrupted") and b"Traceback" not in err

    agent.release()
    ran = project.ok(line)
    assert agent.units() == ["U001", "U002", "U003", "U003", "U004", "U005", "U005"]
    assert [run["id"] for run in project.ok("runs")["runs"]] == [ran["run"]]
    assert_whole(project, ran["run"])


def test_after_a_ctrl_c_that_came_with_the_last_answer_the_same_command_pays_for_nothing(project, agent):
    script = "answer(); sys.stdout.flush(); (folder / 'said').touch(); wait_for('go')"
    line = f"run {PANEL} --n 1 --json {agent.does(script)}"
    with background(project, line) as process:
        until((agent.folder / "said").exists)
        process.send_signal(signal.SIGINT)
        first = json.loads(process.communicate()[0])
    assert (first["status"], first["stopped"]) == ("complete", "interrupted")
    agent.release()
    assert (project.ok(line)["run"], len(agent.starts())) == (first["run"], 1)
    assert_whole(project, first["run"])
    assert project.ok(line)["run"] != first["run"]


def test_a_changed_command_buys_nothing_until_it_is_told_what_becomes_of_the_unfinished_run(project, agent):
    script = "answer() if unit == 'U001' else print('No.')"
    first = project.swarm(f"run {PANEL} --n 2 --json {agent.does(script)}").json["run"]
    agent.command += " --mended"
    line, paid = f"run {PANEL} --n 2 {agent.does('answer()')}", len(agent.starts())
    advice = f"add --new. To keep them and ask only the rest: swarm run {first} --agent"
    assert advice in project.swarm(f"{line} --dry-run").err
    assert advice not in project.swarm(f"{line} --dry-run --new").err
    stopped = project.swarm(line)
    assert stopped.code == 1 and advice in stopped.err and "has 1 of 2 answers" in stopped.err
    code, seen = at_a_terminal(project, line, b"\n")
    assert code == 1 and "Start a new run all the same?" in seen and advice in seen
    assert (len(agent.starts()), len(project.ok("runs")["runs"])) == (paid, 1)

    assert at_a_terminal(project, line, b"y\n")[0] == 0
    assert (len(agent.starts()), len(project.ok("runs")["runs"])) == (paid + 2, 2)


def test_two_commands_with_different_models_work_side_by_side(project, agent):
    line = f"run {PANEL} --n 3 --seed 7 --wave 1 " + agent.does(waiting("U002"))
    with background(project, f"{line} --model a") as first:
        until(lambda: len(agent.starts()) == 3)
        with background(project, f"{line} --model b") as second:
            until(lambda: len(agent.starts()) == 6 or second.poll() is not None)
            agent.release()
            assert (first.wait(), second.wait()) == (0, 0)


def test_where_the_briefs_could_not_be_written_the_command_takes_up_that_run(project, agent):
    run = project.ok(f"init {PANEL} --n 2")["run"]
    briefs, options = project.folder(run) / "briefs", agent.does("answer()")
    shutil.rmtree(briefs, ignore_errors=True)
    briefs.write_text("In the way", encoding="utf-8")
    assert project.swarm(f"run {run} {options}").code == 1
    briefs.unlink()
    assert project.ok(f"run {PANEL} --n 2 {options}")["run"] == run


def test_a_chance_used_before_a_kill_stays_used(project, agent):
    options = agent.does('wait_for("go") if attempt == 2 else None; print("No.")')
    line = f"run {project.panel(1)} {options}"
    with background(project, line):
        until(lambda: len(agent.starts()) == 2)
    assert project.swarm(line).code == 1
    assert len(agent.starts()) == 3


def test_a_file_changed_outside_the_scopes_before_a_kill_is_still_reported(project, agent):
    script = "write('stray.txt', 'x') if attempt == 1 else None; wait_for('go'); answer()"
    line = f"run {project.fanout()} --no-isolate {agent.does(script)}"
    with background(project, line):
        until(lambda: len(agent.starts()) == 2 and (project.root / "stray.txt").exists())
    until(lambda: not any(alive(start["pid"]) for start in agent.starts()))
    agent.release()
    assert project.ok(line)["outsideScopes"] == ["stray.txt"]


def test_a_second_swarm_run_starts_no_unit_while_the_bookkeeping_verbs_still_work(project, agent):
    run = project.panel(4)
    line = f"run {run} --wave 1 " + agent.does(waiting("U003"))
    with background(project, line) as first:
        until(lambda: len(agent.starts()) == 3)
        second = project.swarm(line)
        assert second.code == 1 and f"Another swarm is driving run {run}" in second.err
        project.write("reply.txt", {"id": "U002", "buys": False, "reason": "By hand"})
        project.ok(f"save {run} U002 --input reply.txt")
        agent.release()
        assert first.wait() == 0
    assert agent.units() == ["U001", "U003", "U004"]


def at_a_terminal(project, line, typed):
    ours, theirs = pty.openpty()
    seen = b""
    with background(
        project, line, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        os.write(ours, typed)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                seen += chunk
        os.close(ours)
        return process.wait(), seen.decode()


def test_at_a_terminal_the_approval_is_offered_and_a_bar_shows_the_progress(project, agent):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 2\n  wave: 1\n")
    line = f"run {PANEL} --n 3 {agent.does('answer()')}"
    code, seen = at_a_terminal(project, line, b"n\n")
    assert code == 2 and "Approve 3 agents?" in seen and agent.starts() == []

    code, seen = at_a_terminal(project, line, b"y\n")
    assert code == 0 and "] 1/3 done, 0 failed, 1 running, cost unknown" in seen
    assert project.events("latest", "ApprovalGranted")[0]["payload"]["how"] == "prompt"


def test_the_bar_shows_done_failed_cost_and_time_left_within_the_width():
    progress = Progress(total=10, done=5, failed=1, running=2, cost_usd=0.25, seconds_left=75, run="r")
    assert bar(progress, 100) == f"[{'#' * 15}!!!{'.' * 12}] 5/10 done, 1 failed, 2 running, $0.2500, 1:15 left"
    assert len(bar(progress, 40)) == 39


def test_each_command_goes_on_with_its_own_run_and_models_are_not_mixed(project, agent):
    def stopped(options):
        return project.swarm(f"run {PANEL} --n 2 --json {options}").json["run"]

    first = agent.does("sys.exit('Not logged in')")
    agent.command += " other-model"
    commands = [first, f"{first} --model other", agent.does("sys.exit('Not logged in')")]
    runs = list(map(stopped, commands))
    assert len(set(runs)) == 3 and list(map(stopped, commands)) == runs


def test_two_identical_commands_at_once_pay_for_one_run(project, agent):
    options = agent.does("wait_for('go'); answer()")
    line = f"run {PANEL} --n 2 {options}"
    with background(project, line) as first, background(project, line) as second:
        until(lambda: 1 in (first.poll(), second.poll()))
        agent.release()
        assert sorted([first.wait(), second.wait()]) == [0, 1]
    assert len(agent.starts()) == 2 and len(project.ok("runs")["runs"]) == 1


@pytest.mark.parametrize("other", ["--n 3 --seed 8", "--n 4 --seed 7", "--n 3 --seed 7 --repeat 2"])
def test_a_new_run_of_the_same_question_asks_before_it_leaves_paid_answers(project, agent, other):
    options = agent.does("answer() if unit != 'U003' or (folder / 'go').exists() else sys.exit(3)")
    first = project.swarm(f"run {PANEL} --n 3 --seed 7 --json {options}").json["run"]
    agent.release()
    asked, refused = len(agent.starts()), project.swarm(f"run {PANEL} {other} {options}")
    assert f"{first} is unfinished, and has 2 of 3 answers to the same question" in refused.err
    assert len(agent.starts()) == asked
    project.ok(f"run {PANEL} {other} {options} --new")
    project.ok(f"run {PANEL} --n 1 {options}")


def test_a_run_that_its_cap_stopped_does_not_go_on_without_one(project, agent):
    options = agent.does("answer()")
    assert project.swarm(f"run {PANEL} --n 2 --max-cost 0 --json {options}").json["stopped"] == "max-cost"
    for line in (f"run {PANEL} --n 2", "run latest"):
        assert "To go on, give --max-cost" in project.swarm(f"{line} {options}").err
    assert not agent.starts()
