"""Numbers as a Python caller has them: those of NumPy and pandas are not `int` or `float`."""

from numbers import Integral, Real
from typing import TypeVar

T = TypeVar("T")


def plain(value: T) -> T:
    """The same number as a built-in one. Anything else is left for its own check to refuse."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    return int(value) if isinstance(value, Integral) else float(value)  # type: ignore[return-value]
