"""How a replayed event is held to what was recorded."""

import msgspec

from ledger.errors import SwarmError
from ledger.seal import encode


class Disagreement(Exception):
    pass


class NewerMethod(SwarmError):
    """Not a mismatch: this release cannot tell."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Disagreement(problem)


def same(recorded: msgspec.Struct, again: msgspec.Struct | None, what: str) -> None:
    """Compared as JSON, since Python takes `true` for 1."""
    if encode(recorded) == encode(again):
        return
    if again is None or type(again) is not type(recorded):
        raise Disagreement(f"{what} gives {'no event' if again is None else type(again).__name__}, not this")
    fields = [f for f in recorded.__struct_fields__ if encode(getattr(recorded, f)) != encode(getattr(again, f))]
    raise Disagreement(f"{what} does not give the recorded {', '.join(fields)}")


def known_method(recorded: int, latest: int, what: str) -> None:
    require(recorded >= 1, f"there is no method {recorded} of {what}")
    if recorded > latest:
        raise NewerMethod(
            f"The ledger uses method {recorded} of {what}, which is newer than this swarm-ledger. Upgrade it."
        )
