"""What a study does next: which unit of which cell gets an agent, and what goes on its own record."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ledger import events as ev
from ledger.core.pacing import Standing
from ledger.core.study.state import Study
from ledger.core.swarm import decide
from ledger.core.swarm.state import Swarm
from ledger.core.trial import trial_of

_LEAD = 10
"""No cell gets ahead of another by more than one card in so many of those that were asked."""


def _rounds(cards: int, wave: int) -> Iterator[range]:
    """Each cell has a ledger of its own. A round of several cards lets the replies that arrive together share one."""
    start = 0
    while start < cards:
        size = max(1, min(start // _LEAD, 4 * wave))
        yield range(start, min(start + size, cards))
        start += size


def asking_order(study: Study, wave: int) -> Iterator[tuple[Swarm, str]]:
    """Every cell is asked for a card before any goes on, so a study that stops early has answers to pair.

    A unit that stopped an earlier pass goes last, so that it cannot hold up the others for ever.
    """
    ids, tried = study.opening.base.units, []
    for cards in _rounds(len(ids), wave):
        for cell in study.cells:
            for unit in (cell.units[ids[at]] for at in cards):
                if unit.answer is None and unit.tries:
                    tried.append((unit.tries, cell, unit.id))
                elif unit.answer is None:
                    yield cell, unit.id
    yield from ((cell, id) for _, cell, id in sorted(tried, key=lambda entry: entry[0]))


def failed_model(by_model: Mapping[str, Sequence[Swarm]], wave: int) -> ev.PassEnded | None:
    """Why the pass must stop, if a varied model has failed a whole wave. The others' answers pass the trial for it."""
    for model, cells in by_model.items():
        if any(cell.answered for cell in cells):
            continue
        if (failed := sum(decide.standing(cell).failed for cell in cells)) >= trial_of(wave).size:
            message = f"the model {model} failed for each of its first {failed} units, so nothing compares with it"
            return ev.PassEnded(cause="error", message=message)
    return None


def standing(study: Study) -> Standing:
    return Standing(study.answered, sum(decide.standing(cell).failed for cell in study.cells), study.n)


def goes_on(study: Study, verdicts: Iterable[bool | None]) -> bool | None:
    """Whether a command takes up the study. `verdicts` are the swarm's rule, for each cell that has had an agent."""
    found = list(verdicts)
    if None in found:
        return None
    return any(found) or study.answered < study.n or bool(moved_on(study)) or study.tallied is None


def moved_on(study: Study) -> list[Swarm]:
    """The cells in which an answer was filed or voided since the study last looked."""
    pairs = zip(study.cells, study.marks, strict=False)
    return [c for c, mark in pairs if c.seq > mark.seq and any(u.changed_seq > mark.seq for u in c.units.values())]


def mark_of(cell: Swarm) -> ev.Mark:
    return ev.Mark(cell.id, cell.seq, cell.head, cell.answered)


def tallied(study: Study) -> ev.StudyTallied:
    """Each cell has just been tallied."""
    return ev.StudyTallied(cells=tuple(map(mark_of, study.cells)), valid=study.answered, total=study.n)
