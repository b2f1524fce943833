"""Search bytes for the traces of an erased text, or for a text that a person typed, however either is escaped."""

import hashlib
import html
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ledger.text.encoding import caseless, encode, text_of
from ledger.text.secrets import findings

SHORTEST_TEXT = 6
SHORTEST_LINE = 24
"""Shorter ones recur by chance."""
MOST_PASSAGES = 40
"""Of one set of texts: the longest."""
_MOST_PASSES = 200
"""With more passages than this, a first pass picks those whose inner word is there at all."""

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


def _lines(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        lines = [line.strip() for line in text.strip().splitlines()]
        yield from (line for line in lines if len(line) >= (SHORTEST_LINE if lines[1:] else SHORTEST_TEXT))


def _forms(text: str) -> set[bytes]:
    in_json = json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
    in_html = html.escape(text), html.escape(text).replace("&#x27;", "&#39;").replace("&quot;", "&#34;")
    return set(map(_bytes, (text, text.replace('"', '""'), *in_json, *in_html)))


class Print(NamedTuple):
    """A digest of a trace: enough to recognise it, and not enough to read it."""

    kind: Literal["file", "word", "given", "said"]
    """The last two are passages: of an input, or of what a model wrote."""
    digest: str
    passage: str = ""
    """The same for each form in which one passage may be written."""
    start: str = ""
    """The first two bytes of that form, in hex."""
    size: int = 0


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


class Traces:
    """The passages, telling words and files by which erased texts would be recognised elsewhere."""

    def __init__(
        self,
        texts: Iterable[str] = (),
        words_of: Iterable[str] = (),
        files: Iterable[bytes] = (),
        said: Iterable[str] = (),
    ) -> None:
        """Of `words_of`, only addresses and keys are looked for. `files`, such as images, are looked for whole.

        `said` are texts that a model wrote, which others may have written too.
        """
        texts, said = list(texts), list(said)
        self._files = {_digest(file) for file in files if file.strip()}
        self._words = {_digest(word) for text in (*texts, *said, *words_of) for word in _telling_words(text)}
        self._passages: dict[bytes, dict[bytes, Print]] = {}
        """By their longest word between two spaces, if any; then by form."""
        self._recalled: dict[tuple[str, int], dict[str, Print]] = {}
        """Those of which only the print is left: by start and size, then by digest."""
        self._forgotten: set[str] = set()
        given = set(_lines(texts))
        for text in sorted({*given, *_lines(said)}, key=lambda text: (-len(text), text))[:MOST_PASSAGES]:
            for form in _forms(text):
                about = _digest(form), _digest(_bytes(text)), form[:2].hex(), len(form)
                forms = self._passages.setdefault(max(form.split(b" ")[1:-1], key=len, default=b""), {})
                forms[form] = Print("given" if text in given else "said", *about)

    def update(self, other: "Traces") -> None:
        self._files |= other._files
        self._words |= other._words
        for word, forms in other._passages.items():
            self._passages.setdefault(word, {}).update(forms)

    def prints(self) -> set[Print]:
        passages = (one for forms in self._passages.values() for one in forms.values())
        return {*(Print("file", one) for one in self._files), *(Print("word", one) for one in self._words), *passages}

    def recall(self, prints: Iterable[Print]) -> None:
        """Look for these too, though their texts are gone."""
        for one in prints:
            if one.passage:
                self._recalled.setdefault((one.start, one.size), {})[one.digest] = one
            else:
                (self._files if one.kind == "file" else self._words).add(one.digest)

    def forget(self, passages: Iterable[str] = (), words_of: Iterable[str] = ()) -> None:
        """Stop looking for what turns out to be nobody's own, such as a stock phrase or the id of a commit."""
        self._words -= set(map(_digest, _words(_bytes("\n".join(words_of)))))
        self._forgotten.update(passages)

    def passages_in(self, data: bytes) -> Iterator[tuple[Print, bool]]:
        """The passages found, each with whether it stands alone between quotes, as a whole string of JSON does."""
        words = self._passages.keys()
        words_there = words if len(words) < _MOST_PASSES else words & {b"", *data.split(b" ")}
        found = {form: one for word in words_there for form, one in self._passages[word].items() if form in data}
        for (start, size), prints in self._recalled.items():
            places = (place.start() for place in re.finditer(b"(?=%s)" % re.escape(bytes.fromhex(start)), data))
            found |= {form: prints[name] for at in places if (name := _digest(form := data[at : at + size])) in prints}
        return ((one, b'"%s"' % form in data) for form, one in found.items() if one.passage not in self._forgotten)

    def prints_in(self, data: bytes) -> set[Print]:
        plain = data.replace(b"\0", b"")  # Which makes most of UTF-16 readable.
        files = self._files and self._files & {_digest(data)}
        words = self._words and self._words.intersection(map(_digest, _words(plain)))
        passages = (one for one, _ in self.passages_in(plain))
        return {*(Print("file", one) for one in files), *(Print("word", one) for one in words), *passages}

    def found_in(self, data: bytes) -> bool:
        return bool(self.prints_in(data))

    def said(self, prints: set[Print]) -> list[str]:
        """The passages that a model wrote, of those with these prints, in the form that each print is of."""
        forms = (each for forms in self._passages.values() for each in forms.items()) if prints else ()
        return [form.decode() for form, one in forms if one.kind == "said" and one in prints]


_JSON_ESCAPE = re.compile(r'(?<!\\)\\+(?:u([0-9a-fA-F]{4})|([nrt])|(["/]))?')
"""With any number of backslashes, since a transcript is JSON that holds JSON."""
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "cp950", "gbk")
"""Those in which a spreadsheet saves CSV. A ledger keeps such a file as it came."""


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " " if found[2] else found[3] or "\\"


def _can_write(page: str, text: str) -> bool:
    return text.encode(page, "ignore").decode(page) == text


class SearchText:
    """Texts to look for. Case, white space, composed accents, and JSON, HTML and CSV escapes do not matter."""

    def __init__(self, texts: Iterable[str]) -> None:
        folded = set(map(caseless, texts))
        self._texts = {form for text in folded for form in (text, text.replace("\\", "\\\\"), text.replace('"', '""'))}
        self._longest_words = {max(text.split(" "), key=len) for text in self._texts}
        self._pages = [
            page for page in _CODE_PAGES if any(not t.isascii() and _can_write(page, t) for t in self._texts)
        ]

    def found_in(self, data: bytes) -> bool:
        text = (data.decode() if data.isascii() and b"\0" not in data else text_of(data)).replace("\0", "")
        if self._is_in(text):
            return True
        may_be_escaped = "\\" in text or "&" in text
        if may_be_escaped and self._is_in(html.unescape(encode(_JSON_ESCAPE.sub(_unescaped, text)).decode("utf-8"))):
            return True
        return "\ufffd" in text and any(self._is_in(data.decode(page, "replace")) for page in self._pages)

    def _is_in(self, text: str) -> bool:
        """Evening out the white space is slow, so a word of each text is looked for first."""
        has_word = any(map(unicodedata.normalize("NFKC", text).casefold().__contains__, self._longest_words))
        return has_word and any(map(caseless(text).__contains__, self._texts))
