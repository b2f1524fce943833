import random

import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from ledger.analysis.comparisons import Contrast, compare, corrected
from ledger.analysis.distributions import t_quantile, t_tail
from ledger.analysis.estimates import estimate
from tests.support.variants import table


@pytest.mark.parametrize("df", [1, 1.7, 2, 5, 29.3, 999, 100_000])
def test_the_t_distribution_is_scipys(df):
    for t in (-30, -2, -1e-3, 0, 0.4, 1, 1.73, 1.96, 4, 12, 1e6):
        assert t_tail(t, df) == pytest.approx(stats.t.sf(t, df), rel=1e-8, abs=1e-300)
    for share in (0.001, 0.3, 0.5, 0.9, 0.975, 0.99999):
        assert t_quantile(share, df) == pytest.approx(stats.t.ppf(share, df), rel=1e-7, abs=1e-12)


@pytest.mark.parametrize("n", [2, 3, 12, 400])
def test_means_and_their_differences_are_scipys(n):
    draw = random.Random(n)
    a, b, c = ([draw.gauss(3, spread) for _ in range(size)] for spread, size in ((1, n), (2, n), (5, n + 7)))
    own = estimate(table(a))
    assert (own.low, own.high) == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()), abs=1e-4)
    for ours, theirs in (
        (compare(table(a), table(b)), stats.ttest_rel(b, a)),
        (compare(table(a), table(c), paired=False), stats.ttest_ind(c, a, equal_var=False)),
    ):
        assert ours.interval(0.05) == pytest.approx(tuple(theirs.confidence_interval()))
        assert ours.p == pytest.approx(theirs.pvalue)


def test_one_answer_has_no_interval_and_equal_answers_have_no_t_test():
    assert estimate(table([4])).low is None and estimate(table([0.1] * 7)).low is None
    assert compare(table([4]), table([1, 2, 3]), paired=False).judged().method is None
    assert compare(table([1, 2]), table([3, 4])).method == "sign"


def test_holms_correction_is_that_of_statsmodels():
    chances = [0.04, 0.001, 0.6, 0.011, 0.011, 0.7, 0.012]
    gaps = corrected([Contrast(1, 10, p, "sign") for p in chances])
    assert [gap.p_holm for gap in gaps] == pytest.approx(multipletests(chances, method="holm")[1])
