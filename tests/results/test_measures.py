import random

import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportions_ztest

import ledger
from ledger.analysis.comparisons import compare, corrected
from ledger.analysis.estimates import estimate
from ledger.contracts.questions.fields import ScaleField
from tests.support.survey import define, surveyed, usual
from tests.support.variants import table

PLAIN = {"buys": {"type": "boolean"}, "score": {"type": "integer", "min": 1, "max": 5}}
A, B = [1, 2, 2, 3, 1, 4, 2, 3, 1, 2, 5, 2], [2, 2, 4, 3, 3, 5, 2, 4, 1, 4, 5, 3]


def compared(project, first, second, options="", n=12, seed=7):
    runs = surveyed(project, first, n), surveyed(project, second, n, seed)
    return project.ok(f"compare {runs[0]} {runs[1]} {options}")["comparison"]


def test_a_mean_that_moves_from_1_to_5_is_tested_without_a_change_to_the_definition(project):
    define(project, PLAIN, {"numbers": ["score"]})
    found = compared(project, lambda at: {"score": 1}, lambda at: {"score": 5})
    assert found["sentence"].startswith('B is higher: the mean of "score" is 1 in A (12 answers) and 5 in B (12)')
    assert found["tests"][0]["p"] == stats.binomtest(12, 12).pvalue


@pytest.mark.parametrize(("seed", "theirs"), [(7, stats.ttest_rel(B, A)), (8, stats.ttest_ind(B, A, equal_var=False))])
def test_a_scale_is_paired_by_card_where_the_cards_are_the_same(project, seed, theirs):
    define(project, {"score": {"type": "scale", "min": 1, "max": 5}}, {})
    [test] = compared(project, lambda at: {"score": A[at]}, lambda at: {"score": B[at]}, seed=seed)["tests"]
    assert test["p"] == pytest.approx(theirs.pvalue) and test["clear"] == (seed == 7)
    assert (test["low"], test["high"]) == pytest.approx(tuple(theirs.confidence_interval()), abs=1e-4)


def test_several_measures_are_corrected_for_their_number(project):
    define(project, tally={"rate": "buys"})
    runs = [surveyed(project, lambda at, side=side: usual(at) | {"buys": side and at < 6}) for side in (False, True)]
    assert ledger.compare(*runs, measure="buys", directory=project.root).comparison.change.clear
    found = ledger.compare(*runs, measure=["buys", "appeal", "price"], directory=project.root).comparison
    expected = multipletests([test.p for test in found.tests], method="holm")[1]
    assert [test.corrected_p for test in found.tests] == pytest.approx(expected) and expected[0] == 3 / 32
    assert not found.change.clear and found.sentence.endswith("(Holm): none.")
    assert "Measures tested" in project.swarm(["compare", *runs]).out
    assert 'Did you mean "appeal"?' in project.swarm(["compare", *runs, "--measure", "apeal"]).err


def test_unpaired_rates_have_the_score_test_of_statsmodels_with_one_answer_less_in_its_variance(project):
    define(project, PLAIN, {"measure": "buys"})
    [test] = compared(project, lambda at: {"buys": at < 3}, lambda at: {"buys": at < 9}, seed=8)["tests"]
    assert test["p"] == pytest.approx(2 * stats.norm.cdf(proportions_ztest([3, 9], [12, 12])[0] * (23 / 24) ** 0.5))


@pytest.mark.parametrize(
    ("tally", "options", "of"), [({}, "", 20), ({}, "--base answered", 10), ({"base": "answered"}, "", 10)]
)
def test_ten_skips_are_no_significant_no(project, tally, options, of):
    define(project, PLAIN, {"rate": "buys"} | tally)
    found = compared(project, lambda at: {"buys": True}, lambda at: {"buys": True} if at < 10 else {}, options, n=20)
    assert found["sentence"].startswith("No clear difference") and not found["change"]["clear"]
    assert found["rate"]["all"]["b"]["of"] == of and len(found["changedMinds"]) == of - 10
    assert any("rests on skipped questions" in caution for caution in found["cautions"]) == (of == 20)


def test_a_unit_that_skipped_in_either_run_is_left_out_of_both(project):
    define(project, PLAIN, {"measure": "score"})
    found = compared(project, lambda at: {"score": A[at]} if at else {}, lambda at: {"score": B[at]} if at < 11 else {})
    assert found["tests"][0]["p"] == pytest.approx(stats.ttest_rel(B[1:11], A[1:11]).pvalue)
    assert any("10 of 12 answers in A" in caution for caution in found["cautions"])


@pytest.mark.parametrize("size", [1e-300, 1e-9, 1e307])
def test_the_size_of_the_numbers_does_not_matter(size):
    a, b = (table([value * size for value in side]) for side in (A, B))
    test = compare(a, b).judged()
    assert test.p == pytest.approx(stats.ttest_rel(B, A).pvalue) and 0 < test.low < test.estimate < test.high


@pytest.mark.parametrize("paired", [True, False])
def test_with_no_true_difference_in_four_scales_one_is_called_clear_about_one_time_in_twenty(paired):
    draw, names, trials, alarms = random.Random(1), "abcd", 600, 0
    for _ in range(trials):
        a, b = ([dict(zip(names, draw.choices(range(1, 6), k=4), strict=True)) for _ in range(24)] for _ in "AB")
        tests = [compare(*(table([x[name] for x in side]) for side in (a, b)), paired=paired) for name in names]
        alarms += any(gap.clear for gap in corrected(tests))
    assert stats.binomtest(alarms, trials, 0.05).pvalue > 0.01


def test_a_scales_interval_covers_its_mean_at_its_level():
    draw, trials = random.Random(2), 2000
    panels = (table(draw.choices(range(1, 6), [1, 2, 3, 3, 1], k=24), field=ScaleField(1, 5)) for _ in range(trials))
    covered = sum((found := estimate(panel)).low <= 3.1 <= found.high for panel in panels)
    assert stats.binomtest(covered, trials, 0.95).pvalue > 0.01
