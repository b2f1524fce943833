"""`init`: freeze the inputs, deal the cards, and stop at the budget."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict, Unpack, cast, overload

from msgspec.structs import asdict, replace

from ledger.contracts.definitions.options import RunOptions, overridden
from ledger.contracts.definitions.units import MAX_UNITS
from ledger.core.approval import require_plain_answer, require_signable
from ledger.core.secrets import ConfirmSecret, require_secrets_confirmed
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.identity.actor import actor
from ledger.projections.status import Created, created
from ledger.projections.swarm.preview import Previewed, preview
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import inputs_of, read_run_options, why_budget_is_lower
from ledger.storage.inputs.swarm import options_of, prepare
from ledger.storage.ledger.create import create_run, unsaved_run


class _Options(TypedDict, total=False):
    folder: PathLike | None
    profile: PathLike | None
    units: PathLike | None
    people: PathLike | None
    items: PathLike | None
    weight: str | None
    encoding: str | None
    contexts: Mapping[str, PathLike] | None
    n: int | None
    seed: int | None
    from_run: PathLike | None
    where: str | Sequence[str]
    approved: bool
    sign: PathLike | None
    confirm_secret: ConfirmSecret | None
    directory: PathLike
    by: str | None


@overload
def init(
    definition: PathLike | None = None, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> Created: ...
@overload
def init(definition: PathLike | None = None, *, dry_run: Literal[True], **options: Unpack[_Options]) -> Previewed: ...
def init(
    definition: PathLike | None = None,
    *,
    folder: PathLike | None = None,
    profile: PathLike | None = None,
    units: PathLike | None = None,
    people: PathLike | None = None,
    items: PathLike | None = None,
    weight: str | None = None,
    encoding: str | None = None,
    contexts: Mapping[str, PathLike] | None = None,
    n: int | None = None,
    seed: int | None = None,
    from_run: PathLike | None = None,
    where: str | Sequence[str] = (),
    approved: bool = False,
    sign: PathLike | None = None,
    confirm_secret: ConfirmSecret | None = None,
    dry_run: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Created | Previewed:
    """Create a run. Over budget and not `approved`, it is recorded as refused, with the status `needs-approval`.

    `folder` holds an options.json, whose options hold where the call gives none. `confirm_secret` gets the
    warning of an input that seems to hold a secret, and says whether to go on; without it, no run is created.
    `people` is a table whose rows are a panel's cards, and `items` a table or a pattern of files for a jury to judge.
    With `from_run` it is a follow-up, which asks that run's units again: those that meet `where`, such as "buys=false".
    """
    require_signable(require_plain_answer("approved", approved), sign)
    root = project_root(directory)
    inputs = options_of(definition, profile, units, contexts, n, seed, from_run, where, people, items, weight, encoding)
    if folder is not None:
        inputs = inputs_of(overridden(read_run_options(root, folder), RunOptions(**asdict(inputs))))
    if inputs.is_study:
        raise SwarmError(f"{folder} holds a study, whose agents swarm starts itself: swarm run {folder} --agent NAME")
    new = prepare(root, inputs, MAX_UNITS)
    unsaved = cast(Swarm, unsaved_run(new.opening, new.blobs, actor(by), approved=approved))
    if inputs.people or inputs.items or inputs.units:
        from ledger.storage.inputs.follow_up import require_no_erased_row  # Other runs start faster without it.

        require_no_erased_row(root, unsaved)
    if dry_run:
        return preview(unsaved, new.profile, str(root), new.warnings)
    require_secrets_confirmed(unsaved, confirm_secret)
    run = create_run(root, new.opening, new.blobs, actor(by), "init", "flag" if approved else None, sign=sign)
    made = created(run, lambda path: str(root / path), new.warnings)
    return replace(made, next=made.next + why_budget_is_lower(root)) if run.approval == "pending" else made
