"""An open ledger: its state, and the one way to add to it."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar, cast

from ledger import events as ev
from ledger import layout
from ledger.blobs import Blob, Digest, NewBlobs, is_erased, is_withheld
from ledger.core import approval
from ledger.core.erasure.notices import ASKING_VERBS, require_whole
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.errors import Mismatch, SwarmError
from ledger.events import RUN_ID, Actor, ApprovalGranted, Entry
from ledger.identity.actor import actor
from ledger.seal import GENESIS, unseal
from ledger.storage.files import run_files
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.reading import names_in, read_if_regular
from ledger.storage.ledger.store import Batch, Store, new_blobs
from ledger.storage.proof.replay import attach, is_stamped, part_store, put_stamp, replay_ledger, require_marks
from ledger.text.escaping import first_few

# Find a project's runs: by id, by a unique part of one, as `latest`, or as a ledger file.


RESTORE = f"Put it back in {layout.LEDGERS}/ from a copy. For what the register knows of it, run: swarm audit"


def ledger_ids(root: Path) -> list[str]:
    names = names_in(root / layout.LEDGERS)
    return sorted(name[:-3] for name in names if name.endswith(".db") and re.fullmatch(RUN_ID, name[:-3]))


def unimported_ids(root: Path) -> list[str]:
    """Trees with no ledger, as `bmad-plus swarm` leaves them."""
    names = set(names_in(root / layout.RUNS)) - set(ledger_ids(root))
    return sorted(n for n in names if re.fullmatch(RUN_ID, n) and (root / layout.in_tree(n, "run.json")).is_file())


def deleted_ids(root: Path) -> set[str]:
    """Those of the trees that the register knows to have had a ledger."""
    from ledger.storage.ledger.register import read_register  # Only a project with such a tree pays for it.

    trees = set(unimported_ids(root))
    return trees and trees & {note.run for note in read_register(root).notes}


def began(root: Path, run: str) -> str:
    """What is damaged goes by its file's time, so that `latest` does not pass over it in silence."""
    path = root / layout.ledger_file(run)
    if os.path.lexists(path):
        with suppress(SwarmError), closing(Store(path)) as store:
            return store.began()
    else:
        path = root / layout.in_tree(run, "run.json")
        if stated := re.search(rb'"createdAt"\s*:\s*"([0-9T:.Z-]+)"', read_if_regular(path) or b""):
            return stated[1].decode("ascii")
    return time.strftime("%Y-%m-%dT%H:%M:%S.999Z", time.gmtime(path.lstat().st_mtime))


def by_age(root: Path, ids: list[str]) -> list[str]:
    """Newest first."""
    return sorted(ids, key=lambda run: began(root, run), reverse=True) if len(ids) > 1 else ids


def newest_first(root: Path, prefix: str = "") -> list[str]:
    """The runs that have a ledger."""
    return by_age(root, [run for run in ledger_ids(root) if run.startswith(prefix)])


def _without_refusal(root: Path, pair: list[str]) -> list[str]:
    """A refused run and the one approved in its place are one piece of work, and only the second has a result."""

    approvals = (run.granted.event for id in pair if (run := readable(root, id, 2)) and run.granted)
    refused = {granted.follows for granted in approvals if isinstance(granted, ApprovalGranted)}
    return [id for id in pair if id not in refused] or pair


def only_match(root: Path, name: str, ids: list[str]) -> str | None:
    matches = [name] if name in ids else layout.without_cells([run for run in ids if name and name in run])
    if len(matches) == 2:
        matches = _without_refusal(root, matches)
    if len(matches) > 1:
        shown = first_few(matches, 5)
        raise SwarmError(f'"{name}" is part of {len(matches)} run ids: {shown}. Give more of the id.')
    return matches[0] if matches else None


def resolve(root: Path, name: str) -> str:
    if re.fullmatch(RUN_ID, name) and os.path.lexists(root / layout.ledger_file(name)):
        return name
    unimported = unimported_ids(root)
    if name == "latest":
        run = next(iter(by_age(root, layout.without_cells(ledger_ids(root)) + unimported)), None)
        if run is None:
            raise SwarmError(f"There is no run in {root} yet. Create one with swarm init, or name a project with -d.")
    elif (run := only_match(root, name, ledger_ids(root) + unimported)) is None:
        if re.fullmatch(RUN_ID, name):
            raise SwarmError(f"Run {name} does not exist in {root}. List the runs with: swarm runs")
        raise SwarmError(
            f'A run id reads <definition>-<yyyymmdd>-<4 characters>. No run in {root} matches "{name}"; '
            "list them with: swarm runs"
        )
    if run in unimported:
        if run in deleted_ids(root):
            raise SwarmError(f"The ledger of run {run} is gone. {RESTORE}")
        raise SwarmError(f"Run {run} has files but no ledger, as bmad-plus swarm leaves them. Run: swarm import {run}")
    return run


def ledger_file(root: Path, name: str) -> Path | None:
    """The file that `name` is the path of, if it is a path at all. It may lie outside the project."""
    if re.fullmatch("[a-z0-9-]*", name) or "\0" in name:
        return None
    spelled = name.replace("\\", "/")
    found = next((path for path in (root / spelled, Path(spelled).absolute()) if os.path.isfile(path)), None)
    if found is None and name.endswith(".db"):
        raise SwarmError(f"Ledger file does not exist: {name}.")
    return found


def locate(root: Path, name: str) -> tuple[Path, str | None]:
    """A ledger's path, and its run's id where it is one of the project's own."""
    if file := ledger_file(root, name):
        own = file.resolve().parent == root / layout.LEDGERS and re.fullmatch(RUN_ID, file.stem)
        return file, file.stem if own else None
    run = resolve(root, name)
    return root / layout.ledger_file(run), run


# An open ledger: its state, and the one way to add to it.


_WORTH_NOTING = (
    ev.Tallied,
    ev.StudyTallied,
    ev.Calibrated,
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


class Log:
    """A ledger's events and blobs, each checked as it is read."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.proved: str | None = None
        """A head up to which it is known to replay."""
        self.uncommitted = NewBlobs()

    def damaged(self, problem: str) -> SwarmError:
        return SwarmError(f"The ledger {self.store.path} is damaged: {problem}. Restore it from a copy.")

    def stored(self, name: Digest) -> Blob:
        blob = self.store.blob(name)
        if blob is None or (blob.name != name and not is_erased(blob.content) and not is_withheld(blob.content)):
            raise self.damaged(f"the blob {name[:16]} is {'missing' if blob is None else 'changed'}")
        return blob

    def blob(self, name: Digest) -> bytes:
        return (self.uncommitted.get(name) or self.stored(name)).content

    def entries(self, after: tuple[str, int] | None = None, most: int | None = None) -> Iterator[Entry]:
        """`after` is the hash and the number of the last one that the caller has."""
        (previous, seq), blob = after or (GENESIS, 0), self.blob
        try:
            for row in self.store.rows(seq, most):
                entry = unseal(previous, seq + 1, row, blob)
                previous, seq = entry.hash, entry.seq
                yield entry
        except Mismatch as mismatch:
            raise self.damaged(f"at event {mismatch.seq}, {mismatch.problem}") from None

    def mismatch(self, root: Path, own: str | None) -> Mismatch | None:
        """What replay has against it. `own` is its run's id, if it is the project's."""
        with self.store.transaction(writing=False):
            try:
                if not (own and is_stamped(root, own, self.store)):
                    replay_ledger(self.store, own, alone=True)
            except Mismatch as found:
                return found.with_traceback(None)
            self.proved = self.store.last()[1]
        return None

    def fold(self, run: Run | None = None, most: int | None = None) -> Run:
        """The state after the events that `run` has not seen, or after the first `most`."""
        blob = self.blob
        try:
            for entry in self.entries((run.head, run.seq) if run else None, most):
                run = evolve(run, entry, blob)
        except Mismatch as mismatch:
            raise self.damaged(f"at event {mismatch.seq}, {mismatch.problem}") from None
        if run is None:
            raise self.damaged("it has no event")
        return run


class OpenRun(Generic[R]):
    """For reading. The state reads its blobs from the ledger, so it is whole only while that is open."""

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
        """The runs that it is made of, unless they are open."""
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
        """Each as of its last mark. A later state is let go of, since two of each would not fit."""
        for part, marks in zip(self.parts, self.run.parts().values(), strict=True):
            if part.run.seq > marks[-1].seq:
                part.run = part.log.fold(most=marks[-1].seq)
        return [part.run for part in self.parts]

    def look_for_driver(self) -> None:
        """One that has just gone has recorded its end by now, unless it was killed."""
        from ledger.storage.files.lock import is_held  # Only a run that may be at work pays for this import.

        self.run.has_driver = is_held(self.root, self.run.driven_as)
        self.catch_up()
        for part in self.parts:
            part.catch_up()

    def path(self, relative: str) -> str:
        """Absolute, as output gives paths."""
        return os.path.join(self.root, relative.replace("/", os.sep))

    def sync_files(
        self, rewrite: Collection[str] = (), *, rebuild: bool = False, only: Collection[str] | None = None
    ) -> None:
        """Write the files that are missing or behind, as `sync_files.update` tells.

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
    """From `to_write`. After an error inside `writing`, the state is ahead of the ledger: open the run again."""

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


def _open(root: Path, store: Store, id: str | None, most: int | None, proved: bool) -> OpenRun[Run]:
    log = Log(store)
    mismatch = log.mismatch(root, id) if proved and most is None else None
    opened = OpenRun(root, log, log.fold(most=most))
    if id not in (None, opened.run.id):
        raise SwarmError(f"The ledger {store.path} holds run {opened.run.id}. Rename it to {opened.run.id}.db.")
    if mismatch:
        raise log.damaged(f"it does not replay: {mismatch}")
    return opened


@contextmanager
def open_run(
    directory: PathLike, name: PathLike, *, or_file: bool = False, most: int | None = None, proved: bool = True
) -> Iterator[OpenRun[Run]]:
    """`name` is as the user gave it. Verbs that only read also take a ledger file; `most` stops at that event.

    A whole ledger that replay rejects is refused, unless the caller does not ask for a `proved` one.
    """
    root = project_root(directory)
    path, id = locate(root, os.fspath(name))
    if id is None and not or_file:
        raise SwarmError(f"{name} is not one of this project's runs. To take a ledger in, run: swarm import {name}")
    with closing(Store(path)) as store:
        opened = _open(root, store, id, most, proved)
        if most is None:
            opened.open_parts(proved=proved)
        if id and most is None and opened.run.activity == "interrupted":
            opened.look_for_driver()
        yield opened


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
        from ledger.storage.inputs.config import why_budget_is_lower  # `save` starts faster without it.

        raise approval.still_refused(opened.run, verb, why_budget_is_lower(opened.root))
    return writable


@contextmanager
def open_to_write(directory: PathLike, name: str, kind: type[K], verb: str, by: str | None) -> Iterator[WritableRun[K]]:
    with open_run(directory, name) as opened:
        yield to_write(of_kind(opened, kind, verb), verb, by)


# The other runs of one definition, chain or review.


def name_of(run: str) -> str:
    return run[: -len("-yyyymmdd-xxxx")]


def readable(root: Path, run: str, most: int | None = None) -> Run | None:
    """Its state, without its blobs."""
    try:
        with open_run(root, run, most=most, proved=False) as opened:
            return opened.run
    except SwarmError:
        return None


def namesakes(root: Path, run: str, most: int | None = 2) -> Iterator[Run]:
    """The readable runs whose ids start like this one's, newest first. Two events tell their work and approval."""
    for other in newest_first(root, f"{name_of(run)}-"):
        if found := readable(root, other, most):
            yield found


# A run's events, as they come.


_LOOK_EVERY = 0.2
_FIRST_WAIT = 1.0
"""Seconds for a driver that was started a moment ago to take the run's lock."""


def following(root: Path, log: Log, run: str) -> Iterator[Entry]:
    """From the first, until nobody drives the run."""
    from ledger.storage.files.lock import is_held  # `log` starts faster without it.

    last, patient_until = None, time.monotonic() + _FIRST_WAIT
    while True:
        driven = is_held(root, run)  # Before reading, so that a driver's last events are not missed.
        for entry in log.entries(last):
            last = (entry.hash, entry.seq)
            yield entry
        if not driven and time.monotonic() > patient_until:
            return
        time.sleep(_LOOK_EVERY)
