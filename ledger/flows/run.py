"""`swarm run RUN`: go on with a run of any kind."""

from ledger.actions.approve import approve
from ledger.actions.book import open_book
from ledger.actions.circumstances import actor
from ledger.agents.protocol import Agent
from ledger.errors import SwarmError
from ledger.flows.chain import Chained, run_chain
from ledger.flows.orders import Orders
from ledger.flows.review import Reviewed, Team, run_review
from ledger.flows.start import Preview
from ledger.flows.wave import Ran, run_swarm


def run_existing(name: str, agent: Agent, orders: Orders) -> Ran | Chained | Reviewed | Preview:
    with open_book(orders.directory, name) as book:
        run, kind = book.run.id, book.run.kind
        if orders.approved:
            raise SwarmError(f"--approved goes with a new run. To approve a refused one, run: swarm approve {run}")
        if book.run.approval == "pending" and not orders.dry_run:
            if orders.confirm is None:
                book.require_approval(actor(orders.by), "run")
            run = approve(run, confirm=orders.confirm, directory=book.root, by=orders.by).run
    if kind == "review":
        return run_review(run, Team(coder=agent, reviewer=agent), orders)
    return run_chain(run, agent, orders) if kind == "chain" else run_swarm(run, agent, orders)
