"""Weighted and clustered figures, held to statsmodels, and their intervals to what they promise."""

import csv
import random

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from ledger.analysis.comparisons import compare
from ledger.analysis.distributions import sign_test, wilson
from ledger.analysis.estimates import estimate, extremes
from ledger.methods import counting
from ledger.methods.counting import WeightedAnswer, effective_size
from tests.support.project import SHARED
from tests.support.variants import by_item, table


def weighted(values, weights):
    return [WeightedAnswer({"x": value}, weight) for value, weight in zip(values, weights, strict=True)]


def rate_of(said, weights=None):
    return estimate(table(said, share=True, weights=weights))


def mean_of(values, weights=None):
    return estimate(table(values, weights=weights))


def test_a_weighted_rate_has_wilsons_interval_at_kishs_size():
    weights = [1, 1, 2, 4, 0.5, 1.5]
    found = rate_of([True, False, True, True, False, False], weights)
    assert effective_size(weights) == pytest.approx(100 / 24.5)
    expected = proportion_confint(0.7 * 100 / 24.5, 100 / 24.5, method="wilson")
    assert (found.cards, found.estimate) == (6, 0.7)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_equal_weights_change_nothing():
    values = [1, 5, 2, 2, 4, 3]
    plain, alike = [{"x": value} for value in values], weighted(values, [0.3] * 6)
    assert mean_of(values, [0.3] * 6) == mean_of(values)
    assert counting.numbers(alike, "x") == counting.numbers(plain, "x")


def test_whole_weights_give_the_mean_and_median_of_repeated_answers():
    draw = random.Random(1)
    for n in range(1, 30):
        values, weights = ([draw.randint(1, most) for _ in range(n)] for most in (9, 4))
        found, repeated = counting.numbers(weighted(values, weights), "x"), np.repeat(values, weights)
        assert (found["mean"], found["median"]) == pytest.approx((repeated.mean(), np.median(repeated)), abs=1e-4)


def test_a_missing_unit_could_move_the_rate_by_its_weight():
    found = table([True, False, None], share=True, weights=[1, 1, 8])
    assert (estimate(found).estimate, *extremes(found)) == (0.5, 0.1, 0.9)


def test_the_clustered_error_is_that_of_statsmodels():
    draw = random.Random(2)
    items = [[at % 5 + draw.random() for _ in range(3)] for at in range(20)]
    fit = sm.OLS(np.ravel(items), np.ones(60)).fit(cov_type="cluster", cov_kwds={"groups": np.repeat(range(20), 3)})
    found = by_item(items, share=False).sample
    assert (found.mean, found.error, found.df) == pytest.approx((fit.params[0], fit.bse[0], 19))


def test_an_item_that_some_jurors_missed_weighs_less_and_its_error_is_no_less_than_the_clustered_one():
    draw = random.Random(2)
    items = [[at % 5 + draw.random() for _ in range(draw.randint(1, 4))] for at in range(20)]
    values, clusters = np.concatenate(items), np.repeat(range(20), list(map(len, items)))
    fit = sm.OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    found = by_item(items, share=False).sample
    assert found.mean == pytest.approx(fit.params[0]) and 1 <= found.error / fit.bse[0] < 1.1


def test_three_critics_who_mostly_agree_on_50_documents_are_not_150_answers():
    items = [[True] * yes + [False] * (3 - yes) for yes in [3] * 12 + [2] * 8 + [1] * 5 + [0] * 25]
    found = estimate(by_item(items))
    assert [round(end, 2) for end in wilson(57, 150)] == [0.31, 0.46]
    assert (found.estimate, round(found.low, 2), round(found.high, 2)) == (0.38, 0.27, 0.5)


def test_jurors_who_always_agree_tell_as_much_as_one():
    said = [at % 3 == 0 for at in range(30)]
    alone, thrice = rate_of(said), estimate(by_item([[x] * 3 for x in said]))
    assert (thrice.low, thrice.high) == (alone.low, alone.high)
    after = [x or at < 8 for at, x in enumerate(said)]
    assert compare(*(by_item([[x] * 3 for x in side]) for side in (said, after))).p == sign_test(0, 5)


def _jury(draw, shift=0.0):
    """40 items and 3 jurors. Each item's chance of a yes has the mean 0.4."""
    return [[draw.random() < p for _ in range(3)] for p in (draw.betavariate(0.4, 0.6) + shift for _ in range(40))]


def _panel(draw):
    """A fifth of the rows stand for half of the people, who say yes at 0.6 against 0.2: 0.4 in all."""
    heavy = [draw.random() < 0.2 for _ in range(100)]
    return [draw.random() < (0.6 if each else 0.2) for each in heavy], [4 if each else 1 for each in heavy]


def _split_heavy(draw):
    """A tenth of the rows weigh 9 and are evenly split, and the rest say yes at 0.04: 0.27 in all."""
    heavy = [draw.random() < 0.1 for _ in range(100)]
    return [draw.random() < (0.5 if each else 0.04) for each in heavy], [9 if each else 1 for each in heavy]


def _spenders(draw):
    """The heavier a row, the more its answer varies about 0."""
    weights = [draw.lognormvariate(0, 0.7) for _ in range(100)]
    return [draw.gauss(0, weight) for weight in weights], weights


DESIGNS = {
    "by item": (lambda draw: estimate(by_item(_jury(draw))), 0.4),
    "heavy buyers": (lambda draw: rate_of(*_panel(draw)), 0.4),
    "split heavy rows": (lambda draw: rate_of(*_split_heavy(draw)), 0.27),
    "heavy spenders": (lambda draw: mean_of(*_spenders(draw)), 0),
}


@pytest.mark.parametrize("case", DESIGNS)
def test_intervals_hold_the_true_figure(case):
    (figure, truth), draw = DESIGNS[case], random.Random(3)
    found = [figure(draw) for _ in range(2000)]
    assert 0.935 <= sum(each.low <= truth <= each.high for each in found) / 2000 <= 0.97


def test_where_heavy_rows_vary_most_the_error_is_the_robust_one_of_statsmodels():
    values, weights = _spenders(random.Random(1))
    fit = sm.WLS(values, np.ones(100), weights).fit(cov_type="HC2")
    assert table(values, weights=weights).sample.error == pytest.approx(fit.bse[0])


@pytest.mark.parametrize("name", ["stars", "prompts"])
def test_intervals_by_item_hold_on_real_ratings_where_those_by_answer_do_not(name):
    """Three models as jurors on 50 items, against their share of 4s and 5s over all items."""
    if not (path := SHARED / "human-ratings" / f"{name}-models.csv").exists():
        pytest.skip("the shared ratings are not here")
    with path.open(encoding="utf-8", newline="") as file:
        items = [[float(cell) >= 4 for cell in row[1:4]] for row in list(csv.reader(file))[1:]]
    truth, draw = np.mean(items), random.Random(6)
    samples = [draw.choices(items, k=50) for _ in range(1000)]
    by_items, by_answers = (
        sum(found.low <= truth <= found.high for found in (estimate(shape(each)) for each in samples)) / 1000
        for shape in (by_item, lambda items: table(np.ravel(items).tolist(), share=True))
    )
    assert by_items >= 0.93 > by_answers


def test_tests_of_no_difference_seldom_find_one():
    draw, weights = random.Random(4), [10] * 8 + [1] * 72
    of_means = of_rates = of_items = 0
    for _ in range(300):  # Only the heavy units waver, which is the worst case for the effective size.
        a, b = ([draw.gauss(0, 1 if weight > 1 else 0.1) for weight in weights] for _ in "ab")
        of_means += compare(table(a, weights=weights), table(b, weights=weights)).p < 0.05
        of_rates += compare(*(table([x > 0.2 for x in side], share=True, weights=weights) for side in (a, b))).p < 0.05
        of_items += compare(by_item(_jury(draw), share=False), by_item(_jury(draw), share=False)).p < 0.05
    assert max(of_means, of_rates, of_items) <= 300 * 0.09
