"""Tell an agent program's record of using its tools from a reply. A reply must be in a proof, and that must not."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple


class Transcript(NamedTuple):
    program: str
    events: list[dict[str, Any]]


def _events(text: str) -> Iterator[dict[str, Any]]:
    """Of JSON lines, or of one array."""
    for piece in [text] if text.startswith("[") else text.split("\n"):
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


def as_transcript(text: str) -> Transcript | None:
    """None for any other text, also for one that quotes a transcript after some words."""
    text = text.removeprefix("\ufeff").lstrip()
    events = list(_events(text)) if text.startswith(("{", "[")) and '"type"' in text else []
    program = next(filter(None, map(_program_using_a_tool, events)), None)
    return Transcript(program, events) if program else None
