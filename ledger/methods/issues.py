"""Read an issue's Markdown: its title, criteria and rules, and the issues that it depends on. Replay repeats this."""

import re
import textwrap
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from msgspec.structs import replace

from ledger.contracts.definitions.issue import LABEL, IssueHeading, names_a_part, parse_issue, unaccented
from ledger.contracts.recorded import Issue
from ledger.contracts.shape import Source, source_text

TRACKED = re.compile(r"gh:([1-9][0-9]{0,9})")
"""The path of an issue that came from GitHub."""


def _parse_2(source: Source, problems: list[str]) -> Issue:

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


WHOLE = "The issue lists no criteria. The change must resolve what it describes, and break nothing else:"


def _parse_5(source: Source, problems: list[str]) -> Issue:
    """An issue with no criteria, such as a plain bug report, is judged by all that it says.

    One that is only a title, or whose heading of criteria was left empty, is still refused: it is unfinished.
    """
    found: list[str] = []
    issue = _parse_3(source, found)
    text = "" if issue.criteria else re.sub(r"(?s)<!--.*?(-->|\Z)", "", source_text(source, []) or "").strip()
    titles = (unaccented(heading.title) for heading in headings(text.split("\n")))
    is_unfilled = any(re.fullmatch(rf"[^a-z]*(?:{_CRITERIA})\W*", title) for title in titles)
    if re.search(r"(?m)^(?!#+ ).*?\w", text) and not is_unfilled:
        issue = replace(issue, criteria=f"{WHOLE}\n\n{text}")
        if first := re.match(r"\w.{0,70}?(?=[.!?]?$|[.!?] )|\w.{0,70}(?= )", text, re.MULTILINE):
            issue = issue if re.search(r"(?m)^(?:# |=+$)", text) else replace(issue, title=first[0].strip())
        found = [problem for problem in found if not problem.startswith("Issue has no acceptance criteria")]
    problems += found
    return issue


METHODS: dict[int, Callable[[Source, list[str]], Issue]] = {
    1: parse_issue,
    2: _parse_2,
    3: _parse_3,
    4: _parse_3,
    5: _parse_5,
}
LATEST = 5
WITH_DEPENDENCIES = 3
"""The first under which an issue waits for those that it depends on."""
WITH_TEST_SETTINGS = 4
"""The first under which a reviewer is told of rewritten tests, and of test settings that no gate names."""
FOR_DAILY_WORK = 5
"""The first under which weakened checks block, an issue follows its dependencies, and all are tried together."""


# The issues that an issue says it depends on. Replay repeats this, so it never changes.


_ID = r"#([a-z0-9]+(?:-[a-z0-9]+)*)"
_SAYS = re.compile(
    rf"(?<!longer )\b(?:depends[ -]on|depend de|blocked by)[\s:]*((?:(?:issues? )?{_ID}(?:[\s,&]|\b(?:and|et)\b)*)+)"
)


def dependencies(text: str) -> tuple[str, ...]:
    """The ids of the issues that this one depends on, as in "Depends on #1 and #2". Code and comments do not count."""
    if not re.search("depend|blocked", unaccented(text)):
        return ()
    from markdown_it import MarkdownIt

    blocks = (token.children or () for token in MarkdownIt("commonmark").parse(text) if token.type == "inline")
    prose = " ".join(
        "".join({"text": t.content, "softbreak": " ", "code_inline": "`"}.get(t.type, "") for t in block)
        for block in blocks
    )
    listed = (found[1] for found in _SAYS.finditer(" ".join(unaccented(prose).split())))
    return tuple(dict.fromkeys(id for ids in listed for id in re.findall(_ID, ids)))


# Issues method 2: an issue's headings and labels, as CommonMark reads them.


_CRITERIA = (
    r"acceptance (?:criteri(?:a|on)|tests)|definition of done|criteres? d.{0,2}acceptation|acceptance|criteria|criteres"
)
_JUDGED_BY = rf"{_CRITERIA}|(?:absolute )?rules|regles(?: absolues)?"
_OTHER = "contexte?|work to do|travail(?: a faire)?|notes?"
_VERBATIM = re.compile(r"\s*<(?:!--|pre|script|style|textarea)", re.I)


def headings(lines: list[str]) -> Iterator[IssueHeading]:
    """Nothing in code or in a comment is one. In a list, only a heading that names a part of an issue is."""
    tokens = MarkdownIt("commonmark").disable("inline").parse(textwrap.dedent("\n".join(lines)))
    for index, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        if token.type == "inline" and (opening := tokens[index - 1]).type == "heading_open":
            underlined = opening.markup in ("=", "-")
            heading = IssueHeading(first, end + underlined, int(opening.tag[1]), token.content)
            if underlined and not _stands_alone(lines, first, end):
                yield from _labels(lines, first, end)
            elif opening.level == 0 or names_a_part(heading):
                yield heading
        elif token.type == "inline" or (token.type == "html_block" and not _VERBATIM.match(token.content)):
            yield from _labels(lines, first, end)


def _stands_alone(lines: list[str], first: int, end: int) -> bool:
    """Front matter, and a paragraph with a rule under it, are headings to CommonMark but not to their author."""
    return end == first + 1 and lines[first].strip()[:1].isalpha() and (first == 0 or not lines[first - 1].strip())


def _labels(lines: list[str], first: int, end: int) -> Iterator[IssueHeading]:
    """What stands for a heading in prose. Only the criteria and the rules may go on after their label's colon."""
    for index, line in enumerate(map(str.strip, lines[first:end]), first):
        name, colon, rest = line.partition(":")
        name, rest = name.strip("*_ \xa0\u202f"), re.sub(r"^(\*\*?|__?)(?=\s|$)", "", rest).strip()
        if found := re.fullmatch(r"(#{1,6})\s+(.*)", line):
            heading = IssueHeading(index, index + 1, len(found[1]), found[2].rstrip("# "))
            if names_a_part(heading) or not line.startswith(f"{found[1]} "):
                yield heading
        elif found := re.fullmatch(r"<h([1-6])>([^<]*)</h\1>", line):
            yield IssueHeading(index, index + 1, int(found[1]), found[2])
        elif found := re.fullmatch(r"(?:\*\*([^*]+)\*\*|__([^_]+)__)\s?:?", line):
            yield IssueHeading(index, index + 1, LABEL, found[1] or found[2])
        elif colon and re.fullmatch(_JUDGED_BY if rest else f"{_JUDGED_BY}|{_OTHER}", unaccented(name)):
            yield IssueHeading(index, index + 1, LABEL, name, rest)
