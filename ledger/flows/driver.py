"""One pass over a run: start its agents at the right pace, within the cost, and put each on record."""

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from ledger import events as ev
from ledger.agents import registry
from ledger.agents.programs.runner import Crew
from ledger.agents.protocol import Agent, Outcome, Request
from ledger.core.state import AnyRun
from ledger.errors import SwarmError
from ledger.flows.jobs import Job, Pool, Steps, away
from ledger.flows.options import Orders, Progress
from ledger.identity.actor import INSIDE
from ledger.projections.bill import dollars
from ledger.storage.open_run import Book, Page
from ledger.text.encoding import digest, encode

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0)
"""Seconds to hold all starts back after each rate limit in a row. After the last, we stop."""

_TRIAL = 5
"""The fewest units whose failures are taken to show that the agent cannot work."""

R = TypeVar("R", bound=AnyRun)


def unpriced(agent: Agent) -> str:
    return f"The agent {agent.name} reports no cost, so --max-cost cannot count its work."


class Driver(Generic[R]):
    page: Page
    """The open page, for a job's events."""

    def __init__(self, book: Book[R], actor: ev.Actor, orders: Orders) -> None:
        self.book, self.run, self.actor, self.orders = book, book.run, actor, orders
        self.stop: ev.PassEnded | None = None
        self.warnings: list[str] = []
        self._crew = Crew()
        self._stopping = threading.Event()
        self._notes: list[str] = []
        self._first: dict[str, bool] = {}  # The first wave's units, and whether each has met an error.
        self._proven = False
        self._running = self._throttled = 0
        self._reported = len(self.run.entries)
        self._paused_at = self._paused_until = 0.0
        costs = [a.finish.cost_usd for a in self.run.attempts.values() if a.finish and a.finish.cost_usd is not None]
        self._cost = sum(costs) if costs else None

    @property
    def why_stopped(self) -> str:
        return (self.stop.message or self.stop.cause) if self.stop else ""

    def blob(self, name: ev.Digest) -> bytes:
        """One that is on the open page is not in the ledger yet."""
        return self.page.blobs[name] if name in self.page.blobs else self.book.blob(name)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def halt(self, cause: Literal["interrupted", "max-cost", "error"], message: str) -> None:
        """Start nothing more. Agents that are at work go on, unless we were interrupted."""
        self.stop = self.stop or ev.PassEnded(cause=cause, message=message)
        self._stopping.set()

    def turn(self) -> Steps[bool]:
        """Wait until an agent may start. False if none may any more."""
        while not self.stop and (left := self._paused_until - time.monotonic()) > 0:
            yield from away(partial(self._stopping.wait, left))
        limit = self.orders.max_cost
        if limit is not None and round(self._cost or 0, 8) >= limit:
            self.halt("max-cost", f"the run has cost {dollars(self._cost or 0)} and --max-cost is {dollars(limit)}")
        return self.stop is None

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
    ) -> Steps[tuple[ev.AgentFinished, bytes]]:
        """Start one agent and record how it went. A role's prompt is recorded; a unit's is its brief and `note`."""
        environment = self.environment(unit) | request.env
        request = msgspec.structs.replace(request, env=environment, timeout=self.orders.timeout)
        told = encode(request.prompt if role else note)
        started = ev.AgentStarted(
            unit=unit,
            agent=agent.name,
            model=agent.model,
            arguments=registry.arguments(agent, request),
            role=role,
            round=round,
            prompt=digest(told) if role else None,
            note=digest(told) if note else None,
        )
        self.page.add(started, told)
        seq, began = len(self.run.entries), time.monotonic()
        self._running += 1
        if len(self._first) < max(self.orders.wave or self.run.wave, _TRIAL):
            self._first.setdefault(unit, False)
        outcome = yield from away(partial(self._crew.ask, agent, request))
        self._running -= 1
        text = encode(outcome.text)
        finished = ev.AgentFinished(
            unit=unit,
            start=seq,
            agent=agent.name,
            model=outcome.model or agent.model,
            exit_code=outcome.exit_code,
            elapsed_ms=outcome.elapsed_ms,
            tokens=outcome.tokens,
            cost_usd=outcome.cost_usd,
            failure=outcome.failure,
            message=outcome.message,
            text=digest(text),
            raw=None if self.run.kind == "chain" else digest(outcome.stdout),
        )
        self.page.add(finished, text, outcome.stdout)
        self._heed(agent, outcome, began)
        self._try_out(agent, unit, outcome)
        return finished, text

    def _heed(self, agent: Agent, outcome: Outcome, began: float) -> None:
        if outcome.cost_usd is not None:
            self._cost = (self._cost or 0) + outcome.cost_usd
        elif outcome.failure is None:
            self.note_unpriced(agent)
        elif outcome.failure == "timeout" and self.orders.max_cost is not None:
            self.warn("An agent that timed out reported no cost, so --max-cost did not count its work.")
        if outcome.failure in ("missing", "auth"):
            self.halt("error", f"{agent.name} cannot work: {outcome.message}")
        elif outcome.failure is None:
            self._throttled = 0
        elif outcome.failure == "rate-limit" and began > self._paused_at:  # Earlier starts met the same limit.
            if self._throttled == len(PAUSES):
                self.halt("error", f"{agent.name} is still rate-limited: {outcome.message}")
                return
            pause, self._paused_at = PAUSES[self._throttled], time.monotonic()
            self._paused_until, self._throttled = self._paused_at + pause, self._throttled + 1
            self._notes.append(f"Rate-limited: no agent starts for {pause:g} s.")

    def _try_out(self, agent: Agent, unit: str, outcome: Outcome) -> None:
        """When the whole first wave fails, as it does for an unknown model, so would the rest."""
        self._proven = self._proven or outcome.failure is None
        if unit in self._first and outcome.failure == "error":
            self._first[unit] = True
        if not self._proven and len(self._first) >= _TRIAL and all(self._first.values()):
            self.halt("error", f"{agent.name} failed for each of the first {len(self._first)} units: {outcome.message}")

    def note_unpriced(self, agent: Agent) -> None:
        warning = unpriced(agent)
        if self.orders.max_cost is not None and warning not in self.warnings:
            self.warn(warning)
            self._notes.append(warning)

    def execute(self, command: str, cwd: Path, stdin: bytes, environment: dict[str, str]) -> Steps[Outcome]:
        """A command of the user's own, through the shell."""
        work = partial(self._crew.execute, command, cwd, stdin=stdin, env=environment, timeout=self.orders.timeout)
        return (yield from away(work))

    def gate(self, unit: str, command: str, cwd: Path, stdin: bytes = b"") -> Steps[tuple[ev.GateRan, bytes] | None]:
        """The event and its output, for the caller to record. None if we were interrupted."""
        outcome = yield from self.execute(command, cwd, stdin, self.environment(unit))
        if outcome.failure == "interrupted":
            return None
        output = outcome.stdout or encode(outcome.message)
        code = None if outcome.failure == "timeout" else 127 if outcome.exit_code is None else outcome.exit_code
        ran = ev.GateRan(
            unit=unit, command=command, exit_code=code, elapsed_ms=outcome.elapsed_ms, output=digest(output)
        )
        return ran, output

    def drive(self, jobs: Iterable[Job], standing: Callable[[], tuple[int, int, int]]) -> None:
        """Run the jobs and record how the pass ended. `standing` gives how many are done, failed and in all."""
        pool = Pool(jobs, self.orders.wave or self.run.wave, partial(self.halt, "error"))
        began, settled = time.monotonic(), sum(standing()[:2])
        with pool.hearing_signals(), self._crew:
            while True:
                with self.book.writing(self.actor, project=False) as self.page:
                    pool.advance()
                    if not pool.active:
                        self.page.add(self.stop or ev.PassEnded(cause="done", message=""))
                pool.dispatch()
                if not (pool.ready and pool.active):  # Refilling a slot comes first: the files can wait for a lull.
                    self._project()
                while True:
                    self._report(standing(), settled, time.monotonic() - began)
                    if not pool.active:
                        return
                    if pool.collect():
                        self.halt("interrupted", "")
                        self._crew.stop()
                    if pool.ready:
                        break

    def _project(self) -> None:
        try:
            self.book.project()
        except SwarmError as error:  # Agents at work are paid for: let their replies reach the log.
            self.halt("error", str(error))

    def _report(self, standing: tuple[int, int, int], settled_before: int, seconds: float) -> None:
        done, failed, total = standing
        settled = done + failed - settled_before
        progress = Progress(
            total=total,
            done=done,
            failed=failed,
            running=self._running,
            cost_usd=self._cost,
            seconds_left=seconds / settled * (total - done - failed) if settled > 0 else None,
            events=tuple(entry.event for entry in self.run.entries[self._reported :]),
            notes=tuple(self._notes),
        )
        self._reported, self._notes = len(self.run.entries), []
        self.orders.watch(progress)
