"""Tell that two texts differ in only a few words, from a sketch of each that holds no word.

Each word flips one of 512 bits, so the bits in which two sketches differ number at most the words in which the texts
do. Every bit stands for a 512th of all the words there are, and for none of their order.

A text has parts, such as a pitch and each question. For each, the sketch adds its length and a digest of the rest.
So a part that alone differs is judged by its own length, and what the texts share buys it no allowance.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ledger.text.encoding import digest

_BITS = 512
"""With fewer, two words of a short text too often flip the same one, and it seems nearer than it is."""
_MOST_APART = 10
"""Words added and removed. One that is replaced counts twice."""
_MOST_APART_IN_SEVERAL = 6
"""The same, where more than one part differs."""
_LONG = 30
"""A part's length is told up to this many words."""
SKETCH = r"\A[0-9a-f]{128}( [0-9a-f]{8})*\Z"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""In scripts with no spaces, each character counts as a word."""
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"


def _words(text: str) -> list[str]:
    """The full pattern is slow to compile, and most scripts do not need it."""
    text = unicodedata.normalize("NFKC", text).lower()
    ranges = list(zip(_UNSPACED[::3], _UNSPACED[2::3], strict=True))
    is_unspaced = any(first <= letter <= last for letter in set(text) for first, last in ranges)
    return re.findall(_WORD if is_unspaced else r"\w+", text)


def sketch(parts: Iterable[str], frame: str) -> str:
    """Only sketches with the same `frame`, a digest, can be alike."""
    split = [sorted(_words(part)) for part in parts]
    bits = int(frame, 16)
    for word, times in Counter(word for words in split for word in words).items():
        start = int(digest(f"{frame} {word}".encode())[:8], 16)
        for repeat in range(times % (2 * _BITS)):  # An odd step reaches every bit, so a word said twice is not undone.
            bits ^= 1 << (start + repeat * (start >> 16 | 1)) % _BITS
    each = [(int(digest(" ".join(words).encode()), 16), min(len(words), _LONG)) for words in split]
    whole = sum(own for own, _ in each)
    marks = (f"{digest(f'{frame} {whole - own}'.encode())[:6]}{length:02x}" for own, length in each)
    return " ".join([f"{bits:0128x}", *sorted(marks)])


def are_alike(one: str, other: str) -> bool:
    """Where one part differs, under a third of the words of its two wordings may."""
    if (apart := (int(one[:128], 16) ^ int(other[:128], 16)).bit_count()) > _MOST_APART:
        return False
    ours, theirs = ({mark[:6]: int(mark[6:], 16) for mark in text.split()[1:]} for text in (one, other))
    if lengths := [ours[rest] + theirs[rest] for rest in ours.keys() & theirs.keys()]:
        return 3 * apart < max(lengths)
    return apart <= _MOST_APART_IN_SEVERAL
