"""What `compare` returns, and the report of two runs shows."""

from collections.abc import Sequence
from typing import cast

from ledger.core.caveats import Caveat
from ledger.core.provenance import provenance
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.swarm.comparison import Comparison, comparison
from ledger.projections.views import TalliedView, caveats_of, disclosure_of
from ledger.result import Result


class Compared(Result, frozen=True, kw_only=True):
    disclosure: str
    provenance: str
    comparison: Comparison
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


def comparable(view: TalliedView[Run]) -> TalliedView[Swarm]:
    if isinstance(run := view.run, Swarm):
        return cast(TalliedView[Swarm], view)
    if run.kind == "study":
        raise SwarmError(f"Run {run.id} is a study, and swarm show {run.id} ranks its variants. Or name two cells.")
    raise SwarmError(
        f"Run {run.id} is a {run.kind}: it has no cards and no answer contract, so there is nothing to pair or count. "
        f"Only panels, juries and fanouts can be compared. To read it: swarm show {run.id}"
    )


def compared(
    a: TalliedView[Swarm], b: TalliedView[Swarm], *, measures: Sequence[str] = (), base: str | None = None
) -> Compared:
    if a.run.head == b.run.head:
        raise SwarmError(f"Both names stand for run {a.run.id}. Name two runs; list them with: swarm runs")
    sided = tuple(f"{letter}: {warning}" for letter, side in (("A", a), ("B", b)) for warning in side.warnings)
    found = comparison(a.run, b.run, measures, base)
    return Compared(
        status="compared",
        disclosure=disclosure_of(a.run, b.run),
        provenance=provenance(a.run, b.run),
        comparison=found,
        warnings=sided,
        caveats=caveats_of([a, b]),
    )
