"""What a cell's study has of real people, where the project holds that study."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.core.state import Run
from ledger.core.study import Study
from ledger.core.study_people import Given, counted_answers, variant_of
from ledger.core.swarm.calibration import seen_variants
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.study.confirmed import ConfirmedFindings, confirmed
from ledger.projections.swarm.wording import corrected_sentence
from ledger.storage.ledger.open_run import open_run
from ledger.storage.ledger.store import Store


def _has_event(root: Path, run: str, kind: bytes) -> bool:
    if not (path := root / layout.ledger_file(run)).is_file():
        return False
    with closing(Store(path)) as store:
        return any(row.type == kind for row in store.rows())


@contextmanager
def study_with(root: Path, cell: Run, kind: bytes) -> Iterator[Study | None]:
    """Its study, if that can be read and has an event of that kind. Looking costs less than opening all its cells."""
    with ExitStack() as stack:
        study = None
        with suppress(SwarmError):
            if cell.driven_as != cell.id and _has_event(root, cell.driven_as, kind):
                study = cast(Study, stack.enter_context(open_run(root, cell.driven_as)).run)
        yield study


def _given(study: Study, cell: Run) -> list[Given]:
    return counted_answers(study).get(variant_of(study, cast(Swarm, cell)), [])


def study_verdict(root: Path, cell: Run) -> str | None:
    with study_with(root, cell, b"Calibrated") as study:
        if study is None or not isinstance(found := confirmed(study), ConfirmedFindings):
            return None
        if (given := _given(study, cell)) and all(one.run.id == cell.id for one in given):
            return None
        own = found.calibration.variants[seen_variants(study).index(variant_of(study, cast(Swarm, cell)))].figures
        said = f" On this variant: {corrected_sentence(own)}" if own else ""
        return f"Its study has answers of real people. {found.calibration.summary}{said} See: swarm show {study.id}"


def with_study_people(root: Path, cell: Swarm) -> Swarm:
    """A copy to compare, as if the answers that its study counts for its variant were attached to it."""
    with study_with(root, cell, b"Calibrated") as study:
        if study is None or not study.calibrated or not (given := _given(study, cell)):
            return cell
        rows, entry = {one.blob: one.run.blob(one.blob) for one in given}, study.calibrated
    event = replace(cast(ev.Calibrated, entry.event), ratings=tuple(one.blob for one in given))
    return replace(
        cell, calibrations=[replace(entry, event=event)], blob=lambda name: rows.get(name) or cell.blob(name)
    )
