"""Run jobs side by side, with one thread at the ledger and the slow work in others.

A job is a generator. Between two yields it runs under the run's lock, where it reads the state and records events;
what it yields is done after the commit, without the lock. So a start is on record before its agent exists, and the
events of all jobs that move at one moment share one commit.
"""

import queue
import sys
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from ledger.errors import SwarmError
from ledger.projections.log import Progress

T = TypeVar("T")
Work = Callable[[Executor], Future[Any]]
"""Starts something slow, in one of the pool's threads or elsewhere."""
Steps = Generator[Work | None, Any, T]
Job = Steps[None]
Report = Callable[[Progress], object]

_LULL, _LONGEST_GATHERING = 0.003, 0.02
"""Seconds. A commit costs as much CPU as several units, so work that ends close together is recorded together."""
_MOST_IDLE_TURNS = 100
_MOST_IN_A_COMMIT = 50
"""Jobs. A wide wave that moved as one block would leave each free place empty until all the replies were recorded."""
_REDRAW_EVERY = 0.2
_LAST_NOTES = 5


def result_of(start: Callable[[Executor], Future[T]]) -> Steps[T]:
    """Start slow work after the commit, and wait for it: `result = yield from result_of(start)`."""
    result: T = yield start
    return result


def outside_lock(work: Callable[[], T]) -> Steps[T]:
    """Call a slow function in another thread: `result = yield from outside_lock(work)`."""
    return result_of(lambda threads: threads.submit(work))


def until_others_move() -> Steps[bool]:
    """Wait for another job's work to come back. False, at once, if no other job has any."""
    others: bool = yield None
    return others


class JobPool:
    """At most `wave` jobs at once. The owner calls `advance`, `wake`, `dispatch` and `collect` in turn."""

    def __init__(self, jobs: Iterable[Job], wave: int, threads: Executor, failed: Callable[[str], None]) -> None:
        self.active = 0
        self._waiting, self._wave, self._threads, self._failed = iter(jobs), wave, threads, failed
        self._inbox: queue.SimpleQueue[tuple[Job, Future[Any]]] = queue.SimpleQueue()
        self.returned: list[tuple[Job, Future[Any]]] = []
        self._parked: list[Job] = []
        self._is_exhausted = False
        self._work: list[tuple[Job, Work]] = []

    @property
    def ready(self) -> bool:
        """Whether a job can move."""
        return bool(self.returned) or not self._inbox.empty()

    @property
    def has_room(self) -> bool:
        """Whether a waiting job may start now."""
        return self.active < self._wave and not (self._parked or self._is_exhausted)

    def advance(self) -> None:
        """Move each job whose work is back, and give every free slot to a waiting one."""
        returned, self.returned = self.returned, []
        for job, future in returned:
            self.active -= 1
            error = future.exception()
            self._step(job, None if error else future.result(), error)
        if not self._parked:  # Or each new job would take the turn that those have waited for.
            self._fill()

    def _fill(self) -> None:
        while self.active < self._wave and len(self._work) < _MOST_IN_A_COMMIT:
            if (waiting := next(self._waiting, None)) is None:
                self._is_exhausted = True
                return
            self._step(waiting, None, None)

    def wake(self) -> None:
        """Move the jobs that waited for the others, until some job has work or all are done."""
        idle = 0
        while self._parked:
            parked, self._parked = self._parked, []
            self.active -= len(parked)
            others = self.active > 0
            for job in parked:
                self._step(job, others, None)
            self._fill()
            if self.active > len(self._parked):
                return
            if (idle := idle + 1 if self._parked == parked else 0) == _MOST_IDLE_TURNS:
                self._give_up()

    def _give_up(self) -> None:
        """Each job waits for another, and none is at work: no further turn could change that."""
        parked, self._parked = self._parked, []
        self.active -= len(parked)
        for job in parked:
            job.close()
        self._failed("Every unit waited for another, and none was at work. This is a fault of swarm: please report it.")

    def _step(self, job: Job, result: object, error: BaseException | None) -> None:
        try:
            if (task := job.throw(error) if error else job.send(result)) is None:
                self._parked.append(job)
            else:
                self._work.append((job, task))
            self.active += 1
        except StopIteration:
            pass
        except (SwarmError, OSError) as problem:  # It must not roll back the answers that share its batch.
            self._failed(str(problem))

    def dispatch(self) -> None:
        """Start the work that the jobs have asked for."""
        work, self._work = self._work, []
        for job, start in work:
            try:
                future = start(self._threads)
            except SwarmError as error:
                future = Future()
                future.set_exception(error)
            future.add_done_callback(partial(self._return, job))

    def _return(self, job: Job, future: Future[Any]) -> None:
        self._inbox.put((job, future))

    def collect(self, seconds: float) -> None:
        """Wait so long at most for work to come back. While more keeps coming, wait for it, to share the commit."""
        with suppress(queue.Empty):
            self.returned.append(self._inbox.get(timeout=0 if self.has_room else seconds))
            ends = time.monotonic() + _LONGEST_GATHERING
            while len(self.returned) < min(self.active - len(self._parked), _MOST_IN_A_COMMIT):
                if self._inbox.empty() and time.monotonic() < ends:
                    time.sleep(_LULL)
                self.returned.append(self._inbox.get_nowait())


def supervise(work: Callable[[Report], None], show: Report, stop: Callable[[], None]) -> BaseException | None:
    """Do the work in a thread of its own, while the caller's thread shows its progress and hears Ctrl-C.

    So neither an interrupt nor an error in the display can land in the middle of a commit. Either one calls `stop`,
    and the first is returned once the work has ended.
    """
    reports: queue.SimpleQueue[Progress | None] = queue.SimpleQueue()
    # An interrupt inside `submit` leaves a thread that nobody waits for. It must not touch the ledger as that closes.
    is_awaited: queue.SimpleQueue[bool] = queue.SimpleQueue()
    raised: BaseException | None = None
    with ThreadPoolExecutor(1, "swarm-pass") as thread:
        done = None
        while done is None or not (done.done() and reports.empty()):
            try:
                if done is None:
                    done = thread.submit(lambda: work(reports.put) if is_awaited.get() else None)
                    is_awaited.put(True)
                    done.add_done_callback(lambda _: reports.put(None))
                with suppress(queue.Empty):  # With no timeout, a signal that reaches another thread would not wake us.
                    if (progress := reports.get(timeout=0.2)) and not isinstance(raised, Exception):
                        show(progress)
            except BaseException as error:
                is_awaited.put(done is not None)
                raised = raised or error
                stop()
                if done is None:
                    raise
    done.result()
    return raised


def _shell() -> Any:
    """The notebook's shell, if we run in one. It has imported IPython by then, so nobody else pays."""
    shell = ipython.get_ipython() if (ipython := sys.modules.get("IPython")) else None
    return shell if hasattr(shell, "kernel") else None


class NotebookDisplay:
    """Shows each Progress in a notebook, as one line that is drawn again in place. Elsewhere it shows nothing."""

    def __init__(self) -> None:
        self._in_kernel = _shell() is not None
        self._handle: Any = None
        self._drawn_at = 0.0
        self._notes: list[str] = []

    def __call__(self, progress: Progress) -> None:
        if not self._in_kernel:
            return
        told = (*(item.text for item in progress.news if not item.routine), *progress.notes)
        self._notes = [*self._notes, *told][-_LAST_NOTES:]
        if self._handle is None or progress.ended or time.monotonic() - self._drawn_at >= _REDRAW_EVERY:
            self._draw(progress)
            self._drawn_at = time.monotonic()

    def _draw(self, progress: Progress) -> None:
        from ledger.result.blocks import Bullets, Paragraph
        from ledger.result.html import in_notebook, tag

        line = f"{progress.run}: {progress}"
        bar = tag("progress", value=progress.done + progress.failed, max=progress.total or 1)
        shown = {"text/plain": line, "text/html": bar + in_notebook([Paragraph(line), Bullets(self._notes)])}
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(shown, raw=True, display_id=True)
        else:
            self._handle.update(shown, raw=True)
