"""`show`: a run's last tally, or all that is known of one unit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast, overload

from msgspec.structs import replace

from ledger.core.caveats import caveats
from ledger.core.state import require_unit
from ledger.core.swarm.answers import unit_of
from ledger.core.swarm.cuts import cut_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections import results_of
from ledger.storage.files.calls import CallReader
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.answers import with_answer_files
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.proof.view import open_view
from ledger.text.escaping import clipped

if TYPE_CHECKING:
    from ledger.projections.study.results import ShownCard, ShownStudy
    from ledger.projections.swarm.results import ShownTally, ShownUnit
    from ledger.projections.views import ShownFlow, ShownPart


Texts = str | Sequence[str] | None


@overload
def show(
    run: PathLike,
    unit: None = None,
    *,
    split: Texts = None,
    where: Texts = None,
    measure: Texts = None,
    nps: Texts = None,
    best: Texts = None,
    directory: PathLike = ".",
) -> "ShownTally | ShownFlow | ShownStudy": ...
@overload
def show(run: PathLike, unit: str, *, directory: PathLike = ".") -> "ShownUnit | ShownPart | ShownCard": ...
def show(
    run: PathLike,
    unit: str | None = None,
    *,
    split: Texts = None,
    where: Texts = None,
    measure: Texts = None,
    nps: Texts = None,
    best: Texts = None,
    directory: PathLike = ".",
) -> "ShownTally | ShownFlow | ShownStudy | ShownUnit | ShownPart | ShownCard":
    """A run as of its last tally, or one unit, step or issue as of now. Records nothing and writes nothing.

    `split`, `where`, `measure`, `nps` and `best` cut it anew, as in `split="age=30,50", where="buys=yes"`.
    """
    if (cut := cut_of(split=split, where=where, measure=measure, nps=nps, best=best)) and unit is not None:
        raise SwarmError(
            f"One unit cannot be cut. Leave out {clipped(str(unit), 80)}, or quote a value that has a space."
        )
    if unit is None:
        with open_view(directory, run, cut=cut) as view:
            return cast(
                "ShownTally | ShownFlow | ShownStudy", replace(results_of(view.run).shown(view), caveats=view.caveats)
            )
    with open_run(directory, run, or_file=True) as opened:
        require_unit(state := opened.run, unit := str(unit))
        if isinstance(state, Swarm):
            unit_of(state, unit)
        with_files = with_answer_files(opened)
        shown = results_of(state).shown_unit(state, with_files, unit, opened.log.entries(most=state.seq))
        if state.unfinished and (attempts := getattr(shown, "attempts", ())):  # They are at work, or were killed.
            made: dict[int, list[str]] = {start: [] for start in state.unfinished}
            for start, _, call in CallReader(opened.root, state.id).new():
                made.get(start, []).append(call)
            told = (replace(one, calls=tuple(made[one.seq])) if one.seq in made else one for one in attempts)
            shown = replace(shown, attempts=tuple(told))
        found = caveats(state, project_knowledge(opened.root, state, opened.store))
        return cast("ShownUnit | ShownPart | ShownCard", replace(shown, caveats=found))
