import pytest

from tests.support.project import Project
from tests.support.scripted import Scripted, make_repository


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path / "agent")


@pytest.fixture
def repo(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))
    return make_repository(project)


@pytest.fixture
def stranger(tmp_path):
    """Someone with no run of their own, who is sent a file."""
    return Project(tmp_path / "stranger")
