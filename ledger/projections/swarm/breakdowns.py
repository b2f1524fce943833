"""The groups in which two runs are compared."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ledger.core.swarm.group_problems import group_problems
from ledger.core.swarm.state import Swarm
from ledger.stats.rates import Answers

Sides = tuple[Answers, Answers]


def _can_group(run: Swarm, name: str, cuts: Sequence[float]) -> bool:
    tally = replace(run.definition.tally, group_by=(name,), bands={name: tuple(cuts)} if cuts else {})
    return not group_problems(
        replace(run.definition, tally=tally), list(run.cards.values()), "", run.origin.fields if run.origin else None
    )


def shared_groups(a: Swarm, b: Swarm, first: Answers, second: Answers, paired: bool) -> dict[str, dict[str, Sides]]:
    """By all that either run groups by and both can. A pair stays together, in the group that it has in A."""
    ours, theirs = a.definition.tally, b.definition.tally
    in_a, in_b = ({answer["id"]: answer for answer in side} for side in (first, second))
    found = {}
    for name in dict.fromkeys(ours.group_by + theirs.group_by):
        cuts = (theirs.bands | ours.bands).get(name, ())
        if _can_group(a, name, cuts) and _can_group(b, name, cuts):
            x = a.groups(name, cuts)
            y = x if paired else b.groups(name, cuts)
            found[name] = {label: (_among(in_a, x.get(label, ())), _among(in_b, y.get(label, ()))) for label in x | y}
    return found


def _among(answers: Mapping[str, Mapping[str, Any]], ids: Sequence[str]) -> Answers:
    return [answers[id] for id in ids if id in answers]
