"""Take a diff apart for a page: its files, its lines with their numbers, and the words that changed within a line."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

Pieces = list[tuple[str, bool]]
"""A text in pieces, each changed or not."""
Marked = tuple[str, Pieces]
"""Some lines of one kind: added, removed, file, hunk or kept."""

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_MOST_WORDS = 1500


def _pieces(words: Sequence[str], changed: bool) -> Pieces:
    """The space after the last word is never marked."""
    text = "".join(words)
    bare = text.rstrip()
    return [piece for piece in ((bare, changed), (text[len(bare) :], False)) if piece[0]]


def _replaced(before: str, after: str) -> Iterator[Marked]:
    old, new = (re.findall(r"\w+\s*|\S\s*|\s+", text) for text in (before, after))
    bare_old, bare_new = ([word.rstrip() for word in words] for words in (old, new))
    matcher = difflib.SequenceMatcher(None, bare_old, bare_new) if max(len(old), len(new)) <= _MOST_WORDS else None
    if matcher is None or matcher.ratio() < 0.4:  # In a rewrite, marking the stray words in common is only noise.
        yield from (("removed", [(before, False)]), ("added", [(after, False)]))
        return
    steps = matcher.get_opcodes()
    yield "removed", [piece for tag, i, j, _, _ in steps for piece in _pieces(old[i:j], tag != "equal")]
    yield "added", [piece for tag, _, _, i, j in steps for piece in _pieces(new[i:j], tag != "equal")]


def _kinds(diff: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each line without its sign. Git's `---` and `+++` lines name a file, and are no change."""
    heading = False
    for line in diff:
        heading = line.startswith("diff --git ") or (heading and not line.startswith("@@"))
        if heading:
            yield "file", line
        else:
            yield _KINDS.get(line[:1], "kept"), line[1:] if line[:1] in ("+", "-", " ") else line


def marked(diff: Sequence[str]) -> list[Marked]:
    blocks: list[Marked] = []
    for kind, group in groupby(_kinds(diff), lambda line: line[0]):
        text = "\n".join(line for _, line in group)
        if kind == "added" and blocks and blocks[-1][0] == "removed":
            blocks += _replaced(blocks.pop()[1][0][0], text)
        else:
            blocks.append((kind, [(text, False)]))
    return blocks


ROOM = 150_000
"""Characters, for all the files of one diff. A small file is never cut for the sake of a large one."""
_LEAST_ROOM = 500
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})")


class DiffLine(Struct, frozen=True):
    kind: str
    number: int | None
    """In the new file, which is what findings cite; for a removed line, in the old."""
    pieces: Pieces


class FileDiff(Struct, frozen=True):
    name: str
    added: int
    removed: int
    lines: list[DiffLine]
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


def _numbered(diff: Sequence[str]) -> Iterator[DiffLine]:
    old = new = 0
    for kind, block in marked(diff):
        for pieces in _split(block):
            if kind == "hunk" and (hunk := _HUNK.match(pieces[0][0])):
                old, new = int(hunk[1]), int(hunk[2])
            if kind in ("hunk", "file") or not (old or new):
                yield DiffLine(kind, None, pieces)
                continue
            yield DiffLine(kind, old if kind == "removed" else new, pieces)
            old, new = old + (kind != "added"), new + (kind != "removed")


def file_changes(diff: str) -> list[FileDiff]:
    files = [file.removesuffix("\n") for file in re.split(r"(?m)^(?=diff --git )", diff) if file]
    most, found = _share([len(file) for file in files]), []
    for file in files:
        body = file.partition("\n@@")[2]
        shown = [line for line in file[:most].split("\n") if not line.startswith("\\")]  # "No newline at end of file"
        name, left_out = _name(file.partition("\n")[0]), max(0, len(file) - most)
        found.append(FileDiff(name, body.count("\n+"), body.count("\n-"), list(_numbered(shown)), left_out))
    return found
