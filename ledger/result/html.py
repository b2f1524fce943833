"""Draw blocks as HTML, for the report and for notebooks.

Every element is made by `tag`, which escapes all that it did not make itself. A notebook has no style sheet, so the
pictures are SVG that needs none; their shapes also print, where backgrounds do not.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any, assert_never

from ledger.result import blocks as b
from ledger.result.diffs import Pieces, file_changes, marked
from ledger.text.escaping import both_ends, count, line

_EMPTY = frozenset({"img", "input", "meta"})
_ENDS_A_LINE = frozenset({"p", "tr", "li", "ul", "h1", "h2", "h3", "section", "details", "meta", "div", "figure"})
_LONGEST_TEXT = 100_000
_FILTERS_IN_SIGHT = 8
_LINES_IN_SIGHT = 25
_MOST_FIELDS = 50
_IN_A_NOTEBOOK = {
    "$": "<span>$</span>",  # Jupyter would set what stands between two of them as a formula.
    **{f'<p class="{name}">': '<p style="font-size: 1.5em; font-weight: bold">' for name in ("figure", "outcome")},
}


class Html(str):
    """Made here, and so not escaped again."""


Content = str | None | Iterable["Content"]


def _escaped(content: Content) -> str:
    """Controls are spelled out, so that none can hide or reverse the text around it."""
    if isinstance(content, Html):
        return content
    if not isinstance(content, str):
        return "".join(map(_escaped, content or ()))
    if not content.isprintable():
        parts = filter(None, re.split(r"\r(?=\n)|([\n\t])", content))
        content = "".join(part if part in "\n\t" else line(part) for part in parts)
    return escape(content)


def tag(element: str, /, *content: Content, **attributes: object) -> Html:
    """`name.one.two` has those classes. An attribute that is None or False is left out, and `_` stands for `-`."""
    name, *classes = filter(None, element.split("."))
    given = ({"class": " ".join(classes)} if classes else {}) | attributes
    written = "".join(
        f" {key.replace('_', '-')}" + ("" if value is True else f'="{_escaped(str(value))}"')
        for key, value in given.items()
        if value is not None and value is not False
    )
    rest = "" if name in _EMPTY else f"{_escaped(content)}</{name}>"
    return Html(f"<{name}{written}>{rest}" + "\n" * (name in _ENDS_A_LINE))


def draw(blocks: Iterable[b.Block], *, top: bool = True) -> Html:
    return Html(_escaped(_block(block, top) for block in blocks))


def _within(blocks: Iterable[b.Block]) -> Html:
    return draw(blocks, top=False)


def _block(block: b.Block, top: bool) -> Content:
    match block:
        case b.Headline():
            words = block.words and (" ", tag("span", block.words))
            said = ("p.figure", block.figure, words) if block.figure else ("p.outcome", block.words)
            first = tag(*said, data_behind=_key(block.behind))
            figures = tag("section.headline", first, block.because and tag("p", block.because), _within(block.body))
            return block.answer and tag("p.answer", block.answer), figures
        case b.Section():
            return _section("section" if top else "div", block, "h2" if top else "h3")
        case b.Fold():
            body = tag("div", _within(block.body), id=block.id or None)
            return tag("details", tag("summary", block.label), body, open=block.open)
        case b.Paragraph():
            return tag("p", _text(block.text))
        case b.Note():
            return tag("p.note", _text(block.text))
        case b.Bullets():
            return _bullets(block)
        case b.Fields():
            return _fields(block.pairs, "p.field")
        case b.Table():
            heads = tag("thead", tag("tr", (tag("th", _text(name)) for name in block.columns)))
            rows = tag("tbody", (_row(row, None) for row in block.rows))
            return tag("div.wide", tag(f"table.{block.kind}", heads if block.columns else None, rows))
        case b.Bars():
            return _bars(block)
        case b.Curve():
            return _curve(block)
        case b.Cards():
            cards = (_quote(one) if isinstance(one, b.Quote) else _section("article", one, "h3") for one in block.cards)
            return tag("div.cards", cards)
        case b.Verbatim():
            return tag("pre", _clipped(block.text) or "(nothing)", dir="auto")
        case b.Diff():
            return tag("div.diff", (tag(f"p.{kind}", _pieces(pieces)) for kind, pieces in marked(block.lines)))
        case b.Patch():
            return _patch(block.text)
        case b.Picture():
            return tag("img", src=block.data_url, alt=block.name)
        case b.Roster():
            return _roster(block)
        case _:
            assert_never(block)


def _text(text: b.Text) -> Content:
    if not isinstance(text, b.Span):
        return text if isinstance(text, str) else [_text(part) for part in text]
    if text.style == "arrow":
        return "→"
    plain = {None: "span", "strong": "b", "small": "small", "code": "code", "mark": "mark", "badge": "i.badge"}
    element = plain.get(text.style) or (f"i.side.{text.text}" if text.style == "side" else f"i.badge.{text.style}")
    drawn = tag(element, text.text, data_behind=_key(text.behind))
    return tag("a", drawn, href=f"#{text.link}") if text.link else drawn


def _key(answers: b.Behind | None) -> str | None:
    """By which the page's script finds the answers behind a figure. Where no script runs, nothing looks like a link."""
    return None if answers is None else hashlib.sha256(ascii(answers).encode()).hexdigest()[:12]


def _section(element: str, block: b.Section, heading: str) -> Html:
    title = block.title and tag(heading, _text(block.title), block.aside and (" ", tag("small", block.aside)))
    return tag(f"{element}.{block.kind}", title or None, _within(block.body), id=block.id or None)


def _bullets(block: b.Bullets) -> Content:
    items = [tag("li", _text(item)) for item in dict.fromkeys(block.items)]
    if block.kind == "warnings" and items[2:]:  # Or they would push the charts off a phone's first screen.
        return tag("details.warnings", tag("summary", f"{len(items)} warnings"), tag("ul", items))
    return tag(f"ul.{block.kind}", items) if items else None


def _fields(pairs: Iterable[tuple[str, str]], element: str) -> Content:
    return [tag(element, tag("b", name), " ", tag("span", value)) for name, value in pairs]


def _quote(quote: b.Quote) -> Html:
    title = tag("h3", quote.unit, " ", _text(quote.turn)) if quote.turn else None
    said = []
    for label, text in quote.said:
        start = (_text(label), " " if isinstance(label, b.Span) else ": ") if label else None
        said.append(tag("blockquote", start, text, dir="auto"))
    unit = None if quote.turn else (tag("b", quote.unit), " ")
    return tag("figure", title, said, tag("figcaption", tag("i.badge", quote.origin), " ", unit, quote.about))


def _clipped(long: str) -> str:
    """Mostly its end is kept, which is where a test run or a traceback says what failed."""
    more, start = len(long) - _LONGEST_TEXT, _LONGEST_TEXT // 4
    if more <= 0:
        return long.rstrip()
    return f"{long[:start]}\n[{more} more characters are in the ledger]\n{long[start + more :].rstrip()}"


def _row(row: b.TableRow, plot: Content) -> Html:
    label, cells = tag("th", _text(row.label), scope="row", dir="auto"), (tag("td", _text(c)) for c in row.cells)
    return tag("tr", label, plot, cells, data_behind=_key(row.behind))


def _bars(block: b.Bars) -> Html:
    ends = [tag("span", label) for label in block.axis.labels]
    ends[1:1] = [tag("span.to", " to ")] if ends else []
    if not ends and any(row.marks[1:] for row in block.rows):
        ends = [tag("i.side.A", "A"), tag("i.side.B", "B")]
    names = (name.capitalize() if isinstance(name, str) else _text(name) for name in block.columns)
    heads = tag("thead", tag("tr", tag("td"), tag("th.plot", ends), (tag("th", name) for name in names)))
    rows = (_row(row, tag("td.plot", (_mark(mark, block.axis) for mark in row.marks))) for row in block.rows)
    return tag("table.chart", heads if block.columns else None, tag("tbody", rows))


def _mark(mark: b.AxisMark, axis: b.Axis) -> Html:
    def at(value: float) -> str:
        return f"{axis.place(value):.1%}"

    def across(name: str, start: str, end: str, width: int) -> Html:
        return tag(f"line.{name}", x1=start, x2=end, y1="50%", y2="50%", stroke_width=width, opacity=0.3)

    if mark.band is None:
        track = tag("rect.track", width="100%", height="100%", rx=3, opacity=0.1)
        shapes = [track, tag("rect", width=at(mark.value or 0), height="100%", rx=3)]
    else:
        shapes = [across("axis", "0", "100%", 2)]
        if axis.low < 0 < axis.high:
            shapes.append(tag("line.zero", x1=at(0), x2=at(0), y1="-20%", y2="120%"))
        if mark.value is not None:
            low, high = (mark.value if end is None else end for end in mark.band)
            shapes += [across("reach", at(low), at(high), 11), tag("circle", cx=at(mark.value), cy="50%", r=5.5)]
    stroke = "currentColor" if mark.band else None
    size = {"width": 160, "height": 16 if mark.band else 12, "display": "block", "overflow": "visible"}
    return tag(f"svg.{mark.colour}", shapes, **size, fill="currentColor", stroke=stroke, aria_hidden="true")


def _curve(block: b.Curve) -> Html:
    """A dot goes without its labels where they would overlap the last ones."""
    left, right, top, bottom, label_room = 92, 525, 32, 200, 68
    along = b.Axis(block.dots[0].x, block.dots[-1].x)

    def height(value: float) -> float:
        return round(bottom - block.axis.place(value) * (bottom - top), 1)

    shapes: list[Content] = []
    for value, label in block.rules:
        shapes.append(tag("line.axis", x1=left, x2=right, y1=(y := height(value)), y2=y, stroke="currentColor"))
        shapes.append(tag("text", label, x=left - 26, y=y + 4, text_anchor="end"))
    placed = [(round(left + along.place(dot.x) * (right - left), 1), dot) for dot in block.dots]
    lower, upper = ([f"{x},{height(dot.band[end])}" for x, dot in placed if dot.band] for end in (0, 1))
    shapes.append(tag("polygon", points=" ".join(upper + lower[::-1]), opacity=0.2))
    through = " ".join(f"{x},{height(dot.y)}" for x, dot in placed)
    shapes.append(tag("polyline", points=through, fill="none", stroke="currentColor", stroke_width=2))
    labelled_at = 0.0
    for x, dot in placed:
        drawn = [tag("circle", cx=x, cy=(y := height(dot.y)), r=5)]
        if x - labelled_at >= label_room:
            labelled_at = x
            drawn.append(tag("text", dot.label, x=x, y=228, text_anchor="middle"))
            drawn.append(tag("text.reading", dot.reading, x=x, y=y - 11, text_anchor="middle"))
        shapes.append(tag("g", drawn, data_behind=_key(dot.behind)))
    described = f"{block.title}, with its 95% band"
    return tag(
        "svg.curve", shapes, viewBox="0 0 560 236", width=560, fill="currentColor", role="group", aria_label=described
    )


def _pieces(pieces: Pieces) -> Content:
    return [tag("mark", text) if changed else text for text, changed in pieces]


def _patch(text: str) -> Iterator[Html]:
    files = file_changes(text)
    for file in files:
        shown = [tag(f"p.{one.kind}", _pieces(one.pieces), data_line=one.number or "") for one in file.lines]
        if file.left_out:
            shown.append(tag("p.hunk", f"[{file.left_out} more characters of this file are in the ledger]"))
        summary = tag("summary", tag("code", file.name), f" +{file.added} −{file.removed}")
        is_open = not file.left_out and len(files) <= 20
        yield tag("details.changed", summary, tag("div.diff.numbered", shown), open=is_open)


def _roster(block: b.Roster) -> Iterator[Html]:
    """The page's script filters by numbers that have a bit for each row, and searches the rows' spans."""
    search = tag("input", type="search", autocomplete="off", placeholder="Any word of a card or an answer")
    selects = []
    for one in block.filters:
        options = [tag("option", option.label, value=f"{option.lines:x}") for option in one.options]
        select = tag("select", tag("option", "any", value=""), options, name=one.name, autocomplete="off")
        selects.append(tag("label", one.name, " ", select))
    if rest := selects[_FILTERS_IN_SIGHT:]:
        more = tag("details", tag("summary", count(len(rest), "more filter")), tag("div.filters", rest))
        selects[_FILTERS_IN_SIGHT:] = [more]
    yield tag("div.filters", tag("label.search", "Search ", search), selects)
    conditions = (
        tag("div", _fields(one.about, "p.field"), data_label=one.label, data_lines=f"{one.lines:x}", hidden=True)
        for one in block.conditions
    )
    traces = " ".join(",".join(map(str, (_key(one.figure), one.count, *one.conditions))) for one in block.traces)
    yield tag("p.note", role="status")
    yield tag("div.behind", conditions, data_traces=traces, data_total=block.total)
    rows = []
    for number, each in enumerate(block.lines):
        unit = tag("th", tag("span", each.unit), each.side and (" ", _text(b.Span(each.side, "side"))))
        why = each.reason and tag("p", tag("i.badge.open", each.state), " ", tag("span", each.reason))
        cells = unit, tag("td", _fields(each.card, "p")), tag("td", _fields(each.answer, "p"), why)
        later = "tr.later" if number >= _LINES_IN_SIGHT else "tr"
        rows.append(tag(later, cells, data_left_out=each.state != "valid"))
    heads = (tag("th", name) for name in ("Unit", "Card", f"Answer ({block.origin})"))
    yield tag("table.units", tag("thead", tag("tr", heads)), tag("tbody", rows))
    yield tag("button.all", "Show all", type="button", hidden=True)


def _nested(value: object) -> Content:
    """Any JSON value as tables. A list of objects becomes one table."""
    if not isinstance(value, dict | list | tuple):
        text = "" if value is None else both_ends(str(value), 4000)
        return tag("pre", text) if "\n" in text else text
    names: list[str] = []
    rows: Sequence[Iterable[object]] = list(value.items()) if isinstance(value, dict) else [(one,) for one in value]
    if not isinstance(value, dict) and value and all(isinstance(one, dict) for one in value):
        names = list(dict.fromkeys(name for one in value[:_MOST_FIELDS] for name in one))
        rows = [map(one.get, names) for one in value]
    left = "text-align: left; vertical-align: top"
    heads = tag("thead", tag("tr", (tag("th", name, style=left) for name in names))) if names else None
    body = (tag("tr", (tag("td", _nested(cell), style=left) for cell in row)) for row in rows[:_MOST_FIELDS])
    more = len(rows) - _MOST_FIELDS
    return tag("table", heads, tag("tbody", body)), tag("p", f"and {more} more") if more > 0 else None


def in_notebook(blocks: Sequence[b.Block], fields: dict[str, Any] | None = None) -> str:
    """With a result's `fields` folded away below its blocks, or listed under its disclosure where it has none."""
    fields = {name: value for name, value in (fields or {}).items() if name != "schemaVersion"}
    if blocks:
        shown: Content = draw(blocks), tag("details", tag("summary", "All fields"), _nested(fields)) if fields else None
    else:
        told = [tag("p", fields.pop(name)) for name in ("disclosure", "provenance") if fields.get(name)]
        cautions = [*(caveat["message"] for caveat in fields.pop("caveats", ())), *fields.pop("warnings", ())]
        shown = told, _bullets(b.Bullets(cautions)), _nested(fields)
    return re.sub(
        r"(?s)<svg.*?</svg>|<[^>]*>|\$", lambda found: _IN_A_NOTEBOOK.get(found[0], found[0]), _escaped(shown)
    )
