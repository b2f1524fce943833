import csv
import io
import sqlite3
import threading
from contextlib import closing

import pytest

import ledger
from tests.support.project import FILES, PANEL
from tests.support.scripted import background, until
from tests.support.study import INPUTS, VARY, Buyers


@pytest.fixture
def buyers(project):
    return Buyers(project)


def answered(project, cells):
    return [project.ok(f"inspect {cell}")["counts"]["valid"] for cell in cells]


def test_one_command_asks_every_variant_and_names_the_winner(project, buyers):
    done = project.ok(buyers.line("--approved", n=16))
    assert (done["status"], done["verified"], done["caveats"], done["bill"]["agents"]) == ("complete", True, [], 64)
    found = project.ok(f"show {done['run']}")["study"]
    assert found == done["study"]
    assert (found["winner"], found["tied"]) == ({"pitch": "good.md", "price": "4"}, [])
    assert [one["estimate"] for one in found["variants"]] == [0.875, 0.125, 0.0625, 0.0625]
    assert found["variants"][1]["behind"]["p"] == 2 / 2**12
    assert found["variants"][1]["behind"]["pHolm"] == 2 / 2**12
    pitch = found["effects"]["pitch"]
    assert pitch["clear"] and [(one["value"], one["estimate"]) for one in pitch["levels"]] == [
        ("good.md", 0.4688),
        ("plain.md", 0.0938),
    ]
    curve = found["curves"]["price"]
    assert [(point["x"], point["estimate"]) for point in curve["points"]] == [(4, 0.5), (9, 0.0625)]
    assert curve["slope"]["estimate"] == -0.0875 and list(found["curves"]) == ["price"]
    lines = project.swarm("show latest").out.splitlines()
    assert lines[0] == "Disclosure: These units are simulated." and any(
        line.startswith('Winner: pitch "good", price 4, where 88% said yes.') for line in lines[:6]
    )


def test_a_lead_that_chance_could_give_is_no_winner(project, buyers):
    run, _ = buyers.study("--repeat 3 --approved", n=5)
    found = project.ok(f"show {run}")["study"]
    assert (found["winner"], found["leader"], len(found["tied"])) == (None, {"pitch": "good.md", "price": "4"}, 3)
    assert (found["variants"][0]["cards"], found["variants"][0]["answers"]) == (5, 15)
    assert "No clear winner." in project.swarm(f"show {run}").out


def test_the_cells_are_ordinary_runs_that_share_their_cards_and_name_their_study(project, buyers):
    run, cells = buyers.study()
    assert len({project.tree(cell)["cards.json"] for cell in cells}) == 1
    assert b"Good <b>coffee</b> for 9 euros." in project.tree(cells[3])["briefs/U001.md"]
    shown = project.ok(f"show {cells[3]}")
    assert (shown["cell"]["study"], shown["cell"]["values"]) == (run, {"pitch": "good.md", "price": "9"})
    assert any(f"cell 4 of 4 in study {run}" in warning for warning in shown["warnings"])
    assert [(one["id"], one["kind"], one["valid"]) for one in project.ok("runs")["runs"]] == [(run, "study", 12)]
    assert {project.ok(f"show {name}")["run"] for name in ("latest", run[-4:], "coffee")} == {run}
    compared = (both := project.swarm(f"compare {cells[0]} {cells[1]}")).out
    assert both.err.count(f"swarm show {run}") == 1 and "These are cells 1 and 2 of 4." in both.err
    assert "+Plain coffee for 9 euros." in compared and "Caveat" not in compared
    assert f"Name the study: {run}" in project.swarm(f"run {cells[0]} {buyers.agent}").err


def test_the_budget_holds_the_whole_study_and_one_approval_frees_it(project, buyers):
    refused = project.swarm(buyers.line("--json", n=7))
    assert (refused.code, refused.json["n"], buyers.starts()) == (2, 28, [])
    assert project.ok(f"show {refused.json['run']}")["study"]["winner"] is None
    project.ok(f"report {refused.json['run']}"), project.ok(f"export {refused.json['run']}")
    approved = project.ok(f"approve {refused.json['run']} --yes")["run"]
    assert project.ok(buyers.line(n=7))["run"] == approved
    assert [len(project.events(one, "ApprovalGranted")) for one in (approved, *buyers.cells(approved))] == [
        1,
        0,
        0,
        0,
        0,
    ]


def test_a_dry_run_counts_the_agents_of_every_cell_and_records_nothing(project, buyers):
    found = project.ok(buyers.line("--repeat 2 --vary model=a,b --dry-run"))
    assert (found["agents"], found["approval"], len(found["starts"])) == (48, "pending", 2)
    assert project.ok("runs")["runs"] == []


def test_a_study_that_is_stopped_is_balanced_and_the_same_call_goes_on_with_it(project, buyers):
    stop, seen = threading.Event(), []

    def progress(now):
        seen.append((now.run, now.total))
        if now.done >= 9:
            stop.set()

    inputs = {"definition": "panel.json", "profile": "profile.json", "n": 6, "directory": project.root, "wave": 1}
    call = inputs | {"vary": {"pitch": ["plain.md", "good.md"], "price": [4, 9]}, "agent": "command"}
    first = ledger.run(**call, command=buyers.command, stop=stop, progress=progress)
    counts = answered(project, buyers.cells(first.run))
    assert (first.stopped, set(seen)) == ("interrupted", {(first.run, 24)})
    assert 9 <= sum(counts) < 24 and max(counts) - min(counts) <= 1
    assert [caveat.kind for caveat in first.caveats] == ["incomplete"]
    second = ledger.run(**call, command=buyers.command)
    assert (second.run, second.succeeded, second.caveats) == (first.run, True, ())
    assert len(buyers.starts()) <= 25 and len(ledger.rows(first.run, directory=project.root)) == 24


def test_a_killed_study_goes_on_and_loses_no_answer(project, buyers):
    buyers.also(
        '[ $(wc -l < "$0.starts") -lt 9 ] || [ -e "$0.go" ] || { while kill -0 $PPID; do sleep 0.05; done; exit 1; }'
    )
    with background(project, buyers.line("--wave 1")) as process:
        until(lambda: len(buyers.starts()) == 9)
        assert project.ok("inspect latest")["status"] == "running"
        process.kill()
    stands = project.ok("inspect latest")
    assert (stands["status"], stands["counts"]["valid"]) == ("interrupted", 8)
    buyers.also("")
    assert project.ok(buyers.line())["run"] == stands["run"]["id"] and len(buyers.starts()) == 13


def test_a_unit_that_never_answers_leaves_the_study_incomplete_and_is_named_with_its_cell(project, buyers):
    buyers.also("[ $number$most != 214 ] || { echo No; exit; }")
    done = project.swarm(buyers.line("--json"))
    [missing] = done.json["missing"]
    assert (done.code, missing["id"], missing["run"]) == (1, "U002", buyers.cells(done.json["run"])[2])
    assert "cell 3: Answer of U002 refused" in done.err


def test_an_agent_that_cannot_work_stops_the_study_after_one_wave(project, buyers):
    buyers.also("exit 3")
    done = project.swarm(buyers.line("--approved --wave 5 --json", n=20))
    assert done.json["stopped"] == "error" and len(buyers.starts()) <= 10


def test_a_model_that_never_answers_stops_the_study_though_another_does(project, buyers):
    buyers.also('[ "$SWARM_MODEL" = usual ] || exit 3')
    vary = "--vary pitch=plain.md --vary price=4 --vary model=usual,broken"
    done = project.swarm(buyers.line("--approved --wave 1 --json", n=20, vary=vary)).json
    assert done["stopped"] == "error" and "the model broken failed for each of its first 5 units" in done["message"]
    assert [model for _, model in buyers.starts()].count("broken") == 10


def test_each_model_answers_its_own_cells_and_the_result_says_whether_they_agree(project, buyers):
    vary = "--vary pitch=plain.md,good.md --vary price=4 --vary model=usual,"
    run, _ = buyers.study(n=6, vary=vary + "contrary")
    shown = project.ok(f"show {run}")
    models = shown["study"]["models"]
    assert (shown["sources"], shown["caveats"]) == ({"command/usual": 12, "command/contrary": 12}, [])
    assert (models["sameLeader"], models["sameOrder"], models["tau"]) == (False, False, -1)
    assert models["orders"]["contrary"]["variants"][0]["pitch"] == "plain.md"
    alike = project.ok(buyers.line(n=6, vary=vary + "alike"))["study"]["models"]
    assert (alike["sameLeader"], alike["sameOrder"], alike["tau"]) == (True, True, 1)


def test_repeats_alone_tell_how_many_cards_changed_their_answer(project, buyers):
    buyers.also('[ "$(grep -c U001 "$0.starts")$number" != 21 ] || buys=false')
    found = project.ok(f"run {PANEL} --n 4 --repeat 2 --wave 1 {buyers.agent}")["study"]
    assert (found["winner"], found["changes"]["changed"], found["changes"]["cards"]) == (None, 1, 4)
    assert "1 of 4 cards changed their answer" in project.swarm("show latest").out


def test_a_number_can_be_the_measure_and_a_jury_the_cards(project, buyers):
    jury = FILES["jury.json"]
    jurors = {"source": "list", "idPrefix": "U", "list": [{"lens": f"lens {at}"} for at in range(8)]}
    project.write("jury.json", jury | {"units": jurors, "tally": jury["tally"] | {"measure": "price"}})
    project.write("juror.md", "Judge {{vary.name}} by {{card.lens}}.")
    found = project.ok(f"""run --definition jury.json --vary 'name=Fair,"Good, cheap"' {buyers.agent}""")["study"]
    assert (found["winner"], found["share"]) == ({"name": "Good, cheap"}, False)
    assert [one["estimate"] for one in found["variants"]] == [14, 2]


def test_rows_have_the_varied_values_and_the_repeat(project, buyers):
    run, cells = buyers.study("--repeat 2", vary="--vary pitch=./plain.md,good.md --vary price=4.50,9")
    rows = list(csv.DictReader(io.StringIO(project.swarm(f"export {run}").out.lstrip("\ufeff"))))
    assert len({(row["unit"], row["vary_pitch"], row["vary_price"], row["repeat"]) for row in rows}) == 24
    assert [rows[0][name] for name in ("run", "cell", "vary_pitch", "vary_price")] == [
        run,
        cells[0],
        "./plain.md",
        "4.5",
    ]
    exported = project.ok(f"export {run} --out all.sqlite")
    with closing(sqlite3.connect(exported["file"])) as database:
        assert (
            database.execute("SELECT count(*), max(repeat) FROM units").fetchone() == (exported["rows"], 2) == (24, 2)
        )
    assert [one["answer"]["buys"] for one in project.ok(f"show {run} U002")["answers"][:2]] == [True, False]


def test_the_starter_study_runs_as_it_is_and_what_is_typed_wins(project, buyers):
    assert project.ok("new study lunch")["next"].startswith("swarm run swarm/lunch")
    assert project.ok(f"run swarm/lunch {buyers.agent} --dry-run")["agents"] == 24
    assert "swarm run swarm/lunch" in project.swarm("init swarm/lunch").err
    assert project.ok(f"run swarm/lunch --context pitch=good.md {buyers.agent} --dry-run")["agents"] == 12
    refused = project.swarm(f"run swarm/lunch --vary pitch=plain.md,good.md --repeat 2 {buyers.agent} --json").json
    factors = project.ok(f"inspect {refused['run']}")["run"]["factors"]
    assert [factor["values"] for factor in factors] == [["plain.md", "good.md"], ["4", "7", "10"]]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (f"{VARY} --vary price=5", '"price" is varied twice'),
        (f"{VARY} --vary size", "--vary is written NAME=A,B"),
        (f"{VARY} --vary size=1,2", "no brief or context holds {{vary.size}}"),
        (f"{VARY} --vary modle=a,b", 'Did you mean "model"?'),
        (f"{VARY} --vary Size=1,2", '"Size" is not one'),
        (f"{VARY} --repeat 0", "--repeat must be an integer from 1 to 50"),
        (f"{VARY} --vary model=a,b --repeat 50", "at most 200 cells"),
        (f"{VARY} --repeat 50 --n 501", "at most 100000 units in all"),
        ("--vary pitch=plain.md,good.md --vary price=4,,9", "has an empty value"),
        ("--vary pitch=plain.md,good.md --vary price=4,4", 'has "4" twice'),
        ("--vary pitch=plain.md,gone.md --vary price=4,9", "Context pitch does not exist: gone.md"),
        ("--vary pitch=pitch.md,good.md", "Unknown placeholder {{vary.price}} in the context. In good.md, line 1"),
    ],
)
def test_a_design_with_a_slip_is_refused_before_anything_is_recorded(project, buyers, options, told):
    done = project.swarm(f"run {INPUTS} --n 2 {options} {buyers.agent}")
    assert done.code == 1 and told in done.err and project.ok("runs")["runs"] == []


def test_a_fanout_is_no_study(project, buyers):
    done = project.swarm(f"run --definition fanout.json --units units.json --repeat 2 {buyers.agent}")
    assert "A study takes a panel or a jury" in done.err
