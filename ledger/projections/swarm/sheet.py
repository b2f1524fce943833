"""The sheet that people fill in: a random sample of a run's units or items, with none of the model's answers."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from ledger import events as ev
from ledger.core.swarm.calibration import drawn, noun, ratings_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.human import RATER, Rating, answerable
from ledger.projections.views import Row
from ledger.text.escaping import count


def attached(run: Swarm) -> dict[str, list[Rating]]:
    """By key, what people have answered so far."""
    found: dict[str, list[Rating]] = {}
    if run.calibrated and isinstance(event := run.calibrated.event, ev.Calibrated):
        for _, rating in ratings_of(event, run.blob):
            found.setdefault(rating.key, []).append(rating)
    return found


def sample(run: Swarm, size: int, done: Collection[str]) -> list[str]:
    """Always the run's own draw, since those that are `done` may have been chosen in any way."""
    keys, what = drawn(run), noun(run)
    if size > len(keys):
        raise SwarmError(f"--pick {size} is more than the {count(len(keys), f'answered {what}')} of run {run.id}.")
    if size <= (whole := sum(1 for _ in takewhile(done.__contains__, keys))):
        least = f"more than the {count(whole, what)} that people have answered" if whole else "at least 1"
        raise SwarmError(f"--pick takes the size of the whole sample, which must be {least}.")
    return keys[:size]


def _cell(said: object) -> object:
    if isinstance(said, bool):
        return "yes" if said else "no"
    return ("; ".join(said) or "none") if isinstance(said, list) else said


def sheet_rows(run: Swarm, keys: Sequence[str], done: dict[str, list[Rating]]) -> Iterator[Row]:
    """All with the same columns. Answers that are on record are filled in, since the sheet will replace them."""
    fields = answerable(run.definition.answer.fields)
    named = RATER not in fields and (run.items or any(one.rater for given in done.values() for one in given))
    prefix, about = ("item", run.item) if run.items else ("card", run.cards.__getitem__)
    shown = {key: about(key) for key in keys}
    names = dict.fromkeys(name for told in shown.values() for name in told if name != "id")
    for key in keys:
        for rating in done.get(key, [Rating(key, "", {})]):
            row: Row = {"id": key} | ({RATER: rating.rater} if named else {})
            row |= {f"{prefix}_{name}": shown[key].get(name) for name in names}
            yield row | {name: _cell(rating.said.get(name)) for name in fields}
