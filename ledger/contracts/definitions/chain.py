"""pi's chain file: named agents with their tools, and chains of steps through them."""

import re
from collections.abc import Iterable
from typing import Annotated

from msgspec import Struct

from ledger.contracts.recorded import AGENTS, Step
from ledger.contracts.shape import (
    LATER,
    NOT_BLANK,
    Form,
    Node,
    Pattern,
    Source,
    document,
    integer,
    listed,
    matching,
    named,
    one_of,
    read,
    rule,
    text,
)

CHAIN_FILE = ".pi/agents/factory-chain.json"
MAX_TASK = 1 << 20
THINKING = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
MODEL_NAME = Pattern(r"[^\x00- -][^\x00-\x1f]{0,199}", 'the name of a model, such as "haiku"')
_TOOLS = Pattern(r"[\w\s,.:-]*", 'a comma-separated list of tools, such as "read,grep,find,ls"')
_TEXT_LENGTH = 1 << 20

_Optional = Annotated[
    str | None, rule(lambda node, _: node.text(_TEXT_LENGTH) if node.value != "" else "", pattern=f"^$|{NOT_BLANK}")
]
_NEEDS_GATE = {
    "if": {"required": ["retries"], "properties": {"retries": {"type": "integer", "minimum": 1}}},
    "then": {"required": ["gate"], "properties": {"gate": {"type": "string", "minLength": 1}}},
}


class _Who(Form, frozen=True, kw_only=True):
    program: Annotated[
        Annotated[str, one_of(AGENTS)] | None, rule(about="The agent program or model server, in place of --agent.")
    ] = None
    model: Annotated[str | None, matching(MODEL_NAME, "In place of --model.")] = None
    thinking: Annotated[Annotated[str, one_of(THINKING)] | None, rule(about="How hard the model thinks.")] = None


class _AgentForm(_Who, frozen=True, kw_only=True):
    description: _Optional = None
    # The pattern stays out of the schema, where \w would take ASCII only.
    tools: Annotated[str, rule(lambda node, _: node.matching(_TOOLS), 'Comma-separated, such as "read,grep,find,ls".')]
    system: Annotated[_Optional, rule(about="Its system prompt.")] = None


class _StepForm(_Who, frozen=True):
    agent: Annotated[str, rule(about="One of this file's agents."), LATER]
    prompt: Annotated[str, text(_TEXT_LENGTH, "$INPUT is the step before's output, and $ORIGINAL the task.")]
    gate: Annotated[_Optional, rule(about="A command that must succeed after the step.")] = None
    retries: Annotated[int | None, integer(0, 20, "How often a failed gate's output is sent back to the step.")] = None
    pause: Annotated[bool | None, rule(about="After the step and its gate, wait for a person's approval.")] = None

    def check(self, node: Node) -> None:
        if self.retries and not self.gate and node["gate"].sound:
            node["retries"].report("needs a gate, whose failure sends the step back", 'add a "gate", or remove it.')


class _ChainForm(Form, frozen=True, kw_only=True):
    description: _Optional = None
    steps: Annotated[tuple[Annotated[_StepForm, rule(allOf=[_NEEDS_GATE])], ...], listed(1, 1000)]


class ChainFile(Form, frozen=True):
    agents: Annotated[dict[str, _AgentForm], named(200, names=None)]
    chains: Annotated[dict[str, _ChainForm], named(200, names=None), rule(minProperties=1)]


class Recipe(Struct, frozen=True):
    description: str
    steps: tuple[Step, ...]


def parse_chains(source: Source, problems: list[str]) -> dict[str, Recipe]:
    given, chains = read(root := document(source, problems), ChainFile), {}
    for name, chain in given.chains.items():
        steps = zip(root["chains"][name]["steps"].parts, chain.steps, strict=True)
        chains[name] = Recipe(chain.description or "", tuple(_step(node, step, given.agents) for node, step in steps))
    if not chains and not problems:
        root["chains"].fail("must name at least one chain")
    return chains


def _step(node: Node, own: _StepForm, agents: dict[str, _AgentForm]) -> Step:
    role = node["agent"].one_of(agents, "one of the file's agents")
    agent = agents.get(role, _AgentForm(tools=""))
    program = own.program or agent.program
    return Step(
        role=role,
        system=agent.system or "",
        tools=tuple(dict.fromkeys(filter(None, map(str.strip, agent.tools.split(","))))),
        prompt=own.prompt,
        gate=own.gate or None,
        program=program,
        # Programs name their models differently, so the model of another program is not handed down.
        model=own.model or (agent.model if agent.program in (None, program) else None),
        thinking=own.thinking or agent.thinking,
        retries=own.retries or 0,
        pause=bool(own.pause),
    )


def most_agents(steps: Iterable[Step]) -> int:
    """How many agents the steps start if every retry is used, which is what the budget counts."""
    return sum(1 + step.retries for step in steps)


def fill_prompt(prompt: str, previous: str, task: str) -> str:
    """In one pass: an output that mentions `$ORIGINAL` is left as it is."""
    return re.sub(r"\$(INPUT|ORIGINAL)", lambda found: previous if found[1] == "INPUT" else task, prompt)
