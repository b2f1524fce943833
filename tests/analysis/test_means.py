import random

import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from ledger.analysis import means
from ledger.analysis.comparisons import holm
from ledger.analysis.student import t_quantile, t_tail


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
    for ours, theirs in (
        (means.mean(a), stats.ttest_1samp(a, 0)),
        (means.paired_difference(a, b), stats.ttest_rel(b, a)),
        (means.unpaired_difference(a, c), stats.ttest_ind(c, a, equal_var=False)),
    ):
        assert ours.interval() == pytest.approx(tuple(theirs.confidence_interval()))
        assert (ours.p(), ours.df) == pytest.approx((theirs.pvalue, theirs.df))


def test_one_answer_has_no_interval_and_equal_answers_have_no_t_test():
    assert means.mean([4]).interval() is None
    assert means.unpaired_difference([4], [1, 2, 3]).interval() is None
    assert means.mean([0.1] * 7).interval() == (0.1, 0.1)
    assert means.paired_difference([1, 2], [3, 4]).p() is None


def test_holms_correction_is_that_of_statsmodels():
    chances = [0.04, 0.001, 0.6, 0.011, 0.011, 0.7, 0.012]
    assert holm(chances) == pytest.approx(multipletests(chances, method="holm")[1])
