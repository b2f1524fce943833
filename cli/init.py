from collections.abc import Iterator
from typing import Any

from ledger.actions.init import Created, init

from .command import Call, verb
from .inputs import input_options


def created_lines(made: Created) -> Iterator[str]:
    if made.approval == "pending":
        yield f"{made.run}: needs approval. {made.next}"
        yield f"Or a person approves these very inputs with: swarm approve {made.run}"
        return
    yield f"{made.run}: {made.kind} of {len(made.units)} units, budget {made.budget}, approval {made.approval}."
    yield "Units listed, no seed." if made.seed is None else f"Seed {made.seed} (same seed, same cards)."
    yield f"Next: {made.next}"


@verb("init", "swarm init --definition panel.json --profile buyers.json --context pitch=pitch.md --n 24")
@input_options
def command(call: Call, definition: str | None, **inputs: Any) -> int:
    """Create a run: freeze its inputs and deal its units.

    A run that needs more sub-agents than the budget is recorded as refused, and the exit code is 2.
    """
    made = init(definition or "", **inputs, directory=call.directory, by=call.by)
    call.show(made, created_lines(made))
    return 2 if made.approval == "pending" else 0
