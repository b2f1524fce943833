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
from ledger.core.swarm.lineage import Giver, giver
from ledger.core.swarm.reuse import Addressee, Asked, EarlierAnswer, HeldAnswer, PurchaseId
from ledger.core.swarm.state import Swarm
from ledger.errors import Mismatch, SwarmError
from ledger.storage.ledger.catalog import ledger_ids
from ledger.storage.ledger.open_run import prove
from ledger.storage.ledger.register import read_register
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
    root: Path, whole: Run, asked: Callable[[Swarm, str], Asked], first: str | None = None
) -> tuple[list[tuple[Swarm, EarlierAnswer]], list[Giver]]:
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
    withdrawn, ages, givers = set[PurchaseId](), dict[str, str](), list[Giver]()
    for id in ledger_ids(root) if wanted else ():
        with suppress(SwarmError, Mismatch), _begun(root, id) as (log, run):
            if id in own or not isinstance(run, Swarm) or run.kind == "fanout" or reuse.form_of(run) not in forms:
                continue
            key = reuse.request_keys(run)
            if not (same := {unit: own_key for unit in run.units if unit in units and (own_key := key(unit)) in keys}):
                continue
            if run.id != id or isinstance(prove(root, log, id), Mismatch):
                continue
            offers, voided = [], dict[bytes, ev.Purchase]()
            with log.store.transaction(writing=False):
                for held in _read_on(log, run, same):
                    if reuse.is_withdrawn(run, held):
                        withdrawn.add(held.purchase)
                        if run.units[held.filed.unit].voided:
                            voided[same[held.filed.unit]] = held.bought
                    elif not run.foreign:
                        reply, *before = map(log.blob, (held.filed.raw, *held.passed_over))
                        offers.append((same[held.filed.unit], EarlierAnswer(held, run.head, reply, tuple(before))))
            began = ages.setdefault(run.driven_as, run.created_at)  # A study's cells keep their order.
            found.append(((run.driven_as == first, began, -run.cell.number if run.cell else 0), offers))
            again = (one for one, _, (key, to) in (wanted if voided else ()) if key in voided and to.gave(voided[key]))
            cells = sorted({one.cell.number if one.cell else 0 for one in again})
            givers.append(giver(run, began, (offer.held.purchase for _, offer in offers), cells))
    by_request: dict[bytes, list[EarlierAnswer]] = {}
    for _, offers in sorted(found, key=lambda ranked: ranked[0], reverse=True):
        for digest, offer in offers:
            by_request.setdefault(digest, []).append(offer)
    fitting = ((run, [o for o in by_request.get(key, ()) if to.gave(o.held.bought)]) for run, _, (key, to) in wanted)
    return list(reuse.allot(whole, fitting, withdrawn)), givers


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


def _key_of(run: Swarm) -> Callable[[str], bytes | None]:
    """As `request_keys`, with None for a request of which a part is erased."""
    if run.any_erased(run.template, *run.contexts.values()):
        return lambda _: None
    key = reuse.request_keys(run)
    return lambda unit: None if unit in run.erased_cards else key(unit)


def _matched(log: Log, source: Swarm, taken: Sequence[_Taken]) -> int:
    """How many are the source's answers to the same request. The rest are erased there or here. Raises Mismatch."""
    heads = {row.hash.decode(): row.seq for row in log.store.rows()}
    held = {one.purchase: one for one in _read_on(log, source, {one.event.unit for one in taken})}
    voids = (made.entry.seq for made in source.decisions if made.what == "void")
    voided_at = {answer.purchase(source.id): seq for (_, answer), seq in zip(source.voided, voids, strict=False)}
    key, matched = _key_of(source), 0
    for event, request, reply in taken:
        if (head := heads.get(event.head)) is None:
            raise Mismatch(
                None, f"it reuses answers of run {source.id} at head {event.head[:16]}, which that run lacks"
            )
        there = held.get((event.bought.run, event.bought.seq))
        told = event.unit, event.bought, event.answer, len(event.passed_over), event.after_void
        if not there or told != (
            there.filed.unit,
            there.bought,
            there.filed.answer,
            len(there.passed_over),
            there.after_void,
        ):
            raise _unlike(event, source)
        if not (is_erased(reply) or is_erased(raw := log.blob(there.filed.raw)) or reply == raw):
            raise _unlike(event, source)
        if voided_at.get(there.purchase, head + 1) <= head:
            raise Mismatch(None, f"its answer of {event.unit} had been voided in run {source.id} before it was reused")
        if request and (theirs := key(event.unit)):
            if request != theirs:
                raise _unlike(event, source)
            matched += 1
    return matched


def _unlike(event: ev.AnswerReused, source: Run) -> Mismatch:
    return Mismatch(None, f"its answer of {event.unit} is not one that run {source.id} has for the same request")


def _require_known(root: Path, store: Store, whole: Run, sources: Collection[str]) -> None:
    """A run that was made in this project can only have reused runs that the project has or had."""
    if sources and store.path == root / layout.ledger_file(whole.id) and not whole.foreign:
        register = read_register(root)
        known = {note.run for note in register.notes}
        if whole.id in known and not register.problem and (unknown := set(sources) - known - set(ledger_ids(root))):
            raise Mismatch(None, f"it reuses answers of run {min(unknown)}, which this project has never had")


def check_sources(root: Path, store: Store, whole: Run) -> list[str]:
    """Hold each reused answer to the ledger that it names, where the project has that. Gives notes; raises Mismatch."""
    by_source: dict[str, list[_Taken]] = {}
    for run in (one for one in whole.members() if isinstance(one, Swarm) and one.spent.reused):
        log, key = Log(store if run is whole else store.beside(f"{run.id}.db")), _key_of(run)
        for event in (entry.event for entry in log.entries() if isinstance(entry.event, ev.AnswerReused)):
            by_source.setdefault(event.run, []).append(_Taken(event, key(event.unit), log.blob(event.raw)))
    _require_known(root, store, whole, by_source)
    held, absent = 0, dict[str, int]()
    for id, taken in by_source.items():
        try:
            with _begun(root, id) as (log, source):
                if not isinstance(source, Swarm):
                    raise _unlike(taken[0].event, source)
                held += _matched(log, source, taken)
        except Mismatch:
            raise
        except SwarmError:
            absent[id] = len(taken)
    notes = [f"{count(held, 'reused answer')} matched the same request in the run that it came from."] if held else []
    if erased := sum(map(len, by_source.values())) - held - sum(absent.values()):
        notes.append(f"The request of {count(erased, 'reused answer')} is not checked, since a part of it was erased.")
    if absent:
        notes.append(
            f"It reused {sum(absent.values())} of its {count(whole.valid_units(), 'answer')} from "
            f"{first_few(list(absent), 5)}, which this project cannot read. That they were given there to the same "
            "request, and have not been voided since, is not checked."
        )
    return notes
