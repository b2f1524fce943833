"""Tell whether bytes hold a text that a person typed, however a file or an agent spelled it."""

import html
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain

from ledger.text.encoding import encode, text_of

_JSON_ESCAPE = re.compile(r'(?<!\\)\\+(?:u([0-9a-fA-F]{4})|([nrt])|(["/]))?')
"""With any number of backslashes, since a transcript is JSON that holds JSON."""
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "cp950", "gbk")
"""Those in which a spreadsheet saves CSV. A ledger keeps such a file as it came."""


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " " if found[2] else found[3] or "\\"


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _can_write(page: str, text: str) -> bool:
    return text.encode(page, "ignore").decode(page) == text


class Sought:
    """Case, runs of white space, the composition of accents, and the escapes of JSON, HTML and CSV do not matter."""

    def __init__(self, texts: Iterable[str]) -> None:
        folded = set(map(_folded, texts))
        self._texts = {form for text in folded for form in (text, text.replace("\\", "\\\\"), text.replace('"', '""'))}
        self._pages = [
            page for page in _CODE_PAGES if any(not t.isascii() and _can_write(page, t) for t in self._texts)
        ]

    def found_in(self, data: bytes) -> bool:
        text = text_of(data).replace("\0", "")
        plain = html.unescape(encode(_JSON_ESCAPE.sub(_unescaped, text)).decode("utf-8"))
        legacy = (data.decode(page, "replace") for page in self._pages if "\ufffd" in text)
        return any(wanted in form for form in map(_folded, chain({text, plain}, legacy)) for wanted in self._texts)
