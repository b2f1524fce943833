"""What a follow-up adds to a result: who changed their mind, and the first round, once units have heard each other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, cast

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.questions.answer import Contract
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import tested_fields
from ledger.core.state import Spending
from ledger.core.swarm.cuts import Chosen
from ledger.core.swarm.rounds import PastRound
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import AnswerSource, FiledAnswer, Unit
from ledger.projections.swarm.jury import MOST_LISTED, JuryResult, judged
from ledger.projections.swarm.pairs import PairResult, paired
from ledger.projections.swarm.questions import Question, first_closed, questions
from ledger.projections.swarm.wording import figures_sentence, group_lines, item_lines, leading_sentence
from ledger.result.blocks import Block, Fold, Headline, Note, Paragraph, Section, Table, TableRow
from ledger.text import js
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, as_heading, level, origin, percent, span

WHY_FIRST = "Units who have heard each other are not independent, so only the first round's intervals hold."
_NO_WINNER = "Jurors who have heard each other name no winner."
_IN_SIGHT, _MOST_LISTED = 12, 500


class FirstRound(Struct, frozen=True, kw_only=True):
    """The answers that were given before any unit had heard another."""

    round: int
    run: str
    answered: int
    measure: str
    questions: dict[str, Question]
    pairs: PairResult | None
    items: JuryResult | None = None
    figure: str
    answer: str
    """The leading figure, and what it is in words."""
    lines: tuple[str, ...]
    """Each question with its interval, the measure first."""


class ChangeOfMind(Struct, frozen=True):
    unit: str
    before: Any
    after: Any
    answers: tuple[Any, ...]
    """In each round that asked it. None where it gave none."""


class ChangedMinds(Struct, frozen=True):
    rounds: tuple[int, ...]
    """Those that asked the question, with this one."""
    of: int
    """The units that answered it now and before."""
    changed: int
    """Those whose answer is not their first."""
    units: tuple[ChangeOfMind, ...]
    """Those, and the units that changed and came back."""
    sentence: str


class Rounds(Struct, frozen=True, kw_only=True):
    round: int
    runs: tuple[str, ...]
    """Of each round, with this one."""
    independent: bool
    """No unit has heard another."""
    first: FirstRound | None
    """Where they have, and had been asked a closed question before that."""
    changed_minds: dict[str, ChangedMinds]
    """By each closed question that an earlier round asked too."""


def _as_run(run: Swarm, past: PastRound, cut: Chosen | None) -> Swarm:
    """An earlier round as a run, for the one analysis. It has the whole cards only of the units asked again."""
    ids = [id for id in past.answers if id in run.units or not (cut and cut.where)]
    closed = {name: field for name, field in past.contract.fields.items() if not field.free_text}
    source, units = AnswerSource("file"), {}
    for id in ids:
        said = {name: value for name, value in past.answers[id].items() if name in closed}
        filed = ev.AnswerFiled(unit=id, via="file", method=0, answer=said, raw="", file="")
        units[id] = Unit(id, answer=FiledAnswer(filed, run.blob, 0, source))
    split = tuple(name for name in (cut.split if cut else ()) if not name.startswith("answer."))
    split = split if run.units.keys() >= set(ids) else ()
    measures = replace(past.measures, group_by=split, bands=run.definition.tally.bands)
    came = cast(ev.Origin, run.origin)
    came = replace(came, where=past.where, rounds=tuple(takewhile(lambda one: one.run != past.run, came.rounds or ())))
    return replace(
        run,
        opening=replace(cast(ev.RunCreated, run.opening), units=tuple(ids), stopping=UNSET, origin=came),
        definition=replace(
            run.definition,
            answer=Contract(tuple(n for n in past.contract.required if n in closed), closed),
            tally=measures,
        ),
        units=units,
        voidings=[],
        voided=[],
        spent=Spending(),
        n=len(ids),
        answered=len(ids),
        unasked={},
        calibrations=[],
        _cards={id: run.cards.get(id) or past.cards[id] for id in ids},
        _earlier={id: run.earlier.get(id, {}) for id in ids},
    )


def _unheard(run: Swarm, cut: Chosen | None) -> Iterator[tuple[int, PastRound, Swarm]]:
    """The rounds with a closed question, from before its units had heard each other."""
    for number, past in enumerate(takewhile(lambda one: not one.heard, run.past_rounds if run.has_heard else ()), 1):
        if (then := _as_run(run, past, cut)).definition.answer.fields and then.n:
            yield number, past, then


def before_hearing(run: Swarm) -> Swarm | None:
    """Its closed answers from when its units were independent. None if it has none."""
    if run.has_heard:
        return next((then for _, _, then in _unheard(run, None)), None)
    contract = run.definition.answer
    closed = {name: field for name, field in contract.fields.items() if not field.free_text}
    required = tuple(name for name in contract.required if name in closed)
    return replace(run, definition=replace(run.definition, answer=Contract(required, closed)))


def _no_verdict(found: PairResult) -> PairResult:
    systems = {k: replace(s, behind=s.behind and replace(s.behind, clear=False)) for k, s in found.systems.items()}
    name, top = next(iter(systems.items()))
    said = f"“{name}” has a share of wins of {percent(top.estimate)} on {found.field}. {_NO_WINNER}"
    others = {field: _no_verdict(one) for field, one in found.others.items()}
    outcome = found.outcome if top.estimate is None else said
    return replace(found, systems=systems, winner=None, outcome=outcome, others=others)


def pairs_of(run: Swarm, leading: Sequence[str] = ()) -> PairResult | None:
    """As `paired`. Jurors who have heard each other give shares, and no winner."""
    found = paired(run, leading)
    return _no_verdict(found) if found and run.has_heard else found


def _beyond_the_cut(run: Swarm, past: PastRound, cut: Chosen | None) -> str:
    if not (cut and (cut.where or cut.split) and (gone := len(past.answers.keys() - set(run.opening.units)))):
        return ""
    so = "so this cut leaves them out" if cut.where else "so it is not split here"
    return f"{count(gone, 'unit')} of that round took no part in this one, {so}. To cut it whole: swarm show {past.run}"


def first_round(run: Swarm, cut: Chosen | None = None) -> FirstRound | None:
    """None unless its units have heard each other."""
    for number, past, then in _unheard(run, cut):
        fields = then.definition.answer.fields
        leading = (*(cut.measure if cut else ()), *first_closed(run), *tested_fields(past.measures, past.contract))
        names = list(dict.fromkeys(name for name in (*leading, *fields) if name in fields))
        asked, pairs, measure = questions(then), paired(then, names), names[0]
        lines = [f"{name}: {figures_sentence(fields[name], asked[name].all)}" for name in names]
        lines = [line for name, line in zip(names, lines, strict=True) if not fields[name].compares]
        lines += group_lines({} if fields[measure].compares else {measure: asked[measure]}, fields)
        if pairs:
            shares = [f"{k} {percent(one.estimate)} ({span(one.low, one.high)})" for k, one in pairs.systems.items()]
            lines.insert(0, f"{pairs.field}: share of wins, with a 95% interval: {first_few(shares, 10)}.")
            figure, answer = percent(next(iter(pairs.systems.values())).estimate), pairs.outcome
        else:
            said = asked[measure].all
            figure = percent(said.rate.estimate) if said.rate else amount(said.mean.estimate) if said.mean else ""
            answer = leading_sentence(measure, fields[measure], said) if said.base else ""
        items = judged(then)
        lines += [*item_lines(items), *_ranked(items), *filter(None, [beyond := _beyond_the_cut(run, past, cut)])]
        answer = f"{answer} {beyond}" if answer and beyond and cut and cut.where else answer
        return FirstRound(
            round=number,
            run=past.run,
            answered=then.n,
            measure=pairs.field if pairs else measure,
            questions=asked,
            pairs=pairs,
            items=items,
            figure=figure,
            answer=answer,
            lines=tuple(lines),
        )
    return None


def _ranked(items: JuryResult | None) -> list[str]:
    places = (
        [f"{one.rank}. {one.item} ({level(one.score, items.share)})" for one in items.ranking if one.rank]
        if items
        else []
    )
    return [f"Ranking: {first_few(places, MOST_LISTED)}."] if places else []


def said_before(run: Swarm) -> Iterator[Block]:
    """For a page: the texts of the earlier rounds that this one's briefs quote."""
    folds: list[Block] = []
    for number, past in enumerate(run.past_rounds if run.has_heard else (), 1):
        names = [name for name, field in past.contract.fields.items() if field.free_text]
        spoke = [id for id, said in past.answers.items() if not said.keys().isdisjoint(names)]
        rows = [
            TableRow(id, [js.as_text(past.answers[id].get(name, "")) for name in names]) for id in spoke[:_MOST_LISTED]
        ]
        title = f"Round {number}: {len(rows)} of {count(len(past.answers), 'unit')}"
        folds += [Fold(title, [Table(("Unit", *names), rows, "prose")])] if rows else []
    if folds:
        yield Section("What was said before", folds, f"{origin(run.kind)} quotes", id="before")


def _is_same_question(a: Field, b: Field | None) -> bool:
    return b is not None and (a.type, set(a.categories or ())) == (b.type, set(b.categories or ()))


def _changed(run: Swarm, name: str, field: Field) -> ChangedMinds | None:
    numbered = enumerate(run.past_rounds, 1)
    asked = {at: past for at, past in numbered if _is_same_question(field, past.contract.fields.get(name))}
    if field.free_text or not asked:
        return None

    def plain(id: str, value: Any) -> Any:
        """A preference is told by its system, and the order in which options were chosen means nothing."""
        if field.compares:
            return run.cards[id].get(value, value)
        return sorted(value) if isinstance(value, list) and field.type != "ranking" else value

    found, of = [], 0
    for id, now in run.answers.items():
        path = [*(past.answers.get(id, {}).get(name) for past in asked.values()), now.get(name)]
        path = [plain(id, value) for value in path]
        if path[-1] is not None and len(given := [value for value in path if value is not None]) > 1:
            of += 1
            if any(value != given[0] for value in given):
                found.append(ChangeOfMind(id, given[0], given[-1], tuple(path)))
    moved = [one for one in found if one.before != one.after]
    moves = Counter(f"from {_shown(field, one.before)} to {_shown(field, one.after)}" for one in moved)
    told = first_few([f"{number} {move}" for move, number in moves.most_common()], 4)
    sentence = f"{len(moved)} of {of} changed their mind on {name} since round {min(asked)}"
    sentence += f": {told} ({first_few([one.unit for one in moved], 8)})." if moved else "."
    sentence += f" {back} changed it and came back." if (back := len(found) - len(moved)) else ""
    return ChangedMinds((*asked, len(run.past_rounds) + 1), of, len(moved), tuple(found), sentence)


def _shown(field: Field, value: Any) -> str:
    return "no answer" if value is None else str(value) if field.compares else field.shown(value)


def rounds_of(run: Swarm, cut: Chosen | None = None) -> Rounds | None:
    """None for a run that follows no other."""
    if not (before := run.past_rounds):
        return None
    changes = {name: _changed(run, name, field) for name, field in run.definition.answer.fields.items()}
    return Rounds(
        round=len(before) + 1,
        runs=(*(past.run for past in before), run.id),
        independent=not run.has_heard,
        first=first_round(run, cut),
        changed_minds={name: one for name, one in changes.items() if one and one.of},
    )


def _before(first: FirstRound) -> str:
    return f"Round {first.round}, before any unit had heard another"


def with_rounds(found: Rounds | None, lines: Iterable[str]) -> list[str]:
    """A result's lines, between its first round and its changes of mind."""
    if found is None:
        return list(lines)
    changes = [one.sentence for one in found.changed_minds.values()]
    if not (first := found.first):
        return [*lines, *changes]
    before = [f"{_before(first)}:", *(f"  {line}" for line in first.lines)]
    return [*before, *changes, f"Round {found.round}, after they had heard each other:", *(f"  {x}" for x in lines)]


def first_headline(first: FirstRound, side: str = "") -> Headline:
    words = f"{'is the result of' if first.figure else 'This is'} round {first.round}{side}"
    body: list[Block] = [*map(Paragraph, first.lines), Note(f"{WHY_FIRST} They are of run {first.run}.")]
    return Headline(first.figure, f"{words}, before any unit had heard another", body, answer=first.answer)


def _changes(name: str, field: Field, found: ChangedMinds) -> Iterator[Block]:
    columns = ("Unit", *(f"Round {number}" for number in found.rounds))
    listed = islice(found.units, _MOST_LISTED)
    rows = [TableRow(one.unit, [_shown(field, value) for value in one.answers]) for one in listed]
    yield Paragraph(f"“{as_heading(field.ask)}” {found.sentence}" if field.ask else found.sentence)
    if rows:
        yield Table(columns, rows[:_IN_SIGHT])
    if rest := rows[_IN_SIGHT:]:
        yield Fold(count(len(rest), "more unit"), [Table(columns, rest)], more=True)
    if found.units[_MOST_LISTED:]:
        yield Note(f"These are the first {_MOST_LISTED}. The JSON has them all.")


def among_rounds(found: Rounds | None, fields: dict[str, Field], blocks: Iterable[Block]) -> Sequence[Block]:
    """As `with_rounds`, of a result's blocks."""
    if found is None:
        return list(blocks)
    body = [block for name, one in found.changed_minds.items() for block in _changes(name, fields[name], one)]
    changes = [Section("Who changed their mind", body, id="minds")] if body else []
    if found.first is None:
        return [*blocks, *changes]
    after = Section(f"Round {found.round}", [], "all that follows was said after they had heard each other")
    return [first_headline(found.first), *changes, after, *blocks]
