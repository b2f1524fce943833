"""The kinds of run, and what the core needs of each. A kind's modules are loaded when a run of that kind is opened.

Each room that tells kinds apart does so in one `match` on a run's first event, which ends in `assert_never`. So mypy
names every place that a new kind has to be added to, and every part that it lacks.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, assert_never

from msgspec import Struct

from ledger import events as ev
from ledger.blobs import ReadBlob
from ledger.core.state import Run

if TYPE_CHECKING:
    from ledger.core.caveats import CaveatsFound, ProjectKnowledge

E = TypeVar("E", bound=ev.Opening, contravariant=True)
R = TypeVar("R", bound=Run, contravariant=True)


class Replay(Protocol[E, R]):
    """A module that holds each event to the rules of its kind, and counts in `checked` what it could check."""

    def check_opening(self, event: E, blob: ReadBlob, checked: Counter[str], /) -> None: ...

    def check_event(self, run: R, entry: ev.Entry, checked: Counter[str], /) -> None: ...


class Kind(Struct, Generic[E, R], frozen=True):
    """`E` is the first event of such a run, and `R` its state, whose methods answer all other questions about it."""

    begin: Callable[[E, dict[str, Any]], R]
    """The state after the first event, given the fields that every run has."""
    caveats: "Callable[[R, ProjectKnowledge], CaveatsFound]"
    """Those that only this kind can have."""
    replay: Callable[[], Replay[E, R]]
    """Most verbs replay nothing, so this is loaded on demand."""


def kind_of(opening: ev.FirstEvent) -> Kind[Any, Any]:
    match opening:
        case ev.RunCreated() | ev.RunImported():
            return _swarm()
        case ev.StudyCreated():
            return _study()
        case ev.ChainCreated():
            return _chain()
        case ev.ReviewCreated():
            return _review()
        case _:
            assert_never(opening)


@cache
def _swarm() -> Kind[Any, Any]:
    from ledger.core.swarm import caveats, state

    def replay() -> Replay[ev.SwarmOpening, state.Swarm]:
        from ledger.core.swarm import replay

        return replay

    return Kind[ev.SwarmOpening, state.Swarm](state.begin, caveats.own_caveats, replay)


@cache
def _study() -> Kind[Any, Any]:
    from ledger.core import study

    return Kind[ev.StudyCreated, study.Study](study.begin, study.own_caveats, lambda: study)


@cache
def _chain() -> Kind[Any, Any]:
    from ledger.core import chain

    return Kind[ev.ChainCreated, chain.Chain](chain.begin, chain.own_caveats, lambda: chain)


@cache
def _review() -> Kind[Any, Any]:
    from ledger.core.review import approvals, replay, state

    return Kind[ev.ReviewCreated, state.Review](state.begin, approvals.own_caveats, lambda: replay)
