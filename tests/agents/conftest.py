import pytest

from ledger.agents import agent_for as new_agent
from ledger.agents.programs.processes import ProcessRunner


@pytest.fixture
def agent_for():
    """Makes agents, and stops them when the test ends."""
    made = []

    def agent_for(choice):
        agent = new_agent(choice)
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
