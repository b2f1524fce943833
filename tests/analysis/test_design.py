"""Weighted and clustered figures, held to statsmodels, and their intervals to what they promise."""

import csv
import random

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from ledger.analysis import design, intervals
from ledger.analysis.comparisons import mean_of, mean_test
from ledger.analysis.design import Design, estimate, rate_of
from ledger.analysis.scores import chance, scores_of, summary
from ledger.methods import counting
from ledger.methods.grouping import WeightedAnswer, effective_size
from tests.support.project import SHARED


def weighted(values, weights):
    return [WeightedAnswer({"x": value}, weight) for value, weight in zip(values, weights, strict=True)]


def by_item(items):
    return [WeightedAnswer({"x": value}, item=str(at)) for at, values in enumerate(items) for value in values]


def test_a_weighted_rate_has_wilsons_interval_at_kishs_size():
    weights = [1, 1, 2, 4, 0.5, 1.5]
    found = rate_of(weighted([True, False, True, True, False, False], weights), "x")
    assert effective_size(weights) == pytest.approx(100 / 24.5)
    expected = proportion_confint(0.7 * 100 / 24.5, 100 / 24.5, method="wilson")
    assert (found.yes, found.of, found.rate) == (3, 6, 0.7)
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-4)


def test_equal_weights_change_nothing():
    values = [1, 5, 2, 2, 4, 3]
    plain, alike = [{"x": value} for value in values], weighted(values, [0.3] * 6)
    assert mean_of(alike, "x") == mean_of(plain, "x")
    assert counting.numbers(alike, "x") == counting.numbers(plain, "x")


def test_whole_weights_give_the_mean_and_median_of_repeated_answers():
    draw = random.Random(1)
    for n in range(1, 30):
        values, weights = ([draw.randint(1, most) for _ in range(n)] for most in (9, 4))
        found, repeated = counting.numbers(weighted(values, weights), "x"), np.repeat(values, weights)
        assert (found["mean"], found["median"]) == pytest.approx((repeated.mean(), np.median(repeated)), abs=1e-4)


def test_a_missing_unit_could_move_the_rate_by_its_weight():
    found = estimate(weighted([True, False], [1, 1]), 3, "x", absent=8)
    assert (found.rate, found.lowest, found.highest) == (0.5, 0.1, 0.9)


def test_the_clustered_error_is_that_of_statsmodels():
    draw = random.Random(2)
    clusters = [str(at) for at in range(20) for _ in range(draw.randint(1, 4))]
    values = [int(cluster) % 5 + draw.random() for cluster in clusters]
    fit = sm.OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": np.array(clusters, int)})
    found = design.mean(values, Design(clusters=clusters))
    assert (found.value, found.error, found.df) == pytest.approx((fit.params[0], fit.bse[0], 19))


def test_three_critics_who_mostly_agree_on_50_documents_are_not_150_answers():
    items = [[True] * yes + [False] * (3 - yes) for yes in [3] * 12 + [2] * 8 + [1] * 5 + [0] * 25]
    found = rate_of(by_item(items), "x")
    assert [round(end, 2) for end in intervals.wilson(57, 150)] == [0.31, 0.46]
    assert (found.yes, round(found.low, 2), round(found.high, 2)) == (57, 0.27, 0.5)


def test_jurors_who_always_agree_tell_as_much_as_one():
    said = [at % 3 == 0 for at in range(30)]
    alone, thrice = rate_of([{"x": x} for x in said], "x"), rate_of(by_item([[x] * 3 for x in said]), "x")
    assert (thrice.low, thrice.high) == (alone.low, alone.high)
    after = [x or at < 8 for at, x in enumerate(said)]
    table = design.pairs(
        np.repeat(said, 3).tolist(), np.repeat(after, 3).tolist(), design.design_of(by_item([[0] * 3] * 30))
    )
    assert (table.gained, table.p()) == pytest.approx((5, intervals.mcnemar(0, 5)))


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
    "by item": (lambda draw: rate_of(by_item(_jury(draw)), "x"), 0.4),
    "heavy buyers": (lambda draw: rate_of(weighted(*_panel(draw)), "x"), 0.4),
    "split heavy rows": (lambda draw: rate_of(weighted(*_split_heavy(draw)), "x"), 0.27),
    "heavy spenders": (lambda draw: mean_of(weighted(*_spenders(draw)), "x"), 0),
}


@pytest.mark.parametrize("case", DESIGNS)
def test_intervals_hold_the_true_figure(case):
    (figure, truth), draw = DESIGNS[case], random.Random(3)
    found = [figure(draw) for _ in range(2000)]
    assert 0.935 <= sum(each.low <= truth <= each.high for each in found) / 2000 <= 0.97


def test_where_heavy_rows_vary_most_the_error_is_the_robust_one_of_statsmodels():
    values, weights = _spenders(random.Random(1))
    fit = sm.WLS(values, np.ones(100), weights).fit(cov_type="HC2")
    assert design.mean(values, Design(weights)).error == pytest.approx(fit.bse[0])


@pytest.mark.parametrize("name", ["stars", "prompts"])
def test_intervals_by_item_hold_on_real_ratings_where_those_by_answer_do_not(name):
    """Three models as jurors on 50 items, against their share of 4s and 5s over all items."""
    if not (path := SHARED / "human-ratings" / f"{name}-models.csv").exists():
        pytest.skip("the shared ratings are not here")
    with path.open(encoding="utf-8", newline="") as file:
        items = [[float(cell) >= 4 for cell in row[1:4]] for row in list(csv.reader(file))[1:]]
    truth, draw = np.mean(items), random.Random(6)
    samples = [by_item(draw.choices(items, k=50)) for _ in range(1000)]
    by_items, by_answers = (
        sum(found.low <= truth <= found.high for found in (rate_of(shape(each), "x") for each in samples)) / 1000
        for shape in (list, lambda answers: [answer.answer for answer in answers])
    )
    assert by_items >= 0.93 > by_answers


def test_tests_of_no_difference_seldom_find_one():
    draw, weights = random.Random(4), [10] * 8 + [1] * 72
    of_means = of_rates = of_items = 0
    for _ in range(300):  # Only the heavy units waver, which is the worst case for the effective size.
        a, b = ([draw.gauss(0, 1 if weight > 1 else 0.1) for weight in weights] for _ in "ab")
        of_means += mean_test(weighted(a, weights), weighted(b, weights), "x", "number", True).clear
        of_rates += (
            chance(*(scores_of([[x > 0.2 for x in side]], share=True, weights=weights) for side in (a, b))) < 0.05
        )
        of_items += mean_test(by_item(_jury(draw)), by_item(_jury(draw)), "x", "number", True).clear
    assert max(of_means, of_rates, of_items) <= 300 * 0.09


@pytest.mark.parametrize("panel", [_panel, _split_heavy])
def test_a_studys_figure_is_that_of_its_cell(panel):
    said, weights = panel(random.Random(5))
    found, alone = summary(scores_of([said], share=True, weights=weights)), rate_of(weighted(said, weights), "x")
    assert (found.estimate, found.low, found.high) == (alone.rate, alone.low, alone.high)
