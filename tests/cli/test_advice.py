"""A message names the real cause, and a way on that fits how the run was begun."""

import gzip
import hashlib
import io
import json
import shlex
import subprocess
import sys
import zipfile

import pytest

from tests.support.project import PANEL


def docx():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "é")
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a document"),
        (docx(), "a document"),
        (b"GIF89a\x01\x00\x01\x00\x80\x00\x00\xff", "an image"),
        (gzip.compress(b"text", mtime=0), "a binary file"),
        ("Un café".encode("cp1252"), "a legacy code page"),
    ],
    ids=["pdf", "docx", "gif", "gzip", "cp1252"],
)
def test_a_context_that_is_not_text_is_called_what_it_is(project, data, said):
    project.write("pitch.md", data)
    assert said in project.swarm(f"init {PANEL} --n 2").err


def test_a_file_that_never_was_a_ledger_is_not_called_damaged(project):
    project.write("customers.csv", "name,town\n" * 50)
    said = project.swarm("import customers.csv").err
    assert "customers.csv is not a swarm ledger" in said and "Restore" not in said


def test_a_run_that_we_drive_is_never_sent_to_init_or_briefs(project):
    reply = (
        'import re, sys; print(\'{"id": "%s", "buys": true, "reason": "x"}\' % re.findall("J00.", sys.stdin.read())[0])'
    )
    command = shlex.join([sys.executable, str(project.write("agent.py", reply))])
    project.write("_bmad/config.yaml", "swarm:\n  budget: 2\n")
    agent = f"--agent command --command {shlex.quote(command)}"
    refused = project.swarm(f"run --definition jury.json {agent} --json").json
    assert "give the same command with --approved" in refused["next"]
    assert "swarm approve" in project.swarm("tally latest --json").json["next"]
    approved = project.ok("approve latest --yes")
    assert approved["next"].startswith(f"swarm run {approved['run']}")
    project.ok(f"run {approved['run']} {agent}")
    assert project.ok(f"void {approved['run']} J001 --reason rushed")["next"] == approved["next"]


def test_a_repository_of_another_user_gets_gits_own_advice(project, monkeypatch):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.write("1.md", "Acceptance criteria: it works")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.write("empty", "")))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    said = project.swarm("review 1.md --dry-run").err
    assert "safe.directory" in said and "git init" not in said


def test_the_trees_inputs_have_the_digests_that_run_json_states(project):
    project.write("pitch.md", "\ufeffOne\r\nTwo\r\n")
    project.write("buyer.md", "{{unit.id}}\r\n{{context.pitch}}")
    project.ok(f"briefs {(run := project.panel())}")
    tree = project.tree(run)
    record = json.loads(tree["run.json"])
    for name, given in (("context/pitch.md", record["contexts"]["pitch"]), ("template.md", record["template"])):
        assert hashlib.sha256(tree[name]).hexdigest() == given["sha256"]
    assert tree["briefs/U001.md"] == b"U001\nOne\nTwo\n"
