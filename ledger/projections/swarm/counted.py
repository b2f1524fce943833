"""What `tally` returns, and `run` builds on."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from ledger.contracts.questions.fields import Field
from ledger.core.caveats import Caveat, ProjectKnowledge, caveats, other_populations
from ledger.core.provenance import provenance
from ledger.core.swarm.state import Swarm, with_people
from ledger.projections.bill import Bill, bill
from ledger.projections.swarm.jury import JuryResult, judged
from ledger.projections.swarm.questions import Question, questions
from ledger.projections.swarm.status import notices, sources
from ledger.projections.swarm.stopped import Stopped, stopped
from ledger.projections.swarm.uncertainty import Uncertainty, uncertainty
from ledger.result import Result

if TYPE_CHECKING:
    from ledger.projections.swarm.benchmark import Benchmark
    from ledger.projections.swarm.calibration import Calibration
    from ledger.projections.swarm.pairs import PairResult
    from ledger.projections.swarm.rounds import Rounds
    from ledger.result.blocks import Block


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
    models: dict[str, str] = {}
    """By juror, where they have their own."""
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()
    items: JuryResult | None = None
    pairs: "PairResult | None" = None
    fields: dict[str, Field] = {}
    """The answer's, as in the definition."""
    measure: str | None = None
    """The field that the result leads with."""
    questions: dict[str, Question] = {}
    calibration: "Calibration | None" = None
    benchmark: "Benchmark | None" = None
    until_clear: Stopped | None = None
    rounds: "Rounds | None" = None

    @property
    def banner(self) -> str:
        """The run's disclosure. That of `tally.json` knows nothing of people's answers."""
        told: str = self.tally["disclosure"]
        return with_people(told) if self.calibration or self.benchmark else told

    def _blocks(self) -> "list[Block]":
        from ledger.projections.swarm.blocks import (  # `tally` itself prints only a few lines.
            TallyFigures,
            tally_blocks,
        )
        from ledger.projections.swarm.corrected import people_first
        from ledger.projections.swarm.rounds import among_rounds
        from ledger.projections.views import framed

        body = tally_blocks(
            TallyFigures(
                self.tally,
                self.fields,
                self.measure,
                self.uncertainty,
                self.items,
                self.questions,
                pairs=self.pairs,
                models=self.models,
            )
        )
        first = people_first(
            self.calibration, self.benchmark, self.tally.get("questions", {}), self.tally["kind"], bool(self.pairs)
        )
        shares = [next(body)] if self.pairs else []
        return framed(
            self,
            self.banner,
            [self.run],
            among_rounds(self.rounds, self.fields, [*shares, *first, *body]),
            [f"Head: {self.head}"],
        )


def leading_measure(run: Swarm) -> str | None:
    """An open number leads only where the definition names it as a measure."""
    first, definition = next(iter(run.definition.tested), None), run.definition
    return first if first and (definition.tally.measure or definition.answer.fields[first].categories) else None


def _of_people(run: Swarm) -> dict[str, Any]:
    from ledger.projections.swarm.benchmark import benchmark_of  # Only a run with people's answers pays for these.
    from ledger.projections.swarm.calibration import calibration

    return {"calibration": calibration(run), "benchmark": benchmark_of(run, run)}


def _of_design(run: Swarm) -> dict[str, Any]:
    from ledger.core.swarm.models import named_models  # A plain run is tallied sooner without these.
    from ledger.projections.swarm.rounds import pairs_of, rounds_of

    return {"pairs": pairs_of(run), "rounds": rounds_of(run), "models": named_models(run)}


def counted(run: Swarm, tally: dict[str, Any], files: TallyFiles, known: ProjectKnowledge) -> Counted:
    asked = questions(run)
    return Counted(
        status="tallied",
        run=run.id,
        provenance=provenance(run),
        files=files,
        tally=tally,
        uncertainty=uncertainty(run, asked),
        questions=asked,
        items=judged(run),
        until_clear=stopped([run]),
        head=run.head,
        bill=bill(run.spent, known.spent_before),
        sources=sources(run),
        warnings=(*notices(run), *other_populations(run, known)),
        caveats=caveats(run, known),
        fields=run.definition.answer.fields,
        measure=leading_measure(run),
        **(_of_design(run) if run.systems or run.origin or run.models else {}),
        **(_of_people(run) if run.calibrations else {}),
    )
