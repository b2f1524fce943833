"""The caveats of a panel, a jury or a fanout."""

from collections.abc import Callable

from ledger import events as ev
from ledger.core.caveats import MOST_LISTED, NOT_APPROVED, Found, Known
from ledger.core.swarm.asked_again import asked_again
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import FiledAnswer
from ledger.core.tries import gave, try_of
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, percent

WITHOUT_AGENT = {"save": "by save", "file": "as files", "import": "on import"}


def _voided(run: Swarm) -> str | None:
    if not run.voided:
        return None
    what = f"{count(len(run.voided), 'answer')} {'was' if len(run.voided) == 1 else 'were'} voided"
    voided, first = try_of(run, [answer for _, answer in run.voided]), run.answers | dict(reversed(run.voided))
    if voided.yes is None and voided.mean is None:
        return f"{what}: {first_few(list(dict(run.voided)), MOST_LISTED)}."
    said = f"mean {amount(voided.mean)}" if voided.yes is None else f"{voided.of - voided.yes} no, {voided.yes} yes"
    return f"{what} ({said}); first answers: {gave(try_of(run, first.values()))}."


def _shares(run: Swarm, label: Callable[[FiledAnswer], str | None]) -> dict[str, str]:
    """By label, how many answers have it and what they said."""
    groups: dict[str | None, list[FiledAnswer]] = {}
    for answer in run.answers.values():
        groups.setdefault(label(answer), []).append(answer)
    tries = {name: try_of(run, answers) for name, answers in groups.items() if name}
    return {name: f"{one.answered} {name}" + _said(one) for name, one in tries.items()}


def _said(one: ev.Try) -> str:
    return f" ({one.yes} yes)" if one.yes is not None else "" if one.mean is None else f" (mean {amount(one.mean)})"


def _mixed_sources(run: Swarm) -> str | None:
    if not run.spent.agents or all(a.source.agent for a in run.answers.values()):
        return None
    ours = "from agents that swarm started"
    shares = {ours: f"0 {ours}"} | _shares(run, lambda answer: WITHOUT_AGENT.get(answer.source.via, ours))
    return f"Some answers were handed in, and anyone may have typed them: {', '.join(shares.values())}."


def _mixed_models(run: Swarm) -> str | None:
    if not run.spent.agents:
        return None
    who = dict.fromkeys((a.source.answered_by, a.command) for a in run.answers.values() if a.source.agent)
    if len(who) < 2:
        return None
    # A command names hosts and paths, which a result that is sent on should not.
    commands = list(dict.fromkeys(command for _, command in who if command))
    labels = {(by, c): f"from {by}" + (f" #{commands.index(c) + 1}" if c and commands[1:] else "") for by, c in who}
    shares = _shares(run, lambda answer: labels.get((answer.source.answered_by, answer.command)))
    return f"{len(shares)} models or commands answered: {first_few(list(shares.values()), MOST_LISTED)}."


def _incomplete(run: Swarm) -> str | None:
    if run.approval == "pending":
        return NOT_APPROVED
    said = []
    if missing := run.n - run.answered:
        now = try_of(run)
        said.append(f"{missing} of {count(run.n, 'unit')} {'has' if missing == 1 else 'have'} no valid answer")
        if now.yes is not None and now.of and not run.weight:
            low, high = (percent(yes / (now.of + missing)) for yes in (now.yes, now.yes + missing))
            reach = f"would still be {low}" if low == high else f"could be anywhere from {low} to {high}"
            said.append(f"with every answer the rate {reach}")
    if run.tallied is None:
        said.append("no tally is on record")
    elif run.changes_since_tally:
        said.append(f"{count(run.changes_since_tally, 'answer')} came or went after the last tally")
    text = "; ".join(said)
    return f"{text[0].upper()}{text[1:]}." if text else None


def _scope_breach(run: Swarm) -> str | None:
    if not run.strays:
        return None
    files = count(len(run.strays), "file")
    return f"{files} outside every scope changed while agents worked: {first_few(run.strays, MOST_LISTED)}."


def _recalibrated(run: Swarm) -> str | None:
    if len(run.calibrations) < 2:
        return None
    from ledger.core.swarm.calibration import withdrawn  # Only such a run pays for loading the reader of tables.

    return withdrawn(run)


def of_answers(run: Swarm) -> Found:
    """Those that hold for a study's cell too."""
    yield "voided", _voided(run)
    yield "asked-again", asked_again(run)
    yield "mixed-sources", _mixed_sources(run)


def own(run: Swarm, known: Known) -> Found:
    yield from of_answers(run)
    yield "mixed-models", _mixed_models(run)
    yield "recalibrated", _recalibrated(run)
    yield "incomplete", _incomplete(run)
    yield "scope-breach", _scope_breach(run)
    if known.head_seq and run.tallied and run.tallied.seq > known.head_seq and not known.later_seq:
        yield (
            "superseded",
            f"It was tallied again after this head, at event {run.tallied.seq}. Now: {gave(try_of(run))}.",
        )
    elif known.head_seq and run.calibrated and (seq := run.calibrated.seq) > known.head_seq and not known.later_seq:
        yield "superseded", f"People's answers were attached after this head, at event {seq}, and correct its result."
