"""`swarm run`: start a new swarm, or go on with a run of any kind."""

from typing import TYPE_CHECKING

from ledger.actions.approve import approve
from ledger.agents.protocol import Agent
from ledger.core.swarm.draft import Options
from ledger.errors import SwarmError
from ledger.flows.dry_run import Preview
from ledger.flows.options import Orders
from ledger.flows.swarm import Ran, run_new, run_swarm
from ledger.identity.actor import actor
from ledger.storage.open_run import open_book

if TYPE_CHECKING:
    from ledger.flows.chain import Chained
    from ledger.flows.review.drive import Reviewed


def drive(name: str | None, options: Options, agent: Agent, orders: Orders) -> "Ran | Chained | Reviewed | Preview":
    if name is None and options.definition is None:
        raise SwarmError("run needs a RUN, such as latest, or --definition FILE for a new one.")
    if name is not None and options != Options(definition=None):
        raise SwarmError("run takes a RUN or init's options, not both: a run's inputs are frozen.")
    return run_new(options, agent, orders) if name is None else _go_on(name, agent, orders)


def _go_on(name: str, agent: Agent, orders: Orders) -> "Ran | Chained | Reviewed | Preview":
    with open_book(orders.directory, name) as book:
        run, kind = book.run.id, book.run.kind
        if orders.approved:
            raise SwarmError(f"--approved goes with a new run. To approve a refused one, run: swarm approve {run}")
        if book.run.approval == "pending" and not orders.dry_run:
            if orders.confirm is None:
                book.require_approval(actor(orders.by), "run")
            run = approve(run, confirm=orders.confirm, directory=book.root, by=orders.by).run
    # A swarm starts faster without the other flows.
    if kind == "review":
        from ledger.flows.review.drive import Team, run_review

        return run_review(run, Team(coder=agent, reviewer=agent), orders)
    if kind == "chain":
        from ledger.flows.chain import run_chain

        return run_chain(run, agent, orders)
    return run_swarm(run, agent, orders)
