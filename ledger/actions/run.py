"""`run`: start a new swarm, or go on with a run of any kind."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger.actions.approve import approve
from ledger.agents.endpoints.address import endpoint_options
from ledger.agents.protocol import AgentChoice
from ledger.agents.registry import NAMES, agent_for
from ledger.contracts.definitions.options import RunOptions, overridden, plain
from ledger.contracts.definitions.study import Value, as_typed
from ledger.core.approval import Proposal
from ledger.core.erasure.notices import require_whole
from ledger.core.kinds import module_for
from ledger.core.secrets import ConfirmSecret
from ledger.core.swarm.draft import Options
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows.options import DriveArguments, DriveOptions
from ledger.flows.start import DryRun
from ledger.flows.swarm import Ran, run_new
from ledger.projections.log import Progress
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import inputs_of, names_folder, read_run_options
from ledger.storage.inputs.swarm import options_of
from ledger.storage.ledger.open_run import open_run, to_write

if TYPE_CHECKING:
    from ledger.flows.chain import Chained
    from ledger.flows.review.drive import Reviewed
    from ledger.flows.study import Studied


class _Arguments(DriveArguments, total=False):
    definition: PathLike | None
    profile: PathLike | None
    units: PathLike | None
    people: PathLike | None
    items: PathLike | None
    weight: str | None
    encoding: str | None
    contexts: Mapping[str, PathLike] | None
    n: int | None
    seed: int | None
    confirm_secret: ConfirmSecret | None
    from_run: PathLike | None
    where: str | Sequence[str]
    wave: int | None
    isolate: bool | None
    gates: str | Sequence[str]


class _StudyArguments(_Arguments, total=False):
    vary: Mapping[str, Iterable[Value]] | None
    repeat: int | None


@overload
def run(run: None = None, *, agent: str, dry_run: Literal[False] = False, **more: Unpack[_Arguments]) -> Ran: ...
@overload
def run(
    run: None = None, *, agent: str, dry_run: Literal[False] = False, **more: Unpack[_StudyArguments]
) -> "Ran | Studied": ...
@overload
def run(
    run: PathLike, *, agent: str | None = None, dry_run: Literal[False] = False, **more: Unpack[_StudyArguments]
) -> "Ran | Studied | Chained | Reviewed": ...
@overload
def run(
    run: PathLike | None = None, *, agent: str | None = None, dry_run: Literal[True], **more: Unpack[_StudyArguments]
) -> DryRun: ...
def run(
    run: PathLike | None = None,
    *,
    definition: PathLike | None = None,
    profile: PathLike | None = None,
    units: PathLike | None = None,
    people: PathLike | None = None,
    items: PathLike | None = None,
    weight: str | None = None,
    encoding: str | None = None,
    contexts: Mapping[str, PathLike] | None = None,
    n: int | None = None,
    seed: int | None = None,
    vary: Mapping[str, Iterable[Value]] | None = None,
    repeat: int | None = None,
    from_run: PathLike | None = None,
    where: str | Sequence[str] = (),
    agent: str | None = None,
    model: str | None = None,
    command: str | None = None,
    base_url: str | None = None,
    key_env: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    params: Mapping[str, Any] | None = None,
    price: str | Sequence[float] | None = None,
    wave: int | None = None,
    isolate: bool | None = None,
    gates: str | Sequence[str] = (),
    timeout: float = 600,
    max_cost: float | None = None,
    approved: bool = False,
    sign: PathLike | None = None,
    new: bool = False,
    allow_gates: Sequence[str] = (),
    dry_run: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    confirm_secret: ConfirmSecret | None = None,
    stop: threading.Event | None = None,
    progress: Callable[[Progress], object] | None = None,
    notify: Callable[[str], object] | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> "Ran | Studied | Chained | Reviewed | DryRun":
    """Have agents answer the open units of `run`, or of a new run made from `definition`; then tally and replay it.

    `run` may also be a folder with an options.json, whose options hold where the call gives none.
    `people` is a table whose rows are a panel's cards, and `items` a table or a pattern of files for a jury to judge.
    With `from_run` it is a follow-up, which asks that run's units again: those that meet `where`, such as "buys=false".
    With `vary` or `repeat` it is a study: a run for each combination of the values and each repeat, on the same cards.
    Unless `isolate` is False, each unit of a fanout works in its own copy of the project, and must pass `gates`.
    The same call goes on with its unfinished run. Setting `stop` from any thread ends it early, and so does Ctrl-C,
    which raises Interrupted. Over budget and not `approved`, it raises NeedsApproval.
    """
    inputs = options_of(definition, profile, units, contexts, n, seed, from_run, where, people, items, weight, encoding)
    given = RunOptions(**asdict(inputs), agent=agent, model=model, wave=wave, max_cost=max_cost)
    given = replace(given, temperature=temperature, max_tokens=max_tokens, params=dict(params or {}), price=price)
    given = replace(given, vary=as_typed(vary or {}), repeat=plain(repeat))
    given = replace(given, isolate=isolate, gates=(gates,) if isinstance(gates, str) else tuple(gates))
    if run is not None and names_folder(root := project_root(directory), run):
        given, run = overridden(read_run_options(root, run), given), None
    if given.agent is None:
        raise SwarmError(f"Missing option '--agent'. Give one of {', '.join(NAMES)}.")
    options = DriveOptions(
        wave=given.wave,
        isolate=given.isolate,
        gates=given.gates,
        timeout=timeout,
        max_cost=given.max_cost,
        approved=approved,
        sign=sign,
        new=new,
        allow_gates=allow_gates,
        dry_run=dry_run,
        confirm=confirm,
        confirm_secret=confirm_secret,
        stop=stop,
        progress=progress,
        notify=notify,
        directory=directory,
        by=by,
    )
    endpoint = endpoint_options(base_url, key_env, given.temperature, given.max_tokens, given.params, given.price)
    inputs, choice = inputs_of(given), AgentChoice(given.agent, given.model, command, endpoint)
    if run is None and inputs.definition is None:
        raise SwarmError("run needs a RUN, such as latest, or a FOLDER or --definition FILE for a new one.")
    if run is not None and inputs != Options(definition=None, isolate=given.isolate, gates=given.gates):
        raise SwarmError("run takes a RUN or init's options, not both: a run's inputs are frozen.")
    if run is None and isinstance(model, str) and "," in model:  # Some routers name a model so.
        options.tell(f'"{model}" is taken as the name of one model. To compare several: --vary model={model}')
    if run is None and inputs.is_study:
        from ledger.flows import study  # A swarm starts faster without it.

        return study.run_new(inputs, choice, options)
    return run_new(inputs, agent_for(choice), options) if run is None else _go_on(os.fspath(run), choice, options)


def _go_on(name: str, choice: AgentChoice, options: DriveOptions) -> "Ran | Studied | Chained | Reviewed | DryRun":
    with open_run(options.directory, name, most=2) as opened:
        id, waits, drive = (
            opened.run.id,
            opened.run.approval == "pending",
            module_for(opened.run.opening, "flows", "drive"),
        )
        whole, several = opened.run.driven_as, isinstance(opened.run.opening, ev.StudyCreated | ev.ChainCreated)
        if (options.isolate or options.gates) and not isinstance(opened.run, Swarm):
            raise SwarmError(f"--isolate and --gate go with a fanout; run {id} is a {opened.run.kind}.")
    if whole != id:
        raise SwarmError(f"Run {id} is a cell of a study, whose cells advance together. Name the study: {whole}")
    del opened  # It would stay in memory for the whole of a large run.
    if options.new:
        raise SwarmError(f"--new goes with the options of a new run, and not with a RUN such as {id}.")
    if options.approved:
        raise SwarmError(f"--approved goes with a new run. To approve a refused one, run: swarm approve {id}")
    if waits:
        with open_run(options.directory, id) as refused:
            require_whole(refused.run, "approve")
    if waits and not options.dry_run:
        if options.confirm is None:
            with open_run(options.directory, id) as refused:
                to_write(refused, "run", options.by)  # It records the attempt, and raises.
        id = approve(id, confirm=options.confirm, directory=options.directory, by=options.by).run
    agent = choice if several else agent_for(choice)  # A study and a chain make one for each of their models.
    done: Ran | Studied | Chained | Reviewed | DryRun = drive.go_on(id, agent, options)
    return done
