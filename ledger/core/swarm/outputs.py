"""A swarm's briefs, tally and plans, each by its method, and the events that put them on record."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ledger import events as ev
from ledger.blobs import Keep
from ledger.core.swarm.cards import own_cards
from ledger.core.swarm.state import Swarm
from ledger.methods import briefs, counting, pick, plans, tally_markdown
from ledger.text import js
from ledger.text.encoding import digest


def brief_renderer(run: Swarm) -> Callable[[str, str], bytes]:
    """From a unit and the path of its answer file. Nothing is read until the first brief is asked for."""

    @cache
    def prepared() -> briefs.Renderer:
        contexts = {name: run.blob(content) for name, content in run.contexts.items()}
        return briefs.renderer(
            run.id, run.disclosure, run.blob(run.template), contexts, run.cell.values if run.cell else None
        )

    return lambda unit, answer_path: prepared()(run.cards[unit], answer_path)


def write_briefs(run: Swarm, units: Iterable[str], wave: int) -> ev.BriefsWritten:
    render, own = brief_renderer(run), own_cards(run.opening)

    def brief_digest(unit: str) -> str:
        return digest((run.blob(own[unit]) if unit in own else b"") + render(unit, briefs.ANY_PATH))

    return ev.BriefsWritten(wave=wave, briefs={unit: brief_digest(unit) for unit in units})


def tally_of(run: Swarm, method: int = counting.LATEST) -> dict[str, Any]:
    skipped = {id: unit.reason for id, unit in run.units.items() if unit.answer is None}
    setbacks = {id: reason for id in skipped if (reason := run.units[id].agents_setback)}
    returns = counting.Returns(
        run.id, run.definition, run.cards, run.answers, skipped, run.voidings, setbacks, run.breakdowns()
    )
    return pick(counting.METHODS, method, "counting")(returns)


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
