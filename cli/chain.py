import sys
from collections.abc import Iterator
from typing import Any

import click

from ledger.agents.protocol import Agent
from ledger.flows.chain import Chained, chain, read_task
from ledger.flows.dry_run import Preview
from ledger.projections.bill import bill_lines
from ledger.text.escaping import lines

from .chains import file_option
from .shared.command import Call, verb
from .shared.driving import again, agent_option, command_option, model_option, orders, pace_options, show_dry_run
from .shared.inputs import approved_option


def _lines(chained: Chained) -> Iterator[str]:
    yield f"Disclosure: {chained.disclosure}"
    yield f"{chained.run}: {chained.status}: {chained.reason.removesuffix('.')}."
    yield from (f"  {id}  {state}" for id, state in chained.progress.items())
    if chained.output.strip():
        yield from ("", *lines(chained.output), "")
    yield from bill_lines(chained.bill)
    yield again(chained.reason) if chained.status == "stopped" else f"Files: {chained.directory}"


def conclude(call: Call, chained: Chained) -> int:
    call.show(chained, _lines(chained), chained.warnings)
    return 0 if chained.succeeded else 1


@verb("chain", "swarm chain plan-only 'Add a --quiet flag' --agent claude", "swarm chain plan-build - < task.md")
@click.argument("name")
@click.argument("task")
@file_option
@agent_option("--agent", "NAME", default="pi", show_default=True)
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
    done = chain(name, text, file, Agent(agent, model, program), orders(call, **how))
    return show_dry_run(call, done) if isinstance(done, Preview) else conclude(call, done)
