"""How a person wants agents driven, and what they are told meanwhile."""

import math
from collections.abc import Callable

from msgspec import Struct

from ledger import events as ev
from ledger.actions.approve import Confirm
from ledger.actions.briefs import wave_size
from ledger.errors import SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.storage.paths import PathLike


class Progress(Struct, frozen=True, kw_only=True):
    total: int
    done: int
    failed: int
    running: int
    cost_usd: float | None
    seconds_left: float | None
    events: tuple[ev.Event, ...]
    """Recorded since the last report."""
    notes: tuple[str, ...]


class Orders(Struct, frozen=True, kw_only=True):
    directory: PathLike = "."
    by: str | None = None
    approved: bool = False
    confirm: Confirm | None = None
    """How to offer the approval of a refused run, if a person is there."""
    dry_run: bool = False
    wave: int | None = None
    timeout: float = 600
    max_cost: float | None = None
    watch: Callable[[Progress], None] = lambda _: None
    tell: Callable[[str], None] = lambda _: None

    def __post_init__(self) -> None:
        refuse_inside_agent("start a run, a chain or a review of its own")
        wave_size(self.wave, 1)
        if not 0 < self.timeout < math.inf:
            raise SwarmError("--timeout takes a number of seconds above 0.")
        if self.max_cost is not None and not 0 <= self.max_cost < math.inf:
            raise SwarmError("--max-cost takes an amount in US dollars, such as 2.50.")
