"""Revenue is as uncertain as the take-up that it comes from."""

import pytest

from ledger.analysis.comparisons import compare
from ledger.analysis.correction import Takings
from ledger.analysis.table import AnswerRow, AnswerTable


def sold(price, buyers, asked, by_people):
    rows = []
    for at in range(asked):
        paid, who = price * (at < buyers), f"{price * by_people} {at}"
        rows.append(AnswerRow(who, who, 0, people={"": paid}) if by_people else AnswerRow(who, who, paid))
    return AnswerTable(Takings(min=0, max=49, price=price), rows)


@pytest.mark.parametrize("by_people", [True, False])
@pytest.mark.parametrize(("buyers", "lead"), [(12, 1.6), (27, 3.6)])
def test_no_buyer_at_a_high_price_does_not_show_that_it_earns_less(by_people, buyers, lead):
    """Of 0 in 30, Wilson's interval allows 5.56 at a price of 49."""
    gap = compare(sold(49, 0, 30, by_people), sold(4, buyers, 30, by_people)).judged()
    assert gap.estimate == lead and not gap.clear and gap.low <= lead - 5.56


@pytest.mark.parametrize("by_people", [True, False])
def test_all_against_none_is_clear_where_the_prices_are_near(by_people):
    gap = compare(sold(2, 0, 20, by_people), sold(5, 20, 20, by_people)).judged()
    assert gap.estimate == 5 and gap.clear and 3 < gap.low < 4.5
