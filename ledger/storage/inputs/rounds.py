"""The later rounds of a run that lists them: frozen with the first, checked before any is asked, and begun in turn."""

from collections.abc import Callable, Iterator
from typing import cast

from msgspec.structs import replace

from ledger import events as ev
from ledger.blobs import NewBlobs, is_erased
from ledger.contracts.definitions.options import MAX_DRIVEN_UNITS, Options
from ledger.contracts.questions.conditions import parse_condition
from ledger.contracts.shape import Source
from ledger.core.swarm.cards import FollowedUnits
from ledger.core.swarm.draft import draft
from ledger.core.swarm.following import followed_units, past_round
from ledger.core.swarm.models import with_models
from ledger.core.swarm.rounds import PastRound
from ledger.core.swarm.state import Swarm
from ledger.errors import InputError, SwarmError
from ledger.storage.ledger.create import unsaved_run
from ledger.storage.ledger.store import new_blobs
from ledger.version import VERSION

_NOBODY = ev.Actor("", "login", False, None)
_USUAL_TEXT = "word " * 60


def next_round(last: Swarm, earlier: FollowedUnits, id: str) -> tuple[ev.RunCreated, NewBlobs]:
    """The first event of the round after `last`. Raises SwarmError."""
    series, blobs = cast(ev.Series, last.series), new_blobs()
    inputs, *_ = (one.inputs for one in series.later)
    frozen = {given.path: given.sha256 for one in series.later for given in one.inputs.labelled().values()}
    if any(is_erased(last.blob(name)) for name in frozen.values()):
        raise SwarmError(f"A context of run {last.id} was erased, so its later rounds cannot be asked.")
    for name in frozen.values():
        blobs.keep(last.blob(name))
    contexts = {name: given.path for name, given in inputs.contexts.items()}
    drafted = draft(
        Options(definition=inputs.definition.path, contexts=contexts),
        lambda label, path: Source(label, path, last.blob(frozen[path])),
        0,
        MAX_DRIVEN_UNITS,
        earlier=earlier,
    )
    opening = drafted.created(id, last.opening.settings, VERSION, blobs)
    is_approved = last.approval != "not-needed"  # One that still waits for that is only ever rehearsed.
    following = ev.Series(series.number + 1, series.of, is_approved, series.later[1:])
    opening = replace(opening, reuse=ev.Reuse(on=True)) if last.opening.reusing.on else opening
    if last.models:
        opening = with_models(opening, drafted.cards, Options(), last.models)
    return _in_series(opening, following), blobs


def _in_series(opening: ev.RunCreated, series: ev.Series) -> ev.RunCreated:
    return replace(opening, series=series, requires=tuple(dict.fromkeys((*opening.requires, ev.ROUNDS))))


def rehearsed(run: Swarm, before: tuple[PastRound, ...]) -> Iterator[Swarm]:
    """The later rounds in memory, as if every unit had answered. Raises what beginning them would raise.

    `before` are the rounds that `run` follows.
    """
    rounds = before
    while (series := run.series) and series.later:
        fields = run.definition.answer.fields
        said = {name: field.holding(_USUAL_TEXT) if field.free_text else "" for name, field in fields.items()}
        answers = dict.fromkeys(run.cards, said)
        for text in series.later[0].where:
            parse_condition(text, fields, list(run.cards.values()))
        rounds = (*rounds, past_round(run, answers))
        opening, blobs = next_round(run, followed_units(run, (), run.erased_cards, rounds), run.id)
        run = cast(Swarm, unsaved_run(opening, blobs, _NOBODY))
        yield run


def with_later_rounds(
    opening: ev.RunCreated,
    blobs: NewBlobs,
    options: Options,
    read: Callable[[str, str], Source],
    before: tuple[PastRound, ...],
) -> ev.RunCreated:
    """Freeze the later rounds' inputs with the first's, and check them all. Raises SwarmError."""
    if options.is_study or opening.definition.kind == "fanout":
        raise InputError("Rounds go with one panel or jury, and not with a study or a fanout. Take out [[rounds]].")

    def frozen(label: str, path: str) -> ev.Input:
        blobs.keep((source := read(label, path)).data)
        return ev.Input.of(source)

    later = []
    for one in options.later:
        contexts = {name: frozen(f"Context {name}", path) for name, path in one.contexts.items()}
        texts = frozen("Definition", one.definition), frozen("Brief template", one.template)
        later.append(ev.LaterRound(ev.Inputs(*texts, None, None, contexts), one.where))
    opening = _in_series(opening, ev.Series(1, len(later) + 1, False, tuple(later)))
    for _ in rehearsed(cast(Swarm, unsaved_run(opening, blobs, _NOBODY)), before):
        pass
    return opening
