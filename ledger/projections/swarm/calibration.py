"""A run beside the answers of people: what they would say of all its units, and how far off the model is.

Also the sheet that people fill in: a random sample of the run's units or items, with none of the model's answers.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.analysis.calibration import Breakdowns, CalibratedField, calibrated, calibrated_systems
from ledger.analysis.distributions import LEVEL
from ledger.analysis.table import AnswerTable, table_of
from ledger.contracts.questions.fields import TYPES
from ledger.core.state import Run
from ledger.core.swarm.calibration import drawn, fields_in_order, noun, ratings_of, sets_replaced, systems_by_item
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.briefs import names_used
from ledger.methods.counting import others
from ledger.methods.human import RATER, Rating, answerable
from ledger.methods.human_votes import CODE
from ledger.methods.pairing import PLACES, orders_by_code
from ledger.projections.log import who
from ledger.projections.swarm.pairs import preferences, system_tables, votes_on
from ledger.projections.swarm.wording import corrected_sentence
from ledger.projections.views import Row
from ledger.text.encoding import text_of
from ledger.text.escaping import count, first_few

FEW = 30
MOST_GROUPS = 50
ODD = 3.5
"""Standard errors. One random sample in two thousand is that far off."""
_OPPOSED = -0.3
_NO_CHANCE = 0.001
"""How seldom units that were chosen in another way may pass for some of a sample."""


class Calibration(Struct, frozen=True, kw_only=True, rename="camel"):
    summary: str
    """The leading field's result, in a sentence."""
    fields: dict[str, CalibratedField]
    """The leading one first. Empty for a cut in which people answered nothing."""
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


def with_people(table: AnswerTable, name: str, ratings: Sequence[Rating]) -> AnswerTable:
    """If the model skipped the question and that counts as no, then so does a person's skip."""
    skipped, people = False if any(row.skipped for row in table.rows) else None, dict[str, dict[str, Any]]()
    for rating in ratings:
        if (said := rating.said.get(name, skipped)) is not None:
            people.setdefault(rating.key, {})[rating.rater] = said
    return table.with_people(people)


def opposed(fields: Mapping[str, CalibratedField]) -> Iterator[str]:
    """Where the model agrees with people far less than chance would.

    A mere offset does that too, so people's answers must vary, and not rise with the model's.
    """
    alphas = {n: f.agreement.model for n, f in fields.items() if f.people.low != f.people.high and f.model_weight <= 0}
    if names := [name for name, one in alphas.items() if one.alpha and one.alpha < min(_OPPOSED, -3 / one.items**0.5)]:
        yield (
            f"On {first_few(names, 10)}, people say the opposite of the model. If the table's codes or scale run the "
            "other way, the figures are wrong: check with --dry-run, and attach it again with --codes."
        )


def _cautions(fields: Mapping[str, CalibratedField], of: str) -> Iterator[str]:
    whose = {name: f' for "{field.option}"' * bool(TYPES[field.type].compares) for name, field in fields.items()}
    if few := [f"{name}{whose[name]} ({one.rated})" for name, one in fields.items() if one.rated < min(FEW, one.units)]:
        yield f"People answered fewer than {FEW} {of}s on {first_few(few, 10)}. Read those intervals as rough."
    yield from opposed(fields)
    if odd := [name for name, field in fields.items() if field.oddness > ODD]:
        yield (
            f"The {of}s that people answered do not look picked at random: on {first_few(odd, 10)}, the model answers "
            "them unlike the rest. The corrected figure may be wrong. Draw a sample with --pick."
        )


def gaps(run: Swarm, name: str, table: AnswerTable, keys: Set[str]) -> Iterator[str]:
    """`keys` are those that people answered on any field."""
    of, by_model = noun(run), {row.who: row.people for row in table.answered}
    if any(row.skipped for row in table.rows):
        yield (
            f"To skip {name} counts as no, as in the tally: for the model, and for a person who answered another "
            "field. For a person who skipped them all, write no."
        )
    if blank := [key for key, people in by_model.items() if key in keys and not people]:
        which = f"{count(len(blank), of)} where people answered only other fields"
        yield f"Left out of {name}: {which} ({first_few(blank, 5)}). If they differ from the rest, its figures are off."
    if alone := list(dict.fromkeys(row.who for row in table.rows if row.people and row.who not in by_model)):
        which = f"{count(len(alone), of)} that people answered and the model did not"
        yield f"Left out of {name}: {which} ({first_few(alone, 5)})."


def how_picked(keys: Set[str], order: Sequence[str]) -> tuple[bool, str]:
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


def table_with_people(run: Swarm, name: str, table: AnswerTable) -> AnswerTable:
    """A table of the run's answers to that field, with those that people gave."""
    return with_people(table, name, [rating for given in attached(run).values() for rating in given])


def _field(table: AnswerTable, event: ev.Calibrated, name: str, groups: Breakdowns) -> CalibratedField:
    """Pages were sent out under method 1, so it keeps its headline: the jurors' mean, and the model's first option."""
    if event.method == 1:
        table = AnswerTable(table.field, [replace(row, juror=0) for row in table.rows])
    found = calibrated(table, event.epsilon, event.precision.get(name), groups)
    if event.method > 1 or not found.options:
        return found
    option = max(table.field.values, key=lambda one: found.options[one].model.estimate or 0)
    return replace(found, **asdict(found.options[option]), option=option)


def calibration(run: Swarm) -> Calibration | None:
    """Of the last people's answers, against the model's as they stand. None if no field has both.

    Of a run that was cut, it is of the units that the cut kept.
    """
    if run.calibrated is None or not isinstance(event := run.calibrated.event, ev.Calibrated):
        return None
    kept, of = run.keyed(), noun(run)
    ratings = [rating for _, rating in ratings_of(event, run.blob) if rating.key in kept]
    groups = {
        by: own for by, own in run.breakdowns().items() if len(own) <= MOST_GROUPS and not (run.items and by == "item")
    }
    asked = {name for rating in ratings for name in rating.said}
    keys, fields = {rating.key for rating in ratings}, dict[str, CalibratedField]()
    cautions: list[str] = []
    for name in filter(asked.__contains__, fields_in_order(run)):
        if run.definition.answer.fields[name].compares:
            tables = system_tables(run, name, votes_on(run, name))
            if voted := {system: table for system, table in tables.items() if table.rated}:
                fields[name] = calibrated_systems(voted, event.epsilon, event.precision.get(name))
            continue
        table = with_people(table_of([run], name), name, ratings)
        cautions += gaps(run, name, table, keys)
        if any(row.people for row in table.answered):
            fields[name] = _field(table, event, name, others(groups, name))
    if not fields and len(run.units) + len(run.unasked) == len(run.opening.units):
        return None
    if (
        fields
        and (lead := next(iter(run.definition.tally.measure), None))
        and lead not in fields
        and not preferences(run)
    ):
        cautions.append(f"People did not answer {lead}, so its figures are the model's alone.")
    if run.items and len(raters := {rating.rater for rating in ratings}) == 1 and all(raters):
        cautions.append("One rater gave all the people's answers. The interval does not cover how others would differ.")
    picked, known = how_picked(keys, drawn(run)) if keys else (False, "")
    nothing = f"People answered none of these {of}s, so nothing is corrected."
    return Calibration(
        summary=corrected_sentence(next(iter(fields.values()))) if fields else nothing,
        fields=fields,
        assumption=f"This assumes that the {of}s which people answered were picked at random from the run's. {known}",
        picked=picked,
        of=of,
        file=event.path,
        answers=len(ratings),
        attached_by=who(run.calibrated.actor),
        attached_at=run.calibrated.time,
        replaces=sets_replaced(run),
        cautions=(*cautions, *_cautions(fields, of)),
    )


def attached(run: Run) -> dict[str, list[Rating]]:
    """By key, what people have answered so far."""
    found: dict[str, list[Rating]] = {}
    if run.calibrated and isinstance(event := run.calibrated.event, ev.Calibrated):
        for _, rating in ratings_of(event, run.blob):
            found.setdefault(rating.key, []).append(rating)
    return found


def sample(run: Run, size: int, done: Collection[str]) -> list[str]:
    """Always the run's own draw, since those that are `done` may have been chosen in any way."""
    keys, what = drawn(run), noun(run)
    if (whole := sum(1 for _ in takewhile(done.__contains__, keys))) == len(keys):
        raise SwarmError(f"Run {run.id} has no answered {what} that people have not answered, so none is left to pick.")
    if size <= whole:
        least = f"more than the {count(whole, what)} that people have answered" if whole else "at least 1"
        raise SwarmError(f"--pick takes the size of the whole sample, which must be {least}.")
    return keys[:size]


def _cell(said: object) -> object:
    if isinstance(said, bool):
        return "yes" if said else "no"
    return ("; ".join(said) or "none") if isinstance(said, list) else said


def _blind_rows(run: Swarm, keys: Sequence[str], done: dict[str, list[Rating]]) -> Iterator[Row]:
    """A row for each pair of each item. It shows what the jurors were shown, and so no system's name."""
    contract, systems = run.definition.answer, systems_by_item(run)
    used, turned = names_used(text_of(run.blob(run.template)), contract), dict(zip(PLACES, PLACES[::-1], strict=True))
    for key in keys:
        item = run.item(key)
        about = {f"item_{name}": value for name, value in item.items() if name != "id" and f"item.{name}" in used}
        for code, order in orders_by_code(run.id, key, systems[key]).items():
            texts = {f"item_{place}": item[system] for place, system in zip(PLACES, order, strict=True)}
            for one in [one for one in done.get(key, ()) if {*one.pair} == {*order}] or [Rating(key, "", {})]:
                said = one.said if one.pair == order else {name: turned.get(v, v) for name, v in one.said.items()}
                votes = {name: said.get(name) for name in answerable(contract.fields)}
                yield {"id": key, CODE: code, RATER: one.rater, **about, **texts, **votes}


def sheet_rows(run: Swarm, keys: Sequence[str], done: dict[str, list[Rating]]) -> Iterator[Row]:
    """All with the same columns. Answers that are on record are filled in, since the sheet will replace them."""
    if preferences(run):
        yield from _blind_rows(run, keys, done)
        return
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
