"""What a redaction erases, of units, contexts, items and people's answers, and what stands in for each blob."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cache
from itertools import islice

from msgspec import Struct, json
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ERASED, Digest, NewBlobs, ReadBlob, StandIn, is_erased
from ledger.contracts.definitions.brief import looks_like_image
from ledger.core.caveats import redactions
from ledger.core.erasure.heard import OwnWords, Spread, earlier_rounds, earlier_texts, given_texts, own_texts, spread
from ledger.core.erasure.replay import BlobUse, erased_answer, erased_rows, holdings, names_any
from ledger.core.state import Run
from ledger.core.swarm.calibration import asked_in, ratings_of
from ledger.core.swarm.cards import card_source, item_rows, own_cards, read_cards
from ledger.core.swarm.decide import is_plain
from ledger.core.swarm.outputs import write_tally
from ledger.core.swarm.state import Swarm
from ledger.errors import SwarmError
from ledger.methods.human import SHOWN, Sheet, rater_named
from ledger.methods.human_cells import PSEUDONYM, rater_kept
from ledger.text import js
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import first_few, suggest
from ledger.text.search import MOST_PASSAGES, SHORTEST_LINE, Traces

Entries = Callable[[], Iterable[ev.Entry]]
_MARK = StandIn(ERASED.encode())
_COMMONPLACE = re.compile(r"[a-z]{1,9}|[0-9.,-]{1,9}")
"""A text such as "retired" or 125000, which is found all over without telling of anyone."""
_OUR_NAMES = frozenset(("run", "model", "commit", "base_commit", "branch", "ref"))
"""The fields of events whose values look like keys, and which replies repeat."""


class Erasure(Struct, frozen=True):
    units: tuple[str, ...]
    """The units whose texts are erased: the named one, an item's, or those that repeat the context."""
    stand_ins: dict[Digest, StandIn]
    """What replaces each blob that is erased, or whose stand-in changes. The tallies follow from these."""
    traces: Traces
    human: int | None = None
    """How many rows of people's answers are erased, as in `Redacted.human`."""
    hashed: tuple[str, ...] = ()
    """The events of format 1 that hold some of it themselves, each as its number and its type."""
    named: tuple[str, ...] = ()
    """Those of `units` that were asked for: the unit, a juror's, or an item's."""
    keeps_lens: bool = False
    doubtful: tuple[str, ...] = ()
    """As in `Spread`."""


def _held(entries: Entries) -> Iterator[BlobUse]:
    return (holding for entry in entries() for holding in holdings(entry))


def _context_traces(run: Run, entries: Entries, context: str) -> Traces:
    first = next(iter(entries()))
    held = [held for held in holdings(first) if held.role == "context"]
    contexts = list(dict.fromkeys(one.owner or "" for one in held))
    if isinstance(first.event, ev.ChainCreated) and context == "task":
        return Traces([] if first.event.task == ERASED else [first.event.task])
    if context not in contexts:
        others = suggest(context, contexts) if contexts else "It has none: name a unit with --unit."
        raise SwarmError(f'Run {run.id} has no context "{context}". {others}')
    files = [data for one in held if one.owner == context and not is_erased(data := run.blob(one.name))]
    return Traces((text_of(data) for data in files if not looks_like_image(data)), files=files)


def _units_named(run: Run, name: str) -> tuple[str, ...]:
    others = run.origin.others or () if isinstance(run, Swarm) and run.origin else ()
    if name in (ids := run.unit_ids()) or name in others:
        return (name,)
    jurors = run.items.jurors if isinstance(run, Swarm) and run.items else ()
    if isinstance(run, Swarm) and name in jurors:
        return run.units_named(name)
    # It suggests none, since the id that is spelt most alike is another person's.
    whole = f"; or a juror's, for all its items: {first_few(jurors, 3)}" if jurors else ""
    raise SwarmError(f"Unknown unit {name} in run {run.id}. Give one of its ids: {first_few(list(ids), 3)}{whole}")


def _said(run: Run, texts: Iterable[str], cells: Iterable[str] = (), words_of: Iterable[str] = ()) -> Traces:
    """A passage that was copied from what all were given to read is nobody's own."""
    said = _telling(text.strip() for text in texts)
    if not (isinstance(run, Swarm) and said):
        return Traces(_telling(cells), words_of, said=said)
    given, split = "\n".join(given_texts(run)), ([line.strip() for line in text.splitlines()] for text in said)
    lines = {line for each in split for line in each if len(line) >= SHORTEST_LINE or not each[1:]}
    own = (line for line in sorted(lines, key=lambda line: (-len(line), line)) if line not in given)
    return Traces(_telling(cells), (*words_of, *said), said=islice(own, MOST_PASSAGES))


def _unit_traces(run: Run, entries: Entries, units: Collection[str]) -> Traces:
    """The texts by which these units can be recognised elsewhere. Of an answer, only free text is distinctive."""
    texts: list[str] = []
    replies: list[str] = []
    cells: set[str] = set()
    ours: set[str] = set()
    for entry in entries():
        for field in _OUR_NAMES.intersection(entry.event.__struct_fields__):
            if isinstance(name := getattr(entry.event, field), str):
                ours.add(name)
        if isinstance(entry.event, ev.GateRan):  # A gate prints the names that its command has, and it has no key.
            ours.update(word for word in entry.event.command.split() if "@" not in word)
        if getattr(event := entry.event, "unit", None) not in units:
            continue
        if isinstance(event, ev.AnswerVoided | ev.BlockOverridden):
            replies.append(event.reason)
        said = [run.blob(held.name) for held in holdings(entry) if held.role == "said" and held.name != entry.quotes]
        is_prose = not isinstance(run, Swarm) or isinstance(event, ev.AnswerRefused)
        is_prose = is_prose and not (isinstance(event, ev.GateRan) and isinstance(run.opening, ev.ReviewCreated))
        (texts if is_prose else replies).extend(text_of(data) for data in said if not is_erased(data))
        if isinstance(run, Swarm) and isinstance(event, ev.AnswerFiled):
            answer, fields = js.loads(text_of(run.blob(event.file))) | event.answer, run.definition.answer.fields
            texts += own_texts(answer, fields)
    if isinstance(review := run.opening, ev.ReviewCreated):  # The issue stays, and the reader must hear what is in it.
        files = zip(review.issues, review.files, strict=True)
        replies += (text_of(run.blob(file.sha256)) for issue, file in files if issue.id in units)
    if isinstance(run, Swarm):
        texts += earlier_texts(run, units)
    if isinstance(run, Swarm) and (run.people or run.seed is None) and not run.items:  # A dealt card is made up.
        cards = run.all_cards.items()
        common = {js.as_text(value) for id, card in cards if id not in units for value in card.values()}
        own = (
            value for id, card in cards if id in units for name, value in card.items() if name not in ("id", "scope")
        )
        cells = set(map(js.as_text, own)) - common
    if has_lenses(run):  # They stay with the definition, but the reader must hear of an address or a key in one.
        replies, cells = [*replies, *cells], set()
    traces = _said(run, texts, cells, replies)
    traces.forget(words_of=ours)
    return traces


def _telling(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if text != ERASED and not _COMMONPLACE.fullmatch(text)]


def stock_passages(
    entries: Iterable[ev.Entry], blob: ReadBlob, traces: Traces, *, is_erased_run: bool, issue: str | None
) -> set[str]:
    """The passages that a log shows to be no one person's. `issue` is the one that was erased, if any.

    They are a value that several of its units or rows have, or a dealt card; and a line that a model wrote, and that
    several units wrote too or that a template or a gate has. One other unit is enough where it cannot have taken the
    words from the erased one: it has the very same answer in the same run, it is another issue, or they are very few.
    """
    stock: set[str] = set()
    shared: set[tuple[str, str]] = set()
    is_review = False
    for entry in entries:
        event = entry.event
        is_review = is_review or isinstance(event, ev.ReviewCreated)
        issues = {file.sha256 for file in event.files} if isinstance(event, ev.ReviewCreated) else ()
        dealt = event.cards if isinstance(event, ev.RunCreated) and event.inputs.profile else ()
        if isinstance(event, ev.GateRan):
            stock.update(one.passage for one, _ in traces.passages_in(encode(event.command)) if one.kind == "said")
        for name, role, owner in holdings(entry):
            looked_at = role in ("fixed", "said", "answer", "card", "item") and name not in issues
            for one, is_whole in traces.passages_in(blob(name)) if looked_at else ():
                is_line = one.kind == "said" and one.size >= SHORTEST_LINE
                is_apart = (is_erased_run and is_whole) or (is_review and issue not in (None, owner)) or not is_line
                is_twin = role in ("said", "answer") and one.kind == "said" and is_apart
                if is_twin or (role == "fixed" and (is_whole if name in dealt else is_line)):
                    stock.add(one.passage)
                elif owner and (is_whole or is_line):
                    shared.add((one.passage, owner))
    return stock | {passage for passage, owners in Counter(passage for passage, _ in shared).items() if owners > 1}


def _item_traces(run: Run, item: str) -> tuple[Traces, tuple[str, ...]]:
    """The texts by which an item can be recognised elsewhere, and the units that judged it."""
    opening = run.swarm_opening
    if opening is None or item not in (names := item_rows(opening)):
        others = suggest(item, item_rows(opening)) if opening and item_rows(opening) else "Name a unit with --unit."
        raise SwarmError(f'Run {run.id} has no item "{item}". {others}')
    [row], size = read_cards((names[item],), run.blob), opening.n // len(names)
    texts = {js.as_text(value) for value in row.values()} - {item}
    for other in read_cards(tuple(name for key, name in names.items() if key != item), run.blob):
        texts -= {js.as_text(value) for value in other.values()}
    if isinstance(run, Swarm):
        before = (id for past in run.past_rounds for id, card in past.cards.items() if card["item"] == item)
        before = (id for id in before if run.origin and id in (run.origin.others or ()))
        return Traces(_telling(texts)), tuple(dict.fromkeys((*run.with_unasked().keyed().get(item, ()), *before)))
    first = list(names).index(item) * size
    return Traces(_telling(texts)), opening.units[first : first + size]


def _repeating(run: Run, entries: Entries, traces: Traces) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for name, role, owner in _held(entries):
        if role in ("said", "answer") and owner and owner not in found and traces.found_in(run.blob(name)):
            found[owner] = None
    return tuple(found)


def _quoting(run: Run, entries: Entries, context: str | None) -> Iterator[str]:
    """The units that quoted the context, in however few words, or may have in a reply that was refused."""
    quoted = run.definition.answer.quoted if isinstance(run, Swarm) else {}
    fields = {name for name, source in quoted.items() if source == f"context.{context}"}
    for event in (entry.event for entry in entries()) if fields and context else ():
        if isinstance(event, ev.AnswerRefused) or (isinstance(event, ev.AnswerFiled) and fields & {*event.texts}):
            yield event.unit


def has_lenses(run: Run) -> bool:
    """Whether it is a jury whose jurors are written in its definition."""
    return isinstance(run, Swarm) and run.kind == "jury" and not (card_source(run.opening) or own_cards(run.opening))


def _named(run: Run, entries: Entries, unit: str | None, item: str | None) -> tuple[Traces, tuple[str, ...]]:
    if item is not None:
        return _item_traces(run, item)
    named = _units_named(run, unit or "")
    return _unit_traces(run, entries, set(named)), named


def _words_before(run: Swarm, named: Collection[str], before: OwnWords | None) -> OwnWords:
    words = before.copy() if before else OwnWords()
    words.traces.update(_said(run, earlier_texts(run, named)))
    for one in earlier_rounds(run):
        words.read(run, *one, named)
    return words


def words_after(run: Run, entries: Entries, asked: ev.Redacted, before: OwnWords) -> OwnWords:
    """`before`, with what the units to be erased said up to the end of this round."""
    if not isinstance(run, Swarm):
        return before
    traces, named = _named(run, entries, asked.unit, asked.item)
    words = _words_before(run, set(named), before)
    words.traces.update(traces)
    answers = {id: answer.whole() for id, answer in run.answers.items()}
    words.read(run, run.id, answers, run.definition.answer.fields, set(named))
    return words


def erasure(
    run: Run,
    entries: Entries,
    unit: str | None,
    context: str | None,
    item: str | None = None,
    before: OwnWords | None = None,
) -> Erasure:
    """`before` is what the same units said in earlier rounds, which this one need not have kept."""
    if item is not None or unit is not None:
        traces, named = _named(run, entries, unit, item)
    else:
        traces, named = _context_traces(run, entries, context or ""), ()
    # What one step of a chain says is handed to the next, which may repeat it. So it is between rounds.
    handed_on = isinstance(run.opening, ev.ChainCreated)
    repeating = _repeating(run, entries, traces) if not named or handed_on else ()
    repeating, own, heard = (*repeating, *_quoting(run, entries, context)), set(named), Spread()
    if isinstance(run, Swarm) and own and run.has_heard:
        heard = spread(run, entries(), own, _words_before(run, own, before))
    units = dict.fromkeys((*named, *repeating, *heard.replies))
    has_row = unit is not None and isinstance(run, Swarm) and bool(card_source(run.opening) or own_cards(run.opening))

    def goes(held: BlobUse, event: ev.Event) -> bool:
        match held.role:
            case "said" if isinstance(event, ev.RunCreated):  # A text of an earlier round.
                return held.owner in own or held.owner in repeating or held.name in heard.copies
            case "said" | "answer":
                return held.owner in units
            case "asked":
                is_note = isinstance(event, ev.AgentStarted) and held.name == event.note
                was_shown = context is not None or held.owner in heard.prompts
                return held.owner in units or handed_on or (was_shown and not is_note)
            case "card":
                return held.owner == unit
            case "source":
                return has_row
            case "context":
                return held.owner == context
            case "copy":
                quotes_a_step = isinstance(event, ev.ChainEnded) and event.outcome == "failed" and bool(units)
                has_cards = has_row and isinstance(event, ev.PlanExported)
                return quotes_a_step or has_cards or traces.found_in(run.blob(held.name))
        return False

    stand_ins: dict[Digest, StandIn] = {}
    hashed, row = [], unit if has_row else None
    for entry in entries():
        if _holds_itself(run, entry, units, row, context):
            hashed.append(f"{entry.seq} ({type(entry.event).__name__})")
        for held in holdings(entry):
            if held.role == "answer" and held.owner in units and isinstance(run, Swarm):
                assert isinstance(entry.event, ev.AnswerFiled)
                stand_ins[held.name] = StandIn(erased_answer(run.definition, entry.event))
            elif goes(held, entry.event) and not is_erased(run.blob(held.name)):
                stand_ins.setdefault(held.name, _MARK)
    sharing = (entry for entry in entries() if names_any(entry, stand_ins.keys()))
    for entry in sharing:  # Without salt, equal bytes are one blob, which others may need.
        for name, role, owner in (held for held in holdings(entry) if held.name in stand_ins):
            misfiled = isinstance(entry.event, ev.AnswerRefused) and name == entry.event.raw
            is_anothers = role in ("said", "answer") and owner not in units and name not in heard.copies
            if role == "fixed" or (is_anothers and not (misfiled and traces.found_in(run.blob(name)))):
                del stand_ins[name]
    if (opening := run.swarm_opening) and (item is not None or unit in own_cards(opening)):
        stand_ins |= erased_rows(opening, run.blob, item or unit or "")
    changed = {name: new for name, new in stand_ins.items() if not is_erased(old := run.blob(name)) or old != new}
    every = tuple(units | dict.fromkeys(heard.copies.values()))
    lens = bool(unit) and has_lenses(run)
    return Erasure(every, changed, traces, hashed=tuple(hashed), named=named, keeps_lens=lens, doubtful=heard.doubtful)


def _holds_itself(run: Run, entry: ev.Entry, units: Container[str], row: str | None, context: str | None) -> bool:
    """Whether an event of format 1 holds erased text in its own payload, where the hash keeps it from being erased."""
    event = entry.event
    if entry.version != 1 or event.VERSION == 1:
        return False
    if isinstance(event, ev.Opening):
        return context == "task" if isinstance(event, ev.ChainCreated) else row is not None
    if getattr(event, "unit", None) not in units:
        return False
    if isinstance(event, ev.AnswerFiled) and isinstance(run, Swarm):
        return any(field.free_text and event.answer.get(name) for name, field in run.definition.answer.fields.items())
    return isinstance(event, ev.VerdictFiled)


def replaced_files(entries: Iterable[ev.Entry]) -> list[tuple[int, str, ev.FileVersion]]:
    """The project's files as they were before an isolated unit changed or deleted them, by event and path."""
    works: dict[str, list[tuple[int, ev.WorkCollected]]] = {}
    for entry in entries:
        if isinstance(event := entry.event, ev.WorkCollected):
            works.setdefault(event.unit, []).append((entry.seq, event))
        elif isinstance(event, ev.WorkDropped | ev.WorkUndone) and works.get(event.unit):
            works[event.unit].pop()
    return [
        (seq, path, change.before)
        for seq, work in (one for of_unit in works.values() for one in of_unit)
        for path, change in zip(work.paths, work.files, strict=False)
        if change.before and is_plain(path)
    ]


def recounted(run: Run | None, entry: ev.Entry) -> list[tuple[Digest, StandIn]]:
    """The files of a tally that is now another, counted from what stands in. `run` is the state before `entry`."""
    if not (isinstance(event := entry.event, ev.Tallied) and isinstance(run, Swarm)):
        return []
    made = NewBlobs()
    again, _ = write_tally(run, event.out, made.keep, event.method, event.layout)
    files = {event.json: made.read(again.json), event.markdown: made.read(again.markdown)}
    return [(name, StandIn(content)) for name, content in files.items() if run.blob(name) != content]


# What a redaction erases of real people's answers. Unlike a model's, nothing of them is kept for counting.


def _attached(run: Run) -> list[ev.Calibrated]:
    return [entry.event for entry in run.calibrations if isinstance(entry.event, ev.Calibrated)]


def files_kept(run: Run) -> list[str]:
    """What is on record of the attached files, apart from what is counted."""
    found = []
    for data, event in ((one.blob(e.file), e) for one in (run, *run.members()) for e in _attached(one)):
        if is_erased(data):
            continue
        if event.method == 1:
            found.append(f"the file {event.path}")
        elif shown := [name for name in text_of(data.partition(b"\n")[0]).split(",") if name.startswith(SHOWN)]:
            found.append(f"{first_few([name.strip() for name in shown], 5)} of {event.path}")
    return list(dict.fromkeys(found))


def _kept(run: Run, rater: str) -> str:
    """As a name is kept now. An earlier release kept an address or a number as it was."""
    return rater_named(rater_kept(rater, run.driven_as))


def _is_by(run: Run, rater: str | None) -> Callable[[str], bool]:
    meant = _kept(run, rater or "")
    return cache(lambda name: bool(name) and _kept(run, name) == meant)


def _rows(run: Run, unit: str | None, rater: str | None) -> Iterator[Digest]:
    """The rows of people's answers by this rater or for this unit. A row on an item belongs only to its rater."""
    key = unit if (opening := run.swarm_opening) and not opening.items else None
    is_theirs = _is_by(run, rater)
    for event in _attached(run) if key or rater else ():
        yield from (row for row, one in ratings_of(event, run.blob) if one.key == key or is_theirs(one.rater))


def sheets_rated(run: Run, rater: str) -> list[bytes]:
    """The attached files in which that person has a row, less the run's own pseudonyms; or the mark of one erased."""
    is_theirs = _is_by(run, rater)
    files = (e.file for e in _attached(run) if any(is_theirs(one.rater) for _, one in ratings_of(e, run.blob)))
    return [data if is_erased(data := run.blob(file)) else PSEUDONYM.sub(b"", data) for file in files]


def require_people(run: Run, rater: str | None) -> None:
    """Refuse a run with no people's answers, or a rater who has none on record."""
    members = [member for member in (run, *run.members()) if _attached(member)]
    if not members:
        raise SwarmError(f"Run {run.id} has no answers of people: it was never calibrated.")
    if rater is not None and not any(any(_rows(member, None, rater)) for member in members):
        erased_before = any(event.human for member in members for _, event in redactions(member))
        raise SwarmError(
            f"No answer in run {run.id} is by that rater. Spell the name as the table does; if it named none, give "
            f"the person's id with --unit.{' They may be among those who were erased before.' * erased_before}"
        )


def erased_people(run: Run, asked: ev.Redacted, rater: str | None, traces: Traces) -> tuple[list[Digest], list[Digest]]:
    """The files and the rows of people's answers to erase. A file goes with any row, card or item that it may show."""
    rows = list(dict.fromkeys(_rows(run, asked.unit, rater)))
    only_files = (asked.unit, asked.context, asked.item, rater) == (None,) * 4
    has_card = (opening := run.swarm_opening) is not None and asked.unit in own_cards(opening)
    shown = asked.item is not None or has_card or (asked.context is not None and bool(run.parts()))
    files = (event.file for event in _attached(run) if not is_erased(run.blob(event.file)))
    return [name for name in files if rows or only_files or shown or traces.found_in(run.blob(name))], rows


def require_none_erased(run: Run, sheet: Sheet, path: str) -> None:
    """Refuse a sheet that would put an erased row or item on record again. An erased item's ratings may stay."""
    asked = asked_in(run)
    held = {*sheet.shown, *(() if asked.items else (rating.key for rating in sheet.ratings))}
    if back := [key for key, ids in asked.keyed().items() if key in held and not asked.erased_cards.isdisjoint(ids)]:
        fix = "Empty their item_ cells" if asked.items else "Remove their rows"
        raise SwarmError(
            f"{path} would bring back what a redaction erased: {first_few(back, 20)}. {fix}, and attach it again. "
            "Nothing was recorded."
        )
    for one in (one for one in (run, *run.members()) if any(may_be_back(one))):
        known = {_kept(one, rating.rater) for event in _attached(one) for _, rating in ratings_of(event, one.blob)}
        erased_from = (event for event in _attached(one) if any(is_erased(one.blob(name)) for name in event.ratings))
        is_same = any(event.path == path or _has_rows_of(one, event, sheet) for event in erased_from)
        if is_same and (others := sorted({rating.rater for rating in sheet.ratings} - known - {""})):
            raise SwarmError(
                f"{path} would bring back answers that a redaction erased from it. No name was kept, but they are "
                f"among those of {first_few([sheet.raters.get(name, name) for name in others], 20)}. Remove their "
                "rows, and attach it again. If these are all new people, first attach their rows alone, under another "
                "file name. Nothing was recorded."
            )


def _has_rows_of(run: Run, event: ev.Calibrated, sheet: Sheet) -> bool:
    """Whether a sheet has each row that is left of one that was attached, in any order."""
    left = {_row(replace(one, rater=_kept(run, one.rater))) for _, one in ratings_of(event, run.blob)}
    return bool(left) and left <= set(map(_row, sheet.ratings))


def _row(rating: object) -> bytes:
    return json.encode(rating, order="sorted")


def may_be_back(run: Run) -> Iterator[str]:
    """Warn that a new sheet may hold an erased rater's answers. No name was kept by which to check that."""
    if any(event.human and event.unit not in asked_in(run).erased_cards for _, event in redactions(run)):
        yield (
            "An earlier redaction erased someone's answers. If this file still has them, they are on record again: "
            "erase them once more with swarm redact."
        )
