"""A step's own agent, its retries and its pause, and `swarm retry` on a chain."""

import json

import pytest

import ledger
from tests.support import programs
from tests.support.keys import Key
from tests.support.reviews import forget_agents
from tests.support.scripted import assert_whole, background, until

FILE = ".pi/agents/factory-chain.json"
ECHO = "print(f'{role} try {attempt}')"


def define(project, plan=None, build=None, planner=None, builder=None):
    agents = {
        "planner": {"tools": "", "system": "You plan."} | (planner or {}),
        "builder": {"tools": "read,grep,find,ls", "system": "You build."} | (builder or {}),
    }
    steps = [
        {"agent": "planner", "prompt": "Plan $INPUT"} | (plan or {}),
        {"agent": "builder", "prompt": "Build $INPUT"} | (build or {}),
    ]
    project.write(FILE, {"agents": agents, "chains": {"ship": {"steps": steps}}})


def roles(agent):
    return [start["role"] for start in agent.starts()]


@pytest.mark.parametrize(
    ("planner", "plan", "expected"),
    [
        ({}, {}, ("typed", "")),
        ({"model": "cheap", "thinking": "low"}, {}, ("cheap", "low")),
        ({"model": "cheap", "thinking": "low"}, {"model": "own", "thinking": "off"}, ("own", "off")),
        ({"program": "pi", "model": "of-pi"}, {"program": "command"}, ("typed", "")),
    ],
)
def test_a_step_wins_over_its_agent_and_that_over_the_command_line(project, agent, planner, plan, expected):
    define(project, plan=plan, planner=planner)
    run = project.ok(f"chain ship kite {agent.does(ECHO)} --model typed")["run"]
    told = [(start["env"]["SWARM_MODEL"], start["env"]["SWARM_THINKING"]) for start in agent.starts()]
    assert told == [expected, ("typed", "")]
    assert_whole(project, run)


@pytest.mark.parametrize(
    ("name", "level", "sent"),
    [
        ("claude", "low", lambda body: body["output_config"]["effort"] == "low"),
        ("claude", "off", lambda body: body.get("thinking", {}).get("type", "disabled") == "disabled"),
        ("codex", "high", lambda body: body["reasoning"]["effort"] == "high"),
        ("pi", "high", lambda body: body["reasoning_effort"] == "high"),
    ],
)
def test_an_endpoint_plans_and_a_real_program_builds_at_its_level(project, model, env, name, level, sent):
    programs.program(name)
    listed = project.root.joinpath(env["HOME"], ".pi/agent/models.json")
    listed.write_text(listed.read_text().replace('"id": "other-model"', '"id": "other-model", "reasoning": true'))
    strong = "claude-opus-4-6" if name == "claude" else "other-model"
    define(project, plan={"program": "openai", "model": "tiny", "thinking": "minimal"}, build={"thinking": level})
    model.script = lambda prompt: "THE PLAN" if "You plan." in prompt.system else "BUILT"
    done = project.spawn(f"chain ship kite --agent {name} --model {strong} --base-url {model.url}/v1 --json", env=env)
    assert (done.code, done.json["output"]) == (0, "BUILT"), done.out
    plan, build = model.prompts
    assert (plan.model, plan.body["reasoning_effort"], plan.tools) == ("tiny", "minimal", ())
    assert build.model == strong and "THE PLAN" in build.user and sent(build.body)
    assert_whole(project, done.json["run"])


def test_two_programs_share_a_chain_and_the_typed_model_stays_with_its_own(project, model, env):
    programs.program("pi"), programs.program("claude")
    define(project, builder={"program": "claude"})
    assert project.spawn("chain ship kite --agent pi --model other-model", env=env).code == 0
    assert [prompt.model for prompt in model.prompts] == ["other-model", programs.MODELS["claude"]]


@pytest.mark.parametrize(
    ("plan", "build", "options", "message"),
    [
        ({"thinking": "hihg"}, {}, "", 'Did you mean "high"?'),
        ({"program": "cluade"}, {}, "", 'Did you mean "claude"?'),
        ({"model": "--yolo"}, {}, "", "steps[0].model must be the name of a model"),
        ({"retries": 2}, {}, "", "steps[0].retries needs a gate"),
        ({"retries": 21, "gate": "true"}, {}, "", "must be an integer from 0 to 20"),
        ({"pause": "no"}, {}, "", "steps[0].pause must be true or false"),
        ({}, {"program": "openai", "model": "m"}, "", "The agent openai has no tools"),
        ({"program": "openai"}, {}, "--model for-pi", "The agent openai needs --model"),
        ({"program": "command"}, {}, "", 'The agent "command" needs a command'),
        ({"program": "claude", "thinking": "minimal"}, {}, "", 'no thinking level "minimal"'),
        ({"program": "llm", "thinking": "low"}, {}, "", "The agent llm has no thinking level"),
        ({}, {}, "--temperature 1", "The agent pi takes no --base-url"),
        ({}, {}, "--command cat", "The agent pi takes no --command"),
        ({"program": "pi"}, {"program": "pi"}, "--agent cluade", 'Unknown agent "cluade"'),
    ],
)
def test_what_a_step_cannot_have_is_refused_before_anything_starts(project, plan, build, options, message):
    define(project, plan, build)
    done = project.swarm(f"chain ship kite --dry-run {options}")
    assert done.code == 1 and message in done.err


def test_a_failed_gates_output_goes_back_to_the_step(project, agent):
    define(project, plan={"gate": r"grep -q 'try 3' || { printf '\033[31mE: no dates\n'; exit 4; }", "retries": 2})
    line = f"chain ship kite {agent.does(ECHO)}"
    assert [project.ok(f"{line} --dry-run")[key] for key in ("agents", "most")] == [2, 4]
    chained = project.ok(line)
    first, second, third, builder = (start["prompt"] for start in agent.starts())
    assert second.startswith(first) and "failed (exit 4)" in second and "<output>\nE: no dates\n" in second
    assert "planner try 2" in third and "planner try 1" not in third and builder.endswith("Build planner try 3\n")
    assert chained["progress"]["1-planner"] == "answered, gate passed, on try 3"
    project.ok("report latest --out page.html")
    assert "Try 1: gate failed (exit 4)" in (project.root / "page.html").read_text("utf-8")
    assert_whole(project, chained["run"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_that_a_gate_prints_reaches_neither_the_ledger_nor_the_step(project, agent, encoding):
    settings = 'export API_TOKEN="plum-jam-4711" # Ours\r\nMODE=development\r\nnot a setting\r\n'
    project.write(".env.local", settings.encode(encoding))
    project.write("printed", "Settings(plum-jam-4711, development)")
    define(project, plan={"gate": "cat printed; false", "retries": 1})
    run = project.swarm(f"chain ship kite {agent.does(ECHO)} --json").json["run"]
    assert "Settings([redacted], development)" in agent.starts()[1]["prompt"]
    assert b"plum-jam" not in project.ledger(run).read_bytes()


def test_retries_run_out_and_count_against_the_budget(project, agent):
    define(project, build={"gate": "seq 100000; false", "retries": 1})
    done = project.swarm(f"chain ship kite {agent.does(ECHO)} --json")
    assert (done.code, done.json["reason"]) == (1, "the gate of step 2-builder failed (exit 1) after 1 retry")
    told = agent.starts()[-1]["prompt"]
    assert roles(agent) == ["planner", "builder", "builder"] and len(told) < 9000 and "\n100000\n" in told
    project.write("_bmad/config.yaml", "swarm:\n  budget: 2\n")
    refused = project.swarm(f"chain ship kite {agent.does(ECHO)} --json")
    assert (refused.code, refused.json["n"]) == (2, 3)


def test_a_pause_waits_for_a_person_however_often_the_command_is_given(project, agent):
    define(project, plan={"pause": True})
    line = f"chain ship kite {agent.does(ECHO)} --approved"
    for _ in range(2):
        done = project.swarm(line)
        assert done.code == 2 and "planner try 1" in done.out and "swarm approve" in done.out
    found = project.ok("inspect latest")
    assert (found["status"], found["progress"]["1-planner"]) == ("paused", "answered, waits for approval")
    assert project.swarm("approve latest").code == 2 and roles(agent) == ["planner"]
    approved = project.ok("approve latest --yes --by ops-lead")
    assert approved["step"] == "1-planner" and project.swarm("approve latest --yes").code == 1
    chained = project.ok(line)
    assert (chained["run"], roles(agent)) == (approved["run"], ["planner", "builder"])
    assert chained["progress"]["1-planner"] == "answered, approved by ops-lead"
    assert "Step 1-planner approved with --yes" in project.swarm("log latest").out
    assert_whole(project, chained["run"])


@pytest.mark.parametrize("agrees", [True, False])
def test_a_person_who_is_there_is_shown_each_paused_output_and_asked(project, agent, agrees):
    define(project, plan={"pause": True}, build={"pause": True})
    agent.does(ECHO)
    asked = []

    def confirm(proposal):
        asked.append((proposal.step, proposal.output))
        return agrees

    done = ledger.chain("ship", "kite", agent="command", command=agent.command, confirm=confirm, directory=project.root)
    assert done.status == ("passed" if agrees else "paused")
    assert asked == [("1-planner", "planner try 1\n"), ("2-builder", "builder try 1\n")][: 1 + agrees]


def test_an_approval_is_of_the_output_that_was_shown(project, agent):
    define(project, plan={"pause": True})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")

    def confirm(_):
        return project.swarm(f"retry latest --feedback shorter {options}").code == 2

    with pytest.raises(ledger.SwarmError, match="has moved on meanwhile"):
        ledger.approve("latest", confirm=confirm, directory=project.root)
    assert project.events("latest", "StepApproved") == []


def test_where_approvals_are_signed_so_is_a_pause(project, agent):
    define(project, plan={"pause": True})
    key = Key(project.root, "lead")
    project.write(".swarm/allowed_signers", f"lead {key.private.with_suffix('.pub').read_text()}")
    project.swarm(f"chain ship kite {agent.does(ECHO)}")
    assert "only signed approvals" in project.swarm("approve latest --yes").err
    project.ok(f"approve latest --yes --sign {key.private}")
    assert project.ok(f"run latest {agent.does(ECHO)}")["caveats"] == []
    assert len(project.events("latest", "DecisionSigned")) == 1


def test_a_pause_that_was_approved_elsewhere_unsigned_does_not_hold_where_approvals_are_signed(
    project, agent, tmp_path
):
    define(project, plan={"pause": True})
    project.swarm(f"chain ship kite {agent.does(ECHO)}")
    run = project.ok("approve latest --yes")["run"]
    project.ok(["import", project.ledger(run).rename(tmp_path / "theirs.db")])
    project.write(".swarm/allowed_signers", f"lead {Key(project.root, 'lead').private.with_suffix('.pub').read_text()}")
    assert "was approved elsewhere" in project.swarm(f"run {run} {agent.does(ECHO)}").err


def test_a_retry_starts_at_the_failed_step_and_keeps_the_earlier_ones(project, agent):
    define(project, plan={"pause": True}, build={"gate": "grep -q 'try 2' || { printf '%s slow' too; false; }"})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    project.ok("approve latest --yes")
    assert "swarm retry" in project.swarm(f"run latest {options}").out
    assert project.ok(f"retry latest {options} --dry-run")["agents"] == 1 and not project.events("latest", "Retried")
    chained = project.ok(f"retry latest {options} --feedback 'Use a cache'")
    told = agent.starts()[-1]["prompt"]
    assert (chained["status"], roles(agent)) == ("passed", ["planner", "builder", "builder"])
    assert all(part in told for part in ("Build planner try 1", "builder try 1", "too slow", "Use a cache"))
    assert project.events("latest", "Retried")[0]["payload"]["n"] == 3
    assert_whole(project, chained["run"])
    project.ok("redact latest --unit 2-builder --reason Private")
    assert b"Use a cache" not in project.ledger(chained["run"]).read_bytes()
    assert project.ok("replay latest")["status"] == "verified"


@pytest.mark.parametrize("named", ["1", "1-planner", "planner"])
def test_a_retry_from_an_earlier_step_does_the_later_ones_again_and_asks_again(project, agent, named):
    define(project, plan={"pause": True})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    assert "has not run yet" in project.swarm(f"retry latest 2 {options}").err
    project.ok("approve latest --yes")
    run = project.ok(f"run latest {options}")["run"]
    assert "No step of run" in project.swarm(f"retry latest {options}").err
    paused = project.swarm(f"retry latest {named} {options} --json")
    assert (paused.code, paused.json["progress"]["2-builder"]) == (2, "to be run again")
    assert {"result.md", "steps/2-builder.json"}.isdisjoint(project.tree(run))
    assert "has not passed" in project.swarm(f"retry latest 2 {options}").err
    project.ok("approve latest --yes")
    assert project.ok(f"run latest {options}")["output"] == "builder try 2\n"
    assert agent.starts()[-1]["prompt"].endswith("Build planner try 2\n")
    assert_whole(project, run)


def test_a_retry_over_the_budget_needs_a_person(project, agent):
    define(project)
    project.write("_bmad/config.yaml", "swarm:\n  budget: 3\n")
    options = agent.does(ECHO)
    project.ok(f"chain ship kite {options}")
    project.ok(f"retry latest 2 {options}")
    refused = project.swarm(f"retry latest 2 {options} --json")
    assert (refused.code, refused.json["n"], len(agent.starts())) == (2, 4, 3)
    assert_whole(project, project.ok(f"retry latest 2 {options} --approved")["run"])


def test_a_retry_that_was_killed_goes_on_and_is_recorded_once(project, agent):
    define(project)
    options = agent.does('wait_for("go") if attempt == 2 else None; print(role)')
    project.ok(f"chain ship kite {options}")
    line = f"retry latest 2 --feedback again {options}"
    with background(project, line):
        until(lambda: len(agent.starts()) == 3)
    until(lambda: project.swarm(line).code == 0)
    assert len(project.events("latest", "Retried")) == 1 and "again" in agent.starts()[-1]["prompt"]


def test_a_retry_asks_the_program_and_the_model_of_before_but_never_a_logged_command(project, agent, model, env):
    programs.program("pi")
    define(project, planner={"model": "unpriced-model"})
    project.spawn("chain ship kite --model other-model", env=env)
    assert json.loads(project.spawn("retry latest 1 --json", env=env).out)["status"] == "passed"
    assert [prompt.model for prompt in model.prompts] == ["unpriced-model", "other-model"] * 2
    project.ok(f"chain ship boat {agent.does(ECHO)}")
    forget_agents()
    assert "with --command CMD" in project.swarm("retry latest 1").err
    assert project.ok(["retry", "latest", "1", "--command", agent.command])["status"] == "passed"


def test_a_mistyped_gate_costs_no_retry_and_is_mended_without_another_agent(project, agent):
    define(project, plan={"pause": True}, build={"gate": "gerp builder", "retries": 2})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    run = project.ok("approve latest --yes")["run"]
    failed = project.swarm(f"run latest {options}")
    assert failed.code == 1 and "gerp" in failed.out and f"swarm retry {run} --gate CMD" in failed.out
    assert "takes a shell command" in project.swarm(f"retry latest --gate '' {options}").err
    line = f"retry latest --gate 'grep builder' {options} --by dana"
    assert [project.ok(f"{line} --dry-run")[key] for key in ("agents", "commands")] == [0, ["grep builder"]]
    chained = project.ok(line)
    assert (chained["failedGate"], roles(agent)) == (None, ["planner", "builder"])
    assert chained["progress"]["2-builder"] == "answered, gate passed, gate changed by dana"
    told = "dana changed the gate of step 2-builder to: grep builder"
    project.ok("report latest --out page.html")
    assert told in project.swarm("verify latest").out and told in (project.root / "page.html").read_text("utf-8")
    assert_whole(project, run)


@pytest.mark.parametrize("feedback", ["", "--feedback Shorter"])
def test_the_next_agent_hears_nothing_of_a_gate_that_was_replaced(project, agent, feedback):
    define(project, build={"gate": "gerp builder", "retries": 1})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    chained = project.ok(f"retry latest --gate 'grep \"try 2\"' {feedback} {options}")
    assert chained["output"] == "builder try 2\n" and "gerp" not in agent.starts()[-1]["prompt"]
    assert_whole(project, chained["run"])


def test_a_replaced_gate_from_elsewhere_is_the_one_to_agree_to(project, agent, tmp_path):
    define(project, build={"gate": "false"})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    run = project.swarm(f"retry latest --gate 'exit 3' {options} --json").json["run"]
    project.ok(["import", project.ledger(run).rename(tmp_path / "theirs.db")])
    assert "--allow-gate 'exit 3'" in project.swarm(f"retry {run} --allow-gate false {options}").err


def test_a_chain_that_fails_its_gate_shows_the_end_of_what_the_gate_printed(project, agent):
    define(project, build={"gate": "seq 1000; exit 3"})
    done = project.swarm(f"chain ship kite {agent.does(ECHO)}")
    assert "  | 999\n  | 1000\n" in done.out and "| 900" not in done.out
    gate = project.swarm(f"run latest {agent.does(ECHO)} --json").json["failedGate"]
    assert (gate["step"], gate["exitCode"], gate["output"].split()[-1]) == ("2-builder", 3, "1000")


def test_verify_and_audit_name_the_step_that_a_person_approved(project, agent):
    define(project, plan={"pause": True})
    options = agent.does(ECHO)
    project.swarm(f"chain ship kite {options}")
    project.ok("approve latest --yes --by dana")
    project.ok(f"run latest {options}")
    said = project.swarm("verify latest").out
    assert "Approved by: dana at" in said and "(step 1-planner; a name as given" in said
    project.swarm(f"retry latest 1 {options}")
    assert "Approved by: nobody" in project.swarm("verify latest").out
    said = project.swarm("audit").out
    assert "approved step 1-planner" in said and "retried 1-planner" in said
