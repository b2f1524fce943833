"""The texts from which a unit's quotations must come, each as its brief showed it."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from ledger.blobs import ERASED, is_erased
from ledger.contracts.definitions.brief import fill_known, looks_like_image
from ledger.contracts.questions.answer import Contract
from ledger.contracts.shape import Source
from ledger.contracts.tables.selection import EMPTY
from ledger.core.swarm.state import Swarm
from ledger.text import js
from ledger.text.encoding import decode
from ledger.text.escaping import suggest


@lru_cache(maxsize=32)
def _context(data: bytes, varied: tuple[tuple[str, str], ...]) -> str:
    return "" if is_erased(data) else fill_known(decode(data), dict(varied))


def column_of(run: Swarm, unit: str, source: str) -> str:
    """The item's column that `item.NAME` or a place in the unit's pair stands for."""
    group, _, name = source.partition(".")
    return str(run.cards[unit][name]) if group == "pair" else name


def quotable(run: Swarm, unit: str) -> dict[str, str]:
    """By the `of` of each field that has one. Nothing stands in an erased text, or in an empty cell."""
    texts = {}
    for source in run.definition.answer.quoted.values():
        if source.startswith("context."):
            texts[source] = _context(run.blob(run.contexts[source.removeprefix("context.")]), (*run.varied.items(),))
        else:
            text = js.as_text(run.item(str(run.cards[unit]["item"]))[column_of(run, unit, source)])
            texts[source] = "" if text in (EMPTY, ERASED) else text
    return texts


def source_problems(
    contract: Contract, shown: Collection[str], contexts: Mapping[str, Source], path: str
) -> Iterator[str]:
    """`shown` are the placeholders of the brief."""
    texts = [name for name in shown if name.startswith(("context.", "item.", "pair."))]
    for name, source in contract.quoted.items():
        context = contexts.get(source.removeprefix("context.")) if source.startswith("context.") else None
        if source.startswith("item.") and source not in texts and any(one.startswith("item.") for one in texts):
            fix = f"correct it, or show that column: with {{{{{source}}}}} in the brief, or in a run file's cards."
            yield f'Field "{name}" quotes {source}, which the brief does not show. In {path}, {fix}'
        elif source not in texts:
            fix = f'correct its "of", or put {{{{{source}}}}} in the brief. {suggest(source, sorted(texts))}'
            yield f'Field "{name}" quotes {source}, which the brief does not show. In {path}, {fix}'.rstrip()
        elif context and looks_like_image(context.data):
            yield f'Field "{name}" quotes {source}, and {context.path} is an image. Give its words as a text.'
