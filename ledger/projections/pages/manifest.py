"""What a report was made from, in a comment after its last tag, so that `verify` can make it again.

Whoever edits the page can edit this too. So it holds no free text: nothing in it reaches a reader but ids and figures.
"""

import re
from collections import Counter
from html.parser import HTMLParser
from itertools import zip_longest
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ledger.core.caveats import OTHER_RELEASE, Caveat
from ledger.errors import Mismatch
from ledger.events import RUN_ID
from ledger.projections.views import Basis
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped, first_few

OPENS = b"<!-- swarm-ledger made this page from: "
_LINE = re.compile(re.escape(OPENS) + rb"([^<>]*) -->\n?")
_PRINTED_CHECK = re.compile(rf"swarm replay ({RUN_ID}) --head ([0-9a-f]{{64}})</pre>".encode())


class Manifest(Struct, frozen=True):
    release: Annotated[str, Meta(pattern=r"\A[0-9A-Za-z.+!-]{1,40}\Z")]
    shown: Annotated[tuple[Basis, ...], Meta(min_length=1, max_length=2)]


def manifest_line(manifest: Manifest) -> bytes:
    text = msgspec.json.encode(manifest).replace(b"<", b"\\u003c").replace(b">", b"\\u003e")
    return b"\n" + OPENS + text + b" -->\n"


def read_manifest(line: bytes) -> Manifest | None:
    try:
        return msgspec.json.decode(found[1], type=Manifest) if (found := _LINE.fullmatch(line)) else None
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None


def printed_heads(page: bytes) -> dict[str, str]:
    """By run. A page from before manifests names them only in the command that it prints."""
    return {run.decode(): head.decode() for run, head in _PRINTED_CHECK.findall(page)[:2]}


# Hold a report to the page that its ledger gives.


_INLINE = frozenset({"a", "b", "code", "del", "em", "i", "ins", "mark", "small", "span", "strong", "td", "th"})
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_NAME = re.compile(rf"\b(?:{RUN_ID}|[0-9a-f]{{64}})\b")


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


def _figures(line: str) -> list[str]:
    return _FIGURE.findall(_NAME.sub("", line))


def compare_releases(page: bytes, again: bytes, release: str | None) -> Caveat:
    """Another release may word and lay out a page otherwise, but it may give no figure that we do not.

    Anyone can claim another release for a page that they edited, so the outcome is never clean.
    """
    theirs, ours = _Text(page), _Text(again)
    worded_alike = _FIGURE.findall(ours.headline) or theirs.headline == ours.headline
    if not (worded_alike and _FIGURE.findall(theirs.headline)[:2] == _FIGURE.findall(ours.headline)[:2]):
        raise _says(theirs.headline, ours.headline)
    others, unmatched = Counter(theirs.lines) - Counter(ours.lines), Counter(ours.lines) - Counter(theirs.lines)
    by_words = {_FIGURE.sub("#", line): line for line in unmatched}
    spare = Counter(figure for line in unmatched.elements() for figure in _figures(line))
    for line in others.elements():
        if ours_has := by_words.get(_FIGURE.sub("#", line)):
            raise _says(line, ours_has)
        spare.subtract(figures := _figures(line))
        if strange := next((figure for figure in figures if spare[figure] < 0), None):
            raise Mismatch(
                None, f'the page was changed: its ledger does not give the {strange} in "{clipped(line, 200)}"'
            )
    quoted = first_few([f'"{clipped(line, 120)}"' for line in others], 8)
    rest = f" The words of the other {others.total()} could not be checked: {quoted}." if others else ""
    return Caveat(
        OTHER_RELEASE,
        f"{f'Release {release}' if release else 'Another release'} made this page. Its figures and "
        f"{len(theirs.lines) - others.total()} of its {len(theirs.lines)} lines of text are the ledger's.{rest} Its "
        "style and script could not be compared, so go by the result that is stated here.",
    )
