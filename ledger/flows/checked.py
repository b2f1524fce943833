"""The replay with which a pass over a swarm or a study ends."""

from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from ledger.actions.replay import replay
from ledger.flows.driver import delivered
from ledger.storage.paths import PathLike

if TYPE_CHECKING:
    from ledger.flows.study.drive import Studied
    from ledger.flows.swarm.drive import Ran

T = TypeVar("T", bound="Ran | Studied")


def checked(result: T, noun: str, directory: PathLike, interrupted: bool) -> T:
    try:
        found = replay(result.run, head=result.head, directory=directory).mismatch
    except KeyboardInterrupt:
        cut = f"The {noun} is tallied, but its replay was interrupted. To finish that, give the same command."
        return delivered(replace(result, warnings=(*result.warnings, cut)), interrupted=True)
    failed = [f"The {noun} does not replay: {found.problem}."] if found else []
    return delivered(replace(result, verified=not found, warnings=(*result.warnings, *failed)), interrupted)
