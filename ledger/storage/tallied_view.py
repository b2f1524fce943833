"""The state that results are made from: the run at its last tally, which that tally's head hash vouches for."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from ledger.core.fold import fold
from ledger.core.state import AnyRun, Swarm
from ledger.projections.swarm.notices import changes_since_tally, notices
from ledger.storage.answer_files import lay_over
from ledger.storage.open_run import Book, open_book
from ledger.storage.paths import PathLike
from ledger.text.escaping import count


class Snapshot(Struct, frozen=True):
    book: Book[AnyRun]
    """For its blobs and paths. Its state has the answer files laid over it, which no hash vouches for."""
    run: AnyRun
    """At the last tally; as `logged` where there is none."""
    logged: AnyRun
    """At the end of the log."""
    warnings: tuple[str, ...]
    """What `run` leaves out, and the run's notices."""


def _left_out(logged: Swarm, laid_over: Swarm) -> Iterator[str]:
    again = f"Run: swarm tally {logged.id}"
    if logged.tallied is None:
        yield f"Run {logged.id} has no tally yet: these are the answers in its log so far. {again}"
    elif changes := changes_since_tally(logged):
        yield (
            f"Run {logged.id} had {count(changes, 'answer')} filed or voided after its last tally, "
            f"which these results do not reflect. {again}"
        )
    pairs = zip(logged.units.values(), laid_over.units.values(), strict=True)
    if waiting := sum((old.file, old.problems) != (new.file, new.problems) for old, new in pairs):
        yield f"Run {logged.id} has {count(waiting, 'answer file')} not yet taken in, which these results omit. {again}"


@contextmanager
def open_snapshot(directory: PathLike, name: PathLike) -> Iterator[Snapshot]:
    with open_book(directory, name, or_file=True) as book:
        run = book.run
        if run.approval == "pending":
            yield Snapshot(book, run, run, (f"Run {run.id} was over its budget and not approved: no agent was asked.",))
        elif not isinstance(run, Swarm):
            unfinished = [f"Run {run.id} has not ended: this is how far it has come."]
            yield Snapshot(book, run, run, (*unfinished * (run.status in ("ready", "running")), *notices(run)))
        else:
            lay_over(book.of_kind(Swarm, "show"))
            logged = fold(run.entries)
            assert isinstance(logged, Swarm)
            seq = run.tallied.seq if run.tallied else len(run.entries)
            counted = logged if seq == len(run.entries) else fold(run.entries[:seq])
            yield Snapshot(book, counted, logged, (*_left_out(logged, run), *notices(run)))


def disclosure_of(*runs: AnyRun) -> str:
    return " ".join(dict.fromkeys(run.disclosure for run in runs))
