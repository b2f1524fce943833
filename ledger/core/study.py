"""A study: its cells, its state, what it does next, its caveats and its replay."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product, repeat
from typing import Any

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import ReadBlob, is_erased
from ledger.contracts.definitions.brief import fill_known, image_or_text, placeholders, unknown_placeholder
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS
from ledger.contracts.definitions.study import MODEL, cells_in, design_problems, variant_label
from ledger.core.batches import require_planned
from ledger.core.caveats import CaveatsFound, ProjectKnowledge, incomplete_tally, of_any_run
from ledger.core.fold import evolve
from ledger.core.signatures import Signers
from ledger.core.state import Attempt, Impossible, Run, Standing, UnitState, combined, require, same
from ledger.core.swarm import decide
from ledger.core.swarm import replay as swarm
from ledger.core.swarm.cards import inputs_of, readings_of
from ledger.core.swarm.caveats import first_said, of_answers, of_people
from ledger.core.swarm.looks import check_followed
from ledger.core.swarm.models import not_their_own
from ledger.core.swarm.state import Swarm, with_people
from ledger.methods.briefs import names_used
from ledger.text.encoding import text_of
from ledger.text.escaping import count, first_few, nearest

# From a study's design to its variants, and to the first event of each cell.


Values = dict[str, str]
"""One value of each factor, as typed."""


def variants(factors: Sequence[ev.Factor]) -> list[Values]:
    """Every combination of the factors' values. The last factor changes fastest."""
    names = [factor.name for factor in factors]
    return [dict(zip(names, values, strict=True)) for values in product(*(factor.values for factor in factors))]


def cell_count(study: ev.StudyCreated) -> int:
    return cells_in({factor.name: factor.values for factor in study.factors}, study.repeats)


def cell_ids(study: ev.StudyCreated) -> list[str]:
    return [layout.cell_id(study.run, number) for number in range(1, cell_count(study) + 1)]


def cell_openings(study: ev.StudyCreated, *, approved: bool) -> Iterator[ev.RunCreated]:
    """The first event of each cell: every variant once, then every variant again for each further repeat."""
    ids, base = cell_ids(study), study.base
    planned = product(range(1, study.repeats + 1), variants(study.factors))
    for number, (nth, values) in enumerate(planned, 1):
        files = {f.name: f.files[f.values.index(values[f.name])] for f in study.factors if f.files}
        cell = ev.Cell(study=study.run, number=number, of=len(ids), values=values, repeat=nth, approved=approved)
        yield replace(
            base,
            run=ids[number - 1],
            settings=study.settings,
            product=study.product,
            inputs=replace(base.inputs, contexts=base.inputs.contexts | files),
            cell=cell,
        )


def study_of(run: str, base: ev.RunCreated, factors: Sequence[ev.Factor], repeats: int) -> ev.StudyCreated:
    """A study's first event. `base` is the run that the first value of each factor gives."""
    cells = cells_in({factor.name: factor.values for factor in factors}, repeats)
    first = {factor.name: factor.values[0] for factor in factors}
    requires = tuple(dict.fromkeys((*base.requires, ev.STUDY)))
    cell = ev.Cell(study="", number=1, of=cells, values=first, repeat=1, approved=False)
    return ev.StudyCreated(
        requires=requires,
        run=run,
        n=base.n * cells,
        settings=base.settings,
        product=base.product,
        base=replace(base, run="", requires=requires, cell=cell),
        factors=tuple(factors),
        repeats=repeats,
    )


def frozen_inputs(study: ev.StudyCreated) -> dict[str, ev.Input]:
    """The study's input files, by label. A varied context has one for each of its files."""
    inputs = inputs_of(study.base)
    for factor in (factor for factor in study.factors if factor.files):
        del inputs[f"context {factor.name}"]
        inputs |= {f"context {factor.name} {at}": given for at, given in enumerate(factor.files, 1)}
    return inputs


def _placeholder_problems(study: ev.StudyCreated, blob: ReadBlob) -> Iterator[str]:
    """Find the factors that no brief shows, whose cells would be paid for and differ in nothing."""
    known, contexts = [f"vary.{factor.name}" for factor in study.factors], study.base.inputs.contexts
    shown = names_used(text_of(blob(study.base.inputs.template.sha256)), study.base.definition.answer)
    varied = {factor.name: factor.files for factor in study.factors if factor.files}
    used = set(shown)
    for name in (name for name in contexts if f"context.{name}" in shown):
        for given in varied.get(name, (contexts[name],)):
            for found, line in placeholders(text_of(blob(given.sha256))).items():
                if found.startswith("vary.") and found not in known:
                    yield unknown_placeholder(found, given.path, line, known).replace("brief template", "context", 1)
                used.add(found)
    for name in varied:
        if f"context.{name}" not in shown:
            yield f"--vary {name} would change nothing: the brief template has no {{{{context.{name}}}}}."
    for name in (factor.name for factor in study.factors if not factor.files and factor.name != MODEL):
        if f"vary.{name}" not in used:
            meant = nearest(name, (*contexts, MODEL))
            advice = f'Did you mean "{meant}"?' if meant else "Put it where the value belongs."
            if name in ("temperature", "top_p", "max_tokens", "reasoning_effort"):
                advice = "To vary a request's parameter, make one run for each value with one --seed, and compare them."
            yield f"--vary {name} would change nothing: no brief or context holds {{{{vary.{name}}}}}. {advice}"


def study_problems(study: ev.StudyCreated, blob: ReadBlob) -> list[str]:
    if problems := design_problems({factor.name: factor.values for factor in study.factors}, study.repeats):
        return problems
    if study.base.definition.kind == "fanout":
        return ["A study takes a panel or a jury. A fanout's cells would all write the same files."]
    if study.n > MAX_DRIVEN_UNITS:
        size = f"{cell_count(study)} cells of {study.base.n} are {study.n}"
        return [f"A study has at most {MAX_DRIVEN_UNITS} units in all, and {size}. Lower --n, or vary less."]
    if study.base.stopping and all(len(f.values) == 1 for f in study.factors if f.name != MODEL):
        return ["--until-clear drops the variants of a study that are behind. Vary something other than the model."]
    return list(_placeholder_problems(study, blob))


def same_briefs(study: ev.StudyCreated, blob: ReadBlob) -> Iterator[str]:
    """Why a new study is refused, if two of its variants would read the same. Replay takes older ones as they are."""
    base, seen = study.base, dict[tuple[object, ...], Values]()
    shown = names_used(text_of(blob(base.inputs.template.sha256)), base.definition.answer)
    for values in variants(study.factors):
        varied = {f"vary.{name}": value for name, value in values.items()}
        files = {f.name: f.files[f.values.index(values[f.name])] for f in study.factors if f.files}
        read: list[object] = [varied[name].split() for name in varied if name in shown or name == f"vary.{MODEL}"]
        for name, given in (base.inputs.contexts | files).items():
            if f"context.{name}" in shown:
                text = image_or_text(name, blob(given.sha256))
                read.append(fill_known(text, varied).split() if isinstance(text, str) else given.sha256)
        if (twin := seen.setdefault(tuple(map(repr, read)), values)) is not values:
            name = next(name for name in reversed(values) if values[name] != twin[name])
            fix = "Their texts are the same: change one, or to ask a variant again use --repeat."
            if name not in files:
                lacking = " or ".join(given.path for given in files.values()) or "the brief"
                fix = f"Put {{{{vary.{name}}}}} in {lacking}, where the value belongs."
            yield f"The variants {variant_label(twin)} and {variant_label(values)} would get the same brief. {fix}"
            return


# A study, and how each event changes it. Its answers are in its cells, each a run with a ledger of its own.


class Study(Run, kw_only=True):
    NOUN = "a study"
    RUNS_COMMANDS = False

    opening: ev.StudyCreated
    marks: tuple[ev.Mark, ...] = ()
    """Where each cell stood when the study last looked. Empty until the cells are created."""
    marks_by_cell: dict[str, list[ev.Mark]] = {}
    cells: list[Swarm] = []
    """The states of its cells. They come from the cells' own ledgers, through `attach`."""
    dealt: dict[str, int] = {}
    """The variant that each real person was to see, as in PeopleDealt."""
    split: tuple[str, ...] = ()
    """Only in a reader's cut: the names by which every question is broken down."""
    measured: tuple[str, ...] = ()
    """Only in a reader's cut: the questions that --measure names."""
    uncut: "Study | None" = None
    """Only in a reader's cut: the study that it was made from."""

    @property
    def creating_verb(self) -> str:
        return "run"

    @property
    def to_buy(self) -> int:
        return self.opening.to_buy()

    @property
    def answered(self) -> int:
        return sum(cell.answered for cell in self.cells)

    @property
    def was_left_open(self) -> bool:
        return any(cell.was_left_open for cell in self.cells)

    @property
    def true_status(self) -> str:
        return "running" if self.has_driver else "interrupted" if self.was_left_open else self.status

    @property
    def swarm_opening(self) -> ev.RunCreated:
        return self.opening.base

    def design(self) -> tuple[dict[str, tuple[str, ...]], int]:
        return {factor.name: factor.values for factor in self.opening.factors}, self.opening.repeats

    def parts(self) -> Mapping[str, Sequence[ev.Mark]]:
        return self.marks_by_cell

    def members(self) -> Sequence[Swarm]:
        """Its cells. Before they are created, these are their states as they would begin."""
        if self.cells:
            return self.cells
        nobody, planned = ev.Actor("", "login", False, None), cell_openings(self.opening, approved=True)
        firsts = (ev.Entry(1, self.created_at, nobody, opening, "") for opening in planned)
        return _sharing_cards([evolve(None, entry, self.blob) for entry in firsts])

    def attach(self, parts: Sequence[Run]) -> None:
        cells = _sharing_cards(parts)
        planned = list(cell_openings(self.opening, approved=self.approval == "user"))
        require([cell.opening for cell in cells] == planned, "its cells are not those that its design gives")
        if self.opening.reusing.on or any(cell.spent.reused for cell in cells):
            paid = [answer.purchase(cell.id) for cell in cells for answer in cell.answers.values()]
            require(len(set(paid)) == len(paid), "one paid answer counts twice in its cells")
            is_within = sum(cell.bought for cell in cells) <= max(self.budget, self.to_buy)
            require(is_within, "its cells buy more answers than the budget or its approval allows")
        self.cells, self.spent = cells, combined(cell.spent for cell in cells)
        self.n = sum(cell.n for cell in cells)
        require_planned(self)
        self._disclose()

    def check_parts(self) -> None:
        if not (self.opening.base.stopping and self.cells):
            return
        check_followed(self.cells, [mark.seq for mark in self.marks])
        if self.tallied and isinstance(event := self.tallied.event, ev.StudyTallied):
            pairs = zip(self.cells, self.marks, strict=True)
            spared = sum(len(cell.unasked) for cell, mark in pairs if cell.ended_seq <= mark.seq)
            require(event.total == self.opening.n - spared, "its count is not that of its cells")

    def _disclose(self) -> None:
        own = self.opening.base.definition.disclosure
        self.disclosure = with_people(own) if any(run.calibrations for run in (self, *self.cells)) else own

    def unit_ids(self) -> Collection[str]:
        return self.opening.base.units

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        unasked: tuple[bool, UnitState] = (False, "missing")
        return chain.from_iterable(cell.unit_states() for cell in self.cells) if self.cells else repeat(unasked, self.n)

    def work(self) -> object:
        inputs = {label: given.sha256 for label, given in self.inputs().items()}
        factors, origin = [(factor.name, factor.values) for factor in self.opening.factors], self.opening.base.origin
        taken = (origin.head, origin.where) if origin else readings_of(self.opening.base)
        return (
            inputs,
            factors,
            self.opening.repeats,
            self.opening.n,
            *taken,
            *filter(None, [self.opening.base.stopping]),
            *self.opening.reusing.steps,
        )

    def inputs(self) -> dict[str, ev.Input]:
        return frozen_inputs(self.opening)

    def started(self, attempt: Attempt) -> None:
        raise Impossible("a study's agents are on record in its cells")

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        self.started(attempt)

    def apply(self, entry: ev.Entry) -> None:
        match event := entry.event:
            case ev.CellsCreated():
                require(not self.marks, "its cells were created before")
                self._mark(event.cells, entry)
            case ev.StudyTallied():
                require(self.marks, "it has no cells to count")
                later = all(new.seq > old.seq for new, old in zip(event.cells, self.marks, strict=False))
                require(later, "it goes back to an earlier state of a cell")
                self._mark(event.cells, entry)
                self.status, self.tallied = "tallied", entry
            case ev.PeopleDealt():
                self.dealt |= event.variants
            case ev.Calibrated():
                require(self.tallied, "the study's answers were not tallied")
                self.calibrations.append(entry)
                self._disclose()
            case _:
                self.refuse(event)

    def _mark(self, marks: tuple[ev.Mark, ...], entry: ev.Entry) -> None:
        named = [mark.run for mark in marks]
        require(named == cell_ids(self.opening), "it does not name each of the study's cells")
        self.marks, self.updated_at = marks, entry.time
        for mark in marks:
            self.marks_by_cell.setdefault(mark.run, []).append(mark)


def _sharing_cards(runs: Sequence[Run]) -> list[Swarm]:
    cells = [run for run in runs if isinstance(run, Swarm)]
    for cell in cells[1:]:
        cell.share_cards(cells[0])
    return cells


def begin(event: ev.StudyCreated, common: dict[str, Any]) -> Study:
    vary, contexts = {factor.name: factor.values for factor in event.factors}, event.base.inputs.contexts
    sound = len(vary) == len(event.factors) and not design_problems(vary, event.repeats)
    files = all(len(factor.files) == len(factor.values) * (factor.name in contexts) for factor in event.factors)
    require(sound and files and event.n == event.base.n * cell_count(event), "its design is malformed")
    definition = event.base.definition
    return Study(kind="study", title=definition.title, disclosure=definition.disclosure, seed=event.base.seed, **common)


# What a study does next: which unit of which cell gets an agent, and what goes on its own record.

_CARD_BY_CARD = 40


def _rounds(ids: Sequence[str], part: int) -> Iterator[Sequence[str]]:
    """One card each at first, and later that part of all the cards before it.

    Agents that end together then belong to few cells, and each cell's ledger takes a commit of its own.
    """
    done = 0
    while done < len(ids):
        yield ids[done : (done := done + (1 if done < _CARD_BY_CARD else done // part))]


def asking_order(study: Study, *, capped: bool = False) -> Iterator[tuple[Swarm, str]]:
    """Every cell is asked for a round of cards before any goes on, so a study that stops early has mostly whole cards.

    The rounds are shorter where it is `capped`, and so likely to stop.

    A unit that stopped an earlier pass goes last, so that it cannot hold up the others for ever.
    """
    tried = []
    cards = min((cell.next_look for cell in study.cells if cell.next_look), default=study.opening.base.n)
    first = study.cells[0].with_unasked()
    rounds = (product(study.cells, ids) for ids in _rounds(decide.drawn_order(first), 20 if capped else 5))
    for cell, id in chain.from_iterable(rounds):
        if not cell.is_due(id) or first.turn(id) >= cards:
            continue
        if (unit := cell.units[id]).answer is None and unit.tries:
            tried.append((unit.tries, cell, id))
        elif unit.answer is None:
            yield cell, id
    yield from ((cell, id) for _, cell, id in sorted(tried, key=lambda entry: entry[0]))


def failed_model(by_model: Mapping[str, Sequence[Swarm]], trial_size: int) -> ev.PassEnded | None:
    """Why the pass must stop, if one of the varied models has failed for its whole first wave."""
    for model, cells in by_model.items():
        if any(cell.answered for cell in cells):
            continue
        if (failed := sum(decide.standing(cell).failed for cell in cells)) >= trial_size:
            message = f"the model {model} failed for each of its first {failed} units, so nothing compares with it"
            return ev.PassEnded(cause="error", message=message)
    return None


def standing(study: Study) -> Standing:
    return Standing(
        study.answered, sum(decide.standing(cell).failed for cell in study.cells), sum(cell.n for cell in study.cells)
    )


def goes_on(study: Study, verdicts: Iterable[bool | None]) -> bool | None:
    """Whether a command takes up the study. `verdicts` are the swarm's rule, for each cell that has had an agent."""
    found = list(verdicts)
    if None in found:
        return None
    return any(found) or study.answered < study.n or bool(moved_on(study)) or study.tallied is None


def moved_on(study: Study) -> list[Swarm]:
    """The cells in which an answer was filed or voided, or people's were attached, since the study last looked."""

    def changes(cell: Swarm) -> Iterator[int]:
        return chain((entry.seq for entry in cell.calibrations), (unit.changed_seq for unit in cell.units.values()))

    pairs = zip(study.cells, study.marks, strict=False)
    return [cell for cell, mark in pairs if cell.seq > mark.seq and any(seq > mark.seq for seq in changes(cell))]


def mark_of(cell: Swarm) -> ev.Mark:
    return ev.Mark(cell.id, cell.seq, cell.head, cell.answered)


def tallied(study: Study) -> ev.StudyTallied:
    """The study's tally event, to be made just after each cell was tallied."""
    return ev.StudyTallied(cells=tuple(map(mark_of, study.cells)), valid=study.answered, total=study.n)


# A study's caveats: its own, and those of its cells gathered by kind.


def _mixed_models(study: Study) -> str | None:
    """The caveat that more models or commands answered than the design has, even if each cell had only one."""
    if study.cells and study.opening.base.models:
        return not_their_own(study.cells)
    by_plan: dict[str | None, dict[tuple[str | None, tuple[str, ...]], None]] = {}
    for cell in study.cells:
        given = ((a.source.answered_by, a.command) for a in cell.answers.values() if a.source.agent)
        by_plan.setdefault(cell.planned_model, {}).update(dict.fromkeys(given))
    if not (mixed := [who for found in by_plan.values() if len(found) > 1 for who, _ in found]):
        return None
    named = first_few(list(dict.fromkeys(map(str, mixed))), 5)
    return f"{len(mixed)} models or commands answered where the design has fewer: {named}."


def _incomplete(study: Study) -> str | None:
    if study.approval == "pending":
        return "The study was over its budget and not approved: no agent was asked."
    counts, later = [cell.answered for cell in study.cells] or [0], moved_on(study)
    has_ends = any(cell.ended for cell in study.cells)
    each = f"{min(counts)}" + (f" to {max(counts)}" if min(counts) < max(counts) else "")
    changes = f"{count(len(later), 'cell')} had answers come or go after the last tally" if later else ""
    return incomplete_tally(
        study, study.answered, "" if has_ends else f" (each cell has {each} of {study.opening.base.n})", changes
    )


def _asked_again(study: Study, by_message: dict[tuple[str, str], list[str]]) -> str:
    """One caveat for the changed answers of many cells. Only the cell with the most is told in full."""
    messages = {int(number): message for (_, message), cells in by_message.items() for number in cells}
    changed = {number: len(first_said(study.cells[number - 1])) for number in sorted(messages)}
    most = max(changed, key=changed.__getitem__)
    return (
        f"In {len(changed)} of {len(study.cells)} cells, {sum(changed.values())} answers differ from a first reply. "
        f"The most are in cell {most}: {messages[most]}"
    )


def own_caveats(study: Study, known: ProjectKnowledge) -> CaveatsFound:
    yield from (("mixed-models", _mixed_models(study)), ("incomplete", _incomplete(study)), *of_people(study, known))
    if sum(bool(run.calibrated) for run in (study, *study.cells)) > 1:
        from ledger.core.study_people import replaced_caveat  # It loads the reader of tables.

        yield "recalibrated", replaced_caveat(study)
    if study.tallied and known.is_after_head(study.tallied):
        yield "superseded", f"It was tallied again after this head, at event {study.tallied.seq}."
    by_message: dict[tuple[str, str], list[str]] = {}
    erased = dict(of_any_run(study, known))["redacted"]
    for number, cell in enumerate(study.cells, 1):
        signers = known.signers and Signers(known.signers.parts.get(cell.id, {}), borrowed=known.signers.borrowed)
        own = ProjectKnowledge(signers=signers)
        for kind, message in (*of_answers(cell), *of_people(cell, own), *of_any_run(cell, own)):
            if message and kind != "other-tries" and message != erased:  # The study tells these for all its cells.
                by_message.setdefault((kind, message), []).append(str(number))
    if len(again := {key: by_message[key] for key in by_message if key[0] == "asked-again"}) > 1:
        by_message = {key: cells for key, cells in by_message.items() if key not in again}
        yield "asked-again", _asked_again(study, again)
    for (kind, message), cells in by_message.items():
        yield kind, f"In {'cell' if len(cells) == 1 else 'cells'} {first_few(cells, 12)}: {message}"


# Replay a study's own log. Each of its cells is replayed as the run that it is, and held to the study's marks.


def check_opening(event: ev.StudyCreated, blob: ReadBlob, checked: Counter[str]) -> None:
    again = study_of(event.run, event.base, event.factors, event.repeats)
    same(event, replace(again, tries=event.tries, more_tries=event.more_tries, product=event.product), "its design")
    erased = any(name and is_erased(blob(name)) for name in event.blobs())  # A context may have shown a factor.
    require(erased or not study_problems(event, blob), "its design is not valid")
    firsts = all(event.base.inputs.contexts[f.name] == f.files[0] for f in event.factors if f.files)
    require(firsts, "its first variant has other files than its factors")
    swarm.check_opening(event.base, blob, Counter())


def check_event(run: Study, entry: ev.Entry, checked: Counter[str]) -> None:
    if isinstance(event := entry.event, ev.CellsCreated):
        require(all(mark.seq == 1 for mark in event.cells), "it does not name the first event of each cell")
    elif isinstance(event, ev.StudyTallied):
        spared = run.opening.base.stopping and event.valid <= event.total <= run.opening.n
        counted = (sum(mark.valid for mark in event.cells), event.total if spared else run.opening.n)
        require((event.valid, event.total) == counted, "its count is not that of its cells")
    elif isinstance(event, ev.PeopleDealt | ev.Calibrated):
        from ledger.core.swarm import calibration  # Only such a study pays for loading the reader of tables.

        if isinstance(event, ev.PeopleDealt):
            same(event, calibration.deal_people(run, event.variants, event.method), "dealing the people again")
        else:
            calibration.check_calibration(run, event)
            checked["calibrations"] += not is_erased(run.blob(event.file))
