"""A scriptable model server on loopback, for driving the real agent programs.

It speaks Anthropic Messages (claude), OpenAI Chat (pi, llm) and OpenAI Responses (codex). The script is a function
from a `Prompt` to a reply: a string (empty for an empty result), a `ToolCall`, `Stopped`, `HttpError` or `Dropped`.

    def script(prompt):
        return "Done." if prompt.results else ToolCall("write", {"path": "a.txt", "content": "hi"})

    with MockModel(script) as model:
        ...  # programs.environment(home, model.url) points every program here
        assert "write" in model.prompts[0].tools
"""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
"""What every reply says that it used."""
ANSWER_TOOL = "StructuredOutput"
"""Claude Code offers a schema as this tool."""


@dataclass(frozen=True)
class Prompt:
    """One request, the same whatever the protocol."""

    model: str
    system: str
    user: str
    """The text of all user messages, with whatever the program added to them."""
    tools: tuple[str, ...]
    results: tuple[str, ...]
    """The results of the tool calls so far, oldest first."""
    body: dict = field(repr=False)
    schema: dict | None = None
    """The JSON Schema that the reply is held to."""


@dataclass(frozen=True)
class ToolCall:
    """Call a tool, by the program's own name for it. `programs.shell_call` and `write_call` know those names."""

    name: str
    arguments: dict


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "The mock model refuses."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Stopped:
    """A reply that the provider ended: for its "length", or as a "refusal"."""

    text: str
    reason: str = "length"


@dataclass(frozen=True)
class Dropped:
    """Close the connection without a word."""


class MockModel:
    """Serves while entered. `script` may be replaced at any time, and is called from many threads."""

    def __init__(self, script=lambda prompt: "Hello."):
        self.script = script
        self.prompts = []
        self._crashes = []

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._crashes:
            raise self._crashes[0]

    def _answer(self, prompt):
        self.prompts.append(prompt)
        try:
            return self.script(prompt)
        except Exception as crash:  # Raised on leaving, so that an assertion in a script fails its test.
            self._crashes.append(crash)
            return HttpError(400, f"The script failed: {crash!r}")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Tests kill agents in mid-request, and a broken pipe is no news."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = _PROTOCOLS.get(self.path.partition("?")[0])
        reply = self.server.answer(_normalise(body)) if protocol else HttpError(404, f"No {self.path} here.")
        if isinstance(reply, Dropped):
            return
        if isinstance(reply, HttpError):
            kind = reply.code or _ERROR_TYPES.get(reply.status, "api_error")
            error = {"type": kind, "message": reply.message} | ({"code": reply.code} if reply.code else {})
            self._send(reply.status, "application/json", json.dumps({"type": "error", "error": error}), reply.headers)
            return
        if any(tool.get("name") == ANSWER_TOOL for tool in body.get("tools") or []):
            reply = _through_answer_tool(reply)
        whole, events = protocol(body["model"], reply)
        if body.get("stream"):
            self._send(200, "text/event-stream", "".join(map(_server_sent, events)))
        else:
            self._send(200, "application/json", json.dumps(whole))

    def _send(self, status, content_type, text, headers=None):
        data = text.encode("utf-8")
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Stay quiet."""


def _normalise(body):
    system, user, results = [_text(body.get("system") or body.get("instructions"))], [], []
    tools = list(body.get("tools") or [])
    for message in body.get("messages") or body.get("input") or []:
        role, content = message.get("role"), message.get("content")
        tools += message.get("tools") or []
        if role in ("system", "developer"):
            system.append(_text(content))
        elif role == "tool" or "output" in message:
            results.append(_text(content or message.get("output")))
        elif role == "user":
            user.append(_text(content))
            parts = content if isinstance(content, list) else []
            results += [_text(part.get("content")) for part in parts if part["type"] == "tool_result"]
    return Prompt(
        model=body["model"],
        system="\n".join(filter(None, system)),
        user="\n".join(filter(None, user)),
        tools=tuple(name for name in _tool_names(tools) if name != ANSWER_TOOL),
        results=tuple(results),
        body=body,
        schema=_schema(body, tools),
    )


def _through_answer_tool(reply):
    """A model that is offered the tool gives its JSON object there, and anything else as it is."""
    try:
        value = json.loads(reply.removeprefix("```json").removesuffix("```")) if isinstance(reply, str) else None
    except ValueError:
        return reply
    return ToolCall(ANSWER_TOOL, value) if isinstance(value, dict) else reply


def _schema(body, tools):
    chat = body.get("response_format", {}).get("json_schema", {})
    others = [(body.get(key) or {}).get("format") or {} for key in ("text", "output_config")]
    as_tool = [{"schema": tool["input_schema"]} for tool in tools if tool.get("name") == ANSWER_TOOL]
    return next((place["schema"] for place in (chat, *others, *as_tool) if "schema" in place), None)


def _text(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _tool_names(tools):
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from _tool_names(tool["tools"])
        else:
            yield tool.get("function", tool).get("name") or tool["type"]


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _ending(reply, whole, **stopped):
    """The text, and the protocol's word for how it ended."""
    return (reply.text, stopped[reply.reason]) if isinstance(reply, Stopped) else (reply, whole)


def _messages(model, reply):
    if isinstance(reply, ToolCall):
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": reply.name, "input": reply.arguments}
        opened, stop = {**block, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        text, stop = _ending(reply, "end_turn", length="max_tokens", refusal="refusal")
        block = {"type": "text", "text": text}
        opened, delta = {**block, "text": ""}, {"type": "text_delta", "text": text}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model, "usage": usage}
    return {**head, "content": [block], "stop_reason": stop}, [
        {"type": "message_start", "message": {**head, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": opened},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _chat(model, reply):
    if isinstance(reply, ToolCall):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
        message, stop = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    else:
        text, stop = _ending(reply, "stop", length="length", refusal="content_filter")
        message = {"role": "assistant", "content": text}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": _new_id("chatcmpl"), "object": "chat.completion", "created": 0, "model": model}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**head, "choices": [{"index": 0, "message": message, "finish_reason": stop}], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
        "[DONE]",
    ]


def _responses(model, reply):
    reply, stop = _ending(reply, None, length="max_output_tokens", refusal="content_filter")
    if isinstance(reply, ToolCall):
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "call_id": _new_id("call"), "name": reply.name, "arguments": arguments}
    else:
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    head = {"id": _new_id("resp"), "object": "response", "model": model}
    whole = {**head, "status": "completed", "output": [item], "usage": usage}
    if stop:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": stop}}
    return whole, [
        {"type": "response.created", "response": head},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]


_PROTOCOLS = {"/v1/messages": _messages, "/v1/chat/completions": _chat, "/v1/responses": _responses}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
