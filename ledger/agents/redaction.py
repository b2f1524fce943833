"""Keep keys out of an agent's outcome."""

from collections.abc import Iterable

from msgspec.structs import replace

from ledger.agents.protocol import Outcome
from ledger.text.credentials import MARK, SHORTEST, hide, longest_first, scrub, scrub_arguments, scrub_bytes, secrets_in

__all__ = [
    "MARK",
    "SHORTEST",
    "hidden_in",
    "hide",
    "longest_first",
    "scrub",
    "scrub_arguments",
    "scrub_bytes",
    "secrets_in",
]


def hidden_in(outcome: Outcome, values: Iterable[str]) -> Outcome:
    for value in values:
        text, message = outcome.text.replace(value, MARK), outcome.message.replace(value, MARK)
        outcome = replace(outcome, raw=hide(outcome.raw, [value]), text=text, message=message)
    return outcome
