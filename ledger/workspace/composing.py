"""Find the approved changes that, carried onto a base one after another, give exactly a tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ledger.core.review.proof import CommitProof
from ledger.workspace import trees

_MOST_ELSEWHERE = 20
"""Of the changes to other files than those in question, the newest are tried: the base may have renamed a file."""
_MOST_SPARE_TRIES = 2000


class Carried(Struct, frozen=True):
    """What the commit of a proof changes since `start`: its own work, or that with all the work beneath it."""

    at: int
    """The place of the proof."""
    start: str
    commit: str


class Composed(Struct):
    """The nearest that approved changes come to the tree."""

    tree: str
    distance: int
    changes: tuple[Carried, ...] = ()
    gave_up: bool = False


def _worth_trying(root: Path, proofs: Sequence[CommitProof], onto: str, goal: str) -> list[Carried]:
    every = [
        Carried(at, start, proof.commit)
        for at, proof in enumerate(proofs)
        for start in dict.fromkeys((proof.base, proof.works[0].start))
    ]
    have = trees.trees_of(root, (commit for one in every for commit in (one.start, one.commit)))
    every = [one for one in every if one.start in have and one.commit in have]
    changed = set(trees.paths(root, onto, goal))
    touched = dict(zip(every, trees.paths_of_each(root, [(one.start, one.commit) for one in every]), strict=True))
    near = [one for one in every if touched[one] & changed]
    near.sort(key=lambda one: (have[one.commit] != goal, not touched[one] <= changed))
    return near + [one for one in every if not touched[one] & changed][:_MOST_ELSEWHERE]


def compose(
    root: Path,
    proofs: Sequence[CommitProof],
    counts: Callable[[Carried, str, str], bool],
    span: tuple[str, str],
    on_the_way: Iterable[str],
) -> Composed:
    """From the first tree of `span` to the second. `proofs` are newest first, and each is used at most once.

    `counts` is asked, with the trees before and after it, only of a change that would help: one that comes nearer,
    or gives what other work began on, or gives a tree that is known to lie `on_the_way`.
    """
    onto, goal = span
    changes, first = _worth_trying(root, proofs, onto, goal), Composed(onto, trees.distance(root, onto, goal))
    have = trees.trees_of(root, (commit for one in changes for commit in (one.start, one.commit)))
    built_on, seen, best = {*on_the_way, *(have[one.start] for one in changes)}, {onto}, first
    tries = len(changes) + min(10 * len(changes) + 100, _MOST_SPARE_TRIES)

    def further(here: Composed) -> Iterator[Composed]:
        nonlocal tries
        used = {one.commit for one in here.changes}
        for change in (one for one in changes if one.commit not in used):
            if (tries := tries - 1) < 0:
                return
            if (tree := trees.carried(root, change.start, change.commit, here.tree)) and tree not in seen:
                distance = trees.distance(root, tree, goal)
                helps = distance < here.distance or built_on & {tree, have[change.commit]}
                if helps and counts(change, here.tree, tree):
                    seen.add(tree)
                    yield Composed(tree, distance, (*here.changes, change))

    open_ways = [further(first)]
    while open_ways and best.distance:
        if (step := next(open_ways[-1], None)) is None:
            open_ways.pop()
        else:
            best = min(best, step, key=lambda one: one.distance)
            open_ways.append(further(step))
    best.gave_up = tries < 0
    return best
