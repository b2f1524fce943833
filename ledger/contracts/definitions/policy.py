"""`.swarm/policy.toml`: what a team requires of every clone."""

import re

from msgspec import Struct

from ledger.contracts.definitions.toml import key_lines, parse_toml
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.text.escaping import clipped, suggest

LABEL = "The policy"
MOST_BYTES = 1 << 20
REMOTE_NAME = r"\w[\w./-]{0,99}"


class Policy(Struct, frozen=True, kw_only=True):
    witness: str | None = None
    """The git remote at which each run is noted."""


def _problem(key: str, value: object) -> str | None:
    if key not in Policy.__struct_fields__:
        return f'has no key "{clipped(key, 60)}". {suggest(key, Policy.__struct_fields__)}'
    if key == "witness" and not (isinstance(value, str) and re.fullmatch(REMOTE_NAME, value)):
        return 'takes the name of a git remote as its witness. Write: witness = "origin"'
    return None


def parse_policy(source: Source) -> Policy:
    """Raises InputError. An unknown key is refused, since a misspelt requirement would otherwise be none."""
    values, text = parse_toml(source)
    wrong = {key: problem for key, value in values.items() if (problem := _problem(key, value))}
    if wrong:
        lines = key_lines(text)
        raise InputError(*(f"{source.path}, line {lines[key][0]}: {source.label} {why}" for key, why in wrong.items()))
    return Policy(**values)
