import random

import krippendorff
import pytest

from ledger.analysis.agreement import alpha


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("seed", range(5))
def test_alpha_is_that_of_the_krippendorff_package_with_raters_missing(level, seed):
    draw = random.Random(seed)
    truths = [draw.randint(1, 5) for _ in range(40)]
    table = [[t + draw.choice([0, 0, 1, 3]) if draw.random() < 0.7 else float("nan") for t in truths] for _ in range(4)]
    found = alpha([[value for value in item if value == value] for item in zip(*table, strict=True)], level)
    assert found.alpha == pytest.approx(krippendorff.alpha(table, level_of_measurement=level), abs=6e-5)
    assert found.low < found.alpha < found.high < 1


@pytest.mark.parametrize(("level", "items"), [("nominal", 50), ("interval", 20), ("ordinal", 30)])
def test_the_interval_holds_the_true_alpha(level, items):
    draw = random.Random(1)

    def rated(n):
        shape = {"nominal": lambda x: x > 0.3, "ordinal": lambda x: max(-2, min(2, round(x))), "interval": float}[level]
        return [[shape(t + draw.gauss(0, 0.8)) for _ in range(3)] for t in (draw.gauss(0, 1) for _ in range(n))]

    truth, found = alpha(rated(20_000), level).alpha, [alpha(rated(items), level) for _ in range(400)]
    assert 0.92 <= sum(each.low <= truth <= each.high for each in found) / 400 <= 0.99


def test_without_pairs_or_spread_there_is_no_alpha_and_full_agreement_has_no_interval():
    assert alpha([[1], [2]], "interval").alpha is None
    assert alpha([["a", "a"], ["a", "a"]], "nominal").alpha is None
    full = alpha([[1, 1], [2, 2], [5, 5]], "ordinal")
    assert (full.alpha, full.low, full.items) == (1, None, 3)
