import shutil

import pytest

from tests.support.project import REPOSITORY


@pytest.fixture
def clone(tmp_path):
    """What the assistants read of a fresh clone. Installing the working tree itself would copy .venv and .tools."""
    folder = tmp_path / "a clone"
    for name in (".claude-plugin", "ledger/data"):
        shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / "package.json", folder)
    return folder
