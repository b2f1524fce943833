"""A run beside the answers of people: what they would say of all its units, and how far off the model is."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.analysis.calibration import Answered, CalibratedField, Figure, calibrated
from ledger.analysis.intervals import LEVEL
from ledger.core.swarm.calibration import drawn, fields_in_order, noun, ratings_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.human import RATER, Rating, answerable
from ledger.projections.log import who
from ledger.projections.swarm.corrected_words import glance, headline, summary_lines
from ledger.projections.swarm.uncertainty import Uncertainty
from ledger.projections.views import Row
from ledger.text.escaping import count, first_few
from ledger.text.markup import Html

FEW = 30
_ODD = 3.5
"""Standard errors. One random sample in two thousand is that far off."""
_NO_CHANCE = 0.001
"""How seldom units that were chosen in another way may pass for some of a sample."""


class Calibration(Struct, frozen=True, kw_only=True, rename="camel"):
    summary: str
    """The leading field's result, in a sentence."""
    fields: dict[str, CalibratedField]
    """The leading one first."""
    level: float = LEVEL
    assumption: str
    picked: bool
    """The people answered exactly a sample that `--pick` draws."""
    of: str
    """What they answered: "unit" or "item"."""
    file: str
    answers: int
    """Rows of that file."""
    attached_by: str
    attached_at: str
    replaces: int
    """How many earlier calibrations the log has."""
    cautions: tuple[str, ...]

    def _glance(self) -> Html:
        return glance(self)

    def _summary(self) -> list[str]:
        return summary_lines(self)


def _skips_count(run: Swarm, name: str) -> bool:
    """As in the tally, to skip the rate's question may be to say no. If the model did, then so may people."""
    measures = run.definition.tally
    return name == measures.rate and measures.base == "all" and any(name not in said for said in run.answers.values())


def _answered(
    run: Swarm, name: str, ratings: Sequence[Rating], keyed: Mapping[str, Sequence[str]]
) -> dict[str, Answered]:
    """By key."""
    answers, weights, skipped = run.answers, run.weights, False if _skips_count(run, name) else None
    people: dict[str, dict[str, Any]] = {}
    for rating in ratings:
        if (said := rating.said.get(name, skipped)) is not None:
            people.setdefault(rating.key, {})[rating.rater] = said
    found = {}
    for key, ids in keyed.items():
        model = [said for id in ids if id in answers and (said := answers[id].get(name, skipped)) is not None]
        found[key] = Answered(model, people.get(key, {}), weights.get(ids[0], 1.0))
    return found


def _as_tallied(name: str, found: CalibratedField, doubts: Uncertainty) -> CalibratedField:
    """The model's own interval is the one that stands beside the tally, where that is of the same figure."""
    tallied = None
    if doubts.rate and doubts.rate.field == name:
        tallied = Figure((rate := doubts.rate.all).rate, rate.low, rate.high)
    elif name in doubts.means:
        tallied = Figure((mean := doubts.means[name].all).mean, mean.low, mean.high)
    return replace(found, model=tallied) if tallied and tallied.estimate == found.model.estimate else found


def _cautions(fields: Mapping[str, CalibratedField], of: str) -> Iterator[str]:
    if few := [f"{name} ({field.rated})" for name, field in fields.items() if field.rated < min(FEW, field.units)]:
        yield f"People answered fewer than {FEW} {of}s on {first_few(few, 10)}. Read those intervals as rough."
    if odd := [name for name, field in fields.items() if field.oddness > _ODD]:
        yield (
            f"The {of}s that people answered do not look picked at random: on {first_few(odd, 10)}, the model answers "
            "them unlike the rest. The corrected figure may be wrong. Draw a sample with --pick."
        )


def _gaps(run: Swarm, name: str, answered: Mapping[str, Answered], keys: Set[str]) -> Iterator[str]:
    """`keys` are those that people answered on any field."""
    of = noun(run)
    if _skips_count(run, name):
        yield (
            f"To skip {name} counts as no, as in the tally: for the model, and for a person who answered another "
            "field. For a person who skipped them all, write no."
        )
    if blank := [key for key, one in answered.items() if key in keys and one.model and not one.people]:
        which = f"{count(len(blank), of)} where people answered only other fields"
        yield f"Left out of {name}: {which} ({first_few(blank, 5)}). If they differ from the rest, its figures are off."
    if alone := [key for key, one in answered.items() if one.people and not one.model]:
        which = f"{count(len(alone), of)} that people answered and the model did not"
        yield f"Left out of {name}: {which} ({first_few(alone, 5)})."


def _how_picked(keys: Set[str], order: Sequence[str]) -> tuple[bool, str]:
    """Whether they are exactly the start of the draw, and what is known. In most surveys, some do not reply."""
    places = [at for at, key in enumerate(order, 1) if key in keys]
    if len(places) == len(keys):
        if (reach := places[-1]) == len(keys):
            return True, "They are the sample that --pick draws."
        if (reach / len(order)) ** len(keys) < _NO_CHANCE:
            return False, (
                f"They are {len(keys)} of the first {reach} that --pick draws. That leaves {reach - len(keys)} "
                "with no answer: if those differ from the rest, the figures are off."
            )
    return False, "The ledger cannot tell whether they were."


def calibration(run: Swarm, doubts: Uncertainty) -> Calibration | None:
    """Of the last people's answers, against the model's as they stand. None if no field has both."""
    if run.calibrated is None or not isinstance(event := run.calibrated.event, ev.Calibrated):
        return None
    ratings, of, keyed = [rating for _, rating in ratings_of(event, run.blob)], noun(run), run.keyed()
    asked = {name for rating in ratings for name in rating.said}
    keys, fields = {rating.key for rating in ratings}, dict[str, CalibratedField]()
    cautions: list[str] = []
    for name in filter(asked.__contains__, fields_in_order(run)):
        answered = _answered(run, name, ratings, keyed)
        cautions += _gaps(run, name, answered, keys)
        units = [one for one in answered.values() if one.model]
        if any(one.people for one in units):
            found = calibrated(run.definition.answer.fields[name], units, event.epsilon, event.precision.get(name))
            fields[name] = _as_tallied(name, found, doubts)
    if not fields:
        return None
    if run.items and len(raters := {rating.rater for rating in ratings}) == 1 and all(raters):
        cautions.append("One rater gave all the people's answers. The interval does not cover how others would differ.")
    picked, known = _how_picked(keys, drawn(run))
    return Calibration(
        summary=headline(next(iter(fields.values()))),
        fields=fields,
        assumption=f"This assumes that the {of}s which people answered were picked at random from the run's. {known}",
        picked=picked,
        of=of,
        file=event.path,
        answers=len(ratings),
        attached_by=who(run.calibrated.actor),
        attached_at=run.calibrated.time,
        replaces=len(run.calibrations) - 1,
        cautions=(*cautions, *_cautions(fields, of)),
    )


# The sheet that people fill in: a random sample of a run's units or items, with none of the model's answers.


def attached(run: Swarm) -> dict[str, list[Rating]]:
    """By key, what people have answered so far."""
    found: dict[str, list[Rating]] = {}
    if run.calibrated and isinstance(event := run.calibrated.event, ev.Calibrated):
        for _, rating in ratings_of(event, run.blob):
            found.setdefault(rating.key, []).append(rating)
    return found


def sample(run: Swarm, size: int, done: Collection[str]) -> list[str]:
    """Always the run's own draw, since those that are `done` may have been chosen in any way."""
    keys, what = drawn(run), noun(run)
    if size > len(keys):
        raise SwarmError(f"--pick {size} is more than the {count(len(keys), f'answered {what}')} of run {run.id}.")
    if size <= (whole := sum(1 for _ in takewhile(done.__contains__, keys))):
        least = f"more than the {count(whole, what)} that people have answered" if whole else "at least 1"
        raise SwarmError(f"--pick takes the size of the whole sample, which must be {least}.")
    return keys[:size]


def _cell(said: object) -> object:
    if isinstance(said, bool):
        return "yes" if said else "no"
    return ("; ".join(said) or "none") if isinstance(said, list) else said


def sheet_rows(run: Swarm, keys: Sequence[str], done: dict[str, list[Rating]]) -> Iterator[Row]:
    """All with the same columns. Answers that are on record are filled in, since the sheet will replace them."""
    fields = answerable(run.definition.answer.fields)
    named = RATER not in fields and (run.items or any(one.rater for given in done.values() for one in given))
    prefix, about = ("item", run.item) if run.items else ("card", run.cards.__getitem__)
    shown = {key: about(key) for key in keys}
    names = dict.fromkeys(name for told in shown.values() for name in told if name != "id")
    for key in keys:
        for rating in done.get(key, [Rating(key, "", {})]):
            row: Row = {"id": key} | ({RATER: rating.rater} if named else {})
            row |= {f"{prefix}_{name}": shown[key].get(name) for name in names}
            yield row | {name: _cell(rating.said.get(name)) for name in fields}
