"""How a pass of any kind starts: which run it takes, its approval, its lock, and what `--dry-run` says instead."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct
from msgspec.structs import asdict, replace

from ledger import events as ev
from ledger import layout
from ledger.agents.endpoints.prices import from_sample
from ledger.agents.protocol import Agent, AgentChoice, EndpointOptions, ModelServer, Request
from ledger.blobs import NewBlobs
from ledger.contracts.recorded import ENDPOINTS
from ledger.contracts.shape import Source
from ledger.contracts.tables.selection import TableReading
from ledger.core import approval, batches, resume
from ledger.core.approval import Proposal
from ledger.core.caveats import Caveat, caveats
from ledger.core.secrets import require_secrets_confirmed
from ledger.core.state import Run
from ledger.core.swarm.cards import read_cards
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError, UnfinishedRun
from ledger.flows.driver import Driver, require_ready
from ledger.flows.options import DriveOptions
from ledger.flows.witness import learn_tries, witnessed
from ledger.identity.actor import actor
from ledger.projections.bill import Bill, bill
from ledger.projections.swarm.outlook import Outlook, outlook
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.reading import read_if_regular
from ledger.storage.files.writing import exclusive, is_held
from ledger.storage.inputs.follow_up import require_no_erased_row
from ledger.storage.ledger.catalog import delivering, forget, is_undelivered, lock_of_command, mark_undelivered
from ledger.storage.ledger.create import create_run, renamed, unsaved_run
from ledger.storage.ledger.open_run import OpenRun, WritableRun, open_run, readable, runs_of_same_name, to_write
from ledger.storage.ledger.project_knowledge import project_knowledge
from ledger.storage.ledger.rounds import closed_by
from ledger.storage.ledger.signatures import require_key, sign_approval, sign_decision, why_budget_is_lower
from ledger.storage.ledger.store import new_blobs
from ledger.text.encoding import digest, text_of
from ledger.text.figures import dollars
from ledger.text.secrets import without_secrets
from ledger.usage import CostEstimate
from ledger.version import VERSION

K = TypeVar("K", bound=Run)


class Role(Struct, frozen=True):
    """An agent with what it is given, apart from its prompt. One that cannot take that is refused."""

    name: str
    agent: Agent
    request: Request
    folder: str
    """Where it works, in words."""

    def __post_init__(self) -> None:
        self.agent.check(self.request)


def agents_of(roles: Iterable[Role]) -> list[Agent]:
    return list({role.agent.choice: role.agent for role in roles}.values())


class NewRun(Generic[K]):
    """The run that a command would create, unless the same command has one to go on with."""

    def __init__(self, root: Path, opening: ev.FirstEvent, blobs: NewBlobs, options: DriveOptions) -> None:
        self.root, self.blobs, self.options = root, blobs, options
        self.begin(opening)
        self._lock = ""

    def begin(self, opening: ev.FirstEvent) -> None:
        """Take this first event in place of the one that it has."""
        self.run = cast(K, unsaved_run(opening, self.blobs, actor(self.options.by), approved=self.options.approved))

    def lock(self, roles: Iterable[Role], seed: int | None = None) -> AbstractContextManager[None]:
        """A lock on this very command. Without it, two given at once would each create a run and pay for it."""
        choices = [replace(role.agent.choice, batch=False) for role in roles]
        self._lock = digest(repr((self.run.work(), seed, choices)).encode())[:16]
        if self.options.dry_run:
            return nullcontext()
        return exclusive(
            self.root, self._lock, "The same command is at work in this project already. Wait for it to end."
        )

    def unfinished(
        self,
        goes_on: Callable[[K], bool | None],
        *,
        any_seed: bool = False,
        takes_from: Callable[[Run], bool] = lambda _: False,
    ) -> str | None:
        """The run that the same command made before, if it is to go on. Raises UnfinishedRun."""
        earlier = [] if self.options.new else list(runs_of_same_name(self.root, self.run.id))
        alike = (run for run in earlier if resume.is_same_work(self.run, run, any_seed=any_seed))
        whole = (cast(K, state) for run in alike if (state := readable(self.root, run.id)))
        found = resume.run_to_resume(
            resume.EarlierRun(run, goes_on(run), is_undelivered(self.root, run.id), self._is_busy(run.id))
            for run in whole
        )
        if isinstance(found, Run):
            afresh = "" if self.options.pr else f" To start afresh, {found.way_afresh()}."
            self.options.tell(f"Going on with run {found.id}.{afresh}")
            return found.id
        require_no_erased_row(self.root, self.run)
        left = self._left_with_batch(earlier) or found or self._left_with_same_question(earlier)
        if left and (left.run.waiting_in_batches or not takes_from(left.run)):
            self._require_leave(left)
        return None

    def _left_with_batch(self, earlier: Sequence[Run]) -> resume.LeftBehind | None:
        """Any run of the same question with requests in a batch. They are paid for, and cannot be reused yet."""
        for id in (run.id for run in earlier if run.driven_as == run.id and not self._is_busy(run.id)):
            with suppress(SwarmError):
                with open_run(self.root, id, most=1) as opened:
                    if not opened.store.has_event("BatchPlanned"):
                        continue
                with open_run(self.root, id, proved=False) as opened:
                    if opened.run.waiting_in_batches and (left := resume.left_by_same_question(self.run, opened.run)):
                        return left
        return None

    def _left_with_same_question(self, earlier: Sequence[Run]) -> resume.LeftBehind | None:
        """An unfinished run of the same question. Only the latest with paid answers is looked at."""
        asked = resume.questions_of(self.run) if earlier else set()
        for id in (run.id for run in earlier if asked and run.driven_as == run.id and not self._is_busy(run.id)):
            with suppress(SwarmError), open_run(self.root, id, most=1) as begun:
                if asked.isdisjoint(resume.questions_of(begun.run)):  # Then its whole log need not be read.
                    continue
            with suppress(SwarmError), open_run(self.root, id, proved=False) as opened:
                if left := resume.left_by_same_question(self.run, opened.run):
                    is_open = resume.has_open_units(opened.run) and not closed_by(self.root, opened.run)
                    return left if is_open or is_undelivered(self.root, id) else None
        return None

    def _is_busy(self, run: str) -> bool:
        locks = {run, lock_of_command(self.root, run)} - {self._lock}
        return any(is_held(self.root, lock) for lock in locks if lock)

    def _require_leave(self, left: resume.LeftBehind) -> None:
        refusal, confirm = UnfinishedRun(left.run.id, str(left)), self.options.confirm
        if self.options.dry_run:
            self.options.tell(str(refusal))
        elif not (confirm and confirm(replace(approval.proposal(left.run), leaves=str(left))) is True):
            raise refusal

    def create(
        self, roles: Iterable[Role], verb: str, estimate: Callable[[], CostEstimate | None] = lambda: None
    ) -> str:
        """Create the run and return its id. One over budget is offered for approval. Raises NeedsApproval."""
        options = self.options
        if options.cancel:
            raise SwarmError("This command has no unfinished run, and so no batch to cancel. Name the run.")
        require_secrets_confirmed(self.run, options.confirm_secret)
        if self.run.approval != "pending":
            for agent in agents_of(roles):
                require_ready(agent, options)
            mark_undelivered(self.root, self.run.id, self._lock)
        how: approval.How | None = "flag" if options.approved else None
        cost = estimate() if self.run.approval == "pending" else None
        learn_tries(self.root, actor(options.by))
        run = create_run(
            self.root, self.run.opening, self.blobs, actor(options.by), verb, how, sign=options.sign, estimate=cost
        )
        if run.approval != "pending":
            return run.id
        if options.confirm is None:
            raise approval.needs_approval(run, verb, why_budget_is_lower(self.root))
        with open_run(self.root, run.id) as refused:
            return approve_refused(to_write(refused, "approve", options.by), confirm=options.confirm)[0].id


def approve_refused(
    opened: WritableRun[Run],
    *,
    yes: bool = False,
    confirm: Callable[[Proposal], bool] | None = None,
    sign: PathLike | None = None,
) -> tuple[Run, bool, tuple[str, ...]]:
    """Create a refused run again as an approved one, if a person agrees. Raises NeedsApproval otherwise.

    Returns the approved run, whether it was there already, and the input files that have changed since the refusal.
    """
    refused, root = opened.run, opened.root
    approval.require_approvable(refused)
    asked = approval.proposal(refused, _changed(root, refused))
    if not (agreed := approval.successor(refused, runs_of_same_name(root, refused.id))):
        require_key(root, sign, refused.id)
    if not (yes or agreed or (confirm and approval.require_plain_answer("what confirm returns", confirm(asked)))):
        with opened.writing() as batch:
            batch.add(approval.refuse(refused, "approve"))
        raise approval.not_approved(refused, asked=confirm is not None)
    blobs = new_blobs()
    blobs.update({name: opened.log.stored(name) for name in refused.opening.blobs() if name})
    learn_tries(root, opened.actor)
    # The refused run's lock makes two approvals at once give one run.
    with opened.store.transaction(writing=True):
        earlier = approval.successor(refused, runs_of_same_name(root, refused.id))
        opening = replace(renamed(refused.opening), product=VERSION)
        how: approval.How = "yes" if yes else "prompt"
        made = earlier or create_run(root, opening, blobs, opened.actor, "approve", how, refused.id, sign=sign)
    return made, earlier is not None, asked.changed


def _changed(root: Path, run: Run) -> tuple[str, ...]:
    """The inputs whose files differ from their frozen copies. A person who opened one would read the wrong text."""
    from ledger.storage.inputs.run_file import changed_parts  # Only an approval needs it.

    inputs, headings = run.inputs(), (run.opening.headings if isinstance(run.opening, ev.RunCreated) else None) or {}
    now = {given: read_if_regular(root / given.path) for given in inputs.values() if "\0" not in given.path}
    units = inputs.get("units")
    differing = {given: data for given, data in now.items() if data is not None and digest(data) != given.sha256}
    files = (
        given.path for given, data in differing.items() if _differs(given, data, headings, is_units=given == units)
    )
    return (*files, *changed_parts(root, inputs, list((run.swarm_opening and run.swarm_opening.models) or ())))


def _differs(frozen: ev.Input, data: bytes, headings: Mapping[str, str], *, is_units: bool) -> bool:
    """A workbook or a document is compared as the text that is frozen. One that cannot be read counts as unchanged."""
    from ledger.contracts.tables.units import as_frozen  # Most runs need no CSV reader.
    from ledger.storage.inputs.documents import as_text

    try:
        source = Source("", frozen.path, data)
        return frozen.sha256 not in map(digest, as_frozen(source, headings) if is_units else [as_text(source)[0].data])
    except SwarmError:
        return False


def _with_batches_as_before(choice: AgentChoice, run: Run, options: DriveOptions) -> AgentChoice:
    """A command that forgets --batch or --price neither doubles the price nor loses the bill."""
    if not (plan := batches.sent_last(run)) or plan.agent != choice.name:
        return choice
    if options.batch is None and not options.cancel and not batches.was_cancelled(run):
        options.tell("It goes on in batches, as before. To ask at once, at the full price, give --no-batch.")
        choice = replace(choice, batch=True)
    is_same_model = choice.model in (None, *(one.plan.model for one in run.batches.values()))
    has_one_price = not (run.swarm_opening and run.swarm_opening.models)
    if plan.price and not options.price and is_same_model and has_one_price:
        choice = replace(choice, endpoint=replace(choice.endpoint or EndpointOptions(), price=plan.price))
    return choice


def with_model_as_before(
    choice: AgentChoice, run: Run, starts: Iterable[ev.AgentStarted], options: DriveOptions
) -> AgentChoice:
    """The choice with the model that the run had before, if --model is not given, and not the agent's default."""
    choice = _with_batches_as_before(choice, run, options)
    if choice.model or not (model := resume.model_as_before(run, choice.name, starts)):
        return choice
    options.tell(f"The model is {model}, as before. To change it, give --model.")
    return replace(choice, model=model)


def require_agreement(opened: WritableRun[Run], options: DriveOptions) -> None:
    from ledger.workspace.git import origin_of  # A swarm starts faster without git.

    run = opened.run
    if not approval.needs_agreement(run, origin := origin_of(opened.root, run)):
        return
    asked = approval.proposal(run, origin=origin)
    if not (approval.is_allowed(run, options.allow_gates) or (options.confirm and options.confirm(asked) is True)):
        raise approval.not_agreed(run, origin)
    with opened.writing() as batch:
        batch.add(ev.CommandsAccepted(commands=run.commands()))


@contextmanager
def _owing_result(opened: WritableRun[Run]) -> Iterator[None]:
    """Mark the run's result as owed until it is delivered, unless the command fails before its first agent."""
    root, run = opened.root, opened.run
    last, owed = run.last_start, is_undelivered(root, run.id)
    mark_undelivered(root, run.id)
    try:
        with delivering((root, run.id)):
            yield
    except SwarmError:
        if last and run.last_start is last and not owed:
            forget(root, run.id)
        raise


@contextmanager
def driving(readable: OpenRun[K], roles: Sequence[Role], options: DriveOptions) -> Iterator[Driver[K]]:
    opened, id, agents = to_write(readable, "run", options.by), readable.run.id, agents_of(roles)
    if opened.run.RUNS_COMMANDS:
        require_agreement(opened, options)
    if any(agent.choice.batch for agent in agents):
        options = replace(options, batch=True)
    batches.require_collectable(  # Before a key is asked for, which may be for the wrong server.
        opened.run, lambda plan: any(plan.address in role.agent.arguments(role.request) for role in roles)
    )
    for agent in agents:
        require_ready(agent, options)
    for role in roles:
        choice = role.agent.choice
        if choice.name in ENDPOINTS and not (choice.endpoint and choice.endpoint.base_url):
            resume.require_same_server(opened.run, choice.name, role.agent.arguments(role.request))
    if options.max_cost is None and not options.cancel and any(agent.reports_cost for agent in agents):
        resume.require_cap_again(opened.run)
    if wins := approval.aim(opened.run):
        options.tell(wins)
    taken = f"Another swarm is driving run {id}. Wait, and follow it with: swarm log {id} --follow"
    with exclusive(opened.root, id, taken), _owing_result(opened):
        opened.catch_up()
        opened.run.has_driver = False  # Ours ends with the pass, and the result is made after it.
        if options.batch or options.cancel or opened.run.batches:
            from ledger.flows.batches import require_ready_for_batches  # Other runs start faster without it.

            require_ready_for_batches(opened, agents, options)
        with witnessed(opened, options.tell):
            yield Driver(opened, agents, options)


def record_retry(driver: Driver[K], decide: Callable[[K], ev.Retried | None]) -> None:
    """Record a retry before its pass, if `decide` gives one. Raises NeedsApproval if it is over the budget."""
    with driver.opened.writing() as batch:
        if (retried := decide(driver.run)) is None:
            return
        if not resume.is_over_budget(driver.run, retried):
            batch.add(retried)
            (sign_approval if retried.approved else sign_decision)(driver.opened.root, batch, driver.options.sign)
            return
        batch.add(resume.refused_retry(driver.run, retried.n))
    raise resume.over_budget(driver.run, retried)


# What a chain or a review returns.


class PassResult(Result, frozen=True, kw_only=True):
    """What the results of a chain and of a review have in common."""

    run: str
    disclosure: str
    stopped: str | None
    """Why the pass ended early: `interrupted`, `max-cost` or `error`."""
    bill: Bill | None
    directory: str
    head: str
    warnings: tuple[str, ...]
    caveats: tuple[Caveat, ...] = ()


def pass_result(driver: Driver[K], status: str) -> dict[str, Any]:
    """The fields of PassResult. The run's ledger must still be open."""
    run, opened = driver.run, driver.opened
    found = PassResult(
        status=status,
        run=run.id,
        disclosure=run.disclosure,
        stopped=driver.stop_cause,
        bill=bill(run.spent),
        directory=opened.path(f"{layout.RUNS}/{run.id}"),
        head=run.head,
        warnings=tuple(driver.warnings),
        caveats=caveats(run, project_knowledge(opened.root, run, opened.store)),
    )
    return asdict(found)


# `--dry-run`: how many agents would start, and how.


class RoleStart(Struct, frozen=True):
    """How the agents of one role would start."""

    role: str
    agent: str
    arguments: tuple[str, ...]
    tools: tuple[str, ...]
    folder: str


class DryRun(Result, frozen=True, kw_only=True):
    run: str | None
    """None for a run that would be created."""
    kind: str
    title: str
    agents: int
    most: int
    """The most agents, with every second chance or round. Attempts that meet a rate limit come on top."""
    wave: int
    timeout: float
    budget: int
    approval: str
    starts: tuple[RoleStart, ...]
    commands: tuple[str, ...]
    warnings: tuple[str, ...]
    estimate: CostEstimate | None = None
    """The expected cost, where the agent is an endpoint and the prompts are known."""
    factors: dict[str, tuple[str, ...]] = {}
    repeats: int = 1
    """`factors` and `repeats` are set for a study."""
    issues: dict[str, str] = {}
    setup: tuple[str, ...] = ()
    """For a review, `issues` has each title by id, and `setup` those of `commands` that come before the gates."""
    outlook: Outlook | None = None
    """For a run or a study that has a measure."""
    table: TableReading | None = None
    """How the table of people, items or units was read."""
    documents: dict[str, str] = {}
    """By path, the text that was taken from each context, and the first items, that are Word documents or PDFs."""
    batch: bool = False
    """The requests would go to the provider's batch service."""
    reused: int = 0
    """The earlier answers that it would take, and start no agent for."""
    reusable: int = 0
    """Those that --reuse would take."""


def _agreement_needed(run: Run, options: DriveOptions) -> list[str]:
    if options.gates or not (run.RUNS_COMMANDS or run.commands()) or approval.is_allowed(run, options.allow_gates):
        return []
    from ledger.workspace.git import origin_of  # A swarm starts faster without git.

    origin = origin_of(project_root(options.directory), run)
    return [str(approval.not_agreed(run, origin))] if approval.needs_agreement(run, origin) else []


def _documents(run: Run, first: Run | None) -> Iterator[tuple[str, str]]:
    """The text of each context that was a document, and of the first items where they were."""
    for label, given in run.inputs().items():
        if label.startswith("context") and given.path.lower().endswith((".docx", ".pdf")):
            yield given.path, text_of(run.blob(given.sha256))
    items = first.items if isinstance(first, Swarm) else None
    if first and items and items.file.path.lower().endswith((".docx", ".pdf", "*")):
        for row in islice(read_cards(items.rows, first.blob), 3):
            if "text" in row:
                yield f"{items.file.path}, item {row['id']}", str(row["text"])


def dry_run(
    run: Run,
    roles: Sequence[Role],
    agents: tuple[int, int],
    options: DriveOptions,
    *,
    exists: bool,
    estimate: CostEstimate | None = None,
) -> DryRun:
    """`agents` is how many would start, at least and at most."""
    warnings = _agreement_needed(run, options) if exists else []
    for agent in agents_of(roles):
        try:
            require_ready(agent, options)
        except SwarmError as error:
            warnings.append(str(error))
    if isinstance(run, Swarm) and run.series and run.series.later and (options.reuse or run.opening.reusing.on):
        warnings.append("The agents and the cost are at most these: the later rounds may reuse answers too.")
    if waiting := run.waiting_in_batches:
        warnings.append(f"A batch holds {waiting} of its requests already. Those would be collected, and not sent.")
    if options.max_cost is not None and estimate and estimate.cost_usd:
        expected = options.spent_before + (run.spent.cost_usd or 0) + estimate.cost_usd
        if expected > options.max_cost:
            warnings.append(
                f"The run is expected to cost {dollars(expected)} in all and --max-cost is "
                f"{dollars(options.max_cost)}, so it may stop before it is done."
            )
    factors, repeats = run.design()
    first = next(iter(run.members()), None)
    return DryRun(
        status="dry-run",
        run=run.id if exists else None,
        kind=run.kind,
        title=run.title,
        agents=agents[0],
        most=agents[1],
        wave=options.wave or run.wave,
        timeout=options.timeout,
        budget=run.budget,
        approval=run.approval,
        starts=tuple(
            RoleStart(r.name, r.agent.choice.name, r.agent.arguments(r.request), r.request.tools, r.folder)
            for r in roles
        ),
        commands=run.commands(),
        warnings=tuple(warnings),
        estimate=estimate,
        factors=factors,
        repeats=repeats,
        batch=any(role.agent.choice.batch for role in roles),
        documents={path: without_secrets(text) for path, text in _documents(run, first)},
        outlook=outlook(first, in_study=bool(factors)) if isinstance(first, Swarm) else None,
    )


# The price of a run before it starts, for an agent that can quote one.


_SAMPLE = 200
"""How many prompts are written out to be measured."""


def estimate_of(agent: Agent, units: Sequence[str], request_for: Callable[[str], Request]) -> CostEstimate | None:
    """The cost of one request for each unit. None for a program, which adds prompts and turns of its own."""
    if not isinstance(agent, ModelServer):
        return None
    sample = units[:: len(units) // _SAMPLE + 1]
    return from_sample([agent.quote(request_for(unit)) for unit in sample], len(units))
