"""The run's story: one sentence per event."""

from collections.abc import Iterable
from typing import Any, assert_never

import msgspec
from msgspec import UNSET, Struct

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.contracts.definitions.study import variant_label
from ledger.core.gates import gate_result
from ledger.core.swarm.cards import cards_by_id
from ledger.text import js
from ledger.text.encoding import decode
from ledger.text.escaping import clipped, count, first_few
from ledger.text.figures import dollars

_ENDED = {
    "behind": "this variant is dropped",
    "ahead": "this variant is ahead of every other",
    "close": "no variant can get clearly ahead",
    "narrow": "the interval is within the margin",
}
_HOW = {"flag": "with --approved", "prompt": "at the terminal", "yes": "with --yes"}
_VIA = {"file": "from its file", "save": "by save", "agent": "from the agent's reply", "import": "on import"}
_HANDED = {"pull-request": "Pull request", "tracker": "Hand-over of the findings", "on-approved": "Hand-over"}
_CLOSED = {
    "collected": "collected, and deleted at the provider",
    "unsent": "closed: the provider never took it",
    "lost": "given up: the provider no longer has it",
}
_STOPPED = {"interrupted": "Interrupted", "max-cost": "Stopped at the cost limit", "error": "Stopped early"}


def when(time: str) -> str:
    return time[:19].replace("T", " ")


def who(actor: ev.Actor) -> str:
    return f"{actor.name} via {actor.assistant}" if actor.assistant else actor.name


def cell_phrase(cell: ev.Cell) -> str:
    variant = ", ".join(filter(None, (variant_label(cell.values), f"repeat {cell.repeat}")))
    return f"cell {cell.number} of {cell.of} in study {cell.study} ({variant})"


def concerns(event: ev.Event, unit: str) -> bool:
    if isinstance(event, ev.Redacted):
        return unit in event.units
    return unit in event.briefs if isinstance(event, ev.BriefsWritten) else getattr(event, "unit", None) == unit


def payload_of(event: ev.Event, blob: ReadBlob) -> dict[str, Any]:
    """An event's payload, with the cards and the free text that the ledger keeps in blobs."""
    payload: dict[str, Any] = msgspec.to_builtins(event)
    for name in ("type", "quotes", "texts"):
        payload.pop(name, None)
    if isinstance(event, ev.RunCreated | ev.RunImported):
        payload["cards"] = tuple(cards_by_id(event, blob).values())
    elif isinstance(event, ev.AnswerFiled) and event.texts:
        payload["answer"] = js.loads(decode(blob(event.file)))
    return payload


def set_up_of(opening: ev.FirstEvent) -> tuple[str, ...]:
    """A review's set-up commands, which go on record as its gates do."""
    return opening.setup if isinstance(opening, ev.ReviewCreated) else ()


def sentence(event: ev.Event, set_up: tuple[str, ...] = ()) -> str:
    if isinstance(event, ev.FirstEvent):
        return _opening(event)
    if isinstance(event, ev.SwarmEvent):
        return _of_swarm(event)
    if isinstance(event, ev.WorkEvent):
        return _of_work(event)
    if isinstance(event, ev.IssueEvent):
        return _of_issue(event)
    match event:
        case ev.ApprovalRefused():
            return f"Refused {event.verb}: needs approval ({event.n} > {event.budget})"
        case ev.ApprovalGranted():
            size = f"over budget ({event.n} >" if event.n > event.budget else f"within budget ({event.n} <="
            after = f", after the refusal of {event.follows}" if event.follows else ""
            return f"Approved {size} {event.budget}) {_HOW[event.how]}{after}"
        case ev.DecisionSigned():
            return f"Signed with the key {event.key}"
        case ev.Redacted() if event.item:
            return f"Item {event.item} erased, with the texts of its {count(len(event.units), 'unit')}: {event.reason}"
        case ev.Redacted(unit=None, context=None):
            rows = f", and {count(event.human, 'row')} of one rater," if event.human else ""
            return f"The file of people's answers{rows} erased: {event.reason}"
        case ev.Redacted():
            what = f"Context {event.context}" if event.context else f"Texts of {event.unit}"
            others = len(event.units) - (event.unit is not None)
            also = f", with those of {count(others, 'unit')} that repeated it" if others else ""
            return f"{what} erased{also}: {event.reason}"
        case ev.LedgerImported():
            return f"Ledger imported, verified up to {event.head[:16]}"
        case ev.AgentStarted():
            role = f" as {event.role}" if event.role else f" in batch {event.batch}" if event.batch else ""
            return f"Agent started for {event.unit}{role}: {'/'.join(filter(None, (event.agent, event.model)))}"
        case ev.BatchPlanned():
            return f"Batch {event.name} planned: {count(event.requests, 'request')} to {event.agent}/{event.model}"
        case ev.BatchSent():
            return f"Batch {event.name} sent, as {event.id}"
        case ev.BatchClosed():
            return f"Batch {event.name} {_CLOSED[event.outcome]}"
        case ev.AgentFinished():
            how = f"ended, {event.failure}," if event.failure else "finished"
            tokens = "" if event.tokens is None else f", {event.tokens} tokens"
            bill = f"{event.elapsed_ms / 1000:.1f} s{tokens}, {dollars(event.cost_usd)}"
            return f"Agent of {event.unit} {how} after {bill}" + (f": {event.message}" if event.message else "")
        case ev.PassEnded():
            return _STOPPED.get(event.cause, "All agents are done") + (f": {event.message}" if event.message else "")
        case ev.GateRan():
            what = "Set-up" if event.command in set_up else "Gate"
            return f"{what} of {event.unit} {gate_result(event)}: {event.command}"
        case ev.Reopened():
            return f"{event.unit} reopened, since its agent had failed"
        case ev.Retried():
            start = f" from commit {event.commit[:10]}" if event.commit else ""
            size = f"up to {event.n} agents in all{', approved' if event.approved else ''}"
            gate = f" with the gate `{event.gate}`" if event.gate else ""
            return f"Retry of {event.unit}{start}{gate} ({size})" + (f": {event.feedback}" if event.feedback else "")
        case ev.CommandsAccepted():
            return f"Agreed to run a ledger from elsewhere, with the gates: {'; '.join(event.commands) or 'none'}"
        case ev.WitnessMissed():
            return f'Went on without being noted at the witness "{event.remote}"'
        case ev.StepApproved():
            return f"Step {event.unit} approved {_HOW[event.how]}"
        case ev.ChainEnded():
            return f"Chain {event.outcome}: {event.reason}"
        case ev.PeopleDealt():
            return f"Dealt a variant to each of {count(len(event.variants), 'real person', 'real people')} at random"
        case ev.LookTaken():
            return f"Looked at the first {event.cards}"
        case ev.AskingEnded():
            return f"Stopped asking: {_ENDED[event.why]}"
        case ev.CellsCreated():
            return f"Cells created: {first_few([mark.run for mark in event.cells], 12)}"
        case ev.StudyTallied():
            return f"Tallied: {event.valid} of {event.total} units counted, in {count(len(event.cells), 'cell')}"
        case ev.BaseTried():
            gates = "; ".join(f"{gate.command} {gate_result(gate)}" for gate in event.gates)
            return f"Tried on the base: {gates or 'the set-up works'}"
        case ev.TriedTogether():
            gates = "".join(f"; {gate.command} {gate_result(gate)}" for gate in event.gates)
            merged = f"at {event.commit[:10]}" if event.commit else f"conflicts in {first_few(event.conflicts, 10)}"
            return f"Tried together ({first_few(list(event.commits), 12)}): {merged}{gates}"
        case ev.ConflictsChecked():
            pairs = ", ".join(f"{first} with {second}" for first, second, _ in event.conflicts)
            branches = count(len(event.units), "approved branch", "approved branches")
            return f"Conflicts among {branches}: {pairs or 'none'}"
        case _:
            assert_never(event)


def _taken_from(event: ev.RunCreated) -> str:
    if items := event.items:
        return f" ({count(len(items.jurors), 'juror')} on {count(len(items.keys), 'item')} of {items.file.path})"
    if people := event.people:
        weighted = f", weighted by {people.weight}" if people.weight else ""
        return f" from the {count(people.among, 'row')} of {people.file.path}{weighted}"
    return ""


def _opening(event: ev.FirstEvent) -> str:
    budget = f"budget {event.settings.budget}"
    match event:
        case ev.RunCreated():
            seed = "" if event.seed is None else f", seed {event.seed}"
            place = budget if event.cell is None else cell_phrase(event.cell)
            follows = f", following {event.origin.run} at {event.origin.head[:16]}" if event.origin else ""
            place += f", {_isolated(event.isolation)}" if event.isolation else ""
            return f"Run created: {event.definition.kind} of {event.n}{_taken_from(event)}{seed}, {place}{follows}"
        case ev.StudyCreated():
            base, seed = event.base, "" if event.base.seed is None else f", seed {event.base.seed}"
            varied = [f"{factor.name}={','.join(factor.values)}" for factor in event.factors]
            planned = "; ".join([*varied, f"{event.repeats} repeats"] if event.repeats > 1 else varied)
            cells = count(event.n // base.n, "cell")
            each = f"{base.definition.kind} of {base.n}{_taken_from(base)}"
            return f"Study created: {cells} ({planned}), each a {each}{seed}, {budget}"
        case ev.RunImported():
            by_a_person = event.approval == "user"
            approval = "approved, by whom and when unknown" if by_a_person else f"approval {event.approval}"
            return (
                f"Run imported from bmad-plus swarm: {event.definition.kind} of {event.n}, {budget}; "
                f"its run.json says created {when(event.created_at)}, {approval}"
            )
        case ev.ChainCreated():
            return f"Run created: chain {event.name} of {count(len(event.steps), 'step')}, {budget}"
        case ev.ReviewCreated():
            issues, start = count(len(event.issues), "issue"), f"{event.base} ({event.base_commit[:10]})"
            return f"Run created: review of {issues} on {start}, up to {event.n} agents, {budget}"
        case _:
            assert_never(event)


def _of_swarm(event: ev.SwarmEvent) -> str:
    match event:
        case ev.BriefsWritten():
            return f"Briefs written for {count(len(event.briefs), 'unit')}, in waves of {event.wave}"
        case ev.AnswerReused():
            return f"Answer of {event.unit} reused from {event.run}, at head {event.head[:16]}"
        case ev.AnswerFiled():
            return f"Answer of {event.unit} filed {_VIA[event.via]}"
        case ev.AnswerRefused():
            return f"Answer of {event.unit} refused: {'; '.join(event.problems)}"
        case ev.AnswerVoided():
            return f"Answer of {event.unit} voided: {event.reason}"
        case ev.Tallied():
            return f"Tallied: {event.valid} of {event.total} units counted"
        case ev.Benchmarked():
            return f"Benchmark attached: {count(len(event.ratings), 'row')} of people's answers from {event.path}"
        case ev.Calibrated():
            return f"Calibrated with {count(len(event.ratings), 'row')} of people's answers from {event.path}"
        case ev.PlanExported():
            return f"Exported {count(event.tasks, 'task')} in {count(len(event.plans), 'Nexus plan')}"
        case ev.ScopeBreached():
            return f"Changed outside every scope: {', '.join(event.paths)}"
        case _:
            assert_never(event)


def _isolated(isolation: ev.Isolation) -> str:
    gates = f", with the gates: {'; '.join(isolation.gates)}" if isolation.gates else ""
    return f"each unit in its own copy of the project{gates}"


def _of_work(event: ev.WorkEvent) -> str:
    match event:
        case ev.IsolationSet():
            return f"From now on, {_isolated(event.isolation) if event.isolation else 'units work in the project'}"
        case ev.WorkCollected():
            files = "too much" if event.too_large else count(len(event.files), "file")
            named = f" ({first_few(event.paths, 10)})" if event.paths else ""
            strays = f", and strayed to {first_few(event.strays, 10)}" if event.strays else ""
            return f"In its copy, {event.unit} changed {files} in its scope{named}{strays}"
        case ev.WorkDropped():
            return f"Work of {event.unit} dropped: {event.reason}"
        case ev.WorkUndone():
            return f"Files of {event.unit} undone"
        case ev.ScopesUntouched():
            return f"Changed nothing in its scope: {first_few(event.units, 20)}"
        case _:
            assert_never(event)


def _of_issue(event: ev.IssueEvent) -> str:
    issue = f"issue {event.unit}"
    match event:
        case ev.StartChosen():
            return f"Issue {event.unit} starts from {event.commit[:10]}, the accepted work on {', '.join(event.after)}"
        case ev.Restacked():
            clash = f", with conflicts in {first_few(event.conflicts, 10)}" if event.conflicts else ""
            return f"Issue {event.unit} put onto {event.start[:10]}, the new work on {', '.join(event.after)}{clash}"
        case ev.CommitRefused():
            return f"Commit on {issue} refused by {f'the {event.hook} hook' if event.hook else 'git'}: {event.message}"
        case ev.BranchCreated():
            return f"Branch {event.branch} created for {issue}"
        case ev.BranchMoved():
            leftovers = ", with changes that the agent had left uncommitted" if event.leftovers else ""
            return f"The branch of {issue} is at {event.commit[:10]}{leftovers}"
        case ev.WorkCommitted():
            return f"Work on {issue} taken at {event.commit[:10]}: a diff of {event.size} bytes"
        case ev.WorkSetAside():
            return f"Stray changes on {issue} kept in {event.ref}: {', '.join(event.paths)}"
        case ev.VerdictFiled():
            findings = count(len(event.findings), "finding")
            return f"Verdict on {issue} at {event.commit[:10]}: {event.verdict}, {findings}"
        case ev.VerdictRefused():
            return f"Verdict on {issue} refused: {'; '.join(event.problems)}"
        case ev.IssueClosed():
            return f"Issue {event.unit} {event.outcome}: {event.reason}"
        case ev.BlockOverridden():
            return f"Block on {issue} at {event.commit[:10]} overridden: {event.reason}"
        case ev.HandedOn():
            what = _HANDED[event.to]
            return f"{what} for {issue} {'done' if event.done else 'failed'}: {event.message}"
        case _:
            assert_never(event)


# What a person is told while agents work.


_UNTOLD = (ev.LookTaken, ev.BriefsWritten, ev.BranchCreated, ev.PassEnded, ev.ScopesUntouched)


class News(Struct, frozen=True):
    text: str
    routine: bool = False
    """It only says that an answer was filed, which the counts show too."""


class Progress(Struct, frozen=True, kw_only=True):
    run: str
    total: int
    done: int
    failed: int
    running: int
    cost_usd: float | None
    seconds_left: float | None
    news: tuple[News, ...] = ()
    """A sentence on each event that was recorded since the last report."""
    notes: tuple[str, ...] = ()
    """What is in no event, such as a pause."""
    ended: bool = False

    def __str__(self) -> str:
        parts = [f"{self.done}/{self.total} done", f"{self.failed} failed", f"{self.running} running"]
        parts.append(dollars(self.cost_usd))
        if self.seconds_left:
            minutes, seconds = divmod(round(self.seconds_left), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        return ", ".join(parts)


def _is_news(event: ev.Event) -> bool:
    if isinstance(event, ev.AgentFinished):
        return event.failure is not None and not (event.failure == "interrupted" and not event.elapsed_ms)
    if isinstance(event, ev.WorkCollected):
        return bool(event.strays)
    return event.role is not None if isinstance(event, ev.AgentStarted) else not isinstance(event, _UNTOLD)


def news_of(events: Iterable[ev.Event], prefix: str = "", set_up: tuple[str, ...] = ()) -> tuple[News, ...]:
    """A batch's requests end all at once, and get no line each."""
    events = list(events)
    batched = {e.unit for e in events if isinstance(e, ev.AgentFinished) and e.saved_usd is not UNSET}
    told = (e for e in events if _is_news(e) and getattr(e, "unit", None) not in batched)
    return tuple(News(prefix + clipped(sentence(e, set_up), 400), isinstance(e, ev.AnswerFiled)) for e in told)
