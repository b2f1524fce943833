"""With the hashes made good, what the agents and gates really gave still tells."""

import pytest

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
