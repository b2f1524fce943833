"""Moved: this module goes once nothing imports it."""
# ruff: noqa: F401

from ledger.contracts.questions.conditions import MOST_CONDITIONS, is_on_answer, parse_condition
from ledger.contracts.questions.fields import NUMERIC
from ledger.contracts.recorded import BASES, tested_fields


def score(answer, field):
    return float(answer[field]) if field in answer else None
