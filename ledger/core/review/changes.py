"""What a reader must not miss in a commit's files. Briefs quote these words, so they never change."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ledger import events as ev
from ledger.methods.changes import ChangedFile, is_test, named_by, steers
from ledger.text.escaping import count

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_named_by = lru_cache(64)(named_by)


@lru_cache(8)
def patterns(globs: tuple[str, ...]) -> "GitIgnoreSpec":
    """Raises ValueError."""
    from pathspec import GitIgnoreSpec  # Only --protect pays for it.

    return GitIgnoreSpec.from_lines(globs)


def is_protected(review: ev.ReviewCreated, file: ChangedFile) -> bool:
    """So is a copied file, which is not the coder's to publish."""
    ours = [path.removeprefix(review.prefix) for path in file.paths if path.startswith(review.prefix)]
    copied = any(f"{path}/".startswith(f"{copy}/") for path in ours for copy in review.copies)
    return copied or (bool(review.protect) and any(map(patterns(review.protect).match_file, ours)))


def protected(review: ev.ReviewCreated, work: ev.WorkCommitted | None) -> list[str]:
    return [file.was or file.path for file in (work.files if work else ()) if is_protected(review, file)]


def remarks(review: ev.ReviewCreated, work: ev.WorkCommitted, file: ChangedFile) -> Iterator[str]:
    if is_protected(review, file):
        yield "protected"
    if file.change == "deleted" and is_test(file.path):
        yield "a test file was deleted"
    elif file.was and is_test(file.was) and not is_test(file.path):
        yield "a test file was renamed out of the tests"
    elif file.tests_removed:
        yield f"{count(file.tests_removed, 'test')} deleted"
    elif is_test(file.path) and file.removed > file.added:
        yield f"tests shortened by {count(file.removed - file.added, 'line')}"
    for command in review.checks:
        if any(steers(path, _named_by(command)) for path in file.paths):
            yield f"read by the gate `{command}`"
    if file.path in work.exposing:
        yield "holds a value from a copied or .env file"


def described(file: ChangedFile) -> str:
    how = f"renamed from {file.was}" if file.was else file.change
    return f"{file.path} ({how}, +{file.added} -{file.removed})"


def pointed_out(review: ev.ReviewCreated, work: ev.WorkCommitted | None) -> list[str]:
    if work is None:
        return []
    said = ((file, "; ".join(remarks(review, work, file))) for file in work.files)
    return [f"{described(file)}: {words}" for file, words in said if words]
