"""POST to one address from many threads, over connections that are kept open and can all be cut at once."""

import os
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import urllib3
from urllib3 import exceptions

from ledger.core.pacing import MAX_WAVE
from ledger.errors import SwarmError
from ledger.events import Failure

MAX_RESPONSE = 16 << 20
CONNECT_SECONDS = 10.0
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class NoResponse(Exception):
    def __init__(self, failure: Failure, words: str) -> None:
        super().__init__(words)
        self.failure = failure


class Connection:
    """No redirect is followed, so the headers reach this address alone."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._headers, self._stopped = dict(headers), False
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._lock = threading.Lock()
        parsed = urllib3.util.parse_url(url)
        manager = _manager(parsed)
        self._pool = manager.connection_from_url(url)
        self._pool.ConnectionCls = self._watched(self._pool.ConnectionCls)
        forwarded = manager.proxy is not None and parsed.scheme == "http"
        self._target = url if forwarded else parsed.request_uri

    def _watched(self, plain: Any) -> Any:
        note = self._note

        class Watched(plain):  # type: ignore[misc]
            def connect(self) -> None:
                super().connect()
                note(self.sock)

        return Watched

    def _note(self, opened: socket.socket) -> None:
        with self._lock:
            self._sockets.add(opened)
            if self._stopped:
                raise ConnectionAbortedError

    def post(self, body: bytes, timeout: float) -> Response:
        """Raises NoResponse."""
        try:
            if self._stopped:
                raise ConnectionAbortedError
            return self._exchange(body, timeout)
        except (exceptions.HTTPError, OSError) as error:
            raise NoResponse("interrupted", "Interrupted.") if self._stopped else _named(error, timeout) from None

    def _exchange(self, body: bytes, timeout: float) -> Response:
        deadline = time.monotonic() + timeout
        response = self._pool.urlopen(
            "POST",
            self._target,
            body,
            self._headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            timeout=urllib3.Timeout(connect=min(timeout, CONNECT_SECONDS), read=timeout),
            preload_content=False,
        )
        received = bytearray()
        try:  # In pieces, since a server may keep a slow reply alive with white space for ever.
            while response.length_remaining != 0 and (piece := response.read1(1 << 16)):
                received += piece
                if len(received) > MAX_RESPONSE:
                    raise NoResponse("error", f"The server sent more than {MAX_RESPONSE >> 20} MiB.")
                if time.monotonic() > deadline:
                    raise TimeoutError
            response.drain_conn()
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return Response(response.status, response.headers, bytes(received))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for opened in self._sockets:
                with suppress(OSError):  # It is closed already.
                    socket.socket.shutdown(opened, socket.SHUT_RDWR)
        self._pool.close()


def _named(error: Exception, timeout: float) -> NoResponse:
    if isinstance(error, exceptions.ReadTimeoutError | TimeoutError):
        return NoResponse("timeout", f"Timed out after {timeout:g} s.")
    reason = next((cause for cause in reversed(error.args) if isinstance(cause, Exception)), error.__cause__ or error)
    if isinstance(reason, ssl.SSLCertVerificationError):
        advice = "If you trust it, name its authority's file in SSL_CERT_FILE."
        return NoResponse("missing", f"Its certificate was refused: {reason.verify_message}. {advice}")
    through = " through the proxy" if isinstance(error, exceptions.ProxyError) else ""
    return NoResponse("outage", f"The connection{through} failed: {getattr(reason, 'strerror', None) or reason}.")


def _manager(url: urllib3.util.Url) -> urllib3.PoolManager:
    settings: dict[str, Any] = {"maxsize": MAX_WAVE, "ssl_context": _trust() if url.scheme == "https" else None}
    proxies = getproxies()
    proxy = proxies.get(url.scheme or "") or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager(**settings)
    try:
        parsed = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        signed = urllib3.make_headers(proxy_basic_auth=unquote(parsed.auth)) if parsed.auth else None
        return urllib3.ProxyManager(parsed._replace(auth=None).url, proxy_headers=signed, **settings)
    except exceptions.HTTPError:
        variables = f"{str(url.scheme).upper()}_PROXY or ALL_PROXY"
        raise SwarmError(f"The proxy in {variables} is not an http:// or https:// address. Mend or unset it.") from None


def _trust() -> ssl.SSLContext:
    """One for all connections: loading the authorities takes longer than a request."""
    variable = next((name for name in _CERTIFICATE_VARIABLES if os.environ.get(name)), None)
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
