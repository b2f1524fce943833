"""Drive a study: one pass over all its cells, then their tallies, its own, and its check."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ledger.agents.endpoints.prices import total
from ledger.agents.protocol import AgentChoice
from ledger.contracts.definitions.study import MODEL
from ledger.core import study as decide
from ledger.core.pacing import trial_of
from ledger.core.study import Study
from ledger.core.swarm import decide as for_cell
from ledger.core.swarm.models import require_same_models
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job
from ledger.flows.looks import by_looks, first_job
from ledger.flows.options import DriveOptions
from ledger.flows.requests import Requests, share_starts
from ledger.flows.reuse import Reusing, RunToStart, as_if_taken
from ledger.flows.roles import Roles, role_of
from ledger.flows.start import DryRun, Role, driving, dry_run, with_model_as_before
from ledger.flows.swarm import answer_unit, in_batches, replayed, result_fields, write_briefs
from ledger.projections.study.blocks import NO_MEASURE
from ledger.projections.study.findings import price_doubts, revenue_left_open, revenue_plan
from ledger.projections.study.results import CountedStudy
from ledger.projections.swarm.status import last_words
from ledger.storage.files.paths import project_root
from ledger.storage.inputs.swarm import PreparedStudy, prepare_study
from ledger.storage.ledger.catalog import delivering
from ledger.storage.ledger.open_run import WritableRun, of_kind, open_run
from ledger.storage.ledger.studies import create_cells, record_study_tally, writable_cells
from ledger.usage import CostEstimate

if TYPE_CHECKING:
    from ledger.flows.top_up import TopUp


class UnansweredInCell(Struct, frozen=True):
    run: str
    id: str
    reason: str


class Studied(CountedStudy, frozen=True, kw_only=True):
    """The study's result, with the status `complete` or `incomplete`."""

    missing: tuple[UnansweredInCell, ...]
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    message: str
    verified: bool
    """The ledgers passed their closing check: the study's up to `head`, and every cell's."""
    replayed: bool = False
    """That check was a whole replay. A study of more than 1000 units may only be read back and held to its hashes."""

    @property
    def succeeded(self) -> bool:
        return self.verified and not self.missing


class _Roles:
    """One agent for each model."""

    def __init__(self, root: Path, study: Study, choice: AgentChoice) -> None:
        self._root = root
        self._by_model: dict[str | None, Roles] = {}
        for cell in study.members():
            if (model := cell.planned_model) not in self._by_model:
                self._by_model[model] = Roles(root, cell, replace(choice, model=model or choice.model))
            for role in self._by_model[model].all:
                role_of(root, cell, role.agent)  # Only some cells may have an image.
        self.all = [role for roles in self._by_model.values() for role in roles.all]

    def in_cell(self, cell: Swarm) -> Roles:
        return self._by_model[cell.planned_model]

    def of(self, cell: Swarm, unit: str) -> Role:
        return self.in_cell(cell).of(cell, unit)

    def requests(self, cell: Swarm) -> Requests:
        return Requests(self._root, cell, self.in_cell(cell))

    def estimate(self, study: Study) -> CostEstimate | None:
        known = [found for cell in study.members() if (found := self.requests(cell).estimate())]
        return total(known) if known else None


def _roles_as_before(root: Path, study: Study, choice: AgentChoice, options: DriveOptions) -> _Roles:
    require_same_models(next(iter(study.members())), options.models)
    last = [cell.last_start for cell in study.cells if cell.last_start and not (cell.planned_model or cell.models)]
    starts = [attempt.start for attempt in sorted(last, key=lambda attempt: attempt.time)]
    return _Roles(root, study, with_model_as_before(choice, study, starts, options))


def _goes_on(study: Study, roles: _Roles) -> bool | None:
    return decide.goes_on(study, (roles.in_cell(cell).goes_on(cell) for cell in study.cells if cell.last_start))


def _dry_run(study: Study, roles: _Roles, options: DriveOptions, *, exists: bool) -> DryRun:
    cells = study.members()
    left = [chances for cell in cells for id in cell.units if (chances := for_cell.chances_left(cell, id))]
    found = dry_run(study, roles.all, (len(left), sum(left)), options, exists=exists, estimate=roles.estimate(study))
    told = found.outlook and replace(found.outlook, sentences=(*found.outlook.sentences, *revenue_plan(study.opening)))
    return replace(found, outlook=told)


def _warnings(study: Study, choice: AgentChoice) -> Iterator[str]:
    if not study.opening.base.definition.tested:
        yield NO_MEASURE
    yield from price_doubts(study.opening.factors, study.opening.base.definition)
    yield from revenue_left_open(study.opening)
    if choice.model and any(factor.name == MODEL for factor in study.opening.factors):
        yield f"The model {choice.model} is not used: --vary model takes its place."


def run_new(choice: AgentChoice, options: DriveOptions, top_up: "TopUp | None" = None) -> Studied | DryRun:
    """Create a study and drive it. The same command goes on with its unfinished study instead."""
    root = project_root(options.directory)
    plan = RunToStart[PreparedStudy, Study](root, partial(prepare_study, root), options, top_up)
    prepared, new = plan.prepared, plan.new
    if problems := list(decide.same_briefs(prepared.opening, prepared.blobs.read)):
        raise InputError(*problems)
    roles = _Roles(root, new.run, choice)
    for warning in (*prepared.warnings, *_warnings(new.run, choice)):
        options.tell(f"Warning: {warning}")
    with new.lock(roles.all, options.seed):
        id = plan.unfinished(lambda study: _goes_on(study, roles), roles.of)
        if id is None and options.dry_run:
            return plan.told(_dry_run(plan.to_ask(), roles, options, exists=False))
        id = id or plan.create(roles.all, roles.estimate)
        del prepared, new, plan  # They would stay in memory for the whole of a large study.
        return go_on(id, choice, options)


@delivering()
def go_on(id: str, choice: AgentChoice, options: DriveOptions) -> Studied | DryRun:
    if options.dry_run:
        with open_run(options.directory, id) as opened:
            study = of_kind(opened, Study, "run").run
            roles = _roles_as_before(opened.root, study, choice, options)
            counts = as_if_taken(opened.root, study, roles.of, options)
            return replace(_dry_run(study, roles, options, exists=True), **counts)
    studied, interrupted = _drive(id, choice, options)
    return replayed(studied, "study", studied.study.total, options, interrupted=interrupted)


def _drive(id: str, choice: AgentChoice, options: DriveOptions) -> tuple[Studied, bool]:
    """The result before its replay, and whether Ctrl-C came."""
    with open_run(options.directory, id) as readable:
        opened = of_kind(readable, Study, "run")
        study, roles = opened.run, _roles_as_before(opened.root, opened.run, choice, options)
        with driving(opened, roles.all, options) as driver:
            create_cells(driver.opened)
            _ask(driver, writable_cells(driver.opened), roles)
            counted = record_study_tally(driver.opened)
        left = ((cell, id) for cell in study.cells for id in for_cell.open_units(cell))
        missing = tuple(UnansweredInCell(cell.id, id, last_words(cell, id)) for cell, id in left)
        return Studied(**result_fields(driver, counted, missing, counted.study.total)), driver.interrupted


def _ask(driver: Driver[Study], cells: list[WritableRun[Swarm]], roles: _Roles) -> None:
    study = driver.run
    reusing = Reusing(driver.opened.root, study, roles.of, driver.options)
    for cell in cells:
        write_briefs(cell, driver.pace.wave)
        if not cell.run.stopping:
            reusing.take_all(cell)
    study.attach([cell.run for cell in cells])  # Their bills are now up to date.
    recorders = {cell.run.id: driver.add_part(cell, f"cell {at}: ") for at, cell in enumerate(cells, 1)}
    by_prefix = {recorder.prefix: recorder.run for recorder in recorders.values()}
    requests = {cell.id: roles.requests(cell) for cell in study.cells}
    share_starts(requests.values())

    def trial_result(_: Study, unit: str) -> bool | None:
        id = unit.rpartition(" ")[2]
        return for_cell.trial_result(by_prefix[unit.removesuffix(id)], id)

    by_model: dict[str, list[Swarm]] = {}
    for member in study.cells:
        if model := member.planned_model:
            by_model.setdefault(model, []).append(member)

    trial_size = trial_of(driver.pace.wave).size

    def goes_on(_: object) -> bool:
        if failed := decide.failed_model(by_model, trial_size):
            driver.halt(failed)
        return driver.pace.stop is None

    members = [(recorders[cell.id], requests[cell.id]) for cell in study.cells]
    batches = partial(
        in_batches, driver, members, partial(decide.asking_order, study, capped=driver.pace.max_cost is not None)
    )

    def one_by_one() -> Iterator[Job]:
        units = takewhile(goes_on, decide.asking_order(study, capped=driver.pace.max_cost is not None))
        return (answer_unit(driver, recorders[cell.id], requests[cell.id], id) for cell, id in units)

    jobs = by_looks(driver, list(recorders.values()), reusing, batches, one_by_one)
    driver.drive(
        jobs, decide.standing, trial_result, reusing.collect_only(driver, batches) or first_job(driver, batches)
    )
