from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest, multinomial, norm
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from ledger.analysis.comparisons import compare, newcombe
from ledger.analysis.distributions import sign_test, wilson
from tests.support import variants

RATES = [(yes, of) for of in (1, 2, 7, 24) for yes in range(of + 1)] + [(0, 1000), (1, 1000), (583, 1000), (1000, 1000)]
TABLES = [table for table in product((0, 1, 2, 9, 250), repeat=4) if any(table)]


def test_wilson_agrees_with_statsmodels():
    for yes, of in RATES:
        assert wilson(yes, of) == pytest.approx(proportion_confint(yes, of, method="wilson"), abs=1e-12)


def test_the_unpaired_interval_agrees_with_statsmodels():
    for a, b in product(RATES[::2], RATES[1::2]):
        theirs = confint_proportions_2indep(*b, *a, method="newcomb", compare="diff")
        sides = (variants.table([at < yes for at in range(of)], share=True) for yes, of in (a, b))
        assert compare(*sides, paired=False).interval(0.05) == pytest.approx(theirs, abs=1e-12)


def test_the_exact_test_agrees_with_statsmodels_and_scipy():
    for lost, gained in product((0, 1, 2, 5, 6, 17, 460, 540), repeat=2):
        assert sign_test(lost, gained) == pytest.approx(their_mcnemar([[0, lost], [gained, 0]], exact=True).pvalue)
        assert not lost + gained or sign_test(lost, gained) == pytest.approx(binomtest(lost, lost + gained).pvalue)


def score_limits(said):
    """Found as the roots of the score equation, not by Wilson's formula."""
    rate, z = said.mean(), norm.ppf(0.975)

    def gap(p):
        return abs(p - rate) - z * np.sqrt(p * (1 - p) / len(said))

    low = brentq(gap, 0, rate - 1e-13, xtol=1e-14) if rate > 0 else 0
    return rate, low, brentq(gap, rate + 1e-13, 1, xtol=1e-14) if rate < 1 else 1


def test_the_paired_interval_agrees_with_one_worked_out_from_the_single_answers():
    for table in TABLES:
        a, b = np.repeat([1, 1, 0, 0], table), np.repeat([1, 0, 1, 0], table)
        phi = np.corrcoef(a, b)[0, 1] if a.std() and b.std() else 0
        if phi > 0:
            phi = max(0, phi - 1 / (2 * len(a) * a.std() * b.std()))
        (rate_a, low_a, high_a), (rate_b, low_b, high_b) = score_limits(a), score_limits(b)
        form = np.array([[1, -phi], [-phi, 1]])
        down, up = np.array([rate_b - low_b, high_a - rate_a]), np.array([high_b - rate_b, rate_a - low_a])
        expected = rate_b - rate_a - np.sqrt(down @ form @ down), rate_b - rate_a + np.sqrt(up @ form @ up)
        assert newcombe(*table) == pytest.approx(expected, abs=1e-8), table


@pytest.mark.parametrize("chances", [(0.4, 0.1, 0.1, 0.4), (0.3, 0.05, 0.25, 0.4), (0.1, 0.2, 0.05, 0.65)])
def test_the_paired_interval_holds_the_true_change_about_95_times_in_100(chances):
    tables = [(*three, 24 - sum(three)) for three in product(range(25), repeat=3) if sum(three) <= 24]
    truth = chances[2] - chances[1]
    holding = [table for table in tables if (limits := newcombe(*table))[0] <= truth <= limits[1]]
    assert 0.94 < multinomial.pmf(holding, 24, chances).sum() < 0.98


def test_units_that_all_repeat_themselves_still_leave_some_doubt():
    low, high = newcombe(12, 0, 0, 12)
    assert low == pytest.approx(-high) and high > 0.05


@pytest.mark.parametrize(
    ("table", "limits"),
    [((36, 2, 12, 0), (0.0569, 0.3404)), ((20, 2, 12, 16), (0.0562, 0.3292)), ((36, 0, 14, 0), (0.1528, 0.4167))],
)
def test_the_paired_interval_gives_newcombes_own_examples(table, limits):
    """Statistics in Medicine 17 (1998), 2635-2650, method 10."""
    assert newcombe(*table) == pytest.approx(limits, abs=5e-5)
