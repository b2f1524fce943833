"""Where reports and exports go. They are not part of the run: no event names them, and `rebuild` leaves them be."""

import os
import posixpath
from pathlib import Path

from ledger import layout
from ledger.errors import SwarmError
from ledger.storage.paths import PathLike, inside

SUFFIXES = {
    "html": (".html", ".htm"),
    "csv": (".csv",),
    "jsonl": (".jsonl", ".ndjson"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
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
    if (format := format_of(name)) != format_of(path) and os.path.splitext(path)[1]:
        raise SwarmError(
            f"--out {out} would hold {format}, which a program that goes by the suffix cannot open. "
            f"Name it {os.path.splitext(out)[0]}.{format}."
        )
    return path


def _in_state(path: str) -> bool:
    return layout.folded(path.partition("/")[0]) == layout.STATE
