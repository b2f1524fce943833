"""From `init`'s options and files to a definition and its cards, or to every problem in them."""

import posixpath
from collections.abc import Callable

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import Digest, NewBlobs
from ledger.contracts.definition import Definition, parse_definition
from ledger.contracts.profile import Profile, parse_profile
from ledger.contracts.settings import Settings
from ledger.contracts.shape import ABSENT, Node, Source, document, source_text
from ledger.contracts.template import template_problems
from ledger.contracts.units import MAX_UNITS, Card, jury_cards, parse_units_file
from ledger.core.swarm.cards import store_cards
from ledger.errors import InputError, SwarmError
from ledger.methods import dealing, pick
from ledger.text.encoding import digest
from ledger.text.spelling import nearest, suggest

MAX_DRIVEN_UNITS = 100_000
"""Of a panel whose agents we start. `init` keeps MAX_UNITS, since each of its units needs files."""

Read = Callable[[str, str], Source]
"""A label and a path to the file. Raises SwarmError."""


class Options(Struct, frozen=True, kw_only=True):
    definition: str | None
    profile: str | None = None
    units: str | None = None
    contexts: dict[str, str] = {}
    n: int | None = None
    seed: int | None = None
    vary: dict[str, tuple[str, ...]] = {}
    repeat: int | None = None
    """These two make it a study."""


class Draft(Struct, frozen=True):
    """A run in all but its id."""

    definition: Definition
    profile: Profile | None
    seed: int | None
    cards: tuple[Card, ...]
    inputs: ev.Inputs
    contents: dict[Digest, bytes]
    method: int
    """Of dealing."""

    def created(self, run: str, settings: Settings, product: str, blobs: NewBlobs) -> ev.RunCreated:
        for content in self.contents.values():
            blobs.keep(content)
        return ev.RunCreated(
            requires=ev.features_of(self.definition),
            run=run,
            n=len(self.cards),
            settings=settings,
            product=product,
            inputs=self.inputs,
            definition=self.definition,
            seed=self.seed,
            method=self.method,
            units=tuple(str(card["id"]) for card in self.cards),
            cards=store_cards(self.cards, blobs, dealt=self.profile is not None),
        )


def draft(options: Options, read: Read, drawn_seed: int, most: int = MAX_UNITS, method: int = dealing.LATEST) -> Draft:
    """Raises InputError with all that is wrong. `drawn_seed` is used for a panel that names none."""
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
        root = document(source, problems)
    else:  # The walk goes on, as for one that is not JSON, so that the other files' problems are told too.
        source = Source("Definition", options.definition, b"")
        root = Node(ABSENT, source, problems, failed=True)
    definition = parse_definition(root)
    declared = definition.brief.context if root["brief"]["context"].sound else None
    problems += _option_problems(options, definition.kind, most)
    problems += _context_problems(options.contexts, declared) if declared is not None else []

    profile_file = take("Profile", options.profile) if definition.kind in ("panel", "") else None
    units_file = take("Units", options.units) if definition.kind in ("fanout", "") else None
    known = len(problems)
    profile = parse_profile(document(profile_file, problems)) if profile_file else None
    seed = None if profile is None else drawn_seed if options.seed is None else options.seed
    prefix = definition.units.id_prefix or ""
    if profile is not None and seed is not None and len(problems) == known:
        # With a wrong --n or --seed, one card still shows which fields there are.
        n = 1 if options.n is None or _outside(options.n, 1, most) else options.n
        cards = deal(profile, prefix, n, 0 if _outside(seed, 0, dealing.MAX_SEED) else seed)
    else:
        cards = parse_units_file(units_file, problems) if units_file else jury_cards(definition.units.listed, prefix)
    if len(problems) > known or not root["units"]["list"].sound:
        cards = ()  # What they lack may be the slip that was just reported.

    contexts = {name: given for name, path in options.contexts.items() if (given := take(f"Context {name}", path))}
    for context in contexts.values():
        source_text(context, problems)
    relative = definition.brief.template
    template = take("Brief template", relative and posixpath.join(posixpath.dirname(source.path), relative))
    if template and (text := source_text(template, problems)) is not None:
        if not text.strip():
            problems.append(f"Brief template is blank: {template.path}. Write what each unit is to do.")
        problems += template_problems(text, template.path, declared, cards, options.vary)
    problems += group_problems(definition, cards, source.path)
    if problems or template is None:
        raise InputError(*problems)
    inputs = ev.Inputs(
        ev.Input.of(source),
        ev.Input.of(template),
        ev.Input.of(profile_file) if profile_file else None,
        ev.Input.of(units_file) if units_file else None,
        {name: ev.Input.of(contexts[name]) for name in definition.brief.context},
    )
    return Draft(definition, profile, seed, cards, inputs, contents, method)


def _option_problems(options: Options, kind: str, most: int) -> list[str]:
    n, seed = options.n, options.seed
    more = f" swarm run takes up to {MAX_DRIVEN_UNITS}." if most < MAX_DRIVEN_UNITS else ""
    if not kind:
        return []
    rules = [
        (kind == "panel" and options.units, "A panel takes --profile, not --units."),
        (kind == "panel" and not options.profile, "A panel needs --profile FILE."),
        (kind == "panel" and n is None, "A panel needs --n, the number of units to deal."),
        (kind != "panel" and options.profile, f"Only a panel takes --profile. This definition is a {kind}."),
        (kind == "jury" and options.units, "Only a fanout takes --units. A jury lists its units in its definition."),
        (kind == "jury" and n is not None, "A jury has as many units as it lists; --n does not apply."),
        (kind == "fanout" and n is not None, "A fanout has as many units as it lists; --n does not apply."),
        (kind != "panel" and seed is not None, "A seed only applies to a dealt panel. Leave out --seed."),
        (kind == "fanout" and not options.units, "A fanout needs --units FILE."),
        (_outside(n, 1, most), f"--n must be an integer from 1 to {most}.{more}"),
        (_outside(seed, 0, dealing.MAX_SEED), f"--seed must be an integer from 0 to {dealing.MAX_SEED}."),
    ]
    return [message for broken, message in rules if broken]


def _context_problems(given: dict[str, str], declared: tuple[str, ...]) -> list[str]:
    strays = [name for name in given if name not in declared]
    meant = {nearest(name, declared) for name in strays}
    return [f'Context "{name}" is not declared by the definition. {suggest(name, declared)}' for name in strays] + [
        f"The definition needs --context {name}=FILE." for name in declared if not given.get(name) and name not in meant
    ]


def _outside(value: int | None, low: int, high: int) -> bool:
    return value is not None and not (type(value) is int and low <= value <= high)


def group_problems(definition: Definition, cards: tuple[Card, ...], path: str) -> list[str]:
    return [
        f'Tally groupBy field "{field}" is absent from unit {lacking["id"]}. '
        f"In {path}, tally.groupBy takes fields that every card has. {suggest(field, lacking)}"
        for field in definition.tally.group_by
        if (lacking := next((card for card in cards if field not in card), None))
    ]
