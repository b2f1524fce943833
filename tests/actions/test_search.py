import json
import shutil

import pytest

from ledger.text.search import SearchText
from tests.actions.test_redact import left
from tests.support.project import answer

NAME = "Zoë O'Müller"


@pytest.mark.parametrize(
    "data",
    [
        NAME.upper().encode(),
        NAME.encode("utf-16"),
        "Zoe\u0308\r\n  O'Mu\u0308ller".encode(),
        json.dumps(NAME.replace(" ", "\n")).encode(),
        json.dumps(json.dumps(NAME)).encode(),
        b"Zo&euml;&nbsp;O&#39;M&uuml;ller",
        NAME.encode("cp1252"),
        b"\xff " + NAME.encode() + b" \\ud83d",
    ],
)
def test_a_name_is_found_however_it_is_spelled(data):
    assert SearchText([NAME]).found_in(data) and not SearchText(["Zoë Müller"]).found_in(data)


def test_a_backslash_is_found_as_it_is_and_in_json():
    assert all(SearchText([r"CORP\nina"]).found_in(data) for data in (rb"corp\nina", rb'"corp\\nina"'))


def test_the_commands_that_it_gives_erase_a_person_from_every_run(project):
    project.write("pitch.md", f"Coffee, as {NAME} likes it.\n")
    quoting = project.panel(2)
    project.write("pitch.md", "Tea.\n")
    run = project.panel(3)
    project.write("reply.txt", json.dumps(answer("U002", reason=f"Ask {NAME}")))
    project.ok(f"save {run} U002 --input reply.txt")
    found = project.swarm(["search", NAME.lower(), "nobody@example.org", "--json"])
    commands = sorted(command for place in found.json["places"] for command in place["commands"])
    assert (found.code, found.json["status"]) == (1, "found") and "ller" not in found.out
    assert commands == sorted([f"swarm redact {quoting} --context pitch", f"swarm redact {run} --unit U002"])
    for command in commands:
        project.ok(f"{command.removeprefix('swarm ')} --reason asked")
    assert project.ok(["search", NAME])["status"] == "absent"


def test_it_finds_what_only_a_pages_proof_holds_and_owns_up_to_what_it_cannot_read(project):
    run = project.panel(1)
    project.write("reply.txt", f"{NAME} will not answer.")
    project.swarm(f"save {run} U001 --input reply.txt")
    project.write_answer(run, "U001")
    project.ok(f"tally {run}")
    kept = project.root / ".bmad-plus/kept.html"
    shutil.copy(project.ok(f"report {run} --proof")["file"], kept)
    assert b"will not answer" not in kept.read_bytes()
    assert [one["path"] for one in left(project, f"{run} --unit U001")] == [".bmad-plus/kept.html"]
    assert ".bmad-plus/kept.html holds the text" in project.swarm(["search", NAME]).out
    kept.unlink()
    project.ledger(run).write_bytes(b"damaged")
    unread = project.swarm(["search", NAME])
    assert unread.code == 1 and "was not searched" in unread.out


def test_a_name_that_acted_is_in_the_events_for_good(project):
    project.panel(1, "--by Zebulon")
    found = project.spawn("search -", input="\ufeffzebulon \r\n\r\n".encode())
    assert found.code == 1 and "event 1 (RunCreated)" in found.out


def test_an_empty_text_or_the_wrong_folder_confirms_nothing(project):
    assert "nothing was searched" in project.swarm("search somebody").err
    project.panel(1)
    assert "3 to 1000 characters" in project.swarm(["search", " "]).err
