"""When a commit fails, as on a full disk: keep what the replies cost, and say what was lost."""

import math
from collections.abc import Sequence

import msgspec

from ledger import events as ev
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.flows.recorder import Recorder
from ledger.storage.open_run import WritableRun
from ledger.text.escaping import count, first_few
from ledger.text.figures import dollars


def _record(opened: WritableRun[Run], finishes: Sequence[ev.AgentFinished], why: str) -> bool:
    """Without their replies, which is little enough that it may fit. Or the next pass would not know their cost."""
    try:
        opened.run = opened.log.fold()  # The state is ahead of the ledger.
        with opened.writing(sync=False) as batch:
            for finish in finishes:
                if finish.start in opened.run.unfinished:
                    failure = finish.failure if finish.failure == "interrupted" else "lost"
                    empty = batch.blobs.keep(b"")
                    batch.add(msgspec.structs.replace(finish, failure=failure, message="", text=empty, raw=None))
            batch.add(ev.PassEnded(cause="interrupted", message=why))
    except SwarmError:
        return False
    return True


def account_for(run: str, recorders: Sequence[Recorder[Run]], error: SwarmError) -> SwarmError:
    """For the finishes that no commit holds. Gives the error to raise."""
    lost = {recorder: list(recorder.unrecorded.values()) for recorder in recorders if recorder.unrecorded}
    if not lost:
        return SwarmError(f"{error} No reply was lost. The same command goes on with run {run}.")
    recorded = [_record(each.opened, finishes, "the ledger could not be written") for each, finishes in lost.items()]
    units = [recorder.prefix + finish.unit for recorder, finishes in lost.items() for finish in finishes]
    costs = [finish.cost_usd for finishes in lost.values() for finish in finishes if finish.cost_usd is not None]
    cost = f"cost {dollars(math.fsum(costs))}" if costs else "stated no cost"
    kept = "That is on record" if all(recorded) else "That is not on record either, so --max-cost can only estimate it"
    return SwarmError(
        f"{str(error).replace(' Nothing was recorded.', '')} The run was stopped, and the work of "
        f"{count(len(units), 'agent')} was lost ({first_few(units, 10)}), which {cost}. {kept}. "
        f"Earlier answers are safe, and the same command goes on with run {run}."
    )
