"""`init`: freeze the inputs, deal the cards, and stop at the budget."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ledger import __version__, layout
from ledger.contracts.secrets import secret_warnings
from ledger.contracts.settings import Settings
from ledger.contracts.shape import Source
from ledger.core.approval import needs_approval
from ledger.core.state import AnyRun, Approval, Swarm, unit_ids
from ledger.core.swarm.draft import Draft, Options, draft
from ledger.errors import InputError, SwarmError
from ledger.events import RunCreated
from ledger.identity.actor import actor
from ledger.methods.dealing import MAX_SEED
from ledger.result import Result
from ledger.storage.create_run import draw, found, new_id, read_settings
from ledger.storage.paths import PathLike, project_root
from ledger.storage.reading import read_input
from ledger.text.encoding import decode


class Created(Result, frozen=True, kw_only=True):
    run: str
    kind: str
    n: int
    seed: int | None
    budget: int
    wave: int
    approval: Approval
    units: tuple[str, ...]
    directory: str
    next: str
    warnings: tuple[str, ...]


def created(root: Path, run: AnyRun, warnings: tuple[str, ...] = ()) -> Created:
    ready = f"swarm briefs {run.id}" if isinstance(run, Swarm) else f"swarm run {run.id} --agent NAME"
    return Created(
        status=run.status,
        run=run.id,
        kind=run.kind,
        n=run.n,
        seed=run.opening.seed if isinstance(run, Swarm) else None,
        budget=run.budget,
        wave=run.wave,
        approval=run.approval,
        units=unit_ids(run),
        directory=str(root / layout.RUNS / run.id),
        next=needs_approval(run).next if run.approval == "pending" else ready,
        warnings=warnings,
    )


def options_of(
    definition: PathLike,
    profile: PathLike | None,
    units: PathLike | None,
    contexts: Mapping[str, PathLike] | None,
    n: int | None,
    seed: int | None,
) -> Options:
    return Options(
        definition=os.fspath(definition),
        profile=os.fspath(profile) if profile else None,
        units=os.fspath(units) if units else None,
        contexts={name: os.fspath(path) for name, path in (contexts or {}).items()},
        n=n,
        seed=seed,
    )


def context_warnings(drafted: Draft) -> tuple[str, ...]:
    given = drafted.inputs.contexts.items()
    sources = {name: Source(f"Context {name}", one.path, drafted.contents[one.sha256]) for name, one in given}
    empty = [
        f'Context "{name}" is empty: {source.path}. The briefs will have nothing in its place.'
        for name, source in sources.items()
        if not decode(source.data).strip()
    ]
    return (*empty, *secret_warnings(sources))


def prepare(root: Path, options: Options) -> tuple[RunCreated, Draft]:
    """Read and check everything, and write nothing. Raises InputError with all the problems."""
    problems: list[str] = []
    try:
        settings = read_settings(root)
    except SwarmError as error:
        settings, problems = Settings(), list(error.problems if isinstance(error, InputError) else [str(error)])
    try:
        drafted = draft(options, partial(read_input, root), draw(MAX_SEED + 1))
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    if problems:
        raise InputError(*problems)
    return drafted.created(new_id(drafted.definition.id), settings, __version__), drafted


def init(
    definition: PathLike,
    *,
    profile: PathLike | None = None,
    units: PathLike | None = None,
    contexts: Mapping[str, PathLike] | None = None,
    n: int | None = None,
    seed: int | None = None,
    approved: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Created:
    """Create a run. Over budget and not `approved`, it is recorded as refused, with the status `needs-approval`."""
    if not isinstance(approved, bool):  # The text "no" is true, and would go on record as a person's approval.
        raise TypeError(f"approved is True or False, not {approved!r}")
    root = project_root(directory)
    opening, drafted = prepare(root, options_of(definition, profile, units, contexts, n, seed))
    run = found(root, opening, drafted.contents.values(), actor(by), "init", "flag" if approved else None)
    return created(root, run, context_warnings(drafted))
