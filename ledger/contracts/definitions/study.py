"""A study's design as people write it: what is varied, over which values, and how often each variant is asked."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ledger.contracts.limits import FACTOR_VALUE_LENGTH, FACTOR_VALUES, MOST_CELLS, MOST_FACTORS, REPEATS
from ledger.contracts.recorded import CONTEXT_NAME
from ledger.errors import SwarmError
from ledger.text import js

MODEL = "model"
"""The factor that varies the model."""

Vary = Mapping[str, Sequence[str]]
Value = object

_PRICE = r"(?:^|[_-])(?:price|pricing|cost|fee|fare|prix|preis|precio|prezzo|preco|prijs|pris)s?(?:$|[_\d-])"
_FREE = ("free", "gratis", "gratuit", "kostenlos")
_AMOUNT = r"((?:[A-Z]{0,2}[$€£¥₹]|[A-Z]{3} )?) ?(-?[0-9](?:[0-9.,]{0,30}[0-9])?) ?([^0-9]{0,30})"
_THOUSANDS = r"-?[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+(?:{1}[0-9]{{1,2}})?"


def variant_label(values: Mapping[str, str]) -> str:
    """As it is typed."""
    return ", ".join(f"{name}={value}" for name, value in values.items())


def is_price(name: str) -> bool:
    """By the factor's name alone: an amount of money may as well be a discount or an income."""
    return bool(re.search(_PRICE, name))


def _number(digits: str, unit: str) -> float | None:
    """None for `4,990` or `4.990 €`, which are thousands in some countries and decimals in others."""
    marks, by_comma = len(re.findall("[.,]", digits)), re.search("[$£¥₹]|USD|GBP", unit)
    if re.fullmatch(_THOUSANDS.format(",", r"\."), digits):
        return float(digits.replace(",", "")) if marks > 1 or by_comma else None
    if re.fullmatch(_THOUSANDS.format(r"\.", ","), digits) and (marks > 1 or re.search("(?i)€|eur", unit)):
        return float(digits.replace(".", "").replace(",", ".")) if marks > 1 else None
    return float(digits.replace(",", ".")) if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?", digits) else None


def amounts_in(values: Sequence[str]) -> list[float] | None:
    """The values as numbers, if they are distinct amounts of one thing. `free` is 0 of anything."""
    found, units = [], set()
    for value in values:
        match = re.fullmatch(_AMOUNT, "0" if value.lower() in _FREE else value)
        if not match or (number := _number(match[2], match[1] + match[3])) is None:
            return None
        found.append(number)
        units |= {(match[1], match[3].removesuffix("s"))} if number else set()
    return found if len(set(found)) == len(found) and len(units) <= 1 else None


def cut_at_commas(typed: str, row: Sequence[str]) -> list[str] | None:
    """The amounts that were likely meant by `4,50,7,90`: out of order as they were split, and rising when joined."""
    split = [float(digits) for value in row if (digits := re.sub("[^0-9]", "", value))]
    if len(split) < len(row) or split in (sorted(split), sorted(split, reverse=True)) or re.search('[".]', typed):
        return None
    for tail in ("[0-9]{2}", "49|50|9[0-9]|[0-9]{3}"):
        joined = [one.strip() for one in re.findall(rf"[^,]*[0-9],(?:{tail})(?![0-9])[^,]*|[^,]+", typed)]
        meant = amounts_in([re.sub(",(?=[0-9]{3})", "", one) for one in joined]) or []
        enough = 2 * len(joined) == len(row) if tail == "[0-9]{2}" else len(joined) < len(row)
        if enough and len(meant) > 1 and meant == sorted(meant):
            return joined
    return None


def as_typed(vary: Mapping[str, Iterable[Value]]) -> dict[str, tuple[str, ...]]:
    """The values that Python or JSON gives, as the texts that the command line would give."""
    for name, values in vary.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise SwarmError(f'vary takes a list of values for each name, such as {{"{name}": [4, 7]}}.')
    return {name: tuple(map(_text, values)) for name, values in vary.items()}


def _text(value: Value) -> str:
    return js.as_text(value) if isinstance(value, int | float) else str(value)


def parse_vary(typed: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Each `--vary NAME=A,B`. The values are one line of CSV, so one that holds a comma goes in double quotes."""
    import csv  # Every verb loads this file, and few come here.

    vary: dict[str, tuple[str, ...]] = {}
    for pair in typed:
        name, _, values = (part.strip() for part in pair.partition("="))
        if not name or not values:
            raise SwarmError(f"--vary is written NAME=A,B, such as price=4,7,10: {pair}")
        if name in vary:
            raise SwarmError(f'"{name}" is varied twice. Give all of its values in one --vary {name}=A,B.')
        try:
            [row] = csv.reader([values], skipinitialspace=True, strict=True)
        except csv.Error:
            raise SwarmError(
                f'--vary {name} cannot be split into values. Write them on one line, and one with a comma as "a, b".'
            ) from None
        if is_price(name) and (meant := cut_at_commas(values, row)):
            quoted = ",".join(f'"{one}"' for one in meant)
            raise SwarmError(
                f"--vary {name}={values} would be {len(row)} prices. For {len(meant)}, write --vary '{name}={quoted}'. "
                f"For {len(row)}, write them in rising order."
            )
        vary[name] = tuple(value.strip() for value in row)
    return vary


def cells_in(vary: Vary, repeats: int) -> int:
    return math.prod(map(len, vary.values())) * repeats


def _factor_problems(name: str, values: Sequence[str]) -> Iterator[str]:
    if not CONTEXT_NAME.fits(name):
        yield f'--vary takes {CONTEXT_NAME.rule}; "{name[:80]}" is not one.'
    elif not FACTOR_VALUES.least <= len(values) <= FACTOR_VALUES.most:
        yield f"--vary {name} takes {FACTOR_VALUES.least} to {FACTOR_VALUES.most} values, and has {len(values)}."
    elif any(not value.strip() or "\0" in value for value in values):
        yield f"--vary {name} has an empty value. Look for a comma too many."
    elif any(js.length(value) > FACTOR_VALUE_LENGTH for value in values):
        yield f"A value of --vary {name} is over {FACTOR_VALUE_LENGTH} characters. Put long texts in context files."
    elif twice := [value for value, times in Counter(values).items() if times > 1]:
        yield f'--vary {name} has "{twice[0]}" twice. To ask a variant again, use --repeat.'


def design_problems(vary: Vary, repeats: int) -> list[str]:
    if len(vary) > MOST_FACTORS:
        return [f"A study varies at most {MOST_FACTORS} things, and this one varies {len(vary)}."]
    problems = [problem for name, values in vary.items() for problem in _factor_problems(name, values)]
    if not (type(repeats) is int and REPEATS.least <= repeats <= REPEATS.most):
        problems.append(f"--repeat must be an integer from {REPEATS.least} to {REPEATS.most}.")
    if not problems and (cells := cells_in(vary, repeats)) > MOST_CELLS:
        problems.append(
            f"A study has at most {MOST_CELLS} cells, one for each variant and repeat, and this one has {cells}. "
            "Vary fewer values, or repeat less."
        )
    return problems
