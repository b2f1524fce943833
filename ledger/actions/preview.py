"""`init --dry-run`: the run that these inputs would make, held in memory and never written."""

from msgspec import Struct

from ledger.actions.init import context_warnings, prepare
from ledger.contracts.secrets import without_secrets
from ledger.contracts.template import placeholders
from ledger.core.state import Swarm
from ledger.core.swarm.draft import Draft, Options
from ledger.identity.actor import actor
from ledger.methods import dealing as deal
from ledger.methods.briefs import answer_path, renderer
from ledger.result import Result
from ledger.storage.open_run import Page
from ledger.storage.paths import PathLike, project_root
from ledger.text.encoding import decode, encode


class Sample(Struct, frozen=True):
    unit: str
    text: str


class Preview(Result, frozen=True, kw_only=True):
    kind: str
    n: int
    seed: int | None
    budget: int
    wave: int
    needs_approval: bool
    units: tuple[str, ...]
    quotas: dict[str, dict[str, int]]
    """For a panel: how many units get each value, by dimension."""
    brief: Sample
    disclosure: str
    warnings: tuple[str, ...]


def preview(options: Options, *, approved: bool = False, directory: PathLike = ".") -> Preview:
    root = project_root(directory)
    opening, drafted = prepare(root, options)
    run = Page(None, actor(None)).add(opening)
    assert isinstance(run, Swarm)
    unit, dimensions = next(iter(run.units)), drafted.profile.dimensions if drafted.profile else ()
    masked = {name: encode(without_secrets(decode(drafted.contents[name]))) for name in run.contexts.values()}
    brief = renderer(run, (drafted.contents | masked).__getitem__)(unit, answer_path(str(root), run.id, unit))
    quotas = {d.name: dict(zip((v.value for v in d.values), deal.quotas(d, run.n), strict=True)) for d in dimensions}
    return Preview(
        status="dry-run",
        kind=run.kind,
        n=run.n,
        seed=opening.seed,
        budget=run.budget,
        wave=run.wave,
        needs_approval=run.approval == "pending" and not approved,
        units=tuple(run.units),
        quotas=quotas,
        brief=Sample(unit, brief.decode("utf-8", "replace")),
        disclosure=run.disclosure,
        warnings=(*context_warnings(drafted), *_empty_quotas(quotas), *_gaps_in_brief(drafted)),
    )


def _empty_quotas(quotas: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"No unit gets {name} {', '.join(missed)}: the share is too small for this --n."
        for name, counts in quotas.items()
        if (missed := [f'"{value}"' for value, count in counts.items() if count == 0])
    ]


def _gaps_in_brief(drafted: Draft) -> list[str]:
    """What `init` allows, but would waste the whole run: a unit knows only what its brief tells it."""
    definition, template = drafted.definition, drafted.inputs.template
    text = decode(drafted.contents[template.sha256])
    used = placeholders(text)
    gaps = [
        f"has no {{{{context.{name}}}}}, so no unit sees that context"
        for name in definition.brief.context
        if f"context.{name}" not in used
    ]
    if not used.keys() & {"unit.id", "card.id"}:
        gaps.append('has no {{unit.id}}, which every answer must give as its "id"')
    told = "\n".join([text, *(decode(drafted.contents[given.sha256]) for given in drafted.inputs.contexts.values())])
    gaps += [f'never names the required field "{name}"' for name in definition.answer.required[1:] if name not in told]
    return [f"{template.path} {gap}." for gap in gaps]
