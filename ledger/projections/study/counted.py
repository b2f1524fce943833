"""What `tally` returns for a study, and `run` builds on; and what every one of its results warns of."""

from collections import Counter
from collections.abc import Iterator

from ledger.core.caveats import Caveat, ProjectKnowledge, caveats
from ledger.core.provenance import provenance
from ledger.core.study import Study
from ledger.projections.bill import Bill, bill
from ledger.projections.study import wording
from ledger.projections.study.findings import Findings, findings
from ledger.projections.study.status import notices
from ledger.projections.swarm import status
from ledger.projections.swarm.uncertainty import TINY, same_voices
from ledger.projections.views import framed
from ledger.result import Result
from ledger.result.blocks import Block
from ledger.text.escaping import count


class CountedStudy(Result, frozen=True, kw_only=True):
    run: str
    disclosure: str
    provenance: str
    study: Findings
    head: str
    """It vouches for the head of every cell."""
    bill: Bill | None
    sources: dict[str, int]
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...]

    def _blocks(self) -> list[Block]:
        from ledger.projections.study.blocks import study_blocks  # `tally` itself prints only a few lines.

        return framed(self, self.disclosure, [self.run], study_blocks(self.study), [f"Head: {self.head}"])


def sources(study: Study) -> dict[str, int]:
    return dict(sum((Counter(status.sources(cell)) for cell in study.cells), Counter[str]()))


def doubts(study: Study, found: Findings) -> Iterator[str]:
    cards = [one.cards for one in found.variants]
    if 0 < max(cards) < TINY:
        yield f"A tiny study: {count(max(cards), 'card')}, fewer than {TINY}. Read it as an anecdote."
    elif min(cards) < 0.8 * max(cards):
        yield f"From {min(cards)} to {max(cards)} cards answered each variant. Only those that answered both compare."
    highest = max((one for one in found.rivals if one.cards), key=lambda one: one.estimate or 0, default=None)
    if highest and highest.behind:
        yield f"{wording.label(highest.values)} has the highest figure, but is behind on the cards that answered both."
    if found.measure and (silent := found.valid - sum(one.answers for one in found.variants)):
        yield f'The optional field "{found.measure}" is absent from {count(silent, "answer")}, which are left out.'
    if study.cells:  # A panel that ignores its cards does so in every cell.
        yield from same_voices(study.cells[0])


def counted(study: Study, known: ProjectKnowledge) -> CountedStudy:
    found = findings(study)
    return CountedStudy(
        status="tallied",
        run=study.id,
        disclosure=study.disclosure,
        provenance=provenance(study),
        study=found,
        head=study.head,
        bill=bill(study.spent),
        sources=sources(study),
        warnings=(*notices(study), *doubts(study, found)),
        caveats=caveats(study, known),
    )
