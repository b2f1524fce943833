"""Each writing verb, in a project that is ready for it, and what must hold however the verb ended."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ledger import layout
from tests.support.project import PANEL, answer

# Read on import, since each test then runs with no SWARM_ variable.
STRESS = os.environ.get("SWARM_STRESS") == "1"


def _in_progress(project):
    """A tallied panel with a new valid file, a new invalid one, and an edit of a filed answer."""
    run = project.panel(6)
    project.ok(["briefs", run])
    project.write_answer(run, "U001")
    project.write_answer(run, "U002")
    project.ok(["tally", run])
    project.write_answer(run, "U002", buys=False)
    project.write_answer(run, "U003")
    project.write_answer(run, "U004", buys="maybe")
    return run


def _briefs(project):
    run = project.panel(6)
    project.write_answer(run, "U001")
    return f"briefs {run}"


def _save(project):
    project.write("reply.txt", answer("U004"))
    return f"save {_in_progress(project)} U004 --input reply.txt"


def _plan(project):
    run = project.fanout()
    project.write_answer(run, "tea")
    return f"plan {run}"


def _import_tree(project):
    run = _in_progress(project)
    project.ledger(run).unlink()
    return f"import {run}"


def _import_ledger(project):
    run = _in_progress(project)
    project.ledger(run).rename(project.root / "colleague.db")
    shutil.rmtree(project.root / layout.STATE)
    return "import colleague.db"


def _rebuild(project):
    run = _in_progress(project)
    shutil.rmtree(project.folder(run) / "briefs")
    for name in ("run.json", "cards.json", "tally.md", "answers/U001.json"):
        (project.folder(run) / name).unlink()
    return f"rebuild {run}"


VERBS = {
    "init": lambda _: f"init {PANEL} --n 30 --seed 7 --approved",
    "briefs": _briefs,
    "save": _save,
    "tally": lambda project: f"tally {_in_progress(project)}",
    "plan": _plan,
    "approve": lambda project: f"approve {project.panel(30)} --yes",
    "void": lambda project: f"void {_in_progress(project)} U001 --reason Duplicate",
    "import-tree": _import_tree,
    "import-ledger": _import_ledger,
    "rebuild": _rebuild,
}


def logs(project):
    """Each run's events, by its id."""
    return {path.stem: project.events(path.stem) for path in (project.root / layout.LEDGERS).glob("*.db")}


def story(logs):
    """What happened, without the ids, times and hashes that differ each time."""
    return sorted([(event["type"], event["payload"].get("unit", "")) for event in log] for log in logs.values())


def rebuilt(project, run):
    """The run's files as its ledger alone gives them."""
    with tempfile.TemporaryDirectory() as copy:
        project.ok(["rebuild", run, "--to", copy])
        return {p.relative_to(copy).as_posix(): p.read_bytes() for p in Path(copy).rglob("*") if p.is_file()}


@dataclass
class Scene:
    project: object
    line: str
    before: dict
    stories: list
    """The only ones allowed: as before the command, and as after each of its commits."""

    def reset(self):
        shutil.rmtree(self.project.root)
        shutil.copytree(self.project.root.with_name("before"), self.project.root)

    def recover(self):
        """Check what the command left, carry on as a user would, and say whether it was recorded."""
        project = self.project
        for path in (project.root / layout.LEDGERS).glob("*.db"):
            assert project.ok(["replay", path.stem])["status"] == "verified"
        left = logs(project)
        for run, events in self.before.items():
            assert left[run][: len(events)] == events, "an acknowledged event was lost"
        assert story(left) in self.stories, "the command is half recorded"
        recorded = story(left) == self.stories[-1]
        if not recorded:
            project.ok(self.line)
            assert story(logs(project)) == self.stories[-1]
        for run, events in logs(project).items():
            if events[-1]["type"] != "ApprovalRefused":
                project.ok(["briefs", run])
            assert project.tree(run) == rebuilt(project, run)
            assert project.ok(["replay", run])["status"] == "verified"
        return recorded


def stage(project, verb):
    line = VERBS[verb](project)
    shutil.copytree(project.root, project.root.with_name("before"))
    before = logs(project)
    project.ok(line)
    after = story(logs(project))
    assert after != story(before)
    # `void` commits the answer files that it takes in first, as any writing verb might have just before it.
    between = [[after[0][:-1]]] if verb == "void" else []
    scene = Scene(project, line, before, [story(before), *between, after])
    scene.reset()
    return scene
