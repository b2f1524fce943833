"""Refuse new inputs that would grow far past their own size. Replay never asks: older ledgers had no such limits."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ledger.contracts import limits
from ledger.contracts.chain import Step
from ledger.contracts.shape import Source
from ledger.contracts.template import split
from ledger.contracts.units import Card
from ledger.errors import InputError
from ledger.text import js
from ledger.text.encoding import encode, text_of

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
    """By arithmetic, with each card field at its longest: no brief is built."""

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
    """Each once, since the cards of a large panel repeat a few."""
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
