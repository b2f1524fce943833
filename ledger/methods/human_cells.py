"""Turn the cells of an export into answers as our own sheet has them: codes into words, and ticks into a list."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ledger.contracts.questions.fields import Field
from ledger.contracts.secrets import personal_ids
from ledger.contracts.tables.columns import plain_id, shown, ticked, ticked_by_place, yes_or_no
from ledger.errors import SwarmError
from ledger.methods.human import NO_ANSWER, option_meant, options_meant, rater_named
from ledger.text.encoding import digest, encode
from ledger.text.escaping import first_few

EMPTY, SKIP, NONE = "empty", "skip", "[]"
Codes = Mapping[str, str]


PSEUDONYM = re.compile(rb"person-[0-9a-f]{10}")


def rater_kept(name: str, run: str) -> str:
    """An email address or a phone number stays out of the ledger. Its pseudonym still tells whose rows to erase.

    That is another in each `run`, which for a cell is its study. A number is the same however it is spaced.
    """
    digits = re.sub(r"[\s()+./-]", "", name)
    is_personal = any(personal_ids("", "", [{"id": name.strip()}]))
    is_number = bool(re.fullmatch("[0-9]+" if is_personal else "[0-9]{10,15}", digits))
    plain = digits.removeprefix("00") if is_number else rater_named(name)
    return f"person-{digest(encode(f'{run} {plain}'))[:10]}" if is_personal or is_number else name


def is_filled(cell: str) -> bool:
    return bool(cell) and cell.lower() not in NO_ANSWER


def codes_of(name: str, given: object) -> Codes:
    """From `1:yes,2:no`, or a dict. By code, in lower case."""
    if isinstance(given, Mapping):
        pairs = [(str(code), str(meaning)) for code, meaning in given.items()]
    else:
        sign = ":" if ":" in str(given) else "="
        parts = re.split(rf"[,;](?=[^,;{sign}]*{sign})", str(given))
        pairs = [(code, meaning) for code, _, meaning in (part.partition(sign) for part in parts)]
    codes = {_code(code): meaning.strip() for code, meaning in pairs}
    if not codes or len(codes) < len(pairs) or not all(codes.values()):
        raise SwarmError(f"--codes takes each code once, with what it means, as in: --codes {name}=1:yes,2:no")
    return codes


def _code(cell: str) -> str:
    return plain_id(cell.strip()).casefold() or EMPTY


def _is_skip(field: Field, meaning: str) -> bool:
    return meaning.casefold() == SKIP and not option_meant(field.values, meaning)


def _split(values: Sequence[str], cell: str) -> list[str] | None:
    """The options that were joined with commas, where some hold commas themselves. None unless just one way fits."""
    parts, widest = cell.split(","), 1 + max(value.count(",") for value in values)
    ways: list[list[list[str]]] = [[[]]]
    for end in range(1, min(len(parts), widest * len(values)) + 1):
        starts = range(max(0, end - widest), end)
        found = [(start, option_meant(values, ",".join(parts[start:end]).strip())) for start in starts]
        ways.append([[*way, option] for start, option in found if option for way in ways[start]][:2])
    return ways[-1][0] if len(ways) > len(parts) and len(ways[-1]) == 1 else None


def _point(field: Field, cell: str) -> str:
    """A form may write a point with its label: `5 - Very easy`. The label must not be that of another point."""
    found = re.fullmatch(r"(-?\d+)\s*(?:[-–=:.]\s+|\()([^\d]+?)\)?", cell)
    if not found or found[1] not in field.categories or cell in field.point_labels.values():
        return cell
    others = [label for point, label in field.point_labels.items() if point != found[1]]
    return cell if option_meant(others, found[2]) else found[1]


def _decoded(field: Field, codes: Codes, cell: str) -> str:
    if (meaning := codes.get(_code(cell))) is not None:
        return "" if _is_skip(field, meaning) else meaning
    if field.cell == "number":
        return _point(field, cell)
    if field.cell != "options" or not cell:
        return cell
    parts = [part.strip() for part in re.split("[,;|\n]", cell)]
    if any(_code(part) in codes for part in parts if part):
        meanings = (codes.get(_code(part), part) for part in parts if part)
        return "\n".join(meaning for meaning in meanings if not _is_skip(field, meaning))
    return cell if options_meant(field.values, cell) is not None else "\n".join(_split(field.values, cell) or [cell])


def decoded(field: Field, codes: Codes, column: Sequence[str]) -> list[str]:
    known = {cell: _decoded(field, codes, cell) for cell in set(column)}
    return [known[cell] for cell in column]


def taken_for(field: Field, given: Sequence[str], column: Sequence[str]) -> dict[str, str]:
    """What each different cell was taken for, the commonest first. A plain number needs no word."""
    found = {}
    for (cell, word), _ in Counter(zip(given, column, strict=True)).most_common(30):
        if not word or (word.lower() in NO_ANSWER and not option_meant(field.values, word)):
            meaning = "no answer"
        elif field.cell == "yes or no":
            meaning = field.shown(yes_or_no(word))
        elif field.cell == "number":
            points = {label: point for point, label in field.point_labels.items()}
            meaning = points.get(option_meant(list(points), word) or "", word)
        else:
            meaning = " + ".join(options_meant(field.values, word) or ["none of them"])
        if cell != meaning:
            found[cell] = meaning
    return found


def unsettled_codes(field: Field, column: Sequence[str], numbers_its_choices: bool) -> tuple[str, list[str]] | None:
    """Where a column holds codes whose meaning it does not tell: what it holds, and what they may mean."""
    cells = (cell for cell in column if cell and cell.lower() not in NO_ANSWER)
    times = Counter(
        plain_id(part) for cell in cells for part in (cell.split(",") if field.cell == "options" else [cell])
    )
    if field.cell == "number" or not times or not all(re.fullmatch(r"-?[0-9]{1,4}", code) for code in times):
        return None
    codes = sorted(times, key=int)
    if field.cell == "yes or no":
        if set(codes) <= {"0", "1"} and (codes != ["1"] or not numbers_its_choices):
            return None
        low, high = sorted([*dict.fromkeys([*(code for code in codes if int(code) >= 0), "1", "2"])][:2], key=int)
        meanings = [{low: "yes", high: "no"}, {low: "no", high: "yes"}]
    elif all(option_meant(field.values, code) for code in codes):
        return None
    else:
        meanings = [{str(code): value for code, value in enumerate(field.values, 0 if "0" in codes else 1)}]
    whole = [meant | {code: SKIP for code in codes if code not in meant} for meant in meanings]
    found = first_few([f"{code} ({times[code]} of them)" for code in codes], 12)
    return found, [",".join(f"{code}:{word}" for code, word in meant.items()) for meant in whole]


def joined(field: Field, codes: Codes, options: Sequence[str], columns: Sequence[Sequence[str]]) -> list[str]:
    """One list for each row of a question that has a column for each box. `options` is empty for a column of labels."""
    held = [set(column) - {""} for column in columns]
    by_place = ticked_by_place(columns) and not codes

    def box(option: str, cell: str) -> str:
        word = codes.get(_code(cell), cell) if cell else ""
        if not word or _is_skip(field, word) or (word.lower() in NO_ANSWER and not option_meant(field.values, word)):
            return ""
        if not option:
            return word
        is_ticked = by_place or option_meant(field.values, word) == option
        return {True: option, False: NONE, None: f"{shown(cell)} for {option}"}[is_ticked or ticked(word, option)]

    known = [{cell: box(option, cell) for cell in {"", *found}} for option, found in zip(options, held, strict=True)]
    rows = ([meant[cell] for meant, cell in zip(known, row, strict=True)] for row in zip(*columns, strict=True))
    return ["\n".join(word for word in row if word not in ("", NONE)) or (NONE if NONE in row else "") for row in rows]
