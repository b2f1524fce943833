"""One slip that is made in many units is one problem."""

import re
from collections.abc import Iterable

_TOLD_APART = 3
_POSITION = r"(?<=\[)\d+(?=\])|(?<=line )\d+|(?<=^Units )\S+ and \S+(?= share)"


def _kind(problem: str) -> tuple[str, str]:
    """Its place and its rule, without the position; and the advice, unless that only quotes this one's value."""
    rule, found, detail = problem.partition(". In ")
    if not found:
        return problem, ""
    quotes_value = ", it is " in detail or "share a write scope" in rule
    return re.sub(_POSITION, "", rule), "" if quotes_value else detail


def grouped(problems: Iterable[str]) -> list[str]:
    """In their order. Where there are more than a few of a kind, the first stands for them all."""
    kinds = [(_kind(problem), problem) for problem in problems]
    alike: dict[tuple[str, str], list[str]] = {}
    for kind, problem in kinds:
        alike.setdefault(kind, []).append(problem)
    told = []
    for kind, problem in kinds:
        if len(same := alike.get(kind, [])) > _TOLD_APART:
            told.append(f"{problem} The same goes for {len(same) - 1} more, up to: {same[-1].partition('. In ')[0]}.")
            del alike[kind]
        elif same:
            told.append(problem)
    return told
