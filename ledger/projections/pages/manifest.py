"""What `verify` reads in a report: the manifest of what it was made from, and its text, to hold it to its ledger.

The manifest is a comment after the last tag. Whoever edits the page can edit that too, so nothing in it is repeated
unless the ledger bears it out.
"""

import re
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
from ledger.text.escaping import clipped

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


_INLINE = frozenset({"a", "b", "code", "del", "em", "i", "ins", "mark", "small", "span", "strong", "td", "th"})
_HEADLINE = re.compile(r'(?s)<section class="headline"[^>]*>(.*?)(?=<table|<ul|<details|</section>)')
_DECORATION = re.compile(r'(?s)<a class="badge.*?</a>|<p class="scale">.*?</p>')
_NUMBER = r"(?<![\w.])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?%?"
_FIGURE = re.compile(rf"{_NUMBER}(?: of {_NUMBER})?")
_BY_METHOD = re.compile(
    rf"95% interval|{_NUMBER} to {_NUMBER}|p [=<] {_NUMBER}|Measures tested: .*"
    r"|^(?:Its lead|It cannot be told|Where ).*"
    r"|^(?:Winner:|No clear winner\. The leader is) .*?(?=, where |, with a mean |\.$)|^.* leads:|ith model \S+"
)
"""Intervals, tests and the sentences that rest on them, which a better method may change; and the names of variants."""
_VERDICT = re.compile(
    r"Winner: .*|No clear winner\.|(?:No clear difference|B is (?:higher|lower)|Too few answers to compare)"
    r'(?: in "[^" ]+", but B is (?:higher|lower) in "[^" ]+")?'
)


class _Text(HTMLParser):
    """A page's text, a line for each paragraph or row."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self._blocks: list[list[str]] = [[]]
        self._hidden = False
        self.feed(page)
        self.lines = [line for block in self._blocks if (line := " ".join("".join(block).split()))]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")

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
        pairs = zip_longest(_Text(as_printed(page)).lines, _Text(as_printed(again)).lines)
        if differing := next((pair for pair in pairs if pair[0] != pair[1]), None):
            raise _says(*differing)
        raise Mismatch(None, "the page was changed: its text is the ledger's, but its markup, style or script is not")


def _headline(page: bytes) -> list[tuple[str, str]]:
    """Its counts and estimates in their order, each with its line. An outcome with no figure counts as one."""
    found = []
    for section in _HEADLINE.findall(as_printed(page)):
        for at, line in enumerate(_Text(_DECORATION.sub("", section)).lines):
            figures = _FIGURE.findall(_BY_METHOD.sub("", line))
            found += [(figure, line) for figure in figures or ([] if at or _VERDICT.fullmatch(line) else [line])]
    return found


def check_headline(page: bytes, again: bytes, release: str | None, *, of_items: bool) -> Caveat:
    """Of another release's page: its headline must open as ours does, and give only our figures, in our order.

    Anyone can claim another release for a page that they edited, so the outcome is never clean.
    """
    but = ""
    if of_items and release == "0.2.0":  # It took this over the items, and not over the jurors' answers.
        page, masked = re.subn(rb"the model alone says -?[\d.]*\d%?", b"", page)
        but = ", apart from that of the model alone" if masked else ""
    theirs, ours = _headline(page), _headline(again)
    if [figure for figure, _ in theirs[:1]] != [figure for figure, _ in ours[:1]]:
        raise _says(*(side[0][1] if side else None for side in (theirs, ours)))
    due = (figure for figure, _ in ours)
    for figure, line in theirs:
        if figure not in due:
            raise Mismatch(
                None, f'the page was changed: its ledger does not give the {figure} in "{clipped(line, 200)}"'
            )
    return Caveat(
        OTHER_RELEASE,
        f"{f'Release {release}' if release else 'Another release'} made this page. The counts and estimates of its "
        f"headline are the ledger's{but}. Its intervals, its verdict and the rest of the page could not be checked, so "
        "go by the result that is stated here.",
    )
