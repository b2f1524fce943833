"""A batch that waits is never bought again or stranded, whatever is reused beside it."""

import threading

import pytest

import ledger
from ledger.core import batches
from ledger.storage.ledger.open_run import open_run
from tests.support.mock_batches import MockBatches
from tests.support.mock_endpoint import valid


@pytest.fixture
def service(server, monkeypatch):
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)
    server.script = lambda sent: valid(sent, buys=int(sent.unit[1:]) % 2 == 0)
    return MockBatches(server, server.script)


@pytest.fixture
def leave(service, project):
    """Start a panel with --batch, and leave while its first batch waits."""

    def leave(**options):
        stop, service.looks = threading.Event(), 10**6
        service.after = lambda step: stop.set() if step == "look" else None
        files = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}}
        asking = {"agent": "openai", "model": "m", "price": (1, 10), "batch": True, "reuse": True, "stop": stop}
        left = ledger.run(directory=project.root, seed=7, **files, **asking, **options)
        service.looks, service.after = 0, lambda _: None
        return left.run

    return leave


def test_reusing_some_of_a_run_does_not_buy_its_waiting_batch_again(panel, service, leave, project):
    panel(n=3)
    left = leave(n=5)
    panel("--new --no-reuse", n=2)
    topped = project.swarm(f"run {left} --n 7 --batch --agent openai --price 1,10 --json").json
    for refused in (panel("--reuse --batch", n=7), topped):
        assert "2 more wait in a batch" in str(refused) and "Collect that run" in str(refused)
    assert len(service.batches) == 1


@pytest.mark.parametrize("how", ["--batch", "--cancel"])
def test_a_void_in_the_source_strands_no_batch(panel, service, leave, project, how):
    first = panel("--approved", n=30)["run"]
    with open_run(project.root, first) as opened:
        by_turn = sorted(opened.run.units, key=opened.run.turn)
    project.ok(f"void {first} {by_turn[0]} --reason Odd")
    left = leave(n=100, until_clear=5, confirm=lambda _: True)
    project.ok(f"void {first} {by_turn[-1]} --reason Odd")
    done = project.swarm(f"run {left} {how} --agent openai --model m --price 1,10 --json").json
    with open_run(project.root, left) as opened:
        assert not batches.open_batches(opened.run)
        assert opened.run.bought <= opened.run.to_buy
    if how == "--cancel":
        assert len(service.batches) == 1
    else:  # It goes on as far as its allowance reaches.
        assert len(service.batches) > 1 and "has since been voided" in done["message"]
