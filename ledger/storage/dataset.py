"""An export as a SQLite file, for Datasette or plain `sqlite3`."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ledger.projections.rows import Row, plain
from ledger.text import js

APPLICATION_ID = b"SWEX"
"""Not the ledger's: neither file is ever taken for the other."""


def is_dataset(data: bytes) -> bool:
    return data.startswith(b"SQLite format 3\0") and data[68:72] == APPLICATION_ID


def _cell(value: object) -> object:
    if isinstance(value, str):
        return plain(value)
    return js.compact(value) if isinstance(value, list | tuple) else value


def _stored(row: Row) -> dict[str, Any]:
    return {name: _cell(value) for name, value in row.items()}


def dataset(runs: Sequence[Row], units: Sequence[Row]) -> bytes:
    from sqlite_utils import Database  # It takes as long to import as all the rest.

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.sqlite")
        with closing(Database(path, execute_plugins=False)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
            database.table("runs").insert_all(map(_stored, runs), pk="run")
            rows = [_stored(row) for row in units]
            table = database.table("units")
            table.create(_types(rows), pk=("run", "unit"), foreign_keys=[("run", "runs", "run")])
            table.insert_all(rows)
        return path.read_bytes()


def _types(rows: Sequence[Row]) -> dict[str, Any]:
    """From all rows: sqlite-utils looks at the first hundred, which may be unanswered or of another run."""
    types: dict[str, Any] = {}
    for name in rows[0]:
        seen = {type(row[name]) for row in rows} - {type(None)}
        types[name] = str if not seen or str in seen else float if float in seen else int
    return types
