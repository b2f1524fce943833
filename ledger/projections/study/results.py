"""A study's results: its findings, one card's answers to every variant, and a row for each unit of each cell."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.contracts.definitions.units import Card
from ledger.contracts.questions.answer import Answer
from ledger.core.study import Study, Values
from ledger.core.swarm.units import cards_by_id
from ledger.projections.bill import Bill, bill
from ledger.projections.study.counted import doubts, glance, sources
from ledger.projections.study.findings import Findings, findings
from ledger.projections.study.page import page
from ledger.projections.study.status import left_out
from ledger.projections.study.wording import headline, size
from ledger.projections.swarm import results as of_cell
from ledger.projections.swarm.status import standing
from ledger.projections.views import Results, Row, Shown, TalliedView, heading
from ledger.text.markup import Html


class ShownStudy(Shown, frozen=True, kw_only=True):
    outcome: tuple[str, ...]
    """The answer, in a few sentences."""
    study: Findings
    tallied_at: str | None
    bill: Bill | None
    sources: dict[str, int]

    def _glance(self) -> Html:
        return glance(self.study)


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


def columns(study: Study) -> list[str]:
    return ["cell", *of_cell.columns(study.members()[0])]


def rows(study: Study) -> Iterator[Row]:
    return (row | {"cell": cell.id} for cell in study.members() for row in of_cell.rows(cell))


RESULTS = Results(columns=columns, rows=rows, shown=shown, shown_unit=shown_unit, page=page)
