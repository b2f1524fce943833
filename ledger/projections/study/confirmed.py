"""A study corrected by real people's answers, and whether they confirm the model's winner."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.calibration import CalibratedField, calibrated
from ledger.analysis.comparisons import more_to_tell, uneven_p
from ledger.analysis.table import AnswerTable
from ledger.core.state import Run
from ledger.core.study import Study, Values
from ledger.core.swarm.calibration import drawn, noun, seen_factors, sets_replaced
from ledger.projections.log import who
from ledger.projections.study.findings import Findings, Variant, VariantTable, findings, findings_of
from ledger.projections.study.people import Seen, ratings_in, variants_seen
from ledger.projections.swarm.calibration import FEW, ODD, gaps, how_picked, opposed
from ledger.projections.swarm.wording import corrected_sentence
from ledger.text.escaping import count, first_few
from ledger.text.figures import step

Verdict = Literal["confirmed", "overturned", "too-few", "no-difference", "people-decide", "one-variant", "unranked"]
_UNEVEN = 0.01
"""How seldom variants that lose people alike may be taken not to."""


class PeopleOnVariant(Struct, frozen=True):
    values: Values
    people: int
    figures: CalibratedField | None
    """Of the measure. None where no person answered it."""


class Attached(Struct, frozen=True, rename="camel"):
    run: str
    """The study, or one of its cells."""
    file: str
    answers: int
    attached_by: str
    attached_at: str
    replaces: int


class Confirmation(Struct, frozen=True, kw_only=True, rename="camel"):
    summary: str
    verdict: Verdict
    people: int
    more: int | None
    """How many more people it would take, over all variants. None unless they are too few."""
    variants: tuple[PeopleOnVariant, ...]
    picked: bool
    """The people are exactly a sample that `--pick` dealt, and each saw the variant that it dealt them."""
    assumption: str
    attached: tuple[Attached, ...]
    cautions: tuple[str, ...]


class ConfirmedFindings(Findings, frozen=True, kw_only=True):
    """Every figure of its own is corrected, and it has only the questions that people answered."""

    calibration: Confirmation
    model: Findings
    """What the model alone gives."""

    @property
    def is_corrected(self) -> bool:
        return True


def of_model(found: Findings) -> Findings:
    return found.model if isinstance(found, ConfirmedFindings) else found


def _attached(run: Run) -> Iterator[Attached]:
    if (entry := run.calibrated) and isinstance(entry.event, ev.Calibrated):
        earlier = sets_replaced(run)
        yield Attached(run.id, entry.event.path, len(ratings_in(run, entry)), who(entry.actor), entry.time, earlier)


def _size(found: Findings, amount: float) -> str:
    return f"{step(amount, found.share).removeprefix('+')}{' points' if found.share else ''}"


def _more(found: Findings, rivals: Sequence[Variant], each: Sequence[PeopleOnVariant]) -> tuple[int, str]:
    """How many more people would part the leader from those rivals four times in five, and what that rests on.

    A lead near zero would take endless people, so none is taken to be smaller than the precision that was asked for.
    """
    least = max((one.figures.more.precision for one in each if one.figures), default=0)
    needs = []
    for gap in (one.behind for one in rivals):
        size = max(abs(gap.estimate or 0), least) if gap else 0
        if gap is None or (more := more_to_tell(gap, size, float(found.share))) is None:
            short = sum(max(0, FEW - one.people) for one in each) or FEW * len(each)
            return short, f"have at least {FEW} for each variant, from which the intervals hold"
        needs.append((ceil((gap.cards + more) / 2), size))
    wanted, size = max(needs)
    more = max(1, sum(max(0, wanted - one.people) for one in each))
    return round(more, 2 - len(str(more))), f"show a lead of {_size(found, size)}"


def _ruled_out(found: Findings, model: Findings) -> str:
    """People who are too few to name a winner may still show that the model's lead is too large."""
    ours, theirs = ([one.values for one in side.rivals[:2]] for side in (model, found))
    claimed, left = model.rivals[1].behind, found.rivals[1].behind
    if not (model.winner and claimed and claimed.low and left and left.low is not None and left.high is not None):
        return ""
    most = left.high if theirs == ours else -left.low if theirs == ours[::-1] else claimed.low
    if most >= claimed.low:
        return ""
    return f" They do rule out its lead of {_size(found, claimed.estimate or 0)}: it is at most {_size(found, most)}."


def _verdict(found: Findings, model: Findings, each: Sequence[PeopleOnVariant]) -> tuple[Verdict, str, int | None]:
    if len(each) == 1:
        said = corrected_sentence(each[0].figures) if each[0].figures else "No person answered the measure."
        return "one-variant", f"People see only one variant, so there is no winner to confirm. {said}", None
    if not model.same_cards:
        return "unranked", "This cut keeps other cards in each variant, so there is no winner to confirm.", None
    its = f"the model's winner, {model.label(model.winner)}" if model.winner else ""
    first, *others = found.rivals
    own = next((one for one in others if one.values == model.winner), None)
    if found.winner and not model.winner:
        return "people-decide", f"The model had no winner, and people give one: {found.label(found.winner)}.", None
    if found.winner and not own:
        return "confirmed", f"People confirm {its}.", None
    if own and own.behind and own.behind.clear:
        ahead = "wins" if found.winner else "is clearly ahead of it"
        return "overturned", f"People overturn {its}: with their answers, {found.label(first.values)} {ahead}.", None
    rivals = [own] if own else [one for one in others if not (one.behind and one.behind.clear)]
    least = max((one.figures.more.precision for one in each if one.figures), default=0)
    if all(one.behind and one.behind.high is not None and one.behind.high < least for one in rivals):
        close = f"{found.label(first.values)} and {first_few([found.label(one.values) for one in rivals], 3)}"
        opening = f"People do not confirm {its}" if its else "People give no winner either"
        return "no-difference", f"{opening}: {close} are less than {_size(found, least)} apart.", None
    more, would = _more(found, rivals, each)
    unknown = f"whether {its}, holds: it is not confirmed" if its else "which variant wins"
    takes = f"It would take about {count(more, 'more person', 'more people')} to {would}"
    if more + sum(one.people for one in each) > model.cards and not model.items:
        takes += f", which is more than the study's {count(model.cards, 'card')}"
    return "too-few", f"People are too few to tell {unknown}. {takes}.{_ruled_out(found, model)}", more


def _how_dealt(study: Study, seen: Sequence[Seen]) -> tuple[bool, str, list[str]]:
    """Whether all is as --pick dealt it, what is known of that, and who saw another variant than they were dealt."""
    if study.uncut:  # People were dealt before any cut.
        return _how_dealt(study.uncut, variants_seen(study.uncut))
    given = ratings_in(study, study.calibrated)
    moved = [one.key for one in given if one.key in study.dealt and one.vary != seen[study.dealt[one.key]].values]
    keys = {one.key for one in given}
    if moved or not keys or not keys <= study.dealt.keys() or any(cell.calibrated for cell in study.cells):
        return False, "The ledger cannot tell whether they were.", list(dict.fromkeys(moved))
    picked, known = how_picked(keys, drawn(study))
    return picked, f"{known} Each saw the variant that is on record for them.", []


def _dropped_out(study: Study, model: Findings, seen: Sequence[Seen]) -> tuple[str, float]:
    """If some variant lost more of the people it was dealt than chance explains: how many, and by what share."""
    dealt, answered = Counter(study.dealt.values()), [{rating.key for rating in one.ratings} for one in seen]
    if len(dealt) < 2 or any(study.dealt.get(key) != at for at, keys in enumerate(answered) for key in keys):
        return "", 0
    shares = [(len(answered[at]), size) for at, size in dealt.items()]
    rates = [replied / size for replied, size in shares]
    if not (uneven_p(shares) < _UNEVEN and min(rates)):
        return "", 0
    fewest = sorted(dealt, key=lambda at: len(answered[at]) / dealt[at])
    each = first_few([f"{len(answered[at])} of {dealt[at]} for {model.label(seen[at].values)}" for at in fewest], 6)
    return f"Of those who were dealt a variant, unlike shares answered: {each}.", 1 - min(rates) / max(rates)


def _cautions(study: Study, found: Findings, each: Sequence[PeopleOnVariant], moved: Sequence[str]) -> Iterator[str]:
    of = noun(study)
    if moved:
        yield (
            f"{count(len(moved), of)} had another variant than --pick dealt ({first_few(moved, 5)}). "
            "Unless those were dealt at random too, every lead may be wrong."
        )
    if none := [found.label(one.values) for one in each if not one.people]:
        yield f'No person answered "{found.measure}" for {first_few(none, 5)}. To ask some: --pick N on the study.'
    if few := [one.people for one in each if one.figures and one.people < min(FEW, one.figures.units)]:
        yield f"Fewer than {FEW} people answered {count(len(few), 'variant')}. Read those intervals as rough."
    if odd := [found.label(one.values) for one in each if one.figures and one.figures.oddness > ODD]:
        yield (
            f"The {of}s that people answered for {first_few(odd, 5)} do not look picked at random: the model answers "
            "them unlike the rest. The corrected figures may be wrong. Draw a sample with --pick."
        )


def _on_variant(seen: Seen, asked: VariantTable, settings: ev.Calibrated, measure: str) -> PeopleOnVariant:
    rated = asked.table.rated
    figures = calibrated(asked.table, settings.epsilon, settings.precision.get(measure)) if rated else None
    return PeopleOnVariant(seen.values, rated, figures)


def confirmed(study: Study) -> Findings:
    """The model's findings, corrected wherever people's answers are attached to the study or to one of its cells."""
    model, runs = findings(study), (study, *study.cells)
    events = [run.calibrated.event for run in runs if run.calibrated]
    if not (events and isinstance(settings := events[0], ev.Calibrated) and (measure := model.measure)):
        return model
    seen = variants_seen(study)
    asked = [VariantTable(one.values, one.table(measure), one.cells) for one in seen]
    by_values = {tuple(one.values.values()): one for one in seen}
    factors = [factor for factor in study.opening.factors if factor.name in seen_factors(study)]
    answered = {name for one in seen for rating in one.ratings for name in rating.said}

    def table(one: VariantTable, name: str) -> AnswerTable:
        own = by_values[tuple(one.values.values())]
        return own.table(name) if name in answered else AnswerTable(own.cells[0].definition.answer.fields[name], [])

    found = findings_of(study, asked, factors, table)
    each = [_on_variant(*pair, settings, measure) for pair in zip(seen, asked, strict=True)]
    found = replace(found, questions={n: one for n, one in found.questions.items() if n in answered}, changes=None)
    if not all(one.people for one in each):  # A variant would lead only because people saw no other.
        found = replace(found, leader=None, tied=(), revenue=None)
    (verdict, summary, more), (picked, known, moved) = _verdict(found, model, each), _how_dealt(study, seen)
    uneven, lost = _dropped_out(study, model, seen)
    if uneven and model.same_cards:
        least, most = asked[0].table.field.bounds
        leads = [(one.behind and one.behind.low) or 0 for one in found.rivals[1:]]
        if not (found.winner and min(leads) > lost * (most - least)):  # Else it wins whatever they would have said.
            found, verdict, more = replace(found, winner=None, leader=None, tied=(), revenue=None), "unranked", None
            summary = f"People's answers give no winner, since those who left may be unlike those who stayed. {uneven}"
    against = {f"{measure} for {model.label(one.values)}": one.figures for one in each if one.figures}
    doubts = [f"{uneven} Each figure is of those who stayed, so every lead may be off."] if uneven else []
    left_out = (
        gap
        for one, own in zip(seen, asked, strict=True)
        for gap in gaps(one.cells[0], measure, own.table, {rating.key for rating in one.ratings})
    )
    calibration = Confirmation(
        summary=summary,
        verdict=verdict,
        people=sum(one.people for one in each),
        more=more,
        variants=tuple(each),
        picked=picked,
        assumption=f"This assumes that the {noun(study)}s which people answered were picked at random from the "
        f"study's, and dealt to the variants at random. {known}",
        attached=tuple(one for run in runs for one in _attached(run)),
        cautions=(*doubts, *_cautions(study, model, each, moved), *opposed(against), *dict.fromkeys(left_out)),
    )
    return ConfirmedFindings(**asdict(found), calibration=calibration, model=model)
