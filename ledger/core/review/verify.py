"""Replay a review: every brief, gate, verdict and outcome must be the one that the rules give."""

from collections import Counter

from ledger import events as ev
from ledger.blobs import ReadBlob, is_erased
from ledger.contracts.shape import Source
from ledger.core.claims import OUT_OF_TURN, require, same
from ledger.core.review import decide
from ledger.core.review.briefs import role_brief
from ledger.core.review.state import Review
from ledger.core.steps import RunGate
from ledger.methods import issues, pick
from ledger.text.encoding import encode


def check_opening(event: ev.ReviewCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    problems: list[str] = []
    parse = pick(issues.METHODS, event.method, "reading issues")
    again = tuple(parse(Source("Issue", file.path, blob(file.sha256)), problems) for file in event.files)
    require(again == event.issues, "its issues are not those of the frozen files")
    require(event.n == decide.agents_needed(len(again), event.rounds), "its number of agents is wrong")
    require(not problems, "its frozen inputs are not valid")


def check_event(run: Review, entry: ev.Entry, checked: Counter[str]) -> None:
    if not isinstance(event := entry.event, ev.AgentStarted | ev.GateRan | ev.IssueEvent | ev.Reopened):
        return
    case = run.issues[event.unit]
    move = decide.next_for_issue(run, case)
    erased = any(name and is_erased(run.blob(name)) for name in (*event.blobs(), entry.quotes))
    match event:
        case ev.AgentStarted():
            asked = (move.role, move.round) if isinstance(move, decide.AskRole) else None
            require(asked == (event.role, event.round), OUT_OF_TURN)
            told, brief = (
                run.blob(event.prompt) if event.prompt else None,
                role_brief(run, case, event.role or "", event.method),
            )
            require(erased or told == encode(brief), f"the {event.role}'s brief renders differently")
            checked["briefs"] += not erased
        case ev.WorkCommitted():
            require(move == decide.Collect(), OUT_OF_TURN)
            require(event.commit == case.tip, "its commit is not the one that the branch was left at")
            kept = None if event.diff is None else len(run.blob(event.diff))
            size = event.size if decide.fits_review(run, event.size) else None
            require(erased or kept == size, "its diff has another size")
        case ev.GateRan():
            require(move == RunGate(event.unit, event.command), OUT_OF_TURN)
        case ev.VerdictFiled() | ev.VerdictRefused():
            require(move == decide.ReadVerdict(), "no reviewer gave this verdict")
            reviewer = case.rounds[-1].reviewer
            if erased or (reviewer and reviewer.finish and is_erased(run.blob(reviewer.finish.text))):
                require(event.commit == case.commit, "it judges another commit than the reviewer was shown")
                return
            same(event, decide.take_verdict(run, case, event.method), "reading the reviewer's reply again")
            checked["verdicts"] += 1
        case ev.Reopened():
            require(event == decide.reopening(case), "no agent of that issue had failed")
        case ev.IssueClosed():
            same_outcome = isinstance(move, ev.IssueClosed) and move.outcome == event.outcome
            require(move == event or (erased and same_outcome), "the verdicts and gates before it give another outcome")
        case ev.BlockOverridden():
            same(event, decide.override(case, event.reason), "overriding again")
