"""POST to one address from many threads, over connections that are kept open and can all be cut at once.

urllib3 connects, and httptools reads the response: `http.client` would take as long over it as all our bookkeeping.
"""

import os
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from urllib3 import exceptions
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, make_headers, parse_url

from ledger.errors import SwarmError
from ledger.events import Failure

# How to reach an address: straight or through the user's proxy, trusting the user's certificates.


_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class Route:
    def __init__(self, address: str) -> None:
        try:
            self._url = url = parse_url(address)
        except LocationParseError:
            raise SwarmError("The server's address has a malformed host. Check --base-url.") from None
        self.proxy = proxy = _proxy_for(url)
        self._first = proxy or url
        self.trust_variable = next((name for name in _CERTIFICATE_VARIABLES if os.environ.get(name)), None)
        self._trust = _trust(self.trust_variable) if "https" in (url.scheme, self._first.scheme) else None
        self._login = make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy and proxy.auth else {}
        forwarded = proxy is not None and url.scheme == "http"
        self.target = url.url if forwarded else url.request_uri
        self.headers = {"Host": url.netloc or ""} | (self._login if forwarded else {})

    def connect(self, timeout: float) -> HTTPConnection:
        """Raises OSError, or one of urllib3's errors."""
        host, port = (self._first.host or "").strip("[]"), _port(self._first)
        if self._trust is None:
            made = HTTPConnection(host, port, timeout=timeout)
        elif self.proxy and self._url.scheme == "https":
            through = ProxyConfig(self._trust, False, None, None)
            made = HTTPSConnection(
                host, port, timeout=timeout, ssl_context=self._trust, proxy=self.proxy, proxy_config=through
            )
            made.set_tunnel(self._url.host or "", _port(self._url), self._login, self.proxy.scheme or "http")
        else:
            made = HTTPSConnection(host, port, timeout=timeout, ssl_context=self._trust)
        made.connect()
        return made


def _port(url: Url) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _proxy_for(url: Url) -> Url | None:
    proxies = getproxies()
    given = proxies.get(url.scheme or "") or proxies.get("all")
    if not given or proxy_bypass(url.netloc or ""):
        return None
    try:
        proxy = parse_url(given if "://" in given else f"http://{given}")
    except LocationParseError:
        proxy = Url()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        variables = f"{str(url.scheme).upper()}_PROXY or ALL_PROXY"
        raise SwarmError(f"The proxy in {variables} is not an http:// or https:// address. Mend or unset it.")
    return proxy


def _trust(variable: str | None) -> ssl.SSLContext:
    """One for all connections: loading the authorities takes longer than a request."""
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


# POST to one address from many threads, over connections that are kept open and can all be cut at once.
#
# urllib3 connects, and httptools reads the response: `http.client` would take as long over it as all our bookkeeping.


MAX_RESPONSE = 16 << 20
CONNECT_SECONDS = 10.0
_RESET_SECONDS = 0.25
_PROXY_LOGIN = "The proxy wants a login. Put it in HTTPS_PROXY or HTTP_PROXY, as http://USER:PASSWORD@HOST:PORT."
_TOO_MUCH = f"The server sent more than {MAX_RESPONSE >> 20} MiB."


class NoResponse(Exception):
    """`sent` says that the server may have read the request, and so may bill it."""

    def __init__(self, failure: Failure, words: str, *, sent: bool = True) -> None:
        super().__init__(words)
        self.failure, self.sent = failure, sent


class _Unread(Exception):
    """The server closed an idle connection just as we used it."""


class Response:
    """Filled by the parser, which calls the `on_` methods."""

    def __init__(self) -> None:
        self.status, self.body = 0, b""
        self.headers: dict[bytes, bytes] = {}
        self.is_whole = self.keeps_alive = False
        self.size = 0
        """The bytes that have come."""
        self._pieces: list[bytes] = []
        self._parser: HttpResponseParser | None = HttpResponseParser(self)

    def header(self, name: str) -> str | None:
        value = self.headers.get(name.encode())
        return None if value is None else value.decode("latin-1")

    def read(self, source: socket.socket, deadline: float) -> None:
        """The deadline is for all of it: a server may keep a slow reply alive with white space for ever."""
        try:
            while self._parser and not self.is_whole:
                if not (piece := source.recv(1 << 16)):
                    if self.status < 200 or self.headers.keys() & {b"content-length", b"transfer-encoding"}:
                        raise ConnectionResetError("it was closed before the response was whole")
                    break
                self.size += len(piece)
                if self.size > MAX_RESPONSE:
                    raise NoResponse("error", _TOO_MUCH)
                self._parser.feed_data(piece)
                if not self.is_whole:
                    source.settimeout(_left_until(deadline))
        finally:
            self._parser = None  # It refers to us, and a cycle would wait for the garbage collector.
        if self.status == 407:
            raise NoResponse("auth", _PROXY_LOGIN, sent=False)
        self.body = b"".join(self._pieces)
        if self.body and self.headers.get(b"content-encoding", b"").lower() == b"gzip":  # Some gateways do, unasked.
            self.body = _unzipped(self.body)

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code() if self._parser else 0

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self.is_whole = self.status >= 200  # Another response follows one such as 100 Continue.
        self.keeps_alive = self._parser is not None and self._parser.should_keep_alive()


class Connections:
    """No redirect is followed, so the headers reach this address alone. They must be printable ASCII."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._route = route = Route(url)
        fields = "".join(f"{name}: {value}\r\n" for name, value in {**route.headers, **headers}.items())
        self._head = f"POST {route.target} HTTP/1.1\r\n{fields}Accept-Encoding: identity\r\n".encode("ascii")
        self._idle: list[HTTPConnection] = []
        self._busy: set[HTTPConnection] = set()
        self._lock, self._stopped = threading.Lock(), False
        self._round_trip = 0.0
        """Seconds, at most: the longest that a connection took to open."""

    def post(self, body: bytes, timeout: float) -> Response:
        """Raises NoResponse. A request that an idle connection's closing kept from the server is sent again."""
        deadline, sent = time.monotonic() + timeout, False
        try:
            if idle := self._take_idle():
                sent = True
                with suppress(_Unread):
                    return self._exchange(idle, body, deadline, was_idle=True)
            sent = False
            fresh = self._connect(min(_left_until(deadline), CONNECT_SECONDS))
            sent = True
            return self._exchange(fresh, body, deadline, was_idle=False)
        except (OSError, exceptions.HTTPError, HTTPException, HttpParserError, HttpParserUpgrade) as error:
            none = NoResponse("interrupted", "Interrupted.") if self._stopped else _named(error, timeout, self._route)
            none.sent = sent
            raise none from None

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for busy in self._busy:
                with suppress(OSError):  # The server has closed it already.
                    socket.socket.shutdown(getattr(busy.sock, "socket", busy.sock), socket.SHUT_RDWR)
            while self._idle:
                self._idle.pop().close()

    def _exchange(self, taken: HTTPConnection, body: bytes, deadline: float, *, was_idle: bool) -> Response:
        response, began = Response(), time.monotonic()
        try:
            with self._lock:
                self._refuse_if_stopped()
                self._busy.add(taken)
            taken.sock.settimeout(_left_until(deadline))
            with suppress(BrokenPipeError, ConnectionResetError):  # It may have said why it reads no more.
                taken.sock.sendall(b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body))
            response.read(taken.sock, deadline)
            return response
        except (ConnectionError, ssl.SSLEOFError) as error:
            if was_idle and not (response.size or self._stopped) and self._was_reset(taken.sock, error, began):
                raise _Unread from None
            raise
        finally:
            with self._lock:
                self._busy.discard(taken)
                if response.is_whole and response.keeps_alive and not self._stopped:
                    self._idle.append(taken)
                else:
                    taken.close()

    def _was_reset(self, closed: socket.socket, error: OSError, began: float) -> bool:
        """A server that closes with our request unread resets the connection, within a round trip of the sending.

        One that read the request first only closes it, or resets it later. That request may be billed.
        """
        wait = _RESET_SECONDS + 2 * self._round_trip
        if (left := began + wait - time.monotonic()) < 0:
            return False
        if isinstance(error, ConnectionError) and error.errno:
            return True
        time.sleep(left)
        return closed.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0

    def _take_idle(self) -> HTTPConnection | None:
        while True:
            with self._lock:
                self._refuse_if_stopped()
                idle = self._idle.pop() if self._idle else None
            if idle is None or idle.is_connected:
                return idle
            idle.close()

    def _connect(self, seconds: float) -> HTTPConnection:
        began = time.monotonic()
        try:
            made = self._route.connect(seconds)
        except TimeoutError:  # In the handshake, which is no fault of the unit's.
            raise ConnectionError("timed out") from None
        self._round_trip = max(self._round_trip, time.monotonic() - began)
        return made

    def _refuse_if_stopped(self) -> None:
        if self._stopped:
            raise ConnectionAbortedError


def _left_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def _unzipped(body: bytes) -> bytes:
    try:
        whole = zlib.decompressobj(wbits=31).decompress(body, MAX_RESPONSE + 1)
    except zlib.error:
        raise NoResponse("outage", "Its response is marked as gzip, and is not.") from None
    if len(whole) > MAX_RESPONSE:
        raise NoResponse("error", _TOO_MUCH)
    return whole


def _named(error: Exception, timeout: float, route: Route) -> NoResponse:
    if isinstance(error, TimeoutError):
        return NoResponse("timeout", f"Timed out after {timeout:g} s.")
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = f"If you trust it, name its authority's file in {route.trust_variable or 'SSL_CERT_FILE'}."
        return NoResponse("missing", f"Its certificate was refused: {error.verify_message}. {advice}")
    if isinstance(error, HttpParserError | HttpParserUpgrade):
        return NoResponse("outage", "What it sent is not HTTP. Check the address, and whether it needs https.")
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
        return NoResponse("missing", "It does not speak TLS. Check the address, and whether it needs http://.")
    reason, through = error.__cause__ or error, " through the proxy" if route.proxy else ""
    if "Tunnel connection failed: 407" in str(reason):  # http.client gives the status in no other way.
        return NoResponse("auth", _PROXY_LOGIN)
    return NoResponse("outage", f"The connection{through} failed: {getattr(reason, 'strerror', None) or reason}.")
