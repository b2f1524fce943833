import random
from statistics import fmean

import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from ledger.analysis.comparisons import compare, has_winner, ranking, slope
from ledger.analysis.estimates import estimate
from ledger.analysis.table import joined
from ledger.contracts.questions.fields import ScaleField
from tests.support.variants import NORMAL, scored, simulate, table


def difference(a, b):
    return compare(a, b).judged()


def near(value):
    return pytest.approx(value, abs=1e-4)


def test_one_yes_or_no_a_card_gives_wilsons_interval_and_mcnemars_test():
    (a,), (b,) = variants = simulate(random.Random(1), [0.3, 0.5], 60, 1)
    first, second = scored(variants)
    assert (estimate(first).low, estimate(first).high) == near(proportion_confint(sum(a), 60, method="wilson"))
    table = [[sum(pair == (x, y) for pair in zip(a, b, strict=True)) for y in (0, 1)] for x in (0, 1)]
    assert compare(first, second).p == pytest.approx(mcnemar(table, exact=True).pvalue)


def test_the_interval_of_a_mean_is_that_of_a_regression_clustered_by_card():
    [repeats] = simulate(random.Random(2), [0.7], 25, 3, share=False)
    answers = [x for column in repeats for x in column]
    fit = OLS(answers, [1] * 75).fit(cov_type="cluster", cov_kwds={"groups": list(range(25)) * 3}, use_t=True)
    found = estimate(table(*repeats))
    assert (found.estimate, found.low, found.high) == near((fit.params[0], *fit.conf_int()[0]))


def test_variants_are_compared_by_paired_t_tests_over_card_means_corrected_for_the_pairs_that_are_left():
    variants = simulate(random.Random(3), [0.4, 0.7, 0.5, 0.69], 40, 3, share=False)
    means = [list(map(fmean, zip(*repeats, strict=True))) for repeats in variants]
    leader, *others = ranking(scored(variants, share=False))
    assert [place.index for place in (leader, *others)] == sorted(range(4), key=lambda at: -fmean(means[at]))
    tests = [stats.ttest_rel(means[leader.index], means[place.index]) for place in others]
    assert [test.pvalue for test in tests] == sorted((test.pvalue for test in tests), reverse=True)
    for place, test, pairs in zip(others, tests, (1, 3, 6), strict=True):
        p_holm = test.pvalue * pairs
        assert (place.behind.low, place.behind.high) == near(tuple(test.confidence_interval(1 - 0.05 / pairs)))
        assert place.behind.p == pytest.approx(test.pvalue)
        assert place.behind.p_holm == pytest.approx(p_holm)
        assert place.behind.clear == (place.behind.p_holm < 0.05)
    assert {place.behind.clear for place in others} == {True, False}


def test_repeats_that_say_the_same_again_add_no_evidence():
    a, b = [1.0] * 10 + [0.0] * 14, [1.0] * 14 + [0.0] * 10
    once, often = (ranking(scored([[a] * times, [b] * times])) for times in (1, 20))
    assert once[1].behind.p == often[1].behind.p == 0.125 and not has_winner(often)
    assert (once[0].figure, once[1].behind) == (often[0].figure, often[1].behind)


def test_a_few_cards_that_all_move_alike_are_not_enough_though_they_have_no_spread():
    few, many = (ranking(scored([[[1.0] * cards], [[5.0] * cards]], share=False)) for cards in (4, 12))
    assert (has_winner(few), has_winner(many)) == (False, True)


def test_only_cards_that_answered_both_variants_are_compared():
    a, b = scored([[[0.0, 1.0, None, 0.0]], [[1.0, 1.0, 1.0, None]]])
    assert (difference(a, b).estimate, difference(a, b).cards) == (0.5, 2)


def test_a_variant_with_no_answer_comes_last_and_leaves_no_winner():
    places = ranking(scored([[[None] * 30], [[0.0] * 30], [[1.0] * 30]]))
    assert [(place.index, place.behind and place.behind.clear) for place in places] == [
        (2, None),
        (1, True),
        (0, False),
    ]
    assert not has_winner(places)


def test_of_two_equal_variants_one_wins_no_more_often_than_the_level_allows():
    rng = random.Random(5)
    wins = sum(has_winner(ranking(scored(simulate(rng, [0.4] * 2, 30, 3)))) for _ in range(2000))
    assert stats.binomtest(wins, 2000, 0.05, alternative="greater").pvalue > 0.05


def test_a_variant_that_is_truly_far_ahead_is_found():
    rng = random.Random(6)
    studies = [ranking(scored(simulate(rng, [0.3] * 11 + [0.65], 100, 2))) for _ in range(20)]
    assert fmean(has_winner(places) and places[0].index == 11 for places in studies) >= 0.9


@pytest.mark.parametrize("loyalty", [0.2, 0.9])
@pytest.mark.parametrize("share", [True, False])
def test_intervals_cover_the_truth_at_their_level_with_correlated_repeats(share, loyalty):
    rng, rates, covered = random.Random(7), (0.25, 0.45), []
    low, high = rates if share else map(NORMAL.inv_cdf, rates)
    for _ in range(1500):
        a, b = scored(simulate(rng, rates, 30, 4, loyalty=loyalty, share=share), share)
        own, gap = estimate(a), difference(a, b)
        covered.append((own.low <= low <= own.high, gap.low <= high - low <= gap.high))
    assert [fmean(column) for column in zip(*covered, strict=True)] == pytest.approx([0.95, 0.95], abs=0.017)


@pytest.mark.parametrize(
    ("rates", "repeats", "pool", "bond"),
    [((0.02, 0.1), 2, 1, {}), ((0.02, 0.08), 1, 3, {}), ((0.4, 0.44), 3, 1, {"loyalty": 0.995, "alike": 1})],
    ids=["a rare yes", "levels of a factor", "cards that seldom move"],
)
def test_leads_and_slopes_cover_the_truth_where_few_cards_differ(rates, repeats, pool, bond):
    rng, truth, covered = random.Random(8), rates[1] - rates[0], []
    for _ in range(400):
        variants = scored(simulate(rng, sorted(rates * pool), 20, repeats, **bond))
        levels = joined(variants[:pool]), joined(variants[pool:])
        covered.append([found.low <= truth <= found.high for found in (difference(*levels), slope([0, 1], levels))])
    assert min(map(fmean, zip(*covered, strict=True))) >= 0.94


def test_a_variant_that_is_high_only_for_the_cards_that_it_lacks_does_not_win():
    whole, patchy = [1.0] * 15 + [0.0] * 25, [1.0] * 8 + [0.0] * 7 + [None] * 25
    leader, other = ranking(scored([[patchy], [whole]]))
    assert (leader.index, other.behind.estimate, other.behind.paired) == (0, near(-7 / 15), near((8 / 15, 1)))
    assert not has_winner([leader, other]) and other.behind.p == 1 and other.behind.low < 0 < other.behind.high


def test_a_lead_that_the_variants_own_figures_bear_out_keeps_its_paired_test():
    _, other = ranking(scored([[[1.0] * 8 + [0.0] * 12], [[0.0] * 18 + [None] * 2]]))
    assert (other.behind.p, other.behind.also, other.behind.paired) == (2 / 2**8, (), near((8 / 18, 0)))


def test_answers_with_no_spread_have_no_interval_and_that_of_a_scale_stays_on_it():
    low, high, mixed = (table(cards, field=ScaleField(1, 5)) for cards in ([1] * 4, [5] * 4, [5, 5, 5, 1]))
    assert [(found.estimate, found.low) for found in (estimate(high), difference(low, high))] == [(5, None), (4, None)]
    assert (estimate(mixed).low, estimate(mixed).high, difference(low, mixed).high) == (1, 5, 4)


def test_small_figures_keep_four_digits_and_rounding_is_no_difference():
    small = [1e-6, 2e-6, 4e-6]
    found = estimate(table(small))
    expected = fmean(small), *stats.ttest_1samp(small, 0).confidence_interval()
    assert (found.estimate, found.low, found.high) == pytest.approx(expected, rel=1e-3)
    gap = difference(*scored([[[0.1 + 0.2, 0.7]], [[0.3, 0.7]]], share=False))
    assert (gap.estimate, gap.low) == (0, None)
