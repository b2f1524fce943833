"""pi's chain file: named agents with their tools, and chains of steps through them."""

import re
from collections.abc import Iterable

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.shape import Node, Pattern, Source, document

CHAIN_FILE = ".pi/agents/factory-chain.json"
MAX_TASK = 1 << 20
PROGRAMS = ("claude", "pi", "codex", "llm", "command", "openai", "anthropic")
THINKING = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
MODEL_NAME = Pattern(rf"[^\x00- -][^\x00-\x1f]{{0,{limits.MODEL_LENGTH - 1}}}", 'the name of a model, such as "haiku"')
_WHO = ("program", "model", "thinking")
_TOOLS = Pattern(r"[\w\s,.:-]*", 'a comma-separated list of tools, such as "read,grep,find,ls"')


class Step(Struct, frozen=True, omit_defaults=True):
    """A step with its agent resolved. `role` is the agent's name in the chain file."""

    role: str
    system: str
    tools: tuple[str, ...]
    prompt: str
    gate: str | None
    program: str | None = None
    model: str | None = None
    """Both are the command line's, where the file names none."""
    thinking: str | None = None
    retries: int = 0
    """How often a failed gate sends the step back."""
    pause: bool = False
    """After the step and its gate, a person must approve."""


class _Who(Struct, frozen=True):
    program: str | None = None
    model: str | None = None
    thinking: str | None = None


class _Agent(Struct, frozen=True):
    system: str = ""
    tools: tuple[str, ...] = ()
    who: _Who = _Who()


class Recipe(Struct, frozen=True):
    description: str
    steps: tuple[Step, ...]


def parse_chains(source: Source, problems: list[str]) -> dict[str, Recipe]:
    root = document(source, problems).keys("agents", "chains")
    agents = {name: _agent(node) for name, node in root["agents"].entries(limits.MOST_AGENTS, names=None).items()}
    chains = {}
    for name, node in root["chains"].entries(limits.MOST_CHAINS, names=None).items():
        node.keys("description", "steps")
        steps = tuple(_step(step, agents) for step in node["steps"].items(*limits.STEPS))
        chains[name] = Recipe(_optional(node["description"]), steps)
    if not chains and not problems:
        root["chains"].fail("must name at least one chain")
    return chains


def _optional(node: Node) -> str:
    return node.text(limits.CHAIN_TEXT_LENGTH) if node.given and node.value != "" else ""


def _who(node: Node) -> _Who:
    return _Who(
        node["program"].one_of(PROGRAMS) if node["program"].given else None,
        node["model"].matching(MODEL_NAME) if node["model"].given else None,
        node["thinking"].one_of(THINKING) if node["thinking"].given else None,
    )


def _agent(node: Node) -> _Agent:
    node.keys("description", "tools", "system", *_WHO)
    _optional(node["description"])
    tools = (tool.strip() for tool in node["tools"].matching(_TOOLS).split(","))
    return _Agent(_optional(node["system"]), tuple(dict.fromkeys(filter(None, tools))), _who(node))


def _step(node: Node, agents: dict[str, _Agent]) -> Step:
    node.keys("agent", "prompt", "gate", "retries", "pause", *_WHO)
    role = node["agent"].one_of(agents, "one of the file's agents")
    agent, own = agents.get(role, _Agent()), _who(node)
    prompt, gate = node["prompt"].text(limits.CHAIN_TEXT_LENGTH), _optional(node["gate"]) or None
    retries = node["retries"].integer(*limits.RETRIES) if node["retries"].given else 0
    if retries and not gate and node["gate"].sound:
        node["retries"].report("needs a gate, whose failure sends the step back", 'add a "gate", or remove it.')
    if node["pause"].given and not isinstance(node["pause"].value, bool):
        node["pause"].fail("must be true or false")
    program = own.program or agent.who.program
    # Programs name their models differently, so the model of another program is not handed down.
    model = own.model or (agent.who.model if agent.who.program in (None, program) else None)
    thinking, pause = own.thinking or agent.who.thinking, node["pause"].value is True
    return Step(role, agent.system, agent.tools, prompt, gate, program, model, thinking, retries, pause)


def most_agents(steps: Iterable[Step]) -> int:
    """What the budget counts."""
    return sum(1 + step.retries for step in steps)


def fill_prompt(prompt: str, previous: str, task: str) -> str:
    """In one pass: an output that mentions `$ORIGINAL` is left as it is."""
    return re.sub(r"\$(INPUT|ORIGINAL)", lambda found: previous if found[1] == "INPUT" else task, prompt)
