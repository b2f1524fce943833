"""A fanout's unit in its own copy of the project: its agent, its gates, and then its files."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.agents.programs.processes import dotenv_secrets
from ledger.blobs import Keep
from ledger.contracts import limits
from ledger.contracts.recorded import scope_of
from ledger.core.gates import RunGate
from ledger.core.swarm import decide
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import Work
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.requests import Requests
from ledger.storage.files.paths import is_link
from ledger.storage.files.reading import read_answer
from ledger.storage.files.unit_files import Content, conflicts, content_at, link_above, put_changes
from ledger.storage.ledger.answers import take_in
from ledger.text import js
from ledger.text.encoding import as_printed
from ledger.text.escaping import clipped, first_few
from ledger.workspace import git
from ledger.workspace.copies import Copies, ProjectCopy, copies_of
from ledger.workspace.gates import CANNOT_START, exit_code, printed_by

_MOST_STRAYS = 100


class _LeftInCopy(Struct, frozen=True):
    """What an agent left in its copy."""

    files: dict[str, tuple[Content | None, Content | None]] | None
    """Each changed file before and after, by path. None if they are past the limit."""
    strays: list[str]
    answer: bytes | None

    def holding(self, secrets: Iterable[str]) -> list[str]:
        """The files to which it added one of these."""
        values = [os.fsencode(secret) for secret in secrets]
        return [
            path
            for path, (before, after) in (self.files or {}).items()
            if after and any(value in after.data and not (before and value in before.data) for value in values)
        ]

    def event(self, unit: str, start: int, keep: Keep) -> ev.WorkCollected:
        files = self.files or {}
        return ev.WorkCollected(
            unit=unit,
            start=start,
            paths=tuple(files),
            files=tuple(ev.FileChange(*(each and each.kept(keep) for each in pair)) for pair in files.values()),
            too_large=self.files is None,
            strays=tuple(self.strays[:_MOST_STRAYS]),
            answer=None if self.answer is None else keep(self.answer),
        )


def require_real_scopes(root: Path, run: Swarm) -> None:
    """Refuse a scope that leads through a link, since what is written there may land outside the copy."""
    for unit in decide.open_units(run):
        for path in scope_of(run.cards[unit]) if unit not in run.erased_cards else ():
            if link := link_above(root, path) or (path if is_link(root / path) else None):
                raise SwarmError(
                    f"The scope {path} of unit {unit} leads through the link {link}, so it cannot be isolated. "
                    "Name the real path as its scope, or add --no-isolate."
                )


@contextmanager
def in_copies(driver: Driver[Swarm], requests: Requests) -> Iterator[Callable[[str], Job]]:
    """Make the project's copies for a pass, and give the function that makes a unit's job."""
    run = driver.run
    require_real_scopes(driver.opened.root, run)
    places = min(driver.pace.wave, len(decide.open_units(run)))
    with copies_of(driver.opened.root, run.id, places, driver.options.tell) as copies:
        if copies.unreadable:
            driver.warn(f"Not readable, so not in the copies: {first_few(copies.unreadable, 5)}.", at_once=True)
        yield partial(_answer_in_copy, driver, requests, copies)
        if changed := copies.changed_outside():
            with driver.opened.writing() as batch:
                batch.add(ev.ScopeBreached(paths=tuple(changed)))


def _answer_in_copy(driver: Driver[Swarm], requests: Requests, copies: Copies, id: str) -> Job:
    run, copy = driver.run, copies.take()
    try:
        while run.works.held(id) or (yield from _ask(driver, requests, copies, copy, id)):
            if not (yield from _settle(driver, copies, copy, id)):
                return
    finally:
        copies.give_back(copy)


def _ask(driver: Driver[Swarm], requests: Requests, copies: Copies, copy: ProjectCopy, id: str) -> Steps[bool]:
    """Have an agent work in the copy, and record what it left. False if the unit gets no agent."""
    run = driver.run
    if driver.pace.stop or not decide.chances_left(run, id):
        return False
    yield from outside_lock(partial(copies.reset, copy))
    answer_file = copy.root / layout.answer_file(run.id, id)
    answer_file.parent.mkdir(parents=True, exist_ok=True)
    if not (yield from driver.turn(id)):
        return False
    take_in(driver.opened.root, run, driver.batch, [id])
    if (move := decide.next_for_unit(run, id)) is None:
        return False
    request = requests.of(id, move.note, copy.root)
    request = replace(request, env={**request.env, **copies.environment(copy)}, unset=git.LOCATING)
    finish = yield from driver.ask(requests.agents[0], request, id, note=move.note)
    changed = yield from outside_lock(partial(copies.changed, copy))
    strays = decide.outside_scope(run, id, changed, partial(copies.are_distinct, copy))
    left = yield from outside_lock(partial(_collect, copies, copy, changed, strays, answer_file))
    if leaking := left.holding(dotenv_secrets(copies.project)):
        raise SwarmError(
            f"Unit {id} wrote a secret from the project's .env into {first_few(leaking, 5)}, so its work was neither "
            "recorded nor brought back. Tell it in the brief to leave such values out, or move that file away"
        )
    driver.batch.add(left.event(id, finish.start, driver.batch.blobs.keeper(id)))
    return True


def _collect(
    copies: Copies, copy: ProjectCopy, changed: list[str], strays: list[str], answer_file: Path
) -> _LeftInCopy:
    own = sorted(filter(decide.is_plain, set(changed).difference(strays)))
    answer = read_answer(answer_file)
    return _LeftInCopy(
        _read(copies, copy, own), _worth_naming(copies, strays), answer if isinstance(answer, bytes) else None
    )


def _read(
    copies: Copies, copy: ProjectCopy, paths: list[str]
) -> dict[str, tuple[Content | None, Content | None]] | None:
    files, size = {}, 0
    for path in paths:
        before, after = content_at(copies.base, path), content_at(copy.root, path)
        if after and after.link and (target := Path(os.fsdecode(after.data))).is_relative_to(copy.root):
            after = after._replace(data=os.fsencode(copies.project / target.relative_to(copy.root)))
        files[path], size = (before, after), size + sum(len(each.data) for each in (before, after) if each)
        if size > limits.UNIT_FILES_BYTES or len(paths) > limits.MOST_UNIT_FILES:
            return None
    return files


def _worth_naming(copies: Copies, strays: list[str]) -> list[str]:
    """The strays without the caches of tools: new files that git ignores, and old ones in a folder that it ignores."""
    if not (strays and any((folder / ".git").exists() for folder in (copies.project, *copies.project.parents))):
        return strays
    asked = {path: f"./{path if copies.is_new(path) else posixpath.dirname(path) + '/'}" for path in strays}
    asked |= {path: f"./{link}" for path in strays if (link := link_above(copies.project, path))}  # git stops there.
    listed = b"".join(os.fsencode(path) + b"\0" for path in set(asked.values()) - {".//"})
    said = git.call(["git", "check-ignore", "--no-index", "-z", "--stdin"], copies.project, listed)
    ignored = set(os.fsdecode(said.stdout).split("\0"))
    return [path for path in strays if asked[path] not in ignored]


def _settle(driver: Driver[Swarm], copies: Copies, copy: ProjectCopy, id: str) -> Steps[bool]:
    """Bring the unit's work back, or drop it. False if it has to wait for another pass."""
    run, is_prepared = driver.run, False
    while work := run.works.held(id):
        ruling = decide.ruling(run, work, driver.batch.blobs.keeper(id))
        if ruling is None or ruling.answer is None or decide.was_erased(run, work):
            if ruling and ruling.answer is None and not decide.was_erased(run, work):
                driver.batch.add(ruling.event)
            driver.batch.add(decide.without_answer(id))
        elif not isinstance(move := decide.next_for_work(run, work), RunGate):
            driver.batch.add(move or _bring_back(driver.opened.root, run, work) or ruling.event)
        elif clashing := conflicts(driver.opened.root, list(work.changes()), run.blob):
            driver.batch.add(decide.in_conflict(id, clashing))
        elif not is_prepared:  # A gate sees what would come back and no more, so a stray cannot sway it.
            yield from outside_lock(partial(copies.reset, copy))
            put_changes(copy.root, run.id, list(work.changes()), run.blob)
            is_prepared = True
        elif not (yield from _gate(driver, move, copies, copy, js.dumps(ruling.answer))):
            return False
    return True


def _bring_back(root: Path, run: Swarm, work: Work) -> ev.WorkDropped | None:
    """Write the work into the project, or drop it for a conflict. If we are killed now, the next pass files it."""
    changes = list(work.changes())
    if clashing := conflicts(root, changes, run.blob):
        return decide.in_conflict(work.attempt.start.unit, clashing)
    put_changes(root, run.id, changes, run.blob)
    return None


def _gate(driver: Driver[Swarm], move: RunGate, copies: Copies, copy: ProjectCopy, answer: bytes) -> Steps[bool]:
    """Run one gate in the copy, and record it. False if we were interrupted."""
    run, unit = driver.run, move.unit
    env = driver.environment(unit) | copies.environment(copy) | {"SWARM_SCOPE": "\n".join(scope_of(run.cards[unit]))}
    outcome = yield from driver.execute(move.command, copy.root, answer, env, git.LOCATING)
    if why := CANNOT_START.get(outcome.exit_code or 0):
        said = clipped(" ".join(as_printed(outcome.raw[-1000:]).split()), 300)
        raise SwarmError(f"A program of the gate {why}: {said}. The work is kept; mend that, or give another --gate")
    if outcome.failure != "interrupted" and run.works.held(unit):
        driver.record_gate(unit, move.command, outcome)
        if exit_code(outcome) != 0:
            driver.note_failed_gate(move.command, printed_by(outcome))
    return outcome.failure != "interrupted"
