"""A quick version of benchmarks/simulations.py. Each bound allows for the chance in so few trials."""

import random

import pytest

from tests.support import simulations


@pytest.mark.parametrize(("repeats", "kind"), [(1, "rate"), (1, "scale"), (2, "number")])
def test_among_twelve_equal_variants_any_is_called_behind_at_most_one_time_in_twenty(repeats, kind):
    winner, behind = simulations.studies(random.Random(4), 400, [0.4] * 12, 20, repeats, kind)
    assert winner <= behind <= 0.06


@pytest.mark.parametrize("design", simulations.DESIGNS)
def test_on_thirteen_cards_findings_are_seldom_false_and_intervals_cover(design):
    false, own, change, found = simulations.comparisons(random.Random(1), 400, design, 13)
    assert false <= 0.07 and min(own, change) >= 0.92 and found > false


def test_a_variant_that_is_20_points_ahead_of_eleven_on_100_cards_wins_about_half_of_the_time():
    assert simulations.studies(random.Random(2), 100, [0.6] + [0.4] * 11, 100, 1, "rate")[0] >= 0.4
