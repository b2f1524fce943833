from collections.abc import Iterator
from typing import Any

import click

from ledger import Created, init
from ledger.core.secrets import ConfirmSecret

from .options import flags, typed_options
from .shared.command import Call, tell, verb


def created_lines(made: Created) -> Iterator[str]:
    if made.approval == "pending":
        yield f"{made.run}: needs approval. {made.next}"
        yield f"Or a person approves these very inputs with: swarm approve {made.run}"
        return
    units = made.n if made.kind == "study" else len(made.units)
    yield f"{made.run}: {made.kind} of {units} units, budget {made.budget}, approval {made.approval}."
    if made.kind not in ("chain", "review"):
        yield "Units listed, no seed." if made.seed is None else f"Seed {made.seed} (same seed, same cards)."
    yield f"Next: {made.next}"


@verb(
    "init",
    "swarm init swarm/launch",
    "swarm init --definition panel.json --profile buyers.json --context pitch=pitch.md --n 24",
    "swarm init --definition jury.json --context plan=plan.md --dry-run",
    late=lambda: flags("init"),
)
@click.argument("folder", required=False, type=click.Path(readable=False))
def command(call: Call, folder: str | None, dry_run: bool, confirm_secret: bool, **_: Any) -> int:
    """Create a run: freeze its inputs and deal its units.

    FOLDER is one that `swarm new` wrote; options that you type win over its own.
    A run that needs more sub-agents than the budget is recorded as refused, and the exit code is 2.
    """
    keywords = typed_options()
    go_on: ConfirmSecret = keywords.pop("confirm_secret")
    if dry_run:
        from .shared.inputs import show_preview

        show_preview(call, init(folder=folder, **keywords))
        return 0
    told: list[str] = []

    def confirm(warning: str) -> bool:
        if call.json:
            return confirm_secret
        told.append(warning)
        tell(f"Warning: {warning}")
        return go_on(warning)

    made = init(folder=folder, confirm_secret=confirm, **keywords)
    call.show(made, created_lines(made), [warning for warning in made.warnings if warning not in told])
    return 2 if made.approval == "pending" else 0
