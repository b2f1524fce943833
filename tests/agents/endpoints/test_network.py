"""Addresses, keys, proxies and certificates. Every server is our own; a maker's address is only ever a string."""

import json
import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from ledger.agents.endpoints import openai
from ledger.agents.protocol import AgentChoice, EndpointOptions, Request
from tests.support.mock_endpoint import MockEndpoint, Raw, Said, completion

KEY = "dummy-key-for-the-mock-endpoint"


def test_the_token_cap_has_the_name_that_the_host_knows():
    assert openai.parameters("api.openai.com", {"max_tokens": 9}) == {"max_completion_tokens": 9}
    assert openai.parameters("localhost", {"max_tokens": 9}) == {"max_tokens": 9}


def test_a_redirect_is_not_followed(panel, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with MockEndpoint() as other:
        server.script = lambda _: Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        ran = panel()
    assert (ran["stopped"], other.sent, f"redirects to {other.url}" in ran["message"]) == ("error", [], True)


def test_a_server_that_is_down_is_named(panel):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It does not listen.
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        assert (
            f"{url}/chat/completions: The connection failed: Connection refused"
            in panel(f"--base-url {url}")["message"]
        )


@pytest.fixture
def secure(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with MockEndpoint(tls=context) as served:
        yield served


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_is_refused_until_its_authority_is_named(variable, secure, panel, tmp_path, monkeypatch):
    assert ("SSL_CERT_FILE" in panel(f"--base-url {secure.url}")["message"], secure.sent) == (True, [])
    monkeypatch.setenv(variable, str(tmp_path / "absent.pem"))
    assert f"{variable} names no file of certificates" in panel(f"--base-url {secure.url}")["error"]
    monkeypatch.setenv(variable, str(tmp_path / "authority.pem"))
    assert panel(f"--base-url {secure.url}")["status"] == "complete"


def test_a_proxy_gets_the_requests_but_for_those_in_no_proxy(panel, server, monkeypatch):
    with MockEndpoint() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin.replace("//", "//me:p%40ss@"))
        assert panel(n=1)["status"] == "complete"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert panel(n=2)["status"] == "complete"
    assert ([sent.path for sent in proxy.sent], len(server.sent)) == ([f"{server.url}/chat/completions"], 2)
    assert proxy.sent[0].headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


def test_https_goes_through_a_proxys_tunnel_which_sees_no_key(secure, panel, tmp_path, monkeypatch):
    seen = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            seen.append(self.request.recv(65536))
            with socket.create_connection(("127.0.0.1", int(secure.origin.rpartition(":")[2]))) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (source := select.select([*other], [], [])[0][0]).recv(65536):
                    seen.append(data)
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        ran = panel(f"--base-url {secure.url}", n=1)
        proxy.shutdown()
    assert (ran["status"], seen[0][:7], KEY.encode() in b"".join(seen)) == ("complete", b"CONNECT", False)


BODY = json.dumps(completion("m", Said("Hello."))).encode()
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY)


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (SIZED, None),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + SIZED, None),
        (b"HTTP/1.0 200 OK\r\n\r\n" + BODY, None),
        (
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n \r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY),
            None,
        ),
        (SIZED[:-5], "outage"),
        (b"Hello yourself.\r\n", "outage"),
    ],
    ids=["sized", "continued", "until-closed", "chunked", "cut", "not-http"],
)
def test_each_way_to_end_a_response_is_read_and_a_closed_connection_is_not_used_again(response, failure, agent_for):
    def serve_once():
        with listener.accept()[0] as client:
            client.recv(65536)
            client.sendall(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        agent = agent_for(AgentChoice("openai", "m", endpoint=EndpointOptions(url)))
        for _ in range(2):
            (serving := threading.Thread(target=serve_once, daemon=True)).start()
            assert agent.ask(Request(prompt="Hi", timeout=20)).failure == failure
            serving.join()


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_refused_certificate_names_the_variable_that_counts(variable, secure, panel, tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv(variable, str(tmp_path / "other.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert f"file in {variable}" in panel(f"--base-url {secure.url}")["message"]


@pytest.mark.parametrize(
    ("scheme", "proxied", "said"),
    [("https", True, "wants a login"), ("http", True, "wants a login"), ("https", False, "does not speak TLS")],
)
def test_a_way_to_the_server_that_cannot_work_is_not_tried_again(scheme, proxied, said, panel, monkeypatch):
    class Refuse(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refuse) as ours:
        threading.Thread(target=ours.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{ours.server_address[1]}"
        if proxied:
            monkeypatch.setenv("ALL_PROXY", address)
        ran = panel(f"--base-url {scheme}://{address}/v1", n=1)
        ours.shutdown()
    assert (said in ran["message"], ran["bill"]["agents"]) == (True, 1), ran["message"]
