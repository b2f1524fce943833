"""Where a unit's words went once others heard them: into those units' prompts, and into replies that repeat them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct, field, json

from ledger import events as ev
from ledger.blobs import Digest, is_erased
from ledger.contracts.definitions.brief import looks_like_image
from ledger.contracts.questions.fields import Field
from ledger.core.erasure.replay import holdings
from ledger.core.swarm.cards import item_rows, read_cards
from ledger.core.swarm.state import Swarm
from ledger.text import js
from ledger.text.encoding import text_of
from ledger.text.phrases import is_quotation, phrases
from ledger.text.search import Traces

Answers = Mapping[str, Mapping[str, Any]]
Fields = Mapping[str, Field]


class Spread(Struct, frozen=True):
    replies: tuple[str, ...] = ()
    """The units whose replies in this run repeat the words."""
    copies: dict[Digest, str] = {}
    """The kept texts of earlier rounds that repeat them, each with its unit."""
    prompts: frozenset[str] = frozenset()
    """The units whose prompts showed any of that."""
    doubtful: tuple[str, ...] = ()
    """The units whose replies stay, since they may have some of the same words by chance."""


class OwnWords(Struct):
    """What the erased units said in the rounds so far, which a later round may repeat without having kept it."""

    traces: Traces = field(default_factory=Traces)
    phrases: set[str] = set()
    """Those that they were the first to use."""
    rounds: set[str] = set()
    """The runs that have been read."""
    others: tuple[str, ...] = ()
    """What the other units said in those."""

    def copy(self) -> "OwnWords":
        (traces := Traces()).update(self.traces)
        return OwnWords(traces, set(self.phrases), set(self.rounds), self.others)

    def read(self, run: Swarm, round: str, answers: Answers, fields: Fields, erased: Collection[str]) -> None:
        """A phrase is not theirs if the run's inputs have it, or if another unit used it before it could hear them."""
        if round in self.rounds:
            return
        self.rounds.add(round)
        new = {one for id in erased for text in own_texts(answers.get(id, {}), fields) for one in phrases(text)}
        others = (text for id, said in answers.items() if id not in erased for text in own_texts(said, fields))
        self.others = (*self.others, *others)
        for text in chain(given_texts(run), self.others) if new else ():
            new.difference_update(phrases(text))
        self.phrases |= new


def own_texts(answer: Mapping[str, Any], fields: Fields) -> Iterator[str]:
    """Its free texts. A quotation is not among them: those are the words of a context or an item."""
    for name, said in answer.items():
        if name in fields and fields[name].free_text and not fields[name].source:
            yield from (text for text in (said if isinstance(said, list) else [said]) if isinstance(text, str))


def given_texts(run: Swarm) -> Iterator[str]:
    """What its units were all given to read: the template, the questions, the contexts and the items."""
    for name in (run.opening.inputs.template.sha256, *run.contexts.values()):
        yield "" if looks_like_image(data := run.blob(name)) else text_of(data)
    yield json.encode(run.definition.answer).decode()
    rows = read_cards(tuple(item_rows(run.opening).values()), run.blob)
    yield from (js.as_text(value) for row in rows for value in row.values())


def earlier_rounds(run: Swarm) -> Iterator[tuple[str, Answers, Fields]]:
    """What a follow-up keeps of each, from the first: its run, the answers by unit, and their fields."""
    last = run.origin.run if run.origin else None
    yield from ((past.run, past.answers, past.contract.fields) for past in run.past_rounds if past.run != last)
    if run.origin:
        kept = [past for past in run.past_rounds if past.run == last]
        answers, fields = (dict(kept[0].answers), dict(kept[0].contract.fields)) if kept else ({}, {})
        answers |= {id: {**answers.get(id, {}), **said} for id, said in run.earlier.items()}
        yield run.origin.run, answers, fields | run.origin.fields


def earlier_texts(run: Swarm, units: Collection[str]) -> Iterator[str]:
    """The free texts that a follow-up keeps of these units."""
    for _, answers, fields in earlier_rounds(run):
        yield from (text for unit in units for text in own_texts(answers.get(unit, {}), fields))


def spread(run: Swarm, entries: Iterable[ev.Entry], erased: Collection[str], words: OwnWords) -> Spread:
    """`words` are what the `erased` units said in earlier rounds. Who said the same before hearing anyone keeps it."""
    if not (run.origin and run.has_heard):
        return Spread()
    kept = run.origin.rounds or ()
    first = next((at for at, one in enumerate(kept) if one.heard), len(kept))
    own = [*(one.texts for one in kept), run.origin.texts]
    heard = [at >= first for at in (*range(len(kept)), len(kept) - 1)]

    texts_by = [(name, id, late) for texts, late in zip(own, heard, strict=True) for id, name in texts.items()]
    said_too = {id for name, id, late in texts_by if not late and words.traces.found_in(run.blob(name))}

    cards = {id: card for past in run.past_rounds for id, card in past.cards.items()} | run.all_cards

    def repeats(name: Digest, id: str) -> bool | None:
        """None where it is doubtful."""
        if id in erased or is_erased(data := run.blob(name)):
            return False
        found = set() if id in said_too else words.traces.prints_in(data)
        if not found and words.phrases.isdisjoint(phrases(text_of(data))):
            return False
        if any(one.kind != "said" for one in found):  # An address, a key, or a cell of the erased row.
            return True
        card = "\n".join(map(js.as_text, cards.get(id, {}).values()))
        return is_quotation(text_of(data), words.phrases, words.traces.said(found), card) or None

    copies = {name: id for name, id, late in texts_by if late and repeats(name, id)}
    gone = {*copies, *(texts[id] for texts in own for id in erased if id in texts)}
    shown = {
        id
        for id in run.opening.units
        if run.origin.texts.get(id) in gone or not gone.isdisjoint(run.quotations.blobs_for(id, kept))
    }
    said = (held for entry in entries if entry.seq > 1 for held in holdings(entry) if held.role in ("said", "answer"))
    judged = [(id, repeats(name, id)) for name, _, id in said if id and id in shown]
    replies = dict.fromkeys(id for id, does in judged if does)
    doubtful = sorted({id for id, does in judged if does is None and id not in replies})
    return Spread(tuple(replies), copies, frozenset(shown), tuple(doubtful))
