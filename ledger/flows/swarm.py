"""Drive a panel, a jury or a fanout: one fresh agent for each open unit, then the tally and its check."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger import layout
from ledger.agents.protocol import AgentChoice
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS
from ledger.core.batches import open_batches
from ledger.core.swarm import decide
from ledger.core.swarm.answers import take_agents_reply
from ledger.core.swarm.decide import chosen
from ledger.core.swarm.models import require_same_models
from ledger.core.swarm.state import CHANCES, Swarm
from ledger.errors import Mismatch
from ledger.flows.driver import Driver, Recorder, delivered
from ledger.flows.jobs import Job
from ledger.flows.looks import by_looks, first_job
from ledger.flows.options import DriveOptions
from ledger.flows.requests import Requests
from ledger.flows.reuse import Reusing, RunToStart, as_if_taken
from ledger.flows.roles import Roles
from ledger.flows.start import DryRun, driving, dry_run, require_agreement, with_model_as_before
from ledger.projections.swarm.counted import Counted
from ledger.projections.swarm.status import brought_back, last_words
from ledger.result import Result
from ledger.storage.files.paths import project_root
from ledger.storage.files.run_files import folder_of
from ledger.storage.files.unit_files import changed_paths, file_stats, stats_at_start
from ledger.storage.inputs.swarm import Prepared, prepare
from ledger.storage.ledger.answers import take_in, with_answer_files
from ledger.storage.ledger.catalog import delivering, early_state
from ledger.storage.ledger.open_run import WritableRun, of_kind, open_run
from ledger.storage.ledger.records import record_briefs, record_tally
from ledger.storage.ledger.store import Store
from ledger.storage.proof.replay import reads_back, replay_with_files
from ledger.usage import CostEstimate

if TYPE_CHECKING:
    from ledger.flows.top_up import TopUp

R = TypeVar("R", bound=Result)


class Unanswered(Struct, frozen=True):
    id: str
    reason: str


class Ran(Counted, frozen=True, kw_only=True):
    """The tally's result, with the status `complete` or `incomplete`."""

    disclosure: str
    missing: tuple[Unanswered, ...]
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    message: str
    outside_scopes: tuple[str, ...]
    brought_back: dict[str, tuple[str, ...]] = {}
    """By isolated unit, its files that are now in the project."""
    strays: dict[str, tuple[str, ...]] = {}
    """By isolated unit, what it changed outside its scope. None of that reached the project."""
    unchanged: tuple[str, ...] = ()
    """The units that answered, and changed nothing in their scope."""
    verified: bool
    """The ledger passed its closing check, up to `head`."""
    replayed: bool = False
    """That check was a whole replay. A run of more than 1000 units may only be read back and held to its hashes."""

    @property
    def succeeded(self) -> bool:
        return self.verified and self.status == "complete"


def result_fields(driver: Driver[Any], counted: Result, missing: Sequence[object], units: int) -> dict[str, Any]:
    """What the results of a swarm's pass and of a study's have in common. A large run is read back for them."""
    fields, stop, verified = asdict(counted), driver.pace.stop, False
    if units > layout.MOST_UNITS_WITH_FILES and driver.stop_cause != "interrupted":
        try:
            verified = reads_back(driver.opened)
        except KeyboardInterrupt:
            driver.interrupted = True
    return fields | {
        "status": "incomplete" if missing else "complete",
        "warnings": (*fields["warnings"], *driver.warnings),
        "missing": missing,
        "stopped": driver.stop_cause,
        "message": stop.message if stop else "",
        "verified": verified,
    }


def replayed(result: R, noun: str, units: int, options: DriveOptions, *, interrupted: bool) -> R:
    """Replay the run that a pass has just tallied, unless it is verified, and say in its result how that went."""
    fields = asdict(result)
    is_stopped = interrupted or fields["stopped"] == "interrupted"
    if fields["verified"] or (is_stopped and units > layout.MOST_UNITS_WITH_FILES):
        return delivered(result, interrupted)  # Whoever stops a large run does not wait for its replay.
    root, id, warning = project_root(options.directory), fields["run"], None
    try:
        with closing(Store(root / layout.ledger_file(id))) as store:
            if altered := replay_with_files(root, store, id, fields["head"])[2]:
                raise Mismatch(None, altered[1])
    except Mismatch as mismatch:
        warning = f"The {noun} does not replay: {mismatch.problem}."
    except KeyboardInterrupt:
        warning = f"The {noun} is tallied, but its replay was interrupted. To finish that, give the same command."
        interrupted = True
    changes = {"warnings": (*fields["warnings"], warning)} if warning else {"verified": True, "replayed": True}
    return delivered(replace(result, **changes), interrupted)


def _roles_as_before(root: Path, run: Swarm, choice: AgentChoice, options: DriveOptions) -> Roles:
    require_same_models(run, options.models)
    last = [run.last_start.start] if run.last_start and not run.models else []
    return Roles(root, run, with_model_as_before(choice, run, last, options))


def _dry_run(root: Path, run: Swarm, roles: Roles, options: DriveOptions, *, exists: bool) -> DryRun:
    left = [chances for id in run.units if not run.works.held(id) and (chances := decide.chances_left(run, id))]
    run.works.isolation = chosen(run.kind, run.works.isolation, options.isolate, options.gates)  # In memory only.
    told = [replace(role, folder="its own copy of the project") if run.works.isolation else role for role in roles.all]
    later = run.n * len(run.series.later) if run.series else 0
    agents = len(left) + later, sum(left) + later * CHANCES
    return dry_run(run, told, agents, options, exists=exists, estimate=_estimate(root, run, roles))


def _estimate(root: Path, run: Swarm, roles: Roles) -> CostEstimate | None:
    own = Requests(root, run, roles).estimate()
    if not run.series:
        return own
    from ledger.flows.rounds import with_later  # Other runs start faster without it.

    return with_later(root, run, roles, own)


def _goes_on(root: Path, run: Swarm, own: Callable[[Swarm], bool | None]) -> bool | None:
    if not run.series:
        return own(run)
    from ledger.flows.rounds import goes_on

    return goes_on(root, run, own)


def run_new(choice: AgentChoice, options: DriveOptions, top_up: "TopUp | None" = None) -> Ran | DryRun:
    """Create a run and drive it. The same command goes on with its unfinished run instead."""
    root = project_root(options.directory)
    plan = RunToStart[Prepared, Swarm](root, lambda given: prepare(root, given, MAX_DRIVEN_UNITS), options, top_up)
    prepared, new = plan.prepared, plan.new
    roles = Roles(root, new.run, choice)
    if new.run.works.isolation:
        from ledger.flows.isolation import require_real_scopes  # Other runs start faster without it.

        require_real_scopes(root, new.run)
    for warning in prepared.warnings:  # At once, and not with the result: the briefs are about to go out.
        options.tell(f"Warning: {warning}")
    with new.lock(roles.all, options.seed):
        id = plan.unfinished(lambda run: _goes_on(root, run, roles.goes_on), roles.of)
        if id is None and options.dry_run:
            return plan.told(_dry_run(root, plan.to_ask(), roles, options, exists=False))
        id = id or plan.create(roles.all, lambda run: _estimate(root, run, roles))
        del prepared, new, plan  # They would stay in memory for the whole of a large run.
        return go_on(id, choice, options)


def go_on(id: str, choice: AgentChoice, options: DriveOptions) -> Ran | DryRun:
    root = project_root(options.directory)
    if not (isinstance(begun := early_state(root, id, 1), Swarm) and begun.series):
        del begun  # It would stay in memory for the whole of a large run.
        return one_round(id, choice, options)
    from ledger.flows import rounds

    return rounds.go_on(root, id, choice, options)


@delivering()
def one_round(id: str, choice: AgentChoice, options: DriveOptions) -> Ran | DryRun:
    if options.dry_run:
        with open_run(options.directory, id) as opened:
            run = with_answer_files(of_kind(opened, Swarm, "run"))
            roles = _roles_as_before(opened.root, run, choice, options)
            counts = as_if_taken(opened.root, run, roles.of, options)
            return replace(_dry_run(opened.root, run, roles, options, exists=True), **counts)
    ran, interrupted = _drive(id, choice, options)
    return replayed(ran, "run", ran.tally["units"]["total"], options, interrupted=interrupted)


def _drive(id: str, choice: AgentChoice, options: DriveOptions) -> tuple[Ran, bool]:
    """The result before its replay, and whether Ctrl-C came."""
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Swarm, "run")
        run, roles = opened.run, _roles_as_before(opened.root, opened.run, choice, options)
        with driving(opened, roles.all, options) as driver:
            _set_isolation(driver)
            reusing = Reusing(opened.root, run, roles.of, options)
            write_briefs(driver.opened, driver.pace.wave)
            if not run.stopping:
                reusing.take_all(driver.opened)
            requests = Requests(opened.root, run, roles)
            members = [(driver.recorder, requests)]
            batches = partial(in_batches, driver, members, lambda: zip(repeat(run), decide.asking_order(run)))
            with _watching_scopes(driver), _jobs(driver, requests) as job:

                def one_by_one() -> Iterator[Job]:
                    return map(job, takewhile(lambda _: driver.pace.stop is None, decide.asking_order(run)))

                jobs = by_looks(driver, [driver.recorder], reusing, batches, one_by_one)
                driver.drive(
                    jobs,
                    decide.standing,
                    decide.trial_result,
                    reusing.collect_only(driver, batches) or first_job(driver, batches),
                )
            counted = record_tally(driver.opened)
        missing = tuple(Unanswered(id, last_words(run, id)) for id in decide.open_units(run))
        fields = result_fields(driver, counted, missing, run.n)
    ran = Ran(
        **fields,
        disclosure=run.disclosure,
        outside_scopes=tuple(run.strays),
        brought_back=brought_back(run),
        strays={id: tuple(paths) for id, paths in run.works.strays.items()},
        unchanged=tuple(id for id in run.units if id in run.works.unchanged),
    )
    return ran, driver.interrupted


def _set_isolation(driver: Driver[Swarm]) -> None:
    run, options = driver.run, driver.options
    wanted = chosen(run.kind, run.works.isolation, options.isolate, options.gates)
    if not (wanted or run.works.isolation):
        return
    from ledger.workspace.git import origin_of  # Other runs start faster without git.

    theirs = any(map(run.works.held, run.units)) and origin_of(driver.opened.root, run)
    with driver.opened.writing(sync=False) as batch:
        if theirs:  # This drops the work that waits: files from someone else's ledger are never written here.
            batch.add(ev.IsolationSet(isolation=None))
        if wanted != run.works.isolation:
            batch.add(ev.IsolationSet(isolation=wanted))
    if run.commands() and not options.gates and decide.open_units(run):  # These gates are the ledger's, and not typed.
        require_agreement(driver.opened, options)


def _jobs(driver: Driver[Swarm], requests: Requests) -> AbstractContextManager[Callable[[str], Job]]:
    """The function that makes a unit's job, in a copy of the project if the run is isolated."""
    if not (driver.run.works.isolation and decide.open_units(driver.run)):
        return nullcontext(partial(answer_unit, driver, driver.recorder, requests))
    from ledger.flows.isolation import in_copies  # Other runs start faster without it.

    return in_copies(driver, requests)


def in_batches(
    driver: Driver[Any],
    members: Sequence[tuple[Recorder[Swarm], Requests]],
    open_units: Callable[[], Iterable[tuple[Swarm, str]]],
) -> Job | None:
    """The job that collects the run's batches, and with --batch sends more. None if the pass has to do with none."""
    if not (driver.options.batch or open_batches(driver.run)):
        return None
    from ledger.flows.batches import batch_job  # Other runs start faster without it.

    return batch_job(driver, members, open_units)


def write_briefs(opened: WritableRun[Swarm], wave: int) -> None:
    run = opened.run
    with opened.writing(sync=False) as batch:
        take_in(opened.root, run, batch)
        units = decide.open_units(run)
        paths = record_briefs(run, batch, units, wave) if units else []
    opened.sync_files(paths)


def answer_unit(driver: Driver[Any], into: Recorder[Swarm], requests: Requests, id: str) -> Job:
    run, root = into.run, into.opened.root
    while planned := decide.next_for_unit(run, id):
        request = requests.of(id, planned.note)
        if not (yield from driver.turn(into.prefix + id, driver.quote(requests.agent_of(id), request))):
            return
        take_in(root, run, into.batch(), [id])
        if (move := decide.next_for_unit(run, id)) is None:
            return
        request = request if move == planned else requests.of(id, move.note)
        finish = yield from driver.ask(requests.agent_of(id), request, id, note=move.note, into=into)
        take_in(root, run, into.batch(), [id])
        if ruling := take_agents_reply(run, finish, into.batch().blobs.keeper(id)):
            into.batch().add(ruling.event)


@contextmanager
def _watching_scopes(driver: Driver[Swarm]) -> Iterator[None]:
    """Record the files that changed outside every scope, and the scopes in which none did."""
    run, opened = driver.run, driver.opened
    if not decide.works_in_project(run):
        yield
        return
    folder, kept = folder_of(opened.root, f"{run.id}.before"), f"{layout.LEDGERS}/{run.id}.before"
    before, began = stats_at_start(folder, kept, run.id), run.seq
    yield
    with opened.writing() as batch:
        take_in(opened.root, run, batch)
    changed = changed_paths(before, file_stats(opened.root, run.id))
    with opened.writing() as batch:
        if breach := decide.scope_breach(run, changed, began):
            batch.add(breach)
        if untouched := decide.untouched(run, changed, began):
            batch.add(untouched)
    folder.remove(kept)
