import copy
import json

import pytest

from ledger.contracts.definitions.chain import fill_prompt
from tests.support.scripted import alive, assert_whole, background, until

FILE = ".pi/agents/factory-chain.json"
CHAINS = {
    "agents": {
        "planner": {"description": "Plans", "tools": "read, grep", "system": "You plan."},
        "builder": {"tools": "read,write", "system": "You build."},
    },
    "chains": {
        "ship": {
            "description": "Plan, then build",
            "steps": [
                {"agent": "planner", "prompt": "Plan $INPUT"},
                {"agent": "builder", "prompt": "Build $INPUT for $ORIGINAL"},
            ],
        }
    },
}
ECHO = "print(f'{role} says $ORIGINAL', end='')"


def with_gate(gate, step=1):
    chains = copy.deepcopy(CHAINS)
    chains["chains"]["ship"]["steps"][step]["gate"] = gate
    return chains


@pytest.fixture(autouse=True)
def _chain_file(project):
    project.write(FILE, CHAINS)


def test_each_step_is_a_fresh_process_that_gets_only_the_output_before_it(project, agent):
    chained = project.ok(f"chain ship 'a $INPUT kite' {agent.does(ECHO)}")
    first, second = agent.starts()
    assert first["prompt"] == "You plan.\n\nPlan a $INPUT kite"
    assert second["prompt"] == "You build.\n\nBuild planner says $ORIGINAL for a $INPUT kite"
    assert (first["env"]["SWARM_TOOLS"], second["env"]["SWARM_TOOLS"]) == ("read,grep", "read,write")
    assert (chained["status"], chained["output"]) == ("passed", "builder says $ORIGINAL")
    envelope = json.loads(project.tree(chained["run"])["steps/2-builder.json"])
    assert envelope == chained["steps"][1]
    assert list(envelope) == ["step", "agent", "model", "output", "tokens", "cost_usd", "elapsed_ms", "exit_code"]
    assert [event["payload"]["raw"] for event in project.events("latest", "AgentFinished")] == [None, None]


def test_a_chain_is_a_run_like_any_other(project, agent):
    run = project.ok(f"chain ship kite {agent.does(ECHO)}")["run"]
    assert_whole(project, run)
    found = project.ok(f"inspect {run}")
    assert (found["status"], found["counts"]["valid"], found["bill"]["agents"]) == ("passed", 2, 2)
    assert [(r["kind"], r["status"]) for r in project.ok("runs")["runs"]] == [("chain", "passed")]
    assert "Chain passed: every step answered" in project.swarm(f"log {run}").out
    assert project.tree(run)["result.md"].startswith(b"> Every step of this chain was written by an AI agent.")
    assert f"tally takes a panel, a jury or a fanout; run {run} is a chain" in project.swarm(f"tally {run}").err


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("print('half'); sys.exit('it broke')", "step 1-planner failed: it broke"),
        ("print('  ')", "step 1-planner said nothing"),
        ("time.sleep(600)", "step 1-planner timed out"),
    ],
)
def test_a_step_that_fails_times_out_or_says_nothing_stops_the_chain(project, agent, script, reason):
    done = project.swarm(f"chain ship kite --json {agent.does(script)} --timeout {1 if 'sleep' in script else 100}")
    assert (done.code, done.json["status"], done.json["reason"]) == (1, "failed", reason)
    assert len(project.events("latest", "AgentStarted")) == 1
    assert_whole(project, done.json["run"])


def test_a_gate_reads_its_steps_output_and_gives_the_verdict(project, agent):
    project.write(FILE, with_gate("grep -q 'builder says' && test -f pitch.md"))
    assert project.ok(f"chain ship kite {agent.does(ECHO)}")["reason"] == "every step answered and every gate passed"

    project.write(FILE, with_gate("echo no plan; exit 3", step=0))
    done = project.swarm(f"chain ship kite {agent.does(ECHO)} --json")
    assert (done.code, done.json["reason"]) == (1, "the gate of step 1-planner failed (exit 3)")
    assert len(agent.starts("builder")) == 1 and b"no plan" in project.tree(done.json["run"])["result.md"]


def test_after_a_kill_the_same_command_goes_on_from_the_step_that_was_cut(project, agent):
    options = agent.does('wait_for("go") if role == "builder" else None; print(role)')
    line = f"chain ship kite {options}"
    with background(project, line):
        until(lambda: agent.starts("builder"))
    until(lambda: not alive(agent.starts("builder")[0]["pid"]))
    assert project.ok("inspect latest")["progress"] == {"1-planner": "answered", "2-builder": "interrupted"}
    agent.release()
    chained = project.ok(line)
    assert [start["role"] for start in agent.starts()] == ["planner", "builder", "builder"]
    assert len(project.ok("runs")["runs"]) == 1
    assert_whole(project, chained["run"])


def test_a_chain_over_budget_waits_for_a_person(project, agent):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    refused = project.swarm(f"chain ship kite {agent.does(ECHO)}")
    assert refused.code == 2 and "re-run chain with --approved" in refused.out and agent.starts() == []
    run = project.ok("approve latest --yes")["run"]
    assert project.ok(f"run {run} {agent.does(ECHO)}")["status"] == "passed"
    assert_whole(project, run)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "chain shipp kite --agent command --command 'true {tools}'",
            f'Unknown chain "shipp" in {FILE}. Did you mean "ship"?',
        ),
        ("chain ship ' ' --agent command --command 'true {tools}'", "A chain needs a task"),
        ("chain ship kite --agent command --command true", "A command cannot be held to the tools read,grep"),
        ("chain ship kite --agent llm", '(For the chain\'s agent "planner".)'),
        ("chain ship kite --agent codex", '(For the chain\'s agent "planner".)'),
        ("chain ship kite --file none.json", "Chain file does not exist: none.json"),
    ],
)
def test_what_cannot_be_done_as_written_is_refused_before_anything_starts(project, line, message):
    done = project.swarm(line)
    assert done.code == 1 and message in done.err
    assert project.ok("runs")["runs"] == []


def test_a_step_with_an_unknown_agent_is_refused_with_its_place(project):
    project.write(FILE, json.dumps(CHAINS).replace('"agent": "builder"', '"agent": "biulder"'))
    error = project.swarm("chains").err
    assert "chains.ship.steps[1].agent" in error and FILE in error and 'Did you mean "builder"?' in error


def test_without_a_file_the_packaged_chains_apply(project, agent):
    (project.root / FILE).unlink()
    assert [chain["name"] for chain in project.ok("chains")["chains"]] == ["plan-only", "plan-build"]
    project.ok(f"chain plan-only kite {agent.does(ECHO)}")
    assert {start["env"]["SWARM_TOOLS"] for start in agent.starts()} == {"read,grep,find,ls"}


def test_the_task_may_come_on_stdin_in_any_encoding(project, agent):
    assert project.spawn(f"chain ship - {agent.does(ECHO)}", input="un\r\ncerf-volant é".encode("utf-16")).code == 0
    assert agent.starts()[0]["prompt"].endswith("Plan un\ncerf-volant é")


def test_an_agents_control_characters_do_not_reach_the_terminal(project, agent):
    options = agent.does('print(chr(27) + "[2J" + chr(7))')
    done = project.swarm(f"chain ship kite {options}")
    assert "\\x1b[2J\\x07" in done.out and "\x1b" not in done.out + done.err


def test_an_imported_chain_is_read_but_its_gates_are_never_run(project, agent, tmp_path):
    project.write(FILE, with_gate("touch ran"))
    options = agent.does('sys.exit("Not logged in")')
    run = project.swarm(f"chain ship kite --json {options}").json["run"]
    copied = project.ledger(run).rename(tmp_path / "theirs.db")
    project.ok(f"import {copied}")
    done = project.swarm(f"run {run} {agent.does(ECHO)}")
    assert done.code == 1 and "was imported" in done.err and not (project.root / "ran").exists()


def test_placeholders_are_filled_in_one_pass():
    assert fill_prompt("$INPUT/$ORIGINAL", "$ORIGINAL \\1", "$INPUT") == "$ORIGINAL \\1/$INPUT"


def test_a_task_typed_under_an_ascii_locale_reaches_the_agent_whole(project, agent):
    escaped = "café".encode().decode("ascii", "surrogateescape")
    project.ok(f"chain ship {escaped} {agent.does(ECHO)}")
    assert agent.starts()[0]["prompt"] == "You plan.\n\nPlan café"
