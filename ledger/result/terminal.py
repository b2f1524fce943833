"""Draw blocks as lines for a terminal. Whoever prints the lines spells out any control character in them."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import assert_never

from ledger.result import blocks as b
from ledger.text.escaping import clipped, line, lines

_BAR = 20
_WIDTH = 96
_ABREAST, _TABLE_WIDTH = 8, 120
"""A table with more cells in a row, or a wider one, is drawn in parts, one under the other."""
_LONGEST_LINE = 2000
_ASCII = str.maketrans("█░·━●“”’×", '#..=O""\'x')


def draw(blocks: Iterable[b.Block]) -> Iterator[str]:
    """Without the warnings, which go to stderr."""
    drawn = _all(blocks, top=True)
    unicode = (getattr(sys.stdout, "encoding", None) or "").lower().startswith("utf")
    return drawn if unicode else (text.translate(_ASCII) for text in drawn)


def warnings_in(blocks: Iterable[b.Block]) -> list[str]:
    """Each once."""
    found: list[str] = []
    for block in blocks:
        if isinstance(block, b.Bullets) and block.kind:
            found += map(_plain, block.items)
        elif isinstance(block, b.Headline | b.Section):
            found += warnings_in(block.body)
    return list(dict.fromkeys(found))


def _all(blocks: Iterable[b.Block], *, top: bool = False) -> Iterator[str]:
    """At the top, an empty line stands before and after each headline and section."""
    was_apart = False
    for block in blocks:
        is_apart = top and isinstance(block, b.Headline | b.Section | b.Fold)
        if drawn := list(_block(block)):
            yield from [""] * (is_apart or was_apart) + drawn
            was_apart = is_apart


def _indented(texts: Iterable[str]) -> Iterator[str]:
    return (f"  {text}".rstrip() for text in texts)


def _block(block: b.Block) -> Iterator[str]:
    match block:
        case b.Headline():
            yield from [block.answer] if block.answer else ()
            yield f"{block.figure} {block.words}".strip() + (f": {block.because}" if block.because else "")
            yield from _all(block.body)
        case b.Section():
            yield _plain(block.title) + (f" ({block.aside})" if block.aside else "")
            yield from _indented(_all(block.body))
        case b.Fold() if block.more:
            yield f"... and {block.label}: --json has them all."
        case b.Fold():
            yield from (block.label, *_indented(_all(block.body)))
        case b.Paragraph() | b.Note():
            yield _plain(block.text)
        case b.Bullets():
            yield from () if block.kind else map(_plain, block.items)
        case b.Fields():
            width = max((len(name) for name, _ in block.pairs), default=0) + 2
            yield from (text for name, value in block.pairs for text in _hanging(name.ljust(width), value))
        case b.Table():
            for part in _parts(block):
                heads = [*block.columns[:1], *block.columns[1:][part]]
                yield from _columns(heads, [(row.label, *row.cells[part]) for row in block.rows])
        case b.Bars():
            sides = ["A", "B"] if any(row.marks[1:] for row in block.rows) else [""]
            rows = [(row.label, *(_mark(mark, block.axis) for mark in row.marks), *row.cells) for row in block.rows]
            yield from _columns(["", *sides, *block.columns] if block.columns else [], rows)
        case b.Curve():
            yield ", ".join(f"{dot.reading} at {dot.label}" for dot in block.dots) + "."
        case b.Cards():
            width = max((len(card.unit) for card in block.cards if isinstance(card, b.Quote)), default=0)
            for card in block.cards:
                yield from _quote(card, width) if isinstance(card, b.Quote) else _block(card)
        case b.Verbatim() | b.Patch():
            yield from lines(block.text)
        case b.Diff():
            yield from (_from_the_change(text, block.lines) for text in block.lines)
        case b.Picture() | b.Roster():
            pass  # Only a page can show these.
        case _:
            assert_never(block)


def _plain(text: b.Text) -> str:
    return text if isinstance(text, str) else text.text if isinstance(text, b.Span) else "".join(map(_plain, text))


def _hanging(label: str, text: str) -> list[str]:
    """Every later line is indented, so that an agent's text cannot pass for ours."""
    wrapped = textwrap.wrap(" ".join(lines(text)).strip(), max(40, _WIDTH - len(label))) or [""]
    return [label + wrapped[0], *(" " * len(label) + more for more in wrapped[1:])]


def _is_strong(text: b.Text) -> bool:
    only = text[0] if isinstance(text, tuple) and len(text) == 1 else text
    return isinstance(only, b.Span) and only.style == "strong"


def _parts(table: b.Table) -> Iterator[slice]:
    """Which cells of each row stand abreast."""
    rows = [table.columns, *((row.label, *row.cells) for row in table.rows)]
    widths = [max(len(line(_plain(cell))) for cell in column) + 2 for column in zip_longest(*rows, fillvalue="")]
    start = 0
    for at in range(1, len(widths) - 1):
        is_wide = bool(table.columns) and widths[0] + sum(widths[start + 1 : at + 2]) > max(_TABLE_WIDTH, 2 * widths[0])
        if at - start == _ABREAST or is_wide:
            yield slice(start, start := at)
    yield slice(start, None)


def _columns(heads: Sequence[b.Text], rows: Sequence[Sequence[b.Text]]) -> Iterator[str]:
    """Each column is as wide as its widest cell. One that has a strong figure is set to the right."""
    padded = []
    for column in zip(*([heads, *rows] if heads else rows), strict=True):
        texts = [line(_plain(cell)) for cell in column]
        pad = str.rjust if any(map(_is_strong, column)) else str.ljust
        width = max(map(len, texts))
        padded.append([pad(text, width) for text in texts])
    return ("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _mark(mark: b.AxisMark, axis: b.Axis) -> str:
    """A share is a bar, empty only for none and full only for all. Any other value is a dot within its band."""
    if (axis.low, axis.high) == (0, 1):
        share = mark.value or 0
        filled = min(max(round(share * _BAR), share > 0), _BAR - (share < 1))
        return "█" * filled + "░" * (_BAR - filled)
    low, high, dot = (
        None if value is None else round(axis.place(value) * (_BAR - 1))
        for value in (*(mark.band or (None, None)), mark.value)
    )
    band = range(0) if low is None or high is None else range(low, high + 1)
    return "".join("●" if at == dot else "━" if at in band else "·" for at in range(_BAR))


def _quote(quote: b.Quote, width: int) -> Iterator[str]:
    if quote.turn:
        yield quote.unit + (f" ({quote.about})" if quote.about else "") + f": {quote.turn.text}"
    for label, text in quote.said:
        yield from _hanging(f"  {_plain(label)}: " if quote.turn else quote.unit.ljust(width + 2), f'"{text}"')


def _shared_start(first: str, second: str) -> int:
    unlike = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(unlike, min(len(first), len(second)))


def _from_the_change(text: str, diff: Sequence[str]) -> str:
    """A pitch is often one long line, which is shown from just before its first change."""
    if len(text) > _LONGEST_LINE and text[0] in "+-":
        others = (other[1:] for other in diff if other[:1] in ("+", "-") and other[0] != text[0])
        same = max((_shared_start(text[1:], other) for other in others), default=0)
        text = text if same < 200 else f"{text[0]}...{text[same - 100 :]}"
    return clipped(text.expandtabs(4), _LONGEST_LINE)
