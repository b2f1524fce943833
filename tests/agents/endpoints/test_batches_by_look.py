"""--until-clear with --batch and with --reuse."""

import threading

import pytest

import ledger
from ledger.core import batches
from tests.support.mock_batches import Ended, MockBatches
from tests.support.mock_endpoint import valid


@pytest.fixture
def service(server, project, monkeypatch):
    """Every card takes the price 4, and none 9. Half of them take 5."""
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)
    project.write("pitch.md", "It costs {{vary.price}} crowns.\n")

    def reply(sent):
        text = str(sent.body)
        return valid(sent, buys="costs 4" in text or ("costs 5" in text and int(sent.unit[1:]) % 4 > 0))

    server.script = reply
    return MockBatches(server, reply)


def test_each_look_is_one_batch_and_the_bill_tells_both_savings(panel, service):
    ran = panel("--vary price=4,5,9 --until-clear --batch --approved", n=100)
    sizes = [len(batch.requests) for batch in service.batches]
    assert (ran["status"], ran["replayed"], ran["study"]["winner"]) == ("complete", True, {"price": "4"})
    assert sizes == [3 * 20, 2 * 6, 2 * 8] and sum(sizes) == ran["study"]["valid"]
    saved = {one["by"]: one for one in ran["bill"]["saved"]}
    assert saved["until-clear"]["answers"] == 300 - sum(sizes) and saved["batch"]["answers"] == sum(sizes)
    assert saved["until-clear"]["costUsd"] == pytest.approx(ran["bill"]["costUsd"] * (300 / sum(sizes) - 1))


def test_batches_that_expire_use_up_no_look_and_lower_no_saving(panel, service, project):
    line, reply, service.script = (
        "--vary price=4,9 --until-clear --batch --approved",
        service.script,
        lambda _: Ended("expired"),
    )
    ran = panel(line, n=100)
    assert (ran["stopped"], ran["study"]["untilClear"]["cards"], len(service.batches)) == ("error", 0, 2)
    service.script = reply
    ran = panel(line, n=100)
    assert (ran["status"], ran["study"]["valid"], ran["bill"]["unserved"]) == ("complete", 40, 80)
    assert ran["bill"]["saved"][-1]["costUsd"] == pytest.approx(ran["bill"]["costUsd"] * 160 / 40)
    assert "Bill: 40 agents started" in project.swarm("show latest").out


def test_batches_that_fail_whole_use_up_no_look(panel, service):
    service.rejects = lambda _: {"code": "invalid_file", "message": "It cannot be read."}
    ran = panel("--vary price=4,9 --until-clear --batch --approved", n=100)
    assert (ran["stopped"], ran["study"]["untilClear"]["cards"]) == ("error", 0)


def test_nobody_is_said_to_earn_the_most_once_a_variant_is_dropped(panel, service, project):
    revenue = panel("--vary price=4,5,9 --until-clear --approved", n=100)["study"]["revenue"]
    assert (revenue["leader"], revenue["winner"], revenue["leadsOn"]) == (None, None, [])
    assert [(one["price"], one["behind"]) for one in revenue["variants"]] == [(4, None), (5, None), (9, None)]
    assert "Which earns the most is open" in project.swarm("show latest").out
    assert "dropped every variant that is shown" in project.swarm("show latest --where vary.price=5,9").out


@pytest.mark.parametrize("how", ["", "--batch"])
def test_reuse_gives_each_look_its_answers_and_no_more(panel, service, how):
    first = panel("--vary price=4,5,9 --until-clear --approved", n=100)
    again = panel(f"--vary price=4,5,9 --until-clear --approved --reuse --new {how}", n=100)
    assert (again["status"], again["replayed"], again["bill"]["agents"], service.batches) == ("complete", True, 0, [])
    assert again["study"]["untilClear"] == first["study"]["untilClear"]


def test_a_study_that_is_left_while_a_look_waits_collects_it_and_goes_on(panel, service, project):
    stop, service.looks = threading.Event(), 10**6
    service.after = lambda step: stop.set() if step == "look" else None
    files = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}}
    asking = {"agent": "openai", "model": "m", "price": (1, 10), "batch": True, "approved": True, "stop": stop}
    design = {"vary": {"price": [4, 5, 9]}, "n": 100, "seed": 7, "until_clear": True}
    left = ledger.run(directory=project.root, **files, **asking, **design)
    assert (left.status, left.study.until_clear.cards) == ("incomplete", 0)
    service.looks, service.after = 0, lambda _: None
    ran = panel("--vary price=4,5,9 --until-clear --batch --approved", n=100)
    assert (ran["run"], ran["status"], ran["replayed"]) == (left.run, "complete", True)
    assert [len(batch.requests) for batch in service.batches] == [3 * 20, 2 * 6, 2 * 8]
