"""How a person wants agents driven, and how they are told meanwhile."""

import logging
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from msgspec import Struct
from msgspec.structs import force_setattr

from ledger.agents.programs.runner import require_no_credential
from ledger.contracts.definitions.options import plain
from ledger.core.approval import Proposal, require_plain_answer, require_signable
from ledger.core.pacing import wave_size
from ledger.core.secrets import ConfirmSecret
from ledger.errors import SwarmError
from ledger.identity.actor import refuse_inside_agent
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike


class PassArguments(TypedDict, total=False):
    """What every verb that starts agents takes, for its overloads."""

    model: str | None
    command: str | None
    base_url: str | None
    key_env: str | None
    temperature: float | None
    max_tokens: int | None
    params: Mapping[str, Any] | None
    price: str | Sequence[float] | None
    timeout: float
    max_cost: float | None
    approved: bool
    sign: PathLike | None
    allow_gates: Sequence[str]
    confirm: Callable[[Proposal], bool] | None
    stop: threading.Event | None
    progress: Callable[[Progress], object] | None
    notify: Callable[[str], object] | None
    directory: PathLike
    by: str | None


class DriveArguments(PassArguments, total=False):
    """Of those that may create a run."""

    new: bool


class DriveOptions(Struct, frozen=True, kw_only=True):
    directory: PathLike = "."
    by: str | None = None
    approved: bool = False
    sign: PathLike | None = None
    """The SSH key with which `approved` is signed."""
    confirm: Callable[[Proposal], bool] | None = None
    """How to offer the approval of a refused run, if a person is there."""
    confirm_secret: ConfirmSecret | None = None
    new: bool = False
    allow_gates: Sequence[str] = ()
    """Commands of a ledger from elsewhere, to which a person has agreed."""
    isolate: bool | None = None
    gates: tuple[str, ...] = ()
    """Of a fanout. Either stays as the run has it, unless it is given."""
    dry_run: bool = False
    wave: int | None = None
    timeout: float = 600
    max_cost: float | None = None
    stop: threading.Event | None = None
    progress: Callable[[Progress], object] | None = None
    notify: Callable[[str], object] | None = None
    """Gets what must be said before any agent starts."""

    def __post_init__(self) -> None:
        refuse_inside_agent("start a run, a chain or a review of its own")
        require_signable(require_plain_answer("approved", self.approved), self.sign)
        for name in ("wave", "timeout", "max_cost"):
            force_setattr(self, name, plain(getattr(self, name)))
        wave_size(self.wave, 1)
        require_no_credential(self.gates, "--gate")
        if self.stop is not None and not hasattr(self.stop, "is_set"):
            raise SwarmError("stop takes a threading.Event. Set it from another thread to end the run.")
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise SwarmError("--timeout takes a number of seconds above 0.")
        if self.max_cost is not None and not (isinstance(self.max_cost, int | float) and 0 <= self.max_cost < math.inf):
            raise SwarmError("--max-cost takes an amount in US dollars, such as 2.50.")

    def tell(self, message: str) -> None:
        (self.notify or logging.getLogger("ledger").warning)(message)
