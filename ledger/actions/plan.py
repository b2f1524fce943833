"""`plan`: export a fanout for Nexus."""

import posixpath
from typing import Any

import msgspec
from msgspec import Struct

from ledger import layout
from ledger.actions.briefs import record_briefs
from ledger.core.state import Swarm
from ledger.errors import SwarmError
from ledger.events import PlanExported
from ledger.identity.actor import actor
from ledger.methods.plans import CHECKS, max_parallel, plans
from ledger.result import Result
from ledger.storage.answer_files import take_in
from ledger.storage.open_run import open_book
from ledger.storage.out_paths import require_writable, target
from ledger.storage.paths import PathLike
from ledger.storage.reading import packaged
from ledger.text import js
from ledger.text.encoding import digest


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


def plan_file(one: dict[str, Any]) -> bytes:
    """The bytes of `js.dumps`, sooner: a plan has no fraction and no numeric key, where the two would differ."""
    try:
        return msgspec.json.format(msgspec.json.encode(one), indent=2) + b"\n"
    except UnicodeEncodeError:  # Half an emoji in a scope.
        return js.dumps(one)


def plan(run: str, *, out: PathLike | None = None, directory: PathLike = ".", by: str | None = None) -> Planned:
    """Write every brief, the Node checker, and one plan per 200 units. Raises NeedsApproval."""
    with open_book(directory, run) as opened:
        who = actor(by)
        opened.require_approval(who, "plan")
        if opened.run.kind != "fanout":
            raise SwarmError(f"Only a fanout exports a Nexus plan; run {opened.run.id} is a {opened.run.kind}.")
        book = opened.of_kind(Swarm, "plan")
        state, first = book.run, target(book, out, "nexus-plan.json")
        stem, suffix = posixpath.splitext(first)
        made = {f"{stem}-{i}{suffix}" if i > 1 else first: one for i, one in enumerate(plans(state), 1)}
        files = {path: plan_file(one) for path, one in made.items()}
        checks = {layout.in_tree(state.id, f"checks/{name}"): packaged(f"methods/checks/{name}") for name in CHECKS}
        with book.writing(who, project=False) as page:
            require_writable(book, files)
            take_in(book.root, state, page)
            paths = record_briefs(book, page, state.units, state.wave)
            event = PlanExported(
                tasks=state.n,
                plans={path: digest(data) for path, data in files.items()},
                checks={path: digest(data) for path, data in checks.items()},
            )
            page.add(event, *files.values(), *checks.values())
        book.project(paths)
    return Planned(
        status="planned",
        run=state.id,
        plan=book.path(first),
        plans=tuple(PlanFile(book.path(path), len(one["tasks"])) for path, one in made.items()),
        tasks=state.n,
        max_parallel=max_parallel(state),
        next=" && ".join(f"bmad-plus nexus create --plan {book.path(path)}" for path in made),
    )
