"""With the hashes made good, what the agents and gates really gave still tells."""

import json

import pytest

from ledger.core.state import OUT_OF_TURN
from tests.replay.forging import Forgery, mismatch


def blocked_review(repo, agent, options=""):
    script = "verdict('Wrong') if role == 'reviewer' else (commit('calc.py', 'x'), print('Done'))"
    return repo.swarm(f"review 12-mean.md --rounds 1 --json {options} {agent.does(script, '--coder')}").json["run"]


@pytest.mark.parametrize(
    ("type", "which", "change"),
    [
        ("VerdictFiled", 0, {"verdict": "approved", "findings": []}),
        ("VerdictFiled", 0, {"commit": "0" * 40}),
        ("IssueClosed", 0, {"outcome": "approved"}),
        ("GateRan", 0, {"command": "make test"}),
        ("WorkCommitted", 0, {"size": 1}),
        ("AgentStarted", 1, {"role": "patcher"}),
        ("ReviewCreated", 0, {"rounds": 5}),
    ],
)
def test_a_forged_review_is_caught_at_the_forged_event(repo, agent, type, which, change):
    run = blocked_review(repo, agent, "--gate true")
    forgery = Forgery(repo.ledger(run))
    forgery.payload(type, which).update(change)
    forgery.write()
    assert mismatch(repo, run)["seq"] == forgery.seq(type, which)


def test_a_failed_gate_made_to_pass_no_longer_fits_what_the_reviewer_was_shown(repo, agent):
    run = blocked_review(repo, agent, "--gate false")
    forgery = Forgery(repo.ledger(run))
    forgery.payload("GateRan")["exitCode"] = 0
    forgery.write()
    assert mismatch(repo, run)["problem"] == "the reviewer's brief renders differently"


def test_a_chains_forged_output_does_not_lead_to_the_next_prompt(project, agent):
    run = project.ok(f"chain plan-only kite {agent.does('print(role)')}")["run"]
    forgery = Forgery(project.ledger(run))
    forgery.payload("AgentFinished")["text"] = forgery.blob(b"Another survey")
    forgery.write()
    assert mismatch(project, run)["seq"] == forgery.seq("AgentStarted", 1)


def test_an_answer_that_its_agent_did_not_give_is_caught(project, agent):
    run = project.ok(f"run {project.panel(1)} {agent.does('answer()')}")["run"]
    forgery = Forgery(project.ledger(run))
    forgery.payload("AgentFinished")["text"] = forgery.blob(b"I would rather not say.")
    forgery.write()
    assert mismatch(project, run)["problem"] == "no agent gave this reply"


def _without(type):
    return lambda forgery: forgery.events.pop(forgery.seq(type) - 1)


def _with(type, **change):
    return lambda forgery: forgery.payload(type).update(change)


def _taking(path):
    def forge(forgery):
        quotes = json.dumps({"paths": [path], "strays": []}).encode()
        forgery.payload("WorkCollected")["quotes"] = forgery.blob(quotes)

    return forge


@pytest.mark.parametrize(
    ("forge", "problem"),
    [
        (_without("GateRan"), "its work had not passed every gate"),
        (_with("GateRan", exitCode=1), "its work had not passed every gate"),
        (_with("GateRan", command="make test"), OUT_OF_TURN),
        (_with("WorkCollected", tooLarge=True), OUT_OF_TURN),
        (_taking("calc.py"), "it takes a file outside the scope"),
        (_taking("docs/../calc.py"), "it names a file outside the project"),
        (_taking("docs/.git/config"), "it names a file outside the project"),
    ],
)
def test_an_isolated_units_files_cannot_have_come_back_past_its_scope_or_its_gate(project, agent, forge, problem):
    project.write("units.json", {"schemaVersion": 1, "units": [{"id": "tea", "scope": "docs"}]})
    options = agent.does("write('docs/tea.md', 'Tea'); answer()")
    run = project.ok(f"run --definition fanout.json --units units.json --isolate --gate true {options}")["run"]
    forge(forgery := Forgery(project.ledger(run)))
    forgery.write()
    assert mismatch(project, run)["problem"] == problem


@pytest.mark.parametrize(
    ("forge", "problem"),
    [
        (_without("StepApproved"), OUT_OF_TURN),
        (_with("StepApproved", start=1), "that output of that step was not waiting for approval"),
        (_with("AgentStarted", model="cheap"), "it asks another program or model than the chain file names"),
        (_with("Retried", n=1), "it counts other agents than the retry needs"),
    ],
)
def test_a_chain_cannot_have_skipped_its_pause_its_model_or_its_budget(project, agent, forge, problem):
    steps = [{"agent": "a", "prompt": "$INPUT", "pause": True, "model": "strong"}, {"agent": "a", "prompt": "$INPUT"}]
    project.write("chains.json", {"agents": {"a": {"tools": ""}}, "chains": {"two": {"steps": steps}}})
    project.swarm(f"chain two kite --file chains.json {(options := agent.does('print(role)'))}")
    run = project.ok("approve latest --yes")["run"]
    project.ok(f"run {run} {options}")
    project.ok(f"retry {run} 2 {options}")
    forge(forgery := Forgery(project.ledger(run)))
    forgery.write()
    assert mismatch(project, run)["problem"] == problem
