"""Where reports and exports go. They are not part of the run: no event names them, and `rebuild` leaves them be."""

import os
import posixpath
from collections.abc import Callable, Iterable
from pathlib import Path

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.paths import PathLike, inside
from ledger.storage.reading import start_of
from ledger.storage.writing import Folder

_TELLING = 16 << 20
"""Bytes, which hold the first line of any export."""
SUFFIXES = {
    "html": (".html", ".htm"),
    "csv": (".csv",),
    "jsonl": (".jsonl", ".ndjson"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "other": (".json", ".md", ".ods", ".parquet", ".pdf", ".tsv", ".xls", ".xlsx"),
}


def format_of(path: PathLike) -> str | None:
    """What its suffix promises."""
    suffix = os.path.splitext(path)[1].lower()
    return next((format for format, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def destination(root: Path, out: PathLike | None, run: str, name: str) -> str:
    if out is None:
        return f"{layout.REPORTS}/{run}/{name}"
    path = inside(root, "--out", out)
    if not path or os.fspath(out).endswith(("/", "\\")) or os.path.isdir(root / path):
        raise SwarmError(f"--out is a folder: {out}. Name a file, such as {posixpath.join(path, name)}.")
    if os.fspath(out) == "-":
        raise SwarmError("--out takes a file, not -. Without --out, an export as CSV or JSON lines goes to stdout.")
    if _in_state(path) and not path.startswith(f"{layout.REPORTS}/"):
        raise SwarmError(f"--out may not write in the BMAD+ state tree, except under {layout.REPORTS}/: {out}.")
    if (promised := format_of(path)) and promised != (format := format_of(name)):
        raise SwarmError(
            f"--out {out} would hold {format}, which a program that goes by the suffix cannot open. "
            f"Name it {os.path.splitext(out)[0]}.{format}."
        )
    return path


def _in_state(path: str) -> bool:
    return layout.folded(path.partition("/")[0]) == layout.STATE


def write_export(
    root: Path, path: str, data: bytes | Iterable[bytes], what: str, is_earlier: Callable[[bytes], bool]
) -> str:
    """Write it, over nothing but an earlier output of its kind, and give the absolute path."""
    if os.path.lexists(root / path) and not is_earlier(start_of(root / path, _TELLING)):
        raise SwarmError(f"{path} exists and is not an earlier {what}; it is kept. Move it, or give another --out.")
    scratch = f"{path.rpartition('/')[0]}/.new-{os.urandom(8).hex()}".lstrip("/")
    folder = Folder(root, scratch, private=_in_state(path))
    try:
        folder.put(path, data)
    except OSError as error:
        if os.path.lexists(root / scratch):
            folder.remove(scratch)
        raise SwarmError(
            f"The {what} could not be written to {root / path}: {error.strerror}. "
            "Close it if it is open elsewhere, or give another --out."
        ) from None
    return str(root / path)
