"""The HTTP client for one server: aiohttp, on an event loop in a thread that all clients share.

aiohttp is slow to import, so this module is imported only when a server is about to be asked.
"""

import asyncio
import io
import ipaddress
import os
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.connector import Connection
from msgspec import Struct
from yarl import URL

from ledger.agents.endpoints.responses import NoResponse, Response
from ledger.errors import SwarmError
from ledger.events import Failure

T = TypeVar("T")
Form = Mapping[str, str | tuple[str, bytes]]
"""The fields of an upload: each is a text, or a file's name and content."""

MAX_RESPONSE = 16 << 20
CONNECT_SECONDS = 10.0
_CROSSING_SECONDS = 0.25
"""With two round trips, how soon after a request a server's closing can have crossed it on the way."""
_SHORTEST_IDLE_LIMIT = 1.0
"""Seconds. No server closes a connection for being idle sooner."""
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 5}
"""Routers drop a connection that is silent while a model thinks. The second name is macOS's for the first."""
_LONGEST_HEADER = 64 << 10
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_PROXY_LOGIN = "The proxy wants a login. Put it in HTTPS_PROXY or HTTP_PROXY, as http://USER:PASSWORD@HOST:PORT."


class HttpClient:
    """Sends its headers to one origin alone: it follows no redirect, and reads no cookie and no ~/.netrc.

    `submit` and `stop` are for any thread. `request` is for the coroutines that are submitted.
    """

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        """Raises SwarmError if the address, or the environment's proxy or certificates, cannot be used."""
        try:
            self._url = URL(url, encoded=True)
            (URL(url).raw_host or "").encode("idna")
        except ValueError:
            raise SwarmError("The server's address has a malformed host. Check --base-url.") from None
        # They go with each request, since aiohttp would show a session's own headers to a proxy.
        self._headers = {**headers, "Accept-Encoding": "identity"}
        self._json_headers = self._headers | {"Content-Type": "application/json"}
        self._proxy = _proxy_for(self._url)
        self._trust_variable = next((name for name in _CERTIFICATE_VARIABLES if os.environ.get(name)), None)
        uses_tls = "https" in (self._url.scheme, self._proxy and self._proxy.scheme)
        self._trust = _authorities(self._trust_variable) if uses_tls else None
        self._loop = _running_loop(os.getpid())
        self._session: aiohttp.ClientSession | None = None
        self._submitted: deque[tuple[Coroutine[Any, Any, Any], Future[Any]]] = deque()
        self._is_woken = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._deadlines: set[asyncio.Timeout] = set()
        self._idle_since: WeakKeyDictionary[object, float] = WeakKeyDictionary()
        self._round_trip = 0.0
        """Seconds, at most: the longest that a connection took to open."""
        self._stopped = False

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine on the event loop."""
        future: Future[T] = Future()
        self._submitted.append((work, future))
        if not self._is_woken:  # Waking the loop is a system call, so a burst of work shares one.
            self._is_woken = True
            self._loop.call_soon_threadsafe(self._start_submitted)
        return future

    def _start_submitted(self) -> None:
        self._is_woken = False
        while self._submitted:
            self._tasks.add(self._loop.create_task(self._settle(*self._submitted.popleft())))

    async def _settle(self, work: Coroutine[Any, Any, T], future: Future[T]) -> None:
        try:
            future.set_result(await work)
        except Exception as error:
            future.set_exception(error)
        finally:
            self._tasks.discard(asyncio.current_task())

    def stop(self) -> None:
        """Cut the requests in flight, refuse later ones, and wait until all that was submitted has its result."""
        self._stopped = True
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()

    async def _close(self) -> None:
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)
        if self._tasks:
            await asyncio.wait(self._tasks)
        if self._session:
            await self._session.close()

    async def request(
        self,
        method: str,
        body: bytes | Form | None,
        timeout: float,
        *,
        path: str = "",
        query: Mapping[str, str] | None = None,
        most: int = MAX_RESPONSE,
    ) -> Response:
        """Send JSON, a form or nothing to the client's address, or to another `path` there. Raises NoResponse.

        `timeout` is for the whole response, which a server may keep alive with white space for ever. `most` is its
        size in bytes, once unzipped.
        """
        if self._stopped:
            raise NoResponse("interrupted", "Interrupted.", sent=False)
        url = self._url.with_path(path, encoded=True, keep_query=True) if path else self._url
        url = url.extend_query(query) if query else url
        _attempt.set(attempt := _Attempt())
        try:
            async with asyncio.timeout(timeout) as deadline:
                self._deadlines.add(deadline)
                try:
                    return await self._read(await self._send(method, url, body, attempt), attempt, most)
                finally:
                    self._deadlines.discard(deadline)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            sent = attempt.connection is not None
            raise NoResponse(*self._named(error, timeout, sent=sent), sent=sent) from None

    async def _send(
        self, method: str, url: URL, body: bytes | Form | None, attempt: "_Attempt"
    ) -> aiohttp.ClientResponse:
        """A request that the closing of an idle connection kept from the server is sent again."""
        session = self._session = self._session or self._new_session()
        headers = self._json_headers if isinstance(body, bytes) else self._headers
        while True:
            began = time.monotonic()
            try:
                response = await session.request(
                    method, url, data=_payload(body), headers=headers, allow_redirects=False, proxy=self._proxy
                )
            except aiohttp.ClientConnectionError as error:
                if not self._was_unread(attempt, error):
                    raise
                attempt.connection = None
                continue
            if attempt.connection not in self._idle_since:
                self._round_trip = max(self._round_trip, attempt.sent_at - began)
            return response

    def _was_unread(self, attempt: "_Attempt", error: Exception) -> bool:
        """Whether the server closed a connection that we had used before, without reading the request.

        It then resets the connection at once, or its closing for idleness was already on the way. Any other
        request may have been read, and so may be billed.
        """
        idle_since = self._idle_since.get(attempt.connection) if attempt.connection is not None else None
        if idle_since is None or time.monotonic() - attempt.sent_at > _CROSSING_SECONDS + 2 * self._round_trip:
            return False
        if isinstance(error, aiohttp.ServerDisconnectedError):  # Its message is a text only if no header came.
            return isinstance(error.message, str) and attempt.sent_at - idle_since >= _SHORTEST_IDLE_LIMIT
        return True

    async def _read(self, response: aiohttp.ClientResponse, attempt: "_Attempt", most: int) -> Response:
        pieces, size = [], 0
        try:
            if response.status == 407:
                raise NoResponse("auth", _PROXY_LOGIN, sent=False)
            while not response.content.at_eof():
                pieces.append(piece := await response.content.readany())
                if (size := size + len(piece)) > most:
                    raise NoResponse("error", f"The server sent more than {most >> 20} MiB.")
        finally:
            response.close()  # The connection of a whole response has gone back to the pool by now.
        self._idle_since[attempt.connection] = time.monotonic()
        return Response(response.status, response.headers, b"".join(pieces))

    def _new_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_Connector(limit=0, ssl=self._trust or True, socket_factory=_kept_alive),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_LONGEST_HEADER,
            trust_env=False,  # It would send a password from ~/.netrc.
        )

    def _named(self, error: Exception, timeout: float, *, sent: bool) -> tuple[Failure, str]:
        """aiohttp's own words are not passed on where they may hold the address, with a key or a proxy's password."""
        cause = error.__cause__ if isinstance(error, aiohttp.ClientConnectorError) else error
        match error, cause:
            case _ if self._stopped:
                return "interrupted", "Interrupted."
            case TimeoutError(), _ if sent:
                return "timeout", f"Timed out after {timeout:g} s."
            case _, ssl.SSLCertVerificationError(verify_message=why):
                advice = f"If you trust it, name its authority's file in {self._trust_variable or 'SSL_CERT_FILE'}."
                return "missing", f"Its certificate was refused: {why}. {advice}"
            case _, ssl.SSLError(reason="WRONG_VERSION_NUMBER"):
                return "missing", "It does not speak TLS. Check the address, and whether it needs http://."
            case aiohttp.ClientHttpProxyError(status=407), _:
                return "auth", _PROXY_LOGIN
            case aiohttp.ClientHttpProxyError(status=status), _:
                why = f"it answered {status}"
            case aiohttp.ClientResponseError(), _:
                return "outage", "What it sent is not HTTP. Check the address, and whether it needs https."
            case TimeoutError(), _:
                why = "timed out"
            case _, ssl.SSLError(strerror=str(why)) | socket.gaierror(strerror=str(why)):
                pass
            case _, OSError(errno=int(number)):
                why = os.strerror(number)
            case _:
                why = "the response was cut short or is damaged" if sent else "no connection was made"
        return "outage", f"The connection{' through the proxy' if self._proxy else ''} failed: {why}."


class _Attempt(Struct):
    """How far one request has come. The cost cap needs to know whether the server can have read it."""

    connection: object = None
    """Compare it with None: aiohttp's object is false while nothing waits in it."""
    sent_at: float = 0


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


class _Connector(aiohttp.TCPConnector):
    """Notes the moment at which a request has its connection. aiohttp's tracing would cost more CPU."""

    async def connect(self, *arguments: Any, **named: Any) -> Connection:
        attempt = _attempt.get()
        connection = await super().connect(*arguments, **named)
        attempt.connection, attempt.sent_at = connection.protocol, time.monotonic()
        return connection


class _Socket(socket.socket):
    """Lets a write to a closed connection pass, since asyncio would then not read why the server took no more."""

    def send(self, data: Any, flags: int = 0, /) -> int:
        try:
            return super().send(data, flags)
        except (BrokenPipeError, ConnectionResetError):
            return len(data)

    def sendmsg(self, buffers: Any, *more: Any) -> int:
        try:
            return super().sendmsg(buffers := list(buffers), *more)
        except (BrokenPipeError, ConnectionResetError):
            return sum(map(len, buffers))


@cache
def _running_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a forked one does not inherit the thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="swarm-http", daemon=True).start()
    return loop


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = _Socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        with suppress(AttributeError, OSError):  # Each system has only some of them.
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


def _payload(body: bytes | Form | None) -> object:
    if isinstance(body, bytes):
        return body if len(body) < 1 << 20 else io.BytesIO(body)  # aiohttp warns of more in one piece.
    if body is None:
        return None
    form = aiohttp.FormData(default_to_multipart=True)
    for name, value in body.items():
        if isinstance(value, str):
            form.add_field(name, value)
        else:
            form.add_field(name, io.BytesIO(value[1]), filename=value[0])
    return form


def _proxy_for(url: URL) -> URL | None:
    proxies = getproxies()
    given = proxies.get(url.scheme) or proxies.get("all")
    if not given or proxy_bypass(url.raw_authority) or _is_in_ranges(url.host or "", proxies.get("no", "")):
        return None
    with suppress(ValueError):
        proxy = URL(given if "://" in given else f"http://{given}")
        if proxy.scheme in ("http", "https") and (proxy.raw_host or "").encode("idna"):
            return proxy
    variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
    raise SwarmError(f"The proxy in {variables} is not an http:// or https:// address. Mend or unset it.")


def _is_in_ranges(host: str, no_proxy: str) -> bool:
    """Whether NO_PROXY has a range such as 10.0.0.0/8 that holds the host. Neither urllib nor aiohttp reads those."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def _authorities(variable: str | None) -> ssl.SSLContext:
    """Trusts those in the file or folder that the variable names, or else the usual ones."""
    if variable is None:
        import certifi  # Python on macOS does not see the system's authorities.

        context = ssl.create_default_context()
        context.load_verify_locations(certifi.where())
        return context
    path = os.environ[variable]
    try:
        if os.path.isdir(path):
            return ssl.create_default_context(capath=path)
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise SwarmError(f"{variable} names no file of certificates: {path}: {error.strerror}.") from None
