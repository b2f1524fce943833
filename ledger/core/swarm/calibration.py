"""People's answers on a run's record, and the sample of units for which to ask them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, pairwise, product
from math import fsum, inf
from operator import or_
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import Digest, NewBlobs, ReadBlob, is_erased
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.questions.fields import Field
from ledger.contracts.shape import Source
from ledger.core.caveats import MOST_LISTED
from ledger.core.state import Run, require
from ledger.core.swarm.looks import arms_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods import human, pick, variants
from ledger.methods.human import Expected, Rating, Sheet
from ledger.methods.pairing import systems_in
from ledger.text.escaping import count, first_few, suggest
from ledger.text.figures import amount

_RATING = msgspec.json.Decoder(Rating)


def asked_in(run: Run) -> Swarm:
    """The run whose questions and ids people answer by: itself, or a study's first cell."""
    first = cast(Swarm, run.members()[0])
    return first if first is run else first.with_unasked()


def seen_factors(run: Run) -> dict[str, tuple[str, ...]]:
    """What a study varies that a person can see, which the model is not. Empty for any other run."""
    return {name: values for name, values in run.design()[0].items() if name != MODEL}


def seen_variants(run: Run) -> list[tuple[str, ...]]:
    return list(product(*seen_factors(run).values()))


def variant_seen(run: Run, rating: Rating) -> tuple[str, ...]:
    return tuple(rating.vary[name] for name in seen_factors(run))


def noun(run: Run) -> str:
    """The word for what people rate in this run: "item" or "unit"."""
    return "item" if asked_in(run).items else "unit"


def require_answerable(run: Run) -> None:
    if not human.answerable(asked_in(run).definition.answer.fields):
        raise SwarmError(
            f"Run {run.id} asks nothing that can be calibrated: that takes a boolean, a scale, a number or a choice."
        )


def require_answers(run: Run) -> None:
    if not run.valid_units():
        raise SwarmError(f"Run {run.id} has no answers on record. Once its units have answered: swarm tally {run.id}")


def check_settings(run: Run, epsilon: float, precision: Mapping[str, float]) -> None:
    if not 0 <= epsilon < 1:
        raise SwarmError(f"--epsilon takes a share from 0 to below 1, such as 0.1 or 0.2, not {epsilon:g}.")
    fields = human.answerable(asked_in(run).definition.answer.fields)
    for name, wanted in precision.items():
        if name not in fields:
            raise SwarmError(f'--precision names "{name}", which is no field to calibrate. {suggest(name, fields)}')
        is_share = fields[name].is_share
        if not 0 < wanted < (1 if is_share else inf):
            takes = "a share above 0 and below 1, such as 0.03 or 3%" if is_share else "a number above 0"
            raise SwarmError(f"--precision of {name} takes {takes}, not {wanted:g}.")


def systems_by_item(run: Swarm) -> dict[str, list[str]]:
    """Those that have a text. Empty unless the run compares systems."""
    outputs = zip(run.items.keys, run.items.outputs, strict=False) if run.items else ()
    return {key: systems_in(bits, run.systems) for key, bits in outputs}


def expected(run: Run, *, paired: bool) -> Expected:
    """What a table of people's answers must hold. People who are not `paired` with units have groups for an id."""
    asked = asked_in(run)
    fields, factors = asked.definition.answer.fields, seen_factors(run)
    if paired:
        return Expected(
            fields, asked.keyed(), noun(run), factors, pairs=systems_by_item(asked), run=run.id, study=run.driven_as
        )
    if systems_by_item(asked):
        raise SwarmError(
            "A vote is on the texts of one item, so --benchmark does not apply. Give each row its item's id."
        )
    names = dict.fromkeys((*next(iter(asked.cards.values())), *asked.definition.tally.group_by))
    groups = [name for name in names if name != "id" and not name.startswith("answer.")]
    return Expected(fields, None, noun(run), factors, groups, study=run.driven_as)


def _read(wanted: Expected, source: Source, encoding: str | None, method: int = human.LATEST) -> Sheet:
    return pick(human.METHODS, method, "reading people's answers")(source, wanted, encoding)


def require_kept_alike(wanted: Expected, source: Source, sheet: Sheet) -> None:
    """Unused columns may identify people and are not kept, so the result must not need those."""
    if (lean := sheet.without_spare) and _read(wanted, replace(source, data=lean), None).ratings != sheet.ratings:
        raise SwarmError(f"{source.path} has columns that are not counted. Remove them, and attach it again.")


def attach(
    kind: type[ev.Calibrated],
    source: Source,
    encoding: str | None,
    sheet: Sheet,
    epsilon: float,
    precision: dict[str, float],
    blobs: NewBlobs,
) -> ev.Calibrated:
    rows = enumerate(map(msgspec.json.encode, sheet.ratings))
    return kind(
        path=source.path,
        file=blobs.keeper("the sheet")(sheet.without_spare or source.data),
        encoding=None if sheet.without_spare else encoding,
        method=human.LATEST,
        ratings=tuple(blobs.keeper(f"rating {at}")(row) for at, row in rows),
        epsilon=epsilon,
        precision=precision,
    )


def both_answered(run: Run, ratings: Iterable[Rating]) -> bool:
    """Whether the model answered anything that a person did. A skip is an answer where it counts as no."""
    keyed, tally = asked_in(run).with_unasked().keyed(), asked_in(run).definition.tally
    skip = tally.rate if tally.base == "all" else None
    return any(
        (answer := cell.units[id].answer) is not None and any(name == skip or name in answer for name in one.said)
        for one in ratings
        for cell in cast(Sequence[Swarm], run.members())
        for id in keyed[one.key]
        if id in cell.units
    )


def ratings_of(event: ev.Calibrated, blob: ReadBlob) -> Iterator[tuple[Digest, Rating]]:
    """The rows of people's answers that were not erased, each with the name of its blob."""
    for name in event.ratings:
        if not is_erased(content := blob(name)):
            yield name, _RATING.decode(content)


def check_calibration(run: Run, event: ev.Calibrated) -> None:
    """Replay a calibration. If its file was erased, the remaining rows must still be valid answers."""
    check_settings(run, event.epsilon, event.precision)
    wanted = expected(run, paired=not isinstance(event, ev.Benchmarked))
    if not is_erased(data := run.blob(event.file)):
        sheet = _read(wanted, Source(human.LABEL, event.path, data), event.encoding, event.method)
        again = list(map(msgspec.json.encode, sheet.ratings))
        require(again == list(map(run.blob, event.ratings)), "reading its file again gives other answers of people")
        return
    fields, keys, seen = human.answerable(wanted.fields), wanted.keys or {""}, set(seen_variants(run))
    left = [(one, variant_seen(run, one)) for _, one in ratings_of(event, run.blob)]
    fit = all(one.key in keys and variant in seen for one, variant in left)
    fit &= all(one.pair in [*combinations(wanted.pairs.get(one.key, ()), 2)] for one, _ in left if wanted.pairs)
    valid = not any(fields[name].problem(said) for one, _ in left for name, said in one.said.items())
    distinct = wanted.keys is None or len({(one.key, one.rater, variant, one.pair) for one, variant in left}) == len(
        left
    )
    require(fit and valid and distinct, "its people's answers break the contract")


def fields_in_order(run: Run) -> list[str]:
    """The fields that can be calibrated, the leading one first."""
    fields = human.answerable(asked_in(run).definition.answer.fields)
    return [name for name in dict.fromkeys((*asked_in(run).definition.tested[:1], *fields)) if name in fields]


def _given(run: Run, event: ev.Calibrated) -> Counter[tuple[str, object, Any]]:
    """People's answers counted by field, key, variant and value. A later file may name their raters."""
    rows = (((one.key, *one.vary.values(), *one.pair), one.said) for _, one in ratings_of(event, run.blob))
    cells = ((name, key, said) for key, answers in rows for name, said in answers.items())
    return Counter((name, key, tuple(said) if isinstance(said, list) else said) for name, key, said in cells)


def sets_replaced(run: Run) -> int:
    """The same answers, attached again to ask about another precision, replace nothing."""
    events = [entry.event for entry in run.calibrations if type(entry.event) is ev.Calibrated]
    return sum(one != later for one, later in pairwise(_given(run, event) for event in events)) if events[1:] else 0


def _gave(field: Field, said: Sequence[Any]) -> str:
    if not said:
        return "no answer"
    if field.numeric and field.is_share:
        return f"{sum(said)} of {len(said)} yes"
    if field.numeric:
        return f"mean {amount(fsum(value / len(said) for value in said))} of {count(len(said), 'answer')}"
    chosen = Counter(option for value in said for option in (value if isinstance(value, tuple) else [value]))
    option, times = next(iter(chosen.most_common(1)), ("none", len(said)))
    return f'{times} of {len(said)} "{option}"'


def recalibration_caveat(run: Run) -> str | None:
    """The caveat that calibrating again dropped or changed people's answers. Only adding some raises none."""
    events = [entry.event for entry in run.calibrations if isinstance(entry.event, ev.Calibrated)]
    kinds = ([_given(run, one) for one in events if type(one) is kind] for kind in (ev.Calibrated, ev.Benchmarked))
    return " ".join(filter(None, (_dropped(run, sets) for sets in kinds if sets))) or None


def _dropped(run: Run, sets: Sequence[Counter[tuple[str, object, Any]]]) -> str | None:
    if not (lost := reduce(or_, sets) - sets[-1]):
        return None
    name = next(filter({field for field, _, _ in lost}.__contains__, fields_in_order(run)))
    field = asked_in(run).definition.answer.fields[name]
    *earlier, now = (_gave(field, [said for of, _, said in given.elements() if of == name]) for given in sets)
    return (
        f"Calibrating again dropped or changed {count(lost.total(), 'answer')} of people. "
        f"On {name}, earlier: {first_few(list(dict.fromkeys(earlier)), MOST_LISTED)}; now: {now}."
    )


def drawn(run: Run) -> list[str]:
    """The answered units or items in a random order that follows from the run's id, so that nobody can draw again.

    A sample is the start of it, and a larger sample holds a smaller one.
    """
    asked, cells = asked_in(run), cast(Sequence[Swarm], run.members())
    whole = ((key, ids) for key, ids in asked.keyed().items() if asked.erased_cards.isdisjoint(ids))
    keys = [key for key, ids in whole if any(c.units[id].answer for c in cells for id in ids if id in c.units)]
    if cells[1:] and any(cell.unasked for cell in cells):  # A person's variant must have been put to their card.
        arms, dealt = [arm[0].keyed() for arm in arms_of(cells)], deal_people(run, keys).variants
        keys = [key for key in keys if key in arms[dealt[key]]]
    return variants.shuffled(run.id, keys)


def deal_people(run: Run, keys: Collection[str], method: int = variants.LATEST) -> ev.PeopleDealt:
    """A variant for each of the `keys`. It is the same in every sample that has that key."""
    deal = pick(variants.METHODS, method, "dealing people to variants")
    dealt, wanted = deal(run.id, asked_in(run).keyed(), len(seen_variants(run))), set(keys)
    return ev.PeopleDealt(method=method, variants={key: at for key, at in dealt.items() if key in wanted})
