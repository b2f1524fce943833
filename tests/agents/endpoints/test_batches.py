"""--batch, against both providers' mock services."""

import json
import threading

import pytest

import ledger
from ledger import events as ev
from ledger.agents.endpoints import prices
from ledger.agents.endpoints.batches import AnthropicBatches, OpenAIBatches, ServiceFailed
from ledger.core import batches
from ledger.core.fold import evolve
from ledger.errors import Mismatch
from ledger.storage.ledger.open_run import open_run
from ledger.usage import Usage
from tests.support.mock_batches import Ended, MockBatches
from tests.support.mock_endpoint import Raw, Said, error, valid
from tests.support.project import PANEL

ONE = (1000 * 1 + 100 * 10) / 1e6
"""What a reply of the mock costs outside a batch."""


@pytest.fixture
def service(server, monkeypatch):
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)
    monkeypatch.setattr(batches, "SETTLING", 0.02)
    return MockBatches(server)


@pytest.fixture
def left_waiting(project, service, each):
    """Send a batch of three, and leave while it waits. Gives the run's id."""

    def leave():
        stop, service.looks = threading.Event(), 10**6
        service.after = lambda step: stop.set() if step == "look" else None
        run = project.ok(f"init {PANEL} --n 3 --seed 7")["run"]
        options = {"agent": each, "model": "m", "price": (1, 10), "directory": project.root}
        ran = ledger.run(run, batch=True, stop=stop, **options)
        assert {one.reason for one in ran.missing} == {"it waits in a batch"} and "--cancel" in ran.warnings[-1]
        service.after = lambda _: None
        return run

    return leave


def by_try(**fates):
    """A script in which each named unit meets these fates, and then answers."""
    left = {unit: list(each) for unit, each in fates.items()}
    return lambda sent: left[sent.unit].pop(0) if left.get(sent.unit) else valid(sent)


def sizes(service):
    return [len(batch.requests) for batch in service.batches]


def test_a_run_is_one_batch_at_half_the_price_and_leaves_nothing_there(each, panel, service, server, project):
    service.looks = 3
    assert panel("--batch --dry-run", agent=each)["estimate"]["costUsd"] == pytest.approx(
        panel("--dry-run", agent=each)["estimate"]["costUsd"] / 2
    )
    ran = panel("--batch", agent=each)
    assert (ran["status"], ran["replayed"], sizes(service), service.left, server.sent) == (
        "complete",
        True,
        [3],
        [],
        [],
    )
    assert ran["bill"]["costUsd"] == pytest.approx(1.5 * ONE)
    assert ran["bill"]["saved"] == [{"by": "batch", "answers": 3, "costUsd": pytest.approx(1.5 * ONE)}]
    assert "collected, and deleted at the provider" in project.swarm("log latest").out


def test_a_listed_model_has_its_listed_batch_price(panel, service):
    assert panel("--batch --model gpt-5-mini", n=1)["bill"]["costUsd"] == pytest.approx((1000 * 0.125 + 100) / 1e6)


def test_failed_expired_missing_and_invalid_answers_get_one_more_chance(each, panel, service):
    service.script = by_try(
        U001=[error(400)],
        U002=[Ended("expired")],
        U003=[Ended("missing")],
        U004=["No JSON"],
        U005=["No", "Never"],
        U006=[error(500), error(429), Said("{", "length")],
    )
    ran = panel("--batch", n=7, agent=each)
    assert ([one["id"] for one in ran["missing"]], sizes(service), ran["replayed"]) == (["U005"], [7, 6, 1, 1], True)
    told = {sent.unit: sent.text for sent, _ in service.served}
    assert len(told["U004"]) > len(told["U007"]) + 50
    assert (ran["bill"]["costUsd"], ran["bill"]["unpriced"]) == (pytest.approx(10 * ONE / 2), each == "anthropic")


def test_doubled_and_unknown_lines_change_nothing(each, panel, service):
    service.rearrange = lambda lines: [lines[0] | {"custom_id": "another"}, *lines[::-1], *lines]
    ran = panel("--batch", agent=each)
    assert (ran["status"], sizes(service), ran["bill"]["costUsd"]) == ("complete", [3], pytest.approx(1.5 * ONE))


def test_a_refused_schema_is_left_out_of_the_second_chance(each, panel, service):
    service.script = lambda sent: error(400, "This model takes no schema.") if sent.schema else valid(sent)
    assert (panel("--batch", agent=each)["status"], sizes(service)) == ("complete", [3, 3])


def test_a_service_that_stays_down_is_not_asked_for_ever(panel, service):
    service.script = lambda _: error(500, "Down.")
    ran = panel("--batch")
    assert (ran["stopped"], len(service.batches), service.left) == ("error", batches.SENDINGS, [])


def test_a_brief_that_nobody_can_answer_is_not_bought_twice_over(panel, service, monkeypatch):
    monkeypatch.setattr(batches, "TRIAL", 2)
    service.script = lambda _: "No JSON"
    assert "no valid answer" in panel("--batch", n=8)["message"] and sizes(service) == [8, 2]


@pytest.mark.parametrize("limit", ["MOST_REQUESTS", "MOST_BYTES"])
def test_a_large_run_is_split(each, panel, service, monkeypatch, limit):
    kind = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}[each]
    panel("--batch", n=1, agent=each)
    size = len(json.dumps(service.batches.pop().requests, separators=(",", ":"), ensure_ascii=False))
    monkeypatch.setattr(kind, limit, 2 if limit == "MOST_REQUESTS" else size * 2.6)
    assert (panel("--batch", n=5, agent=each)["status"], sizes(service)) == ("complete", [2, 2, 1])


def test_a_full_queue_halves_the_batches(panel, service):
    full = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
    service.rejects = lambda batch: full if len(batch.requests) > 2 else None
    assert (panel("--batch", n=7)["status"], sizes(service), service.left) == ("complete", [7, 4, 2, 2, 2, 1], [])


def test_a_study_has_one_batch_for_each_model(each, project, service):
    ran = project.ok(f"run {PANEL} --n 3 --repeat 2 --vary model=a,b --agent {each} --price 1,10 --batch")
    assert (ran["replayed"], sizes(service), ran["bill"]["costUsd"]) == (True, [6, 6], pytest.approx(6 * ONE))


def test_a_study_that_stops_early_has_one_batch_to_a_look(each, project, service):
    project.write("pitch.md", "Coffee at price {{vary.price}}.")
    service.script = lambda sent: valid(sent, buys="price low" in sent.text)
    line = f"run {PANEL} --n 60 --vary price=low,high --until-clear --approved --batch"
    ran = project.ok(f"{line} --agent {each} --model m --price 1,10")
    assert (ran["replayed"], sizes(service)) == (True, [40])


def test_the_cap_holds_even_if_every_reply_is_as_long_as_it_may_be(each, panel, service):
    service.script = lambda sent: Said(valid(sent), output=sent.body["max_tokens"])
    ran = panel("--batch --max-cost 0.2", n=9, agent=each)
    billed = sum(said.input + 10 * said.output for _, said in service.served) / 2e6
    assert ran["stopped"] == "max-cost" and 0.1 < billed <= 0.2 and ran["bill"]["costUsd"] == pytest.approx(billed)


def test_a_tight_cap_needs_only_a_first_small_batch(panel, service):
    assert (panel("--batch --max-cost 0.1", n=20)["status"], sizes(service)) == ("complete", [2, 18])


def test_nothing_is_sent_over_the_budget_or_the_cap(panel, service):
    assert panel("--batch", n=30)["status"] == "needs-approval" and not service.calls
    assert panel("--batch --max-cost 0.0001")["stopped"] == "max-cost" and not service.batches and not service.files


@pytest.mark.parametrize("flag", ["--batch", ""])
def test_the_same_command_collects_with_the_flag_or_without(each, left_waiting, panel, service, server, project, flag):
    run = left_waiting()
    seen = project.ok(f"inspect {run}")
    assert (seen["activity"], [(one["id"], one["requests"]) for one in seen["batches"]]) == (
        "waiting",
        [(service.batches[0].id, 3)],
    )
    assert "3 requests waiting at 127.0.0.1" in project.swarm(f"inspect {run}").out
    assert "3 more wait in a batch" in str(panel("--temperature 1", agent=each))
    assert "has a batch waiting" in project.swarm(f"run {run} --agent {each} --model other").err
    service.looks = 0
    ran = panel(flag, agent=each)
    assert (ran["run"], ran["status"], sizes(service), server.sent, service.left) == (run, "complete", [3], [], [])
    assert ran["bill"]["costUsd"] == pytest.approx(1.5 * ONE)


def test_a_second_command_at_the_same_time_buys_nothing(panel, service, server, project):
    said = []

    def meanwhile(step):
        if step == "look" and not said:
            run = ledger.runs(directory=project.root).runs[0].id
            with pytest.raises(ledger.SwarmError, match="Another swarm is driving") as refused:
                ledger.run(run, agent="openai", model="m", directory=project.root)
            said.append(refused)

    service.before = meanwhile
    assert (panel("--batch")["status"], len(said), sizes(service), server.sent) == ("complete", 1, [3], [])


def test_a_cancel_keeps_what_was_paid_for_and_sends_no_more(each, left_waiting, panel, service, server, project):
    run, service.finishing = left_waiting(), 1
    ran = project.swarm(f"run {run} --cancel --approved --json").json
    assert (len(ran["missing"]), sizes(service), service.left, server.sent) == (2, [3], [], [])
    assert "no batch to cancel" in project.swarm(f"run {run} --cancel").err
    assert (panel(agent=each)["status"], len(server.sent)) == ("complete", 2)
    assert "no batch to cancel" in str(panel("--cancel", agent=each)) and len(project.ok("runs")["runs"]) == 1


def test_a_batch_that_is_gone_is_only_given_up_by_a_person(each, left_waiting, panel, service):
    left_waiting()
    service.batches[0].is_deleted = True
    assert "does not have the batch" in panel("--batch", agent=each)["message"] and sizes(service) == [3]
    assert panel("--batch --cancel", agent=each)["bill"]["unpriced"] == 3
    service.looks = 0
    assert panel("--batch", agent=each)["status"] == "complete"


def test_replies_whose_file_is_late_are_not_bought_again(panel, service):
    late = {}
    end = service.end
    service.end = lambda batch: (end(batch), late.update(batch.files), batch.files.clear())
    assert "or its results" in panel("--batch")["message"]
    service.batches[0].files = late
    assert (panel("--batch")["status"], sizes(service), service.left) == ("complete", [3], [])


@pytest.mark.parametrize(("when", "reply"), [("after", Raw(0)), ("after", error(504)), ("before", error(503))])
def test_a_lost_reply_to_the_creation_sends_no_batch_twice(each, panel, service, when, reply):
    replies, service.looks = [reply], 3
    setattr(service, when, lambda step: replies.pop() if step == "create" and replies else None)
    assert (panel("--batch", agent=each)["status"], sizes(service), service.left) == ("complete", [3], [])


def lists_late(service, shows):
    """The reply to the first creation is lost, and that batch is in no list until `shows()`."""
    replies, listing = [Raw(0)], service.list
    service.after = lambda step: replies.pop() if step == "create" and replies else None

    def list(_, **given):
        hidden = [] if shows() or not service.batches else [service.batches.pop(0)]
        try:
            return listing(_, **given)
        finally:
            service.batches[:0] = hidden

    service.list = list


def test_a_batch_that_is_listed_late_is_waited_for(each, panel, service, monkeypatch):
    monkeypatch.setattr(batches, "SETTLING", 600)
    lists_late(service, lambda: len(service.calls) > 10)
    assert (panel("--batch", agent=each)["status"], sizes(service), service.left) == ("complete", [3], [])


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_batch_whose_file_never_arrived_is_sent_at_once(panel, service, monkeypatch, is_listed):
    async def cut_off(*_):
        raise ServiceFailed("Cut off.", "interrupted", None, True)

    monkeypatch.setattr(batches, "SETTLING", 10**6)
    service.before = lambda step: error(404) if step == "list" and not is_listed else None
    with monkeypatch.context() as patched:
        patched.setattr(OpenAIBatches, "send", cut_off)
        assert "still holds 3" in panel("--batch")["warnings"][-1]
    assert (panel("--batch")["status"], sizes(service), service.left) == ("complete", [3], [])


def test_the_file_is_deleted_before_the_last_look_for_its_batch(panel, service):
    replies = [error(504)]
    service.before = lambda step: replies.pop() if step == "create" and replies else None
    assert (panel("--batch")["status"], sizes(service)) == ("complete", [3])
    steps = [step for step, *_ in service.calls]
    assert steps[steps.index("delete_file") + 1] == "list"


@pytest.mark.parametrize(
    ("age", "size", "left"), [(0, 0, 10), (4, 10**5, 7), (-60, 0, 10), (3600, 10**6, 1), (60, 2 * 10**8, 600)]
)
def test_the_wait_grows_with_the_body_and_counts_from_the_sending(age, size, left):
    assert batches.settling(age, size, is_given_up=False) == left


def test_a_server_needs_its_list_only_for_a_batch_that_went_astray(each, panel, service):
    service.before = lambda step: error(404) if step == "list" else None
    assert (panel("--batch", agent=each)["status"], service.left) == ("complete", [])
    service.after = lambda step: Raw(0) if step == "create" else None
    assert "no list of batches" in panel("--batch", n=2, agent=each)["message"] and sizes(service) == [3, 2]
    assert panel("--batch --cancel", n=2, agent=each)["stopped"] == "interrupted"


def test_a_twin_that_appears_after_all_is_cancelled(panel, service):
    service.looks = 6
    lists_late(service, lambda: len(service.batches) > 1)
    ran = panel("--batch")
    assert (ran["status"], len(service.served), service.left) == ("complete", 3, [])
    assert service.batches[0].is_cancelled and "appeared after" in ran["warnings"][-1]


def test_a_run_keeps_its_batches_and_its_price(each, left_waiting, service, server, project):
    run, service.looks, service.script = left_waiting(), 0, by_try(U001=["No JSON"])
    assert [(one["agents"], one["unpriced"]) for one in project.ok("audit")["spend"]] == [(3, 3)]
    done = project.swarm(f"run {run} --agent {each}")
    assert (done.code, sizes(service), server.sent) == (0, [3, 1], []) and "U002" not in done.err
    assert project.ok(f"inspect {run}")["bill"]["costUsd"] == pytest.approx(2 * ONE)
    assert [(one["agents"], one["unpriced"]) for one in project.ok("audit")["spend"]] == [(4, 0)]


def test_no_batch_asks_the_rest_at_once(left_waiting, panel, service, server, each):
    left_waiting()
    service.looks, service.script = 0, by_try(U001=["No JSON"])
    assert (panel("--no-batch", agent=each)["status"], sizes(service), len(server.sent)) == ("complete", [3], 1)


def test_anthropics_batches_cache_for_an_hour_at_twice_the_price(panel, service, project):
    project.write("pitch.md", "A long pitch for coffee. " * 400)
    project.write("buyer.md", "{{context.pitch}}You are {{unit.id}}, aged {{card.age}}. Write {{answer.path}}\n")
    panel("--batch", agent="anthropic")
    assert all('"ttl": "1h"' in json.dumps(body) for body in service.batches[0].requests.values())
    assert prices.given((1, 10)).in_batch(True).cost(Usage(10**6, 0, cache_written=10**6), None) == 1


def test_an_address_that_was_printed_without_its_private_part_is_refused(panel):
    assert "Give the whole address" in str(panel("--base-url 'http://127.0.0.1/[redacted-7dc9]/v1' --dry-run"))


def test_anothers_batch_of_the_same_size_is_neither_taken_nor_deleted(panel, service):
    def in_our_place(step):
        if step == "create" and not service.batches:
            body = {"model": "m", "messages": [{"content": '"id": "U001"'}]}
            theirs = {"requests": [{"custom_id": f"theirs-{n}", "params": body} for n in range(3)]}
            service.create(None, json.dumps(theirs), True)
            return error(504)

    service.before, service.looks = in_our_place, 3
    assert (panel("--batch", agent="anthropic")["status"], sizes(service)) == ("complete", [3, 3])
    assert service.left == [service.batches[0].id]


def test_a_server_without_batches_is_refused_by_name_and_the_run_goes_on_without(each, panel, server, project):
    assert f"{server.origin[7:]} has no batches" in str(panel("--batch", agent=each))
    ran = panel(agent=each)
    assert (ran["status"], ran["bill"]["unserved"], len(project.ok("runs")["runs"])) == ("complete", 3, 1)
    assert (ran["bill"]["costUsd"], ran["bill"]["unpriced"]) == (pytest.approx(3 * ONE), 0)
    assert "claude has no batches" in project.swarm(f"run {PANEL} --n 3 --agent claude --batch").err


def test_the_key_goes_with_every_call_and_into_no_file(each, panel, service, project, monkeypatch):
    monkeypatch.setenv("DUMMY", key := "dummy-key-for-the-batches")
    service.script = by_try(U001=[error(400, f"Bad {key}")])
    refusals = [error(503, f"Bad {key}")]
    service.before = lambda step: refusals.pop() if step == "look" and refusals else None
    assert panel("--batch --key-env DUMMY", agent=each)["status"] == "complete"
    assert all(key in str(headers) for _, headers, _ in service.calls)
    assert not [path for path in project.root.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_a_file_that_could_not_be_deleted_is_deleted_later(each, panel, service, project):
    service.before = lambda step: error(403) if step.startswith("delete") else None
    ran = panel("--batch", agent=each)
    assert ran["status"] == "complete" and "not deleted" in ran["warnings"][-1] and service.left
    service.before = lambda _: None
    project.ok("run latest --cancel")
    assert (service.left, project.ok("inspect latest")["batches"]) == ([], [])


def test_what_an_erased_unit_says_in_its_batch_is_never_kept(each, left_waiting, panel, service, project):
    run = left_waiting()
    assert "Nothing was erased" in project.swarm(f"redact {run} --context pitch --reason Asked").err
    erased = project.swarm(f"redact {run} --unit U001 --reason Asked")
    assert erased.code and "holds its briefs" in erased.out + erased.err
    service.looks, service.script = 0, by_try(U001=["A private remark"])
    panel("--batch", agent=each)
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"private remark" in path.read_bytes()]
    project.ok(f"redact {run} --unit U001 --reason Asked")


@pytest.mark.parametrize(
    ("dropped", "problem"),
    [(ev.BatchPlanned, "does not have"), (ev.BatchSent, "never sent"), (ev.AgentFinished, "still wait")],
)
def test_replay_refuses_a_log_that_skips_a_step(panel, service, project, dropped, problem):
    service.script = lambda _: Ended("cancelled") if dropped is ev.AgentFinished else valid(_)
    service.after = lambda step: setattr(service.batches[0], "is_cancelled", True) if step == "create" else None
    service.finishing = 3
    with open_run(project.root, panel("--batch")["run"]) as opened, pytest.raises(Mismatch, match=problem):
        state = None
        for entry in opened.log.entries(None):
            state = state if isinstance(entry.event, dropped) else evolve(state, entry, opened.log.blob)
