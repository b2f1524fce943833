"""A caveat is a fact in the logs that changes how a result should be read. Every verb prints what this finds."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from ledger import events as ev
from ledger.core.erasure.told import redactions, what_was_erased
from ledger.core.kinds import module_for
from ledger.core.state import Run
from ledger.core.swarm.asked_again import asked_again
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import FiledAnswer
from ledger.core.tries import Block, gave, try_of
from ledger.core.unsigned import Signers, unsigned
from ledger.text.escaping import count, first_few
from ledger.text.figures import amount, percent

_MOST_LISTED = 5
WITHOUT_AGENT = {"save": "by save", "file": "as files", "import": "on import"}


class Caveat(Struct, frozen=True):
    kind: str
    message: str


class Known(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a reader knows of a run that its own log cannot tell."""

    tries: tuple[ev.Try, ...] = ()
    """The project's other runs of the same question."""
    blocks: tuple[Block, ...] = ()
    """Its other reviews that blocked a commit which this one accepted."""
    gone: tuple[str, ...] = ()
    """Those of either whose ledger was deleted."""
    head_seq: int | None = None
    """The event that the head which the reader holds stands for."""
    later_seq: int | None = None
    """An event that the project has on record, and this copy of the ledger lacks: a later tally, or where they part."""
    lost: tuple[ev.Try, ...] = ()
    """What the run gave with the events that this copy lacks."""
    waiting: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    """Units whose answer file is new, and those whose file was changed, since the log last took them in."""
    has_driver: bool = False
    signers: Signers | None = None


def _voided(run: Run, _: Known) -> str | None:
    if not isinstance(run, Swarm) or not run.voided:
        return None
    what = f"{count(len(run.voided), 'answer')} {'was' if len(run.voided) == 1 else 'were'} voided"
    voided, first = try_of(run, [answer for _, answer in run.voided]), run.answers | dict(reversed(run.voided))
    if voided.yes is None and voided.mean is None:
        return f"{what}: {first_few(list(dict(run.voided)), _MOST_LISTED)}."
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


def _mixed_sources(run: Run, _: Known) -> str | None:
    if not isinstance(run, Swarm) or not run.spent.agents or all(a.source.agent for a in run.answers.values()):
        return None
    ours = "from agents that swarm started"
    shares = {ours: f"0 {ours}"} | _shares(run, lambda answer: WITHOUT_AGENT.get(answer.source.via, ours))
    return f"Some answers were handed in, and anyone may have typed them: {', '.join(shares.values())}."


def _mixed_models(run: Run, _: Known) -> str | None:
    if not isinstance(run, Swarm) or not run.spent.agents:
        return None
    who = dict.fromkeys((a.source.answered_by, a.command) for a in run.answers.values() if a.source.agent)
    if len(who) < 2:
        return None
    # A command names hosts and paths, which a result that is sent on should not.
    commands = list(dict.fromkeys(command for _, command in who if command))
    labels = {(by, c): f"from {by}" + (f" #{commands.index(c) + 1}" if c and commands[1:] else "") for by, c in who}
    shares = _shares(run, lambda answer: labels.get((answer.source.answered_by, answer.command)))
    return f"{len(shares)} models or commands answered: {first_few(list(shares.values()), _MOST_LISTED)}."


def _named(run: str, known: Known) -> str:
    return f"{run} (deleted)" if run in known.gone else run


def _other_tries(run: Run, known: Known) -> str | None:
    """What the first event says of a try stays in sight, even where the project says more."""
    if known.blocks and isinstance(run.opening, ev.ReviewCreated):
        blocks = [f"{block.commit[:10]} in {_named(block.run, known)}" for block in known.blocks]
        return f"Another review blocked the same commit: {first_few(blocks, _MOST_LISTED)}."
    named, unnamed = (run.opening.tries, run.opening.more_tries) if isinstance(run.opening, ev.NamesTries) else ((), 0)
    results: dict[str, dict[str, None]] = {}
    for one in (*named, *known.tries):
        if one.answered or one.run not in results:
            results.setdefault(one.run, {})[gave(one)] = None
    if not (total := max(len(results), len(named) + unnamed)):
        return None
    told = [f"{_named(id, known)}: {', later '.join(result)}" for id, result in list(results.items())[:_MOST_LISTED]]
    if total > len(told):
        rates = [one.weighted or one.yes / one.of for one in (*named, *known.tries) if one.yes is not None and one.of]
        spread = f", with rates from {percent(min(rates))} to {percent(max(rates))} in all" if rates else ""
        told.append(f"and {total - len(told)} more{spread}")
    return f"The same question was asked in {count(total, 'other run')}. {'; '.join(told)}."


def _superseded(run: Run, known: Known) -> str | None:
    if known.later_seq:
        lacks = f"The project's own record of this run goes on otherwise: this copy lacks its event {known.later_seq}."
        results = list(dict.fromkeys(map(gave, known.lost)))
        return f"{lacks} There it gave {first_few(results, _MOST_LISTED)}." if results else lacks
    if isinstance(run, Swarm) and known.head_seq and run.tallied and run.tallied.seq > known.head_seq:
        return f"It was tallied again after this head, at event {run.tallied.seq}. Now: {gave(try_of(run))}."
    return None


def _incomplete(run: Run, _: Known) -> str | None:
    if run.approval == "pending":
        return "The run was over its budget and not approved: no agent was asked."
    if not isinstance(run, Swarm):
        return "The run has not ended." if run.status in ("ready", "running", "paused") else None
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


def _scope_breach(run: Run, _: Known) -> str | None:
    if not isinstance(run, Swarm) or not run.strays:
        return None
    files = count(len(run.strays), "file")
    return f"{files} outside every scope changed while agents worked: {first_few(run.strays, _MOST_LISTED)}."


def _redacted(run: Run, _: Known) -> str | None:
    if not (found := redactions(run)):
        return None
    why = first_few(list(dict.fromkeys(f"{entry.actor.name}: {event.reason}" for entry, event in found)), 3)
    return f"A redaction erased {what_was_erased(run)}, which replay can no longer check ({why})."


_FINDERS: dict[str, Callable[[Run, Known], str | None]] = {
    "voided": _voided,
    "asked-again": lambda run, _: asked_again(run) if isinstance(run, Swarm) else None,
    "mixed-sources": _mixed_sources,
    "mixed-models": _mixed_models,
    "other-tries": _other_tries,
    "superseded": _superseded,
    "incomplete": _incomplete,
    "scope-breach": _scope_breach,
    "unsigned": lambda run, known: unsigned(run, known.signers),
    "redacted": _redacted,
}
OTHER_RELEASE = "other-release"
"""Of a report, and not of its run: this release could not make the same page again."""
KINDS = tuple(_FINDERS)
ALLOWABLE = (*KINDS, OTHER_RELEASE)


def of_one_log(run: Run, known: Known, kinds: Iterable[str]) -> list[tuple[str, str | None]]:
    return [(kind, _FINDERS[kind](run, known)) for kind in kinds]


def caveats(run: Run, known: Known | None = None) -> tuple[Caveat, ...]:
    """At most one of each kind. `run` is the state after its whole log, even where an earlier tally is shown."""
    if isinstance(run.opening, ev.StudyCreated):
        gathered: tuple[Caveat, ...] = module_for(run.opening, "core", "caveats").caveats(run, known or Known())
        return gathered
    return tuple(Caveat(kind, message) for kind, message in of_one_log(run, known or Known(), KINDS) if message)


def labelled(by_label: dict[str, tuple[Caveat, ...]]) -> tuple[Caveat, ...]:
    """Those of several runs in one list, each saying whose it is."""
    if len(by_label) == 1:
        return next(iter(by_label.values()))
    return tuple(Caveat(c.kind, f"{label}: {c.message}") for label, found in by_label.items() for c in found)


def caveat_lines(found: Iterable[Caveat]) -> list[str]:
    return [f"Caveat ({caveat.kind}): {caveat.message}" for caveat in found]
