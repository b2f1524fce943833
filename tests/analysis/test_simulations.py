"""A quick version of benchmarks/simulations.py. Each bound allows for the chance in so few trials."""

import random

import pytest
from msgspec.structs import replace

from ledger.analysis.comparisons import compare, corrected, ranking
from ledger.analysis.table import AnswerTable, joined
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


@pytest.mark.parametrize("kind", simulations.KINDS)
def test_no_verdict_contradicts_its_figures_whatever_the_tables_are_like(kind):
    rng = random.Random(3)
    for _ in range(300):
        cards, rates = rng.choice([1, 2, 3, 6, 13, 40]), [rng.choice([0.01, 0.3, 0.5, 0.99]) for _ in range(4)]
        jurors, missing, heavy = rng.choice([1, 3]), rng.choice([0, 0.2, 0.8]), rng.choice([0, 1, 8])
        drawn = simulations.tables(rng, rates, cards, kind, rng.choice([1, 2]), True, loyalty=rng.choice([0.5, 0.99]))

        def varied(row, jurors=jurors, missing=missing, heavy=heavy):
            value = None if rng.random() < missing else row.value
            skipped = value is False and rng.random() < missing
            return replace(
                row, who=str(int(row.unit) // jurors), value=value, weight=row.weight**heavy, skipped=skipped
            )

        a, b, c, d = variants = [AnswerTable(one.field, list(map(varied, one.rows))) for one in drawn]
        gaps = [place.behind for place in ranking(variants, rankings=rng.choice([1, 20])) if place.behind]
        gaps += corrected([compare(a, b), compare(c, d, paired=False), compare(joined([a, b]), joined([c, d]))])
        for gap in gaps:
            assert not simulations.contradicts(gap), gap
            assert gap.low is None or gap.low <= gap.estimate <= gap.high, gap
