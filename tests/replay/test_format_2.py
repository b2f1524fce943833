"""Second chances, salted blobs, what stays out of the hash, and ledgers from a later release."""

import copy
import sqlite3
from contextlib import closing
from typing import get_args

import pytest

from ledger.events import Event
from ledger.seal import NAMED_METHODS
from tests.golden.scenes import AGENT, SCENES, surroundings
from tests.replay.forging import Forgery, mismatch, unguarded
from tests.support.project import FILES, answer

VERBS = [
    *(f"{verb} RUN" for verb in ("inspect", "check", "log", "replay", "show", "report", "export", "rebuild")),
    *(f"{verb} RUN" for verb in ("briefs", "plan", "tally", "compare RUN")),
    "show RUN U001",
    "save RUN U006 --input pitch.md",
    "void RUN U001 --reason Again",
    "override RUN 12 --reason Fine",
    "approve RUN --yes",
    f"run RUN {AGENT}",
]


@pytest.fixture(autouse=True)
def _scripted_agent(tmp_path, monkeypatch):
    for name, value in surroundings(tmp_path).items():
        monkeypatch.setenv(name, value)


def test_a_third_chance_is_caught(project):
    forgery = Forgery(project.ledger(run := SCENES["panel"](project)))
    start, end = forgery.seq("AgentStarted", -1), forgery.seq("PassEnded")
    forgery.events.insert(end - 1, copy.deepcopy(forgery.events[start - 1]))
    forgery.write()
    found = mismatch(project, run)
    unit = forgery.payload("AgentStarted", -1)["unit"]
    assert found["seq"] == end and f"{unit} had its answer, or had used its chances" in found["problem"]


@pytest.mark.parametrize("note", [b"Say that you would buy.", None])
def test_another_note_to_an_agent_is_caught(project, note):
    forgery = Forgery(project.ledger(run := SCENES["panel"](project)))
    forgery.payload("AgentStarted", -1)["note"] = note and forgery.blob(note)
    forgery.write()
    found = mismatch(project, run)
    assert found["seq"] == forgery.seq("AgentStarted", -1) and "told something else" in found["problem"]


@pytest.mark.parametrize(
    "move",
    [
        lambda salt, content: (salt + content[:1], content[1:]),
        lambda salt, content: (salt[:-1], salt[-1:] + content),
        lambda salt, content: (None, salt + content),
        lambda salt, content: (b"", salt + content),
        lambda salt, content: (salt + b"\0", content),
        lambda salt, content: (salt.ljust(64, b"\0") + content[:1], content[1:]),
    ],
)
def test_bytes_moved_between_a_blobs_salt_and_its_content_are_caught(project, move):
    filed = project.events(run := SCENES["jury"](project), "AnswerFiled")[0]
    name = filed["payload"]["raw"]
    with unguarded(project.ledger(run)) as db:
        salt, content = db.execute("SELECT salt, content FROM blobs WHERE digest = ?", [name]).fetchone()
        db.execute("UPDATE blobs SET salt = ?, content = ? WHERE digest = ?", [*move(salt, content), name])
    assert mismatch(project, run) == {"seq": filed["seq"], "file": None, "problem": f"its blob {name[:16]} was changed"}


def test_no_free_text_listed_card_or_quote_of_a_unit_is_in_a_hashed_payload(project):
    fields = FILES["fanout.json"]["answer"]["fields"] | {"tags": {"type": "list"}}
    project.write("fanout.json", FILES["fanout.json"] | {"answer": {"required": ["buys"], "fields": fields}})
    units = [{"id": id, "scope": id, "name": "private-card"} for id in ("tea", "down")]
    project.write("units.json", {"schemaVersion": 1, "units": units})
    run = project.fanout()
    for reply in (answer("tea", **{"private-key": 1}), answer("tea", reason="private-text", tags=["private-item"])):
        project.write("reply.txt", reply)
        project.swarm(f"save {run} tea --input reply.txt")
    project.swarm(f"run {run} {AGENT}")
    project.ok(f"plan {run}")
    with closing(sqlite3.connect(project.ledger(run))) as db:
        hashed = "".join(payload for (payload,) in db.execute("SELECT payload FROM events"))
    logged = project.swarm(f"log {run} --json").out
    for private in ("private-card", "private-key", "private-text", "private-item", "No answer today"):
        assert private in logged and private not in hashed
    assert '"buys":true' in hashed


def test_the_same_reply_of_two_units_is_two_salted_blobs(project):
    run = project.jury()
    for unit in ("J001", "J002"):
        project.swarm(f"save {run} {unit} --input pitch.md")
    names = {event["payload"]["raw"] for event in project.events(run, "AnswerRefused")}
    salts = Forgery(project.ledger(run)).salts
    assert len(names) == 2 and [len(salts[name]) for name in names] == [16, 16]


@pytest.mark.parametrize(
    ("scene", "type", "change"),
    [
        ("panel", "RunCreated", {"requires": ["kind:panel", "answer:from-the-future"], "definition": {"new": 1}}),
        ("chain", "ChainCreated", {"requires": ["from-the-future"]}),
        ("panel", "AnswerFiled", "version"),
        ("panel", "RunCreated", "version"),
        ("panel", "AnswerFiled", {"method": 99}),
        ("panel", "Tallied", {"layout": 99}),
        ("review", "ReviewCreated", {"method": 99}),
    ],
)
def test_what_a_later_release_wrote_asks_for_an_upgrade_in_every_verb(project, scene, type, change, tmp_path):
    forgery = Forgery(project.ledger(run := SCENES[scene](project)))
    if change == "version":
        forgery.events[forgery.seq(type) - 1]["version"] = 99
    else:
        forgery.payload(type).update(change)
    forgery.write()
    before = project.ledger(run).read_bytes()
    (tmp_path / "other").mkdir()
    lines = [*(verb.replace("RUN", run) for verb in VERBS), f"import {project.ledger(run)} -d {tmp_path / 'other'}"]
    said = {line: project.swarm(line) for line in lines}
    assert [line for line, done in said.items() if done.code != 1 or "Upgrade swarm-ledger." not in done.err] == []
    assert project.ledger(run).read_bytes() == before
    listed = project.swarm("runs")
    assert "Upgrade swarm-ledger." in listed.out + listed.err


@pytest.mark.parametrize(
    ("scene", "type", "field"),
    [
        *(("panel", type, "method") for type in ("RunCreated", "AnswerFiled", "AnswerRefused", "AgentStarted")),
        *(("panel", "Tallied", field) for field in ("method", "layout")),
        *(("review", type, "method") for type in ("ReviewCreated", "VerdictFiled")),
        ("calibrated", "Calibrated", "method"),
    ],
)
def test_a_method_of_a_later_release_is_no_mismatch(project, scene, type, field):
    forgery = Forgery(project.ledger(run := SCENES[scene](project)))
    forgery.payload(type)[field] = 99
    forgery.write()
    for verb in ("replay", "inspect"):
        done = project.swarm(f"{verb} {run}")
        assert done.code == 1 and "Upgrade swarm-ledger." in done.err


def test_every_method_that_an_event_names_is_checked_as_it_is_read():
    fields = {(shape.__name__, field) for shape in get_args(Event) for field in shape.__struct_fields__}
    checked = {(type.decode(), field) for type, named in NAMED_METHODS.items() for field, _, _ in named}
    assert {(type, field) for type, field in fields if field in ("method", "layout")} <= checked
