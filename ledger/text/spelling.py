"""The nearest known word, for an error about an unknown one."""

from collections.abc import Iterable

_MOST_LISTED = 12


def nearest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # Only errors pay for this import.

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word[:100].lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest of `known`, or else listing them."""
    names = list(known)
    if close := nearest(word, names):
        return f'Did you mean "{close}"?'
    if not names:
        return "There are none."
    return f"Known: {', '.join(names[:_MOST_LISTED])}{', ...' if len(names) > _MOST_LISTED else '.'}"
