"""The verbs that have agents do the work: `run`, `chain`, `chains`, `review` and `retry`."""

from __future__ import annotations

import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import click

import ledger
from ledger.contracts.definitions.options import overridden, table
from ledger.errors import InputError, UnfinishedRun
from ledger.text.escaping import clipped, count, first_few, lines

from .bookkeeping import counted_study_lines
from .command import Call, options_of, run_argument, unit_argument, verb
from .decisions import at_terminal, design_lines
from .options import suggested, typed_keywords, typed_values
from .output import columns, tell


def _drive(verb: Callable[..., Any], *arguments: Any) -> Any:
    """What `verb` returns, even if a signal stopped it. The process is ours, so its handlers and limits are too."""
    from ledger.agents.programs import system

    from .progress import Display

    system.allow_many_pipes()
    numbers = system.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    heard = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]  # As under nohup.
    stop = threading.Event()

    def interrupt(number: int, _: object) -> None:
        if number != signal.SIGINT:  # No person is there to give it a second time.
            stop.set()
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in heard}
    try:
        return verb(*arguments, **typed_keywords(), confirm=at_terminal(), stop=stop, progress=Display(), notify=tell)
    except ledger.Interrupted as interrupted:
        return interrupted.result
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _dry_run_lines(found: ledger.DryRun) -> Iterator[str]:
    from ledger.contracts.recorded import ENDPOINTS
    from ledger.core.approval import reuse_lines
    from ledger.projections.bill import estimate_lines

    most = f" (at most {found.most})" if found.most > found.agents else ""
    yield f"{found.run or 'A new run'}: {found.title} ({found.kind})"
    pace = "in batches, within 24 hours" if found.batch else f"{found.wave} at a time, up to {found.timeout:g} s"
    yield f"{count(found.agents, 'agent')} would start{most}, {pace} each."
    yield from design_lines(found.factors, found.repeats)
    yield from found.outlook.sentences if found.outlook else ()
    yield from found.table.lines() if found.table else ()
    for path, text in found.documents.items():
        yield f"The text taken from {path}:"
        yield from (f"  | {line}" for line in lines(text))
    for start in dict.fromkeys(found.starts):
        where = "" if start.agent in ENDPOINTS else f" in {start.folder},"
        who = f"The agent {start.role}" if found.kind == "chain" else f"Each {start.role}"
        yield f"{who},{where} with {', '.join(start.tools) or 'no tools'}:"
        yield f"  {shlex.join(start.arguments)}"
    yield from (f"Issue {id}: {title}" for id, title in found.issues.items())
    yield from (f"Set-up: {command}" for command in found.setup)
    yield from (f"Gate: {command}" for command in found.commands[len(found.setup) :])
    yield from reuse_lines(found.reused, found.reusable)
    yield from estimate_lines(found.estimate)
    if found.approval == "pending":
        yield f"It is over the budget of {found.budget}: none starts until a person approves."
    yield "This was a dry run: nothing started, and nothing was recorded."


def _conclude(call: Call, done: Any, text: Callable[[Any], Iterator[str]]) -> int:
    """Print a dry run, or else the result with its `text`, and give the exit code."""
    if isinstance(done, ledger.DryRun):
        call.show(done, _dry_run_lines(done), done.warnings)
        return 0
    call.show(done, text(done), done.warnings)
    return 0 if done.succeeded else 2 if done.status == "paused" else 1


def _chain_or_review_lines(done: ledger.Chained | ledger.Reviewed) -> Iterator[str]:
    return _chain_lines(done) if isinstance(done, ledger.Chained) else _review_lines(done)


def _chosen(call: Call, run: str | None) -> dict[str, Any]:
    """The options that were typed, over those that a run file or a FOLDER holds."""
    from ledger.storage.files.paths import project_root
    from ledger.storage.inputs.config import names_folder, saved_in

    if run is None or not names_folder(root := project_root(call.directory), run):
        return typed_values()
    return overridden(saved_in(root, run), typed_values())


def _again(stopped: str | None) -> str:
    if typed_values().get("cancel"):
        return "To go on, give the command without --cancel."
    if stopped == "error":
        return "Once that is mended, give the command again."
    return f"To go on, give the same command {'with a higher --max-cost' if stopped == 'max-cost' else 'again'}."


def _missing_lines(done: ledger.Ran | ledger.Studied, by_name: str, how: str, most: int) -> Iterator[str]:
    """Up to `most` units for each reason, and how to ask them again."""
    from ledger.projections.swarm.status import WAS_ERASED

    by_reason: dict[str, dict[str, None]] = {}
    for unit in done.missing:
        by_reason.setdefault(unit.reason, {})[unit.id] = None
    most = 3 if done.stopped == "interrupted" else most  # They only wait for their turn, or in a batch.
    for reason, ids in islice(by_reason.items(), None if isinstance(done, ledger.Ran) else most):
        yield f"  {first_few(list(ids), most)}  {how}: {clipped(reason, 400)}"
    if done.stopped:
        yield f"Stopped: {(done.message or done.stopped).removesuffix('.')}. {_again(done.stopped)}"
    elif by_reason.keys() - {WAS_ERASED}:
        yield "To ask the missing units again, give the same command."
    else:
        return
    if done.stopped in (None, "error"):  # With other options, the command that created it would stop to ask.
        yield f"To change an option and keep this run, name it: {by_name}"


def _run_lines(done: ledger.Ran | ledger.Studied, by_name: str) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.projections.bill import bill_lines
    from ledger.projections.swarm.pairs import pair_lines
    from ledger.projections.swarm.rounds import with_rounds
    from ledger.projections.swarm.status import source_lines
    from ledger.projections.swarm.wording import item_lines, question_lines

    if isinstance(done, ledger.Ran):
        units = done.tally["units"]
        yield f"Disclosure: {done.disclosure}"
        yield f"Provenance: {done.provenance}"
        yield f"{done.run}: {units['valid']} of {units['total']} units answered."
        asked = question_lines(done.questions, done.fields, done.uncertainty, done.measure)
        yield from with_rounds(done.rounds, [*pair_lines(done.pairs), *asked, *item_lines(done.items)])
        yield from caveat_lines(done.caveats)
        yield from _missing_lines(done, by_name, "missing", 100)
        yield from (f"Changed outside every scope: {path}" for path in done.outside_scopes[:20])
        if files := [path for paths in done.brought_back.values() for path in paths]:
            yield f"Brought back: {first_few(files, 20)}"
    else:
        yield from counted_study_lines(done)
        yield from _missing_lines(done, by_name, "missing in a cell or more", 20)
    yield from source_lines(done.sources)
    yield from bill_lines(done.bill, done.sources)
    if isinstance(done, ledger.Ran):
        yield f"Tally: {done.files.markdown}"
    checked = " (replay verified)" if done.replayed else " (hashes verified)" if done.verified else ""
    yield f"Head: {done.head}{checked}"
    yield f"Next: swarm show {done.run}"


@verb(
    "run",
    "swarm run dinners.toml --agent openai --model gpt-6-luna --dry-run",
    "swarm run swarm/launch --vary pitch=a.md,b.md --vary price=4,7 --agent claude",
    "swarm run latest --agent claude --model haiku --max-cost 1",
    "swarm run --definition jury.json --context plan=plan.md --agent llm",
    "swarm run latest --agent command --command 'ollama run --nowordwrap llama3.2'",
    late=options_of("run"),
)
@run_argument(required=False, metavar="[RUN|FILE|FOLDER]")
def run(call: Call, run: str | None, **_: Any) -> int:
    """Have agents answer a run's open units, then tally and verify it.

    Name a RUN, or for a new one give a run FILE (.toml), a FOLDER that `swarm new` wrote, or --definition and its
    files. Options that you type win over the file's. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every unit answered, else 1; the tally is written either way.
    """
    chosen = _chosen(call, run)
    try:
        done = _drive(ledger.run, run)
    except UnfinishedRun as stop:
        raise UnfinishedRun(stop.run, stop.left, suggested("run", stop.run, given=chosen)) from None
    if isinstance(done, ledger.DryRun):
        return _conclude(call, done, _dry_run_lines)
    by_name = suggested("run", done.run, given=chosen)
    if isinstance(done, ledger.Ran):
        call.show(done, _run_lines(done, by_name), done.warnings + done.uncertainty.warnings)
        return 0 if done.succeeded else 1
    if isinstance(done, ledger.Studied):
        return _conclude(call, done, lambda studied: _run_lines(studied, by_name))
    return _conclude(call, done, _chain_or_review_lines)


def _read_task(stream: BinaryIO) -> str:
    from ledger.contracts.definitions.chain import MAX_TASK
    from ledger.contracts.shape import Source, source_text

    problems: list[str] = []
    task = source_text(Source("Task", "standard input", stream.read(4 * MAX_TASK + 4)), problems)
    if task is None:
        raise InputError(*problems)
    return task


def _chain_lines(chained: ledger.Chained) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.core.chain import NO_PROGRAM
    from ledger.projections.bill import bill_lines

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
        yield _again(chained.stopped)
    elif gate and gate.exit_code in NO_PROGRAM:
        yield "A program of the gate was not found, so the step was not sent back. Its work is kept."
        retry = suggested("retry", chained.run, "--gate", "CMD")
        yield f"To check that work again, with this gate or a mended one: {retry}"
    elif chained.status == "failed":
        yield f"To run it again from that step: {suggested('retry', chained.run)}"
        if gate:
            retry = suggested("retry", chained.run, "--gate", "CMD")
            yield f"If the gate is at fault, check that work with a mended one: {retry}"


@verb(
    "chain",
    "swarm chain plan-only 'Add a --quiet flag' --agent claude",
    "swarm chain plan-build - < task.md",
    late=options_of("chain"),
)
@click.argument("name")
@click.argument("task")
def chain(call: Call, name: str, task: str, **_: Any) -> int:
    """Pass a task through a chain of agents, one step after another.

    TASK is the text itself, or - for standard input. After Ctrl-C or a crash, the same command goes on. The exit
    code is 0 when every step answered and every gate passed, 2 when a step waits for approval, else 1.
    """
    text = _read_task(sys.stdin.buffer) if task == "-" and sys.stdin else task
    try:
        done = _drive(ledger.chain, name, text)
    except UnfinishedRun as stop:
        by_name = suggested("run", stop.run, given={"agent": table("chain")["agent"].default} | typed_values())
        raise UnfinishedRun(stop.run, stop.left, by_name) from None
    return _conclude(call, done, _chain_lines)


@verb("chains", "swarm chains", late=options_of("chain", "file"))
def chains(call: Call, file: str | None) -> None:
    """List the chains that this project can run."""
    listed = ledger.chains(file=file, directory=call.directory)
    rows = [(chain.name, " > ".join(chain.steps), chain.description) for chain in listed.chains]
    call.show(listed, [f"Chains in {listed.source}:", *(f"  {row}" for row in columns(rows))])


def _review_lines(reviewed: ledger.Reviewed) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.core.review.state import described
    from ledger.projections.bill import bill_lines
    from ledger.projections.review.status import summary_lines

    yield f"Disclosure: {reviewed.disclosure}"
    yield f"{reviewed.run}: {reviewed.status}{', but a gate fails together' * reviewed.summary.fails_together}."
    yield from caveat_lines(reviewed.caveats)
    for issue in reviewed.summary.issues:
        at = f" at {issue.commit[:10]}" if issue.commit else ""
        worked = f" after {count(issue.rounds, 'round')}, on {issue.branch}{at}" if issue.rounds else ""
        yield f"Issue {issue.id}, {issue.outcome}{worked}"
        details = [issue.reason, *dict.fromkeys(" ".join(str(finding).split()) for finding in issue.findings)]
        if issue.files:
            details += [f"Changed: {first_few([described(file) for file in issue.files], 8)}"]
        details += [f"Changes kept off the branch: {ref}" for ref in issue.set_aside]
        details += [issue.pull_request or reviewed.texts.get(issue.id, "")]
        yield from (f"  {clipped(detail, 600)}" for detail in details if detail)
    yield from summary_lines(reviewed.summary)
    yield from bill_lines(reviewed.bill)
    yield from (f"{branch} is no longer at the reviewed commit, the only one approved." for branch in reviewed.moved)
    yield from (f"Not delivered. {why}" for why in reviewed.undelivered)
    if reviewed.summary.fails_together:
        yield f"To have one issue fit the others: swarm retry {reviewed.run} ISSUE --feedback TEXT"
    if reviewed.message:
        yield f"Stopped: {reviewed.message.removesuffix('.')}. {_again(reviewed.stopped)}"
    elif reviewed.reopens:
        yield f"The same command asks again where an agent failed: {', '.join(reviewed.reopens)}."
    if reviewed.summary.blocked and not reviewed.message:
        yield f"For another round: {suggested('retry', reviewed.run, 'ISSUE', '--feedback', 'TEXT')}"
        yield f"If a block is wrong: swarm override {reviewed.run} ISSUE --reason TEXT"


@verb(
    "review",
    "swarm review issues/12-login.md --setup 'npm ci' --copy .env --gate 'npm test' --protect package.json",
    "swarm review gh:12 gh:13 --reviewer codex --pr",
    "swarm review --branch login --base main --reviewer claude --reviewer codex",
    late=options_of("review"),
)
@click.argument("issues", metavar="[ISSUE]...", nargs=-1, type=click.Path(readable=False))
def review(call: Call, issues: tuple[str, ...], **_: Any) -> int:
    """Have each issue coded on a branch, then judged by a fresh reviewer.

    An ISSUE is a Markdown file, or gh:NUMBER. The reviewer is by default the coder's program and model. Your checkout
    is never touched, and nothing is pushed without --pr. After Ctrl-C or a crash, the same command goes on. The
    exit code is 0 when every issue is approved, else 1.
    """
    return _conclude(call, _drive(ledger.review, issues), _review_lines)


@verb(
    "retry",
    "swarm retry latest 12 --feedback 'an empty list should raise ValueError'",
    "swarm retry latest 2-builder --agent claude --model opus",
    late=options_of("retry"),
)
@run_argument()
@unit_argument(required=False)
def retry(call: Call, run: str, unit: str | None, **_: Any) -> int:
    """Give an issue another round, or run a chain again from a step.

    UNIT is the issue or the step, by default the one that failed. A commit that you added to an issue's branch is
    taken up. A retry is recorded, and counts against the budget.
    """
    return _conclude(call, _drive(ledger.retry, run, unit), _chain_or_review_lines)
