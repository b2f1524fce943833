"""Values as plain HTML, with no style sheet and no script, for a notebook. All that is given stays text."""

from collections.abc import Iterable, Sequence

from ledger.text.escaping import both_ends, lines

_MOST_ROWS = 50
_LONGEST_TEXT = 4000
_LEFT = ' style="text-align: left; vertical-align: top"'


class Html(str):
    """Made here, and so not escaped again."""


def _text(value: object) -> str:
    from html import escape  # Its table of entities is slow to load, and a terminal needs none of this.

    if isinstance(value, Html):
        return value
    spelled = "<br>".join(map(escape, lines(both_ends(str(value), _LONGEST_TEXT))))
    return spelled.replace("$", "<span>$</span>")  # Jupyter would set what stands between two as a formula.


def joined(parts: Iterable[Html]) -> Html:
    return Html("".join(parts))


def paragraph(text: str, *, strong: bool = False) -> Html:
    return Html(f"<p><strong>{_text(text)}</strong></p>" if strong else f"<p>{_text(text)}</p>")


def bullets(texts: Iterable[str]) -> Html:
    items = "".join(f"<li>{_text(text)}</li>" for text in texts)
    return Html(items and f"<ul>{items}</ul>")


def bar(done: float, total: float) -> Html:
    return Html(f'<progress value="{done:g}" max="{total or 1:g}"></progress>')


def folded(label: str, content: Html) -> Html:
    return Html(f"<details><summary>{_text(label)}</summary>{content}</details>")


def table(heads: Sequence[object], rows: Sequence[Iterable[object]]) -> Html:
    def row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}{_LEFT}>{_text(nested(cell))}</{tag}>' for cell in cells)}</tr>"

    top = f"<thead>{row('th', heads)}</thead>" if heads else ""
    body = "".join(row("td", cells) for cells in rows[:_MOST_ROWS])
    more = paragraph(f"and {len(rows) - _MOST_ROWS} more") if len(rows) > _MOST_ROWS else ""
    return Html(f"<table>{top}<tbody>{body}</tbody></table>{more}")


def nested(value: object) -> Html:
    """Any JSON value. A list of objects becomes one table."""
    if isinstance(value, dict):
        return table((), list(value.items()))
    if not isinstance(value, list | tuple):
        return Html("" if value is None else _text(value))
    if value and all(isinstance(item, dict) for item in value):
        names = list(dict.fromkeys(name for item in value[:_MOST_ROWS] for name in item))
        return table(names, [map(item.get, names) for item in value])
    return table((), [(item,) for item in value])
