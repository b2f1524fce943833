"""One pass over a run: start its agents at the pace that the core sets, and put each on record."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.programs.processes import ProcessRunner
from ledger.agents.protocol import Agent, ModelServer, Outcome, Request, hidden_in
from ledger.contracts.secrets import reply_warnings
from ledger.core import pacing
from ledger.core.state import PASSING, Run, Standing
from ledger.errors import Interrupted, SwarmError
from ledger.flows.jobs import (
    Job,
    JobPool,
    NotebookDisplay,
    Report,
    Steps,
    outside_lock,
    result_of,
    supervise,
    until_others_move,
)
from ledger.flows.options import DriveOptions
from ledger.flows.remembered import remember
from ledger.identity.actor import INSIDE
from ledger.methods import asking
from ledger.projections.log import News, Progress, news_of, set_up_of
from ledger.storage.files.calls import LiveCalls
from ledger.storage.ledger.open_run import WritableRun
from ledger.storage.ledger.store import Batch
from ledger.text.encoding import encode
from ledger.text.escaping import count, first_few
from ledger.text.figures import dollars
from ledger.workspace.gates import gate_ran

R = TypeVar("R", bound=Run)
P = TypeVar("P", bound=Run)
L = TypeVar("L", bound=Run, covariant=True)
T = TypeVar("T")

_LOOK_UP_EVERY = 0.1
"""Seconds between two looks at whether we were told to stop."""
_MOST_WARNINGS = 20
_INTERRUPTED = ev.PassEnded(cause="interrupted", message="")


def delivered(result: T, interrupted: bool) -> T:
    """After Ctrl-C the result is made all the same, and the interrupt goes on up with it."""
    if interrupted:
        raise Interrupted(result)
    return result


def require_ready(agent: Agent, options: DriveOptions) -> None:
    """Raise SwarmError if the agent cannot start, or if the cost cap could not count its work."""
    agent.require()
    if options.max_cost is not None and not agent.reports_cost:
        raise SwarmError(pacing.unpriced(agent.choice.name, agent.choice.model))


class Recorder(Generic[L]):
    """Adds a pass's events to one ledger. A run has one, and a study one more for each cell."""

    def __init__(self, opened: WritableRun[L], commit: ExitStack, prefix: str = "") -> None:
        """`commit` is closed whenever the jobs have moved. `prefix` tells its units from those of other ledgers."""
        self.opened, self.run, self.prefix = opened, opened.run, prefix
        self.unrecorded: dict[int, tuple[ev.AgentStarted, Future[Outcome]]] = {}
        """The agents that were started, by the number of that event, until a commit holds their finish."""
        self.recorded: list[ev.Event] = []
        """The events that were committed since the driver last took them."""
        self.failure: SwarmError | None = None
        """Why the ledger could not be locked."""
        self._commit, self._touched = commit, set[str]()
        self._batch: Batch | None = None

    def batch(self) -> Batch:
        """The open batch. Only a ledger that a job turns to takes part in a commit."""
        try:
            return self._batch or self._commit.enter_context(self._writing())
        except SwarmError as error:
            self.failure = error
            raise

    @contextmanager
    def _writing(self) -> Iterator[Batch]:
        try:
            with self.opened.writing(sync=False) as batch:
                self._batch = batch
                yield batch
        finally:
            self._batch = None
        for entry in batch.entries:
            self.recorded.append(event := entry.event)
            if unit := getattr(event, "unit", None):
                self._touched.add(unit)
            if isinstance(event, ev.AgentFinished):
                self.unrecorded.pop(event.start, None)  # One in a batch is kept by the provider.

    def sync_files(self, *, every: bool) -> None:
        """Bring every file up to date, or those of the units that have had events since the last time."""
        touched, self._touched = self._touched, set()
        if every or touched:
            self.opened.sync_files(only=None if every else touched)

    def lost_finishes(self) -> list[ev.AgentFinished]:
        """The finishes that no commit holds. Call it once all agents have ended."""
        ended = ((seq, start, done) for seq, (start, done) in self.unrecorded.items() if not done.exception())
        return [_finish_of(start, seq, done.result()) for seq, start, done in ended]


class Driver(Generic[R]):
    def __init__(self, opened: WritableRun[R], agents: Sequence[Agent], options: DriveOptions) -> None:
        self.opened, self.run, self.options = opened, opened.run, options
        self.pace = pacing.Pace(options.wave or self.run.wave, options.max_cost, pacing.abandoned_in(self.run))
        self.pace.spent_before = options.spent_before
        self._trial = pacing.trial_of(self.pace.wave)
        self._trial_result: pacing.Result = lambda _: True
        self._open_batches = ExitStack()
        self.recorder = Recorder(opened, self._open_batches)
        self._recorders: list[Recorder[Run]] = [self.recorder]
        self.warnings: list[str] = []
        self.interrupted = False
        """Whether Ctrl-C ended the pass. `options.stop` does not count."""
        self.hidden: Sequence[str] = ()
        """Values to remove from all that agents and commands give back, longest first."""
        self._agents, self._commands = agents, ProcessRunner()
        self._servers: dict[Agent, ModelServer] = {agent: agent for agent in agents if isinstance(agent, ModelServer)}
        self._halted = threading.Event()
        self._paused: Future[bool] | None = None
        self._interrupts: list[None] = []
        """One for each time that the caller's thread was interrupted."""
        self._grace_ends: float | None = None
        self._notes: list[str] = []
        self._is_last = True
        """Whether the pass ends with the jobs that are at work."""
        self._stood: Standing | None = None
        self._live = LiveCalls(opened.root, self.run.id)
        if options.agent and not (self.run.HAS_OUTCOME or options.cancel):  # A chain and a review have roles.
            remember(opened.root, self.run.id, options.choice(options.agent))

    @property
    def batch(self) -> Batch:
        """The open batch of the run's own ledger, to which a job adds its events."""
        return self.recorder.batch()

    def add_part(self, opened: WritableRun[P], prefix: str) -> Recorder[P]:
        """Also record into a study's cell. Its agents share the pass, and count towards the cap."""
        self._recorders.append(recorder := Recorder(opened, self._open_batches, prefix))
        self.pace.abandoned += pacing.abandoned_in(opened.run, prefix)
        return recorder

    @property
    def stop_cause(self) -> str | None:
        return self.pace.stop.cause if self.pace.stop else None

    @property
    def why_stopped(self) -> str:
        return (self.pace.stop.message or self.pace.stop.cause) if self.pace.stop else ""

    def warn(self, warning: str, *, at_once: bool = False) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            self._notes += [warning] if at_once else []

    def halt(self, why: ev.PassEnded) -> None:
        """Start nothing more. Agents that are at work go on, unless we were interrupted."""
        self.pace.stop = self.pace.stop or why
        self._halted.set()

    def stop_after(self, why: ev.PassEnded) -> None:
        """As `halt`, but what waits goes on waiting: batches that are paid for are still collected."""
        self.pace.stop = self.pace.stop or why

    def note(self, words: str) -> None:
        self._notes.append(words)

    def _halt_on_error(self, message: str) -> None:
        self.halt(ev.PassEnded(cause="error", message=message))

    def quote(self, agent: Agent, request: Request) -> pacing.Need | None:
        """What the pace must know of a request to a server before it starts. None for a program."""
        if agent not in self._servers:
            return None
        server, model = self._servers[agent], agent.choice
        starts = frozenset(hash((model, request.images, request.prompt[:end])) for end in request.shared)
        return pacing.Need(model, None if self.pace.max_cost is None else server.ceiling(request), starts)

    def _note_bill(self, agent: Agent, run: Run) -> None:
        """Tell the cap of the agent's latest bill on record, which shows its server's real price."""
        if self.pace.max_cost is None:
            return
        choice = agent.choice
        if agent in self._servers and (bill := run.last_bills.get((choice.name, choice.model, choice.batch))):
            pacing.note_markup(self.pace, choice, self._servers[agent].markup(*bill))

    def turn(self, unit: str, quoted: pacing.Need | None = None) -> Steps[bool]:
        """Wait until the unit's agent may start, with room for its `quote`. False if it may not, in this pass."""
        while not (self.pace.stop or pacing.admit(self._trial, unit, self._trial_result)) and (
            yield from until_others_move()
        ):
            pass
        pacing.note_ceiling(self.pace, self.run, quoted)
        while True:
            if pacing.is_full(self.pace, self.run, quoted):
                yield from until_others_move()
            elif isinstance(wait := pacing.next_start(self.pace, self.run, time.monotonic(), quoted), ev.PassEnded):
                self.halt(wait)
                return False
            elif wait:
                yield from result_of(partial(self.pause, wait))
            else:
                return not pacing.is_put_off(self.pace, unit)

    def pause(self, seconds: float, threads: Executor) -> Future[bool]:
        """All jobs that wait share one thread. Each looks at the clock again afterwards."""
        if self._paused is None or self._paused.done():
            self._paused = threads.submit(self._halted.wait, seconds)
        return self._paused

    def environment(self, unit: str) -> dict[str, str]:
        return {INSIDE: self.run.id, "SWARM_RUN": self.run.id, "SWARM_UNIT": unit}

    def ask(
        self,
        agent: Agent,
        request: Request,
        unit: str,
        *,
        note: str = "",
        role: str | None = None,
        round: int | None = None,
        into: Recorder[Run] | None = None,
        brief: str | None = None,
    ) -> Steps[ev.AgentFinished]:
        """Start one agent and record how it went. A role's prompt is recorded; a unit's is its brief and `note`.

        `brief` is recorded in place of a role's prompt from which the user's folders were taken out.
        """
        into = into or self.recorder
        environment, choice, keep = self.environment(unit) | request.env, agent.choice, into.batch().blobs.keeper(unit)
        allowed = pacing.allowance(self.pace, self.run, need := self.quote(agent, request))
        limit, most = allowed.limit, allowed.most_usd
        request = replace(request, env=environment, timeout=self.options.timeout, reply_limit=limit)
        started = ev.AgentStarted(
            unit=unit,
            agent=choice.name,
            model=choice.model,
            arguments=agent.arguments(request),
            role=role,
            round=round,
            prompt=keep(encode(brief or request.prompt)) if role else None,
            note=keep(encode(note)) if note else None,
            method=asking.LATEST,
            reply_limit=limit,
            most_usd=most,
        )
        seq, began = into.batch().add(started).seq, time.monotonic()
        calls: list[str] = []
        if request.tools or choice.command:
            request = replace(request, on_call=partial(self._live.add, seq, calls, self.hidden))
        first, served_at = pacing.note_start(self.pace, need, allowed, began), None

        def start(threads: Executor) -> Future[Outcome]:
            server = self._servers.get(agent)
            future = server.submit(request) if server else threads.submit(agent.ask, request)
            into.unrecorded[seq] = started, future
            return future

        try:
            outcome = hidden_in((yield from result_of(start)), self.hidden)
            served_at = None if outcome.failure in PASSING else time.monotonic()
        finally:
            pacing.note_end(self.pace, need, allowed, first, served_at)
        if cut := pacing.cut_by_cap(allowed, _finish_of(started, seq, outcome)):
            # Without its text, in which a whole answer would count.
            outcome = replace(outcome, failure="interrupted", message=cut.message, text="")
        finished = self.record_finish(into, started, seq, outcome, calls)
        in_pass = replace(finished, unit=into.prefix + unit) if into.prefix else finished
        pacing.note_trial_finish(self._trial, in_pass, encode(outcome.text), role)
        self._note_outcome(in_pass, outcome.retry_after, began)
        if stop := pacing.cap_broken(self.pace, need, started, in_pass) or cut:
            self.halt(stop)
        elif finished.failure == "interrupted":  # It uses no chance, so a pass that went on would ask for ever.
            self._halt_on_error(f"The agent of {unit} was stopped, though the run was not")
        return finished

    def record_finish(
        self, into: Recorder[Run], start: ev.AgentStarted, seq: int, outcome: Outcome, calls: Sequence[str] = ()
    ) -> ev.AgentFinished:
        """Record how an agent ended, and count its cost towards the cap."""
        batch, text = into.batch(), encode(outcome.text)
        keep = batch.blobs.keeper(start.unit)
        raw = keep(outcome.raw) if self.run.KEEPS_RAW_OUTPUT else None
        finished = _finish_of(start, seq, outcome, keep(text), raw)
        batch.add(finished := replace(finished, calls=keep(encode("\n".join(calls)))) if calls else finished)
        if into is not self.recorder:
            self.run.spent.add(replace(finished, unit=into.prefix + start.unit), start.most_usd)
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings += reply_warnings(self.run.id, [(start.unit, text)])
        for agent in self._servers:
            self._note_bill(agent, into.run)
        return finished

    def _note_outcome(self, finished: ev.AgentFinished, retry_after: float | None, began: float) -> None:
        if finished.failure is None and finished.message and len(self.warnings) < _MOST_WARNINGS:
            self.warn(f"{finished.unit}: {finished.message}")
        pause = pacing.note_finish(self.pace, finished, retry_after, began, time.monotonic())
        if isinstance(pause, ev.PassEnded):
            self.halt(pause)
        elif pause:
            why = "Rate-limited" if finished.failure == "rate-limit" else "An outage"
            fewer = f" Then {int(n)} at a time, and more as they answer." if (n := self.pace.narrowed) else ""
            several = min(self.pace.wave, self.run.n) > 1
            self._notes.append(f"{why}: no agent starts for {pause:g} s.{fewer if several else ''}")

    def execute(
        self, command: str, cwd: Path, stdin: bytes, environment: dict[str, str], unset: tuple[str, ...] = ()
    ) -> Steps[Outcome]:
        """Run a command of the user's own through the shell, and record nothing."""
        work = partial(self._commands.execute, stdin=stdin, env=environment, unset=unset, timeout=self.options.timeout)
        return hidden_in((yield from outside_lock(partial(work, command, cwd))), self.hidden)

    def gate(
        self, unit: str, command: str, cwd: Path, stdin: bytes = b"", unset: tuple[str, ...] = ()
    ) -> Steps[Callable[[], None] | None]:
        """Run a gate, and give a function that records how it went. None if we were interrupted."""
        outcome = yield from self.execute(command, cwd, stdin, self.environment(unit), unset)
        return None if outcome.failure == "interrupted" else partial(self.record_gate, unit, command, outcome)

    def note_failed_gate(self, command: str, printed: bytes) -> None:
        """If the whole first wave fails, name this gate as the cause, and not the agent."""
        pacing.note_failed_gate(self._trial, command, printed)

    def record_gate(self, unit: str, command: str, outcome: Outcome) -> None:
        self.batch.add(gate_ran(unit, command, outcome, self.batch.blobs.keeper(unit)))

    def drive(
        self,
        jobs: Iterable[Job],
        standing: Callable[[R], Standing],
        trial_result: Callable[[R, str], bool | None] = lambda _, __: True,
        first: Job | None = None,
    ) -> None:
        """Run the jobs, and record how the pass ended. The kind of run says how its units stand and are tried.

        No other job starts before `first` has ended.
        """
        show = self.options.progress or NotebookDisplay()
        self._trial_result = partial(trial_result, self.run)
        for agent, recorder in itertools.product(self._servers, self._recorders):
            self._note_bill(agent, recorder.run)
        raised = supervise(
            partial(self._pass, [[first], jobs] if first else [jobs], standing),
            show,
            partial(self._interrupts.append, None),
        )
        self.interrupted = isinstance(raised, KeyboardInterrupt)
        if raised and not self.interrupted:
            raise raised
        if self.stop_cause != "max-cost" and (unknown := pacing.about_unknown_cost(self.pace, self.run)):
            self.warn(f"{unknown}.")

    def _pass(self, stages: Sequence[Iterable[Job]], standing: Callable[[R], Standing], report: Report) -> None:
        began, before = time.monotonic(), standing(self.run)

        def tell(news: Iterable[News], ended: bool) -> None:
            report(self._progress(self._stood or before, before, time.monotonic() - began, news, ended=ended))

        self._live.clear()  # What a killed pass left.
        try:
            with self.opened.store.for_many_commits(), ThreadPoolExecutor(self.pace.wave, "swarm-agent") as threads:
                try:
                    for jobs in stages:
                        pool, self._is_last = (
                            JobPool(jobs, self.pace.wave, threads, self._halt_on_error),
                            jobs is stages[-1],
                        )
                        self._work_through(pool, partial(self._commit, pool, standing), tell)
                finally:
                    self._stop_agents(self._agents)
        except SwarmError as error:  # A job's own errors only halt the pass, so this is a commit's.
            raise _account_for(self.run.id, self._recorders, error) from None
        finally:
            self._live.clear()

    def _work_through(
        self, pool: JobPool, commit: Callable[[], list[News]], tell: Callable[[Iterable[News], bool], None]
    ) -> None:
        while True:
            self._stop_if_told()
            news = commit()
            pool.dispatch()
            if not (pool.ready and pool.active):  # Refilling a slot comes first: the files can wait for a lull.
                self._sync_files(every=not pool.active)
            tell(news, self._is_last and not pool.active)
            if not pool.active:
                return
            for look in itertools.count(1):
                pool.collect(_LOOK_UP_EVERY)
                if pool.returned or pool.has_room:
                    break
                self._stop_if_told()
                if look % 10 == 0 or self._notes:
                    tell((), False)

    def _commit(self, pool: JobPool, standing: Callable[[R], Standing]) -> list[News]:
        """Move every job that can move, and record what they decide."""
        with self._open_batches:
            if len(self._recorders) == 1:  # Its jobs read the state before they record anything.
                self.recorder.batch()
            pool.advance()
            if failed := pacing.judge(self._trial, self._trial_result):
                self.halt(failed)
            pool.wake()
            if self.pace.doubt and not pool.active:
                self.halt(self.pace.doubt)
            self._stood = standing(self.run)  # The end of the pass gives the failed units their chances back.
            for recorder in self._recorders if self._is_last and not pool.active else ():
                recorder.batch().add(self.pace.stop or ev.PassEnded(cause="done", message=""))
        news: list[News] = []
        for recorder in self._recorders:
            if recorder.failure:
                raise recorder.failure
            if recorder.recorded:
                news += news_of(recorder.recorded, recorder.prefix, set_up_of(recorder.run.opening))
                recorder.recorded.clear()
        return news

    def _stop_if_told(self) -> None:
        """After Ctrl-C or `options.stop`, stop the programs at once and the servers a little later.

        A server bills a reply whether we wait for it or not. A second Ctrl-C ends the wait.
        """
        is_told = bool(self.options.stop and self.options.stop.is_set())
        if not (self._interrupts or is_told):
            return
        self.halt(_INTERRUPTED)
        programs = [agent for agent in self._agents if agent not in self._servers]
        if self._grace_ends is None:
            self._grace_ends = time.monotonic() + (seconds := pacing.grace(self.pace, is_attended=not is_told))
            if any(self.pace.asking.values()):
                way_out = "" if is_told else " A second Ctrl-C drops them."
                self._notes.append(f"Waiting up to {seconds:.0f} s for replies that are paid for.{way_out}")
        is_over = len(self._interrupts) > 1 or time.monotonic() >= self._grace_ends
        self._stop_agents(self._agents if is_over else programs)

    def _stop_agents(self, agents: Sequence[Agent]) -> None:
        self._halted.set()
        stops = [self._commands.stop, *(agent.stop for agent in agents)]
        with ThreadPoolExecutor(len(stops)) as threads:  # Each may wait for its processes to end by themselves.
            for stopped in [threads.submit(stop) for stop in stops]:
                stopped.result()

    def _sync_files(self, *, every: bool) -> None:
        try:
            for recorder in self._recorders:
                recorder.sync_files(every=every)
        except SwarmError as error:  # Agents at work are paid for: let their replies reach the log.
            self._halt_on_error(str(error))

    def _progress(
        self, now: Standing, before: Standing, seconds: float, news: Iterable[News], *, ended: bool
    ) -> Progress:
        settled = now.done + now.failed - before.done - before.failed
        left = now.total - now.done - now.failed
        notes, self._notes = tuple(self._notes), []
        return Progress(
            run=self.run.id,
            total=now.total,
            done=now.done,
            failed=now.failed,
            running=self.pace.running + self.run.waiting_in_batches,
            cost_usd=self.run.spent.cost_usd,
            seconds_left=seconds / settled * left if settled > 0 and self._is_last and not (ended and left) else None,
            news=tuple(news),
            notes=notes,
            ended=ended,
        )


def _finish_of(
    start: ev.AgentStarted, seq: int, outcome: Outcome, text: str = "", raw: str | None = None
) -> ev.AgentFinished:
    """The event for an agent's outcome. `text` and `raw` are the digests under which those are kept."""
    return ev.AgentFinished(
        unit=start.unit,
        start=seq,
        agent=start.agent,
        model=outcome.model or start.model,
        exit_code=outcome.exit_code,
        elapsed_ms=outcome.elapsed_ms,
        tokens=outcome.tokens,
        cost_usd=outcome.cost_usd,
        failure=outcome.failure,
        message=outcome.message,
        text=text,
        raw=raw,
        schema=outcome.used_schema,
        usage=outcome.usage,
        stated=outcome.model is not None,
        saved_usd=outcome.saved_usd if start.batch else UNSET,
        files=outcome.files or UNSET,
    )


def _record_lost(opened: WritableRun[Run], finishes: Sequence[ev.AgentFinished]) -> bool:
    """Record what the lost agents cost, for the next pass. Without their replies, that may still fit on the disk."""
    try:
        opened.run = opened.log.fold()  # The state is ahead of the ledger.
        with opened.writing(sync=False) as batch:
            for finish in finishes:
                if finish.start in opened.run.unfinished:
                    failure = finish.failure if finish.failure == "interrupted" else "lost"
                    empty = batch.blobs.keep(b"")
                    batch.add(replace(finish, failure=failure, message="", text=empty, raw=None))
            batch.add(ev.PassEnded(cause="interrupted", message="the ledger could not be written"))
    except SwarmError:
        return False
    return True


def _account_for(run: str, recorders: Sequence[Recorder[Run]], error: SwarmError) -> SwarmError:
    """After a commit has failed, as on a full disk: keep what the lost replies cost, and give the error to raise."""
    lost = {recorder: finishes for recorder in recorders if (finishes := recorder.lost_finishes())}
    if not lost:
        return SwarmError(f"{error} No reply was lost. The same command goes on with run {run}.")
    recorded = [_record_lost(each.opened, finishes) for each, finishes in lost.items()]
    units = [recorder.prefix + finish.unit for recorder, finishes in lost.items() for finish in finishes]
    costs = [finish.cost_usd for finishes in lost.values() for finish in finishes if finish.cost_usd is not None]
    cost = f"cost {dollars(math.fsum(costs))}" if costs else "stated no cost"
    kept = "That is on record" if all(recorded) else "That is not on record either, so --max-cost can only estimate it"
    return SwarmError(
        f"{str(error).replace(' Nothing was recorded.', '')} The run was stopped, and the work of "
        f"{count(len(units), 'agent')} was lost ({first_few(units, 10)}), which {cost}. {kept}. "
        f"Earlier answers are safe, and the same command goes on with run {run}."
    )
