"""Replay a chain or a review: every prompt, gate, verdict and outcome must be the one that the rules give."""

from collections import Counter

from ledger import events as ev
from ledger.contracts.chain import parse_chains
from ledger.contracts.issue import parse_issue
from ledger.contracts.shape import Source
from ledger.core.chain.decide import AskStep, RunGate, next_in_chain
from ledger.core.claims import require, same
from ledger.core.review import decide as review
from ledger.core.review.briefs import role_brief
from ledger.core.state import Chain, Review
from ledger.methods.briefs import Blobs
from ledger.text.encoding import digest, encode

_OUT_OF_TURN = "it is not what the run had to do next"


def check_creation(event: ev.ChainCreated | ev.ReviewCreated, blob: Blobs) -> None:
    problems: list[str] = []
    if isinstance(event, ev.ChainCreated):
        steps = parse_chains(Source("Chain file", event.file.path, blob(event.file.sha256)), problems)[event.name].steps
        require((steps, len(steps)) == (event.steps, event.n), "its steps are not those of the frozen chain file")
    else:
        issues = tuple(parse_issue(Source("Issue", file.path, blob(file.sha256)), problems) for file in event.files)
        require(issues == event.issues, "its issues are not those of the frozen files")
        require(event.n == review.agents_needed(len(issues), event.rounds), "its number of agents is wrong")
    require(not problems, "its frozen inputs are not valid")


def check_chain_event(run: Chain, event: ev.Event, blob: Blobs, checked: Counter[str]) -> None:
    if not isinstance(event, ev.AgentStarted | ev.GateRan | ev.ChainEnded):
        return
    move = next_in_chain(run, blob)
    if isinstance(event, ev.AgentStarted) and isinstance(move, AskStep):
        require(event.unit == move.stage.id, _OUT_OF_TURN)
        require(event.prompt == digest(encode(move.prompt)), "its prompt does not follow from the step before")
        checked["briefs"] += 1
    else:
        require(move == (RunGate(event.unit, event.command) if isinstance(event, ev.GateRan) else event), _OUT_OF_TURN)


def check_review_event(run: Review, event: ev.Event, blob: Blobs, checked: Counter[str]) -> None:
    if not isinstance(event, ev.AgentStarted | ev.GateRan | ev.IssueEvent):
        return
    case = run.cases[event.unit]
    move = review.next_in_case(run, case)
    match event:
        case ev.AgentStarted():
            require(
                isinstance(move, review.AskRole) and (move.role, move.round) == (event.role, event.round), _OUT_OF_TURN
            )
            brief = role_brief(run, case, event.role or "", blob)
            require(event.prompt == digest(encode(brief)), f"the {event.role}'s brief renders differently")
            checked["briefs"] += 1
        case ev.WorkCommitted():
            require(move == review.Collect(), _OUT_OF_TURN)
            require(event.commit == case.tip, "its commit is not the one that the branch was left at")
            kept = None if event.diff is None else len(blob(event.diff))
            require(kept == (event.size if event.size <= run.opening.max_diff else None), "its diff has another size")
        case ev.GateRan():
            require(move == RunGate(event.unit, event.command), _OUT_OF_TURN)
        case ev.VerdictFiled() | ev.VerdictRefused():
            require(move == review.ReadVerdict(), "no reviewer gave this verdict")
            same(event, review.take_verdict(case, blob), "reading the reviewer's reply again")
            checked["verdicts"] += 1
        case ev.IssueClosed():
            require(move == event, "the verdicts and gates before it give another outcome")
        case ev.BlockOverridden():
            same(event, review.override(case, event.reason), "overriding again")
