"""What a retry is for every kind of run that has one: what was asked for, and how it goes on record."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from ledger import events as ev
from ledger.agents.protocol import EndpointOptions
from ledger.core.resume import is_over_budget, over_budget, refused_retry
from ledger.core.state import Run
from ledger.flows.driver import Driver
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.signatures import sign_approval, sign_decision

R = TypeVar("R", bound=Run)


class RetryRequest(Struct, frozen=True, kw_only=True):
    """As typed. What is None or empty was not given."""

    unit: str | None
    feedback: str
    gate: str | None
    sign: PathLike | None
    agent: str | None
    model: str | None
    command: str | None
    endpoint: EndpointOptions | None
    reviewers: tuple[str, ...]
    reviewer_models: tuple[str, ...]
    reviewer_commands: tuple[str, ...]


def record_retry(driver: Driver[R], decide: Callable[[R], ev.Retried | None], sign: PathLike | None) -> None:
    """Before the pass. `decide` gives None where a retry that was cut short only goes on. Raises NeedsApproval."""
    with driver.opened.writing() as batch:
        if (retried := decide(driver.run)) is None:
            return
        if not is_over_budget(driver.run, retried):
            batch.add(retried)
            (sign_approval if retried.approved else sign_decision)(driver.opened.root, batch, sign)
            return
        batch.add(refused_retry(driver.run, retried.n))
    raise over_budget(driver.run, retried)
