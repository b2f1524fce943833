"""The questions in a brief: their wording, and the order in which each unit is shown their options."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ledger.contracts.answer import Contract
from ledger.contracts.fields import Field
from ledger.contracts.template import placeholders, split

ALL = "questions"
"""The placeholder for the whole questionnaire."""

Part = tuple[bool, str]
"""Whether it is a placeholder, and then its name or else the text."""


def _in_order(field: Field, name: str, seed: int, unit: str) -> Field:
    def lot(option: tuple[int, str]) -> bytes:
        return hashlib.sha256(f"{seed}:{unit}:{name}:{option[0]}".encode()).digest()

    return replace(field, values=tuple(value for _, value in sorted(enumerate(field.values), key=lot)))


def shown_to(contract: Contract, seed: int | None, unit: str) -> Contract:
    """With the options of its shuffled fields in this unit's order. A run with no seed shuffles by 0."""
    shuffled = {name: _in_order(f, name, seed or 0, unit) for name, f in contract.fields.items() if f.shuffle}
    return Contract(contract.required, contract.fields | shuffled) if shuffled else contract


def placeholder_names(contract: Contract) -> list[str]:
    worded = [f"ask.{name}" for name, field in contract.fields.items() if field.ask]
    return [ALL, *worded, *(f"options.{name}" for name in contract.fields)]


def _parts(text: str) -> list[Part]:
    return [(index % 2 == 1, part) for index, part in enumerate(split(text))]


def _listed(contract: Contract, names: Iterable[str]) -> Iterator[Part]:
    for number, name in enumerate(names):
        optional, ask = "" if name in contract.required else " (optional)", contract.fields[name].ask
        yield False, ("\n" if number else "") + f'- "{name}"{optional}: '
        yield from [*_parts(ask), (False, "\n  Give ")] if ask else ()
        yield from ((True, f"options.{name}"), (False, "."))


def with_questions(template: str, contract: Contract) -> Iterator[Part]:
    """The template with each wording in its place. A wording or a shuffle that it has no place for comes last."""
    for is_name, part in _parts(template):
        if is_name and part == ALL:
            yield from _listed(contract, contract.fields)
        elif is_name and part.startswith("ask."):
            yield from _parts(contract.fields[part.removeprefix("ask.")].ask or "")
        else:
            yield is_name, part
    used = placeholders(template)
    unplaced = [
        name
        for name, field in contract.fields.items()
        if (field.ask and f"ask.{name}" not in used) or (field.shuffle and f"options.{name}" not in used)
    ]
    if unplaced and ALL not in used:
        yield from ((False, "\nQuestions, by the field that answers each:\n"), *_listed(contract, unplaced))
        yield False, "\n"


def names_used(template: str, contract: Contract) -> set[str]:
    """The placeholders of the template and of the wordings."""
    texts = [template, *(field.ask for field in contract.fields.values() if field.ask)]
    return {name for text in texts for name in placeholders(text)}
