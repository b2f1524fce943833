"""Name a failure by its status and error code, and by words only where it has neither.

For programs and servers alike. What a failed agent said is shortened here too, without its secrets.
A good reply is never read here: it may be about anything.
"""

import math
import re
import time
from collections.abc import Collection
from typing import NamedTuple

from ledger.events import Failure
from ledger.text.credentials import scrub_bytes

MAX_MESSAGE = 500
MAX_READ = 4000
"""How many characters of each end of an error are searched."""
LONGEST_HINT = 60.0
"""The longest wait that a unit's own stderr can ask for. A much longer one would stop the run."""
END = 64 << 10
"""How many bytes of each end of long output are kept."""
_MARGIN = 4 << 10
"""Searched beyond each cut, so that a secret which lies across it is found."""


class Named(NamedTuple):
    failure: Failure
    retry_after: float | None = None


_WHOLE = ("stop", "end_turn", "stop_sequence", "eos", "eos_token")
_STOP_REASONS: dict[str, Failure] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "cut-off"),
    **dict.fromkeys(("refusal", "content_filter", "safety", "recitation", "prohibited_content"), "refused"),
    **dict.fromkeys(("sensitive", "blocklist", "spii", "content_filtered", "guardrail_intervened"), "refused"),
    **dict.fromkeys(("insufficient_system_resource", "network_error"), "outage"),
    "model_length": "cut-off",
    "schema_enforcement_failed": "error",
}

# Patterns are searched in order, whatever the case. A code outranks a status: an empty account often comes as a 429.
_Signs = tuple[tuple[Failure, str], ...]
_CODES: _Signs = (
    ("auth", r"insufficient_quota|credit_balance_exhausted|\w*spend_limit_(?:exceeded|reached)|billing_error"),
    ("auth", r"billing_(?:hard_limit_reached|not_active)|invalid_api_key|api_key_invalid"),
    ("auth", r"organization_on_hold|claude_code_key_creator_not_member|inference_geo_required"),
    ("auth", r"cmek_(?:key_disabled|key_network_blocked|not_approved)"),
    ("rate-limit", r"in_flight_budget_exhausted"),
    ("model", r"model_not_found"),
    ("refused", r"content_filter|content_policy_violation"),
    ("error", r"context_length_exceeded"),
)
_CODES_WITHOUT_STATUS: _Signs = (
    ("cut-off", r"max_output_tokens"),
    ("auth", r"authentication_(?:error|failed)|permission_error"),
    ("rate-limit", r"rate_limit_(?:error|exceeded)|resource_exhausted|usage_limit_reached"),
    ("outage", r"overloaded_error|server_error|api_error|econn(?:reset|refused)|etimedout|eai_again"),
)
_NO_CREDIT = r"credit balance is too low|reached your specified (?:\w+ )?api usage limits"
_BAD_KEY = r"api key (?:is )?(?:not valid|expired)|(?:invalid|incorrect|missing) (?:x-)?api[ -]key|valid api key"
_NO_MODEL = (
    r"(?:unknown|invalid|no such) model\b|not a valid model|issue with the selected model"
    r"|\bmodel (?:\S+ )?(?:was |is )?(?:not found|does not exist|not supported when)"
)
# OpenAI's words for an empty account, which llm passes on without the code. Gemini has the same, and then a delay.
_EMPTY_ACCOUNT = r"(?s)\A(?!.*(?:retry|per ?minute|resource_exhausted|rate.limit)).*quota, please check your plan"
# Where one status means several things, and the provider has no code that tells them apart.
_WITHIN_STATUS: dict[int, _Signs] = {
    400: (("auth", f"{_NO_CREDIT}|{_BAD_KEY}"), ("model", _NO_MODEL)),
    403: (("refused", r"moderation|flagged"),),
    429: (
        ("auth", r"quotaId\W+[\w-]{0,200}PerDay|\blimit: 0(?![\d.]*\d)"),
        ("auth", _EMPTY_ACCOUNT),
        ("error", r"request too large"),
    ),
}
_STATUSES: dict[int, Failure] = {
    **dict.fromkeys((401, 402, 403), "auth"),
    404: "model",
    429: "rate-limit",
    **dict.fromkeys((408, 409, 500, *range(502, 600)), "outage"),
}
_PASSING_WORDS: _Signs = (
    ("rate-limit", r"\brate[ -]limit(?:ed|s)?(?![\w/-]|\.\w)|too many requests|usage limit|hit your (?:\w+ )?limit"),
    (
        "outage",
        r"\boverloaded(?![\w/-]|\.\w)|bad gateway|service unavailable|gateway time-?out|internal server error"
        r"|connection (?:error|refused|reset|closed|timed out|failed)|stream (?:disconnected|ended)|socket hang up"
        r"|unable to connect|could not connect|request timed out|high demand|at capacity|fetch failed",
    ),
)
_WORDS: _Signs = (
    ("auth", rf"{_NO_CREDIT}|quota exceeded\. check"),
    *_PASSING_WORDS,
    (
        "auth",
        rf"{_BAD_KEY}|not logged in|run /login\b|(?:sign|log) in again|refresh token|failed to authenticate"
        r"|authentication failed|no (?:api )?key (?:found|for)|missing environment variable",
    ),
    ("model", _NO_MODEL),
)

_STATUS = re.compile(
    r"""(?:^|\b(?:http(?:/[\d.]+)?|status|status_code|code|error|rejected)[\s:="'(]{1,4})([45]\d\d)(?!\w|[.:]\d)""",
    re.IGNORECASE | re.MULTILINE,
)
_DELAY = re.compile(
    r"(?:retry(?:[ _-]?(?:after|delay)| in)|try again in)\W{0,6}((?:\d{1,9}(?:\.\d+)? ?[a-z]* ?){1,3})", re.IGNORECASE
)
_SECONDS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
}
_SIGNED_OUT = re.compile(
    r"(?:error: )?(?:not logged in|invalid api key|(?:\S+: )?permission denied \((?:publickey|password))\b.*",
    re.IGNORECASE,
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A traceback's frames and a test's complaint quote code, which may hold any word or number.
_QUOTED_CODE = re.compile(
    r'^(?: +File ".*(?:\n {4}.*)?| +at .*|(?:E +)?(?:Assertion|Syntax|Name|Key|Type|Attribute)Error\b.*|FAILED .*)$',
    re.MULTILINE,
)


def of_error(words: str, *, status: int | None = None, code: str = "", retry_after: float | None = None) -> Named:
    """An error that a server or an agent's program states as its own.

    `words` may be a whole response body. A status, code or delay that is not given is looked for there.
    """
    words = _searched(words)
    failure = _by_code(_CODES, code, words)
    if status := _error_status(status, words):
        failure = failure or _first(_WITHIN_STATUS.get(status, ()), words) or _STATUSES.get(status)
    else:
        failure = failure or _by_code(_CODES_WITHOUT_STATUS, code, words) or _first(_WORDS, words)
    if failure not in ("rate-limit", "outage"):
        return Named(failure or "error")
    return Named(failure, _delay(words) if retry_after is None else retry_after)


def of_stderr(words: str) -> Named:
    """What a unit's process printed, which may come from anything that it ran.

    A word in it can pause a run, and never stops one. Only a process that says nothing but that it is signed out does.
    """
    if _SIGNED_OUT.fullmatch(words.strip()):
        return Named("auth")
    failure, wait = of_error("\n".join(_searched(words).strip().splitlines()[-10:]))
    return Named(failure, wait and min(wait, LONGEST_HINT)) if failure in ("rate-limit", "outage") else Named("error")


def of_stop_reason(reason: object) -> Failure | None:
    """What a `finish_reason` or `stop_reason` says is wrong with the reply, if anything."""
    return _STOP_REASONS.get(reason.partition(":")[0].lower()) if isinstance(reason, str) else None


def of_ending(reason: str | None) -> Failure | None:
    """What is wrong with a server's reply, which is whole only if its stop reason is a known good one."""
    word = (reason or "").lower()
    return None if word in _WHOLE else of_stop_reason(word) or ("outage" if word in ("error", "abort") else "error")


def seconds_to_wait(header: str | None) -> float | None:
    """The value of a Retry-After header: seconds, or a date."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header or "")
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def shorten(words: str) -> str:
    """One line of bounded length. It keeps both ends, since programs put the reason first or last."""
    line = "".join(filter(str.isprintable, " ".join(_COLOURS.sub("", _ends(words)).split())))
    half = MAX_MESSAGE // 2 - 2
    return line if len(line) <= MAX_MESSAGE else f"{line[:half]} … {line[-half:]}"


def _ends(words: str) -> str:
    return words if len(words) <= 2 * MAX_READ else f"{words[:MAX_READ]}\n… {words[-MAX_READ:]}"


def _searched(words: str) -> str:
    return _QUOTED_CODE.sub("", _COLOURS.sub("", _ends(words)))


def _first(signs: _Signs, words: str) -> Failure | None:
    return next((failure for failure, sign in signs if re.search(sign, words, re.IGNORECASE)), None)


def _by_code(signs: _Signs, code: str, words: str) -> Failure | None:
    """A code stands alone: it is no part of a longer name or of a path."""
    alone = tuple((failure, rf"(?<![\w/.-])(?:{sign})(?![\w/-]|\.\w)") for failure, sign in signs)
    return _first(alone, code) or _first(alone, words)


def _error_status(status: int | None, words: str) -> int | None:
    """An error can come in a 200, with its real status in the body."""
    if status and status >= 400:
        return status
    return int(found[1]) if (found := _STATUS.search(words)) else None


def _delay(words: str) -> float | None:
    found = _DELAY.search(words)
    parts = re.findall(r"([\d.]+) ?([a-z]*)", found[1].lower()) if found else []
    return sum(float(number) * _SECONDS.get(unit, 0) for number, unit in parts) or None


def too_long(reply: bytes, longest: int | None) -> str | None:
    """Why the reply counts as cut off, if it is past the request's limit."""
    return f"The reply exceeds {longest / (1 << 20):g} MiB." if longest is not None and len(reply) > longest else None


def excerpt(data: bytes, secrets: Collection[str], most: int = 2 * (END + _MARGIN)) -> bytes:
    """All of it, up to `most` bytes. The search for secrets is slow, so it never sees what is dropped."""
    if len(data) <= most:
        return scrub_bytes(data, secrets)
    start = scrub_bytes(data[: END + _MARGIN], secrets)[:-_MARGIN]
    end = scrub_bytes(data[-END - _MARGIN :], secrets)[_MARGIN:]
    return b"%b\n[%d bytes left out]\n%b" % (start, len(data) - 2 * END, end)
