"""What a server's response means: a reply with its bill, or a named failure with advice."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.json import decode
from msgspec.structs import asdict, replace

from ledger.agents import failures
from ledger.agents.endpoints import Dialect, Reply, StatedBill
from ledger.agents.endpoints.address import Address
from ledger.agents.failures import too_long
from ledger.agents.protocol import Request
from ledger.core.state import PASSING
from ledger.events import Failure
from ledger.text.encoding import as_printed, encode

_CANNOT_SEE = r"(?:image|vision|multi-?modal).{0,60}support|support.{0,60}(?:image|vision)|not a multi-?modal"
_OLLAMAS_PORT = ":11434/"
_SETTINGS = r"thinking|effort|temperature|top_[pk]"
_UNFIT = r"not (?:be )?support|unsupported|deprecated"
_UNFIT_SETTING = rf"(?:{_SETTINGS})[^,;]{{0,40}}(?:{_UNFIT})|(?:{_UNFIT})[^.,;]{{0,30}}(?:{_SETTINGS})"
"""Every request has the same settings, so none can work."""
_UNKNOWN = r"unrecognized|unknown|unsupported|not (?:supported|permitted)"
_TOO_HIGH = r"too (?:large|high|big)|less than|at most|range|between|exceed|above|<=|\d > \d"
SMALLEST_CONTEXT = 1024
"""Tokens. No server cuts a prompt shorter than this, so a low count for one is only a count that is off."""
_SURELY_WHOLE = 5
"""Characters per token. Up to here the count is an ordinary one, and the prompt is not looked at."""
_OLLAMAS_CUTS = frozenset(2**power + off for power in range(9, 21) for off in range(-1, 4))
"""It cuts a prompt to its context length, or to half of that and the few tokens that it keeps from the start."""
_ADVICE = "so its reply is not counted. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
_PIECES = re.compile(r"\w+|[^\w\s]+")


class Response(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    """Whatever the case of their names."""
    body: bytes


class NoResponse(Exception):
    """`sent` says that the server may have read the request, and so may bill it."""

    def __init__(self, failure: Failure, words: str, *, sent: bool = True) -> None:
        super().__init__(words)
        self.failure, self.sent = failure, sent


class ResponseOutcome(StatedBill, frozen=True, kw_only=True):
    reply: Reply | None = None
    text: str = ""
    failure: Failure | None = None
    message: str = ""
    retry_after: float | None = None


def fewest_tokens(prompt: str) -> int:
    """Less than any tokenizer makes of it: nearly every word and mark is a token, and a long run is several."""
    pieces = _PIECES.findall(prompt)
    letters = sum(len(piece.encode("utf-8", "replace")) for piece in pieces if piece[0].isalnum())
    return max(len(pieces) * 4 // 5, letters // 8)


class PromptCuts:
    """Notices, from the tokens that a server counted, a prompt that it shortened without saying so."""

    def __init__(self) -> None:
        self._longest = self._most_tokens = 0

    def found(self, prompt: str, counted: int, *, by_ollama: bool = False) -> str | None:
        """What to tell the user, if it was cut. A count of 0 is that of a server which does not count."""
        if not counted or self._is_cached(prompt, counted):
            return None
        if counted * _SURELY_WHOLE < len(prompt) and (fewest := fewest_tokens(prompt)) > max(counted, SMALLEST_CONTEXT):
            told = f"The server cut the prompt: it read {counted:,} tokens of at least {fewest:,}, {_ADVICE}"
            if counted < SMALLEST_CONTEXT // 2:
                return f"{told}. If it only leaves what it has cached out of its count, restart it."
            return f"{told}, or shorten the brief."
        if by_ollama and counted in _OLLAMAS_CUTS and len(prompt) > self._longest:
            told = f"The server seems to have cut the prompt: it read {counted:,} tokens, just as after a cut"
            return f"{told}, {_ADVICE}. If that is longer already, add a sentence to the brief."
        self._longest, self._most_tokens = max(self._longest, len(prompt)), max(self._most_tokens, counted)
        return None

    def _is_cached(self, prompt: str, counted: int) -> bool:
        """Some servers count only what was not in their cache. A cut leaves half of the context or more."""
        return 2 * counted < self._most_tokens and len(prompt) <= self._longest + counted * _SURELY_WHOLE


def about_limit(words: str, field: str, limit: int) -> Literal["name", "size"] | None:
    """What a refusal finds wrong with the limit on the reply, which was sent as `field`."""
    words = words[:1000].lower()
    if re.search(
        rf"(?:{_UNKNOWN})[^.,;]{{0,30}}{field}|{field}\W+(?:is )?(?:{_UNKNOWN})|use \W?(?!{field})max_", words
    ):
        return "name"
    if re.search(rf"max_\w*tokens[^.]{{0,60}}(?:{_TOO_HIGH})", words):
        return "size"
    return (
        "size" if re.search(r"context (?:length|limit|window)", words) and re.search(rf"\b{limit}\b", words) else None
    )


def judge(
    response: Response, request: Request, dialect: Dialect, address: Address, cuts: PromptCuts
) -> ResponseOutcome:
    """The reply or the failure, with the bill that the server states. `request.schema` is the one that was sent."""
    body = parsed(response.body)
    stated = dialect.stated(body) if isinstance(body, dict) else StatedBill()
    judged = replace(_meaning(response, body, request, dialect, address), **asdict(stated))
    if not ((reply := judged.reply) and stated.usage):
        return judged
    wrote = reply.text or reply.reasoning or judged.failure == "cut-off"
    if wrote and not (stated.usage.input and stated.usage.output):  # The server does not count that side.
        judged = replace(judged, usage=None)
    if judged.failure in PASSING:
        return judged
    by_ollama = reply.by_ollama or _OLLAMAS_PORT in address.url
    if cut := cuts.found(f"{request.system or ''}{request.prompt}", stated.usage.input, by_ollama=by_ollama):
        return replace(judged, text="", failure="error", message=cut)  # Without its text, which would be counted.
    return judged


def parsed(data: bytes) -> object:
    """None if it is not JSON. msgspec is the faster, but refuses what some servers send: NaN, or half an emoji."""
    for parse in (decode, json.loads):
        try:
            return parse(data)
        except (ValueError, RecursionError):
            continue
    return None


def _meaning(response: Response, body: object, request: Request, dialect: Dialect, address: Address) -> ResponseOutcome:
    if 300 <= response.status < 400:
        where = (response.headers.get("location") or "another address").partition("?")[0]
        told = f"{address.shown} redirects to {where}. No redirect is followed: if you trust it, give it as --base-url."
        return ResponseOutcome(failure="missing", message=told)
    if (error := _error_in(body)) or response.status >= 400:
        return _error(response, error or body, request, address)
    try:
        return _reply(dialect.read(body), request)
    except ValueError as slip:
        if b'"error"' in response.body:
            return _error(response, body, request, address)
        is_page = "html" in (response.headers.get("content-type") or "")
        why = slip if body is not None else "it is a web page. Check --base-url" if is_page else "it is not JSON"
        return ResponseOutcome(failure="error", message=f"{address.shown} sent no reply that we can read: {why}.")


def _reply(reply: Reply, request: Request) -> ResponseOutcome:
    failure = failures.of_ending(reply.stop_reason)
    if request.schema and not (failure or reply.text.strip()) and _is_one_object(reply.reasoning):
        reply = replace(reply, text=reply.reasoning)
    if why := too_long(encode(reply.text), request.longest_reply):
        return ResponseOutcome(reply=reply, text=reply.text, failure="cut-off", message=why)
    ending = ", ".join(filter(None, (reply.stop_reason or "no reason is given", reply.cause.removesuffix("."))))
    if failure == "cut-off":
        how = (
            f"--max-cost set a limit of {request.reply_limit} tokens. Give a higher" if request.reply_limit else "Raise"
        )
        message = (
            f"The reply was cut off ({ending}). {how} --max-tokens, and name the run so that its answers "
            "are kept; or raise the server's context length."
        )
    elif failure == "refused":
        message = f"The model gave no answer ({ending}). {reply.text}"
    elif failure:  # Without its text, in which a whole answer would count.
        told = f"The server did not end the reply as a whole one ({ending}), so it is not used."
        return ResponseOutcome(reply=reply, failure=failure, message=told)
    else:
        failure, message = (None, "") if reply.text.strip() else ("empty", "The reply was empty.")
    return ResponseOutcome(reply=reply, text=reply.text, failure=failure, message=message)


def _is_one_object(reasoning: str) -> bool:
    """Whether the reasoning is one JSON object and nothing else, and so is the answer.

    A schema's grammar leaves a model no way to end its thinking, so some servers file the answer as reasoning.
    """
    try:
        return isinstance(json.loads(reasoning, strict=False), dict)
    except (ValueError, RecursionError):
        return False


def _error_in(body: object) -> object:
    """The error alone, without the half of a reply that may come with it and may hold any word."""
    match body:
        case {"error": error, **rest} if error:
            return {"error": error} | {name: rest[name] for name in rest if name not in ("choices", "content", "usage")}
        case {"choices": [{"error": error}, *_]} if error:
            return {"error": error}
    return None


def _error(response: Response, body: object, request: Request, address: Address) -> ResponseOutcome:
    whole = as_printed(response.body if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    words = _message_in(body) or whole
    failure, wait = failures.of_error(whole, status=response.status, retry_after=_wait(response))
    advice = ""
    if request.images and failure != "rate-limit" and re.search(_CANNOT_SEE, words[:1000], re.IGNORECASE):
        failure, advice = "model", f'The context "{request.images[0].name}" is an image: choose a model that can see.'
    elif response.status == 401 or (response.status == 403 and failure == "auth" and not address.key):
        advice = address.key_advice
    elif response.status == 404:
        advice = f"Check --model, and the address: {address.shown}"
    elif failure == "error" and response.status == 400 and re.search(_UNFIT_SETTING, words[:1000], re.IGNORECASE):
        failure, advice = "model", "Change that setting, or choose a model that takes it."
    message = f"HTTP {response.status}{_status_in(response, body)}: {words.strip().removesuffix('.')}. {advice}"
    return ResponseOutcome(failure=failure, message=message, retry_after=wait)


def _status_in(response: Response, body: object) -> str:
    """A gateway that has already answered 200 gives its provider's status in the body."""
    match body:
        case {"error": {"code": int(code)}} if response.status < 400:
            return f", with error {code}"
    return ""


def _wait(response: Response) -> float | None:
    exact = failures.seconds_to_wait(response.headers.get("retry-after-ms"))
    return exact / 1000 if exact else failures.seconds_to_wait(response.headers.get("retry-after"))


def _message_in(body: object) -> str:
    """A gateway's own message may say no more than that its provider failed, whose response is in `metadata.raw`."""
    match body[0] if isinstance(body, list) and body else body:
        case {"error": {"message": str(words), "metadata": {"raw": raw}}} if raw:
            with suppress(TypeError, ValueError, RecursionError):
                raw = json.loads(raw)
            return f"{words.removesuffix('.')}: {_message_in(raw) or raw}"
        case {"error": {"message": str(words)}} | {"error": str(words)} | {"message": str(words)}:
            return words
    return ""
