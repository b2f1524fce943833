"""Runs that ask the same question are tries of it, and each must tell of the others."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, cast

from msgspec import Meta, Struct

from ledger import events as ev
from ledger.contracts.measures import tested_fields
from ledger.contracts.template import fill_known
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.seal import encode
from ledger.text.encoding import digest, text_of
from ledger.text.escaping import count
from ledger.text.figures import amount, percent

if TYPE_CHECKING:
    from ledger.core.review.state import IssueState, Review

MOST_NAMED = 100
"""Of the earlier tries, by a run's first event. It counts the rest."""


class Block(Struct, frozen=True):
    """A review that blocked a commit. Asking again until a reviewer approves is no review."""

    run: Annotated[str, Meta(pattern=rf"\A{ev.RUN_ID}\Z")]
    commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


class Accepted(Struct, frozen=True, array_like=True):
    """The work that a review approved, or whose block a person overrode: all that `commit` adds to `start`."""

    start: str
    commit: str
    overridden: bool


def _issues(run: Run) -> Iterable["IssueState"]:
    return cast("Review", run).issues.values() if isinstance(run.opening, ev.ReviewCreated) else ()


def accepted_commits(run: Run) -> tuple[str, ...]:
    return tuple(dict.fromkeys(case.commit for case in _issues(run) if case.accepted and case.commit))


def accepted_work(run: Run) -> tuple[Accepted, ...]:
    cases = (case for case in _issues(run) if case.accepted)
    return tuple(Accepted(case.start or "", case.commit, case.override is not None) for case in cases if case.commit)


def fallen_commits(run: Run) -> tuple[str, ...]:
    """Those that a review blocked or withdrew its approval of, and has not accepted since."""
    if not isinstance(run.opening, ev.ReviewCreated):
        return ()
    from ledger.core.review.approvals import fallen  # Only a review pays for it.

    return fallen(cast("Review", run))


def blocked_commits(run: Run) -> tuple[str, ...]:
    """By a reviewer, a gate or --protect."""
    if not isinstance(run.opening, ev.ReviewCreated):
        return ()
    from ledger.core.review.approvals import objected_to  # Only a review pays for it.

    return objected_to(cast("Review", run))


def question_digest(run: Run) -> str | None:
    """Of what the units are told and must answer, whatever the seed, the size, the titles and the white space."""
    if not isinstance(run, Swarm):
        return None

    varied = run.varied

    def words(name: str) -> str:
        return digest(encode(" ".join(fill_known(text_of(run.blob(name)), varied).split())))

    definition, tasks = run.definition, run.opening.inputs.units
    fields = sorted((name, field.type) for name, field in definition.answer.fields.items())
    asked = [" ".join(wording.split()) for wording in definition.answer.questions.values()]
    asked += run.origin.where if run.origin else ()
    asked += [run.items.file.sha256] if run.items else ()
    told = words(run.template), sorted(map(words, run.contexts.values())), *sorted(asked)
    jurors = [{name: value for name, value in card.items() if name != "id"} for card in definition.units.listed]
    return digest(encode((run.kind, fields, told, jurors, tasks.sha256 if tasks and run.kind == "fanout" else None)))


def try_of(run: Swarm, answers: Collection[Mapping[str, Any]] | None = None) -> ev.Try:
    """What `answers` give on the field that the result leads with. By default all in its log, tallied or not."""
    given = [unit.answer for unit in run.units.values() if unit.answer is not None] if answers is None else answers
    measures, contract = run.definition.tally, run.definition.answer
    field = next(iter(tested_fields(measures, contract)), None)
    values = [value for answer in given if field and (value := answer.get(field)) is not None]
    is_rate = field is not None and contract.fields[field].measure == "rate"
    weights, skips_count = run.weights, is_rate and field == measures.rate and measures.base == "all"
    based = [answer for answer in given if weights and field and (skips_count or field in answer)]
    total = sum(weights[answer["id"]] for answer in based)
    return ev.Try(
        run=run.id,
        seed=run.seed,
        n=run.n,
        answered=len(given),
        of=len(given) if skips_count else len(values),
        yes=sum(values) if is_rate else None,
        mean=sum(value / len(values) for value in values) if values and not is_rate else None,
        weighted=sum(weights[a["id"]] / total * a.get(field or "", 0) for a in based) if based else None,
        study=run.cell.study if run.cell else None,
    )


def other_tries(run: Run, same_question: Iterable[ev.Try]) -> tuple[ev.Try, ...]:
    """The cells of one study were planned together, and are shown together."""
    return tuple(other for other in same_question if other.run != run.id and other.study != run.driven_as)


def gave(one: ev.Try) -> str:
    if one.weighted is not None:
        figure = f"a mean of {amount(one.weighted)}" if one.yes is None else percent(one.weighted)
        return f"{figure} ({count(one.of, 'weighted answer')})"
    if one.yes is not None and one.of:
        return f"{percent(one.yes / one.of)} ({one.yes} of {one.of})"
    if one.mean is not None:
        return f"a mean of {amount(one.mean)} ({count(one.of, 'answer')})"
    return f"{one.answered} of {one.n} answered" if one.answered else "no answer on record"
