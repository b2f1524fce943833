import random
from statistics import NormalDist, fmean

import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from ledger.stats.ranking import is_clear, ranking
from ledger.stats.scores import chance, difference, scores_of, summary

NORMAL = NormalDist()


def near(value):
    return pytest.approx(value, abs=1e-4)


def simulate(rng, rates, cards, repeats, *, loyalty=0.8, share=True):
    """Each variant's repeats. `loyalty` is the part of an answer's variance that its card repeats for the variant."""
    bents = [rng.gauss(0, (loyalty / 2) ** 0.5) for _ in range(cards)]
    variants = []
    for rate in rates:
        own = [bent + rng.gauss(0, (loyalty / 2) ** 0.5) + NORMAL.inv_cdf(rate) for bent in bents]
        felt = [[x + rng.gauss(0, (1 - loyalty) ** 0.5) for x in own] for _ in range(repeats)]
        variants.append([[float(x > 0) for x in column] for column in felt] if share else felt)
    return variants


def scored(variants, share=True):
    return [scores_of(repeats, share=share) for repeats in variants]


def test_one_yes_or_no_a_card_gives_wilsons_interval_and_mcnemars_test():
    (a,), (b,) = variants = simulate(random.Random(1), [0.3, 0.5], 60, 1)
    first, second = scored(variants)
    assert (summary(first).low, summary(first).high) == near(proportion_confint(sum(a), 60, method="wilson"))
    table = [[sum(pair == (x, y) for pair in zip(a, b, strict=True)) for y in (0, 1)] for x in (0, 1)]
    assert chance(first, second) == pytest.approx(mcnemar(table, exact=True).pvalue)


def test_the_interval_of_a_mean_is_that_of_a_regression_clustered_by_card():
    [repeats] = simulate(random.Random(2), [0.7], 25, 3, share=False)
    answers = [x for column in repeats for x in column]
    fit = OLS(answers, [1] * 75).fit(cov_type="cluster", cov_kwds={"groups": list(range(25)) * 3}, use_t=True)
    found = summary(scores_of(repeats, share=False))
    assert (found.estimate, found.low, found.high) == near((fit.params[0], *fit.conf_int()[0]))


def test_variants_are_compared_by_paired_t_tests_over_card_means_with_holms_correction():
    variants = simulate(random.Random(3), [0.4, 0.7, 0.5, 0.69], 40, 3, share=False)
    means = [list(map(fmean, zip(*repeats, strict=True))) for repeats in variants]
    leader, *others = ranking(scored(variants, share=False))
    assert [place.index for place in (leader, *others)] == sorted(range(4), key=lambda at: -fmean(means[at]))
    tests = [stats.ttest_rel(means[leader.index], means[place.index]) for place in others]
    corrected = multipletests([test.pvalue for test in tests], method="holm")[1]
    for place, test, p_holm in zip(others, tests, corrected, strict=True):
        assert (place.behind.low, place.behind.high) == near(tuple(test.confidence_interval()))
        assert place.behind.p == pytest.approx(test.pvalue)
        assert place.behind.p_holm == pytest.approx(p_holm)
        assert place.behind.clear == (place.behind.p_holm < 0.05)
    assert {place.behind.clear for place in others} == {True, False}


def test_repeats_that_say_the_same_again_add_no_evidence():
    a, b = [1.0] * 10 + [0.0] * 14, [1.0] * 14 + [0.0] * 10
    once, often = (ranking(scored([[a] * times, [b] * times])) for times in (1, 20))
    assert once[1].behind.p == often[1].behind.p == 0.125 and not is_clear(often)
    assert (once[0].figure, once[1].behind) == (often[0].figure, often[1].behind)


def test_a_few_cards_that_all_move_alike_are_not_enough_though_they_have_no_spread():
    few, many = (ranking(scored([[[1.0] * cards], [[5.0] * cards]], share=False)) for cards in (4, 12))
    assert (is_clear(few), is_clear(many)) == (False, True)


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
    assert not is_clear(places)


@pytest.mark.parametrize(("repeats", "share"), [(1, True), (3, True), (3, False)])
def test_among_twelve_equal_variants_one_wins_and_a_given_one_is_put_behind_at_most_one_time_in_twenty(repeats, share):
    rng = random.Random(4)
    studies = [ranking(scored(simulate(rng, [0.4] * 12, 30, repeats, share=share), share)) for _ in range(300)]
    assert fmean(map(is_clear, studies)) <= 0.05
    assert fmean(any(place.index == 0 and place.behind.clear for place in places[1:]) for places in studies) <= 0.05


def test_of_two_equal_variants_one_wins_no_more_often_than_the_level_allows():
    rng = random.Random(5)
    wins = sum(is_clear(ranking(scored(simulate(rng, [0.4] * 2, 30, 3)))) for _ in range(2000))
    assert stats.binomtest(wins, 2000, 0.05, alternative="greater").pvalue > 0.05


def test_a_variant_that_is_truly_far_ahead_is_found():
    rng = random.Random(6)
    studies = [ranking(scored(simulate(rng, [0.3] * 11 + [0.65], 100, 2))) for _ in range(20)]
    assert fmean(is_clear(places) and places[0].index == 11 for places in studies) >= 0.9


@pytest.mark.parametrize("loyalty", [0.2, 0.9])
@pytest.mark.parametrize("share", [True, False])
def test_intervals_cover_the_truth_at_their_level_with_correlated_repeats(share, loyalty):
    rng, rates, covered = random.Random(7), (0.25, 0.45), []
    low, high = rates if share else map(NORMAL.inv_cdf, rates)
    for _ in range(1500):
        a, b = scored(simulate(rng, rates, 30, 4, loyalty=loyalty, share=share), share)
        own, gap = summary(a), difference(a, b)
        covered.append((own.low <= low <= own.high, gap.low <= high - low <= gap.high))
    assert [fmean(column) for column in zip(*covered, strict=True)] == pytest.approx([0.95, 0.95], abs=0.017)
