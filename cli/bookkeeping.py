"""The verbs that keep the books while others start the agents: `init`, `briefs`, `check`, `save`, `tally`, `plan`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

import click

import ledger
from ledger.errors import SwarmError
from ledger.text.escaping import both_ends, clipped, count, lines

from .command import Call, options_of, run_argument, sign_option, unit_argument, verb
from .output import columns, tell

_LONGEST_SHOWN = 100_000
"""Of the sample brief, in characters. `--json` has it whole."""


def _preview_lines(shown: ledger.Previewed) -> Iterator[str]:
    verdict = ": a person must approve it" if shown.needs_approval else ""
    size = count(shown.n, "unit") + (f" in a study of {shown.study_units}" if shown.study_units else "")
    yield f"The inputs are valid: a {shown.kind} of {size}, budget {shown.budget}{verdict}."
    yield f"Disclosure: {shown.disclosure}"
    if shown.quotas:
        yield "Quotas:"
        yield from columns(
            [
                ("" if position else f"  {name}", value, str(units).rjust(len(str(shown.n))))
                for name, counts in shown.quotas.items()
                for position, (value, units) in enumerate(counts.items())
            ]
        )
    else:
        yield f"Units: {clipped(', '.join(shown.units), 400)}"
    yield from shown.table.lines() if shown.table else ()
    if shown.columns:
        yield f"Columns that enter the ledger, besides the id: {', '.join(shown.columns)}"
    yield f"The brief of {shown.brief.unit}:"
    yield from (f"  | {line}".rstrip() for line in lines(both_ends(shown.brief.text, _LONGEST_SHOWN)))
    same_cards = "" if shown.seed is None else f" --seed {shown.seed} deals these cards."
    yield f"No run was created. Next: the same command without --dry-run.{same_cards}"


def created_lines(made: ledger.Created) -> Iterator[str]:
    if made.approval == "pending":
        yield f"{made.run}: needs approval. {made.next}"
        yield f"Or a person approves these very inputs with: swarm approve {made.run}"
        return
    units = made.n if made.kind == "study" else len(made.units)
    yield f"{made.run}: {made.kind} of {units} units, budget {made.budget}, approval {made.approval}."
    if made.kind not in ("chain", "review"):
        yield "Units listed, no seed." if made.seed is None else f"Seed {made.seed} (same seed, same cards)."
    yield f"Next: {made.next}"


@verb(
    "init",
    "swarm init swarm/launch",
    "swarm init --definition panel.json --profile buyers.json --context pitch=pitch.md --n 24",
    "swarm init --definition jury.json --context plan=plan.md --dry-run",
    late=options_of("init"),
)
@click.argument("folder", required=False, metavar="[FILE|FOLDER]", type=click.Path(readable=False))
def init(call: Call, folder: str | None, dry_run: bool, confirm_secret: bool, **_: Any) -> int:
    """Create a run: freeze its inputs and deal its units.

    FOLDER is a run file (.toml), or a folder that `swarm new` wrote; options that you type win over its own.
    A run that needs more agents than the budget is recorded as refused, and the exit code is 2.
    """
    from .options import typed_keywords

    keywords = typed_keywords()
    go_on = keywords.pop("confirm_secret")
    if dry_run:
        shown = ledger.init(folder=folder, **keywords)
        call.show(shown, _preview_lines(shown), shown.warnings)
        return 0
    told: list[str] = []

    def confirm(warning: str) -> bool:
        if call.json:
            return confirm_secret
        told.append(warning)
        tell(f"Warning: {warning}")
        return bool(go_on(warning))

    made = ledger.init(folder=folder, confirm_secret=confirm, **keywords)
    call.show(made, created_lines(made), [warning for warning in made.warnings if warning not in told])
    return 2 if made.approval == "pending" else 0


def _briefs_lines(briefed: ledger.Briefed) -> Iterator[str]:
    yield f"{briefed.run}: {briefed.pending} of {briefed.units} units need a sub-agent, in waves of {briefed.wave}."
    for wave in briefed.waves:
        yield f"Wave {wave.index}:"
        yield from (f"  {unit.id}  {unit.brief}" for unit in wave.units)
    yield f"Each sub-agent: {briefed.instruction}"
    yield f"Disclosure: {briefed.disclosure}"


@verb("briefs", "swarm briefs latest --wave 5")
@run_argument()
@click.option("--wave", type=int, metavar="N", help="How many agents to start at once.  [default: the run's]")
def briefs(call: Call, run: str, wave: int | None) -> None:
    """Write a brief for each unit that has no valid answer."""
    briefed = ledger.briefs(run, wave=wave, directory=call.directory, by=call.by)
    call.show(briefed, _briefs_lines(briefed), briefed.warnings)


def _check_lines(checked: ledger.Checked) -> Iterator[str]:
    yield f"{checked.run}: {checked.valid} of {checked.units} valid answers."
    for unit in checked.pending:
        yield f"  {unit.id}  {unit.state}: {clipped(unit.reason, 10000)}"
        if unit.hint:
            yield f"  {' ' * len(unit.id)}  {unit.hint}"


@verb("check", "swarm check latest")
@run_argument()
def check(call: Call, run: str) -> int:
    """Say which units still need an answer, and why.

    The exit code is 0 when every unit has a valid answer, else 1. Nothing is recorded or written.
    """
    checked = ledger.check(run, directory=call.directory)
    call.show(checked, _check_lines(checked), checked.warnings)
    return 1 if checked.pending else 0


@verb("save", "swarm save latest B001 --input reply.txt", "my-agent < brief.md | swarm save latest B001 --input -")
@run_argument()
@unit_argument()
@click.option(
    "--input", "file", metavar="FILE", type=click.Path(readable=False), help="What the agent printed; - is stdin."
)
def save(call: Call, run: str, unit: str, file: str | None) -> None:
    """File the answer that an agent printed.

    Prose, fences, reasoning blocks and an agent's JSON envelope around the answer are fine. The answer itself is
    never repaired, and a unit's first valid answer is final.
    """

    if file == "-" and sys.stdin is None:
        raise SwarmError("--input - reads standard input, which is closed. Pipe the reply in, or name a file.")
    if file == "-" and sys.stdin.isatty():
        tell(f"Paste the reply, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'} on a new line.")
    saved = ledger.save(
        run, unit, input=sys.stdin.buffer if file == "-" else file, directory=call.directory, by=call.by
    )
    call.show(saved, [f"{saved.run}: answer of {saved.unit} filed at {saved.answer}"], saved.warnings)


def _tally_lines(counted: ledger.Counted) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.projections.bill import bill_lines
    from ledger.projections.swarm.status import source_lines
    from ledger.projections.swarm.wording import item_lines, question_lines

    units = counted.tally["units"]
    yield counted.files.markdown
    yield f"{units['valid']} of {units['total']} units counted; {len(units['skipped'])} skipped."
    yield f"Disclosure: {counted.banner}"
    yield f"Provenance: {counted.provenance}"
    lines = list(question_lines(counted.questions, counted.fields, counted.uncertainty, counted.measure))
    if counted.calibration or counted.benchmark:
        from ledger.projections.swarm.corrected import lines_with_people

        lines = lines_with_people(counted.calibration, counted.benchmark, lines)
    lines += item_lines(counted.items)
    if counted.pairs or counted.rounds:
        from ledger.projections.swarm.pairs import pair_lines
        from ledger.projections.swarm.rounds import with_rounds

        lines = with_rounds(counted.rounds, [*pair_lines(counted.pairs), *lines])
    yield from lines
    yield from caveat_lines(counted.caveats)
    yield from source_lines(counted.sources)
    yield from bill_lines(counted.bill, counted.sources)
    yield f"Head: {counted.head}"


def counted_study_lines(counted: ledger.CountedStudy) -> Iterator[str]:
    from ledger.core.caveats import caveat_lines
    from ledger.projections.study.blocks import question_blocks
    from ledger.result.terminal import draw

    yield f"Disclosure: {counted.disclosure}"
    yield f"Provenance: {counted.provenance}"
    *said, size = counted.outcome
    yield f"{counted.run}: {size}"
    yield from said
    yield from draw(question_blocks(counted.study))
    yield from caveat_lines(counted.caveats)


@verb("tally", "swarm tally latest")
@run_argument()
@click.option("--out", metavar="FILE", help="Where the Markdown goes: under .bmad-plus/swarm/reports/RUN/.")
@sign_option("the tally")
def tally(call: Call, run: str, out: str | None, sign: str | None) -> None:
    """Count the valid answers into tally.json and tally.md.

    Keep the head hash that it prints: `swarm verify RUN --head HASH` shows that the log was not cut or rewritten.
    """
    counted = ledger.tally(run, out=out, sign=sign, directory=call.directory, by=call.by)
    if isinstance(counted, ledger.Counted):
        call.show(counted, _tally_lines(counted), counted.warnings + counted.uncertainty.warnings)
    else:
        call.show(counted, [*counted_study_lines(counted), f"Head: {counted.head}"], counted.warnings)


@verb("plan", "swarm plan latest")
@run_argument()
@click.option("--out", metavar="FILE", help="Where the plan goes: under .bmad-plus/swarm/reports/RUN/.")
def plan(call: Call, run: str, out: str | None) -> None:
    """Export a fanout as Nexus plans of up to 200 tasks."""
    planned = ledger.plan(run, out=out, directory=call.directory, by=call.by)
    lines = [f"{one.path}: {one.tasks} tasks, {planned.max_parallel} in parallel." for one in planned.plans]
    call.show(planned, [*lines, f"Next: {planned.next}"])
