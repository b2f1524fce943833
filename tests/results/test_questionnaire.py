import csv
import io
import sqlite3
from contextlib import closing

import pandas
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import ledger
from tests.results.test_report import MARKUP, PHONE, scrolls_sideways
from tests.support.scripted import assert_whole
from tests.support.survey import EXTRAS, FIELDS, PLANS, TALLY, cards, define, surveyed, tally_of, usual


def skipping(at):
    """The last of 21 units has no answer, and the first two answer nothing."""
    return None if at == 20 else {} if at < 2 else usual(at)


@pytest.fixture
def run(project):
    define(project)
    return surveyed(project, skipping, n=21)


def test_each_type_is_counted_among_the_units_that_answered_it(project, run):
    tally, said = tally_of(project, run), pandas.DataFrame(map(usual, range(2, 20)))
    assert tally["scales"]["appeal"]["all"] == {
        "count": 18,
        "distribution": {"1": 3, "2": 3, "3": 4, "4": 4, "5": 4},
        "mean": round(said.appeal.mean(), 4),
        "topTwo": {"yes": 8, "of": 18, "rate": 0.4444},
    }
    chosen = said.extras.explode().value_counts()
    assert tally["choices"]["extras"]["all"]["options"] == {
        value: {"chosen": chosen[value], "share": round(chosen[value] / 18, 4)} for value in EXTRAS
    }
    assert tally["rankings"]["plans"]["all"]["options"] == {
        "daily": {"meanRank": 2, "first": 9, "firstShare": 0.5},
        "weekly": {"meanRank": 1.5, "first": 9, "firstShare": 0.5},
        "monthly": {"meanRank": 2.5, "first": 0, "firstShare": 0},
    }
    assert "## How appealing is it? (appeal)" in (project.folder(run) / "tally.md").read_text("utf-8")
    assert_whole(project, run)


def test_a_scales_intervals_are_those_of_scipy_and_statsmodels(project, run):
    found = project.ok(f"show {run}")["uncertainty"]
    mean, top = found["means"]["appeal"]["all"], found["topTwo"]["appeal"]["all"]
    expected = stats.ttest_1samp([usual(at)["appeal"] for at in range(2, 20)], 0).confidence_interval()
    assert (mean["low"], mean["high"]) == pytest.approx(tuple(expected), abs=1e-4)
    assert (top["low"], top["high"]) == pytest.approx(proportion_confint(8, 18, method="wilson"), abs=1e-4)


def test_results_break_down_by_bands_and_by_another_answer(project):
    define(project, tally={"groupBy": ["answer.buys", "answer.extras", "answer.plans"], "rate": "buys"})
    by = tally_of(project, surveyed(project))["rate"]["groups"]
    assert {name: {value: rate["of"] for value, rate in groups.items()} for name, groups in by.items()} == {
        "answer.extras": {"oat milk": 9, "pastry": 6, "delivery": 3},
        "answer.plans": {"daily": 6, "weekly": 6, "monthly": 0},
    }
    ages = sorted(card["age"] for card in cards(project, surveyed(project)))
    define(project, tally={"bands": {"age": [ages[1], 200], "answer.price": [2.5]}})
    by = tally_of(project, surveyed(project))["scales"]["appeal"]["groups"]
    assert {name: {value: scale["count"] for value, scale in groups.items()} for name, groups in by.items()} == {
        "age": {f"under {ages[1]}": 1, f"{ages[1]} to under 200": 11, "200 and over": 0},
        "answer.price": {"under 2.5": 2, "2.5 and over": 10},
    }


def test_a_skipped_question_counts_as_no_unless_the_base_leaves_it_out(project, run):
    assert tally_of(project, run)["rate"]["all"] == {"yes": 6, "of": 20, "rate": 0.3}
    define(project, tally=TALLY | {"base": "answered"})
    shown = project.ok(["show", surveyed(project, skipping, n=21)])
    assert shown["tally"]["rate"]["all"] == {"yes": 6, "of": 18, "rate": 0.3333}
    overall = shown["uncertainty"]["rate"]["all"]
    assert (overall["of"], overall["missing"], overall["lowest"], overall["highest"]) == (18, 1, 0.3158, 0.3684)


def test_a_caveat_leaves_out_the_skips_of_a_boolean_measure_as_its_test_does(project):
    define(project, tally={"measure": "buys"})
    [caveat] = project.ok(["show", surveyed(project, skipping, n=21)])["caveats"]
    assert "anywhere from 32% to 37%" in caveat["message"]


@pytest.mark.parametrize("say", [lambda at: None, lambda at: {}, lambda at: usual(0)], ids=["none", "blank", "alike"])
def test_every_view_stands_a_run_with_nothing_to_tell(project, say):
    define(project, tally=TALLY | {"base": "answered", "measure": ["appeal", "buys", "price"]})
    run, other = surveyed(project, say, n=3), surveyed(project, n=3)
    for verb in ("show", "report", "export", "tally"):
        assert project.swarm([verb, run]).code == 0
    assert ledger.show(run, directory=project.root)._repr_html_()
    assert [project.swarm([verb, run, other]).code for verb in ("compare", "report")] == [int(say(0) is None)] * 2


def test_the_terminal_charts_each_question_under_its_wording(project, run):
    text = project.swarm(f"show {run}").out
    assert "\nWould you subscribe? (buys)\n" in text and "\nChoices: extras\n" in text
    assert "Mean 3.17 (95% interval 2.46 to 3.88) from 18 answers; top two 44%" in text
    assert "Left out: 2 that skipped it." in text
    assert "  5 Very        ████░░░░░░░░░░░░░░░░  4 (22%)  9% to 45%\n" in text
    assert "  weekly   ██████████░░░░░░░░░░          50%  29% to 71%    1.5 (1.24 to 1.76)\n" in text


def test_the_report_leads_with_the_measure_draws_to_scale_and_keeps_text_as_text(project, visit):
    marked = {"ask": MARKUP.replace("{{7*7}}", ""), "labels": [MARKUP, "Very"]}
    define(project, FIELDS | {"appeal": FIELDS["appeal"] | marked}, TALLY | {"measure": ["appeal", "buys"]})
    run, other = surveyed(project), surveyed(project, lambda at: usual(at) | {"appeal": 5})
    page = visit(run, **PHONE)
    assert page.inner_text(".figure") == f"2.75 is the mean answer to “{marked['ask']}”"
    widths = (
        page.locator(".survey")
        .nth(1)
        .locator("rect:not(.track)")
        .evaluate_all("(bars) => bars.map((bar) => bar.getAttribute('width'))")
    )
    assert widths == ["75.0%", "50.0%", "25.0%"] and f"1 {MARKUP}" in page.inner_text(".survey")
    assert page.locator("img, u").count() == 0 and not scrolls_sideways(page)
    page = visit(run, other, **PHONE)
    assert page.inner_text(".figure") == "B is higher" and page.locator("#tests tr").count() == 3
    assert "mean 2.75 → 5" in page.inner_text(".survey") and not scrolls_sideways(page)


def test_an_export_has_a_column_for_each_option_and_the_order_that_the_unit_saw(project, run):
    with pytest.warns(UserWarning, match="no valid answer"):
        blank, row = ledger.rows(run, directory=project.root)[0:6:5]
    assert [row[f"answer_extras.{name}"] for name in ("oat_milk", "pastry", "delivery")] == [True, False, False]
    assert [row[f"answer_plans.{name}"] for name in PLANS] == [3, 1, 2] and blank["answer_extras.pastry"] is None
    assert ", ".join(f'"{value}"' for value in row["order_plans"]) in project.ok(f"show {run} U006")["brief"]


def test_options_that_read_alike_get_columns_of_their_own(project):
    values = ["A b", "a-b", "=1;=2", "€"]
    define(project, {"pick": {"type": "choices", "values": values}}, tally={})
    run = surveyed(project, lambda at: {"pick": ["a-b", "€"]}, n=1)
    [row] = csv.DictReader(io.StringIO(project.swarm(f"export {run}").out))
    cells = {name.removeprefix("answer_pick."): value for name, value in row.items() if "." in name}
    assert cells == {"a_b.2": "false", "a_b.3": "true", "1_2": "false", ".4": "true"}
    with closing(sqlite3.connect(project.ok(f"export {run} --format sqlite")["file"])) as database:
        assert database.execute('SELECT "answer_pick.a_b.3" FROM units').fetchall() == [(1,)]
