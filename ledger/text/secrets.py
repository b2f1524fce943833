"""Notice what looks like a secret in a text. What was found is never repeated."""

import re
from collections.abc import Iterator

from msgspec import Struct


class _Shape(Struct, frozen=True):
    """Long texts are scanned often, and a search is quick only when it begins with fixed text."""

    what: str
    starts: tuple[str, ...]
    rest: str
    starts_word: bool = False
    any_case: bool = False


_PRIVATE_KEY = "a private key"
_API_KEY = "an API key"
_STARTS = (
    *("sk-", "sk_live_", "rk_live_", "gsk_", "github_pat_", "glpat-", "xai-", "AIza", "pypi-"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "xoxa-", "xoxb-", "xoxp-"),
)
_KEY = r"(?=[\w-]{0,99}[0-9A-Z])[\w-]{20}"
# Prose puts words after a label too ("token: single-use"), so a value needs a letter and a digit.
_VALUE = r"(?![$<{%\[]|https?:)(?=[^\s\"']{0,99}[0-9])(?=[^\s\"']{0,99}[a-z])[^\s\"'(]{8,200}(?![^\s\"'])"
_ASSIGNED = r"[\"'*`]{0,2} {0,9}[=:][*]{0,2} {0,9}[\"'`]?" + _VALUE
_KEY_LABELS = "|".join(
    f"(?<={word}key)|(?<={word}[_ -]key)" for word in ("api", "access", "secret", "private", "account")
)
_SHAPES = (
    _Shape(_PRIVATE_KEY, ("-----BEGIN ",), r"[A-Z ]{0,30}PRIVATE KEY"),
    _Shape(_API_KEY, _STARTS, _KEY, starts_word=True),
    _Shape(_API_KEY, ("hf_", "npm_"), r"[A-Za-z0-9]{30}", starts_word=True),
    _Shape(_API_KEY, ("AKIA", "ASIA"), r"[0-9A-Z]{16}", starts_word=True),
    _Shape("an access token", ("eyJ",), r"[\w-]{10,999}\.eyJ[\w-]{10}", starts_word=True),
    _Shape("an access token", ("Bearer ",), r" *(?=\S{0,99}[0-9])[\w.~+/=-]{16}", starts_word=True),
    _Shape("an access token", ("Authorization: ",), r" *Basic +[A-Za-z0-9+/]{12}"),
    _Shape("a password in a URL", ("://",), r"[^\s/:@]{0,256}:(?![$<{*]|pass(?:word)?@)[^\s/@]{3,256}@"),
    _Shape("a password or a key", ("key",), f"(?:{_KEY_LABELS}){_ASSIGNED}", any_case=True),
    _Shape("a password or a key", ("secret", "token"), _ASSIGNED, any_case=True),
    _Shape("a password or a key", ("pass",), f"(?:word|wd|phrase){_ASSIGNED}", any_case=True),
)
KEY_STARTS = tuple(start for shape in _SHAPES if shape.what == _API_KEY for start in shape.starts)
"""How the keys of known services begin."""


def _lines_with(shape: _Shape, start: str, text: str) -> Iterator[int]:
    fixed = re.escape(start)
    word_start = rf"(?<![\w-]{fixed})" if shape.starts_word else ""
    line, position = 1, 0
    for match in re.finditer(fixed + word_start + shape.rest, text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        yield line


def findings(text: str) -> dict[int, str]:
    """What each suspect line seems to hold, by its number."""
    found: dict[int, str] = {}
    lower = text.lower()
    for shape in _SHAPES:
        searched = lower if shape.any_case else text
        for start in shape.starts:
            if start in searched:  # Most never occur, and compiling their patterns would cost more than the search.
                for line in _lines_with(shape, start, searched):
                    found.setdefault(line, shape.what)
    return dict(sorted(found.items()))


def without_secrets(text: str) -> str:
    """For showing: each suspect line gives way to a note, and a private key is left out up to its end."""
    if not (found := findings(text)):
        return text
    lines, shown, done = text.split("\n"), [], 0
    for number, what in found.items():
        if number > done:
            shown += [*lines[done : number - 1], f"[not shown: {what}]"]
            done = number
            while what == _PRIVATE_KEY and done < len(lines) and "-----END" not in lines[done - 1]:
                done += 1
    shown += lines[done:]
    return "\n".join(shown)
