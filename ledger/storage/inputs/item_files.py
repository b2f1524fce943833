"""Read the files that a jury judges one by one: those of a pattern, or one document."""

import glob
import os
import posixpath
import re
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts import limits
from ledger.contracts.shape import MOST_UNKNOWN, Source
from ledger.contracts.tables.people_and_items import file_items
from ledger.contracts.tables.reader import as_utf8, is_workbook
from ledger.contracts.tables.selection import Selection, Wanted
from ledger.errors import InputError, SwarmError
from ledger.seal import encode
from ledger.storage.files.paths import Outside, recorded
from ledger.storage.files.reading import read_input
from ledger.storage.inputs.documents import as_text, is_document
from ledger.text.encoding import digest
from ledger.text.escaping import count

_WILDCARD = re.compile(r"[*?[]")
_DOCUMENTS = (".pdf", ".docx", ".doc", ".rtf", ".odt", ".pptx")
_WORD_LOCK = "~$"
"""How the file starts that Word keeps beside an open document."""


def names_files(root: Path, path: str) -> bool:
    """Whether `--items` names files to judge, and no table."""
    return path.lower().endswith(_DOCUMENTS) if os.path.lexists(root / path) else bool(_WILDCARD.search(path))


def _matching(root: Path, pattern: str) -> list[str]:
    """Like a shell's, a wildcard passes over names that start with a dot."""
    found = (path for path in glob.iglob(pattern, root_dir=root, recursive=True) if not os.path.isdir(root / path))
    paths = sorted(set(islice(found, limits.MOST_ITEMS + 1)))
    if len(paths) > limits.MOST_ITEMS:
        raise SwarmError(f"--items matches more than {limits.MOST_ITEMS} files: {pattern}. Narrow the pattern.")
    if not (paths := [path for path in paths if not os.path.basename(path).startswith(_WORD_LOCK)]):
        raise SwarmError(f"--items matches no file: {pattern}. Paths start at the project's folder, {root}.")
    return paths


def read_item_files(
    root: Path, pattern: str, wanted: Wanted, encoding: str | None, problems: list[str]
) -> tuple[ev.Input, Selection]:
    """A document counts as its text, in the digest too: another release of its library may read it otherwise."""
    is_one = os.path.lexists(root / pattern)
    folder = "/".join(takewhile(lambda part: is_one or not _WILDCARD.search(part), pattern.split("/")[:-1]))
    shown = posixpath.dirname(recorded(Outside(f"{folder}/*"))) if isinstance(pattern, Outside) else folder
    files, digests, lacks, size, known = list[Source](), {}, list[str](), 0, len(problems)
    for path in [pattern] if is_one else _matching(root, pattern):
        file = read_input(root, "Item", Outside(path) if isinstance(pattern, Outside) else path)
        if isinstance(pattern, Outside):
            file = replace(file, path=shown + Path(path).as_posix().removeprefix(folder))
        try:
            text, lacking = as_text(file)
        except InputError as error:
            problems += error.problems
        else:
            digests[file.path], size = digest(text.data), size + len(text.data)
            is_coded = encoding and not is_document(file.data) and not is_workbook(file.data)
            files.append((as_utf8(file, (), problems, encoding) if is_coded else None) or text)
            lacks += lacking
        if size > limits.ITEMS_BYTES:
            raise SwarmError(f"The files of {pattern} exceed {limits.ITEMS_BYTES >> 20} MiB. Narrow the pattern.")
        if len(problems) > known + MOST_UNKNOWN:
            break
    listed = ev.Input(shown + pattern.removeprefix(folder), digest(encode(sorted(digests.items()))))
    if len(problems) > known:
        return listed, Selection()
    taken = file_items(listed.path, shown, sorted(files, key=lambda file: file.path), wanted, None, problems)
    more = [f"The same goes for {count(len(lacks) - 10, 'more document')}."] if lacks[10:] else []
    return listed, replace(taken, warnings=(*taken.warnings, *lacks[:10], *more))
