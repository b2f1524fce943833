"""Simon Willison's `llm`, which reaches most providers and local models. It has no file tools."""

import json
from pathlib import Path

from ledger.agents.programs import (
    Launch,
    ProgramOutput,
    StatedFailure,
    count,
    dig,
    ended_oddly,
    image_files,
    items,
    objects,
    string,
    total,
)
from ledger.agents.protocol import AgentChoice, Request

INSTALL = "Install it with: pipx install llm"
REPORTS_COST = False
SEES_IMAGES = True

_REASONS = ("finish_reason", "finishReason", "stop_reason", "done_reason", "reason")


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    if tools:
        return f"The agent llm has no tools, and this work needs {','.join(tools)}. Use claude or pi."
    if choice.thinking:
        return 'The agent llm has no thinking level that all its models take. Remove "thinking", or use another agent.'
    return None


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    # Even with --no-log it migrates its database, and two that do so at once leave the user's own half migrated.
    return ("llm", "prompt", "--json", "--no-log", "--database", ":memory:")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    argv = list(first)
    if choice.model:
        argv += ["--model", choice.model]
    files = {}
    if request.system:
        files[scratch / "system.md"] = request.system
        argv += ["--system-fragment", str(scratch / "system.md")]
    if has_schema := request.schema is not None:
        files[scratch / "schema.json"] = json.dumps(request.schema)
        argv += ["--schema", str(scratch / "schema.json")]
    images = image_files(request, scratch)
    argv += [f"--attachment={path}" for path in images]
    # Python would otherwise read the brief in the locale's encoding, which on Windows is not UTF-8.
    return Launch(
        argv=tuple(argv), stdin=request.prompt, env={"PYTHONUTF8": "1"}, files=files | images, has_schema=has_schema
    )


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    response = next(objects(stdout), {})
    # The name that the provider gave, where there is one, rather than the user's alias for it.
    served = string(response, "resolved_model") or string(response, "response_json", "model")
    usage = dig(response, "response_json", "usage")  # A gateway states a cost there, and the upstream one beside it.
    upstream = dig(usage, "cost_details", "upstream_inference_cost") if dig(usage, "is_byok") else None
    return ProgramOutput(
        text=string(response, "response"),
        tokens=count([response.get("input_tokens"), response.get("output_tokens")]),
        cost_usd=total([dig(usage, "cost"), dig(usage, "cost", "total_cost"), upstream]),
        model=served or string(response, "model") or None,
        error=_stopped_short(response.get("response_json")),
        ended="response" in response,
    )


def _stopped_short(body: object) -> StatedFailure | None:
    """It keeps the provider's own response, and each provider has its own place for the reason."""
    places = [body, dig(body, "incomplete_details"), *items(body, "choices"), *items(body, "candidates")]
    reasons = [dig(place, key) for place in places for key in _REASONS]
    reasons += ["refusal" for place in places if string(place, "message", "refusal")]
    return next(filter(None, map(ended_oddly, reasons)), None)
