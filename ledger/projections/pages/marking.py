"""A unified diff for the eye: a pitch is often one long line, so the words that changed are marked within it."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

Marked = tuple[str, list[tuple[str, bool]]]
"""A block's kind (added, removed, file, hunk or kept), and its text in pieces, each changed or not."""

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_MOST_WORDS = 1500


def _pieces(words: Sequence[str], changed: bool) -> list[tuple[str, bool]]:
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
