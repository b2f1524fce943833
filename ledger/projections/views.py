"""What every kind of run shows. Each kind's folder has `status.STATUS`, `files.files`, `results.RESULTS`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import Struct

from ledger import layout
from ledger.core.caveats import Caveat, Known, labelled
from ledger.core.kinds import module_for
from ledger.core.state import Run
from ledger.events import Entry
from ledger.text import js

if TYPE_CHECKING:
    from ledger.projections.shown import Shown

R = TypeVar("R", bound=Run)
Row = dict[str, Any]
Files = Iterator[tuple[str, Callable[[], bytes]]]
"""Each path with its content, which is rendered only when it is asked for."""


class Basis(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a view is made from: a log up to an event, and what was known beside it."""

    run: str
    seq: int
    head: str
    known: Known


class TalliedView(Struct, Generic[R], frozen=True):
    """A run as of its last tally, or as of now where it has none."""

    run: R
    warnings: tuple[str, ...]
    """What it leaves out, and the run's notices."""
    entries: Callable[[], Iterator[Entry]]
    caveats: tuple[Caveat, ...]
    """Of the whole log, and not only up to the tally."""
    basis: Basis


def _nothing(_: Run) -> tuple[str, ...]:
    return ()


def not_ended(run: Run) -> Iterator[str]:
    if run.status in ("ready", "running"):
        state = {"running": "is at work", "interrupted": "was interrupted"}.get(run.true_status, "has not begun")
        yield f"Run {run.id} {state}, and has not ended: this is how far it has come."


class Status(Struct, Generic[R], frozen=True, kw_only=True):
    record: Callable[[R], dict[str, Any]]
    """The kind's part of `run.json`."""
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


class Results(Struct, Generic[R], frozen=True, kw_only=True):
    columns: Callable[[R], Iterable[str]]
    rows: Callable[[R], Iterator[Row]]
    shown: Callable[[TalliedView[R]], "Shown"]
    shown_unit: Callable[[R, R, str, Iterable[Entry]], "Shown"]
    """From the state, the same with the answer files laid over it, the unit, and the run's events."""
    page: Callable[[R], tuple[str, dict[str, Any]]]
    """The report's template, and what fills it."""
    routine: tuple[type, ...] = ()
    """Events of which the report tells a stretch as one."""


def status_of(run: R) -> Status[R]:
    found: Status[R] = module_for(run.opening, "projections", "status").STATUS
    return found


def results_of(run: R) -> Results[R]:
    found: Results[R] = module_for(run.opening, "projections", "results").RESULTS
    return found


def left_out(run: Run) -> tuple[str, ...]:
    if run.approval == "pending":
        return (f"Run {run.id} was over its budget and not approved: no agent was asked.",)
    return *status_of(run).left_out(run), *status_of(run).notices(run)


def caveats_of(views: Sequence[TalliedView[Any]]) -> tuple[Caveat, ...]:
    """Of one run, or of the two sides of a comparison."""
    return labelled({letter: view.caveats for letter, view in zip("AB", views, strict=False)})


def disclosure_of(*runs: Run) -> str:
    return " ".join(dict.fromkeys(run.disclosure for run in runs))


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
    yield from module_for(run.opening, "projections", "files").files(run, root, every_unit)
    yield layout.in_tree(run.id, "run.json"), lambda: js.dumps(record(run))


def has_answers_folder(run: Run) -> bool:
    return run.status in ("briefed", "tallied")
