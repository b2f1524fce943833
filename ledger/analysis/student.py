"""Student's t distribution. The degrees of freedom need not be whole."""

from functools import lru_cache
from math import exp, inf, lgamma, log, log1p, pi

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
    """The chance of a value above `t`. A two-sided p is `2 * t_tail(abs(t), df)`."""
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
