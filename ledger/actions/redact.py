"""`redact`: erase a person, an item or a context from the ledgers, and from every file that was made from them."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.contracts.secrets import personal_ids
from ledger.core.batches import open_batches
from ledger.core.erasure.decide import Erasure, require_people
from ledger.core.erasure.heard import OwnWords
from ledger.core.erasure.matching import is_keyed_otherwise
from ledger.core.state import stated
from ledger.errors import SwarmError
from ledger.identity.actor import actor, as_typed, refuse_inside_agent
from ledger.methods.human import rater_named
from ledger.result import Result
from ledger.storage.erasure import erase
from ledger.storage.erasure.erase import ProjectOutput, clear_scratch, project_outputs
from ledger.storage.erasure.remnants import (
    Remnant,
    Unfinished,
    add_unfinished,
    changed_outputs,
    find_remnants,
    in_events,
    kept_drafts,
    put_unfinished,
    read_unfinished,
)
from ledger.storage.files.outputs import holding_outputs
from ledger.storage.files.paths import PathLike, project_root
from ledger.storage.files.run_files import kept_aside, kept_since
from ledger.storage.files.writing import Folder, exclusive
from ledger.storage.ledger import team
from ledger.storage.ledger.catalog import early_state
from ledger.storage.ledger.open_run import open_run, readable
from ledger.text.encoding import digest, encode
from ledger.text.escaping import count, first_few
from ledger.text.search import Print, Traces


class Erased(Result, frozen=True, kw_only=True):
    """The status is `redacted`; `unchanged` if nothing was left to erase; `dry-run`; or, in NotErased, `incomplete`."""

    run: str
    unit: str | None
    context: str | None
    item: str | None
    reason: str
    runs: tuple[str, ...]
    """Those that lost something: the one that was named, its cells, and the others that held the same."""
    units: tuple[str, ...]
    """Those whose texts were erased: the one that was named, and any that repeat what was."""
    repeating: tuple[str, ...]
    """Those of them that only repeated it."""
    human: int | None
    """Where it erased a file or rows of real people's answers: how many rows."""
    removed: tuple[str, ...]
    """The reports, exports and sheets that showed those runs, by path in the project."""
    drafts: tuple[str, ...]
    """The user's files that an erased unit had changed or deleted, and that were saved first."""
    remains: tuple[Remnant, ...]
    """What keeps the erasure from being whole."""
    warnings: tuple[str, ...]
    head: str


class NotErased(SwarmError):
    """An erasure is not whole. `result` tells what was done, and its `remains` what is left."""

    def __init__(self, result: Erased) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        left = self.result.remains
        return (
            f"The erasure is not whole, in {count(len(left), 'place')}. {left[0].message} Then redact the same again."
        )


class _Job(Struct):
    """One erasure, as far as it has come."""

    root: Path
    asked: ev.Redacted
    rater: str | None
    aim: Unfinished
    """With the prints of what earlier commands erased of the same."""
    others: list[Unfinished]
    """The project's other unfinished erasures."""
    kept: set[str]
    """The runs of which the user said that they have somebody else."""
    traces: Traces
    issue: str | None = None
    """The unit, where it is one of a review."""
    done: dict[str, erase.ErasedFromRun] = {}
    left: list[Remnant] = []
    waiting: list[Remnant] = []
    """The batches that a provider still holds."""
    warnings: list[str] = []

    def asked_of(self, run: str) -> ev.Redacted:
        option = self.aim.option
        return replace(self.asked, **{option: self.aim.names[run]}) if option in ("unit", "item") else self.asked

    def said_before(self) -> dict[str, OwnWords]:
        return erase.said_before(self.root, {run: self.asked_of(run) for run in self.aim.names})

    def names(self) -> set[str]:
        """By which a report or a sheet would show whom it erases. A context has none."""
        return {self.rater} if self.rater else set() if self.asked.context else set(self.aim.names.values())


def _unnamed(rater: str) -> str:
    return digest(encode(rater_named(rater)))[:4]


def _job(root: Path, own: list[str], asked: ev.Redacted, rater: str | None, kept: set[str]) -> _Job:
    """`own` are the run that was named and its cells."""
    given = {"unit": asked.unit, "item": asked.item, "context": asked.context, "rater": rater and _unnamed(rater)}
    option, name = next(((key, name) for key, name in given.items() if name is not None), ("human-file", ""))
    names, doubtful, prints = dict.fromkeys(own, name), list[str](), set[Print]()
    if option in ("unit", "item"):
        certain, doubtful = erase.holders(root, own[-1], name, of_items=option == "item")
        if doubtful and not certain:
            raise SwarmError(
                f"Run {own[-1]} has no {option} {name}. These have that id, in what may be another edition of its "
                f"table: {first_few(doubtful, 5)}. If it is the same there, redact one of them."
            )
        names = certain if certain and own[-1] not in certain else names | certain  # Else it did not draw that row.
    elif option == "context":
        names |= dict.fromkeys(erase.carrying(root, own[-1], name), name)
    elif rater:
        certain, doubtful = erase.rated_by(root, own, rater)
        names |= dict.fromkeys(certain, name)
    names |= {} if rater or option == "human-file" else erase.followed(root, names, asked, kept)
    others = []
    for note in read_unfinished(root):
        there = {run: id for run, id in note.names.items() if os.path.lexists(root / layout.ledger_file(run))}
        if note.option == option and there.items() & names.items():
            names |= there
            doubtful += [] if rater else note.doubtful
            prints |= note.prints
        elif there:
            others.append(note)
    if kept.intersection(own) or kept.issuperset(names):
        raise SwarmError("--keep names the run that is to be erased from. Give it only for other runs.")
    names = {run: id for run, id in names.items() if run not in kept}
    doubtful = [run for run in dict.fromkeys(doubtful) if run not in names and run not in kept]
    return _Job(root, asked, rater, Unfinished(option, names, doubtful, prints), others, kept, Traces())


def _cause(error: Exception) -> str:
    """Without its word that nothing was recorded, which holds for one ledger only."""
    said = f"{error.strerror}." if isinstance(error, OSError) else str(error)
    return said.replace(" Nothing was recorded.", "").replace("Nothing was erased, since run", "Run")


def _erase(job: _Job, who: ev.Actor, sign: PathLike | None) -> None:
    """Each ledger has its own commit. Once one is made, a failure stops nothing, and is told with the rest."""
    root, first = job.root, [job.aim]

    def note(plan: Erasure) -> None:
        aim = first.pop() if first else Unfinished(job.aim.option, {run: job.aim.names[run]})
        add_unfinished(root, replace(aim, prints=plan.traces.prints()))

    for run, before in job.said_before().items():
        aside = kept_aside(root, run)
        try:
            for done in erase.erase(root, run, job.asked_of(run), job.rater, who, sign, note, before):
                job.done[run] = done
                job.traces.update(done.plan.traces)
        except (SwarmError, OSError) as error:
            if not job.done:
                raise
            state = "is erased, but its files are not yet written anew" if run in job.done else "is not erased"
            job.left.append(Remnant(layout.ledger_file(run), f"Run {run} {state}. {_cause(error)}"))
        job.warnings += kept_since(root, run, aside)


def _remove(job: _Job, shown: list[ProjectOutput]) -> Iterator[str]:
    for path in (one.path for one in shown if one.is_ours):
        try:
            Folder(job.root, "").remove(path)
            yield path
        except OSError as error:
            job.left.append(Remnant(path, f"{path} could not be removed: {error.strerror}. Delete it."))


def _in_batches(root: Path, run: str) -> Remnant | None:
    state = readable(root, run)
    if not (state and not state.foreign and (found := open_batches(state))):
        return None
    return Remnant(
        layout.ledger_file(run),
        f"Run {run} has a batch at {found[0].server}, which holds its briefs. To have that deleted, collect it with "
        f"the command that sent it, or add --cancel to that command.",
    )


def _has_other_ids(job: _Job, other: str) -> bool:
    theirs, *ours = (
        first and first.swarm_opening for first in (early_state(job.root, one, 1) for one in (other, *job.aim.names))
    )
    return any(one and theirs and is_keyed_otherwise(one, theirs, job.aim.option == "item") for one in ours)


def _not_erasable(job: _Job) -> Iterator[Remnant]:
    """What needs no search: texts in events, an id that says who it is, and rows that may or may not be the same."""
    option, names = job.aim.option, job.aim.names
    yield from job.waiting if option in ("unit", "item") else ()
    yield from (
        in_events(run, "Some of the same text", done.plan.hashed) for run, done in job.done.items() if done.plan.hashed
    )
    run, id = next(iter(names.items()))
    if option in ("unit", "item") and any(personal_ids("", "", [{"id": id}])):
        yield Remnant(
            layout.ledger_file(run),
            f"The id looks like an email address or a phone number, and the hashes of {first_few(list(names), 5)} "
            "cover it. Only deleting those runs removes it.",
        )
    for other in job.aim.doubtful:
        if not job.rater and _has_other_ids(job, other):
            command = f"swarm redact {other} --{option} ID"
            yield Remnant(
                layout.ledger_file(other),
                f"Run {other} read the same table under other ids, so it may have that row too. If so, erase it with: "
                f"{command} --keep {run} --reason TEXT. Then, or if it has not, add --keep {other} to this command.",
                (command,),
            )
        elif job.rater or erase.has_row(job.root, other, id, of_items=option == "item"):
            command = f"swarm redact {other} --{option} {'NAME' if job.rater else shlex.quote(id)}"
            has = "a rater of that name, in another sheet" if job.rater else "that id, in what may be the same table"
            yield Remnant(
                layout.ledger_file(other),
                f"Run {other} has {has}. If it is the same, erase it with: {command} --reason TEXT. "
                f"If it is not, add --keep {other} to this command.",
                (command,),
            )


def _search(job: _Job, shown: list[ProjectOutput]) -> tuple[tuple[Remnant, ...], set[Print]]:
    """The places that hold some of what was erased, and the prints of that."""
    seen: set[Print] = set()
    job.traces.recall(job.aim.prints)

    def holds(data: bytes) -> bool:
        seen.update(found := job.traces.prints_in(data))
        return bool(found)

    found = find_remnants(job.root, holds, "some of the same text", shown, job.kept)
    runs = {Path(one.path).stem for one in found if one.path.startswith(f"{layout.LEDGERS}/")}
    if not job.asked.context and erase.forget_stock(job.root, runs, job.aim.names, job.traces, job.issue):
        seen.clear()
        found = find_remnants(job.root, holds, "some of the same text", shown, job.kept)
    return found, seen


def _finish(job: _Job, shown: list[ProjectOutput]) -> None:
    """Add all that is left to `job.left`, and keep what the same command will need to look again."""
    root, was_cut = job.root, bool(job.left)
    clear_scratch(root, job.aim.names)
    theirs = [one for one in shown if one.shows(job.aim.names) and job.aim.option != "human-file"]
    if job.issue:  # Its number is in any text, such as another issue's pull request. These are still searched.
        aside = {path for run in job.aim.names for path in kept_aside(root, run)}
        theirs = [one for one in theirs if one.path not in aside]
    job.left += [*changed_outputs(root, theirs, job.names()), *kept_drafts(root, job.aim.names), *_not_erasable(job)]
    if not was_cut:
        told, (found, seen) = {one.path for one in job.left if not one.path.endswith(".db")}, _search(job, shown)
        job.left += [one for one in found if one.path not in told and one not in job.left]
        with suppress(OSError):  # Then the notes stay as they were, and the next command looks for more than it must.
            put_unfinished(root, [*job.others, *([replace(job.aim, prints=seen)] if job.left else [])])


def redact(
    run: str,
    *,
    unit: str | None = None,
    context: str | None = None,
    item: str | None = None,
    rater: str | None = None,
    human_file: bool = False,
    keep: Sequence[str] = (),
    reason: str,
    sign: PathLike | None = None,
    dry_run: bool = False,
    directory: PathLike = ".",
    by: str | None = None,
) -> Erased:
    """Erase for good what `unit` said and its row, the text of `context`, or an `item` and what was said of it.

    In a jury over items, `unit` may name a juror, which stands for all its units.
    Of a calibration it erases the answers of a `rater` or a `unit`, or with `human_file` only the files that held them.
    A unit, an item or a rater goes from every run that certainly has the same one, and a study's from all cells.
    A doubtful run is named. Those in `keep` have somebody else, and are neither erased from nor named.
    Who and why go on record. Earlier heads still hold, and the counts still replay. `dry_run` tells what would go.

    Raises NotErased if some of it is left. The same call then finishes it, or tells again what is left.
    """
    refuse_inside_agent("erase from a ledger")
    if [unit, context, item, rater, human_file or None].count(None) != 4:
        raise SwarmError(
            "redact takes one of --unit UNIT and --context NAME. A jury over items also takes --item ID, "
            "and a calibrated run --rater NAME or --human-file."
        )
    reason = stated(as_typed(reason))
    asked = ev.Redacted(unit=unit, context=context, item=item, reason=reason)
    root, who = project_root(directory), actor(by)
    kept: set[str] = set()
    for name in [keep] if isinstance(keep, str) else keep:
        with open_run(root, name) as opened:
            kept.update((opened.run.id, *opened.run.parts()))
    with open_run(root, run) as opened:
        issue = unit if isinstance(opened.run.opening, ev.ReviewCreated) else None
        id, own = opened.run.id, [*opened.run.parts(), opened.run.id]
        if human_file or rater is not None:
            begun = [note.names.get(id) for note in read_unfinished(root) if note.option == "rater"]
            require_people(opened.run, None if rater and _unnamed(rater) in begun else rater)
    del opened
    with ExitStack() as locks:
        if not dry_run:
            locks.enter_context(holding_outputs(root))
        job, shown = replace(_job(root, own, asked, rater, kept), issue=issue), project_outputs(root)
        affected = [one for one in shown if one.shows(job.aim.names)]
        if dry_run:
            before = job.said_before()
            job.done = {one: erase.plan_only(root, one, job.asked_of(one), rater, before[one]) for one in job.aim.names}
            removed = tuple(one.path for one in affected if one.is_ours)
            job.left += [*changed_outputs(root, [] if human_file else affected, job.names()), *_not_erasable(job)]
        else:
            for one in dict.fromkeys(first.driven_as for one in job.aim.names if (first := early_state(root, one, 1))):
                locks.enter_context(exclusive(root, one, f"Agents are at work on run {one}. Stop them or wait."))
                if (sent := _in_batches(root, one)) and context:  # Without it, the run could never collect them.
                    raise SwarmError(f"Nothing was erased. {sent.message}")
                job.waiting += [sent] if sent else []
            _erase(job, who, sign)
            removed = tuple(_remove(job, affected))
            _finish(job, project_outputs(root))  # Again, for the files that were just set aside.
    plans = {one: job.done[one].plan for one in job.aim.names if one in job.done}
    changed, human = [one for one, plan in plans.items() if plan.stand_ins], [plan.human for plan in plans.values()]
    exchanged = team.read_exchanged(root).ledgers
    travelled = [run for run in changed if run in exchanged]
    told = [plan for one, plan in plans.items() if one in own or (unit and job.aim.names[one] == unit)]
    named, units = {id for plan in told for id in plan.named}, dict.fromkeys(id for plan in told for id in plan.units)
    if any(plan.keeps_lens for plan in told):
        job.warnings.append(f"The lens of {unit} stays, since it is part of the definition.")
    job.warnings += [
        f"In run {one}, the replies of {', '.join(plan.doubtful)} stay. They have a few of the same words, which may "
        "be chance. If one is a quotation, redact that unit too."
        for one, plan in plans.items()
        if plan.doubtful
    ]
    result = Erased(
        status="dry-run" if dry_run else "incomplete" if job.left else "redacted" if changed else "unchanged",
        run=id,
        unit=unit,
        context=context,
        item=item,
        reason=reason,
        runs=tuple(changed),
        units=tuple(units),
        repeating=tuple(id for id in units if id not in named),
        human=None if human.count(None) == len(human) else sum(filter(None, human)),
        removed=removed,
        drafts=tuple(dict.fromkeys(path for done in job.done.values() for path in done.drafts)),
        remains=tuple(job.left),
        warnings=(*job.warnings, *map(team.still_in_git, layout.without_cells(travelled))),
        head=erase.head_of(root, id),
    )
    if result.status == "incomplete":
        raise NotErased(result)
    return result
