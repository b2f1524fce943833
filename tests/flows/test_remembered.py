"""A clone remembers the agents that it was given."""

from tests.flows.test_chain import CHAINS, FILE

FAILS_FIRST = "sys.exit(3) if not (folder / 'go').exists() else answer()"


def test_a_run_goes_on_with_its_command(project, agent):
    run = project.fanout()
    assert project.swarm(f"run {run} {agent.does(FAILS_FIRST)}").code == 1
    agent.release()
    assert project.ok(f"run {run}")["tally"]["units"]["valid"] == 2


def test_a_chain_goes_on_and_is_retried_with_its_command(project, agent):
    project.write(FILE, CHAINS)
    assert project.swarm(f"chain ship kite {agent.does(FAILS_FIRST)}").code == 1
    agent.release()
    assert project.ok("run latest")["status"] == "passed"
    assert project.ok("retry latest 2-builder --feedback More")["status"] == "passed"
    assert "More" in agent.starts()[-1]["prompt"]


def test_a_command_with_a_credential_is_not_written_down(project, agent, tmp_path):
    run, agent.command = project.fanout(), f"{agent.command} --api-key q8Zr2LmX0vTb7"
    project.swarm(f"run {run} {agent.does(FAILS_FIRST)}")
    assert agent.starts() and "--agent" in project.swarm(f"run {run}").err
    [kept] = (tmp_path / "state").rglob("*.json")  # It says only that the run was driven here.
    assert "q8Zr2LmX0vTb7" not in kept.read_text("utf-8")
