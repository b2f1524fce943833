"""`run`: start a new swarm, or go on with a run of any kind."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Literal, Unpack, assert_never, overload

from msgspec.structs import replace

from ledger import events as ev
from ledger.actions.approve import approve
from ledger.agents.protocol import AgentChoice
from ledger.contracts.definitions.jurors import names_juror
from ledger.contracts.definitions.option_types import RepeatedFlag
from ledger.contracts.definitions.options import given_to, table, with_keywords
from ledger.contracts.recorded import AGENTS
from ledger.core.batches import open_batches, takes_batches
from ledger.core.caveats import require_whole
from ledger.core.swarm.models import require_one_model
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.flows import swarm
from ledger.flows.options import DriveOptions, drive_options
from ledger.flows.remembered import as_given, recall
from ledger.flows.start import DryRun
from ledger.flows.swarm import Ran
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.config import chosen, names_folder
from ledger.storage.ledger.open_run import open_run, to_write

if TYPE_CHECKING:
    from ledger.actions.keywords import RunKeywords, StudyKeywords
    from ledger.flows.chain import Chained
    from ledger.flows.review.drive import Reviewed
    from ledger.flows.study import Studied


@overload
def run(run: None = None, *, dry_run: Literal[False] = False, **keywords: Unpack["RunKeywords"]) -> Ran: ...
@overload
def run(
    run: Mapping[str, Any] | None = None, *, dry_run: Literal[False] = False, **keywords: Unpack["StudyKeywords"]
) -> "Ran | Studied": ...
@overload
def run(
    run: PathLike, *, dry_run: Literal[False] = False, **keywords: Unpack["StudyKeywords"]
) -> "Ran | Studied | Chained | Reviewed": ...
@overload
def run(
    run: PathLike | Mapping[str, Any] | None = None, *, dry_run: Literal[True], **keywords: Unpack["StudyKeywords"]
) -> DryRun: ...
@with_keywords(DriveOptions)
def run(
    run: PathLike | Mapping[str, Any] | None = None, **keywords: Any
) -> "Ran | Studied | Chained | Reviewed | DryRun":
    """Have agents answer the open units of `run`, or of a new run made from `definition`; then tally and check it.

    `run` may also be a run file, a dict of the same keys, or a folder with a run.toml or an options.json. Its options
    hold where the call gives none. A text, a dict or a data frame may stand in place of a path.
    `people` is a table whose rows are a panel's cards, and `items` a table or a pattern of files for a jury to judge.
    With `from_run` it is a follow-up, which asks that run's units again: those that meet `where`, such as "buys=false".
    With `vary` or `repeat` it is a study: a run for each combination of the values and each repeat, on the same cards.
    With `reuse` it takes the project's earlier answers to the same requests. A run's id with a larger `n` tops it up.
    Unless `isolate` is False, each unit of a fanout works in its own copy of the project, and must pass `gates`.
    With `batch` the units go to the provider's batch service, and the call waits for them. `cancel` cancels those.
    The same call goes on with its unfinished run. Setting `stop` from any thread ends it early, and so does Ctrl-C,
    which raises Interrupted. Over budget and not `approved`, it raises NeedsApproval.
    """
    given = given_to("run", keywords, DriveOptions)
    if isinstance(typed := keywords.get("model"), RepeatedFlag) and typed and not names_juror(typed[-1]):
        given["model"] = typed[-1]
    root = project_root(given.get("directory", "."))
    if not (run is None or isinstance(run, Mapping) or names_folder(root, run)):
        is_top_up = "n" in given and "people" in given
        with chosen(root, None, given, anywhere=True) if is_top_up else nullcontext(given) as merged:
            return _run(run, merged, None)
    with chosen(root, run, given, anywhere=True) as merged:
        afresh = {"reuse": given.get("reuse", False)} if given.get("new") else {}  # Whatever the file says.
        return _run(None, merged | afresh, given.get("model"))


def _run(run: PathLike | None, given: dict[str, Any], model: object) -> "Ran | Studied | Chained | Reviewed | DryRun":
    """`model` is the one that was typed."""
    if run is not None and given.get("cancel"):
        given = _as_it_was_sent(run, given)
    options = drive_options("run", given)
    if run is not None and not (options.agent and (options.agent != "command" or options.command)):
        with open_run(options.directory, run, most=2) as opened:
            root, id, is_review = opened.root, opened.run.driven_as, opened.run.kind == "review"
        if is_review and not options.agent and not _frozen(given) and recall(root, id).reviewers:
            return _go_on(id, None, options)
        options = as_given(root, id, options)
    if options.agent is None:
        raise SwarmError(f"Missing option '--agent'. Give one of {', '.join(AGENTS)}.")
    choice = options.choice(options.agent)
    if run is not None:
        frozen = _frozen(given)
        if frozen - {"people"} == {"n"}:
            return _top_up(os.fspath(run), choice, options)
        if "until_clear" in frozen:
            raise SwarmError("A run's inputs are frozen. To keep its answers, run its file with --reuse --until-clear.")
        if frozen:
            raise SwarmError("run takes a RUN or init's options, not both: a run's inputs are frozen.")
        return _go_on(os.fspath(run), choice, options)
    if options.definition is None:
        raise SwarmError("run needs a RUN, such as latest, or a run file, a FOLDER or --definition FILE for a new one.")
    if isinstance(model, str) and "," in model:  # Some routers name a model so.
        options.tell(f'"{model}" is taken as the name of one model. To compare several: --vary model={model}')
        options.tell(f"For a jury with a model for each juror: --models {model}")
    options = replace(options, model_is_typed=bool(model))
    if options.is_study:
        from ledger.flows import study  # Each kind loads only when it is needed.

        return study.run_new(choice, options)
    return swarm.run_new(choice, options)


def _frozen(given: dict[str, Any]) -> set[str]:
    return {name for name, option in table("run").items() if option.frozen and name in given}


def _as_it_was_sent(run: PathLike, given: dict[str, Any]) -> dict[str, Any]:
    """--cancel needs no agent or model: they are the batch's. The server's address is never taken from a ledger."""
    with open_run(given.get("directory", "."), run) as opened:
        if not (found := open_batches(opened.run)) and opened.run.driven_as == opened.run.id:
            raise SwarmError(f"Run {opened.run.id} has no batch to cancel.")
    return {"agent": found[0].plan.agent, "model": found[0].plan.model} | given if found else given


def _top_up(name: str, choice: AgentChoice, options: DriveOptions) -> "Ran | Studied | DryRun":
    from ledger.flows import study, top_up

    if options.reuse is False:
        raise SwarmError("A top-up keeps the run's answers, so it cannot go with --no-reuse.")
    with open_run(options.directory, name, most=2) as opened:
        name = top_up.run_meant(opened.run, options.n)
    with open_run(options.directory, name) as opened:
        larger = top_up.top_up(opened, options := replace(options, reuse=True))
    del opened  # It would stay in memory for the whole of a large run.
    if larger.asked and not choice.model and choice.name == larger.asked.agent and not larger.varies_model:
        choice = replace(choice, model=larger.asked.model)
    if isinstance(larger.prepared.opening, ev.StudyCreated):
        return study.run_new(choice, options, larger)
    return swarm.run_new(choice, options, larger)


def _go_on(
    name: str, named: AgentChoice | None, options: DriveOptions
) -> "Ran | Studied | Chained | Reviewed | DryRun":
    """Only a review, whose team is remembered, may come with no agent."""
    choice = named or AgentChoice("")
    with open_run(options.directory, name, most=2) as opened:
        id, opening, whole = opened.run.id, opened.run.opening, opened.run.driven_as
        waits = opened.run.approval == "pending"
        if not ((swarm_opening := opened.run.swarm_opening) and swarm_opening.models):
            require_one_model(options)
            options = replace(options, models=())
        if (options.isolate or options.gates) and not isinstance(opened.run, Swarm):
            raise SwarmError(f"--isolate and --gate go with a fanout; run {id} is a {opened.run.kind}.")
        if options.batch and not takes_batches(opened.run):
            raise SwarmError(f"--batch goes with a panel, a jury or a study; run {id} is a {opened.run.kind}.")
        if options.reuse and opened.run.HAS_OUTCOME:
            raise SwarmError(f"--reuse goes with a panel, a jury or a study; run {id} is a {opened.run.kind}.")
    if whole != id:
        raise SwarmError(f"Run {id} is a cell of a study, whose cells advance together. Name the study: {whole}")
    del opened  # It would stay in memory for the whole of a large run.
    if options.new:
        raise SwarmError(f"--new goes with the options of a new run, and not with a RUN such as {id}.")
    if options.approved and not options.cancel:
        how = f"To approve a refused one, run: swarm approve {id}" if waits else f"To go on with {id}, leave it out."
        raise SwarmError(f"--approved goes with a new run. {how}")
    if waits:
        with open_run(options.directory, id) as refused:
            require_whole(refused.run, "approve")
    if waits and not options.dry_run:
        if options.confirm is None:
            with open_run(options.directory, id) as refused:
                to_write(refused, "run", options.by)  # It records the attempt, and raises.
        id = approve(id, confirm=options.confirm, directory=options.directory, by=options.by).run
    match opening:
        case ev.RunCreated() | ev.RunImported():
            return swarm.go_on(id, choice, options)
        case ev.StudyCreated():
            from ledger.flows import study

            return study.go_on(id, choice, options)
        case ev.ChainCreated():
            from ledger.flows import chain

            return chain.go_on(id, choice, options)
        case ev.ReviewCreated():
            from ledger.flows.review import drive

            return drive.go_on(id, named, options)
        case _:
            assert_never(opening)
