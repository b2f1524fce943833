"""The mean or the share that a table of answers gives, with its 95% interval."""

from math import fsum

from msgspec import Struct

from ledger.analysis.correction import Inferred, corrected_mean
from ledger.analysis.distributions import ALPHA, Interval, Z, normal_reach, t_quantile, wilson
from ledger.analysis.table import AnswerTable, Sample
from ledger.text import js


class Estimate(Struct, frozen=True):
    """A figure, and its interval where the answers are enough for one."""

    estimate: float | None
    low: float | None
    high: float | None
    cards: int
    """How many it rests on. In a jury over items, these are the items; once corrected, those that people answered."""

    def times(self, factor: float) -> "Estimate":
        value, low, high = (x if x is None else rounded(x * factor) for x in (self.estimate, self.low, self.high))
        return Estimate(value, low, high, self.cards)


def rounded(value: float) -> float | None:
    """To four decimals, or to four digits of what is smaller than those can show. None for what is no number."""
    short = js.rounded(value, 4) if abs(value) >= 0.01 or value == 0 else float(f"{value:.4g}")
    return short if js.is_number(short) else value if js.is_number(value) else None


def reported(value: float, ends: Interval | None, cards: int) -> Estimate:
    low, high = map(rounded, ends) if ends else (None, None)
    return Estimate(rounded(value), None if high is None else low, None if low is None else high, cards)


def reported_as(found: Inferred) -> Estimate:
    ends = None if found.low is None or found.high is None else (found.low, found.high)
    return reported(found.estimate, ends, found.cards)


def within(ends: Interval | None, least: float, most: float) -> Interval | None:
    return ends and (min(max(ends[0], least), most), max(min(ends[1], most), least))


def student(value: float, error: float, df: float, alpha: float = ALPHA) -> Interval | None:
    """Student's interval. Answers that are all the same tell nothing of their spread, and so have none."""
    reach = t_quantile(1 - alpha / 2, df) * error if df and error else None
    return None if reach is None else (value - reach, value + reach)


def least_size(sample: Sample) -> float:
    """Its effective size, or less where its error shows that the weights cost more than that."""
    return min(sample.size, 1 + (sample.spread / sample.error) ** 2) if sample.weights and sample.error else sample.size


def share_and_size(sample: Sample) -> tuple[float, float]:
    """The share of yes, and how many independent answers it is worth (Korn and Graubard).

    Repeats and jurors add to that as far as they differ from each other, and never beyond their number.
    """
    share = min(max(round(sample.mean, 14), 0.0), 1.0)
    size, variance = least_size(sample), share * (1 - share)
    if sample.error and sample.answers > len(sample.values):
        caution = (Z / t_quantile(1 - ALPHA / 2, sample.df)) ** 2
        size = max(size, min(size * sample.answers / len(sample.values), caution * variance / sample.error**2))
    return share, size


def estimate(table: AnswerTable) -> Estimate:
    """Student's interval over the cards for a mean; for a share, Wilson's at the size that they are worth.

    A table with people's answers gives the corrected figure, or none if they answered nothing of some variant in it.
    """
    if table.has_people:
        return reported_as(found) if (found := corrected_mean(table)) else Estimate(None, None, None, table.rated)
    if not (cards := len((sample := table.sample).values)):
        return Estimate(None, None, None, 0)
    if not table.field.is_share:
        least, most = table.field.bounds
        mean = min(max(sample.mean, least), most)  # Filling in for missing variants can carry it past them.
        return reported(mean, within(student(mean, sample.error, sample.df, ALPHA / table.looks), least, most), cards)
    share, size = share_and_size(sample)
    low, high = wilson(share * size, size, Z if table.looks == 1 else normal_reach(ALPHA / table.looks))
    return Estimate(js.rounded(share, 4), js.rounded(low, 4), js.rounded(high, 4), cards)


def extremes(table: AnswerTable) -> Interval:
    """The share of yes over all rows if every missing answer were a no, and if every one were a yes."""
    if not (whole := fsum([row.weight for row in table.rows])):
        return 0, 1
    yes = fsum([row.weight for row in table.rows if row.value])
    return yes / whole, (yes + fsum([row.weight for row in table.rows if row.value is None])) / whole
