import shutil

import pytest

from tests.support.project import Project, answer


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def lived_in(project):
    """A fanout with some of everything, and its tree after each command, by the last event."""
    run, stages = project.fanout(), {}

    def step(line):
        project.ok(line)
        stages[len(project.events(run))] = project.tree(run)

    step(f"inspect {run}")
    step(f"plan {run}")
    project.write_answer(run, "tea", '\ufeff{"id":"tea",\r\n"buys":true,"reason":"odd layout"}')
    project.write_answer(run, "milk", b"\xff not JSON")
    step(f"tally {run}")
    project.write("reply.txt", answer("milk"))
    step(f"save {run} milk --input reply.txt")
    step(f"void {run} tea --reason doubtful")
    project.write_answer(run, "tea", "{")
    step(f"tally {run} --out .bmad-plus/swarm/reports/{run}/second.md")
    return run, stages


def test_every_file_comes_back_byte_for_byte(project):
    run, _ = lived_in(project)
    state = project.root / ".bmad-plus/swarm"
    before = files(state)
    shutil.rmtree(state / "runs")
    shutil.rmtree(state / "reports")
    for name in ("fanout.json", "units.json", "writer.md"):
        (project.root / name).unlink()
    assert project.ok(f"rebuild {run}")["files"] == len(files(state / "runs")) + 1
    assert files(state) == before


@pytest.mark.parametrize("kind", ["panel", "jury"])
def test_damaged_files_are_restored_and_strangers_are_left(project, kind):
    run = getattr(project, kind)()
    project.ok(f"briefs {run}")
    project.ok(f"tally {run}")
    before = project.tree(run)
    for name in [*before, "notes.txt"]:
        project.write(project.folder(run) / name, "scribble")
    project.ok(f"rebuild {run}")
    assert project.tree(run) == before | {"notes.txt": b"scribble"}
    assert (project.folder(run) / "answers").is_dir()


def test_at_gives_the_tree_as_it_stood_and_leaves_the_run_alone(project):
    run, stages = lived_in(project)
    before = files(project.root / ".bmad-plus")
    assert len(stages) == 6
    for seq, tree in stages.items():
        assert project.ok(f"rebuild {run} --at {seq} --to past/{seq}")["seq"] == seq
        assert files(project.root / "past" / str(seq)) == tree
    assert files(project.root / ".bmad-plus") == before


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("--at 1", "--at needs --to DIR"),
        ("--at 0 --to copy", "--at takes the number of an event"),
        ("--at 2 --to copy", "there is no event 2"),
        ("--to .", "--to must be a new or empty folder"),
        ("--to pitch.md", "--to must be a new or empty folder"),
        ("--to pitch.md/copy", "The copy cannot be written"),
        ("--to .bmad-plus/copy", "--to may not reach"),
        ("--to .GIT/copy", "--to may not reach"),
    ],
)
def test_a_copy_that_would_be_wrong_or_in_the_way_is_refused(project, options, error):
    run = project.jury()
    before = files(project.root)
    done = project.swarm(f"rebuild {run} {options}")
    assert done.code == 1 and error in done.err
    assert files(project.root) == before


def test_a_ledger_file_rebuilds_only_into_a_folder_of_its_own(project, tmp_path):
    run, colleague = project.jury(), Project(tmp_path / "colleague")
    shutil.copy(project.ledger(run), colleague.root / "sent.db")
    assert "Add --to DIR" in colleague.swarm("rebuild sent.db").err
    assert colleague.ok("rebuild sent.db --to ../copy")["directory"] == str(colleague.root.parent / "copy")
    assert files(tmp_path / "copy") == project.tree(run)


@pytest.mark.parametrize("verb", ["rebuild", "briefs"])
def test_a_moved_project_replays_and_its_briefs_follow_it(project, verb):
    run, old = project.jury(), project.root
    project.ok(f"briefs {run}")
    project.ok(f"tally {run}")
    project.root = old.rename(old.with_name("moved here"))
    assert project.ok(f"replay {run}")["status"] == "verified"
    project.ok([verb, run])
    assert f"Write {project.folder(run)}/answers/J001.json" in project.tree(run)["briefs/J001.md"].decode()
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_to_takes_a_path_with_backslashes(project):
    run = project.jury()
    project.ok(["rebuild", run, "--to", ".\\copies\\first"])
    assert files(project.root / "copies/first") == project.tree(run)
