"""What a reader is told of a run's redactions, and what they bar."""

from collections.abc import Iterator

from ledger import events as ev
from ledger.core.state import Run
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.text.escaping import count, first_few

ASKING_VERBS = ("briefs", "plan", "run")
"""Those that set agents to work."""


def redactions(run: Run) -> list[tuple[ev.Entry, ev.Redacted]]:
    return [(d.entry, d.entry.event) for d in run.decisions if isinstance(d.entry.event, ev.Redacted)]


def what_was_erased(run: Run) -> str:
    events = [event for _, event in redactions(run)]
    contexts = list(dict.fromkeys(event.context for event in events if event.context))
    units = list(dict.fromkeys(unit for event in events for unit in event.units))
    parts = [f"the context {name}" for name in contexts]
    if items := list(dict.fromkeys(event.item for event in events if event.item)):
        parts.append(f"{count(len(items), 'item')} ({first_few(items, 5)})")
    if units:
        parts.append(f"the texts of {count(len(units), 'unit')} ({first_few(units, 5)})")
    if people := [event.human for event in events if event.human is not None]:
        rows = f", with {count(sum(people), 'row')} no longer counted" if any(people) else ""
        parts.append(f"the file of people's answers{rows}")
    return " and ".join(parts)


def require_whole(run: Run, verb: str) -> None:
    """An agent would be given a mark in place of what it is to work on."""
    lacks_input = any(event.context or run.RUNS_COMMANDS for _, event in redactions(run))
    if (verb in ASKING_VERBS and lacks_input) or (verb == "approve" and redactions(run)):
        raise SwarmError(
            f"Run {run.id} can ask no more agents, since a redaction erased {what_was_erased(run)}. "
            "Start a new run; with run, chain or review, add --new."
        )


def unchecked(run: Run) -> Iterator[str]:
    """For each redaction, what a replay can no longer check."""
    for entry, event in redactions(run):
        lost = []
        if event.context:
            lost.append(f"what the context {event.context} said, and so the briefs")
        if event.item:
            lost.append(f"what the item {event.item} said, and so its briefs")
        if event.units and run.RUNS_COMMANDS:
            lost.append(f"the prompts and replies of {first_few(event.units, 5)}, and that their outcome follows")
        elif event.units:
            lost.append(f"that the answers counted for {first_few(event.units, 5)} are those that were given")
        if isinstance(run, Swarm) and event.unit in run.erased_cards:
            counted = "the group, the weight" if run.weight else "the group"
            lost.append(f"that the cards are the rows of their file, and {counted} and the brief of {event.unit}")
        if event.human is not None:
            lost.append("that the people's answers are the rows of their file")
        yield f"Since the redaction at event {entry.seq}, replay cannot check {'; nor '.join(lost)}."
