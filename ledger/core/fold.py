"""Events to state. An event that cannot follow the ones before it is a Mismatch."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar, assert_never

from ledger import events as ev
from ledger import layout
from ledger.contracts.definition import CONTEXT_NAME
from ledger.contracts.issue import slug
from ledger.contracts.units import UNIT_ID
from ledger.core.state import AnyRun, Attempt, Case, Chain, Review, Round, Stage, Swarm, Unit, Voiding
from ledger.errors import Mismatch
from ledger.events import Entry

CHAIN_DISCLOSURE = "Every step of this chain was written by an AI agent. No person has checked it."
REVIEW_DISCLOSURE = (
    "AI agents wrote this code and AI agents reviewed it. An approval is a model's verdict, not a person's."
)

R = TypeVar("R", Swarm, Chain, Review)


class _Impossible(Exception):
    pass


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise _Impossible(problem)


def fold(entries: Iterable[Entry]) -> AnyRun:
    run = None
    for entry in entries:
        run = evolve(run, entry)
    if run is None:
        raise Mismatch(1, "the log is empty")
    return run


def evolve(run: AnyRun | None, entry: Entry) -> AnyRun:
    """The state after one more event. It changes `run` in place, which keeps a long log linear."""
    try:
        if run is None:
            run = _begin(entry)
        else:
            _apply(run, entry)
    except _Impossible as error:
        raise Mismatch(entry.seq, str(error)) from None
    except LookupError as error:
        raise Mismatch(entry.seq, f"it refers to something that the run does not have ({error})") from None
    run.entries.append(entry)
    return run


def _begin(entry: Entry) -> AnyRun:
    event = entry.event
    if not isinstance(event, ev.FirstEvent):
        raise _Impossible("a log starts with the creation of its run")
    _require(re.fullmatch(ev.RUN_ID, event.run), "its run id is malformed")
    over = event.n > event.settings.budget
    common: dict[str, Any] = {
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
    match event:
        case ev.RunCreated() | ev.RunImported():
            return _begin_swarm(event, common)
        case ev.ChainCreated():
            ids = [f"{number}-{slug(step.role, 40) or 'step'}" for number, step in enumerate(event.steps, 1)]
            stages = {id: Stage(id, step) for id, step in zip(ids, event.steps, strict=True)}
            title = f"{event.name}: {' '.join(event.task[:1000].split())}"[:200]
            return Chain(kind="chain", title=title, disclosure=CHAIN_DISCLOSURE, stages=stages, **common)
        case ev.ReviewCreated():
            cases = {issue.id: Case(issue, file) for issue, file in zip(event.issues, event.files, strict=False)}
            _require(len(cases) == len(event.issues) and all(map(UNIT_ID.fits, cases)), "its issues are malformed")
            title = event.issues[0].title if len(cases) == 1 else f"Review of {len(cases)} issues"
            return Review(kind="review", title=title, disclosure=REVIEW_DISCLOSURE, cases=cases, **common)
        case _:
            assert_never(event)


def _begin_swarm(event: ev.RunCreated | ev.RunImported, common: dict[str, Any]) -> Swarm:
    definition, names = event.definition, event.inputs.contexts
    units = {str(card["id"]): Unit(str(card["id"]), card) for card in event.cards}
    _require(len(units) == event.n and all(map(re.compile(UNIT_ID.regex).fullmatch, units)), "its cards are malformed")
    _require(all(map(CONTEXT_NAME.fits, names)), "its contexts are malformed")
    if isinstance(event, ev.RunImported):
        common |= {key: getattr(event, key) for key in ("approval", "status", "created_at", "updated_at")}
        template, contexts = event.files["template.md"], {name: event.files[f"context/{name}.md"] for name in names}
    else:
        template, contexts = event.inputs.template.sha256, {name: given.sha256 for name, given in names.items()}
    run = Swarm(
        kind=definition.kind,
        title=definition.title,
        disclosure=definition.disclosure,
        definition=definition,
        template=template,
        contexts=contexts,
        units=units,
        **common,
    )
    if isinstance(event, ev.RunImported):
        _keep(run, {layout.in_tree(run.id, name): digest for name, digest in event.files.items()})
        for unit in units.values():
            unit.briefed = f"briefs/{unit.id}.md" in event.files
    return run


def _keep(run: Swarm, files: dict[str, ev.Digest]) -> None:
    _require(all(layout.belongs_to(run.id, path) for path in files), "it names a file outside the run's folders")
    run.files.update(files)


def _as(kind: type[R], run: AnyRun) -> R:
    if isinstance(run, kind):
        return run
    raise _Impossible(f"it cannot happen in a {run.kind}")


def _apply(run: AnyRun, entry: Entry) -> None:
    event = entry.event
    if run.approval == "pending" and not isinstance(event, ev.ApprovalRefused | ev.ApprovalGranted | ev.LedgerImported):
        raise _Impossible("the run was not approved")
    if isinstance(event, ev.SwarmEvent):
        _apply_to_swarm(_as(Swarm, run), event, entry)
        return
    match event:
        case ev.AgentStarted():
            run.attempts[entry.seq] = Attempt(entry.seq, entry.time, event)
            _start(run, event)
        case ev.AgentFinished():
            _finish(run, run.attempts[event.start], event)
        case ev.ApprovalRefused():
            _require(run.approval == "pending", "the run needs no approval")
        case ev.ApprovalGranted():
            _require(entry.seq == 2, "a run is approved as it is created, or never")
            run.approval, run.status, run.granted = "user", "ready", entry
        case ev.LedgerImported():
            run.foreign = True
        case ev.PassEnded():
            run.passed = entry.seq if event.cause == "done" else run.passed
        case ev.GateRan() if isinstance(run, Chain):
            run.stages[event.unit].gate = event
        case ev.GateRan():
            _as(Review, run).cases[event.unit].rounds[-1].gates.append(event)
        case ev.ChainEnded():
            _as(Chain, run).ended, run.status = event, event.outcome
        case ev.ConflictsChecked():
            _as(Review, run).conflicts = event
        case ev.RunCreated() | ev.RunImported() | ev.ChainCreated() | ev.ReviewCreated():
            raise _Impossible("a run is created once")
        case _:
            _apply_to_review(_as(Review, run), event, entry)
    if not isinstance(run, Swarm) and run.approval != "pending":
        run.updated_at = entry.time


def _apply_to_swarm(run: Swarm, event: ev.SwarmEvent, entry: Entry) -> None:
    match event:
        case ev.AnswerFiled():
            settle(run.units[event.unit], event)
            run.units[event.unit].filed = entry
        case ev.AnswerRefused():
            settle(run.units[event.unit], event)
        case ev.AnswerVoided():
            unit = run.units[event.unit]
            _require(unit.answer is not None, "the unit has no answer to void")
            run.units[unit.id] = Unit(unit.id, unit.card, unit.briefed, voided=True)
            run.voidings.append(Voiding(unit.id, event.reason, entry.actor.name, entry.time))
        case ev.BriefsWritten():
            for id in event.briefs:
                run.units[id].briefed = True
            if isinstance(run.opening, ev.RunImported):  # Ours replace the briefs that came with the tree.
                for id in event.briefs:
                    run.files.pop(layout.brief_file(run.id, id), None)
            run.status, run.updated_at = "briefed", entry.time
        case ev.Tallied():
            _keep(run, kept_files(run.id, event))
            run.status, run.updated_at, run.tallied = "tallied", entry.time, entry
        case ev.PlanExported():
            _keep(run, kept_files(run.id, event))
        case ev.ScopeBreached():
            run.strays = list(dict.fromkeys([*run.strays, *event.paths]))
        case _:
            assert_never(event)


def kept_files(run: str, event: ev.Event) -> dict[str, ev.Digest]:
    """The files, kept whole in the ledger, that an event puts in the project."""
    if isinstance(event, ev.Tallied):
        return {event.out: event.markdown, layout.in_tree(run, "tally.json"): event.json}
    return event.plans | event.checks if isinstance(event, ev.PlanExported) else {}


def settle(unit: Unit, event: ev.AnswerFiled | ev.AnswerRefused) -> None:
    """Apply an answer to its unit. Readers call this too, to lay unrecorded answer files over the log in memory."""
    as_file = event.via in ("file", "import")
    if isinstance(event, ev.AnswerFiled):
        _require(unit.answer is None, "the unit has a valid answer already")
        unit.displaced = None if as_file else unit.file
        unit.answer, unit.problems, unit.file = event.answer, (), event.file
    elif as_file and unit.answer is None:
        unit.problems, unit.file = event.problems, event.raw
    elif as_file:
        unit.displaced, unit.edited = event.raw, unit.edited or event.cause == "edit"
    if as_file:
        unit.unread = event.problems[0] if isinstance(event, ev.AnswerRefused) and event.raw is None else None


def _start(run: AnyRun, event: ev.AgentStarted) -> None:
    if isinstance(run, Swarm):
        _require(run.units[event.unit].answer is None, "the unit has a valid answer already")
        return
    run.status = "running"
    if isinstance(run, Review) and event.round == len(rounds := run.cases[event.unit].rounds) + 1:
        again = event.role == "reviewer"
        rounds.append(Round(rounds[-1].author, rounds[-1].work, list(rounds[-1].gates)) if again else Round())


def _finish(run: AnyRun, attempt: Attempt, event: ev.AgentFinished) -> None:
    _require(attempt.finish is None and attempt.start.unit == event.unit, "it finishes no agent that was started")
    attempt.finish = event
    if not attempt.counts:
        return
    if isinstance(run, Chain):
        run.stages[event.unit].attempt = attempt
    elif isinstance(run, Review) and attempt.start.role == "reviewer":
        run.cases[event.unit].rounds[-1].reviewer = attempt
    elif isinstance(run, Review):
        run.cases[event.unit].rounds[-1].author = attempt


def _apply_to_review(run: Review, event: ev.IssueEvent, entry: Entry) -> None:
    case = run.cases[event.unit]
    match event:
        case ev.BranchCreated():
            case.tip = run.opening.base_commit
        case ev.BranchMoved():
            case.tip, case.leftovers = event.commit, case.leftovers or event.leftovers
        case ev.WorkCommitted():
            case.rounds[-1].work = event
        case ev.WorkSetAside():
            case.set_aside.append(event)
            for last in case.rounds[-1:]:
                last.tampered += event.paths if last.reviewer and last.verdict is None else ()
        case ev.VerdictFiled() | ev.VerdictRefused():
            case.rounds[-1].verdict = event
        case ev.IssueClosed():
            case.closed = event
        case ev.BlockOverridden():
            case.override = entry
        case ev.HandedOn():
            case.handed[event.to] = event
        case _:
            assert_never(event)
    outcomes = {case.outcome for case in run.cases.values()}
    worst = next((outcome for outcome in ("open", "failed", "blocked") if outcome in outcomes), "approved")
    run.status = "running" if worst == "open" else worst
