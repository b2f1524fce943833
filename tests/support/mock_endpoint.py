"""A scriptable server on loopback for the agents openai and anthropic. It keeps connections open, as real ones do.

The script is a function from a `Sent` to a string, a `Said` or a `Raw`. By default it gives the unit a valid answer.

    with MockEndpoint() as server:
        project.ok(f"run {PANEL} --n 4 --agent openai --model m --base-url {server.url}")

tests/agents/endpoints/test_official_types.py holds its replies to the makers' own types.
"""

import json
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.project import answer

_STOPS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


@dataclass(frozen=True)
class Sent:
    path: str
    headers: dict
    body: dict
    port: int
    """The client's, which tells one connection from another."""

    @property
    def blocks(self):
        content = self.body["messages"][-1]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def text(self):
        return "".join(block.get("text", "") for block in self.blocks)

    @property
    def unit(self):
        return re.findall(r'"id": "([^"]+)"', self.text)[-1]

    @property
    def schema(self):
        held = self.body.get("response_format", {}).get("json_schema") or self.body.get("output_config", {}).get(
            "format"
        )
        return held and held["schema"]


@dataclass(frozen=True)
class Said:
    """A reply, with its stop reason by OpenAI's name. `input` includes `cached` and `written`."""

    text: str
    stop: str = "stop"
    input: int = 1000
    output: int = 100
    cached: int = 0
    written: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class Raw:
    """A body of bytes, JSON, or pieces that are sent in chunks. A status of 0 drops the connection."""

    status: int
    body: bytes | dict | list | Iterable[bytes] = b""
    headers: dict = field(default_factory=dict)


def error(status, message="The mock refuses.", code=None, **headers):
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": message, "code": code}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def valid(sent, **fields):
    """For the contract of tests/support/project.py."""
    left_out = {"price": None, "worry": None} if sent.schema else {}
    return json.dumps(answer(sent.unit, **left_out | fields))


def completion(model, said):
    message = {"role": "assistant", "content": said.text, "refusal": None}
    usage = {
        "prompt_tokens": said.input,
        "completion_tokens": said.output,
        "total_tokens": said.input + said.output,
        "prompt_tokens_details": {"cached_tokens": said.cached, "cache_write_tokens": said.written},
        "completion_tokens_details": {"reasoning_tokens": said.reasoning},
    }
    choice = {"index": 0, "message": message, "finish_reason": said.stop, "logprobs": None}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def message(model, said):
    thinking = [{"type": "thinking", "thinking": "Let me see.", "signature": "s"}] if said.reasoning else []
    usage = {
        "input_tokens": said.input - said.cached - said.written,
        "output_tokens": said.output,
        "cache_read_input_tokens": said.cached,
        "cache_creation_input_tokens": said.written,
        "output_tokens_details": {"thinking_tokens": said.reasoning},
    }
    content = [*thinking, {"type": "text", "text": said.text}]
    about = {"id": "m1", "type": "message", "role": "assistant", "model": model}
    return about | {"content": content, "stop_reason": _STOPS[said.stop], "stop_sequence": None, "usage": usage}


class MockEndpoint:
    """Serves while entered, with TLS if given a context. `script` may be replaced at any time."""

    def __init__(self, script=valid, tls=None):
        self.script, self.sent, self.most_at_once = script, [], 0
        self.routes = lambda *_: error(404, "Not found.")
        """Serves every request but those for one reply. It gets the method, the path, the headers and the body."""
        self.at_once, self._tls, self._crashes, self._lock = 0, tls, [], threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.respond, self._server.route = self._respond, self._route
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"http{'s' if self._tls else ''}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._crashes:
            raise self._crashes[0]

    def _route(self, *request):
        return self.routes(*request)

    def _respond(self, sent):
        with self._lock:
            self.sent.append(sent)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            reply = self.script(sent)
        except Exception as crash:  # Raised on leaving, so that an assertion in a script fails its test.
            self._crashes.append(crash)
            reply = error(401, f"The script failed: {crash!r}")
        with self._lock:
            self.at_once -= 1
        if isinstance(reply, Raw):
            return reply
        shape = message if sent.path.endswith("/v1/messages") else completion
        return Raw(200, shape(sent.body["model"], Said(reply) if isinstance(reply, str) else reply))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Tests cut connections in mid-request, and a broken pipe is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if self.command != "POST" or re.search("/(files|batches)", self.path):
            reply = self.server.route(self.command, self.path, headers, body)
        else:
            reply = self.server.respond(Sent(self.path, headers, json.loads(body), self.client_address[1]))
        if not reply.status:
            self.close_connection = True
            return
        data = json.dumps(reply.body).encode() if isinstance(reply.body, dict | list) else reply.body
        size = {"Content-Length": len(data)} if isinstance(data, bytes) else {"Transfer-Encoding": "chunked"}
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | size | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if isinstance(data, bytes):
            self.wfile.write(data)
            return
        for piece in data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass
