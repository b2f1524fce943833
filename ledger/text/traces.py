"""Tell whether bytes repeat a part of some texts, as they are or as JSON and HTML escape them."""

import html
import json
import re
from collections.abc import Iterable

from ledger.text.secrets import findings

SHORTEST_TEXT = 6
SHORTEST_LINE = 24
"""Shorter ones recur by chance."""
MOST_PASSAGES = 40
"""Each costs a pass over all that is searched. Words cost one pass together."""

_WORD = re.compile(rb"[\w@.+-]{8,}")
_ESCAPE = re.compile(rb"\\[nrt]")


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _words(data: bytes) -> set[bytes]:
    return {word.strip(b".+-") for word in _WORD.findall(_ESCAPE.sub(b" ", data))}


def _telling_words(text: str) -> set[bytes]:
    """Addresses, and what may be a key: letters with digits, if long or on a line that looks as if it held a secret."""
    lines = text.split("\n")
    suspect = _words(_bytes("\n".join(lines[number - 1] for number in findings(text))))
    return {
        word
        for word in _words(_bytes(text))
        if re.search(rb"\w@[\w-]+\.\w", word)
        or ((len(word) >= 20 or word in suspect) and re.search(rb"[0-9]", word) and re.search(rb"[A-Za-z]", word))
    }


class Traces:
    def __init__(self, texts: Iterable[str], words_of: Iterable[str] = (), files: Iterable[bytes] = ()) -> None:
        """Of `words_of`, only addresses and keys are looked for. `files`, such as images, are looked for whole."""
        self._files = {file for file in files if file.strip()}
        self._words: set[bytes] = set()
        passages: set[str] = set()
        for text in texts:
            lines = [line.strip() for line in text.strip().splitlines()]
            passages.update(line for line in lines if len(line) >= (SHORTEST_LINE if lines[1:] else SHORTEST_TEXT))
            self._words |= _telling_words(text)
        for text in words_of:
            self._words |= _telling_words(text)
        self._passages = {
            _bytes(form)
            for text in sorted(passages, key=lambda text: (-len(text), text))[:MOST_PASSAGES]
            for form in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], html.escape(text))
        }

    def update(self, other: "Traces") -> None:
        self._files |= other._files
        self._words |= other._words
        self._passages |= other._passages

    def found_in(self, data: bytes) -> bool:
        if data in self._files:
            return True
        data = data.replace(b"\0", b"")  # Which makes most of UTF-16 readable.
        if any(passage in data for passage in self._passages):
            return True
        return self.word_in(data)

    @property
    def has_words(self) -> bool:
        return bool(self._words)

    def word_in(self, data: bytes) -> bool:
        """An address or a key. Unlike a passage, it is no stock phrase that others say too."""
        return self.has_words and not self._words.isdisjoint(_words(data.replace(b"\0", b"")))
