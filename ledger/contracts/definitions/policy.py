"""`.swarm/policy.toml`: what a team requires of every clone."""

import re
from typing import Any

from msgspec import Struct

from ledger.contracts.definitions.toml import key_lines, parse_toml
from ledger.contracts.recorded import AGENTS
from ledger.contracts.shape import Schema, Source
from ledger.errors import InputError
from ledger.text.escaping import clipped, suggest

LABEL = "The policy"
MOST_BYTES = 1 << 20
REMOTE_NAME = r"\w[\w./-]{0,99}"


class Policy(Struct, frozen=True, kw_only=True):
    witness: str | None = None
    """The git remote at which each run is noted."""
    gates: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    """Patterns as in .gitignore, from the folder that holds `.swarm`."""
    reviewers: int | tuple[str, ...] = 0
    """How many must approve, or which agents."""
    signed_verdicts: bool = False

    @property
    def binds_reviews(self) -> bool:
        return bool(self.gates or self.protect or self.reviewers or self.signed_verdicts)


_LISTS = {"gates": '["make test"]', "protect": '["tests/", "*.lock"]', "reviewers": '2, or ["claude", "codex"]'}
_MOST = {"gates": 100, "protect": 1000, "reviewers": 10}


def is_pattern(glob: str) -> bool:
    """Whether it is a line of .gitignore that can match a file within the project."""
    from pathspec import GitIgnoreSpec  # Only what protects files pays for it.

    if glob[:1] in ("", "#") or ".." in glob.split("/") or re.search(r"\{.*,.*\}|\n", glob) or len(glob) > 500:
        return False
    try:
        GitIgnoreSpec.from_lines([glob])
    except ValueError:
        return False
    return True


def _as_meant(key: str, value: Any) -> Any:
    """One text stands for a list of one, and a path may be spelt as a shell or Windows has it."""
    if key not in _LISTS or not isinstance(value, str | list):
        return value
    items = (value,) if isinstance(value, str) else tuple(value)
    if key == "protect" and all(isinstance(item, str) for item in items):
        return tuple(re.sub(r"^(!?)\./", r"\1/", item.replace("\\", "/").strip()) for item in items)
    return items


def _list_problem(key: str, value: object) -> str | None:
    if key == "reviewers" and type(value) is int and 1 <= value <= _MOST[key]:
        return None
    texts = isinstance(value, tuple) and all(isinstance(one, str) and one.strip() and "\0" not in one for one in value)
    if not (texts and isinstance(value, tuple) and len(value) <= _MOST[key]):
        return f"takes up to {_MOST[key]} entries in {key}, and none that is empty. Write: {key} = {_LISTS[key]}"
    for one in value:
        if key == "reviewers" and one not in AGENTS:
            return f'names the reviewer "{clipped(one, 60)}", which is no agent. {suggest(one, AGENTS)}'
        if key == "protect" and not is_pattern(one):
            return f'protects "{clipped(one, 60)}", which is no pattern as in .gitignore. Write: {key} = {_LISTS[key]}'
    return None


def _problem(key: str, value: object) -> str | None:
    if key not in Policy.__struct_fields__:
        return f'has no key "{clipped(key, 60)}". {suggest(key, Policy.__struct_fields__)}'
    if key == "witness" and not (isinstance(value, str) and re.fullmatch(REMOTE_NAME, value)):
        return 'takes the name of a git remote as its witness. Write: witness = "origin"'
    if key == "signed_verdicts" and not isinstance(value, bool):
        return "takes true or false for signed_verdicts, with no quotes."
    return _list_problem(key, value) if key in _LISTS else None


def policy_schema() -> Schema:
    """Without its title."""

    def listed(key: str, one: Schema, description: str, *others: Schema) -> Schema:
        several = {"type": "array", "items": one, "maxItems": _MOST[key]}
        return {"description": description, "anyOf": [several, one, *others]}

    text, number = (
        {"type": "string", "pattern": r"\S"},
        {"type": "integer", "minimum": 1, "maximum": _MOST["reviewers"]},
    )
    remote = {"type": "string", "pattern": f"^{REMOTE_NAME}$"}
    properties = {
        "witness": {"description": "The git remote at which each run is noted.", **remote},
        "gates": listed("gates", text, "Commands that each reviewed commit must pass."),
        "protect": listed("protect", text, "Files that a change may not touch, as patterns of .gitignore."),
        "reviewers": listed("reviewers", {"enum": list(AGENTS)}, "How many must approve, or which agents.", number),
        "signed_verdicts": {"description": "Count a verdict only if a listed signer signed it.", "type": "boolean"},
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}


def parse_policy(source: Source) -> Policy:
    """Raises InputError. An unknown key is refused, since a misspelt requirement would otherwise be none."""
    written, text = parse_toml(source)
    values = {key: _as_meant(key, value) for key, value in written.items()}
    wrong = {key: problem for key, value in values.items() if (problem := _problem(key, value))}
    if wrong:
        lines = key_lines(text)
        raise InputError(*(f"{source.path}, line {lines[key][0]}: {source.label} {why}" for key, why in wrong.items()))
    return Policy(**values)
