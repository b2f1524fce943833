"""OpenAI's and Anthropic's batch services, on a MockEndpoint. The script is as for single requests, or gives an Ended.

    service = MockBatches(server)
    project.ok(f"run {PANEL} --n 4 --agent openai --model m --base-url {server.url} --batch")

tests/agents/endpoints/test_official_types.py drives it with the makers' own clients.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.parser import BytesParser
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from tests.support.mock_endpoint import Raw, Said, Sent, completion, error, message, valid

_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


@dataclass(frozen=True)
class Ended:
    """The request was never served: its batch `expired` or was `cancelled`. Or its line is `missing`."""

    how: str


@dataclass
class Held:
    id: str
    created: int
    asked: dict
    """The body of the request that created it."""
    requests: dict
    """Each body, by its custom_id."""
    looks: int = 0
    status: str = "in_progress"
    lines: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    is_cancelled: bool = False
    is_deleted: bool = False
    problem: dict | None = None

    @property
    def is_anthropics(self):
        return "requests" in self.asked

    @property
    def units(self):
        return [Sent("", {}, body, 0).unit for body in self.requests.values()]


class MockBatches:
    def __init__(self, server, script=valid):
        self.script, self.batches, self.files, self.calls, self.served = script, [], {}, [], []
        self.looks = 1
        """A batch ends when it is looked at for this time, alone or in a list."""
        self.finishing = 0
        """How many requests of a cancelled batch are served all the same."""
        self.rejects = lambda batch: None
        """Gives the error for which OpenAI fails a whole batch."""
        self.rearrange = lambda lines: lines[::-1]
        self.before = self.after = lambda step: None
        """Called around each step. Either may give a response, in place of the real one."""
        self._numbers, self._lock, self._origin = count(1), threading.RLock(), server.origin
        server.routes = self._route

    @property
    def left(self):
        """What the provider still holds."""
        return [*self.files, *(one.id for one in self.batches if one.is_anthropics and not one.is_deleted)]

    def _route(self, method, address, headers, body):
        parts = urlsplit(address)
        steps = {
            "POST files": self.upload,
            "GET files": self.list_files,
            "GET files/ID/content": self.download,
            "DELETE files/ID": self.delete_file,
            "POST batches": self.create,
            "GET batches": self.list,
            "GET batches/ID": self.look,
            "POST batches/ID/cancel": self.cancel,
            "GET batches/ID/results": self.results,
            "DELETE batches/ID": self.delete,
        }
        kind, id, rest = re.search("/(files|batches)(?:/([^/]+))?(.*)", parts.path).groups()
        step = steps[f"{method} {kind}{'/ID' if id else ''}{rest}"]
        query = dict(parse_qsl(parts.query))
        with self._lock:
            self.calls.append((step.__name__, headers, query))
            if early := self.before(step.__name__):
                return early
            held = self.files if kind == "files" else {one.id: one for one in self.batches if not one.is_deleted}
            if id and id not in held:
                return error(404, f"No {id} here.")
            given = {"query": query, "headers": headers, "body": body, "anthropics": "/messages/" in parts.path}
            reply = step(held[id] if id else None, **given)
            return self.after(step.__name__) or (reply if isinstance(reply, Raw) else Raw(200, reply))

    def _file(self, name, purpose, content):
        id = f"file-{next(self._numbers)}"
        about = {"id": id, "object": "file", "bytes": len(content), "created_at": 1, "status": "processed"}
        self.files[id] = about | {"filename": name, "purpose": purpose}, content
        return id

    def upload(self, _, headers, body, **__):
        form = BytesParser().parsebytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + body)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
        assert parts.keys() == {"file", "purpose"}
        id = self._file(
            parts["file"].get_filename(), parts["purpose"].get_payload(), parts["file"].get_payload(decode=True)
        )
        return self.files[id][0]

    def list_files(self, _, query, **__):
        return _page([about for about, _ in self.files.values() if about["purpose"] == query["purpose"]], query)

    def download(self, file, **_):
        return file[1]

    def delete_file(self, file, **_):
        del self.files[file[0]["id"]]
        return {"id": file[0]["id"], "object": "file", "deleted": True}

    def create(self, _, body, anthropics, **__):
        asked = json.loads(body)
        lines = (
            asked["requests"] if anthropics else [*map(json.loads, self.files[asked["input_file_id"]][1].splitlines())]
        )
        requests = {line["custom_id"]: line["params" if anthropics else "body"] for line in lines}
        assert len(requests) == len(lines) and all(re.fullmatch(r"[\w-]{1,64}", id) for id in requests)
        assert anthropics or len({one["model"] for one in requests.values()}) == 1
        assert anthropics or {(line["method"], line["url"]) for line in lines} == {("POST", asked["endpoint"])}
        number = next(self._numbers)
        self.batches.append(batch := Held(f"batch_{number}", 1_800_000_000 + number // 10, asked, requests))
        return self._shown(batch)

    def list(self, _, query, anthropics, **__):
        own = [one for one in self.batches if one.is_anthropics == anthropics and not one.is_deleted]
        return _page([self.look(one) for one in own], query)

    def look(self, batch, **_):
        batch.looks += 1
        if batch.status == "in_progress" and (batch.looks >= self.looks or batch.is_cancelled):
            self.end(batch)
        return self._shown(batch)

    def cancel(self, batch, **_):
        if batch.status != "in_progress":
            return error(400, "The batch has ended.")
        batch.is_cancelled = True
        return self._shown(batch)

    def results(self, batch, **_):
        return _json_lines(batch.lines) if batch.status != "in_progress" else error(400, "It has not ended.")

    def delete(self, batch, **_):
        batch.is_deleted = batch.status != "in_progress"
        deleted = {"id": batch.id, "message_batch_id": batch.id, "type": "message_batch_deleted"}
        return deleted if batch.is_deleted else error(400, "It has not ended.")

    def end(self, batch):
        if problem := self.rejects(batch):
            batch.status, batch.problem = "failed", problem
            return
        batch.status = "cancelled" if batch.is_cancelled else "completed"
        for at, (id, body) in enumerate(batch.requests.items()):
            sent = Sent("", {}, body, 0)
            reply = Ended("cancelled") if batch.is_cancelled and at >= self.finishing else self.script(sent)
            reply = Said(reply) if isinstance(reply, str) else reply
            self.served += [(sent, reply)] if isinstance(reply, Said) else []
            batch.status = "expired" if reply == Ended("expired") and not batch.is_cancelled else batch.status
            if reply != Ended("missing"):
                line = _anthropics_line if batch.is_anthropics else _openais_line
                batch.lines.append({"custom_id": id} | line(body["model"], reply))
        batch.lines = self.rearrange(batch.lines)
        for key, is_good in () if batch.is_anthropics else (("output_file_id", True), ("error_file_id", False)):
            if lines := [one for one in batch.lines if ((one["response"] or {}).get("status_code") == 200) == is_good]:
                batch.files[key] = self._file("output.jsonl", "batch_output", _json_lines(lines))

    def _shown(self, batch):
        is_over, size = batch.status != "in_progress", len(batch.requests)
        if not batch.is_anthropics:
            status = "cancelling" if batch.is_cancelled and not is_over else batch.status
            about = {"id": batch.id, "object": "batch", "created_at": batch.created, "status": status}
            good = sum(line["response"] is not None and line["response"]["status_code"] == 200 for line in batch.lines)
            about["request_counts"] = {"total": size, "completed": good, "failed": len(batch.lines) - good}
            errors = batch.problem and {"object": "list", "data": [batch.problem]}
            return about | batch.asked | {"output_file_id": None, "error_file_id": None, "errors": errors} | batch.files
        time = datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z")
        counts = dict.fromkeys(("canceled", "errored", "expired", "processing", "succeeded"), 0)
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": time,
            "expires_at": time,
            "cancel_initiated_at": time if batch.is_cancelled else None,
            "processing_status": "ended" if is_over else "canceling" if batch.is_cancelled else "in_progress",
            "request_counts": counts | {"succeeded" if is_over else "processing": size},
            "results_url": f"{self._origin}/v1/messages/batches/{batch.id}/results" if is_over else None,
        }


def _json_lines(lines):
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def _page(oldest_first, query):
    listed, after = oldest_first[::-1], query.get("after") or query.get("after_id")
    listed = listed[[one["id"] for one in listed].index(after) + 1 :] if after else listed
    size = min(int(query.get("limit", 20)), 3)
    return {
        "data": listed[:size],
        "has_more": len(listed) > size,
        "last_id": listed[:size][-1]["id"] if listed else None,
    }


def _openais_line(model, reply):
    if isinstance(reply, Ended):
        return {"id": "r1", "response": None, "error": {"code": f"batch_{reply.how}", "message": "It was not served."}}
    status, body = (reply.status, reply.body) if isinstance(reply, Raw) else (200, completion(model, reply))
    return {"id": "r1", "response": {"status_code": status, "request_id": "q1", "body": body}, "error": None}


def _anthropics_line(model, reply):
    if isinstance(reply, Ended):
        return {"result": {"type": {"cancelled": "canceled"}.get(reply.how, reply.how)}}
    if isinstance(reply, Raw):
        told = {"type": _ERROR_TYPES.get(reply.status, "api_error"), "message": reply.body["error"]["message"]}
        return {"result": {"type": "errored", "error": {"type": "error", "error": told}}}
    body = message(model, reply)
    return {"result": {"type": "succeeded", "message": body | {"usage": body["usage"] | {"service_tier": "batch"}}}}
