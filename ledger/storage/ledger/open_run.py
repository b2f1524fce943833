"""Open a run: replay its ledger unless it is stamped, fold it into a state, and add to it under the write lock."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from ledger import events as ev
from ledger import layout
from ledger.blobs import NewBlobs
from ledger.core import approval
from ledger.core.caveats import ASKING_VERBS, require_whole
from ledger.core.state import Impossible, Run, mark_problem
from ledger.errors import Mismatch, SwarmError
from ledger.events import Actor, Entry, Mark
from ledger.identity.actor import actor
from ledger.storage.files import run_files
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.writing import is_held
from ledger.storage.ledger.catalog import is_stamped, locate, name_of, newest_first, put_stamp
from ledger.storage.ledger.store import Batch, Log, Store, new_blobs

if TYPE_CHECKING:
    from ledger.core.replay import Verified

_WORTH_NOTING = (
    ev.Tallied,
    ev.StudyTallied,
    ev.Calibrated,
    ev.Benchmarked,
    ev.PassEnded,
    ev.AnswerVoided,
    ev.BlockOverridden,
    ev.ConflictsChecked,
)
"""After these, the register is told how the run stands."""

R = TypeVar("R", bound=Run, covariant=True)
K = TypeVar("K", bound=Run)


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    place = error.filename2 or error.filename
    return f"{place}: {error.strerror}." if place else f"{error.strerror or error}."


class OpenRun(Generic[R]):
    """A run that is open for reading. Its state reads blobs from the ledger, so use it only while that is open."""

    def __init__(self, root: Path, log: Log, run: R) -> None:
        self.root, self.log, self.store, self.run = root, log, log.store, run
        self.parts: list[OpenRun[Run]] = []

    @property
    def is_own(self) -> bool:
        """Whether the ledger is the project's, so that the run's folder goes with it."""
        return self.store.path.resolve() == self.root / layout.ledger_file(self.run.id)

    def catch_up(self) -> None:
        self.log.fold(self.run)

    def open_parts(self, *, proved: bool = True) -> None:
        """Open a study's cells, unless they are open."""
        if self.parts or not self.run.parts():
            return
        try:
            for id, marks in self.run.parts().items():
                self.parts.append(
                    part := _open(self.root, part_store(self.store, id), id if self.is_own else None, None, proved)
                )
                require_marks(part.store, marks)
            attach(self.run, [part.run for part in self.parts])
        except Mismatch as mismatch:
            raise SwarmError(f"Run {self.run.id} is not whole: {mismatch.problem}. Restore it from a copy.") from None

    def parts_as_marked(self) -> list[Run]:
        """Each cell as it was when the study last recorded its head. Later states are dropped, to save memory."""
        for part, marks in zip(self.parts, self.run.parts().values(), strict=True):
            if part.run.seq > marks[-1].seq:
                part.run = part.log.fold(most=marks[-1].seq)
        return [part.run for part in self.parts]

    def look_for_driver(self) -> None:
        """Note whether a process is driving the run. One that just ended has recorded that, unless it was killed."""
        self.run.has_driver = is_held(self.root, self.run.driven_as)
        self.catch_up()
        for part in self.parts:
            part.catch_up()

    def path(self, relative: str) -> str:
        """The absolute form of a path in the project, as output shows it."""
        return os.path.join(self.root, relative.replace("/", os.sep))

    def sync_files(
        self, rewrite: Collection[str] = (), *, rebuild: bool = False, only: Collection[str] | None = None
    ) -> None:
        """Write the run's files that are missing or out of date. `run_files.update` explains the options.

        It takes the lock and catches up first, so a slower process never puts an older state over a newer one.
        """
        if not run_files.may_be_behind(self.run, only):
            return
        try:
            with self.store.transaction(writing=True):
                self.catch_up()
                run_files.update(self.root, self.run, rewrite, rebuild=rebuild, only=only)
        except (OSError, SwarmError) as error:
            raise SwarmError(
                f"The log of run {self.run.id} is up to date, but its files could not be written: {_cause(error)} "
                f"Once that is mended, run: swarm rebuild {self.run.id}"
            ) from None


class WritableRun(OpenRun[R]):
    """A run that `to_write` allowed to be added to. After an error inside `writing`, open the run again."""

    def __init__(self, opened: OpenRun[R], actor: Actor) -> None:
        super().__init__(opened.root, opened.log, opened.run)
        self.actor, self.parts = actor, opened.parts

    @contextmanager
    def writing(self, *, sync: bool = True) -> Iterator[Batch]:
        """Read what others added, decide and append, all under the lock; then bring the files up to date."""
        try:
            with self.store.transaction(writing=True):
                self.catch_up()
                before, stamped = self.run.seq, self.run.head == self.log.proved or self._is_stamped()
                self.log.uncommitted = new_blobs(salted=self.store.takes_salt)
                batch = Batch(self.run, self.actor, self.log.uncommitted, self.log.blob)
                yield batch
                self.store.append(batch.rows, batch.named_blobs())
                run_files.note_due(self.root, self.run.id, batch.replaced_files)
        except OSError as error:
            raise SwarmError(f"{_cause(error)} Nothing was recorded. Mend that and try again.") from None
        finally:
            self.log.uncommitted = NewBlobs()
        if stamped:
            self.log.proved = self.run.head
            put_stamp(self.root, self.run.id, self.run.head)
        if any(type(entry.event) in _WORTH_NOTING for entry in batch.entries):
            from ledger.storage.ledger.register import note_run  # Most commands start faster without it.

            note_run(self.root, self.run, self.actor, before)
        if sync:
            self.sync_files()

    def _is_stamped(self) -> bool:
        return is_stamped(self.root, self.run.id, self.store)


def replay_ledger(store: Store, own: str | None, head: str | None = None, *, alone: bool = False) -> "Verified":
    """Replay it, inside a transaction. `own` is the run that the file is named after. Raises Mismatch.

    Unless it is wanted `alone`, the runs that it is made of are replayed too.
    """
    from ledger.core.replay import verify  # A stamped ledger is opened sooner without it.

    verified = verify(store.rows(), store.reading_ahead(), store.digests(), head)
    verified.checked["signatures"] = check_signatures(verified.run)
    if own not in (None, verified.run.id):
        raise Mismatch(1, f"it creates run {verified.run.id}, not the run that the file is named after")
    if verified.run.parts() and not alone:
        _replay_parts(store, verified)
    return verified


def check_signatures(run: Run) -> int:
    """Count the signatures. Raises Mismatch at the first that its key did not make for this decision of this run."""
    signed = [(decision, decision.signed) for decision in run.decisions if decision.signed]
    for decision, event in signed:
        from ledger.identity.signing import signing_key

        if signing_key(decision.statement(run.id), event.signature) != event.key:
            raise Mismatch(decision.entry.seq + 1, f"it is not that key's signature of the {decision.what} before it")
    return len(signed)


def part_store(whole: Store, run: str) -> Store:
    """The ledger of a study's cell, which lies beside the study's. Raises Mismatch."""
    if not (path := whole.path.with_name(f"{run}.db")).is_file():
        raise Mismatch(None, f"the ledger of its cell {run} is missing: {path.name} belongs in the same folder")
    return whole.beside(path.name)


def require_marks(store: Store, marks: Iterable[Mark]) -> None:
    for mark in marks:
        if problem := mark_problem(mark, next(store.rows(mark.seq - 1, 1), None)):
            raise Mismatch(None, problem)


def attach(whole: Run, parts: Sequence[Run], *, replaying: bool = False) -> None:
    try:
        whole.attach(parts)
        if replaying:
            whole.check_parts()
    except Impossible as error:
        raise Mismatch(None, str(error)) from None


def _replay_parts(whole: Store, verified: "Verified") -> None:
    states = []
    for run, marks in verified.run.parts().items():
        with (store := part_store(whole, run)).transaction(writing=False):
            try:
                part = replay_ledger(store, run, alone=True)
            except Mismatch as found:
                raise Mismatch(None, f"its cell {run} does not replay: {found}") from None
            require_marks(store, marks)
            store.require_sound()
        part.hand_over(Log(store).blob)
        verified.checked.update(part.checked)
        states.append(part.run)
    attach(verified.run, states, replaying=True)


def replayed(log: Log, refusal: str, advice: str) -> Run:
    """The state of a ledger that replays; else raises SwarmError with `refusal`. The caller holds a transaction."""
    try:
        verified = replay_ledger(log.store, None)
        verified.hand_over(log.blob)
        return verified.run
    except Mismatch as mismatch:
        where = f"at event {mismatch.seq}, " if mismatch.seq else ""
        raise SwarmError(f"{refusal}: {where}{mismatch.problem}. {advice}") from None


def prove(root: Path, log: Log, own: str | None) -> Run | Mismatch | None:
    """Replay the ledger, unless it is stamped. Gives the state that replay made, or what it has against the ledger.

    `own` is its run's id, if it is the project's.
    """
    with log.store.transaction(writing=False):
        run = None
        if not (own and is_stamped(root, own, log.store)):
            try:
                verified = replay_ledger(log.store, own, alone=True)
            except Mismatch as found:
                return found.with_traceback(None)
            verified.hand_over(log.blob)
            run = verified.run
        log.proved = log.store.last()[1]
    return run


def _open(root: Path, store: Store, id: str | None, most: int | None, proved: bool) -> OpenRun[Run]:
    log = Log(store)
    found = prove(root, log, id) if proved and most is None else None
    opened = OpenRun(root, log, found if isinstance(found, Run) else log.fold(most=most))
    if id not in (None, opened.run.id):
        raise SwarmError(f"The ledger {store.path} holds run {opened.run.id}. Rename it to {opened.run.id}.db.")
    if isinstance(found, Mismatch):
        raise log.damaged(f"it does not replay: {found}")
    return opened


@contextmanager
def open_run(
    directory: PathLike, name: PathLike, *, or_file: bool = False, most: int | None = None, proved: bool = True
) -> Iterator[OpenRun[Run]]:
    """Open a run by the name that the user gave. `or_file` also takes a ledger file; `most` stops at that event.

    A whole ledger that replay rejects is refused, unless the caller does not ask for a `proved` one.
    """
    root = project_root(directory)
    path, id = locate(root, os.fspath(name))
    if id is None and not or_file:
        raise SwarmError(f"{name} is not one of this project's runs. To take a ledger in, run: swarm import {name}")
    with open_ledger(root, path, id, most=most, proved=proved) as opened:
        yield opened


@contextmanager
def open_ledger(
    root: Path, path: Path, id: str | None, *, most: int | None = None, proved: bool = True
) -> Iterator[OpenRun[Run]]:
    """`open_run` for a ledger that is already found. `id` is its run's, if it is the project's own."""
    with closing(Store(path)) as store:
        yield run_in(root, store, id, most=most, proved=proved)


def run_in(root: Path, store: Store, id: str | None, *, most: int | None = None, proved: bool = True) -> OpenRun[Run]:
    """`open_ledger` for one that is already open."""
    opened = _open(root, store, id, most, proved)
    if most is None:
        opened.open_parts(proved=proved)
    if id and most is None and opened.run.activity in ("interrupted", "waiting"):
        opened.look_for_driver()
    return opened


def readable(root: Path, run: str, most: int | None = None) -> Run | None:
    """Its state, without its blobs and without a replay. None if it cannot be opened."""
    try:
        with open_run(root, run, most=most, proved=False) as opened:
            return opened.run
    except SwarmError:
        return None


def runs_of_same_name(root: Path, run: str, most: int | None = 2) -> Iterator[Run]:
    """The readable runs of its definition, chain or review, newest first. Two events tell their work and approval."""
    for other in newest_first(root, f"{name_of(run)}-"):
        if found := readable(root, other, most):
            yield found


def of_kind(opened: OpenRun[Run], kind: type[K], verb: str) -> OpenRun[K]:
    if not isinstance(opened.run, kind):
        cells = f" Name one of its cells, which this lists: swarm inspect {opened.run.id}" if opened.run.parts() else ""
        raise SwarmError(f"{verb} takes {kind.NOUN}; run {opened.run.id} is a {opened.run.kind}.{cells}")
    return cast(OpenRun[K], opened)


def to_write(opened: OpenRun[K], verb: str, by: str | None) -> WritableRun[K]:
    """The only way to a run that can be added to, so no verb can forget the budget. Raises NeedsApproval."""
    require_whole(opened.run, verb)
    if verb in ASKING_VERBS:
        from ledger.storage.ledger.signatures import require_listed_approval  # `save` starts faster without it.

        require_listed_approval(opened.root, opened.run)
    writable = WritableRun(opened, actor(by))
    if refusal := approval.refusal_of(opened.run, verb):
        with writable.writing() as batch:
            batch.add(refusal)
        from ledger.storage.ledger.signatures import why_budget_is_lower

        raise approval.still_refused(opened.run, verb, why_budget_is_lower(opened.root))
    return writable


@contextmanager
def open_to_write(directory: PathLike, name: str, kind: type[K], verb: str, by: str | None) -> Iterator[WritableRun[K]]:
    with open_run(directory, name) as opened:
        yield to_write(of_kind(opened, kind, verb), verb, by)


_LOOK_EVERY = 0.2
_FIRST_WAIT = 1.0
"""Seconds for a driver that was started a moment ago to take the run's lock."""


def following(root: Path, log: Log, run: str) -> Iterator[Entry | None]:
    """A run's events from the first, and then as they come, until no process drives the run. None is a lull."""
    last, patient_until = None, time.monotonic() + _FIRST_WAIT
    while True:
        driven = is_held(root, run)  # Before reading, so that a driver's last events are not missed.
        for entry in log.entries(last):
            last = (entry.hash, entry.seq)
            yield entry
        if not driven and time.monotonic() > patient_until:
            return
        if driven:
            yield None
        time.sleep(_LOOK_EVERY)
