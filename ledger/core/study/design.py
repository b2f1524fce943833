"""From a study's design to its variants, and to the first event of each cell."""

from collections.abc import Iterator, Sequence
from itertools import product

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import ReadBlob
from ledger.contracts.design import MODEL, cells_in, design_problems
from ledger.contracts.template import placeholders, unknown_placeholder
from ledger.core.swarm.draft import MAX_DRIVEN_UNITS
from ledger.core.swarm.tables import inputs_of
from ledger.methods.questions import names_used
from ledger.text.encoding import text_of
from ledger.text.spelling import nearest

Values = dict[str, str]
"""One value of each factor, as typed."""


def variants(factors: Sequence[ev.Factor]) -> list[Values]:
    """Every combination. The last factor changes fastest."""
    names = [factor.name for factor in factors]
    return [dict(zip(names, values, strict=True)) for values in product(*(factor.values for factor in factors))]


def cell_count(study: ev.StudyCreated) -> int:
    return cells_in({factor.name: factor.values for factor in study.factors}, study.repeats)


def cell_ids(study: ev.StudyCreated) -> list[str]:
    return [layout.cell_id(study.run, number) for number in range(1, cell_count(study) + 1)]


def cell_openings(study: ev.StudyCreated, *, approved: bool) -> Iterator[ev.RunCreated]:
    """Every variant once, then every variant again for each further repeat."""
    ids, base = cell_ids(study), study.base
    planned = product(range(1, study.repeats + 1), variants(study.factors))
    for number, (repeat, values) in enumerate(planned, 1):
        files = {f.name: f.files[f.values.index(values[f.name])] for f in study.factors if f.files}
        cell = ev.Cell(study=study.run, number=number, of=len(ids), values=values, repeat=repeat, approved=approved)
        yield replace(
            base,
            run=ids[number - 1],
            settings=study.settings,
            product=study.product,
            inputs=replace(base.inputs, contexts=base.inputs.contexts | files),
            cell=cell,
        )


def study_of(run: str, base: ev.RunCreated, factors: Sequence[ev.Factor], repeats: int) -> ev.StudyCreated:
    """`base` is the run that the first value of each factor gives."""
    cells = cells_in({factor.name: factor.values for factor in factors}, repeats)
    first = {factor.name: factor.values[0] for factor in factors}
    requires = tuple(dict.fromkeys((*base.requires, ev.STUDY)))
    cell = ev.Cell(study="", number=1, of=cells, values=first, repeat=1, approved=False)
    return ev.StudyCreated(
        requires=requires,
        run=run,
        n=base.n * cells,
        settings=base.settings,
        product=base.product,
        base=replace(base, run="", requires=requires, cell=cell),
        factors=tuple(factors),
        repeats=repeats,
    )


def frozen_inputs(study: ev.StudyCreated) -> dict[str, ev.Input]:
    """By label. A varied context has one for each of its files."""
    inputs = inputs_of(study.base)
    for factor in (factor for factor in study.factors if factor.files):
        del inputs[f"context {factor.name}"]
        inputs |= {f"context {factor.name} {at}": given for at, given in enumerate(factor.files, 1)}
    return inputs


def _placeholder_problems(study: ev.StudyCreated, blob: ReadBlob) -> Iterator[str]:
    """A factor that no brief shows would pay for cells that differ in nothing."""
    known, contexts = [f"vary.{factor.name}" for factor in study.factors], study.base.inputs.contexts
    shown = names_used(text_of(blob(study.base.inputs.template.sha256)), study.base.definition.answer)
    varied = {factor.name: factor.files for factor in study.factors if factor.files}
    used = set(shown)
    for name in (name for name in contexts if f"context.{name}" in shown):
        for given in varied.get(name, (contexts[name],)):
            for found, line in placeholders(text_of(blob(given.sha256))).items():
                if found.startswith("vary.") and found not in known:
                    yield unknown_placeholder(found, given.path, line, known).replace("brief template", "context", 1)
                used.add(found)
    for name in varied:
        if f"context.{name}" not in shown:
            yield f"--vary {name} would change nothing: the brief template has no {{{{context.{name}}}}}."
    for name in (factor.name for factor in study.factors if not factor.files and factor.name != MODEL):
        if f"vary.{name}" not in used:
            meant = nearest(name, (*contexts, MODEL))
            advice = f'Did you mean "{meant}"?' if meant else "Put it where the value belongs."
            if name in ("temperature", "top_p", "max_tokens", "reasoning_effort"):
                advice = "To vary a request's parameter, make one run for each value with one --seed, and compare them."
            yield f"--vary {name} would change nothing: no brief or context holds {{{{vary.{name}}}}}. {advice}"


def study_problems(study: ev.StudyCreated, blob: ReadBlob) -> list[str]:
    if problems := design_problems({factor.name: factor.values for factor in study.factors}, study.repeats):
        return problems
    if study.base.definition.kind == "fanout":
        return ["A study takes a panel or a jury. A fanout's cells would all write the same files."]
    if study.n > MAX_DRIVEN_UNITS:
        size = f"{cell_count(study)} cells of {study.base.n} are {study.n}"
        return [f"A study has at most {MAX_DRIVEN_UNITS} units in all, and {size}. Lower --n, or vary less."]
    return list(_placeholder_problems(study, blob))
