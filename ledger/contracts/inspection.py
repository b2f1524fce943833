"""Look over new inputs for what is too large, and for what is valid but more likely a slip than meant.

What is too large is refused, and a likely slip is only a warning. Replay asks neither: older runs had no such limits.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ledger.contracts import limits
from ledger.contracts.definitions.brief import split
from ledger.contracts.definitions.units import is_json, lineage
from ledger.contracts.recorded import Card, Step, scope_of
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.text import js
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import clipped

_MOST_OF_A_KIND = 5
SWARM_NAMES = r"(?:card|context|vary|item)\.[a-z][\w-]{0,31}|answer\.path|run\.id|unit\.id|disclosure"


def _few(warnings: Iterable[str]) -> list[str]:
    return list(islice(warnings, _MOST_OF_A_KIND))


def repeated_keys(source: Source, advice: str = "Only the last counts; keep one.") -> list[str]:
    """Warn of a key that comes twice in one object. The file must be valid JSON."""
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
    """Warn of a placeholder that lacks a brace, and so is sent as typed. `names` is a pattern of the known names."""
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
        from ledger.contracts.tables.units import table_slips  # Most runs need no CSV reader.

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


_SHORT_VALUE = 200
"""What an id, a path or a factor's value is counted as."""


def require_few_placeholders(template: Source) -> None:
    if text_of(template.data).count("{{") > limits.MOST_PLACEHOLDERS:
        raise InputError(
            f"{template.label} has more than {limits.MOST_PLACEHOLDERS} placeholders: {template.path}. "
            "Check that it is the right file, and put long text in a context."
        )


def require_few_lines(source: Source, most: int) -> None:
    if max(source.data.count(b"\n"), source.data.count(b"\r")) > most:
        raise InputError(f"{source.label} has more than {most} lines: {source.path}. Give a shorter file.")


def require_small_briefs(
    template: Source, contexts: Mapping[str, bytes], cards: Sequence[Card], items: Sequence[Card] = ()
) -> None:
    """Refuse a brief that would be too large. Its size is added up with each card field at its longest."""

    def size(name: str) -> int:
        group, _, key = name.partition(".")
        if rows := {"card": cards, "item": items}.get(group):
            return max(len(encode(js.as_text(value))) for value in _values(rows, key))
        return len(contexts[key]) if group == "context" else _SHORT_VALUE

    uses = Counter(split(text_of(template.data))[1::2])
    added = {name: times * size(name) for name, times in uses.items()}
    if (total := len(template.data) + sum(added.values())) > limits.BRIEF_BYTES:
        most = max(added, key=added.__getitem__)
        raise InputError(
            f"A brief would have {-(-total >> 20)} MiB, and the limit is {limits.BRIEF_BYTES >> 20} MiB. "
            f"In {template.path}, {{{{{most}}}}} stands {uses[most]} time(s) and makes most of it; "
            "use it once, or shorten what it stands for."
        )


def _values(cards: Sequence[Card], field: str) -> Iterable[object]:
    """A field's distinct values, which are few even in a large panel."""
    return {tuple(value) if isinstance(value := card.get(field, ""), list) else value for card in cards}


def repeat_problems(place: str, names: Iterable[str]) -> list[str]:
    """For a chain's or a review's prompt, whose placeholders stand for long texts that are not yet written."""
    return [
        f"{place} repeats {name} {times} times, and the limit is {limits.MOST_REPEATS}. Use it once."
        for name, times in Counter(names).items()
        if times > limits.MOST_REPEATS
    ]


def require_few_repeats(chain_file: Source, steps: Sequence[Step]) -> None:
    for number, step in enumerate(steps, 1):
        place = f"In {chain_file.path}, the prompt of step {number}"
        if problems := repeat_problems(place, re.findall(r"\$(?:INPUT|ORIGINAL)", step.prompt)):
            raise InputError(*problems)
