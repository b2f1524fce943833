import json
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ledger.core import pacing
from ledger.storage.proof.replay import reads_back
from tests.support.project import PANEL, answer
from tests.support.scripted import alive, assert_whole, until


def test_one_command_goes_from_a_definition_to_a_verified_tally(project, agent):
    options = agent.does('answer(buys=unit < "U003")')
    ran = project.ok(f"run {PANEL} --n 5 --seed 7 {options} --model tiny")
    assert (ran["status"], ran["verified"], ran["missing"]) == ("complete", True, [])
    assert ran["tally"]["rate"]["all"] == {"yes": 2, "of": 5, "rate": 0.4}
    assert agent.units() == ["U001", "U002", "U003", "U004", "U005"]
    bill = project.ok("inspect latest")["bill"]
    assert (bill["agents"], bill["costUsd"], bill["tokens"], bill["unpriced"]) == (5, None, None, 5)
    assert bill["models"] == {"command/tiny": 5}
    assert "5 agents started, tokens unknown, cost unknown" in project.swarm("tally latest").out
    assert_whole(project, ran["run"])
    assert len(agent.starts()) == 5


def test_a_panels_unit_gets_its_unchanged_brief_and_a_note_in_an_empty_folder_elsewhere(project, agent):
    run = project.panel(2)
    project.ok(f"run {run} {agent.does('answer()')}")
    for start in agent.starts():
        brief = (project.folder(run) / "briefs" / f"{start['unit']}.md").read_text("utf-8")
        assert start["prompt"].startswith(brief)
        assert "Print your answer" in start["prompt"].removeprefix(brief)
        assert start["files"] == []
        assert not Path(start["cwd"]).is_relative_to(project.root) and not Path(start["cwd"]).exists()
        assert (start["env"]["SWARM_RUN"], start["env"]["SWARM_TOOLS"]) == (run, "")
    assert len({start["cwd"] for start in agent.starts()}) == 2


def test_a_temporary_folder_inside_the_project_is_not_used(project, agent, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(project.root))
    project.ok(f"run {project.panel(1)} {agent.does('answer()')}")
    assert not Path(agent.starts()[0]["cwd"]).is_relative_to(project.root)


def test_a_brief_of_a_mebibyte_with_shell_syntax_arrives_whole(project, agent):
    pitch = "$(touch owned) `touch owned` é'\"\n" * 33000
    project.write("pitch.md", pitch)
    project.ok(f"run {PANEL} --n 1 {agent.does('answer()')}")
    assert len(pitch) > 1 << 20 and pitch in agent.starts()[0]["prompt"]


def test_a_script_named_by_a_relative_path_is_found(project):
    project.write("reply.sh", 'echo "{\\"id\\": \\"$SWARM_UNIT\\", \\"buys\\": true, \\"reason\\": \\"Yes\\"}"')
    assert project.spawn(f"run {project.panel(1)} --agent command --command 'sh reply.sh'").code == 0


def test_an_answer_file_counts_as_well_as_a_printed_reply(project, agent):
    script = "write(prompt.split('Write ')[1].split('\\n')[0], json.dumps({'id': unit, 'buys': False, 'reason': 'No'}))"
    project.ok(f"run {project.panel(1)} {agent.does(script)}")
    assert [event["payload"]["via"] for event in project.events("latest", "AnswerFiled")] == ["file"]


def test_a_unit_gets_one_second_chance_then_stays_missing_and_is_named(project, agent):
    options = agent.does("""
        if unit == "U001" or (unit == "U002" and attempt == 2):
            answer()
        elif unit == "U004":
            sys.exit("out of memory")
        else:
            answer(buys="maybe")
    """)
    run = project.panel(4)
    done = project.swarm(f"run {run} {options}")
    assert done.code == 1
    assert agent.units() == ["U001", "U002", "U002", "U003", "U003", "U004", "U004"]
    assert done.out.startswith("Disclosure: These units are simulated.\n")
    assert '  U003  missing: field "buys" must be true or false\n  U004  missing: out of memory\n' in done.out
    assert json.loads(project.tree(run)["tally.json"])["units"]["valid"] == 2
    assert_whole(project, run)

    assert project.ok(f"run {run} {agent.does('answer()')}")["status"] == "complete"
    assert len(agent.starts()) == 9


def test_no_more_than_a_wave_works_at_once_and_a_free_slot_is_refilled_at_once(project, agent):
    # U004, the first, holds its slot until the last unit has started, which only refilling the other slot allows.
    options = agent.does("""
        if unit == "U004":
            wait_for("starts/U002..1.json")
        answer()
    """)
    project.ok(f"run {project.panel(5)} --wave 2 {options}")
    at_once = most = 0
    for event in project.events("latest", "AgentStarted", "AgentFinished"):
        at_once += 1 if event["type"] == "AgentStarted" else -1
        most = max(most, at_once)
    assert (most, len(agent.starts())) == (2, 5)


def test_a_timeout_ends_the_agents_whole_process_group(project, tmp_path):
    command = shlex.quote(f"sh -c 'sleep 600 & echo $! >> {tmp_path}/children; wait'")
    done = project.swarm(f"run {project.panel(1)} --agent command --command {command} --timeout 1")
    assert done.code == 1 and "U001  missing: Timed out after 1 s." in done.out
    children = (tmp_path / "children").read_text().split()
    assert len(children) == 2
    until(lambda: not any(map(alive, children)))


def test_a_rate_limit_is_waited_out_and_costs_no_chance(project, agent, monkeypatch):
    monkeypatch.setattr(pacing, "PAUSES", (0.01, 0.02, 0.3, 1))
    options = agent.does('answer() if attempt == 4 else sys.exit("HTTP 429")')
    done = project.swarm(f"run {project.panel(1)} {options}")
    assert done.code == 0
    assert [line for line in done.err.splitlines() if line.startswith("Rate")] == [
        f"Rate-limited: no agent starts for {pause} s." for pause in (0.01, 0.02, 0.3)
    ]
    assert agent.starts()[3]["time"] - agent.starts()[2]["time"] >= 0.3


def test_a_rate_limit_that_never_lifts_stops_the_pass(project, agent, monkeypatch):
    monkeypatch.setattr(pacing, "PAUSES", (0.01, 0.01))
    options = agent.does('sys.exit("Too Many Requests")')
    ran = project.swarm(f"run {project.panel(3)} --wave 1 --json {options}").json
    assert (ran["stopped"], ran["message"]) == ("error", "command is still rate-limited: Too Many Requests")
    assert agent.units() == [*["U001"] * 3, "U003"]


def test_an_agent_that_is_not_logged_in_stops_the_pass_with_its_own_words(project, agent):
    options = agent.does('sys.exit("Not logged in. Run /login")')
    done = project.swarm(f"run {project.panel(9)} --wave 2 {options}")
    assert done.code == 1 and "Stopped: command cannot work: Not logged in. Run /login." in done.out
    assert len(agent.starts()) == 2


def test_a_missing_program_is_named_and_no_run_is_made(project):
    done = project.swarm(f"run {PANEL} --n 2 --agent command --command no-such-program")
    assert done.code == 1 and 'The program "no-such-program" was not found' in done.err
    assert project.ok("runs")["runs"] == []


def test_an_unapproved_run_starts_nothing_and_the_same_command_goes_on_after_the_approval(project, agent):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 2\n")
    line = f"run {PANEL} --n 3 {agent.does('answer()')} --json"
    refusal = project.swarm(line)
    assert (refusal.code, refusal.json["status"]) == (2, "needs-approval")
    assert project.swarm(f"run {refusal.json['run']} {agent.does('answer()')}").code == 2
    assert [event["payload"]["verb"] for event in project.events("latest", "ApprovalRefused")] == ["run", "run"]
    assert agent.starts() == []

    approved = project.ok("approve latest --yes")["run"]
    assert project.swarm(line).json["run"] == approved
    assert project.swarm(line).code == 2, "one approval pays for one run"
    assert len(agent.starts()) == 3


def test_a_finished_command_given_again_makes_a_new_run(project, agent):
    line = f"run {PANEL} --n 1 --seed 7 {agent.does('answer()')}"
    assert project.ok(line)["run"] != project.ok(line)["run"]


def test_a_dry_run_shows_how_many_would_start_and_how_and_records_nothing(project, agent):
    options = agent.does("answer()")
    done = project.swarm(f"run {PANEL} --n 30 {options} --dry-run")
    assert "30 agents would start (at most 60), 10 at a time" in done.out
    assert "scripted_agent.py" in done.out and "none starts until a person approves" in done.out
    assert not (project.root / ".bmad-plus").exists()

    run = project.panel(3)
    project.write_answer(run, "U001")
    assert project.ok(f"run {run} {options} --dry-run")["agents"] == 2
    assert len(project.events(run)) == 1 and agent.starts() == []


def test_a_cost_limit_stops_the_run_when_the_agent_reports_no_cost(project, agent):
    ran = project.swarm(f"run {project.panel(3)} {agent.does('answer()')} --wave 1 --max-cost 1 --json").json
    assert (ran["stopped"], ran["bill"]["agents"], "SWARM_USAGE" in ran["message"]) == ("error", 1, True)


@pytest.mark.parametrize(
    "line",
    [
        "run latest --agent command --command true",
        "init --definition jury.json",
        "chain plan-only task --agent command --command true",
        "review 12-mean.md --coder command --command true",
        "approve latest --yes",
    ],
)
def test_an_agent_that_we_started_cannot_start_work_of_its_own(repo, agent, line):
    script = f"""
        nested = [{sys.executable!r}, "-m", "ledger", "-d", {str(repo.root)!r}, *{line!r}.split()]
        done = subprocess.run(nested, capture_output=True, text=True)
        answer(reason=done.stderr, price=done.returncode)
    """
    run = repo.panel(1)
    repo.ok(f"run {run} {agent.does(script)}")
    said = json.loads(repo.tree(run)["answers/U001.json"])
    assert said["price"] == 1 and said["reason"].startswith(f"Swarm: An agent started by run {run} cannot")
    assert len(repo.ok("runs")["runs"]) == 1


def test_the_log_has_the_raw_reply_and_neither_the_environment_nor_a_key(project, agent, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "secret-in-the-environment")
    monkeypatch.setenv("HARMLESS", "a-value-of-no-interest")
    agent.command += " --api-key secret-on-the-command-line"
    script = "print('Sure!'); answer() if attempt == 2 else sys.exit('bad: ' + os.environ['VENDOR_API_KEY'])"
    run = project.ok(f"run {project.panel(1)} {agent.does(script)}")["run"]
    stored = project.ledger(run).read_bytes()
    assert b"secret-" not in stored and b"a-value-of-no-interest" not in stored
    finish = project.events(run, "AgentFinished")[-1]["payload"]
    with closing(sqlite3.connect(project.ledger(run))) as db:
        [(raw,)] = db.execute("SELECT content FROM blobs WHERE digest = ?", [finish["raw"]])
    assert raw.startswith(b'Sure!\n{"id": "U001"') and finish["exitCode"] == 0


def test_a_fanout_works_in_the_project_and_files_outside_every_scope_are_reported(project, agent):
    options = agent.does("""
        write("docs/tea.md" if unit == "tea" else "docs/milk/index.md", "A page")
        if unit == "milk":
            write("docs/milkshake.md", "Not mine")
            write(".git/hooks/pre-commit", "Not mine")
            write("pitch.md", "Not mine")
            os.remove("juror.md")
        answer()
    """)
    ran = project.ok(f"run {project.fanout()} --no-isolate {options}")
    assert ran["outsideScopes"] == [".git/hooks/pre-commit", "docs/milkshake.md", "juror.md", "pitch.md"]
    start = agent.starts()[0]
    assert (start["cwd"], start["env"]["SWARM_TOOLS"]) == (str(project.root), "read,grep,find,ls,edit,write")
    assert "4 files outside every scope changed" in project.swarm("inspect latest").err


def test_json_keeps_stdout_clean_while_plain_lines_tell_the_progress(project, agent):
    done = project.spawn(f"run {project.panel(2)} --wave 1 --json {agent.does('answer()')}")
    assert done.json["status"] == "complete"
    assert done.err.splitlines() == [f"[{i}/2] Answer of U00{i} filed from the agent's reply" for i in (1, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--agent claud", 'Unknown agent "claud". Did you mean "claude"?'),
        ("--agent command", 'The agent "command" needs a command'),
        ("--agent command --command true --timeout nan", "--timeout takes"),
        ("--agent command --command true --max-cost -1", "--max-cost takes"),
        ("--agent command --command true --wave 0", "--wave must be"),
        ("--agent command --command true --n 3", "not both"),
        ("--agent command --command true --approved", "--approved goes with a new run"),
    ],
)
def test_bad_options_are_refused_before_anything_is_recorded(project, options, message):
    run = project.panel()
    done = project.swarm(f"run {run} {options}")
    assert done.code == 1 and message in done.err
    assert len(project.events(run)) == 1


def test_a_context_that_looks_secret_is_warned_about_before_any_agent_starts(project, agent):
    project.write("pitch.md", "-----BEGIN RSA PRIVATE KEY-----\n")
    done = project.swarm(f"run {PANEL} --n 1 {agent.does('answer()')}")
    assert done.err.startswith('Warning: Context "pitch" looks as if it holds a secret')


def test_a_fanouts_unit_that_answers_for_another_or_edits_the_runs_files_is_reported(project, agent):
    run = project.fanout()
    folder = f".bmad-plus/swarm/runs/{run}"
    options = agent.does(f"""
        write("{folder}/answers/milk.json", json.dumps({{"id": "milk", "buys": True, "reason": "Tea says so"}}))
        write("{folder}/cards.json", "[]")
        answer()
    """)
    done = project.swarm(f"run {run} --no-isolate --wave 1 {options}")
    assert [line for line in done.out.splitlines() if line.startswith("Changed outside")] == [
        f"Changed outside every scope: {folder}/{name}" for name in ("cards.json", "answers/milk.json")
    ]


def test_a_first_wave_that_all_fails_stops_the_run(project, agent):
    options = agent.does("sys.exit('no such model')")
    ran = project.swarm(f"run {project.panel(20)} --wave 1 --json {options}").json
    assert ran["message"] == "command failed for each of the first 5 units: no such model"
    assert len(set(agent.units())) == 5


def test_a_unit_that_stopped_a_pass_goes_last_in_the_next(project, agent):
    options = agent.does("sys.exit('Not logged in') if unit == 'U001' else answer()")
    line = f"run {project.panel(3)} --wave 1 --json {options}"
    assert [project.swarm(line).json["tally"]["units"]["valid"] for _ in range(2)] == [0, 2]


def test_another_machines_words_are_left_alone_and_a_bare_pipe_is_refused(project):
    run = project.panel(1)
    dry = project.spawn(f"run {run} --agent command --command 'ssh node cat pitch.md | head' --dry-run --json")
    assert dry.json["starts"][0]["arguments"] == ["ssh", "node", "cat", "pitch.md", "|", "head"]
    assert "sh -c" in project.swarm(f"run {run} --agent command --command 'cat | head'").err


@pytest.mark.parametrize("words", ["KeyError at char 429", "Unauthorized access is prohibited", "line 401: bad"])
def test_an_ordinary_error_is_not_taken_for_a_rate_limit_or_a_login(project, agent, words):
    project.swarm(f"run {project.panel(1)} {agent.does(f'sys.exit({words!r})')}")
    assert [event["payload"]["failure"] for event in project.events("latest", "AgentFinished")] == ["error"] * 2


def test_what_befell_a_voided_answer_is_not_why_its_unit_is_missing(project, agent):
    run = project.panel(1)
    for reply in ("No.", answer("U001"), answer("U001", buys=False)):
        project.write("reply.txt", reply)
        project.swarm(f"save {run} U001 --input reply.txt")
    project.ok(f"void {run} U001 --reason Copied")
    ran = project.swarm(f"run {run} {agent.does('')} --max-cost 0 --json").json
    assert ran["missing"] == [{"id": "U001", "reason": "no agent has answered"}]


@pytest.fixture
def large(project, agent, monkeypatch):
    """Runs a panel that counts as a large one."""
    monkeypatch.setattr("ledger.layout.MOST_UNITS_WITH_FILES", 2)
    return lambda what=f"{PANEL} --n 3 --approved": project.swarm(f"run {what} {agent.does('answer()')} --json").json


def test_a_large_run_or_study_is_read_back_and_a_small_one_is_replayed(large, project, agent):
    ran, studied, small = large(), large(f"{PANEL} --n 2 --repeat 2 --approved"), large(f"{PANEL} --n 2")
    assert [(one["verified"], one["replayed"]) for one in (ran, studied, small)] == [(True, False)] * 2 + [(True, True)]
    assert "(hashes verified)" in project.swarm(f"run {ran['run']} {agent.does('answer()')}").out
    assert {project.ok(f"replay {one['run']}")["status"] for one in (ran, studied)} == {"verified"}


A_REPLY = "(SELECT json_extract(payload, '$.raw') FROM events WHERE type = 'AnswerFiled')"


@pytest.mark.parametrize(
    "damage",
    [
        f"DROP TRIGGER blobs_never_change; UPDATE blobs SET content = x'00' WHERE digest = {A_REPLY}",
        f"DROP TRIGGER blobs_never_go; DELETE FROM blobs WHERE digest = {A_REPLY}",
        "INSERT INTO blobs VALUES ('added', x'00', NULL)",
        "DROP TRIGGER events_never_change; UPDATE events SET time = '2020' || substr(time, 5) WHERE seq = 4",
    ],
    ids=["changed blob", "missing blob", "added blob", "changed event"],
)
def test_a_large_run_that_is_damaged_after_its_tally_is_not_verified(damage, large, monkeypatch):
    def damaged(opened):
        with closing(sqlite3.connect(opened.store.path)) as db:
            db.executescript(damage)
        return reads_back(opened)

    monkeypatch.setattr("ledger.flows.swarm.reads_back", damaged)
    ran = large()
    assert (ran["verified"], ran["replayed"]) == (False, False) and "does not replay" in ran["warnings"][-1]
