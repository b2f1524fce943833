"""The wheel, installed as a user gets it, and a scratch project that can be put back as it was."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from benchmarks.timing import Command
from tests.support.project import REPOSITORY, Project

FLOOR = "import click, msgspec, sqlite3"


class Bench:
    def __init__(self, scratch: Path, repeats: int) -> None:
        self.scratch, self.repeats = scratch, repeats
        self.project = Project(scratch / "project")

    @cached_property
    def programs(self) -> Path:
        """An editable install has an import hook of its own, and may have no bytecode: both slow the start."""
        source, venv = self.scratch / "source", self.scratch / "venv"
        shutil.copytree(REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", str(venv / "bin/python")]
        subprocess.run([*pip, "install", "--quiet", source], check=True)
        return venv / "bin"

    @property
    def floor(self) -> Command:
        return Command([str(self.programs / "python"), "-c", FLOOR], self.project.root)

    @property
    def _state(self) -> Path:
        return self.project.root / ".bmad-plus"

    def clear(self) -> None:
        shutil.rmtree(self._state, ignore_errors=True)

    def snapshot(self, *, whole: bool = False) -> Callable[[], None]:
        """A function that brings the project's runs, or the `whole` project, back to this moment."""
        copy, folder = tempfile.mkdtemp(dir=self.scratch), self.project.root if whole else self._state
        folder.mkdir(exist_ok=True)
        shutil.copytree(folder, copy, dirs_exist_ok=True)

        def restore() -> None:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(copy, folder)
            os.sync()  # Or the command's own commit would wait for our copies.

        return restore

    def swarm(self, line: str, *, writes: bool = False, code: int = 0) -> Command:
        """One that `writes` starts each time from the project as it is now. One that reads is to be timed at once."""
        words = [str(self.programs / "swarm"), *shlex.split(line)]
        return Command(words, self.project.root, self.snapshot() if writes else lambda: None, code)
