"""Finding an issue's criteria and rules in its Markdown."""

from collections.abc import Callable

from ledger.contracts.issue import Issue, parse_issue
from ledger.contracts.shape import Source


def _parse_2(source: Source, problems: list[str]) -> Issue:
    from ledger.methods.issue_outline import headings  # Only a review pays for the Markdown parser.

    return parse_issue(source, problems, headings)


METHODS: dict[int, Callable[[Source, list[str]], Issue]] = {1: parse_issue, 2: _parse_2}
LATEST = 2
