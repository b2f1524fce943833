"""Erasure must not become a way to change what a ledger says."""

import pytest

from tests.replay.forging import Forgery, mismatch

TOMBSTONE = b"\0erased by swarm redact\n"


@pytest.fixture
def forgery(project):
    run = project.fanout()
    project.write_answer(run, "tea", buys=False, reason="Too dear")
    project.write_answer(run, "milk", buys="maybe")
    project.ok(f"tally {run}")
    project.ok(f"redact {run} --unit tea --reason asked")
    return Forgery(project.ledger(run))


def refusal(project, forgery):
    forgery.write()
    return mismatch(project, "latest")["problem"]


def edit(forgery, name, old, new):
    assert old in forgery.blobs[name]
    forgery.blobs[name] = forgery.blobs[name].replace(old, new)


def test_the_forger_alone_changes_nothing(project, forgery):
    forgery.write()
    assert project.ok("replay latest")["status"] == "verified"


def test_an_erasure_whose_event_was_cut_off_is_found(project, forgery):
    forgery.events.pop()
    assert "no redaction is on record" in refusal(project, forgery)


def test_a_stand_in_cannot_turn_an_answer(project, forgery):
    edit(forgery, forgery.payload("AnswerFiled")["file"], b"false", b"true")
    assert "what stands in for its erased blob" in refusal(project, forgery)


def test_a_stand_in_cannot_turn_a_tally(project, forgery):
    edit(forgery, forgery.payload("Tallied")["json"], b'"yes": 0', b'"yes": 1')
    assert "gives another tally" in refusal(project, forgery)


@pytest.mark.parametrize("which", ["card", "units file"])
def test_a_stand_in_says_nothing_of_its_own(project, forgery, which):
    opening = forgery.payload("RunCreated")
    edit(forgery, opening["cards"][0] if which == "card" else opening["inputs"]["units"]["sha256"], b"redacted]", b"x]")
    assert "what stands in for its erased blob" in refusal(project, forgery)


def test_a_redaction_cannot_erase_a_unit_that_it_does_not_name(project, forgery):
    name = forgery.payload("AnswerRefused")["raw"]
    forgery.blobs[name] = TOMBSTONE + b"[redacted]"
    forgery.payload("Redacted")["erased"].append(name)
    assert "of something that it does not name" in refusal(project, forgery)


def test_the_template_cannot_be_erased(project, forgery):
    name = forgery.payload("RunCreated")["inputs"]["template"]["sha256"]
    forgery.blobs[name] = TOMBSTONE + b"[redacted]"
    forgery.payload("Redacted")["erased"].append(name)
    assert "which no redaction does" in refusal(project, forgery)


def test_a_redaction_that_left_its_bytes_is_found(project, forgery):
    forgery.payload("Redacted")["erased"].append(forgery.payload("AnswerRefused")["raw"])
    assert "is still there" in refusal(project, forgery)


def test_what_is_left_of_an_erased_answer_must_fit_the_contract(project, forgery):
    forgery.payload("AnswerFiled")["answer"]["price"] = -1
    assert "breaks the contract" in refusal(project, forgery)
