"""What a seed gives: a panel's cards, the rows drawn from a table, and a jury's units. Old runs replay through this."""

import hashlib
import heapq
import itertools
import math
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ledger.contracts.definitions.profile import Dimension, Profile, Ranges
from ledger.contracts.definitions.units import numbered_id
from ledger.contracts.recorded import UNIT_ID, Card
from ledger.text import js
from ledger.text.encoding import encode

MAX_SEED = 2**31 - 1
_WORDS = 2**32


def _stream(seed: int) -> Iterator[int]:
    for block in itertools.count():
        yield from struct.unpack(">8I", hashlib.sha256(b"%d:%d" % (seed, block)).digest())


def _below(words: Iterator[int], bound: int) -> int:
    limit = _WORDS - _WORDS % bound  # Words past the last whole multiple would favour small results.
    while (word := next(words)) >= limit:
        pass
    return word % bound


def _draw(words: Iterator[int], ranges: Ranges, card: Card) -> None:
    for name, (low, high) in ranges.items():
        if isinstance(low, int) and isinstance(high, int):
            card[name] = low + _below(words, high - low + 1)
        else:
            card[name] = js.rounded(low + next(words) / _WORDS * (high - low), 2)


def quotas(dimension: Dimension, n: int) -> list[int]:
    """How many of n units get each value: the largest remainders round up, and the earlier value wins a tie."""
    exact = [value.share * n for value in dimension.values]
    counts = [math.floor(amount) for amount in exact]
    for index in sorted(range(len(exact)), key=lambda i: counts[i] - exact[i])[: n - sum(counts)]:
        counts[index] += 1
    return counts


def _added(dimension: Dimension, have: Sequence[int], n: int) -> list[int]:
    """How many more units get each value, to reach its quota of n. A quota can fall as n grows, but no card goes."""
    added = [max(0, quota - had) for quota, had in zip(quotas(dimension, n), have, strict=True)]
    while sum(have) + sum(added) > n:
        over = ((have[i] + more - dimension.values[i].share * n, i) for i, more in enumerate(added) if more)
        added[max(over)[1]] -= 1
    return added


def _shuffled(words: Iterator[int], counts: Sequence[int]) -> list[int]:
    column = [index for index, count in enumerate(counts) for _ in range(count)]
    for i in range(len(column) - 1, 0, -1):
        j = _below(words, i + 1)
        column[i], column[j] = column[j], column[i]
    return column


def deal(profile: Profile, prefix: str, n: int, seed: int, steps: Sequence[int] = ()) -> tuple[Card, ...]:
    """With `steps`, it grows or shrinks from the panels of these sizes in turn, and keeps their cards, ids and all.

    New cards are dealt where those at hand are too few, or cannot give the profile's shares.
    """
    sizes, cards, kinds = (*steps, n), list[Card](), list[tuple[int, ...]]()
    panels, kept = dict[int, list[int]](), list[int]()
    for size in sizes:
        if size in panels:
            kept = panels[size]
            continue
        has = set(kept)
        kept, spare = (kept, [at for at in range(len(cards)) if at not in has]) if size > len(kept) else ([], kept)
        if size > len(kept) + len(spare):
            kept = kept + spare
        else:
            by_id = {str(cards[at]["id"]): at for at in spare}
            kept = kept + _picked(profile, kinds, kept, [by_id[id] for id in in_random_order(by_id, seed)], size, seed)
        ids = [numbered_id(prefix, len(cards) + at + 1, sizes[0]) for at in range(size - len(kept))]
        words, added = _stream(seed + len(cards) * (MAX_SEED + 1)), _lacking(profile, kinds, kept, size)
        columns = [_shuffled(words, counts) for counts in added]
        panels[size] = kept = [*kept, *range(len(cards), len(cards) + len(ids))]
        cards += _dealt(profile, ids, columns, words)
        kinds += zip(*columns, strict=True) if columns else [()] * len(ids)
    return tuple(cards[at] for at in kept)


_Kinds = Sequence[tuple[int, ...]]
"""By card, the place of its value in each dimension."""


def _lacking(profile: Profile, kinds: _Kinds, kept: Sequence[int], n: int) -> list[list[int]]:
    counts = (Counter(kinds[at][place] for at in kept) for place in range(len(profile.dimensions)))
    return [
        _added(dimension, [have[value] for value in range(len(dimension.values))], n)
        for dimension, have in zip(profile.dimensions, counts, strict=True)
    ]


def _picked(profile: Profile, kinds: _Kinds, kept: Sequence[int], spare: list[int], n: int, seed: int) -> list[int]:
    """The spare cards that bring those kept to the quotas of n, or none. It takes the first, and swaps as it must."""
    taken, left, words = spare[: n - len(kept)], spare[n - len(kept) :], _stream(seed)
    over = [[-count for count in counts] for counts in _lacking(profile, kinds, kept, n)]
    for at in taken:
        for own, value in zip(over, kinds[at], strict=True):
            own[value] += 1
    off = sum(count * count for own in over for count in own)
    for tried in range(50_000 + 20 * len(spare) if left else 0):
        if not off:
            break
        out, into = _below(words, len(taken)), _below(words, len(left))
        moves = [move for move in zip(over, kinds[taken[out]], kinds[left[into]], strict=True) if move[1] != move[2]]
        change = sum(2 * (own[new] - own[old] + 1) for own, old, new in moves)
        if change < 0 or (change == 0 and tried > 10 * len(spare)):  # An even swap leads out of a dead end.
            taken[out], left[into], off = left[into], taken[out], off + change
            for own, old, new in moves:
                own[old], own[new] = own[old] - 1, own[new] + 1
    return [] if off else sorted(taken)


def _dealt(
    profile: Profile, ids: Sequence[str], values: Sequence[Sequence[int]], words: Iterator[int]
) -> Iterator[Card]:
    columns = [
        (dimension, own, any(value.note for value in dimension.values))
        for dimension, own in zip(profile.dimensions, values, strict=True)
    ]
    for position, id in enumerate(ids):
        card: Card = {"id": id}
        for dimension, column, noted in columns:
            value = dimension.values[column[position]]
            card[dimension.name] = value.value
            if noted:
                card[f"{dimension.name}_note"] = value.note or ""
            _draw(words, value.ranges, card)
        _draw(words, profile.ranges, card)
        for name, pool in profile.pools.items():
            card[name] = pool[_below(words, len(pool))]
        yield card


METHODS = {1: deal}
LATEST = 1


def sample(ids: Sequence[str], n: int, seed: int) -> list[int]:
    """Positions, in the table's order. A row's lot depends on its id alone, so sorting the table changes nothing."""
    lots = ((hashlib.sha256(f"{seed}:{id}".encode()).digest(), at) for at, id in enumerate(ids))
    return sorted(at for _, at in heapq.nsmallest(n, lots))


def in_random_order(ids: Iterable[str], seed: int) -> list[str]:
    """An id's lot depends on it alone, so two ids stand in the same order however many others there are."""
    return sorted(ids, key=lambda id: hashlib.sha256(encode(f"{seed}:turn:{id}")).digest())


def judgements(items: Sequence[str], jurors: Sequence[Card]) -> tuple[Card, ...]:
    """A card for each item and juror. Its id is made of theirs, or of their numbers where those make no id."""
    named = [re.sub(r"[^A-Za-z0-9_]+", "-", key).strip("-_") for key in items]
    numbered = [numbered_id("item", at, len(items)) for at in range(1, len(items) + 1)]
    own = [str(juror["id"]) for juror in jurors]
    places = [str(at) for at in range(1, len(jurors) + 1)]
    for starts, ends in ((named, own), (numbered, own), (numbered, places)):
        ids = [f"{start}-{end}" for start in starts for end in ends]
        if all(map(UNIT_ID.fits, ids)) and len({id.lower() for id in ids}) == len(ids):
            break
    pairs = ((key, juror) for key in items for juror in jurors)
    return tuple(
        {**juror, "id": id, "item": key, "juror": juror["id"]} for id, (key, juror) in zip(ids, pairs, strict=True)
    )
