import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import ANSWER, Project, answer

OLD = "critics-20240301-k3fa"


def old_tree(project, run=OLD, **record):
    """A jury of two as `bmad-plus swarm` leaves it: files, and no ledger."""
    given = {"path": "long/gone.json", "sha256": "0" * 64}
    cards = [{"id": "J001", "lens": "cost"}, {"id": "J002", "lens": "law"}]
    documents = {
        "run.json": {
            "schemaVersion": 1,
            "id": run,
            "kind": "jury",
            "pack": None,
            "title": "Two critics",
            "definition": given,
            "template": given,
            "profile": None,
            "units": None,
            "contexts": {},
            "n": 2,
            "seed": None,
            "wave": 10,
            "budget": 1,
            "mediaCredits": "ask",
            "approval": "user",
            "status": "briefed",
            "createdAt": "2024-03-01T10:00:00.000Z",
            "updatedAt": "2024-03-01T10:05:00.000Z",
        }
        | record,
        "definition.json": {
            "schemaVersion": 1,
            "id": "critics",
            "kind": "jury",
            "pack": None,
            "title": "Two critics",
            "disclosure": "These units are simulated.",
            "units": {"source": "list", "idPrefix": "J", "list": cards},
            "brief": {"template": "juror.md", "context": []},
            "answer": ANSWER | {"required": ["id", "buys", "reason"]},
            "tally": {"rate": "buys", "groupBy": [], "counts": [], "quotes": {}, "numbers": []},
        },
        "cards.json": cards,
        "answers/J001.json": answer("J001"),
        "answers/J002.json": answer("J002", buys="maybe"),
    }
    texts = {name: json.dumps(value, indent=2) + "\n" for name, value in documents.items()}
    texts["template.md"] = "Judge by {{card.lens}}. Write {{answer.path}}\n"
    texts |= {f"briefs/{c['id']}.md": f"Judge by {c['lens']}. Write /old/place/{c['id']}.json\n" for c in cards}
    for name, text in texts.items():
        project.write(project.folder(run) / name, text)
    return project.tree(run)


@pytest.mark.parametrize("verb", ["briefs", "check", "tally", "inspect", "plan", "log", "replay", "rebuild", "approve"])
def test_other_verbs_point_to_import_and_touch_nothing(project, verb):
    before = old_tree(project)
    done = project.swarm([verb, OLD])
    assert done.code == 1 and done.err.endswith(f"Run: swarm import {OLD}\n")
    assert project.tree(OLD) == before and not project.ledger(OLD).exists()


@pytest.mark.parametrize("name", [OLD, "k3fa", "latest", f".bmad-plus/swarm/runs/{OLD}/"])
def test_a_tree_is_adopted_as_it_is(project, name):
    before = old_tree(project)
    assert [run["status"] for run in project.ok("runs")["runs"]] == ["not-imported"]
    done = project.ok(["import", name])
    assert (done["run"], done["source"], done["already"]) == (OLD, "tree", False)
    assert project.tree(OLD) == before
    assert [(run["imported"], run["valid"]) for run in project.ok("runs")["runs"]] == [(True, 1)]


def test_no_actor_and_no_time_is_invented(project):
    old_tree(project)
    project.ok(f"import {OLD} --by archivist")
    events, inspected = project.events(OLD), project.ok(f"inspect {OLD}")
    assert [event["type"] for event in events] == ["RunImported", "AnswerFiled", "AnswerRefused"]
    assert all(event["actor"]["name"] == "archivist" and event["time"] > "2025" for event in events)
    assert "by whom and when unknown" in events[0]["summary"]
    assert (inspected["approved"], inspected["run"]["createdAt"]) == (None, "2024-03-01T10:00:00.000Z")
    assert "imported from bmad-plus swarm" in inspected["warnings"][0]


def test_an_adopted_run_rebuilds_goes_on_and_replays(project):
    before = old_tree(project)
    project.ok(f"import {OLD}")
    shutil.rmtree(project.folder(OLD))
    project.ok(f"rebuild {OLD}")
    assert project.tree(OLD) == before
    assert project.ok(f"briefs {OLD}")["pending"] == 1
    assert str(project.root) in project.tree(OLD)["briefs/J002.md"].decode()
    project.write_answer(OLD, "J002")
    assert project.ok(f"tally {OLD}")["tally"]["units"]["valid"] == 2
    assert project.ok(f"replay {OLD}")["status"] == "verified"


def test_importing_a_tree_twice_adds_nothing(project):
    old_tree(project)
    first, second = project.ok(f"import {OLD}"), project.ok(f"import {OLD}")
    assert second == first | {"already": True}


def test_a_refused_tree_stays_refused(project):
    old_tree(project, approval="pending", status="needs-approval")
    project.ok(f"import {OLD}")
    assert project.swarm(f"tally {OLD}").code == 2
    assert "Run init again with --approved" in project.swarm(f"approve {OLD} --yes").err


@pytest.mark.parametrize(
    ("record", "error"),
    [({"n": 3}, "its n is 3"), ({"approval": "not-needed"}, "over budget"), ({"status": 4}, "malformed")],
)
def test_an_inconsistent_tree_is_not_adopted(project, record, error):
    before = old_tree(project, **record)
    assert error in project.swarm(f"import {OLD}").err
    assert project.tree(OLD) == before and not project.ledger(OLD).exists()


def test_latest_goes_by_time_among_trees_and_ledgers_alike(project):
    ours, newest = project.fanout(), "critics-20240301-aaaa"
    old_tree(project)
    assert project.ok("briefs latest")["run"] == ours
    old_tree(project, newest, createdAt="2999-01-01T00:00:00.000Z")
    assert [run["id"] for run in project.ok("runs")["runs"]] == [newest, ours, OLD]
    assert f"swarm import {newest}" in project.swarm("tally latest").err
    assert [project.ok("import latest")["run"] for _ in range(2)] == [newest, OLD]


@pytest.fixture
def colleague(tmp_path):
    return Project(tmp_path / "colleague")


def test_another_projects_tree_is_not_mistaken_for_ours(project, colleague):
    old_tree(project)
    old_tree(colleague)
    assert "Copy the folder there" in project.swarm(["import", colleague.folder(OLD)]).err
    assert not project.ledger(OLD).exists()


@pytest.fixture
def sent(project, colleague):
    run = colleague.jury()
    colleague.write_answer(run, "J001")
    colleague.ok(f"tally {run} --by colleague")
    shutil.copy(colleague.ledger(run), project.root / "sent.db")
    return run


def test_a_ledger_comes_in_with_its_history_and_its_files(project, colleague, sent):
    done = project.ok("import sent.db --by receiver")
    *theirs, ours = project.events(sent)
    assert (done["source"], done["already"], theirs) == ("ledger", False, colleague.events(sent))
    assert (ours["type"], ours["actor"]["name"]) == ("LedgerImported", "receiver")
    assert project.tree(sent) == colleague.tree(sent)
    assert project.ok(f"replay {sent} --head {theirs[-1]['hash']}")["status"] == "verified"
    assert (project.root / "sent.db").read_bytes() == colleague.ledger(sent).read_bytes()
    assert project.ledger(sent).stat().st_mode & 0o777 == 0o600


def test_a_writing_verb_leaves_a_foreign_ledger_alone(project, sent):
    assert "swarm import sent.db" in project.swarm("tally sent.db").err


def test_a_tampered_ledger_is_refused_by_its_event(project, sent):
    with closing(sqlite3.connect(project.root / "sent.db")) as db, db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f'DROP TRIGGER "{name}"')
        db.execute("UPDATE events SET payload = replace(payload, 'true', 'false') WHERE seq = 2")
    assert "does not replay: at event 2" in project.swarm("import sent.db").err
    assert not (project.root / ".bmad-plus").exists()


def test_a_ledger_that_is_here_already_adds_nothing(project, sent):
    project.ok("import sent.db")
    head = project.ok(f"tally {sent}")["head"]
    again = project.ok("import sent.db")
    assert (again["already"], again["head"]) == (True, head)


def test_logs_that_diverged_are_never_merged(project, colleague, sent):
    project.ok("import sent.db")
    head = project.ok(f"tally {sent}")["head"]
    colleague.ok(f"briefs {sent}")
    done = project.swarm(["import", colleague.ledger(sent)])
    assert done.code == 1 and "Logs are never merged" in done.err
    assert project.ok(f"inspect {sent}")["head"] == head


def test_the_run_record_that_an_import_replaces_stays_in_the_ledger(project):
    old_tree(project, note="checked by hand")
    original = project.tree(OLD)["run.json"]
    project.ok(["import", OLD])
    with closing(sqlite3.connect(project.ledger(OLD))) as ledger:
        assert (original,) in ledger.execute("SELECT content FROM blobs").fetchall()
    project.ok(["tally", OLD])
    assert json.loads(project.tree(OLD)["run.json"])["status"] == "tallied"
    assert project.ok(["replay", OLD])["status"] == "verified"


def test_a_card_with_an_infinite_number_is_refused_and_leaves_no_ledger(project):
    old_tree(project)
    cards = project.folder(OLD) / "cards.json"
    cards.write_bytes(cards.read_bytes().replace(b'"law"', b"1e999"))
    assert "Cards are malformed" in project.swarm(["import", OLD]).err
    assert not project.ledger(OLD).exists()


def test_a_run_record_whose_time_is_no_time_is_refused(project):
    old_tree(project, createdAt="yesterday")
    assert "its times are not UTC times" in project.swarm(["import", OLD]).err


@pytest.mark.parametrize(("ending", "warned"), [(b"\n", []), (b"\r\n", []), (b" Now free!\n", ["context/pitch.md"])])
def test_an_import_warns_of_a_context_that_was_edited_in_the_tree(project, ending, warned):
    run = project.panel()
    project.ledger(run).unlink()
    pitch = project.folder(run) / "context/pitch.md"
    pitch.write_bytes(pitch.read_bytes().replace(b"\n", ending))
    assert [warning.split()[0] for warning in project.ok(["import", run])["warnings"]] == warned
