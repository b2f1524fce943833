"""Finding an issue's criteria and rules in its Markdown."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ledger.contracts.issue import Issue, parse_issue
from ledger.contracts.shape import Source, source_text

TRACKED = re.compile(r"gh:([1-9][0-9]{0,9})")
"""The path of an issue that came from GitHub."""


def _parse_2(source: Source, problems: list[str]) -> Issue:
    from ledger.methods.issue_outline import headings  # Only a review pays for the Markdown parser.

    return parse_issue(source, problems, headings)


def _stated_title(text: str) -> str:
    """The `title` of its front matter, as typed: YAML would refuse `Fix: a crash`, and cut `Fix #12` short."""
    matter = re.match(r"(?s)---[ \t]*\n(.*?\n)---", text)
    found = matter and re.search(r"(?mi)^title:(.*)", matter[1])
    title = re.sub(r"""^(["'])(.*)\1$""", r"\2", found[1].strip()) if found else ""
    return title[:200] if re.search(r"\w", title) else ""


def _parse_3(source: Source, problems: list[str]) -> Issue:
    issue, tracked = _parse_2(source, problems), TRACKED.fullmatch(source.path)
    issue = replace(issue, title=_stated_title(source_text(source, []) or "") or issue.title)
    return replace(issue, id=tracked[1]) if tracked else issue


METHODS: dict[int, Callable[[Source, list[str]], Issue]] = {1: parse_issue, 2: _parse_2, 3: _parse_3, 4: _parse_3}
LATEST = 4
WITH_DEPENDENCIES = 3
"""The first under which an issue waits for those that it depends on."""
WITH_TEST_SETTINGS = 4
"""The first under which a reviewer is told of rewritten tests, and of test settings that no gate names."""
