"""Codex: `codex exec --json`. It has sandbox modes in place of an allowlist."""

from pathlib import Path

from ledger.agents.envelope import count, dig, objects, string
from ledger.agents.protocol import PLAIN_SYSTEM, Agent, Launch, Reading, Request

INSTALL = "Install it with: npm install -g @openai/codex"
REPORTS_COST = False


def program(agent: Agent) -> str:
    return "codex"


def refusal(agent: Agent, tools: tuple[str, ...], exact: bool) -> str | None:
    return None


def launch(agent: Agent, request: Request, scratch: Path) -> Launch:
    writes = {"edit", "write", "bash"} & set(request.tools)
    argv = ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check"]
    argv += ["--sandbox", "workspace-write" if writes else "read-only"]
    return Launch(argv=(*argv, "-"), stdin=f"{request.system or PLAIN_SYSTEM}\n\n{request.prompt}")


def read(stdout: bytes, stderr: str) -> Reading:
    text, error, tokens = "", None, []
    for event in objects(stdout):
        match event.get("type"):
            case "item.completed" if dig(event, "item", "type") == "agent_message":
                said = string(event, "item", "text")
                text = said if said.strip() else text
            case "error" | "turn.failed":
                error = string(event, "message") or string(event, "error", "message") or "The turn failed."
            case "turn.completed":
                # It also prints an error for each retry; a turn that completes has got over them.
                error = None
                tokens += [dig(event, "usage", "input_tokens"), dig(event, "usage", "output_tokens")]
    return Reading(text=text, tokens=count(tokens), error=error)
