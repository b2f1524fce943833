"""A brief's template: text with `{{placeholders}}`, filled in one pass so that what comes in is never expanded."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from ledger.contracts.definitions.units import Card
from ledger.contracts.shape import MOST_UNKNOWN, NAME
from ledger.text import js
from ledger.text.escaping import suggest

_PLACEHOLDER = r"\{\{([^{}]*)\}\}"
FIXED = ("answer.path", "run.id", "unit.id", "disclosure")
_ADVICE = {
    "item": " It takes a column of the items that a jury is given with --items FILE.",
    "earlier": " It takes a field of the run that a follow-up names with --from RUN.",
    "ask": ' It takes a field that has an "ask" in the definition.',
}


def split(template: str) -> list[str]:
    """Text and placeholder names in turn: the names are at the odd indexes."""
    return [js.trim(part) if index % 2 else part for index, part in enumerate(re.split(_PLACEHOLDER, template))]


def fill(template: str, values: Mapping[str, str]) -> str:
    return "".join(values[part] if index % 2 else part for index, part in enumerate(split(template)))


def fill_known(text: str, values: Mapping[str, str]) -> str:
    """For a text that is no template: any other braces stay as they are."""
    return re.sub(_PLACEHOLDER, lambda found: values.get(js.trim(found[1]), found[0]), text) if values else text


def placeholders(template: str) -> dict[str, int]:
    """Each name, with the line where it first stands."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for found in re.finditer(_PLACEHOLDER, template):
        line, position = line + template.count("\n", position, found.start()), found.start()
        lines.setdefault(js.trim(found[1]), line)
    return lines


def unknown_placeholder(name: str, path: str, line: int, known: Collection[str]) -> str:
    shown = name if len(name) <= 80 else name[:77] + "..."
    return f"Unknown placeholder {{{{{shown}}}}} in the brief template. In {path}, line {line}. {suggest(name, known)}"


def template_problems(
    template: str,
    path: str,
    contexts: Collection[str] | None,
    cards: Sequence[Card],
    varied: Collection[str] = (),
    more: Collection[str] = (),
) -> list[str]:
    """Where a slip elsewhere hides the contexts (None) or the cards (none), their placeholders pass.

    `more` are the placeholders of the questions, of an earlier run and of the items.
    """
    return list(islice(_problems(template, path, contexts, cards, varied, more), MOST_UNKNOWN))


def _problems(
    template: str,
    path: str,
    contexts: Collection[str] | None,
    cards: Sequence[Card],
    varied: Collection[str],
    more: Collection[str],
) -> Iterator[str]:
    fields = dict.fromkeys(name for card in cards for name in card)
    known = [*FIXED, *more, *(f"context.{name}" for name in contexts or ()), *(f"card.{name}" for name in fields)]
    known += (f"vary.{name}" for name in varied)
    for name, line in placeholders(template).items():
        group, _, key = name.partition(".")
        if group == "card" and NAME.fits(key):
            if lacking := next((card for card in cards if key not in card), None):
                advice = "Give every unit that field." if key in fields else suggest(key, fields)
                yield (
                    f"Brief placeholder {{{{{name}}}}} is absent from unit {lacking['id']}. "
                    f"In {path}, line {line}. {advice}"
                )
        elif name not in known and not (group == "context" and contexts is None):
            declare = " A context is declared in the definition's brief.context." if group == "context" else ""
            vary = f" Its values come from: swarm run --vary {key[:80]}=A,B" if group == "vary" else ""
            yield unknown_placeholder(name, path, line, known) + declare + vary + _ADVICE.get(group, "")
