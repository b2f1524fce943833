"""`--reuse` and the top-up: the first event of a run that builds on earlier ones, and the answers that it takes."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.programs import command
from ledger.core.approval import reuse_counts
from ledger.core.batches import open_batches
from ledger.core.resume import questions_of
from ledger.core.state import Run
from ledger.core.swarm import reuse
from ledger.core.swarm.decide import chances_left
from ledger.core.swarm.lineage import Giver, Offers, inherited, size_of, spared
from ledger.core.swarm.reuse import EarlierAnswer
from ledger.core.swarm.state import CHANCES, Swarm
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job
from ledger.flows.options import DriveOptions
from ledger.flows.start import DryRun, NewRun, Role
from ledger.storage.inputs.swarm import Prepared, PreparedStudy
from ledger.storage.ledger.catalog import ledger_ids
from ledger.storage.ledger.open_run import WritableRun, runs_of_same_name
from ledger.storage.ledger.register import read_register
from ledger.storage.ledger.reuse import earlier_answers
from ledger.storage.ledger.store import Batch
from ledger.text.escaping import count
from ledger.usage import CostEstimate

if TYPE_CHECKING:
    from ledger.core.study import Study
    from ledger.flows.top_up import TopUp

P = TypeVar("P", Prepared, PreparedStudy)
K = TypeVar("K", bound=Run)
RoleOf = Callable[[Swarm, str], Role]

_PER_COMMIT = 5000


def base_of(opening: ev.FirstEvent) -> ev.RunCreated:
    return opening.base if isinstance(opening, ev.StudyCreated) else cast(ev.RunCreated, opening)


def _with(prepared: P, **changes: object) -> P:
    base = replace(base_of(opening := prepared.opening), reuse=replace(opening.reusing, **changes))
    return replace(prepared, opening=replace(opening, base=base) if isinstance(opening, ev.StudyCreated) else base)


def _of_same_file(root: Path, opening: ev.RunCreated | ev.StudyCreated, seed: int | None) -> list[Run]:
    """The runs of the same definition's file that were not refused, newest first, that have this or the last seed."""
    path = base_of(opening).inputs.definition.path
    found = [
        run
        for run in runs_of_same_name(root, opening.run)
        if isinstance(run.opening, ev.NamesTries) and run.driven_as == run.id and run.approval != "pending"
        if base_of(run.opening).inputs.definition.path == path
    ]
    return [run for run in found if run.seed == (found[0].seed if seed is None else seed)]


def steps_after(earlier: ev.RunCreated, n: int) -> tuple[int, ...]:
    """How to deal or draw `n` cards or items so that they keep the earlier run's, or are some of those."""
    sizes = (*earlier.reusing.steps, size_of(earlier))
    return sizes[: sizes.index(n)] if n in sizes else sizes


def steps_of_top_up(root: Path, run: Run, n: int) -> tuple[int, ...]:
    """A panel of a profile keeps the cards of its earlier top-up with most answers too."""
    base, answered = base_of(run.opening), _answered(root, questions_of(run))
    grown = {
        one.id: base_of(one.opening)
        for one in _of_same_file(root, cast("ev.RunCreated | ev.StudyCreated", run.opening), run.seed)
        if answered[one.id] and any(look.run == run.id for look in one.opening.reusing.extends)
        if base.inputs.profile and base_of(one.opening).inputs == base.inputs and base.n in one.opening.reusing.steps
    }
    if not (best := max(grown, key=lambda id: (grown[id].n == n, answered[id]), default=None)):
        return steps_after(base, n)
    steps = steps_after(grown[best], n)
    return (*steps, base.n) if steps and steps[-1] > n else steps


def _answered(root: Path, questions: set[str]) -> Counter[str]:
    """By run or study, its answers to these questions."""
    found = Counter[str]()
    for note in read_register(root).latest().values():
        if note.gave and note.question in questions:
            found[note.gave.study or note.run] += note.gave.answered
    return found


def _as_last_time(root: Path, prepared: P, prepare: Callable[[DriveOptions], P], options: DriveOptions) -> P:
    """The run with `--reuse`: dealt as an earlier one of its size was, or made from the one with most answers."""
    base, earlier = base_of(prepared.opening), _of_same_file(root, prepared.opening, options.seed)
    if not earlier or base.origin or not (base.definition.kind == "panel" or base.items):
        return _with(prepared, on=True)
    size, seed, profile = size_of(base), earlier[0].seed, base.inputs.profile and base.inputs.profile.sha256
    answered = _answered(root, questions_of(NewRun[Run](root, prepared.opening, prepared.blobs, options).run))
    bases = ((run.id, base_of(run.opening)) for run in earlier)
    alike = {id: one for id, one in bases if (one.inputs.profile and one.inputs.profile.sha256) == profile}

    def rank(id: str) -> tuple[bool, bool, int]:
        return answered[id] > 0, size_of(alike[id]) == size, answered[id]

    best = max((id for id, one in alike.items() if size_of(one) <= size), key=rank, default=None)
    larger = max((id for id, one in alike.items() if size_of(one) > size and answered[id]), key=rank, default=None)
    steps = steps_after(alike[best], size) if best and seed is not None else ()
    is_known = best and answered[best] and size_of(alike[best]) == size
    gives_more = larger and (size in alike[larger].reusing.steps or answered[larger] > answered[best or ""])
    if larger and profile and gives_more and not is_known:
        steps = steps_after(alike[larger], size)
    if steps or (base.seed is not None and seed not in (None, base.seed)):
        prepared = prepare(replace(options, seed=seed, steps=steps))
    return _with(prepared, on=True, steps=steps)


class AtHand(NamedTuple):
    offers: Offers
    """Without those that a stopping rule will not ask for."""
    spared: set[tuple[str, str]]
    givers: list[Giver]

    def units(self) -> list[tuple[str, str]]:
        """By run, those for which nothing is to buy."""
        return [*((run.id, offer.held.filed.unit) for run, offer in self.offers), *self.spared]


def at_hand(root: Path, whole: Run, role_of: RoleOf, first: str | None = None) -> AtHand:
    """The answers of the run `first` win. By default that is the run which this one grew from."""
    known: dict[int, reuse.Asked] = {}

    def asked(run: Swarm, unit: str) -> reuse.Asked:
        if id(role := role_of(run, unit)) not in known:
            choice = role.agent.choice
            whom = reuse.addressee(choice.name, choice.model, role.agent.arguments(role.request))
            files = command.named_files(command.first_words(choice)) if choice.name == "command" else ()
            known[id(role)] = reuse.Asked(whom, frozenset(files))
        return known[id(role)]

    first = first or next((look.run for look in whole.opening.reusing.extends[-1:]), None)
    offers, givers = earlier_answers(root, whole, asked, first)
    unasked = spared([one for one in whole.members() if isinstance(one, Swarm)], offers)
    return AtHand([(run, o) for run, o in offers if (run.id, o.held.filed.unit) not in unasked], unasked, givers)


class RunToStart(Generic[P, K]):
    """A new run or study, with what it can reuse."""

    def __init__(
        self, root: Path, prepare: Callable[[DriveOptions], P], options: DriveOptions, top_up: "TopUp | None" = None
    ) -> None:
        self._root, self._options, self._top_up = root, options, top_up
        self._prepare: Callable[[DriveOptions], P] = prepare
        self._taken: list[tuple[str, str]] = []
        self.prepared: P = cast(P, top_up.prepared) if top_up else prepare(options)
        if options.reuse and not self.prepared.opening.reusing.on:
            self.prepared = _as_last_time(root, self.prepared, prepare, options)
        self.new = self._new(self.prepared)
        _require_no_fanout(self.new.run, options)

    def _new(self, prepared: P) -> NewRun[K]:
        return NewRun(self._root, prepared.opening, prepared.blobs, self._options)

    def unfinished(self, goes_on: Callable[[K], bool | None], role_of: RoleOf) -> str | None:
        """As in NewRun. A run whose answers are reused is not left behind."""

        def takes_from(earlier: Run) -> bool:
            offers = at_hand(self._root, self.new.run, role_of).offers if self._options.reuse else ()
            return not reuse.purchases(earlier).isdisjoint(offer.held.purchase for _, offer in offers)

        any_seed = self._options.seed is None and not self._top_up
        if (id := self.new.unfinished(goes_on, any_seed=any_seed, takes_from=takes_from)) is None:
            self._count(role_of)
        return id

    def told(self, found: DryRun) -> DryRun:
        return replace(found, table=self.prepared.table, **reuse_counts(self.new.run))

    def _count(self, role_of: RoleOf) -> None:
        """Put on the first event what it inherits, and how many answers are at hand if anything asks for that."""
        options, run, parent = self._options, self.new.run, self._top_up.run if self._top_up else None
        is_counted = options.dry_run or run.approval == "pending" or parent
        if not (is_counted or options.reuse) or run.kind == "fanout":
            return
        if not options.reuse:
            run = self._new(_as_last_time(self._root, self.prepared, self._prepare, options)).run
        found, changes = at_hand(self._root, run, role_of, parent), dict[str, object]()
        if options.reuse:
            if not (found.offers or options.new or parent):
                self._require_none_left_behind(role_of)
            present = {one.whole for one in found.givers} | set(ledger_ids(self._root))
            looks, voids = inherited(base_of(run.opening), found.offers, found.givers, present, parent)
            if self._top_up:
                self._top_up.require_kept(looks)
            self._taken, changes = found.units(), {"extends": looks, "voids": voids}
        if found.offers:
            changes |= {"found": len(found.units()), "spared": len(found.spared)} if is_counted else {}
            self.prepared = _with(self.prepared, **changes)
            self.new.begin(self.prepared.opening)

    def _require_none_left_behind(self, role_of: RoleOf) -> None:
        """Refuse a smaller panel that could not be taken from the cards of a larger one, whose answers would do."""
        base = base_of(self.prepared.opening)
        if (steps := base.reusing.steps) and (n := steps[-1]) > base.n and base.inputs.profile:
            larger = self._prepare(replace(self._options, n=n, seed=base.seed, steps=steps[:-1]))
            if paid := at_hand(self._root, self._new(_with(larger, steps=steps[:-1])).run, role_of).offers:
                raise SwarmError(
                    f"No {base.n} of the {n} cards that were asked before were found to have the profile's shares, so "
                    f"this would leave {count(len(paid), 'paid answer')} unused. To keep them, give --n {n} or more. "
                    "To buy all anew, add --new or --no-reuse."
                )

    def create(self, roles: Sequence[Role], estimate: Callable[[K], CostEstimate | None]) -> str:
        return self.new.create(roles, "run", lambda: estimate(self.to_ask()))

    def to_ask(self) -> K:
        """The new run for a dry run or an estimate: its units that will reuse an answer have no chance left."""
        _leave_out(run := self._new(self.prepared).run, self._taken)
        return run


class Reusing:
    """The earlier answers that one pass can take.

    Raises SwarmError if the budget counted on more. Where a batch waits, that is `shortfall`, and is told afterwards.
    A run with a stopping rule may never need them all, so it goes on until a look would buy too many.
    """

    def __init__(self, root: Path, whole: Run, role_of: RoleOf, options: DriveOptions) -> None:
        _require_no_fanout(whole, options)
        found = at_hand(root, whole, role_of) if _is_on(whole, options) else AtHand([], set(), [])
        self.offers, self._by_run, self.shortfall = found.offers, dict[str, list[EarlierAnswer]](), ""
        for run, offer in self.offers:
            self._by_run.setdefault(run.id, []).append(offer)
        taken = sum(sum(one.spent.reused.values()) for one in whole.members())
        needed = whole.n - len(found.units()) - taken
        later = whole.n * len(whole.series.later) if isinstance(whole, Swarm) and whole.series else 0
        allowed = max(whole.budget, whole.to_buy) - later
        self._by_looks = allowed if (taken or self.offers) and base_of(whole.opening).stopping else None
        if whole.opening.reusing.found and needed > allowed and not options.cancel:
            self.shortfall = (
                f"Run {whole.id} may buy {count(allowed, 'answer')}, and this command could buy {needed}: it cannot "
                "reuse all that the run counted on. Either an answer has since been voided, erased or deleted, or the "
                "agent, model or parameters differ. If that cannot be mended, keep all that is paid for by running "
                "its file with --new --reuse."
            )
            if self._is_short(whole) and not open_batches(whole):
                raise SwarmError(self.shortfall)
        bought = (offer.held.bought for _, offer in self.offers)
        if one := next((one for one in bought if not (one.asked or one.arguments)), None):
            was = f"the default model of {one.agent}" + (f", which was {one.model}" if one.model else "")
            options.tell(f"The answers to reuse are from {was}. To ask another, give --model.")

    def _is_short(self, whole: Run) -> bool:
        if not self.shortfall or self._by_looks is None:
            return bool(self.shortfall)
        runs = [one for one in whole.members() if isinstance(one, Swarm)]
        free = {(run.id, offer.held.filed.unit) for run, offer in self.offers}
        due = ((run, unit) for run in runs for unit in run.units.values() if _is_due(run, unit.id))
        new = sum(not (unit.first_start_seq or unit.voided or (run.id, unit.id) in free) for run, unit in due)
        return sum(run.bought for run in runs) + new > self._by_looks

    def collect_only(self, driver: Driver[Any], batches: Callable[[], Job | None]) -> Job | None:
        """With a shortfall, the job that settles the waiting batches and then ends the pass."""

        def job() -> Job:
            yield from batches() or ()
            driver.halt(ev.PassEnded(cause="error", message=self.shortfall))

        if not self._is_short(driver.run):
            return None
        driver.options = replace(driver.options, batch=False)
        return job()

    def take(self, run: Swarm, batch: Batch, most: int | None = None) -> bool:
        """Add the answers of the units that could be asked now, or the first `most`. False if there were none."""
        offers = self._by_run.get(run.id, [])
        due = [offer for offer in offers if _is_due(run, offer.held.filed.unit)][:most]
        units = {offer.held.filed.unit for offer in due}
        self._by_run[run.id] = [offer for offer in offers if offer.held.filed.unit not in units]
        for offer in due:
            if event := reuse.reused(run, offer, batch.blobs.keeper(offer.held.filed.unit)):
                batch.add(event)
        return bool(due)

    def take_all(self, opened: WritableRun[Swarm]) -> None:
        """As `take`, in commits of its own."""
        while self._by_run.get(opened.run.id):
            with opened.writing(sync=False) as batch:
                if not self.take(opened.run, batch, _PER_COMMIT):
                    return


def _is_due(run: Swarm, unit: str) -> bool:
    return unit in run.units and run.is_due(unit) and chances_left(run, unit) > 0


def _require_no_fanout(run: Run, options: DriveOptions) -> None:
    if options.reuse and run.kind == "fanout":
        raise SwarmError("--reuse goes with a panel, a jury or a study. A fanout's agents work on files.")


def _is_on(run: Run, options: DriveOptions) -> bool:
    return run.opening.reusing.on if options.reuse is None else options.reuse


def _leave_out(whole: Run, units: Sequence[tuple[str, str]]) -> None:
    """Leave these units of these runs no chance, in a state that is never stored."""
    members = {one.id: cast(Swarm, one) for one in whole.members()}
    if whole.kind == "study":  # Cells that are not yet created would be made anew for each reader.
        cast("Study", whole).cells = list(members.values())
    for id, unit in units:
        members[id].chances_used[unit] = CHANCES


def as_if_taken(root: Path, whole: Run, role_of: RoleOf, options: DriveOptions) -> dict[str, int]:
    """For the dry run of a run that exists: leave out the units that would reuse an answer, and count them."""
    found = at_hand(root, whole, role_of)
    _leave_out(whole, found.units() if _is_on(whole, options) else ())
    return {"reused" if _is_on(whole, options) else "reusable": len(found.offers)}
