"""Take one issue through its rounds: write, gate, review, and again if it is blocked."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.agents.protocol import Outcome
from ledger.contracts.secrets import diff_warning
from ledger.core.gates import RunGate
from ledger.core.review.decide import (
    AskRole,
    ChooseStart,
    Collect,
    Move,
    ReadVerdict,
    Restack,
    collect,
    fits_review,
    next_for_issue,
    refusal_of,
    reopening,
    restacking,
    role_brief,
    take_verdict,
)
from ledger.core.review.state import IssueState, Review
from ledger.errors import SwarmError
from ledger.flows.driver import Driver
from ledger.flows.jobs import Job, Steps, outside_lock
from ledger.flows.review.inputs import Team
from ledger.flows.start import Role
from ledger.methods.changes import changed_files, named_by, steers
from ledger.methods.reading import verdict_schema
from ledger.storage.files.paths import input_path
from ledger.text.credentials import longest_first, scrub, secrets_in
from ledger.text.escaping import first_few
from ledger.workspace import git, stacking, trees
from ledger.workspace.gate_files import gate_files, run_by
from ledger.workspace.gates import gate_ran, how_it_failed, lacks_program
from ledger.workspace.secrets import (
    exposures,
    files_holding,
    masked,
    values_never_sent,
    with_masked_names,
    without_folders,
)
from ledger.workspace.worktrees import USES, Use, Worktree, folder_of, pin_stashes, unpin_stashes

# Keep a coder from steering its reviewer. A reviewer's command starts in the commit's checkout, so a command such
# as `sh review.sh` would run whatever the coder made of that file.


def own_imports(reviewer: Role, root: Path) -> dict[str, str]:
    """Variables under which a command's Python imports the user's modules, and none that a coder planted.

    PYTHONSAFEPATH keeps the checkout off Python's path. It does the same to a script's folder, which is put back.
    """
    if reviewer.agent.choice.command is None:
        return {}
    arguments = reviewer.agent.arguments(reviewer.request)
    folders = [
        str(Path(w).resolve().parent) for w in arguments if os.path.isabs(w) and os.path.isfile(w) and _is_python(w)
    ]
    modules = re.findall(r"\s-m\s*(\w+)", " ".join(arguments))
    if any(os.path.exists(root / name) for module in modules for name in (module, f"{module}.py")):
        folders.append(str(root))
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join([*folders, *map(os.path.abspath, inherited)])}


def _is_python(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return path.endswith(".py") or re.match(b"#!.*python", file.readline(200)) is not None
    except OSError:
        return False


def check_own_script(reviewer: Role, review: ev.ReviewCreated, case: IssueState) -> str | None:
    """Refuses a command that would run a changed file. Gives a warning for one that only names it, perhaps to read it.

    A word that is a file of the project is absolute by now, so it is the user's own.
    """
    if reviewer.agent.choice.command is None or case.work is None:
        return None
    arguments = reviewer.agent.arguments(reviewer.request)
    changed = {file.path.removeprefix(review.prefix) for file in case.work.files}
    run = run_by(arguments)
    programs = {arguments[0], *run, *re.findall(r"\s-c\s+([^\s;&|]+)", " ".join(arguments))}
    read = {path for path in changed if "/" not in path and steers(path, programs - {path})}  # As make reads Makefile.
    if run := (changed & run) | read:
        raise SwarmError(
            f"the commit changes {first_few(sorted(run), 3)}, which the reviewer's command runs, "
            "so that reviewer was not started. Give the file's absolute path in the command."
        )
    if named := sorted(changed & named_by(" ".join(arguments[1:]))):
        return (
            f"Issue {case.issue.id}: the reviewer's command names {first_few(named, 3)}, and gets the commit's "
            "version. If the file steers the reviewer, give its absolute path."
        )
    return None


# Make a worktree fit to work in, and try that on the base before any agent is paid.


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
    """Check the commit out, and bring in what --copy names. A reviewer only reads, and gets no copied file."""
    folder, common, warnings = yield from outside_lock(partial(tree.open, commit))
    for warning in warnings:
        driver.warn(warning, at_once=True)
    if tree.use != "review" and (copies := driver.run.opening.copies):
        yield from outside_lock(partial(copy_in, tree.root, folder, copies))
    return folder, common


def execute(driver: Driver[Review], tree: Worktree, command: str, folder: Path, commit: str) -> Steps[Outcome]:
    outcome = yield from driver.execute(command, folder, b"", driver.environment(tree.unit), git.LOCATING)
    yield from outside_lock(partial(tree.undo_edits, commit))
    return outcome


def set_up(driver: Driver[Review], tree: Worktree, folder: Path, commit: str) -> Steps[str | None]:
    """Run the --setup commands. Returns how one failed, if any did."""
    for command in driver.run.opening.setup:
        if (outcome := (yield from execute(driver, tree, command, folder, commit))).failure:
            return f"--setup `{command}` failed ({how_it_failed(outcome)})"
    return None


def trial_tree(driver: Driver[Review], name: str) -> Steps[Worktree]:
    """Where to try the gates on a commit that is no issue's own."""
    run = driver.run
    place = partial(Worktree, driver.opened.root, use="gate", run=run.id, unit=name, branch="")
    for path in sorted(folder_of(run.id).glob(f"{name}.gate-*")):  # A crash left it.
        yield from outside_lock(place(path).discard)
    return place(folder_of(run.id) / f"{name}.gate-{run.seq}")


def try_base(driver: Driver[Review]) -> Job:
    """Try the set-up and the gates on the base, and halt the pass if no coder could make them pass."""
    run = driver.run
    tree = yield from trial_tree(driver, BASE)
    try:
        ran = yield from _try(driver, tree)
    except SwarmError as error:
        message = scrub(f"no agent was started, since on {run.opening.base}, {error}", driver.hidden)
        driver.halt(ev.PassEnded(cause="error", message=message))
    else:
        if ran is not None:
            keep = driver.batch.blobs.keeper("")
            driver.batch.add(ev.BaseTried(gates=tuple(gate_ran("", *gate, keep) for gate in ran)))
    yield from outside_lock(tree.discard)


def _try(driver: Driver[Review], tree: Worktree) -> Steps[list[tuple[str, Outcome]] | None]:
    """Each gate with how it ended. None if we were interrupted."""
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
        outcome = yield from execute(driver, tree, command, folder, review.base_commit)
        if outcome.failure == "interrupted":
            return None
        if lacks_program(command, outcome):
            raise SwarmError(
                f"the gate `{command}` needs a program that a fresh checkout lacks ({how_it_failed(outcome)}). "
                "Check its spelling, install it with --setup CMD, or bring it with --copy PATH. "
                "If the issue is to create it, write the gate as: test -f FILE && FILE"
            )
        ran.append((command, outcome))
    return ran


# The issue's moves.


def work_on(driver: Driver[Review], case: IssueState, team: Team) -> Job:
    """Make the issue's moves until it ends. Trouble with git leaves this issue open, and the others go on."""
    run, root = driver.run, driver.opened.root
    if not restacking(run, case) and (reopened := reopening(case)):
        driver.batch.add(reopened)
    try:
        for use in USES:  # Those that a crash left.
            for path in sorted(folder_of(run.id).glob(f"{case.issue.id}.{use}-*")):
                yield from _close(driver, case, _worktree(driver, case, use, path))
        while (move := next_for_issue(run, case)) and (yield from _make(driver, case, move, team)):
            pass
        if case.closed and case.commit and case.commit == case.start and not run.opening.existing:
            # An empty branch would only block a new try.
            yield from outside_lock(partial(git.delete_if_at, root, case.branch, case.commit))
    except SwarmError as error:
        driver.warn(scrub(f"Issue {case.issue.id}: {error}", secrets_of(driver)))


def secrets_of(driver: Driver[Review]) -> list[str]:
    """The secrets to hide in whatever git prints, such as a file's name."""
    return longest_first({*driver.hidden, *secrets_in(os.environ)})


def _worktree(driver: Driver[Review], case: IssueState, use: Use, path: Path | None = None) -> Worktree:
    run, issue = driver.run, case.issue
    path = path or folder_of(run.id) / f"{issue.id}.{use}-{run.seq}"
    return Worktree(driver.opened.root, path, use, run.id, issue.id, case.branch)


def _record(driver: Driver[Review], events: Sequence[ev.WorkSetAside | ev.CommitRefused]) -> None:
    for event in events:
        if isinstance(event, ev.CommitRefused):
            driver.batch.add(refused := replace(event, message=scrub(event.message, secrets_of(driver))))
            driver.warn(f"Issue {event.unit}: {refusal_of(refused)}")
        else:
            secrets = secrets_of(driver)
            driver.batch.add(replace(event, paths=tuple(masked(path, secrets) for path in event.paths)))


def _close(driver: Driver[Review], case: IssueState, tree: Worktree) -> Job:
    """Record what is in the worktree, then remove it. A writer's work goes on the branch, finished or not."""
    if (yield from outside_lock(tree.was_going)):
        pass  # What it held is on record.
    elif (yield from outside_lock(tree.is_kept)):
        driver.warn(masked(tree.kept_warning, secrets_of(driver)))
        return
    elif tree.use == "write":
        commit, leftovers, aside = yield from outside_lock(tree.collect)
        _record(driver, aside)
        if leftovers or commit != case.tip:
            driver.batch.add(ev.BranchMoved(unit=tree.unit, commit=commit, leftovers=leftovers))
    elif tree.use == "review" and case.commit:
        _record(driver, (yield from outside_lock(partial(tree.changes_from, case.commit))))
    if warning := (yield from outside_lock(tree.remove)):
        driver.warn(masked(warning, secrets_of(driver)))


def _make(driver: Driver[Review], case: IssueState, move: Move, team: Team) -> Steps[bool]:
    """Make one move. False if the pass has stopped."""
    root, unit = driver.opened.root, case.issue.id
    match move:
        case ChooseStart():
            start = yield from outside_lock(partial(stacking.joined, root, move.after))
            driver.batch.add(ev.StartChosen(unit=unit, after=move.after, commit=start))
        case Restack():
            if driver.stop_cause:
                return False
            yield from _restack(driver, case, move)
        case AskRole():
            return (yield from _ask(driver, case, move, team))
        case RunGate():
            return (yield from _run_gates(driver, case))
        case Collect():
            yield from _collect(driver, case)
        case ReadVerdict():
            driver.batch.add(take_verdict(driver.run, case))
        case ev.IssueClosed():
            driver.batch.add(move)
    return True


def _restack(driver: Driver[Review], case: IssueState, move: Restack) -> Job:
    root, unit = driver.opened.root, case.issue.id
    start = yield from outside_lock(partial(stacking.joined, root, move.after))
    commit, files = None, tuple[str, ...]()
    if case.tip:
        moving = partial(stacking.restack, root, driver.run.id, unit, case.branch, case.tip, case.start or "", start)
        commit, files = yield from outside_lock(partial(moving, case.after.values()))
    conflicts = tuple(masked(file, secrets_of(driver)) for file in files)
    driver.batch.add(ev.Restacked(unit=unit, after=move.after, start=start, commit=commit, conflicts=conflicts))


def _collect(driver: Driver[Review], case: IssueState) -> Job:
    run, root, unit, start, commit = driver.run, driver.opened.root, case.issue.id, case.start or "", case.tip or ""
    secrets = yield from outside_lock(partial(values_never_sent, root, run, driver.hidden))
    hidden = longest_first({*driver.hidden, *secrets})
    diff = with_masked_names(run, (yield from outside_lock(partial(git.diff, root, start, commit, hidden))), hidden)
    holding = yield from outside_lock(partial(files_holding, root, commit, driver.hidden))
    added = yield from outside_lock(partial(exposures, root, start, commit, secrets))
    exposing = {masked(path, hidden) for path in holding}
    files = changed_files(diff) if fits_review(run, len(diff)) else ()
    steering = yield from outside_lock(partial(gate_files, root, run.opening, start, commit, files))
    change = yield from outside_lock(partial(trees.change_of, root, start, commit))
    work = collect(run, case, commit, diff, driver.batch.blobs.keeper(unit), exposing, added, steering)
    driver.batch.add(replace(work, change=change))
    if warning := diff_warning(run.id, unit, diff):
        driver.warn(warning)


def _open_for_writer(driver: Driver[Review], case: IssueState, tree: Worktree) -> Steps[tuple[Path, Path]]:
    """Open and set up a writer's worktree. A set-up that earlier work on the issue broke is left for it to mend."""
    commit = case.tip or ""
    try:
        folder, common = yield from open_tree(driver, tree, commit)
        if (failure := (yield from set_up(driver, tree, folder, commit))) and commit == case.start:
            raise SwarmError(failure)
    except SwarmError:
        yield from outside_lock(tree.discard)
        raise
    yield from outside_lock(tree.attach)
    return folder, common


def _ask(driver: Driver[Review], case: IssueState, move: AskRole, team: Team) -> Steps[bool]:
    run, root, unit, writes = driver.run, driver.opened.root, case.issue.id, move.role != "reviewer"
    if not (yield from driver.turn(unit)):
        return False
    if case.tip is None:
        driver.batch.add(ev.BranchCreated(unit=unit, branch=case.branch))
    tree, told = _worktree(driver, case, "write" if writes else "review"), {"SWARM_ROUND": str(move.round)}
    if writes:
        role = team.writers[move.role]
        folder, common = yield from _open_for_writer(driver, case, tree)
    else:
        role, told["SWARM_REVIEWER"] = team.reviewers[case.rounds[-1].seat], str(case.rounds[-1].seat + 1)
        if warning := check_own_script(role, run.opening, case):
            driver.warn(warning)
        told |= own_imports(role, root)
        folder, common = yield from open_tree(driver, tree, case.commit or "")
    pins = (yield from outside_lock(partial(pin_stashes, root, run.id, unit))) if writes else {}
    prompt = brief = role_brief(run, case, move.role)
    if not role.request.tools:
        prompt = yield from outside_lock(partial(without_folders, brief, root, folder_of(run.id)))
    request = replace(
        role.request,
        prompt=prompt,
        schema=role.request.schema and verdict_schema(unit),
        cwd=folder,
        writable=(common,) if writes else (),
        env={"SWARM_ROLE": move.role, **told},
    )
    if allowed := (yield from driver.turn(unit, driver.quote(role.agent, request))):
        yield from driver.ask(role.agent, request, unit, brief=brief, role=move.role, round=move.round)
    _record(driver, (yield from outside_lock(partial(unpin_stashes, root, unit, pins))))
    yield from _close(driver, case, tree)
    return allowed


def _run_gates(driver: Driver[Review], case: IssueState) -> Steps[bool]:
    """Run the gates in a fresh checkout, as CI does, so that an uncommitted file cannot make one pass."""
    tree, commit, commands = _worktree(driver, case, "gate"), case.commit or "", driver.run.opening.checks
    folder, _ = yield from open_tree(driver, tree, commit)
    results = []
    for command in commands:
        if (ran := (yield from driver.gate(case.issue.id, command, folder, unset=git.LOCATING))) is None:
            break
        results.append(ran)
        yield from outside_lock(partial(tree.undo_edits, commit))
    if whole := len(results) == len(commands):  # All or none, since a later gate may need an earlier one's build.
        for record in results:
            record()
    yield from _close(driver, case, tree)
    return whole
