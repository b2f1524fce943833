"""Run jobs side by side, with one thread at the ledger and the slow work in others.

A job is a generator. Between two yields it runs under the run's lock, where it reads the state and records events;
what it yields is done after the commit, without the lock. So a start is on record before its agent exists, and the
events of all jobs that move at one moment share one commit.
"""

import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from ledger.agents.programs import system
from ledger.errors import SwarmError

T = TypeVar("T")
Steps = Generator[Callable[[], Any], Any, T]
Job = Steps[None]
_Returned = tuple[Job, Any, Exception | None]


def away(work: Callable[[], T]) -> Steps[T]:
    """Do slow work outside the lock: `result = yield from away(work)`."""
    result: T = yield work
    return result


class Pool:
    """At most `wave` jobs at once. The owner calls `advance`, `dispatch` and `collect` in turn."""

    def __init__(self, jobs: Iterable[Job], wave: int, failed: Callable[[str], None]) -> None:
        self.waiting, self.active = deque(jobs), 0
        self._wave, self._failed = wave, failed
        self._inbox: queue.SimpleQueue[_Returned | None] = queue.SimpleQueue()
        self._returned: list[_Returned] = []
        self._work: list[tuple[Job, Callable[[], Any]]] = []

    @property
    def ready(self) -> bool:
        """Whether a job can move."""
        return bool(self._returned) or not self._inbox.empty()

    def advance(self) -> None:
        """Move each job whose work is back, and give every free slot to a waiting one."""
        returned, self._returned = self._returned, []
        for job, result, error in returned:
            self.active -= 1
            self._step(job, result, error)
        while self.waiting and self.active < self._wave:
            self._step(self.waiting.popleft(), None, None)

    def _step(self, job: Job, result: object, error: Exception | None) -> None:
        try:
            self._work.append((job, job.throw(error) if error else job.send(result)))
            self.active += 1
        except StopIteration:
            pass
        except (SwarmError, OSError) as problem:  # It must not roll back the answers that share its page.
            self._failed(str(problem))

    def dispatch(self) -> None:
        while self._work:
            threading.Thread(target=self._perform, args=self._work.pop(0), daemon=True).start()

    def _perform(self, job: Job, task: Callable[[], Any]) -> None:
        try:
            self._inbox.put((job, task(), None))
        except Exception as error:
            self._inbox.put((job, None, error))

    def collect(self) -> bool:
        """Wait up to a second for work to come back. True if the user interrupted us."""
        found = []
        with suppress(queue.Empty):
            found.append(self._inbox.get(timeout=1))
            while True:
                found.append(self._inbox.get_nowait())
        self._returned += filter(None, found)
        return None in found

    @contextmanager
    def hearing_signals(self) -> Iterator[None]:
        """Ctrl-C becomes a message to `collect`, so that it never lands in the middle of a page."""
        numbers = system.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        heard = [n for n in numbers if signal.getsignal(n) is not signal.SIG_IGN]  # As under nohup.
        before = {number: signal.signal(number, lambda *_: self._inbox.put(None)) for number in heard}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
