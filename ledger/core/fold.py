"""Events to state. An event that cannot follow the ones before it is a Mismatch."""

import re
from typing import Any, get_args

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.core import batches
from ledger.core.kinds import kind_of
from ledger.core.state import (
    DECISIONS,
    OUTCOME,
    TOLD_BY_ARGUMENTS,
    Attempt,
    Decision,
    Impossible,
    Run,
    Spending,
    agent_label,
    require,
    who_named,
)
from ledger.core.stretches import extend_stretches
from ledger.errors import Mismatch

_COMMON = frozenset(get_args(ev.CommonEvent))

_WHILE_REFUSED = ev.ApprovalRefused | ev.ApprovalGranted | ev.LedgerImported | ev.Redacted | ev.DecisionSigned


def evolve(run: Run | None, entry: ev.Entry, blob: ReadBlob) -> Run:
    """The state after one more event. It changes `run` in place, which keeps a long log linear."""
    try:
        if run is None:
            run = _begin(entry, blob)
        else:
            _apply(run, entry)
    except Impossible as error:
        raise Mismatch(entry.seq, str(error)) from None
    except LookupError as error:
        raise Mismatch(entry.seq, f"it refers to something that the run does not have ({error})") from None
    extend_stretches(run.stretches, entry)
    run.seq, run.head = entry.seq, entry.hash
    return run


def _begin(entry: ev.Entry, blob: ReadBlob) -> Run:
    event = entry.event
    if not isinstance(event, ev.FirstEvent):
        raise Impossible("a log starts with the creation of its run")
    require(re.fullmatch(ev.RUN_ID, event.run), "its run id is malformed")
    over = event.to_buy() > event.settings.budget
    common: dict[str, Any] = {
        "blob": blob,
        "id": event.run,
        "opening": event,
        "n": event.n,
        "budget": event.settings.budget,
        "wave": event.settings.wave,
        "approval": "pending" if over else "not-needed",
        "status": "needs-approval" if over else "ready",
        "created_at": entry.time,
        "updated_at": entry.time,
    }
    run: Run = kind_of(event).begin(event, common)
    return run


def _apply(run: Run, entry: ev.Entry) -> None:
    event = entry.event
    if run.approval == "pending" and not isinstance(event, _WHILE_REFUSED):
        raise Impossible("the run was not approved")
    match event:
        case ev.AgentStarted():
            run.last_start = run.unfinished[entry.seq] = attempt = Attempt(
                entry.seq, entry.time, event, by=entry.actor.name
            )
            run.spent.agents += 1
            batches.note_start(run, attempt)
            run.started(attempt)
        case ev.AgentFinished():
            begun = run.unfinished.pop(event.start, None)
            if begun is None or begun.start.unit != event.unit:
                raise Impossible("it finishes no agent that was started")
            batches.note_finish(run, begun.start, event)
            begun.finish = event
            run.spent.add(event, begun.start.most_usd)
            if event.usage and event.cost_usd is not None:
                run.last_bills[event.agent, begun.start.model, bool(begun.start.batch)] = event.usage, event.cost_usd
            _charge_person(run, entry, event)
            _note_replier(run, begun.start, event)
            run.finished(begun, entry)
        case ev.BatchPlanned() | ev.BatchSent() | ev.BatchClosed():
            batches.apply(run, entry, event)
        case _:
            if type(event) in _COMMON:
                _apply_common(run, entry)
            run.apply(entry)
            if what := DECISIONS.get(type(event)):
                run.decisions.append(Decision(what, entry))


def _charge_person(run: Run, entry: ev.Entry, finish: ev.AgentFinished) -> None:
    key = entry.time[:10], entry.actor.name, agent_label(finish.agent, finish.model)
    spent = run.spent_by.get(key) or run.spent_by.setdefault(key, Spending())
    spent.agents += 1
    spent.add(finish)


def _note_replier(run: Run, start: ev.AgentStarted, finish: ev.AgentFinished) -> None:
    named = who_named(start, finish)
    key = finish.agent, named, finish.model, start.arguments if start.agent in TOLD_BY_ARGUMENTS else ()
    run.repliers[key] = run.repliers.get(key, 0) + (finish.failure is None)


def _apply_common(run: Run, entry: ev.Entry) -> None:
    match event := entry.event:
        case ev.ApprovalRefused():
            of_retry = event.verb == "retry" and run.HAS_OUTCOME
            require(run.approval == "pending" or of_retry, "the run needs no approval")
            run.estimate = event.estimate or run.estimate
        case ev.ApprovalGranted():
            require(entry.seq == 2, "a run is approved as it is created, or never")
            run.approval, run.status, run.granted = "user", "ready", entry
        case ev.DecisionSigned():
            last = run.decisions[-1].entry if run.decisions and run.decisions[-1].entry.seq == run.seq else None
            if run.HAS_OUTCOME and not (last and last.time == entry.time):
                last = ev.Entry(run.seq, entry.time, entry.actor, event, run.head)
                run.decisions.append(Decision(OUTCOME, last))
            require(last, "it follows no decision")
            run.decisions[-1].signed = event
        case ev.Redacted():
            run.erased_in_batch |= run.batched.keys() & {event.unit, *event.units}
        case ev.LedgerImported():
            run.foreign, run.imported_seq = True, entry.seq
        case ev.WitnessMissed():
            run.missed_witness = event.remote
        case ev.PassEnded():
            run.last_stop, run.last_stop_seq = event, entry.seq
            if event.cause == "done":
                run.last_pass_seq = entry.seq
