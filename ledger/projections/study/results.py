"""A study's results: its findings, one card's answers to every variant, and a row for each unit of each cell."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.definitions.units import Card
from ledger.contracts.questions.answer import Answer
from ledger.core.study import Study, Values
from ledger.core.swarm.cards import cards_by_id
from ledger.projections.bill import Bill, bill, bill_lines
from ledger.projections.study.blocks import study_blocks, variant_texts
from ledger.projections.study.counted import doubts, sources
from ledger.projections.study.findings import Findings, findings
from ledger.projections.study.status import left_out
from ledger.projections.study.wording import headline, label, size
from ledger.projections.swarm import results as of_cell
from ledger.projections.swarm.status import source_lines, standing
from ledger.projections.views import Results, Row, Shown, TalliedView, heading
from ledger.result.blocks import Block, Paragraph, Section


class ShownStudy(Shown, frozen=True, kw_only=True):
    outcome: tuple[str, ...]
    """The answer, in a few sentences."""
    study: Findings
    tallied_at: str | None
    bill: Bill | None
    sources: dict[str, int]

    def _blocks(self) -> list[Block]:
        return self._framed(study_blocks(self.study), *source_lines(self.sources), *bill_lines(self.bill, self.sources))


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
            body.append(Section(f"{label(one.values)}, repeat {one.repeat}", [said], f"simulated, in {one.run}"))
        return self._framed(body)


def shown(view: TalliedView[Study]) -> ShownStudy:
    study, found = view.run, findings(view.run)
    return ShownStudy(
        **heading(study, (*view.warnings, *doubts(study, found))),
        outcome=(*headline(found), size(found)),
        study=found,
        tallied_at=study.tallied.time if study.tallied else None,
        bill=bill(study.spent),
        sources=sources(study),
    )


def shown_unit(study: Study, with_files: Study, id: str, entries: Iterable[ev.Entry]) -> ShownCard:
    answers = []
    for cell, place in ((cell, cell.cell) for cell in study.cells if cell.cell):
        unit = cell.units[id]
        answer = unit.answer.whole() if unit.answer else None
        answers.append(CellAnswer(cell.id, place.values, place.repeat, *standing(cell, unit), answer))
    card = cards_by_id(study.opening.base, study.blob)[id]
    return ShownCard(**heading(study, left_out(study)), unit=id, card=card, answers=tuple(answers))


def page(view: TalliedView[Study]) -> Iterator[Block]:
    study, found = view.run, findings(view.run)
    yield from study_blocks(found, list(doubts(study, found)), linked=True)
    yield variant_texts(study, found)


def columns(study: Study) -> list[str]:
    return ["cell", *of_cell.columns(study.members()[0])]


def rows(study: Study) -> Iterator[Row]:
    return (row | {"cell": cell.id} for cell in study.members() for row in of_cell.rows(cell))


RESULTS = Results(columns=columns, rows=rows, shown=shown, shown_unit=shown_unit, page=page)
