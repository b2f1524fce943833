"""Carry out a redaction: find the ledgers that it concerns, erase from each, and remove the files made from them."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import ERASED, Digest, StandIn, is_erased
from ledger.core.caveats import redactions
from ledger.core.erasure.decide import (
    Erasure,
    erased_people,
    erasure,
    recounted,
    replaced_files,
    sheets_rated,
    stock_passages,
    words_after,
)
from ledger.core.erasure.heard import OwnWords
from ledger.core.erasure.matching import Rows, Same, same_in
from ledger.core.fold import evolve
from ledger.core.state import Run
from ledger.core.swarm.cards import item_rows, own_cards, read_cards
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.projections.status import tree
from ledger.storage.files.calls import calls_file
from ledger.storage.files.outputs import is_unchanged, outputs
from ledger.storage.files.paths import PathLike, own_folder
from ledger.storage.files.reading import names_in, read_answer, start_of
from ledger.storage.files.run_files import folder_of, is_changed, set_aside
from ledger.storage.files.unit_files import content_at
from ledger.storage.ledger import catalog
from ledger.storage.ledger.answers import answer_units, take_in
from ledger.storage.ledger.catalog import early_state, has_stamp, ledger_ids, put_stamp
from ledger.storage.ledger.open_run import OpenRun, WritableRun, open_ledger, open_run, readable, replayed
from ledger.storage.ledger.register import note_run
from ledger.storage.ledger.reuse import reuse_links, sharing
from ledger.storage.ledger.signatures import sign_decision
from ledger.storage.ledger.store import Batch, Log, Store, new_blobs
from ledger.text.encoding import digest
from ledger.text.search import Traces

DRAFTS = f"{layout.STATE}/swarm/drafts"
_DRAFT = re.compile(r"\.new-[0-9a-f]{16}")
_SET_ASIDE = re.compile(rf"{re.escape(layout.REPORTS)}/([^/]+)/kept/")
_SHEET = re.compile(rb"(?:\xef\xbb\xbf)?id[,;](?:rater[,;])?(?:card|item|vary|show)_")
_COLUMNS = re.compile(rb"\b(?:run|unit)\b.*[,;\t] ?\"?(?:answer|card|item)_")
"""In the first line of an export, whichever other columns were deleted."""
_RUN_RECORD = re.compile(rb'\{\s*"schemaVersion": 1,\s*"id": "[^"]*(-[0-9]{8}-[a-z0-9]{4})"')
_RUN_ENDING = re.compile(rb"-[0-9]{8}-[a-z0-9]{4}")
_NOT_ENTERED = (".git", ".venv", "node_modules")


def run_files(root: Path, run: Run) -> dict[str, bool]:
    """The run's files that can be written again from its log, each with whether somebody changed it."""
    there = ((path, ours) for path, ours in tree(run, str(root), every_unit=True) if os.path.isfile(f"{root}/{path}"))
    paths = {path: is_changed(root, run, path, ours()) for path, ours in there}
    for unit in answer_units(run):
        path, known = layout.answer_file(run.id, unit.id), [name for name in (unit.file, unit.displaced) if name]
        if known and isinstance(found := read_answer(root / path), bytes) and found in map(run.blob, known):
            paths[path] = False
    return paths


def remove_files(root: Path, run: str, paths: dict[str, bool]) -> None:
    """Remove them before the commit, under its lock: an old answer file left by a crash would be taken in again."""
    folder, top = folder_of(root, run), os.path.join(root, "")
    by_parent: dict[str, list[str]] = {}
    folder.clear_scratch()
    for path, changed in paths.items():
        if changed:
            set_aside(root, run, path)
        elif os.path.isfile(top + path):
            by_parent.setdefault(path.rpartition("/")[0], []).append(path)
    for parent, (*most, last) in by_parent.items():
        folder.ensure(parent, create=False)
        for path in most:
            os.unlink(top + path)
        folder.remove(last)  # Which also puts the folder on disk.


def keep_drafts(root: Path, log: Log, run: str, goes: Callable[[Digest], bool], *, dry_run: bool = False) -> list[str]:
    """Save the user's files that a unit replaced, before the ledger loses what may be their only copy.

    Gives their paths in the project. `goes` tells which blobs are about to be erased.
    """
    kept = []
    for seq, path, version in replaced_files(log.entries()):
        if not goes(version.content) or not (data := log.blob(version.content)) or is_erased(data):
            continue
        if (now := content_at(root, path)) is None or now.data != data:
            kept.append(path)
            if not dry_run:
                folder_of(root, run).put(f"{DRAFTS}/{run}/event-{seq}/{path}", data, durable=True)
    return kept


def _is_output(path: Path, start: bytes) -> bool:
    """Whether it starts as one of our pages, exports or sheets does."""
    from ledger.projections.pages import is_report
    from ledger.projections.rows import is_export
    from ledger.storage.files.outputs import is_dataset

    is_whole = b"disclosure" in start[:20] and is_export(start_of(path, 16 << 20))
    has_rows = is_whole or _COLUMNS.search(start.replace(b"\0", b"").partition(b"\n")[0])  # UTF-16 has zeros.
    return bool(has_rows or _SHEET.match(start)) or is_report(start) or is_dataset(start)


def _runs_named(path: Path) -> frozenset[str]:
    found, before = set[bytes](), b""
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            found.update(_RUN_ENDING.findall(before + piece))
            before = piece[-20:]
    return frozenset(ending.decode() for ending in found)


class ProjectOutput(NamedTuple):
    """A report, an export, a sheet or a copy of a run's file in the project."""

    path: str
    endings: frozenset[str]
    """Of the ids of the runs that it shows: the day and the four characters, which a study shares with its cells."""
    is_ours: bool
    """Nobody has changed it, so removing it loses nothing."""

    def shows(self, runs: Iterable[str]) -> bool:
        return not self.endings.isdisjoint(map(_ending, runs))


def _ending(run: str) -> str:
    return run[-len("-yyyymmdd-xxxx") :]


def _candidates(root: Path) -> Iterator[tuple[str, str | None]]:
    """The project's files. One in a folder that `rebuild --to` wrote comes with the ending of that run's id."""
    copies: dict[str, str | None] = {}
    for top, folders, names in os.walk(root):
        here = Path(top).relative_to(root).as_posix()
        passed = (*_NOT_ENTERED, *(("runs", "ledger", "drafts") if here == layout.RUNS.rpartition("/")[0] else ()))
        is_other = here != "." and os.path.isdir(Path(top, layout.LEDGERS))
        folders[:] = [] if is_other else sorted(name for name in folders if name not in passed)
        record = _RUN_RECORD.match(start_of(Path(top, "run.json"), 400)) if here != "." else None
        copies[top] = record[1].decode() if record else copies.get(os.path.dirname(top))
        for name in () if is_other else sorted(names):
            yield f"{here}/{name}".removeprefix("./"), copies[top]


def project_outputs(root: Path) -> list[ProjectOutput]:
    """The project's reports, exports and sheets: those on record, and those that start as one of ours does.

    Any other file that names a run near its start may be a command's saved output. It counts as showing no run, and so
    is only searched.
    """
    noted, endings = outputs(root), {_ending(run).encode() for run in ledger_ids(root)}
    found = {}
    for one in noted:  # The record alone never has a file outside the project removed.
        fits = not os.path.isabs(one.path) or _is_output(Path(one.path), start_of(Path(one.path), 4096))
        found[one.path] = ProjectOutput(one.path, frozenset(map(_ending, one.runs)), fits and is_unchanged(root, one))
    for path, copied in _candidates(root):
        if aside := _SET_ASIDE.match(path):
            found[path] = ProjectOutput(path, frozenset([_ending(aside[1])]), is_ours=False)
        elif path in found or path.startswith(f"{layout.NOTES}/"):
            continue
        elif copied:
            found[path] = ProjectOutput(path, frozenset([copied]), is_ours=False)
        elif _is_output(root / path, start := start_of(root / path, 4096)):
            is_draft = bool(_DRAFT.fullmatch(path.rpartition("/")[2]))
            found[path] = ProjectOutput(path, _runs_named(root / path), is_ours=is_draft)
        elif not endings.isdisjoint(_RUN_ENDING.findall(start)):
            found[path] = ProjectOutput(path, frozenset(), is_ours=False)
    return sorted(found.values())


def clear_reports(root: Path, run: str) -> tuple[str, ...]:
    """Remove the reports, exports and sheets that show the run and that nobody has changed."""
    found = tuple(one.path for one in project_outputs(root) if one.is_ours and one.shows([run]))
    for path in found:
        folder_of(root, run).remove(path)
    return found


def clear_scratch(root: Path, runs: Collection[str]) -> None:
    """Delete what killed commands left of these runs: half-made or unpacked ledgers, and copies of the project."""
    for run in runs:  # And the tool calls of the agents that were at work.
        calls_file(root, run).unlink(missing_ok=True)
    endings = set(map(_ending, runs))
    drafts = (root / layout.LEDGERS / name for name in names_in(root / layout.LEDGERS) if _DRAFT.fullmatch(name))
    temporary = tempfile.gettempdir()  # Path.glob would fail on a folder whose command ends meanwhile.
    for path in (*drafts, *(Path(temporary, name) for name in glob("swarm-ledger-*/*", root_dir=temporary))):
        with suppress(OSError):  # It is another user's, or its command has just ended.
            if start_of(path, 6) == b"SQLite" and not endings.isdisjoint(_runs_named(path)):
                path.unlink()
    with suppress(OSError):
        copies, project = own_folder() / "copies", digest(os.fsencode(root))[:8]
        for name in {f"{run}-{project}" for run in runs}.intersection(names_in(copies)):
            shutil.rmtree(copies / name)


Note = Callable[[Erasure], None]
_MOST_HELD = 1000
"""A plan takes several passes over the log. One of so few events is read only once."""


def _plan(opened: OpenRun[Run], asked: ev.Redacted, rater: str | None, before: OwnWords | None = None) -> Erasure:
    """What to erase from this run. A rater's name is given apart from `asked`, since that goes on record."""
    named = asked.unit, asked.context, asked.item
    entries = list(opened.log.entries()).copy if opened.run.seq <= _MOST_HELD else opened.log.entries
    name = [rater] if rater else []  # One with a number, as "Reviewer 1", says nothing of who it is.
    plan = Erasure((), {}, Traces((one for one in name if not any(map(str.isdigit, one))), words_of=name))
    plan = plan if named == (None, None, None) else erasure(opened.run, entries, *named, before)
    plan.traces.forget(words_of=[str(opened.root)])
    files, rows = erased_people(opened.run, asked, rater, plan.traces)
    if gone := dict.fromkeys((*files, *rows), StandIn(ERASED.encode())):
        plan = replace(plan, stand_ins=plan.stand_ins | gone, human=len(rows))
    if plan.traces.found_in(asked.reason.encode("utf-8", "replace")):
        raise SwarmError("--reason repeats some of what is to be erased, and would stay for good. Reword it.")
    return plan


class ErasedFromRun(NamedTuple):
    plan: Erasure
    drafts: list[str]
    """The user's files that are saved first, by their path in the project."""


def plan_only(
    root: Path, run: str, asked: ev.Redacted, rater: str | None, before: OwnWords | None = None
) -> ErasedFromRun:
    """What `erase` would do."""
    with open_run(root, run) as opened:
        plan = _plan(opened, asked, rater, before)
        return ErasedFromRun(plan, keep_drafts(root, opened.log, run, plan.stand_ins.__contains__, dry_run=True))


def erase(
    root: Path,
    run: str,
    asked: ev.Redacted,
    rater: str | None,
    actor: ev.Actor,
    sign: PathLike | None,
    note: Note,
    before: OwnWords | None,
) -> Iterator[ErasedFromRun]:
    """Erase in one commit and yield what was done; then write the ledger's file anew, and the run's files from it.

    `before` is what the same units said in earlier rounds.
    `note` is given the plan just before the commit. The second step is taken also where nothing was left to erase.
    """
    with open_ledger(root, root / layout.ledger_file(run), run) as found:
        opened = WritableRun(found, actor)
        del found.run
        with opened.writing(sync=False) as batch:  # First, so that an answer file not yet on record goes too.
            take_in(root, opened.run, batch)
        del batch
        yield _commit(opened, asked, rater, sign, note, before)
        last = [entry.seq for entry, _ in redactions(opened.run)][-1:]
        if last and not has_stamp(root, run, opened.run.head):
            note_run(root, opened.run, actor, last[0] - 1)
        opened.store.compact()
        put_stamp(root, run, opened.run.head)
        opened.sync_files()


def _commit(
    opened: WritableRun[Run],
    asked: ev.Redacted,
    rater: str | None,
    sign: PathLike | None,
    note: Note,
    before: OwnWords | None,
) -> ErasedFromRun:
    """Erase and record the redaction in one commit, which is made only if the ledger then replays."""
    store, log, id = opened.store, opened.log, opened.run.id
    with store.transaction(writing=True):
        opened.catch_up()
        plan, files = _plan(opened, asked, rater, before), run_files(opened.root, opened.run)
        drafts = keep_drafts(opened.root, log, id, plan.stand_ins.__contains__) if plan.stand_ins else []
        if plan.stand_ins:
            del opened.run  # It has what is to be erased, and two states of a large run would not fit.
            erased = [name for name in plan.stand_ins if not is_erased(log.blob(name))]
            store.erase(plan.stand_ins.items())
            run = None
            for entry in log.entries():
                if tallies := recounted(run, entry):
                    erased += [name for name, _ in tallies if not is_erased(log.blob(name))]
                    store.erase(tallies)
                run = evolve(run, entry, log.blob)
            batch = Batch(run, opened.actor, new_blobs(), log.blob)
            batch.add(replace(asked, units=plan.units, erased=tuple(erased), human=plan.human))
            sign_decision(opened.root, batch, sign)
            store.append(batch.rows, ())
            del run, batch
            refusal = f"Nothing was erased, since run {id} would not replay"
            opened.run = replayed(log, refusal, "Restore its ledger from a copy.")
            note(plan)
        remove_files(opened.root, id, files)
    return ErasedFromRun(plan, drafts)


def holders(root: Path, run: str, id: str, *, of_items: bool) -> Same:
    """The project's runs that hold the same person or item. A ledger that cannot be read is told of by the search."""
    openings = {one: opening for one in catalog.ledger_ids(root) if (opening := _opening_of(root, one))}
    if run not in openings:
        return Same({run: id}, [])
    return same_in(openings, lambda one: _rows(root, one, openings[one], of_items), run, id, of_items=of_items)


def followed(root: Path, names: Mapping[str, str], asked: ev.Redacted, kept: Collection[str]) -> dict[str, str]:
    """The other runs that hold an answer which is to be erased, since it was reused, and the name to erase in each.

    `names` has the unit, the item or the context by run. A study goes with all its cells.
    """
    units: dict[str, Collection[str]] = {}
    links = reuse_links(root)
    for run in ({one for one, _ in links} & names.keys()).difference(kept):
        if asked.unit is not None:
            state = readable(root, run) if _is_juror(root, run, names[run]) else None
            units[run] = state.units_named(names[run]) if isinstance(state, Swarm) else [names[run]]
        else:
            with suppress(SwarmError):
                own = replace(asked, item=names[run]) if asked.item else asked
                units[run] = plan_only(root, run, own, None).plan.units
    found: dict[str, str] = {}
    is_juror = asked.unit is not None and any(_is_juror(root, run, names[run]) for run in units)
    for run, shared in sharing(links, units).items():
        if run in names or not isinstance(first := early_state(root, run, 1), Swarm):
            continue
        unit, whole = min(shared), readable(root, first.driven_as) if first.cell else None
        if asked.context is not None and asked.context not in first.contexts:
            continue  # It has the text under another name, which the search tells of.
        items = (key for key, ids in first.keyed().items() if unit in ids)
        name = asked.context or (next(items) if asked.item else unit)
        if is_juror and first.items and isinstance(state := readable(root, run), Swarm):
            name = str(state.all_cards[unit]["juror"])
        found |= dict.fromkeys((run, *((*whole.parts(), whole.id) if whole else ())), name)
    return found


def _is_juror(root: Path, run: str, name: str) -> bool:
    opening = _opening_of(root, run)
    return bool(opening and opening.items and name in opening.items.jurors and name not in opening.units)


def said_before(root: Path, asked: Mapping[str, ev.Redacted]) -> dict[str, OwnWords]:
    """By run, what the units to be erased said in the rounds before it. The last round comes first.

    Erased in that order, the words are still there to be read if the command is cut short and given again.
    """
    rounds = {run: _round_of(root, run) for run in asked}
    words, last = {0: OwnWords()}, max(rounds.values())
    for at in range(last):
        words[at + 1] = words[at]
        for run in (run for run, one in asked.items() if rounds[run] == at and (one.unit or one.item)):
            with suppress(SwarmError), open_run(root, run) as opened:  # Its own erasure tells what is wrong.
                words[at + 1] = words_after(opened.run, opened.log.entries, asked[run], words[at + 1])
    return {run: words[rounds[run]] for run in sorted(asked, key=lambda run: -rounds[run])}


def _round_of(root: Path, run: str) -> int:
    """How many rounds came before it."""
    opening = _opening_of(root, run)
    return len(opening.origin.rounds or ()) if opening and opening.origin else 0


def carrying(root: Path, run: str, context: str) -> list[str]:
    """The earlier and later rounds of a run that have the very same context under that name."""
    openings = {one: opening for one in catalog.ledger_ids(root) if (opening := _opening_of(root, one))}

    def kin(one: str) -> set[str]:
        origin = openings[one].origin
        return {one, *(past.run for past in (origin.rounds or () if origin else ()))}

    def held(one: str) -> set[Digest]:
        opening = openings[one]
        every = (opening.inputs, *(later.inputs for later in (opening.series.later if opening.series else ())))
        return {inputs.contexts[context].sha256 for inputs in every if context in inputs.contexts}

    others = (one for one in openings if run in openings and not openings[one].cell and not openings[run].cell)
    return [one for one in others if kin(one) & kin(run) and held(one) & held(run)]


def _rows(root: Path, run: str, opening: ev.SwarmOpening, of_items: bool) -> Rows:
    names = item_rows(opening) if of_items else own_cards(opening)
    with suppress(SwarmError), _log_of(root, run) as log:
        left = {key: name for key, name in names.items() if not is_erased(log.blob(name))}
        return dict(zip(left, read_cards(tuple(left.values()), log.blob), strict=True))
    return {}


def has_row(root: Path, run: str, id: str, *, of_items: bool) -> bool:
    opening = _opening_of(root, run)
    return opening is not None and id in _rows(root, run, opening, of_items)


def _opening_of(root: Path, run: str) -> ev.SwarmOpening | None:
    return first.swarm_opening if (first := early_state(root, run, 1)) else None


@contextmanager
def _log_of(root: Path, run: str) -> Iterator[Log]:
    with closing(Store(root / layout.ledger_file(run))) as store:
        yield Log(store)


def head_of(root: Path, run: str) -> str:
    with _log_of(root, run) as log:
        return log.store.last()[1]


def rated_by(root: Path, own: Collection[str], rater: str) -> Same:
    """The runs in which that name has rows. It is certainly one person only in the very same sheet."""
    sheets: dict[str, set[str]] = {}
    for one in catalog.ledger_ids(root):
        with suppress(SwarmError), _log_of(root, one) as log:
            is_calibrated = any(row.type in (b"Calibrated", b"Benchmarked") for row in log.store.rows())
            if is_calibrated and (files := sheets_rated(log.fold(), rater)):
                sheets[one] = {digest(file) for file in files if not is_erased(file)}
    ours = {file for one in own for file in sheets.get(one, ())}
    certain = {one: rater for one, files in sheets.items() if files & ours}
    return Same(certain, [one for one in sheets if one not in certain])


def forget_stock(root: Path, runs: Iterable[str], erased: Collection[str], traces: Traces, issue: str | None) -> bool:
    """Stop looking for passages that these runs show to be stock phrases. Gives whether there were any."""
    stock: set[str] = set()
    for run in runs:
        with suppress(SwarmError), _log_of(root, run) as log:
            stock |= stock_passages(
                log.entries(), log.reading_ahead(), traces, is_erased_run=run in erased, issue=issue
            )
    traces.forget(stock)
    return bool(stock)
