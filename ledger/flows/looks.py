"""Ask from look to look within one pass, for a run or a study that asks until it is clear."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ledger.core.swarm import looks
from ledger.core.swarm.state import Swarm
from ledger.flows.driver import Driver, Recorder
from ledger.flows.jobs import Job, outside_lock, until_others_move
from ledger.flows.reuse import Reusing


def first_job(driver: Driver[Any], batches: Callable[[], Job | None]) -> Job | None:
    """The batches that go before all else. With a stopping rule, new ones are sent look by look."""
    return None if driver.options.batch and driver.run.swarm_opening.stopping else batches()


def by_looks(
    driver: Driver[Any],
    recorders: Sequence[Recorder[Swarm]],
    reusing: Reusing,
    batches: Callable[[], Job | None],
    one_by_one: Callable[[], Iterable[Job]],
) -> Iterator[Job]:
    """`batches` and `one_by_one` are the two ways to ask the units that are due. One is called for each look."""
    runs, into = [one.run for one in recorders], {one.run.id: one for one in recorders}
    if not runs[0].stopping:
        yield from () if driver.options.batch else one_by_one()
        return
    at_work = 0

    def counted(job: Job) -> Job:
        nonlocal at_work
        at_work += 1
        try:
            yield from job
        finally:
            at_work -= 1

    def wait() -> Job:
        yield from until_others_move()

    def to_their_end(jobs: Iterable[Job]) -> Iterator[Job]:
        yield from map(counted, jobs)
        while at_work:
            yield wait()

    def look() -> Job:
        for run in (behind := looks.furthest_behind(runs)):
            into[run.id].batch()
        if all(due := list(map(looks.look_due, behind))):
            for run, taken in zip(behind, filter(None, due), strict=True):
                into[run.id].batch().add(taken)
        yield from outside_lock(lambda: None)  # Every cell's look is committed before any cell acts on it.
        for run, ended in list(looks.endings_due(runs)):
            into[run.id].batch().add(ended)

    def reuse() -> Job:
        for one in recorders:
            reusing.take(one.run, one.batch())
        yield from ()

    yield from to_their_end([look()])  # A kill may have come between a look and what follows from it.
    while not driver.pace.stop:
        yield reuse()
        if last := reusing.collect_only(driver, batches):
            yield from to_their_end([last])
            return
        yield from to_their_end(filter(None, [batches()]) if driver.options.batch else one_by_one())
        before = sum(len(run.looks) for run in runs)
        yield from to_their_end([look()])
        if sum(len(run.looks) for run in runs) == before:
            return
