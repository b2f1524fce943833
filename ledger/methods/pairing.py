"""The units of a jury that compares systems: each juror on each pair of an item's texts, in both orders.

Old runs and their tallies replay through this, and old sheets of people's votes are read by it.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from math import fsum
from typing import Any

from msgspec import Struct

from ledger.contracts.definitions.units import numbered_id
from ledger.contracts.recorded import UNIT_ID, Card
from ledger.contracts.tables.selection import EMPTY
from ledger.errors import SwarmError
from ledger.text.encoding import encode
from ledger.text.escaping import clipped

PLACES = ("first", "second")
"""The fields of a card that name its two systems."""
PLACEHOLDERS = ("pair.first", "pair.second")
TIE = "tie"
TO_THE_FIRST = {"first": 1.0, TIE: 0.5, "second": 0.0}
MOST_SYSTEMS, _NAME_LENGTH = 50, 100


def systems_named(given: Sequence[str]) -> dict[str, str]:
    """From `--pair`: by each system's name, its heading or its folder as typed. A path's name is its last part."""
    typed = [one.strip().rstrip("/\\") for one in (given[0].split(",") if len(given) == 1 else given)]
    last = [posixpath.basename(one) for one in typed]
    names = last if len(set(last)) == len(last) else typed
    if given and not (2 <= len(names) <= MOST_SYSTEMS and len({name.casefold() for name in names}) == len(names)):
        raise SwarmError(f"--pair takes 2 to {MOST_SYSTEMS} different columns or folders, as in: --pair old,new")
    for name in names:
        if name.casefold() in ("id", TIE) or not re.fullmatch(
            rf"[^#\x00-\x1f][^\x00-\x1f]{{0,{_NAME_LENGTH - 1}}}", name
        ):
            raise SwarmError(
                f'--pair cannot take "{clipped(name, 60)}" for a system. A name has 1 to {_NAME_LENGTH} characters, '
                'does not start with #, and is neither "id" nor "tie".'
            )
    return dict(zip(names, typed, strict=True))


def outputs_of(row: Card, systems: Sequence[str]) -> int:
    """Which of the systems have a text in that row: a bit for each, the lowest for the first."""
    return sum(1 << at for at, name in enumerate(systems) if row.get(name, EMPTY) != EMPTY)


def systems_in(outputs: int, systems: Sequence[str]) -> list[str]:
    return [name for at, name in enumerate(systems) if outputs >> at & 1]


def names_any(texts: Iterable[str], systems: Iterable[str]) -> bool:
    """Whether a system's name stands in one of the texts as a word, however that is punctuated."""
    names = "|".join(r"[\W_]*".join(parts) for name in systems if (parts := re.findall(r"[^\W_]+", name)))
    return bool(names and re.search(rf"(?i)(?<![^\W\d_])(?:{names})(?![^\W\d_])", "\n".join(texts)))


def _lot(*parts: str) -> bytes:
    return hashlib.sha256(encode("\0".join(parts))).digest()


def comparisons(
    keys: Sequence[str], systems: Sequence[str], outputs: Sequence[int], jurors: Sequence[Card]
) -> tuple[Card, ...]:
    """A juror sees its unit's id. So the id names no system, and its last number falls to a pair by lot."""
    named = [re.sub(r"[^A-Za-z0-9_]+", "-", key).strip("-_") for key in keys]
    numbered = [numbered_id("item", at, len(keys)) for at in range(1, len(keys) + 1)]
    own, places = [str(juror["id"]) for juror in jurors], [str(at) for at in range(1, len(jurors) + 1)]
    telling = 2 if names_any(own, systems) else names_any(keys, systems)
    for starts, ends in [(named, own), (numbered, own), (numbered, places)][telling:]:
        ids = [f"{start}-{end}" for start in starts for end in ends]
        if all(UNIT_ID.fits(f"{id}-0000") for id in ids) and len({id.lower() for id in ids}) == len(ids):
            break
    orders = {bits: list(permutations(systems_in(bits, systems), 2)) for bits in set(outputs)}
    stems, cards = iter(ids), list[Card]()
    for key, bits in zip(keys, outputs, strict=True):
        dealt = sorted(orders[bits], key=lambda order: _lot(key, *order))
        for juror, stem in zip(jurors, stems, strict=False):
            cards += (
                {**juror, "id": f"{stem}-{at}", "item": key, "juror": juror["id"], "first": first, "second": second}
                for at, (first, second) in enumerate(dealt, 1)
            )
    return tuple(cards)


def orders_by_code(run: str, key: str, systems: Sequence[str]) -> dict[str, tuple[str, str]]:
    """An item's pairs as a sheet shows them to people: each once, and in an order that falls by lot.

    The sheet has the code in place of the two names. No spreadsheet takes it for a number.
    """
    lots = (min((_lot(run, key, *order), order) for order in (pair, pair[::-1])) for pair in combinations(systems, 2))
    return {f"p{lot.hex()[-8:]}": order for lot, order in sorted(lots)}


class PairVerdict(Struct, frozen=True, gc=False):
    item: str
    juror: str
    systems: tuple[str, str]
    """In the order of `--pair`."""
    units: tuple[str, str]
    """The one that saw them in that order, and the one that saw them the other way round."""
    said: tuple[float, float]
    """What each of those gave to the text that it read first."""
    weight: float = 1.0

    def share_of(self, system: str) -> float:
        share = (self.said[0] + 1 - self.said[1]) / 2
        return share if system == self.systems[0] else 1 - share

    def opponent_of(self, system: str) -> str:
        return self.systems[system == self.systems[0]]


def verdicts_in(
    cards: Mapping[str, Card],
    answers: Mapping[str, Mapping[str, Any]],
    name: str,
    systems: Sequence[str],
    weights: Mapping[str, float],
) -> tuple[list[PairVerdict], int]:
    """On that preference, with the number of answers that lack their other order. Each mapping is by unit."""
    place, waiting = {system: at for at, system in enumerate(systems)}, dict[tuple[str, ...], tuple[str, float]]()
    found = []
    for id, answer in answers.items():
        if (said := answer.get(name)) is None:
            continue
        card, own = cards[id], (id, TO_THE_FIRST[said])
        item, juror, first, second = str(card["item"]), str(card["juror"]), str(card["first"]), str(card["second"])
        if (other := waiting.pop((item, juror, second, first), None)) is None:
            waiting[item, juror, first, second] = own
            continue
        pair, (x, y) = (
            ((first, second), (own, other)) if place[first] < place[second] else ((second, first), (other, own))
        )
        found.append(PairVerdict(item, juror, pair, (x[0], y[0]), (x[1], y[1]), weights.get(id, 1.0)))
    return found, len(waiting)


def shares_of_wins(verdicts: Iterable[PairVerdict]) -> list[tuple[str, float, int]]:
    """Each system with its share and its number of items, from the highest share down."""
    given: dict[str, dict[str, list[PairVerdict]]] = {}
    for one in verdicts:
        for system in one.systems:
            given.setdefault(system, {}).setdefault(one.item, []).append(one)
    found = []
    for system, items in given.items():
        weights = [own[0].weight * len({one.systems for one in own}) for own in items.values()]
        shares = (fsum(one.share_of(system) for one in own) / len(own) for own in items.values())
        won = fsum(weight * share for weight, share in zip(weights, shares, strict=True))
        found.append((system, won / fsum(weights), len(items)))
    return sorted(found, key=lambda one: (-one[1], one[0]))
