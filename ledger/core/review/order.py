"""Which issues depend on which, and so the order in which they are worked on and merged."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from ledger.contracts.shape import Source
from ledger.methods.dependencies import dependencies
from ledger.text.encoding import text_of

Depends = dict[str, tuple[str, ...]]


def depends_of(files: Mapping[str, Source]) -> tuple[Depends, Depends]:
    """By issue, those that it depends on: among these issues, and beyond them. `#7` also names the issue 007."""
    known = {id.lstrip("0"): id for id in files} | {id: id for id in files}
    among: Depends = {}
    beyond: Depends = {}
    for id, file in files.items():
        for name in dependencies(text_of(file.data)):
            other = known.get(name) or known.get(name.lstrip("0"))
            found = among if other else beyond
            found[id] = tuple(dict.fromkeys((*found.get(id, ()), other or name)))
    return among, beyond


def circle(depends: Depends) -> list[str]:
    """Issues that wait for each other, with the first again at the end. Empty if there are none."""
    try:
        TopologicalSorter(depends).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def in_order(ids: Iterable[str], depends: Mapping[str, Sequence[str]]) -> list[str]:
    """As given, but each after those that it depends on."""
    place = {id: number for number, id in enumerate(ids)}
    sorter, ordered = TopologicalSorter({id: depends.get(id, ()) for id in place}), []
    sorter.prepare()
    while ready := sorted(sorter.get_ready(), key=place.__getitem__):
        ordered += ready
        sorter.done(*ready)
    return ordered


def with_dependents(id: str, depends: Depends) -> list[str]:
    """The issue, and then all that depend on it, however indirectly."""
    found = {id: None}
    for other in TopologicalSorter(depends).static_order():
        if not found.keys().isdisjoint(depends.get(other, ())):
            found[other] = None
    return list(found)
