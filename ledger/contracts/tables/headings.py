"""A column's names, and which column a name means. A heading is matched whole, in any script."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from ledger.contracts.shape import COLUMN, NAME


class Heading(Struct, frozen=True):
    at: int
    text: str
    """As a message shows it, and as `--id` and `--column` take it."""
    names: tuple[str, ...]
    """All that name it, such as `Q1` and the question's wording."""
    question: tuple[str, ...] = ()
    """The names of the multi-select or the grid that it is a part of."""
    option: str = ""
    """Which part it is."""


def _folded(text: str) -> str:
    """Case, spacing, the kind of quote and a closing sign make no other heading. Any other sign may."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(str.maketrans("‘’“”–—", "''\"\"--"))
    return " ".join(text.split()).rstrip(" ?:.*。")


def column_name(heading: str) -> str:
    """As a placeholder names it: `Größe (cm)` is `größe_cm`."""
    text = unicodedata.normalize("NFKC", heading).lower()
    return "_".join("".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split())


def unaccented_name(heading: str) -> str:
    """Only Latin letters lose their marks: in other scripts a mark makes another word."""
    parted = unicodedata.normalize("NFD", column_name(heading).casefold())
    return unicodedata.normalize("NFC", re.sub("(?<=[a-z])[\u0300-\u036f]+", "", parted))


def card_name(heading: str) -> str:
    """`Durée (min)` is `duree_min`, and `Größe` is `größe`. Empty where it does not start with a letter."""
    name = column_name(heading)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    name = heading.lower() if NAME.fits(heading.lower()) else plain if plain.isascii() else name
    return name if COLUMN.fits(name) else ""


_WAYS: tuple[Callable[[str], str], ...] = (
    str,
    *map(lru_cache(maxsize=1 << 15), (_folded, column_name, unaccented_name)),
)
_LONGEST = 5000


def _ways(name: str) -> Sequence[Callable[[str], str]]:
    """Only a placeholder's name, which cannot hold signs, matches a heading without its signs."""
    return _WAYS if COLUMN.fits(name) else _WAYS[:2]


def named(name: str, columns: Sequence[Heading], names: Callable[[Heading], Iterable[str]]) -> list[Heading]:
    """Those that match most closely, so that `id` is not `ID` where a table has both."""
    for way in _ways(name := name.strip()):
        if (key := way(name)) and (found := [c for c in columns if key in (way(n[:_LONGEST]) for n in names(c))]):
            return found
    return []


def matches(names: Iterable[str], cells: Sequence[str]) -> int:
    """How many of `names` a row has, as a heading or as the question in one."""
    texts = {part for cell in cells if len(cell) <= _LONGEST for part in (cell, cell.partition(" [")[0])}
    keys = {way: set(map(way, texts)) - {""} for way in _WAYS[1::2]}
    return sum(any(way(name) in keys[way] for way in _ways(name)[1::2]) for name in names)
