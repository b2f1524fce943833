"""95% intervals for rates and for their differences, and the exact test for paired answers."""

from math import erfc, sqrt

LEVEL = 0.95
Z = 1.959963984540054
"""The normal quantile of that level."""

Interval = tuple[float, float]


def wilson(yes: float, of: float) -> Interval:
    """Wilson's score interval. Unlike the textbook one, it holds up for few answers and for rates near 0 or 1."""
    centre = (yes + Z * Z / 2) / (of + Z * Z)
    reach = Z * sqrt(yes * (of - yes) / of + Z * Z / 4) / (of + Z * Z)
    return 0.0 if yes == 0 else centre - reach, 1.0 if yes == of else centre + reach


def _difference(yes_a: float, of_a: float, yes_b: float, of_b: float, correlation: float) -> Interval:
    a, b = yes_a / of_a, yes_b / of_b
    (low_a, high_a), (low_b, high_b) = wilson(yes_a, of_a), wilson(yes_b, of_b)

    def reach(x: float, y: float) -> float:
        return sqrt(max(0.0, x * x - 2 * correlation * x * y + y * y))

    return b - a - reach(b - low_b, high_a - a), b - a + reach(high_b - b, a - low_a)


def unpaired_difference(yes_a: float, of_a: float, yes_b: float, of_b: float) -> Interval:
    """B's rate minus A's, for different units: Newcombe's hybrid score interval."""
    return _difference(yes_a, of_a, yes_b, of_b, 0.0)


def paired_difference(both: float, lost: float, gained: float, neither: float) -> Interval:
    """B's rate minus A's, for the same units: Newcombe's method 10. `lost` said yes in A only, `gained` in B only."""
    n, yes_a, yes_b = both + lost + gained + neither, both + lost, both + gained
    margins = yes_a * (gained + neither) * yes_b * (lost + neither)
    agreement: float = both * neither - lost * gained
    if agreement > 0:  # Uncorrected, units that all agree with themselves could give an interval of no width.
        agreement = max(agreement - n / 2, 0)
    return _difference(min(yes_a, n), n, min(yes_b, n), n, agreement / sqrt(margins) if margins else 0.0)


def two_rates(yes_a: float, of_a: float, yes_b: float, of_b: float) -> float:
    """The two-sided p of the score test, for different units."""
    pooled = (yes_a + yes_b) / (of_a + of_b)
    error = sqrt(pooled * (1 - pooled) * (1 / of_a + 1 / of_b))
    return erfc(abs(yes_b / of_b - yes_a / of_a) / error / sqrt(2)) if error else 1.0


def mcnemar(lost: int, gained: int) -> float:
    """The exact two-sided p: the chance that fair coins would split the changes of mind at least so unevenly."""
    changed, ways, tail = lost + gained, 1, 0
    for k in range(min(lost, gained) + 1):
        tail += ways
        ways = ways * (changed - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << changed))
