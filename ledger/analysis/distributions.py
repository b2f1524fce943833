"""The distributions behind every interval and test: Student's t, the normal, and that of fair coins."""

from functools import lru_cache
from math import erfc, exp, inf, lgamma, log, log1p, pi, sqrt

LEVEL = 0.95
"""How often an interval holds the truth."""
ALPHA = 0.05
"""How often a test may call a difference clear where there is none."""
Z = 1.959963984540054
"""The normal quantile of that level."""

Interval = tuple[float, float]

_CLOSE = 1e-15
_MOST_TERMS = 10_000


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, _MOST_TERMS):
        m = step // 2
        term = (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) * x / ((a + step - 1) * (a + step))
        upper, lower = (1 + term / upper) or 1e-300, 1 / ((1 + term * lower) or 1e-300)
        value *= upper * lower
        if abs(upper * lower - 1) < _CLOSE:
            break
    return 1 / value


def t_tail(t: float, df: float) -> float:
    """The chance of a value above `t`, where `df` need not be whole. A two-sided p is `2 * t_tail(abs(t), df)`."""
    if t < 0:
        return 1 - t_tail(-t, df)
    odds = t * t / df
    if odds in (0, inf):
        return 0.0 if odds else 0.5
    a, b, x = df / 2, 0.5, 1 / (1 + odds)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) - (a + b) * log1p(odds) + b * log(odds))
    if x < (a + 1) / (a + b + 2):  # The fraction converges quickly on this side only.
        return front * _beta_fraction(a, b, x) / a / 2
    return (1 - front * _beta_fraction(b, a, odds * x) / b) / 2


def _density(t: float, df: float) -> float:
    return exp(lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2 - (df + 1) / 2 * log1p(t * t / df))


@lru_cache(maxsize=1024)
def t_quantile(share: float, df: float) -> float:
    """The value below which that share of the distribution lies, for a share between 0 and 1."""
    if share <= 0.5:
        return 0.0 if share == 0.5 else -t_quantile(1 - share, df)
    t, step = 0.0, inf
    while step > 1e-12 * t:  # Newton's method. The tail is convex, so no step goes too far.
        step = (t_tail(t, df) - (1 - share)) / _density(t, df)
        t += step
    return t


def normal_p(z: float) -> float:
    """The chance of a normal value that is further than `z` from zero, on either side."""
    return erfc(abs(z) / sqrt(2))


@lru_cache(maxsize=1024)
def normal_reach(p: float) -> float:
    """The `z` whose `normal_p` is `p`."""
    low, high = 0.0, 40.0
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (middle, high) if normal_p(middle) > p else (low, middle)
    return high


def wilson(yes: float, of: float, z: float = Z) -> Interval:
    """Wilson's interval of a rate. Unlike the textbook one, it holds up for few answers and for rates near 0 or 1."""
    centre = (yes + z * z / 2) / (of + z * z)
    reach = z * sqrt(max(0.0, yes * (of - yes)) / of + z * z / 4) / (of + z * z)
    return 0.0 if yes == 0 else centre - reach, 1.0 if yes >= of else centre + reach


def sign_test(down: int, up: int) -> float:
    """The chance that fair coins would split at least so unevenly. For yes and no, this is McNemar's exact test."""
    moved, ways, tail = down + up, 1, 0
    for k in range(min(down, up) + 1):
        tail += ways
        ways = ways * (moved - k) // (k + 1)
    return min(1.0, 2 * tail / (1 << moved))
