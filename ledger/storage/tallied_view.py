"""The state that results are made from: the run at its last tally, which that tally's head hash vouches for."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.projections.views import TalliedView, left_out
from ledger.storage.answer_files import with_answer_files
from ledger.storage.open_run import open_run
from ledger.storage.paths import PathLike


@contextmanager
def open_view(directory: PathLike, name: PathLike) -> Iterator[TalliedView[Run]]:
    with open_run(directory, name, or_file=True) as opened:
        warnings, log, seq = left_out(with_answer_files(opened)), opened.log, opened.run.result_seq
        if seq < opened.run.seq:
            del opened.run  # Two states of a large run would not fit.
            opened.run = log.fold(most=seq)
        yield TalliedView(opened.run, warnings, partial(log.entries, most=seq))


@contextmanager
def open_views(directory: PathLike, names: PathLike | Sequence[PathLike]) -> Iterator[list[TalliedView[Run]]]:
    """Of one run, or of several that are to share a table."""
    views: dict[str, TalliedView[Run]] = {}
    with ExitStack() as stack:
        for name in [names] if isinstance(names, str | os.PathLike) else names:
            view = stack.enter_context(open_view(directory, name))
            if views.setdefault(view.run.id, view) is not view:
                raise SwarmError(f"Run {view.run.id} is named twice, which would count its units twice. Name it once.")
        if not views:
            raise SwarmError("Name at least one run, such as latest.")
        yield list(views.values())
