"""A study by group and over its models, what it says before it is paid for, and going back to its buyers."""

import shlex
from statistics import mean

import pytest

import ledger
from tests.support.project import FILES
from tests.support.study import INPUTS, Buyers

PITCHES = "--vary pitch=plain.md,good.md --vary price=4"
# Students buy the good pitch and the retired the plain one, whatever the model.
BY_SEGMENT = 'case "$prompt" in *student*Good* | *retired*Plain*) buys=true ;; *) buys=false ;; esac'


@pytest.fixture
def buyers(project):
    return Buyers(project)


def tally(project, **more):
    project.write("panel.json", FILES["panel.json"] | {"tally": FILES["panel.json"]["tally"] | more})


def test_a_group_that_prefers_another_pitch_is_named_beside_the_result(project, buyers):
    buyers.also(BY_SEGMENT)
    run, _ = buyers.study("--approved", n=25, vary=PITCHES)
    said = 'Where segment is "retired", pitch "plain" (100%) is clearly ahead of pitch "good" (0%).'
    assert project.ok(f"show {run}")["outcome"][3:-1] == [said]
    rows = [line.split() for line in project.swarm(f"show {run}").out.splitlines()]
    assert any(row[:2] == ["pitch", '"plain"'] and sorted(row[2:]) == ["*", "0%", "100%"] for row in rows)
    project.ok(f"report {run} --out page.html")
    page = (project.root / "page.html").read_text("utf-8")
    assert "<h2>By segment</h2>" in page and page.count(">* 100%<") == 2


def test_groups_by_band_and_by_answer_have_the_figures_of_the_export(project, buyers):
    tally(project, groupBy=["answer.buys"], bands={"age": [50], "answer.price": [10]})
    run, _ = buyers.study(n=6)
    groups, rows = project.ok(f"show {run}")["study"]["groups"], ledger.rows(run, directory=project.root)
    assert set(groups) == {"age", "answer.price"}
    for name, label, holds in (
        ("age", "under 50", lambda row: row["card_age"] < 50),
        ("age", "50 and over", lambda row: row["card_age"] >= 50),
        ("answer.price", "under 10", lambda row: row["answer_price"] < 10),
    ):
        for level in groups[name][label]["effects"]["pitch"]["levels"]:
            own = [row["answer_buys"] for row in rows if holds(row) and row["vary_pitch"] == level["value"]]
            assert level["estimate"] == pytest.approx(mean(own), abs=1e-4)
    at_nine = groups["answer.price"]["10 and over"]["effects"]["price"]["levels"][1]
    assert (at_nine["value"], at_nine["estimate"], at_nine["behind"]) == ("9", None, None)


def test_the_winner_is_an_offer_and_not_a_model(project, buyers):
    buyers.also('[ "$SWARM_MODEL" = harsh ] && [ $number -gt 11 ] && buys=false')
    run, _ = buyers.study("--approved", n=14, vary=f"{PITCHES} --vary model=kind,harsh")
    shown = project.ok(f"show {run}")
    found = shown["study"]
    assert found["pooled"]["winner"] == {"pitch": "good.md", "price": "4"}
    assert (found["winner"], found["leader"], len(found["variants"])) == (*[found["pooled"]["winner"]] * 2, 4)
    assert [one["estimate"] for one in found["pooled"]["variants"]] == pytest.approx([25 / 28, 4 / 28], abs=1e-4)
    assert "averaged over 2 models" in shown["outcome"][1]


def test_the_design_is_shown_before_anything_is_paid_for(project, buyers):
    line = buyers.line("--repeat 2", n=4, vary="--vary pitch=plain.md --vary price=4,7,49,99")
    out = project.swarm(f"{line} --dry-run").out
    assert 'price has 4 values: "4", "7", "49", "99"\nEach card is asked each variant 2 times.' in out
    project.swarm(line)
    asked = []
    ledger.approve("latest", confirm=lambda proposal: not asked.append(proposal), directory=project.root)
    assert (asked[0].factors["price"], asked[0].repeats) == (("4", "7", "49", "99"), 2)
    assert "study of 32 units" in project.swarm(f"approve {asked[0].run} --yes").out


def test_a_follow_up_of_a_cell_is_not_sent_a_pitch_without_its_price(project, buyers):
    run, cells = buyers.study(n=3, vary="""--vary pitch=plain.md,good.md --vary 'price="4,99"'""")
    line = f"run --definition panel.json --context pitch=plain.md --where buys=no {buyers.agent} --from"
    assert f"Its leader was asked in {cells[1]}." in project.swarm(f"{line} {run}").err
    refused = project.swarm(f"{line} {cells[0]}").err
    assert "plain.md, line 1, has {{vary.price}}" in refused and len(buyers.starts()) == 6
    buyers.also('echo "$prompt" > "$0.prompt"')
    advice = refused.partition("add: ")[2].strip()
    assert shlex.split(advice) == ["--vary", 'price="4,99"']
    assert project.ok(f"{line} {cells[0]} {advice}")["study"]["valid"] == 1
    assert "Plain coffee for 4,99 euros." in buyers.script.with_suffix(".sh.prompt").read_text("utf-8")


def test_a_plain_panel_warns_of_a_pitch_that_was_written_for_a_study(project, buyers):
    warnings = project.ok(f"init {INPUTS} --context pitch=plain.md --n 2")["warnings"]
    assert any("has {{vary.price}}, which nothing fills" in warning for warning in warnings)


def test_second_replies_in_many_cells_make_one_short_caveat(project, buyers):
    first = """{ echo "{\\"id\\": \\"$SWARM_UNIT\\", \\"buys\\": false}"; exit; }"""
    buyers.also(f'case "$prompt" in *"is required"* | *missing*) ;; *) [ $number -le 2 ] && {first} ;; esac')
    run, _ = buyers.study(n=3)
    (caveat,) = project.ok(f"show {run}")["caveats"]
    assert caveat["message"].startswith(
        "In 4 of 4 cells, 6 answers differ from a first reply. The most are in cell 1: 2"
    )


def test_groups_are_weighted_and_may_be_empty(project, buyers):
    tally(project, bands={"age": [99]})
    project.write("people.csv", "segment,age,w\nstudent,20,1\nretired,70,1\nstudent,30,1\nstudent,40,6\n")
    found = project.ok(f"run --definition panel.json --people people.csv --weight w {PITCHES} {buyers.agent}")["study"]
    students = found["groups"]["segment"]["student"]["effects"]["pitch"]["levels"]
    assert [(one["value"], one["estimate"]) for one in students] == [("good.md", 1), ("plain.md", 1 / 8)]
    assert found["groups"]["age"]["99 and over"]["cards"] == 0
    assert "99 and over" in project.swarm("show latest").out


def test_a_jury_over_items_is_broken_down_by_juror_and_by_item(project, buyers):
    jury = FILES["jury.json"]
    project.write("jury.json", jury | {"tally": {"rate": "buys", "groupBy": ["lens", "item.kind"]}})
    project.write("juror.md", "{{unit.id}} {{card.lens}} {{item.kind}} {{vary.tone}} {{answer.path}}\n")
    project.write("items.csv", "id,kind\na,tea\nb,milk\nc,milk\n")
    buyers.script.write_text(
        'case "$(cat)" in *law*tea*warm*) b=true ;; *) b=false ;; esac\n'
        """printf '{"id": "%s", "buys": %s, "reason": "A view of it", "price": 1}' "$SWARM_UNIT" $b""",
        encoding="utf-8",
    )
    found = project.ok(f"run --definition jury.json --items items.csv --vary tone=warm,cold {buyers.agent}")["study"]
    warm = {
        label: (group["cards"], group["effects"]["tone"]["levels"][0]["estimate"])
        for groups in found["groups"].values()
        for label, group in groups.items()
    }
    assert warm == {"cost": (3, 0), "law": (3, 0.3333), "risk": (3, 0), "tea": (1, 0.3333), "milk": (2, 0)}
