"""What a jury makes of its items: each item's verdict and rank, each juror's leniency, and where they differ."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ledger.analysis.agreement import Alpha, against_the_others, alpha, dispute, ratings_of_items
from ledger.analysis.estimates import estimate
from ledger.analysis.summaries import Summary, summary
from ledger.analysis.table import AnswerRow, AnswerTable, average, table_of
from ledger.blobs import ERASED
from ledger.contracts.questions.fields import Field
from ledger.core.swarm.state import Swarm
from ledger.text import js
from ledger.text.escaping import clipped, count
from ledger.text.figures import as_heading, level

MOST_DISPUTED = 10
MOST_LISTED = 40
"""Of the ranking, in a terminal."""
_MOST_NAMED, _SAMPLE = 3, 20
_NAMING = ("name", "title", "label", "headline")


class Verdict(Struct, frozen=True):
    item: str
    rank: int | None
    score: float | None
    """The mean of the measure, with yes as 1. None where no juror gave it."""
    answers: int
    verdict: dict[str, Any]
    """By closed field: the mean of numbers, the choices that most jurors made, or else the most common answer."""


class Leniency(Struct, frozen=True):
    juror: str
    mean: float | None
    leniency: float | None
    """Its scores minus the other jurors' on the same items."""
    low: float | None
    high: float | None
    items: int


class Dispute(Struct, frozen=True):
    item: str
    disagreement: float
    answers: dict[str, Any]
    """By juror."""


class JuryResult(Struct, frozen=True, kw_only=True):
    measure: str | None
    """The field by which the items are ranked. With none, they stand in their own order."""
    share: bool
    """It is a boolean, so each score is a share of yes."""
    jurors: tuple[str, ...]
    ranking: tuple[Verdict, ...]
    verdicts: dict[str, dict[str, int]]
    """For each enum and each field of choices: how many items have each value as their verdict."""
    themes: dict[str, Summary] = {}
    """The same as shares, weighted if the items are. Their base leaves out an item with a tie or with no answer."""
    leniency: dict[str, tuple[Leniency, ...]]
    agreement: dict[str, Alpha]
    disputed: dict[str, tuple[Dispute, ...]]
    """All three by field, the leading one first."""
    outcome: str = ""
    """The sentence that names the best item, or says why a cut ranks none."""
    words: dict[str, str] = {}
    """For the items at both ends of the ranking, and the most disputed: the words that tell each from the others."""


def _measure(run: Swarm) -> str | None:
    numeric = (name for name, field in run.definition.answer.fields.items() if field.numeric)
    return next(iter(run.definition.tested), None) or next(numeric, None)


def closed_fields(run: Swarm) -> dict[str, Field]:
    fields, measure = run.definition.answer.fields, _measure(run)
    return {
        name: fields[name] for name in sorted(fields, key=lambda name: name != measure) if not fields[name].free_text
    }


def _tables(run: Swarm) -> dict[str, AnswerTable]:
    return {name: table_of([run], name) for name in closed_fields(run)}


def _has_same_jurors(run: Swarm) -> bool:
    """A cut by an answer may keep other jurors for each item, and then the items do not compare."""
    was_chosen = run.origin and (run.origin.where or any(one.where for one in run.origin.rounds or ()))
    if run.n == len(run.opening.units) and not was_chosen:
        return True
    return len({tuple(run.cards[id]["juror"] for id in ids) for ids in run.keyed().values()}) <= 1


def verdicts(run: Swarm, ratings: Mapping[str, Mapping[str, Sequence[Any]]] | None = None) -> list[Verdict]:
    """The best first. Equal scores share a rank, and the next one skips as many."""
    fields, measure = closed_fields(run), _measure(run)
    ratings = ratings or {name: ratings_of_items(table) for name, table in _tables(run).items()}
    scores = {key: js.rounded(average(said), 4) for key, said in ratings[measure].items() if said} if measure else {}
    ranks: dict[float | None, int] = {}
    for place, score in enumerate(sorted(scores.values(), reverse=not (measure and fields[measure].low_wins)), 1):
        ranks.setdefault(score, place)
    ranks = ranks if _has_same_jurors(run) else {}
    found = [
        Verdict(
            key,
            ranks.get(scores.get(key)),
            scores.get(key),
            sum(run.units[id].answer is not None for id in ids),
            {name: field.consensus(ratings[name][key]) for name, field in fields.items()},
        )
        for key, ids in run.keyed().items()
    ]
    return sorted(found, key=lambda each: each.rank or len(found) + 1)


def _of_verdicts(ranking: Sequence[Verdict], name: str, table: AnswerTable) -> Summary:
    weights = {row.who: row.weight for row in table.rows}
    rows = [AnswerRow(each.item, each.item, each.verdict[name], weights[each.item]) for each in ranking]
    return summary(AnswerTable(table.field, rows))


def _leniency(table: AnswerTable, jurors: Sequence[str]) -> tuple[Leniency, ...]:
    from ledger.analysis.comparisons import compare  # A tally loads this module, and only a jury's compares.

    found = []
    for at, juror in enumerate(jurors):
        others, own = against_the_others(table, at)
        found.append(Leniency(juror, estimate(own).estimate, *astuple(compare(others, own).judged())[:4]))
    return tuple(sorted(found, key=lambda each: (each.leniency is None, -(each.leniency or 0))))


def _disputed(table: AnswerTable, ratings: Mapping[str, Sequence[Any]], jurors: Sequence[str]) -> tuple[Dispute, ...]:
    sizes = {key: js.rounded(dispute(said, table.field.level), 4) for key, said in ratings.items()}
    worst = sorted(filter(sizes.__getitem__, sizes), key=lambda key: -sizes[key])[:MOST_DISPUTED]
    found = {key: Dispute(key, sizes[key], dict.fromkeys(jurors)) for key in worst}
    for row in table.answered:
        if row.who in found:
            found[row.who].answers[jurors[row.juror]] = table.field.comparable(row.value)
    return tuple(found.values())


def item_texts(run: Swarm, key: str) -> dict[str, str]:
    """By column."""
    return {name: js.as_text(value) for name, value in run.item(key).items() if name != "id"}


def excerpts(run: Swarm, keys: Sequence[str], most: int = 160) -> dict[str, str]:
    """For each item, the words that tell it from the others: what they share, such as a background, is left out."""

    def read(key: str) -> dict[str, str]:
        texts = item_texts(run, key).items()  # A document's Markdown heading becomes the start of its text.
        return {name: " ".join(re.sub(r"\A#+ +(.+)\n+", r"\1: ", text).split()) for name, text in texts}

    every = run.items.keys if run.items else ()
    sample = [read(key) for key in every[:: len(every) // _SAMPLE + 1]]
    columns = {name: {one.get(name, "") for one in sample} - {ERASED} for name in sample[0]}
    # A column that names the items comes first, and then the one with the most different texts, or the longest.
    telling = sorted(
        (name for name, texts in columns.items() if len(texts) > 1 or not every[1:]),
        key=lambda name: (name.lower() not in _NAMING, -len(columns[name]), -max(map(len, columns[name]), default=0)),
    )
    found = {}
    for key in keys:
        texts = read(key)
        column = next((name for name in (*telling, *texts) if texts.get(name)), "")
        text, peers = texts.get(column, ""), columns.get(column, set())
        words = zip(*(one.split() for one in peers | {text}), strict=False) if peers - {text} else ()
        shared = " ".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, words))
        text = f"...{text[len(shared) :]}" if len(shared) > most // 3 else text
        found[key] = text if len(text) <= most else re.sub(r"[\s.,;:]+\S{0,20}$", "", text[:most]) + "..."
    return found


def _outcome(run: Swarm, ranking: Sequence[Verdict], measure: str | None) -> str:
    ranked = [each for each in ranking if each.rank]
    if measure and not _has_same_jurors(run):
        return "No item is ranked: a condition on an answer keeps other jurors for each, so they do not compare."
    if not (measure and ranked):
        return ""
    field, best = run.definition.answer.fields[measure], [each for each in ranked if each.rank == 1]
    words = excerpts(run, [each.item for each in ranked[: _MOST_NAMED + 1]], 70)

    def named(each: Verdict) -> str:
        key = re.sub(r"^.*/|\.[a-z]{2,4}$", "", each.item)  # An item that is a file has its path as its key.
        return f"“{words[each.item]}” ({clipped(key, 40)})" if words[each.item] else f"“{key}”"

    def score(each: Verdict) -> str:
        return f"{level(each.score, True)} yes" if field.is_share else f"a mean of {level(each.score, False)}"

    asked = (
        f"on “{as_heading(field.ask or measure)}”, with {score(best[0])}{', where lower is better' * field.low_wins}."
    )
    if not best[1:]:
        then = f" The next has {score(ranked[1])}." if ranked[1:] else ""
        return f"{named(best[0])} ranks first of {count(len(ranked), 'item')} {asked}{then}"
    if len(best) == len(ranked):
        return f"No item is ahead: all {len(ranked)} tie {asked}"
    *others, last = [*map(named, best[:_MOST_NAMED]), *[f"{len(best) - _MOST_NAMED} more"] * bool(best[_MOST_NAMED:])]
    return f"{', '.join(others)} and {last} tie for first of {len(ranked)} items {asked}"


def judged(run: Swarm) -> JuryResult | None:
    """None for a run without items, and for one that compares systems."""
    if (items := run.items) is None or items.systems:
        return None
    fields, measure, tables = closed_fields(run), _measure(run), _tables(run)
    ratings = {name: ratings_of_items(table) for name, table in tables.items()}
    ranking, compared = verdicts(run, ratings), fields if len(items.jurors) > 1 else {}
    themes = {name: _of_verdicts(ranking, name, tables[name]) for name, f in fields.items() if f.values and not f.picks}
    disputed = {name: _disputed(tables[name], ratings[name], items.jurors) for name in compared}
    named = [one.item for one in (*ranking[:MOST_LISTED], *ranking[-MOST_LISTED // 4 :])]
    named += [one.item for own in disputed.values() for one in own]
    return JuryResult(
        measure=measure,
        share=measure is not None and fields[measure].is_share,
        jurors=items.jurors,
        ranking=tuple(ranking),
        verdicts={name: {option: one.count for option, one in said.options.items()} for name, said in themes.items()},
        themes=themes,
        leniency={name: _leniency(tables[name], items.jurors) for name, field in compared.items() if field.numeric},
        agreement={name: alpha(ratings[name].values(), field.level) for name, field in compared.items()},
        disputed=disputed,
        outcome=_outcome(run, ranking, measure),
        words=excerpts(run, list(dict.fromkeys(named)), 40),
    )
