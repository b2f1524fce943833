import json
import random
import shutil

import pytest

from ledger.core.likeness import are_alike, sketch
from ledger.flows import witness
from tests.support.clones import WITNESS, Team, caveats_of, listed, tallied
from tests.support.project import PANEL, Project
from tests.support.scripted import Scripted, alive, git, until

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
        assert are_alike(own := sketch(words, frame), sketch(few, frame))
        assert not are_alike(own, sketch(many, frame))
    assert not are_alike(own, sketch(words, "cd" * 32))
