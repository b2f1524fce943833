"""What an agent's failure means for the run. Agents name it, by what their program or server states."""

from ledger.events import Failure

PASSING: frozenset[Failure] = frozenset({"rate-limit", "outage"})
"""Wait, and try again. It decides nothing, and is taken to have cost nothing unless a cost is stated."""
FATAL: frozenset[Failure] = frozenset({"missing", "auth", "model"})
"""No unit can work: the program is missing, the key or the credit is refused, or the model is unknown."""
OWN: frozenset[Failure] = frozenset({"error", "timeout", "empty"})
"""This unit's own failure. It uses a chance."""
NOT_WHOLE: frozenset[Failure] = frozenset({"cut-off", "refused"})
"""The model was stopped short, or declined. It uses a chance, and what it printed is never passed on."""
# The others are our doing: we were `interrupted`, or a reply was `lost` since the ledger could not take it.

USES_A_CHANCE = frozenset({None, *OWN, *NOT_WHOLE})


def may_hold_work(failure: Failure | None) -> bool:
    """Whether what it printed or committed may be whole. If so, it is checked as any other work is."""
    return failure not in NOT_WHOLE and failure != "lost"


def told_to_agent(failure: Failure | None) -> tuple[str, ...]:
    """What a second chance is told of it. A program's errors are not the model's business."""
    told = {"empty": "it was empty", "cut-off": "it was cut off before its end: keep it shorter"}
    return (told[failure],) if failure in told else ()
