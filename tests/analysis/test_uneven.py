import pytest

from ledger.analysis.comparisons import uneven_p


def test_two_groups_give_twice_the_p_of_the_n_minus_one_chi_square():
    """Of 18 and 8 in 20 each, it is 39 * (18 * 12 - 2 * 8)**2 / (20 * 20 * 26 * 14) = 10.714, and its p 0.001063."""
    assert uneven_p([(18, 20), (8, 20)]) == pytest.approx(2 * 0.001063, rel=1e-3)


@pytest.mark.parametrize("groups", [[(5, 10), (10, 20)], [(10, 10), (20, 20)], [(0, 10), (0, 20)]])
def test_equal_shares_are_not_uneven(groups):
    assert uneven_p(groups) == 1
