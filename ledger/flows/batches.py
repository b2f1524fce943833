"""Send a run's open units to the provider's batch service, wait for them, and collect what they said.

Each step is on record before the next begins, so the job can end anywhere and a later one takes it up.
"""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.endpoints.agent import EndpointAgent
from ledger.agents.endpoints.batches import RemoteBatch, ServiceFailed, is_queue_full
from ledger.agents.protocol import Agent, Outcome, Request
from ledger.core import batches, pacing
from ledger.core.resume import has_open_units
from ledger.core.state import FATAL, PASSING, Attempt, RecordedBatch, Run
from ledger.core.swarm import decide, looks
from ledger.core.swarm.answers import take_agents_reply
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows.driver import Driver, Recorder
from ledger.flows.jobs import Job, Steps, outside_lock, result_of
from ledger.flows.options import DriveOptions
from ledger.flows.requests import Requests
from ledger.methods import asking
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import OpenRun
from ledger.text.encoding import encode
from ledger.text.escaping import count

T = TypeVar("T")
Member = tuple[Recorder[Swarm], Requests]
"""A run, or a study's cell, with what its units are sent."""
OpenUnits = Callable[[], Iterable[tuple[Swarm, str]]]
_IN_A_COMMIT = 2000


class _Left(Exception):
    """The pass was told to stop, and leaves the rest to a later one."""


class _Packed(Struct):
    """One request of the next batch."""

    place: int
    start: ev.AgentStarted
    note: str
    line: bytes


def require_ready_for_batches(opened: OpenRun[Run], agents: Sequence[Agent], options: DriveOptions) -> None:
    """Raise SwarmError, before the pass records anything, if its batches cannot be sent, collected or cancelled."""
    run, servers = opened.run, [agent for agent in agents if isinstance(agent, EndpointAgent)]
    for part in opened.parts:
        part.catch_up()
    batches.require_collectable(run, lambda plan: any(server.sent(plan) for server in servers))
    if options.cancel and not batches.open_batches(run):
        raise SwarmError(f"Run {run.id} has no batch to cancel. To go on with it, leave out --cancel.")
    if options.batch and not batches.open_batches(run) and has_open_units(run):
        for server in {server.address: server for server in servers}.values():
            server.require_batches()


def batch_job(driver: Driver[Any], members: Sequence[Member], open_units: OpenUnits) -> Job:
    """Collect the batches that wait. With --batch, then send what `open_units` gives, until it gives no more."""
    job = _BatchJob(driver, members, open_units)
    try:
        yield from job.work()
    except _Left:
        pass
    except ServiceFailed as failed:
        driver.halt(ev.PassEnded(cause="error", message=str(failed)))
    if waiting := driver.run.waiting_in_batches:
        driver.warn(
            f"A batch still holds {count(waiting, 'request')}. The same command collects it, days later too. "
            "To cancel it and keep what is paid for, add --cancel."
        )


class _BatchJob:
    def __init__(self, driver: Driver[Any], members: Sequence[Member], open_units: OpenUnits) -> None:
        self._driver, self._run, self._members, self._open_units = driver, driver.run, members, open_units
        self._places = {into.run.id: place for place, (into, _) in enumerate(members)}
        self._agents = {agent for _, each in members for agent in each.agents if isinstance(agent, EndpointAgent)}
        self._cancels = driver.options.cancel
        self._turned_away: Counter[Hashable] = Counter()
        self._refused: Counter[EndpointAgent] = Counter()
        self._queue: dict[EndpointAgent, int] = {}
        """The most requests to have waiting at once, since the provider turned down more."""
        self._undeleted: set[str] = set()
        self._no_twins: set[str] = set()
        """The provider's ids of the batches that are known to be another's, or are dealt with."""
        self._cut_off: dict[str, datetime] = {}
        """When this command lost sight of a batch that it was sending."""
        self._never_arrived: list[tuple[EndpointAgent, str]] = []
        self._last_words = ""

    def work(self) -> Job:
        yield from self._settle()
        while self._driver.options.batch and not (self._cancels or self._driver.pace.stop):
            if not (yield from self._send_open_units()):
                break
            yield from self._settle()
        for agent, name in self._never_arrived:  # An upload that was cut off may have been stored since.
            with suppress(ServiceFailed):
                yield from self._once(agent, partial(agent.batches.delete_unsent, name))
        if not self._cancels and (expired := sum(looks.expired_for_good(into.run) for into, _ in self._members)):
            words = f"the batches expired twice with {count(expired, 'request')} unserved, so the look stays open"
            self._driver.stop_after(ev.PassEnded(cause="error", message=words))
        if self._cancels and has_open_units(self._run):
            self._driver.halt(ev.PassEnded(cause="interrupted", message="--cancel sends nothing more"))

    # Talking to the provider.

    def _commit(self) -> Steps[None]:
        return outside_lock(lambda: None)

    def _wait(self, seconds: float) -> Steps[None]:
        if (yield from result_of(partial(self._driver.pause, seconds))):
            raise _Left

    def _once(self, agent: EndpointAgent, work: Callable[[], Coroutine[Any, Any, T]]) -> Steps[T]:
        try:
            return (yield from result_of(lambda _: agent.run(work())))
        except ServiceFailed as failed:
            if failed.failure == "interrupted":
                raise _Left from None
            raise

    def _ask(self, agent: EndpointAgent, work: Callable[[], Coroutine[Any, Any, T]]) -> Steps[T]:
        """For what may be done twice. It waits out rate limits and outages."""
        for pause in pacing.PAUSES:
            try:
                return (yield from self._once(agent, work))
            except ServiceFailed as failed:
                if failed.lacks_route or failed.failure not in (*PASSING, "timeout"):
                    raise
                self._driver.note(f"{failed} It is asked again in {pause:g} s.")
                yield from self._wait(min(max(pause, failed.wait), pacing.LONGEST_PAUSE))
        return (yield from self._once(agent, work))

    # Sending.

    def _send_open_units(self) -> Steps[bool]:
        """Whether it tried to send any."""
        by_agent: dict[EndpointAgent, list[tuple[int, str]]] = {}
        for into, _ in self._members:
            take_in(into.opened.root, into.run, into.batch())
        given_up = False
        for run, id in self._open_units():
            agent = self._members[place := self._places[run.id]][1].agent_of(id)
            if decide.chances_left(run, id) and isinstance(agent, EndpointAgent):
                if self._turned_away[place, id] < batches.SENDINGS:
                    by_agent.setdefault(agent, []).append((place, id))
                else:
                    given_up = True
        tried = False
        for agent, units in self._within_cap({agent: self._on_trial(agent, all) for agent, all in by_agent.items()}):
            left = iter(units)
            ahead = list(islice(left, 1))
            while ahead and not self._driver.pace.stop:
                tried = True
                ahead = yield from self._send(agent, ahead, left)
        if given_up and not tried:
            raise SwarmError(
                f"the batch service turned some requests away {batches.SENDINGS} times: {self._last_words}"
            )
        return tried

    def _on_trial(self, agent: EndpointAgent, units: list[tuple[int, str]]) -> list[tuple[int, str]]:
        own = [(into.run, id) for into, each in self._members for id in into.run.units if each.agent_of(id) is agent]
        answered = sum(run.units[id].answer is not None for run, id in own)
        given_up = sum(id in run.out_of_chances for run, id in own)
        if (most := batches.most_to_send(self._refused[agent], answered, given_up)) == 0:
            raise SwarmError(f"{agent.choice.model} gave no valid answer in two batches: {self._last_words}")
        return units[:most][: self._queue.get(agent)]

    def _request(self, place: int, id: str) -> tuple[Request, str]:
        into, requests = self._members[place]
        note = move.note if (move := decide.next_for_unit(into.run, id)) else ""
        return requests.of(id, note), note

    def _within_cap(
        self, units: dict[EndpointAgent, list[tuple[int, str]]]
    ) -> Iterator[tuple[EndpointAgent, list[tuple[int, str, pacing.Allowance]]]]:
        """As many as the cap can pay for at worst. The models take turns, so that a study keeps whole cards."""
        driver = self._driver
        if driver.pace.max_cost is None:
            yield from ((agent, [(*one, pacing.Allowance()) for one in all]) for agent, all in units.items())
            return
        turns = [(turn, agent, *one) for agent, all in units.items() for turn, one in enumerate(all)]
        turns.sort(key=lambda one: one[0])
        needs = [
            pacing.Need(agent.choice, agent.ceiling(self._request(place, id)[0]), frozenset())
            for _, agent, place, id in turns
        ]
        if isinstance(allowed := pacing.allowances(driver.pace, self._run, needs), ev.PassEnded):
            driver.halt(allowed)
            return
        if len(allowed) < len(needs):
            driver.note(f"--max-cost has room for {len(allowed)} of {len(needs)} requests at once. The rest wait.")
        for agent in units:
            fitting = zip(turns, allowed, strict=False)
            yield agent, [(place, id, most) for (_, its, place, id), most in fitting if its is agent]

    def _send(
        self,
        agent: EndpointAgent,
        ahead: list[tuple[int, str, pacing.Allowance]],
        left: Iterator[tuple[int, str, pacing.Allowance]],
    ) -> Steps[list[tuple[int, str, pacing.Allowance]]]:
        """Send one batch, of the unit `ahead` and as many of those `left` as fit. Gives the first that did not."""
        service, name = agent.batches, f"swarm-{secrets.token_hex(10)}"
        newest = yield from self._ask(agent, service.newest)
        if self._driver.pace.stop:
            raise _Left
        for into, _ in self._members:  # Another command may have filed an answer in the meantime.
            into.batch()
        self._driver.recorder.batch()
        packed: list[_Packed] = []
        seqs = [into.run.seq + (into is self._driver.recorder) for into, _ in self._members]
        size, held = 0, False
        while ahead and len(packed) < service.MOST_REQUESTS:
            place, id, allowed = ahead[0]
            if decide.chances_left(self._members[place][0].run, id):
                request, note = self._request(place, id)
                body, held = agent.batch_body(replace(request, reply_limit=allowed.limit))
                line = service.line(batches.request_id(name, place, seqs[place] + 1), body)
                if (size := size + len(line) + 1) > service.MOST_BYTES and packed:
                    break
                start = ev.AgentStarted(
                    unit=id,
                    agent=agent.choice.name,
                    model=agent.choice.model,
                    arguments=agent.arguments(request),
                    method=asking.LATEST,
                    reply_limit=allowed.limit,
                    most_usd=allowed.most_usd,
                    batch=name,
                )
                packed.append(_Packed(place, start, note, line))
                seqs[place] += 1
            ahead = list(islice(left, 1))
        if not packed:
            return ahead
        plan = ev.BatchPlanned(
            name=name,
            agent=agent.choice.name,
            model=agent.choice.model or "",
            address=agent.address,
            requests=len(packed),
            schema=held,
            after=newest.id if newest else None,
            since=newest.created if newest else 0,
            price=agent.given_price,
        )
        self._driver.batch.add(plan)  # A study's ledger is opened last, and so is the first to commit.
        for one in packed:
            into = self._members[one.place][0]
            note = into.batch().blobs.keeper(one.start.unit)(encode(one.note)) if one.note else ""
            into.batch().add(replace(one.start, note=note or None))
        yield from self._deliver(agent, self._run.batches[name], [one.line for one in packed])
        return ahead

    def _deliver(self, agent: EndpointAgent, batch: RecordedBatch, lines: list[bytes]) -> Steps[None]:
        name = batch.plan.name
        try:
            sent = yield from self._once(agent, partial(agent.batches.send, name, lines))
        except ServiceFailed as failed:
            self._last_words = str(failed)
            if failed.is_unsure and not failed.lacks_route:  # It is looked for at the provider, as after a kill.
                self._cut_off[name] = datetime.now(UTC)
                self._driver.note(f"{failed} The batch may have arrived all the same.")
                return
            is_passing = failed.failure in (*PASSING, "timeout") or self._halve(agent, batch, str(failed))
            yield from self._close_unsent(agent, batch)
            if not is_passing:
                raise agent.without_batches(failed) if failed.lacks_route else failed from None
            tries = max(self._turned_away.values())
            yield from self._wait(min(max(pacing.PAUSES[tries], failed.wait), pacing.LONGEST_PAUSE))
        else:
            self._driver.batch.add(ev.BatchSent(name=name, id=sent.id))

    def _halve(self, agent: EndpointAgent, batch: RecordedBatch, words: str) -> bool:
        """Whether the batch was too large for the provider, so that fewer requests are sent at once from now on."""
        if is_too_large := is_queue_full(words) and batch.plan.requests > 1:
            self._queue[agent] = (batch.plan.requests + 1) // 2
            self._turned_away.subtract((at, one.start.unit) for at, one in self._waiting(batch))
        return is_too_large

    # Waiting and collecting.

    def _waiting(self, batch: RecordedBatch) -> list[tuple[int, Attempt]]:
        return list(batches.waiting_in(self._run, batch.plan.name))

    def _settle(self) -> Job:
        """Take every open batch to its end."""
        left = [
            (agent, batch)
            for batch in batches.open_batches(self._run)
            for agent in islice((one for one in self._agents if one.sent(batch.plan)), 1)
            if batch.plan.name not in self._undeleted
        ]
        if waiting := self._run.waiting_in_batches:
            leave = "Ctrl-C leaves at any time, and the same command collects."
            self._driver.note(f"Waiting for {count(waiting, 'request')} in a batch, for up to 24 hours. {leave}")
        steps = [self._see_through(agent, batch) for agent, batch in left]
        pause = batches.FIRST_LOOK
        while steps:
            for step in list(steps):
                if not (yield from _until_idle(step)):
                    steps.remove(step)
            yield from self._cancel_twins()
            if steps:
                yield from self._wait(pause)
                pause = min(pause * batches.SLOWING, batches.LAST_LOOK)

    def _cancel_twins(self) -> Steps[None]:
        """A batch that was taken for unsent may appear after all, while its requests are in another."""
        unsent = [batch.plan for batch in self._run.batches.values() if batch.is_closed and batch.id is None]
        self._no_twins.update(batch.id for batch in self._run.batches.values() if batch.id)
        for agent, plan in ((agent, plan) for plan in unsent for agent in filter(None, set(self._agents))):
            with suppress(ServiceFailed):  # It is looked for again at the next question.
                alike = (yield from self._once(agent, partial(agent.batches.like, plan))) if agent.sent(plan) else []
                for one in alike:
                    if one.id not in self._no_twins and (one.name or one.ending):
                        yield from self._cancel_twin(agent, plan.name, one)

    def _cancel_twin(self, agent: EndpointAgent, name: str, remote: RemoteBatch) -> Steps[None]:
        if remote.name or (yield from self._is_ours(agent, name, remote)):
            self._driver.warn(
                f"The batch {remote.id} appeared after it was taken for unsent. It is not used, and is cancelled if "
                "it still runs. The provider bills what it had finished, which is not in this run's bill."
            )
            if not remote.ending:
                yield from self._once(agent, partial(agent.batches.cancel, remote.id))
                return
            yield from self._once(agent, partial(agent.batches.delete, remote))
        self._no_twins.add(remote.id)

    def _see_through(self, agent: EndpointAgent, batch: RecordedBatch) -> Job:
        """The rest of one batch's life. It yields None whenever it has to wait for the provider."""
        name, service = batch.plan.name, agent.batches
        if batch.id is None:
            yield from self._find(agent, batch)
        if batch.id is None:
            return
        is_cancelled = False
        try:
            while not (remote := (yield from self._ask(agent, partial(service.look, batch.id)))).ending:
                if self._cancels and not is_cancelled:
                    is_cancelled = True
                    yield from self._cancel(agent, batch.id)
                yield None
            if self._waiting(batch):
                yield from self._collect(agent, batch, remote)
        except ServiceFailed as failed:
            if failed.status != 404:
                raise
            yield from self._close_gone(batch)
            return
        try:
            yield from self._ask(agent, partial(service.delete, remote))
        except ServiceFailed as failed:
            self._undeleted.add(name)
            again = f"To try again: swarm run {self._run.id} --cancel"
            self._driver.warn(f"The batch {batch.id} is collected, but not deleted at the provider. {failed} {again}")
        else:
            self._driver.batch.add(ev.BatchClosed(name=name, outcome="collected"))

    def _cancel(self, agent: EndpointAgent, id: str) -> Steps[None]:
        try:
            yield from self._ask(agent, partial(agent.batches.cancel, id))
        except ServiceFailed as failed:  # It may have ended since we looked, or be cancelled already.
            if failed.status not in (400, 409):
                raise
        self._driver.note(f"Cancelling the batch {id}. That can take some minutes, and what has finished is kept.")

    def _find(self, agent: EndpointAgent, batch: RecordedBatch) -> Job:
        """Learn whether a batch arrived whose sending is not on record. One that may be another's is only read."""
        plan, service = batch.plan, agent.batches
        others = {known.id for known in self._run.batches.values()}
        is_whole = len(self._waiting(batch)) == plan.requests  # Or it was never sent, or is known to be unsent.
        uploads = None
        with suppress(ServiceFailed):
            uploads = yield from self._ask(agent, partial(service.uploads, plan.name))
        # No batch exists before its file does, and none is created once that is deleted.
        seconds = batches.SETTLING / 4 if uploads else self._settling(agent, batch) if uploads is None else 0
        ends, told, pause = time.monotonic() + seconds, False, batches.FIRST_LOOK
        while is_whole:
            is_late = time.monotonic() >= ends
            listed = yield from self._listed(agent, batch, may_exist=uploads != [])
            alike = [one for one in listed if one.id not in others]
            for one in alike:
                if one.name or (one.ending and (yield from self._is_ours(agent, plan.name, one))):
                    self._driver.batch.add(ev.BatchSent(name=plan.name, id=one.id))
                    return
                others |= {one.id} if one.ending else set()
            if unsure := [one.id for one in alike if not one.ending]:
                if not told:
                    told = True
                    self._driver.note(
                        f"The batch {unsure[0]} may be this run's, which only its results can show. "
                        "Until it ends, it is neither cancelled nor sent again."
                    )
                yield None
            elif is_late and uploads:
                uploads, seconds = None, self._settling(agent, batch)
                with suppress(ServiceFailed):
                    yield from self._ask(agent, partial(service.delete_unsent, plan.name))
                    seconds = batches.SETTLING / 4
                ends = time.monotonic() + seconds
            elif is_late:
                break
            else:
                if pause == batches.FIRST_LOOK and not self._cancels:
                    self._driver.note(
                        "The provider does not list a batch that may have reached it. So that it is not paid twice, "
                        f"it is looked for during {seconds * (2 if uploads else 1):.0f} s before it is sent again."
                    )
                yield from self._wait(min(max(ends - time.monotonic(), 0), pause, batches.LAST_LOOK))
                pause *= batches.SLOWING
        self._never_arrived.append((agent, plan.name))
        yield from self._close_unsent(agent, batch)

    def _settling(self, agent: EndpointAgent, batch: RecordedBatch) -> float:
        """One request stands for the size of all, since they differ only in their cards or items."""
        sent = self._cut_off.get(batch.plan.name) or datetime.fromisoformat(batch.time)
        first = (self._members[place][1].of(one.start.unit, "") for place, one in self._waiting(batch)[:1])
        size = sum(len(agent.batches.line("", agent.batch_body(one)[0])) for one in first) * batch.plan.requests
        return batches.settling((datetime.now(UTC) - sent).total_seconds(), size, is_given_up=self._cancels)

    def _listed(self, agent: EndpointAgent, batch: RecordedBatch, *, may_exist: bool) -> Steps[list[RemoteBatch]]:
        try:
            return (yield from self._ask(agent, partial(agent.batches.like, batch.plan)))
        except ServiceFailed as failed:
            if not failed.lacks_route:
                raise
            if may_exist and not self._cancels:
                raise SwarmError(
                    f"A batch may have reached {batch.server}, which has no list of batches to look in. Sending it "
                    f"again could pay twice. To give it up all the same: swarm run {self._run.id} --cancel"
                ) from None
            return []

    def _is_ours(self, agent: EndpointAgent, name: str, remote: RemoteBatch) -> Steps[bool]:
        try:
            results = yield from self._ask(agent, partial(agent.batches.results, remote))
        except ServiceFailed as failed:
            if failed.status != 404:
                raise
            return False
        return any(id.startswith(name) for id in results)

    def _close_unsent(self, agent: EndpointAgent, batch: RecordedBatch) -> Steps[None]:
        self._turned_away.update((place, attempt.start.unit) for place, attempt in self._waiting(batch))
        unsent = agent.unserved("interrupted", "Its batch was not sent.")
        yield from self._finish(agent, batch, lambda *_: unsent)
        try:
            yield from self._ask(agent, partial(agent.batches.delete_unsent, batch.plan.name))
        except ServiceFailed as failed:
            if not failed.lacks_route:
                self._driver.warn(f"A file {batch.plan.name}.jsonl may be left at the provider. {failed}")
        self._driver.batch.add(ev.BatchClosed(name=batch.plan.name, outcome="unsent"))

    def _close_gone(self, batch: RecordedBatch) -> Steps[None]:
        """The provider does not know the batch. Only a person may give up answers that are paid for."""
        waiting = self._waiting(batch)
        if waiting and not self._cancels:
            raise SwarmError(
                f"{batch.server} does not have the batch {batch.id}, or its results. Try later, with the "
                f"key that sent it. If it is gone for good, give it up with: swarm run {self._run.id} --cancel"
            )
        lost = Outcome(elapsed_ms=0, failure="lost", message="Its batch is gone from the provider.")
        for place, attempt in waiting:
            self._driver.record_finish(self._members[place][0], attempt.start, attempt.seq, lost)
        yield from self._commit()
        self._driver.batch.add(ev.BatchClosed(name=batch.plan.name, outcome="lost" if waiting else "collected"))

    def _collect(self, agent: EndpointAgent, batch: RecordedBatch, remote: RemoteBatch) -> Steps[None]:
        results = yield from self._ask(agent, partial(agent.batches.results, remote))
        if remote.ending == "failed":
            self._halve(agent, batch, remote.problem)

        def outcome(place: int, attempt: Attempt) -> Outcome:
            line = results.get(batches.request_id(batch.plan.name, place, attempt.seq))
            request = self._members[place][1].of(attempt.start.unit, "")
            schema = request.schema if batch.plan.schema else None
            its = self._members[place][1].agent_of(attempt.start.unit)  # Two jurors may give one model two prices.
            return (its if isinstance(its, EndpointAgent) and its.sent(batch.plan) else agent).from_batch(
                line, remote, replace(request, reply_limit=attempt.start.reply_limit, schema=schema)
            )

        yield from self._finish(agent, batch, outcome)
        if remote.ending == "cancelled":  # Whoever cancelled it does not want it sent again.
            self._driver.stop_after(ev.PassEnded(cause="interrupted", message=f"the batch {remote.id} was cancelled"))

    def _finish(self, agent: EndpointAgent, batch: RecordedBatch, of: Callable[[int, Attempt], Outcome]) -> Steps[None]:
        driver = self._driver
        for number, (place, attempt) in enumerate(self._waiting(batch), 1):
            into, start = self._members[place][0], attempt.start
            into.batch()
            outcome = of(place, attempt)
            if start.unit in into.run.withdrawn or start.unit in into.run.erased_in_batch:
                outcome = replace(outcome, text="", raw=b"", failure="lost", message="It was erased while it waited.")
            finish = driver.record_finish(into, start, attempt.seq, outcome)
            ruling = take_agents_reply(into.run, finish, into.batch().blobs.keeper(start.unit))
            if ruling:
                into.batch().add(ruling.event)
            if finish.failure in PASSING:
                self._turned_away[place, start.unit] += 1
            if into.run.units[start.unit].answer is None and finish.failure != "interrupted":
                self._refused[agent] += finish.usage is not None
                self._last_words = finish.message or "; ".join(into.run.units[start.unit].faults)
            if finish.failure in FATAL:
                driver.stop_after(ev.PassEnded(cause="error", message=f"{finish.agent} cannot work: {finish.message}"))
            if start.most_usd is not None and (stop := pacing.cap_broken(driver.pace, None, start, finish)):
                driver.stop_after(stop)
            if number % _IN_A_COMMIT == 0:
                yield from self._commit()
        yield from self._commit()


def _until_idle(job: Job) -> Steps[bool]:
    """Do a job's work until it yields None. False once it has ended."""
    try:
        work = next(job)
        while work is not None:
            try:
                result = yield work
            except Exception as error:
                work = job.throw(error)
            else:
                work = job.send(result)
    except StopIteration:
        return False
    return True
