"""Which answers of real people count for each variant of a study, since its cells can have some too."""

from collections.abc import Sequence
from typing import cast

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest
from ledger.core.state import Run
from ledger.core.swarm.calibration import ratings_of, seen_factors, variant_seen
from ledger.core.swarm.state import Swarm
from ledger.methods.human import Rating
from ledger.text.escaping import count, first_few


class Given(Struct, frozen=True):
    """A row of people's answers, and the run to which it was attached."""

    run: Run
    blob: Digest
    rating: Rating


def variant_of(study: Run, cell: Swarm) -> tuple[str, ...]:
    return tuple(cell.varied[f"vary.{name}"] for name in seen_factors(study))


def _files(study: Run) -> list[dict[tuple[tuple[str, ...], str], list[Given]]]:
    """The oldest first, each by variant and id."""
    cells, files = cast(Sequence[Swarm], study.members()), []
    attached = ((run, run.calibrated) for run in (*cells, study) if run.calibrated)
    for run, entry in sorted(attached, key=lambda pair: pair[1].time):
        rows: dict[tuple[tuple[str, ...], str], list[Given]] = {}
        for blob, rating in ratings_of(cast(ev.Calibrated, entry.event), run.blob):
            variant = variant_of(study, run) if isinstance(run, Swarm) else variant_seen(study, rating)
            rows.setdefault((variant, rating.key), []).append(Given(run, blob, rating))
        files.append(rows)
    return files


def counted_answers(study: Run) -> dict[tuple[str, ...], list[Given]]:
    """By variant. Where several files answer for one id, the last counts, so that nobody is taken for two raters."""
    found: dict[tuple[str, ...], list[Given]] = {}
    for (variant, _), given in {key: own for file in _files(study) for key, own in file.items()}.items():
        found.setdefault(variant, []).extend(given)
    return found


def replaced_caveat(study: Run) -> str | None:
    files = _files(study)
    said = {key: [one.rating.said for one in own] for file in files for key, own in file.items()}
    lost = [
        one
        for file in files
        for key, own in file.items()
        for one in own
        if not any(one.rating.said.items() <= now.items() for now in said[key])
    ]
    if not lost:
        return None
    runs = first_few(list(dict.fromkeys(one.run.id for one in lost)), 3)
    return (
        f"A later file for the same variant changed {count(len(lost), 'row')} of people's answers, attached to {runs}."
    )
