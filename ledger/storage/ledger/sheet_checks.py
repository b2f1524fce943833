"""Signs that a table of people's answers belongs to another variant, or to another run."""

from collections.abc import Iterator, Mapping, Set
from itertools import islice
from pathlib import Path

from ledger.contracts import limits
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.shape import Source
from ledger.contracts.tables.headed import open_table
from ledger.core.state import Run
from ledger.core.study_people import variant_of
from ledger.core.swarm.calibration import drawn, noun, seen_variants
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.human import VARY, Sheet
from ledger.methods.variants import shuffled, value_meant
from ledger.storage.ledger.catalog import newest_first
from ledger.storage.ledger.cell_people import study_with
from ledger.text.escaping import clipped, count, first_few

_FEWEST_TO_TELL = 10
_RUNS_TO_TRY = 20


def _said_seen(cell: Swarm, values: Mapping[str, str], source: Source, encoding: str | None) -> dict[str, list[str]]:
    """By factor, the cells of the table's column for it."""
    fields = cell.definition.answer.fields
    if (table := open_table(source, ["id", *fields, *(VARY + name for name in values)], [], encoding)) is None:
        return {}
    found = {
        name: heading
        for name in values
        for spelling in (name, f"vary.{name}", VARY + name)
        for heading in table.find(spelling)
        if spelling not in fields
    }
    taken = table.take(found, limits.MOST_RATINGS) if found else None
    return {name: list(filter(None, taken.column(name))) for name in found} if taken else {}


def require_own_variant(root: Path, run: Run, source: Source, encoding: str | None, sheet: Sheet, command: str) -> None:
    """Refuse for a cell the answers of people who saw another variant, as the table or the study's deal says."""
    if not (isinstance(run, Swarm) and run.cell):
        return
    values = {name: value for name, value in run.cell.values.items() if name != MODEL}
    seen, whole = _said_seen(run, values, source, encoding), command.replace(run.id, run.cell.study, 1)
    advice = f"Nothing was recorded. Attach them to the study, with a column {VARY}NAME for each factor: {whole}"
    for name, cells in seen.items():
        if others := [cell for cell in cells if not value_meant([values[name]], cell)]:
            raise SwarmError(
                f'In {source.path}, {count(len(others), "row")} saw another {name} than this cell\'s "{values[name]}", '
                f'such as "{clipped(others[0], 60)}". {advice}'
            )
    if all(map(seen.get, values)):
        return
    with study_with(root, run, b"PeopleDealt") as study:
        if study is None:
            return
        own = seen_variants(study).index(variant_of(study, run))
        if others := list(dict.fromkeys(one.key for one in sheet.ratings if study.dealt.get(one.key, own) != own)):
            raise SwarmError(
                f"In {source.path}, --pick dealt {count(len(others), noun(run))} another variant than this cell's "
                f"({first_few(others, 5)}). {advice}"
            )


def picked_for_another(root: Path, run: Run, keys: Set[str]) -> Iterator[str]:
    """A warning, since the same people may well have been asked about both runs."""
    order = drawn(run)
    if not _FEWEST_TO_TELL <= len(keys) <= len(order) - _FEWEST_TO_TELL or keys == set(order[: len(keys)]):
        return
    for other in islice(newest_first(root, ""), _RUNS_TO_TRY):
        if other != run.driven_as and keys == set(shuffled(other, order)[: len(keys)]):
            yield (
                f"These ids are exactly the sample that --pick draws for run {other}. If the answers are about that "
                "run, the figures here are wrong: attach this run's own."
            )
