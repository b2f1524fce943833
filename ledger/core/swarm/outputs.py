"""A swarm's briefs, tally and plans, each by its method, and the events that put them on record."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

from ledger import events as ev
from ledger.blobs import Digest, Keep
from ledger.contracts.definitions.brief import Image
from ledger.core.swarm.cards import item_rows, own_cards
from ledger.core.swarm.rounds import NO_ANSWER
from ledger.core.swarm.state import Swarm
from ledger.methods import briefs, counting, pick, plans, tally_markdown
from ledger.text import js
from ledger.text.encoding import decode, digest


def brief_renderer(run: Swarm, contexts: Mapping[str, bytes] | None = None) -> Callable[[str, str], bytes]:
    """A function from a unit and the path of its answer file to its brief. It reads nothing until it is called."""
    contract, item = run.definition.answer, lru_cache(1)(run.item)

    @cache
    def prepared() -> tuple[briefs.Renderer, list[tuple[str, str]]]:
        template, vary = run.blob(run.template), run.cell.values if run.cell else None
        told = {name: run.blob(content) for name, content in run.contexts.items()} if contexts is None else contexts
        used = {part for is_name, part in briefs.with_questions(decode(template), contract) if is_name}
        last = {f"earlier.{name}" for name in run.origin.fields} if run.origin else ()
        own = [name.partition(".")[::2] for name in used if name.startswith("options.") or name in last]
        return briefs.renderer(run.id, run.definition.disclosure, template, contract, told, vary), own

    def brief(unit: str, answer_path: str) -> bytes:
        (render, own), card = prepared(), run.cards[unit]
        if run.origin:
            card = card | run.quotations.of(unit)
        if own:
            fields = run.contract_for(unit).fields
            card = card | {
                f"{group}.{name}": fields[name].describe()
                if group == "options"
                else run.earlier[unit].get(name, NO_ANSWER)
                for group, name in own
            }
        if run.items:
            row = item(str(card["item"]))
            card = card | {f"item.{name}": value for name, value in row.items()}
            if run.items.systems:
                card["pair.first"], card["pair.second"] = row[str(card["first"])], row[str(card["second"])]
        return render(card, answer_path)

    return brief


def erasable_parts(run: Swarm) -> tuple[dict[str, Digest], ...]:
    """By unit, what its brief may quote of its own: its row, its earlier texts, and its item."""
    rows = item_rows(run.opening)
    items = {id: rows[key] for key, ids in run.keyed().items() for id in ids} if rows else {}
    return own_cards(run.opening), run.origin.texts if run.origin else {}, items


def quoted_texts(run: Swarm, unit: str) -> Iterable[Digest]:
    """The texts of earlier rounds that the unit's brief may quote, besides those of `erasable_parts`."""
    return run.quotations.blobs_for(unit, run.origin.rounds or ()) if run.origin else ()


def images_of(run: Swarm) -> tuple[Image, ...]:
    """The images that go with every brief."""
    return briefs.shown_images(run.blob(run.template), {name: run.blob(held) for name, held in run.contexts.items()})


def write_briefs(run: Swarm, units: Iterable[str], wave: int) -> ev.BriefsWritten:
    render, own = brief_renderer(run), [names for names in erasable_parts(run) if names]

    def brief_digest(unit: str) -> str:
        quoted = b"".join([run.blob(names[unit]) for names in own if unit in names]) if own else b""
        quoted += b"".join(map(run.blob, quoted_texts(run, unit)))
        return digest(quoted + render(unit, briefs.ANY_PATH))

    return ev.BriefsWritten(wave=wave, briefs={unit: brief_digest(unit) for unit in units})


def tally_of(run: Swarm, method: int = counting.LATEST, *, without_figures: bool = False) -> dict[str, Any]:
    skipped = {id: unit.reason for id, unit in run.units.items() if unit.answer is None}
    setbacks = {id: reason for id in skipped if (reason := run.units[id].agents_setback)}
    given = run.cards, run.drawn, skipped, run.voidings, setbacks, run.breakdowns(), run.weight, without_figures
    return pick(counting.METHODS, method, "counting")(counting.Returns(run.id, run.definition, *given))


def write_tally(
    run: Swarm, out: str, keep: Keep, method: int = counting.LATEST, layout: int = tally_markdown.LATEST
) -> tuple[ev.Tallied, dict[str, Any]]:
    counted = tally_of(run, method)
    event = ev.Tallied(
        method=method,
        layout=layout,
        valid=counted["units"]["valid"],
        total=run.n,
        json=keep(js.dumps(counted)),
        markdown=keep(pick(tally_markdown.METHODS, layout, "laying out a tally")(counted)),
        out=out,
    )
    return event, counted


def plans_of(run: Swarm) -> list[dict[str, Any]]:
    return plans.plans(run.id, run.definition.id, run.wave, run.cards.values())
