"""Recognise an agent program's transcript, and read its tool calls.

A page's proof carries every reply, but must leave transcripts out, so one may not be filed as a reply.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple


class Transcript(NamedTuple):
    program: str
    events: list[dict[str, Any]]


def _events(text: str) -> Iterator[dict[str, Any]]:
    """The objects in a text that is JSON lines, or one JSON array."""
    for piece in [text] if re.match(r"\[\s*\{", text) else text.split("\n"):
        with suppress(ValueError, RecursionError):
            value = json.loads(piece) if piece.startswith(("{", "[")) else None
            yield from (event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict))


def _program_using_a_tool(event: dict[str, Any]) -> str | None:
    match event:
        case {"type": "assistant" | "user", "message": {"content": [*parts]}}:
            kinds = [part.get("type") for part in parts if isinstance(part, dict)]
            return "claude" if "tool_use" in kinds or "tool_result" in kinds else None
        case {"type": "tool_execution_start" | "tool_execution_end"}:
            return "pi"
        case {"type": str(), "item": {"type": "command_execution" | "file_change" | "mcp_tool_call"}}:
            return "codex"
    return None


def _is_last_event(line: str) -> bool:
    return any(
        event.get("type") in ("result", "agent_end", "agent_settled", "turn.completed") for event in _events(line)
    )


def as_transcript(text: str) -> Transcript | None:
    """None for any other text, also for one that quotes a transcript. Words may come before one, as a wrapper prints
    them, if it ends the text."""
    text = text.removeprefix("\ufeff").strip()
    is_bare = text.startswith(("{", "[")) or (text.endswith("}") and _is_last_event(text.rpartition("\n")[2]))
    events = list(_events(text)) if is_bare and '"type"' in text else []
    program = next(filter(None, map(_program_using_a_tool, events)), None)
    return Transcript(program, events) if program else None


_TOLD_BY = ("command", "pattern", "query", "url", "file_path", "path")
"""The arguments that say what a call is about. Others, such as the text that is written, are left out."""


def _call(tool: object, arguments: object) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    told = [str(given[name]) for name in _TOLD_BY if given.get(name)]
    return f"{tool}: {' '.join(told) or ', '.join(given)}".removesuffix(": ")


def tool_calls(row: bytes, seen: set[str]) -> Iterator[str]:
    """The calls that a line of a transcript makes. `seen` has the items of Codex, which tells of each several times."""
    for event in _events(row.decode("utf-8", "replace")) if re.search(rb'"(?:tool_|item\.)', row) else ():
        match event:
            case {"type": "assistant", "message": {"content": [*parts]}}:
                uses = (part for part in parts if isinstance(part, dict) and part.get("type") == "tool_use")
                yield from (_call(u.get("name"), u.get("input")) for u in uses if u.get("name") != "StructuredOutput")
            case {"type": "tool_execution_start", "toolName": tool}:
                yield _call(tool, event.get("args"))
            case {"item": {"id": str(id), "type": str(kind)} as item} if id not in seen:
                seen.add(id)
                match item:
                    case {"type": "file_change", "changes": [*changes]}:
                        yield from (_call(one.get("kind"), one) for one in changes if isinstance(one, dict))
                    case {"type": "mcp_tool_call"}:
                        yield _call(item.get("tool"), item.get("arguments"))
                    case {"type": "command_execution" | "web_search"}:
                        yield _call("shell" if kind == "command_execution" else "search", item)
