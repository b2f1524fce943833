"""What a redaction erases, and what stands in for each blob."""

import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import ERASED, Digest, NewBlobs, ReadBlob, StandIn, is_erased
from ledger.contracts.definitions.images import looks_like_image
from ledger.contracts.definitions.units import Card
from ledger.core.erasure.notices import redactions
from ledger.core.erasure.replay import Holding, erased_answer, erased_rows, holdings, swarm_opening
from ledger.core.state import Run
from ledger.core.swarm.calibration import ratings_of
from ledger.core.swarm.decide import is_plain
from ledger.core.swarm.outputs import write_tally
from ledger.core.swarm.state import Swarm
from ledger.core.swarm.units import card_source, item_rows, own_cards, read_cards
from ledger.errors import SwarmError
from ledger.methods.human import Sheet, rater_named
from ledger.text import js
from ledger.text.encoding import encode, text_of
from ledger.text.escaping import first_few, suggest
from ledger.text.search import SHORTEST_LINE, Traces

Entries = Callable[[], Iterable[ev.Entry]]
_MARK = StandIn(ERASED.encode())
_COMMONPLACE = re.compile(r"[a-z]{1,9}|[0-9.,-]{1,9}")
"""A text such as "retired" or 125000, which is found all over without telling of anyone."""
_OUR_NAMES = ("run", "model", "commit", "base_commit", "branch", "ref")
"""The fields of events whose values look like keys, and which replies repeat."""


class Erasure(Struct, frozen=True):
    units: tuple[str, ...]
    """Those whose words go: the one that was named, an item's, or those that repeat the context."""
    stand_ins: dict[Digest, StandIn]
    """By the name of each blob that goes, or whose stand-in changes. The tallies follow from these."""
    traces: Traces
    human: int | None = None
    """As in the event."""
    hashed: tuple[str, ...] = ()
    """The events of format 1 that hold some of it themselves, each as its number and its type."""


def _held(entries: Entries) -> Iterator[Holding]:
    return (holding for entry in entries() for holding in holdings(entry))


def _strings(value: object) -> list[str]:
    return [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)]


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


def _unit_traces(run: Run, entries: Entries, unit: str) -> Traces:
    """Of an answer only the free text tells: the rest of it is much like any other."""
    if unit not in (ids := run.unit_ids()):  # The id that is spelt most alike is another person's.
        raise SwarmError(f"Unknown unit {unit} in run {run.id}. Give one of its ids: {first_few(list(ids), 3)}")
    texts: list[str] = []
    replies: list[str] = []
    cells: set[str] = set()
    ours: set[str] = set()
    for entry in entries():
        ours.update(name for field in _OUR_NAMES if isinstance(name := getattr(entry.event, field, None), str))
        if isinstance(entry.event, ev.GateRan):  # A gate prints the names that its command has, and it has no key.
            ours.update(word for word in entry.event.command.split() if "@" not in word)
        if getattr(event := entry.event, "unit", None) != unit:
            continue
        if isinstance(event, ev.AnswerVoided | ev.BlockOverridden):
            replies.append(event.reason)
        said = [run.blob(held.name) for held in holdings(entry) if held.role == "said" and held.name != entry.quotes]
        is_prose = not isinstance(run, Swarm) or isinstance(event, ev.AnswerRefused)
        is_prose = is_prose and not (isinstance(event, ev.GateRan) and isinstance(run.opening, ev.ReviewCreated))
        (texts if is_prose else replies).extend(text_of(data) for data in said if not is_erased(data))
        if isinstance(run, Swarm) and isinstance(event, ev.AnswerFiled):
            answer, fields = js.loads(text_of(run.blob(event.file))) | event.answer, run.definition.answer.fields
            texts += (t for name in answer if name in fields and fields[name].free_text for t in _strings(answer[name]))
    if isinstance(review := run.opening, ev.ReviewCreated):  # The issue stays, and the reader must hear what is in it.
        files = zip(review.issues, review.files, strict=True)
        replies += (text_of(run.blob(file.sha256)) for issue, file in files if issue.id == unit)
    if isinstance(run, Swarm) and run.origin:
        quoted = (value for name, value in run.earlier[unit].items() if run.origin.fields[name].free_text)
        texts += (text for value in quoted for text in _strings(value))
    if isinstance(run, Swarm) and (run.people or run.seed is None) and not run.items:  # A dealt card is made up.
        common = {js.as_text(value) for id, card in run.cards.items() if id != unit for value in card.values()}
        cells = {js.as_text(value) for name, value in run.cards[unit].items() if name not in ("id", "scope")} - common
    traces = Traces(_telling(cells), replies, said=_telling(text.strip() for text in texts))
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
    """With the units that judged it."""
    opening = swarm_opening(run)
    if opening is None or item not in (names := item_rows(opening)):
        others = suggest(item, item_rows(opening)) if opening and item_rows(opening) else "Name a unit with --unit."
        raise SwarmError(f'Run {run.id} has no item "{item}". {others}')
    [row], size = read_cards((names[item],), run.blob), opening.n // len(names)
    texts = {js.as_text(value) for value in row.values()} - {item}
    for other in read_cards(tuple(name for key, name in names.items() if key != item), run.blob):
        texts -= {js.as_text(value) for value in other.values()}
    first = list(names).index(item) * size
    return Traces(_telling(texts)), opening.units[first : first + size]


def _repeating(run: Run, entries: Entries, traces: Traces) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for name, role, owner in _held(entries):
        if role in ("said", "answer") and owner and owner not in found and traces.found_in(run.blob(name)):
            found[owner] = None
    return tuple(found)


def erasure(run: Run, entries: Entries, unit: str | None, context: str | None, item: str | None = None) -> Erasure:
    if item is not None:
        traces, named = _item_traces(run, item)
    elif unit is not None:
        traces, named = _unit_traces(run, entries, unit), (unit,)
    else:
        traces, named = _context_traces(run, entries, context or ""), ()
    # What one step of a chain says is handed to the next, which may repeat it. A swarm's units never meet.
    handed_on = isinstance(run.opening, ev.ChainCreated)
    repeating = _repeating(run, entries, traces) if not named or handed_on else ()
    units = dict.fromkeys((*named, *repeating))
    has_row = unit is not None and isinstance(run, Swarm) and bool(card_source(run.opening) or own_cards(run.opening))

    def goes(held: Holding, event: ev.Event) -> bool:
        match held.role:
            case "said" | "answer":
                return held.owner in units
            case "asked":
                is_note = isinstance(event, ev.AgentStarted) and held.name == event.note
                return held.owner in units or handed_on or (context is not None and not is_note)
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
    for entry in entries():
        for held in holdings(entry):
            if held.role == "answer" and held.owner in units and isinstance(run, Swarm):
                assert isinstance(entry.event, ev.AnswerFiled)
                stand_ins[held.name] = StandIn(erased_answer(run.definition, entry.event))
            elif goes(held, entry.event) and not is_erased(run.blob(held.name)):
                stand_ins.setdefault(held.name, _MARK)
    for entry in entries():  # Without salt, equal bytes are one blob, which others may need.
        for name, role, owner in (held for held in holdings(entry) if held.name in stand_ins):
            misfiled = isinstance(entry.event, ev.AnswerRefused) and name == entry.event.raw
            is_anothers = role in ("said", "answer") and owner not in units
            if role == "fixed" or (is_anothers and not (misfiled and traces.found_in(run.blob(name)))):
                del stand_ins[name]
    if (opening := swarm_opening(run)) and (item is not None or unit in own_cards(opening)):
        stand_ins |= erased_rows(opening, run.blob, item or unit or "")
    changed = {name: new for name, new in stand_ins.items() if not is_erased(old := run.blob(name)) or old != new}
    row = unit if has_row else None
    hashed = (f"{e.seq} ({type(e.event).__name__})" for e in entries() if _holds_itself(run, e, units, row, context))
    return Erasure(tuple(units), changed, traces, hashed=tuple(hashed))


def _holds_itself(run: Run, entry: ev.Entry, units: Container[str], row: str | None, context: str | None) -> bool:
    """Format 1 has a unit's texts, the cards and a chain's task in its events."""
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
    entries = run.calibrations if isinstance(run, Swarm) else []
    return [entry.event for entry in entries if isinstance(entry.event, ev.Calibrated)]


def files_kept(run: Run) -> list[str]:
    """The paths of the attached files that are still on record."""
    return list(dict.fromkeys(event.path for event in _attached(run) if not is_erased(run.blob(event.file))))


def _rows(run: Run, unit: str | None, rater: str | None) -> Iterator[Digest]:
    """A row on an item is its rater's, and not that of a unit which judged it."""
    key = unit if isinstance(run, Swarm) and not run.items else None
    name = rater and rater_named(rater)
    for event in _attached(run) if key or name else ():
        yield from (row for row, one in ratings_of(event, run.blob) if one.key == key or (name and one.rater == name))


def sheets_rated(run: Run, rater: str) -> list[bytes]:
    """The attached files in which that person has a row, or the mark of each that is erased."""
    name = rater_named(rater)
    return [run.blob(e.file) for e in _attached(run) if any(one.rater == name for _, one in ratings_of(e, run.blob))]


def require_people(run: Run, rater: str | None) -> None:
    """A rater who was erased leaves no name, so only before the first such erasure is a wrong name certain."""
    members = [member for member in run.members() if _attached(member)]
    if not members:
        raise SwarmError(f"Run {run.id} has no answers of people: it was never calibrated.")
    erased_before = any(event.human for member in members for _, event in redactions(member))
    if rater is not None and not erased_before and not any(any(_rows(member, None, rater)) for member in members):
        raise SwarmError(
            f"No answer in run {run.id} is by that rater. Spell the name as the table does; if it named none, give "
            "the person's id with --unit."
        )


def erased_people(run: Run, asked: ev.Redacted, rater: str | None, traces: Traces) -> tuple[list[Digest], list[Digest]]:
    """The files that go, and the rows. A file goes with any row, and with any card or item that it may show."""
    rows = list(dict.fromkeys(_rows(run, asked.unit, rater)))
    only_files = (asked.unit, asked.context, asked.item, rater) == (None,) * 4
    shown = asked.item is not None or (isinstance(run, Swarm) and asked.unit in own_cards(run.opening))
    files = (event.file for event in _attached(run) if not is_erased(run.blob(event.file)))
    return [name for name in files if rows or only_files or shown or traces.found_in(run.blob(name))], rows


def require_none_erased(run: Swarm, sheet: Sheet, path: str) -> None:
    """A sheet from before an erasure would put the row or the item on record again. An item's ratings may stay."""
    held = {*sheet.shown, *(() if run.items else (rating.key for rating in sheet.ratings))}
    if back := [key for key, ids in run.keyed().items() if key in held and not run.erased_cards.isdisjoint(ids)]:
        fix = "Empty their item_ cells" if run.items else "Remove their rows"
        raise SwarmError(
            f"{path} would bring back what a redaction erased: {first_few(back, 20)}. {fix}, and attach it again. "
            "Nothing was recorded."
        )


def may_be_back(run: Swarm) -> Iterator[str]:
    """An erased rater leaves no name, so the ledger cannot tell whether a new sheet has them."""
    if any(event.human and event.unit not in run.erased_cards for _, event in redactions(run)):
        yield (
            "An earlier redaction erased someone's answers. If this file still has them, they are on record again: "
            "erase them once more with swarm redact."
        )


# Which other runs hold the same person or item. An id alone does not tell: U001 is someone else in another panel.
#
# An erasure cannot be undone, so it goes only where this is certain. A person decides the doubtful runs.


Opening = ev.RunCreated | ev.RunImported
Rows = Mapping[str, Card]
"""By id, without the erased ones."""

_ENOUGH_ROWS = 3
"""So many different rows do not agree by chance."""
_ONE_TABLE = (".csv", ".tsv", ".txt")


class Same(NamedTuple):
    certain: dict[str, str]
    """By run, the id that it has there."""
    doubtful: list[str]
    """The runs that have the same id in what may be the same table."""


def _table(opening: Opening, of_items: bool) -> ev.People | ev.Items | None:
    """The table whose rows are its items, or else its units. A fanout has none: its units are tasks, not people."""
    if not isinstance(opening, ev.RunCreated):
        return None
    return opening.items if of_items else opening.people


def _sheet(table: ev.People | ev.Items) -> tuple[str, ...]:
    """What tells it from the file's other tables. In a workbook, the columns that a run uses choose the sheet."""
    return () if table.file.path.lower().endswith(_ONE_TABLE) else table.columns


def _ids(opening: Opening, of_items: bool) -> tuple[str, ...]:
    items = opening.items if isinstance(opening, ev.RunCreated) else None
    return (items.keys if items else ()) if of_items else opening.units


def _numbered_after(opening: Opening) -> str | None:
    """The prefix, where the ids only number the rows of a table of people."""
    prefix = opening.definition.units.id_prefix or ""
    fits = re.compile(rf"{re.escape(prefix)}[0-9]{{3,}}").fullmatch
    return prefix if isinstance(opening, ev.RunCreated) and opening.people and all(map(fits, opening.units)) else None


def _kin(run: str, opening: Opening) -> Iterator[str]:
    """The runs whose units are its own: itself, its study, and the run that it follows up."""
    yield run
    if isinstance(opening, ev.RunCreated):
        yield from ((opening.cell.study,) if opening.cell else ())
        yield from ((opening.origin.run,) if opening.origin else ())


def _linked(openings: Mapping[str, Opening], known: Mapping[str, str], of_items: bool) -> dict[str, str]:
    """With every run that is of the same study, chain of follow-ups or table, whether or not it drew that row."""
    groups: dict[tuple[bool, Hashable], list[str]] = {}
    keys: dict[str, list[tuple[bool, Hashable]]] = {}
    for run, opening in openings.items():
        origin = opening.origin if isinstance(opening, ev.RunCreated) else None
        table = None if origin and origin.run in openings else _table(opening, of_items)
        keys[run] = [(False, kin) for kin in _kin(run, opening)]
        keys[run] += [(True, (table.file.sha256, table.among, _sheet(table)))] if table else []
        for key in keys[run]:
            groups.setdefault(key, []).append(run)
    found, waiting = dict(known), list(known)
    while waiting:
        ours = _numbered_after(openings[run := waiting.pop()])
        for is_file, name in keys[run]:
            for other in (other for other in groups.pop((is_file, name), ()) if other not in found):
                theirs = _numbered_after(openings[other]) if is_file and ours is not None else None
                found[other] = found[run] if theirs is None else theirs + found[run].removeprefix(ours or "")
                waiting.append(other)
    return found


def _in_words(cell: object) -> bool:
    return any(map(str.isalpha, str(cell)))


class _Columns(NamedTuple):
    """How the columns of two tables compare, in the other rows that have the same ids in both."""

    shared: set[str]
    steady: set[str]
    """They agree in most of those rows, and do not have one value for all."""
    telling: set[str]
    """The steady ones with too many different values to agree by chance."""
    naming: set[str]
    """The telling ones with other words in most rows, as names and addresses have."""
    other_words: bool
    """A column of words differs in most rows. Amounts and dates change with time, and names do not."""


def _compare_columns(ours: Rows, theirs: Rows, id: str) -> _Columns:
    pairs: dict[str, list[tuple[object, object]]] = {}
    for key in (ours.keys() & theirs.keys()) - {id}:
        for name in (ours[key].keys() & theirs[key].keys()) - {"id"}:
            pairs.setdefault(name, []).append((ours[key][name], theirs[key][name]))
    agreeing = {name: [str(a) for a, b in cells if a == b] for name, cells in pairs.items()}
    values = {name: set(cells) for name, cells in agreeing.items() if 2 * len(cells) > len(pairs[name])}
    words = {name for name, cells in pairs.items() if any(map(_in_words, cells))}
    telling = {name for name in values if len(values[name]) >= _ENOUGH_ROWS}
    return _Columns(
        shared=set(pairs),
        steady={name for name in values if len(values[name]) > 1},
        telling=telling,
        naming={name for name in telling & words if 10 * len(values[name]) >= 9 * len(agreeing[name])},
        other_words=bool(words - values.keys()),
    )


def _is_same(ours: Rows, theirs: Rows, id: str, *, same_path: bool, same_sheet: bool, by_place: bool) -> bool | None:
    """Of one id in two tables, which may be editions of one. None where the ledgers cannot tell.

    `by_place` is for ids that follow from a row's place, and so pass to someone else when a row is removed.
    """
    if id not in theirs:
        return False
    columns, row = _compare_columns(ours, theirs, id), ours.get(id, {})
    agreeing = {name for name in row if name != "id" and theirs[id].get(name) == row[name]}
    changed = (row.keys() & theirs[id].keys()) - agreeing - {"id"}
    is_named = columns.naming & agreeing and not columns.naming & changed
    fits = is_named or not any(_in_words((row[name], theirs[id][name])) for name in changed)
    if by_place:
        may_be = (columns.steady or fits) if same_path else (columns.steady and fits and agreeing)
        return None if may_be and row else False
    if fits and agreeing and columns.steady and not columns.other_words:
        others = [other for rows in (ours, theirs) for key, other in rows.items() if key != id]
        stands_out = any(all(other.get(name) != row[name] for other in others) for name in agreeing & columns.telling)
        if (stands_out or not changed) if same_sheet else (stands_out and len(agreeing) > 1):
            return True
    only_ids_tell = not columns.shared and 2 * len(ours.keys() & theirs.keys()) > min(len(ours), len(theirs))
    return None if same_path or columns.steady or only_ids_tell else False


def still_has(before: Rows, now: Rows, id: str) -> bool:
    """Whether a table has the row that was erased from `before`. It cannot be compared, so the other rows must tell."""
    columns = _compare_columns(before, now, id)
    if id not in now or not columns.telling or columns.other_words:
        return False

    def cells(row: Card) -> list[object]:
        return [row.get(name) for name in sorted(columns.telling)]

    if not id[-1].isdigit():
        return True
    # Rows that are numbered move up when one is taken out, and the last one's number passes to a new row.
    moved_up = any(cells(row) == cells(now[id]) != cells(now.get(key, {})) for key, row in before.items())
    later = list(now)[list(now).index(id) + 1 :]
    return not moved_up and not (later and before.keys().isdisjoint(later))


def same_in(openings: Mapping[str, Opening], rows: Callable[[str], Rows], run: str, id: str, *, of_items: bool) -> Same:
    """`id` is of `run`'s table, drawn or not. `rows` reads a run's own cards, or its items."""
    found = _linked(openings, {run: id}, of_items)
    tables = [table for one in found if (table := _table(openings[one], of_items))]
    others = {
        other: table
        for other, opening in openings.items()
        if tables and other not in found and (table := _table(opening, of_items)) and id in _ids(opening, of_items)
    }
    ours: dict[str, Card] = {}
    for one in (one for one, there in found.items() if others and there == id):
        ours |= {key: ours.get(key, {}) | row for key, row in rows(one).items()}
    verdicts = {}
    for other, table in others.items():
        sheets = [_sheet(one) for one in tables if one.file.path == table.file.path]
        by_place = any(_numbered_after(openings[one]) is not None for one in (run, other))
        verdicts[other] = _is_same(
            ours, rows(other), id, same_path=bool(sheets), same_sheet=_sheet(table) in sheets, by_place=by_place
        )
    found = _linked(openings, found | {other: id for other, same in verdicts.items() if same}, of_items)
    certain = {one: there for one, there in found.items() if there in _ids(openings[one], of_items)}
    return Same(certain, [other for other, same in verdicts.items() if same is None and other not in found])
