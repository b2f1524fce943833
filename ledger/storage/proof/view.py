"""The state that results are made from: the run at its last tally, which that tally's head hash vouches for."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger.core.caveats import ProjectKnowledge, caveats, other_populations
from ledger.core.state import Run
from ledger.core.swarm.cuts import Cut
from ledger.core.swarm.state import Swarm, with_people
from ledger.errors import SwarmError
from ledger.projections.views import Basis, TalliedView, left_out
from ledger.storage.files.paths import PathLike
from ledger.storage.ledger.answers import with_answer_files
from ledger.storage.ledger.open_run import OpenRun, open_run
from ledger.storage.ledger.project_knowledge import project_knowledge

KnowsMore = Callable[[Path, Run, ProjectKnowledge], ProjectKnowledge]
"""Adds to what is known of a run in a project what the project's files cannot tell."""


def known_with_files(opened: OpenRun[Run]) -> ProjectKnowledge:
    run, laid = opened.run, with_answer_files(opened)
    known = replace(project_knowledge(opened.root, run, opened.store), has_driver=run.has_driver)
    if laid is run or not (isinstance(laid, Swarm) and isinstance(run, Swarm)):
        return known
    edited = tuple(id for id, unit in laid.units.items() if unit.edited and not run.units[id].edited)
    return replace(known, waiting=laid.waiting, edited=edited)


def _as_known(run: Run, known: ProjectKnowledge) -> Run:
    run.has_driver = known.has_driver
    if not isinstance(run, Swarm) or not (known.waiting or known.edited):
        return run
    edited = {id: replace(run.units[id], edited=True) for id in known.edited if id in run.units}
    return replace(run, units=run.units | edited, waiting=known.waiting)


def view_of(opened: OpenRun[Run], known: ProjectKnowledge, cut: Cut | None = None) -> TalliedView[Run]:
    """The run as of its last tally. It follows from the log and `known` alone, so `verify` can make it again."""
    if cut and not any(isinstance(member, Swarm) for member in opened.run.members()):
        raise SwarmError(f"Run {opened.run.id} has no answers to questions, so it cannot be cut. Show it whole.")
    log, seq = opened.log, opened.run.result_seq
    basis = Basis(opened.run.id, opened.run.seq, opened.run.head, known, cut)
    warnings = *left_out(_as_known(opened.run, known)), *other_populations(opened.run, known)
    found = caveats(opened.run, known)
    if seq < opened.run.seq:
        del opened.run  # Two states of a large run would not fit.
        opened.run = log.fold(most=seq)
    if opened.parts and opened.run.tallied:
        opened.run.attach(opened.parts_as_marked())
    _read_cards(opened)
    if known.of_study and not opened.run.has_people:
        opened.run.disclosure = with_people(opened.run.disclosure)
    return TalliedView(opened.run, warnings, partial(log.entries, most=seq), found, basis)


def _read_cards(opened: OpenRun[Run]) -> None:
    """In one pass, since each row of a table has a blob of its own. A study's cells share their cards."""
    for one in opened.parts[:1] or [opened]:
        if isinstance(one.run, Swarm):
            one.run.read_cards(one.log.reading_ahead())


@contextmanager
def _uncollected() -> Iterator[None]:
    """A large run's state is millions of objects with no cycle, which Python would search again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def open_view(
    directory: PathLike, name: PathLike, more: KnowsMore | None = None, cut: Cut | None = None
) -> Iterator[TalliedView[Run]]:
    with _uncollected(), open_run(directory, name, or_file=True) as opened:
        known = known_with_files(opened)
        if cut and (
            runs := [one for one in opened.run.members() if isinstance(one, Swarm) and (one.people or one.items)]
        ):
            from ledger.storage.inputs.cut_columns import with_columns  # Other runs need no reader of tables.

            _read_cards(opened)
            cut = with_columns(opened.root, runs, cut)
        yield view_of(opened, more(opened.root, opened.run, known) if more else known, cut)


@contextmanager
def open_views(directory: PathLike, names: PathLike | Sequence[PathLike]) -> Iterator[list[TalliedView[Run]]]:
    """The views of one run, or of several that are to share a table."""
    if not isinstance(names, os.PathLike | Iterable):
        raise SwarmError(f"Name a run by its id, not a {type(names).__name__}. That of a result is result.run")
    views: dict[str, TalliedView[Run]] = {}
    with ExitStack() as stack:
        for name in [names] if isinstance(names, str | os.PathLike) else names:
            view = stack.enter_context(open_view(directory, name))
            if views.setdefault(view.run.id, view) is not view:
                raise SwarmError(f"Run {view.run.id} is named twice, which would count its units twice. Name it once.")
        if not views:
            raise SwarmError("Name at least one run, such as latest.")
        yield list(views.values())
