"""Find the answers that a project's ledgers already hold for a request, and follow them from run to run.

There is no index to keep right or to erase from. A ledger's first event tells which requests it made, and only one that
shares some is read on.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ledger import events as ev
from ledger import layout
from ledger.blobs import is_erased
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.core.swarm import reuse
from ledger.core.swarm.reuse import Addressee, EarlierAnswer, HeldAnswer, PurchaseId
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.storage.ledger.catalog import ledger_ids
from ledger.storage.ledger.open_run import prove
from ledger.storage.ledger.store import Log, Store
from ledger.text.escaping import count, first_few


@contextmanager
def _begun(root: Path, id: str) -> Iterator[tuple[Log, Run]]:
    """A ledger of the project, with its state after the first event."""
    with closing(Store(root / layout.ledger_file(id))) as store:
        yield (log := Log(store)), log.fold(most=1)


def _read_on(log: Log, run: Swarm, units: Collection[str]) -> list[HeldAnswer]:
    """Fold the rest of the log into `run`. Gives every answer that an agent ever gave for these units."""
    found = []
    for entry in log.entries((run.head, run.seq)):
        if (held := reuse.held_answer(run, entry)) and held.filed.unit in units:
            found.append(held)
        evolve(run, entry, log.blob)
    return found


def earlier_answers(
    root: Path, whole: Run, asked: Callable[[Swarm, str], Addressee], first: str | None = None
) -> list[tuple[Swarm, EarlierAnswer]]:
    """The answers that the open units of a run or a study can take. Those of the run `first` win, and then the newest.

    A ledger that came from elsewhere gives none, and nor does one that is damaged or does not replay.
    """
    runs = [one for one in whole.members() if isinstance(one, Swarm)]
    wanted = [
        (run, unit, (key(unit), asked(run, unit)))
        for run in runs
        for key in [reuse.request_keys(run)]
        for unit in run.units
        if reuse.may_take(run, unit)
    ]
    forms, units = {reuse.form_of(run) for run in runs}, {unit for _, unit, _ in wanted}
    keys, own = {key for _, _, (key, _) in wanted}, {run.id for run in runs}
    found: list[tuple[tuple[bool, str, int], list[tuple[bytes, EarlierAnswer]]]] = []
    withdrawn, ages = set[PurchaseId](), dict[str, str]()
    for id in ledger_ids(root) if wanted else ():
        with suppress(SwarmError, Mismatch), _begun(root, id) as (log, run):
            if id in own or not isinstance(run, Swarm) or run.kind == "fanout" or reuse.form_of(run) not in forms:
                continue
            key = reuse.request_keys(run)
            if not (same := {unit: own_key for unit in run.units if unit in units and (own_key := key(unit)) in keys}):
                continue
            if run.id != id or isinstance(prove(root, log, id), Mismatch):
                continue
            offers = []
            with log.store.transaction(writing=False):
                for held in _read_on(log, run, same):
                    if reuse.is_withdrawn(run, held):
                        withdrawn.add(held.purchase)
                    elif not run.foreign:
                        reply, *before = map(log.blob, (held.filed.raw, *held.passed_over))
                        offers.append((same[held.filed.unit], EarlierAnswer(held, run.head, reply, tuple(before))))
            began = ages.setdefault(run.driven_as, run.created_at)  # A study's cells keep their order.
            found.append(((run.driven_as == first, began, -run.cell.number if run.cell else 0), offers))
    by_request: dict[tuple[bytes, Addressee], list[EarlierAnswer]] = {}
    for _, offers in sorted(found, key=lambda ranked: ranked[0], reverse=True):
        for digest, offer in offers:
            by_request.setdefault((digest, reuse.asked_of(offer.held.bought)), []).append(offer)
    return list(reuse.allot(whole, ((run, by_request.get(request, ())) for run, _, request in wanted), withdrawn))


def last_asked(root: Path, id: str) -> Addressee | None:
    """Who gave the last of the run's answers that an agent gave, and that still counts."""
    with _begun(root, id) as (log, run):
        if not isinstance(run, Swarm):
            return None
        counting = (held for held in reversed(_read_on(log, run, run.units)) if not reuse.is_withdrawn(run, held))
        return next((reuse.asked_of(held.bought) for held in counting), None)


def _reused_in(root: Path, id: str) -> Iterator[ev.AnswerReused]:
    with suppress(SwarmError), closing(Store(root / layout.ledger_file(id))) as store:
        if store.has_event("AnswerReused"):
            yield from (entry.event for entry in Log(store).entries() if isinstance(entry.event, ev.AnswerReused))


Links = dict[tuple[str, str], set[str]]


def reuse_links(root: Path) -> Links:
    """By run and unit, the runs that its answer came from or went to."""
    links: Links = {}
    for id in ledger_ids(root):
        for event in _reused_in(root, id):
            for other in (event.run, event.bought.run):
                links.setdefault((id, event.unit), set()).add(other)
                links.setdefault((other, event.unit), set()).add(id)
    return links


def sharing(links: Links, units: Mapping[str, Collection[str]]) -> dict[str, set[str]]:
    """By run, the other units that hold an answer which these `units` hold, through any chain of reuse."""
    waiting = [(run, unit) for run, some in units.items() for unit in some]
    seen, found = set(waiting), dict[str, set[str]]()
    for run, unit in waiting:  # It grows meanwhile.
        for other in sorted(links.get((run, unit), ())):
            if (other, unit) not in seen:
                seen.add((other, unit))
                waiting.append((other, unit))
                found.setdefault(other, set()).add(unit)
    return found


class _Taken(NamedTuple):
    event: ev.AnswerReused
    key: bytes | None
    reply: bytes


def _unlike(log: Log, source: Swarm, taken: Sequence[_Taken]) -> str | None:
    """A unit whose answer the source does not have, for that request. What either run has erased is not compared."""
    held = {one.purchase: one for one in _read_on(log, source, {one.event.unit for one in taken})}
    key = reuse.request_keys(source)
    for event, request, reply in taken:
        if (there := held.get((event.bought.run, event.bought.seq))) is None:
            return event.unit
        told = there.bought, there.filed.answer, len(there.passed_over), there.after_void
        if told != (event.bought, event.answer, len(event.passed_over), event.after_void):
            return event.unit
        if not (is_erased(reply) or is_erased(theirs := log.blob(there.filed.raw)) or reply == theirs):
            return event.unit
        if request and not source.has_erasures and request != key(event.unit):
            return event.unit
    return None


def check_sources(root: Path, store: Store, whole: Run) -> list[str]:
    """Hold each reused answer to the ledger that it names, where the project has that. Gives notes; raises Mismatch."""
    by_source: dict[str, list[_Taken]] = {}
    for run in (one for one in whole.members() if isinstance(one, Swarm) and one.spent.reused):
        log, key = Log(store if run is whole else store.beside(f"{run.id}.db")), reuse.request_keys(run)
        for event in (entry.event for entry in log.entries() if isinstance(entry.event, ev.AnswerReused)):
            request = None if run.has_erasures else key(event.unit)
            by_source.setdefault(event.run, []).append(_Taken(event, request, log.blob(event.raw)))
    held, absent, voided = 0, [], list[str]()
    for id, taken in by_source.items():
        try:
            with _begun(root, id) as (log, source):
                if lost := {one.event.head for one in taken} - {row.hash.decode() for row in log.store.rows()}:
                    raise Mismatch(
                        None, f"it reuses answers of run {id} at head {min(lost)[:16]}, which that run lacks"
                    )
                if unit := _unlike(log, source, taken) if isinstance(source, Swarm) else taken[0].event.unit:
                    raise Mismatch(None, f"its answer of {unit} is not one that run {id} has for the same request")
                gone = {answer.purchase(id) for _, answer in source.voided} if isinstance(source, Swarm) else set()
                voided += (e.unit for e, _, _ in taken if (e.bought.run, e.bought.seq) in gone)
                held += len(taken)
        except Mismatch:
            raise
        except SwarmError:
            absent.append(id)
    notes = [f"{count(held, 'reused answer')} matched the same request in the run that it came from."] if held else []
    if voided:
        notes.append(f"The run that they came from has since voided the answers of {first_few(voided, 5)}.")
    if absent:
        notes.append(f"This project cannot read {first_few(absent, 5)}, so what was reused from there is not checked.")
    return notes
