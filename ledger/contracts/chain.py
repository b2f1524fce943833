"""pi's chain file: named agents with their tools, and chains of steps through them."""

import re

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.shape import Node, Pattern, Source, document

CHAIN_FILE = ".pi/agents/factory-chain.json"
MAX_TASK = 1 << 20
_TOOLS = Pattern(r"[\w\s,.:-]*", 'a comma-separated list of tools, such as "read,grep,find,ls"')


class Step(Struct, frozen=True):
    """A step with its agent resolved. `role` is the agent's name in the chain file."""

    role: str
    system: str
    tools: tuple[str, ...]
    prompt: str
    gate: str | None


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


def _agent(node: Node) -> tuple[str, tuple[str, ...]]:
    node.keys("description", "tools", "system")
    _optional(node["description"])
    tools = (tool.strip() for tool in node["tools"].matching(_TOOLS).split(","))
    return _optional(node["system"]), tuple(dict.fromkeys(filter(None, tools)))


def _step(node: Node, agents: dict[str, tuple[str, tuple[str, ...]]]) -> Step:
    node.keys("agent", "prompt", "gate")
    role = node["agent"].one_of(agents, "one of the file's agents")
    system, tools = agents.get(role, ("", ()))
    return Step(role, system, tools, node["prompt"].text(limits.CHAIN_TEXT_LENGTH), _optional(node["gate"]) or None)


def fill_prompt(prompt: str, previous: str, task: str) -> str:
    """In one pass: an output that mentions `$ORIGINAL` is left as it is."""
    return re.sub(r"\$(INPUT|ORIGINAL)", lambda found: previous if found[1] == "INPUT" else task, prompt)
