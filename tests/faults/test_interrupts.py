"""Wherever a command is cut short, giving it again buys nothing again."""

import sys

import pytest

import ledger
from ledger.errors import UnfinishedRun
from tests.faults.interrupts import STAGES, WAYS, cut_short
from tests.faults.scenes import STRESS
from tests.support.mock_endpoint import MockEndpoint, error, valid
from tests.support.project import FILES, PANEL
from tests.support.reviews import team
from tests.support.scripted import Scripted, make_repository

STEPS = [{"agent": "writer", "prompt": '$INPUT {"id": "step"}'}] * 3
LATER = {"id": "later", "brief": {"template": "later.md"}, "tally": {"rate": "buys"}}
KINDS = {
    "panel": (f"run {PANEL} --n 3", 3),
    "jury": ("run --definition jury.json", 3),
    "fanout": ("run --definition fanout.json --units units.json", 2),
    "follow-up": ("run --definition later.json --from latest", 2),
    "study": (f"run {PANEL} --n 2 --repeat 2", 4),
    "chain": ("chain long Go --file chains.json", 3),
    "review": ("review 12-mean.md", 2),
}
"""The command without its agent, and how many answers it needs."""


@pytest.fixture
def server(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))
    project.write("chains.json", {"agents": {"writer": {"tools": ""}}, "chains": {"long": {"steps": STEPS}}})
    with MockEndpoint() as served:
        served.options = f"--agent openai --model m --base-url {served.url}"
        yield served


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path / "agent")


def runs(project):
    return {run["id"] for run in project.ok("runs")["runs"] if "-cell" not in run["id"]}


def command_of(kind, project, server, agent):
    line = KINDS[kind][0]
    if kind == "fanout":
        return f"{line} {agent.does('answer()')}"
    if kind == "review":
        make_repository(project)
        return f"{line} {team(agent)}"
    if kind == "follow-up":
        project.write("later.json", FILES["panel.json"] | LATER)
        project.write("later.md", "You are {{unit.id}}. Would you still?\n")
        project.ok(f"run {PANEL} --n 2 {server.options}")
        server.sent.clear()
    return f"{line} {server.options}"


def cases():
    """Each kind meets each stage. Unless SWARM_STRESS is set, the ways take turns."""
    for k, kind in enumerate(KINDS):
        for s, stage in enumerate(STAGES):
            is_counted = kind not in ("chain", "review")
            for w, way in enumerate(WAYS):
                if (is_counted or stage not in ("tally", "replay")) and (STRESS or (k + s) % len(WAYS) == w):
                    yield kind, stage, way


@pytest.mark.parametrize(("kind", "stage", "way"), list(cases()))
def test_the_same_command_makes_no_second_run_and_buys_no_answer_again(project, server, agent, kind, stage, way):
    line, before = command_of(kind, project, server, agent), runs(project)
    assert cut_short(project, line, stage, way)
    run = project.ok(line)["run"]
    assert runs(project) - before == {run}
    assert len(server.sent) + len(agent.starts()) == KINDS[kind][1]
    assert project.ok(f"replay {run}")["status"] == "verified"
    if kind != "review":  # That goes on for as long as its branch stands.
        assert project.ok(line)["run"] != run


@pytest.mark.parametrize("function", ["write_ledger", "record_tally", "replay"])
def test_the_same_call_from_python_goes_on_until_it_has_returned(project, server, function):
    def call():
        options = {"agent": "openai", "model": "m", "base_url": server.url, "directory": project.root}
        return ledger.run(definition="jury.json", **options).run

    def interrupt(frame, event, _):
        if (event, frame.f_code.co_name) == ("return", function):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        try:
            call()
        finally:
            sys.setprofile(None)
    run = call()
    assert (runs(project), len(server.sent)) == ({run}, 3)
    assert call() != run


def test_a_retry_that_was_killed_before_it_printed_is_not_bought_again(project, server):
    run = project.ok(f"{KINDS['chain'][0]} {server.options}")["run"]
    line = f"retry {run} 2 --feedback Shorter {server.options}"
    assert cut_short(project, line, "printing", "kill") and len(server.sent) == 5
    assert (project.ok(line)["status"], len(server.sent)) == ("passed", 5)
    assert (project.ok(line)["status"], len(server.sent)) == ("passed", 7)


def stopped_after_one(project, server, line):
    server.script = lambda sent: valid(sent) if len(server.sent) == 1 else error(401)
    run = project.swarm(f"{line} --json").json["run"]
    server.script = valid
    server.sent.clear()
    return run


@pytest.mark.parametrize("kind", ["panel", "study"])
@pytest.mark.parametrize("change", ["--max-tokens 900", "--temperature 0", "--param top_p=0.5", "--model other"])
def test_another_parameter_after_a_stop_spends_nothing_and_says_what_settles_it(project, server, kind, change):
    line = f"{KINDS[kind][0]} --wave 1 {server.options}"
    run = stopped_after_one(project, server, line)
    stopped = project.swarm(f"{line} {change}")
    assert (stopped.code, server.sent, runs(project)) == (1, [], {run}) and "add --new" in stopped.err
    by_name = stopped.err.rpartition("ask only the rest: swarm ")[2]
    assert change in by_name
    assert (project.ok(by_name)["run"], len(server.sent)) == (run, KINDS[kind][1] - 1)


@pytest.mark.parametrize("kind", ["panel", "chain"])
def test_another_model_is_not_handed_the_result_of_a_command_that_was_killed(project, server, kind):
    line = f"{KINDS[kind][0]} {server.options}"
    assert cut_short(project, line, "printing", "kill")
    stopped = project.swarm(f"{line} --model other")
    assert stopped.code == 1 and "has 3 of 3 answers" in stopped.err and len(server.sent) == 3
    project.ok(f"{line} --model other --new")
    assert len(runs(project)) == 2


def test_from_python_the_error_names_the_unfinished_run(project, server):
    run = stopped_after_one(project, server, f"{KINDS['jury'][0]} --wave 1 {server.options}")
    with pytest.raises(UnfinishedRun) as raised:
        ledger.run(definition="jury.json", agent="openai", model="other", base_url=server.url, directory=project.root)
    assert (raised.value.run, server.sent) == (run, [])


@pytest.mark.parametrize("kind", ["panel", "study"])
@pytest.mark.parametrize("change", ["--max-cost 9 --price 1,2", "--key-env OURS", "--wave 2", "--timeout 50"])
def test_what_does_not_change_the_answers_goes_on_with_the_same_run(project, server, monkeypatch, kind, change):
    monkeypatch.setenv("OURS", "a-dummy-key-for-the-mock")
    line = f"{KINDS[kind][0]} --wave 1 {server.options}"
    run = stopped_after_one(project, server, line)
    assert (project.ok(f"{line} {change}")["run"], len(server.sent)) == (run, KINDS[kind][1] - 1)


@pytest.mark.parametrize("kind", ["panel", "study", "chain"])
def test_a_run_that_goes_on_by_name_keeps_its_model(project, agent, server, kind):
    options = agent.does("sys.exit('Not logged in') if len(os.listdir(folder / 'starts')) == 2 else answer()")
    first = project.swarm(f"{KINDS[kind][0]} {'--wave 1' * (kind != 'chain')} {options} --model small --json").json
    assert first["stopped"] == "error"
    project.ok(f"run {first['run']} {options}")
    ids = [path.stem for path in project.ledger("any").parent.glob("*.db")]
    assert {start["payload"]["model"] for id in ids for start in project.events(id, "AgentStarted")} == {"small"}


@pytest.mark.parametrize("kind", ["panel", "study", "chain"])
def test_going_on_without_the_base_url_sends_nothing_to_the_default_server(project, server, monkeypatch, kind):
    run = stopped_after_one(project, server, f"{KINDS[kind][0]} {'--wave 1' * (kind != 'chain')} {server.options}")
    with MockEndpoint() as default:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key-for-the-mock")
        line = f"run {run} --agent openai --model m"
        stopped = project.swarm(line)
        assert (stopped.code, default.sent) == (1, []) and "Say which you mean with --base-url" in stopped.err
        assert project.ok(f"{line} --base-url {default.url}")["run"] == run


def test_a_chain_does_not_go_on_by_name_with_a_model_that_no_step_has_had_yet(project, server):
    steps = [STEPS[0] | {"program": "openai", "model": "planner", "pause": True}, STEPS[1]]
    project.write("chains.json", {"agents": {"writer": {"tools": ""}}, "chains": {"long": {"steps": steps}}})
    line = f"{KINDS['chain'][0]} {server.options}"
    run = project.swarm(f"{line} --json").json["run"]
    project.ok(f"approve {run} --yes")
    stopped = project.swarm(f"run {run} --agent openai --base-url {server.url}")
    assert stopped.code == 1 and "Step 2-writer names no model" in stopped.err
    assert project.ok(line)["run"] == run
    assert [sent.body["model"] for sent in server.sent] == ["planner", "m"]
