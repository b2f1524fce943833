"""Do a pass in a thread of its own, while the caller's thread shows its progress and hears Ctrl-C.

So neither an interrupt nor an error in the caller's display can land in the middle of a commit, and no signal handler
is needed.
"""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ledger.projections.progress import Progress

Report = Callable[[Progress], object]


def supervise(work: Callable[[Report], None], show: Report, stop: Callable[[], None]) -> BaseException | None:
    """Once the work has ended: the first thing that was raised in the caller's thread, after which it was stopped."""
    reports: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
    raised: BaseException | None = None
    with ThreadPoolExecutor(1, "swarm-pass") as thread:
        done = None
        while done is None or not (done.done() and reports.empty()):
            try:
                if done is None:
                    done = thread.submit(work, reports.put)
                    done.add_done_callback(lambda _: reports.put(None))
                with suppress(queue.Empty):  # With no timeout, a signal that reaches another thread would not wake us.
                    if (progress := reports.get(timeout=0.2)) and not isinstance(raised, Exception):
                        show(progress)
            except BaseException as error:
                raised = raised or error
                stop()
                if done is None:
                    raise
    done.result()
    return raised
