"""A panel of a table's people, and a jury over items: what the run uses of the table, and keeps of it."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import NewBlobs, ReadBlob
from ledger.contracts import limits
from ledger.contracts.definitions.definition import Definition
from ledger.contracts.definitions.units import Card
from ledger.contracts.shape import NAME
from ledger.contracts.tables.selection import LEAST_WEIGHT, Wanted
from ledger.core.swarm.units import read_cards
from ledger.text import js


class Tabled(Struct, frozen=True):
    """The rows that a run takes. There are none where the file could not be read."""

    file: ev.Input
    encoding: str | None
    rows: tuple[Card, ...]
    among: int
    seed: int | None = None
    weight: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.rows[0] if name != "id") if self.rows else ()

    def as_people(self) -> ev.People:
        return ev.People(self.file, self.encoding, self.among, self.columns, self.weight)

    def as_items(self, jurors: Sequence[Card], blobs: NewBlobs) -> ev.Items:
        """As with a listed card, a nonce keeps a brief's digest from confirming a guess at an erased item."""
        rows = (blobs.keeper(f"item {r['id']}")(js.compact([r]).encode() + b"\n" + blobs.nonce()) for r in self.rows)
        keys, ids = (tuple(str(row["id"]) for row in each) for each in (self.rows, jurors))
        return ev.Items(self.file, self.encoding, self.among, self.columns, keys, ids, tuple(rows))


def _after(prefix: str, names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(NAME.fits, (name.removeprefix(prefix) for name in names if name.startswith(prefix)))))


def wanted_by(definition: Definition, placeholders: Collection[str], weight: str | None = None) -> Wanted:
    """A jury's columns are those of its items, and a panel's those of its cards."""
    shown, grouped = ("item.", "item.") if definition.kind == "jury" else ("card.", "")
    tally = definition.tally
    return Wanted(_after(shown, placeholders), _after(grouped, tally.group_by), _after(grouped, tally.bands), weight)


def as_recorded(opening: ev.RunCreated, blob: ReadBlob) -> Tabled | None:
    """What the run's own ledger says that it took. A follow-up takes its people from another run."""
    if items := opening.items:
        return Tabled(items.file, items.encoding, tuple(read_cards(items.rows, blob)), items.among)
    if (people := opening.people) and not opening.origin:
        rows = tuple(read_cards(opening.cards, blob))
        return Tabled(people.file, people.encoding, rows, people.among, opening.seed, people.weight)
    return None


def is_consistent(opening: ev.RunCreated, wanted: Wanted, cards: Sequence[Card], blob: ReadBlob) -> bool:
    """As far as the ledger can show without the file: each row has the used columns, and no other."""
    table, rows = opening.items or opening.people, list(read_cards(opening.items.rows if opening.items else (), blob))
    if items := opening.items:
        listed = (tuple(row["id"] for row in rows), tuple(dict.fromkeys(card["juror"] for card in cards)))
        if opening.people or (items.keys, items.jurors) != listed or len(set(items.keys)) < len(rows):
            return False
    else:
        rows = list(cards)
    if table is None or len(rows) > table.among or not (opening.origin or table.columns == wanted.columns):
        return False
    weights = [row.get(wanted.weight) for row in rows] if wanted.weight else []
    return all(tuple(row) == ("id", *table.columns) for row in rows) and all(
        isinstance(weight, int | float) and LEAST_WEIGHT <= weight <= limits.LARGEST_NUMBER for weight in weights
    )


def counted_columns(opening: ev.RunCreated | ev.RunImported, prefix: str = "") -> dict[str, tuple[float, ...]]:
    """Those of the cards that a tally groups by, each with its bands. With the prefix "item.", those of the items."""
    tally = opening.definition.tally
    return {name: tally.bands.get(prefix + name, ()) for name in _after(prefix, tally.group_by)}


def weight_of(opening: ev.RunCreated | ev.RunImported) -> str | None:
    return opening.people.weight if isinstance(opening, ev.RunCreated) and opening.people else None


def jury_problems(jurors: Sequence[Card], items: int, path: str, most: int, more: str) -> Iterator[str]:
    """`more` tells of a verb that takes more units than `most`."""
    for name in ("item", "juror"):
        if any(name in juror for juror in jurors):
            yield f'A juror has the field "{name}", which --items sets on each card. In {path}, rename it.'
    if (units := items * len(jurors)) > most:
        advice = more or " Give fewer items."
        yield f"{items} items for {len(jurors)} jurors are {units} units, and the limit is {most}.{advice}"


def inputs_of(opening: ev.RunCreated | ev.RunImported) -> dict[str, ev.Input]:
    """By label. The digest of a table of people or of items names no blob."""
    tables = {"people": opening.people, "items": opening.items} if isinstance(opening, ev.RunCreated) else {}
    return opening.inputs.labelled() | {label: table.file for label, table in tables.items() if table}


def readings_of(opening: ev.RunCreated | ev.RunImported) -> tuple[str | None, ...]:
    """What else tells the work of one run from another's that has the same files."""
    if isinstance(opening, ev.RunCreated) and (table := opening.people or opening.items):
        return table.encoding, opening.people.weight if opening.people else None
    return ()
