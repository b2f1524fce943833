"""What is valid in an input, but is more likely a slip than meant. Each is only ever a warning."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ledger.contracts.chain import Step
from ledger.contracts.scopes import lineage
from ledger.contracts.shape import Source
from ledger.contracts.units import Card, is_json, scope_of
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.escaping import clipped

_MOST_OF_A_KIND = 5
SWARM_NAMES = r"(?:card|context|vary|item)\.[a-z][\w-]{0,31}|answer\.path|run\.id|unit\.id|disclosure"


def _few(warnings: Iterable[str]) -> list[str]:
    return list(islice(warnings, _MOST_OF_A_KIND))


def repeated_keys(source: Source, advice: str = "Only the last counts; keep one.") -> list[str]:
    """Of a file that is known to be JSON."""
    repeated: dict[str, None] = {}

    def note(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            repeated.update({key: None for key, times in Counter(key for key, _ in pairs).items() if times > 1})

    js.reader(note).decode(text_of(source.data))
    return _few(
        f'{source.label} has the key "{clipped(key, 60)}" twice in one object: {source.path}. {advice}'
        for key in repeated
    )


def broken_placeholders(template: Source, names: str = SWARM_NAMES) -> list[str]:
    """`names` is a pattern. One of them with a brace or three is sent as it was typed."""
    text = text_of(template.data)
    braced = rf"\{{\{{[^{{}}]*\}}\}}|\{{\{{? ?({names})(?![\w.-]) ?\}}?|(?<![\w.])({names}) ?\}}\}}"
    slips = (found for found in re.finditer(braced, text) if found.lastindex)
    return _few(
        f"{template.label} has {slip[0].strip()}, which is sent as typed: {template.path}, "
        f"line {text.count(chr(10), 0, slip.start()) + 1}. To have it filled in, write {{{{{slip[1] or slip[2]}}}}}."
        for slip in slips
        if slip[0].endswith("}") or slip[0].startswith("{{") or "." in slip[0]
    )


def chain_slips(source: Source, steps: Sequence[Step]) -> list[str]:
    misspelled = (
        f"The prompt of step {number} has {slip[0]}, which is sent as typed: {source.path}. "
        f"To have it filled in, write ${(slip[1] or slip[2]).upper()}."
        for number, step in enumerate(steps, 1)
        if (slip := re.search(r"\$?\{+(INPUT|ORIGINAL)\}+|\$([iI]nput|[oO]riginal)\b", step.prompt))
    )
    return [*repeated_keys(source), *_few(misspelled)]


def units_slips(source: Source, cards: Sequence[Card]) -> list[str]:
    if is_json(source, text := text_of(source.data)):
        of_the_file = repeated_keys(source)
    else:
        from ledger.contracts.units_table import table_slips  # Most runs need no CSV reader.

        of_the_file = _few(table_slips(source, text))
    return [*of_the_file, *_few(_joined_scopes(source, cards)), *_few(_repeated_scopes(source, cards))]


def _joined_scopes(source: Source, cards: Sequence[Card]) -> Iterator[str]:
    for card in cards:
        if path := next((path for path in scope_of(card) if re.search(r"[,;]|\.\w{1,4} +\S+[./]\w", path)), None):
            yield (
                f'Unit {card["id"]} has the scope "{path}", which is read as one path: {source.path}. '
                'If it is several, list them: in JSON as ["a", "b"], in a table as "a; b" with the quotes.'
            )


def _repeated_scopes(source: Source, cards: Sequence[Card]) -> Iterator[str]:
    for card in cards:
        paths = Counter(lineage(path)[0] for path in scope_of(card))
        if path := next((path for path, times in paths.items() if times > 1), None):
            yield (
                f'Unit {card["id"]} has the scope "{path}" twice: {source.path}. '
                "Nexus refuses a plan with such a task; keep one."
            )
