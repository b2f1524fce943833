"""Drive `swarm run`, `chain` and `review` with a scripted command agent, and watch the processes."""

import json
import shlex
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.project import SWARM, words


class Scripted:
    """`does(script)` sets what the agent does (see scripted_agent.py), and gives the options that name it."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "starts").mkdir(parents=True)
        program = Path(__file__).with_name("scripted_agent.py")
        self.command = shlex.join([sys.executable, "-S", str(program), str(folder), "{tools}"])

    def does(self, script, option="--agent"):
        (self.folder / "script.py").write_text(textwrap.dedent(script), encoding="utf-8")
        return f"{option} command --command {shlex.quote(self.command)}"

    def starts(self, role=None):
        notes = [json.loads(path.read_text("utf-8")) for path in (self.folder / "starts").iterdir()]
        return sorted((note for note in notes if role in (None, note["role"])), key=lambda note: note["time"])

    def units(self):
        return sorted(note["unit"] for note in self.starts())

    def release(self, name="go"):
        (self.folder / name).touch()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@contextmanager
def background(project, line, **options):
    # A shell's background job, as a test run may be, starts with Ctrl-C ignored.
    hearing = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(
        [sys.executable, "-c", hearing, *SWARM, *words(line)], cwd=project.root, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def issue(title="Add a mean", criteria="- mean([2, 4]) is 3"):
    return (
        f"# {title}\n\n## Context\nOnly the coder is told this.\n\n## Work to do\nWrite it in calc.py.\n\n"
        f"## Absolute rules\nNo dependency.\n\n## Acceptance criteria\n{criteria}\n"
    )


def make_repository(project):
    """Commit the project, with an issue `12-mean.md`, on the branch main."""
    project.write("calc.py", "# Arithmetic\n")
    project.write("12-mean.md", issue())
    project.write(".gitignore", ".bmad-plus/\n__pycache__/\n")
    git(project.root, "init", "-q", "-b", "main")
    git(project.root, "config", "user.name", "Test")
    git(project.root, "config", "user.email", "test@example.invalid")
    git(project.root, "add", "-A")
    git(project.root, "commit", "-qm", "Start")
    return project


def assert_whole(project, run):
    """The ledger's promise: the run replays, and its files come back byte for byte."""
    before = project.tree(run)
    project.folder(run).rename(project.root.parent / f"old-{len(project.events(run))}-{run}")
    project.ok(f"rebuild {run}")
    assert project.tree(run) == before
    assert project.ok(f"replay {run}")["status"] == "verified"
