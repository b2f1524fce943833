"""What replay must repeat exactly. A method never changes: a better one stands beside it, under the next number."""

from collections.abc import Mapping
from typing import TypeVar

from ledger.errors import NeedsUpgrade

T = TypeVar("T")


def pick(methods: Mapping[int, T], number: int, of: str) -> T:
    if number not in methods and number > max(methods):
        raise NeedsUpgrade(f"The ledger uses method {number} of {of}, which is newer than this swarm-ledger.")
    return methods[number]
