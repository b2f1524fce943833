import sys
from typing import Any

import click

from ledger.agents.protocol import Agent
from ledger.flows.chain import chain, read_task

from .chains import file_option
from .command import Call, verb
from .driving import AGENTS, command_option, conclude, model_option, orders, pace_options
from .inputs import approved_option


@verb("chain", "swarm chain plan-only 'Add a --quiet flag' --agent claude", "swarm chain plan-build - < task.md")
@click.argument("name")
@click.argument("task")
@file_option
@click.option("--agent", metavar="NAME", default="pi", show_default=True, help=f"One of {AGENTS}.")
@model_option
@command_option
@pace_options()
@approved_option
def command(
    call: Call, name: str, task: str, file: str | None, agent: str, model: str | None, program: str | None, **how: Any
) -> int:
    """Pass a task through a chain of agents, one step after another.

    TASK is the text itself, or - for standard input. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every step answered and every gate passed, else 1.
    """
    text = read_task(sys.stdin.buffer) if task == "-" and sys.stdin else task
    return conclude(call, chain(name, text, file, Agent(agent, model, program), orders(call, **how)))
