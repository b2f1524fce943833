"""What `tally` returns, and `run` builds on."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from ledger.core.caveats import Caveat, ProjectKnowledge, caveats
from ledger.core.provenance import provenance
from ledger.core.swarm.state import Swarm
from ledger.projections.bill import Bill, bill
from ledger.projections.swarm.jury import JuryResult, judged
from ledger.projections.swarm.status import notices, sources
from ledger.projections.swarm.uncertainty import Uncertainty, uncertainty
from ledger.result import Result

if TYPE_CHECKING:
    from ledger.text.markup import Html


class TallyFiles(Struct, frozen=True):
    json: str
    markdown: str


class Counted(Result, frozen=True, kw_only=True):
    run: str
    provenance: str
    files: TallyFiles
    tally: dict[str, Any]
    """As in `tally.json`."""
    uncertainty: Uncertainty
    head: str
    """The hash of the tally's event. Kept elsewhere, it lets `replay` show that the log was not cut or rewritten."""
    bill: Bill | None
    sources: dict[str, int] = {}
    """How many of the answers came from each "agent/model", and by `save`, `file` and `import`."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()
    items: JuryResult | None = None

    def _glance(self) -> "Html":
        from ledger.projections.swarm.charts import glance  # Only a notebook needs it.

        return glance(self.tally, self.uncertainty, self.items)


def counted(run: Swarm, tally: dict[str, Any], files: TallyFiles, known: ProjectKnowledge) -> Counted:
    return Counted(
        status="tallied",
        run=run.id,
        provenance=provenance(run),
        files=files,
        tally=tally,
        uncertainty=uncertainty(run),
        items=judged(run),
        head=run.head,
        bill=bill(run.spent),
        sources=sources(run),
        warnings=notices(run),
        caveats=caveats(run, known),
    )
