"""Where a run of any kind stands, and its files. Each kind says so in a `Status`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, assert_never

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.blobs import Digest
from ledger.core.approval import needs_approval
from ledger.core.state import Approval, Run
from ledger.result import Result
from ledger.text import js
from ledger.text.encoding import as_printed
from ledger.text.escaping import without_colours

R = TypeVar("R", bound=Run)
Files = Iterator[tuple[str, Callable[[], bytes]]]
"""Each path with its content, which is rendered only when it is asked for."""


def _nothing(_: Run) -> tuple[str, ...]:
    return ()


def printed(run: Run, name: Digest) -> str:
    """What a gate or an agent printed, as text without its colours."""
    return without_colours(as_printed(run.blob(name)))


def not_ended(run: Run) -> Iterator[str]:
    if run.status in ("ready", "running"):
        state = {"running": "is at work", "interrupted": "was interrupted"}.get(run.true_status, "has not begun")
        yield f"Run {run.id} {state}, and has not ended: this is how far it has come."


class Status(Struct, Generic[R], frozen=True, kw_only=True):
    record: Callable[[R], dict[str, Any]]
    """The kind's part of `run.json`."""
    files: Callable[[R, str, bool], Files]
    """Its other files, given the project's folder and whether each unit's are wanted."""
    progress: Callable[[R], dict[str, str]] = lambda _: {}
    """A few words on each step or issue."""
    notices: Callable[[R], Iterable[str]] = _nothing
    """What stands beside any of its results."""
    left_out: Callable[[R], Iterable[str]] = not_ended
    """What its results do not reflect."""
    staleness: Callable[[R], Iterable[str]] = _nothing
    """For `inspect`: why its files are behind."""
    proof_notes: Callable[[R], Iterable[str]] = _nothing
    """What a replay that passes does not show."""
    revocable: tuple[str, ...] = ()
    """Globs in the run's folder, of files that go away again when a step or an issue is reopened."""


def status_of(run: Run) -> Status[Any]:
    match run.opening:
        case ev.RunCreated() | ev.RunImported():
            from ledger.projections.swarm import status as swarm

            return swarm.STATUS
        case ev.StudyCreated():
            from ledger.projections.study import status as study

            return study.STATUS
        case ev.ChainCreated():
            from ledger.projections import chain

            return chain.STATUS
        case ev.ReviewCreated():
            from ledger.projections.review import status as review

            return review.STATUS
        case other:
            assert_never(other)


def record(run: Run) -> dict[str, Any]:
    """`run.json`."""
    return {
        "schemaVersion": 1,
        "id": run.id,
        "kind": run.kind,
        **status_of(run).record(run),
        "wave": run.wave,
        "budget": run.budget,
        "mediaCredits": run.opening.settings.media_credits,
        "approval": run.approval,
        "status": run.status,
        "createdAt": run.created_at,
        "updatedAt": run.updated_at,
    }


def tree(run: Run, root: str, *, every_unit: bool) -> Files:
    """Every file of a run but its answers, by path in the project. Briefs name `root`, the project's folder."""
    yield from status_of(run).files(run, root, every_unit)
    yield layout.in_tree(run.id, "run.json"), lambda: js.dumps(record(run))


def has_answers_folder(run: Run) -> bool:
    return run.status in ("briefed", "tallied")


# How many of a run's units stand where.


class Counts(Struct, frozen=True):
    """For a chain the units are its steps, and for a review its issues; valid ones passed, invalid ones did not."""

    units: int
    briefed: int
    valid: int
    invalid: int
    missing: int


def counts_of(run: Run) -> Counts:
    briefed, states = 0, Counter[str]()
    for (was_briefed, state), units in Counter(run.unit_states()).items():
        briefed += units if was_briefed else 0
        states[state] += units
    return Counts(states.total(), briefed, states["valid"], states["invalid"], states["missing"])


# What `init` and `approve` return.


class Created(Result, frozen=True, kw_only=True):
    run: str
    kind: str
    n: int
    seed: int | None
    budget: int
    wave: int
    approval: Approval
    units: tuple[str, ...]
    directory: str
    next: str
    warnings: tuple[str, ...]


def created(
    run: Run, absolute: Callable[[str], str], warnings: tuple[str, ...] = (), refused: Run | None = None
) -> Created:
    """An approved run goes on as the `refused` one was begun."""
    ready = f"swarm briefs {run.id}" if (refused or run).creating_verb == "init" else f"swarm run {run.id} --agent NAME"
    return Created(
        status=run.status,
        run=run.id,
        kind=run.kind,
        n=run.n,
        seed=run.seed,
        budget=run.budget,
        wave=run.wave,
        approval=run.approval,
        units=tuple(run.unit_ids()),
        directory=absolute(f"{layout.RUNS}/{run.id}"),
        next=needs_approval(run).next if run.approval == "pending" else ready,
        warnings=warnings,
    )
