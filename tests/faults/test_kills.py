import random
from collections import Counter

import pytest

from ledger import layout
from tests.faults.children import linux_only, step
from tests.faults.scenes import STRESS, VERBS, rebuilt, stage

pytestmark = linux_only
KILLS = 100 if STRESS else 4


def committing(project):
    """A journal, or a new ledger that has no name yet, is there only while a commit is under way."""
    folder = project.root / layout.LEDGERS
    return any(folder.glob("*-journal")) or any(path.stat().st_nlink == 1 for path in folder.glob(".new-*"))


def kill_points(scene):
    """A third each before, inside and after the commit, as far as each has system calls to give."""
    inside = []
    step(scene.project, scene.line, lambda _: inside.append(committing(scene.project)))
    last = max(number for number, found in enumerate(inside) if found)
    phases = [[], [], []]
    for number, found in enumerate(inside):
        phases[0 if found else 1 if number < last else 2].append(number)
    draw = random.Random(7)
    turns = sorted((turn, n) for phase in phases for turn, n in enumerate(draw.sample(phase, len(phase))))
    return [number for _, number in turns]


@pytest.mark.parametrize("verb", VERBS)
def test_a_killed_verb_is_recorded_wholly_or_not_at_all_and_the_run_goes_on(project, verb):
    scene, landed = stage(project, verb), Counter()
    points = kill_points(scene)
    for point in points:
        scene.reset()
        # The count of calls varies a little, with the memory that a process needs and the pages that a commit splits.
        if step(project, scene.line, point.__eq__):
            inside = committing(project)
            recorded = scene.recover()
            assert not (inside and recorded)
            landed["inside" if inside else "after" if recorded else "before"] += 1
        if landed.total() >= KILLS and len(landed) == 3:
            break
    print(f"\n{verb}: {len(points)} system calls; {landed.total()} kills: {dict(sorted(landed.items()))}")
    assert landed.total() >= KILLS
    assert set(landed) == {"before", "inside", "after"}


def kill_after_the_commit(project, line):
    seen = []
    assert step(project, line, lambda _: seen.append(committing(project)) or seen[-2:] == [True, False])


def test_a_tally_left_behind_by_a_kill_is_no_alarm_but_an_edit_of_it_still_is(project):
    run = project.jury()
    project.ok(["tally", run])
    project.write_answer(run, "J001")
    kill_after_the_commit(project, f"tally {run}")
    assert sum("is an earlier tally" in note for note in project.ok(["replay", run])["notes"]) == 2
    project.write(project.folder(run) / "tally.md", "All three agree.")
    assert project.swarm(["replay", run, "--json"]).json["mismatch"]["file"].endswith("tally.md")


def test_the_next_verb_replaces_the_imported_briefs_that_a_killed_one_did_not(project):
    run = project.jury()
    project.ok(["briefs", run])
    project.write(project.folder(run) / "briefs/J001.md", "Write to a folder on another machine.")
    project.ledger(run).unlink()
    project.ok(["import", run])
    kill_after_the_commit(project, f"briefs {run}")
    project.ok(["tally", run])
    assert project.tree(run) == rebuilt(project, run)
