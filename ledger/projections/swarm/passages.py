"""For a page: each passage that units quoted, marked in the text that it comes from."""

import re
from collections.abc import Iterator, Sequence

from ledger.core.swarm.quotations import column_of, quotable
from ledger.core.swarm.state import Swarm
from ledger.result.blocks import Block, Cards, Fold, Note, Paragraph, Section, Span
from ledger.text.escaping import clipped, count, first_few
from ledger.text.passages import place_of

_AROUND, _IN_SIGHT, _MOST = 160, 12, 500


def _marked(text: str, start: int, end: int) -> Paragraph:
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
    before = "… " + re.sub(r"\A\S{0,30}\s", "", before) if start > _AROUND else before
    after = re.sub(r"\s\S{0,30}\Z", "", after) + " …" if end + _AROUND < len(text) else after
    return Paragraph((before, Span(text[start:end], "mark"), after))


def _quotations(runs: Sequence[Swarm]) -> Iterator[tuple[str, str, str, str]]:
    """Each with the name of its source, that text, and who gave it."""
    for at, run in enumerate(runs):
        side = f" of cell {run.cell.number}" if run.cell else f" in {'AB'[at]}" if runs[1:] else ""
        for id, answer in run.answers.items() if run.definition.answer.quoted else ():
            said, texts = answer.whole(), quotable(run, id)
            for name, source in run.definition.answer.quoted.items():
                title = f"Context: {source.removeprefix('context.')}"
                if not source.startswith("context."):
                    title = f"Item {clipped(str(run.cards[id]['item']), 60)}: {column_of(run, id, source)}"
                for passage in [given] if isinstance(given := said.get(name, []), str) else given:
                    yield title, texts[source], passage, f"{id}{side} ({name})"


def in_their_sources(runs: Sequence[Swarm]) -> Iterator[Section]:
    """A passage that several units quoted is shown once, and those that most quoted come first."""
    quoted: dict[tuple[str, str, str], list[str]] = {}
    for title, text, passage, who in _quotations(runs):
        if text and ((title, text, passage) in quoted or len(quoted) <= _MOST):
            quoted.setdefault((title, text, passage), []).append(who)
    places: dict[tuple[str, str, tuple[int, int]], list[str]] = {}
    for (title, text, passage), units in list(quoted.items())[:_MOST]:
        if place := place_of(passage, text):
            places.setdefault((title, text, place), []).extend(units)
    cards = [
        Section(title, [_marked(text, *place), Note(f"Quoted by {first_few(units, 6)}.")])
        for (title, text, place), units in sorted(places.items(), key=lambda one: -len(one[1]))
    ]
    body: list[Block] = [Cards(cards[:_IN_SIGHT])]
    if rest := cards[_IN_SIGHT:]:
        body.append(Fold(count(len(rest), "more passage"), [Cards(rest)], more=True))
    more = f" These are the first {_MOST}, and swarm export has them all." if len(quoted) > _MOST else ""
    body.append(Note(f"Each quotation was found in its source before its answer was counted.{more}"))
    if cards:
        yield Section("Quotations in their sources", body, id="quotations")
