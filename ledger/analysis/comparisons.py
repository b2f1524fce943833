"""How far two tables of answers differ, whether that is more than chance, and which of several leads.

One criterion decides: a difference is clear if its p, corrected for the other tests made with it, is under 0.05. Its
interval is at the same corrected level, and leaves out zero exactly when the difference is clear.

Tables with people's answers are compared by their corrected figures.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, exp, fsum, hypot, inf, isclose, lgamma, sqrt
from operator import mul

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger.analysis.correction import Takings, combined, corrected_mean, take_up
from ledger.analysis.distributions import ALPHA, Interval, normal_p, normal_reach, sign_test, t_quantile, t_tail, wilson
from ledger.analysis.estimates import Estimate, estimate, least_size, reported, rounded, share_and_size, student, within
from ledger.analysis.table import ROUNDING, AnswerTable, Sample, average, samples
from ledger.text import js

ALSO = {
    "answered": "the comparison that leaves skips out",
    "unpaired": "the unpaired comparison of all the answers",
}
"""The second comparisons in which a difference may have to hold too, each in words."""
FEWEST_TO_TEST = 5
"""People on each side of a corrected comparison. Fewer may all say the same by chance."""
_POWER = 0.8416
"""The normal quantile for finding a true difference four times in five."""


class Gap(Estimate, frozen=True, rename="camel"):
    """One figure minus another, and the verdict on it. The interval is corrected as `p_holm` is."""

    p: float
    """Two-sided, of this test alone."""
    p_holm: float
    """Corrected for the other tests that were made with it."""
    clear: bool
    method: str | None
    """None where the answers are too few for a test."""
    also: tuple[str, ...] = ()
    """Those of `ALSO` that its p and its interval allow for."""
    paired: tuple[float | None, float | None] | None = None
    """The two figures on the cards that answered both, the first less the second. None if no card lacks either."""


class Contrast(Struct, frozen=True):
    """A difference that is measured and tested, before it is known how many other tests there are."""

    value: float | None
    cards: int
    p: float = 1.0
    method: str | None = None
    interval: Callable[[float], Interval | None] = lambda _: None
    """The one that misses the truth with the given chance."""
    widest: float = 1.0
    """How far from zero the difference can be."""
    rests_on_skips: bool = False
    """It would be clear if skips were taken as the no that they count as."""
    also: tuple[str, ...] = ()
    paired: tuple[float | None, float | None] | None = None
    """Both as in `Gap`."""

    def held_to(self, other: "Contrast", name: str) -> "Contrast":
        """With the larger p of the two, or 1 unless they point the same way, and an interval that covers both."""

        def interval(alpha: float) -> Interval | None:
            ends = [*(self.interval(alpha) or ()), *(other.interval(alpha) or ())]
            return (min(ends), max(ends)) if ends else None

        p = max(self.p, other.p) if (self.value or 0) * (other.value or 0) > 0 else 1.0
        return replace(self, p=p, interval=interval, also=(*self.also, name))

    def after(self, looks: float) -> "Contrast":
        """Corrected for having been tested at looks that count as so many tests."""
        if looks == 1:
            return self
        return replace(self, p=min(1.0, self.p * looks), interval=lambda alpha: self.interval(alpha / looks))

    def judged(self, tests: float = 1) -> Gap:
        """As one of so many tests, by Bonferroni's correction."""
        corrected, alpha = min(1.0, self.p * tests), ALPHA / tests
        if self.value is None:
            return Gap(None, None, None, 0, self.p, corrected, False, None)
        ends = within(self._agreeing(self.value, alpha, corrected < ALPHA), -self.widest, self.widest)
        shown = asdict(reported(self.value, ends, self.cards))
        shown.update(also=self.also, paired=self.paired)
        return Gap(**shown, p=self.p, p_holm=corrected, clear=corrected < ALPHA, method=self.method)

    def _agreeing(self, value: float, alpha: float, clear: bool) -> Interval | None:
        """An exact test and an approximate interval can disagree about zero. The nearer end is then the test's."""
        if (ends := self.interval(alpha)) is None or clear == (ends[0] > 0 or ends[1] < 0):
            return ends
        end = value * max(-1.0, 1 - normal_reach(alpha) / normal_reach(self.p))
        return (end, ends[1]) if value > 0 else (ends[0], end)


def compare(a: AnswerTable, b: AnswerTable, *, paired: bool = True) -> Contrast:
    """B minus A. Paired tables have the same cards, and only those that answered both are compared."""
    if a.has_people or b.has_people:
        return _between_prices(_among_people((-1, 1), (a, b if paired else _other_cards(b))), a, b)
    found = _borne_out(_measured(a, b), a, b) if paired else _measured(a, b, _between_cards)
    return _between_prices(found, a, b).after(max(a.looks, b.looks))


def _between_prices(found: Contrast, a: AnswerTable, b: AnswerTable) -> Contrast:
    """A few buyers at a high price may be missed by luck, so the score interval of the take-ups must agree."""
    if not (isinstance(a.field, Takings) and isinstance(b.field, Takings)) or a.field.price == b.field.price:
        return found
    if (value := found.value) is None or not found.method:
        return found
    factors, bought = (-a.field.price, b.field.price), (take_up(a), take_up(b))
    of_people = [(one.estimate, one.low or 0, one.high or 1) for one in map(corrected_mean, bought) if one]
    reaches = (
        partial(_wilson_reaches, factors, of_people) if of_people else partial(_score_reaches, factors, samples(bought))
    )

    def interval(alpha: float) -> Interval:
        (low, high), (below, above) = found.interval(alpha) or (value, value), reaches(alpha)
        return min(low, value - below), max(high, value + above)

    def is_clear(alpha: float) -> bool:
        return reaches(alpha)[value < 0] < abs(value)

    least, p = max(found.p, 1e-12), 1.0
    if is_clear(least):
        return replace(found, interval=interval)
    for _ in range(16):
        middle = sqrt(least * p)
        least, p = (least, middle) if is_clear(middle) else (middle, p)
    return replace(found, p=p, interval=interval)


def _wilson_reaches(factors: Sequence[float], shares: Sequence[tuple[float, float, float]], alpha: float) -> Interval:
    """How far a sum of independent shares may lie below and above. Each comes with Wilson's 95% interval."""
    arms = []
    for factor, (rate, low, high) in zip(factors, shares, strict=True):
        kept = (low * high + (1 - low) * (1 - high)) / (rate**2 + (1 - rate) ** 2)  # It is n / (n + z * z).
        size = max(1.0, normal_reach(ALPHA) ** 2 * kept / (1 - kept))
        arms.append(sorted(factor * (end - rate) for end in wilson(rate * size, size, normal_reach(alpha))))
    return hypot(*(below for below, _ in arms)), hypot(*(above for _, above in arms))


def _other_cards(table: AnswerTable) -> AnswerTable:
    """Two runs give the same ids to unlike cards."""
    return AnswerTable(table.field, [replace(row, who=f"{row.who}\0") for row in table.rows])


def _among_people(factors: Sequence[float], tables: Sequence[AnswerTable]) -> Contrast:
    """The sum of each table's corrected figure times its factor. The factors add up to zero."""
    if (found := combined(factors, tables)) is None or not js.is_number(found.estimate):
        return Contrast(None, 0)
    sides = [sum(one.rated for f, one in zip(factors, tables, strict=True) if f * sign > 0) for sign in (1, -1)]
    if not found.error or min(sides) < FEWEST_TO_TEST:
        return Contrast(found.estimate, found.cards)
    least, most = tables[0].field.bounds
    widest = fsum(map(abs, factors)) / 2 * (most - least)
    return Contrast(found.estimate, found.cards, found.p, "corrected-t", found.interval, widest)


def more_to_tell(gap: Gap, size: float | None = None, step: float = 0) -> int | None:
    """How many more people, in two groups of one size, would show a gap of that size four times in five.

    The size is the gap's own unless given. None where it is zero, or there is no interval to go by. The interval of a
    few is wider than their spread alone makes it, by Student's rule and by an unseen answer that is a `step` off.
    """
    if gap.estimate is None or gap.low is None or gap.high is None or not (size := size or gap.estimate):
        return None
    alpha = ALPHA * gap.p / gap.p_holm if 0 < gap.p_holm < 1 else ALPHA
    reach, each = gap.estimate - gap.low if gap.estimate >= 0 else gap.high - gap.estimate, max(2, gap.cards / 2)
    error, unseen = min(reach / abs(size), 1e6) / t_quantile(1 - alpha / 2, 2 * each - 2), min(step / abs(size), 1e6)
    spread = max(error**2 * (each - 1) - 2 * unseen**2 / each, error**2 * (each - 1) / 2)
    times = (normal_reach(alpha) + _POWER) ** 2
    wanted = 2 + (times * spread + sqrt((times * spread) ** 2 + 8 * times * unseen**2)) / 2
    return 0 if gap.clear else max(1, ceil(2 * wanted) - gap.cards)


def _in_pairs(a: AnswerTable, b: AnswerTable) -> Contrast:
    return _within_cards((-1, 1), (a, b))


def _measured(
    a: AnswerTable, b: AnswerTable, test: Callable[[AnswerTable, AnswerTable], Contrast] = _in_pairs
) -> Contrast:
    """Where skips count as no, a difference must also hold among those that answered."""
    found = test(a, b)
    if not any(row.skipped for table in (a, b) for row in table.rows):
        return found
    held = found.held_to(test(*(table.where(lambda row: not row.skipped) for table in (a, b))), "answered")
    return replace(held, rests_on_skips=found.p < ALPHA <= held.p)


def _borne_out(found: Contrast, a: AnswerTable, b: AnswerTable) -> Contrast:
    """The cards that answered both may be unlike the rest, and a result shows each table's own figure.

    So where those show less than half of a paired difference that could be clear, it must also hold unpaired.
    """
    if found.value is None or a.scores.keys() == b.scores.keys():
        return found
    first, second = (rounded(part.mean) for part in samples([b, a]))
    found = replace(found, paired=(first, second))
    if found.p < ALPHA and found.value and (b.sample.mean - a.sample.mean) / found.value < 0.5:
        return found.held_to(_between_cards(a, b), "unpaired")
    return found


def slope(xs: Sequence[float], levels: Sequence[AnswerTable]) -> Estimate:
    """The change for one more of `xs`: the mean of each card's least-squares line, over the cards with every level."""
    centre = average(xs)
    spread = fsum((x - centre) ** 2 for x in xs)
    test = _among_people if any(level.has_people for level in levels) else _within_cards
    found = test([(x - centre) / spread for x in xs], levels).after(levels[0].looks).judged()
    return Estimate(found.estimate, found.low, found.high, found.cards)


def _within_cards(factors: Sequence[float], tables: Sequence[AnswerTable]) -> Contrast:
    """The sum of each table times its factor, card by card. The factors add up to zero."""
    parts, field = samples(tables), tables[0].field
    if not (cards := len(parts[0].values)):
        return Contrast(None, 0)
    reach = fsum(map(abs, factors))
    noise = ROUNDING * max(part.largest for part in parts)
    scaled = _sums([factor / reach for factor in factors], parts)  # So the widest step between doubles stays finite.
    steps = parts[0].of([step if abs(step) > noise else 0.0 for step in scaled])
    value, error = steps.mean * reach, steps.error * reach
    widest = max(reach / 2 * (field.bounds[1] - field.bounds[0]), abs(value))
    if not (field.is_share or (steps.df and js.is_number(value) and js.is_number(error))):
        return Contrast(value, cards)
    p, method = _paired_test(steps, field.is_share)
    if not field.is_share:
        return Contrast(value, cards, p, method, partial(student, value, error, steps.df), widest)
    if tuple(factors) == (-1, 1) and {*parts[0].values, *parts[1].values} <= {0, 1}:
        pairs = _pairs(parts[0], parts[1], least_size(steps))
        return Contrast(value, cards, p, "newcombe-paired", partial(newcombe, *pairs))

    def interval(alpha: float) -> Interval:
        """Student's is too short for shares of which few cards differ, so it is widened to the score interval."""
        low, high = student(value, error, steps.df, alpha) or (value, value)
        below, above = _score_reaches(factors, parts, alpha)
        return min(low, value - below), max(high, value + above)

    return Contrast(value, cards, p, method, interval, widest)


def _sums(factors: Sequence[float], parts: Sequence[Sample]) -> list[float]:
    return [sum(map(mul, factors, card)) for card in zip(*(part.values for part in parts), strict=True)]


def _paired_test(steps: Sample, of_shares: bool) -> tuple[float, str]:
    """The exact sign test where the cards that moved all moved by as much, and otherwise the paired t test.

    The t test finds too much in a few equal steps. A share's repeats mostly say the same again, so its p is also never
    below what the sign test could give for the cards that moved.
    """
    moved = [at for at, step in enumerate(steps.values) if step]
    sizes = [abs(steps.values[at]) for at in moved]
    if not (steps.mean and steps.df):
        return 1.0, "sign" if not sizes or isclose(min(sizes), max(sizes)) else "paired-t"
    worth = least_size(steps)
    if isclose(min(sizes), max(sizes)):
        up, down = (fsum([steps.shares[at] for at in moved if sign * steps.values[at] > 0]) for sign in (1, -1))
        return sign_test(round(down * worth), round(up * worth)), "sign"
    p = 2 * t_tail(abs(steps.mean) / steps.error, steps.df) if steps.error else 1.0
    least = 0.5 ** (Sample(sizes, [steps.shares[at] for at in moved]).size - 1) if of_shares else 0.0
    return min(1.0, max(p, least)), "paired-t"


def _pairs(a: Sample, b: Sample, size: float) -> tuple[float, float, float, float]:
    """Yes in both, in A only, in B only and in neither, as parts of `size` independent pairs."""
    found = [0.0] * 4
    for x, y, weight in zip(a.values, b.values, a.weights or [1] * len(a.values), strict=True):
        found[int(2 * x + y)] += weight
    neither, gained, lost, both = (part * size / fsum(found) for part in found)
    return both, lost, gained, neither


def _joined_wilsons(yes_a: float, of_a: float, yes_b: float, of_b: float, together: float, alpha: float) -> Interval:
    """Newcombe's interval of B's rate minus A's, from Wilson's of each and their correlation."""
    a, b, z = yes_a / of_a, yes_b / of_b, normal_reach(alpha)
    (low_a, high_a), (low_b, high_b) = wilson(yes_a, of_a, z), wilson(yes_b, of_b, z)

    def reach(x: float, y: float) -> float:
        return sqrt(max(0.0, x * x - 2 * together * x * y + y * y))

    return b - a - reach(b - low_b, high_a - a), b - a + reach(high_b - b, a - low_a)


def newcombe(both: float, lost: float, gained: float, neither: float, alpha: float = ALPHA) -> Interval:
    """B's rate minus A's, for the same cards: Newcombe's method 10. `lost` said yes in A only, `gained` in B only."""
    n, yes_a, yes_b = both + lost + gained + neither, both + lost, both + gained
    margins = yes_a * (gained + neither) * yes_b * (lost + neither)
    agreement: float = both * neither - lost * gained
    if agreement > 0:  # Uncorrected, cards that all agree with themselves could give an interval of no width.
        agreement = max(agreement - n / 2, 0)
    return _joined_wilsons(yes_a, n, yes_b, n, agreement / sqrt(margins) if margins else 0.0, alpha)


def _score_reaches(factors: Sequence[float], parts: Sequence[Sample], alpha: float) -> tuple[float, float]:
    """How far a sum of shares may lie below and above, from each one's Wilson interval and their correlations.

    This is Newcombe's method for any number of shares (Zou and Donner's MOVER). As in his, the correlations are
    taken a little lower than they look, or cards that all agree with themselves would leave no doubt.
    """
    shares = [(rate, wilson(rate * size, size, normal_reach(alpha))) for rate, size in map(share_and_size, parts)]
    trust = 1 - 1 / max(1.0, 2 * parts[0].size * average([rate * (1 - rate) for rate, _ in shares]))

    def reach(upward: bool) -> float:
        arms = [f * abs(ends[(f > 0) == upward] - rate) for f, (rate, ends) in zip(factors, shares, strict=True)]
        steady = [arm for arm, part in zip(arms, parts, strict=True) if not part.error]
        scales = [arm / part.error if part.error else 0 for arm, part in zip(arms, parts, strict=True)]
        together = hypot(parts[0].of(_sums(scales, parts)).error, *steady)
        return hypot(sqrt(trust) * together, sqrt(1 - trust) * hypot(*arms))

    return reach(upward=False), reach(upward=True)


def _between_cards(first: AnswerTable, second: AnswerTable) -> Contrast:
    """For shares, the "N - 1" score test and Newcombe's interval; for means Welch's, which allows unequal spreads."""
    a, b, field = first.sample, second.sample, first.field
    if not (a.values and b.values):
        return Contrast(None, 0)
    cards = len(a.values) + len(b.values)
    if field.is_share:
        (x, n), (y, m) = share_and_size(a), share_and_size(b)
        overall = (x * n + y * m) / (n + m)
        variance = overall * (1 - overall) * (n + m) / (n + m - 1)
        p = normal_p((y - x) / sqrt(variance * (1 / n + 1 / m))) if x != y else 1.0
        return Contrast(y - x, cards, p, "newcombe-unpaired", partial(_joined_wilsons, x * n, n, y * m, m, 0))
    value, error, n, m = b.mean - a.mean, hypot(a.error, b.error), a.size, b.size
    if not (a.df and b.df and js.is_number(value) and js.is_number(error)):
        return Contrast(value, cards)
    if not error:  # Each gave one answer throughout: the chance of so clean a split.
        p = min(1.0, (2 if n == m else 1) * exp(lgamma(n + 1) + lgamma(m + 1) - lgamma(n + m + 1)))
        return Contrast(value, cards, p if value else 1.0, "permutation")
    df = 1 / ((a.error / error) ** 4 / a.df + (b.error / error) ** 4 / b.df)
    p, widest = 2 * t_tail(abs(value) / error, df), field.bounds[1] - field.bounds[0]
    return Contrast(value, cards, p, "welch-t", partial(student, value, error, df), widest)


def _by_p(contrasts: Sequence[Contrast]) -> list[int]:
    """The positions of those that were tested, from the smallest p up."""
    return sorted((at for at, one in enumerate(contrasts) if one.method), key=lambda at: contrasts[at].p)


def corrected(contrasts: Sequence[Contrast]) -> list[Gap]:
    """By Holm's method, so that the chance of any false finding among them all stays at one in twenty."""
    order, tests, floor = _by_p(contrasts), {}, 0.0
    for done, at in enumerate(order):
        p = contrasts[at].p
        tests[at] = max(len(order) - done, floor / p if p else 0)
        floor = p * tests[at]
    return [one.judged(tests.get(at, 1)) for at, one in enumerate(contrasts)]


def _corrected_leads(leads: Sequence[Contrast], rankings: int) -> list[Gap]:
    """The answers pick the leader, so any pair of variants could have been the one compared.

    A lead is therefore corrected for all the pairs among its variant, the leader and those that are closer to the
    leader: 1, 3, 6 and so on. As in Hochberg's method, once a lead is clear, so is every lead with a smaller p.
    """
    tests, ceiling = {}, inf
    for closer, at in enumerate(reversed(_by_p(leads))):
        p = leads[at].p
        tests[at] = min(rankings * (closer + 1) * (closer + 2) / 2, ceiling / p if p else inf)
        ceiling = p * tests[at] if p else inf
    return [one.judged(tests.get(at, 1)) for at, one in enumerate(leads)]


class Place(Struct, frozen=True):
    index: int
    """Of the variant, in the order given."""
    figure: Estimate
    behind: Gap | None
    """The leader's lead over it. None for the leader, and for all if nobody answered."""


def ranking(
    variants: Sequence[AnswerTable],
    *,
    rankings: int = 1,
    lead: Callable[[AnswerTable, AnswerTable], Contrast] = compare,
) -> list[Place]:
    """From the best figure to the worst. `rankings` is how many are made and read together.

    Among equal variants, any is called behind at most one time in twenty. Where low is best, a lead is how far the
    leader is below.
    """
    if any(one.has_people for one in variants):
        means = {at: found.estimate for at, one in enumerate(variants) if (found := corrected_mean(one))}
    else:
        means = {at: one.sample.mean for at, one in enumerate(variants) if one.scores}
    sign = 1 if variants[0].field.low_wins else -1
    leader, *others = sorted(range(len(variants)), key=lambda at: (at not in means, sign * means.get(at, 0)))
    leads = [lead(*(variants[leader], variants[at])[::sign]) for at in others]
    if sign > 0:
        leads = [replace(one, paired=one.paired and (one.paired[1], one.paired[0])) for one in leads]
    gaps = {
        at: replace(gap, clear=gap.clear and (gap.estimate or 0) > 0)
        for at, gap in zip(others, _corrected_leads(leads, rankings), strict=True)
    }
    return [Place(at, estimate(variants[at]), gaps.get(at) if means else None) for at in (leader, *others)]


def has_winner(places: Sequence[Place]) -> bool:
    """Whether the leader is clearly ahead of every other."""
    return len(places) > 1 and all(place.behind and place.behind.clear for place in places[1:])


def uneven_p(groups: Sequence[tuple[int, int]]) -> float:
    """Whether any group's share is unlike that of all, corrected for their number. Each is a count and its base."""
    total = sum(size for _, size in groups)
    overall, least = sum(some for some, _ in groups) / total, 1.0
    for some, size in groups:
        if error := sqrt(overall * (1 - overall) * (total - size) / (total - 1) / size):
            least = min(least, normal_p((some / size - overall) / error) * len(groups))
    return least
