"""A summary takes short cuts for large tables. Each gives what recoding every row would give."""

from itertools import product
from random import Random

import pytest
from msgspec.structs import astuple

from ledger.analysis.comparisons import compare
from ledger.analysis.estimates import estimate
from ledger.analysis.summaries import Answers, against_the_rest, summary
from ledger.analysis.table import AnswerRow, AnswerTable
from ledger.contracts.questions.fields import ScaleField

SCALE = ScaleField(min=1, max=5)


def drawn(*, weighted, jurors=1, variants=1, repeats=1, missing=0.0):
    chance, rows = Random(7), []
    weights = [chance.lognormvariate(0, 1) if weighted else 1.0 for _ in range(40)]
    for variant, repeat, card, juror in product(range(variants), range(repeats), range(40), range(jurors)):
        value = None if chance.random() < missing else min(5, card % 4 + chance.randint(1, 2))
        unit = f"{card}-{juror}" if jurors > 1 else str(card)
        rows.append(AnswerRow(unit, str(card), value, weights[card], variant, juror, repeat))
    return AnswerTable(SCALE, rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_summary_has_the_figures_of_the_recoded_rows(weighted, missing):
    for jurors, variants, repeats in product((1, 3), (1, 2), (1, 3)):
        table = drawn(weighted=weighted, jurors=jurors, variants=variants, repeats=repeats, missing=missing)
        found = summary(table)
        assert astuple(found.mean) == pytest.approx(astuple(estimate(table)), abs=1e-4)
        for option, share in found.options.items():
            assert astuple(share)[:4] == pytest.approx(astuple(estimate(table.share_of(option))), abs=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_group_is_tested_against_the_rows_of_all_other_units(weighted):
    table = drawn(weighted=weighted, missing=0.2)
    part, rest = table.where(lambda row: int(row.who) % 4 == 3), table.where(lambda row: int(row.who) % 4 != 3)
    [(_, figure, others, contrast)] = against_the_rest(Answers(table), part)
    assert (figure, others) == (estimate(part), estimate(rest))
    assert contrast.p == pytest.approx(compare(rest, part, paired=False).p, rel=1e-9, abs=0)
