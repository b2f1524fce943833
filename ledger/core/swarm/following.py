"""What a follow-up takes from the run before it: that run as a round, and the units that are asked again."""

from collections.abc import Collection, Mapping
from typing import Any

from ledger import events as ev
from ledger.blobs import is_erased
from ledger.contracts.definitions.brief import fill_known, looks_like_image
from ledger.core.swarm.cards import FollowedUnits, cards_meeting, own_cards, recorded_rows
from ledger.core.swarm.cuts import Cut, lacking
from ledger.core.swarm.rounds import PastRound, counting_card
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import count


def shown_contexts(run: Swarm) -> dict[str, bytes]:
    """Those that its briefs showed, with a cell's values filled in, and less the erased ones."""
    shown = {name: run.blob(held) for name, held in run.contexts.items() if f"context.{name}" in run.placeholders}
    return {
        name: data if looks_like_image(data) else encode(fill_known(text_of(data), run.varied))
        for name, data in shown.items()
        if not is_erased(data)
    }


def past_round(run: Swarm, answers: Mapping[str, Mapping[str, Any]] | None = None) -> PastRound:
    """`answers` stand in for its own."""
    said = {id: answer.whole() for id, answer in run.answers.items()} if answers is None else answers
    cards = {id: counting_card(run.cards[id], run.weight, run.items) for id in said}
    asked = run.definition.answer, run.definition.tally
    return PastRound(
        run.id, run.head, *asked, run.hears, cards, said, shown_contexts(run), run.origin.where if run.origin else ()
    )


def followed_units(
    run: Swarm, where: tuple[str, ...], erased: Collection[str], rounds: tuple[PastRound, ...]
) -> FollowedUnits:
    """The last of `rounds` is `run` itself. Raises SwarmError if there is nobody to ask."""
    fields, answers = run.definition.answer.fields, rounds[-1].answers
    if not answers:
        raise SwarmError(f"Run {run.id} has no counted answer to follow up. Once it has some: swarm tally {run.id}")
    askable = [card for id, card in run.cards.items() if id not in run.erased_cards and id not in erased]
    if answers.keys().isdisjoint(card["id"] for card in askable):
        raise SwarmError(f"Every unit that answered in run {run.id} was erased, so there is nobody to ask.")
    try:
        cards = cards_meeting(where, fields, askable, answers)
    except SwarmError as error:
        if not (run.people and lacking(run, Cut(where=where))):
            raise
        raise SwarmError(
            f"{error} A follow-up chooses only by the columns that run {run.id} named. For another, ask them all, "
            "and give --where to show or report."
        ) from None
    if not cards:
        raise SwarmError(
            f"None of the {count(len(answers), 'answer')} of run {run.id} has {' and '.join(where)}, so there is "
            f"nobody to ask. See what they said with: swarm show {run.id}"
        )
    about = run.id, run.head, run.kind, run.seed, where, len(answers), bool(own_cards(run.opening))
    items = recorded_rows(run.opening, run.blob) if run.items and isinstance(run.opening, ev.RunCreated) else None
    return FollowedUnits(*about, fields, cards, answers, run.people, dict(run.varied), rounds, items)
