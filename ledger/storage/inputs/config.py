"""Read the files that configure a call: the project's chains, and a run file or an `options.json`."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from ledger.contracts.definitions.chain import CHAIN_FILE, Recipe, parse_chains
from ledger.contracts.definitions.option_types import IN_PYTHON, PART, Inline
from ledger.contracts.definitions.options import OPTIONS_FILE, RUN_FILE, overridden, parse_options_file, table
from ledger.contracts.inspection import repeated_keys
from ledger.contracts.shape import Source, document, grouped
from ledger.contracts.tables.selection import QUOTE_PATTERN
from ledger.errors import InputError, SwarmError
from ledger.storage.files.paths import PathLike, input_path, typed
from ledger.storage.files.reading import packaged, read_input, read_source
from ledger.storage.inputs.given import STARTER_PROFILE, each_path, named_in, with_paths

_MOST_BYTES = 1 << 20


def read_chains(root: Path, file: PathLike | None) -> tuple[Source, dict[str, Recipe]]:
    if file or os.path.lexists(root / CHAIN_FILE):
        source = read_input(root, "Chain file", file or CHAIN_FILE)
    else:
        source = Source("Chain file", "(packaged)", packaged("data/chains.json"))
    problems: list[str] = []
    recipes = parse_chains(source, problems)
    if problems:
        raise InputError(*grouped(problems))
    return source, recipes


def names_folder(root: Path, given: PathLike) -> bool:
    """Whether it is meant as a run file or a folder, and not as a run, whose id holds no slash and no dot."""
    text = os.fspath(given)
    held = any(os.path.lexists(root / text / name) for name in (RUN_FILE, OPTIONS_FILE))
    return "/" in text or "\\" in text or is_run_file(text) or held


def is_run_file(path: object) -> bool:
    return isinstance(path, str) and path.lower().endswith(".toml")


def _file_of(root: Path, given: PathLike) -> str:
    """`given` is a run file, an options file, or the folder of either."""
    path = input_path(root, "The run's file or folder", given)
    if is_run_file(path) or posixpath.basename(path) == OPTIONS_FILE:
        return path
    held = [name for name in (RUN_FILE, OPTIONS_FILE) if os.path.lexists(root / path / name)]
    if len(held) == 1:
        return type(path)(posixpath.join(path, held[0]))
    if held:
        raise SwarmError(f"{path} holds both {RUN_FILE} and {OPTIONS_FILE}. Name the one that you mean.")
    stray = os.path.isfile(root / path) and not path.endswith(".json")
    advice = "Name a .toml file or a folder that `swarm new` wrote, or give --definition FILE."
    missing = f"{posixpath.join(path, RUN_FILE)} or {OPTIONS_FILE}"
    raise SwarmError(f"There is no {missing}. {advice}" + (f" {QUOTE_PATTERN}" if stray else ""))


def _read_options(root: Path, path: str) -> dict[str, Any]:
    problems: list[str] = []
    source = read_source(root, "Options", path, _MOST_BYTES)
    options = parse_options_file(document(source, problems))
    if problems := problems or repeated_keys(source, "Keep the one that you mean."):
        raise InputError(*problems)
    return options


def saved_in(root: Path, given: PathLike) -> dict[str, Any]:
    """The options that a run file or a folder sets, as it has them."""
    from ledger.storage.inputs.run_file import options_of

    path = _file_of(root, typed(root, given))
    return options_of(root, path) if is_run_file(path) else _read_options(root, path)


def _as_given(root: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """A starter has its definition and its profile in its run file, which their usual names then stand for."""
    found = dict(given)
    for name, usual in (("definition", ("panel.json", "jury.json")), ("profile", (STARTER_PROFILE,))):
        if isinstance(path := found.get(name), str) and posixpath.basename(path) in usual:
            beside = posixpath.join(posixpath.dirname(path), RUN_FILE)
            found[name] = beside if os.path.lexists(root / beside) and not os.path.lexists(root / path) else path
    return found


@contextmanager
def chosen(root: Path, target: object, given: Mapping[str, Any], *, anywhere: bool = False) -> Iterator[dict[str, Any]]:
    """The options of a new run: those that are `given`, over those of the run file, dict or folder `target`.

    With `anywhere`, a path of the call itself may lie outside the project. A problem that is raised meanwhile is told
    by its place in the run file.
    """

    def found(path: PathLike) -> str:
        return typed(root, path) if anywhere else os.fspath(path)

    given = _as_given(root, each_path(root, given, found))
    parts = {name: given.pop(name) for name, o in table("run").items() if o.type is PART and name in given}
    definition = given.get("definition")
    if target is None and isinstance(definition, Inline) and "questions" in definition.value:
        target = given.pop("definition").value
    elif target is None and is_run_file(definition):
        target = given.pop("definition")
    elif target is None and parts and definition is None:
        target = {}
    if isinstance(target, str | os.PathLike):
        target = _file_of(root, found(target))
    if isinstance(target, Mapping) or is_run_file(target):
        from ledger.storage.inputs.run_file import told_by_place  # Other runs start faster without it.

        with told_by_place(root, cast("str | Mapping[str, Any]", target), parts, given, found) as options:
            yield options
        return
    if parts:
        raise SwarmError(f"{next(iter(parts))} is a key of a run file, so it cannot go with a definition.")
    if isinstance(target, str):
        given = overridden(named_in(root, target, _read_options(root, target)), given)
    if is_run_file(profile := given.get("profile")):
        from ledger.storage.inputs.run_file import cards_of

        given["profile"] = cards_of(root, cast(str, profile))
    yield with_paths(given, lambda place: f"{IN_PYTHON}#{place}")
