"""How to reach an address: straight or through the user's proxy, trusting the user's certificates."""

import os
import ssl
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, make_headers, parse_url

from ledger.errors import SwarmError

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
