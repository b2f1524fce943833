"""The layout of a study with real people's answers: the verdict, the corrected findings, and then the model's own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger.analysis.estimates import Estimate
from ledger.projections.study.blocks import findings_blocks, headline, size, study_blocks
from ledger.projections.study.confirmed import Confirmation, ConfirmedFindings
from ledger.projections.study.findings import Findings
from ledger.projections.study.people import VariantBenchmark
from ledger.projections.swarm.benchmark import benchmark_blocks
from ledger.projections.swarm.sections import with_interval
from ledger.result.blocks import Block, Bullets, Headline, Note, Paragraph, Section, Table, TableRow
from ledger.text.escaping import clipped, count

_UNKNOWN = Estimate(None, None, None, 0)


def _whose_word(found: Confirmation) -> Iterator[str]:
    for one in found.attached:
        earlier = f" They replace {count(one.replaces, 'earlier set')}, which the log keeps." if one.replaces else ""
        yield (
            f"People's answers: {count(one.answers, 'row')} of {one.file}, attached to {one.run}. "
            f"That people gave them is the word of {one.attached_by}.{earlier}"
        )


def _both(found: ConfirmedFindings) -> list[str]:
    first, *rest = [""] if found.leader is None or len(found.variants) == 1 else headline(found)
    return [*([f"Corrected: {first}"] if first else []), *rest, f"The model alone: {headline(found.model)[0]}"]


def _unpaired(found: Findings, benchmarks: Sequence[VariantBenchmark]) -> list[str]:
    return [f"Benchmark for {found.label(one.values)}: {one.summary}" for one in benchmarks]


def outcome(found: Findings, benchmarks: Sequence[VariantBenchmark]) -> list[str]:
    """The answer, in a few sentences, of which the first can stand alone."""
    if not isinstance(found, ConfirmedFindings):
        return [*headline(found), *_unpaired(found, benchmarks), size(found)]
    people, unpaired = found.calibration, _unpaired(found, benchmarks)
    return [people.summary, *_both(found), *unpaired, *_whose_word(people), people.assumption, size(found.model)]


def _side_by_side(found: ConfirmedFindings) -> Section:
    own = {tuple(one.values.values()): one for one in found.calibration.variants}
    alone = {tuple(one.values.get(name) for name in found.variants[0].values): one for one in found.model.rivals}
    rows = []
    for variant in found.variants:
        one = own[key := tuple(variant.values.values())]
        three = (one.figures.model, one.figures.people) if one.figures else (alone.get(key, _UNKNOWN), _UNKNOWN)
        cells = str(one.people), *(with_interval(figure, found.share) for figure in (*three, variant))
        rows.append(TableRow(clipped(found.label(variant.values), 200), cells))
    table = Table(("", "people", "model alone", "people alone", "corrected"), rows)
    return Section("People and the model", [table, Note("In brackets is the 95% interval.")], id="people")


def _marked(blocks: Iterable[Block], mark: str, prefix: str) -> Iterator[Block]:
    for one in blocks:
        yield replace(one, title=f"{mark}: {one.title}", id=one.id and prefix + one.id) if type(one) is Section else one


def _untraced(part: Any) -> Any:
    """A layout in which no figure leads to the model's answers, which are not what a corrected figure counts."""
    if isinstance(part, Struct):
        return replace(part, **{name: None if name == "behind" else _untraced(v) for name, v in asdict(part).items()})
    return type(part)(map(_untraced, part)) if type(part) in (list, tuple) else part


def _confirmed(found: ConfirmedFindings, cautions: Sequence[str], *, linked: bool) -> Iterator[Block]:
    people = found.calibration
    basis = Note(size(found.model)), Note(" ".join((*_whose_word(people), people.assumption)))
    yield Headline("", people.summary, [*map(Paragraph, _both(found)), *basis, Bullets(cautions, "cautions")])
    yield _side_by_side(found)
    yield from (
        () if found.leader is None else _marked(map(_untraced, findings_blocks(found)), "Corrected", "corrected-")
    )
    yield from _marked(findings_blocks(found.model, linked=linked), "The model alone", "")


def result_blocks(
    found: Findings, benchmarks: Sequence[VariantBenchmark], cautions: Sequence[str] = (), *, linked: bool = False
) -> Iterator[Block]:
    if isinstance(found, ConfirmedFindings):
        first, *rest = _confirmed(found, cautions, linked=linked)
    else:
        first, *rest = study_blocks(found, cautions, linked=linked)
    yield first
    for one in benchmarks:
        yield from _marked(benchmark_blocks(one, {}, leads=False), clipped(found.label(one.values), 200), "")
    yield from rest
