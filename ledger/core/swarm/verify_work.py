"""Replay what a fanout's units did to files: nothing comes back but from the scope, and past every gate."""

from ledger import events as ev
from ledger.blobs import is_erased
from ledger.core.claims import OUT_OF_TURN, require
from ledger.core.steps import RunGate
from ledger.core.swarm import isolation
from ledger.core.swarm.cards import own_cards
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.works import Work


def check_isolation(kind: str, given: ev.Isolation | None) -> None:
    again = isolation.chosen(kind, None, given is not None, given.gates if given else ())
    require(given == again, "its isolation is not one that the options give")


def check_answer(run: Swarm, work: Work, event: ev.AnswerFiled | ev.AnswerRefused) -> None:
    """But for what it says."""
    finish, collected = work.attempt.finish, work.collected
    require(finish and collected and event.raw in (finish.text, collected.answer), "no agent gave this reply")
    if isinstance(event, ev.AnswerFiled):
        require(isolation.next_for_work(run, work) is None, "its work had not passed every gate")


def _has_valid_answer(run: Swarm, work: Work) -> bool | None:
    """None where that can no longer be told."""
    finish = work.attempt.finish
    if isolation.was_erased(run, work) or finish is None or is_erased(run.blob(finish.text)):
        return None
    ruling = isolation.ruling(run, work, lambda _: "")
    return ruling is not None and ruling.answer is not None


def check_work(run: Swarm, event: ev.WorkEvent | ev.GateRan, *, erased: bool) -> None:
    """`erased` says that the event's quotes are."""
    match event:
        case ev.IsolationSet():
            check_isolation(run.kind, event.isolation)
        case ev.WorkCollected() if not erased:
            require(len(set(event.paths)) == len(event.paths) == len(event.files), "its files are malformed")
            require(all(map(isolation.is_plain, event.paths)), "it names a file outside the project")
            card = own_cards(run.opening).get(event.unit)
            if not (card and is_erased(run.blob(card))):
                require(not isolation.outside_scope(run, event.unit, event.paths), "it takes a file outside the scope")
        case ev.GateRan() | ev.WorkDropped():
            work = run.works.latest[event.unit]
            for_want_of_answer = isinstance(event, ev.WorkDropped) and event.cause == "answer"
            require(_has_valid_answer(run, work) in (None, not for_want_of_answer), OUT_OF_TURN)
            move = isolation.next_for_work(run, work)
            if isinstance(event, ev.GateRan):
                require(move == RunGate(event.unit, event.command), OUT_OF_TURN)
            elif not for_want_of_answer:
                cause = move.cause if isinstance(move, ev.WorkDropped) else "conflict"
                require(cause == event.cause, OUT_OF_TURN)
        case ev.ScopesUntouched():
            require(all(run.units[id].answer is not None for id in event.units), "it names a unit with no answer")
