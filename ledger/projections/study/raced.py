"""The ranking of a study that asked until it was clear.

The rule's bound decides whom to stop asking, and so who wins. To call a variant worse takes more: the answers picked
the one that it is measured from, so its gap is also corrected for all the pairs of variants.
"""

from collections.abc import Sequence
from math import comb
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.analysis.comparisons import Contrast, Gap, Place
from ledger.analysis.distributions import Interval, normal_reach
from ledger.analysis.estimates import estimate
from ledger.analysis.table import AnswerTable
from ledger.core.study import Study, Values
from ledger.core.swarm.looks import decided, method_of, scores_of
from ledger.core.swarm.state import Swarm
from ledger.methods.stopping import Lead


class Dropped(Struct, frozen=True):
    cards: int
    """After so many."""
    behind: Values
    """The variant that led then. The gap is measured from that one."""


def is_judged_by_rule(study: Study, measure: str | None) -> bool:
    """False for a reader's cut to other units or another measure, which the rule never judged."""
    rule, whole = study.opening.base.stopping, study.opening.base.n
    uncut = all(cell.n + len(cell.unasked) == whole for cell in study.cells)
    return bool(rule and rule.measure == measure and study.answered and uncut)


def _gap(lead: Lead, table: AnswerTable, pairs: float) -> Gap:
    if not lead.cards:
        return Contrast(None, 0).judged()
    value, error, (least, most) = lead.total / lead.weight, lead.noise / lead.weight, table.field.bounds

    def interval(alpha: float) -> Interval | None:
        return (value - normal_reach(alpha) * error, value + normal_reach(alpha) * error) if error else None

    gap = Contrast(value, lead.cards, lead.p, "sequential", interval, most - least).judged(table.looks * pairs)
    return replace(gap, clear=gap.clear and value > 0)


def raced(
    tables: Sequence[AnswerTable], arms: Sequence[Sequence[Swarm]], values: Sequence[Values]
) -> tuple[list[Place], dict[int, Dropped], bool]:
    """The variants that lasted longest come first, and among those the best. The last is whether the first has won."""
    rule = cast(ev.Stopping, arms[0][0].stopping)
    weights = arms[0][0].with_unasked().weights
    endings, scores, figures = decided(arms)[0], [scores_of(arm, weights) for arm in arms], list(map(estimate, tables))
    dropped = {at: (one.looks, one.leader or 0) for at, one in endings.items() if one.why == "behind"}
    sign = 1 if tables[0].field.low_wins else -1

    def standing(at: int) -> tuple[bool, bool, int, float]:
        return at in dropped, not tables[at].scores, -dropped.get(at, (0, 0))[0], sign * (figures[at].estimate or 0)

    leader, *others = sorted(range(len(tables)), key=standing)
    ahead = {at: dropped[at][1] if at in dropped else leader for at in others}
    leads = {at: method_of(rule).lead(scores[ahead[at]], scores[at]) for at in others}
    still_holds = all(leads[at].is_clear(tables[at].looks) for at in others)  # Answers may be voided, or come late.
    has_won = bool(others) and all(at in dropped for at in others) and still_holds
    places = [Place(leader, figures[leader], None)]
    for at in others:  # A winner's own lead is false only if the winner is, and the rule allows for that.
        pairs = 1 if has_won and ahead[at] == leader else comb(len(tables), 2)
        places.append(Place(at, figures[at], _gap(leads[at], tables[at], pairs)))
    drops = {at: Dropped(rule.looks[looks - 1], values[by]) for at, (looks, by) in dropped.items()}
    return places, drops, has_won
