"""`init --dry-run`: the run that some inputs would make, and what is unwise in them."""

from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.blobs import ReadBlob
from ledger.contracts.definitions.brief import image_format
from ledger.contracts.definitions.profile import Profile
from ledger.contracts.secrets import lasting_warnings, secret_warnings
from ledger.contracts.shape import Source
from ledger.contracts.tables.selection import TableReading
from ledger.core.swarm.outputs import brief_renderer
from ledger.core.swarm.state import Swarm
from ledger.methods import briefs, dealing
from ledger.result import Result
from ledger.text.encoding import decode, encode, text_of
from ledger.text.secrets import without_secrets


class SampleBrief(Struct, frozen=True):
    unit: str
    text: str


class Previewed(Result, frozen=True, kw_only=True):
    kind: str
    n: int
    seed: int | None
    budget: int
    wave: int
    needs_approval: bool
    units: tuple[str, ...]
    quotas: dict[str, dict[str, int]]
    """For a panel: how many units get each value, by dimension."""
    brief: SampleBrief
    disclosure: str
    warnings: tuple[str, ...]
    columns: tuple[str, ...] = ()
    """Those of the people or the items that would enter the ledger, apart from `id`."""
    table: TableReading | None = None
    """How the table of people, items or units was read."""
    study_units: int | None = None
    """Of the whole study, where this is its first cell."""


def context_warnings(inputs: ev.Inputs, blob: ReadBlob) -> tuple[str, ...]:
    sources = {name: Source(f"Context {name}", one.path, blob(one.sha256)) for name, one in inputs.contexts.items()}
    sources = {name: source for name, source in sources.items() if not image_format(source.data)}
    empty = [
        f'Context "{name}" is empty: {source.path}. The briefs will have nothing in its place.'
        for name, source in sources.items()
        if not decode(source.data).strip()
    ]
    template = Source("Template", inputs.template.path, blob(inputs.template.sha256))
    return (*empty, *secret_warnings(sources), *lasting_warnings(template))


def _masked(context: bytes) -> bytes:
    return context if image_format(context) else encode(without_secrets(decode(context)))


def preview(run: Swarm, profile: Profile | None, root: str, warnings: tuple[str, ...]) -> Previewed:
    unit, dimensions = next(iter(run.units)), profile.dimensions if profile else ()
    masked = {name: _masked(run.blob(content)) for name, content in run.contexts.items()}
    brief = brief_renderer(run, masked)(unit, layout.answer_path(root, run.id, unit))
    quotas = {d.name: dict(zip((v.value for v in d.values), dealing.quotas(d, run.n), strict=True)) for d in dimensions}
    return Previewed(
        status="dry-run",
        kind=run.kind,
        n=run.n,
        seed=run.seed,
        budget=run.budget,
        wave=run.wave,
        needs_approval=run.approval == "pending",
        units=tuple(run.units),
        quotas=quotas,
        brief=SampleBrief(unit, brief.decode("utf-8", "replace")),
        disclosure=run.disclosure,
        columns=table.columns if (table := run.people or run.items) else (),
        warnings=(*warnings, *_empty_quotas(quotas), *_gaps_in_brief(run)),
    )


def _empty_quotas(quotas: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"No unit gets {name} {', '.join(missed)}: the share is too small for this --n."
        for name, counts in quotas.items()
        if (missed := [f'"{value}"' for value, count in counts.items() if count == 0])
    ]


def _gaps_in_brief(run: Swarm) -> list[str]:
    """What `init` allows, but would waste the whole run: a unit knows only what its brief tells it."""
    definition, template = run.definition, run.opening.inputs.template
    parts = list(briefs.with_questions(decode(run.blob(run.template)), definition.answer))
    text, used = "".join(part for _, part in parts), {part for is_name, part in parts if is_name}
    gaps = [
        f"has no {{{{context.{name}}}}}, so no unit sees that context"
        for name in definition.brief.context
        if f"context.{name}" not in used
    ]
    if not used & {"unit.id", "card.id"}:
        gaps.append('has no {{unit.id}}, which every answer must give as its "id"')
    told = "\n".join([text, *(text_of(run.blob(content)) for content in run.contexts.values())])
    gaps += [f'never names the required field "{name}"' for name in definition.answer.required[1:] if name not in told]
    return [f"{template.path} {gap}." for gap in gaps]
