import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from ledger import Chained, DryRun, chain
from ledger.contracts.definitions.chain import MAX_TASK
from ledger.contracts.shape import Source, source_text
from ledger.core.caveats import caveat_lines
from ledger.core.chain import NO_PROGRAM
from ledger.errors import InputError, UnfinishedRun
from ledger.projections.bill import bill_lines
from ledger.text.escaping import clipped, lines

from .options import flags, suggested
from .shared.command import Call, verb
from .shared.driving import (
    again,
    drive,
    show_dry_run,
)


def _read_task(stream: BinaryIO) -> str:
    problems: list[str] = []
    task = source_text(Source("Task", "standard input", stream.read(4 * MAX_TASK + 4)), problems)
    if task is None:
        raise InputError(*problems)
    return task


def _lines(chained: Chained) -> Iterator[str]:
    yield f"Disclosure: {chained.disclosure}"
    yield f"{chained.run}: {chained.status}: {chained.reason.removesuffix('.')}."
    yield from caveat_lines(chained.caveats)
    yield from (f"  {id}  {state}" for id, state in chained.progress.items())
    if chained.output.strip():
        yield from ("", *lines(chained.output), "")
    if (gate := chained.failed_gate) and gate.output.strip():
        yield f"The end of the gate's output (for all of it: swarm show {chained.run} {gate.step}):"
        yield from (f"  | {clipped(line, 400)}" for line in lines(gate.output.rstrip())[-15:])
    yield from bill_lines(chained.bill)
    if chained.status != "stopped":
        yield f"Files: {chained.directory}"
    if chained.status == "paused":
        yield f"A person lets it go on with: swarm approve {chained.run}"
        yield f"Or has the step done again: {suggested('retry', chained.run, '--feedback', 'TEXT')}"
    elif chained.goes_on:
        yield again(chained.stopped)
    elif gate and gate.exit_code in NO_PROGRAM:
        yield "A program of the gate was not found, so the step was not sent back. Its work is kept."
        retry = suggested("retry", chained.run, "--gate", "CMD")
        yield f"To check that work again, with this gate or a mended one: {retry}"
    elif chained.status == "failed":
        yield f"To run it again from that step: {suggested('retry', chained.run)}"


def conclude(call: Call, chained: Chained) -> int:
    call.show(chained, _lines(chained), chained.warnings)
    return 0 if chained.succeeded else 2 if chained.status == "paused" else 1


@verb(
    "chain",
    "swarm chain plan-only 'Add a --quiet flag' --agent claude",
    "swarm chain plan-build - < task.md",
    late=lambda: flags("chain"),
)
@click.argument("name")
@click.argument("task")
def command(call: Call, name: str, task: str, **_: Any) -> int:
    """Pass a task through a chain of agents, one step after another.

    TASK is the text itself, or - for standard input. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every step answered and every gate passed, 2 when a step waits for approval, else 1.
    """
    text = _read_task(sys.stdin.buffer) if task == "-" and sys.stdin else task
    try:
        done = drive(chain, name, text)
    except UnfinishedRun as stop:
        by_name = suggested("run", stop.run)
        raise UnfinishedRun(stop.run, stop.left, by_name) from None
    return show_dry_run(call, done) if isinstance(done, DryRun) else conclude(call, done)
