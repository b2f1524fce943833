"""`swarm run` for a panel, a jury or a fanout: one fresh agent per open unit, then the tally."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger import layout
from ledger.actions.briefs import record_briefs
from ledger.actions.init import context_warnings, prepare
from ledger.actions.replay import replay
from ledger.actions.tally import Counted, record_tally
from ledger.agents import registry
from ledger.agents.protocol import EDIT_TOOLS, Agent, Request
from ledger.contracts.scopes import lineage
from ledger.contracts.units import scope_of
from ledger.core.approval import follows
from ledger.core.state import AnyRun, Swarm
from ledger.core.swarm.answers import take_reply
from ledger.core.swarm.decide import CHANCES, chances_used, print_note, unasked
from ledger.core.swarm.draft import Options
from ledger.flows import start
from ledger.flows.driver import Driver
from ledger.flows.dry_run import Preview, preview
from ledger.flows.jobs import Job
from ledger.flows.options import Orders
from ledger.methods.briefs import Renderer, answer_path, renderer
from ledger.projections.swarm.standings import last_words
from ledger.storage import sync_files as mirror
from ledger.storage.answer_files import lay_over, take_in
from ledger.storage.open_run import open_swarm
from ledger.storage.paths import own_folder, project_root
from ledger.storage.survey import baseline, changes, survey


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
    verified: bool
    """Replay passed, up to `head`."""

    @property
    def succeeded(self) -> bool:
        return self.verified and not self.missing


def _role(root: Path, kind: str, agent: Agent) -> start.Role:
    if kind == "fanout":
        return start.Role("unit", agent, Request(prompt="", cwd=root, tools=EDIT_TOOLS), "the project")
    return start.Role("unit", agent, Request(prompt="", cwd=root), "an empty folder outside the project")


def _preview(run: AnyRun, exists: bool, role: start.Role, orders: Orders) -> Preview:
    left = [CHANCES] * run.n
    if isinstance(run, Swarm):
        used = chances_used(run)
        left = [CHANCES - used[id] for id, unit in run.units.items() if unit.answer is None and used[id] < CHANCES]
    return preview(run, exists, [role], (len(left), sum(left)), (), orders)


def run_new(options: Options, agent: Agent, orders: Orders) -> Ran | Preview:
    """With `init`'s options. The same command goes on with its unfinished run, or with the one approved for it."""

    def goes_on(run: AnyRun) -> bool | None:
        if not run.attempts:
            driven = any(isinstance(entry.event, ev.PassEnded) for entry in run.entries)
            return (not run.passed and (driven or (follows(run) is not None and run.status == "ready"))) or None
        last = run.attempts[max(run.attempts)]
        same_command = agent.name != "command" or last.start.arguments == registry.arguments(agent, role.request)
        if (last.start.agent, last.start.model) != (agent.name, agent.model) or not same_command:
            return None
        return not (isinstance(run, Swarm) and run.tallied and run.tallied.seq > run.passed > last.seq)

    root = project_root(orders.directory)
    opening, drafted = prepare(root, options)
    start.check([role := _role(root, opening.definition.kind, agent)])
    for warning in context_warnings(drafted):  # At once, and not with the result: the briefs are about to go out.
        orders.tell(f"Warning: {warning}")
    with start.alone(root, opening, [role], orders, options.seed):
        run = start.unfinished(root, opening, goes_on, orders, any_seed=options.seed is None)
        if run is None and orders.dry_run:
            return _preview(start.unborn(opening, orders), False, role, orders)
        run = run or start.create(root, opening, drafted.contents.values(), [role], "run", orders)
        return run_swarm(run, agent, orders)


def run_swarm(run: str, agent: Agent, orders: Orders) -> Ran | Preview:
    with open_swarm(orders.directory, run, "run") as book:
        start.check([role := _role(book.root, book.run.kind, agent)])
        if orders.dry_run:
            lay_over(book)
            return _preview(book.run, True, role, orders)
    with start.driving(book.root, book.run.id, Swarm, [role], orders) as driver:
        open_units = _brief(driver)
        with _minding_scopes(driver):
            _pass(driver, role, open_units)
        counted = record_tally(driver.book, driver.actor)
    state, stop = driver.run, driver.stop
    missing = tuple(Unanswered(id, reason) for id, reason in last_words(state).items())
    proof = replay(state.id, head=counted.head, directory=book.root)
    failed = [f"The run does not replay: {proof.mismatch.problem}."] if proof.mismatch else []
    fields = msgspec.structs.asdict(counted)
    fields["status"] = "incomplete" if missing else "complete"
    fields["warnings"] += (*driver.warnings, *failed)
    return Ran(
        **fields,
        disclosure=state.disclosure,
        missing=missing,
        stopped=stop.cause if stop else None,
        message=stop.message if stop else "",
        outside_scopes=tuple(state.strays),
        verified=proof.mismatch is None,
    )


def _brief(driver: Driver[Swarm]) -> list[str]:
    """Gives the open units."""
    book, run = driver.book, driver.run
    with book.writing(driver.actor, project=False) as page:
        take_in(book.root, run, page)
        open_units = [id for id, unit in run.units.items() if unit.answer is None]
        paths = record_briefs(book, page, open_units, driver.orders.wave or run.wave) if open_units else []
    book.project(paths)
    return open_units


def _pass(driver: Driver[Swarm], role: start.Role, open_units: list[str]) -> None:
    run = driver.run
    used, render = chances_used(run), renderer(run, driver.book.blob)
    # A unit that stopped an earlier pass goes last, so that it cannot hold up the others for ever.
    failures = Counter(a.start.unit for a in run.attempts.values() if a.finish and a.finish.failure != "interrupted")
    open_units = sorted(open_units, key=failures.__getitem__)

    def standing() -> tuple[int, int, int]:
        unanswered = [id for id in open_units if run.units[id].answer is None]
        return run.n - len(unanswered), sum(used[id] >= CHANCES for id in unanswered), run.n

    driver.drive([_answer(driver, role, render, id, used) for id in open_units], standing)


def _answer(driver: Driver[Swarm], role: start.Role, render: Renderer, id: str, used: Counter[str]) -> Job:
    run, root = driver.run, driver.book.root
    while run.units[id].answer is None and used[id] < CHANCES and (yield from driver.turn()):
        take_in(root, run, driver.page, [id])
        if run.units[id].answer is not None:
            return
        note = "" if role.request.tools else print_note(run.definition.answer, id)
        prompt = render(id, answer_path(str(root), run.id, id)).decode("utf-8") + note
        with _workplace(root, isolated=not role.request.tools) as folder:
            request = msgspec.structs.replace(role.request, prompt=prompt, cwd=folder)
            finish, reply = yield from driver.ask(role.agent, request, id, note=note)
        used[id] += run.attempts[finish.start].counts
        take_in(root, run, driver.page, [id])
        if finish.failure is None and run.units[id].answer is None:
            ruling = take_reply(run, run.units[id], reply, "agent")
            driver.page.add(ruling.event, *ruling.contents)


@contextmanager
def _workplace(root: Path, *, isolated: bool) -> Iterator[Path]:
    if not isolated:
        yield root
        return
    inside = Path(tempfile.gettempdir()).resolve().is_relative_to(root)
    with tempfile.TemporaryDirectory(
        prefix="swarm-unit-", dir=own_folder() if inside else None, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def _minding_scopes(driver: Driver[Swarm]) -> Iterator[None]:
    """Record the files that changed outside every scope. Agents work side by side, so none can be blamed."""
    run, book = driver.run, driver.book
    if run.kind != "fanout":
        yield
        return
    folder, kept = mirror.folder_of(book.root, f"{run.id}.before"), f"{layout.LEDGERS}/{run.id}.before"
    before, began = baseline(folder, kept, run.id), len(run.entries)
    yield
    with book.writing(driver.actor) as page:
        take_in(book.root, run, page)
    ours = [layout.in_tree(run.id, name) for name in ("run.json", "tally.json", "tally.md")]
    ours += [layout.answer_file(run.id, id) for id in run.units]
    scopes = {lineage(path)[0] for path in (*ours, *(p for unit in run.units.values() for p in scope_of(unit.card)))}
    strays = [path for path in changes(before, survey(book.root, run.id)) if scopes.isdisjoint(lineage(path))]
    if strays := strays + [layout.answer_file(run.id, id) for id in unasked(run, began)]:
        with book.writing(driver.actor) as page:
            page.add(ev.ScopeBreached(paths=tuple(strays)))
    folder.remove(kept)
