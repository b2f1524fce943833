"""Each page's `sh` blocks run top to bottom in an empty folder, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ledger.cli.main import VERBS
from tests.support import programs
from tests.support.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(REPOSITORY).as_posix()


def commands(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=name_of)
def test_the_pages_commands_run(page, tmp_path):
    env = programs.environment(tmp_path / "home", url="", logged_in=False)
    for name in programs.NAMES:
        program = tmp_path / "home/bin" / name
        program.unlink()
        stand_in = shlex.join([sys.executable, "-S", str(Path(__file__).parent / "support/stand_in.py"), name])
        program.write_text(f"#!/bin/sh\nexec {stand_in}\n", encoding="utf-8")
        program.chmod(0o755)
    (folder := tmp_path / "empty").mkdir()
    env["STAND_IN_PROJECTS"] = str(folder)
    shell = ["sh", "-exc", commands(page)]
    done = subprocess.run(
        shell, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page_and_the_reference_every_verb():
    assert [name for name in map(name_of, PAGES[1:]) if f"({name})" not in prose(PAGES[0])] == []
    assert [verb for verb in VERBS if f"[`{verb}`]" not in prose(REPOSITORY / "docs/reference/commands.md")] == []
