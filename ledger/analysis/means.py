"""Means and their differences. Each is an `Estimated`, from which its interval and its test follow."""

from collections.abc import Sequence
from math import fsum, hypot, sqrt

from msgspec import Struct

from ledger.analysis.intervals import LEVEL, Interval
from ledger.analysis.student import t_quantile, t_tail


class Estimated(Struct, frozen=True):
    value: float
    error: float
    """Standard."""
    df: float
    """0 where the answers are too few to tell the error."""

    def interval(self, level: float = LEVEL) -> Interval | None:
        if not self.df:
            return None
        reach = t_quantile((1 + level) / 2, self.df) * self.error
        return self.value - reach, self.value + reach

    def p(self) -> float | None:
        """Two-sided, against a true value of zero. None where the answers have no spread to measure it by."""
        return 2 * t_tail(abs(self.value) / self.error, self.df) if self.df and self.error else None


def mean(values: Sequence[float]) -> Estimated:
    """Of at least one value."""
    n = len(values)
    if min(values) == max(values):  # Or rounding would give equal values a spread.
        return Estimated(values[0], 0.0, n - 1)
    centre = fsum(value / n for value in values)
    return Estimated(centre, hypot(*(value - centre for value in values)) / sqrt(n * (n - 1)), n - 1)


def paired_difference(a: Sequence[float], b: Sequence[float]) -> Estimated:
    """B's mean minus A's, for the same units in the same order."""
    halved = mean([y / 2 - x / 2 for x, y in zip(a, b, strict=True)])  # The widest step between doubles stays finite.
    return Estimated(2 * halved.value, 2 * halved.error, halved.df)


def unpaired_difference(a: Sequence[float], b: Sequence[float]) -> Estimated:
    """B's mean minus A's, for different units: Welch's method, which does not take their spreads to be equal."""
    return apart(mean(a), mean(b))


def apart(x: Estimated, y: Estimated) -> Estimated:
    """Y minus X, which are independent."""
    error = hypot(x.error, y.error)
    if not (x.df and y.df and error):
        return Estimated(y.value - x.value, 0.0, min(x.df, y.df))
    return Estimated(y.value - x.value, error, 1 / ((x.error / error) ** 4 / x.df + (y.error / error) ** 4 / y.df))
