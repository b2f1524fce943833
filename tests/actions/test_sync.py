import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

import ledger
from ledger.workspace.remote import Remote
from tests.support.clones import Team, caveats_of, listed, tallied
from tests.support.project import PANEL, SWARM, Project
from tests.support.scripted import Scripted, background, git, until


@pytest.fixture
def team(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))
    return Team(tmp_path)


def everything_at(team):
    every = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(every, cwd=team.remote, capture_output=True, check=True).stdout


def put(team, ref, files):
    remote = Remote(team.first.root, None)
    remote.push(ref, remote.commit(files), remote.tips().get(ref))


def test_runs_audit_and_tries_cover_the_team(team):
    one, other = team.first, team.clone("other")
    theirs = tallied(one, yes=1)
    one.ok(f"void {theirs} U004 --reason Confused")
    ours = tallied(other, yes=3)
    assert one.ok("sync")["notesSent"] == other.ok("sync")["notesReceived"] > 0
    assert listed(other) == {theirs, ours}
    assert "not in this folder, by" in other.swarm("runs").out
    assert f"{theirs} (in another clone): 33" in caveats_of(other, ours)["other-tries"]
    audit = other.ok("audit")
    assert (audit["status"], audit["runs"], audit["missing"]) == ("clean", 2, [])
    assert [(made["action"], made["unit"], made["reason"]) for made in audit["decisions"]] == [("void", "a unit", None)]
    assert [gap["run"] for gap in audit["elsewhere"]] == [theirs]
    assert f"swarm sync {theirs}" in other.swarm(["show", theirs]).err
    other.ok(f"report {ours} --proof --out page.html")
    assert "in another clone" in caveats_of(team.clone("stranger"), other.root / "page.html")["other-tries"]


def test_no_text_travels_and_the_clone_is_as_it_was(team):
    project = team.first
    project.write("pitch.md", "Marmalade by drone.\n")
    project.ok(f"void {tallied(project)} U001 --reason Bewildered")
    for name in ("pre-push", "reference-transaction"):
        project.write(f".git/hooks/{name}", "#!/bin/sh\ntouch hooked\nexit 1\n").chmod(0o755)

    def state():
        files = (path for path in (project.root / ".git").rglob("*") if path.is_file() and "objects" not in path.parts)
        return {path: path.read_bytes() for path in files}, sorted(os.listdir(project.root))

    (other := team.clone("other")).panel(), other.ok("sync")
    before = state()
    project.ok("sync")
    assert state() == before
    assert len(team.refs("registers")) == 2
    assert [word for word in (b"Marmalade", b"Bewildered", b"close by", b"U001") if word in everything_at(team)] == []
    assert project.ok("sync")["notesSent"] == 0


def test_a_folder_that_is_put_back_or_deleted_overwrites_nothing(team, tmp_path):
    project, state = team.first, team.first.root / ".bmad-plus"
    runs = {project.panel()}
    project.ok("sync")
    shutil.copytree(state, tmp_path / "copy")
    runs.add(hidden := tallied(project, yes=0))
    project.ok("sync")
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "copy", state)
    runs.add(shown := tallied(project, yes=4))
    assert project.ok("sync")["rewritten"] == []
    assert hidden in caveats_of(project, shown)["other-tries"]
    shutil.rmtree(state)
    runs.add(project.panel())
    project.ok("sync")
    assert listed(project) == runs


def test_answers_that_were_undone_by_a_copy_show(team, tmp_path):
    project, state = team.first, team.first.root / ".bmad-plus"
    run = project.panel()
    shutil.copytree(state, tmp_path / "copy")
    tallied(project, 0, run), project.ok("sync")
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "copy", state)
    tallied(project, 4, run), project.ok("sync")
    assert "0% (0 of 4)" in caveats_of(project, run)["superseded"]
    assert [gap["run"] for gap in project.swarm("audit --json").json["altered"]] == [run]


def test_a_worktree_and_a_subfolder_are_clones_like_any(team):
    git(team.first.root, "worktree", "add", "-q", "../tree")
    projects = [team.first, Project(team.folder / "tree"), Project(team.first.root / "research")]
    runs = {project.panel() for project in projects}
    for project in projects * 2:
        project.ok("sync")
    assert [listed(project) for project in projects] == [runs] * 3


def test_three_who_sync_at_once_lose_nothing_though_two_are_copies(team):
    runs = {team.first.panel()}
    team.first.ok("sync")
    projects = [team.first, team.clone("copy"), team.clone("third")]
    shutil.copytree(team.first.root / ".bmad-plus", projects[1].root / ".bmad-plus")
    runs |= {project.panel() for project in projects}
    gate = team.folder / "gate"
    gate.mkdir()
    team.hook(f'touch "{gate}/$$"; while [ $(ls "{gate}" | wc -l) -lt 3 ]; do sleep 0.05; done')
    with ExitStack() as stack:
        racing = [stack.enter_context(background(project, "sync")) for project in projects]
        assert [process.wait(120) for process in racing] == [0, 0, 0]
    assert (fresh := team.clone("fresh")).ok("sync")["rewritten"] == []
    assert listed(fresh) == runs


def test_a_sync_that_is_killed_as_it_sends_is_made_up_for(team):
    run, reached, go = tallied(team.first), team.folder / "reached", team.folder / "go"
    hook = team.hook(f'touch "{reached}"; while [ ! -e "{go}" ]; do sleep 0.05; done')
    with background(team.first, "sync") as process:
        until(reached.exists)
        process.send_signal(signal.SIGKILL)
    go.touch(), hook.unlink()
    assert team.first.ok("sync")["rewritten"] == []
    (other := team.clone("other")).ok("sync")
    assert (listed(other), len(team.refs())) == ({run}, 1)


@pytest.mark.parametrize("how", ["set back", "deleted"])
def test_a_rewritten_register_is_noticed_and_stays_so_even_in_a_fresh_clone(team, how):
    first, other = team.first, team.clone("other")
    first.panel(), first.ok("sync")
    hidden = tallied(first)
    first.ok("sync"), other.ok("sync")
    [ref] = team.refs()
    git(team.remote, "update-ref", *(("-d", ref) if how == "deleted" else (ref, f"{ref}~")))
    done = other.swarm("sync")
    assert done.code == 1 and "was rewritten or deleted" in done.out
    for project in (other, team.clone("fresh")):
        assert len(project.ok("sync")["rewritten"]) == 1
        assert hidden in listed(project)
        assert project.swarm("audit --json").json["status"] == "qualified"
        assert project.ok("audit --allow rewritten")["passed"]


def test_a_shallow_clone_that_may_only_read_syncs_and_verifies_with_no_remote(team):
    run = tallied(team.first)
    team.first.ok(["sync", run])
    team.hook("exit 1")
    reader = team.clone("reader", "--depth=1")
    assert reader.ok("sync")["received"] == [run]
    assert reader.ok("sync")["received"] == []
    own = reader.jury()
    refused = reader.swarm("sync --json")
    assert (refused.code, refused.json["status"]) == (1, "incomplete")
    team.remote.rename(team.folder / "away")
    assert reader.ok(["verify", run])["status"] == "clean"
    assert listed(reader) == {run, own}


def test_damage_at_the_remote_is_told_and_stops_nothing(team):
    run = tallied(team.first)
    team.first.ok(["sync", run])
    [held] = (team.first.root / ".bmad-plus/swarm/register/team/registers").iterdir()
    shared = json.loads(held.read_bytes().splitlines()[0])
    for name, change in {"id": {"run": "../../x"}, "size": {"n": 10**400}, "time": {"createdAt": "soon"}}.items():
        put(team, f"registers/{name}", {"a": json.dumps(shared | {"note": shared["note"] | change}).encode() + b"\n"})
    put(team, "registers/bytes", {"a": b"\xff\0"})
    put(team, "ledgers/junk-20260302-aaaa", {"junk-20260302-aaaa.db": b"no ledger"})
    put(team, "ledgers/twin-20260302-aaaa", {"twin-20260302-aaaa.db": team.first.ledger(run).read_bytes()})
    git(team.remote, "update-ref", "refs/swarm/registers/code", "main")
    done = (other := team.clone("other")).ok("sync")
    assert (len(done["rewritten"]), len(done["warnings"]), done["received"]) == (5, 2, [run])
    assert listed(other) == {run}


def test_a_note_from_elsewhere_cannot_say_that_our_run_asked_something_else(team):
    earlier, run = tallied(team.first), tallied(team.first)
    team.first.ok("sync")
    [held] = (team.first.root / ".bmad-plus/swarm/register/team/registers").iterdir()
    shared = json.loads(held.read_bytes().splitlines()[-1])
    shared |= {"hash": "0", "note": shared["note"] | {"question": None}}
    put(team, "registers/0", {"a": json.dumps(shared).encode() + b"\n"})
    team.first.ok("sync")
    assert earlier in caveats_of(team.first, run)["other-tries"]


def test_a_ledger_goes_only_when_named_and_again_when_it_has_grown_or_was_erased(team):
    first, other = team.first, team.clone("other")
    run = tallied(first)
    first.ok("sync")
    assert team.refs("ledgers") == []
    assert ledger.sync(run, confirm=lambda _: False, directory=first.root).status == "incomplete"
    assert team.refs("ledgers") == []
    told = first.swarm("sync latest").err
    assert "pitch.md" in told and "git cannot erase" in told
    assert other.ok("sync")["received"] == [run]
    assert first.ok(["sync", run])["sent"] == other.ok(["sync", run])["sent"] == []
    first.ok(f"void {run} U001 --reason Confused")
    assert "has gone on" in first.ok("sync")["warnings"][0]
    assert other.ok("sync")["received"] == []
    assert "superseded" in caveats_of(other, run) and other.ok("audit")["status"] == "clean"
    assert "git keeps it" in first.ok(f"redact {run} --context pitch --reason Secret")["warnings"][-1]
    assert "git keeps it" in first.ok("sync")["warnings"][0]
    assert first.ok(["sync", run])["sent"] == other.ok("sync")["received"] == [run]
    assert other.swarm(["search", "café crème"]).code == 0


def test_a_colleagues_longer_copy_changes_our_own_run_only_when_we_name_it(team):
    first, other = team.first, team.clone("other")
    first.ok(["sync", run := tallied(first)]), other.ok("sync")
    other.ok(f"void {run} U001 --reason Confused"), other.ok(["sync", run])
    done = first.ok("sync")
    assert done["received"] == [] and "another copy of your run" in done["warnings"][0]
    assert first.ok("audit")["status"] == "clean"
    assert first.ok(["sync", run])["received"] == [run]


def test_a_study_travels_with_its_cells_and_the_spend_is_by_month(team, tmp_path):
    agent = Scripted(tmp_path / "agent").does("answer()")
    study = team.first.ok(f"run {PANEL} --n 2 --repeat 2 {agent}")["run"]
    team.first.ok("sync")
    (other := team.clone("other")).ok("sync")
    assert [(run["id"], run["valid"]) for run in other.ok("runs")["runs"]] == [(study, 4)]
    month = other.ok("runs")["runs"][0]["createdAt"][:7]
    assert [(one["month"], one["agents"]) for one in other.ok(f"audit --until {month}")["spendByMonth"]] == [(month, 4)]
    assert [other.ok("audit --until 2020-01-31")[key] for key in ("runs", "spend", "spendByMonth")] == [0, [], []]
    assert team.first.ok("sync cell01")["sent"] == other.ok("sync")["received"] == [study]
    assert other.ok(["verify", study])["status"] == "clean"


@pytest.mark.parametrize(("typed", "sent"), [(b"n\n", 0), (b"y\n", 1)])
def test_at_a_terminal_it_asks_before_a_ledger_is_sent(team, typed, sent):
    run, (ours, theirs) = tallied(team.first), pytest.importorskip("pty").openpty()
    os.write(ours, typed)
    done = subprocess.run([*SWARM, "sync", run], cwd=team.first.root, stdin=theirs, stderr=theirs, check=False)
    shown = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b"git cannot erase" in shown and b"Send it?" in shown
    assert (done.returncode, len(team.refs("ledgers"))) == (1 - sent, sent)


def test_without_a_repository_or_a_remote_it_says_what_to_do(project):
    assert "not in a git repository" in project.swarm("sync").err
    git(project.root, "init", "-q")
    assert "git remote add origin" in project.swarm("sync").err
