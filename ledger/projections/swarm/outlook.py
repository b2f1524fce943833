"""What a run can find out, told before it is paid for: which end wins, and how small a difference it can detect."""

from math import isfinite, sqrt

from msgspec import Struct

from ledger.analysis.distributions import ALPHA, t_quantile
from ledger.analysis.table import Sample
from ledger.core.approval import aim
from ledger.core.swarm.looks import method_of
from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.stopped import plan_sentence
from ledger.text import js
from ledger.text.escaping import count
from ledger.text.figures import amount

POWER = 0.8
_FEWEST = 6
"""With fewer cards, even a difference on every one of them could be chance."""


class Outlook(Struct, frozen=True):
    measure: str
    best: str
    """The end that wins: "high" or "low"."""
    detectable: float | None
    """The least difference that is found four times in five. None if the cards are too few for any."""
    unit: str
    """Of that: "share", "amount", or "sd" for a number without bounds, whose spread cannot be guessed."""
    sentences: tuple[str, ...]


def outlook(run: Swarm, *, in_study: bool = False) -> Outlook | None:
    """Of a run, or of a study by one of its cells.

    It takes a card's two answers as unrelated, and a rate as near a half, where differences are hardest to tell.
    """
    if not run.definition.tested or run.kind == "fanout":
        return None
    field, cards = run.definition.answer.fields[name := run.definition.tested[0]], len(run.keyed())
    size, reach = Sample([0.0] * cards, list(run.weights.values())).size, field.bounds[1] - field.bounds[0]
    unit, spread = ("share", 0.5) if field.is_share else ("amount", reach / 4) if isfinite(reach) else ("sd", 1.0)
    rule = run.stopping
    tests = method_of(rule).worth(len(rule.looks)) if rule and in_study else 1.0
    least, rests = None, f"{'At its ceiling of' if rule else 'With'} {count(cards, 'item' if run.items else 'card')}"
    if size >= _FEWEST:
        errors = t_quantile(1 - ALPHA / 2 / tests, size - 1) + t_quantile(POWER, size - 1)
        least = js.rounded(errors * spread * sqrt(2 / size) + (1 / size if field.is_share else 0), 4)
    if least is None or least >= reach:
        least, said = None, f'{rests}, no difference in "{name}" is likely to be detected. That takes more of them.'
    else:
        by, if_so = {
            "share": (f"{max(1, round(least * 100))} points", "the rate is near 50%"),
            "amount": (amount(least), f"the answers' standard deviation is {amount(spread)}"),
            "sd": (f"{amount(least)} standard deviations", "the answers are not badly skewed"),
        }[unit]
        between = "between the two best variants" if in_study else "from another run of this size"
        said = (
            f'{rests}, it can detect a difference of about {by} in "{name}" {between}, four times in five, if {if_so}. '
            "Cards that answer both alike make that smaller."
        )
    if rule:
        said = f"{plan_sentence(run, rule)} {said}"
        said += " That allows for the looks: a fixed design of this size detects a smaller one." * (tests > 1)
    return Outlook(name, "low" if field.low_wins else "high", least, unit, tuple(filter(None, (aim(run), said))))
