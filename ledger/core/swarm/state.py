"""A panel, a jury or a fanout, and how each event changes it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, cast

from msgspec.structs import replace

from ledger import events as ev
from ledger import layout
from ledger.blobs import ERASED, Digest, ReadBlob, is_erased
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.questions.answer import Answer, Contract
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import CONTEXT_NAME, MAX_UNITS, UNIT_ID, Card, Definition
from ledger.core.state import TOLD_BY_ARGUMENTS, Attempt, Run, UnitState, require
from ledger.core.swarm.cards import (
    card_source,
    cards_by_id,
    earlier_answers,
    inputs_of,
    item_rows,
    own_cards,
    read_cards,
    readings_of,
    weight_of,
)
from ledger.core.swarm.rounds import PastRound, Quotations, recorded_rounds
from ledger.core.swarm.units import (
    AnswerSource,
    FanoutWork,
    FiledAnswer,
    Unit,
    Work,
    charge,
    reopen,
    source_of,
    take_answer,
    take_refusal,
)
from ledger.methods import briefs, counting, hearing
from ledger.methods.counting import Voiding, WeightedAnswer
from ledger.methods.stopping import Why
from ledger.text.encoding import decode

CHANCES = 2
"""The attempts that each unit has in one pass: a first, and a second chance."""
WITH_PEOPLE = (
    'That is said of the model\'s answers only. Figures marked "people" or "corrected" draw on answers that were '
    "attached later as those of real people."
)
_NOBODY = r"(?:^|(?<=[.!?] ))No(?:body| (?:real )?(?:one|person|people|humans?)) (?:was|were) asked(?:\.\s*|[:;,] (\w))"


def with_people(disclosure: str) -> str:
    """The disclosure of a run with answers of people, less any sentence that says that none was asked."""
    rest = re.sub(_NOBODY, lambda found: (found[1] or "").upper(), disclosure)
    return f"{rest.strip()} {WITH_PEOPLE}".lstrip()


class Swarm(Run, kw_only=True):
    NOUN = "a panel, a jury or a fanout"
    RUNS_COMMANDS = False

    opening: ev.SwarmOpening
    definition: Definition
    template: Digest
    contexts: dict[str, Digest]
    units: dict[str, Unit]
    works: FanoutWork
    refused_at: str | None = None
    """The verb that created it, if it was over its budget."""
    answered: int = 0
    chances_used: dict[str, int] = {}
    """By unit with no answer, in this pass. Ctrl-C and the cost cap only suspend a pass, so its chances stay used."""
    out_of_chances: set[str] = set()
    last_finish: tuple[Attempt, ev.Entry] | None = None
    import_end_seq: int = 0
    """The last event of its import from a tree."""
    files: dict[str, Digest] = {}
    """Files kept whole in the ledger (tallies, plans, an imported tree), by path in the project."""
    file_versions: dict[str, set[Digest]] = {}
    tally_paths: list[str] = []
    plan_paths: list[str] = []
    changes_since_tally: int = 0
    """Answers filed or voided after the last tally."""
    voidings: list[Voiding] = []
    voided: list[tuple[str, FiledAnswer]] = []
    """Each answer that was voided, with its unit."""
    bought: int = 0
    """The units whose first answer we set out to buy, which is what the budget limits."""
    after_voids: list[str] = []
    """The units whose reused answer had taken the place of a voided one."""
    strays: list[str] = []
    erased_cards: set[str] = set()
    """The units whose row or item was erased."""
    withdrawn: set[str] = set()
    """Those, and the units that were erased from a debate or an interview. No agent can be asked for them."""
    waiting: tuple[str, ...] = ()
    """Units whose answer file is not on record, in a copy of the state over which a reader has laid those files."""
    looks: list[dict[str, FiledAnswer]] = []
    """The answers that its stopping rule saw at each look."""
    asked_after: list[int] = []
    """For each look after which it went on to further cards, the event with which it did."""
    ended: Why | None = None
    ended_seq: int = 0
    unasked: dict[str, Unit] = {}
    """The units that the stopping rule spared. They are not among `units`, and `n` does not count them."""
    _turns: dict[str, int] = {}
    _asked_cards: tuple[object, object, dict[str, Card]] = (None, None, {})
    _commands: dict[tuple[str, ...], tuple[str, ...]] = {}
    _cards: dict[str, Card] = {}
    _earlier: dict[str, Answer] = {}
    _past: tuple[PastRound, ...] = ()
    _quotations: Quotations | None = None
    _item_rows: dict[str, Digest] = {}
    _item_weights: dict[str, float] = {}

    @property
    def cards(self) -> dict[str, Card]:
        if not self.unasked:
            return self.all_cards
        if self._asked_cards[0] is not self.units or self._asked_cards[1] is not self._cards:
            self._asked_cards = self.units, self._cards, {id: self.all_cards[id] for id in self.units}
        return self._asked_cards[2]

    @property
    def all_cards(self) -> dict[str, Card]:
        """The cards by unit, with those of `unasked`, read from the ledger when first needed."""
        if not self._cards:
            self.read_cards(self.blob)
        return self._cards

    def read_cards(self, blob: ReadBlob) -> None:
        if self.units and not self._cards:
            self._cards.update(cards_by_id(self.opening, blob))

    def share_cards(self, other: "Swarm") -> None:
        """Use the cards of a run that has the same ones, so that they are read only once."""
        self._cards = other._cards

    @property
    def stopping(self) -> ev.Stopping | None:
        return self.opening.stopping or None

    @property
    def next_look(self) -> int | None:
        """At how many cards its stopping rule looks next, if it will."""
        rule = self.stopping
        return rule.looks[len(self.looks)] if rule and not self.ended and len(self.looks) < len(rule.looks) else None

    def turn(self, unit: str) -> int:
        """How many cards or items come before the unit's, in the order that the seed draws."""
        if not self._turns:
            from ledger.methods import dealing  # Most verbs start faster without it.

            keyed = self.with_unasked().keyed()
            drawn = dealing.in_random_order(keyed, self.seed or 0)
            for size in reversed(self.opening.reusing.steps):  # Those of a smaller run, whose answers it has, go first.
                keys = list(keyed)
                places = dealing.sample(keys, size, self.seed or 0) if self.people or self.items else range(size)
                earlier = {keys[at] for at in places if at < len(keys)}
                drawn.sort(key=lambda key: key not in earlier)
            self._turns.update((id, at) for at, key in enumerate(drawn) for id in keyed[key])
        return self._turns[unit]

    def is_due(self, unit: str) -> bool:
        """Whether the unit may be asked before the next look."""
        return unit in self.units and ((cards := self.next_look) is None or self.turn(unit) < cards)

    def with_unasked(self) -> "Swarm":
        """A copy that has all the units with which it began."""
        if not self.unasked:
            return self
        units = {id: unit for id in self.opening.units if (unit := self.units.get(id) or self.unasked.get(id))}
        return replace(self, units=units, n=len(units), unasked={}, _cards={})

    @property
    def cell(self) -> ev.Cell | None:
        """Its place in a study, if it has one."""
        return self.opening.cell

    @property
    def varied(self) -> dict[str, str]:
        """A cell's values, by placeholder."""
        return {f"vary.{name}": value for name, value in self.cell.values.items()} if self.cell else {}

    @property
    def planned_model(self) -> str | None:
        """The model of a cell whose study varies the model."""
        return self.cell.values.get(MODEL) if self.cell else None

    @property
    def models(self) -> dict[str, ev.JurorModel]:
        """By juror. Empty unless some juror has a model of its own."""
        return self.opening.models or {}

    def units_named(self, name: str) -> tuple[str, ...]:
        """The unit of that name. In a jury over items, a juror's name stands for all its units, in every round."""
        if not self.items or name not in self.items.jurors or name in self.opening.units:
            return (name,)
        others = set(self.origin.others or () if self.origin else ())
        before = {id: card for past in self.past_rounds for id, card in past.cards.items() if id in others}
        return tuple(id for id, card in (self.all_cards | before).items() if card["juror"] == name)

    def juror(self, unit: str) -> str:
        """The unit's key in `models`. Empty where there are none."""
        return "" if not self.opening.models else str(self.all_cards[unit]["juror"]) if self.items else unit

    @property
    def driven_as(self) -> str:
        return self.cell.study if self.cell else self.id

    @property
    def swarm_opening(self) -> ev.SwarmOpening:
        return self.opening

    @property
    def origin(self) -> ev.Origin | None:
        """The run that it follows up, if it does."""
        return self.opening.origin

    @property
    def earlier(self) -> dict[str, Answer]:
        """What each unit answered in the run that this one follows up."""
        if self.origin and not self._earlier:
            self._earlier = earlier_answers(self.opening.units, self.origin, self.blob)
        return self._earlier

    @property
    def series(self) -> ev.Series | None:
        """Its place among the rounds of one run file, if it has one."""
        return self.opening.series or None

    @property
    def past_rounds(self) -> tuple[PastRound, ...]:
        self._past = self._past or recorded_rounds(self.origin, self.blob)
        return self._past

    @property
    def placeholders(self) -> set[str]:
        return briefs.names_used(decode(self.blob(self.template)), self.definition.answer)

    @property
    def quotations(self) -> Quotations:
        if self._quotations is None:
            self._quotations = Quotations(self.past_rounds, self.placeholders, self.opening.units, self.seed)
        return self._quotations

    @property
    def hears(self) -> bool:
        """Whether its briefs show its units what others said."""
        return self.origin is not None and hearing.hears(self.placeholders)

    @property
    def has_heard(self) -> bool:
        """Whether its units have heard each other, in this round or in an earlier one."""
        return self.hears or any(one.heard for one in (self.origin.rounds or () if self.origin else ()))

    @property
    def people(self) -> ev.People | None:
        """The table whose rows its cards are, if they are."""
        return self.opening.people

    @property
    def items(self) -> ev.Items | None:
        return self.opening.items

    @property
    def systems(self) -> tuple[str, ...]:
        """Those that it compares, if it is a jury over pairs."""
        return self.items.systems if self.items else ()

    def item(self, key: str) -> Card:
        """An item's `id` and used columns. It may be a whole document, so it is read from the ledger each time."""
        if not self._item_rows:
            self._item_rows = item_rows(self.opening)
        return next(read_cards((self._item_rows[key],), self.blob))

    def keyed(self) -> dict[str, list[str]]:
        """The units of each item, in the jurors' order. In a run without items, each unit stands alone under its id."""
        if not (items := self.items):
            return {id: [id] for id in self.units}
        if self.origin:  # It may ask only some of an item's jurors.
            found: dict[str, list[str]] = {}
            for id in self.units:
                found.setdefault(str(self.cards[id]["item"]), []).append(id)
            return found
        ids, sizes = iter(self.opening.units), (size * len(items.jurors) for size in items.units_per_juror())
        own = (list(filter(self.units.__contains__, islice(ids, size))) for size in sizes)
        return {key: kept for key, kept in zip(items.keys, own, strict=True) if kept}  # A cut leaves some units out.

    @property
    def weights(self) -> dict[str, float]:
        """Each unit's weight. Empty unless the run is weighted."""
        column = self.weight
        if column and self.items:
            if not self._item_weights:
                self._item_weights.update((key, float(str(self.item(key)[column]))) for key in self.items.keys)
            return {id: self._item_weights[key] for key, ids in self.keyed().items() for id in ids}
        return {id: float(cast(float, card[column])) for id, card in self.cards.items()} if column else {}

    def contract_for(self, unit: str) -> Contract:
        """The answer contract, with its options in the order in which that unit is shown them."""
        return briefs.shown_to(self.definition.answer, self.seed, unit)

    @property
    def answers(self) -> dict[str, FiledAnswer]:
        return {id: unit.answer for id, unit in self.units.items() if unit.answer is not None}

    @property
    def drawn(self) -> Mapping[str, Mapping[str, Any]]:
        """The answers as they are counted: each with its weight, in a weighted run."""
        if weights := self.weights:
            return {id: WeightedAnswer(answer, weights[id]) for id, answer in self.answers.items()}
        return self.answers

    @property
    def weight(self) -> str | None:
        """The column by which it is weighted."""
        return weight_of(self.opening)

    @property
    def to_buy(self) -> int:
        return self.opening.n if self.cell else self.opening.to_buy()

    @property
    def has_unit_files(self) -> bool:
        return self.opening.n * (self.cell.of if self.cell else 1) <= layout.MOST_UNITS_WITH_FILES

    @property
    def creating_verb(self) -> str:
        return "run" if self.refused_at == "run" or self.n > MAX_UNITS else "init"

    @property
    def true_status(self) -> str:
        if self.has_driver:
            return "running"
        return "interrupted" if self.was_left_open and self.status == "briefed" else self.status

    def groups(self, name: str, cuts: Sequence[float] = ()) -> counting.Groups:
        """The units in groups, by a name as `groupBy` takes it. `cuts` replace the definition's bands."""
        said: dict[str, tuple[counting.ByUnit, Mapping[str, Field]]] = {}
        if name.startswith("answer."):
            said["answer"] = self.answers, self.definition.answer.fields
        elif self.origin and name.startswith("earlier."):
            said["earlier"] = self.earlier, self.origin.fields
        elif name.startswith("item."):
            column, keyed = name.removeprefix("item."), self.keyed()
            values = {key: {column: self.item(key)[column]} for key in keyed}
            said["item"] = {id: values[key] for key, ids in keyed.items() for id in ids}, {}
        return counting.grouped(name, cuts or self.definition.tally.bands.get(name, ()), self.cards, said)

    def breakdowns(self) -> dict[str, counting.Groups]:
        return {name: self.groups(name) for name in self.definition.tally.group_by}

    def unit_ids(self) -> Collection[str]:
        return self.with_unasked().units.keys()

    def unit_states(self) -> Iterable[tuple[bool, UnitState]]:
        return ((unit.briefed, unit.state) for unit in self.units.values())

    def work(self) -> object:
        if self.cell:  # No command but its study's is the same as a cell's.
            return self.id
        inputs = {label: given.sha256 for label, given in self.inputs().items()}
        taken = (self.origin.head, self.origin.where) if self.origin else readings_of(self.opening)
        later = [one.where for one in self.series.later] if self.series else []
        rules = filter(None, [self.stopping, self.models, later])
        return inputs, self.opening.n, *taken, *rules, *self.opening.reusing.steps

    def inputs(self) -> dict[str, ev.Input]:
        return inputs_of(self.opening)

    def commands(self) -> tuple[str, ...]:
        return self.works.gates

    def kept_files(self, event: ev.Event) -> Iterable[str]:
        if isinstance(event, ev.BriefsWritten) and isinstance(self.opening, ev.RunImported):
            return [layout.brief_file(self.id, unit) for unit in event.briefs]  # Ours replace the tree's.
        return _files_of(self.id, event)

    def started(self, attempt: Attempt) -> None:
        unit = self.units[attempt.start.unit]
        require(unit.answer is None, "the unit has a valid answer already")
        if self.stopping and self.looks and self.turn(unit.id) >= self.stopping.looks[len(self.looks) - 1]:
            self._go_on(attempt.seq)
        self.bought += not (unit.first_start_seq or unit.voided)
        self.works.latest.pop(unit.id, None)
        unit.agents, unit.first_start_seq = unit.agents + 1, unit.first_start_seq or attempt.seq

    def finished(self, attempt: Attempt, entry: ev.Entry) -> None:
        unit, self.last_finish = self.units[attempt.start.unit], (attempt, entry)
        if attempt.finish:
            charge(unit, attempt.finish)
        if self.works.isolation:
            self.works.latest[unit.id] = Work(attempt, fate="open" if unit.answer is None else "dropped")
        if attempt.counts and unit.answer is None:
            self.chances_used[unit.id] = self.chances_used.get(unit.id, 0) + 1
            if self.chances_used[unit.id] >= CHANCES:
                self.out_of_chances.add(unit.id)

    def apply(self, entry: ev.Entry) -> None:
        match event := entry.event:
            case ev.AnswerFiled():
                take_answer(self.units[event.unit], event, self._filed(event, entry))
                self.works.answered(event)
                self.chances_used.pop(event.unit, None)
                self.out_of_chances.discard(event.unit)
                self._note_answer(event.via, entry, 1)
            case ev.AnswerRefused():
                take_refusal(self.units[event.unit], event)
                self._note_answer(event.via, entry, 0)
            case ev.AnswerVoided():
                if (answer := self.units[event.unit].answer) is not None:
                    self.voided.append((event.unit, answer))
                reopen(self.units[event.unit], entry.seq)
                self.works.voided(event.unit)
                self.voidings.append(Voiding(event.unit, event.reason, entry.actor.name, entry.time))
                self._note_answer(None, entry, -1)
            case ev.BriefsWritten():
                for id in event.briefs:
                    self.units[id].briefed = True
                for path in self.kept_files(event):
                    self.files.pop(path, None)
                self.status, self.updated_at = "briefed", entry.time
            case ev.Tallied():
                self.keep(_files_of(self.id, event))
                self.tally_paths.append(event.out)
                self.status, self.updated_at, self.tallied, self.changes_since_tally = "tallied", entry.time, entry, 0
            case ev.Calibrated():
                require(self.tallied and not self.changes_since_tally, "the run's answers were not tallied")
                self.calibrations.append(entry)
                self.disclosure = with_people(self.definition.disclosure)
            case ev.LookTaken():
                require(event.cards == self.next_look, "its stopping rule has no such look")
                self._go_on(entry.seq)
                self.looks.append({id: answer for id, answer in self.answers.items() if self.turn(id) < event.cards})
            case ev.AskingEnded():
                self._end(event, entry.seq)
            case ev.PlanExported():
                self.keep(_files_of(self.id, event))
                self.plan_paths += event.plans
            case ev.ApprovalRefused() if entry.seq == 2:
                self.refused_at = event.verb
            case ev.ScopeBreached():
                self.strays = list(dict.fromkeys([*self.strays, *event.paths]))
            case ev.Redacted():
                if event.unit and (card_source(self.opening) or event.unit in own_cards(self.opening)):
                    self.erased_cards.add(event.unit)
                if event.item is not None:
                    require(event.item in item_rows(self.opening), "it names an item that the run lacks")
                    self.erased_cards.update(self.with_unasked().keyed().get(event.item, ()))
                self.withdrawn |= self.erased_cards
                if event.unit and (self.series or self.has_heard):
                    self.withdrawn.update(self.units_named(event.unit))
                # An erased plan is gone, and we write our own in place of an imported tree's erased files.
                self.files = {path: name for path, name in self.files.items() if self.blob(name) != ERASED.encode()}
                self._cards, self._earlier, self._past, self._quotations = {}, {}, (), None
            case ev.PassEnded(cause="done" | "error"):
                self.chances_used.clear()
                self.out_of_chances.clear()
            case ev.WorkDropped():
                self._drop(event)
            case _ if self.kind == "fanout" and isinstance(event, ev.WorkEvent | ev.GateRan):
                self.works.apply(event)
            case _:
                self.refuse(event)

    def _go_on(self, seq: int) -> None:
        self.asked_after += [seq] * (len(self.looks) - len(self.asked_after))

    def _end(self, event: ev.AskingEnded, seq: int) -> None:
        """A unit whose answer was handed in ahead of its turn stays, so that no answer is lost."""
        require(self.stopping and self.looks and not self.ended, "it follows no look")
        cards = self.stopping.looks[len(self.looks) - 1] if self.stopping else 0
        spared = (unit for id, unit in self.units.items() if self.turn(id) >= cards)
        self.unasked = {unit.id: unit for unit in spared if not (unit.changed_seq or unit.setback)}
        self.units = {id: unit for id, unit in self.units.items() if id not in self.unasked}
        self.n, self.ended, self.ended_seq = len(self.units), event.why, seq
        spent, cost = self.spent, self.spent.cost_usd
        paid = min(spent.priced, sum(spent.replies.values())) or spent.priced
        spent.unasked, spent.unasked_usd = len(self.unasked), cost and cost / paid * len(self.unasked)

    def _drop(self, event: ev.WorkDropped) -> None:
        self.works.apply(event)
        if event.cause != "answer":
            self.units[event.unit].setback, self.units[event.unit].faults = event, ()
        if event.cause in ("conflict", "size"):  # A second chance would meet the same.
            self.chances_used[event.unit] = CHANCES
            self.out_of_chances.add(event.unit)

    def agent_behind(self, event: ev.AnswerFiled | ev.AnswerRefused, entry: ev.Entry) -> Attempt | None:
        """The agent that printed this reply, or that wrote this answer file while it worked."""
        if work := self.works.open(event.unit):  # Its gates come between its finish and its answer.
            return work.attempt if event.via == "agent" else None
        if self.last_finish is None:
            return None
        attempt, finish = self.last_finish
        if attempt.start.unit != event.unit:
            return None
        if event.via == "agent":  # The reply follows its agent's finish, with at most the agent's file between them.
            return attempt if entry.seq - finish.seq <= 2 else None
        # The file is read just before a start, and again in the commit that records the finish.
        same_commit = (entry.seq, entry.time) == (finish.seq + 1, finish.time)
        can_write = self.kind == "fanout" or attempt.start.agent == "command"
        return attempt if event.via == "file" and same_commit and can_write else None

    def _filed(self, event: ev.AnswerFiled, entry: ev.Entry) -> FiledAnswer:
        if isinstance(event, ev.AnswerReused):
            return self._reused(event, entry)
        attempt = self.agent_behind(event, entry)
        if entry.version == 1 and is_erased(self.blob(event.file)):  # The event keeps its free text, but no file may.
            texts = tuple(name for name, field in self.definition.answer.fields.items() if field.free_text)
            closed = {name: value for name, value in event.answer.items() if name not in texts}
            event = replace(event, answer=closed, texts=tuple(name for name in texts if name in event.answer))
        command = attempt.start.arguments if attempt and attempt.start.agent in TOLD_BY_ARGUMENTS else ()
        shared = self._commands.setdefault(command, command)
        return FiledAnswer(event, self.blob, entry.seq, source_of(event.via, attempt), shared)

    def _reused(self, event: ev.AnswerReused, entry: ev.Entry) -> FiledAnswer:
        bought, command = event.bought, self._commands.setdefault(event.bought.arguments, event.bought.arguments)
        self.spent.reuse(event)
        replier = bought.agent, bought.named, bought.model, command
        self.repliers[replier] = self.repliers.get(replier, 0) + 1
        self.units[event.unit].passed_over += event.passed_over
        self.after_voids += [event.unit] if event.after_void else []
        source = AnswerSource("agent", bought.agent, bought.model, reused=event.run)
        return FiledAnswer(event, self.blob, entry.seq, source, command)

    def _note_answer(self, via: ev.Via | None, entry: ev.Entry, gained: int) -> None:
        self.answered += gained
        if self.tallied:
            self.changes_since_tally += abs(gained)
        if via == "import":
            self.import_end_seq = entry.seq

    def keep(self, files: dict[str, Digest]) -> None:
        inside = all(layout.belongs_to(self.id, path) for path in files)
        require(inside, "it names a file outside the run's folders")
        self.files.update(files)
        for path, name in files.items():
            self.file_versions.setdefault(path, set()).add(name)


def rounds_behind(run: Run) -> list[str]:
    """The earlier runs on which the result of a debate or an interview rests, the first round first."""
    if not (isinstance(run, Swarm) and run.origin and (run.series or run.has_heard)):
        return []
    return [past.run for past in run.origin.rounds or ()]


def _files_of(run: str, event: ev.Event) -> dict[str, Digest]:
    if isinstance(event, ev.Tallied):
        return {event.out: event.markdown, layout.in_tree(run, "tally.json"): event.json}
    return event.plans | event.checks if isinstance(event, ev.PlanExported) else {}


def begin(event: ev.SwarmOpening, common: dict[str, Any]) -> Swarm:
    definition, names = event.definition, event.inputs.contexts
    units = {id: Unit(id) for id in event.units}
    well_named = all(map(re.compile(UNIT_ID.regex).fullmatch, units))
    require(len(units) == len(event.units) == event.n and well_named, "its cards are malformed")
    require(all(map(CONTEXT_NAME.fits, names)), "its contexts are malformed")
    if isinstance(event, ev.RunImported):
        common |= {key: getattr(event, key) for key in ("approval", "status", "created_at", "updated_at")}
        template, contexts = event.files["template.md"], {name: event.files[f"context/{name}.md"] for name in names}
    else:
        template, contexts = event.inputs.template.sha256, {name: given.sha256 for name, given in names.items()}
    if items := event.items:
        sizes = items.units_per_juror()
        crossed = event.origin or sum(sizes) * len(items.jurors) == event.n
        require(len(items.keys) == len(items.rows) == len(sizes) and crossed, "its items are malformed")
    if series := event.series:
        placed = series.number + len(series.later) == series.of and (event.origin or series.number == 1)
        require(placed and not event.cell, "its place among its rounds is malformed")
        if series.number > 1:
            require(series.approved or event.to_buy() <= event.settings.budget, "its rounds were not approved")
            common |= {"approval": "user" if series.approved else "not-needed", "status": "ready"}
    if cell := event.cell:
        planned = re.fullmatch(ev.RUN_ID, cell.study) and event.run == layout.cell_id(cell.study, cell.number)
        within_budget = event.to_buy(cell.of) <= event.settings.budget
        require(planned and 1 <= cell.number <= cell.of, "its place in its study is malformed")
        require(cell.approved or within_budget, "its study was not approved")
        common |= {"approval": "user" if cell.approved else "not-needed", "status": "ready"}
    run = Swarm(
        kind=definition.kind,
        title=definition.title,
        disclosure=definition.disclosure,
        seed=event.seed,
        definition=definition,
        template=template,
        contexts=contexts,
        units=units,
        works=FanoutWork(event.isolation),
        **common,
    )
    if isinstance(event, ev.RunImported):
        run.import_end_seq = 1
        run.keep({layout.in_tree(run.id, name): content for name, content in event.files.items()})
        for unit in units.values():
            unit.briefed = f"briefs/{unit.id}.md" in event.files
    return run
