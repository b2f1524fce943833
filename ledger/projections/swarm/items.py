"""The layout of what a jury makes of its items."""

from collections.abc import Iterator, Sequence
from typing import Any

from ledger.contracts.questions.fields import Field
from ledger.core.swarm.state import Swarm
from ledger.projections.swarm.jury import MOST_LISTED, JuryResult, Verdict, excerpts
from ledger.projections.swarm.wording import alpha_figures
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Block,
    Note,
    Section,
    Table,
    TableRow,
    Text,
    axis_of,
    behind,
    small,
    traced,
)
from ledger.text import js
from ledger.text.escaping import clipped, count, line
from ledger.text.figures import amount, as_heading, level, percent, span, step

_MOST_ITEMS_ON_A_PAGE, _MOST_CHARTED, _MOST_FIELDS, _MOST_DISPUTED = 500, 10, 4, 5


def _verdict(value: Any, nothing: str) -> str:
    if isinstance(value, list | tuple):
        return clipped(", ".join(value) or "none", 60)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return nothing if value is None else amount(value) if isinstance(value, float) else clipped(js.as_text(value), 60)


def _labels(found: JuryResult, keys: Sequence[str], run: Swarm | None) -> dict[str, Text]:
    """Each with the words that tell it from the others: a reader may not have the items."""
    if run is None:
        width = max((len(line(clipped(key, 60))) for key in keys), default=0) + 2
        return {key: (line(clipped(key, 60)).ljust(width), small(found.words[key])) for key in keys}
    return {key: (clipped(key, 60), small(words)) for key, words in excerpts(run, keys).items()}


def _leaders(found: JuryResult, field: Field, run: Swarm) -> Section:
    """The first of the ranking, as a chart."""
    first = [each for each in found.ranking[:_MOST_CHARTED] if each.rank]
    labels, rows = _labels(found, [each.item for each in first], run), []
    for each in first:
        answers = behind({"item.id": each.item, f"answer.{found.measure}": ()})
        rows.append(TableRow(labels[each.item], [level(each.score, found.share)], [AxisMark(each.score)], answers))
    ends = [end for end in field.bounds if abs(end) < 1e15]
    axis = axis_of([*(ends or [0]), *(each.score for each in first)], share=found.share)
    part = f"the first {len(first)} of {len(found.ranking)}" if found.ranking[len(first) :] else ""
    bars = Bars(["yes" if found.share else "mean"], rows, axis)
    return Section(as_heading(field.ask or found.measure or ""), [bars], part, kind="judged", id="leaders")


def _ranking(found: JuryResult, run: Swarm | None) -> Section:
    """A long one shows its top and its bottom."""
    names = [name for name in found.ranking[0].verdict if name != found.measure][:_MOST_FIELDS]
    columns = ("item", *(("rank", found.measure) if found.measure else ()), *names, "answers")
    note, most = "Each is the jurors' mean, or their most common answer.", _MOST_ITEMS_ON_A_PAGE if run else MOST_LISTED
    listed: list[Verdict | None] = list(found.ranking)
    if (hidden := len(listed) - most) > 0:
        listed[most - most // 4 : -(most // 4)] = [None]
        note += f" swarm export has the other {count(hidden, 'item')} too."
    labels = _labels(found, [each.item for each in listed if each], run)

    def row(each: Verdict) -> TableRow:
        ranked = (str(each.rank or ""), level(each.score, found.share)) if found.measure else ()
        verdicts = (_verdict(each.verdict[name], "no verdict") for name in names)
        cells = *ranked, *verdicts, str(each.answers)
        return TableRow(labels[each.item], cells, behind=behind({"item.id": each.item}))

    rows = [row(each) if each else TableRow("...", [""] * (len(columns) - 1)) for each in listed]
    return _judged("items", f"Items, by {found.measure}" if found.ranking[0].rank else "Items", columns, rows, note)


def _judged(id: str, title: str, columns: Sequence[str], rows: Sequence[TableRow], note: str) -> Section:
    return Section(title, [Table(columns, rows), Note(note)], kind="judged", id=id)


def _verdicts(found: JuryResult, name: str) -> Section:
    said, rows = found.themes[name], []
    for value, one in sorted(said.options.items(), key=lambda option: -(option[1].estimate or 0)):
        cells = *[str(one.count)] * (not said.effective_size), percent(one.estimate), span(one.low, one.high)
        rows.append(TableRow(value, cells, behind=behind({f"verdict.{name}": value})))
    columns = "", *(["weighted share"] if said.effective_size else ["items", "share"]), "95% interval"
    note = f"Of {count(said.base, 'item')}." + f" Left out: {said.missing} with a tie or no answer." * bool(
        said.missing
    )
    return _judged(f"verdicts-{name}", f"Verdicts: {name}", columns, rows, note)


def _leniency(found: JuryResult, name: str) -> Section:
    is_small = found.share or all(abs(each.mean or 0) < 1 for each in found.leniency[name])

    def moved(value: float | None) -> str:
        return step(value if is_small or value is None else round(value, 2), found.share)

    rows = []
    for each in found.leniency[name]:
        reach = "n/a" if each.low is None else f"{moved(each.low)} to {moved(each.high)}"
        cells = level(each.mean, found.share), moved(each.leniency), reach
        rows.append(TableRow(each.juror, cells, behind=behind({"juror": each.juror, f"answer.{name}": ()})))
    note = f"How much higher a juror scores than the others on the same items{', in points' if found.share else ''}."
    return _judged("leniency", f"Leniency: {name}", ("juror", "mean", "leniency", "95% interval"), rows, note)


def _disputed(found: JuryResult, name: str, run: Swarm | None) -> Section:
    worst, rows = found.disputed[name][:_MOST_DISPUTED], []
    labels = _labels(found, [each.item for each in worst], run)
    for each in worst:
        cells = [
            traced(_verdict(each.answers[juror], "no answer"), behind({"item.id": each.item, "juror": juror}))
            for juror in found.jurors
        ]
        rows.append(TableRow(labels[each.item], cells, behind=behind({"item.id": each.item})))
    note = "The widest disagreement comes first."
    return _judged("disputed", f"Most disputed: {name}", ("item", *found.jurors), rows, note)


def item_blocks(found: JuryResult, run: Swarm | None) -> Iterator[Block]:
    """Of a jury over items, once a juror has answered."""
    if not any(each.answers for each in found.ranking):
        return
    if found.measure and run and found.ranking[0].rank:
        yield _leaders(found, run.definition.answer.fields[found.measure], run)
    if found.measure:
        yield _ranking(found, run)
    yield from (_verdicts(found, name) for name in found.verdicts)
    if found.measure and found.leniency:
        yield _leniency(found, found.measure)
    agreed = [
        TableRow(name, (*alpha_figures(one), one.level), behind=behind({f"answer.{name}": ()}))
        for name, one in found.agreement.items()
    ]
    if agreed:
        note = (
            "Krippendorff's alpha: 1 is full agreement, and 0 is chance. Jurors played by one model share its errors."
        )
        yield _judged("agreement", "Agreement", ("", "alpha", "95% interval", "level"), agreed, note)
    if name := next((name for name, items in found.disputed.items() if items), ""):
        yield _disputed(found, name, run)
    if not found.measure:  # With no ranks it is only a list, which may be long.
        yield _ranking(found, run)
