"""An export as a SQLite file, for Datasette or plain `sqlite3`."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ledger.projections.rows import plain
from ledger.projections.views import Row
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


def dataset(runs: Sequence[Row], units: Callable[[], Iterable[Row]]) -> Iterator[bytes]:
    """The file, in pieces. `units` is read twice: once for the columns' types."""
    from sqlite_utils import Database  # It takes as long to import as all the rest.

    with tempfile.TemporaryDirectory(prefix="swarm-ledger-") as folder:
        path = Path(folder, "export.sqlite")
        with closing(Database(path, execute_plugins=False)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
            database.table("runs").insert_all(map(_stored, runs), pk="run")
            table = database.table("units")
            types = _types(map(_stored, units())) or {"run": str, "unit": str}
            table.create(
                types,
                pk=[name for name in ("run", "cell", "unit") if name in types],
                foreign_keys=[("run", "runs", "run")],
            )
            table.insert_all(map(_stored, units()))
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 20), b"")


def _types(rows: Iterable[Row]) -> dict[str, Any]:
    """From all rows: sqlite-utils looks at the first hundred, which may be unanswered or of another run."""
    seen: dict[str, set[type]] = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            seen[name].add(type(value))
    return {
        name: str if str in types or types == {type(None)} else float if float in types else int
        for name, types in seen.items()
    }
