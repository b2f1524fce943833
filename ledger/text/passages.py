"""Whether a passage stands in a text, apart from white space and the style of quotation marks.

Both are cut into words and signs, so "safe" does not stand in "unsafe", nor "5%" in "2.5%" or "-5%", nor "stop" in
"non-stop". Replay repeats this, and `methods/checks/swarm-validate.cjs` states it for Node: the characters are listed,
whatever the version of Unicode.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import islice

_MARKS = dict.fromkeys(map(ord, '"`«´»ʼ‘’‚‛“”„‟‹›「」『』〝〞〟＂＇'), "'")
_SPACE = r"\t-\r \x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
_LETTER = (
    r"0-9A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u037d\u0386-\u0588\u05d0-\u05ea\u0620-\u0669\u066e-\u06d3\u0900-\u0963"
    r"\u0966-\u0dff\u1e00-\u1fff"
)
"""Of the scripts that put spaces between their words. In the others, each character stands for itself."""
_OF_A_NUMBER = (
    rf"(?<![{_LETTER}])[-\u2013\u2212][$£€]?(?=\.?[0-9])|(?<![{_LETTER}.])\.(?=[0-9])|(?<=[0-9])[.,](?=[0-9])"
)
_OF_A_WORD = (
    rf"(?<=[{_LETTER}])[-\xad\u2010\u2011]{gap}(?=[{_LETTER}])|(?<=[nN])'(?=[tT](?![{_LETTER}]))"
    for gap in (rf"(?:[ \t]*[\n-\r][{_SPACE}]*)?", f"[{_SPACE}]*")
)
_PIECES = tuple(rf"(?:[{_LETTER}]+|{_OF_A_NUMBER}|{joins})+|[^{_SPACE}]" for joins in _OF_A_WORD)
"""A hyphen before a space is a dash, or it ended a line that was copied as one. Either reading will do."""
_BREAK = rf"(?<=[^ ])(?:\xad|([-\u2010\u2011]))[{_SPACE}]*"
"""Where a line may end within a word. A soft hyphen is not seen, so it need not be copied."""


def _spelled(text: str, piece: str) -> str:
    """With one space around each word and each sign."""
    pieces = " ".join(re.findall(piece, text.translate(_MARKS)))
    return unicodedata.normalize("NFC", re.sub(_BREAK, r"\1", f" {pieces} "))


_spelled_once = lru_cache(maxsize=32)(_spelled)


def has_words(passage: str) -> bool:
    return any(map(str.isalnum, passage.translate(_MARKS)))


def stands_in(passage: str, text: str) -> bool:
    return any(_spelled(passage, piece) in _spelled_once(text, piece) for piece in _PIECES)


def place_of(passage: str, text: str) -> tuple[int, int] | None:
    """Where it first starts and ends in the text."""
    for piece in _PIECES:
        sought, whole = _spelled(passage, piece), _spelled_once(text, piece)
        if (at := whole.find(sought)) >= 0 and sought.strip():
            first = whole.count(" ", 0, at)
            pieces = list(islice(re.finditer(piece, text.translate(_MARKS)), first, first + sought.count(" ") - 1))
            return pieces[0].start(), pieces[-1].end()
    return None
