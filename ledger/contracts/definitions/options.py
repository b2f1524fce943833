"""`options.json`: the options of `swarm run`, kept in the folder with the run's other files."""

import posixpath
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

from msgspec import Struct

from ledger.contracts import limits
from ledger.contracts.definitions.definition import CONTEXT_NAME
from ledger.contracts.definitions.study import MODEL
from ledger.contracts.shape import Node
from ledger.text import js

OPTIONS_FILE = "options.json"
NAME_LENGTH = 200
MOST_PARAMS = 50
_KEYS = (
    "schemaVersion",
    "definition",
    "profile",
    "units",
    "people",
    "items",
    "weight",
    "encoding",
    "contexts",
    "n",
    "seed",
    "vary",
    "repeat",
    "isolate",
    "agent",
    "model",
    "wave",
    "maxCost",
    "temperature",
    "maxTokens",
    "params",
    "price",
)
_TYPED_ONLY = {
    "command": "--command",
    "gate": "--gate",
    "gates": "--gate",
    "baseUrl": "--base-url",
    "keyEnv": "--key-env",
    "approved": "--approved",
}
"""A folder may come from someone else, so it cannot start a program, send a key elsewhere, or approve itself."""


class RunOptions(Struct, frozen=True, kw_only=True):
    """Named as the arguments of `run`. Paths start at the project's folder."""

    definition: str | None = None
    profile: str | None = None
    units: str | None = None
    people: str | None = None
    items: str | None = None
    weight: str | None = None
    encoding: str | None = None
    contexts: dict[str, str] = {}
    n: int | None = None
    seed: int | None = None
    from_run: str | None = None
    where: tuple[str, ...] = ()
    vary: dict[str, tuple[str, ...]] = {}
    repeat: int | None = None
    vary_folders: dict[str, str] = {}
    isolate: bool | None = None
    gates: tuple[str, ...] = ()
    agent: str | None = None
    model: str | None = None
    wave: int | None = None
    max_cost: float | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    params: dict[str, Any] = {}
    price: str | Sequence[float] | None = None


def parse_run_options(root: Node) -> RunOptions:
    """Checks the types. The ranges are checked where the same options from a command line are."""
    for key, flag in _TYPED_ONLY.items():
        if root[key].given:
            root[key].report("cannot be set in a file", f"remove it, and give {flag} on the command line.")
    root.keys(*_KEYS, *(key for key in _TYPED_ONLY if root[key].given))
    root["schemaVersion"].integer(*limits.SCHEMA_VERSION)
    vary = {name: _values(node) for name, node in root["vary"].entries(limits.MOST_FACTORS, CONTEXT_NAME).items()}
    contexts = root["contexts"].entries(limits.CONTEXTS.most, CONTEXT_NAME)
    return RunOptions(
        definition=path_at(root["definition"]),
        profile=path_at(root["profile"]) if root["profile"].given else None,
        units=path_at(root["units"]) if root["units"].given else None,
        people=path_at(root["people"]) if root["people"].given else None,
        items=path_at(root["items"]) if root["items"].given else None,
        weight=_name(root["weight"]),
        encoding=_name(root["encoding"]),
        contexts={name: path_at(node) for name, node in contexts.items()},
        n=_whole(root["n"]),
        seed=_whole(root["seed"]),
        vary=vary,
        repeat=_whole(root["repeat"]),
        vary_folders=dict.fromkeys(vary, posixpath.dirname(root.source.path)),
        isolate=_flag(root["isolate"]),
        agent=_name(root["agent"]),
        model=_name(root["model"]),
        wave=_whole(root["wave"]),
        max_cost=_number(root["maxCost"]),
        temperature=_number(root["temperature"]),
        max_tokens=_whole(root["maxTokens"]),
        params={name: node.value for name, node in root["params"].entries(MOST_PARAMS, None).items()},
        price=[node.number() for node in root["price"].items(2, 2)] if root["price"].given else None,
    )


def path_at(node: Node) -> str:
    """A path in the file starts at the file's own folder, so the folder can be copied or renamed."""
    return posixpath.join(posixpath.dirname(node.source.path), node.text(limits.PATH_LENGTH))


def _values(node: Node) -> tuple[str, ...]:
    items = node.items(*limits.FACTOR_VALUES)
    return tuple(js.as_text(v.value) if js.is_number(v.value) else v.text(limits.FACTOR_VALUE_LENGTH) for v in items)


def _whole(node: Node) -> int | None:
    return node.integer(0, limits.LARGEST_NUMBER) if node.given else None


def _flag(node: Node) -> bool | None:
    if node.given and not isinstance(node.value, bool):
        node.fail("must be true or false")
    return node.value is True if node.given else None


def _number(node: Node) -> float | None:
    return node.number() if node.given else None


def _name(node: Node) -> str | None:
    return node.text(NAME_LENGTH) if node.given else None


def overridden(saved: RunOptions, typed: RunOptions) -> RunOptions:
    """What is typed wins. A saved model and its settings are the saved agent's, and a saved price is the model's."""
    merged = {name: getattr(saved, name) for name in RunOptions.__struct_fields__}
    if typed.agent and saved.agent and typed.agent != saved.agent:
        merged |= {"model": None, "temperature": None, "max_tokens": None, "params": {}, "price": None}
    if typed.model and saved.model and typed.model != saved.model:
        merged["price"] = None
    if typed.people and saved.profile:  # Its size was that of a dealt panel.
        merged |= {"profile": None, "n": None}
    if typed.from_run:  # Its units are those of the earlier run.
        merged |= dict.fromkeys(("profile", "units", "people", "items", "weight", "encoding", "n", "seed"))
    if typed.profile:
        merged |= {"people": None, "weight": None, "encoding": None}
    fixed = {*typed.contexts, *([MODEL] if typed.model else [])}
    merged["vary"] = {name: values for name, values in saved.vary.items() if name not in fixed}
    merged["vary_folders"] = {name: folder for name, folder in saved.vary_folders.items() if name not in typed.vary}
    merged["contexts"] = {name: path for name, path in saved.contexts.items() if name not in typed.vary}
    if MODEL in typed.vary:
        merged |= {"model": None, "price": None}
    for name, before in merged.items():
        if (value := getattr(typed, name)) is not None:
            merged[name] = before | value if isinstance(value, dict) else value
    return RunOptions(**merged)


# Numbers as a Python caller has them: those of NumPy and pandas are not `int` or `float`.


T = TypeVar("T")


def plain(value: T) -> T:
    """The same number as a built-in one. Anything else is left for its own check to refuse."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    return int(value) if isinstance(value, Integral) else float(value)  # type: ignore[return-value]
