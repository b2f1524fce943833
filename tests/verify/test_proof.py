"""A page's proof holds what replay needs, and no tool transcript."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ledger.blobs import Blob, Withheld
from ledger.core.replay import verify
from ledger.errors import Mismatch
from ledger.storage.ledger.store import Store
from ledger.storage.proof.embedded import open_page
from tests.support.project import REPOSITORY, Project, answer

ADDRESS = "14 Larch Row, flat 3"
GOLDEN = REPOSITORY / "tests/golden"
CLAUDE = """#!/bin/sh
cat > /dev/null
echo '{"type":"user","message":{"content":[{"type":"tool_result","content":"FILLER ADDRESS"}]}}'
case "$SWARM_ROLE" in
coder) echo done > work.txt; git add -A; git commit -qm Work; said=Done ;;
*) said='{\\"id\\":\\"12\\",\\"verdict\\":\\"approved\\",\\"summary\\":\\"Fine\\",\\"findings\\":[]}' ;;
esac
printf '{"type":"result","subtype":"success","result":"%s"}\\n' "$said"
""".replace("ADDRESS", ADDRESS).replace("FILLER", "x" * 9000)


@pytest.fixture
def reviewed(repo, tmp_path, monkeypatch):
    repo.write(tmp_path / "bin/claude", CLAUDE).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    run = repo.ok("review 12-mean.md --coder claude")["run"]
    assert ADDRESS.encode() in repo.ledger(run).read_bytes()
    return run


def proof(project, run):
    """The page, and every byte of the ledger in it."""
    page = Path(project.ok(f"report {run} --proof")["file"])
    with open_page(page) as opened:
        [ledger] = opened.ledgers.values()
        return page, ledger.read_bytes()


def test_a_reviews_proof_has_no_byte_of_a_transcript_and_proves_the_same(repo, reviewed, stranger):
    page, ledger = proof(repo, reviewed)
    assert ADDRESS.encode() not in ledger + page.read_bytes() and b"x" * 100 not in ledger
    head = repo.ok(f"replay {reviewed}")["head"]
    assert stranger.ok(f"verify {page} --head {head}")["claims"] == repo.ok(f"verify {reviewed}")["claims"]
    stranger.ok(f"import {page}")
    checked = stranger.ok(f"replay {reviewed} --head {head}")["checked"]
    assert (checked["withheld"], checked["verdicts"]) == (2, 1)
    assert "Done" in [attempt["printed"] for attempt in stranger.ok(f"show {reviewed} 12")["attempts"]]
    stranger.ok(f"verify {proof(stranger, reviewed)[0]}")


def test_the_fuller_copy_loses_nothing_and_fills_the_other(repo, reviewed, stranger):
    stranger.ok(f"import {(page := proof(repo, reviewed)[0])}")
    repo.ok(f"import {page}"), repo.ok(f"import {stranger.ledger(reviewed)}")
    stranger.ok(f"import {repo.ledger(reviewed)}")
    for project in (repo, stranger):
        assert project.ok(f"replay {reviewed}")["checked"]["withheld"] == 0
        assert ADDRESS in project.swarm(f"show {reviewed} 12 --json").out


def test_a_redaction_of_the_proofs_copy_reaches_the_transcript_in_the_fuller_one(repo, reviewed, stranger):
    stranger.ok(f"import {proof(repo, reviewed)[0]}")
    stranger.swarm(f"redact {reviewed} --unit 12 --reason asked")
    assert repo.ok(f"import {stranger.ledger(reviewed)}")["gained"]
    assert ADDRESS.encode() not in repo.ledger(reviewed).read_bytes()
    repo.ok(f"replay {reviewed}")
    assert stranger.swarm(f"verify {proof(repo, reviewed)[0]} --json").json["claims"]


def test_a_fanouts_proof_holds_no_file_of_the_project_and_no_passing_gates_output(project, agent, stranger):
    project.write("docs/tea.md", f"A draft for {ADDRESS}\n")
    does = agent.does("unit == 'tea' and open('docs/tea.md', 'a').write('More'); answer()")
    run = project.ok(f"run --definition fanout.json --units units.json --isolate --gate 'cat docs/tea.md' {does}")[
        "run"
    ]
    page, ledger = proof(project, run)
    assert ADDRESS.encode() in project.ledger(run).read_bytes() and ADDRESS.encode() not in ledger
    stranger.ok(f"import {page}")
    assert "left out" in stranger.ok(f"show {run} tea")["diff"]
    stranger.ok(f"void {run} milk --reason again --keep-files")
    assert project.ok(f"import {proof(stranger, run)[0]}")["gained"]
    assert ADDRESS in project.ok(f"show {run} tea")["diff"]


@pytest.mark.parametrize("name", ["format-1/panel", "format-1/review", "format-2/isolated", "format-2/retried"])
def test_a_released_ledger_gives_a_proof_from_which_no_other_blob_can_be_withheld(name, tmp_path, stranger):
    page, ledger = proof(Project(tmp_path / "maker"), shutil.copy(GOLDEN / f"{name}.db", tmp_path))
    assert stranger.swarm(f"verify {page} --json").json["claims"]
    with closing(Store(stranger.write("proof.db", ledger))) as store:
        for gone in set(store.digests()) - set(store.withheld()):
            with pytest.raises(Mismatch):
                verify(store.rows(), lambda n, gone=gone: Blob(Withheld()) if n == gone else store.blob(n), ())


def test_a_transcript_that_was_deleted_is_damage(repo, reviewed):
    with closing(sqlite3.connect(repo.ledger(reviewed))) as db, db:
        db.execute("DROP TRIGGER blobs_never_go")
        db.execute("DELETE FROM blobs WHERE instr(content, CAST(? AS BLOB))", [ADDRESS])
    assert "is missing" in repo.swarm(f"replay {reviewed}").out


def stream(unit):
    tool = {"type": "user", "message": {"content": [{"type": "tool_result", "content": ADDRESS}]}}
    result = {"type": "result", "subtype": "success", "result": json.dumps(answer(unit))}
    return f"{json.dumps(tool)}\n{json.dumps(result)}\n"


@pytest.mark.parametrize("before", ["", "Starting the agent\n", "[wrapper] starting\n"])
@pytest.mark.parametrize("way", ["save", "command"])
def test_a_transcript_that_comes_as_a_reply_stays_out_of_the_proof(project, agent, way, before):
    run, printed = project.panel(1), before + stream("U001")
    if way == "save":
        project.ok(f"save {run} U001 --input {project.write('reply.txt', printed)}")
        project.ok(f"tally {run}")
    else:
        project.ok(f"run {run} " + agent.does(f"print({printed!r})"))
    assert ADDRESS.encode() not in proof(project, run)[1]
    assert project.ok(f"replay {run}")["checked"]["answers"] == 1
