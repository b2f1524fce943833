"""Simon Willison's `llm`, which reaches most providers and local models. It has no file tools."""

from pathlib import Path

from ledger.agents.programs.envelope import count, objects, string
from ledger.agents.protocol import Agent, Launch, Reading, Request

INSTALL = "Install it with: pipx install llm"
REPORTS_COST = False


def program(agent: Agent) -> str:
    return "llm"


def refusal(agent: Agent, tools: tuple[str, ...], exact: bool) -> str | None:
    if tools:
        return f"The agent llm has no tools, and this work needs {','.join(tools)}. Use claude or pi."
    return None


def launch(agent: Agent, request: Request, scratch: Path) -> Launch:
    # Even with --no-log it migrates its database, and two that do so at once leave the user's own half migrated.
    argv = ["llm", "prompt", "--json", "--no-log", "--database", ":memory:"]
    if agent.model:
        argv += ["--model", agent.model]
    files = {}
    if request.system:
        files[scratch / "system.md"] = request.system
        argv += ["--system-fragment", str(scratch / "system.md")]
    # Python would otherwise read the brief in the locale's encoding, which on Windows is not UTF-8.
    return Launch(argv=tuple(argv), stdin=request.prompt, env={"PYTHONUTF8": "1"}, files=files)


def read(stdout: bytes) -> Reading:
    response = next(objects(stdout), {})
    # The name that the provider gave, where there is one, rather than the user's alias for it.
    served = string(response, "resolved_model") or string(response, "response_json", "model")
    return Reading(
        text=string(response, "response"),
        tokens=count([response.get("input_tokens"), response.get("output_tokens")]),
        model=served or string(response, "model") or None,
    )
