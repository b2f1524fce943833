"""Real people in a study: what they said of each variant, and the sheet that deals them one each."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from ledger import events as ev
from ledger.analysis.table import AnswerTable, as_jurors, table_of
from ledger.contracts.definitions.brief import fill_known, image_or_text, placeholders
from ledger.core.state import Run
from ledger.core.study import Study, Values
from ledger.core.study_people import counted_answers, variant_of
from ledger.core.swarm.calibration import ratings_of, seen_factors, seen_variants
from ledger.core.swarm.state import Swarm
from ledger.methods.human import RATER, Rating, answerable
from ledger.projections.study.findings import cells_by_model
from ledger.projections.swarm.benchmark import Benchmark, benchmark
from ledger.projections.swarm.calibration import sheet_rows, with_people
from ledger.projections.views import Row
from ledger.text import js
from ledger.text.encoding import text_of


class Seen(Struct, frozen=True):
    """A variant as a person sees it, whichever model was asked."""

    place: int
    values: Values
    cells: list[Swarm]
    ratings: list[Rating]
    """Those that were attached to the study, and to these cells."""

    def table(self, name: str) -> AnswerTable:
        """The answers to one question, of which every figure is corrected."""
        tables = [table_of(cells, name, variant=self.place) for cells in cells_by_model(self.cells)]
        return with_people(as_jurors(tables, self.place) if tables[1:] else tables[0], name, self.ratings)


def ratings_in(run: Run, entry: ev.Entry | None) -> list[Rating]:
    if entry is None or not isinstance(entry.event, ev.Calibrated):
        return []
    return [rating for _, rating in ratings_of(entry.event, run.blob)]


def variants_seen(study: Study) -> list[Seen]:
    names = list(seen_factors(study))
    found = {
        variant: Seen(at, dict(zip(names, variant, strict=True)), [], [])
        for at, variant in enumerate(seen_variants(study))
    }
    for cell in study.cells:
        found[variant_of(study, cell)].cells.append(cell)
    for variant, given in counted_answers(study).items():
        if variant in found:  # A cut may have left it out.
            found[variant].ratings.extend(one.rating for one in given)
    return list(found.values())


class VariantBenchmark(Benchmark, frozen=True, kw_only=True):
    values: Values


def benchmarks(study: Study) -> Iterator[VariantBenchmark]:
    """Of the people who match no unit: for each variant that some saw, and for each cell that has its own."""
    given = ratings_in(study, study.benchmarked)
    for seen in variants_seen(study) if study.has_people else ():
        saw = [one for one in given if one.vary == seen.values]
        of_cells = (benchmark([cell], cell.benchmarked) for cell in seen.cells)
        for found in filter(None, (benchmark(seen.cells, study.benchmarked, saw), *of_cells)):
            yield VariantBenchmark(**asdict(found), values=seen.values)


def to_show(cell: Swarm) -> dict[str, str]:
    """By column, what a person is to read in place of the brief: its contexts, and whatever else is varied."""
    template, shown = text_of(cell.blob(cell.template)), {}
    fields = answerable(cell.definition.answer.fields)
    asks = {f"question_{name}": field.ask for name, field in fields.items() if field.ask}
    for name in (name.removeprefix("context.") for name in placeholders(template) if name.startswith("context.")):
        text = image_or_text(name, cell.blob(cell.contexts[name]))
        shown[name] = text if isinstance(text, str) else f"The image {cell.opening.inputs.contexts[name].path}"

    def varies(text: str) -> bool:
        return not cell.varied.keys().isdisjoint(placeholders(text))

    if lines := list(filter(varies, template.splitlines())):
        own = "vary.", "item." if cell.items else "card."  # The rest is for the model, or tells it which juror it is.
        others = {name: "..." for name in placeholders(template) if not name.startswith(own)}
        others |= {f"ask.{name}": field.ask for name, field in fields.items() if field.ask}
        shown["from_brief"] = fill_known("\n".join(lines), others)
    shown |= {name: ask for name, ask in asks.items() if varies(ask)}
    return {f"show_{name}": fill_known(text, cell.varied).strip() for name, text in shown.items()}


def dealt_rows(study: Study, keys: Sequence[str], done: Mapping[str, list[Rating]]) -> Iterator[Row]:
    """The rows of a run's sheet, each with its variant. Whoever has answered keeps the one that they saw."""
    seen = variants_seen(study)
    texts = {tuple(one.values.values()): to_show(one.cells[0]) for one in seen}
    given = {key: done.get(key) or [Rating(key, "", {}, seen[study.dealt[key]].values)] for key in keys}
    ratings = (rating for own in given.values() for rating in own)
    for rating, row in zip(ratings, sheet_rows(study.cells[0].with_unasked(), keys, given), strict=True):
        values = {name: rating.vary[name] for name in seen[0].values}
        first = {name: cell for name, cell in row.items() if name in ("id", RATER)}
        about = {name: cell for name, cell in row.items() if name.startswith(("card_", "item_"))}
        varied = {f"vary_{name}": value for name, value in values.items()}
        own = {name.replace("_", ".", 1): js.as_text(cell) for name, cell in about.items() if cell is not None}
        own |= {"card.id": rating.key, "item.id": rating.key}
        shown = {name: fill_known(text, own) for name, text in texts[tuple(values.values())].items()}
        yield first | varied | about | shown | row
