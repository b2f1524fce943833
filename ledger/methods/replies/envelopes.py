"""The JSON that agent programs print around a reply, for output that is piped to `save` as it is.

The adapters read the same shapes, and share no code with this: they follow the programs, while recorded replies
replay through these rules.
"""

from typing import Any

from ledger.text import js


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def enclosed(message: dict[str, Any]) -> str | None:
    """The assistant's text in one of Claude Code's, pi's or Codex's messages; None for anything else."""
    match message.get("type"):
        case "result" if "subtype" in message or "result" in message:
            if message.get("is_error"):
                return ""
            if isinstance(structured := message.get("structured_output"), dict):
                return js.compact(structured)
            return result if isinstance(result := message.get("result"), str) else ""
        case "message_end" if _field(message.get("message"), "role") == "assistant":
            content = message["message"].get("content")
            parts = content if isinstance(content, list) else []
            texts = [_field(part, "text") for part in parts if _field(part, "type") == "text"]
            return "".join(text for text in texts if isinstance(text, str))
        case "item.completed" if _field(message.get("item"), "type") == "agent_message":
            return text if isinstance(text := message["item"].get("text"), str) else ""
    return None
