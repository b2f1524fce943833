"""Older shapes of events, lifted to today's as they are decoded, so that the rules see one shape of each."""

from collections.abc import Callable
from typing import Any, get_args

from ledger import events as ev

Payload = dict[str, Any]

_ANSWER_TYPES_1 = ("boolean", "enum", "integer", "list", "number", "string")
"""All that a definition inside version 1 can have. Replay refuses one that needs a later type or feature."""
_NEVER_1 = (ev.StudyCreated, ev.AnswerReused)
"""They began at the version of the shape that they extend."""


def _swarm_opening_1(payload: Payload) -> Payload:
    definition, cards = payload["definition"], payload["cards"]
    used = {field["type"] for field in definition["answer"]["fields"].values()}
    requires = [f"kind:{definition['kind']}", *(f"answer:{name}" for name in _ANSWER_TYPES_1 if name in used)]
    return payload | {"requires": requires, "units": [card["id"] for card in cards], "cards": [cards]}


LIFTS: dict[tuple[type[ev.Event], int], Callable[[Payload], Payload] | None] = {
    # None: today's shape reads it as it is, since it only added fields whose defaults say what the old one meant.
    **{(shape, 1): None for shape in get_args(ev.Event) if shape.VERSION > 1 and shape not in _NEVER_1},
    **{(shape, 2): None for shape in get_args(ev.Event) if issubclass(shape, ev.Opening)},
    (ev.AgentStarted, 2): None,
    (ev.AgentFinished, 2): None,
    (ev.WorkCommitted, 2): None,
    (ev.RunCreated, 1): _swarm_opening_1,
    (ev.RunImported, 1): _swarm_opening_1,
}
