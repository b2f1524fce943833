"""Name a failure from the program's own words. A successful reply is never read here: it may be about anything."""

import re

from ledger.events import Failure

MAX_MESSAGE = 500

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TRACEBACK = re.compile(r'^ +(?:File ".*|at .*)$', re.MULTILINE)
# What comes before a number that is an HTTP status.
_STATUS = r"""(?:^|\b(?:http(?:/[\d.]+)?|status|code|error|rejected)[\s:="'(]{1,4})"""
# In order. An empty account often comes as a 429, but no wait mends it, so it stops a run as a bad key does.
_SIGNS: tuple[tuple[Failure, str], ...] = (
    ("auth", r"insufficient_quota|exceeded your current quota|quota exceeded\. check|credit balance is too low"),
    (
        "rate-limit",
        _STATUS + r"[45]29\b(?!\.\d)|rate[ _-]?limit|too many requests|overloaded|usage limit|hit your limit",
    ),
    (
        "auth",
        _STATUS + r"401\b(?!\.\d)|unauthori[sz]ed(?! (?:access|use))|authenticat(?:e\b|ion)|not logged in|/login\b"
        r"|no (?:api )?key (?:found|for)|(?:invalid|incorrect|missing)[ _-](?:x-)?api[ _-]key"
        r"|missing environment variable|permission denied \((?:publickey|password)",
    ),
)


def classify(words: str) -> Failure:
    """Whether to give up ("auth"), wait ("rate-limit") or just try again ("error")."""
    # A traceback's line numbers would pass for HTTP statuses.
    words = _TRACEBACK.sub("", words[-4 * MAX_MESSAGE :])
    return next((failure for failure, signs in _SIGNS if re.search(signs, words, re.IGNORECASE)), "error")


def shorten(words: str) -> str:
    """One line of bounded length. It keeps both ends, since programs put the reason first or last."""
    line = "".join(filter(str.isprintable, " ".join(_COLOURS.sub("", words).split())))
    half = MAX_MESSAGE // 2 - 2
    return line if len(line) <= MAX_MESSAGE else f"{line[:half]} … {line[-half:]}"
