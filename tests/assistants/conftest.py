import shutil

import pytest

from tests.support import programs
from tests.support.mock_model import MockModel
from tests.support.project import REPOSITORY


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


@pytest.fixture
def env(tmp_path, model):
    return programs.environment(tmp_path / "home", model.url)


@pytest.fixture
def clone(tmp_path):
    """What the assistants read of a fresh clone. Installing the working tree itself would copy .venv and .tools."""
    folder = tmp_path / "a clone"
    for name in (".claude-plugin", "ledger/data"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / "package.json", folder)
    return folder
