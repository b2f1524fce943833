"""Batches: what is on record of each, and which requests go into the next one.

A batch is recorded by the run that is driven. Its requests are agents like any other, whose starts name it, so those
of a study are in the cells. It is planned, its agents start, it is sent, they finish, and it is closed.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import UNSET

from ledger import events as ev
from ledger.contracts.recorded import ENDPOINTS
from ledger.core.state import Attempt, RecordedBatch, Run, require
from ledger.errors import SwarmError

TRIAL = 50
"""Where a model has given more replies than this and none is an answer, only so many get their second chance."""
SENDINGS = 4
"""How often one command sends a request that meets only rate limits and outages."""
FIRST_LOOK, LAST_LOOK, SLOWING = 0.25, 60.0, 1.5
"""Seconds between two questions about a batch: at first, and at most. Each wait is so many times the one before."""
SETTLING = 10.0
"""Seconds for a small batch that was on its way, when its sender was cut off, to appear in the provider's list."""
_SLOW_LINE = 100_000
"""Bytes a second."""


def settling(age: float, size: int, *, is_given_up: bool) -> float:
    """How much longer to look for a batch of `size` bytes that set off `age` seconds ago."""
    left = SETTLING + size / _SLOW_LINE - max(age, 0)
    return min(max(left, SETTLING / 10), SETTLING if is_given_up else SETTLING * 60)


def apply(run: Run, entry: ev.Entry, event: ev.BatchEvent) -> None:
    if isinstance(event, ev.BatchPlanned):
        require(takes_batches(run) and run.driven_as == run.id, "this run sends no batches")
        require(event.agent in ENDPOINTS, "its agent has no batches")
        require(event.name not in run.batches, "another batch has its name")
        run.batches[event.name] = RecordedBatch(event, entry.time, entry.actor.name)
        return
    require(not (batch := run.batches[event.name]).is_closed, "the batch was closed before")
    if isinstance(event, ev.BatchSent):
        require(batch.id is None, "the batch was sent before")
        require(run.parts() or run.batch_starts[event.name] == batch.plan.requests, "not all its agents had started")
        batch.id = event.id
    else:
        require(all(one.start.batch != event.name for one in run.batched.values()), "some of its agents still wait")
        require((batch.id is None) == (event.outcome == "unsent"), "it is wrong about whether the batch was sent")
        batch.is_closed = True


def takes_batches(run: Run) -> bool:
    return run.kind in ("panel", "jury", "study")


def note_start(run: Run, attempt: Attempt) -> None:
    start = attempt.start
    require(start.unit not in run.batched, "the unit waits in a batch")
    if not start.batch:
        return
    run.batched[start.unit] = attempt
    run.batch_starts[start.batch] += 1
    if run.driven_as == run.id:
        batch = run.batches[start.batch]
        planned = (batch.plan.agent, batch.plan.model) == (start.agent, start.model)
        has_room = not batch.is_closed and run.batch_starts[start.batch] <= batch.plan.requests
        require(planned and has_room, "its batch was not planned with it")


def note_finish(run: Run, start: ev.AgentStarted, finish: ev.AgentFinished) -> None:
    require(bool(start.batch) == (finish.saved_usd is not UNSET), "it is wrong about whether it was in a batch")
    if start.batch:
        del run.batched[start.unit]
        run.erased_in_batch.discard(start.unit)
        is_sent = run.driven_as != run.id or run.batches[start.batch].id
        require(is_sent or (finish.failure and not finish.cost_usd), "its batch was never sent")


def require_planned(study: Run) -> None:
    """Hold the cells to the batches of their study, where none has gone on since the study last looked."""
    cells = study.members()
    if all(cell.seq <= marks[-1].seq for cell, marks in zip(cells, study.parts().values(), strict=False)):
        for name, started in sum((cell.batch_starts for cell in cells), Counter[str]()).items():
            batch = study.batches.get(name)
            require(batch and started <= batch.plan.requests, "its cells have agents in a batch that it did not plan")


def open_batches(run: Run) -> list[RecordedBatch]:
    return [batch for batch in run.batches.values() if not batch.is_closed]


def sent_last(run: Run) -> ev.BatchPlanned | None:
    """The latest batch that the provider has or may have, unless the run has asked outside batches since."""
    sent = [batch.plan for batch in run.batches.values() if batch.id or not batch.is_closed]
    starts = [member.last_start for member in run.members() if member.last_start] if sent and not run.foreign else []
    return sent[-1] if starts and max(starts, key=lambda one: one.time).start.batch else None


def was_cancelled(run: Run) -> bool:
    """Ctrl-C leaves no message."""
    stop = run.last_stop
    return bool(stop and stop.cause == "interrupted" and stop.message and not open_batches(run))


def require_collectable(run: Run, can_collect: Callable[[ev.BatchPlanned], bool]) -> None:
    """Refuse a command that would leave a batch unread, and could buy its answers again."""
    for plan in (batch.plan for batch in open_batches(run)):
        if any(waiting_in(run, plan.name)) and not can_collect(plan):
            raise SwarmError(
                f"Run {run.id} has a batch waiting at {plan.address}. To collect it, or with --cancel to cancel it, "
                f"give --agent {plan.agent} --model {plan.model}, and the --base-url that sent it, if any."
            )


def waiting_in(run: Run, name: str) -> Iterator[tuple[int, Attempt]]:
    """The agents of a batch that have not finished, each with the place of its run among the members."""
    for place, member in enumerate(run.members()):
        yield from ((place, attempt) for attempt in member.batched.values() if attempt.start.batch == name)


def request_id(name: str, place: int, seq: int) -> str:
    """By which the provider knows one request. It holds no unit's id, and no other batch has the same."""
    return f"{name}-{place}-{seq}"


def most_to_send(refused: int, answered: int, given_up: int) -> int | None:
    """The most requests that a model gets next, if its paid replies so far were all of no use."""
    return max(TRIAL - given_up, 0) if refused > TRIAL and not answered else None
