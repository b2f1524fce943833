"""Where a swarm's cards come from, and how its first event keeps them: dealt, from a table, or from an earlier run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import comb
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import ERASED, Digest, NewBlobs, ReadBlob, is_erased
from ledger.contracts import limits
from ledger.contracts.questions.answer import Answer
from ledger.contracts.questions.conditions import MOST_CONDITIONS, is_on_answer, parse_condition
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import Card, Definition
from ledger.contracts.shape import COLUMN
from ledger.contracts.tables.selection import LEAST_WEIGHT, TableReading, TableRequest, Wanted
from ledger.core.swarm.rounds import PastRound, kept_of, recorded_rounds, stored
from ledger.errors import SwarmError
from ledger.methods import hearing, pairing
from ledger.text import js
from ledger.text.escaping import count

_PER_BLOB = 1000


def store_cards(cards: Sequence[Card], blobs: NewBlobs, *, dealt: bool) -> ev.Cards:
    """Keep cards in blobs. Dealt cards share one; a listed card may be a real person's, and has its own to erase.

    Such a blob ends in a nonce, so that the digest of its brief cannot confirm a guess at an erased card.
    """
    size = _PER_BLOB if dealt else 1
    groups = (cards[at : at + size] for at in range(0, len(cards), size))
    return tuple(
        blobs.keeper(str(group[0]["id"]))(js.compact(group).encode("utf-8") + (b"" if dealt else b"\n" + blobs.nonce()))
        for group in groups
    )


def card_source(opening: ev.SwarmOpening) -> ev.Input | None:
    """The user's file whose rows the cards are. It is erased with any one of them."""
    return opening.inputs.units


def own_cards(opening: ev.SwarmOpening) -> dict[str, Digest]:
    """By unit, the blobs of the cards that can be erased."""
    taken = opening.people or (opening.origin and opening.origin.listed)
    if not (card_source(opening) or taken) or len(opening.cards) != len(opening.units):
        return {}
    return {id: name for id, name in zip(opening.units, opening.cards, strict=True) if isinstance(name, str)}


def item_rows(opening: ev.SwarmOpening) -> dict[str, Digest]:
    """The blob of each item, by its id."""
    return dict(zip(opening.items.keys, opening.items.rows, strict=True)) if opening.items else {}


def read_cards(stored: ev.Cards, blob: ReadBlob) -> Iterator[Card]:
    for group in stored:
        yield from js.loads(blob(group).partition(b"\n")[0].decode("utf-8")) if isinstance(group, str) else group


def cards_by_id(opening: ev.SwarmOpening, blob: ReadBlob) -> dict[str, Card]:
    """The cards by unit. Equal texts share one object, which saves memory in a large panel."""
    texts = {id: id for id in opening.units}
    found = {}
    for id, card in zip(opening.units, read_cards(opening.cards, blob), strict=False):
        for name, value in card.items():
            if isinstance(value, str):
                card[name] = texts.setdefault(value, value)
        found[id] = card
    return found


# Tables: a panel of a table's people, or a jury over its items.


class TakenRows(Struct, frozen=True):
    """The rows that a run takes from a table. There are none if the file could not be read."""

    file: ev.Input
    request: TableRequest
    rows: tuple[Card, ...]
    among: int
    seed: int | None = None
    weight: str | None = None
    reading: TableReading | None = None
    systems: tuple[str, ...] = ()
    outputs: tuple[int, ...] = ()
    """Both as in `Items`. An erased row no longer tells which of its cells were empty."""

    @property
    def _how(self) -> tuple[int, str | None, tuple[tuple[str, str], ...]]:
        return self.request.method, self.request.id, tuple(sorted(self.request.headings.items()))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.rows[0] if name != "id") if self.rows else ()

    def as_people(self) -> ev.People:
        return ev.People(self.file, self.request.encoding, self.among, self.columns, self.weight, *self._how)

    def as_items(self, jurors: Sequence[Card], blobs: NewBlobs) -> ev.Items:
        """Keep each item in a blob of its own, with a nonce, as `store_cards` does for a listed card."""
        rows = (blobs.keeper(f"item {r['id']}")(js.compact([r]).encode() + b"\n" + blobs.nonce()) for r in self.rows)
        keys, ids = (tuple(str(row["id"]) for row in each) for each in (self.rows, jurors))
        taken = self.file, self.request.encoding, self.among, self.columns, keys, ids, tuple(rows)
        return ev.Items(*taken, *self._how, self.weight, self.systems, self.outputs)

    def judgements(self, jurors: Sequence[Card]) -> tuple[Card, ...]:
        """The cards of a jury over these items."""
        from ledger.methods import dealing  # A verb that deals no cards starts faster without it.

        keys = [str(row["id"]) for row in self.rows]
        if self.systems:
            return pairing.comparisons(keys, self.systems, self.outputs, jurors)
        return dealing.judgements(keys, jurors)


def _after(prefix: str, names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(COLUMN.fits, (name.removeprefix(prefix) for name in names if name.startswith(prefix)))))


def wanted_by(definition: Definition, placeholders: Collection[str], weight: str | None = None) -> Wanted:
    """The columns that a run uses of its table: of its items for a jury, and of its cards for a panel."""
    shown, grouped = ("item.", "item.") if definition.kind == "jury" else ("card.", "")
    tally = definition.tally
    return Wanted(_after(shown, placeholders), _after(grouped, tally.group_by), _after(grouped, tally.bands), weight)


def _request(table: ev.People | ev.Items) -> TableRequest:
    return TableRequest(table.encoding, table.key, dict(table.headings), table.method)


def recorded_rows(opening: ev.RunCreated, blob: ReadBlob) -> TakenRows | None:
    """The rows that the ledger says the run took. None for a follow-up's people, who come from another run."""
    if items := opening.items:
        taken = items.file, _request(items), tuple(read_cards(items.rows, blob)), items.among
        return TakenRows(*taken, weight=items.weight, systems=items.systems, outputs=items.outputs)
    if (people := opening.people) and not opening.origin:
        rows = tuple(read_cards(opening.cards, blob))
        return TakenRows(people.file, _request(people), rows, people.among, opening.seed, people.weight)
    return None


def rows_are_consistent(opening: ev.RunCreated, wanted: Wanted, cards: Sequence[Card], blob: ReadBlob) -> bool:
    """Whether the recorded rows fit the run, as far as can be told without the file: each has just the used columns."""
    table, rows = opening.items or opening.people, list(read_cards(opening.items.rows if opening.items else (), blob))
    if items := opening.items:
        listed = (tuple(row["id"] for row in rows), tuple(dict.fromkeys(card["juror"] for card in cards)))
        if opening.origin and set(listed[1]) <= set(items.jurors):  # It may ask only some of them.
            listed = listed[0], items.jurors
        if opening.people or (items.keys, items.jurors) != listed or len(set(items.keys)) < len(rows):
            return False
        wanted = replace(wanted, systems=items.systems)
        kept = (one for one in zip(rows, items.outputs, strict=False) if ERASED not in one[0].values())
        if any(pairing.outputs_of(row, items.systems) != outputs for row, outputs in kept):
            return False
    else:
        rows = list(cards)
    if table is None or len(rows) > table.among or not (opening.origin or table.columns == wanted.columns):
        return False
    weights = [row.get(wanted.weight) for row in rows] if wanted.weight else []
    return all(tuple(row) == ("id", *table.columns) for row in rows) and all(
        isinstance(weight, int | float) and LEAST_WEIGHT <= weight <= limits.LARGEST_NUMBER for weight in weights
    )


def counted_columns(opening: ev.SwarmOpening, prefix: str = "") -> dict[str, tuple[float, ...]]:
    """The cards' columns that a tally groups by, each with its bands. With the prefix "item.", those of the items."""
    tally = opening.definition.tally
    return {name: tally.bands.get(prefix + name, ()) for name in _after(prefix, tally.group_by)}


def weight_of(opening: ev.SwarmOpening) -> str | None:
    return table.weight if (table := opening.people or opening.items) else None


def jury_problems(jurors: Sequence[Card], tabled: TakenRows, path: str, most: int, more: str) -> Iterator[str]:
    """What keeps these jurors from judging so many items. `more` is advice on a verb that takes more than `most`."""
    for name in ("item", "juror", *(pairing.PLACES if tabled.systems else ())):
        if any(name in juror for juror in jurors):
            yield f'A juror has the field "{name}", which --items sets on each card. In {path}, rename it.'
    pairs = sum(comb(outputs.bit_count(), 2) for outputs in tabled.outputs)
    if (units := (2 * pairs or len(tabled.rows)) * len(jurors)) > most:
        judged = f"{pairs} pairs in both orders" if pairs else f"{len(tabled.rows)} items"
        advice = more or " Give fewer items."
        yield f"{judged} for {count(len(jurors), 'juror')} are {units} units, and the limit is {most}.{advice}"


def pair_problems(definition: Definition, tabled: TakenRows | None, used: Collection[str]) -> Iterator[str]:
    """What keeps a jury from comparing its systems blind. `used` are the placeholders of its brief."""
    asked = [name for name, field in definition.answer.fields.items() if field.compares]
    if not (tabled and tabled.systems):
        if asked and (tabled is None or tabled.rows):
            yield (
                f'Field "{asked[0]}" is a preference, which needs two texts to compare. '
                "Name their columns or folders: --items FILE --pair old,new"
            )
        return
    if not asked:
        yield '--pair needs a question that compares the two texts. Add one with the type "preference".'
    if lacking := [name for name in pairing.PLACEHOLDERS if name not in used]:
        yield f"The brief template must show both texts of a pair. Put {{{{{lacking[0]}}}}} in it."

    from ledger.contracts.tables.headings import card_name  # Only a jury over pairs pays for it.

    def column(name: str) -> str:
        return card_name(heading := tabled.request.headings.get(name, name)) or heading

    telling, columns = {f"card.{place}" for place in pairing.PLACES}, set(map(column, tabled.systems))
    telling |= {f"item.{name}" for name in _after("item.", used) if column(name) in columns}
    if pairing.names_any([str(row["id"]) for row in tabled.rows], tabled.systems):
        telling |= {"item.id", "item.path", "card.item"}
    for name in sorted(telling.intersection(used)):
        yield (
            f"{{{{{name}}}}} would tell a juror which system wrote a text. Take it out of the brief: "
            "{{pair.first}} and {{pair.second}} show the texts."
        )


def inputs_of(opening: ev.SwarmOpening) -> dict[str, ev.Input]:
    """The run's input files, by label. A table of people or of items has a digest, but is not kept."""
    tables = {"people": opening.people, "items": opening.items}
    later = opening.series.inputs() if opening.series else {}
    return opening.inputs.labelled() | {label: table.file for label, table in tables.items() if table} | later


def readings_of(opening: ev.SwarmOpening) -> tuple[str | None, ...]:
    """How the run read its table, which tells it from another run of the same files."""
    if table := opening.people or opening.items:
        systems = opening.items.systems if opening.items else ()
        return table.encoding, weight_of(opening), *filter(None, [table.key]), *map("=".join, table.headings), *systems
    return ()


# Follow-ups: some of an earlier run's units are asked again, and their earlier answers are kept.


class FollowedUnits(Struct, frozen=True):
    """The units that a follow-up takes from a run, as of one head."""

    run: str
    head: str
    kind: str
    seed: int | None
    where: tuple[str, ...]
    among: int
    listed: bool
    fields: dict[str, Field]
    cards: tuple[Card, ...]
    answers: Mapping[str, Mapping[str, Any]]
    people: ev.People | None = None
    varied: dict[str, str] = {}
    """For a cell of a study, the value of each `vary.NAME`."""
    rounds: tuple[PastRound, ...] = ()
    """From the first to that run."""
    items: TakenRows | None = None

    @property
    def jurors(self) -> list[Card]:
        """Of a jury over items: those who answered in any round."""
        ids = dict.fromkeys(card["juror"] for past in self.rounds for card in past.cards.values())
        return [{"id": id} for id in ids]

    def kept_fields(self, placeholders: Collection[str]) -> dict[str, Field]:
        """The earlier fields to keep. Free text may be personal, so it is kept only where the brief quotes it."""
        return {name: f for name, f in self.fields.items() if not f.free_text or f"earlier.{name}" in placeholders}

    def said(self, fields: Collection[str]) -> Iterator[tuple[str, Answer]]:
        for card in self.cards:
            answer = self.answers[id := str(card["id"])]
            yield id, {name: answer[name] for name in fields if name in answer}

    def recorded(self, placeholders: Collection[str], blobs: NewBlobs) -> ev.Origin:
        fields = self.kept_fields(placeholders)
        closed = [said for _, said in self.said([name for name, field in fields.items() if not field.free_text])]
        groups = (closed[at : at + _PER_BLOB] for at in range(0, len(closed), _PER_BLOB))
        answers = tuple(blobs.keep(js.compact(group).encode("utf-8")) for group in groups)
        texts = {  # As on a card, the nonce keeps a brief's digest from confirming a guess at an erased text.
            id: blobs.keeper(id)(js.compact(said).encode("utf-8") + b"\n" + blobs.nonce())
            for id, said in self.said([name for name, field in fields.items() if field.free_text])
            if said
        }
        asked = {str(card["id"]) for card in self.cards}
        rounds = tuple(stored(past, blobs) for past in kept_of(self.rounds, placeholders, asked))
        has_heard = hearing.hears(placeholders) or any(past.heard for past in self.rounds)
        others = dict.fromkeys(id for past in self.rounds if has_heard for id in past.answers if id not in asked)
        about = self.run, self.head, self.where, self.among, self.listed
        return ev.Origin(*about, fields, answers, texts, rounds, tuple(others) or UNSET)


def cards_meeting(
    where: Sequence[str],
    fields: Mapping[str, Field],
    cards: Sequence[Card],
    answers: Mapping[str, Mapping[str, Any]],
) -> tuple[Card, ...]:
    """The cards of the units that answered, and that meet every condition. Raises SwarmError."""
    if len(where) > MOST_CONDITIONS:
        raise SwarmError(f"--where may be given at most {MOST_CONDITIONS} times.")
    conditions = [parse_condition(text, fields, cards) for text in where]
    answered = ((card, answers[id]) for card in cards if (id := str(card["id"])) in answers)
    return tuple(card for card, answer in answered if all(each.holds(card, answer) for each in conditions))


def earlier_answers(units: Sequence[str], origin: ev.Origin, blob: ReadBlob) -> dict[str, Answer]:
    closed = (said for group in origin.answers for said in js.loads(blob(group).decode("utf-8")))
    found = dict(zip(units, closed, strict=True))
    erased = {name: ERASED for name, field in origin.fields.items() if field.free_text}
    for id, name in origin.texts.items():
        data = blob(name)
        found[id] |= erased if is_erased(data) else js.loads(data.partition(b"\n")[0].decode("utf-8"))
    return found


def recorded_follow_up(opening: ev.RunCreated, origin: ev.Origin, blob: ReadBlob) -> FollowedUnits:
    """The units and earlier answers that a follow-up's own ledger says it took."""
    cards, answers = tuple(read_cards(opening.cards, blob)), earlier_answers(opening.units, origin, blob)
    kind, seed = opening.definition.kind, opening.seed
    taken = origin.where, origin.among, origin.listed, origin.fields
    kept = recorded_rounds(origin, blob), recorded_rows(opening, blob)
    return FollowedUnits(origin.run, origin.head, kind, seed, *taken, cards, answers, opening.people, {}, *kept)


def follow_up_is_consistent(earlier: FollowedUnits) -> bool:
    """Whether the earlier closed answers are valid and meet the conditions, as far as this ledger alone can show."""
    fields, cards = earlier.fields, earlier.cards
    given = ((fields[name], value) for answer in earlier.answers.values() for name, value in answer.items())
    if len(cards) > earlier.among or any(field.problem(value) for field, value in given if not field.free_text):
        return False
    return (
        cards_meeting([text for text in earlier.where if is_on_answer(text, fields)], fields, cards, earlier.answers)
        == cards
    )


def origin_sentence(origin: ev.Origin, n: int) -> str:
    met = f", those with {' and '.join(origin.where)}" if origin.where else ""
    return (
        f"This is a follow-up of run {origin.run} at head {origin.head[:16]}: it asks {n} of the "
        f"{count(origin.among, 'unit')} that answered there{met}."
    )
