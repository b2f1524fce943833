"""No work goes on behind a caller that has left, since the caller then closes the ledger."""

import threading

import pytest

from ledger.flows.jobs import supervise


def test_an_interrupt_while_the_thread_starts_lets_no_work_begin(monkeypatch):
    start, threads, begun = threading.Thread.start, [], []

    def interrupted(thread):
        threads.append(thread)
        start(thread)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "start", interrupted)
        supervise(begun.append, print, lambda: None)
    threads[0].join(10)
    assert (begun, threads[0].is_alive()) == ([], False)
