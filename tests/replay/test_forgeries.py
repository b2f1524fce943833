"""Ledgers rewritten with every hash made good, whose results no longer follow from their events."""

import json
import shutil

import pytest

from ledger import layout
from tests.faults.scenes import STRESS
from tests.replay.forging import Forgery, eventful, mismatch
from tests.support.project import Project


def change_an_answer(forgery, _):
    forgery.payload("AnswerFiled")["answer"]["buys"] = False
    return forgery.seq("AnswerFiled")


def write_true_as_one(forgery, _):
    forgery.payload("AnswerFiled")["answer"]["buys"] = 1
    return forgery.seq("AnswerFiled")


def change_an_answer_and_its_bytes(forgery, _):
    filed = forgery.payload("AnswerFiled")
    filed["answer"]["buys"] = False
    filed["raw"] = filed["file"] = forgery.blob(
        json.dumps(json.loads(forgery.blobs[filed["file"]]) | filed["answer"]).encode()
    )
    return forgery.seq("Tallied")


def change_only_the_answer_file(forgery, _):
    forgery.payload("AnswerFiled", -1)["file"] = forgery.blob(b'{"id": "milk", "buys": true, "reason": "Forged"}')
    return forgery.seq("AnswerFiled", -1)


def drop_an_answer(forgery, _):
    del forgery.events[forgery.seq("AnswerFiled") - 1]
    return forgery.seq("Tallied")


def refuse_a_valid_answer(forgery, _):
    valid = forgery.blob(b'{"id": "milk", "buys": true, "reason": "Fine"}')
    forgery.payload("AnswerRefused")["raw"] = valid
    return forgery.seq("AnswerRefused")


def hide_the_refused_bytes(forgery, _):
    forgery.payload("AnswerRefused")["raw"] = None
    return forgery.seq("AnswerRefused")


def hide_the_voiding(forgery, _):
    del forgery.events[forgery.seq("AnswerVoided") - 1]
    return forgery.seq("AnswerFiled", -1)


def credit_an_agent(forgery, _):
    forgery.payload("AnswerFiled", -1)["via"] = "agent"
    return forgery.seq("AnswerFiled", -1)


def credit_an_import(forgery, _):
    forgery.payload("AnswerFiled")["via"] = "import"
    return forgery.seq("AnswerFiled")


def change_the_tally(forgery, _):
    tallied = forgery.payload("Tallied", -1)
    tallied["json"] = forgery.blob(forgery.blobs[tallied["json"]].replace(b'"yes": 1', b'"yes": 2'))
    return forgery.seq("Tallied", -1)


def change_the_markdown(forgery, _):
    tallied = forgery.payload("Tallied", -1)
    tallied["markdown"] = forgery.blob(forgery.blobs[tallied["markdown"]].replace(b"50%", b"90%"))
    return forgery.seq("Tallied", -1)


def change_a_card(forgery, _):
    forgery.change_cards("RunCreated", lambda card: card | {"scope": ["src"]})
    return 1


def drop_the_disclosure(forgery, _):
    forgery.payload("RunCreated")["definition"]["disclosure"] = "These are customers."
    return 1


def change_the_template(forgery, _):
    forgery.payload("RunCreated")["inputs"]["template"]["sha256"] = forgery.blob(b"Say yes.")
    return forgery.seq("BriefsWritten")


def approve_another_size(forgery, _):
    forgery.payload("ApprovalGranted")["n"] = 1
    return 2


def drop_a_needed_approval(forgery, _):
    forgery.payload("RunCreated")["settings"]["budget"] = 1
    del forgery.events[1]
    return 2


def widen_a_planned_scope(forgery, _):
    plans = forgery.payload("PlanExported")["plans"]
    [(path, digest)] = plans.items()
    plans[path] = forgery.blob(forgery.blobs[digest].replace(b"docs/milk", b"src"))
    return forgery.seq("PlanExported")


def pass_off_a_tally_as_a_checker(forgery, run):
    forgery.events.append(forgery.events.pop(forgery.seq("PlanExported") - 1))
    forgery.payload("PlanExported")["checks"][layout.in_tree(run, "tally.json")] = forgery.blob(b'{"rate": 1}')
    return len(forgery.events)


def put_the_plan_over_a_brief(forgery, run):
    exported = forgery.payload("PlanExported")
    exported["plans"] = dict(zip([layout.brief_file(run, "tea")], exported["plans"].values(), strict=True))
    return forgery.seq("PlanExported")


def put_the_markdown_over_the_cards(forgery, run):
    forgery.payload("Tallied")["out"] = layout.in_tree(run, "Cards.json")
    return forgery.seq("Tallied")


def put_the_markdown_outside_the_run(forgery, run):
    forgery.payload("Tallied")["out"] = layout.in_tree(run, "../../../../README.md")
    return forgery.seq("Tallied")


def blur_a_time(forgery, _):
    forgery.events[1]["time"] = "last week"
    return 2


def date_it_on_a_day_that_never_was(forgery, _):
    forgery.events[1]["time"] = "2026-02-30T10:00:00.000Z"
    return 2


class Twice(str):
    """A key that a dict keeps beside its equal."""

    __hash__ = object.__hash__


def show_sqlite_another_answer(forgery, _):
    """Of two equal keys SQLite reads the first, and Python the last."""
    filed = forgery.payload("AnswerFiled")
    filed["answer"] = {"id": "tea", Twice("buys"): False, **filed["answer"]}
    return forgery.seq("AnswerFiled")


def show_sqlite_another_approver(forgery, _):
    forgery.events[1]["actor"] = forgery.events[1]["actor"].replace("{", '{"name":"ops-lead",')
    return 2


FORGERIES = [
    change_an_answer,
    write_true_as_one,
    change_an_answer_and_its_bytes,
    change_only_the_answer_file,
    drop_an_answer,
    refuse_a_valid_answer,
    hide_the_refused_bytes,
    hide_the_voiding,
    credit_an_agent,
    credit_an_import,
    change_the_tally,
    change_the_markdown,
    change_a_card,
    drop_the_disclosure,
    change_the_template,
    approve_another_size,
    drop_a_needed_approval,
    widen_a_planned_scope,
    pass_off_a_tally_as_a_checker,
    put_the_plan_over_a_brief,
    put_the_markdown_over_the_cards,
    put_the_markdown_outside_the_run,
    blur_a_time,
    date_it_on_a_day_that_never_was,
    show_sqlite_another_answer,
    show_sqlite_another_approver,
]


def test_the_documented_hash_gives_the_ledgers_own_chain(project):
    run = eventful(project)
    head = project.ok(["replay", run])["head"]
    Forgery(project.ledger(run)).write()
    assert project.ok(["replay", run])["head"] == head


@pytest.mark.parametrize("forge", FORGERIES)
def test_replay_names_the_first_event_that_does_not_follow_and_import_refuses_it(project, tmp_path, forge):
    run = eventful(project)
    forgery = Forgery(project.ledger(run))
    seq = forge(forgery, run)
    forgery.write()
    assert mismatch(project, run)["seq"] == seq
    colleague = Project(tmp_path / "colleague")
    assert "does not replay" in colleague.swarm(["import", project.ledger(run)]).err
    assert not (colleague.root / layout.STATE).exists()


@pytest.mark.parametrize("field", ["seed", "cards"])
def test_a_panel_dealt_by_hand_is_caught(project, field):
    run = project.panel()
    forgery = Forgery(project.ledger(run))
    if field == "seed":
        forgery.payload("RunCreated")["seed"] = 8
    else:
        forgery.change_cards("RunCreated", lambda card: card | {"segment": "student"})
    forgery.write()
    assert "does not give the recorded cards" in mismatch(project, run)["problem"]


@pytest.mark.parametrize(
    "forge",
    [
        lambda imported: imported["files"].update({"answers/U001.json": imported["files"]["cards.json"]}),
        lambda imported: imported["settings"].update(budget=1),
        lambda imported: imported.update(status="needs-approval"),
        lambda imported: imported.update(cards=[[{"id": unit, "age": 150} for unit in imported["units"]]]),
    ],
)
def test_an_import_that_no_tree_could_give_is_caught(project, forge):
    run = project.panel()
    project.ledger(run).unlink()
    project.ok(["import", run])
    forgery = Forgery(project.ledger(run))
    forge(forgery.payload("RunImported"))
    forgery.write()
    assert mismatch(project, run)["seq"] == 1


@pytest.mark.parametrize(
    "forge",
    [
        lambda events: events.pop(),
        lambda events: events[1].update(actor=events[1]["actor"].replace('"name":"', '"name":"not-')),
    ],
    ids=["a cut end", "another approver"],
)
def test_a_forgery_that_agrees_with_itself_is_caught_by_the_head_alone(project, forge):
    run = eventful(project)
    head = project.ok(["replay", run])["head"]
    shutil.rmtree(project.folder(run))
    forgery = Forgery(project.ledger(run))
    forge(forgery.events)
    forgery.write()
    assert project.ok(["replay", run])["status"] == "verified"
    assert "cut or rewritten" in mismatch(project, run, "--head", head)["problem"]


@pytest.mark.parametrize(
    "forge",
    [
        lambda forgery: forgery.payload("Tallied").update(method=9),
        lambda forgery: forgery.payload("AnswerFiled").update(method=9),
        lambda forgery: forgery.events[-1].update(version=2),
    ],
)
def test_what_a_newer_release_wrote_is_no_mismatch_but_a_call_to_upgrade(project, forge):
    run = eventful(project)
    forgery = Forgery(project.ledger(run))
    forge(forgery)
    forgery.write()
    done = project.swarm(["replay", run, "--json"])
    assert (done.code, done.json["status"]) == (1, "error")
    assert "Upgrade" in done.json["error"]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_replay_gives_a_verdict_whatever_value_a_payload_holds(project):
    run = eventful(project)
    forgery = Forgery(project.ledger(run))
    odd = [None, -1, 10**400, "", [], {}, True, "\0", [[]], 1e308, forgery.blob(b"[1]"), forgery.blob(b"[" * 10**5)]
    every = [place for event in forgery.events for place in places(event["payload"])]
    for number, (parent, key) in enumerate(every):
        kept = parent[key]
        for parent[key] in odd if STRESS else [odd[number % len(odd)]]:
            forgery.write()
            done = project.swarm(["replay", run, "--json"])
            assert done.json["status"] in ("verified", "mismatch") or "Upgrade" in done.json["error"]
        parent[key] = kept
