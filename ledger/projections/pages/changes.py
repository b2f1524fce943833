"""A commit's diff for the page: every file, each cut by itself, and each line with its number."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ledger.projections.pages.marking import marked

ROOM = 150_000
"""Characters, for all the files of one diff. A small file is never cut for the sake of a large one."""
_LEAST_ROOM = 500
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")

Pieces = list[tuple[str, bool]]


class Line(Struct, frozen=True):
    kind: str
    number: int | None
    """In the new file, which is what findings cite; for a removed line, in the old."""
    pieces: Pieces


class FileChange(Struct, frozen=True):
    name: str
    added: int
    removed: int
    lines: list[Line]
    left_out: int
    """Characters."""


def _share(sizes: Sequence[int]) -> int:
    """The most that one file may take."""
    left = ROOM
    for waiting, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        if size > left // waiting:
            return max(left // waiting, _LEAST_ROOM)
        left -= size
    return ROOM


def _name(heading: str) -> str:
    """Git names the file twice, and the same unless it was renamed."""
    names = heading.removeprefix("diff --git ")
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    return new.replace("b/", "", 1) if old.replace("a/", "", 1) == new.replace("b/", "", 1) else names


def _split(pieces: Pieces) -> Iterator[Pieces]:
    line: Pieces = []
    for text, changed in pieces:
        *ended, rest = text.split("\n")
        for part in ended:
            yield [*line, (part, changed)]
            line = []
        line.append((rest, changed))
    yield line


def _numbered(diff: Sequence[str]) -> Iterator[Line]:
    old = new = 0
    for kind, block in marked(diff):
        for pieces in _split(block):
            if kind == "hunk" and (hunk := _HUNK.match(pieces[0][0])):
                old, new = int(hunk[1]), int(hunk[2])
            if kind in ("hunk", "file") or not (old or new):
                yield Line(kind, None, pieces)
                continue
            yield Line(kind, old if kind == "removed" else new, pieces)
            old, new = old + (kind != "added"), new + (kind != "removed")


def file_changes(diff: str) -> list[FileChange]:
    files = [file.removesuffix("\n") for file in re.split(r"(?m)^(?=diff --git )", diff) if file]
    most, found = _share([len(file) for file in files]), []
    for file in files:
        body = file.partition("\n@@")[2]
        shown = [line for line in file[:most].split("\n") if not line.startswith("\\")]  # "No newline at end of file"
        name, left_out = _name(file.partition("\n")[0]), max(0, len(file) - most)
        found.append(FileChange(name, body.count("\n+"), body.count("\n-"), list(_numbered(shown)), left_out))
    return found
