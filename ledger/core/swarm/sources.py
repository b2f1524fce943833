"""What the project's register tells of the runs whose answers a run has reused."""

from collections.abc import Collection, Mapping

from ledger.core.caveats import MOST_LISTED, Caveat
from ledger.core.register import RunNoted
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.text.escaping import count, first_few


def source_caveats(whole: Run, notes: Mapping[str, RunNoted], present: Collection[str]) -> tuple[Caveat, ...]:
    if not (takers := [one for one in whole.members() if isinstance(one, Swarm) and one.spent.reused]):
        return ()
    voids = {(id, one.unit): one.seq for id, note in notes.items() for one in note.decided if one.what == "void"}
    voided, gone = list[str](), list[str]()
    for run in takers:
        replaced, deleted = set(run.after_voids), {id for id in run.spent.reused if id in notes and id not in present}
        for unit, answer in run.answers.items():
            if source := answer.source.reused:
                buyer, seq = answer.purchase(run.id)
                if voids.get((buyer, unit), 0) > seq or ((source, unit) in voids and unit not in replaced):
                    voided.append(unit if run is whole or not run.cell else f"{unit} in cell {run.cell.number}")
                gone += [source] if source in deleted else []
    found = []
    if voided:
        what = f"The run that they came from has since voided {count(len(voided), 'reused answer')}"
        found.append(Caveat("voided", f"{what}, which this result counts: {first_few(voided, MOST_LISTED)}."))
    if gone:
        runs = first_few(list(dict.fromkeys(gone)), MOST_LISTED)
        what = f"{count(len(gone), 'reused answer')} cannot be traced to an agent"
        found.append(Caveat("mixed-sources", f"{what}, since the project no longer has {runs}."))
    return tuple(found)
