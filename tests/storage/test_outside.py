"""A path that the user types may lie outside the project, and one that a file names may not."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import ledger
from ledger.errors import SwarmError
from ledger.storage.files.outputs import RECORD
from ledger.text.encoding import digest
from tests.support import survey
from tests.support.documents import docx, paragraph
from tests.support.project import FILES
from tests.support.tables import CUSTOMERS, with_tables

SAID = {"buys": True, "reason": "Soup", "good": True, "stars": 3, "why": "Fine"}


@pytest.fixture
def away(tmp_path):
    (folder := tmp_path / "private-folder").mkdir()
    return folder


@pytest.fixture
def ask(project, away):
    """Runs with a stand-in agent, and checks that nothing tells where the files were."""

    def asked(*run, fields=("buys", "reason"), **options):
        script = project.write(
            "agent.py",
            "import json, re, sys\nbrief = sys.stdin.read()\nassert 'private-folder' not in brief\n"
            f"said = { {name: SAID[name] for name in fields} }\n"
            "print(json.dumps({'id': re.search(r'You are ([\\w-]+)', brief)[1], **said}))",
        )
        done = ledger.run(
            *run, agent="command", command=f"{sys.executable} {script}", directory=project.root, **options
        )
        ledger.replay(done.run, directory=project.root)
        page = Path(ledger.report(done.run, directory=project.root).file).read_bytes()
        ledgers = b"".join(path.read_bytes() for path in project.ledger(done.run).parent.glob("*.db"))
        assert done.status == "complete" and b"private-folder" not in page + ledgers
        return done

    return asked


def test_a_study_takes_its_definition_its_people_and_its_pitches_from_elsewhere(project, away, ask):
    for name in ("panel.json", "buyer.md"):
        shutil.move(project.root / name, away)
    (away / "customers.csv").write_text(CUSTOMERS, "utf-8")
    for name in ("a", "b"):
        (away / name).mkdir()
        (away / name / "pitch.docx").write_bytes(docx(paragraph(f"Offer {name}")))
    pitches = [str(away / "a/pitch.docx"), "../private-folder/b/pitch.docx"]
    ask(definition=away / "panel.json", people=away / "customers.csv", n=2, vary={"pitch": pitches})


def test_a_jury_takes_a_pattern_from_elsewhere(project, away, ask):
    with_tables(project).write("critic.md", "{{item.path}}: {{item.text}} You are {{unit.id}}. {{card.lens}}")
    (away / "one.md").write_text("An essay")
    done = ask(definition="essays.json", items=f"{away}/*.md", fields=("good", "stars", "why"))
    assert {row["item"] for row in ledger.rows(done.run, directory=project.root)} == {"one"}


def test_a_run_file_elsewhere_names_only_files_in_its_own_folder(project, away, ask):
    text = 'n = 2\nbrief = "brief.md"\ncards.age = [20, 30]\ncontexts.pitch = "{}"\nquestions.buys.type = "boolean"\n'
    (away / "brief.md").write_text("You are {{unit.id}}. {{context.pitch}} {{card.age}}")
    for folder in (away, away.parent):
        (folder / "pitch.md").write_text("Soup")
    (away / "run.toml").write_text(text.format("pitch.md"))
    ask(away / "run.toml", fields=("buys",))
    (away / "link.md").symlink_to(away.parent / "pitch.md")
    for name in ("../pitch.md", "link.md", away.parent / "pitch.md"):
        (away / "run.toml").write_text(text.format(name))
        with pytest.raises(SwarmError, match="own folder"):
            ask(away / "run.toml")


def test_a_file_of_the_project_and_init_name_nothing_outside(project, away, ask):
    shutil.copy(project.root / "pitch.md", away)
    shutil.copy(project.root / "buyer.md", away)
    given = {"definition": "panel.json", "profile": "profile.json", "n": 2}
    project.write("run.toml", f'contexts.pitch = "{away}/pitch.md"\ncards.age = [1, 2]\nquestions.a.type = "boolean"')
    project.write("options.json", given | {"schemaVersion": 1, "contexts": {"pitch": "../private-folder/pitch.md"}})
    for call in (
        lambda: ask("run.toml", n=2),
        lambda: ask("./options.json"),
        lambda: ledger.init(**given, contexts={"pitch": away / "pitch.md"}, directory=project.root),
    ):
        with pytest.raises(SwarmError, match="inside the project"):
            call()
    project.write("panel.json", FILES["panel.json"] | {"brief": {"template": "../private-folder/buyer.md"}})
    with pytest.raises(SwarmError):
        ask(**given)


def test_an_erasure_follows_a_report_an_export_and_a_sheet_out_of_the_project(project, away):
    survey.define(project)
    run = survey.surveyed(project, n=4)
    (away / "people.csv").write_text("id,buys\nU001,yes\nU002,no\n")
    project.ok(f"calibrate {run} --human {away}/people.csv")
    project.ok(f"calibrate {run} --pick 3 --out {away}/sheet.csv")
    for verb, name in (("report", "page.html"), ("export", "rows.csv"), ("export", "edited.csv")):
        assert project.ok(f"{verb} {run} --out {away / name}")["file"] == str(away / name)
    assert b"private-folder" not in (away / "page.html").read_bytes() + project.ledger(run).read_bytes()
    with (away / "edited.csv").open("a") as file:
        file.write("my note\n")
    assert "is kept" in project.swarm(f"export {run} --out {away}/edited.csv").err
    assert "does not exist" in project.swarm(f"export {run} --out {away}/none/rows.csv").err
    done = project.swarm(f"redact {run} --unit U001 --reason Asked")
    assert sorted(path.name for path in away.iterdir()) == ["edited.csv", "people.csv"]
    assert f"{away}/edited.csv" in done.out + done.err


def test_the_record_of_outputs_cannot_have_another_file_removed(project, away):
    survey.define(project)
    run = survey.surveyed(project, n=4)
    (diary := away / "diary.txt").write_bytes(b"Mine")
    project.write(RECORD, json.dumps([{"path": str(diary), "digest": digest(b"Mine"), "runs": [run]}]))
    assert project.ok(f"redact {run} --unit U001 --reason Asked") and diary.exists()
