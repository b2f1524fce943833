"""The HTTP client by itself, against servers of our own on loopback."""

import asyncio
import json
import select
import socket
import threading
from contextlib import contextmanager

import pytest

from ledger.agents.endpoints import client as http
from ledger.agents.endpoints.responses import NoResponse
from ledger.agents.protocol import AgentChoice, Request
from ledger.errors import SwarmError
from tests.support.mock_endpoint import MockEndpoint, Raw, valid

WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture
def client_of():
    made = []
    yield lambda url: made.append(http.HttpClient(url, {"x-api-key": "dummy"})) or made[-1]
    for client in made:
        client.stop()


def send(client, body=b"{}", method="POST", **more):
    return client.submit(client.request(method, body, 30, **more)).result()


@contextmanager
def served(*talks):
    """Gives an address whose connections are handed to these functions, one each."""

    def serve():
        for talk in talks:
            with listener.accept()[0] as peer:
                talk(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1?version=1"


def read_until(peer, end):
    read = b""
    while not read.endswith(end):
        read += peer.recv(1 << 16)
    return read


def test_a_connection_closed_just_as_it_is_used_again_costs_nothing(client_of, monkeypatch):
    monkeypatch.setattr(http, "_CROSSING_SECONDS", 20)  # However busy this machine is.
    read = []

    def talk(peer):
        read.append(read_until(peer, b"]")[-3:])
        peer.sendall(WHOLE)
        select.select([peer], [], [], 30)  # It closes with the next request unread.

    with served(talk, talk) as url:
        client = client_of(url)
        assert ([send(client, body).body for body in (b"[1]", b"[2]")], read) == ([b"ok"] * 2, [b"[1]", b"[2]"])


def test_a_request_that_the_server_read_and_dropped_is_not_sent_again_in_silence(client_of, server, monkeypatch):
    monkeypatch.setattr(http, "_SHORTEST_IDLE_LIMIT", 20)
    client = client_of(server.url)
    server.script = lambda _: Raw(0) if server.sent[1:] else Raw(200)
    send(client)
    with pytest.raises(NoResponse) as dropped:
        send(client)
    assert (dropped.value.sent, len(server.sent)) == (True, 2)


@pytest.mark.parametrize(("crossing", "sent"), [(20, 3), (-20, 2)])
def test_a_close_after_long_idleness_is_taken_to_have_crossed_the_request_only_if_it_comes_at_once(
    crossing, sent, client_of, server, monkeypatch
):
    monkeypatch.setattr(http, "_SHORTEST_IDLE_LIMIT", 0)
    monkeypatch.setattr(http, "_CROSSING_SECONDS", crossing)
    client = client_of(server.url)
    server.script = lambda _: Raw(0) if server.sent[1:] else Raw(200)
    send(client)
    with pytest.raises(NoResponse):  # A new connection that is dropped is never tried again.
        send(client)
    assert len(server.sent) == sent


def test_a_request_that_found_no_server_was_not_sent(client_of):
    with socket.socket() as ours, pytest.raises(NoResponse) as refused:
        ours.bind(("127.0.0.1", 0))  # It does not listen.
        send(client_of(f"http://127.0.0.1:{ours.getsockname()[1]}/"))
    assert (refused.value.failure, refused.value.sent) == ("outage", False)


def test_a_refusal_that_comes_before_a_long_request_is_read_is_heard(client_of):
    def talk(peer):
        peer.recv(100)
        peer.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")

    with served(talk) as url:
        assert send(client_of(url), b" " * (20 << 20)).status == 413


def test_a_file_is_uploaded_and_fetched_at_other_paths_of_the_server(client_of):
    read = []

    def talk(peer):
        for end in (b"--\r\n", b"\r\n\r\n"):
            read.append(read_until(peer, end))
            peer.sendall(WHOLE)

    with served(talk) as url:
        client = client_of(url)
        send(client, {"purpose": "batch", "file": ("units.jsonl", b"one\ntwo\n")}, path="/v1/files")
        assert send(client, None, "GET", path="/v1/files/f1/content").body == b"ok"
    upload, fetch = read
    assert upload.startswith(b"POST /v1/files?version=1 ") and b"Content-Type: multipart/form-data" in upload
    assert b'name="file"; filename="units.jsonl"\r\n\r\none\ntwo\n\r\n' in upload and b"\r\n\r\nbatch\r\n" in upload
    assert fetch.startswith(b"GET /v1/files/f1/content?version=1 ") and b"x-api-key: dummy" in fetch


def test_a_connection_is_kept_alive_while_the_server_is_silent(client_of, server, monkeypatch):
    made, make = [], http._kept_alive
    monkeypatch.setattr(http, "_kept_alive", lambda address: made.append(make(address)) or made[-1])
    server.script = lambda _: Raw(200)
    send(client_of(server.url))
    assert [bool(one.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) for one in made] == [True]


@pytest.mark.parametrize(("no_proxy", "proxied"), [("localhost, 127.0.0.0/8", 0), ("10.0.0.0/8,::1/128,odd/x", 1)])
def test_no_proxy_takes_ranges(no_proxy, proxied, client_of, server, monkeypatch):
    server.script = lambda _: Raw(200)
    with MockEndpoint(server.script) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        send(client_of(server.url))
    assert (len(proxy.sent), len(server.sent)) == (proxied, 1 - proxied)


def test_neither_a_password_from_netrc_nor_a_cookie_is_sent(client_of, server, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password dummy\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    server.script = lambda _: Raw(200, headers={"Set-Cookie": "session=1"})
    straight = client_of(server.url)
    monkeypatch.setenv("HTTP_PROXY", server.origin)
    for client in (straight, straight, client_of(server.url)):
        send(client)
    assert [{"authorization", "proxy-authorization", "cookie"} & set(sent.headers) for sent in server.sent] == [
        set()
    ] * 3


def test_a_server_is_asked_from_a_thread_whose_own_loop_is_running(agent_for, server):
    async def cell():
        return agent_for(AgentChoice("openai", "m")).ask(Request(prompt="Hello")).text

    server.script = lambda _: json.dumps("Hi")
    assert asyncio.run(cell()) == '"Hi"'


def test_requests_in_flight_need_no_thread_each(panel, server):
    together, ours = threading.Barrier(20), []

    def script(sent):
        together.wait(30)
        ours.append(sum(thread.name.startswith("swarm-") for thread in threading.enumerate()))
        return valid(sent)

    server.script = script
    assert panel("--wave 20", n=20)["status"] == "complete"
    assert max(ours) == 2  # The pass, and the event loop.


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:1", "http://", "http://127.0.0.1:port", "http://two..dots"])
def test_a_proxy_that_is_no_address_is_refused_before_anything_is_sent(proxy, server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy)
    with pytest.raises(SwarmError, match="HTTP_PROXY or ALL_PROXY"):
        http.HttpClient(server.url, {})


def test_a_proxys_refusal_of_a_tunnel_is_told_without_its_password(client_of, server, monkeypatch):
    def talk(peer):
        read_until(peer, b"\r\n\r\n")
        peer.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with served(talk) as url, pytest.raises(NoResponse) as refused:
        monkeypatch.setenv("HTTPS_PROXY", url.replace("//", "//me:dummy@"))
        send(client_of(server.url.replace("http", "https")))
    assert (str(refused.value), refused.value.sent) == (
        "The connection through the proxy failed: it answered 403.",
        False,
    )


def test_a_server_that_never_ends_its_handshake_is_an_outage_and_was_sent_nothing(client_of, monkeypatch):
    monkeypatch.setattr(http, "CONNECT_SECONDS", 0.05)
    with served() as url, pytest.raises(NoResponse, match="failed: timed out") as silent:
        send(client_of(url.replace("http", "https")))
    assert (silent.value.failure, silent.value.sent) == ("outage", False)
