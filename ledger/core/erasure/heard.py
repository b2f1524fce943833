"""Where a unit's words went once others heard them: into those units' prompts, and into replies that repeat them."""

from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, is_erased
from ledger.core.erasure.replay import holdings
from ledger.core.swarm.state import Swarm
from ledger.text.search import Traces


class Spread(Struct, frozen=True):
    replies: tuple[str, ...] = ()
    """The units whose replies in this run repeat the words."""
    copies: dict[Digest, str] = {}
    """The kept texts of earlier rounds that repeat them, each with its unit."""
    prompts: frozenset[str] = frozenset()
    """The units whose prompts showed any of that."""


def earlier_texts(run: Swarm, unit: str) -> Iterator[object]:
    """The free texts that a follow-up keeps of a unit."""
    if run.origin:
        yield from (said for name, said in run.earlier.get(unit, {}).items() if run.origin.fields[name].free_text)
    for past in run.past_rounds:
        yield from (said for name, said in past.answers.get(unit, {}).items() if name in past.contract.free_texts)


def spread(run: Swarm, entries: Iterable[ev.Entry], erased: Collection[str], words: Traces) -> Spread:
    """`words` are what the `erased` units said in earlier rounds. Who said the same before hearing anyone keeps it."""
    if not (run.origin and run.has_heard):
        return Spread()
    kept = run.origin.rounds or ()
    first = next((at for at, one in enumerate(kept) if one.heard), len(kept))
    own = [*(one.texts for one in kept), run.origin.texts]
    heard = [at >= first for at in (*range(len(kept)), len(kept) - 1)]

    def repeats(name: Digest) -> bool:
        return not is_erased(data := run.blob(name)) and words.found_in(data)

    found = [(name, id, late) for texts, late in zip(own, heard, strict=True) for id, name in texts.items()]
    found = [one for one in found if one[1] not in erased and repeats(one[0])]
    spared = {*erased, *(id for _, id, late in found if not late)}
    copies = {name: id for name, id, _ in found if id not in spared}
    gone = {*copies, *(texts[id] for texts in own for id in erased if id in texts)}
    shown = {
        id
        for id in run.opening.units
        if run.origin.texts.get(id) in gone or not gone.isdisjoint(run.quotations.blobs_for(id, kept))
    }
    said = (held for entry in entries if entry.seq > 1 for held in holdings(entry) if held.role in ("said", "answer"))
    replies = (id for name, _, id in said if id in shown and id not in spared and repeats(name))
    return Spread(tuple(dict.fromkeys(filter(None, replies))), copies, frozenset(shown))
