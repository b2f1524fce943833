"""A winner means what it says: the right end, no model, a price that was seen, and a fair sample at any stop."""

import random
import threading

import pytest

import ledger
from ledger import events as ev
from ledger.analysis.comparisons import has_winner, ranking
from ledger.contracts.definitions.study import amounts_in, parse_vary
from ledger.projections.study.findings import names_of
from tests.support.project import FILES, PANEL
from tests.support.study import INPUTS, Buyers
from tests.support.variants import scored, simulate

PITCHES = "--vary pitch=plain.md,good.md --vary price=4"
EFFORT = {"type": "scale", "min": 1, "max": 5, "labels": ["Very easy", "Very hard"], "ask": "How much effort?"}
PLAN = {"type": "enum", "values": ["monthly", "yearly"], "ask": "Which plan?"}
# The good pitch is easy and the plain one hard. One buyer in four takes the yearly plan.
ASKED_MORE = r"""
case "$prompt" in *Good*) effort=$((1 + number % 2)) ;; *) effort=$((4 + number % 2)) ;; esac
[ $((number % 4)) = 0 ] && plan=yearly || plan=monthly
echo "{\"id\": \"$SWARM_UNIT\", \"buys\": $buys, \"reason\": \"A view of it\", \"price\": $most," \
  "\"effort\": $effort, \"plan\": \"$plan\"}"; exit
"""


@pytest.fixture
def buyers(project):
    return Buyers(project)


def ask_more(project, buyers, measure, **effort):
    panel = FILES["panel.json"]
    answer = panel["answer"] | {"fields": panel["answer"]["fields"] | {"effort": EFFORT | effort, "plan": PLAN}}
    project.write("panel.json", panel | {"answer": answer, "tally": {"rate": "buys", "measure": measure}})
    buyers.also(ASKED_MORE)


def test_the_easiest_pitch_wins_where_low_is_best_and_that_is_said_before_and_after(project, buyers):
    ask_more(project, buyers, "effort", best="low")
    said = 'Lower is better (1 is "Very easy").'
    assert said in project.swarm(buyers.line("--dry-run", 14, PITCHES)).out
    assert said in project.swarm(buyers.line("", 14, PITCHES)).out
    asked = []
    ledger.approve("latest", confirm=lambda proposal: not asked.append(proposal), directory=project.root)
    done = project.swarm(buyers.line("", 14, PITCHES))
    assert said in asked[0].aim and said in done.err and said in done.out
    assert 'Winner: pitch "good", price 4, with a mean of 1.5, the lowest.' in done.out
    found = project.ok("show latest")["study"]
    assert (found["best"], found["variants"][1]["behind"]["estimate"]) == ("low", 3)


def test_every_question_is_reported_and_a_cut_asks_nobody_and_verifies(project, buyers):
    ask_more(project, buyers, "buys", best="low")
    run, _ = buyers.study("--approved", 16, PITCHES)
    questions = project.ok(f"show {run}")["study"]["questions"]
    assert list(questions) == ["buys", "reason", "price", "worry", "effort", "plan"]
    plan = questions["plan"]["variants"][0]
    assert (questions["plan"]["question"], plan["answers"]) == ("Which plan?", 16)
    assert plan["options"]["yearly"] == {"estimate": 0.25, "low": 0.1018, "high": 0.495, "cards": 16, "count": 4}
    assert "25% (10% to 50%)" in project.swarm(f"show {run}").out.partition("Which plan? (plan)")[2]

    cut = "--measure effort --where plan=monthly --split age=50"
    shown = project.ok(f"show {run} {cut}")
    found = shown["study"]
    assert (found["measure"], found["winner"]["pitch"], found["valid"], found["total"]) == ("effort", "good.md", 24, 24)
    assert found["variants"][0]["estimate"] == 1.6667 and list(found["groups"]["age"]) == ["under 50", "50 and over"]
    assert shown["cut"]["sentence"] in project.swarm(f"show {run} {cut}").out
    project.ok(f"report {run} {cut} --proof --out cut.html")
    assert project.ok("verify cut.html")["problem"] is None and len(buyers.starts()) == 32
    only_good = project.ok(f"show {run} --where effort=1 --split segment --split plan")["study"]
    assert (only_good["winner"], [one["cards"] for one in only_good["variants"]]) == (None, [8, 0])
    buyers_only = project.ok(f"show {run} --where buys=yes --measure effort")
    assert buyers_only["outcome"][0].startswith("No variant is ranked") and buyers_only["study"]["leader"] is None
    assert [one["cards"] for one in buyers_only["study"]["variants"]] == [14, 2]
    project.ok(f"report {run} --where effort=1 --split segment --out one.html")
    assert "Which plan? (plan)" in project.swarm(f"tally {run}").out
    assert "variants are ranked by" in project.swarm(f"show {run} --measure plan").err


def test_models_differ_and_none_wins(project, buyers):
    run, _ = buyers.study("--approved", 16, "--vary pitch=good.md --vary price=4 --vary model=contrary,kind")
    shown = project.ok(f"show {run}")
    found = shown["study"]
    assert (found["winner"], found["leader"], found["effects"]["model"]["clear"]) == (None, None, False)
    assert (shown["outcome"][0], found["models"]["sameAnswer"]) == ("The models differ by 75 points.", 0.25)
    out = project.swarm(f"show {run}").out
    assert "Winner" not in out and "leads" not in out and "behind" not in out


@pytest.mark.parametrize(
    ("text", "fix"),
    [("No price here.", "Put {{vary.price}} in other.md"), ("Plain  coffee for {{ vary.price }} euros.", "change one")],
)
def test_variants_with_the_same_brief_are_refused_before_anything_is_paid_for(project, buyers, text, fix):
    project.write("other.md", text)
    done = project.swarm(buyers.line(vary="--vary pitch=plain.md,other.md --vary price=7,10"))
    assert done.code == 1 and "would get the same brief" in done.err and fix in done.err
    assert (buyers.starts(), project.ok("runs")["runs"]) == ([], [])


def test_the_cheapest_price_wins_on_take_up_and_another_earns_more(project, buyers):
    buyers.also('case "$prompt" in *"Good"*"for 12 "*) [ $number -le 8 ] || buys=false ;; esac')
    run, _ = buyers.study("--approved", 16, "--vary pitch=plain.md,good.md --vary price=12,free")
    shown = project.ok(f"show {run}")
    revenue = shown["study"]["revenue"]
    assert [(one["price"], one["takeUp"]["estimate"], one["estimate"]) for one in revenue["variants"]] == [
        (12, 0.5, 6),
        (12, 0.125, 1.5),
        (0, 0.125, 0),
        (0, 0.875, 0),
    ]
    assert revenue["leadsOn"] == ["take-up"]
    assert 'It leads on take-up, but not on revenue: pitch "good", price 12 earns the most' in shown["outcome"][0]
    assert {row["vary_price"] for row in ledger.rows(run, directory=project.root)} == {0, 12}


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (("free", "5", "9"), [0, 5, 9]),
        (("$499", "$1,499"), [499, 1499]),
        (("Free", "1 euro", "4,50 euros"), [0, 1, 4.5]),
        (("1.499,00 €", "999 €"), [1499, 999]),
        (("499 €", "1.499 €"), None),
        (("007", "8"), None),
    ],
)
def test_prices_are_read_as_people_write_them(values, numbers):
    assert amounts_in(values) == numbers


@pytest.mark.parametrize(("typed", "meant"), [("4,50,7,90", '"4,50","7,90"'), ("$499,$1,499", '"$499","$1,499"')])
def test_prices_that_were_cut_at_their_commas_are_refused(typed, meant):
    with pytest.raises(ledger.SwarmError) as refused:
        parse_vary([f"price={typed}"])
    assert meant in str(refused.value)
    for plain in ("5,10,15,20", "20,15,10", "10,20,15", "4, 50, 7, 90", '"4,50","7,90"'):
        assert parse_vary([f"price={plain}"])


def test_prices_that_give_no_curve_say_so_before_the_start(project, buyers):
    line = buyers.line("--dry-run", vary="--vary pitch=good.md --vary price=4/month,40/year")
    assert "no curve and no revenue" in project.swarm(line).err


def test_files_are_named_without_their_paths():
    def names(*values):
        return list(names_of(ev.Factor("pitch", values, (None,) * len(values))).values())

    assert names("swarm/offers/Speed pitch.txt", "b/low_cost.md") == ['"Speed pitch"', 'pitch "low cost"']
    assert names("x/old/text.md", "x/new/text.md") == ['pitch "old text"', 'pitch "new text"']


@pytest.mark.filterwarnings("ignore:Caveat")
def test_a_run_that_stops_early_has_asked_the_whole_table_alike(project, buyers):
    project.write("people.csv", "segment,age\n" + "parent,40\n" * 150 + "retired,70\n" * 150)
    stop = threading.Event()
    done = ledger.run(
        **{"definition": "panel.json", "people": "people.csv", "contexts": {"pitch": "pitch.md"}, "approved": True},
        **{"agent": "command", "command": buyers.command, "directory": project.root, "stop": stop},
        progress=lambda now: now.done >= 40 and stop.set(),
    )
    asked = [row["card_segment"] for row in ledger.rows(done.run, directory=project.root) if row["state"] == "valid"]
    assert done.stopped and len(asked) < 150 and 0.15 < asked.count("parent") / len(asked) < 0.85


def test_a_lead_of_the_size_that_a_dry_run_promises_is_found_four_times_in_five(project, buyers):
    least = project.ok(buyers.line("--dry-run", 100, PITCHES))["outlook"]["detectable"]
    rng, rates = random.Random(1), [0.5 - least / 2, 0.5 + least / 2]
    found = [has_winner(ranking(scored(simulate(rng, rates, 100, 1, alike=0)))) for _ in range(300)]
    assert 0.76 < sum(found) / 300 < 0.9
    assert (
        "can detect a difference of about 21 points"
        in project.swarm(f"run {PANEL} --n 100 {buyers.agent} --dry-run").out
    )
    assert project.ok(buyers.line("--dry-run", 5))["outlook"]["detectable"] is None


def test_what_holds_for_every_cell_is_told_once_and_a_cell_names_its_studys_approval(project, buyers):
    project.write("people.csv", "segment,age\n" + "parent,40\n" * 20)
    line = f"run {INPUTS.partition(' --profile')[0]} --people people.csv --n 14 {PITCHES} --approved {buyers.agent}"
    done = project.ok(line)
    assert sum("14 of the 20 rows" in warning for warning in done["warnings"]) == 1
    project.ok(f"report {buyers.cells(done['run'])[0]} --out cell.html")
    assert "approved by the user" not in (project.root / "cell.html").read_text("utf-8")
