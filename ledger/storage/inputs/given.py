"""The inputs that options name: where each path may lead, and a path for each text, dict or data frame."""

import os
import posixpath
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ledger.contracts.definitions.option_types import Inline
from ledger.storage.files.paths import Outside, named_by, recorded, typed
from ledger.text import js
from ledger.text.encoding import encode

STARTER_PROFILE = "buyers.json"
_FORMS, _TABLES = ("definition", "profile"), ("people", "items", "units")


def _each_input(options: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """`change` gets each input's place in a run file, and its path or what stands for one."""
    found = dict(options) | {name: change(name, options[name]) for name in (*_FORMS, *_TABLES) if options.get(name)}
    if "contexts" in options:
        found["contexts"] = {name: change(f"contexts.{name}", one) for name, one in options["contexts"].items()}
    if "vary" in options:
        found["vary"] = {
            name: {key: change(f"vary.{name}.{key}", one) for key, one in values.items()}
            if isinstance(values, dict)
            else values
            for name, values in options["vary"].items()
        }
    return found


def each_path(root: Path, options: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def one(_: str, given: str | Inline) -> str | Inline:
        if isinstance(given, Inline) and given.or_path and os.path.isfile(root / given.value):
            given = str(given.value)
        return given if isinstance(given, Inline) else change(given)

    return _each_input(options, one)


def path_named_in(file: str, path: str) -> str:
    """`path` starts with the folder that is recorded for `file`."""
    if not isinstance(file, Outside):
        return path
    return named_by(file, path.removeprefix(f"{posixpath.dirname(recorded(file))}/"))


def named_in(root: Path, file: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `file` sets. Their paths stay in the project, or in the folder of a file that is outside it."""
    varied_by = dict.fromkeys(options.get("vary", ()), file)
    return each_path(root, options, lambda path: path_named_in(file, path)) | {"varied_by": varied_by}


def varied_path(root: Path, by: str | None, value: str) -> str:
    return typed(root, value) if by is None else named_by(by, value)


def with_paths(options: Mapping[str, Any], path_for: Callable[[str], str]) -> dict[str, Any]:
    """In the types of the table's fields: what is no file goes into `written`, under the path for its place."""
    written = dict(options.get("written", {}))

    def path(place: str, given: str | Inline) -> str:
        if not isinstance(given, Inline):
            return given
        if place in _TABLES:
            from ledger.contracts.tables.records import frame_as_json_lines  # Most runs have no data frame.

            place, data = f"{place}.jsonl", frame_as_json_lines(given.value)
        else:
            data = js.dumps(given.value) if place in _FORMS else encode(given.value)
        written[name := path_for(place)] = data
        return name

    found = _each_input(options, path)
    if named := {name: values for name, values in found.get("vary", {}).items() if isinstance(values, dict)}:
        found["vary"] |= {name: tuple(values) for name, values in named.items()}
        found["vary_files"] = {name: tuple(values.values()) for name, values in named.items()}
    return found | {"written": written}
