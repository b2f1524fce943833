"""The caveats of a panel, a jury or a fanout."""

from collections.abc import Callable, Mapping
from typing import Any

from ledger import events as ev
from ledger.contracts.questions.answer import AnswerOrProblems
from ledger.contracts.recorded import tested_fields
from ledger.core.caveats import MOST_LISTED, NOT_APPROVED, CaveatsFound, ProjectKnowledge, incomplete_tally
from ledger.core.register import gave, try_of
from ledger.core.state import Run, agent_label
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import FiledAnswer, Unit
from ledger.methods import reading
from ledger.methods.reading import option_meant
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, percent

# What units said in the replies that did not count. If only one side is asked again, the result moves.


def _earliest(run: Swarm, unit: Unit, name: str) -> Any:
    """The earliest value that the field could have taken, whatever else was wrong with its reply."""
    field = run.definition.answer.fields[name]
    for reply in unit.passed_over:
        said = reading.METHODS[reading.LATEST].find_answer(run.blob(reply), unit.id, AnswerOrProblems).answer or {}
        is_own = said.get("id", unit.id) == unit.id
        if is_own and name in said and not field.problem(value := option_meant(field.values, said[name])):
            return value
    return None


def first_said(run: Swarm) -> dict[str, Mapping[str, Any]]:
    """By unit: the measure as it was first given, where the counted answer has another."""
    if (name := next(iter(tested_fields(run.definition.tally, run.definition.answer)), None)) is None:
        return {}
    changed: dict[str, Mapping[str, Any]] = {}
    for id, unit in run.units.items():
        if not unit.passed_over or unit.answer is None:
            continue
        if (first := _earliest(run, unit, name)) not in (None, unit.answer.get(name)):
            changed[id] = {name: first}
    return changed


def asked_again(run: Swarm) -> str | None:
    """The caveat that units changed their answer when asked again, if that changes the leading figure."""
    if not (changed := first_said(run)):
        return None
    (name,) = next(iter(changed.values()))
    then, now = gave(try_of(run, {**run.answers, **changed}.values())), gave(try_of(run))
    if then.partition(" (")[0] == now.partition(" (")[0]:
        return None
    return (
        f'{count(len(changed), "unit")} had given another "{name}" in a reply that was refused or failed '
        f"({first_few(list(changed), 5)}); with what each said first: {then}."
    )


# The other caveats, one function each.


WITHOUT_AGENT = {"save": "by save", "file": "as files", "import": "on import"}


def _voided(run: Swarm) -> str | None:
    if not run.voided:
        return None
    what = f"{count(len(run.voided), 'answer')} {'was' if len(run.voided) == 1 else 'were'} voided"
    voided, first = try_of(run, [answer for _, answer in run.voided]), run.answers | dict(reversed(run.voided))
    return (
        what
        + (_effect(voided, try_of(run, first.values())) or f": {first_few(list(dict(run.voided)), MOST_LISTED)}")
        + "."
    )


def _effect(voided: ev.Try, first: ev.Try) -> str:
    if voided.yes is None and voided.mean is None:
        return f"; first answers: {gave(first)}" if first.leader else ""
    said = f"mean {amount(voided.mean)}" if voided.yes is None else f"{voided.of - voided.yes} no, {voided.yes} yes"
    return f" ({said}); first answers: {gave(first)}"


def _voided_in_sources(run: Swarm) -> str | None:
    own = (one for one in run.opening.reusing.voids if one.cell == (run.cell.number if run.cell else 0))
    told = (
        f"It reuses run {one.first.run}, which had voided {count(one.voided.answered, 'answer')}"
        f"{_effect(one.voided, one.first)}."
        for one in own
    )
    return " ".join(told) or None


def _voided_before(run: Swarm) -> str | None:
    if not (units := run.after_voids):
        return None
    what = count(len(units), "reused answer")
    return f"{what} took the place of a voided one in the run that bought it: {first_few(units, MOST_LISTED)}."


def _shares(run: Swarm, label: Callable[[FiledAnswer], str | None]) -> dict[str, str]:
    """For each label, how many answers have it and what they said."""
    groups: dict[str | None, list[FiledAnswer]] = {}
    for answer in run.answers.values():
        groups.setdefault(label(answer), []).append(answer)
    tries = {name: try_of(run, answers) for name, answers in groups.items() if name}
    return {name: f"{one.answered} {name}" + _said(one) for name, one in tries.items()}


def _said(one: ev.Try) -> str:
    return f" ({one.yes} yes)" if one.yes is not None else "" if one.mean is None else f" (mean {amount(one.mean)})"


def _mixed_sources(run: Swarm) -> str | None:
    if not (run.spent.agents or run.spent.reused) or all(a.source.agent for a in run.answers.values()):
        return None
    ours = "from agents that swarm started"
    shares = {ours: f"0 {ours}"} | _shares(run, lambda answer: WITHOUT_AGENT.get(answer.source.via, ours))
    return f"Some answers were handed in, and anyone may have typed them: {', '.join(shares.values())}."


def _mixed_models(run: Swarm) -> str | None:
    if not (run.spent.agents or run.spent.reused):
        return None
    if run.models:
        from ledger.core.swarm.models import not_their_own  # Any other run's verbs start faster without it.

        return not_their_own([run])
    given = dict.fromkeys([(a.source.agent, a.source.model, a.command) for a in run.answers.values()])
    who = dict.fromkeys((agent_label(agent, model), command) for agent, model, command in given if agent)
    if len(who) < 2:
        return None
    # A command names hosts and paths, which a result that is sent on should not.
    commands = list(dict.fromkeys(command for _, command in who if command))
    labels = {(by, c): f"from {by}" + (f" #{commands.index(c) + 1}" if c and commands[1:] else "") for by, c in who}
    shares = _shares(run, lambda answer: labels.get((answer.source.answered_by or "", answer.command)))
    return f"{len(shares)} models or commands answered: {first_few(list(shares.values()), MOST_LISTED)}."


def _incomplete(run: Swarm) -> str | None:
    if run.approval == "pending":
        return NOT_APPROVED
    bounds, changed = "", run.changes_since_tally
    if (missing := run.n - run.answered) and (now := try_of(run)).yes is not None and now.of and not run.weight:
        low, high = (percent(yes / (now.of + missing)) for yes in (now.yes, now.yes + missing))
        reach = f"would still be {low}" if low == high else f"could be anywhere from {low} to {high}"
        bounds = f"; with every answer the rate {reach}"
    changes = f"{count(changed, 'answer')} came or went after the last tally" if changed else ""
    return incomplete_tally(run, run.answered, bounds, changes)


def _scope_breach(run: Swarm) -> str | None:
    if not run.strays:
        return None
    files = count(len(run.strays), "file")
    return f"{files} outside every scope changed while agents worked: {first_few(run.strays, MOST_LISTED)}."


def _recalibrated(run: Run) -> str | None:
    if len(run.calibrations) < 2:
        return None
    from ledger.core.swarm.calibration import (
        recalibration_caveat,  # Only such a run pays for loading the reader of tables.
    )

    return recalibration_caveat(run)


def of_people(run: Run, known: ProjectKnowledge) -> CaveatsFound:
    """The caveats about real people's answers, of a run or of a study."""
    yield "recalibrated", _recalibrated(run)
    for last in run.calibrations[-1:]:
        if known.is_after_head(last) and not known.is_after_head(run.tallied or last):
            effect = "" if last is run.benchmarked else ", and correct its result"
            yield "superseded", f"People's answers were attached after this head, at event {last.seq}{effect}."


def of_answers(run: Swarm) -> CaveatsFound:
    """The caveats about answers, which a study also reports for each of its cells."""
    yield "voided", _voided(run)
    yield "voided", _voided_in_sources(run)
    yield "voided", _voided_before(run)
    yield "asked-again", asked_again(run)
    yield "mixed-sources", _mixed_sources(run)


def own_caveats(run: Swarm, known: ProjectKnowledge) -> CaveatsFound:
    yield from of_answers(run)
    yield "mixed-models", _mixed_models(run)
    yield from of_people(run, known)
    yield "incomplete", _incomplete(run)
    yield "scope-breach", _scope_breach(run)
    if run.tallied and known.is_after_head(run.tallied):
        now = gave(try_of(run))
        yield "superseded", f"It was tallied again after this head, at event {run.tallied.seq}. Now: {now}."
