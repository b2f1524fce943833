"""Driving agents from a program: from any thread, with no trace left in the process."""

import logging
import os
import resource
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ledger
from tests.support.scripted import make_repository

PANEL = {"definition": "panel.json", "profile": "profile.json", "contexts": {"pitch": "pitch.md"}}


def doing(agent, script):
    agent.does(script)
    return {"agent": "command", "command": agent.command}


def surroundings():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    logs = [list(logging.getLogger(name).handlers) for name in (None, "ledger")]
    return handlers, limits, logs, os.getcwd(), dict(os.environ), list(warnings.filters), threading.active_count()


def test_a_run_prints_nothing_and_leaves_the_process_as_it_was(project, agent, capfd):
    chosen, seen = doing(agent, "answer()"), []
    before = surroundings()
    ran = ledger.run(**PANEL, n=3, **chosen, progress=seen.append, directory=project.root)
    assert (ran.status, ran.verified, surroundings(), capfd.readouterr()) == ("complete", True, before, ("", ""))
    assert (seen[-1].done, seen[-1].total, seen[-1].ended) == (3, 3, True)


def test_runs_go_side_by_side_in_threads(project, agent):
    chosen = doing(agent, "answer()")
    with ThreadPoolExecutor(3) as threads:
        ran = list(threads.map(lambda n: ledger.run(**PANEL, n=n, **chosen, directory=project.root), (1, 2, 3)))
    assert [(one.tally["units"]["valid"], one.verified) for one in ran] == [(1, True), (2, True), (3, True)]


def test_another_thread_stops_a_run_and_the_same_call_goes_on(project, agent):
    stop, first_done = threading.Event(), threading.Event()
    call = PANEL | {"n": 2, "seed": 7, "wave": 1, "directory": project.root}
    waits = doing(agent, "time.sleep(60 if unit == 'U002' else 0)\nanswer()")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(ledger.run, **call, **waits, stop=stop, progress=lambda p: p.done and first_done.set())
        assert first_done.wait(60)
        stop.set()
    stopped = running.result()
    assert (stopped.stopped, [unit.id for unit in stopped.missing]) == ("interrupted", ["U002"])
    ran = ledger.run(**call, **doing(agent, "answer()"))
    assert (ran.run, ran.status, ran.bill.models) == (stopped.run, "complete", {"command": 2})


def test_ctrl_c_reaches_the_caller_with_the_result(project, agent):
    def interrupt(progress):
        if progress.done == 1 and not progress.ended:
            raise KeyboardInterrupt

    waits = doing(agent, "time.sleep(60 if unit == 'U002' else 0)\nanswer()")
    with pytest.raises(ledger.Interrupted) as raised:
        ledger.run(**PANEL, n=2, seed=7, wave=1, **waits, progress=interrupt, directory=project.root)
    assert raised.value.result.tally["units"]["valid"] == 1 and "The same call goes on" in str(raised.value)


def ctrl_c(*_, **__):
    raise KeyboardInterrupt


def test_after_a_ctrl_c_before_the_first_agent_the_same_call_makes_no_second_try(project, agent, monkeypatch):
    call = PANEL | doing(agent, "answer()") | {"n": 2, "directory": project.root}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ledger.flows.swarm._watching_scopes", ctrl_c)
        ledger.run(**call)
    [stopped] = ledger.runs(directory=project.root).runs
    ran = ledger.run(**call)
    assert (ran.run, ran.verified, ran.caveats) == (stopped.id, True, ())


def test_a_ctrl_c_during_the_replay_still_gives_the_result(project, agent, monkeypatch):
    monkeypatch.setattr("ledger.flows.swarm.replay_with_files", ctrl_c)
    with pytest.raises(ledger.Interrupted, match="The same call goes on") as raised:
        ledger.run(**PANEL, n=1, **doing(agent, "answer()"), directory=project.root)
    ran = raised.value.result
    assert (ran.status, ran.verified) == ("complete", False) and "give the same command" in ran.warnings[-1]


def test_the_last_progress_counts_the_units_that_failed(project, agent):
    chosen, seen = doing(agent, "print('No.') if unit == 'U002' else answer()"), []
    ledger.run(**PANEL, n=3, **chosen, progress=seen.append, directory=project.root)
    assert str(seen[-1]) == "2/3 done, 1 failed, 0 running, cost unknown"


def test_numbers_from_numpy_are_numbers(project, agent):
    numbers = {"n": np.int64(2), "seed": np.int32(7), "wave": np.int64(1), "max_cost": np.float32(2)}
    ran = ledger.run(**PANEL, **numbers, **doing(agent, "answer()"), timeout=np.int64(99), directory=project.root)
    record = ledger.inspect(ran.run, directory=project.root).run
    assert (ran.verified, record["n"], record["seed"]) == (True, 2, 7)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ({"command": ["python", "agent.py"]}, "shlex.join"),
        ({"command": print}, "as one text"),
        ({"max_cost": "2"}, "an amount"),
        ({"timeout": None}, "a number of seconds"),
        ({"stop": True}, "threading.Event"),
        ({"n": True}, "an integer"),
        ({"contexts": "pitch=pitch.md"}, "contexts takes Mapping"),
        ({"weight": True}, "weight takes str"),
        ({"where": {"buys": False}}, "where takes str"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named_before_any_run_is_made(project, agent, slip, advice):
    with pytest.raises(ledger.SwarmError, match=advice):
        ledger.run(**PANEL | doing(agent, "answer()") | {"n": 1} | slip, directory=project.root)
    assert not ledger.runs(directory=project.root).runs


def test_rows_of_a_result_asks_for_its_run(project, agent):
    ran = ledger.run(**PANEL, n=1, **doing(agent, "answer()"), directory=project.root)
    with pytest.raises(ledger.SwarmError, match=r"not a Ran\. .*result\.run"):
        ledger.rows(ran, directory=project.root)


def test_a_run_over_budget_waits_for_approve(project, agent):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n")
    chosen = doing(agent, "answer()") | {"directory": project.root}
    with pytest.raises(ledger.NeedsApproval) as raised:
        ledger.run(**PANEL, n=2, **chosen)
    approved = ledger.approve(raised.value.run, confirm=lambda asked: asked.n == 2, directory=project.root)
    assert ledger.run(approved.run, **chosen).status == "complete"


def test_rows_make_a_typed_frame_in_pandas_and_in_polars(project, agent):
    script = "print('No') if unit == 'U003' else answer(price=4 if unit == 'U001' else 4.5)"
    ran = ledger.run(**PANEL, n=3, **doing(agent, script), directory=project.root)
    rows = ledger.rows(ran.run, directory=project.root)
    assert list(rows[0]) == list(ledger.export(ran.run, directory=project.root).columns)
    first_row_decides = pl.DataFrame(rows[:2], infer_schema_length=1)
    assert pd.DataFrame(rows)["answer_price"].mean() == first_row_decides["answer_price"].mean() == 4.25
    assert pl.DataFrame(rows)["answer_buys"].to_list() == [True, True, None]


def test_a_chain_and_a_review_are_functions_too(project, agent):
    steps = [{"agent": "planner", "prompt": "Plan $INPUT"}]
    chains = {"agents": {"planner": {"tools": "read", "system": "You plan."}}, "chains": {"once": {"steps": steps}}}
    project.write("chains.json", chains)
    said = doing(agent, "print('A plan')")
    chained = ledger.chain("once", "a kite", file="chains.json", **said, directory=project.root)
    assert (chained.status, chained.output.strip()) == ("passed", "A plan")
    make_repository(project)
    command = doing(agent, "verdict() if role == 'reviewer' else commit('calc.py', 'mean')")["command"]
    reviewed = ledger.review("12-mean.md", coder="command", command=command, directory=project.root)
    assert reviewed.status == "approved" and reviewed._repr_html_().startswith("<p>AI agents wrote this code")
