"""Read the texts that a jury compares: columns of its table, or folders of files with matching names."""

import glob
import os
import posixpath
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ledger import events as ev
from ledger.contracts import limits
from ledger.contracts.definitions.option_types import Inline
from ledger.contracts.definitions.options import Options
from ledger.contracts.recorded import Card
from ledger.contracts.shape import Source
from ledger.contracts.tables.headed import open_table
from ledger.contracts.tables.people_and_items import paired_items
from ledger.contracts.tables.records import frame_as_json_lines
from ledger.contracts.tables.selection import EMPTY, Selection, TableRequest, Wanted
from ledger.errors import SwarmError
from ledger.methods.pairing import systems_named
from ledger.seal import encode
from ledger.storage.files.paths import Outside, input_path, recorded
from ledger.storage.files.reading import read_input
from ledger.storage.inputs.item_files import names_files, read_item_files
from ledger.text.encoding import digest
from ledger.text.escaping import first_few

ReadItems = Callable[[Wanted, TableRequest, list[str]], tuple[ev.Input, Selection]]
_TASKS = ("prompt", "question", "instruction", "input", "query", "task")


def task_columns(root: Path, options: Mapping[str, Any]) -> list[str]:
    """The table's columns that plainly say what the texts reply to. What is wrong with it is told later."""
    try:
        systems, given = [name.lower() for name in systems_named(options["pair"])], options["items"]
        if isinstance(given, Inline):
            source = Source("Items", "items.jsonl", frame_as_json_lines(given.value))
        else:
            source = read_input(root, "Items", given, limits.ITEMS_BYTES)
    except SwarmError:
        return []
    table = open_table(source, ["id", *systems], [], options.get("encoding"))
    return [name for name in _TASKS if table and name not in systems and len(table.find(name)) == 1]


def _folders(root: Path, start: str, typed: dict[str, str], *, outside: bool) -> dict[str, str]:
    """By system, those that lie in `start`."""
    paths = {name: posixpath.normpath(posixpath.join(start, one)) for name, one in typed.items()}
    found = {name: path for name, path in paths.items() if os.path.isdir(root / path)}
    return {name: Outside(path) if outside else input_path(root, "--pair", path) for name, path in found.items()}


def _outputs(root: Path, folder: str, encoding: str | None, problems: list[str]) -> tuple[ev.Input, dict[str, Card]]:
    """By its path below the folder, without the suffix: each file's `path` and `text`."""
    pattern = f"{glob.escape(folder)}/**/*"
    wanted = Wanted(("text",), ("path",))
    file, taken = read_item_files(root, type(folder)(pattern), wanted, encoding, problems)
    return file, {str(row["id"]): row for row in taken.rows}


def read_pairs(
    root: Path, options: Options, wanted: Wanted, request: TableRequest, read: ReadItems, problems: list[str]
) -> tuple[ev.Input, Selection]:
    """`--items` is a table with the systems' columns, or the folder that holds their folders.

    Beside their folders it may also be a table or a pattern, which tells the items and what else the brief shows.
    """
    given, typed = options.items or "", {name: request.headings.get(name, name) for name in wanted.systems}
    is_file = bool(options.inline("Items", given))
    path = given if is_file or given == "." else input_path(root, "Items", given)
    is_folder, outside = not is_file and os.path.isdir(root / path), isinstance(path, Outside)
    folders = _folders(root, path if is_folder else posixpath.dirname(path), typed, outside=outside)
    if len(folders) < len(typed) and not is_folder:
        folders = _folders(root, ".", typed, outside=False)
    is_table = is_file or not (is_folder or names_files(root, path))
    if is_table:
        file, taken = read(wanted, request, of_table := list[str]())
        if not of_table or len(folders) < len(typed):
            problems += of_table
            return file, taken
    elif lacking := [one for name, one in typed.items() if name not in folders]:
        place = f"in {recorded(path)}" if is_folder and path != "." else "in the project"
        raise SwarmError(
            f"--pair names no folder {place}: {first_few(lacking, 5)}. For columns, give their table: --items FILE"
        )
    files = {name: _outputs(root, folder, request.encoding, problems) for name, folder in folders.items()}
    rest, digests = replace(wanted, systems=()), [file.sha256 for file, _ in files.values()]
    if is_table or (rest.columns and not is_folder):
        file, taken = read(rest, request, problems)
        digests.append(file.sha256)
    elif rest.columns:
        raise SwarmError(
            f'The run uses "{rest.columns[0]}" of each item, which folders do not have. '
            "Give it in a table whose ids are the files' names: --items FILE"
        )
    else:
        names = "*" if is_folder else posixpath.basename(path)
        found = (row for _, own in files.values() for row in own.values())
        ids = {str(row["id"]) for row in found if fnmatch(posixpath.basename(str(row["path"])), names)}
        taken = Selection(tuple({"id": id} for id in sorted(ids)))
    listed = ev.Input(recorded(path), digest(encode(digests)))
    if problems:
        return listed, Selection()

    def joined(row: Card) -> Card:
        keys = str(row["id"]), posixpath.splitext(str(row["id"]))[0]
        texts = {name: next((own[k]["text"] for k in keys if k in own), EMPTY) for name, (_, own) in files.items()}
        return {name: (row | texts)[name] for name in ("id", *wanted.columns)}

    paired = paired_items(listed.path, list(map(joined, taken.rows)), wanted, problems)
    return listed, replace(taken, rows=paired.rows, among=paired.among, warnings=paired.warnings)
