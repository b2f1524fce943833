"""The variants of a study that real people see: who is dealt which, and which one a cell of their table names."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from ledger.contracts.tables.columns import readings, yes_or_no
from ledger.text.encoding import caseless

_AMOUNT = re.compile(r"([^\w.,-]*)(-?[\d.,]*\d(?:[ '’]\d{3})*(?:[.,]\d+)?)([\W]*)")


def _lot(*words: object) -> bytes:
    return hashlib.sha256(" ".join(map(str, words)).encode()).digest()


def shuffled(run: str, keys: Iterable[str]) -> list[str]:
    """In a random order that follows from the run's id, so that nobody can draw again."""
    return sorted(keys, key=lambda key: _lot(run, key))


def _turns(run: str, variants: int, people: int) -> Iterator[int]:
    for start in range(0, people, variants):
        yield from (at for _, at in sorted((_lot(run, "variant", start, at), at) for at in range(variants)))


def deal(run: str, keys: Iterable[str], variants: int) -> dict[str, int]:
    """Each key in the order of the draw, with its variant's place. Every variant comes once before any comes again."""
    order = shuffled(run, keys)
    return dict(zip(order, _turns(run, variants, len(order)), strict=False))


METHODS = {1: deal}
LATEST = 1


def _same_amount(value: str, cell: str) -> bool:
    """A spreadsheet drops or adds zeros, a currency's sign and separators, and holds 10% as 0.1."""
    if not ((a := _AMOUNT.fullmatch(value)) and (b := _AMOUNT.fullmatch(cell))):
        return False
    signs = [(found[1] + found[3]).replace(" ", "") for found in (a, b)]
    if all(signs) and signs[0] != signs[1]:
        return False
    typed, saved = (set(readings(found[2]).values()) for found in (a, b))
    if signs == ["%", ""]:
        typed |= {round(number / 100, 12) for number in typed}
    return not typed.isdisjoint(saved)


def _same_word(value: str, cell: str) -> bool:
    """A spreadsheet writes true and false in its own language."""
    return value in ("true", "false") and yes_or_no(cell) is yes_or_no(value)


def _same_file(value: str, cell: str) -> bool:
    name = re.split(r"[/\\]", value)[-1]
    stem, dot, ending = name.rpartition(".")
    return bool(dot) and ending[:1].isalpha() and cell.replace("\\", "/") in (value, name, stem)


def value_meant(values: Sequence[str], cell: str) -> str | None:
    """The one of a factor's values that a cell names, as a person or a spreadsheet wrote it. None if not just one."""
    if cell in values:
        return cell
    text = caseless(re.sub(r"""^(?:'|="(.*)"$)""", r"\1", cell.strip()))
    tests: tuple[Callable[[str, str], bool], ...] = (str.__eq__, _same_amount, _same_word, _same_file)
    for same in tests if text else ():
        if found := [value for value in values if same(caseless(value), text)]:
            return None if found[1:] else found[0]
    return None
