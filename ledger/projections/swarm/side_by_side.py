"""The layout of a jury over pairs: the shares of wins, the jurors' biases, and on a page the texts side by side."""

from collections.abc import Iterator, Sequence

from ledger.analysis.estimates import Estimate
from ledger.analysis.pairs import pair_verdicts
from ledger.analysis.table import average
from ledger.core.swarm.state import Swarm
from ledger.methods.pairing import PairVerdict
from ledger.projections.swarm.jury import item_texts
from ledger.projections.swarm.pairs import PairComparison, PairResult
from ledger.result.blocks import (
    AxisMark,
    Bars,
    Block,
    Bullets,
    Cards,
    Fields,
    Fold,
    Headline,
    Note,
    Quote,
    Section,
    Span,
    Table,
    TableRow,
    Text,
    Verbatim,
    axis_of,
    behind,
    moved,
    notes,
    strong,
)
from ledger.text.escaping import both_ends, clipped, count
from ledger.text.figures import origin, percent, points, span

_MOST_LOSSES, _MOST_PAIRS, _OPEN_PAIRS, _MOST_REASONS, _ROOM_FOR_TEXTS = 10, 100, 2, 12, 1_500_000


def _reading(found: Estimate | None) -> str:
    if found is None or found.estimate is None:
        return "n/a"
    return percent(found.estimate) + ("" if found.low is None else f" ({span(found.low, found.high)})")


def _shares(found: PairResult) -> Iterator[Block]:
    rows, several = [], len(found.systems) > 2
    for name, one in found.systems.items():
        cells: list[Text] = [strong(percent(one.estimate)), span(one.low, one.high), str(one.model.cards)]
        cells += [_reading(one.model), str(one.cards)] if found.corrected else []
        cells += [_reading(one.direct)] if several else []
        rows.append(
            TableRow(
                name,
                cells,
                [AxisMark(one.estimate, (one.low, one.high))],
                None if several else behind({f"answer.{found.field}": ()}),
            )
        )
    columns = ["share of wins", "95% interval", "items", *["jurors alone", "with votes"] * found.corrected]
    yield Bars([*columns, *["the first against it"] * several], rows, axis_of((), share=True))
    for by, groups in found.groups.items():
        rows = [
            TableRow(label, [_reading(own.get(name)) for name in found.systems], behind=behind({by: label}))
            for label, own in groups.items()
        ]
        yield Table((by, *found.systems), rows)


def _jurors(found: PairResult) -> Section:
    rows = [
        TableRow(
            juror,
            [*map(_reading, (one.position, one.length, one.contradiction)), str(one.pairs)],
            behind=behind({"juror": juror}),
        )
        for juror, one in found.jurors.items()
    ]
    note = Note(
        "Ties aside, a juror with no bias picks the first text half of the time. Asking in both orders cancels that "
        "bias, and draws the shares towards 50%. Nothing cancels a liking for length, though the longer text may also "
        "be the better. A juror contradicts itself where the outcome changes with the order."
    )
    table = Table(("juror", "picks the first", "picks the longer", "contradicts itself", "pairs"), rows)
    return Section("The jurors' biases", [table, note], kind="judged", id="biases")


def _losses(found: PairResult) -> Section:
    rows = [
        TableRow(clipped(one.item, 60), (one.to, percent(one.share)), behind=behind({"item.id": one.item}))
        for one in found.losses[:_MOST_LOSSES]
    ]
    more = f"These are the worst {len(rows)} of {len(found.losses)}. For all, add --json." * (
        len(rows) < len(found.losses)
    )
    body = [Table(("item", "loses to", "its share"), rows), *notes(more)]
    return Section(f"Where “{found.leader}” loses", body, "by the jurors", kind="judged", id="losses")


def _reasons(run: Swarm, verdicts: Sequence[PairVerdict]) -> Iterator[Quote]:
    texts = {name: field for name, field in run.definition.answer.fields.items() if field.free_text}
    for one in verdicts[: _MOST_REASONS // 2]:
        for id, share, (first, second) in zip(one.units, one.said, (one.systems, one.systems[::-1]), strict=True):
            answer = run.units[id].answer
            given = answer.whole() if answer else {}
            said = [(n if len(texts) > 1 else "", f.shown(given[n])) for n, f in texts.items() if n in given]
            turn = Span("tie" if share == 0.5 else f"prefers {first if share else second}", "badge")
            yield Quote(id, said, origin(run.kind), f"{one.juror} read {first} first", turn)


def _side_by_side(found: PairResult, run: Swarm) -> Section:
    """Half of the room is for the leader's losses, which a reader learns most from."""
    pairs: dict[tuple[str, str, str], list[PairVerdict]] = {}
    for one in pair_verdicts(run, found.field)[0]:
        pairs.setdefault((one.item, *one.systems), []).append(one)
    worst = found.losses[: _MOST_PAIRS // 2]
    lost = [(one.item, *sorted((found.leader or "", one.to), key=run.systems.index)) for one in worst]
    shown, folds = list(dict.fromkeys([*lost, *pairs]))[:_MOST_PAIRS], list[Block]()
    room = _ROOM_FOR_TEXTS // (3 * len(shown))
    for item, x, y in shown:
        texts, verdicts = item_texts(run, item), pairs[item, x, y]
        share = average([one.share_of(x) for one in verdicts])
        about = [(name, text) for name, text in texts.items() if name not in run.systems]
        sides = [
            Section(
                (f"{name} ", Span(percent(own), "yes" if own > 0.5 else "badge")),
                [Verbatim(both_ends(texts[name], room))],
            )
            for name, own in ((x, share), (y, 1 - share))
        ]
        body: list[Block] = (
            [Fields([(name, both_ends(text, room // len(about))) for name, text in about])] if about else []
        )
        body.append(Cards([*sides, *_reasons(run, verdicts)]))
        outcome = f"{x} and {y} tie" if share == 0.5 else f"{x} beats {y}" if share > 0.5 else f"{y} beats {x}"
        folds.append(Fold(f"{clipped(item, 60)}: {outcome}", body, len(folds) < _OPEN_PAIRS))
    part = f"These are {len(shown)} of the {len(pairs)} pairs; swarm export has them all." * (len(shown) < len(pairs))
    first = f"Those that “{found.leader}” loses come first." * bool(lost)
    return Section("The texts side by side", [*notes(first, part), *folds], "no juror saw these names", id="pairs")


def pair_blocks(found: PairResult, below: Sequence[Block], run: Swarm | None) -> Iterator[Block]:
    """`below` is what the headline says of any run. A page also gives the `run`, for the texts."""
    top = next(iter(found.systems.values()))
    how = (
        f"Each juror saw each pair in both orders, which gave {count(found.verdicts, 'verdict')}. A tie counts as half "
        "a win."
    )
    body: list[Block] = [*_shares(found), Note(how)] if found.verdicts else []
    figure, words = percent(top.estimate), f"is the share of wins of “{next(iter(found.systems))}”"
    if top.estimate is None:
        figure, words = "", "No share of wins yet"
    body += *below, Bullets(found.cautions, "cautions")
    yield Headline(figure, words, body, answer=found.outcome, behind=behind({f"answer.{found.field}": ()}))
    for other in found.others.values():
        yield Section(other.field, [Note(other.outcome), *_shares(other)], kind="judged")
    if found.verdicts:
        yield _jurors(found)
        yield from [_losses(found)] if found.losses else []
        yield from [_side_by_side(found, run)] if run else []


def shift_headline(found: PairComparison, below: Sequence[Block]) -> Headline:
    rows = [
        TableRow(
            name,
            [moved(percent(one.a.estimate), percent(one.b.estimate)), strong(points(one.change.estimate))],
            [AxisMark(one.a.estimate, colour="A"), AxisMark(one.b.estimate, colour="B")],
        )
        for name, one in found.systems.items()
    ]
    tested = [one.change for one in found.systems.values() if one.change.method]
    verdict = "A share of wins changed" if any(gap.clear for gap in tested) else "No clear difference"
    people = "The shares are corrected with people's votes." * found.corrected
    body = [
        *([Bars(("share of wins", "points"), rows, axis_of((), share=True))] if rows else []),
        *notes(people),
        *below,
    ]
    return Headline(verdict if tested else "Too few answers to compare", "", body, found.sentence)
