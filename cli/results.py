"""The verbs that read results: `runs`, `inspect`, `show`, `compare`, `calibrate`, `report` and `export`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ledger
from ledger.errors import SwarmError
from ledger.text.escaping import clipped, count, lines

from .command import Call, run_argument, sign_option, unit_argument, verb
from .output import columns, say, say_bytes, tell

if TYPE_CHECKING:
    from ledger.actions.runs import ListedRun


def _runs_row(run: ListedRun) -> tuple[str, ...]:
    if run.problem:
        return run.id, "", run.status, "", "", run.problem
    title = clipped(run.title or "", 60) + (" (imported)" if run.imported else "")
    title = f"(not in this folder, by {clipped(run.by or '', 60)})" if run.elsewhere else title
    status = f"{run.status}, interrupted" if (run.status, run.activity) == ("tallied", "interrupted") else run.status
    status = "waiting for a batch" if run.activity == "waiting" else status
    status += ", but a gate fails together" * run.fails_together
    created = (run.created_at or "")[:16].replace("T", " ")
    return run.id, run.kind or "", status, "" if run.valid is None else f"{run.valid}/{run.units}", created, title


@verb("runs", "swarm runs")
def runs(call: Call) -> None:
    """List the project's runs, newest first."""
    listed = ledger.runs(directory=call.directory)
    table = columns([("run", "kind", "status", "valid", "created (UTC)", "title"), *map(_runs_row, listed.runs)])
    call.show(listed, table if listed.runs else ["No runs yet. To see one, run: swarm demo"])


def _inspect_lines(found: ledger.Inspected) -> Iterator[str]:
    from ledger.projections.bill import bill_lines
    from ledger.projections.log import when, who

    n = found.counts
    yield f"{found.run['id']}: {found.status} ({found.run['kind']}, {found.budget.decision})"
    yield f"units {n.units}, briefed {n.briefed}, valid {n.valid}, invalid {n.invalid}, missing {n.missing}"
    yield f"Disclosure: {found.disclosure}"
    if found.activity == "running":
        yield f"Its agents are at work. To watch: swarm log {found.run['id']} --follow"
    elif found.activity == "interrupted":
        yield "It was killed or stopped early. The same command goes on with it."
    for batch in found.batches:
        where = f"{batch.server} ({batch.agent}/{batch.model})"
        if batch.requests:
            sent = f"since {when(batch.since)} UTC" + ("" if batch.id else ", if it arrived")
            yield f"Batch {batch.id or batch.name}: {count(batch.requests, 'request')} waiting at {where} {sent}."
        else:
            yield f"Batch {batch.id or batch.name}: its files are still to be deleted at {where}."
    if found.batches and found.activity != "running":
        yield "The same command collects. With --cancel it cancels, keeps what is paid for, and deletes the files."
    if approved := found.approved:
        yield f"Approved by {who(approved.by)} at {when(approved.at)} UTC."
    if found.approved_as:
        yield f"Its work was approved later, as {found.approved_as}."
    yield from (f"  {id}  {state}" for id, state in found.progress.items())
    yield from bill_lines(found.bill)


@verb("inspect", "swarm inspect latest")
@run_argument()
def inspect(call: Call, run: str) -> None:
    """Say where a run stands: status, counts, approval and bill."""
    found = ledger.inspect(run, directory=call.directory)
    call.show(found, _inspect_lines(found), found.warnings)


def _draw(call: Call, result: Any) -> None:
    """Print a result that has a layout."""
    from ledger.result.terminal import draw, warnings_in

    call.show(result, draw(blocks := result._blocks()), warnings_in(blocks))


def _cut_options() -> list[click.Parameter]:
    told = {
        "--split": ("NAME[=X,Y]", "Split by a card's field or answer.NAME. A number's bands start at X and Y."),
        "--where": ("CONDITION", "Count only the units that meet it, such as buys=yes or 'age>=40'."),
        "--measure": ("FIELD", "The question to lead with, and to test."),
        "--nps": ("FIELD", "Give the net promoter score of a scale from 0 to 10."),
        "--best": ("FIELD=low", "The end of a question that wins: low or high."),
    }
    return [click.Option([flag], metavar=value, multiple=True, help=text) for flag, (value, text) in told.items()]


@verb(
    "show",
    "swarm show latest",
    "swarm show latest --split age --where buys=yes",
    "swarm show latest B007",
    late=_cut_options,
)
@run_argument()
@unit_argument(required=False)
def show(call: Call, run: str, unit: str | None, **cut: Any) -> None:
    """Show the last tally with bars, or one unit in full.

    For a unit: its card, brief, attempts and answer. UNIT may also be a chain's step or a review's issue, and RUN a
    ledger file.
    """
    shown = ledger.show(run, unit, **cut, directory=call.directory)
    _draw(call, shown)


def _base_option() -> list[click.Parameter]:
    from ledger.contracts.recorded import BASES

    told = "answered leaves a skipped question out of its rate."
    return [click.Option(["--base"], type=click.Choice(BASES), help=told)]


@verb(
    "compare",
    "swarm compare k3fa latest",
    "swarm compare k3fa latest --measure appeal --measure buys",
    late=_base_option,
)
@run_argument("a")
@run_argument("b")
@click.option(
    "--measure", metavar="FIELD", multiple=True, help="A boolean, scale or number to test. Repeat it for several."
)
def compare(call: Call, a: str, b: str, measure: tuple[str, ...], base: str | None) -> None:
    """Compare two runs: what differs, and is the change clear?

    A and B are runs or ledger files, each taken as of its last tally. Runs with the same cards (the same profile, n
    and seed) are compared unit by unit, which needs far fewer units to show a difference.
    """
    compared = ledger.compare(a, b, measure=measure, base=base, directory=call.directory)
    _draw(call, compared)


def _precision(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float] | None:
    """The empty name stands for the leading field."""
    wanted = {}
    for text in given:
        name, _sign, number = text.rpartition("=")
        if name in wanted:
            raise click.BadParameter(f"it is given twice for {name or 'the leading field'}. Keep one.")
        try:
            wanted[name] = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            raise click.BadParameter(f"it takes a number, as in 3%, 0.1 or price=0.5, not {text}.") from None
    return wanted or None


def _one_table(_context: click.Context, _option: click.Parameter, files: tuple[str, ...]) -> str | None:
    if len(set(files)) > 1:
        raise SwarmError('--human takes one table. Put the rows of all in one, with who gave each in a column "rater".')
    return files[0] if files else None


@verb("calibrate", "swarm calibrate latest --pick 60", "swarm calibrate latest --human people.csv")
@run_argument()
@click.option("--pick", metavar="N", type=int, help="Write a random sample of N as a sheet for people to fill in.")
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="Where that sheet goes.")
@click.option("--semicolons", is_flag=True, help="A sheet for an Excel that writes 1,5 for one and a half.")
@click.option(
    "--human",
    metavar="FILE",
    multiple=True,
    callback=_one_table,
    type=click.Path(readable=False),
    help="People's answers: a table with id, perhaps rater, and a column per field.",
)
@click.option("--id", metavar="COLUMN", help="That table's column of ids.  [default: id]")
@click.option("--column", metavar="FIELD=HEADING", multiple=True, help="The column that answers a question.")
@click.option("--codes", metavar="FIELD=CELL:ANSWER,...", multiple=True, help="What codes mean, as in buys=1:yes,2:no.")
@click.option("--benchmark", is_flag=True, help="These people match no unit: set their figures beside the model's.")
@click.option("--dry-run", is_flag=True, help="Show how that table is read, and record nothing.")
@click.option("--encoding", metavar="NAME", help="That table's code page, such as windows-1252.  [default: Unicode]")
@click.option(
    "--precision",
    metavar="[FIELD=]X",
    multiple=True,
    callback=_precision,
    help="Tell how many more people would bring the interval within X either way, such as 3%.",
)
@click.option("--epsilon", metavar="X", type=float, help="The alt-test's allowance for the model.  [default: 0.1]")
@sign_option("the calibration")
def calibrate(call: Call, run: str, column: tuple[str, ...], codes: tuple[str, ...], **options: Any) -> None:
    """Correct a run's figures with real people's answers.

    People answer a random few of the same units or items. It then tells what they would say of all, with an interval,
    and how far off the model is. From then on, show and the report lead with that. Calibrating again replaces it.

    In a study each person sees one variant, and the result says whether they confirm the model's winner.
    """
    from ledger.contracts.definitions.option_types import parse_columns

    meanings = {name.strip(): text for name, _, text in (one.partition("=") for one in codes)}
    if len(meanings) < len(codes) or not all(meanings.values()):
        raise click.UsageError("--codes is written FIELD=CELL:ANSWER,..., once for each field, as in buys=1:yes,2:no.")
    options |= {"columns": parse_columns(column), "codes": meanings}
    _draw(call, ledger.calibrate(run, **options, directory=call.directory, by=call.by))


def _open(file: str) -> None:
    import webbrowser  # It imports subprocess, which the other verbs do without.

    if not webbrowser.open(Path(file).as_uri()):
        tell(f"Warning: No browser could be opened. Open {file} yourself.")


@verb("report", "swarm report latest --proof --open", "swarm report k3fa latest --out pitches.html", late=_cut_options)
@run_argument()
@run_argument("other", required=False)
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="Where it goes.")
@click.option("--proof", is_flag=True, help="Put what replay needs in the page, for swarm verify and swarm import.")
@click.option("--open", "opens", is_flag=True, help="Open it in the browser.")
def report(call: Call, run: str, other: str | None, out: str | None, proof: bool, opens: bool, **cut: Any) -> None:
    """Write one self-contained HTML page to hand on.

    With OTHER, the page compares the two runs. It goes under .bmad-plus/swarm/reports/RUN/ unless --out says
    otherwise, and holds the contexts, every card and every answer. No file is replaced unless it is an earlier report.
    """
    from ledger.core.caveats import caveat_lines

    done = ledger.report(run, other, out=out, proof=proof, **cut, directory=call.directory)
    heads = [f"Head of {id}: {head}" for id, head in done.heads.items()]
    said = [f"Disclosure: {done.disclosure}", f"Provenance: {done.provenance}"]
    call.show(done, [*said, done.file, *caveat_lines(done.caveats), *heads], done.warnings)
    if opens:
        _open(done.file)


def _say_safely(piece: bytes) -> None:
    say(lines(piece.decode("utf-8-sig")))


def _format_option() -> list[click.Parameter]:
    from ledger.actions.export import FORMATS

    return [click.Option(["--format"], type=click.Choice(FORMATS), help="[default: by the suffix of --out, else csv]")]


@verb("export", "swarm export latest --out answers.csv", "swarm export k3fa 9x2m --format jsonl", late=_format_option)
@run_argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="FILE", type=click.Path(readable=False), help="Where it goes.")
@click.option("--semicolons", is_flag=True, help="CSV for an Excel that writes 1,5 for one and a half.")
def export(call: Call, runs: tuple[str, ...], format: str | None, out: str | None, semicolons: bool) -> None:
    """Export one row per unit as CSV, JSON lines or SQLite.

    Card and answer stand side by side, for unanswered units too. Without --out, CSV and JSON lines go to stdout, and
    SQLite under .bmad-plus/swarm/reports/RUN/. No file is replaced unless it is an earlier export.
    """
    from ledger.core.caveats import caveat_lines

    # A file or a pipe gets the exact bytes; a terminal gets no control character.
    write = None if call.json else _say_safely if sys.stdout and sys.stdout.isatty() else say_bytes
    done = ledger.export(runs, format=format, out=out, semicolons=semicolons, write=write, directory=call.directory)
    text = []
    if done.file:
        text = [
            f"Disclosure: {done.disclosure}",
            f"Provenance: {done.provenance}",
            f"{done.file}: {count(done.rows, 'row')}.",
            *caveat_lines(done.caveats),
        ]
        text += [f"Head of {run}: {head}" for run, head in done.heads.items()]
    elif not call.json:  # The rows have stdout to themselves.
        tell(*caveat_lines(done.caveats))
    call.show(done, text, done.warnings)
