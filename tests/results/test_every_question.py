"""Every question is reported, with its wording, its base and its interval, whatever the tally names."""

import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import ledger
from ledger.analysis.estimates import estimate
from ledger.analysis.summaries import summary
from ledger.analysis.table import AnswerRow, AnswerTable
from ledger.contracts.questions.fields import EnumField
from tests.results.test_layout import views
from tests.support.project import FILES, PANEL
from tests.support.survey import FIELDS, answered, define, surveyed, tally_of, usual

PLAN = {"type": "enum", "values": ["weekly", "monthly"], "ask": "Which plan?"}
UNNAMED = {
    "plan": PLAN,
    "shares": {"type": "boolean", "ask": "Would you tell a friend?"},
    "cups": {"type": "integer", "ask": "How many cups?"},
    "wishes": {"type": "list", "ask": "What is lacking?"},
}
EFFORT = {"type": "scale", "min": 1, "max": 5, "labels": ["Very easy", "Very hard"], "best": "low"}
RECOMMENDS = {"type": "scale", "min": 0, "max": 10}


def test_a_question_that_the_tally_does_not_name_is_in_every_view(project):
    define(project, FIELDS | UNNAMED, {"rate": "buys"})
    more = {"wishes": ["tea", "cake"]}
    run = surveyed(
        project, lambda at: usual(at) | more | {"plan": PLAN["values"][at < 3], "shares": at < 9, "cups": at}
    )
    for text in (*views(project, run), project.swarm(f"tally {run}").out):
        assert all(field["ask"] in text for field in UNNAMED.values())
        assert text.count("47% to 91%") >= 2 and "3.21 to 7.79" in text
    for verb in ("show", "tally"):
        found = project.ok([verb, run])["questions"]
        assert list(found) == [*FIELDS, *UNNAMED] and {one["all"]["base"] for one in found.values()} == {12}
        weekly, cups = found["plan"]["all"]["options"]["weekly"], found["cups"]["all"]
        assert (weekly["low"], weekly["high"]) == pytest.approx(proportion_confint(9, 12, method="wilson"), abs=1e-4)
        assert cups["quartiles"] == [0, 3, 5.5, 8, 11] and found["wishes"]["quotes"][0]["text"] == "tea; cake"
    assert tally_of(project, run)["counts"] == {}


def test_skips_that_are_in_the_base_have_a_share_of_their_own(project):
    define(project, {"plan": PLAN}, {"counts": ["plan"]})
    run = surveyed(project, lambda at: {"plan": "weekly"} if at else {}, n=4)
    options = ledger.show(run, directory=project.root).questions["plan"].all.options
    assert {name: one.estimate for name, one in options.items()} == {"weekly": 0.75, "monthly": 0, "(no answer)": 0.25}


def test_weighted_shares_add_up_and_stand_beside_their_base_and_no_other_count(project):
    define(
        project, {"plan": PLAN, "buys": FIELDS["buys"]}, {"rate": "buys", "counts": ["plan"], "groupBy": ["segment"]}
    )
    rows = [f"{'student' if at < 6 else 'retired'},30,{(4, 1.5, 0.3)[at % 3]}" for at in range(12)]
    project.write("people.csv", "\n".join(["segment,age,w", *rows]))
    run = project.ok("init --definition panel.json --people people.csv --weight w --context pitch=pitch.md")["run"]
    answered(project, run, lambda at: {"plan": PLAN["values"][at % 3 == 0], "buys": at % 3 == 0})
    found = ledger.show(run, directory=project.root).questions["plan"]
    for said in (found.all, *found.groups["segment"].values()):
        assert [one.estimate for one in said.options.values()] == [round(1.8 / 5.8, 4), round(4 / 5.8, 4)]
    text = project.swarm(f"show {run}").out
    assert "12 answers, weighted." in text and "8.28" not in text and text.count("4 of 12") == 1
    assert "Before weighting, 4 of 12" in text
    assert "buys: 69% of 12 answers, weighted, 95% interval" in project.swarm(f"tally {run}").out


@pytest.mark.parametrize("weights", [(1,), (4, 1.5, 0.3)])
@pytest.mark.parametrize("cards", [40, 10])
def test_a_summary_gives_the_figures_of_the_one_analysis(weights, cards):
    rows = [AnswerRow(str(at), str(at % cards), "abc"[at * at % 7 % 3], weights[at % len(weights)]) for at in range(40)]
    table = AnswerTable(EnumField(("a", "b", "c")), rows)
    for option, found in summary(table).options.items():
        due = estimate(table.share_where(option.__eq__))
        assert (found.estimate, found.low, found.high, found.cards) == (due.estimate, due.low, due.high, due.cards)


def test_the_top_two_are_at_the_end_that_is_best_and_the_result_says_which(project):
    define(project, {"effort": EFFORT}, {})
    run = surveyed(project, lambda at: {"effort": (1, 1, 2, 5)[at]}, n=4)
    assert tally_of(project, run)["scales"]["effort"]["all"]["topTwo"] == {"yes": 3, "of": 4, "rate": 0.75}
    for text in (*views(project, run), project.swarm(f"tally {run}").out):
        assert "top two 75%" in text and 'Lower is better (1 is "Very easy").' in text
    assert project.ok(f"verify {run}")["status"] == "clean"


def test_the_net_promoter_score_is_given_on_request_before_or_afterwards(project):
    points = [10, 9, 9, 9, 8, 7, 6, 0, 10, 10]
    due = stats.ttest_1samp([100 * ((point > 8) - (point < 7)) for point in points], 0).confidence_interval()
    for asked, flags in (({"nps": True}, ""), ({}, "--nps recommends")):
        define(project, {"recommends": RECOMMENDS | asked}, {})
        run = surveyed(project, lambda at: {"recommends": points[at]}, n=10)
        found = project.ok(f"show {run} {flags}")["questions"]["recommends"]["all"]["nps"]
        assert (found["estimate"], found["low"], found["high"]) == pytest.approx((40, due.low, 100), abs=1e-3)
        assert "Net promoter score +40 (95% interval -20 to +100)." in project.swarm(f"show {run} {flags}").out
    assert "promoter" not in project.swarm(f"show {run}").out


@pytest.mark.parametrize(
    ("field", "told"),
    [(EFFORT | {"nps": True}, "from 0 to 10"), (EFFORT | {"best": "lowest"}, "low"), (PLAN | {"best": "low"}, "best")],
)
def test_a_key_that_does_not_fit_its_question_is_refused(project, field, told):
    define(project, {"q": field}, {})
    done = project.swarm(f"init {PANEL} --n 2")
    assert done.code == 1 and told in done.err


def test_tiny_groups_are_warned_of_once_for_all_fields(project):
    define(project)
    [warning] = [one for one in project.ok(["show", surveyed(project)])["uncertainty"]["warnings"] if "groups" in one]
    assert '"answer.buys"' in warning and '"age"' in warning


def test_the_same_question_to_another_population_is_told_and_is_no_caveat(project):
    define(project)
    first = surveyed(project)
    project.write("profile.json", FILES["profile.json"] | {"ranges": {"age": [60, 90]}})
    second = surveyed(project)
    for run, other in ((first, second), (second, first)):
        for verb in ("verify", "show", "tally"):
            found = project.ok([verb, run])
            told = f"The same question was asked of another population. {other}: 33% (4 of 12)."
            assert not found["caveats"] and told in found["warnings"]
    project.write("profile.json", FILES["profile.json"] | {"subject": "Renamed"})
    [caveat] = project.ok(["show", surveyed(project, seed=8)])["caveats"]
    assert first in caveat["message"] and second not in caveat["message"]


def test_an_item_on_which_two_coders_tie_is_not_in_the_base_of_the_verdicts(project):
    jurors = {"source": "list", "idPrefix": "J", "list": [{"lens": "cost"}, {"lens": "law"}]}
    project.write(
        "jury.json", FILES["jury.json"] | {"units": jurors, "answer": {"fields": {"plan": PLAN}}, "tally": {}}
    )
    project.write("juror.md", "You are {{unit.id}}. Code this: {{item.text}}")
    project.write("items.csv", "id,text,kind\na,One,x\nb,Two,x\nc,Three,y\nd,Four,y\n")
    run = project.ok("init --definition jury.json --items items.csv")["run"]
    answered(project, run, lambda at: {"plan": PLAN["values"][at > 4]})
    said = ledger.show(run, directory=project.root).items.themes["plan"]
    assert (said.base, said.missing, [one.estimate for one in said.options.values()]) == (3, 1, [0.6667, 0.3333])
    assert ledger.show(run, where="item.id=a,b", measure="plan", directory=project.root).questions["plan"].all.base == 4
    assert "Of 3 items. Left out: 1 with a tie or no answer." in project.swarm(f"show {run}").out
