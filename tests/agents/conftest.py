import pytest

from ledger.agents.programs.runner import Crew


@pytest.fixture
def crew():
    with Crew() as crew:
        yield crew
