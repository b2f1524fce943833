"""`--reuse` and the top-up: the first event of a run that builds on earlier ones, and the answers that it takes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts.definitions.study import variant_label
from ledger.core.approval import reuse_counts
from ledger.core.register import population_digest, try_of
from ledger.core.resume import questions_of
from ledger.core.state import Run
from ledger.core.swarm import reuse
from ledger.core.swarm.decide import chances_left
from ledger.core.swarm.reuse import EarlierAnswer
from ledger.core.swarm.state import CHANCES, Swarm
from ledger.errors import SwarmError
from ledger.flows.options import DriveOptions
from ledger.flows.start import DryRun, NewRun, Role
from ledger.storage.inputs.swarm import Prepared, PreparedStudy
from ledger.storage.ledger.open_run import WritableRun, open_run, runs_of_same_name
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


def _last_of_same_file(root: Path, opening: ev.RunCreated | ev.StudyCreated, seed: int | None) -> Run | None:
    """The latest run of the same definition's file that was not refused, and has this `seed` if one is given."""
    for run in runs_of_same_name(root, opening.run):
        if isinstance(run.opening, ev.NamesTries) and run.driven_as == run.id and run.approval != "pending":
            is_same = base_of(run.opening).inputs.definition.path == base_of(opening).inputs.definition.path
            if is_same and seed in (None, run.seed):
                return run
    return None


def steps_after(earlier: ev.RunCreated, n: int) -> tuple[int, ...]:
    """How to deal `n` cards so that they begin as the earlier panel's do. A table's rows need no steps for that."""
    sizes = (*earlier.reusing.steps, earlier.n) if earlier.inputs.profile else ()
    return tuple(size for size in sizes if size < n)


def looks_at(earlier: Run, n: int) -> tuple[ev.Look, ...]:
    """The smaller runs whose results were known, where a run of `n` cards is made of the earlier one."""
    base, swarms = (
        base_of(earlier.opening),
        [one for one in earlier.members() if isinstance(one, Swarm) and one.answered],
    )
    gave = {_label(one): try_of(one) for one in swarms}
    looks = (*base.reusing.extends, *([ev.Look(earlier.id, base.n, gave)] if gave else []))
    return tuple(look for look in looks if look.n < n)


def _label(run: Swarm) -> str:
    if run.cell is None:
        return ""
    return ", ".join(
        filter(None, (variant_label(run.cell.values), f"repeat {run.cell.repeat}" * (run.cell.repeat > 1)))
    )


def _as_last_time(root: Path, prepared: P, prepare: Callable[[DriveOptions], P], options: DriveOptions) -> P:
    """The run with `--reuse`: dealt as the last run of its file was, and grown from that if it is larger."""
    base, last = base_of(prepared.opening), _last_of_same_file(root, prepared.opening, options.seed)
    if last is None or base.origin or not (base.definition.kind == "panel" or (base.items and base.seed is not None)):
        return _with(prepared, on=True)
    before = base_of(last.opening)
    profiles = {given.inputs.profile and given.inputs.profile.sha256 for given in (base, before)}
    steps = steps_after(before, base.n) if len(profiles) == 1 else ()
    if steps or (base.seed is not None and last.seed not in (None, base.seed)):
        prepared = prepare(replace(options, seed=last.seed, steps=steps))
    looks: tuple[ev.Look, ...] = ()
    if len(profiles) == 1 and (before.n < base.n or before.reusing.extends):
        with open_run(root, last.id, proved=False) as opened:
            new = NewRun[Run](root, prepared.opening, prepared.blobs, options).run
            is_same = questions_of(new) & questions_of(opened.run) and population_digest(new) == population_digest(
                opened.run
            )
            looks = looks_at(opened.run, base.n) if is_same else ()
    return _with(prepared, on=True, steps=steps, extends=looks)


def offers_for(root: Path, whole: Run, role_of: RoleOf) -> list[tuple[Swarm, EarlierAnswer]]:
    known: dict[int, reuse.Addressee] = {}

    def asked(run: Swarm, unit: str) -> reuse.Addressee:
        if id(role := role_of(run, unit)) not in known:
            choice = role.agent.choice
            known[id(role)] = reuse.addressee(choice.name, choice.model, role.agent.arguments(role.request))
        return known[id(role)]

    return earlier_answers(root, whole, asked, next((look.run for look in whole.opening.reusing.extends[-1:]), None))


class RunToStart(Generic[P, K]):
    """A new run or study, with what it can reuse. The project is searched only where that number is needed."""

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
            offers = offers_for(self._root, self.new.run, role_of) if self._options.reuse else ()
            return not reuse.purchases(earlier).isdisjoint(offer.held.purchase for _, offer in offers)

        any_seed = self._options.seed is None and not self._top_up
        if (id := self.new.unfinished(goes_on, any_seed=any_seed, takes_from=takes_from)) is None:
            self._count(role_of)
        return id

    def told(self, found: DryRun) -> DryRun:
        return replace(found, table=self.prepared.table, **reuse_counts(self.new.run))

    def _count(self, role_of: RoleOf) -> None:
        """Put on the first event how many answers are at hand, if the budget or a dry run asks for that."""
        options, run = self._options, self.new.run
        if not (options.dry_run or run.approval == "pending" or self._top_up) or run.kind == "fanout":
            return
        if not options.reuse:
            run = self._new(_as_last_time(self._root, self.prepared, self._prepare, options)).run
        offers = offers_for(self._root, run, role_of)
        if self._top_up:
            self._top_up.require_kept(offers)
        if offers:
            self.prepared = _with(self.prepared, found=len(offers))
            self.new.begin(self.prepared.opening)
        if options.reuse:
            self._taken = [(one.id, offer.held.filed.unit) for one, offer in offers]

    def create(self, roles: Sequence[Role], estimate: Callable[[K], CostEstimate | None]) -> str:
        return self.new.create(roles, "run", lambda: estimate(self.to_ask()))

    def to_ask(self) -> K:
        """The new run for a dry run or an estimate: its units that will reuse an answer have no chance left."""
        _leave_out(run := self._new(self.prepared).run, self._taken)
        return run


class Reusing:
    """The earlier answers that one pass can take. Raises SwarmError if the budget counted on more."""

    def __init__(self, root: Path, whole: Run, role_of: RoleOf, options: DriveOptions) -> None:
        _require_no_fanout(whole, options)
        is_on = _is_on(whole, options)
        self.offers, self._by_run = offers_for(root, whole, role_of) if is_on else [], dict[str, list[EarlierAnswer]]()
        for run, offer in self.offers:
            self._by_run.setdefault(run.id, []).append(offer)
        taken = len(self.offers) + sum(sum(one.spent.reused.values()) for one in whole.members())
        if whole.opening.reusing.found and whole.n - taken > (allowed := max(whole.budget, whole.to_buy)):
            raise SwarmError(
                f"Run {whole.id} may buy {count(allowed, 'answer')}, and this command would buy {whole.n - taken}: it "
                "cannot reuse all that the run counted on. Give the agent, model and parameters that it was created "
                "with, or start another run with --new --reuse."
            )
        bought = (offer.held.bought for _, offer in self.offers)
        if one := next((one for one in bought if not (one.asked or one.arguments)), None):
            was = f"the default model of {one.agent}" + (f", which was {one.model}" if one.model else "")
            options.tell(f"The answers to reuse are from {was}. To ask another, give --model.")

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
    units = [(run.id, offer.held.filed.unit) for run, offer in offers_for(root, whole, role_of)]
    _leave_out(whole, units if _is_on(whole, options) else ())
    return {"reused" if _is_on(whole, options) else "reusable": len(units)}
