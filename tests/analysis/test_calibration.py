import random
from collections import namedtuple

import krippendorff
import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from ledger.analysis import calibration
from ledger.analysis.calibration import alt_test, discoveries
from ledger.analysis.table import AnswerRow, AnswerTable
from ledger.contracts.questions.fields import BooleanField, ChoicesField, EnumField, NumberField, ScaleField
from tests.support import ratings

shared = pytest.mark.skipif(not ratings.FOLDER.is_dir(), reason="../shared/human-ratings is absent")
PUBLISHED = {
    "stars": [(0.60, 0.82), (0.80, 0.87), (0.90, 0.90), (0.60, 0.85), (0.90, 0.89), (0.50, 0.83)],
    "relations": [(0.38, 0.69), (0.50, 0.74), (0.50, 0.73), (0.00, 0.57), (0.00, 0.59), (0.00, 0.50)],
}
"""Winning rate and advantage of each model, from Calderon, Reichart and Dror."""
Answered = namedtuple("Answered", "model people")


def calibrated(field, items, epsilon):
    rows = [
        AnswerRow(f"{at}-{juror}", str(at), said, juror=juror, people=item.people)
        for at, item in enumerate(items)
        for juror, said in enumerate(item.model)
    ]
    return calibration.calibrated(AnswerTable(field, rows), epsilon)


@shared
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_alt_test_gives_the_published_results(name):
    people, models = ratings.load(name)
    said = {v for given in (*people.values(), *models.values()) for v in given.values()}
    field = ScaleField(1, 5) if name == "stars" else EnumField(tuple(sorted(said)))
    tests = [calibrated(field, [Answered([m[id]], people[id]) for id in people], 0.1).alt_test for m in models.values()]
    assert [(round(test.winning_rate, 2), round(test.advantage, 2)) for test in tests] == PUBLISHED[name]
    assert [test.passed for test in tests] == [rate >= 0.5 for rate, _ in PUBLISHED[name]]


def test_the_correction_for_many_raters_is_that_of_statsmodels():
    chance = random.Random(3)
    for size in range(1, 40):
        chances = [chance.random() ** 5 for _ in range(size)]
        assert discoveries(chances) == sum(multipletests(chances, method="fdr_by")[0])


def test_a_rater_with_few_items_is_left_out_and_a_larger_epsilon_forgives_more():
    items = [(at % 10 > 0, {"a": True, "b": True, "c": True} | ({"d": True} if at < 29 else {})) for at in range(100)]
    strict, lenient = (alt_test(items, epsilon, numeric=False) for epsilon in (0.1, 0.2))
    assert (strict.raters, strict.left_out, strict.advantage) == (3, 1, 0.9)
    assert (strict.winning_rate, lenient.winning_rate) == (0, 1)
    assert alt_test(items[:29], 0.1, numeric=False) is None


@pytest.mark.parametrize(("field", "level"), [(ScaleField(1, 5), "ordinal"), (NumberField(), "interval")])
def test_both_agreements_are_those_of_krippendorff(field, level):
    chance = random.Random(5)
    table = [[min(5, at % 5 + chance.randint(1, 2)) for _ in range(4)] for at in range(40)]
    units = [Answered(row[:1], dict(zip("abc", row[1 : 2 + at % 3], strict=False))) for at, row in enumerate(table)]
    found = calibrated(field, units, 0.1).agreement
    among = [[unit.people.get(rater, np.nan) for unit in units] for rater in "abc"]
    pairs = np.array([(unit.model[0], said) for unit in units for said in unit.people.values()]).T
    assert found.people.alpha == pytest.approx(krippendorff.alpha(among, level_of_measurement=level), abs=1e-4)
    assert found.model.alpha == pytest.approx(krippendorff.alpha(pairs, level_of_measurement=level), abs=1e-4)
    assert found.model.items == 40


def test_raters_who_only_repeat_each_other_do_not_narrow_the_models_agreement():
    def agreement(raters):
        units = [Answered([at % 2 == 0], dict.fromkeys(raters, at % 2 == 0 or at % 5 == 0)) for at in range(60)]
        return calibrated(BooleanField(), units, 0.1).agreement.model

    one, five = agreement("a"), agreement("abcde")
    assert (five.low, five.high) == pytest.approx((one.low, one.high), abs=0.01)


def test_an_items_value_is_its_raters_mean_and_the_models_figure_counts_each_answer_as_the_tally_does():
    found = calibrated(ScaleField(1, 5), [Answered([1, 2], {"a": 1, "b": 1, "c": 4}), Answered([5], {"a": 5})], 0.1)
    assert (found.people.estimate, found.model.estimate, found.bias.estimate) == (3.5, 2.6667, -0.8333)


def test_each_option_of_a_choice_has_its_share():
    units = [Answered([["x", "y"]], {"a": ["x"], "b": []}), Answered([["y"]], {"a": ["x", "z"]})]
    found = calibrated(ChoicesField(("x", "y", "z")), units, 0.1)
    shares = {name: (one.model.estimate, one.people.estimate) for name, one in found.options.items()}
    assert shares == {"x": (0.5, 0.75), "y": (1, 0), "z": (0, 0.5)}
    assert (found.option, found.corrected) == ("x", found.options["x"].corrected)
    assert list(found.options) == ["x", "z", "y"]


@pytest.mark.parametrize("size", [1e-200, 1e-9, 1e9, 1e300])
def test_the_size_of_the_numbers_changes_nothing_but_the_figures(size):
    def found(scale):
        units = [Answered([(at % 7 + at % 2) * scale], {"a": at % 7 * scale} if at < 40 else {}) for at in range(99)]
        return calibrated(NumberField(), units, 0.1)

    plain, scaled = found(1), found(size)
    assert scaled.worth == plain.worth and scaled.corrected.high / size == pytest.approx(plain.corrected.high, rel=1e-3)


def test_one_person_gives_a_figure_and_no_interval():
    found = calibrated(BooleanField(), [Answered([True], {"": False}), Answered([True], {})], 0.1)
    assert (found.corrected.estimate, found.corrected.low, found.more.people, found.helps) == (0, None, None, False)


def test_a_bias_stays_possible_where_some_jurors_did_not_answer():
    items = [Answered([False] * 3, {"p": True}), Answered([False] * 3, {"p": True}), Answered([True], {"p": False})]
    bias = calibrated(BooleanField(), items, 0.1).bias
    assert (bias.low, bias.estimate, bias.high) == (-1, pytest.approx(1 / 7 - 2 / 3, abs=1e-4), 1)
