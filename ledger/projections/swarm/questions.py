"""Every question of a run with its figures, whatever its tally names; and the tests of a cut's groups."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from ledger.analysis.comparisons import Gap, corrected
from ledger.analysis.estimates import Estimate
from ledger.analysis.summaries import Answers, Summary, against_the_rest, summary
from ledger.analysis.table import AnswerRow, AnswerTable, skips_count, table_of
from ledger.core.swarm.rounds import NO_ANSWER
from ledger.core.swarm.state import Swarm
from ledger.methods.counting import others

Parts = dict[str, dict[str, AnswerTable]]
Places = dict[str, dict[str, list[int]]]
"""Of each group, where its units stand among all, and so where their rows stand in a table."""

QUOTED = 3
"""Of a free text for which the tally asks for no number."""


class Quoted(Struct, frozen=True):
    unit: str
    text: str


class Question(Struct, frozen=True, kw_only=True):
    type: str
    ask: str | None
    best: str | None
    """The end that wins, of a question whose answers are numbers or yes and no."""
    skipped: int
    """Counted units that left it out."""
    all: Summary
    groups: dict[str, dict[str, Summary]] = {}
    quotes: tuple[Quoted, ...] = ()


class GroupTest(Struct, frozen=True):
    field: str
    option: str | None
    by: str
    group: str
    figure: Estimate
    rest: Estimate
    gap: Gap
    """The group less the rest, corrected for all the tests of the cut."""


def answered_table(run: Swarm, name: str, skip_is_no: bool) -> AnswerTable:
    """A skip that is no answer is not a missing answer either, so it has no row."""
    table = table_of([run], name, skip_is_no=skip_is_no)
    if len(table.answered) == run.answered:
        return table
    return table.where(lambda row: row.value is not None or run.units[row.unit].answer is None)


def _places(run: Swarm) -> Places:
    groups = run.breakdowns()
    place = {id: at for at, id in enumerate(run.units)} if groups else {}
    return {by: {label: [place[id] for id in ids] for label, ids in own.items()} for by, own in groups.items()}


def _tables(run: Swarm, name: str, groups: Places, skipped: int) -> tuple[AnswerTable, Parts]:
    """The answers to one question, whole and by group."""
    if skipped and name in run.definition.tally.counts and run.definition.tally.base == "all":
        table = table_of([run], name, skip_is_no=True)  # Its shares are of all, so a skip needs one of its own.
        field = replace(table.field, values=(*table.field.values, NO_ANSWER))
        rows = [replace(row, value=NO_ANSWER, skipped=False) if row.skipped else row for row in table.rows]
        table = AnswerTable(field, rows)
    else:
        table = answered_table(run, name, skips_count(run, name))
    placed: Sequence[AnswerRow | None] = table.rows
    if groups and len(placed) < len(run.units):
        placed = list(map({row.unit: row for row in table.rows}.get, run.units))

    def part(places: Sequence[int]) -> AnswerTable:
        return table.part(list(filter(None, map(placed.__getitem__, places))))

    return table, {by: {label: part(ids) for label, ids in each.items()} for by, each in others(groups, name).items()}


def quoted(runs: Sequence[Swarm], name: str) -> tuple[Quoted, ...]:
    """The first texts that say anything."""
    said = ((id, answer[name]) for run in runs for id, answer in run.answers.items() if name in answer)
    texts = (Quoted(id, given if isinstance(given, str) else "; ".join(given)) for id, given in said)
    return tuple(islice((one for one in texts if one.text.strip()), runs[0].definition.tally.quotes.get(name, QUOTED)))


def questions(run: Swarm) -> dict[str, Question]:
    """In the order in which they were asked."""
    return questions_and_tests(run, ())[0]


def first_closed(run: Swarm) -> tuple[str, ...]:
    """The measures; or where a definition has none, its first closed question."""
    closed = (name for name, field in run.definition.answer.fields.items() if not field.free_text)
    return run.definition.tested or tuple(islice(closed, 1))


def _worth_testing(table: AnswerTable, parts: Mapping[str, AnswerTable]) -> dict[str, AnswerTable]:
    """Where two groups are all that there is, each is the rest of the other, and they have one test."""
    some = {label: part for label, part in parts.items() if 0 < len(part.answered) < len(table.answered)}
    if len(some) == 2 and sum(len(part.answered) for part in some.values()) == len(table.answered):
        first, second = ({row.unit for row in part.answered} for part in some.values())
        return dict(islice(some.items(), 1)) if first.isdisjoint(second) else some
    return some


def questions_and_tests(run: Swarm, tested: Collection[str]) -> tuple[dict[str, Question], tuple[GroupTest, ...]]:
    """On the `tested` questions, each group is compared with all other units."""
    found, groups, contract, answers, tests = {}, _places(run), run.definition.answer, run.answers.values(), []
    for name, field in contract.fields.items():
        skipped = 0 if name in contract.required else sum([name not in answer for answer in answers])
        best = ("low" if field.low_wins else "high") if field.numeric else None
        base = Summary(base=run.answered - skipped)
        asked = Question(type=field.type, ask=field.ask or None, best=best, skipped=skipped, all=base)
        if field.free_text:
            found[name] = replace(asked, quotes=quoted([run], name))
            continue
        table, parts = _tables(run, name, groups, skipped)
        by_group = {by: {label: summary(part) for label, part in own.items()} for by, own in parts.items()}
        found[name] = replace(asked, all=summary(table), groups=by_group)
        if name in tested and parts:
            whole = Answers(table)
            each = ((by, *group) for by, own in parts.items() for group in _worth_testing(table, own).items())
            tests += [(name, by, label, *test) for by, label, part in each for test in against_the_rest(whole, part)]
    gaps = corrected([test[-1] for test in tests])
    return found, tuple(
        GroupTest(name, option, by, label, figure, rest, gap)
        for (name, by, label, option, figure, rest, _), gap in zip(tests, gaps, strict=True)
    )
