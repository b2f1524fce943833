import random
import sys
import warnings
from math import exp
from statistics import fmean
from unittest.mock import MagicMock

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from ledger.analysis.calibration import people_needed
from ledger.analysis.correction import Measure, correct
from tests.support import ratings
from tests.support.programs import TOOLS
from tests.support.ratings import SHARE

shared = pytest.mark.skipif(not ratings.FOLDER.is_dir(), reason="../shared/human-ratings is absent")


@pytest.fixture(scope="module")
def ppi():
    """It is installed without the compiler and scikit-learn, which only its regressions call."""
    if not (TOOLS / "ppi/ppi_py").is_dir():
        pytest.skip("ppi-python is not installed: run scripts/install_tools.py")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.syspath_prepend(TOOLS / "ppi")
        for name in ("numba", "sklearn", "sklearn.linear_model", "sklearn.isotonic"):
            patch.setitem(sys.modules, name, MagicMock(njit=lambda function: function))
        import ppi_py
    return ppi_py


def ends(found):
    return found.low, found.high


def numbers(seed, n, rest, slope=1.0, noise=0.6):
    chance = random.Random(seed)
    truth = [chance.gauss(3, 1) for _ in range(n + rest)]
    model = [slope * value + 0.7 + chance.gauss(0, noise) for value in truth]
    return truth[:n], model[:n], model[n:]


@pytest.mark.parametrize(("n", "rest", "slope"), [(30, 500, 1), (60, 40, 1.5), (200, 2000, 0.4), (3000, 9000, 1)])
def test_the_estimate_is_that_of_ppi_python_and_the_interval_a_little_wider(ppi, n, rest, slope):
    given = numbers(n, n, rest, slope)
    found, arrays = correct(*given, Measure()), list(map(np.array, given))
    assert found.corrected.estimate == pytest.approx(ppi.ppi_mean_pointestimate(*arrays).item(), abs=1e-10)
    low, high = (end.item() for end in ppi.ppi_mean_ci(*arrays, alpha=0.05))
    assert 0.995 < (found.corrected.high - found.corrected.low) / (high - low) < 1.02 + 12 / n


@shared
@pytest.mark.parametrize("name", ratings.SETS)
def test_real_ratings_give_the_estimate_of_ppi_python_wherever_the_model_helps(ppi, name):
    helped = 0
    for theirs, models in ratings.questions(name):
        for model in models:
            given = theirs[::4], model[::4], [value for at, value in enumerate(model) if at % 4]
            found = correct(*given, SHARE if name == "relations" else Measure(1, 5, 1))
            expected = ppi.ppi_mean_pointestimate(*map(np.array, given), lam=None if found.weight else 0).item()
            assert found.corrected.estimate == pytest.approx(max(expected, 0), abs=1e-10)
            helped += found.weight > 0
    assert helped >= 6


def test_weights_give_the_weighted_estimate_of_ppi_python(ppi):
    given, weights = numbers(1, 80, 300), [1 + at % 4 for at in range(380)]
    found = correct(*given, Measure(), weights)
    split = {"w": np.array(weights[:80], float), "w_unlabeled": np.array(weights[80:], float)}
    expected = ppi.ppi_mean_pointestimate(*map(np.array, given), lam=found.weight, **split).item()
    assert found.weight > 0.3 and found.corrected.estimate == pytest.approx(expected)
    assert correct(*given, Measure(), [7.0] * 380).corrected == correct(*given, Measure()).corrected


def test_a_model_that_is_no_guide_gets_no_weight_and_costs_nothing():
    people, model, others = numbers(2, 60, 300, slope=-1)
    for found in (correct(people, model, others, Measure()), correct(people, [1] * 60, [1] * 300, Measure())):
        assert (found.weight, found.gain, found.corrected) == (0, 1, found.people)
    assert correct(people, people, [], Measure()).weight == 0


def test_people_alone_who_say_yes_or_no_have_wilsons_interval():
    found = correct([1] * 9 + [0] * 21, [0] * 30, [0] * 70, SHARE)
    assert ends(found.people) == pytest.approx(proportion_confint(9, 30, method="wilson"))


def test_thirty_people_who_all_agree_with_the_model_leave_room_for_its_mistakes():
    found = correct([1, 0] * 15, [1, 0] * 15, [1, 0] * 5000, SHARE)
    assert found.corrected.low < 0.44 and found.corrected.high > 0.56 and found.gain > 5


def yes_or_no(rate, false_yes, false_no):
    def one(chance):
        said = chance.random() < rate
        return float(said), float(chance.random() < (1 - false_no if said else false_yes)), 1

    return one, rate, rate * (1 - false_no) + (1 - rate) * false_yes, SHARE


def price(chance):
    wealth = chance.gauss(0, 1)
    return exp(0.8 * wealth), exp(0.6 * wealth + chance.gauss(0, 0.4)), 1


def heavy_buyers(chance):
    weight = chance.choice((1, 1, 1, 5))
    said = chance.random() < (0.7 if weight > 1 else 0.2)
    return float(said), float(said or chance.random() < 0.2), weight


HARD = {
    "seldom wrong": yes_or_no(0.4, 0.1, 0),
    "rare": yes_or_no(0.05, 0, 0.5),
    "a coin": yes_or_no(0.4, 0.5, 0.5),
    "eager": yes_or_no(0.4, 0.3, 0.05),
    "a long tail": (price, exp(0.32), exp(0.26), Measure(0)),
    "weighted": (heavy_buyers, 0.5125, 0.61, SHARE),
}


@pytest.mark.parametrize("case", HARD)
def test_the_intervals_hold_with_thirty_people(case):
    (one, truth, its, measure), chance, held = HARD[case], random.Random(1), []
    for _ in range(1000):
        people, model, weights = zip(*(one(chance) for _ in range(150)), strict=True)
        found = correct(people[:30], model[:30], model[30:], measure, weights)
        held.append((ratings.holds(found.corrected, truth), ratings.holds(found.bias, its - truth)))
    assert min(map(fmean, zip(*held, strict=True))) >= 0.93


@shared
@pytest.mark.parametrize("name", ratings.SETS)
def test_with_thirty_real_items_the_interval_holds_the_peoples_mean(name):
    held = [
        ratings.holds(found.corrected, fmean(theirs))
        for theirs, models in ratings.questions(name)
        for seed, model in enumerate(models)
        for found in ratings.draws(name, theirs, model, 30, 6 if name == "relations" else 50, seed)
    ]
    assert fmean(held) >= 0.93


@pytest.mark.parametrize(("rest", "precision"), [(5000, 0.06), (900, 0.08)])
def test_as_many_more_people_as_it_advises_reach_the_precision(rest, precision):
    reached = []
    for seed in range(15):
        needed = people_needed(correct(*numbers(seed, 100, rest), Measure()), precision)
        low, high = ends(correct(*numbers(seed, needed, rest + 100 - needed), Measure()).corrected)
        reached.append((high - low) / 2)
    assert fmean(reached) == pytest.approx(precision, rel=0.1)


def test_past_the_runs_units_people_are_needed_as_if_alone():
    assert people_needed(correct([1, 0] * 25, [1, 0] * 25, [1, 0] * 25, SHARE), 0.05) == pytest.approx(385, rel=0.06)


@pytest.mark.parametrize(("yes", "no"), [(0, 33), (40, 0), (4, 36), (45, 15)])
def test_the_precision_is_reached_on_the_longer_side_too(yes, no):
    needed, share = (
        people_needed(correct([1] * yes + [0] * no, [0] * (yes + no), [0] * 999, SHARE), 0.05),
        yes / (yes + no),
    )

    def reach(n):
        return max(abs(end - share) for end in proportion_confint(share * n, n, method="wilson"))

    assert reach(needed) <= 0.05 < reach(needed - 1)
