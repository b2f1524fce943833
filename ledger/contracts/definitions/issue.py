"""An issue for the coder and the reviewer: Markdown whose acceptance criteria say when the work is done."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from msgspec import Struct

from ledger.contracts.recorded import Issue
from ledger.contracts.shape import Source, source_text

_CRITERIA = (
    r"acceptance (criteri|tests)|definition of done\b|criteres? d.{0,2}accept|(acceptance|criteria|criteres)\W*$"
)
_RULES = r"(absolute )?rules\b|regles\b"
_OTHER_PARTS = r"contexte?\b|work to do\b|travail\b|notes?\b"
LABEL = 7
"""The level of a line that stands for a heading, such as one in bold."""


class IssueHeading(Struct, frozen=True):
    line: int
    body: int
    level: int
    title: str
    rest: str = ""
    """What follows a label on its own line."""


def slug(text: str, most: int) -> str:
    """Lower-case ASCII letters, digits and dashes: safe in a file name, a run id and a branch."""
    return re.sub("[^a-z0-9]+", "-", unaccented(text))[:most].strip("-")


def unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()


def _headings(lines: list[str]) -> Iterator[IssueHeading]:
    """Method 1, frozen: `# Title`, a title over `===` or `---`, or a line in bold; none of them inside a code fence."""
    fence = ""
    for index, line in enumerate(map(str.strip, lines)):
        under = lines[index + 1].strip() if index + 1 < len(lines) else ""
        after_blank = index == 0 or not lines[index - 1].strip()
        if fence:
            if line.startswith(fence):
                fence = ""
        elif line.startswith(("```", "~~~")):
            fence = line[:3]
        elif found := re.match(r"(#{1,6})\s+(.*)", line):
            yield IssueHeading(index, index + 1, len(found[1]), found[2].rstrip("# "))
        elif re.fullmatch("={3,}|-{3,}", under) and line[:1].isalpha() and after_blank:
            yield IssueHeading(index, index + 2, 1 if under[0] == "=" else 2, line)
        elif found := re.fullmatch(r"\*\*([^*]+)\*\* ?:?", line):
            yield IssueHeading(index, index + 1, LABEL, found[1])


def _is(heading: IssueHeading, pattern: str) -> bool:
    return re.match(f"[^a-z]*({pattern})", unaccented(heading.title)) is not None


def names_a_part(heading: IssueHeading) -> bool:
    return _is(heading, f"{_CRITERIA}|{_RULES}|{_OTHER_PARTS}")


def _ends(heading: IssueHeading, later: IssueHeading) -> bool:
    """Bold lines have no levels, so one ends another's section only if it names a part of an issue."""
    if later.level == LABEL:
        return heading.level == LABEL and names_a_part(later)
    return later.level <= heading.level


def _section(lines: list[str], headings: list[IssueHeading], pattern: str) -> str:
    """Every section of that name. Where there are several, each keeps its heading."""
    found, end = [], 0
    for index, heading in enumerate(headings):
        # The issue's own title may start with the same word: "Rules engine crashes".
        is_title = index == 0 and heading.level == 1 and len(heading.title.split()) > 2
        if heading.line >= end and not is_title and _is(heading, pattern):
            following = (headings[at] for at in range(index + 1, len(headings)))
            end = next((later.line for later in following if _ends(heading, later)), len(lines))
            body = "\n".join([heading.rest, *lines[heading.body : end]]).strip()
            if re.search(r"\w", re.sub(r"(?s)<!--.*?(-->|\Z)", "", body)):  # A form's own prompts do not count.
                found.append((heading.title, body))
    return found[0][1] if len(found) == 1 else "\n\n".join(f"**{title}**\n{body}" for title, body in found)


def parse_issue(
    source: Source, problems: list[str], outline: Callable[[list[str]], Iterator[IssueHeading]] = _headings
) -> Issue:
    """The id is the number that the file's name starts with (`issue-12-login.md`, `12.md`), else the whole name."""
    stem = source.path.rpartition("/")[2].rsplit(".", 1)[0]
    name = slug(stem, 60).removeprefix("issue-")
    number = re.match(r"[0-9]+(?=$|-[a-z])", name)
    text = source_text(source, problems)
    lines = (text or "").split("\n")
    headings = list(outline(lines))
    criteria = _section(lines, headings, _CRITERIA)
    if text is not None and not criteria:
        problems.append(
            f"Issue has no acceptance criteria: {source.path}. The reviewer has nothing to judge by; add a heading "
            '"## Acceptance criteria" or "## Critères d\'acceptation" with what must be true under it.'
        )
    if not name:
        problems.append(f"Issue has no id: {source.path}. Put a number or a Latin letter in the file's name.")
    title = next((heading.title for heading in headings[:1] if heading.level == 1), stem)
    return Issue(number[0] if number else name, title[:200], criteria, _section(lines, headings, _RULES))
