"""The sections of `audit`."""

from collections.abc import Iterable, Sequence

from .command import columns


def section(title: str, body: Iterable[str]) -> list[str]:
    return ["", title, *(f"  {text}".rstrip() for text in body)]


def table(title: str, rows: Iterable[Sequence[str]]) -> list[str]:
    return section(title, columns(list(rows)))
