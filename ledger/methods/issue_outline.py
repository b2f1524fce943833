"""Issues method 2: an issue's headings and labels, as CommonMark reads them."""

import re
import textwrap
from collections.abc import Iterator

from markdown_it import MarkdownIt

from ledger.contracts.issue import LABEL, Heading, names_a_part, unaccented

_JUDGED_BY = (
    r"acceptance (?:criteri(?:a|on)|tests)|definition of done|criteres? d.{0,2}acceptation|acceptance|criteria"
    r"|criteres|(?:absolute )?rules|regles(?: absolues)?"
)
_OTHER = "contexte?|work to do|travail(?: a faire)?|notes?"
_VERBATIM = re.compile(r"\s*<(?:!--|pre|script|style|textarea)", re.I)


def headings(lines: list[str]) -> Iterator[Heading]:
    """Nothing in code or in a comment is one. In a list, only a heading that names a part of an issue is."""
    tokens = MarkdownIt("commonmark").disable("inline").parse(textwrap.dedent("\n".join(lines)))
    for index, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        if token.type == "inline" and (opening := tokens[index - 1]).type == "heading_open":
            underlined = opening.markup in ("=", "-")
            heading = Heading(first, end + underlined, int(opening.tag[1]), token.content)
            if underlined and not _stands_alone(lines, first, end):
                yield from _labels(lines, first, end)
            elif opening.level == 0 or names_a_part(heading):
                yield heading
        elif token.type == "inline" or (token.type == "html_block" and not _VERBATIM.match(token.content)):
            yield from _labels(lines, first, end)


def _stands_alone(lines: list[str], first: int, end: int) -> bool:
    """Front matter, and a paragraph with a rule under it, are headings to CommonMark but not to their author."""
    return end == first + 1 and lines[first].strip()[:1].isalpha() and (first == 0 or not lines[first - 1].strip())


def _labels(lines: list[str], first: int, end: int) -> Iterator[Heading]:
    """What stands for a heading in prose. Only the criteria and the rules may go on after their label's colon."""
    for index, line in enumerate(map(str.strip, lines[first:end]), first):
        name, colon, rest = line.partition(":")
        name, rest = name.strip("*_ \xa0\u202f"), re.sub(r"^(\*\*?|__?)(?=\s|$)", "", rest).strip()
        if found := re.fullmatch(r"(#{1,6})\s+(.*)", line):
            heading = Heading(index, index + 1, len(found[1]), found[2].rstrip("# "))
            if names_a_part(heading) or not line.startswith(f"{found[1]} "):
                yield heading
        elif found := re.fullmatch(r"<h([1-6])>([^<]*)</h\1>", line):
            yield Heading(index, index + 1, int(found[1]), found[2])
        elif found := re.fullmatch(r"(?:\*\*([^*]+)\*\*|__([^_]+)__)\s?:?", line):
            yield Heading(index, index + 1, LABEL, found[1] or found[2])
        elif colon and re.fullmatch(_JUDGED_BY if rest else f"{_JUDGED_BY}|{_OTHER}", unaccented(name)):
            yield Heading(index, index + 1, LABEL, name, rest)
