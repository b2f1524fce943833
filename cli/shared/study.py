"""A study's results in a terminal."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ledger import CountedStudy, ShownCard, ShownStudy
from ledger.core.caveats import caveat_lines
from ledger.projections.bill import bill_lines
from ledger.projections.study import wording
from ledger.projections.study.findings import Findings, Level, Variant
from ledger.projections.swarm.status import WAS_ERASED, source_lines
from ledger.text import js
from ledger.text.escaping import clipped, first_few

from .charts import bar, hanging, section, table
from .command import columns
from .driving import going_on

if TYPE_CHECKING:
    from ledger import Studied

_GROUPS_ABREAST = 6


def _ranked(title: str, found: Findings, labelled: Iterable[tuple[str, Variant | Level]]) -> list[str]:
    share = found.share
    rows = [("", "", "rate" if share else "mean", "95% interval", "", "the leader's lead")]
    for label, one in labelled:
        figures = wording.level(one.estimate, share).rjust(4), wording.interval(one, share)
        against = wording.standing(one.behind, one.cards > 0), wording.lead(one.behind, share)
        rows.append((clipped(label, 60), bar(one.estimate) if share else "", *figures, *against))
    return table(title, rows if share else [(row[0], *row[2:]) for row in rows])


def _groups(found: Findings, name: str) -> Iterator[str]:
    groups, body = found.groups[name], list[str]()
    rows = [["", *groups], *wording.group_rows(found, groups)] if groups else []
    for at in range(1, len(groups) + 1, _GROUPS_ABREAST):
        body += columns([[clipped(text, 40) for text in (row[0], *row[at : at + _GROUPS_ABREAST])] for row in rows])
    yield from section(f"By {name}", [*body, *hanging("", wording.group_note(name, groups))])


def _findings(found: Findings) -> Iterator[str]:
    yield from wording.headline(found)
    if found.leader is None:
        return
    title = f"Variants: {wording.question(found)}" + (f" ({found.measure})" if found.question else "")
    yield from _ranked(title, found, ((wording.label(v.values), v) for v in found.rivals))
    yield from (f"  {line}" for line in hanging("", wording.METHOD))
    for name, effect in found.effects.items():
        if len(found.effects) > 1:
            yield from _ranked(f"Effect of {name}", found, ((one.value, one) for one in effect.levels))
            yield f"  {wording.effect_sentence(name, effect)}"
        if curve := found.curves.get(name):
            points = ", ".join(f"{wording.level(p.estimate, found.share)} at {p.value}" for p in curve.points)
            yield from section(f"Curve of {name}", [f"{points}.", wording.curve_sentence(name, curve, found.share)])
    for name in found.groups:
        yield from _groups(found, name)
    if found.pooled:
        yield from _ranked("Variants, model by model", found, ((wording.label(v.values), v) for v in found.variants))
    if found.models:
        yield from section("Models", wording.agreement_lines(found.models))
    if found.changes:
        yield from section("Repeats", [wording.changes_sentence(found.changes)])


def shown_lines(shown: ShownStudy | ShownCard) -> Iterator[str]:
    if isinstance(shown, ShownCard):
        yield from _card(shown)
        return
    yield wording.size(shown.study)
    yield ""
    yield from _findings(shown.study)
    yield ""
    yield from source_lines(shown.sources)
    yield from bill_lines(shown.bill, shown.sources)


def _card(shown: ShownCard) -> Iterator[str]:
    yield from section(f"Card {shown.unit}", (f"{k}: {js.as_text(v)}" for k, v in shown.card.items() if k != "id"))
    for one in shown.answers:
        given = [(name, value) for name, value in (one.answer or {}).items() if name != "id"]
        said = [line for name, value in given for line in hanging(f"{name}: ", js.as_text(value))]
        title = f"{wording.label(one.values)}, repeat {one.repeat} (simulated, in {one.run})"
        yield from section(title, said if one.answer else [f"{one.state}: {one.reason}"])
    yield ""


def counted_lines(counted: CountedStudy) -> Iterator[str]:
    yield f"Disclosure: {counted.disclosure}"
    yield f"Provenance: {counted.provenance}"
    yield f"{counted.run}: {wording.size(counted.study)}"
    yield from wording.headline(counted.study)
    yield from caveat_lines(counted.caveats)


def studied_lines(studied: "Studied", by_name: str) -> Iterator[str]:
    yield from counted_lines(studied)
    by_reason: dict[str, dict[str, None]] = {}
    for unit in studied.missing:
        by_reason.setdefault(unit.reason, {})[unit.id] = None
    for reason, ids in list(by_reason.items())[:20]:
        yield f"  {first_few(list(ids), 20)}  missing in a cell or more: {clipped(reason, 400)}"
    if studied.stopped or by_reason.keys() - {WAS_ERASED}:
        yield from going_on(studied.stopped, studied.message, by_name)
    yield from source_lines(studied.sources)
    yield from bill_lines(studied.bill, studied.sources)
    yield f"Head: {studied.head}{' (replay verified)' if studied.verified else ''}"
    yield f"Next: swarm show {studied.run}"
