"""A study's results: what `tally` and `show` return, one card's answers to every variant, and its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.analysis.table import skips_count
from ledger.contracts.definitions.study import variant_label
from ledger.contracts.questions.answer import Answer
from ledger.contracts.recorded import Card
from ledger.core.caveats import Caveat, ProjectKnowledge, caveats, other_populations
from ledger.core.provenance import provenance
from ledger.core.study import Study, Values
from ledger.core.swarm.cards import cards_by_id
from ledger.core.swarm.cuts import Chosen
from ledger.projections.bill import Bill, bill, bill_lines
from ledger.projections.study.beside import outcome, result_blocks
from ledger.projections.study.blocks import variant_texts
from ledger.projections.study.confirmed import ConfirmedFindings, confirmed, of_model
from ledger.projections.study.cuts import cut_study
from ledger.projections.study.findings import Findings, amounts, price_doubts
from ledger.projections.study.people import VariantBenchmark, benchmarks, variants_seen
from ledger.projections.study.status import left_out, notices
from ledger.projections.swarm import results as of_cell
from ledger.projections.swarm import status
from ledger.projections.swarm.page import with_answers
from ledger.projections.swarm.status import source_lines, standing
from ledger.projections.swarm.uncertainty import TINY, same_voices, skipped_answers
from ledger.projections.views import Results, Row, Shown, TalliedView, framed, heading
from ledger.result import Result
from ledger.result.blocks import Block, Paragraph, Section, strong
from ledger.text.escaping import count


class CountedStudy(Result, frozen=True, kw_only=True):
    run: str
    disclosure: str
    provenance: str
    outcome: tuple[str, ...]
    """The answer, in a few sentences."""
    study: Findings
    benchmarks: tuple[VariantBenchmark, ...]
    head: str
    """It vouches for the head of every cell."""
    bill: Bill | None
    sources: dict[str, int]
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...]

    def _blocks(self) -> list[Block]:
        body = result_blocks(self.study, self.benchmarks)
        return framed(self, self.disclosure, [self.run], body, [f"Head: {self.head}"])


def sources(study: Study) -> dict[str, int]:
    return dict(sum((Counter(status.sources(cell)) for cell in study.cells), Counter[str]()))


def doubts(study: Study, found: Findings) -> Iterator[str]:
    if isinstance(found, ConfirmedFindings):
        yield from found.calibration.cautions
        found = found.model
    cards = [one.cards for one in found.variants]
    if 0 < max(cards) < TINY:
        yield f"A tiny study: {count(max(cards), 'card')}, fewer than {TINY}. Read it as an anecdote."
    elif min(cards) < 0.8 * max(cards) and not (found.until_clear and found.valid >= 0.8 * found.total):
        yield f"From {min(cards)} to {max(cards)} cards answered each variant. Only those that answered both compare."
    for ahead in [one for one in found.rivals if one.behind and (one.behind.estimate or 0) < 0][:1]:
        yield f"On the cards that answered both, {found.label(ahead.values)} is ahead of the leader."
    yield from price_doubts(study.opening.factors, study.opening.base.definition, study)
    if found.measure and (silent := found.valid - sum(one.answers for one in found.variants)):
        yield f'The optional field "{found.measure}" is absent from {count(silent, "answer")}, which are left out.'
    elif found.measure and study.cells and skips_count(study.cells[0], found.measure):
        yield from skipped_answers(study.cells, found.measure, skip_is_no=True)
    if study.cells and study.cells[0].units:  # A panel that ignores its cards does so in every cell.
        yield from same_voices(study.cells[0])


def counted(study: Study, known: ProjectKnowledge) -> CountedStudy:
    found, beside = confirmed(study), tuple(benchmarks(study))
    return CountedStudy(
        status="tallied",
        run=study.id,
        disclosure=study.disclosure,
        provenance=provenance(study),
        outcome=tuple(outcome(found, beside)),
        study=found,
        benchmarks=beside,
        head=study.head,
        bill=bill(study.spent),
        sources=sources(study),
        warnings=(*notices(study), *other_populations(study, known), *doubts(study, found)),
        caveats=caveats(study, known),
    )


class ShownStudy(Shown, frozen=True, kw_only=True):
    outcome: tuple[str, ...]
    """The answer, in a few sentences."""
    study: Findings
    benchmarks: tuple[VariantBenchmark, ...]
    cut: Chosen | None = None
    tallied_at: str | None
    bill: Bill | None
    sources: dict[str, int]

    def _blocks(self) -> list[Block]:
        body = *_chosen(self.cut), *result_blocks(self.study, self.benchmarks)
        return self._framed(body, *source_lines(self.sources), *bill_lines(self.bill, self.sources))


class CellAnswer(Struct, frozen=True):
    run: str
    values: Values
    repeat: int
    state: str
    reason: str | None
    answer: Answer | None


class ShownCard(Shown, frozen=True, kw_only=True):
    unit: str
    card: Card
    answers: tuple[CellAnswer, ...]

    def _blocks(self) -> list[Block]:
        body = [Section(f"Card {self.unit}", [of_cell.as_given(self.card)])]
        for one in self.answers:
            said = of_cell.as_given(one.answer) if one.answer else Paragraph(f"{one.state}: {one.reason}")
            body.append(
                Section(
                    f"{variant_label(one.values) or 'the one variant'}, repeat {one.repeat}",
                    [said],
                    f"simulated, in {one.run}",
                )
            )
        return self._framed(body)


def as_cut(view: TalliedView[Study]) -> tuple[Study, Chosen | None]:
    """A copy of the study with the units, the groups and the measure that its reader chose. Raises SwarmError."""
    return cut_study(view.run, view.cut) if view.cut else (view.run, None)


def _chosen(cut: Chosen | None) -> list[Block]:
    return [Paragraph(strong(cut.sentence))] if cut else []


def shown(view: TalliedView[Study]) -> ShownStudy:
    study, cut = as_cut(view)
    found, beside = confirmed(study), tuple(benchmarks(study))
    return ShownStudy(
        **heading(view.run, (*view.warnings, *doubts(study, found))),
        outcome=(*outcome(found, beside), *([cut.sentence] if cut else [])),
        cut=cut,
        study=found,
        benchmarks=beside,
        tallied_at=study.tallied.time if study.tallied else None,
        bill=bill(study.spent),
        sources=sources(study),
    )


def shown_unit(study: Study, with_files: Study, id: str, entries: Iterable[ev.Entry]) -> ShownCard:
    answers = []
    for cell, place in ((cell, cell.cell) for cell in study.cells if cell.cell and id in cell.units):
        unit = cell.units[id]
        answer = unit.answer.whole() if unit.answer else None
        answers.append(CellAnswer(cell.id, place.values, place.repeat, *standing(cell, unit), answer))
    card = cards_by_id(study.opening.base, study.blob)[id]
    return ShownCard(**heading(study, left_out(study)), unit=id, card=card, answers=tuple(answers))


def page(view: TalliedView[Study]) -> Iterator[Block]:
    study, cut = as_cut(view)
    found = confirmed(study)
    chosen = [Section("", _chosen(cut), kind="chosen")] if cut else []
    figures = result_blocks(found, tuple(benchmarks(study)), list(doubts(study, found)), linked=True)
    return with_answers([*chosen, *figures, variant_texts(study, of_model(found))], study.cells, of_model(found).names)


def _of_people(study: Study) -> dict[str, dict[str, Row]]:
    """By cell and then by unit or item, what people said of its variant. Several raters give a list."""
    found: dict[str, dict[str, Row]] = {}
    for seen in variants_seen(study) if study.has_people else ():
        said: dict[str, dict[str, list[object]]] = {}
        for rating in seen.ratings:
            for name, value in rating.said.items():
                said.setdefault(rating.key, {}).setdefault(f"people_{name}", []).append(value)
        own = {key: {name: one if one[1:] else one[0] for name, one in row.items()} for key, row in said.items()}
        found |= {cell.id: own for cell in seen.cells}
    return found


def columns(study: Study) -> list[str]:
    answered = (name for rows in _of_people(study).values() for row in rows.values() for name in row)
    return ["cell", *of_cell.columns(study.members()[0]), *sorted(set(answered))]


def rows(study: Study) -> Iterator[Row]:
    """A factor whose values are amounts is given in numbers, so that it sorts and plots as one."""
    numbers = {f.name: dict(zip(f.values, xs, strict=True)) for f in study.opening.factors if (xs := amounts(f))}
    people = _of_people(study)
    for cell in study.members():
        said = people.get(cell.id, {})
        own = {f"vary_{name}": by_value[cell.varied[f"vary.{name}"]] for name, by_value in numbers.items()}
        place: Row = {"cell": cell.id} | {name: int(x) if x.is_integer() else x for name, x in own.items()}
        yield from (row | place | said.get(row.get("item") or row["unit"], {}) for row in of_cell.rows(cell))


RESULTS = Results(columns=columns, rows=rows, shown=shown, shown_unit=shown_unit, page=page)
