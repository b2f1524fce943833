"""People's answers as survey and labelling tools export them."""

import json
import re
import shlex

import pytest

from ledger.contracts.questions.fields import BooleanField, ChoicesField, EnumField, ScaleField
from ledger.contracts.shape import Source
from ledger.errors import InputError, SwarmError
from ledger.methods.human import Expected, read_plain
from ledger.methods.human_tables import Hints, NoneMatch, read_answers

AT_NINE = "Would you subscribe to this service at 9 euros a month?"
FIELDS = {
    "buys": BooleanField(ask=AT_NINE),
    "extras": ChoicesField(("milk", "cake, warm", "tea"), ask="Which extras?"),
    "appeal": ScaleField(1, 5, {"1": "Not at all", "5": "Very"}, ask="How appealing is it?"),
    "plan": EnumField(("daily", "weekly")),
}
PANEL = Expected(FIELDS, ["U1", "U2", "U3"], "unit")
JURY = Expected({"stars": ScaleField(1, 5)}, ["intro", "usage"], "item")


def read(text, expected=PANEL, **hints):
    source = Source("People's answers", "p.csv", text.encode())
    sheet = read_answers(source, expected, Hints(**hints))
    kept = Source(source.label, source.path, sheet.without_spare or source.data)
    assert read_plain(kept, expected, None).ratings == sheet.ratings
    return sheet


def said(text, expected=PANEL, **hints):
    return {one.key: one.said for one in read(text, expected, **hints).ratings}


def refusal(text, expected=PANEL, **hints):
    with pytest.raises(InputError) as refused:
        read(text, expected, **hints)
    return "\n".join(refused.value.problems)


def settled(text, expected=PANEL, which=0):
    """The hints of a command that the refusal prints."""
    commands = re.findall("swarm calibrate.*", refusal(text, expected))
    flag, value = shlex.split(commands[which])[-2:]
    return {"id": value} if flag == "--id" else {flag[2:].removesuffix("s") + "s": dict([value.split("=", 1)])}


def test_a_question_about_four_euros_is_not_taken_for_one_about_nine():
    four = AT_NINE.replace("9", "4")
    assert four in refusal(f"id,{four}\nU1,yes")
    assert said(f"id,{four},{AT_NINE}\nU1,yes,no") == {"U1": {"buys": False}}


def test_each_row_of_a_grid_is_reached_and_none_is_guessed():
    text = "id,How appealing is it? [Price],How appealing is it? [Delivery]\nU1,2,4"
    assert said(text, **settled(text, which=1)) == {"U1": {"appeal": 4}}


def test_qualtrics_with_its_heading_rows_a_preview_codes_and_a_column_for_each_box():
    text = (
        "Status,ResponseId,who,Q1,Q2_1,Q2_2,Q2_3,Q3\n"
        f'Response Type,Response ID,who,{AT_NINE},Which extras? - milk,"Which extras? - cake, warm",'
        "Which extras? - tea,How appealing is it?\n"
        + ",".join(['"{""ImportId"":""x""}"'] * 8)
        + "\n1,R_0,U1,2,,,,1\n0,R_1,U1,1,1,1,,5\n0,R_2,U2,2,,,,2\n0,R_3,U3,2,,,,\n"
    )
    assert settled(text) == {"id": "who"}
    told = refusal(text, id="who")
    assert "1 (1 of them), 2 (2 of them)" in told and "--id who --codes buys=1:yes,2:no" in told
    sheet = read(text, id="who", codes={"buys": "1:yes,2:no"})
    assert [one.said for one in sheet.ratings] == [
        {"buys": True, "extras": ["milk", "cake, warm"], "appeal": 5},
        {"buys": False, "extras": [], "appeal": 2},
        {"buys": False},
    ]
    assert "a preview" in sheet.warnings[0] and b"R_1" not in sheet.without_spare
    assert ("buys", 'from "Q1": "2" is no, "1" is yes') in sheet.reading.lines()


@pytest.mark.parametrize("ticks", ["milk,,tea", "1,,3"])
def test_survey_monkey_with_labels_or_numbers(ticks):
    text = f'Respondent ID,Which extras?,,,{AT_NINE}\n,milk,"cake, warm",tea,Response\nU1,{ticks},Yes\nU2,,,,No\n'
    assert said(text) == {"U1": {"buys": True, "extras": ["milk", "tea"]}, "U2": {"buys": False, "extras": []}}


def test_in_google_forms_an_empty_list_is_no_box_ticked_and_an_option_may_hold_a_comma():
    text = 'Timestamp,id,Which extras?\n1/2/2026,U1,"milk, cake, warm, tea"\n1/2/2026,U2,\n'
    assert said(text) == {"U1": {"extras": ["milk", "cake, warm", "tea"]}, "U2": {"extras": []}}
    assert list(said(text, codes={"extras": "empty:skip"})) == ["U1"]
    assert said("id,buys,extras\nU1,yes,") == {"U1": {"buys": True}}


def test_typeform_heads_each_box_with_its_option():
    text = f'#,{AT_NINE},milk,"cake, warm",tea,Network ID\nU1,1,milk,,tea,a\nU2,0,,,,b\n'
    assert said(text) == {"U1": {"buys": True, "extras": ["milk", "tea"]}, "U2": {"buys": False, "extras": []}}


def test_someone_who_only_opened_the_form_and_a_list_that_nobody_saw_give_no_answers():
    assert said("id,buys,Which extras?,Started\nU1,yes,,9:00\n,,,9:05") == {"U1": {"buys": True}}


def test_prolific_leaves_out_who_withdrew():
    text = "Submission id,Participant id,Status,buys\ns1,U1,APPROVED,yes\ns2,U2,RETURNED,CONSENT_REVOKED\n"
    assert said(text) == {"U1": {"buys": True}}


@pytest.mark.parametrize(
    ("text", "boxes"),
    [
        ("id,extras,extras,extras\nU1,tea,,milk", ["milk", "tea"]),
        ('id,extras_milk,"extras_cake, warm",extras_tea\nU1,1,0,1', ["milk", "tea"]),
        ('id,extras [milk],"extras [cake, warm]",extras [tea]\nU1,No,No,No', []),
    ],
)
def test_other_ways_to_spread_a_list(text, boxes):
    assert said(text) == {"U1": {"extras": boxes}}


def test_an_option_whose_box_is_spelled_otherwise_does_not_seem_chosen_by_nobody():
    text = "id,extras [milk],extras [Hot cake],extras [tea]\nU1,,x,"
    assert said(text, **settled(text)) == {"U1": {"extras": ["cake, warm"]}}


@pytest.mark.parametrize(
    ("text", "which", "answers"),
    [
        ("id,buys\nU1,1\nU2,2", 0, [True, False]),
        ("id,buys\nU1,1\nU2,2", 1, [False, True]),
        ("id,buys\nU1,2\nU2,2", 0, [False, False]),
        ("id,plan\nU1,2\nU2,1", 0, ["weekly", "daily"]),
        ('id,extras\nU1,"1,2"\nU2,3', 0, [["milk", "cake, warm"], ["tea"]]),
    ],
)
def test_codes_are_never_guessed_and_the_printed_command_settles_them(text, which, answers):
    assert [value for one in said(text, **settled(text, which=which)).values() for value in one.values()] == answers


def test_labels_that_the_definition_lacks_and_codes_for_no_answer():
    text = "id,appeal\nU1,5 - Very\nU2,Somewhat\nU3,99"
    assert said(text, codes={"appeal": {"somewhat": 3, 99: "skip"}}) == {"U1": {"appeal": 5}, "U2": {"appeal": 3}}
    assert "must be a number" in refusal("id,appeal\nU1,1 - Very")


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        ("id,annotator,stars\nintro.md,Ann,4\nintro.md,Bo,2\nusage.md,Ann,5", {}),
        ("id,stars_ann,stars_bo\nintro,4,2\nusage,5,", {"columns": {"stars": "stars_ann,stars_bo"}}),
        ("file,Ann,Bo\nintro,4,2\nusage,5,", {"id": "file", "columns": {"stars": "Ann,Bo"}}),
    ],
)
def test_raters_in_a_column_or_in_a_column_each(text, hints):
    found = [(one.key, one.rater, one.said["stars"]) for one in read(text, JURY, **hints).ratings]
    assert found == [("intro", "ann", 4), ("intro", "bo", 2), ("usage", "ann", 5)]


def test_a_column_that_may_be_no_raters_is_not_taken_for_one():
    assert "--column stars=stars_human" in refusal("id,stars_human,stars_claude\nintro,4,2", JURY)
    assert "--column buys=buys_before" in refusal("id,buys_before,buys_after\nU1,yes,no")
    assert len(read("id,rater1,rater2\nintro,4,2", JURY).ratings) == 2


def test_label_studios_own_task_numbers_are_not_taken_for_ids():
    rating = json.dumps([{"rating": 4}]).replace('"', '""')
    text = f'annotation_id,annotator,id,name,stars\n7,1,1,2,"{rating}"\n8,1,2,1,3\n'
    numbered = Expected(JURY.fields, ["1", "2"], "item")
    assert "own number" in refusal(text, numbered)
    assert said(text, numbered, id="name") == {"2": {"stars": 4}, "1": {"stars": 3}}


def test_a_studys_people_name_their_variant():
    study = Expected(FIELDS, PANEL.keys, "unit", {"price": ("4.50", "9")})
    assert [one.vary for one in read("id,vary_price,buys\nU1,4.5,yes\nU2,,", study).ratings] == [{"price": "4.50"}]
    assert "--column vary_price=price" in refusal("id,price,buys\nU1,9,yes", study)
    assert 'must be one of "4.50", "9"' in refusal("id,vary_price,buys\nU1,7,yes", study)
    assert "comes twice" in refusal("id,vary_price,buys\nU1,9,yes\nU1,4.5,no", study)


def test_people_who_match_no_unit_keep_only_their_groups():
    text = "Segment,email,buys\nparent,a@example.org,yes\n,,no"
    with pytest.raises(NoneMatch):
        read(text)
    sheet = read(text, Expected(FIELDS, None, "unit", groups=("segment", "age")))
    assert [(one.key, one.groups) for one in sheet.ratings] == [("", {"segment": "parent"}), ("", {})]
    assert b"example" not in sheet.without_spare


@pytest.mark.parametrize(
    ("hints", "told"),
    [
        ({"columns": {"buy": "Q1"}}, '"buys"'),
        ({"columns": {"buys": "Q11"}}, 'none is headed "Q11"'),
        ({"columns": {"buys": "Q1", "plan": "Q1"}}, "would answer both"),
        ({"codes": {"buys": "yes"}}, "--codes takes"),
    ],
)
def test_a_slip_in_an_option_is_named(hints, told):
    with pytest.raises(SwarmError, match=told):
        read("id,Q1\nU1,yes", **hints)


def test_a_run_files_headings_serve_a_later_calibration_and_a_dry_run_records_nothing(project):
    project.write("customers.csv", "Customer ID,Age\nc1,30\nc2,40\nc3,50\n")
    text = 'people = "customers.csv"\ncards = ["Age"]\nid = "Customer ID"\ncolumns.buys = "Q1"\n'
    project.write("run.toml", text + 'questions.buys.type = "boolean"\n')
    run = project.ok("init run.toml")["run"]
    for id in ("c1", "c2", "c3"):
        project.write_answer(run, id, {"id": id, "buys": True})
    project.write("answers.csv", "Customer ID,Q1\nc1,1\nc2,2\nc3,2\n")
    printed = re.findall("swarm (calibrate.*)", project.swarm(f"calibrate {run} --human answers.csv").err)[0]
    assert '"2" is no' in project.swarm(f"{printed} --dry-run").out and not project.events(run, "Calibrated")
    assert project.ok(printed)["fields"]["buys"]["people"]["estimate"] == 0.3333
    assert project.ok(f"replay {run}")["checked"]["calibrations"] == 1
    project.write("sheet.csv", "id,buys\nc1,yes\nc2,no\n")
    assert project.ok(f"calibrate {run} --human sheet.csv --dry-run")["reading"]["columns"]["buys"] == ["buys"]


def test_items_are_matched_by_their_text_and_never_against_it():
    numbered = Expected(JURY.fields, ["1", "2"], "item")
    items = {"1": {"id": "1", "text": "Too salty"}, "2": {"id": "2", "text": "Just\nright"}}
    text = "annotation_id,annotator,id,text,stars\n1,1,1,Just right,5\n2,1,2,Too salty,1\n"
    right = {"2": {"stars": 5}, "1": {"stars": 1}}
    assert said(text, numbered, items=items) == said(text, numbered, items=items, id="text") == right
    assert refusal(text, numbered, items=items, id="id").endswith("--id text")
    unkeyed = "annotation_id,annotator,id,review,stars\n1,1,7,Just right,5\n2,1,8,Too salty,1\n"
    assert re.findall(r"--id (\w+)", refusal(unkeyed, numbered, items=items)) == ["review"]
    assert b"salty" not in read(text, numbered, items=items).without_spare


def test_a_form_with_a_block_for_each_variant():
    study = Expected({"buys": BooleanField(ask="At {{vary.price}}?")}, PANEL.keys, "unit", {"price": ("4", "9")})
    rows, right = "\nU1,4,yes,\nU2,9,,no\n", {"U1": {"buys": True}, "U2": {"buys": False}}
    assert said(f"id,vary_price,At 4?,At 9?{rows}", study) == said(f"id,vary_price,buys,buys{rows}", study) == right
    listed = read(f"id,vary_price,Q1,Q4{rows}", study, columns={"buys": "Q1,Q4"}).ratings
    assert [(one.rater, one.said) for one in listed] == [("", answer) for answer in right.values()]
    assert "question of another variant" in refusal(f"id,vary_price,At 9?,At 4?{rows}", study)
    assert "could be" in refusal("id,vary_price,buys,buys\nU1,4,yes,no\n", study)
