"""The blocks of a layout. They hold plain text and numbers, and know nothing of runs or of how they are drawn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from ledger.text.figures import level

Style = Literal["strong", "small", "code", "mark", "arrow", "side", "badge", "yes", "good", "bad", "open"]
"""A side is the letter of a compared run. The last four are badges with a tone."""
Colour = Literal["", "A", "B", "outdone"]
Behind = tuple[tuple[str, tuple[str, ...]], ...]
"""Names the answers behind a figure, to which a click on a page leads. `behind` makes one."""


def behind(where: Mapping[str, str | Sequence[str]] | None = None) -> Behind:
    """The counted answers that have, for each name, that value or one of those. With no value, any will do.

    A name is one that `groupBy` takes, with the labels of its groups: `segment`, `answer.buys` with "true" or "false".
    Or it is `vary.NAME` in a study, `run` with "A" or "B" in a comparison, or in a jury `item.id`, `juror`
    or `verdict.NAME`.
    """
    return tuple((name, (one,) if isinstance(one, str) else tuple(one)) for name, one in (where or {}).items())


class Span(Struct, frozen=True):
    """Words within a line that a page sets apart."""

    text: str
    style: Style | None = None
    link: str = ""
    """The id of a section or a fold."""
    behind: Behind | None = None


Text = str | Span | tuple[str | Span, ...]


def strong(text: str) -> Span:
    return Span(text, "strong")


def small(text: str) -> Span:
    return Span(text, "small")


def traced(text: Text, answers: Behind | None) -> Text:
    """A figure, such as a table's cell, that leads to its own answers."""
    parts = (Span(one) if isinstance(one, str) else one for one in (text if isinstance(text, tuple) else (text,)))
    return tuple(Span(one.text, one.style, behind=answers) for one in parts)


def moved(before: object, after: object) -> tuple[str | Span, ...]:
    """A figure of run A, and the same figure of run B."""
    return f"{before} ", Span("->", "arrow"), f" {after}"


class Paragraph(Struct, frozen=True):
    text: Text


class Note(Struct, frozen=True):
    """Small print, such as how to read the table above it."""

    text: Text


class Bullets(Struct, frozen=True):
    items: Sequence[Text]
    kind: Literal["", "caveats", "warnings", "cautions"] = ""
    """Warnings stand above a result, and cautions beside its figures. A command prints both on stderr."""


class Fields(Struct, frozen=True):
    """Names with their values, which may be long."""

    pairs: Sequence[tuple[str, str]]


class Verbatim(Struct, frozen=True):
    """A text with its own lines, such as a brief or what a gate printed."""

    text: str


class Picture(Struct, frozen=True):
    name: str
    data_url: str


class Diff(Struct, frozen=True):
    """A unified diff of one text."""

    lines: Sequence[str]


class Patch(Struct, frozen=True):
    """A diff of several files, as git prints it."""

    text: str


class AxisMark(Struct, frozen=True):
    """A value on an axis: a bar that reaches it, or with `band`, a dot within that band."""

    value: float | None
    band: tuple[float | None, float | None] | None = None
    colour: Colour = ""


class TableRow(Struct, frozen=True):
    label: Text
    cells: Sequence[Text]
    marks: Sequence[AxisMark] = ()
    """In `Bars`: one, or that of run A and that of run B."""
    behind: Behind | None = None
    """Where a click on the row leads, unless it is on a cell that is `traced`."""


class Table(Struct, frozen=True):
    columns: Sequence[Text]
    """The first is that of the rows' labels. There may be none."""
    rows: Sequence[TableRow]
    kind: Literal["grid", "prose"] = "grid"
    """The cells of a grid are figures. The others hold sentences."""


class Axis(Struct, frozen=True):
    low: float = 0
    high: float = 1
    labels: tuple[str, ...] = ()
    """Of its two ends."""

    def place(self, value: float) -> float:
        """From 0 to 1. Halving first keeps the widest span of doubles finite."""
        reach = self.high / 2 - self.low / 2
        return min(max((value / 2 - self.low / 2) / reach, 0), 1) if reach > 0 else 0.5


class Bars(Struct, frozen=True):
    """A table with each row's marks drawn between its label and its cells."""

    columns: Sequence[Text]
    """Of the cells."""
    rows: Sequence[TableRow]
    axis: Axis = Axis()


class Dot(Struct, frozen=True):
    x: float
    y: float
    band: tuple[float, float] | None
    label: str
    reading: str
    """`x` and `y` as they are written."""
    behind: Behind | None = None


class Curve(Struct, frozen=True):
    title: str
    dots: Sequence[Dot]
    """By rising x."""
    axis: Axis
    rules: Sequence[tuple[float, str]]
    """The heights at which a line is drawn across, each with its label."""


class Quote(Struct, frozen=True):
    """What one unit said."""

    unit: str
    said: Sequence[tuple[Text, str]]
    """Each text after its label, which is empty for a single one."""
    origin: str
    """Such as "simulated". It stands on every quote, so that none can be cut out and pass for a person's."""
    about: str = ""
    turn: Span | None = None
    """How its answer changed."""


class Cards(Struct, frozen=True):
    """Side by side, where there is room."""

    cards: "Sequence[Quote | Section]"


class RosterLine(Struct, frozen=True):
    unit: str
    side: str
    card: Sequence[tuple[str, str]]
    answer: Sequence[tuple[str, str]]
    state: str
    reason: str | None


class Subset(Struct, frozen=True):
    """Some lines of a roster."""

    label: str
    lines: int
    """A bit for each line, the lowest for the first."""
    about: Sequence[tuple[str, str]] = ()
    """What to read above them, such as the item that they judge."""


class Filter(Struct, frozen=True):
    name: str
    options: Sequence[Subset]


class Trace(Struct, frozen=True):
    """Where a click on a figure leads."""

    figure: Behind
    conditions: Sequence[int]
    """Their places among the roster's."""
    count: int
    """Of all the answers behind the figure, of which the roster may hold only some."""


class Roster(Struct, frozen=True):
    """Units with their cards and answers, to be searched and filtered."""

    filters: Sequence[Filter]
    lines: Sequence[RosterLine]
    origin: str
    total: int
    """With the units that are not listed."""
    conditions: Sequence[Subset]
    traces: Sequence[Trace]


class Headline(Struct, frozen=True):
    """The answer that a result opens with: a figure and the words that go on from it, or one of the two alone."""

    figure: str
    words: str
    body: "Sequence[Block]" = ()
    because: str = ""
    """The figures behind a verdict."""
    answer: str = ""
    """A sentence that stands first, where the figure and the words do not answer the title. It is not among the
    figures that `verify` holds another release's headline to."""
    behind: Behind | None = None


class Section(Struct, frozen=True):
    title: Text
    body: "Sequence[Block]"
    aside: str = ""
    """A remark beside the title."""
    kind: str = ""
    id: str = ""
    """Both name it for a page's style and links."""


class Fold(Struct, frozen=True):
    """What a page opens on a click. A terminal prints it, unless it is `more` of a list that is long already."""

    label: str
    body: "Sequence[Block]"
    open: bool = False
    more: bool = False
    id: str = ""


Block = (
    Headline
    | Section
    | Fold
    | Paragraph
    | Note
    | Bullets
    | Fields
    | Table
    | Bars
    | Curve
    | Cards
    | Verbatim
    | Diff
    | Patch
    | Picture
    | Roster
)


def figures_in(part: object) -> Iterator[Behind]:
    """What is behind each figure of some blocks, from the top of the page down."""
    if isinstance(part, Struct):
        if (answers := getattr(part, "behind", None)) is not None:
            yield answers
        part = [getattr(part, name) for name in part.__struct_fields__ if name != "behind"]
    if isinstance(part, list | tuple):
        for one in part:
            yield from figures_in(one)


def notes(*texts: str | None) -> list[Block]:
    """One note of all the texts that are given, or nothing."""
    return [Note(" ".join(given))] if (given := [text for text in texts if text]) else []


def axis_of(values: Iterable[float | None], *, share: bool) -> Axis:
    """From 0% to 100% for shares, and else just wide enough for the values."""
    known = [value for value in values if value is not None]
    low, high = (0, 1) if share or not known else (min(known), max(known))
    return Axis(low, high, (level(low, share), level(high, share)))
