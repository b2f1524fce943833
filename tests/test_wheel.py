"""What a user installs: the wheel, and the repository through pip. Both need a package index."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.project import REPOSITORY

PACKAGES = {"ledger": "ledger", "cli": "ledger/cli", "migrations": "ledger/migrations"}


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, timeout=900, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode("utf-8", "replace")
    return done.stdout.decode("utf-8")


@pytest.fixture(scope="module")
def tracked():
    """With the files that are about to be added, so that the test can run before a commit."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY)
    return [name for name in listed.split("\0") if (REPOSITORY / name).is_file()]


@pytest.fixture
def source(tracked, tmp_path):
    """A scratch copy: building leaves files behind, and those of an earlier build could hide a missing one."""
    for name in tracked:
        (copy := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, copy)
    return tmp_path / "source"


def install_and_demo(requirement, source, tmp_path):
    venv, elsewhere = tmp_path / "venv", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run(sys.executable, "-m", "venv", venv, cwd=elsewhere)
    run(venv / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", requirement, cwd=elsewhere)
    shutil.rmtree(source)

    assert ": verified." in run(venv / "bin/swarm", "demo", cwd=elsewhere)
    # The list of verbs imports each one, so a dependency that only the tests bring along shows here.
    assert "replay" in run(venv / "bin/python", "-m", "ledger", "--help", cwd=elsewhere)
    listing = "import importlib.metadata as m, json; print(json.dumps([f.parts[0] for f in m.files('swarm-ledger')]))"
    tops = set(json.loads(run(venv / "bin/python", "-c", listing, cwd=elsewhere)))
    assert {top for top in tops if top != ".." and not top.endswith(".dist-info")} == {"ledger"}


def test_the_wheel_is_whole_and_runs_the_demo_outside_the_checkout(tracked, source, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source)  # The wheel is made from the sdist.
    [wheel] = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    paths = [name.partition("/") for name in tracked]
    assert packed == {f"{PACKAGES[top]}/{rest}" for top, _, rest in paths if top in PACKAGES}
    install_and_demo(wheel, source, tmp_path)


def test_pip_installs_from_the_repository_and_the_demo_runs(source, tmp_path):
    git = ["git", "-c", "user.name=packager", "-c", "user.email=packager@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
        run(*git, *step, cwd=source)
    install_and_demo(f"git+{source.as_uri()}", source, tmp_path)
