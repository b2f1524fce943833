"""A disk that is full, and a folder that may not be written to."""

import resource
from collections import Counter
from functools import partial

import pytest

from ledger import layout
from tests.faults.children import linux_only, obey_permissions, restricted, step
from tests.faults.scenes import STRESS, VERBS, rebuilt, stage

LIMITS = [0, 1, 100, 511, 512, *range(1000, 70_000, 4999), 10**6] if STRESS else [0, 3000, 20_000, 10**6]


def set_writable(folder, writable):
    for path in [folder, *folder.rglob("*")]:
        path.chmod((0o500 if path.is_dir() else 0o400) | 0o200 * writable)


def everything(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def assert_honest(done, recorded):
    """A failure says whether the command is on record, and is right about it."""
    assert done.code == 1
    if recorded:
        assert "is up to date, but its files could not be written" in done.err
    else:
        assert any(words in done.err for words in ("Nothing was recorded", "No run was created")), done.err


@pytest.mark.parametrize("verb", VERBS)
def test_a_full_disk_loses_nothing_and_the_error_says_what_was_recorded(project, verb):
    scene, outcomes = stage(project, verb), Counter()
    for limit in LIMITS:
        scene.reset()
        done = restricted(project, scene.line, partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit)))
        assert not list((project.root / layout.LEDGERS).glob(".new-*"))
        recorded = scene.recover()
        if done.code == 0:
            assert recorded
        else:
            assert_honest(done, recorded)
        outcomes["done" if done.code == 0 else "recorded, files behind" if recorded else "refused"] += 1
    print(f"\n{verb}: {len(LIMITS)} size limits: {dict(outcomes)}")
    assert outcomes["done"] and outcomes["refused"]


def test_a_disk_that_fills_after_the_commit_leaves_no_part_of_a_file(project):
    project.write("pitch.md", "x" * 10_000)
    project.write("buyer.md", "{{context.pitch}}" * 20)
    run = project.panel()
    done = restricted(project, f"briefs {run}", partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10**5, 10**5)))
    assert_honest(done, recorded=True)
    assert project.events(run)[-1]["type"] == "BriefsWritten"
    assert not any(name.startswith("briefs/") for name in project.tree(run))
    project.ok(["rebuild", run])
    assert project.tree(run) == rebuilt(project, run)


@linux_only
@pytest.mark.parametrize("verb", VERBS)
def test_a_writing_verb_in_a_read_only_project_changes_nothing_and_says_so(project, verb):
    scene = stage(project, verb)
    before = everything(project)
    set_writable(project.root, False)
    done = restricted(project, scene.line, obey_permissions)
    set_writable(project.root, True)
    assert everything(project) == before
    assert_honest(done, scene.recover())


@linux_only
@pytest.mark.parametrize("folder", [layout.LEDGERS, layout.RUNS])
@pytest.mark.parametrize("verb", ["briefs", "save", "tally", "plan", "approve", "void", "rebuild"])
def test_one_read_only_folder_loses_nothing(project, verb, folder):
    scene = stage(project, verb)
    set_writable(project.root / folder, False)
    done = restricted(project, scene.line, obey_permissions)
    set_writable(project.root, True)
    assert_honest(done, scene.recover())


@linux_only
@pytest.mark.parametrize("line", ["check latest", "inspect latest", "log latest", "replay latest", "runs"])
def test_a_reading_verb_gives_the_same_in_a_read_only_project(project, line):
    stage(project, "tally")
    expected = project.swarm(line)
    set_writable(project.root, False)
    done = restricted(project, line, obey_permissions)
    set_writable(project.root, True)
    assert done == expected
    assert done.out


@linux_only
def test_a_killed_commit_that_cannot_be_undone_in_a_read_only_folder_is_explained(project):
    scene = stage(project, "tally")
    [ledger] = (project.root / layout.LEDGERS).glob("*.db")
    before = ledger.read_bytes()
    assert step(project, scene.line, lambda _: ledger.read_bytes() != before)
    set_writable(project.root, False)
    done = restricted(project, "replay latest", obey_permissions)
    set_writable(project.root, True)
    assert done.code == 1
    assert "unfinished command" in done.err
    assert not scene.recover()


@linux_only
def test_an_answer_whose_file_cannot_be_read_is_not_voided_only_to_come_back(project):
    run = project.jury()
    path = project.write_answer(run, "J001")
    project.ok(["tally", run])
    path.chmod(0)
    done = restricted(project, f"void {run} J001 --reason Duplicate", obey_permissions)
    path.chmod(0o600)
    assert done.code == 1
    assert "J001.json cannot be read" in done.err
    assert project.events(run, "AnswerVoided") == []
    project.ok(f"void {run} J001 --reason Duplicate")
    assert project.ok(["tally", run])["tally"]["units"]["valid"] == 0
