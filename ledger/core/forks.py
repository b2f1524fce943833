"""Find the runs that went on in two ways, as one does whose folder was put back from a copy and run again."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from ledger.core.register import RunNoted, Spent, gave

_History = dict[str, RunNoted]
"""Notes of one run, in order, by their hashes."""


class Fork(Struct, frozen=True):
    ends: tuple[RunNoted, ...]
    """The last note of each way, starting with that of the run's latest note."""
    spent: tuple[Spent, ...]
    """What the others spent after they parted from it."""

    @property
    def told(self) -> str:
        results = (gave(end.gave) if end.gave else end.status or end.kind for end in self.ends)
        return f"Run {self.ends[0].run} went on in {len(self.ends)} ways, from a copy: {'; '.join(results)}."


def _histories(register: Iterable[tuple[str, RunNoted]]) -> Iterator[tuple[str, _History]]:
    """A run has a second one in a register if only its ledger was put back."""
    found, heads = dict[str, _History](), dict[tuple[str, int], str]()
    for hash, note in register:
        if note.imported:
            continue
        if heads.get((note.run, note.seq), note.head) != note.head:
            yield note.run, found[note.run]
            found[note.run] = {at: one for at, one in found[note.run].items() if one.seq < note.seq}
        heads[note.run, note.seq] = note.head
        found.setdefault(note.run, {})[hash] = note
    yield from found.items()


def _marks(history: _History) -> frozenset[tuple[int, str, str | None]]:
    return frozenset((note.seq, note.head, note.begins) for note in history.values())


def _have_parted(one: _History, other: _History) -> bool:
    """A register that was begun anew shares no note with the old one, and contradicts none."""
    heads = {note.seq: note.head for note in one.values()}
    return bool(one.keys() & other.keys()) or any(heads.get(at.seq, at.head) != at.head for at in other.values())


def _last(notes: Iterable[RunNoted]) -> RunNoted | None:
    return max(notes, key=lambda note: note.seq, default=None)


def _spent_since(end: RunNoted, shared: RunNoted | None) -> Iterator[Spent]:
    before = {(one.day, one.by, one.model): one for one in shared.spent} if shared else {}
    for one in end.spent:
        if not (was := before.get((one.day, one.by, one.model))):
            yield one
        elif one.agents > was.agents:
            yield replace(
                one,
                agents=one.agents - was.agents,
                tokens=one.tokens and one.tokens - (was.tokens or 0),
                cost_usd=one.cost_usd and one.cost_usd - (was.cost_usd or 0),
                unpriced=max(0, one.unpriced - was.unpriced),
            )


def forks(registers: Iterable[Iterable[tuple[str, RunNoted]]], latest: Mapping[str, RunNoted]) -> Iterator[Fork]:
    """`registers` give each note with its hash."""
    by_run: dict[str, dict[frozenset[tuple[int, str, str | None]], _History]] = {}
    for run, history in (one for register in registers for one in _histories(register)):
        by_run.setdefault(run, {}).setdefault(_marks(history), {}).update(history)
    for run, every in by_run.items():
        ways = [history for marks, history in every.items() if not any(marks < other for other in every)]
        if run not in latest or not any(_have_parted(*pair) for pair in combinations(ways, 2)):
            continue
        ways.sort(key=lambda way: all(note.head != latest[run].head for note in way.values()))
        ends, spent, counted = list[RunNoted](), list[Spent](), set[str]()
        for way in ways:
            if end := _last(way.values()):
                shared = _last(note for note in way.values() if note.head in counted)
                spent += _spent_since(end, shared) if ends else ()
                ends.append(end)
            counted |= {note.head for note in way.values()}
        yield Fork(tuple(ends), tuple(spent))
