"""A provider's batch service: its routes, and the shapes of what it says. OpenAI's and Anthropic's are known.

Every request goes to the agent's own server. No address that a response gives is followed.
"""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, Struct, convert

from ledger.agents.endpoints import Body, part_of
from ledger.agents.endpoints.responses import Response, parsed
from ledger.errors import SwarmError
from ledger.events import BATCH_ID, BatchPlanned, Failure
from ledger.seal import encode

if TYPE_CHECKING:
    from ledger.agents.endpoints.client import Form

T = TypeVar("T")
_Id = Annotated[str, Meta(pattern=BATCH_ID)]
Call = Callable[[str, str, "bytes | Form | None", Mapping[str, str]], Awaitable[bytes]]
"""Sends a method to a path, with a body and a query, and gives the response's body. Raises ServiceFailed."""
Ending = Literal["completed", "expired", "cancelled", "failed"]
HOUR_MARK: Body = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
_ERROR_STATUSES = {"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402}
_ERROR_STATUSES |= {"permission_error": 403, "not_found_error": 404, "rate_limit_error": 429, "request_too_large": 413}
_ENDINGS: dict[str, Ending] = {
    "completed": "completed",
    "expired": "expired",
    "batch_expired": "expired",
    "cancelled": "cancelled",
    "canceled": "cancelled",
    "batch_cancelled": "cancelled",
    "failed": "failed",
}


class ServiceFailed(SwarmError):
    """`status` is None where no response came. `is_unsure` says that the server may have done what was asked."""

    def __init__(self, words: str, failure: Failure, status: int | None, is_unsure: bool, wait: float = 0) -> None:
        super().__init__(words)
        self.failure, self.status, self.is_unsure, self.wait = failure, status, is_unsure, wait

    @property
    def lacks_route(self) -> bool:
        return self.status in (404, 405, 501)


class RemoteBatch(Struct, frozen=True):
    """A batch as its provider tells of it."""

    id: str
    created: float
    """In seconds, by the provider's clock."""
    requests: int
    ending: Ending | None
    name: str | None = None
    """Ours, where the provider keeps it."""
    files: tuple[str, ...] = ()
    """Those of its results."""
    input_file: str | None = None
    problem: str = ""
    lacks_replies: bool = False
    """It counts replies, and names no file that holds them."""


class BatchService(ABC):
    MOST_REQUESTS: ClassVar[int]
    MOST_BYTES: ClassVar[int]
    """A little under the provider's limit."""
    KEEPS_NAME: ClassVar[bool]
    _ROUTE: ClassVar[str]
    _NEXT_PAGE: ClassVar[str]

    def __init__(self, call: Call) -> None:
        self._call = call

    async def _json(self, method: str, path: str, body: "bytes | Form | None" = None, **query: str) -> object:
        return parsed(await self._call(method, path, body, query))

    async def _listed(self, path: str, **query: str) -> AsyncIterator[Body]:
        """Newest first."""
        seen: set[object] = set()
        while True:
            page = _read(await self._json("GET", path, None, limit="100", **query), _Page)
            for one in page.data:
                yield one
            if not (page.has_more and page.data) or (last := str(page.data[-1].get("id"))) in seen:
                return
            seen.add(last)
            query[self._NEXT_PAGE] = last

    async def newest(self) -> RemoteBatch | None:
        """None too where the server keeps no list, which only a batch that went astray needs."""
        try:
            page = _read(await self._json("GET", self._ROUTE, limit="1"), _Page)
        except ServiceFailed as failed:
            if failed.lacks_route:
                return None
            raise
        return self._batch(page.data[0]) if page.data else None

    async def like(self, plan: BatchPlanned) -> list[RemoteBatch]:
        """The batches that may be this one: by its name, or else the later ones of its size."""
        found = []
        async for listed in self._listed(self._ROUTE):
            batch = self._batch(listed)
            if self.KEEPS_NAME and batch.name == plan.name:
                return [batch]
            if batch.created < plan.since:
                break
            if not self.KEEPS_NAME and batch.requests == plan.requests and batch.id != plan.after:
                found.append(batch)
        return found

    async def look(self, id: str) -> RemoteBatch:
        return self._batch(await self._json("GET", f"{self._ROUTE}/{id}"))

    async def cancel(self, id: str) -> None:
        await self._json("POST", f"{self._ROUTE}/{id}/cancel")

    async def results(self, batch: RemoteBatch) -> dict[str, bytes]:
        """The line of each request, by its id. Of several, the first that holds a reply counts."""
        if batch.lacks_replies:
            raise ServiceFailed(f"The replies of batch {batch.id} are not there.", "error", 404, False)
        found: dict[str, bytes] = {}
        for path in self._result_paths(batch):
            for line in filter(bytes.strip, io.BytesIO(await self._call("GET", path, None, {}))):
                if not isinstance(body := parsed(line), dict):
                    raise ServiceFailed(f"The results of batch {batch.id} are damaged.", "outage", None, False)
                id = str(body.get("custom_id"))
                if id not in found or not _is_reply(self.result(found[id])):
                    found[id] = line
        return found

    async def _delete(self, path: str) -> None:
        try:
            await self._json("DELETE", path)
        except ServiceFailed as failed:
            if failed.status != 404:
                raise

    async def delete_unsent(self, name: str) -> None:
        for file in await self.uploads(name) or ():
            await self._delete(f"/files/{file}")

    @abstractmethod
    def line(self, id: str, body: Body) -> bytes: ...

    @abstractmethod
    async def send(self, name: str, lines: Sequence[bytes]) -> RemoteBatch: ...

    @abstractmethod
    def result(self, line: bytes) -> Response | Ending:
        """The response that the request would have had by itself, or why it was never served."""

    @abstractmethod
    async def delete(self, batch: RemoteBatch) -> None:
        """Remove all that can be removed of a batch that has ended."""

    @abstractmethod
    async def uploads(self, name: str) -> list[str] | None:
        """The files without which the batch of this name cannot be created. None if it needs none."""

    @abstractmethod
    def _batch(self, body: object) -> RemoteBatch: ...

    @abstractmethod
    def _result_paths(self, batch: RemoteBatch) -> Iterator[str]: ...


def _is_reply(result: Response | Ending) -> bool:
    return isinstance(result, Response) and result.status < 300


def _read(body: object, shape: type[T]) -> T:
    try:
        return convert(body, shape)
    except ValueError as slip:
        raise ServiceFailed(f"What it sent is not what a batch service sends: {slip}.", "error", 200, True) from None


class _Page(Struct):
    data: list[Body]
    has_more: bool | None = False


class _File(Struct):
    id: _Id


class _OpenAIBatch(Struct):
    id: _Id
    status: str
    created_at: float = 0
    input_file_id: _Id | None = None
    output_file_id: _Id | None = None
    error_file_id: _Id | None = None
    metadata: Body | None = None
    request_counts: Body | None = None
    errors: Any = None


class OpenAIBatches(BatchService):
    MOST_REQUESTS, MOST_BYTES, KEEPS_NAME = 50_000, 199_000_000, True
    _ROUTE, _NEXT_PAGE = "/batches", "after"
    _ENDPOINT = "/v1/chat/completions"

    def line(self, id: str, body: Body) -> bytes:
        return encode({"custom_id": id, "method": "POST", "url": self._ENDPOINT, "body": body})

    async def send(self, name: str, lines: Sequence[bytes]) -> RemoteBatch:
        form: Form = {"purpose": "batch", "file": (f"{name}.jsonl", b"\n".join((*lines, b"")))}
        try:
            file = _read(await self._json("POST", "/files", form), _File).id
        except ServiceFailed as failed:
            failed.is_unsure = False  # A file is no batch.
            raise
        asked = {"input_file_id": file, "endpoint": self._ENDPOINT, "completion_window": "24h"}
        try:
            return self._batch(await self._json("POST", self._ROUTE, encode(asked | {"metadata": {"swarm": name}})))
        except ServiceFailed as failed:
            if failed.status == 400 and "cannot find file" in str(failed).lower():  # A new file may take a moment.
                failed.failure = "outage"
            if not failed.is_unsure:
                with suppress(ServiceFailed):
                    await self._delete(f"/files/{file}")
            raise

    def _batch(self, body: object) -> RemoteBatch:
        given = {name: value for name, value in body.items() if value != ""} if isinstance(body, dict) else body
        found = _read(given, _OpenAIBatch)
        errors = found.errors.get("data") if isinstance(found.errors, dict) else None
        first = errors[0] if isinstance(errors, list) and errors and isinstance(errors[0], dict) else {}
        return RemoteBatch(
            id=found.id,
            created=found.created_at,
            requests=0,
            ending=_ENDINGS.get(found.status),
            name=(found.metadata or {}).get("swarm"),
            files=tuple(filter(None, (found.output_file_id, found.error_file_id))),
            lacks_replies=bool((found.request_counts or {}).get("completed")) and not found.output_file_id,
            input_file=found.input_file_id,
            problem=": ".join(str(first[key]) for key in ("code", "message") if first.get(key)),
        )

    def _result_paths(self, batch: RemoteBatch) -> Iterator[str]:
        return (f"/files/{file}/content" for file in batch.files)

    def result(self, line: bytes) -> Response | Ending:
        body = _read(parsed(line), Body)
        response, error = part_of(body, "response"), part_of(body, "error")
        if ending := _ENDINGS.get(str(error.get("code"))):
            return ending
        if type(status := response.get("status_code")) is int and response.get("body"):
            return Response(status, {}, encode(response["body"]))
        return Response(500 if error.get("code") == "server_error" else 400, {}, encode({"error": error}))

    async def delete(self, batch: RemoteBatch) -> None:
        for file in filter(None, (batch.input_file, *batch.files)):
            await self._delete(f"/files/{file}")

    async def uploads(self, name: str) -> list[str]:
        listed = self._listed("/files", purpose="batch")
        return [_read(one, _File).id async for one in listed if one.get("filename") == f"{name}.jsonl"]


class _AnthropicBatch(Struct):
    id: _Id
    processing_status: str
    created_at: datetime
    request_counts: dict[str, int]
    cancel_initiated_at: Any = None


class AnthropicBatches(BatchService):
    MOST_REQUESTS, MOST_BYTES, KEEPS_NAME = 100_000, 255_000_000, False
    _ROUTE, _NEXT_PAGE = "/v1/messages/batches", "after_id"

    def line(self, id: str, body: Body) -> bytes:
        return encode({"custom_id": id, "params": body})

    async def send(self, name: str, lines: Sequence[bytes]) -> RemoteBatch:
        return self._batch(await self._json("POST", self._ROUTE, b'{"requests":[%b]}' % b",".join(lines)))

    def _batch(self, body: object) -> RemoteBatch:
        found = _read(body, _AnthropicBatch)
        ending: Ending = "cancelled" if found.cancel_initiated_at else "completed"
        return RemoteBatch(
            id=found.id,
            created=found.created_at.timestamp(),
            requests=sum(found.request_counts.values()),
            ending=ending if found.processing_status == "ended" else None,
        )

    def _result_paths(self, batch: RemoteBatch) -> Iterator[str]:
        yield f"{self._ROUTE}/{batch.id}/results"

    def result(self, line: bytes) -> Response | Ending:
        result = part_of(_read(parsed(line), Body), "result")
        if result.get("type") == "succeeded":
            return Response(200, {}, encode(result.get("message")))
        error = part_of(result, "error")
        status = _ERROR_STATUSES.get(str((part_of(error, "error") or error).get("type")), 500)
        return _ENDINGS.get(str(result.get("type"))) or Response(status, {}, encode(error))

    async def delete(self, batch: RemoteBatch) -> None:
        await self._delete(f"{self._ROUTE}/{batch.id}")

    async def uploads(self, name: str) -> None:
        """Its requests come with the batch."""


SERVICES: dict[str, Callable[[Call], BatchService]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}


def is_queue_full(words: str) -> bool:
    """Whether a batch was turned down for its size, or for what the account has queued already."""
    return bool(re.search(r"token_limit_exceeded|enqueued|request_too_large|HTTP 413", words, re.IGNORECASE))
