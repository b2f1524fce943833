"""Warn of what looks like a secret in an input or a reply, or like personal data in a table, without repeating it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from ledger.contracts.recorded import Card
from ledger.contracts.shape import Source, source_text
from ledger.text.encoding import as_printed
from ledger.text.escaping import first_few
from ledger.text.secrets import findings

_MOST_LINES = 5


def _places(source: Source) -> str:
    found = findings(source_text(source, []) or "")
    places = ", ".join(f"line {line} ({what})" for line, what in list(found.items())[:_MOST_LINES])
    return places + (f" and {len(found) - _MOST_LINES} more" if len(found) > _MOST_LINES else "")


def secret_warnings(contexts: Mapping[str, Source]) -> Iterator[str]:
    for name, source in contexts.items():
        if places := _places(source):
            yield (
                f'Context "{name}" looks as if it holds a secret: {source.path}, {places}. A context is copied '
                "into every brief and into the ledger. Take the secret out; if a run has it, revoke it and erase it "
                f"with: swarm redact RUN --context {name} --reason TEXT"
            )


def lasting_warnings(source: Source) -> Iterator[str]:
    """For a template, an issue or a units file, which no redaction erases whole."""
    if places := _places(source):
        yield (
            f"The {source.label.lower()} looks as if it holds a secret: {source.path}, {places}. "
            "It goes into briefs, and stays on record."
        )


def reply_warnings(run: str, replies: Iterable[tuple[str, bytes]]) -> tuple[str, ...]:
    """At most one warning, for all the replies together. Each reply comes with its unit."""
    found: dict[str, str] = {}
    texts = ((unit, as_printed(data).replace("\0", "")) for unit, data in replies)
    while some := list(islice(texts, 50)):
        if findings("\n".join(text for _, text in some)):  # Few hold any, so many are searched at once first.
            found |= {unit: what for unit, text in some for what in findings(text).values()}
    if not found:
        return ()
    places = first_few([f"{unit} ({what})" for unit, what in found.items()], _MOST_LINES)
    return (
        f"A reply looks as if it holds a secret: {places}. It is in the ledger now. If it is one, revoke it, and "
        f"erase it with: swarm redact {run} --unit {next(iter(found))} --reason TEXT",
    )


def diff_warning(run: str, issue: str, diff: bytes) -> str | None:
    """A warning if a line that the diff adds looks like a secret."""
    added = "\n".join(line[1:] for line in as_printed(diff).split("\n") if line.startswith("+"))
    if not (found := findings(added)):
        return None
    return (
        f"The change for issue {issue} looks as if it adds a secret ({next(iter(found.values()))}). It is on the "
        "branch and in the ledger now. If it is one, revoke it, do not push the branch, and erase it with: "
        f"swarm redact {run} --unit {issue} --reason TEXT"
    )


_LOOKED_AT = 2000
"""How many rows are searched, and how many characters of each cell."""
_HEADINGS = {
    "email addresses": r"(?:\w+_)?(?:e_?mail|mail|courriel|correo)(?:_?ad+ress?e?)?",
    "phone numbers": r"(?:\w+_)?(?:(?:tele)?phone|tel|telefono?|mobile?|portable|handy)(?:_?(?:number|nummer|no|nr))?",
    "names": (
        r"(?:(?:first|last|full|given|family|middle|sur|fore|nick|user|customer|client|contact|respondent|vor|nach)_?)?"
        r"name|nom|prenom|nom_de_famille|nom_complet|nombre|apellidos?|nome|cognome|naam"
    ),
}
_EMAIL = r"\w@[\w-]+\.[^\W\d]{2}"
_PHONE = r"(?<![\w.+-])(?:\+\d|\(\d{2,4}\)|0\d|\d{3}(?=[ .-]\d{3}[ .-]\d{4}))(?:[ .()-]{0,2}\d){7,13}(?!\d)"
_DATE = r"\d\d[ .-]\d\d[ .-]\d{4}(?!\d)"
_FLAG_VALUES = {"yes", "no", "true", "false", "0", "1"}


def _has_phone(cell: str) -> bool:
    return any(not re.match(_DATE, found[0]) for found in re.finditer(_PHONE, cell))


def _seems_to_hold(name: str, cells: Sequence[str]) -> str | None:
    if any(re.search(_EMAIL, cell) for cell in cells):
        return "email addresses"
    if any(map(_has_phone, cells)):
        return "phone numbers"
    if {cell.lower() for cell in cells} <= _FLAG_VALUES:  # Such as has_phone.
        return None
    return next((what for what, heading in _HEADINGS.items() if re.fullmatch(heading, name.lower())), None)


def personal_columns(label: str, path: str, rows: Sequence[Card], sent: Sequence[str]) -> Iterator[str]:
    """`sent` are the columns that a brief shows."""
    looked_at = rows[:: len(rows) // _LOOKED_AT + 1]
    for name in sent:
        if what := _seems_to_hold(name, [str(row[name])[:_LOOKED_AT] for row in looked_at]):
            yield (
                f'{label} column "{name}" looks as if it holds {what}: {path}. It is sent to the model and kept in '
                "the ledger. If the answers do not need that, take it out of the template or of the file."
            )


def personal_ids(label: str, path: str, rows: Sequence[Card]) -> Iterator[str]:
    """A number that starts with 00 is more likely padded than dialled."""
    ids = [id for row in rows[:: len(rows) // _LOOKED_AT + 1] if not (id := str(row["id"])).startswith("00")]
    phones = sum(bool(re.fullmatch(_PHONE, id)) and _has_phone(id) for id in ids) > len(ids) / 2
    emails = any(re.search(_EMAIL, id) for id in ids)
    if what := "email addresses" if emails else "phone numbers" if phones else None:
        yield (
            f"{label} have ids that look like {what}: {path}. An id stays in the ledger for good, even after redact. "
            "Use ids that do not tell who someone is."
        )
