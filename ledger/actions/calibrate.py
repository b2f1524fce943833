"""`calibrate`: attach real people's answers to a run and correct its figures, or draw the sample to ask them about."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice
from numbers import Integral
from pathlib import Path
from shlex import quote
from typing import Any, cast, overload

from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger import layout
from ledger.actions.show import show
from ledger.analysis.calibration import CalibratedField
from ledger.analysis.pairs import pair_verdicts
from ledger.blobs import NewBlobs, is_erased
from ledger.contracts.definitions.brief import fill_known
from ledger.contracts.shape import Source
from ledger.contracts.tables.records import frame_as_json_lines
from ledger.core.caveats import Caveat, caveats
from ledger.core.erasure.decide import may_be_back, require_none_erased
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.study import Study, moved_on
from ledger.core.swarm import calibration as rules
from ledger.core.swarm.cards import item_rows, read_cards
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError, SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.methods.human import LABEL, Reading, Sheet, answerable
from ledger.methods.human_tables import Hints, NoneMatch, read_answers
from ledger.projections.rows import LONGEST_CELL, as_csv
from ledger.projections.study.people import dealt_rows
from ledger.projections.study.results import CountedStudy, counted
from ledger.projections.swarm.calibration import FEW, Calibration, attached, calibration, sample, sheet_rows
from ledger.projections.swarm.corrected import calibration_blocks
from ledger.projections.swarm.pairs import PairResult, preferences
from ledger.projections.swarm.rounds import pairs_of
from ledger.projections.swarm.side_by_side import pair_blocks
from ledger.projections.views import Shown, framed
from ledger.result import Result
from ledger.result.blocks import Block, Bullets, Fields, Paragraph, Section
from ledger.storage.files.outputs import destination, holding_outputs, write_output
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.reading import read_typed
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import OpenRun, WritableRun, of_kind, open_run, open_to_write, to_write
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.records import add_tally, target
from ledger.storage.ledger.sheet_checks import picked_for_another, require_own_variant
from ledger.storage.ledger.signatures import sign_decision
from ledger.storage.ledger.studies import record_study_tally
from ledger.text.escaping import count, first_few

EPSILON = 0.1
Precision = float | Mapping[str, float]
Rows = Sequence[Mapping[str, Any]] | Any
"""A list of dicts, or a data frame."""
Codes = Mapping[str, str | Mapping[str, str]]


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
    pairs: PairResult | None = None
    """Of a jury that compares systems, as `show` gives it."""

    def _calibration(self) -> Calibration:
        shared = {name: value for name, value in asdict(self).items() if name in Calibration.__struct_fields__}
        return Calibration(**shared, cautions=())

    def _blocks(self) -> list[Block]:
        shares = islice(pair_blocks(self.pairs, (), None), 1 + len(self.pairs.others)) if self.pairs else ()
        body = *shares, *calibration_blocks(self._calibration(), {})
        return framed(self, self.disclosure, [f"{self.title} ({self.run})"], body, [f"Head: {self.head}"])


class Picked(Result, frozen=True, kw_only=True):
    run: str
    file: str
    of: str
    ids: tuple[str, ...]
    variants: dict[str, dict[str, str]]
    """In a study, by id: the value of each factor that this person is to see."""
    filled: int
    """How many of them people have answered already."""
    questions: dict[str, str]
    """By column, what to write in it."""
    next: str
    warnings: tuple[str, ...]

    def _blocks(self) -> list[Block]:
        picked = f"{self.file}: {count(len(self.ids), self.of)}, picked at random, without the model's answers."
        filled = f" The {self.filled} that people have answered are filled in." if self.filled else ""
        dealt = ' Show each only the variant of their own row: its texts are in the columns that start with "show_".'
        how = (
            'Have people fill in these columns. For several on one id, copy its row and name each in a column "rater".'
        )
        columns = Section(how, [Fields(list(self.questions.items()))])
        return [
            Paragraph(picked + (dealt if self.variants else "") + filled),
            Bullets(self.warnings, "warnings"),
            columns,
            Paragraph(f"Next: {self.next}"),
        ]


class SheetRead(Result, frozen=True, kw_only=True):
    """How a table of people's answers would be read. Nothing was recorded."""

    run: str
    file: str
    reading: Reading | None
    warnings: tuple[str, ...]

    def _blocks(self) -> list[Block]:
        read = Section(f"How {self.file} is read", [Fields(self.reading.lines() if self.reading else [])])
        return [read, Bullets(self.warnings, "warnings"), Paragraph("Nothing was recorded.")]


@overload
def calibrate(
    run: str,
    *,
    human: PathLike | Rows,
    id: str | None = None,
    columns: Mapping[str, str] | None = None,
    codes: Codes | None = None,
    epsilon: float | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Corrected | CountedStudy: ...
@overload
def calibrate(
    run: str,
    *,
    human: PathLike | Rows,
    benchmark: bool = False,
    dry_run: bool = False,
    id: str | None = None,
    columns: Mapping[str, str] | None = None,
    codes: Codes | None = None,
    epsilon: float | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Corrected | CountedStudy | Shown | SheetRead: ...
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
    human: PathLike | Rows | None = None,
    pick: int | None = None,
    benchmark: bool = False,
    dry_run: bool = False,
    id: str | None = None,
    columns: Mapping[str, str] | None = None,
    codes: Codes | None = None,
    epsilon: float | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    out: PathLike | None = None,
    semicolons: bool = False,
    sign: PathLike | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Corrected | CountedStudy | Shown | SheetRead | Picked:
    """With `human`, put a table of people's answers on record, and tell what people would say of all units.

    The run is tallied first, if its tally is behind. `precision` is by field, or else of the leading one. A study gives
    what `tally` does, corrected. People who match no unit are a `benchmark`, which gives what `show` does.
    With `pick`, write a random sample of that size as a sheet for people to fill in. In a study, it deals each of them
    a variant, and that goes on record.
    """
    if (human is None) == (pick is None):
        raise SwarmError("calibrate takes one of --pick N, to draw a sample, and --human FILE, to attach its answers.")
    if not isinstance(pick, Integral | None):
        raise SwarmError("--pick takes a whole number, such as 30.")
    of_pairs: dict[str, Any] = {"epsilon": epsilon, "precision": precision, "id": id}
    of_human = of_pairs | {"encoding": encoding, "sign": sign, "column": columns or None, "codes": codes or None}
    of_human |= {"benchmark": benchmark or None, "dry-run": dry_run or None}
    others, needed = (of_human, "human") if human is None else ({"out": out, "semicolons": semicolons or None}, "pick")
    if stray := next((name for name, value in others.items() if value is not None), None):
        raise SwarmError(f"--{stray} goes with --{needed}. Leave it out.")
    if benchmark and (stray := next((name for name, value in of_pairs.items() if value is not None), None)):
        raise SwarmError(f"--{stray} does not go with --benchmark, which pairs nobody with a unit. Leave it out.")
    root = project_root(directory)
    with holding_outputs(root, run) if human is None else nullcontext(), open_run(root, run) as found:
        opened: OpenRun[Run] = found if isinstance(found.run, Study) else of_kind(found, Swarm, "calibrate")
        rules.require_answerable(opened.run)
        if human is None:
            return _pick(opened, pick or 0, out, semicolons, by)
        typed = quote(os.fspath(human)) if isinstance(human, str | os.PathLike) else "FILE"
        command = f"swarm calibrate {opened.run.id} --human {typed}"
        opening = rules.asked_in(opened.run).opening
        saved = (opening.headings if isinstance(opening, ev.RunCreated) else None) or {}
        hints = Hints(encoding, id, columns or {}, codes or {}, command + " --benchmark" * benchmark, saved)
        source, sheet = _read(opened, human, hints, paired=not benchmark)
        if dry_run:
            told = tuple(sheet.warnings)
            return SheetRead(
                status="dry-run", run=opened.run.id, file=source.path, reading=sheet.reading, warnings=told
            )
        refuse_inside_agent("attach people's answers")
        settings = EPSILON if epsilon is None else float(epsilon), _by_field(opened.run, sheet, precision)
        rules.check_settings(opened.run, *settings)
        event = partial(
            rules.attach, ev.Benchmarked if benchmark else ev.Calibrated, source, encoding, sheet, *settings
        )
        _attach(to_write(opened, "calibrate", by), event, sheet, source.path, sign)
        warnings = *sheet.warnings, *may_be_back(opened.run)
        _tally_its_study(opened, sign, by)
        result = show(opened.run.id, directory=root) if benchmark else _corrected(opened)
        status = "benchmarked" if benchmark else "calibrated"
        return replace(result, status=status, warnings=(*warnings, *result.warnings))


def _source(root: Path, human: PathLike | Rows) -> Source:
    if isinstance(human, str | os.PathLike):
        return read_typed(root, LABEL, human)
    if hasattr(human, "columns") or (isinstance(human, list | tuple) and all(isinstance(r, Mapping) for r in human)):
        return Source(LABEL, "human.jsonl", frame_as_json_lines(human))
    raise SwarmError("human takes a path, a data frame or a list of dicts.")


def _read(opened: OpenRun[Run], human: PathLike | Rows, hints: Hints, *, paired: bool) -> tuple[Source, Sheet]:
    source, expected = _source(opened.root, human), rules.expected(opened.run, paired=paired)
    asked = rules.asked_in(opened.run)
    left = {key: name for key, name in item_rows(asked.opening).items() if not is_erased(asked.blob(name))}
    hints = replace(hints, items=dict(zip(left, read_cards(tuple(left.values()), asked.blob), strict=True)))
    try:
        sheet = read_answers(source, expected, hints)
    except NoneMatch as error:
        if asked.systems:
            raise InputError(*error.problems, 'Give each vote the id of its item, in a column "id".') from None
        advice = f"If these people match no {expected.noun}, as in an anonymous survey: {hints.command} --benchmark"
        raise InputError(*error.problems, advice) from None
    rules.require_kept_alike(expected, source, sheet)
    require_own_variant(opened.root, opened.run, source, hints.encoding, sheet, hints.command)
    sheet.warnings.extend(picked_for_another(opened.root, opened.run, {rating.key for rating in sheet.ratings}))
    return source, sheet


def _by_field(run: Run, sheet: Sheet, precision: Precision | None) -> dict[str, float]:
    asked = {name for rating in sheet.ratings for name in rating.said}
    lead = next(filter(asked.__contains__, rules.fields_in_order(run)))
    given = precision if isinstance(precision, Mapping) else {} if precision is None else {"": precision}
    return {name or lead: float(value) for name, value in given.items()}


def _attach(
    opened: WritableRun[Run], event: Callable[[NewBlobs], ev.Calibrated], sheet: Sheet, path: str, sign: PathLike | None
) -> None:
    run, root = opened.run, opened.root
    require_none_erased(run, sheet, path)
    if isinstance(run, Study) and (run.tallied is None or moved_on(run)):
        rules.require_answers(run)
        record_study_tally(cast(WritableRun[Study], opened))
    with opened.writing() as batch:
        require_none_erased(run, sheet, path)  # Again, now that it has caught up.
        take_in(root, run, batch)
        rules.require_answers(run)
        if isinstance(run, Swarm) and (run.tallied is None or run.changes_since_tally):
            own = cast(WritableRun[Swarm], opened)
            add_tally(own, batch, target(own, None, "tally.md"))
        batch.add(attached := event(batch.blobs))
        if type(attached) is ev.Calibrated and not _has_both(run, sheet):
            raise SwarmError(
                f"The model answered none of what people answered in {path}, so there is nothing to compare. "
                f"Nothing was recorded. For a sample to ask about, run: swarm calibrate {run.id} --pick 60"
            )
        sign_decision(root, batch, sign)


def _has_both(run: Run, sheet: Sheet) -> bool:
    """Of a pair, the model's answer is a juror's in both orders."""
    if not (isinstance(run, Swarm) and preferences(run)):
        return rules.both_answered(run, sheet.ratings)
    judged = {(name, one.item, one.systems) for name in preferences(run) for one in pair_verdicts(run, name)[0]}
    return any((name, one.key, one.pair) in judged for one in sheet.ratings for name in one.said)


def _tally_its_study(opened: OpenRun[Run], sign: PathLike | None, by: str | None) -> None:
    """A study's results are those of its last tally, which must not leave out what people said of a cell."""
    study = opened.run.driven_as
    if study != opened.run.id and (opened.root / layout.ledger_file(study)).is_file():
        with open_to_write(opened.root, study, Study, "tally", by) as whole:
            if whole.run.tallied:
                record_study_tally(whole, sign)
        opened.catch_up()


def _corrected(opened: OpenRun[Run]) -> Corrected | CountedStudy:
    run, known = opened.run, project_knowledge(opened.root, opened.run, opened.store)
    if isinstance(run, Study):
        return counted(run, known)
    figures = asdict(cast(Calibration, calibration(cast(Swarm, run))))
    return Corrected(
        status="calibrated",
        disclosure=run.disclosure,
        provenance=provenance(run),
        run=run.id,
        title=run.title,
        warnings=figures.pop("cautions"),
        **figures,
        head=run.head,
        caveats=caveats(run, known),
        pairs=pairs_of(cast(Swarm, run)),
    )


def _deal(opened: WritableRun[Run], keys: Sequence[str]) -> None:
    with opened.writing() as batch:
        if not cast(Study, opened.run).dealt.keys() >= set(keys):
            batch.add(rules.deal_people(opened.run, keys))


def _pick(opened: OpenRun[Run], size: int, out: PathLike | None, semicolons: bool, by: str | None) -> Picked:
    run, root, asked = opened.run, opened.root, rules.asked_in(opened.run)
    rules.require_answers(run)
    done, cut, of = attached(run), list[str](), rules.noun(run)
    keys = sample(run, size, done)
    warnings = [f"The run has only {count(len(keys), f'answered {of}')}, so the sheet has them all."] * (
        size > len(keys)
    )
    size = len(keys)
    name = f"{run.id}-people-{size}.csv"
    path = destination(root, name if out is None else out, run.id, name)
    if isinstance(run, Study):
        _deal(to_write(opened, "calibrate", by), [key for key in keys if key in run.dealt or key not in done])
    rows = list(dealt_rows(run, keys, done) if isinstance(run, Study) else sheet_rows(asked, keys, done))
    data = b"".join(as_csv(list(rows[0]), rows, cut, semicolons=semicolons, key="id"))
    if size < min(FEW * (variants := len(rules.seen_variants(run))), len(asked.keyed())):
        each = " for each variant" if variants > 1 else ""
        warnings.append(f"With fewer than {FEW} {of}s{each}, the intervals will be rough.")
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
    fields, factors = answerable(asked.definition.answer.fields), rules.seen_factors(run)
    wording = {name: fill_known(f.ask, asked.varied) for name, f in fields.items() if f.ask}
    wording |= {name: f"The question in {column}" for name in fields if (column := f"show_question_{name}") in rows[0]}
    return Picked(
        status="picked",
        run=run.id,
        file=write_output(root, path, [data], "sheet", [run]),
        of=of,
        ids=tuple(keys),
        variants={row["id"]: {name: row[f"vary_{name}"] for name in factors} for row in rows if factors},
        filled=len(done) - len(outside),
        questions={
            name: f"{wording[name]} ({f.what_to_write()})" if f.ask else f.what_to_write() for name, f in fields.items()
        },
        next=f"swarm calibrate {run.id} --human {quote(path)}",
        warnings=tuple(warnings),
    )
