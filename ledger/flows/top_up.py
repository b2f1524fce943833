"""A top-up: a larger panel or study that is made of a run's frozen inputs, and keeps its cards and their answers."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import NewBlobs
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS, Options
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.shape import Source
from ledger.core.caveats import require_whole
from ledger.core.state import Run, agent_label
from ledger.core.study import study_of, study_problems
from ledger.core.swarm.cards import TakenRows
from ledger.core.swarm.draft import draft, frozen_options
from ledger.core.swarm.lineage import size_of
from ledger.core.swarm.reuse import Addressee
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError, SwarmError
from ledger.flows.options import DriveOptions
from ledger.flows.reuse import base_of, steps_of_top_up
from ledger.storage.inputs.swarm import Prepared, PreparedStudy
from ledger.storage.inputs.tables import read_tabled
from ledger.storage.ledger.catalog import name_of
from ledger.storage.ledger.create import new_id
from ledger.storage.ledger.open_run import OpenRun
from ledger.storage.ledger.reuse import last_asked
from ledger.storage.ledger.signatures import read_settings
from ledger.storage.ledger.store import new_blobs
from ledger.text.escaping import count
from ledger.version import VERSION


class TopUp(NamedTuple):
    run: str
    prepared: Prepared | PreparedStudy
    asked: Addressee | None
    """Who gave the run's last answer."""

    @property
    def varies_model(self) -> bool:
        return (cell := base_of(self.prepared.opening).cell) is not None and MODEL in cell.values

    def require_kept(self, looks: Sequence[ev.Look]) -> None:
        """Refuse to buy every answer again."""
        if (asked := self.asked) and not any(look.run == self.run for look in looks):
            how = f" ({shlex.join(asked.arguments)})" if asked.arguments else ""
            raise SwarmError(
                f"A top-up keeps the answers of run {self.run}, and this command would buy them all again. "
                f"They are from {agent_label(asked.agent, asked.model)}{how}: give that agent, model and parameters."
                + " The files that the command names must be as they were."
                * (asked.agent == "command")
            )


def run_meant(run: Run, n: int | None) -> str:
    """The id of the run to top up. When the same command is given again, `latest` is the top-up that it made."""
    looks = run.opening.reusing.extends
    is_again = looks and run.driven_as == run.id and (run.approval == "pending" or size_of(base_of(run.opening)) == n)
    return looks[-1].run if is_again else run.id


def _require_growing(run: Run, n: int) -> None:
    base = base_of(run.opening) if isinstance(run.opening, ev.NamesTries) else None
    if not (base and (base.definition.kind == "panel" or base.items)) or base.origin:
        is_import = isinstance(run.opening, ev.RunImported)
        what = "a follow-up" if base and base.origin else "imported" if is_import else "neither"
        raise SwarmError(f"--n with a RUN makes a panel or a jury over items larger, and run {run.id} is {what}.")
    if run.driven_as != run.id:
        raise SwarmError(f"Run {run.id} is a cell of a study, whose cells grow together. Name {run.driven_as}")
    if base.stopping:
        raise SwarmError(f"Run {run.id} has a rule for when to stop, so it takes no top-up. Run its file with --reuse.")
    if run.foreign:
        raise SwarmError(f"Run {run.id} came from elsewhere, so its answers are not reused. Start a run of your own.")
    if n <= size_of(base):
        raise SwarmError(
            f"run takes a RUN or init's options, not both, except to top it up. Run {run.id} has "
            f"{count(size_of(base), 'item' if base.items else 'card')}: "
            "give a larger --n, or leave --n out to go on with it."
        )
    require_whole(run, "run")
    if not any(isinstance(one, Swarm) and one.answered for one in run.members()):
        raise SwarmError(f"Run {run.id} has no answer to keep. Start a new run of its file, with --n {n}.")


def _rows(root: Path, table: ev.People | ev.Items, frozen: Options, blobs: NewBlobs, base: ev.RunCreated) -> TakenRows:
    """More rows of the same table. The ledger has only those that were drawn."""
    inputs, problems = (base.inputs.definition, base.inputs.template), list[str]()
    written = frozen.written | {given.path: blobs.read(given.sha256) for given in inputs}
    how = {"encoding": table.encoding, "id": table.key, "columns": dict(table.headings), "weight": table.weight}
    rows, _ = read_tabled(root, replace(frozen, written=written, **how), 0, problems)
    if rows.file.sha256 and rows.file.sha256 != table.file.sha256:
        other = "Give that one with --people FILE" if base.people else "Restore it"
        raise SwarmError(
            f"{rows.file.path} is not the table that the run drew from: it has changed. {other}, "
            "or run the file again with --reuse, which keeps the answers of the rows that are the same."
        )
    if problems:
        moved = [] if rows.file.sha256 or base.items else ["If the table is elsewhere now, give it with --people FILE."]
        raise InputError(*problems, *moved)
    return rows


def top_up(opened: OpenRun[Run], options: DriveOptions) -> TopUp:
    """Raises SwarmError unless the run can grow to `options.n` cards."""
    run, root, n, blobs = opened.run, opened.root, cast(int, options.n), new_blobs()
    _require_growing(run, n)
    before, study = base_of(run.opening), run.opening if isinstance(run.opening, ev.StudyCreated) else None
    varied = [given for factor in (study.factors if study else ()) for given in factor.files]
    files = {given.path: given.sha256 for given in before.inputs.labelled().values()}
    blobs.update({name: opened.log.stored(name) for name in (*files.values(), *(given.sha256 for given in varied))})
    frozen, rows = replace(frozen_options(before), n=n, steps=steps_of_top_up(root, run, n)), None
    if before.people:
        frozen = replace(frozen, people=options.people or frozen.people, written=options.written)
        rows = _rows(root, before.people, frozen, blobs, before)
    elif options.people:
        raise SwarmError(f"The cards of run {run.id} come from no table of people, so its top-up takes no --people.")
    elif before.items:
        frozen = replace(frozen, pair=before.items.systems)
        rows = _rows(root, before.items, frozen, blobs, before)

    def read(label: str, path: str) -> Source:
        return Source(label, path, blobs.read(files[path]))

    drafted = draft(frozen, read, 0, MAX_DRIVEN_UNITS, before.method, tabled=rows)
    reuse = ev.Reuse(on=True, steps=frozen.steps)
    base = drafted.created(new_id(name_of(run.id)), read_settings(root), VERSION, blobs)
    base, table = replace(base, headings=before.headings, reuse=reuse), rows.reading if rows else None
    if before.models:
        base = replace(base, models=before.models, requires=before.requires)
    answers = (answer for one in run.members() if isinstance(one, Swarm) for answer in one.answers.values())
    by_hand = sum(answer.source.agent is None for answer in answers)
    warnings = (f"Run {run.id} has {count(by_hand, 'answer')} that no agent of ours gave. Those are asked again.",)
    rest = blobs, drafted.profile, warnings if by_hand else (), table
    asked = next(filter(None, (last_asked(root, one.id) for one in run.members())), None)
    if study is None:
        return TopUp(run.id, Prepared(base, *rest), asked)
    opening = study_of(base.run, base, study.factors, study.repeats)
    if problems := study_problems(opening, blobs.read):
        raise InputError(*problems)
    return TopUp(run.id, PreparedStudy(opening, *rest), asked)
