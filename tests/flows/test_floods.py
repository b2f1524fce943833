"""Agents that print without end."""

import signal

from tests.support.scripted import assert_whole, background, until


def test_endless_replies_leave_a_small_ledger(project):
    run = project.panel(2)
    done = project.swarm(f"run {run} --agent command --command 'cat /dev/urandom'")
    assert done.code == 1 and "The reply exceeds 1 MiB." in done.out
    assert len(project.events(run, "AgentFinished")) == 4 and project.ledger(run).stat().st_size < 3 << 20
    assert_whole(project, run)


def test_ctrl_c_in_a_flood_uses_no_chance(project, agent):
    run = project.panel(4)
    mark = f"open(os.path.join({str(project.root)!r}, unit + '.done'), 'w')"
    options = agent.does(f"print('y' * 2_000_000, flush=True); {mark}; time.sleep(600)")
    with background(project, f"run {run} {options}") as driver:
        until(lambda: len(list(project.root.glob("*.done"))) == 4)
        driver.send_signal(signal.SIGINT)
        driver.wait()
    assert [event["payload"]["failure"] for event in project.events(run, "AgentFinished")] == ["interrupted"] * 4
    assert project.ledger(run).stat().st_size < 1 << 20
