"""What a reader must not miss in a commit's files. Briefs quote these words, so they never change."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ledger import events as ev
from ledger.methods.changes import ChangedFile, is_test, named_by, steers
from ledger.text.escaping import count

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_named_by = lru_cache(64)(named_by)
_SETTINGS = re.compile(
    r"(?:^|/)(?:(?:conftest|sitecustomize|usercustomize|noxfile|pytest|unittest)\.py|(?:pytest|unittest)/__\w+__\.py"
    r"|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|setup\.cfg|pyproject\.toml|package\.json|\.npmrc|\.rspec"
    r"|(?:GNUm|[Mm])akefile|[^/]+\.mk|[Jj]ustfile|Rakefile|(?:spec|test)_helper\.rb|phpunit\.xml(?:\.dist)?"
    r"|(?:jest|vitest|vite|playwright|cypress|karma)\.(?:conf|config|setup)\.\w+|\.mocharc[.\w]*"
    r"|\.cargo/config(?:\.toml)?|pom\.xml|build\.gradle(?:\.kts)?)$"
)
"""Files that decide what a test run does, however the gate comes to start it."""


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


def remarks(review: ev.ReviewCreated, work: ev.WorkCommitted, file: ChangedFile, *, wide: bool) -> Iterator[str]:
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
    elif wide and is_test(file.path) and file.removed:
        yield f"{count(file.removed, 'line')} of tests rewritten"
    readers = [command for command in review.checks if any(steers(path, _named_by(command)) for path in file.paths)]
    yield from (f"read by the gate `{command}`" for command in readers)
    if wide and review.gates and not readers and any(map(_SETTINGS.search, file.paths)):
        yield "can change what a gate runs, or how it ends"
    if file.path in work.exposing:
        yield "holds a value from a copied or .env file"


def described(file: ChangedFile) -> str:
    how = f"renamed from {file.was}" if file.was else file.change
    return f"{file.path} ({how}, +{file.added} -{file.removed})"


def pointed_out(review: ev.ReviewCreated, work: ev.WorkCommitted | None, *, wide: bool = True) -> list[str]:
    """Without `wide`, only what the briefs of earlier methods hold."""
    if work is None:
        return []
    said = ((file, "; ".join(remarks(review, work, file, wide=wide))) for file in work.files)
    return [f"{described(file)}: {words}" for file, words in said if words]
