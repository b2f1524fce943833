"""Tell whether bytes hold a text that a person typed, however a file or an agent spelled it."""

import html
import re
import unicodedata
from collections.abc import Iterable

from ledger.text.encoding import encode, text_of

_JSON_ESCAPE = re.compile(r'(?<!\\)\\+(?:u([0-9a-fA-F]{4})|([nrt])|(["/]))?')
"""With any number of backslashes, since a transcript is JSON that holds JSON."""


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " " if found[2] else found[3] or "\\"


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Sought:
    """Case, runs of white space, the composition of accents, and the escapes of JSON and HTML make no difference."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = {form for text in texts for form in (_folded(text), _folded(text).replace("\\", "\\\\"))}

    def found_in(self, data: bytes) -> bool:
        text = text_of(data).replace("\0", "")
        plain = html.unescape(encode(_JSON_ESCAPE.sub(_unescaped, text)).decode("utf-8"))
        return any(wanted in form for form in map(_folded, {text, plain}) for wanted in self._texts)
