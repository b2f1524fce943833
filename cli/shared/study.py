"""The few lines that `tally` and `run` print for a study."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ledger import CountedStudy
from ledger.core.caveats import caveat_lines
from ledger.projections.bill import bill_lines
from ledger.projections.study.blocks import headline, size
from ledger.projections.swarm.status import WAS_ERASED, source_lines
from ledger.text.escaping import clipped, first_few

from .driving import going_on

if TYPE_CHECKING:
    from ledger import Studied


def counted_lines(counted: CountedStudy) -> Iterator[str]:
    yield f"Disclosure: {counted.disclosure}"
    yield f"Provenance: {counted.provenance}"
    yield f"{counted.run}: {size(counted.study)}"
    yield from headline(counted.study)
    yield from caveat_lines(counted.caveats)


def studied_lines(studied: "Studied", by_name: str) -> Iterator[str]:
    yield from counted_lines(studied)
    by_reason: dict[str, dict[str, None]] = {}
    for unit in studied.missing:
        by_reason.setdefault(unit.reason, {})[unit.id] = None
    for reason, ids in list(by_reason.items())[:20]:
        yield f"  {first_few(list(ids), 20)}  missing in a cell or more: {clipped(reason, 400)}"
    if studied.stopped or by_reason.keys() - {WAS_ERASED}:
        yield from going_on(studied.stopped, studied.message, by_name)
    yield from source_lines(studied.sources)
    yield from bill_lines(studied.bill, studied.sources)
    yield f"Head: {studied.head}{' (replay verified)' if studied.verified else ''}"
    yield f"Next: swarm show {studied.run}"
