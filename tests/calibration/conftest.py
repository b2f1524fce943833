import pytest

from tests.support import survey


@pytest.fixture
def run(project):
    """A panel of 100, of whom the first 60 buy."""
    survey.define(project, tally={"rate": "buys", "numbers": ["price"]})
    return survey.surveyed(project, lambda at: survey.usual(at) | {"buys": at < 60}, n=100)


@pytest.fixture
def people(project):
    """Writes the answers of every second unit: 20 of 50 buy, all of whom the model has buying."""
    rows = (f"U{at + 1:03},{'yes' if at < 40 else 'no'},{max(1, at % 5)}\n" for at in range(0, 100, 2))
    return project.write("people.csv", "id,buys,appeal\n" + "".join(rows))
