"""A new swarm's first event: from `init`'s options and files, or from a tree of `bmad-plus swarm`."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, NewBlobs
from ledger.contracts.definitions.brief import (
    image_format,
    image_problems,
    looks_like_image,
    placeholders,
    template_problems,
)
from ledger.contracts.definitions.definition import parse_definition
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS, Options
from ledger.contracts.definitions.profile import Profile, parse_profile
from ledger.contracts.definitions.units import jury_cards, parse_units_file
from ledger.contracts.questions.fields import Field
from ledger.contracts.recorded import FOLLOW_UP, MAX_UNITS, PLACED_QUESTIONS, UNIT_ID, Card, Definition, Settings
from ledger.contracts.shape import ABSENT, COLUMN, Node, Source, document, source_text
from ledger.contracts.tables.selection import EMPTY
from ledger.core.swarm.cards import FollowedUnits, TakenRows, jury_problems, pair_problems, store_cards
from ledger.core.swarm.quotations import source_problems
from ledger.core.swarm.rounds import Quotations, placeholder_names, quotes_in
from ledger.errors import InputError, SwarmError
from ledger.methods import briefs, dealing, hearing, pairing, pick
from ledger.text import js
from ledger.text.encoding import decode, digest, encode
from ledger.text.escaping import clipped, nearest, suggest

T = TypeVar("T")

# What is wrong with the breakdowns of a tally, given the cards and the run that this one follows.


def group_problems(
    definition: Definition,
    cards: Sequence[Card],
    path: str,
    earlier: Mapping[str, Field] | None = None,
    *,
    sound: bool = True,
    items: Sequence[Card] | None = None,
) -> list[str]:
    """What is wrong with `groupBy`.

    `earlier` has a followed run's fields. Answer fields are checked only if `sound`.
    """
    problems = []
    for name in definition.tally.group_by:
        source, _, field = name.rpartition(".")
        if source == "answer" and not sound:
            continue
        banded, fields = name in definition.tally.bands, definition.answer.fields if source == "answer" else earlier
        if source == "item" and items is None:
            found = iter([("needs items", "remove it, or give a jury its items with --items FILE.")])
        elif source in ("item", ""):
            found = _of_card(field, (items or ()) if source else cards, banded, definition)
        else:
            found = _of_answer(field, fields, banded)
        problems += [f'Tally groupBy field "{name}" {rule}. In {path}, {fix}' for rule, fix in found]
    return problems


def _of_card(field: str, cards: Sequence[Card], banded: bool, definition: Definition) -> Iterator[tuple[str, str]]:
    if lacking := next((card for card in cards if field not in card), None):
        advice = f'For the answer, write "answer.{field}".' if field in definition.answer.fields else ""
        yield (
            f"is absent from unit {lacking['id']}",
            f"tally.groupBy takes fields that every card has. {advice or suggest(field, lacking)}",
        )
    elif banded and (other := next((c for c in cards if not js.is_number(c[field]) and c[field] != EMPTY), None)):
        shown = clipped(js.compact(other[field]), 60)
        yield f"is {shown} on the card of {other['id']}", "tally.bands takes fields that are numbers on every card."


def _of_answer(name: str, fields: Mapping[str, Field] | None, banded: bool) -> Iterator[tuple[str, str]]:
    if fields is None:
        yield "needs an earlier run", "remove it, or make a follow-up with --from RUN."
    elif (field := fields.get(name)) is None:
        yield "names no field of the answer", f"correct it. {suggest(name, fields)}"
    elif field.free_text:
        yield "is free text", "group by a closed answer, such as a boolean, an enum or a scale."
    elif banded and not field.is_quantity:
        yield "is no number", "take it out of tally.bands."
    elif not banded and not field.categories:
        yield "is a number with no bands", "give it the values at which they start, under tally.bands."


# A new run: from the options and their files to a definition and its cards, or to every problem in them.


Read = Callable[[str, str], Source]
"""Reads an input, given its label and its path. Raises SwarmError."""


def requires_of(definition: Definition, template: bytes) -> tuple[str, ...]:
    placed = placeholders(decode(template)).keys() & set(briefs.placeholder_names(definition.answer))
    return ev.features_of(definition) + ((PLACED_QUESTIONS,) if placed else ())


class Draft(Struct, frozen=True):
    """A new run whose inputs were read and checked, before it has an id."""

    definition: Definition
    profile: Profile | None
    seed: int | None
    cards: tuple[Card, ...]
    inputs: ev.Inputs
    contents: dict[Digest, bytes]
    method: int
    """The number of the method that dealt its cards."""
    earlier: FollowedUnits | None = None
    tabled: TakenRows | None = None

    @property
    def people(self) -> ev.People | None:
        if self.tabled and self.definition.kind == "panel":
            return self.tabled.as_people()
        return self.earlier.people if self.earlier else None

    @property
    def items(self) -> TakenRows | None:
        return self.tabled if self.definition.kind == "jury" else None

    @property
    def placeholders(self) -> set[str]:
        return briefs.names_used(decode(self.contents[self.inputs.template.sha256]), self.definition.answer)

    @property
    def requires(self) -> tuple[str, ...]:
        used = {FOLLOW_UP: self.earlier, ev.PEOPLE: self.people, ev.ITEMS: self.items}
        used |= {ev.ITEM_WEIGHTS: self.items if self.items and self.items.weight else None}
        used |= {ev.PAIRS: self.items if self.items and self.items.systems else None}
        method = self.people.method if self.people else self.items.request.method if self.items else 1
        own = tuple(name for name, given in used.items() if given) + (ev.TABLE_METHOD_2,) * (method == 2)
        return requires_of(self.definition, self.contents[self.inputs.template.sha256]) + own

    def created(self, run: str, settings: Settings, product: str, blobs: NewBlobs) -> ev.RunCreated:
        for content in self.contents.values():
            blobs.keep(content)
        has_image = any(image_format(self.contents[given.sha256]) for given in self.inputs.contexts.values())
        new_quotes = self.earlier and quotes_in(self.placeholders, self.earlier.rounds).keys() - {
            f"earlier.{name}" for name in self.earlier.fields
        }
        has_rounds = new_quotes or (self.earlier and (self.items or any(one.heard for one in self.earlier.rounds)))
        jurors = self.earlier.jurors if self.earlier and self.items else _jurors(self.definition)
        made_up = not self.earlier.listed if self.earlier else bool(self.profile or self.items)
        return ev.RunCreated(
            requires=self.requires + ((ev.IMAGE,) if has_image else ()) + ((ev.ROUNDS,) if has_rounds else ()),
            run=run,
            n=len(self.cards),
            settings=settings,
            product=product,
            inputs=self.inputs,
            definition=self.definition,
            seed=self.seed,
            method=self.method,
            units=tuple(str(card["id"]) for card in self.cards),
            cards=store_cards(self.cards, blobs, dealt=made_up),
            origin=self.earlier.recorded(self.placeholders, blobs) if self.earlier else None,
            people=self.people,
            items=self.items.as_items(jurors, blobs) if self.items else None,
        )


def _jurors(definition: Definition) -> tuple[Card, ...]:
    return jury_cards(definition.units.listed, definition.units.id_prefix or "")


def _more(most: int) -> str:
    return f" swarm run takes up to {MAX_DRIVEN_UNITS}." if most < MAX_DRIVEN_UNITS else ""


def _table_cards(
    definition: Definition, path: str, tabled: TakenRows, most: int, problems: list[str]
) -> tuple[Card, ...]:
    if definition.kind == "jury":
        found = list(jury_problems(_jurors(definition), tabled, path, most, _more(most)))
        problems += found
        return () if found else tabled.judgements(_jurors(definition))
    if len(tabled.rows) > most and len(tabled.rows) == tabled.among:
        size = f"{tabled.file.path} has {tabled.among} rows, and the limit is {most} units"
        problems.append(f"{size}. Draw a sample with --n.{_more(most)}")
    return tabled.rows


@lru_cache(maxsize=8)
def _parsed_once(source: Source, parse: Callable[[Node], Any]) -> tuple[Node, Any]:
    return (root := document(source, [])), parse(root)


def _parsed(source: Source, parse: Callable[[Node], T], problems: list[str]) -> tuple[Node, T]:
    """A study's cells, and many of a project's runs, have the same files. Each is parsed once."""
    root, value = _parsed_once(source, parse)
    problems += root.problems
    return root, value


def draft(
    options: Options,
    read: Read,
    drawn_seed: int,
    most: int = MAX_UNITS,
    method: int = dealing.LATEST,
    earlier: FollowedUnits | None = None,
    tabled: TakenRows | None = None,
) -> Draft:
    """Raises InputError with all that is wrong. `drawn_seed` is used for a panel that names none.

    `earlier` is what `from_run` and `where` chose, and `tabled` what was read of `people` or `items`.
    """
    deal = pick(dealing.METHODS, method, "dealing")
    if not options.definition:
        raise InputError("init needs --definition FILE. To start one, run: swarm new panel NAME")
    problems: list[str] = []
    contents: dict[Digest, bytes] = {}

    def take(label: str, path: str | None) -> Source | None:
        try:
            source = read(label, path) if path else None
        except SwarmError as error:
            problems.append(str(error))
            return None
        if source:
            contents[digest(source.data)] = source.data
        return source

    if source := take("Definition", options.definition):
        root, definition = _parsed(source, parse_definition, problems)
    else:  # The walk goes on, as for one that is not JSON, so that the other files' problems are told too.
        source = Source("Definition", options.definition, b"")
        definition = parse_definition(root := Node(ABSENT, source, problems, failed=True))
    declared = definition.brief.context if root["brief"]["context"].sound else None
    if earlier:
        problems += _follow_up_problems(options, definition.kind, earlier, most)
    else:
        problems += _option_problems(options, definition.kind, most)
    problems += _context_problems(options.contexts, declared) if declared is not None else []

    profile_file = take("Profile", options.profile) if definition.kind in ("panel", "") else None
    units_file = take("Units", options.units) if definition.kind in ("fanout", "") else None
    known = len(problems)
    profile = _parsed(profile_file, parse_profile, problems)[1] if profile_file else None
    seed = None if profile is None else drawn_seed if options.seed is None else options.seed
    prefix = definition.units.id_prefix or ""
    if earlier:
        cards, seed = earlier.cards, earlier.seed if options.seed is None else options.seed
        tabled = earlier.items
    elif tabled:
        cards = _table_cards(definition, source.path, tabled, most, problems)
        seed = options.seed if tabled.seed is None else tabled.seed
    elif profile is not None and seed is not None and len(problems) == known:
        # With a wrong --n or --seed, one card still shows which fields there are.
        n = 1 if options.n is None or _outside(options.n, 1, most) else options.n
        cards = deal(
            profile, prefix, n, 0 if _outside(seed, 0, dealing.MAX_SEED) else seed, options.steps if n > 1 else ()
        )
    else:
        cards = parse_units_file(units_file, problems) if units_file else _jurors(definition)
    if len(problems) > known or not root["units"]["list"].sound:
        cards = ()  # What they lack may be the slip that was just reported.

    contexts = {name: given for name, path in options.contexts.items() if (given := take(f"Context {name}", path))}
    for context in contexts.values():
        if looks_like_image(context.data):
            problems += image_problems(context)
        else:
            source_text(context, problems)
    relative = definition.brief.template
    template = take("Brief template", relative and posixpath.join(posixpath.dirname(source.path), relative))
    if template and (text := source_text(template, problems)) is not None:
        if not text.strip():
            problems.append(f"Brief template is blank: {template.path}. Write what each unit is to do.")
        said = [f"earlier.{name}" for name in earlier.fields] if earlier else []
        if earlier:
            used = briefs.names_used(text, definition.answer)
            said += placeholder_names(earlier.rounds, used)
            said += (f"item.{name}" for name in (("id", *tabled.columns) if tabled else ()))
            problems += _hearing_problems(options, earlier, used)
        elif tabled and definition.kind != "panel":  # The items were read for these, which told of any that they lack.
            said += (name for name in briefs.names_used(text, definition.answer) if _is_of_item(name))
        said += pairing.PLACEHOLDERS if options.pair or (tabled and tabled.systems) else ()
        problems += pair_problems(definition, tabled, briefs.names_used(text, definition.answer))
        if root["answer"].sound:
            shown = briefs.names_used(text, definition.answer)
            problems += source_problems(definition.answer, shown, contexts, source.path)
        asked = briefs.placeholder_names(definition.answer)
        problems += template_problems(text, template.path, declared, cards, options.vary, [*asked, *said])
        for name, wording in definition.answer.questions.items():
            place = f'the "ask" of field "{name}" in {source.path}'
            problems += template_problems(wording, place, declared, cards, options.vary, said)
    items = tabled.rows if tabled and definition.kind != "panel" else None
    problems += group_problems(
        definition, cards, source.path, earlier.fields if earlier else None, sound=root["answer"].sound, items=items
    )
    if problems or template is None or not cards:
        raise InputError(*problems)
    inputs = ev.Inputs(
        ev.Input.of(source),
        ev.Input.of(template),
        ev.Input.of(profile_file) if profile_file else None,
        ev.Input.of(units_file) if units_file else None,
        {name: ev.Input.of(contexts[name]) for name in definition.brief.context},
    )
    return Draft(definition, profile, seed, cards, inputs, contents, method, earlier, tabled)


def frozen_options(event: ev.RunCreated) -> Options:
    """Those from which `draft` gives this run again."""
    inputs = event.inputs
    return Options(
        definition=inputs.definition.path,
        profile=inputs.profile.path if inputs.profile else None,
        units=inputs.units.path if inputs.units else None,
        people=event.people.file.path if event.people and not event.origin else None,
        items=event.items.file.path if event.items and not event.origin else None,
        contexts={name: given.path for name, given in inputs.contexts.items()},
        n=event.n if inputs.profile else None,
        seed=event.seed,
        steps=event.reusing.steps,
        vary={name: (value,) for name, value in event.cell.values.items()} if event.cell else {},
    )


def _is_of_item(placeholder: str) -> bool:
    return placeholder.startswith("item.") and COLUMN.fits(placeholder.removeprefix("item."))


def _option_problems(options: Options, kind: str, most: int) -> list[str]:
    n, seed, people, more = options.n, options.seed, options.people, _more(most)
    if not kind:
        return []
    rules = [
        (options.where, "--where chooses among the units of an earlier run. Name it with --from RUN."),
        (kind == "panel" and options.units, "A panel takes --profile, not --units."),
        (
            kind == "panel" and not (options.profile or people),
            "A panel needs --profile FILE. A table will do too: --people FILE.",
        ),
        (kind == "panel" and options.profile and people, "A panel takes --profile or --people, not both."),
        (kind != "panel" and people, f"Only a panel takes --people. This definition is a {kind}."),
        (kind != "jury" and options.items, f"Only a jury takes --items. This definition is a {kind}."),
        (
            options.weight is not None and not (people or options.items),
            "--weight names a column of a table. Give that with --people FILE or --items FILE.",
        ),
        (
            options.encoding is not None and not (people or options.items or options.units),
            "--encoding is that of --people, --items or --units. Save other files as UTF-8.",
        ),
        (kind == "panel" and n is None and not people, "A panel needs --n, the number of units to deal."),
        (kind != "panel" and options.profile, f"Only a panel takes --profile. This definition is a {kind}."),
        (kind == "jury" and options.units, "Only a fanout takes --units. A jury lists its units in its definition."),
        (
            kind == "jury" and n is not None and not options.items,
            "A jury has as many units as it lists; --n does not apply.",
        ),
        (kind == "fanout" and n is not None, "A fanout has as many units as it lists; --n does not apply."),
        (
            kind != "panel" and seed is not None and not options.items,
            "A seed only applies to a dealt panel. Leave out --seed.",
        ),
        (kind == "fanout" and not options.units, "A fanout needs --units FILE."),
        (_outside(n, 1, most), f"--n must be an integer from 1 to {most}.{more}"),
        (_outside(seed, 0, dealing.MAX_SEED), f"--seed must be an integer from 0 to {dealing.MAX_SEED}."),
    ]
    return [message for broken, message in rules if broken]


def _follow_up_problems(options: Options, kind: str, earlier: FollowedUnits, most: int) -> list[str]:
    typed = {"--profile": options.profile, "--units": options.units, "--n": options.n, "--people": options.people}
    typed |= {"--items": options.items, "--weight": options.weight, "--encoding": options.encoding}
    needless = " and ".join(flag for flag, value in typed.items() if value is not None)
    rules = [
        (needless, f"A follow-up asks the units of run {earlier.run}. Leave out {needless}."),
        (
            kind and kind != earlier.kind,
            f"Run {earlier.run} is a {earlier.kind}, so its follow-up must be one too. This definition is a {kind}.",
        ),
        (_outside(options.seed, 0, dealing.MAX_SEED), f"--seed must be an integer from 0 to {dealing.MAX_SEED}."),
        (
            len(earlier.cards) > most,
            f"The follow-up has {len(earlier.cards)} units, and init takes {most}. swarm run takes them all.",
        ),
    ]
    return [message for broken, message in rules if broken]


def _hearing_problems(options: Options, earlier: FollowedUnits, used: set[str]) -> Iterator[str]:
    if not hearing.hears(used):
        if earlier.seed is None and options.seed is not None:
            yield "A seed only applies to a dealt panel, or to units that hear each other. Leave out --seed."
    elif hearing.hears(quotes_in(used, earlier.rounds)):
        ids = [str(card["id"]) for card in earlier.cards]
        if not any(map(Quotations(earlier.rounds, used, ids, 0).heard_by, ids)):
            whom = "second juror of an item" if earlier.items else "other unit"
            yield f"The brief quotes peers, and the round before has no {whom} with that answer. Ask at least two."


def _context_problems(given: dict[str, str], declared: tuple[str, ...]) -> list[str]:
    strays = [name for name in given if name not in declared]
    meant = {nearest(name, declared) for name in strays}
    return [f'Context "{name}" is not declared by the definition. {suggest(name, declared)}' for name in strays] + [
        f"The definition needs --context {name}=FILE." for name in declared if not given.get(name) and name not in meant
    ]


def _outside(value: int | None, low: int, high: int) -> bool:
    return value is not None and not (type(value) is int and low <= value <= high)


# Import: a run tree written by `bmad-plus swarm`.


_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z"


class _Record(Struct, frozen=True, rename="camel"):
    schema_version: Literal[1]
    id: str
    n: int
    seed: int | None
    approval: Literal["not-needed", "pending", "user"]
    status: Literal["needs-approval", "ready", "briefed", "tallied"]
    created_at: str
    updated_at: str


def adopted_inputs(read: Read) -> tuple[Definition, tuple[Card, ...]]:
    """The definition and the cards of an imported tree. `read` takes a name within it. Raises InputError."""
    problems: list[str] = []
    source = read("Definition", "definition.json")
    definition = parse_definition(document(source, problems))
    listing = document(read("Cards", "cards.json"), problems)
    listing.distinct([card["id"].matching(UNIT_ID).lower() for card in listing.items(1, MAX_UNITS)], "ids")
    if problems:
        raise InputError(*problems)
    try:
        cards = msgspec.convert(listing.value, tuple[Card, ...])
    except msgspec.ValidationError as error:
        raise InputError(f"Cards are malformed: {listing.source.path}: {error}.") from None
    if any(isinstance(value, float) and not js.is_number(value) for card in cards for value in card.values()):
        raise InputError(f"Cards are malformed: {listing.source.path}: a number is too large.")
    template = read("Brief template", "template.md")
    problems += template_problems(source_text(template, problems) or "", template.path, definition.brief.context, cards)
    for wording in definition.answer.questions.values():
        problems += template_problems(wording, source.path, definition.brief.context, cards)
    for name in definition.brief.context:
        source_text(read(f"Context {name}", f"context/{name}.md"), problems)
    problems += source_problems(definition.answer, [f"context.{c}" for c in definition.brief.context], {}, source.path)
    if problems := problems + group_problems(definition, cards, source.path):
        raise InputError(*problems)
    return definition, cards


def altered_inputs(opening: ev.RunImported, blob: Callable[[Digest], bytes]) -> list[str]:
    """The tree's texts that are not those whose digests its `run.json` gives. Git may have changed their line ends."""
    stated = {f"context/{name}.md": given for name, given in opening.inputs.contexts.items()}
    altered = []
    for name, given in ({"template.md": opening.inputs.template} | stated).items():
        plain = encode(decode(data := blob(opening.files[name])))
        if given.sha256 not in map(digest, (data, plain, plain.replace(b"\n", b"\r\n"))):
            altered.append(name)
    return altered


def adopt(run: str, read: Read, files: dict[str, Digest], product: str, blobs: NewBlobs) -> ev.RunImported:
    problems: list[str] = []
    root = document(read("Run record", "run.json"), problems)
    if problems:
        raise InputError(*problems)
    definition, cards = adopted_inputs(read)
    try:
        record, inputs, settings = (
            msgspec.convert(root.value, _Record),
            msgspec.convert(root.value, ev.Inputs),
            msgspec.convert(root.value, Settings),
        )
    except msgspec.ValidationError as error:
        raise InputError(f"Run record is malformed: {root.source.path}: {error}.") from None
    rules = [
        (record.id == run, f"its id is {record.id}, not the folder's name"),
        ({"budget", "wave"} <= root.value.keys(), "it has no budget or no wave"),
        (record.n == len(cards), f"its n is {record.n} and cards.json has {len(cards)} cards"),
        (set(inputs.contexts) == set(definition.brief.context), "its contexts are not those of definition.json"),
        ((record.approval == "pending") == (record.status == "needs-approval"), "its status does not fit its approval"),
        (record.approval != "not-needed" or record.n <= settings.budget, "it is over budget with no approval"),
        (min(settings.budget, settings.wave) >= 1, "its budget or its wave is below 1"),
        (all(re.fullmatch(_TIME, at) for at in (record.created_at, record.updated_at)), "its times are not UTC times"),
    ]
    if broken := [f"Run record is inconsistent: {root.source.path}: {why}." for holds, why in rules if not holds]:
        raise InputError(*broken)
    return ev.RunImported(
        requires=ev.features_of(definition),
        run=run,
        n=record.n,
        settings=settings,
        product=product,
        inputs=inputs,
        definition=definition,
        seed=record.seed,
        units=tuple(str(card["id"]) for card in cards),
        cards=store_cards(cards, blobs, dealt=definition.kind == "panel"),
        approval=record.approval,
        status=record.status,
        created_at=record.created_at,
        updated_at=record.updated_at,
        files=files,
    )
