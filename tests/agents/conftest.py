import pytest

from ledger.agents import registry
from ledger.agents.programs.runner import ProcessRunner


@pytest.fixture
def agent_for():
    """Makes agents, and stops them when the test ends."""
    made = []

    def agent_for(choice):
        agent = registry.agent_for(choice)
        made.append(agent)
        return agent

    yield agent_for
    for agent in made:
        agent.stop()


@pytest.fixture
def runner():
    runner = ProcessRunner()
    yield runner
    runner.stop()
