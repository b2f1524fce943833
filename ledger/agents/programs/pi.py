"""pi: `pi --print --mode json`. Our tool names are its own."""

import os
from pathlib import Path

from ledger.agents import failures
from ledger.agents.programs import (
    PLAIN_SYSTEM,
    Launch,
    Object,
    ProgramOutput,
    StatedFailure,
    count,
    dig,
    items,
    objects,
    stopped_short,
    string,
    total,
)
from ledger.agents.protocol import AgentChoice, Request

INSTALL = "Install it with: npm install -g @earendil-works/pi-coding-agent, or name it in FACTORY_PI_BIN."
REPORTS_COST = True
SEES_IMAGES = False
"""It takes an image, but drops it without a word unless its own list says that the model can see."""

_UNTRUSTING = ("--no-skills", "--no-context-files", "--no-approve")
_ISOLATION = ("--no-tools", "--no-extensions", *_UNTRUSTING)


def refusal(choice: AgentChoice, tools: tuple[str, ...], exact: bool) -> str | None:
    return None


def first_words(choice: AgentChoice) -> tuple[str, ...]:
    program = os.environ.get("FACTORY_PI_BIN") or "pi"
    return (program, "--print", "--mode", "json", "--no-session", "--no-mcp", "--no-prompt-templates")


def launch(choice: AgentChoice, first: tuple[str, ...], request: Request, scratch: Path) -> Launch:
    argv = list(first)
    if choice.model:
        argv += ["--model", choice.model]
    if choice.thinking:
        argv += ["--thinking", choice.thinking]
    path, files = scratch / "system.md", {}
    if request.tools:
        argv += ["--tools", ",".join(request.tools), *(_UNTRUSTING if request.untrusted else ())]
        if request.system:
            files[path] = request.system
            argv += ["--append-system-prompt", str(path)]
    else:
        files[path] = request.system or PLAIN_SYSTEM
        # Appending nothing keeps it from appending the user's APPEND_SYSTEM.md.
        argv += [*_ISOLATION, "--system-prompt", str(path), "--append-system-prompt", ""]
    return Launch(argv=tuple(argv), stdin=request.prompt, files=files)


def read(stdout: bytes, stderr: bytes = b"") -> ProgramOutput:
    billed: list[object] = []
    last: Object = {}
    settled = False
    for event in objects(stdout):
        match event.get("type"):
            case "message_end" if dig(event, "message", "role") == "assistant":
                billed.append(last := event["message"])
            case "compaction_end":
                billed.append(event.get("result"))
            case "turn_start":
                last, settled = {}, False
            case "agent_settled":
                settled = True
    # What it says before it calls a tool is no reply.
    parts = [] if last.get("stopReason") == "toolUse" else items(last, "content")
    return ProgramOutput(
        text="".join(string(part, "text") for part in parts),
        tokens=count(dig(message, "usage", "totalTokens") for message in billed),
        cost_usd=total(dig(message, "usage", "cost", "total") for message in billed),
        model=string(last, "responseModel") or string(last, "model") or None,
        error=stopped_short(last.get("stopReason")) or stopped_short(last.get("rawStopReason")) or _error(last),
        ended=settled or last.get("stopReason") == "stop",
    )


def _error(message: Object) -> StatedFailure | None:
    if message.get("stopReason") not in ("error", "aborted"):
        return None
    words = string(message, "errorMessage") or message["stopReason"]
    # Node's word for a connection that was dropped in mid-reply.
    return StatedFailure(failures.Named("outage") if words == "terminated" else failures.of_error(words), words)
