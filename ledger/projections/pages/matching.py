"""Hold a report to the page that its ledger gives."""

import re
from html.parser import HTMLParser
from itertools import zip_longest

from ledger.core.caveats import OTHER_RELEASE, Caveat
from ledger.errors import Mismatch
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped

_INLINE = frozenset({"a", "b", "code", "del", "em", "i", "ins", "mark", "small", "span", "strong", "td", "th"})
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


class _Text(HTMLParser):
    """A page's text, a line for each paragraph or row."""

    def __init__(self, page: bytes) -> None:
        super().__init__()
        self._blocks: list[list[str]] = [[]]
        self._headline: list[str] = []
        self._hidden = False
        self.feed(as_printed(page))
        self.lines = [line for block in self._blocks if (line := " ".join("".join(block).split()))]
        self.headline = " ".join("".join(self._headline).split())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")
        if not self._headline and dict(attrs).get("class") in ("figure", "outcome"):
            self._headline = self._blocks[-1]

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in _INLINE:
            self._blocks.append([])
        elif tag in ("td", "th"):
            self._blocks[-1].append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._blocks[-1].append(data)


def _says(theirs: str | None, ours: str | None) -> Mismatch:
    said, due = (f'"{clipped(line, 200)}"' if line else "nothing" for line in (theirs, ours))
    return Mismatch(None, f"the page was changed: it says {said} where its ledger gives {due}")


def require_same(page: bytes, again: bytes) -> None:
    """To the byte, since a style or a script can change what a reader sees as well as the text can."""
    if page != again:
        pairs = zip_longest(_Text(page).lines, _Text(again).lines)
        if differing := next((pair for pair in pairs if pair[0] != pair[1]), None):
            raise _says(*differing)
        raise Mismatch(None, "the page was changed: its text is the ledger's, but its markup, style or script is not")


def compare_releases(page: bytes, again: bytes, release: str | None) -> Caveat:
    """Another release may word and lay out a page otherwise, but not give other figures in the same words.

    Anyone can claim another release for a page that they edited, so the outcome is never clean.
    """
    theirs, ours = _Text(page), _Text(again)
    worded_alike = _FIGURE.findall(ours.headline) or theirs.headline == ours.headline
    if not (worded_alike and _FIGURE.findall(theirs.headline)[:2] == _FIGURE.findall(ours.headline)[:2]):
        raise _says(theirs.headline, ours.headline)
    known, by_words = set(ours.lines), {_FIGURE.sub("#", line): line for line in ours.lines}
    others = [line for line in theirs.lines if line not in known]
    for line in others:
        if re.search(r"[^\W\d]", line) and (ours_has := by_words.get(_FIGURE.sub("#", line))):
            raise _says(line, ours_has)
    rest = f'the other {len(others)}, such as "{clipped(others[0], 120)}", and ' if others else ""
    return Caveat(
        OTHER_RELEASE,
        f"{f'Release {release}' if release else 'Another release'} made this page. Its headline's figures and "
        f"{len(theirs.lines) - len(others)} of its {len(theirs.lines)} lines of text are the ledger's; {rest}its style "
        "and script could not be compared.",
    )
