"""From a server's response to a reply or a named failure, with no key in the words."""

import json
import re
from typing import TYPE_CHECKING

from msgspec import Struct

from ledger.agents import failures
from ledger.agents.endpoints.address import Address
from ledger.agents.endpoints.cuts import cut_in_silence
from ledger.agents.endpoints.dialect import Dialect, Reply
from ledger.agents.excerpts import too_long
from ledger.agents.protocol import Request
from ledger.events import Failure
from ledger.text.encoding import as_printed, encode

if TYPE_CHECKING:
    from ledger.agents.endpoints.connection import Response

_CANNOT_SEE = r"(?:image|vision|multi-?modal).{0,60}support|support.{0,60}(?:image|vision)|not a multi-?modal"


class Judged(Struct, frozen=True, kw_only=True):
    reply: Reply | None = None
    text: str = ""
    failure: Failure | None = None
    message: str = ""
    retry_after: float | None = None


def judge(response: "Response", request: Request, dialect: Dialect, address: Address) -> Judged:
    if 300 <= response.status < 400:
        where = (response.header("location") or "another address").partition("?")[0]
        told = f"{address.shown} redirects to {where}. No redirect is followed: if you trust it, give it as --base-url."
        return Judged(failure="missing", message=told)
    try:
        body = json.loads(response.body)
    except (ValueError, RecursionError):
        body = None
    if response.status >= 400 or (isinstance(body, dict) and body.get("error")):
        return _error(response, body, request, address)
    try:
        return _reply(dialect.read(body), request)
    except ValueError as error:
        if b'"error"' in response.body:
            return _error(response, body, request, address)
        is_page = "html" in (response.header("content-type") or "")
        why = error if body is not None else "it is a web page. Check --base-url" if is_page else "it is not JSON"
        return Judged(failure="error", message=f"{address.shown} sent no reply that we can read: {why}.")


def _reply(reply: Reply, request: Request) -> Judged:
    if reply.usage and (cut := cut_in_silence(request.prompt, reply.usage.input)):
        return Judged(reply=reply, failure="error", message=cut)  # Without its text, which would be counted.
    if why := too_long(encode(reply.text), request.longest_reply):
        return Judged(reply=reply, text=reply.text, failure="cut-off", message=why)
    failure = failures.of_stop_reason(reply.stop_reason)
    if failure == "cut-off":
        message = (
            f"The reply was cut off ({reply.stop_reason}). Raise --max-tokens, and name the run so that its answers "
            "are kept; or raise the server's context length."
        )
    elif failure:
        message = f"The model gave no answer ({reply.stop_reason}). {reply.text}"
    else:
        failure, message = (None, "") if reply.text.strip() else ("empty", "The reply was empty.")
    return Judged(reply=reply, text=reply.text, failure=failure, message=message)


def _error(response: "Response", body: object, request: Request, address: Address) -> Judged:
    whole = as_printed(response.body)
    words = _message_in(body) or whole
    failure, wait = failures.of_error(whole, status=response.status, retry_after=_wait(response))
    advice = ""
    if request.images and failure != "rate-limit" and re.search(_CANNOT_SEE, words[:1000], re.IGNORECASE):
        failure, advice = "model", f'The context "{request.images[0].name}" is an image: choose a model that can see.'
    elif response.status == 401:
        advice = f"Check {address.key_variable}." if address.key else f"Set {address.key_variable}."
    elif response.status == 404:
        advice = f"Check --model, and the address: {address.shown}"
    elif re.search(r"use \W?max_completion_tokens", words[:1000], re.IGNORECASE):
        advice = "In place of --max-tokens, give --param max_completion_tokens=N."
    message = f"HTTP {response.status}{_status_in(response, body)}: {words.strip().removesuffix('.')}. {advice}"
    return Judged(failure=failure, message=message, retry_after=wait)


def _status_in(response: "Response", body: object) -> str:
    """A gateway that has already answered 200 gives its provider's status in the body."""
    match body:
        case {"error": {"code": int(code)}} if response.status < 400:
            return f", with error {code}"
    return ""


def _wait(response: "Response") -> float | None:
    exact = failures.seconds_to_wait(response.header("retry-after-ms"))
    return exact / 1000 if exact else failures.seconds_to_wait(response.header("retry-after"))


def _message_in(body: object) -> str:
    match body[0] if isinstance(body, list) and body else body:
        case {"error": {"message": str(words)}} | {"error": str(words)} | {"message": str(words)}:
            return words
    return ""
