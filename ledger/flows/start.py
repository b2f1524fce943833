"""What comes before any agent: which run, whether it may go ahead, and that nobody else is driving it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.actions.approve import approve
from ledger.agents import registry
from ledger.agents.protocol import Agent, Request
from ledger.core import approval
from ledger.core.state import AnyRun, Chain, Review, Swarm
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.options import Orders
from ledger.identity.actor import actor
from ledger.storage.create_run import found, namesakes
from ledger.storage.lock import exclusive
from ledger.storage.open_run import Page, open_book
from ledger.storage.writing import Folder
from ledger.text.encoding import digest

K = TypeVar("K", Swarm, Chain, Review)


class Role(Struct, frozen=True):
    """An agent with what it is given, apart from its prompt."""

    name: str
    agent: Agent
    request: Request
    folder: str
    """Where it works, in words."""


def check(roles: Iterable[Role]) -> None:
    for role in roles:
        registry.check(role.agent, role.request.tools, role.request.exact)


def _require(roles: Iterable[Role]) -> None:
    for role in roles:
        registry.require(role.agent)


def unborn(opening: ev.FirstEvent, orders: Orders) -> AnyRun:
    """The run as it would begin, in memory only."""
    page = Page(None, actor(orders.by))
    run = page.add(opening)
    if orders.approved:
        page.add(ev.ApprovalGranted(how="flag", n=run.n, budget=run.budget, follows=None))
    return run


@contextmanager
def alone(
    root: Path, opening: ev.FirstEvent, roles: Iterable[Role], orders: Orders, seed: int | None = None
) -> Iterator[None]:
    """Two identical commands given at once would each find no run to go on with, and each pay for a new one."""
    if orders.dry_run:
        yield
        return
    key = digest(repr((approval.work_of(opening, with_seed=False), seed, [role.agent for role in roles])).encode())
    with _locked(root, key[:16], "The same command is at work in this project already. Wait for it to end."):
        yield


@contextmanager
def _locked(root: Path, name: str, refusal: str) -> Iterator[None]:
    Folder(root, "").ensure(layout.LEDGERS)
    with exclusive(root / layout.LEDGERS / f"{name}.lock") as ours:
        if not ours:
            raise SwarmError(refusal)
        yield


def unfinished(
    root: Path, opening: ev.FirstEvent, goes_on: Callable[[AnyRun], bool | None], orders: Orders, any_seed: bool = False
) -> str | None:
    """The run that the same command made before, if it is to go on. `goes_on` gives None for another command's."""
    work = approval.work_of(opening, with_seed=not any_seed)
    for run in namesakes(root, opening.run):
        usable = run.approval != "pending" and not run.foreign
        if usable and approval.work_of(run.opening, with_seed=not any_seed) == work:
            if verdict := goes_on(run):
                orders.tell(f"Going on with run {run.id}.")
                return run.id
            if verdict is not None:
                break
    return None


def create(
    root: Path, opening: ev.FirstEvent, contents: Iterable[bytes], roles: Iterable[Role], verb: str, orders: Orders
) -> str:
    """A run over budget is created as a refused one, and offered for approval. Raises NeedsApproval."""
    if orders.approved or opening.n <= opening.settings.budget:
        _require(roles)
    run = found(root, opening, contents, actor(orders.by), verb, "flag" if orders.approved else None)
    if run.approval != "pending":
        return run.id
    if orders.confirm is None:
        raise approval.needs_approval(run)
    return approve(run.id, confirm=orders.confirm, directory=root, by=orders.by).run


@contextmanager
def driving(root: Path, run: str, kind: type[K], roles: Sequence[Role], orders: Orders) -> Iterator[Driver[K]]:
    who = actor(orders.by)
    with open_book(root, run) as opened:
        book = opened.of_kind(kind, "run")
        book.require_approval(who, "run")
        if book.run.foreign and not isinstance(book.run, Swarm):
            raise SwarmError(
                f"Run {run} was imported, and its commands are not yours to run. Start a {book.run.kind} here."
            )
        _require(roles)
        with _locked(root, run, f"Another swarm is driving run {run}. Wait, and follow it with: swarm log {run}"):
            book.catch_up()
            driver = Driver(book, who, orders)
            for role in roles:
                if not registry.reports_cost(role.agent):
                    driver.note_unpriced(role.agent)
            yield driver
