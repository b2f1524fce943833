"""`init`: freeze the inputs, deal the cards, and stop at the budget."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

from msgspec.structs import replace

from ledger.contracts.definitions.option_types import Inline
from ledger.contracts.definitions.options import Options, checked, given_to, with_keywords
from ledger.contracts.recorded import MAX_UNITS
from ledger.core.approval import How, require_plain_answer, require_signable
from ledger.core.secrets import require_secrets_confirmed
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows.witness import learn_tries, witness_of, witness_start
from ledger.identity.actor import actor
from ledger.projections.status import Created, created
from ledger.projections.swarm.preview import Previewed, preview
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import chosen
from ledger.storage.inputs.swarm import prepare, prepare_study
from ledger.storage.ledger.create import create_run, unsaved_run
from ledger.storage.ledger.open_run import open_to_write
from ledger.storage.ledger.signatures import why_budget_is_lower

if TYPE_CHECKING:
    from ledger.actions.keywords import InitKeywords


@overload
def init(
    definition: PathLike | Mapping[str, Any] | None = None,
    *,
    folder: PathLike | None = None,
    dry_run: Literal[False] = False,
    **keywords: Unpack["InitKeywords"],
) -> Created: ...
@overload
def init(
    definition: PathLike | Mapping[str, Any] | None = None,
    *,
    folder: PathLike | None = None,
    dry_run: Literal[True],
    **keywords: Unpack["InitKeywords"],
) -> Previewed: ...
@with_keywords(Options)
def init(
    definition: PathLike | Mapping[str, Any] | None = None, *, folder: PathLike | None = None, **keywords: Any
) -> Created | Previewed:
    """Create a run. Over budget and not `approved`, it is recorded as refused, with the status `needs-approval`.

    `definition` may be a run file, or a dict of the same keys, and `folder` holds a run.toml or an options.json. Their
    options hold where the call gives none. `confirm_secret` gets the
    warning of an input that seems to hold a secret, and says whether to go on; without it, no run is created.
    `people` is a table whose rows are a panel's cards, and `items` a table or a pattern of files for a jury to judge.
    With `from_run` it is a follow-up, which asks that run's units again: those that meet `where`, such as "buys=false".
    """
    given = given_to("init", {"definition": definition, **keywords})
    root = project_root(given.get("directory", "."))
    with chosen(root, folder, given) as merged:
        return _init(root, checked("init", merged, Options), folder or given.get("definition"))


def _first_variant(root: Path, options: Options) -> Previewed:
    study = prepare_study(root, options)
    cells = unsaved_run(study.opening, study.blobs, actor(options.by), approved=options.approved).members()
    note = f"This is the first of a study's {len(cells)} cells. For the whole of it, use swarm run with --dry-run."
    first = preview(cast(Swarm, cells[0]), study.profile, str(root), (note, *study.warnings))
    first = replace(first, table=study.table)
    return replace(
        first,
        study_units=study.opening.n,
        needs_approval=study.opening.n > first.budget,
        warnings=tuple(dict.fromkeys(first.warnings)),
    )


def _init(root: Path, options: Options, named: object) -> Created | Previewed:
    require_signable(require_plain_answer("approved", options.approved), options.sign)
    if options.is_study and options.dry_run:
        return _first_variant(root, options)
    if options.is_study:
        name = "FILE" if isinstance(named, Inline | None) else named
        raise SwarmError(f"{name} holds a study, whose agents swarm starts itself: swarm run {name} --agent NAME")
    new = prepare(root, options, MAX_UNITS)
    unsaved = cast(Swarm, unsaved_run(new.opening, new.blobs, actor(options.by), approved=options.approved))
    if options.people or options.items or options.units:
        from ledger.storage.inputs.follow_up import require_no_erased_row  # Other runs start faster without it.

        require_no_erased_row(root, unsaved)
    if options.dry_run:
        return replace(preview(unsaved, new.profile, str(root), new.warnings), table=new.table)
    require_secrets_confirmed(unsaved, options.confirm_secret)
    witness = witness_of(root)
    learn_tries(root, actor(options.by))
    how: How | None = "flag" if options.approved else None
    run = create_run(root, new.opening, new.blobs, actor(options.by), "init", how, sign=options.sign)
    unnoted: tuple[str, ...] = ()
    if witness and run.approval != "pending":
        with open_to_write(root, run.id, Swarm, "init", options.by) as opened:
            unnoted = witness_start(opened)
    made = created(run, lambda path: str(root / path), (*new.warnings, *unnoted))
    return replace(made, next=made.next + why_budget_is_lower(root)) if run.approval == "pending" else made
