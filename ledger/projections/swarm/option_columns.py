"""An export's columns for questions with options: one for each option, and the order in which they were shown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ledger.contracts.answer import Contract

Columns = dict[str, dict[str, str]]
"""By field, the column of each of its options."""


def option_columns(contract: Contract) -> Columns:
    """Only letters and digits go into a name, so that no spreadsheet or database reads more into it."""
    found: Columns = {}
    for name, field in contract.fields.items():
        if field.measure in ("choices", "rankings"):
            words = {value: "_".join(re.findall(r"[^\W_]+", value.lower())) for value in sorted(field.values)}
            spelled = list(words.values())
            apart = {v: w if w and spelled.count(w) == 1 else f"{w}.{n}" for n, (v, w) in enumerate(words.items(), 1)}
            found[name] = {value: f"answer_{name}.{apart[value]}" for value in field.values}
    return found


def option_cells(contract: Contract, columns: Columns, answer: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Whether each option was chosen, or its rank."""
    for name, by_value in columns.items():
        if name in answer:
            given, ranked = answer[name], contract.fields[name].type == "ranking"
            yield from ((column, given.index(v) + 1 if ranked else v in given) for v, column in by_value.items())
