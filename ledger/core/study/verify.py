"""Replay a study's own log. Each of its cells is replayed as the run that it is, and held to the study's marks."""

from collections import Counter

from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ReadBlob, is_erased
from ledger.core.claims import require, same
from ledger.core.study import design
from ledger.core.study.state import Study
from ledger.core.swarm import verify as swarm


def check_opening(event: ev.StudyCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    again = design.study_of(event.run, event.base, event.factors, event.repeats)
    same(event, replace(again, tries=event.tries, more_tries=event.more_tries, product=event.product), "its design")
    erased = any(name and is_erased(blob(name)) for name in event.blobs())  # A context may have shown a factor.
    require(erased or not design.study_problems(event, blob), "its design is not valid")
    firsts = all(event.base.inputs.contexts[f.name] == f.files[0] for f in event.factors if f.files)
    require(firsts, "its first variant has other files than its factors")
    swarm.check_opening(event.base, blob, Counter())


def check_event(run: Study, entry: ev.Entry, checked: Counter[str]) -> None:
    if isinstance(event := entry.event, ev.CellsCreated):
        require(all(mark.seq == 1 for mark in event.cells), "it does not name the first event of each cell")
    elif isinstance(event, ev.StudyTallied):
        counted = (sum(mark.valid for mark in event.cells), run.n)
        require((event.valid, event.total) == counted, "its count is not that of its cells")
