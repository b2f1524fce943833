"""The runs of words by which a part of a text is known where somebody quotes it."""

import re
import unicodedata
from collections.abc import Iterator

LEAST_WORDS = 5
LEAST_BYTES = 20
"""Fewer words, or fewer letters, recur by chance."""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""In Thai, Lao, Burmese, Khmer, Japanese and Chinese, each letter counts as a word."""
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ESCAPE = re.compile(r"(?<!\\)\\+(?:u([0-9a-fA-F]{4})|[nrt])")


def phrases(text: str) -> Iterator[str]:
    """The shortest telling run from each word on. Case, punctuation and JSON's escapes do not matter."""
    plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    words = _WORD.findall(unicodedata.normalize("NFKC", plain).casefold())
    sizes = [len(word.encode()) for word in words]
    for start in range(len(words) - LEAST_WORDS + 1):
        end, size = start + LEAST_WORDS, sum(sizes[start : start + LEAST_WORDS])
        while size < LEAST_BYTES and end < len(words):
            end, size = end + 1, size + sizes[end]
        if size >= LEAST_BYTES:
            yield " ".join(words[start:end])
