"""What a reader of a run's results should be told beside them."""

from ledger import events as ev
from ledger.core.state import AnyRun, Swarm
from ledger.text.escaping import count


def notices(run: AnyRun) -> tuple[str, ...]:
    if not isinstance(run, Swarm):
        return ()
    found = [
        f"The answer file of {unit.id} was edited after its answer was filed; the first answer counts. "
        f"To reopen the unit: swarm void {run.id} {unit.id} --reason TEXT"
        for unit in run.units.values()
        if unit.edited
    ]
    found += [f"An answer of {v.unit} was voided by {v.by}: {v.reason}" for v in run.voidings]
    if run.strays:
        shown = ", ".join(run.strays[:20]) + ", ..." * (len(run.strays) > 20)
        found.append(f"{count(len(run.strays), 'file')} outside every scope changed while agents worked: {shown}")
    if isinstance(run.opening, ev.RunImported):
        found.append("This run was imported from bmad-plus swarm: who did what before the import is not on record.")
    return tuple(found)


def changes_since_tally(run: Swarm) -> int:
    """Answers filed or voided after the last tally."""
    later = run.entries[run.tallied.seq :] if run.tallied else []
    return sum(isinstance(entry.event, ev.AnswerFiled | ev.AnswerVoided) for entry in later)


def stale_tally(run: AnyRun) -> tuple[str, ...]:
    """Answer files that a reader has laid over the log count too: they are valid, and have no event yet."""
    if not isinstance(run, Swarm) or run.tallied is None:
        return ()
    later = changes_since_tally(run) + sum(u.answer is not None and u.filed is None for u in run.units.values())
    advice = f"{count(later, 'answer')} came or went after the last tally. To count again: swarm tally {run.id}"
    return (advice,) if later else ()
