"""`plan`: export a fanout for Nexus."""

import posixpath

from msgspec import Struct

from ledger import layout
from ledger.core.swarm.outputs import plans_of
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.events import PlanExported
from ledger.flows.witness import witness_start
from ledger.methods.plans import CHECKS, max_parallel
from ledger.result import Result
from ledger.storage.files.paths import PathLike
from ledger.storage.files.reading import packaged
from ledger.storage.ledger.answers import take_in
from ledger.storage.ledger.open_run import of_kind, open_run, to_write
from ledger.storage.ledger.records import record_briefs, require_writable, target
from ledger.text import js


class PlanFile(Struct, frozen=True):
    path: str
    tasks: int


class Planned(Result, frozen=True, kw_only=True):
    run: str
    plan: str
    """The first of `plans`: the only one, up to 200 units."""
    plans: tuple[PlanFile, ...]
    tasks: int
    max_parallel: int
    next: str


def plan(run: str, *, out: PathLike | None = None, directory: PathLike = ".", by: str | None = None) -> Planned:
    """Write every brief, the Node checker, and one plan per 200 units. Raises NeedsApproval."""
    with open_run(directory, run) as readable:
        to_write(readable, "plan", by)  # A refused run says so, whatever its kind.
        if readable.run.kind != "fanout":
            raise SwarmError(f"Only a fanout exports a Nexus plan; run {readable.run.id} is a {readable.run.kind}.")
        opened = to_write(of_kind(readable, Swarm, "plan"), "plan", by)
        state, first = opened.run, target(opened, out, "nexus-plan.json")
        stem, suffix = posixpath.splitext(first)
        checks = {layout.in_tree(state.id, f"checks/{name}"): packaged(f"methods/checks/{name}") for name in CHECKS}
        witness_start(opened)
        with opened.writing(sync=False) as batch:
            made = {f"{stem}-{i}{suffix}" if i > 1 else first: one for i, one in enumerate(plans_of(state), 1)}
            require_writable(opened, made)
            take_in(opened.root, state, batch)
            paths = record_briefs(state, batch, state.units, state.wave)
            event = PlanExported(
                tasks=state.n,
                plans={path: batch.blobs.keep(js.dumps(one, plain=True)) for path, one in made.items()},
                checks={path: batch.blobs.keep(data) for path, data in checks.items()},
            )
            batch.add(event)
        opened.sync_files(paths)
    return Planned(
        status="planned",
        run=state.id,
        plan=opened.path(first),
        plans=tuple(PlanFile(opened.path(path), len(one["tasks"])) for path, one in made.items()),
        tasks=state.n,
        max_parallel=max_parallel(state.wave),
        next=" && ".join(f"bmad-plus nexus create --plan {opened.path(path)}" for path in made),
    )
