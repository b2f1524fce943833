"""Replay a review: every brief, gate, verdict and outcome must be the one that the rules give."""

from collections import Counter

from ledger import events as ev
from ledger.blobs import ERASED, ReadBlob
from ledger.contracts.shape import Source
from ledger.core.gates import RunGate
from ledger.core.review import decide
from ledger.core.review.decide import role_brief, take_verdict
from ledger.core.review.state import Review, depends_of
from ledger.core.state import OUT_OF_TURN, require, same
from ledger.methods import issues, pick
from ledger.methods.changes import changed_files
from ledger.text.encoding import encode


def check_opening(event: ev.ReviewCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    problems: list[str] = []
    parse = pick(issues.METHODS, event.method, "reading issues")
    files = [Source("Issue", file.path, blob(file.sha256)) for file in event.files]
    again = tuple(parse(file, problems) for file in files)
    require(again == event.issues, "its issues are not those of the frozen files")
    require(event.n == decide.agents_needed(event), "its number of agents is wrong")
    require(not problems, "its frozen inputs are not valid")
    by_id = {issue.id: file for issue, file in zip(again, files, strict=True)}
    depends = depends_of(by_id)[0] if event.method >= issues.WITH_DEPENDENCIES else {}
    require(event.depends == depends, "its dependencies are not those of the frozen files")


def check_event(run: Review, entry: ev.Entry, checked: Counter[str]) -> None:
    if isinstance(event := entry.event, ev.BaseTried):
        require(decide.must_try_base(run), OUT_OF_TURN)
        require(tuple(gate.command for gate in event.gates) == run.opening.gates, "it tries other gates than the run's")
    if isinstance(event, ev.TriedTogether):
        require(event.commits and event.commits == decide.to_try_together(run), "those are not the accepted commits")
        due = decide.gates_due_together(run, event.commits, event.commit)
        require(tuple(gate.command for gate in event.gates) == due, "it tries other gates than the run's")
        require(event.commit is None or not event.conflicts, "it has both a commit and conflicts")
    if not isinstance(event, ev.AgentStarted | ev.GateRan | ev.IssueEvent | ev.Reopened | ev.Retried):
        return
    case = run.issues[event.unit]
    move = decide.next_for_issue(run, case)
    erased = run.any_erased(*event.blobs(), entry.quotes)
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
            if not erased and (entry.version > 1 or run.opening.method >= issues.WITH_DEPENDENCIES):
                listed = changed_files(run.blob(event.diff)) if event.diff else ()
                require(event.files == listed, "its files are not those of its diff")
            require(set(event.gate_files) <= {file.path for file in event.files}, "it names a file that it lacks")
            if not (erased or any(retry.event.feedback == ERASED for retry in case.retries)):
                found = decide.guarded(run, case, run.blob(event.diff), event.gate_files) if event.diff else ()
                require(event.guarded == found, "its diff does something else to the tests and gates")
        case ev.Restacked():
            require(move == decide.Restack(event.after), "those are not the new commits that it depends on")
            require(len(event.after) > 1 or event.start in event.after.values(), "it starts from another commit")
            require((event.commit is None) == (case.tip is None), "it has another branch than the issue")
        case ev.StartChosen():
            require(move == decide.ChooseStart(event.after), "those are not the accepted commits that it waited for")
            require(len(event.after) > 1 or event.commit in event.after.values(), "it starts from another commit")
        case ev.Retried():
            same(event, decide.retry(run, case, event.feedback, event.commit, approved=event.approved), "the retry")
        case ev.GateRan():
            require(move == RunGate(event.unit, event.command), OUT_OF_TURN)
        case ev.VerdictFiled() | ev.VerdictRefused():
            require(move == decide.ReadVerdict(), "no reviewer gave this verdict")
            reviewer = case.rounds[-1].look.reviewer
            if erased or (reviewer and reviewer.finish and run.any_erased(reviewer.finish.text)):
                require(event.commit == case.commit, "it judges another commit than the reviewer was shown")
                return
            same(event, take_verdict(run, case, event.method), "reading the reviewer's reply again")
            checked["verdicts"] += 1
        case ev.Reopened():
            require(event == decide.reopening(case), "no agent of that issue had failed")
        case ev.IssueClosed():
            same_outcome = isinstance(move, ev.IssueClosed) and move.outcome == event.outcome
            require(move == event or (erased and same_outcome), "the verdicts and gates before it give another outcome")
        case ev.BlockOverridden():
            same(event, decide.override(case, event.reason), "overriding again")
