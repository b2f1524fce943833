"""What a jury makes of the systems that it compares: their shares of wins, the winner, and each juror's biases."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.comparisons import Gap, Place, corrected
from ledger.analysis.estimates import Estimate, estimate
from ledger.analysis.pairs import (
    OpenVerdict,
    Vote,
    by_system,
    is_clear_win,
    is_linked,
    leaning,
    open_verdicts,
    pair_verdicts,
    settled,
    share_gap,
    standings,
    wins,
)
from ledger.analysis.table import AnswerTable, average
from ledger.blobs import ERASED
from ledger.core.swarm.state import Swarm
from ledger.methods.pairing import TIE, TO_THE_FIRST, PairVerdict
from ledger.text import js
from ledger.text.escaping import count, first_few
from ledger.text.figures import as_heading, percent, points, span

_MOST_GROUPS = 50


class SystemShare(Estimate, frozen=True):
    """Its share of wins, with a tie as a half. Once people have voted, it is the corrected one."""

    model: Estimate
    """The jurors' own."""
    behind: Gap | None
    """The leader's lead over it."""
    direct: Estimate | None
    """The leader's share against it alone. None for the leader, and where the two never met."""
    lowest: float | None
    highest: float | None
    """The jurors' own share if every missing answer were against it, and if every one were for it."""


class JurorBias(Struct, frozen=True):
    position: Estimate
    """How often it picks the text that it reads first, ties aside. A half is no bias."""
    length: Estimate
    """How often it picks the longer text, ties aside."""
    contradiction: Estimate
    """The share of its pairs whose outcome changes with the order."""
    pairs: int


class Loss(Struct, frozen=True):
    item: str
    to: str
    share: float
    """The leader's, by the jurors."""


class PairResult(Struct, frozen=True, kw_only=True):
    field: str
    systems: dict[str, SystemShare]
    """From the highest share down."""
    winner: str | None
    leader: str | None
    """The one with the highest share, whether or not that is clear."""
    corrected: bool
    """The shares and the winner draw on people's votes."""
    outcome: str
    jurors: dict[str, JurorBias]
    losses: tuple[Loss, ...]
    """The items on which the leader loses, the worst first."""
    items: int
    verdicts: int
    """Each is a juror's two answers on one pair."""
    unmatched: int
    """Answers that are not counted, since the other order has none."""
    missing: int
    """Answers that the verdicts lack."""
    groups: dict[str, dict[str, dict[str, Estimate]]] = {}
    """By each name of `groupBy` or `--split`, then by the group's label, then by system."""
    cautions: tuple[str, ...] = ()
    others: "dict[str, PairResult]" = {}
    """The same for each further preference."""


def preferences(run: Swarm, leading: Sequence[str] = ()) -> list[str]:
    names = [name for name, field in run.definition.answer.fields.items() if field.compares]
    return sorted(names, key=lambda name: name not in leading)


def preferred(run: Swarm, unit: str) -> dict[str, object]:
    """For an export: on each preference that the unit answered, the system that it chose, or "tie"."""
    answer, card = run.units[unit].answer, run.cards[unit]
    said = {name: answer[name] for name in preferences(run) if answer and name in answer}
    return {f"preferred_{name}": place if place == TIE else card[place] for name, place in said.items()}


def votes_on(run: Swarm, name: str) -> list[Vote] | None:
    """None unless people voted on that preference."""
    if run.calibrated is None or not isinstance(event := run.calibrated.event, ev.Calibrated):
        return None
    from ledger.core.swarm.calibration import ratings_of  # Only a run with people's votes pays for it.

    given = (one for _, one in ratings_of(event, run.blob) if name in one.said)
    return [Vote(one.key, one.rater, one.pair, TO_THE_FIRST[one.said[name]]) for one in given] or None


def system_tables(run: Swarm, name: str, votes: Sequence[Vote] | None) -> dict[str, AnswerTable]:
    own = by_system(pair_verdicts(run, name)[0], run.systems)
    return {system: wins(system, verdicts, votes) for system, verdicts in own.items()}


def _biases(run: Swarm, verdicts: Sequence[PairVerdict]) -> dict[str, JurorBias]:
    @cache
    def lengths(item: str) -> dict[str, int]:
        row = run.item(item)
        return {system: len(str(row[system])) for system in run.systems if row[system] != ERASED}

    def to_the_longer(one: PairVerdict) -> list[float]:
        first, second = (lengths(one.item).get(system) for system in one.systems)
        if first is None or second is None or first == second:
            return []
        return [share if first > second else 1 - share for share in (one.said[0], 1 - one.said[1]) if share != 0.5]

    own: dict[str, list[PairVerdict]] = {juror: [] for juror in (run.items.jurors if run.items else ())}
    for verdict in verdicts:
        own[verdict.juror].append(verdict)
    return {
        juror: JurorBias(
            leaning(given, lambda one: [said for said in one.said if said != 0.5]),
            leaning(given, to_the_longer),
            leaning(given, lambda one: [sum(one.said) != 1]),
            len(given),
        )
        for juror, given in own.items()
        if given
    }


def _losses(leader: str, verdicts: Sequence[PairVerdict]) -> tuple[Loss, ...]:
    shares: dict[tuple[str, str], list[float]] = {}
    for one in verdicts:
        shares.setdefault((one.item, one.opponent_of(leader)), []).append(one.share_of(leader))
    lost = (Loss(*pair, js.rounded(average(own), 4)) for pair, own in shares.items() if 2 * sum(own) < len(own))
    return tuple(sorted(lost, key=lambda loss: loss.share))


def _groups(
    run: Swarm, verdicts: Sequence[PairVerdict], votes: Sequence[Vote] | None
) -> dict[str, dict[str, dict[str, Estimate]]]:
    """A verdict is in the group that has both of its answers. Groups by an answer would choose their own result."""
    of_unit, found = {one.units[0]: one for one in verdicts}, dict[str, dict[str, dict[str, Estimate]]]()
    for by, groups in run.breakdowns().items():
        for label, ids in groups.items() if len(groups) <= _MOST_GROUPS and not by.startswith("answer.") else ():
            members = set(ids)
            if own := [one for one in map(of_unit.get, ids) if one and one.units[1] in members]:
                parts = by_system(own, run.systems).items()
                found.setdefault(by, {})[label] = {s: estimate(wins(s, part, votes)) for s, part in parts if part}
    return found


def _share_phrase(found: Estimate) -> str:
    return percent(found.estimate) + ("" if found.low is None else f" (95% interval {span(found.low, found.high)})")


def _outcome(found: PairResult, asked: str) -> str:
    if not found.verdicts:
        return f"No juror has answered {asked} in both orders, so nothing is compared."
    start = "Corrected with people's votes, " if found.corrected else ""
    if (top := next(iter(found.systems.items())))[1].estimate is None:
        return "People voted on none of these pairs, so nothing is corrected."
    if found.winner:
        return f"{start}“{found.winner}” wins on {asked}, with a share of {_share_phrase(top[1])}."
    unclear = f"{start}there is no clear winner on {asked}" if start else f"No clear winner on {asked}"
    voted = f", from votes on {count(top[1].cards, 'item')}" if found.corrected else ""
    lacking = f", with {count(found.missing, 'answer')} missing" if found.missing else ""
    return f"{unclear}: “{top[0]}” has a share of wins of {_share_phrase(top[1])}{voted}{lacking}."


def _cautions(found: PairResult, verdicts: Sequence[PairVerdict], is_joined: bool) -> Iterator[str]:
    if found.unmatched:
        yield f"Left out: {count(found.unmatched, 'answer')} whose juror has none for the same pair in the other order."
    if found.missing and found.verdicts:
        name, top = next(iter(found.systems.items()))
        yield (
            f"With the {count(found.missing, 'missing answer')}, the jurors' share for “{name}” could be anywhere from "
            f"{percent(top.lowest)} to {percent(top.highest)}. A winner must win even if they all go against it."
        )
    met = {one.systems for one in verdicts}
    if verdicts and not is_joined:
        yield "No chain of pairs links all the systems, so their shares cannot be compared, and none wins."
    elif verdicts and 2 * len(met) < len(found.systems) * (len(found.systems) - 1):
        yield "Some systems never met. Each share is against the opponents that its system had."
    if unvoted := [name for name, one in found.systems.items() if one.model.cards and not one.cards]:
        yield f"People's votes are too few to correct {first_few(unvoted, 5)}. Draw a larger sample with --pick."


def _direct(system: str, own: Sequence[PairVerdict], votes: Sequence[Vote] | None, whole: Place) -> dict[str, Estimate]:
    """Its share against each opponent alone."""
    met: dict[str, list[PairVerdict]] = {}
    for one in own:
        met.setdefault(one.opponent_of(system), []).append(one)
    return {other: whole.figure if len(met) == 1 else estimate(wins(system, met[other], votes)) for other in met}


def _wins_at_worst(
    leader: str, own: Mapping[str, list[PairVerdict]], unsettled: Sequence[OpenVerdict], votes: Sequence[Vote] | None
) -> bool:
    whole = {system: given + settled(system, unsettled, in_favour=system != leader) for system, given in own.items()}
    places = standings([wins(system, given, votes) for system, given in whole.items()])
    direct = _direct(leader, whole[leader], votes, places[0])
    return list(whole)[places[0].index] == leader and is_clear_win(places, direct.values())


def _result(run: Swarm, name: str) -> PairResult:
    (verdicts, unmatched), votes, systems = pair_verdicts(run, name), votes_on(run, name), run.systems
    own = by_system(verdicts, systems)
    tables = [wins(system, own[system], votes) for system in systems]
    places = standings(tables)
    first, second = systems[places[0].index], places[1].figure.estimate
    leader = first if places[0].figure.estimate not in (None, second) else None
    direct = _direct(first, own[first], votes, places[0])
    unsettled = open_verdicts(run, name) if 2 * len(verdicts) < len(run.units) else []

    def at_most(at: int, *, in_favour: bool) -> float | None:
        more = settled(systems[at], unsettled, in_favour=in_favour)
        return estimate(wins(systems[at], own[systems[at]] + more) if more else tables[at].model_alone).estimate

    shares = {
        systems[place.index]: SystemShare(
            **asdict(place.figure),
            model=place.figure if votes is None else estimate(tables[place.index].model_alone),
            behind=place.behind,
            direct=direct.get(systems[place.index]),
            lowest=at_most(place.index, in_favour=False),
            highest=at_most(place.index, in_favour=True),
        )
        for place in places
    }
    is_joined = is_linked(verdicts, systems)
    is_clear = is_joined and is_clear_win(places, direct.values())
    found = PairResult(
        field=name,
        systems=shares,
        winner=leader if is_clear and (not unsettled or _wins_at_worst(first, own, unsettled, votes)) else None,
        leader=leader,
        corrected=votes is not None,
        outcome="",
        jurors=_biases(run, verdicts),
        losses=_losses(leader, own[leader]) if leader else (),
        items=len({one.item for one in verdicts}),
        verdicts=len(verdicts),
        unmatched=unmatched,
        missing=sum(one.missing for one in unsettled),
        groups=_groups(run, verdicts, votes),
    )
    asked = f"“{as_heading(run.definition.answer.fields[name].ask or name)}”"
    return replace(found, outcome=_outcome(found, asked), cautions=tuple(_cautions(found, verdicts, is_joined)))


def paired(run: Swarm, leading: Sequence[str] = ()) -> PairResult | None:
    """None for a run that compares no systems. It is of the first preference, unless `leading` names another."""
    if not run.systems:
        return None
    first, *others = preferences(run, leading)
    return replace(_result(run, first), others={name: _result(run, name) for name in others})


def pair_lines(found: PairResult | None) -> Iterator[str]:
    """For where the whole layout would be too much."""
    if found is None:
        return
    yield from (one.outcome for one in (found, *found.others.values()))
    if found.verdicts:
        shares = [
            f"{name} {percent(one.estimate)}" + (f" ({one.cards} voted on)" if found.corrected else "")
            for name, one in found.systems.items()
        ]
        yield f"Share of wins, with a tie as a half: {first_few(shares, 10)}; on {count(found.items, 'item')}."
    for juror, one in list(found.jurors.items())[:5]:
        yield (
            f"Juror {juror} picks the first text {percent(one.position.estimate)} of the time and the longer "
            f"{percent(one.length.estimate)}, and contradicts itself on {percent(one.contradiction.estimate)} of pairs."
        )
    if found.winner and found.losses:
        lost = list(dict.fromkeys(loss.item for loss in found.losses))
        whose = "By the jurors alone, " if found.corrected else ""
        yield f"{whose}“{found.winner}” loses on {count(len(lost), 'item')}: {first_few(lost, 5)}."
    yield from found.cautions


class ShareShift(Struct, frozen=True):
    a: Estimate
    b: Estimate
    change: Gap
    """Corrected for the number of systems."""


class PairComparison(Struct, frozen=True):
    field: str
    sentence: str
    systems: dict[str, ShareShift]
    """Those that both runs have."""
    corrected: bool
    """Both runs have people's votes, and the shares draw on them."""


def _shift_sentence(shifts: Mapping[str, ShareShift], same_systems: bool) -> str:
    if not (tested := {name: one for name, one in shifts.items() if one.change.estimate is not None}):
        return "The runs have no system with a share of wins in both, so there is nothing to compare."
    name, one = min(tested.items(), key=lambda shift: (shift[1].change.p, -(shift[1].change.estimate or 0)))
    gap, unlike = one.change, "" if same_systems else " Its opponents differ between the runs."
    reach = "" if gap.low is None else f" (95% interval {points(gap.low)} to {points(gap.high)})"
    return (
        f"“{name}” wins {percent(one.a.estimate)} of its pairs in A and {percent(one.b.estimate)} in B, a change of "
        f"{points(gap.estimate)} points{reach}, which {'is clear' if gap.clear else 'may be chance'}.{unlike}"
    )


def compared_pairs(a: Swarm, b: Swarm) -> PairComparison | None:
    """None unless both runs compare systems. Items with the same id are taken to be the same."""
    if not (a.systems and b.systems):
        return None
    name = preferences(a)[0]
    votes = votes_on(a, name), votes_on(b, name)
    x, y = (system_tables(run, name, own if all(votes) else None) for run, own in zip((a, b), votes, strict=True))
    common = [system for system in x if system in y]
    contrasts = [share_gap(x[system], y[system]) for system in common]
    is_one_test = len(x) == len(y) == len(common) == 2  # Each of two shares is the rest of the other.
    gaps = [one.judged() for one in contrasts] if is_one_test else corrected(contrasts)
    shifts = {s: ShareShift(estimate(x[s]), estimate(y[s]), gap) for s, gap in zip(common, gaps, strict=True)}
    return PairComparison(name, _shift_sentence(shifts, x.keys() == y.keys()), shifts, all(votes))
