"""A study's revenue is that of the right price and question, and a cut reaches every figure."""

import random

import pytest

from ledger import events as ev
from ledger.projections.study.blocks import _standing
from ledger.projections.study.findings import VariantTable, effect, levels, price_among
from tests.support.project import FILES
from tests.support.study import Buyers
from tests.support.variants import scored, simulate

# Whoever does not buy finds it too dear. Buyers with an even number are on the yearly plan.
ASKED_MORE = r"""
$buys && dear=false || dear=true
[ $((number % 2)) = 0 ] && plan=yearly || plan=monthly
echo "{\"id\": \"$SWARM_UNIT\", \"buys\": $buys, \"reason\": \"A view of it\", \"price\": $most," \
  "\"dear\": $dear, \"plan\": \"$plan\", \"score\": $((most == 14 ? 10 : 3))}"; exit
"""
MORE = {
    "dear": {"type": "boolean"},
    "plan": {"type": "enum", "values": ["monthly", "yearly"]},
    "score": {"type": "scale", "min": 0, "max": 10},
}


def asking(project, tally):
    panel, buyers = FILES["panel.json"], Buyers(project)
    answer = panel["answer"] | {"fields": MORE | panel["answer"]["fields"]}
    project.write("panel.json", panel | {"answer": answer, "tally": tally})
    buyers.also(ASKED_MORE)
    return buyers


def earned(figures):
    return {(one["values"]["pitch"], one["values"]["price"]): one["estimate"] for one in figures}


def test_a_split_reaches_every_question_and_the_revenue_and_no_cut_changes_the_sale(project):
    buyers = asking(project, {"rate": "buys"})
    assert 'Revenue will be price times the share of yes to "buys".' in project.swarm(buyers.line("--dry-run")).out
    run, _ = buyers.study("--approved", 16)
    truth = {("good.md", "4"): 3.5, ("good.md", "9"): 0.5625, ("plain.md", "4"): 0.5, ("plain.md", "9"): 0.5625}
    assert earned(project.ok(f"show {run} --measure dear")["study"]["revenue"]["variants"]) == truth

    cut = "--split plan --split segment --nps score"
    found = project.ok(f"show {run} {cut}")["study"]
    yearly = earned(found["revenue"]["groups"]["answer.plan"]["yearly"])
    assert yearly == {("good.md", "4"): 3.5, ("good.md", "9"): 0, ("plain.md", "4"): 0.5, ("plain.md", "9"): 0}
    for group in found["questions"]["score"]["groups"]["segment"].values():
        assert [one["nps"]["estimate"] for one in group] == [-100, -100, 100, -100]
    assert sum(group[0]["answers"] for group in found["questions"]["plan"]["groups"]["segment"].values()) == 16
    out = project.swarm(f"show {run} {cut}").out
    assert all(f"{figure}, by segment" in out for figure in ("revenue", "net promoter score", "yearly", "yes"))
    project.ok(f"report {run} {cut} --proof --out cut.html")
    assert project.ok("verify cut.html")["problem"] is None
    assert "one measure at a time" in project.swarm(f"show {run} --measure dear --measure buys").err


def test_a_condition_on_a_factor_ranks_the_variants_that_are_left(project):
    run, _ = Buyers(project).study("--approved", 16)
    shown = project.ok(f"show {run} --where vary.price=4.00")
    assert earned(shown["study"]["variants"]) == {("good.md", "4"): 0.875, ("plain.md", "4"): 0.125}
    assert shown["cut"]["sentence"].endswith(": only the 2 of 4 variants with vary.price=4.00.")
    assert (shown["cut"]["kept"], shown["cut"]["units"]) == (32, 64)
    for where in ("pitch=good", "pitch=good.md", "pitch!=plain"):
        left = project.ok(f"show {run} --where {where}")["study"]
        assert earned(left["revenue"]["variants"]) == {("good.md", "4"): 3.5, ("good.md", "9"): 0.5625}
    project.ok(f"report {run} --where vary.price>5 --where age>20 --split segment --proof --out cut.html")
    assert project.ok("verify cut.html")["problem"] is None
    for cut, said in [
        ("--where price=4", "Write vary.price or answer.price"),
        ("--where pitch=best", "plain.md, good.md"),
        ("--where vary.price>9", "No variant is left"),
        ("--split pitch", "--where 'pitch=plain.md'"),
    ]:
        assert said in project.swarm(f"show {run} {cut}").err


def test_among_several_booleans_no_cut_moves_a_plain_sale(project):
    buyers = asking(project, {"measure": "score"})
    assert 'share of yes to "buys"' in project.swarm(buyers.line("--dry-run")).out
    run, _ = buyers.study("--approved", 2)
    assert project.ok(f"show {run} --measure dear")["study"]["revenue"]["field"] == "buys"


def test_a_study_of_models_and_prices_has_revenue_also_by_group(project):
    buyers = asking(project, {"rate": "buys"})
    run, _ = buyers.study("--approved", 4, "--context pitch=good.md --vary price=4,9 --vary model=contrary,kind")
    revenue = project.ok(f"show {run} --split plan")["study"]["revenue"]
    assert [one["estimate"] for one in revenue["variants"]] == [3, 2.25]
    assert [one["estimate"] for one in revenue["groups"]["answer.plan"]["monthly"]] == [3, 4.5]


@pytest.mark.parametrize(
    ("names", "price"),
    [("delivery_fee price", "price"), ("delivery_fee list_price", None), ("price_discount", None), ("fare", "fare")],
)
def test_only_what_is_surely_the_price_is_taken_for_it(names, price):
    found = price_among([ev.Factor(name, ("4", "9"), ()) for name in names.split()])
    assert (found and found.name) == price


def test_a_factors_row_is_behind_exactly_when_its_p_and_its_interval_say_so():
    rng, factor, seen = random.Random(1), ev.Factor("pitch", ("a", "b", "c"), ()), set()
    for _ in range(40):
        tables = scored(simulate(rng, [0.55, 0.5, 0.45, 0.4, 0.4, 0.3], 60, 1, alike=0.5))
        asked = [VariantTable({"pitch": "aabbcc"[at]}, table) for at, table in enumerate(tables)]
        for gap in (level.behind for level in effect(factor, levels(factor, asked)).levels[1:]):
            seen.add(stands := _standing(gap, True))
            assert (stands == "behind") == (gap.p_holm < 0.05) == (gap.low > 0)
    assert seen == {"behind", "too close"}
