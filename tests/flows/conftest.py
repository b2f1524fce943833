import pytest

from tests.support.reviews import stand_in_for_github
from tests.support.scripted import Scripted, make_repository


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-gitconfig"))


@pytest.fixture
def agent(tmp_path):
    return Scripted(tmp_path / "agent")


@pytest.fixture
def github(repo, tmp_path, monkeypatch):
    return stand_in_for_github(repo, tmp_path, monkeypatch)


@pytest.fixture
def repo(project):
    return make_repository(project)
