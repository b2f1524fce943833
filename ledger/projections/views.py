"""The results of a run of any kind. Each kind's folder has `results.RESULTS`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import Struct

from ledger.core.caveats import Caveat, Known, labelled
from ledger.core.kinds import module_for
from ledger.core.state import Run
from ledger.events import Entry
from ledger.projections.status import status_of

if TYPE_CHECKING:
    from ledger.projections.shown import Shown

R = TypeVar("R", bound=Run)
Row = dict[str, Any]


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
