"""A reviewer sees only what lies above the review's base, and whoever starts the review chooses that base."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.core.caveats import Known
from ledger.core.register import RunNoted, note_of
from ledger.core.review.approvals import blocked_under
from ledger.core.review.state import Review
from ledger.core.state import Run
from ledger.core.tries import Block
from ledger.errors import Mismatch
from ledger.flows.review import git
from ledger.storage import catalog
from ledger.storage.namesakes import readable
from ledger.storage.register import read_register


def require_start_within(root: Path, run: Run, base: str) -> None:
    """Raises Mismatch unless the review began at the commit `base`, or at one that it contains."""
    if not isinstance(review := run.opening, ev.ReviewCreated) or review.base_commit == base:
        return
    began = f"the review began at {review.base} ({review.base_commit[:10]})"
    if (start := git.commit_of(root, review.base_commit)) is None or git.commit_of(root, base) is None:
        raise Mismatch(None, f"{began}, and git cannot tell here whether {base[:10]} contains that. Fetch the history")
    if not git.contains(root, base, start):
        raise Mismatch(
            None,
            f"{began}, which {base[:10]} does not contain, so no reviewer saw what lies between them. "
            f"List it with: git log {base[:10]}..{start[:10]} (a shallow clone needs git fetch --unshallow first)",
        )


def reviews_in(root: Path) -> Iterator[Review]:
    """The project's, newest first. They have not been replayed."""
    for id in catalog.newest_first(root):
        if isinstance(readable(root, id, 1), Review) and isinstance(run := readable(root, id), Review):
            yield run


def _blocks_under(root: Path, run: Review, told: Sequence[Block] = ()) -> list[Block]:
    """By the other reviews, deleted ones too. What a page has `told` holds unless the project knows better."""
    notes: dict[str, RunNoted] = {id: one for id, one in read_register(root).latest().items() if one.kind == run.kind}
    for other in reviews_in(root):
        if other.id not in notes or other.seq >= notes[other.id].seq:  # A ledger may have been cut.
            notes[other.id] = note_of(other)
    others = [note for id, note in notes.items() if id != run.id]
    found = blocked_under(run.opening.base_commit, others, cache(partial(git.contains, root)))
    return [*found, *(block for block in told if block.run not in notes or run.id not in notes)]


def with_blocks_under(root: Path, run: Run, known: Known) -> Known:
    under = _blocks_under(root, run) if isinstance(run, Review) else []
    gone = {block.run for block in under}.difference(catalog.ledger_ids(root)).union(known.gone)
    return replace(known, under=tuple(under), gone=tuple(sorted(gone)))


def require_no_block_under(root: Path, run: Review, told: Sequence[Block]) -> None:
    """Raises Mismatch if the review began on work that another one blocked, by the project or as a page has `told`."""
    for block in _blocks_under(root, run, told):
        raise Mismatch(
            None,
            f"the review began at {run.opening.base}, which holds commit {block.commit[:10]}, and {block.run} blocked "
            "that or withdrew its approval. If it is merged already, name the branch to merge into with --base",
        )
