"""Make a worktree fit to work in, and try that on the base before any agent is paid."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import Outcome
from ledger.agents.redaction import scrub
from ledger.core.review.decide import lacks_program
from ledger.core.review.state import Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review import git
from ledger.flows.review.worktree import Worktree, folder_of
from ledger.storage.paths import input_path
from ledger.text.encoding import encode
from ledger.text.escaping import first_few, without_colours

BASE = "_base"
"""In the place of an issue's id, which it cannot be."""


def copy_in(root: Path, folder: Path, copies: Sequence[str]) -> None:
    for given in copies:
        source, target = root / input_path(root, "--copy", given), folder / given
        if os.path.lexists(target) or not target.resolve().is_relative_to(folder.resolve()):
            continue  # The commit has a file or a link there, and is blocked for it.
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)
        except OSError as error:
            raise SwarmError(f"--copy {given} failed: {error.strerror or error}.") from None


def open_tree(driver: Driver[Review], tree: Worktree, commit: str) -> Steps[tuple[Path, Path]]:
    """A reviewer only reads, and gets no copied file."""
    folder, common, warnings = yield from outside_lock(partial(tree.open, commit))
    for warning in warnings:
        driver.warn(warning, at_once=True)
    if tree.use != "review" and (copies := driver.run.opening.copies):
        yield from outside_lock(partial(copy_in, tree.root, folder, copies))
    return folder, common


def _execute(driver: Driver[Review], tree: Worktree, command: str, folder: Path, commit: str) -> Steps[Outcome]:
    outcome = yield from driver.execute(command, folder, b"", driver.environment(tree.unit), git.LOCATING)
    yield from outside_lock(partial(tree.undo_edits, commit))
    return outcome


def _last_words(outcome: Outcome) -> str:
    said = " ".join(without_colours(outcome.text[-2000:]).split())[-600:]
    return f"{outcome.message.removesuffix('.')}: {said}".removesuffix(": ")


def set_up(driver: Driver[Review], tree: Worktree, folder: Path, commit: str) -> Steps[str | None]:
    """None, or how it failed."""
    for command in driver.run.opening.setup:
        if (outcome := (yield from _execute(driver, tree, command, folder, commit))).failure:
            return f"--setup `{command}` failed ({_last_words(outcome)})"
    return None


def try_base(driver: Driver[Review]) -> Job:
    """Halts the pass if no coder could succeed."""
    run = driver.run
    place = partial(Worktree, driver.opened.root, use="gate", run=run.id, unit=BASE, branch="")
    for path in sorted(folder_of(run.id).glob(f"{BASE}.gate-*")):  # A crash left it.
        yield from outside_lock(place(path).discard)
    tree = place(folder_of(run.id) / f"{BASE}.gate-{run.seq}")
    try:
        record = yield from _try(driver, tree)
    except SwarmError as error:
        message = scrub(f"no agent was started, since on {run.opening.base}, {error}", driver.hidden)
        driver.halt(ev.PassEnded(cause="error", message=message))
    else:
        record()
    yield from outside_lock(tree.discard)


def _try(driver: Driver[Review], tree: Worktree) -> Steps[Callable[[], None]]:
    review = driver.run.opening
    folder, _ = yield from open_tree(driver, tree, review.base_commit)
    loose = yield from outside_lock(tree.untracked)
    if failure := (yield from set_up(driver, tree, folder, review.base_commit)):
        raise SwarmError(failure)
    copied = tuple(f"{review.prefix}{copy}/" for copy in review.copies)
    made = (yield from outside_lock(tree.untracked)) - loose
    if stray := [] if review.existing else sorted([*made, *(p for p in loose if f"{p}/".startswith(copied))]):
        raise SwarmError(
            f"git does not ignore what --setup or --copy leaves, so the coder would commit it: {first_few(stray, 3)}. "
            "Name it in .git/info/exclude, or in a committed .gitignore."
        )
    ran = []
    for command in review.gates:
        outcome = yield from _execute(driver, tree, command, folder, review.base_commit)
        if outcome.failure == "interrupted":
            return lambda: None
        code = None if outcome.failure == "timeout" else 127 if outcome.exit_code is None else outcome.exit_code
        gate = ev.GateRan(unit="", command=command, exit_code=code, elapsed_ms=outcome.elapsed_ms, output="")
        if lacks_program(gate, outcome.text):
            raise SwarmError(
                f"the gate `{command}` needs a program that a fresh checkout lacks ({_last_words(outcome)}). "
                "Check its spelling, install it with --setup CMD, or bring it with --copy PATH. "
                "If the issue is to create it, write the gate as: test -f FILE && FILE"
            )
        ran.append((gate, outcome.raw or encode(outcome.message)))
    return partial(_record, driver, ran)


def _record(driver: Driver[Review], ran: list[tuple[ev.GateRan, bytes]]) -> None:
    keep = driver.batch.blobs.keeper("")
    driver.batch.add(ev.BaseTried(gates=tuple(replace(gate, output=keep(output)) for gate, output in ran)))
