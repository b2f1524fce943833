"""`sync`: exchange registers with the git remote, bring the ledgers that colleagues sent, and send the named ones."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ledger import layout
from ledger.core.state import Run
from ledger.errors import SwarmError
from ledger.identity.actor import actor, refuse_inside_agent
from ledger.result import Result
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.inputs.policy import read_policy
from ledger.storage.ledger import catalog, team
from ledger.storage.ledger.open_run import open_run, readable
from ledger.storage.ledger.register import read_register
from ledger.storage.ledger.store import Log, Store
from ledger.storage.ledger.team import Exchanged
from ledger.text.escaping import count, first_few
from ledger.workspace.remote import MOST_BYTES, Remote, RemoteError
from ledger.workspace.team import exchange_registers, exchanging

_LEDGERS = "ledgers/"


class Synced(Result, frozen=True, kw_only=True):
    """The status is `synced`; `rewritten` where it is the first to tell of that; or `incomplete`, with `problems`."""

    remote: str
    notes_sent: int
    notes_received: int
    sent: tuple[str, ...]
    received: tuple[str, ...]
    """`sent` and `received` are the runs whose ledgers travelled."""
    notices: tuple[str, ...]
    """What each ledger that was to be sent holds."""
    rewritten: tuple[str, ...]
    """A sentence for each register that was ever rewritten or deleted at the remote, or that is damaged there."""
    problems: tuple[str, ...]
    """What should have been sent, and was not."""
    warnings: tuple[str, ...]


def _length(path: Path) -> int:
    """Its events, without those that only tell of an import."""
    with closing(Store(path)) as store:
        seq = store.last()[0]
        while seq and any(row.type == b"LedgerImported" for row in store.rows(seq - 1, 1)):
            seq -= 1
        return seq


def _is_ahead(root: Path, run: str, state: Exchanged) -> bool:
    with suppress(SwarmError):
        return _length(root / layout.ledger_file(run)) > state.ledgers.get(run, 0)
    return False


def _take(remote: Remote, run: str, commit: str, state: Exchanged, by: str | None) -> tuple[bool, tuple[str, ...]]:
    """Import it, which replays it. Gives whether the project gained anything, and warnings."""
    from ledger.actions.import_run import import_run  # With nothing new, `sync` is faster without it.

    with TemporaryDirectory(dir=remote.root / layout.TEAM, prefix=team.SCRATCH) as folder:
        for name, data in remote.files(commit).items():
            Path(folder, name).write_bytes(data)
        if not (path := Path(folder, f"{run}.db")).is_file():
            raise SwarmError("It holds no ledger of that run.")
        try:
            with closing(Store(path)) as store:
                if (whole := Log(store).fold()).id != run:
                    raise SwarmError("It holds the ledger of another run.")
            done = import_run(path, directory=remote.root, by=by)
        except SwarmError as error:
            raise SwarmError(str(error).replace(f"{folder}{os.sep}", "the remote's ")) from None
        state.ledgers |= {id: _length(Path(folder, f"{id}.db")) for id in (run, *whole.parts())}
    state.tips[_LEDGERS + run] = commit
    return not done.already, done.warnings


def _bring(
    remote: Remote, tips: dict[str, str], named: list[str], state: Exchanged, by: str | None, warnings: list[str]
) -> Iterator[str]:
    """A run of our own is changed only when it is named: a longer copy may void or erase."""
    root, present, wanted = remote.root, set(catalog.ledger_ids(remote.root)), {}
    for ref, commit in tips.items():
        if commit in state.sending:  # A `sync` was killed after its push.
            state.tips[ref] = commit
            state.ledgers |= state.sending.pop(commit)
        run, is_new = ref.removeprefix(_LEDGERS), state.tips.get(ref) != commit
        if ref == run or not (is_new or (run in named and run not in present)):
            continue
        if run in present and run not in named and not ((ours := readable(root, run)) and ours.foreign):
            warnings.append(f"The remote has another copy of your run {run}. To take what it adds: swarm sync {run}")
            with suppress(SwarmError):  # So that `redact` says that git has it.
                state.ledgers.setdefault(run, _length(root / layout.ledger_file(run)))
        else:
            wanted[ref] = commit
    remote.fetch(wanted)
    for ref, commit in wanted.items():
        run = ref.removeprefix(_LEDGERS)
        try:
            gained, told = _take(remote, run, commit, state, by)
        except SwarmError as error:
            warnings.append(f"The ledger of {run} was not brought. {error}")
            continue
        warnings += told
        if gained:
            yield run


def _notice(run: Run, size: int, remote: str) -> str:
    cells = f" and its {count(len(run.parts()), 'cell')}" if run.parts() else ""
    inputs = first_few(list(dict.fromkeys(given.path for given in run.inputs().values())), 12)
    return (
        f"The ledger of {run.id}{cells} ({max(1, size // 1000):,} kB) holds its inputs{inputs and f' ({inputs})'}, "
        "every card, brief, reply and transcript, any real people's answers, and who acted when. Anyone who can read "
        f'"{remote}" can read all of it, and git cannot erase it once it is sent: swarm redact does not reach there.'
    ) + " Its accepted commits go with it, for CI." * (run.kind == "review")


def _packed(root: Path, run: str, remote: str) -> tuple[dict[str, bytes], dict[str, int], str]:
    """The files of a run and its cells, their lengths, and the notice. Each is a new copy, with no freed page."""
    with open_run(root, run) as opened, TemporaryDirectory(dir=root / layout.TEAM, prefix=team.SCRATCH) as folder:
        paths = {one.run.id: Path(folder, f"{one.run.id}.db") for one in (opened, *opened.parts)}
        for one in (opened, *opened.parts):
            one.store.copy_to(paths[one.run.id])
        if (size := sum(path.stat().st_size for path in paths.values())) > MOST_BYTES:
            raise SwarmError(f"It is over {MOST_BYTES >> 20} MB. Hand over its file, for swarm import.")
        files = {path.name: path.read_bytes() for path in paths.values()}
        return files, {id: _length(path) for id, path in paths.items()}, _notice(opened.run, size, remote)


def _send(remote: Remote, run: str, was: str | None, state: Exchanged, agrees: Callable[[str], bool]) -> bool:
    """False if the remote has all of it. The commit has no parent, so what was erased since is not fetched again."""
    if was and state.tips.get(_LEDGERS + run) != was:
        raise SwarmError("The remote has another copy, which would be lost.")
    files, lengths, notice = _packed(remote.root, run, remote.name)
    if was and all(length <= state.ledgers.get(id, 0) for id, length in lengths.items()):
        return False
    if not agrees(notice):
        raise SwarmError("You did not agree.")
    state.sending[commit := remote.commit(files)] = lengths
    # If we are killed in the push, git may have it, and `redact` must say so.
    team.write_exchanged(remote.root, replace(state, ledgers=lengths | state.ledgers))
    remote.push(_LEDGERS + run, commit, was)
    state.tips[_LEDGERS + run] = commit
    state.ledgers |= state.sending.pop(commit)
    return True


def _behind(root: Path, state: Exchanged) -> Iterator[str]:
    """A ledger is sent each time only by name, so the remote's copy may be older than ours."""
    ahead = [run for run in state.ledgers if _is_ahead(root, run, state)]
    notes = read_register(root).latest() if ahead else {}
    for run in layout.without_cells(ahead):
        since = [made.what for made in notes[run].decided if made.seq > state.ledgers[run]] if run in notes else []
        if "redaction" in since:
            yield team.still_in_git(run)
        else:
            yield f"Run {run} has gone on since its ledger was sent. To send it again: swarm sync {run}"


def _named(root: Path, name: str, tips: Iterable[str]) -> str:
    """A cell stands for its study. A ledger that only the remote has may be named too."""
    there = [ref.removeprefix(_LEDGERS) for ref in tips if ref.startswith(_LEDGERS)]
    if (
        name != "latest"
        and (run := catalog.only_match(root, name, sorted({*catalog.ledger_ids(root), *there}))) in there
    ):
        return str(run)
    with open_run(root, name, most=1) as opened:
        return opened.run.driven_as


def sync(
    *runs: str | Iterable[str],
    confirm: Callable[[str], bool] | None = None,
    notify: Callable[[str], object] | None = None,
    directory: PathLike = ".",
    by: str | None = None,
) -> Synced:
    """Exchange registers with the policy's witness, or else `origin`, and bring the ledgers that colleagues sent.

    It sends the ledgers of `runs`, which git cannot erase. Before each, `notify` (or else logging) is told what it
    holds, and `confirm`, if given, gets the same words and says whether to send it.
    """
    root, who = project_root(directory), actor(by)
    names = [name for given in runs for name in ([given] if isinstance(given, str) else given)]
    if names:
        refuse_inside_agent("send a ledger")
    policy = read_policy(root)
    remote = Remote(root, policy.witness if policy else None, may_ask=os.isatty(0) and os.isatty(2))
    done = exchange_registers(remote, who)
    named = list(dict.fromkeys(_named(root, name, done.tips) for name in names))
    notices, warnings, sent, proved = list[str](), list[str](), list[str](), list[str]()
    problems = [f"This project's register was not sent. {done.unsent}"] if done.unsent else []

    def agrees(notice: str) -> bool:
        notices.append(notice)
        (notify or logging.getLogger("ledger").warning)(notice)
        return confirm is None or confirm(notice) is True

    with exchanging(remote) as state:
        team.prepare_folder(root)
        received = tuple(_bring(remote, done.tips, named, state, by, warnings))
        for run in named:
            try:
                sent += [run] * _send(remote, run, done.tips.get(_LEDGERS + run), state, agrees)
            except SwarmError as error:
                again = " If a colleague sent it just now, try again." * isinstance(error, RemoteError)
                problems.append(f"The ledger of {run} was not sent. {error}{again}")
            else:
                proved.append(run)
        warnings += _behind(root, state)
        is_news, state.untold = state.untold, False
        if proved or any(ref.startswith("proofs/") for ref in done.tips) or (root / layout.TEAM / "proofs").exists():
            from ledger.workspace.proofs import exchange_proofs  # A team with no reviews syncs faster without it.

            warnings += exchange_proofs(remote, done.tips, proved)
    return Synced(
        status="incomplete" if problems else "rewritten" if is_news else "synced",
        remote=remote.name,
        notes_sent=done.sent,
        notes_received=done.received,
        sent=tuple(sent),
        received=received,
        notices=tuple(notices),
        rewritten=tuple(team.doubts(root)),
        problems=tuple(problems),
        warnings=tuple(warnings),
    )
