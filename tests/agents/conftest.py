import pytest

from ledger.agents.crew import Crew


@pytest.fixture
def crew():
    with Crew() as crew:
        yield crew
