"""What survey and labelling tools add to a table: more heading rows, a key, and rows that are nobody's answers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ledger.contracts.tables.headings import Heading, column_name

QUALTRICS, SURVEY_MONKEY, GOOGLE_FORMS = "Qualtrics", "SurveyMonkey", "Google Forms"
TYPEFORM, PROLIFIC, LABEL_STUDIO = "Typeform", "Prolific", "Label Studio"
KEYS = {
    QUALTRICS: ("ResponseId", "Response ID"),
    SURVEY_MONKEY: ("Respondent ID", "RespondentID"),
    TYPEFORM: ("#", "Response ID", "Token"),
    PROLIFIC: ("participant_id", "submission_id", "session_id"),
}
EXPIRED = "DATA_EXPIRED"
"""Prolific's word for an answer that it no longer has."""
_TIMESTAMP = {"timestamp", "horodateur", "zeitstempel", "marca_temporal", "タイムスタンプ", "carimbo_de_data_hora"}
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_NO_OPTION = ("", "Response", "Open-Ended Response")
_NOT_REAL = {
    **dict.fromkeys(("1", "17", "survey preview", "offline survey preview", "preview"), "a preview"),
    **dict.fromkeys(("2", "survey test", "test"), "a test"),
    **dict.fromkeys(("8", "9", "12", "spam", "survey preview spam", "imported spam"), "spam"),
}
_NOT_TAKING_PART = {"RETURNED", "REJECTED", "TIMED-OUT", "TIMED OUT", "SCREENED OUT", "ACTIVE", "RESERVED"}
_TAKING_PART = {"APPROVED", "PARTIALLY APPROVED", "AWAITING REVIEW"}
_QUALTRICS_CODES = {"Finished", "RecordedDate", "ResponseId", "DistributionChannel", "IPAddress"}


class HeaderRows(NamedTuple):
    form: str
    """The tool that wrote it, if any."""
    height: int
    columns: tuple[Heading, ...]


def _keys(cells: Sequence[str]) -> list[str]:
    return [column_name(cell[:40]).replace("_", "") for cell in cells]


def _qualtrics(codes: Sequence[str], wordings: Sequence[str]) -> tuple[Heading, ...]:
    columns = []
    for at, (code, wording) in enumerate(zip_longest(codes, wordings, fillvalue="")):
        stem, dash, option = wording.replace(" - Selected Choice", "").partition(" - ")
        names = tuple(dict.fromkeys(filter(None, (code, wording, stem + dash + option))))
        part = re.fullmatch(r"(.+)_\d+", code) if option else None
        columns.append(Heading(at, code, names, (part[1], stem) if part else (), option if part else ""))
    return tuple(columns)


def _two_rows(questions: Sequence[str], options: Sequence[str]) -> tuple[Heading, ...]:
    """A question heads the first of its columns, and the second row tells them apart."""
    columns, question = [], ""
    for at, (given, option) in enumerate(zip_longest(questions, options, fillvalue="")):
        question = given or (question if option else "")
        if option in _NO_OPTION:
            columns.append(Heading(at, question, (question,)))
        else:
            text = f"{question} [{option}]"
            columns.append(Heading(at, text, (text, f"{question} - {option}"), (question,), option))
    return tuple(columns)


def _one_row(cells: Sequence[str]) -> tuple[Heading, ...]:
    times, seen, columns = Counter(cells), Counter[str](), []
    for at, cell in enumerate(cells):
        seen[cell] += 1
        if cell and times[cell] > 1:
            columns.append(Heading(at, text := f"{cell} #{seen[cell]}", (cell, text), (cell,)))
        elif part := re.fullmatch(r"(?s)(.+?) \[(.+)\]", cell):
            columns.append(Heading(at, cell, (cell,), (part[1],), part[2]))
        else:
            columns.append(Heading(at, cell, (cell,)))
    return tuple(columns)


def has_import_ids(row: Sequence[str]) -> bool:
    """Whether it is the last of Qualtrics's heading rows."""
    return any(map(_IMPORT_ID.match, row))


def _is_worded(codes: Sequence[str], second: Sequence[str], third: Sequence[str]) -> bool:
    """Whether the row under Qualtrics's codes has their wordings, in any language, where a response has id and date."""
    keys, row, later = _keys(codes), dict(zip(codes, second, strict=False)), dict(zip(codes, third, strict=False))
    if any(key in ("responseid", "v1") and b == "responseid" for key, b in zip(keys, _keys(second), strict=False)):
        return True
    if key := next((code for code in ("ResponseId", "ResponseID") if later.get(code, "").startswith("R_")), None):
        return all(second) and not row.get(key, "R_").startswith("R_")
    is_undated = not any(map(str.isdigit, row.get("StartDate", "0")))
    return is_undated and all(second) and not _QUALTRICS_CODES.isdisjoint(codes)


def _has_prolifics_states(keys: list[str], rows: Sequence[Sequence[str]]) -> bool:
    states = {cell for row in rows for key, cell in zip(keys, row, strict=False) if key == "status" and cell}
    return states <= _TAKING_PART | _NOT_TAKING_PART and bool(states - {"ACTIVE"})


def header_at(rows: Sequence[Sequence[str]]) -> HeaderRows:
    """The header that starts with the first of these rows."""
    first, second, third = [*rows[:3], [], []][:3]
    keys = _keys(first)
    marked = [has_import_ids(row) for row in (second, third)]
    if marked[0]:
        return HeaderRows(QUALTRICS, 2, _qualtrics(first, ()))
    if marked[1] or _is_worded(first, second, third):
        return HeaderRows(QUALTRICS, 2 + marked[1], _qualtrics(first, second))
    has_options = bool(second) and not second[0] and any(second)
    if has_options and ("respondentid" in keys[:2] or set(second) <= set(_NO_OPTION)):
        return HeaderRows(SURVEY_MONKEY, 2, _two_rows(first, second))
    has = set(keys)
    of_prolific = "participantid" in has and ("sessionid" in has or _has_prolifics_states(keys, rows[1:]))
    signs = {
        QUALTRICS: {"responseid", "distributionchannel"} <= has,
        PROLIFIC: "status" in has and ("submissionid" in has or of_prolific),
        LABEL_STUDIO: {"annotationid", "annotator"} <= has,
        TYPEFORM: bool({"networkid", "submitdateutc"} & has),
        GOOGLE_FORMS: column_name(first[0][:40]) in _TIMESTAMP,
    }
    return HeaderRows(next((form for form, holds in signs.items() if holds), ""), 1, _one_row(first))


def reason_to_leave_out(form: str, columns: Sequence[Heading]) -> Callable[[Sequence[str]], str]:
    """From a row's cells to why it is no respondent's, or to nothing. It completes "Left out 2 rows"."""
    keys = _keys([column.text for column in columns])
    states = [at for at, key in enumerate(keys) if key in ("status", "distributionchannel")]

    def reason(cells: Sequence[str]) -> str:
        if "CONSENT_REVOKED" in cells or "CONSENT REVOKED" in cells:
            return "whose consent was revoked"
        for state in (cells[at].strip() for at in states if at < len(cells)):
            if form == QUALTRICS and (what := _NOT_REAL.get(state.lower())):
                return f"that Qualtrics marks as {what}"
            if form == PROLIFIC and state.upper() in _NOT_TAKING_PART:
                return f"that Prolific marks as {state}"
        return ""

    return reason
