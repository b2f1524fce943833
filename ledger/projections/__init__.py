"""What is made from a run's state: its files, its results, and their layouts."""

from typing import TYPE_CHECKING, Any, assert_never

from ledger import events as ev

if TYPE_CHECKING:
    from ledger.core.state import Run
    from ledger.projections.views import Results


def results_of(run: "Run") -> "Results[Any]":
    """Those of its kind, which are loaded only now."""
    match run.opening:
        case ev.RunCreated() | ev.RunImported():
            from ledger.projections.swarm import results as swarm

            return swarm.RESULTS
        case ev.StudyCreated():
            from ledger.projections.study import results as study

            return study.RESULTS
        case ev.ChainCreated():
            from ledger.projections import chain

            return chain.RESULTS
        case ev.ReviewCreated():
            from ledger.projections.review import results as review

            return review.RESULTS
        case other:
            assert_never(other)
