"""Whether many texts are one text repeated."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

MOST_TEXTS = 200
ALIKE = 0.6
"""The share of their words that two texts have in common, from which on they are the same text."""

# Scripts with no spaces count by character. Numbers are left out: a stock phrase often quotes the unit's own age.
_WORD = r"[^\W\d_]+"
_UNSPACED = "[\u3040-\u30ff\u4e00-\u9fff]"
_UNSPACED_LETTERS = "[\u0e00-\u0eff]"
"""Thai and Lao are alphabets, and any two sentences share most letters: they count by runs of three."""


def spread_sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: math.ceil(len(items) / MOST_TEXTS) or 1]


def _words(text: str) -> frozenset[str]:
    spaced, runs = text, []
    if not text.isascii():
        runs = re.findall(f"(?=({_UNSPACED_LETTERS}{{3}}))", text)
        spaced = re.sub(_UNSPACED, r" \g<0> ", re.sub(_UNSPACED_LETTERS, " ", text))
    return frozenset(re.findall(_WORD, spaced.casefold()) + runs or [text])


def sameness(texts: Sequence[str]) -> float:
    """The share of texts that repeat an earlier one's words, or that are close to the words that most use."""
    bags = [_words(text) for text in spread_sample(texts)]
    usual = {word for word, users in Counter(word for bag in bags for word in bag).items() if 2 * users > len(bags)}
    close = sum(len(bag & usual) >= ALIKE * len(bag | usual) for bag in bags)
    return max(close, len(bags) - len(set(bags))) / len(bags)
