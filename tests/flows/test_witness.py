import http.server
import json
import os
import random
import shutil
import subprocess
import threading

import pytest

from ledger import layout
from ledger.core.likeness import are_alike, sketch
from ledger.flows import witness
from tests.support.clones import WITNESS, Team, caveats_of, listed, tallied
from tests.support.project import PANEL, REPOSITORY, SWARM, Project
from tests.support.reviews import commit_on
from tests.support.scripted import Scripted, alive, background, git, until

PITCH = (
    "Every weekday morning a courier brings freshly roasted coffee to your door, in a flask that we collect and wash "
    "the next day. It costs twenty euros a month, and you can pause whenever you travel."
)


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path, WITNESS)


def test_a_try_in_a_clone_that_is_gone_shows_though_nobody_synced(team):
    hidden = tallied(gone := team.clone("gone"), yes=0)
    shutil.rmtree(gone.root)
    found = caveats_of(team.first, tallied(team.first, yes=4))
    assert list(found) == ["other-tries"]
    assert f"{hidden} (in another clone): 0% (0 of 4)" in found["other-tries"]


@pytest.mark.parametrize(("more", "runs"), [("", 1), ("--repeat 2", 3)])
def test_a_run_is_noted_before_its_first_agent_and_again_with_its_result(team, tmp_path, more, runs):
    seen = tmp_path / "seen"
    look = f"git -C {team.remote} grep -h createdAt $(git -C {team.remote} rev-parse --glob=refs/swarm) > {seen}"
    agent = Scripted(tmp_path / "agent").does(f"sh({look!r}); answer()")
    ran = team.first.ok(f"run {PANEL} --n 1 --wave 1 {more} {agent}")
    assert (
        ran["caveats"] == []
        and len({json.loads(line)["note"]["run"] for line in seen.read_bytes().splitlines()}) == runs
    )
    (other := team.clone("other")).ok("sync")
    assert [run["status"] for run in other.ok("runs")["runs"]] == ["tallied"]


def test_with_no_connection_the_run_goes_on_and_its_ledger_carries_the_caveat(team, tmp_path):
    team.remote.rename(away := tmp_path / "away")
    ran = team.first.ok(f"run {PANEL} --n 2 {Scripted(tmp_path / 'agent').does('answer()')}")
    assert [one["kind"] for one in ran["caveats"]] == ["unwitnessed"]
    away.rename(team.remote)
    team.first.ok("sync")
    assert list(caveats_of(Project(tmp_path / "stranger"), team.first.ledger(ran["run"]))) == ["unwitnessed"]
    assert team.first.ok(f"verify {ran['run']} --allow unwitnessed")["passed"]


def test_a_remote_that_hangs_is_given_up_and_nothing_is_left_running(team, tmp_path, monkeypatch):
    monkeypatch.setattr(witness, "PATIENCE", 1.0)
    git(team.first.root, "config", "remote.origin.uploadpack", f"echo $$ > {tmp_path}/pid; exec sleep 600 #")
    made = team.first.ok(f"init {PANEL} --n 4")
    assert "did not answer in time" in made["warnings"][-1]
    until(lambda: not alive(int((tmp_path / "pid").read_text("utf-8"))))
    assert "unwitnessed" in caveats_of(team.first, made["run"])


def test_a_run_that_began_with_the_policy_set_aside_carries_the_caveat(team):
    (team.first.root / ".swarm/policy.toml").unlink()
    run = team.first.panel()
    team.first.write(".swarm/policy.toml", WITNESS)
    assert list(caveats_of(team.first, tallied(team.first, run=run))) == ["unwitnessed"]


def test_a_project_in_a_subfolder_is_under_the_repositorys_policy(team):
    run = Project(team.first.root / "research").panel()
    team.first.ok("sync")
    assert listed(team.first) == {run}


@pytest.mark.parametrize(
    ("policy", "told"),
    [('witnes = "origin"', 'Did you mean "witness"'), ("witness = true", "line 1"), ("witness = origin", "quotes")],
)
def test_a_policy_that_cannot_be_read_starts_no_run(project, policy, told):
    project.write(".swarm/policy.toml", policy)
    assert told in project.swarm(f"init {PANEL} --n 4").err
    assert listed(project) == set()


def test_a_try_is_found_where_a_few_words_differ_and_not_for_another_pitch(project):
    project.write("pitch.md", PITCH)
    first = tallied(project, yes=0)
    project.write("pitch.md", "Rent a cargo bicycle by the hour from any of forty stations, helmet and lock included.")
    assert caveats_of(project, tallied(project)) == {}
    project.write("pitch.md", PITCH.replace("twenty", "only ten").replace("courier", "neighbour"))
    told = caveats_of(project, tallied(project, yes=4))["other-tries"]
    assert f"in 1 other run. {first}, with a few words changed: 0% (0 of 4)" in told


@pytest.mark.parametrize("length", [40, 400, 4000])
def test_five_words_replaced_are_always_alike_and_twenty_never(length):
    rng, frame = random.Random(length), "ab" * 32
    for _ in range(30):
        words = [f"w{rng.randrange(length * 2)}" for _ in range(length)]
        few, many = ([*words[changed:], *(f"new{at}" for at in range(changed))] for changed in (5, 20))
        assert are_alike(own := sketch([" ".join(words)], frame), sketch([" ".join(few)], frame))
        assert not are_alike(own, sketch([" ".join(many)], frame))
    assert not are_alike(own, sketch([" ".join(words)], "cd" * 32))


STARTER = (REPOSITORY / "ledger/data/starters/panel/run.toml").read_text("utf-8").replace("n = 20", "n = 1")
ASKED = {
    "brief": "",
    "pitch": "A dog walking service for 15 euros a month.",
    "field": "buys",
    "ask": "Would you buy this?",
}
BRIEF = "You are a careful shopper who reads the small print. {{context.pitch}}"
LONGER = "Would you pay the stated price this week, with your own money?"


@pytest.mark.parametrize(
    ("first", "then", "is_try"),
    [
        ({}, {"pitch": "A dog walking service for 12 euros a month."}, True),
        ({}, {"pitch": "A friendly dog walking service for only 12 euros a month."}, True),
        ({}, {"ask": "Would you purchase this?"}, True),
        ({}, {"ask": "Would you really buy this today?"}, True),
        ({}, {"field": "purchases"}, True),
        ({}, {"ask": "Would you purchase this?", "pitch": "A dog walking service for 12 euros a month."}, True),
        ({"ask": LONGER}, {"ask": "Would you pay the low price this year, with your spare money?"}, True),
        ({"brief": BRIEF}, {"brief": BRIEF.replace("careful", "keen").replace("reads", "skips")}, True),
        ({}, {"pitch": "A tax filing app for 15 euros a month."}, False),
        ({}, {"pitch": "Weekly meal kits, 40 euros a month."}, False),
        ({}, {"field": "trusts", "ask": "Do you trust this company?"}, False),
        ({}, {"field": "vegan", "ask": "Are you vegan?"}, False),
        ({}, {"ask": "Is the offer clear?"}, False),
    ],
)
def test_a_short_part_is_judged_by_its_own_length(project, first, then, is_try):
    for asked in (ASKED | first, ASKED | first | then):
        text = STARTER.partition("[questions.buys]")[0]
        text += f'[questions.{asked["field"]}]\ntype = "boolean"\nask = "{asked["ask"]}"\n'
        project.write("short/run.toml", text)
        if asked["brief"]:
            project.write("short/brief.md", asked["brief"])
        project.write("short/pitch.md", asked["pitch"])
        run = project.ok("init short/run.toml")["run"]
    assert ("other-tries" in caveats_of(project, run)) == is_try


@pytest.mark.parametrize("copied", [".bmad-plus", "ledger"])
def test_a_run_put_back_and_run_again_shows_with_both_results_and_all_its_spend(team, tmp_path, copied):
    first, agent = team.first, Scripted(tmp_path / "agent")
    run = first.panel(2)
    shutil.copytree(folder := first.root / ".bmad-plus", tmp_path / "copy")
    first.ok(f"run {run} {agent.does('answer(buys=False)')}")
    register = (first.root / layout.REGISTER).read_bytes()
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "copy", folder)
    if copied == "ledger":
        (first.root / layout.REGISTER).write_bytes(register)
    first.ok(f"run {run} {agent.does('answer(buys=True)')}")
    (auditor := team.clone("auditor")).ok("sync")
    found = auditor.swarm("audit --json").json
    assert (found["status"], found["passed"], sum(one["agents"] for one in found["spend"])) == ("qualified", False, 4)
    for told in (*found["forked"], caveats_of(auditor, auditor.panel())["other-tries"]):
        assert all(words in told for words in (run, "a copy", " 100% (2 of 2)", " 0% (0 of 2)"))
    assert [auditor.swarm(f"audit --allow forked{one}").code for one in ("", f":{run}", ":other")] == [0, 0, 1]


def test_a_pass_whose_result_was_never_noted_shows_after_a_restore(team, tmp_path):
    first, agent = team.first, Scripted(tmp_path / "agent")
    run = first.panel(1)
    shutil.copytree(folder := first.root / ".bmad-plus", tmp_path / "copy")
    cut_off = f"sh('mv {team.remote} {tmp_path}/away'); answer(buys=False)"
    first.ok(f"run {run} {agent.does(cut_off)}")
    (tmp_path / "away").rename(team.remote)
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "copy", folder)
    first.ok(f"run {run} {agent.does('answer(buys=True)')}")
    (auditor := team.clone("auditor")).ok("sync")
    assert "100% (1 of 1); no answer on record" in auditor.swarm("audit").out


def test_a_copy_that_goes_on_alone_and_a_register_begun_anew_are_no_fork(team, tmp_path):
    run = team.first.panel()
    shutil.copytree(team.first.root / ".bmad-plus", (moved := team.clone("moved")).root / ".bmad-plus")
    team.first.panel()
    tallied(moved, run=run)
    (moved.root / layout.REGISTER).unlink()
    moved.ok(f"void {run} U001 --reason wrong")
    moved.ok("sync")
    assert moved.ok("audit")["forked"] == []


def test_each_pass_that_starts_an_agent_needs_the_witness(team, tmp_path):
    agent = Scripted(tmp_path / "agent").does("answer()")
    done, voided, waiting = (team.first.panel(1) for _ in range(3))
    for run in (done, voided):
        team.first.ok(f"run {run} {agent}")
    team.first.ok(f"void {voided} U001 --reason wrong")
    team.remote.rename(tmp_path / "away")
    for run in (done, voided, waiting):
        team.first.ok(f"run {run} {agent}")
    assert ["unwitnessed" in caveats_of(team.first, run) for run in (done, voided, waiting)] == [False, True, True]


@pytest.mark.parametrize("verb", ["init", "run"])
def test_a_ledger_alone_names_the_tries_that_the_witness_knew(team, tmp_path, verb):
    hidden, other = tallied(team.first, yes=0), team.clone("other")
    agent = Scripted(tmp_path / "agent").does("answer()") * (verb == "run")
    run = other.ok(f"{verb} {PANEL} --n 1 {agent}")["run"]
    assert hidden in caveats_of(Project(tmp_path / "stranger"), other.ledger(run))["other-tries"]


def test_another_remote_is_not_taken_for_a_rewriting_and_gets_no_colleagues_register(team, tmp_path):
    theirs = team.clone("colleague").panel()
    team.first.panel()
    git(tmp_path, "init", "-q", "--bare", "fork.git")
    for address in (tmp_path / "fork.git", team.remote):
        git(team.first.root, "remote", "set-url", "origin", str(address))
        assert team.first.ok("sync")["rewritten"] == [] and theirs in listed(team.first)
    assert len(git(tmp_path / "fork.git", "for-each-ref").splitlines()) == 1


def test_a_run_that_is_first_to_see_a_rewriting_warns_and_leaves_sync_to_fail(team):
    team.clone("colleague").panel()
    team.first.ok("sync")
    git(team.remote, "update-ref", "-d", ref := team.refs()[0])
    assert "rewritten or deleted" in team.first.ok(f"init {PANEL} --n 4")["warnings"][-1]
    assert [team.first.swarm("sync").code for _ in range(2)] == [1, 0]
    names = ref.rpartition("/")[2], "another"
    assert [team.first.swarm(f"audit --allow rewritten:{name}").code for name in names] == [0, 1]


def test_after_a_sync_killed_in_its_push_redact_says_that_git_has_the_ledger(team, tmp_path):
    run = tallied(team.first)
    team.hook(f"touch {tmp_path}/got; until [ -e {tmp_path}/killed ]; do sleep 0.05; done")
    with background(team.first, f"sync {run}") as process:
        until((tmp_path / "got").exists)
        process.kill()
        process.wait()
    (tmp_path / "killed").touch()
    until(lambda: team.refs("ledgers"))
    assert "git keeps it" in str(team.first.ok(f"redact {run} --unit U001 --reason asked")["warnings"])
    assert ["git keeps it" in warning for warning in team.first.ok("sync")["warnings"]] == [True]


def run_at_a_terminal(project):
    """`init`, with a terminal of its own at which nobody types. Gives all that it showed."""
    master, slave = os.openpty()
    argv = ["setsid", "--ctty", "--wait", *SWARM, *f"init {PANEL} --n 1".split()]
    subprocess.run(argv, cwd=project.root, stdin=slave, stdout=slave, stderr=slave, timeout=60, check=True)
    shown = os.read(master, 1 << 16).decode()
    os.close(master)
    os.close(slave)
    return " ".join(shown.split())


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n", encoding="utf-8")
    path.chmod(0o755)
    return str(path)


needs_setsid = pytest.mark.skipif(not shutil.which("setsid"), reason="It needs setsid.")


@needs_setsid
def test_ssh_cannot_ask_for_a_password(team, tmp_path, monkeypatch):
    asks = (
        "if (: < /dev/tty) 2> /dev/null; then echo Password: > /dev/tty; read word < /dev/tty\n"
        'elif [ "$SSH_ASKPASS_REQUIRE" != never ]; then "$SSH_ASKPASS"; fi\n'
        "echo Permission denied >&2; exit 255"
    )
    monkeypatch.setenv("GIT_SSH_COMMAND", script(tmp_path / "ssh", asks))
    monkeypatch.setenv("SSH_ASKPASS", script(tmp_path / "askpass", f"touch {tmp_path}/asked"))
    git(team.first.root, "remote", "set-url", "origin", "ssh://witness.invalid/team.git")
    shown = run_at_a_terminal(team.first)
    assert "unwitnessed" in shown and "Permission denied" in shown
    assert "Password:" not in shown and not (tmp_path / "asked").exists()


@needs_setsid
def test_git_cannot_ask_for_a_password(team, tmp_path, monkeypatch):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="team"')
            self.end_headers()

    askpass = script(tmp_path / "askpass", f"touch {tmp_path}/asked")
    for name, value in (("GIT_ASKPASS", askpass), ("SSH_ASKPASS", askpass), ("no_proxy", "127.0.0.1")):
        monkeypatch.setenv(name, value)
    git(team.first.root, "config", "core.askPass", askpass)
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        git(team.first.root, "remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/team.git")
        shown = run_at_a_terminal(team.first)
        server.shutdown()
    assert "unwitnessed" in shown and "terminal prompts disabled" in shown and not (tmp_path / "asked").exists()


def test_an_audit_links_the_teams_tries_and_says_whose_head_it_checks(team):
    first, second = tallied(team.first, yes=1), tallied(team.first, yes=3)
    auditor = team.clone("auditor")
    assert "swarm sync" in auditor.swarm("audit").out
    auditor.ok("sync")
    found = auditor.ok("audit")
    assert found["tries"] == [f"2 runs asked the same question. {first}: 25% (1 of 4); {second}: 75% (3 of 4)."]
    assert [(one["run"], bool(one["by"])) for one in found["elsewhere"]] == [(first, True), (second, True)]
    assert "another clone" in auditor.swarm(f"audit --head {team.first.ok('audit')['head']} --json").json["problem"]


def test_an_override_reaches_the_witness(team, tmp_path):
    commit_on(team.first, "mine", {"a.txt": "a"})
    reviewer = Scripted(tmp_path / "agent").does("verdict()", "--reviewer")
    run = team.first.swarm(f"review --branch mine --gate false {reviewer} --json").json["run"]
    assert "--pr" in team.first.swarm(f"override {run} mine --reason Flaky").out
    (auditor := team.clone("auditor")).ok("sync")
    assert [made["action"] for made in auditor.ok("audit")["decisions"]] == ["override"]


def test_an_agent_in_flight_at_a_crash_is_in_the_teams_spend(team, tmp_path):
    agent = Scripted(tmp_path / "agent")
    waits = f"sh('until [ -e {tmp_path}/killed ]; do sleep 0.05; done')"
    with background(team.first, f"run {PANEL} --n 1 --by cy {agent.does(waits)}") as process:
        until(agent.starts)
        process.kill()
        process.wait()
    (tmp_path / "killed").touch()
    team.first.ok("sync")
    (auditor := team.clone("auditor")).ok("sync")
    assert [(one["by"], one["agents"], one["unpriced"]) for one in auditor.ok("audit")["spend"]] == [("cy", 1, 1)]
