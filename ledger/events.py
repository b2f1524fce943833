"""Every event: reading this file tells what can happen to a run.

These are today's shapes. A released shape never changes: it gets a higher VERSION here, and `upcast` lifts the old one.
Large or raw content is a blob, named by its digest; `blobs()` lists those that an event needs.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from ledger.blobs import Digest
from ledger.contracts.questions.answer import Answer, Contract, Finding
from ledger.contracts.questions.fields import TYPES, Field
from ledger.contracts.recorded import (
    OF_DEFINITION,
    QUESTION_FEATURES,
    SOURCES,
    Card,
    Definition,
    Issue,
    Measures,
    Settings,
    Step,
)
from ledger.contracts.shape import Source
from ledger.methods.changes import Change, ChangedFile
from ledger.methods.stopping import Why
from ledger.text.encoding import digest
from ledger.usage import CostEstimate, Usage

RUN_ID = r"[a-z0-9][a-z0-9-]{0,63}-[0-9]{8}-[a-z0-9]{4}"
BATCH_ID = r"\A[A-Za-z0-9][\w.:-]{0,199}\Z"
"""What a provider may call a batch or a file. It becomes part of a path."""

STUDY = "study"
IMAGE = "context:image"
PEOPLE = "table:people"
ITEMS = "table:items"
ITEM_WEIGHTS = "table:item-weights"
UNTIL_CLEAR = "until-clear"
PAIRS = "table:pairs"
ROUNDS = "rounds"
JUROR_MODELS = "jurors:models"
TABLE_METHOD_2 = "table:method-2"
FEATURES = frozenset(
    {STUDY, UNTIL_CLEAR, IMAGE, PEOPLE, ITEMS, ITEM_WEIGHTS, PAIRS, JUROR_MODELS, TABLE_METHOD_2, *QUESTION_FEATURES}
) | frozenset({ROUNDS, *(f"kind:{kind}" for kind in SOURCES), *(f"answer:{name}" for name in TYPES)})
"""What a run's first event may require of its reader."""

Cards = tuple[Digest | tuple[Card, ...], ...]
"""In groups, each a blob that holds a JSON list. An event of version 1 holds its one group itself."""
Via = Literal["file", "save", "agent", "import"]
Failure = Literal[
    "rate-limit",
    "outage",
    "missing",
    "auth",
    "model",
    "error",
    "timeout",
    "empty",
    "cut-off",
    "refused",
    "interrupted",
    "lost",
]
"""How an agent gave no whole reply. `core/failures.py` says what each means for the run."""
Handover = Literal["pull-request", "tracker", "on-approved"]
"""`tracker` is the command of --on-blocked."""
Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[int, Meta(ge=0, le=10**9)]


def features_of(definition: Definition) -> tuple[str, ...]:
    types = sorted({field.type for field in definition.answer.fields.values()})
    used = (name for name, is_used in OF_DEFINITION.items() if is_used(definition))
    return f"kind:{definition.kind}", *(f"answer:{name}" for name in types), *used


class Actor(Struct, frozen=True):
    """Who gave the command. The name is asserted, not authenticated."""

    name: str
    source: Literal["flag", "env", "login"]
    terminal: bool
    assistant: str | None


class Input(Struct, frozen=True):
    path: str
    sha256: Digest

    @classmethod
    def of(cls, source: Source) -> "Input":
        return cls(source.path, digest(source.data))


class Inputs(Struct, frozen=True):
    definition: Input
    template: Input
    profile: Input | None
    units: Input | None
    contexts: dict[str, Input]

    def labelled(self) -> dict[str, Input]:
        named = {"definition": self.definition, "template": self.template, "profile": self.profile, "units": self.units}
        contexts = {f"context {name}": given for name, given in self.contexts.items()}
        return {label: given for label, given in named.items() if given} | contexts


class Factor(Struct, frozen=True):
    """One thing that a study varies."""

    name: str
    values: tuple[str, ...]
    """As typed."""
    files: tuple[Input, ...] = ()
    """Of a context: one for each value."""


class Cell(Struct, frozen=True):
    """A run's place in its study."""

    study: str
    number: int
    of: int
    values: dict[str, str]
    """By factor."""
    repeat: int
    approved: bool
    """A person approved the study. Who and when are on the study's record."""


class Try(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Another run of the same question, and what it gave on the field that its result leads with."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    seed: int | None
    n: Count
    answered: Amount
    of: Amount
    """The answers that `yes` or `mean` is of."""
    yes: Amount | None = None
    mean: float | None = None
    weighted: float | None = None
    """That rate or mean, in a run with weights."""
    study: str | None = None
    population: str | None = None
    """A digest of whom it asked. None where that is not on record."""
    measure: str | None = None
    """The name of that field, likewise."""
    reworded: bool = False
    """A few words of its question differ."""
    leader: tuple[str, float, Amount] | None = None
    """Of a jury over pairs: the system with the highest share of wins, that share, and its number of items."""


class Mark(Struct, frozen=True):
    """Where another run's log stood."""

    run: str
    seq: Count
    head: str
    valid: int


class KeptRound(Struct, frozen=True):
    """A run that a follow-up comes from, directly or through others, with what all its units said."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    head: str
    contract: Contract
    """The fields that are kept: the closed ones, and the free texts that the brief quotes."""
    measures: Measures
    heard: bool
    """Its briefs showed its units what others had said."""
    answers: tuple[Digest, ...]
    """In groups, each a JSON list. For a unit: what is counted of its card, its closed answers, its texts' names."""
    texts: dict[str, Digest]
    """By unit."""
    where: tuple[str, ...] | UnsetType = UNSET
    """What chose its units from the round before it."""


class LaterRound(Struct, frozen=True):
    inputs: Inputs
    where: tuple[str, ...]


class Series(Struct, frozen=True):
    """A run's place among the rounds that one run file lists, and the frozen inputs of those to come."""

    number: Count
    of: Count
    approved: bool
    """Of a later round: a person approved them all. Who and when are on the first round's record."""
    later: tuple[LaterRound, ...]

    def inputs(self) -> dict[str, Input]:
        numbered = enumerate(self.later, self.number + 1)
        return {f"round {at} {label}": given for at, one in numbered for label, given in one.inputs.labelled().items()}


class Origin(Struct, frozen=True):
    """The run that a follow-up takes its units from, and what they said there."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    head: str
    where: tuple[str, ...]
    among: Count
    """The units that had answered there."""
    listed: bool
    """The cards are rows of a user's file, so each can be erased."""
    fields: dict[str, Field]
    """Those that are kept: the closed ones, and the free texts that the brief quotes."""
    answers: tuple[Digest, ...]
    """The closed answers in the units' order, in groups, each a blob that holds a JSON list."""
    texts: dict[str, Digest]
    """By unit."""
    rounds: tuple[KeptRound, ...] | UnsetType = UNSET
    """All the earlier rounds, from the first to that run."""
    others: tuple[str, ...] | UnsetType = UNSET
    """The units that answered in one of them and are not asked, where their words may be here."""


class People(Struct, frozen=True, omit_defaults=True):
    """The table whose rows a panel's cards are. The ledger has those cards, and not the file."""

    file: Input
    encoding: str | None
    among: Count
    """The rows that it has."""
    columns: tuple[str, ...]
    """Those that the run uses, apart from `id`."""
    weight: str | None
    method: int = 1
    """The number of the method that read it."""
    key: str | None = None
    """The heading of its ids, unless that is `id`."""
    headings: tuple[tuple[str, str], ...] = ()
    """Each name for which the user chose a column, with its heading."""


class Items(Struct, frozen=True, omit_defaults=True):
    """What a jury judges. Each of its units is one juror on one item."""

    file: Input
    """A table; or a pattern, with the digest of its files' paths and digests. The ledger has `rows` in its place."""
    encoding: str | None
    among: Count
    """With those that were left out as empty."""
    columns: tuple[str, ...]
    keys: tuple[str, ...]
    jurors: tuple[str, ...]
    rows: tuple[Digest, ...]
    """For each key a blob, as for a listed card."""
    method: int = 1
    """The number of the method that read it."""
    key: str | None = None
    """The heading of its ids, unless that is `id`."""
    headings: tuple[tuple[str, str], ...] = ()
    """Each name for which the user chose a column, with its heading."""
    weight: str | None = None
    """The column by which the items are weighted."""
    systems: tuple[str, ...] = ()
    """The columns that `--pair` named. Each unit is then one juror on two of an item's texts, in one order."""
    outputs: tuple[int, ...] = ()
    """For each key, which of the systems have a text: a bit for each, the lowest for the first."""

    def units_per_juror(self) -> list[int]:
        """For each key. An item's units stand together, juror by juror."""
        return [bits.bit_count() * (bits.bit_count() - 1) for bits in self.outputs] or [1] * len(self.keys)


class Look(Struct, frozen=True):
    """A smaller run whose result was known when this one was made of it."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    n: Count
    """The cards or items that it asked."""
    gave: dict[str, Try]
    """By the label of each cell. That of a single run is empty."""


class EarlierVoids(Struct, frozen=True):
    """The answers that a run had voided, where this one takes others of its answers."""

    cell: Amount
    """The cell that takes them, or 0 in a single run."""
    voided: Try
    first: Try
    """What that run gave with the first answer of each unit."""


class Reuse(Struct, frozen=True, omit_defaults=True):
    """What a new run has of the project's earlier ones."""

    on: bool
    """It takes their answers."""
    found: Amount = 0
    """How many answers it need not buy, in all its cells. They are counted only for a run that is over its budget."""
    steps: tuple[Count, ...] = ()
    """The sizes of the panels from which it grew or shrank, in turn."""
    extends: tuple[Look, ...] = ()
    voids: tuple[EarlierVoids, ...] = ()
    spared: Amount = 0
    """Of `found`, those that its stopping rule will not ask for, as the earlier answers already show."""


class Stopping(Struct, frozen=True):
    """The rule by which a run or a study may end before it has asked all its cards."""

    method: int
    measure: str
    looks: tuple[Count, ...]
    """The numbers of cards or items at which it looks. The last is the ceiling."""
    margin: Annotated[float, Meta(gt=0)] | None
    """Of a single run: how far its interval may reach either way. For a rate, 0.05 is five points."""


class Isolation(Struct, frozen=True):
    """Each unit of a fanout works in its own copy of the project."""

    gates: tuple[str, ...] = ()


class FileVersion(Struct, frozen=True, omit_defaults=True):
    content: Digest
    """Of a link, where it leads."""
    mode: Annotated[int, Meta(ge=0, le=0o777)]
    link: bool = False


class FileChange(Struct, frozen=True):
    """None is no file."""

    before: FileVersion | None
    after: FileVersion | None


class Fact(Struct, frozen=True, kw_only=True, tag=True, rename="camel", forbid_unknown_fields=True):
    VERSION: ClassVar[int] = 1

    def blobs(self) -> tuple[Digest | None, ...]:
        return ()


class Quoting(Fact, frozen=True, kw_only=True):
    """An event that may quote a person or an agent. Its QUOTES fields are stored in a salted blob, and not hashed."""

    VERSION: ClassVar[int] = 2
    QUOTES: ClassVar[tuple[str, ...]]

    quotes: Digest | None = None
    """That blob, in the stored row. Decoding puts the fields back, and sets this to None."""


# The first event of a run


class Opening(Fact, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 3

    requires: tuple[str, ...] = ()
    """The FEATURES without which a reader would misread the run."""
    run: str
    n: Count
    """The sub-agents that the run needs, if it reuses no answer."""
    settings: Settings
    product: str
    """The version of swarm-ledger."""

    @property
    def reusing(self) -> Reuse:
        return Reuse(on=False)

    def to_buy(self, cells: int = 1) -> int:
        """What the budget limits: its sub-agents, or those of so many `cells` like it, less the answers it reuses."""
        return self.n * cells - (self.reusing.found if self.reusing.on else 0)


class JurorModel(Struct, frozen=True, omit_defaults=True):
    """Who answers for one juror. What it leaves open is taken from the command that drives the run."""

    model: str | None = None
    agent: str | None = None
    price: tuple[float, ...] | None = None


class RunCreated(Opening, frozen=True, kw_only=True):
    inputs: Inputs
    definition: Definition
    seed: int | None
    method: int
    """Of dealing."""
    units: tuple[str, ...]
    cards: Cards
    cell: Cell | None = None
    origin: Origin | None = None
    isolation: Isolation | None = None
    people: People | None = None
    items: Items | None = None
    stopping: Stopping | UnsetType = UNSET
    models: dict[str, JurorModel] | UnsetType = UNSET
    """By juror, for all of them, where any has a model of its own."""
    headings: dict[str, str] | UnsetType = UNSET
    """What `--id` and `--column` named, by field or `id`. A later `calibrate` looks for them in its table."""
    tries: tuple[Try, ...] = ()
    """The project's earlier runs of the same question, oldest first."""
    more_tries: Amount = 0
    """Still earlier ones, which are only counted."""
    reuse: Reuse | UnsetType = UNSET
    series: Series | UnsetType = UNSET

    def to_buy(self, cells: int = 1) -> int:
        """Each later round may ask all its units again."""
        return Opening.to_buy(self, cells + (len(self.series.later) if self.series else 0))

    @property
    def reusing(self) -> Reuse:
        return self.reuse or Reuse(on=False)

    def blobs(self) -> tuple[Digest | None, ...]:
        inputs = (given.sha256 for given in self.inputs.labelled().values())
        earlier = (*self.origin.answers, *self.origin.texts.values()) if self.origin else ()
        rounds = self.origin.rounds or () if self.origin else ()
        earlier += tuple(name for one in rounds for name in (*one.answers, *one.texts.values()))
        items = self.items.rows if self.items else ()
        later = (given.sha256 for given in (self.series.inputs().values() if self.series else ()))
        return *inputs, *(group for group in self.cards if isinstance(group, str)), *earlier, *items, *later


class RunImported(Opening, frozen=True, kw_only=True):
    """A tree written by `bmad-plus swarm`. The row's actor and time are the importer's; the rest is run.json's word."""

    cell: ClassVar[None] = None
    origin: ClassVar[None] = None
    people: ClassVar[None] = None
    items: ClassVar[None] = None
    stopping: ClassVar[None] = None
    models: ClassVar[None] = None
    series: ClassVar[None] = None
    isolation: ClassVar[None] = None
    """A tree has none of what these fields of RunCreated say."""

    inputs: Inputs
    """As run.json names them. The tree does not hold the original bytes, so these digests name no blob."""
    definition: Definition
    seed: int | None
    units: tuple[str, ...]
    cards: Cards
    approval: Literal["not-needed", "pending", "user"]
    status: Literal["needs-approval", "ready", "briefed", "tallied"]
    created_at: str
    updated_at: str
    files: dict[str, Digest]
    """What the tree held, but for the answers, by path within it."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return *self.files.values(), *(group for group in self.cards if isinstance(group, str))


class ChainCreated(Opening, frozen=True, kw_only=True):
    QUOTES: ClassVar[tuple[str, ...]] = ("task",)

    quotes: Digest | None = None
    """As in Quoting, which a struct cannot extend besides Opening."""
    name: str
    task: str
    file: Input
    steps: tuple[Step, ...]

    def blobs(self) -> tuple[Digest | None, ...]:
        return (self.file.sha256,)


class Existing(Struct, frozen=True):
    """Work that a review judges as it is."""

    name: str
    commit: str


class ReviewCreated(Opening, frozen=True, kw_only=True):
    issues: tuple[Issue, ...]
    files: tuple[Input, ...]
    """The issues' files, in the same order."""
    base: str
    base_commit: str
    gates: tuple[str, ...]
    rounds: Count
    max_diff: Count
    templates: dict[str, Input]
    """The brief of each role."""
    patterns: Input | None
    method: int = 1
    """Of parsing the issues."""
    setup: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()
    """Paths in the project. Their content is never on record."""
    protect: tuple[str, ...] = ()
    prefix: str = ""
    """The project's folder within its repository, with a final `/`."""
    reviewers: Count = 1
    existing: Existing | None = None
    depends: dict[str, tuple[str, ...]] = {}
    tries_base: bool = False

    @property
    def checks(self) -> tuple[str, ...]:
        """What runs on each commit. A set-up that the commit breaks is a gate that fails."""
        return (*self.setup, *self.gates) if self.gates else ()

    def blobs(self) -> tuple[Digest | None, ...]:
        return tuple(given.sha256 for given in (*self.files, *self.templates.values(), self.patterns) if given)


class StudyCreated(Opening, frozen=True, kw_only=True):
    """Its `n` is that of all its cells."""

    base: RunCreated
    """The first cell, but for its id. Every other follows from this and the factors."""
    factors: tuple[Factor, ...]
    repeats: Count
    tries: tuple[Try, ...] = ()
    more_tries: Amount = 0
    """As in RunCreated, of the question of any cell."""

    @property
    def reusing(self) -> Reuse:
        return self.base.reusing

    def blobs(self) -> tuple[Digest | None, ...]:
        return *self.base.blobs(), *(given.sha256 for factor in self.factors for given in factor.files)


# Any run


class ApprovalRefused(Fact, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 2

    verb: str
    n: int
    budget: int
    estimate: CostEstimate | None = None
    """With the agent that was named. It is the asker's word, which replay cannot check: price lists change."""


class ApprovalGranted(Fact, frozen=True, kw_only=True):
    """Who and when are the row's actor and time."""

    how: Literal["flag", "prompt", "yes"]
    """`--approved`, an answer at the terminal, or `approve --yes`."""
    n: int
    budget: int
    follows: str | None
    """The refused run with the same inputs, n and seed."""


class DecisionSigned(Fact, frozen=True, kw_only=True):
    """A person's signature of the event just before it, and through that event's hash of all the log so far."""

    key: str
    """Its fingerprint, as `ssh-keygen -l` gives it."""
    signature: str


class Redacted(Fact, frozen=True, kw_only=True):
    """A person erased blobs: those of a unit, a context or an item. The events that name them stay as they are."""

    unit: str | None
    context: str | None
    item: str | None = None
    reason: str
    units: tuple[str, ...] = ()
    """All whose texts were erased: `unit`, and those that repeated what was erased."""
    erased: tuple[Digest, ...] = ()
    human: int | None = None
    """Where it erased a file or rows of real people's answers: how many rows. It never names their rater."""


class LedgerImported(Fact, frozen=True, kw_only=True):
    """The events before this one came from elsewhere, and were verified."""

    head: str


# Panels, juries and fanouts


class BriefsWritten(Fact, frozen=True, kw_only=True):
    wave: Count
    briefs: dict[str, Digest]
    """By unit, taken with `{{answer.path}}` unfilled so that a moved project still replays. They name no blob."""


class AnswerFiled(Fact, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 2

    unit: str
    via: Via
    method: int
    """Of finding and validating an answer."""
    answer: Answer
    """Without its free text, which is in `file`."""
    texts: tuple[str, ...] = ()
    """The fields that `answer` leaves out."""
    raw: Digest
    file: Digest
    """The answer file: the raw bytes where it came as one."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.raw, self.file


class Purchase(Struct, frozen=True, rename="camel", gc=False):
    """Where an answer was paid for, and how it was asked. It stays the same however often the answer is reused."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    seq: Count
    """Of its AnswerFiled there."""
    agent: str
    asked: str | None
    """The model that was asked for."""
    arguments: tuple[str, ...]
    """Of a command or an endpoint."""
    model: str | None
    named: Literal["declared", "uncontradicted", "stated"]
    """The model on record, and who named it."""
    schema: bool
    cost_usd: Annotated[float, Meta(ge=0)] | None
    files: tuple[str, ...] | UnsetType = UNSET
    """As in AgentFinished."""


class AnswerReused(AnswerFiled, frozen=True, kw_only=True):
    """The answer that the unit of this id gave to the same request in another run. `raw` is its reply."""

    run: Annotated[str, Meta(pattern=rf"\A{RUN_ID}\Z")]
    head: str
    bought: Purchase
    passed_over: tuple[Digest, ...] = ()
    """What the unit had said there before, that did not count."""
    after_void: bool = False
    """It took the place of a voided answer there."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.raw, self.file, *self.passed_over


class AnswerRefused(Quoting, frozen=True, kw_only=True):
    QUOTES = ("problems",)

    unit: str
    via: Via
    method: int
    cause: Literal["invalid", "answered", "edit", "reformat"]
    """It breaks the contract; or the unit has its answer, and this is another reply, an edit, or the same retyped."""
    problems: tuple[str, ...]
    raw: Digest | None
    """None for what is never read: a link, a pipe, a folder, an oversized file."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return (self.raw,)


class AnswerVoided(Fact, frozen=True, kw_only=True):
    unit: str
    reason: str


class LookTaken(Fact, frozen=True, kw_only=True):
    """The stopping rule judges the first so many cards by the answers that they have now."""

    cards: Count


class AskingEnded(Fact, frozen=True, kw_only=True):
    """At the last look. From here on, the cards that it had not reached are no part of the run."""

    why: Why


class Tallied(Fact, frozen=True, kw_only=True):
    method: int
    layout: int
    """Of the Markdown."""
    valid: int
    total: int
    json: Digest
    markdown: Digest
    out: str
    """The Markdown's path in the project."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.json, self.markdown


class Calibrated(Fact, frozen=True, kw_only=True):
    """Real people's answers to some of the same units or items. In results they replace any earlier ones."""

    path: str
    file: Digest
    encoding: str | None
    method: int
    """Of reading that file."""
    ratings: tuple[Digest, ...]
    """A blob for each row that has an answer, so that each person can be erased alone."""
    epsilon: float
    precision: dict[str, float]

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.file, *sorted(self.ratings)  # In the order of the store's index, they go in twice as fast.


class Benchmarked(Calibrated, frozen=True, kw_only=True):
    """The answers of real people who match no unit. They stand beside the model's, and correct nothing."""


class PlanExported(Fact, frozen=True, kw_only=True):
    tasks: int
    plans: dict[str, Digest]
    checks: dict[str, Digest]
    """Both by path in the project."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return *self.plans.values(), *self.checks.values()


class ScopeBreached(Fact, frozen=True, kw_only=True):
    """Files outside every scope changed while a fanout's agents worked."""

    paths: tuple[str, ...]


class ScopesUntouched(Fact, frozen=True, kw_only=True):
    """These units worked in the project and answered, and no file in their scopes changed."""

    units: tuple[str, ...]


class IsolationSet(Fact, frozen=True, kw_only=True):
    """From here on, in place of what the run began with."""

    isolation: Isolation | None


class WorkCollected(Quoting, frozen=True, kw_only=True):
    """What an agent left in its copy of the project. Its files come back when its answer is filed."""

    VERSION: ClassVar[int] = 1
    QUOTES = ("paths", "strays")

    unit: str
    start: int
    """The seq of its AgentStarted."""
    paths: tuple[str, ...]
    """What changed in its scope."""
    files: tuple[FileChange, ...]
    """In the same order."""
    too_large: bool
    """So none of them is kept."""
    strays: tuple[str, ...]
    """What changed outside its scope, up to the first hundred."""
    answer: Digest | None
    """Its answer file."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.answer, *(one.content for file in self.files for one in (file.before, file.after) if one)


class WorkDropped(Quoting, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 1
    QUOTES = ("reason",)

    unit: str
    cause: Literal["answer", "gate", "conflict", "size"]
    reason: str


class WorkUndone(Fact, frozen=True, kw_only=True):
    """The files that the unit brought back are as they were before. Its answer is voided next."""

    unit: str


# Studies


class CellsCreated(Fact, frozen=True, kw_only=True):
    """Before any agent starts, so that no cell can be dropped or begun again unseen."""

    cells: tuple[Mark, ...]


class StudyTallied(Fact, frozen=True, kw_only=True):
    cells: tuple[Mark, ...]
    """Each at its own tally."""
    valid: int
    total: int


class PeopleDealt(Fact, frozen=True, kw_only=True):
    """Which variant each real person is to see. It is on record before they answer."""

    method: int
    variants: dict[str, Amount]
    """By unit or item, in the order of the draw: a place among the variants that people can tell apart."""


# Agents that we start


class AgentStarted(Fact, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 3

    unit: str
    """A unit, a chain's step or a review's issue."""
    agent: str
    model: str | None
    arguments: tuple[str, ...]
    role: str | None = None
    round: int | None = None
    prompt: Digest | None = None
    """Of a step or a role. A unit's prompt is its brief, which BriefsWritten has, and then `note`."""
    note: Digest | None = None
    method: int = 1
    """Of asking: what a second chance is told, and which work counts though its agent failed."""
    reply_limit: int | None = None
    """The most tokens that a server was asked for, where --max-cost set that in place of the user."""
    most_usd: float | None = None
    """The most that the request can cost, under --max-cost. The cap counts this unless the real cost is known."""
    batch: str | UnsetType = UNSET
    """Our name for the batch that holds the request."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return self.prompt, self.note


class AgentFinished(Quoting, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 3
    QUOTES = ("message",)

    unit: str
    start: int
    """The seq of its AgentStarted."""
    agent: str
    model: str | None
    exit_code: int | None
    elapsed_ms: int
    tokens: int | None
    cost_usd: float | None
    """None is unknown, not zero."""
    failure: Failure | None
    message: str
    text: Digest
    """The reply, out of the program's envelope."""
    raw: Digest | None
    """All that the program printed. A chain records the envelope only."""
    schema: bool = False
    """The reply was held to a schema, in which an optional field that is left out is null."""
    usage: Usage | None = None
    """What `tokens` is made of, where the agent says."""
    stated: bool | None = None
    """The server or the program named `model` itself. If not, it is only what was asked for. None is not on record."""
    saved_usd: float | UnsetType | None = UNSET
    """Of a request in a batch: how much more it would have cost by itself. None is unknown."""
    calls: Digest | UnsetType = UNSET
    """Its tool calls, one to a line, if it made any."""
    files: tuple[str, ...] | UnsetType = UNSET
    """Of a command: a short digest of each file that it names and did not change, such as its script."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return (self.text, self.raw, self.calls) if self.calls else (self.text, self.raw)


class BatchPlanned(Fact, frozen=True, kw_only=True):
    """On record before anything is sent. The starts of its agents follow, in a study's cells too."""

    name: Annotated[str, Meta(pattern=r"\Aswarm-[0-9a-f]{20}\Z")]
    agent: str
    model: str
    address: str
    requests: Count
    schema: bool
    """Its replies are held to a schema."""
    after: str | None
    since: float
    """The provider's newest batch until now, and its time by the provider's clock. This one cannot be older."""
    price: tuple[Annotated[float, Meta(ge=0)], Annotated[float, Meta(ge=0)]] | None = None
    """The --price that it was sent with."""


class BatchSent(Fact, frozen=True, kw_only=True):
    name: str
    id: Annotated[str, Meta(pattern=BATCH_ID)]
    """The provider's."""


class BatchClosed(Fact, frozen=True, kw_only=True):
    """Its agents have finished, and the provider holds none of its files."""

    name: str
    outcome: Literal["collected", "unsent", "lost"]


class PassEnded(Quoting, frozen=True, kw_only=True):
    """One `swarm run`, `chain` or `review` came to its end, or stopped early."""

    QUOTES = ("message",)

    cause: Literal["done", "interrupted", "max-cost", "error"]
    message: str


# Chains and reviews


class GateRan(Fact, frozen=True, kw_only=True):
    unit: str
    command: str
    exit_code: int | None
    """None when it timed out."""
    elapsed_ms: int
    output: Digest

    def blobs(self) -> tuple[Digest | None, ...]:
        return (self.output,)


class Reopened(Fact, frozen=True, kw_only=True):
    """A step or an issue that failed for want of an agent's work gets another agent."""

    unit: str


class Retried(Quoting, frozen=True, kw_only=True):
    """A person gave an issue another round, or had a chain run again from a step."""

    VERSION: ClassVar[int] = 1
    QUOTES = ("feedback",)

    unit: str
    feedback: str
    commit: str | None = None
    """Where they had moved the issue's branch."""
    gate: str | None = None
    """The step's gate from now on, where they gave another."""
    n: Count
    """The most sub-agents that the run needs in all, with this retry."""
    approved: bool
    """They approved that many, whatever the budget."""


class CommandsAccepted(Fact, frozen=True, kw_only=True):
    """A person agreed to the gates of a ledger that came from elsewhere. It holds for one pass, on their machine."""

    commands: tuple[str, ...]


class WitnessMissed(Fact, frozen=True, kw_only=True):
    """The team's policy wanted the run noted at a remote before its agents started, and that failed."""

    remote: str


class StepApproved(Fact, frozen=True, kw_only=True):
    """A person let a chain go on past a step that pauses. Who and when are the row's actor and time."""

    unit: str
    start: int
    """The seq of the AgentStarted whose output they approved."""
    how: Literal["prompt", "yes"]


class ChainEnded(Quoting, frozen=True, kw_only=True):
    QUOTES = ("reason",)

    outcome: Literal["passed", "failed"]
    reason: str


class BaseTried(Fact, frozen=True, kw_only=True):
    """Before any agent of a review: the set-up worked on the base, and each gate's program was there."""

    gates: tuple[GateRan, ...]
    """Their unit is empty."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return tuple(gate.output for gate in self.gates)


class StartChosen(Fact, frozen=True, kw_only=True):
    """For an issue that depends on others."""

    unit: str
    after: dict[str, str]
    """Those issues, each with its accepted commit."""
    commit: str
    """It holds all of those."""


class BranchCreated(Fact, frozen=True, kw_only=True):
    """Recorded just before git is asked, so that a resumed run knows the branch as its own."""

    unit: str
    branch: str


class Restacked(Fact, frozen=True, kw_only=True):
    """An issue was put onto the new commits of those that it depends on, and is to be judged again."""

    unit: str
    after: dict[str, str]
    start: str
    """It holds all of those."""
    commit: str | None
    """Where its branch is now, if it has one."""
    conflicts: tuple[str, ...]
    """The files that hold conflict markers, for a patcher to resolve."""


class BranchMoved(Fact, frozen=True, kw_only=True):
    """Where a coder or a patcher left the branch, whether it finished or was cut short."""

    unit: str
    commit: str
    leftovers: bool
    """It left changes uncommitted, and we committed them as they were."""


class CommitRefused(Quoting, frozen=True, kw_only=True):
    """We could not commit what a coder or a patcher had left uncommitted."""

    VERSION: ClassVar[int] = 1
    QUOTES = ("message",)

    unit: str
    hook: str | None
    """None where git itself refused."""
    message: str


class WorkCommitted(Fact, frozen=True, kw_only=True):
    """The commit that the gates and the reviewer get."""

    VERSION: ClassVar[int] = 3

    unit: str
    commit: str
    size: int
    diff: Digest | None
    """None when it is larger than the run allows."""
    files: tuple[ChangedFile, ...] = ()
    """Those of the diff, which outlive its erasure."""
    exposing: tuple[str, ...] = ()
    """The files that hold a value which was kept out of the diff. `COMMIT:PATH` is one to which that commit added a
    secret, and `COMMIT:` is its message."""
    gate_files: tuple[str, ...] = ()
    """The files whose change steers a gate, as git showed: its scripts and its settings."""
    guarded: tuple[str, ...] = ()
    """What it does to tests or gates that the issue did not ask for, and that only a person may accept."""
    change: Change | None = None
    """What identifies it after a rebase."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return (self.diff,)


class WorkSetAside(Fact, frozen=True, kw_only=True):
    """Changes that do not belong on the branch, such as a reviewer's, kept under a git ref."""

    unit: str
    ref: str
    paths: tuple[str, ...]


class VerdictFiled(Quoting, frozen=True, kw_only=True):
    QUOTES = ("summary", "findings")

    unit: str
    method: int = 1
    """Of finding the verdict in the reply."""
    commit: str
    verdict: Literal["approved", "blocked"]
    summary: str
    findings: tuple[Finding, ...]


class VerdictRefused(Quoting, frozen=True, kw_only=True):
    QUOTES = ("problems",)

    unit: str
    method: int = 1
    commit: str
    problems: tuple[str, ...]
    blocks: bool
    """It is malformed, but plainly says blocked."""


class IssueClosed(Quoting, frozen=True, kw_only=True):
    QUOTES = ("reason",)

    unit: str
    outcome: Literal["approved", "blocked", "failed"]
    reason: str


class BlockOverridden(Fact, frozen=True, kw_only=True):
    unit: str
    commit: str
    reason: str


class HandedOn(Fact, frozen=True, kw_only=True):
    VERSION: ClassVar[int] = 2

    unit: str
    to: Handover
    done: bool
    message: str
    """The pull request's address, or what the command printed."""


class ConflictsChecked(Fact, frozen=True, kw_only=True):
    units: tuple[str, ...]
    conflicts: tuple[tuple[str, str, tuple[str, ...]], ...]
    """Two approved issues, and the files in which their branches would conflict."""


class TriedTogether(Fact, frozen=True, kw_only=True):
    """The accepted issues were merged onto the base, on no branch, and the gates ran on that."""

    commits: dict[str, str]
    base: str
    """The commit that the base was at by then."""
    commit: str | None
    """None if they conflict."""
    conflicts: tuple[str, ...]
    gates: tuple[GateRan, ...]
    """Their unit is empty. There are none if the commit is an issue's own, on which they had run."""

    def blobs(self) -> tuple[Digest | None, ...]:
        return tuple(gate.output for gate in self.gates)


FirstEvent = RunCreated | RunImported | ChainCreated | ReviewCreated | StudyCreated
SwarmOpening = RunCreated | RunImported
NamesTries = RunCreated | StudyCreated
SwarmEvent = (
    AnswerFiled | AnswerRefused | AnswerVoided | BriefsWritten | Tallied | Calibrated | PlanExported | ScopeBreached
)
BatchEvent = BatchPlanned | BatchSent | BatchClosed
LookEvent = LookTaken | AskingEnded
WorkEvent = IsolationSet | WorkCollected | WorkDropped | WorkUndone | ScopesUntouched
IssueEvent = (
    StartChosen
    | Restacked
    | BranchCreated
    | BranchMoved
    | CommitRefused
    | WorkCommitted
    | WorkSetAside
    | VerdictFiled
    | VerdictRefused
    | IssueClosed
    | BlockOverridden
    | HandedOn
)
CommonEvent = (
    ApprovalRefused
    | ApprovalGranted
    | DecisionSigned
    | Redacted
    | LedgerImported
    | CommandsAccepted
    | PassEnded
    | WitnessMissed
)
Event = (
    FirstEvent
    | CommonEvent
    | AgentStarted
    | AgentFinished
    | BatchEvent
    | SwarmEvent
    | WorkEvent
    | IssueEvent
    | GateRan
    | Reopened
    | Retried
    | StepApproved
    | ChainEnded
    | BaseTried
    | ConflictsChecked
    | TriedTogether
    | LookEvent
    | CellsCreated
    | StudyTallied
    | PeopleDealt
    | Benchmarked
    | AnswerReused
)


class Entry(Struct, frozen=True, gc=False):
    """An event in its place in the log."""

    seq: int
    time: str
    actor: Actor
    event: Event
    hash: str
    version: int = 0
    """Of the stored shape."""
    quotes: Digest | None = None
    """The blob from which its QUOTES fields came."""
