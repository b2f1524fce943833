"""A caveat is a fact in the logs that changes how a result should be read. Every verb prints what this finds."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ledger import events as ev
from ledger.core.kinds import kind_of
from ledger.core.register import Block, gave, population_digest
from ledger.core.signatures import Signers, unsigned
from ledger.core.state import Run, Spending
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.text.escaping import count, first_few, suggest
from ledger.text.figures import between, percent

MOST_LISTED = 5
_MOST_TOLD = 3
NOT_APPROVED = "The run was over its budget and not approved: no agent was asked."
KINDS = (
    "voided",
    "asked-again",
    "mixed-sources",
    "mixed-models",
    "other-tries",
    "extended",
    "recalibrated",
    "superseded",
    "incomplete",
    "scope-breach",
    "unsigned",
    "unwitnessed",
    "redacted",
)
OTHER_RELEASE = "other-release"
"""The caveat of a report that this release could not draw again. It says nothing against the run."""
UNCHECKED_CUT = "unchecked-cut"
"""The caveat of a report that is cut by a column which neither its ledger nor the verifier has."""
ALLOWABLE = (*KINDS, OTHER_RELEASE, UNCHECKED_CUT)

CaveatsFound = Iterator[tuple[str, str | None]]
"""Kinds of caveat, each with its message, or with None where it does not apply."""


class Caveat(Struct, frozen=True):
    kind: str
    message: str


class ProjectKnowledge(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a reader knows of a run that its own log cannot tell."""

    tries: tuple[ev.Try, ...] = ()
    """The project's other runs of the same question."""
    blocks: tuple[Block, ...] = ()
    """The project's other reviews that blocked a commit which this one accepted."""
    under: tuple[Block, ...] = ()
    """The reviews that blocked, or withdrew their approval of, work that this review began on."""
    gone: tuple[str, ...] = ()
    """The ids of the runs named above whose ledgers were deleted."""
    elsewhere: tuple[str, ...] = ()
    """And of those that only the team's registers know."""
    head_seq: int | None = None
    """The number of the event whose hash the reader gave with --head."""
    later_seq: int | None = None
    """An event that the project has on record, and this copy of the ledger lacks: a later tally, or where they part."""
    lost: tuple[ev.Try, ...] = ()
    """The results that the register has for the events which this copy lacks."""
    waiting: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    """Units whose answer file is new, and those whose file was changed, since the log last took them in."""
    has_driver: bool = False
    signers: Signers | None = None
    of_study: str | None = None
    """Of a cell: what the people's answers give that its study has, and it has not."""
    of_sources: tuple[Caveat, ...] = ()
    """What has happened since in the runs whose answers it reused."""
    of_rounds: tuple[Caveat, ...] = ()
    """The caveats of the earlier rounds on which its result rests."""
    spent_before: Spending | None = None
    """By the earlier rounds of its run file."""

    def is_after_head(self, entry: ev.Entry) -> bool:
        """Whether the event came after the reader's head, in a ledger that lacks nothing which the project has."""
        return bool(self.head_seq and entry.seq > self.head_seq and not self.later_seq)


def allowed_kinds(allow: Iterable[str], known: tuple[str, ...] = ALLOWABLE) -> tuple[str, ...]:
    """What `--allow` names, once or more, with or without commas."""
    kinds = [kind.strip() for given in ([allow] if isinstance(allow, str) else allow) for kind in given.split(",")]
    for kind in kinds:
        if kind not in known:
            raise SwarmError(f'--allow takes a kind of caveat, not "{kind}". {suggest(kind, known)}')
    return tuple(dict.fromkeys(kinds))


def named_run(run: str, known: ProjectKnowledge) -> str:
    return run + _whereabouts({run}, known)


def _whereabouts(runs: set[str], known: ProjectKnowledge) -> str:
    return " (deleted)" if runs <= set(known.gone) else " (in another clone)" if runs <= set(known.elsewhere) else ""


def _spread(tries: Iterable[ev.Try]) -> str:
    rates = [one.weighted or one.yes / one.of for one in tries if one.yes is not None and one.of]
    return f", with rates from {percent(min(rates))} to {percent(max(rates))}" if rates else ""


def _results_of_try(run: Run, tries: list[ev.Try], known: ProjectKnowledge) -> str:
    """The results of one other run, or of the cells of one other study, in words."""
    first, measure = tries[0], next((one.measure for one in tries if one.measure), None)
    own = next((one.definition.tested[:1] for one in run.members() if isinstance(one, Swarm)), ())
    on = f", which measured {measure} and not {own[0]}" if measure and own and measure not in own else ""
    on = ", with a few words changed" * all(one.reworded for one in tries) + on
    if first.study and len(cells := {one.run for one in tries}) > 1:
        means = [one.weighted or one.mean for one in tries if one.mean is not None]
        spread = f", with means from {between(min(means), max(means))}" if means else _spread(tries)
        return f"{first.study}{_whereabouts(cells, known)}{on}: {len(cells)} cells{spread}"
    results = dict.fromkeys(gave(one) for one in tries if one.answered or one is first)
    joint = ", and in a copy " if sum(one.run == first.run for one in known.tries) > 1 else ", later "
    return f"{named_run(first.run, known)}{on}: {joint.join(results)}"


def _tries(run: Run, known: ProjectKnowledge, *, same: bool) -> dict[str, list[ev.Try]]:
    """From the first event and the register, by run or by study: those of the `same` population, or of another."""
    named, tries = run.opening.tries if isinstance(run.opening, ev.NamesTries) else (), dict[str, list[ev.Try]]()
    for one in (*named, *known.tries):
        tries.setdefault(one.study or one.run, []).append(one)
    own = population_digest(run) if tries else None
    asked = {name: {one.population for one in group if one.population} for name, group in tries.items()}
    return {name: group for name, group in tries.items() if same == (not (own and asked[name]) or own in asked[name])}


def other_populations(run: Run, known: ProjectKnowledge) -> tuple[str, ...]:
    """A warning, and no caveat: to ask other people the same is not to try again."""
    told = [_results_of_try(run, group, known) for group in _tries(run, known, same=False).values()]
    return (f"The same question was asked of another population. {first_few(told, MOST_LISTED)}.",) if told else ()


def _other_tries(run: Run, known: ProjectKnowledge) -> str | None:
    """Name the other runs of the same question. A study counts once."""
    named, more = (run.opening.tries, run.opening.more_tries) if isinstance(run.opening, ev.NamesTries) else ((), 0)
    tries = _tries(run, known, same=True)
    every = [one for group in tries.values() for one in group]
    unnamed = max(0, len(named) + more - len({one.run for one in (*named, *known.tries)}))
    if not (total := len(tries) + unnamed):
        return None
    told = [_results_of_try(run, group, known) for group in list(tries.values())[:MOST_LISTED]]
    studies = sum(len({one.run for one in group}) > 1 for group in tries.values())
    # Those that the first event only counts may be cells too.
    runs = ("other run or cell", "other runs or cells") if unnamed and studies else ("other run", "other runs")
    asked = [count(studies, "other study", "other studies")] if studies else []
    asked += [count(total - studies, *runs)] if total > studies else []
    if total > len(told):
        told.append(f"and {total - len(told)} more" + (f"{spread} in all" if (spread := _spread(every)) else ""))
    nearly = ", or nearly," * any(all(one.reworded for one in group) for group in tries.values())
    return f"The same question{nearly} was asked in {' and '.join(asked)}. {'; '.join(told)}."


def _extended(run: Run) -> str | None:
    """A study tells this for all its cells."""
    if not (looks := run.opening.reusing.extends) or run.driven_as != run.id:
        return None

    def told(look: ev.Look) -> str:
        results = [f"{gave(one)} for {label}" if label else gave(one) for label, one in look.gave.items()]
        return f"An earlier run of {look.n}, {look.run}, gave {first_few(results, 12)}."

    each = map(told, sorted(looks, key=lambda look: look.n))
    return " ".join(["It was extended after a look, which its intervals do not allow for.", *each])


def _superseded(known: ProjectKnowledge) -> str | None:
    if known.later_seq:
        lacks = f"The project's own record of this run goes on otherwise: this copy lacks its event {known.later_seq}."
        results = list(dict.fromkeys(map(gave, known.lost)))
        return f"{lacks} There it gave {first_few(results, MOST_LISTED)}." if results else lacks
    return None


def _unwitnessed(run: Run) -> str | None:
    if run.missed_witness is None:
        return None
    return (
        f'It could not be noted at the witness "{run.missed_witness}" before its agents started, so other tries may '
        "have gone unseen."
    )


def _redacted(run: Run) -> str | None:
    if not (found := redactions(run)):
        return None
    why = first_few(list(dict.fromkeys(f"{entry.actor.name}: {event.reason}" for entry, event in found)), 3)
    return f"A redaction erased {what_was_erased(run)}, which replay can no longer check ({why})."


def why_not_ended(run: Run) -> str | None:
    if run.approval == "pending":
        return NOT_APPROVED
    return "The run has not ended." if run.status in ("ready", "running", "paused") else None


def incomplete_tally(run: Run, answered: int, about_missing: str, changes: str) -> str | None:
    """The caveat `incomplete` of a kind that is tallied. `changes` says what has changed since the tally, if any."""
    said = []
    if missing := run.n - answered:
        have = "has" if missing == 1 else "have"
        said.append(f"{missing} of {count(run.n, 'unit')} {have} no valid answer{about_missing}")
        if run.last_stop and run.last_stop.cause == "max-cost":
            said.append("the run was stopped by its cap on cost")
    text = "; ".join(filter(None, (*said, changes if run.tallied else "no tally is on record")))
    return f"{text[0].upper()}{text[1:]}." if text else None


def of_any_run(run: Run, known: ProjectKnowledge) -> CaveatsFound:
    yield "other-tries", _other_tries(run, known)
    yield "extended", _extended(run)
    yield "superseded", _superseded(known)
    yield "superseded", known.of_study
    yield from ((caveat.kind, caveat.message) for caveat in known.of_sources if caveat.kind in KINDS)
    yield "unsigned", unsigned(run, known.signers, known.head_seq)
    yield "unwitnessed", _unwitnessed(run)
    yield "redacted", _redacted(run)


def caveats(run: Run, known: ProjectKnowledge | None = None) -> tuple[Caveat, ...]:
    """At most one of each kind. `run` is the state after its whole log, even where an earlier tally is shown."""
    known = known or ProjectKnowledge()
    by_kind: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for kind, message in (*of_any_run(run, known), *kind_of(run.opening).caveats(run, known)):
        by_kind[kind] += [message] if message else []
    told = {kind: [_joined(messages)] if messages else [] for kind, messages in by_kind.items()}
    for one in (one for one in known.of_rounds if one.kind in KINDS):
        told[one.kind].append(one.message)
    return tuple(Caveat(kind, " ".join(parts)) for kind, parts in told.items() if parts)


def _joined(messages: list[str]) -> str:
    """Join the first few messages of one kind. Only a study has several, from its cells."""
    more = len(messages) - _MOST_TOLD
    return " ".join(messages[:_MOST_TOLD]) + (f" And {more} more like these: show each cell." if more > 0 else "")


def labelled(by_label: dict[str, tuple[Caveat, ...]]) -> tuple[Caveat, ...]:
    """The caveats of several runs in one list, each starting with the label of its run."""
    if len(by_label) == 1:
        return next(iter(by_label.values()))
    return tuple(Caveat(c.kind, f"{label}: {c.message}") for label, found in by_label.items() for c in found)


def caveat_lines(found: Iterable[Caveat]) -> list[str]:
    return [f"Caveat ({caveat.kind}): {caveat.message}" for caveat in found]


# What a reader is told of a run's redactions, and what they bar.


ASKING_VERBS = ("briefs", "plan", "run")
"""The verbs that set agents to work."""


def redactions(run: Run) -> list[tuple[ev.Entry, ev.Redacted]]:
    return [(d.entry, d.entry.event) for d in run.decisions if isinstance(d.entry.event, ev.Redacted)]


def what_was_erased(run: Run) -> str:
    events = [event for _, event in redactions(run)]
    contexts = list(dict.fromkeys(event.context for event in events if event.context))
    units = list(dict.fromkeys(unit for event in events for unit in event.units))
    parts = [f"the context {name}" for name in contexts]
    if items := list(dict.fromkeys(event.item for event in events if event.item)):
        parts.append(f"{count(len(items), 'item')} ({first_few(items, 5)})")
    if units:
        parts.append(f"the texts of {count(len(units), 'unit')} ({first_few(units, 5)})")
    if people := [event.human for event in events if event.human is not None]:
        rows = f", with {count(sum(people), 'row')} no longer counted" if any(people) else ""
        parts.append(f"the file of people's answers{rows}")
    return " and ".join(parts)


def require_whole(run: Run, verb: str) -> None:
    """Refuse to ask agents, or to approve, once a redaction has erased what the agents would be given."""
    lacks_input = any(event.context or run.RUNS_COMMANDS for _, event in redactions(run))
    if (verb in ASKING_VERBS and lacks_input) or (verb == "approve" and redactions(run)):
        raise SwarmError(
            f"Run {run.id} can ask no more agents, since a redaction erased {what_was_erased(run)}. "
            "Start a new run; with run, chain or review, add --new."
        )


def unchecked(run: Run) -> Iterator[str]:
    """For each redaction, what a replay can no longer check."""
    for entry, event in redactions(run):
        lost = []
        if event.context:
            lost.append(f"what the context {event.context} said, and so the briefs")
        if event.item:
            lost.append(f"what the item {event.item} said, and so its briefs")
        if event.units and run.RUNS_COMMANDS:
            lost.append(f"the prompts and replies of {first_few(event.units, 5)}, and that their outcome follows")
        elif event.units:
            lost.append(f"that the answers counted for {first_few(event.units, 5)} are those that were given")
        if isinstance(run, Swarm) and event.unit in run.erased_cards:
            counted = "the group, the weight" if run.weight else "the group"
            lost.append(f"that the cards are the rows of their file, and {counted} and the brief of {event.unit}")
        if event.human is not None:
            lost.append("that the people's answers are the rows of their file")
        yield f"Since the redaction at event {entry.seq}, replay cannot check {'; nor '.join(lost)}."
