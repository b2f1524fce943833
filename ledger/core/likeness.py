"""Tell that two texts differ in only a few words, from a sketch of each that holds no word.

Each word flips one of 128 bits, so the bits in which two sketches differ number at most the words in which the texts
do. Every bit stands for a 128th of all the words there are, and for none of their order.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ledger.text.encoding import digest

_BITS = 128
_MOST_APART = 10
"""Words added and removed. One that is replaced counts twice."""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""In scripts with no spaces, each character counts as a word."""
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"


def sketch(texts: Iterable[str], frame: str) -> str:
    """Only sketches with the same `frame`, a digest, can be alike. Two digits follow: how far another may lie."""
    words = Counter(word for text in texts for word in re.findall(_WORD, unicodedata.normalize("NFKC", text).lower()))
    bits = int(frame[: _BITS // 4], 16)
    for word, times in words.items():
        start = int(digest(f"{frame} {word}".encode())[:8], 16)
        for repeat in range(times % (2 * _BITS)):  # An odd step reaches every bit, so a word said twice is not undone.
            bits ^= 1 << (start + repeat * (start >> 8 | 1)) % _BITS
    return f"{bits:032x}{min(_MOST_APART, max(2, words.total() // 3)):02x}"


def are_alike(one: str, other: str) -> bool:
    apart = (int(one[:-2], 16) ^ int(other[:-2], 16)).bit_count()
    return apart <= min(int(one[-2:], 16), int(other[-2:], 16), _MOST_APART)
