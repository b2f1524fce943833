"""Warn of columns that seem to say who a person is. A warning never repeats a cell."""

import re
from collections.abc import Iterator, Sequence

from ledger.contracts.units import Card

_LOOKED_AT = 2000
"""Rows, and characters of each cell."""
_HEADINGS = {
    "email addresses": r"(?:\w+_)?(?:e_?mail|mail|courriel|correo)(?:_?ad+ress?e?)?",
    "phone numbers": r"(?:\w+_)?(?:(?:tele)?phone|tel|telefono?|mobile?|portable|handy)(?:_?(?:number|nummer|no|nr))?",
    "names": (
        r"(?:(?:first|last|full|given|family|middle|sur|fore|nick|user|customer|client|contact|respondent|vor|nach)_?)?"
        r"name|nom|prenom|nom_de_famille|nom_complet|nombre|apellidos?|nome|cognome|naam"
    ),
}
_EMAIL = re.compile(r"\w@[\w-]+\.[^\W\d]{2}")
_PHONE = re.compile(r"(?<![\w.+-])(?:\+\d|\(\d{2,4}\)|0\d|\d{3}(?=[ .-]\d{3}[ .-]\d{4}))(?:[ .()-]{0,2}\d){7,13}(?!\d)")
_DATE = re.compile(r"\d\d[ .-]\d\d[ .-]\d{4}(?!\d)")
_FLAG_VALUES = {"yes", "no", "true", "false", "0", "1"}


def _has_phone(cell: str) -> bool:
    return any(not _DATE.match(found[0]) for found in _PHONE.finditer(cell))


def _seems_to_hold(name: str, cells: Sequence[str]) -> str | None:
    if any(map(_EMAIL.search, cells)):
        return "email addresses"
    if any(map(_has_phone, cells)):
        return "phone numbers"
    if {cell.lower() for cell in cells} <= _FLAG_VALUES:  # Such as has_phone.
        return None
    return next((what for what, heading in _HEADINGS.items() if re.fullmatch(heading, name)), None)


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
    phones = sum(bool(_PHONE.fullmatch(id)) and _has_phone(id) for id in ids) > len(ids) / 2
    if what := "email addresses" if any(map(_EMAIL.search, ids)) else "phone numbers" if phones else None:
        yield (
            f"{label} have ids that look like {what}: {path}. An id stays in the ledger for good, even after redact. "
            "Use ids that do not tell who someone is."
        )
