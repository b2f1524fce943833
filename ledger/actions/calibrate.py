"""`calibrate`: attach real people's answers to a run and correct its figures, or draw the sample to ask them about."""

from collections.abc import Mapping
from contextlib import nullcontext
from numbers import Integral
from shlex import quote
from typing import Any, overload

from msgspec.structs import asdict

from ledger import events as ev
from ledger.analysis.calibration import CalibratedField
from ledger.core.caveats import Caveat, caveats
from ledger.core.erasure.decide import may_be_back, require_none_erased
from ledger.core.provenance import provenance
from ledger.core.swarm import calibration as rules
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.methods.human import LABEL, answerable, read_sheet
from ledger.projections.rows import LONGEST_CELL, as_csv
from ledger.projections.swarm.calibration import FEW, Calibration, attached, calibration, sample, sheet_rows
from ledger.projections.swarm.corrected import calibration_blocks
from ledger.projections.views import framed
from ledger.result import Result
from ledger.result.blocks import Block, Bullets, Fields, Paragraph, Section
from ledger.storage.files.outputs import destination, holding_outputs, write_output
from ledger.storage.files.paths import PathLike, input_path, project_root
from ledger.storage.files.reading import read_input
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import OpenRun, WritableRun, of_kind, open_run, to_write
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.records import add_tally, target
from ledger.storage.ledger.signatures import sign_decision
from ledger.text.escaping import count, first_few

EPSILON = 0.1
Precision = float | Mapping[str, float]


class Corrected(Result, frozen=True, kw_only=True):
    """From `summary` to `replaces`, it is the `calibration` that `show` gives."""

    disclosure: str
    provenance: str
    run: str
    title: str
    summary: str
    fields: dict[str, CalibratedField]
    level: float
    assumption: str
    picked: bool
    of: str
    file: str
    answers: int
    attached_by: str
    attached_at: str
    replaces: int
    head: str
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...]

    def _calibration(self) -> Calibration:
        shared = {name: value for name, value in asdict(self).items() if name in Calibration.__struct_fields__}
        return Calibration(**shared, cautions=())

    def _blocks(self) -> list[Block]:
        body = calibration_blocks(self._calibration(), {})
        return framed(self, self.disclosure, [f"{self.title} ({self.run})"], body, [f"Head: {self.head}"])


class Picked(Result, frozen=True, kw_only=True):
    run: str
    file: str
    of: str
    ids: tuple[str, ...]
    filled: int
    """How many of them people have answered already."""
    questions: dict[str, str]
    """By column, what to write in it."""
    next: str
    warnings: tuple[str, ...]

    def _blocks(self) -> list[Block]:
        picked = f"{self.file}: {count(len(self.ids), self.of)}, picked at random, without the model's answers."
        filled = f" The {self.filled} that people have answered are filled in." if self.filled else ""
        how = (
            'Have people fill in these columns. For several on one id, copy its row and name each in a column "rater".'
        )
        columns = Section(how, [Fields(list(self.questions.items()))])
        return [
            Paragraph(picked + filled),
            Bullets(self.warnings, "warnings"),
            columns,
            Paragraph(f"Next: {self.next}"),
        ]


@overload
def calibrate(
    run: str,
    *,
    human: PathLike,
    epsilon: float | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Corrected: ...
@overload
def calibrate(
    run: str,
    *,
    pick: int,
    out: PathLike | None = None,
    semicolons: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Picked: ...
def calibrate(
    run: str,
    *,
    human: PathLike | None = None,
    pick: int | None = None,
    epsilon: float | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    out: PathLike | None = None,
    semicolons: bool = False,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Corrected | Picked:
    """With `human`, put a table of people's answers on record, and tell what people would say of all units.

    The run is tallied first, if its tally is behind. `precision` is by field, or else of the leading one.
    With `pick`, write a random sample of that size as a sheet for people to fill in, and record nothing.
    """
    if (human is None) == (pick is None):
        raise SwarmError("calibrate takes one of --pick N, to draw a sample, and --human FILE, to attach its answers.")
    of_human: dict[str, Any] = {"epsilon": epsilon, "precision": precision, "encoding": encoding, "sign": sign}
    if not isinstance(pick, Integral | None):
        raise SwarmError("--pick takes a whole number, such as 30.")
    others, needed = (of_human, "human") if human is None else ({"out": out, "semicolons": semicolons or None}, "pick")
    if stray := next((name for name, value in others.items() if value is not None), None):
        raise SwarmError(f"--{stray} goes with --{needed}. Leave it out.")
    root = project_root(directory)
    with holding_outputs(root, run) if human is None else nullcontext(), open_run(root, run) as found:
        opened = of_kind(found, Swarm, "calibrate")
        if human is None:
            return _pick(opened, pick or 0, out, semicolons)
        refuse_inside_agent("attach people's answers")
        epsilon = EPSILON if epsilon is None else float(epsilon)
        return _attach(to_write(opened, "calibrate", by), human, epsilon, precision, encoding, sign)


def _attach(
    opened: WritableRun[Swarm],
    human: PathLike,
    epsilon: float,
    precision: Precision | None,
    encoding: str | None,
    sign: PathLike | None,
) -> Corrected:
    run, root = opened.run, opened.root
    rules.require_answerable(run)
    source = read_input(root, LABEL, human)
    expected, known = rules.expected(run, paired=True), project_knowledge(root, run, opened.store)
    sheet = read_sheet(source, expected, encoding)
    rules.require_kept_alike(expected, source, sheet)
    asked = {name for rating in sheet.ratings for name in rating.said}
    lead = next(filter(asked.__contains__, rules.fields_in_order(run)))
    by_field = precision if isinstance(precision, Mapping) else {} if precision is None else {"": precision}
    wanted = {name or lead: float(value) for name, value in by_field.items()}
    rules.check_settings(run, epsilon, wanted)
    with opened.writing() as batch:
        require_none_erased(run, sheet, source.path)
        take_in(root, run, batch)
        rules.require_answers(run)
        if run.tallied is None or run.changes_since_tally:
            add_tally(opened, batch, target(opened, None, "tally.md"))
        batch.add(rules.attach(ev.Calibrated, source, encoding, sheet, epsilon, wanted, batch.blobs))
        if (found := calibration(run)) is None:
            raise SwarmError(
                f"The model answered none of what people answered in {source.path}, so there is nothing to compare. "
                f"Nothing was recorded. For a sample to ask about, run: swarm calibrate {run.id} --pick 60"
            )
        sign_decision(root, batch, sign)
        figures = asdict(found)
        return Corrected(
            status="calibrated",
            disclosure=run.disclosure,
            provenance=provenance(run),
            run=run.id,
            title=run.title,
            warnings=(*sheet.warnings, *may_be_back(run), *figures.pop("cautions")),
            **figures,
            head=run.head,
            caveats=caveats(run, known),
        )


def _pick(opened: OpenRun[Swarm], size: int, out: PathLike | None, semicolons: bool) -> Picked:
    run, root = opened.run, opened.root
    rules.require_answerable(run)
    rules.require_answers(run)
    done, cut, of = attached(run), list[str](), rules.noun(run)
    keys = sample(run, size, done)
    rows = list(sheet_rows(run, keys, done))
    data = b"".join(as_csv(list(rows[0]), rows, cut, semicolons=semicolons, key="id"))
    name = f"{run.id}-people-{size}.csv"
    path = destination(root, name if out is None else out, run.id, name)
    input_path(root, "--out", path)  # It is to be read again.
    warnings = []
    if size < min(FEW, len(run.keyed())):
        warnings.append(f"With fewer than {FEW} {of}s, the intervals will be rough.")
    if outside := sorted(done.keys() - keys):
        warnings.append(
            f"The sheet leaves out {count(len(outside), of)} that people answered and the draw did not pick "
            f"({first_few(outside, 5)}). If you picked those at random too, add their rows."
        )
    if cut:
        warnings.append(
            f"Cut {count(len(cut), 'cell')} at Excel's {LONGEST_CELL} characters. "
            f"Give people the whole text of {first_few(list(dict.fromkeys(cut)), 10)}."
        )
    fields = answerable(run.definition.answer.fields)
    return Picked(
        status="picked",
        run=run.id,
        file=write_output(root, path, [data], "sheet", [run]),
        of=of,
        ids=tuple(keys),
        filled=len(done) - len(outside),
        questions={
            name: f"{f.ask} ({f.what_to_write()})" if f.ask else f.what_to_write() for name, f in fields.items()
        },
        next=f"swarm calibrate {run.id} --human {quote(path)}",
        warnings=tuple(warnings),
    )
