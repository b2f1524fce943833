"""The stopping rule on seeded answers. `benchmarks/stopping.py` has the same at length."""

import random

from ledger.methods import stopping
from tests.support import stopping as simulated


def test_the_looks_of_the_first_method_never_change():
    assert stopping.METHODS[1].looks_up_to(200) == (20, 26, 34, 44, 57, 74, 96, 125, 163, 200)
    assert stopping.METHODS[1].looks_up_to(8) == (8,)


def test_the_grids_winner_is_found_with_two_fifths_of_the_answers(project):
    study = simulated.planned(project, 12, 720, until_clear=True)
    _, right, answers, _, _, covered, _ = simulated.studies(random.Random(23), study, simulated.GRID, 15)
    assert right >= 0.8 and answers <= 1728 and covered >= 0.95


def test_one_of_two_equals_is_seldom_named(project):
    study = simulated.planned(project, 2, 200, until_clear=True)
    assert simulated.studies(random.Random(23), study, [0.5, 0.5], 200)[0] <= 0.05


def test_equals_that_are_dropped_by_chance_are_not_called_behind(project):
    study = simulated.planned(project, 12, 74, until_clear=True)
    named, _, _, dropped, behind, *_ = simulated.studies(random.Random(23), study, [0.4] * 12, 40)
    assert dropped > 0.15 and behind <= 0.05 and not named


def test_a_mean_stops_within_its_margin_and_its_interval_holds(project):
    rng, run = random.Random(23), simulated.planned(project, 1, 200, margin="0.3", mean=True)
    answers, covered, reach = simulated.single_runs(run, lambda: rng.gauss(5, 1), 5, 200)
    assert answers < 90 and covered >= 0.94 and 0 < reach <= 0.3
