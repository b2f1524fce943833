import random
from statistics import fmean

import pytest
from scipy import stats
from statsmodels.api import OLS, add_constant

from ledger.analysis.agreement import changes_of_mind, kendall
from ledger.analysis.comparisons import slope
from ledger.analysis.estimates import estimate
from ledger.analysis.table import joined
from tests.support.variants import table


def pooled(*variants):
    return joined([table(cards, variant=at) for at, cards in enumerate(variants)])


def test_a_level_is_each_cards_mean_over_its_variants():
    assert pooled([1, 2, None], [3, 6, None]).scores == {"0": 2, "1": 4}


def test_cards_that_missed_the_worst_variant_do_not_raise_their_level():
    cheap, dear = [9.0] * 10, [1.0, 1.0, *[None] * 8]
    assert estimate(pooled(cheap, dear)).estimate == 5


def test_a_level_one_of_whose_variants_has_no_answer_has_no_figure():
    assert estimate(pooled([1, 2], [None, None])).estimate is None


def test_the_slope_is_that_of_least_squares_and_its_interval_that_of_the_cards_own_slopes():
    rng, xs = random.Random(1), [4, 7, 15]
    cards = [[bent - 0.3 * x + rng.gauss(0, 1) for x in xs] for bent in (rng.gauss(0, 3) for _ in range(20))]
    found = slope(xs, [table(level) for level in zip(*cards, strict=True)])
    own = [stats.linregress(xs, card).slope for card in cards]
    whole = OLS([y for card in cards for y in card], add_constant(xs * 20)).fit().params[1]
    assert whole == pytest.approx(fmean(own))
    expected = (whole, *stats.ttest_1samp(own, 0).confidence_interval())
    assert (found.estimate, found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_the_agreement_of_two_orders_is_kendalls_tau_with_ties():
    rng = random.Random(2)
    for _ in range(50):
        a, b = ([rng.randrange(5) for _ in range(8)] for _ in range(2))
        assert kendall(a, b) == pytest.approx(stats.kendalltau(a, b).statistic)
    assert kendall([1, 1], [1, 2]) is None


def test_only_a_card_that_answered_twice_can_have_changed():
    found = changes_of_mind(table([1, 1, 1, None], [1, 0, None, None], [1, 1, None, 0]))
    assert found == {(0, "0"): False, (0, "1"): True}
