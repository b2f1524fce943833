"""Results of runs in which swarm started the agents: a bill and a model, a chain, a review."""

import json

import pytest

from tests.support.scripted import Scripted, issue, make_repository

MARKUP = "</pre><img src=x><u>" + "W" * 60
PHONE = {"viewport": {"width": 320, "height": 640}}
STEPS = [
    {"agent": "planner", "prompt": "Plan $INPUT"},
    {"agent": "builder", "prompt": "Build $INPUT", "gate": "echo broken; exit 3"},
    {"agent": "planner", "prompt": "Sum up $INPUT"},
]
CHAINS = {"agents": {"planner": {"tools": "read"}, "builder": {"tools": "write"}}, "chains": {"ship": {"steps": STEPS}}}


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))
    return Scripted(tmp_path / "agent")


def rows(project, run):
    return [json.loads(line) for line in project.swarm(f"export {run} --format jsonl").out.splitlines()]


def assert_sound(page):
    page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
    assert page.locator("img, u").count() == 0 and page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_model_and_the_bill_reach_every_result(project, agent, visit):
    a, b = project.panel(2), project.panel(2)
    project.ok(f"run {a} {agent.does('answer()')} --model small")
    project.ok(f"run {b} {agent.does('answer(buys=False)')} --model large")
    assert "model: command/small in A, command/large in B" in project.swarm(f"compare {a} {b}").out
    assert [(row["model"], row["agents"], row["cost_usd"]) for row in rows(project, a)] == [
        ("command/small", 1, None)
    ] * 2
    shown = project.swarm(f"show {a}")
    assert "Bill: 2 agents started" in shown.out and "tally" not in shown.err
    assert "2 agents started, tokens unknown, cost unknown" in visit(a).inner_text(".facts")


def test_another_command_is_a_difference_even_with_no_model_named_and_the_page_names_it(project, agent):
    a, b = project.panel(1), project.panel(1)
    agent.does("answer()")
    project.ok(["run", a, "--agent=command", "--command", f"{agent.command} small-one"])
    project.ok(["run", b, "--agent=command", "--command", f"{agent.command} large-one"])
    assert [d["what"] for d in project.ok(f"compare {a} {b}")["comparison"]["differences"]] == ["command"]
    assert b"large-one" in (project.root / project.ok(f"report {a} {b}")["file"]).read_bytes()


def test_a_chain_is_told_step_by_step(project, agent, visit):
    project.write(".pi/agents/factory-chain.json", CHAINS)
    run = project.swarm(f"chain ship '{MARKUP}' {agent.does(f'print(role, {MARKUP!r})')} --json").json["run"]
    assert [(row["unit"], row["gate_exit_code"], row["output"] is None) for row in rows(project, run)] == [
        ("1-planner", None, False),
        ("2-builder", 3, False),
        ("3-planner", None, True),
    ]
    assert "Failed: " in project.swarm(f"show {run}").out and "  broken" in project.swarm(f"show {run} 2-builder").out
    page = visit(run, **PHONE)
    tones = [badge.get_attribute("class") for badge in page.locator(".part h2 .badge").all()]
    assert tones == ["badge good", "badge bad", "badge open"] and f"builder {MARKUP}" in page.inner_text("main")
    assert_sound(page)
    for verb in ("compare", "report"):
        assert "is a chain: it has no cards" in project.swarm([verb, project.panel(), run]).err


def test_a_review_is_told_round_by_round_with_who_lifted_a_block(project, agent, visit):
    make_repository(project).write("13-odd.md", issue(title=MARKUP))
    reviewer = f"verdict({MARKUP!r}) if unit == '13' else verdict()"
    team = agent.does(
        f"({reviewer}) if role == 'reviewer' else (commit(unit + role, {MARKUP!r}), print('Done'))", "--coder"
    )
    run = project.swarm(f"review 12-mean.md 13-odd.md {team} --gate true --json").json["run"]
    approved, blocked = rows(project, run)
    assert (approved["state"], blocked["state"], blocked["rounds"]) == ("approved", "blocked", 2)
    assert blocked["findings"] == [{"file": "calc.py", "line": 2, "problem": MARKUP}]
    assert "1 of 2 issues approved" in project.swarm(f"show {run}").out
    assert f"- calc.py:2: {MARKUP}" in project.swarm(f"show {run} 13").out
    project.ok(f"override {run} 13 --reason Harmless --by ops-lead")
    assert project.ok(f"export {run} --format sqlite")["rows"] == 2
    page = visit(run, **PHONE)
    headline = page.inner_text(".headline")
    assert "1 overridden by a person" in headline and headline.count("by a person") == 1
    assert "overridden" in page.inner_text("#part-13").lower()
    assert "ops-lead lifted the block" in page.inner_text("#part-13") and "Harmless" in page.inner_text(".decision")
    assert MARKUP in page.locator("#part-12 .diff").text_content()
    assert_sound(page)
    assert "is a review" in project.swarm(f"compare {run} {project.panel()}").err


def test_a_unit_that_was_asked_in_vain_is_told_from_one_that_was_not_asked(project, agent, visit):
    run = project.panel(3)
    script = "answer() if unit == 'U001' else answer(buys='maybe') if unit == 'U002' else sys.exit('at my-host')"
    project.swarm(f"run {run} {agent.does('import sys; ' + script)}")
    reasons = [None, 'its last reply was refused: field "buys" must be true or false', "its last agent failed (error)"]
    assert [row["reason"] for row in rows(project, run)] == reasons
    assert f"U002: skipped, {reasons[1]}" in visit(run).inner_text(".skipped")
