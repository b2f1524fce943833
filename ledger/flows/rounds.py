"""Drive a run that lists its rounds. Each is a follow-up of the one before, made of inputs that the first froze."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.agents.protocol import AgentChoice
from ledger.core import pacing, resume
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows import swarm
from ledger.flows.options import DriveOptions
from ledger.flows.requests import Requests
from ledger.flows.roles import Roles
from ledger.flows.start import DryRun, with_model_as_before
from ledger.flows.swarm import Ran
from ledger.identity.actor import actor
from ledger.projections.swarm.status import WAS_ERASED
from ledger.storage.files.writing import exclusive
from ledger.storage.inputs.follow_up import read_earlier, rounds_before
from ledger.storage.inputs.rounds import next_round, rehearsed
from ledger.storage.ledger.catalog import delivering, is_undelivered
from ledger.storage.ledger.create import create_run
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.rounds import begun
from ledger.text.escaping import count, first_few
from ledger.usage import CostEstimate


def goes_on(root: Path, first: Swarm, own: Callable[[Swarm], bool | None]) -> bool | None:
    """Whether the same command takes up this series. `own` tells that of one round."""
    ids = begun(root, first)
    if (verdict := own(first)) is None or not first.series:
        return verdict
    if len(ids) < first.series.of or is_undelivered(root, ids[-1]):
        return True
    with open_run(root, ids[-1], proved=False) as last:
        return own(cast(Swarm, last.run)) is not False


def with_later(root: Path, run: Swarm, roles: Roles, own: CostEstimate | None) -> CostEstimate | None:
    """With the rounds to come, as if every unit answered each and wrote texts of a usual length."""
    for later in rehearsed(run, rounds_before(root, run)) if own else ():
        if own and (more := Requests(root, later, roles).estimate()):
            own = replace(
                own,
                requests=own.requests + more.requests,
                input_tokens=own.input_tokens + more.input_tokens,
                output_tokens=own.output_tokens + more.output_tokens,
                cost_usd=None if more.cost_usd is None else (own.cost_usd or 0) + more.cost_usd,
                price=own.price or more.price,
            )
    return own


def _each(root: Path, ids: list[str]) -> Iterator[Swarm]:
    for id in ids:
        with open_run(root, id, proved=False) as opened:
            yield cast(Swarm, opened.run)


def _continued(
    root: Path, before: list[str], choice: AgentChoice, options: DriveOptions
) -> tuple[AgentChoice, DriveOptions]:
    """A round goes on as those `before` it did: with their model and server, and under the one cap."""
    spent = 0.0
    for run in _each(root, before):
        spent += pacing.counted_cost(run)
        if run.id != before[-1] or not run.last_start:
            continue
        choice = with_model_as_before(choice, run, [] if run.models else [run.last_start.start], options)
        for role in Roles(root, run, choice).all:
            if not ((own := role.agent.choice).endpoint and own.endpoint.base_url):
                resume.require_same_server(run, own.name, role.agent.arguments(role.request))
        had_cap = run.last_start.start.most_usd is not None
        if had_cap and options.max_cost is None and not (options.dry_run or options.cancel):
            raise SwarmError(f"Run {run.id} had a cap. To go on, give --max-cost USD: the most for all its rounds.")
    return choice, replace(options, spent_before=spent)


def _begin_next(root: Path, ids: list[str], options: DriveOptions) -> str:
    id = layout.round_id(ids[0], len(ids) + 1)
    with exclusive(root, ids[-1], f"Another swarm is driving run {ids[-1]}. Wait for it to end."):
        if not os.path.lexists(root / layout.ledger_file(id)):
            if os.path.lexists(root / layout.RUNS / id):
                raise SwarmError(
                    f"The ledger of run {id} is gone. Put it back, or to ask it anew, remove {layout.RUNS}/{id}."
                )
            with open_run(root, ids[-1], most=2) as opened:
                last = cast(Swarm, opened.run)
                where = cast(ev.Series, last.series).later[0].where
                earlier, _ = read_earlier(root, last.id, replace(options, where=where))
                opening, blobs = next_round(last, earlier, id)
            create_run(root, opening, blobs, actor(options.by), "run", None)
    return id


def _of_all(root: Path, ids: list[str], ran: Ran) -> Ran:
    """The latest round's result, with a warning for each earlier one that lacks answers."""
    lost = [
        f"Round {number} has no answer from {count(run.n - run.answered, 'unit')}. It is closed, since round "
        f"{number + 1} has begun, so nobody is asked there again. To see who: swarm show {run.id}"
        for number, run in enumerate(_each(root, ids[:-1]), 1)
        if run.answered < run.n
    ]
    return replace(ran, warnings=(*ran.warnings, *lost))


@delivering()
def go_on(root: Path, id: str, choice: AgentChoice, options: DriveOptions) -> Ran | DryRun:
    """Go on with the latest round that has begun, and then with each that follows."""
    with open_run(root, id, most=1) as opened:
        named = cast(Swarm, opened.run)
        ids, of = begun(root, named), cast(ev.Series, named.series).of
    del opened, named
    while True:
        choice, own = _continued(root, ids[:-1], choice, options)
        if not options.dry_run:
            options.tell(f"Round {len(ids)} of {of}: {ids[-1]}")
        ran = swarm.one_round(ids[-1], choice, own)
        if isinstance(ran, DryRun):
            return ran
        if len(ids) == of or ran.stopped or options.cancel or not (ran.verified and ran.tally["units"]["valid"]):
            return _of_all(root, ids, ran if len(ids) == of else _cut_short(ran, len(ids), of))
        if (waits := [one.id for one in ran.missing if one.reason != WAS_ERASED]) and not options.skip_missing:
            how = f" They wait for {first_few(waits, 5)}. To go on without, add --skip-missing to the command."
            return _of_all(root, ids, _cut_short(ran, len(ids), of, how))
        try:
            ids.append(_begin_next(root, ids, options))
        except SwarmError as error:
            return _of_all(root, ids, _cut_short(ran, len(ids), of, f" {error}"))


def _cut_short(ran: Ran, number: int, of: int, why: str = "") -> Ran:
    told = f"This is round {number} of {of}, and the rest have not begun.{why}"
    return replace(ran, status="incomplete", warnings=(*ran.warnings, told))
