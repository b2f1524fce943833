"""Tables as survey tools, labelling tools and spreadsheets save them."""

import io
import json
import tracemalloc
import zipfile
from datetime import date

import openpyxl
import pytest

from ledger.contracts.shape import Source
from ledger.contracts.tables.people_and_items import read_people, table_items
from ledger.contracts.tables.records import frame_as_json_lines
from ledger.contracts.tables.selection import TableRequest, Wanted
from tests.support.project import FILES
from tests.support.tables import PEOPLE

QUALTRICS = """Status,ResponseId,Q1,Q2_1,Q2_2
Response Type,Response ID,How old are you?,"Which do you eat? - Soup, cold",Which do you eat? - Bread
"{""ImportId"":""status""}","{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}",
Survey Preview,R_0,99,,
IP Address,R_1,31,"Soup, cold",Bread
0,R_2,45,,1
"""


def read(data, *names, path="t", items=False, grouped=(), banded=(), **request):
    source = Source("People", path, data.encode() if isinstance(data, str) else data)
    wanted, how, problems = Wanted(names, grouped, banded), TableRequest(**request), []
    if items:
        return table_items(source, wanted, how, problems), problems
    return read_people(source, wanted, "B", lambda ids: range(len(ids)), how, problems), problems


def rows(data, *names, **options):
    taken, problems = read(data, *names, **options)
    assert problems == []
    return [tuple(row[name] for name in ("id", *names)) for row in taken.rows]


@pytest.mark.parametrize("names", [("q1", "q2"), ("how_old_are_you", "which_do_you_eat")])
def test_qualtrics_has_three_heading_rows_and_previews(names):
    assert rows(QUALTRICS, *names) == [("R_1", 31, "Soup, cold; Bread"), ("R_2", 45, "Bread")]
    assert read(QUALTRICS, *names)[0].warnings == ("Left out 1 row that Qualtrics marks as a preview (line 4): t.",)


@pytest.mark.parametrize(
    ("table", "names", "expected"),
    [
        ("ResponseId,Q1\nResponse ID,Age?\nR_1,31\n", ["age"], [("R_1", 31)]),
        ("RespondentID,Age\r,Response\r7,18-29\r", ["age"], [("7", "18-29")]),
        (
            "Respondent ID,Pets?,,Rate,\n,Cat,Dog,Tea,Jam\n7,,Dog,3,1\n",
            ["pets", "rate"],
            [("7", "Dog", "Tea: 3; Jam: 1")],
        ),
        ("Timestamp,Rate [Price],Rate [Speed]\n1/2/2026,low,high\n", ["rate_speed"], [("B001", "high")]),
        ("#,Age?,Network ID\nab1,31,f0\n", ["age"], [("ab1", 31)]),
        (
            "Submission id,Participant id,Status,Age\ns1,p1,RETURNED,CONSENT_REVOKED\ns2,p2,TIMED-OUT,50\n"
            "s3,p3,APPROVED,31\ns4,p4,AWAITING REVIEW,DATA_EXPIRED\n",
            ["age"],
            [("p3", 31), ("p4", "(empty)")],
        ),
        ("id,status,age\na,RETURNED,31\nb,x,CONSENT_REVOKED\n", ["age"], [("a", 31)]),
        ('{"id": "a", "home": {"town": "Ghent"}}\n\n{"id": "b"}\n', ["home_town"], [("a", "Ghent"), ("b", "(empty)")]),
        (
            'id\tsaid\na\t"So\nb\tso\nc\tso"\nd\t"x\ny"\n',
            ["said"],
            [("a", '"So'), ("b", "so"), ("c", 'so"'), ("d", "x\ny")],
        ),
        ("id,pay\na,45.000\nb,52.500\n", ["pay"], [("a", "45.000"), ("b", "52.500")]),
        ("id,Pets,Pets\na,Cat,Dog\nb,,Dog\n", ["pets"], [("a", "Cat; Dog"), ("b", "Dog")]),
        ("Survey,2026\nage,b,c\n31,x,y\n", ["age"], [("B001", 31)]),
        ("Our survey\n" + QUALTRICS, ["how_old_are_you", "q1"], [("R_1", 31, 31), ("R_2", 45, 45)]),
        ("ID,id,age\n9,a,31\n", ["age"], [("a", 31)]),
        ("年齢,Größe (cm),आयु\n31,180,5\n", ["年齢", "größe_cm", "आयु"], [("B001", 31, 180, 5)]),
        ("Age\n\nid,age,town\na,31,x\n", ["age"], [("a", 31)]),
    ],
)
def test_a_table_loads_as_it_was_saved(table, names, expected):
    assert rows(table, *names) == expected


@pytest.mark.parametrize(
    ("table", "name", "said"),
    [
        ("id,name,note,more\nC1,Smith, John,likes soup,\n", "note", "line 2 has more cells than the header"),
        ("id,Price €,Price $\na,1,2\n", "price", "--column 'price=Price €'"),
        ("id,age,age\na,1,2\n", "age", "--column 'age=age #1'"),
        (
            "Would you subscribe to this service at 4 euros?\nno\n",
            "would_you_subscribe_to_this_service_at_9_euros",
            "--column",
        ),
        ('{"id": 1, "a": 1}\n{"id": 2, "a"\n', "a", "line 2 is not valid JSON"),
        ('{"id": 1, "a": 1, "a": 2}\n', "a", "a key twice"),
    ],
)
def test_what_is_not_certain_is_refused_with_the_way_out(table, name, said):
    taken, problems = read(table, name)
    assert not taken.rows and said in problems[0]


def test_a_download_is_read_from_its_zip_file():
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("Survey.csv", QUALTRICS)
    assert rows(saved.getvalue(), "q1", path="t.zip") == rows(QUALTRICS, "q1")
    assert "damaged" in read(saved.getvalue()[:-30], "q1", path="t.zip")[1][0]


def test_items_keep_ids_that_look_like_numbers_and_find_their_key():
    assert rows("id,text\n1.0,a\n1.1,b\n", "text", items=True) == [("1.0", "a"), ("1.1", "b")]
    assert rows('{"question_id": 81, "turns": ["a", "b"]}', "turns", items=True) == [("81", "a\nb")]


def test_label_studio_gives_each_task_once():
    said = [{"completed_by": by, "result": [{"from_name": "mood", "value": {"choices": ["ok"]}}]} for by in (1, 2)]
    as_json = json.dumps([{"id": 5, "data": {"text": "a"}, "annotations": said}], indent=2)
    as_csv = 'annotation_id,annotator,id,text,mood\n1,1,5,a,"{""choices"": [""ok""]}"\n2,2,5,a,ok\n'
    for table in (as_json, as_csv):
        assert rows(table, "text", "mood", items=True) == [("5", "a", "ok")]


def test_a_workbook_gives_what_its_sheet_shows():
    cells = {"00000": 2134, "0%": 0.35, '"$"0.00': 10 / 3, "General": "#N/A", "#,##0;(#,##0)": -1234.5}
    cells |= {"mmm yyyy": date(2026, 2, 1), "000-0000": 5550100}
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["id", "v", "team"])
    for at, (code, value) in enumerate(cells.items(), 2):
        sheet.append([f"p{at}", value, "red" if at == 2 else None])
        sheet.cell(at, 2).number_format = code
    sheet.merge_cells("C2:C8")
    sheet.append(["filtered", 1, "blue"])
    sheet.row_dimensions[9].hidden = True
    book.save(saved := io.BytesIO())
    taken, _ = read(saved.getvalue(), "v", "team")
    assert [row["v"] for row in taken.rows] == ["02134", "35%", "$3.33", "#N/A", "(1,235)", "Feb 2026", "555-0100"]
    assert {row["team"] for row in taken.rows} == {"red"}
    assert "Left out 1 row that the sheet hides (row 9)" in taken.warnings[0]


def test_groups_that_differ_only_in_case_are_one_and_that_is_said():
    taken, _ = read("id,kind\na,parent\nb,Parent\nc,Parent\n", "kind", grouped=("kind",))
    assert {row["kind"] for row in taken.rows} == {"Parent"} and '"parent" counts as "Parent"' in taken.warnings[0]


def test_bands_refuse_what_may_be_thousands_and_take_one_currency():
    assert "two numbers" in read("id,pay\na,45.000\nb,52.500\n", "pay", banded=("pay",))[1][0]
    assert rows("id,pay\na,$4.50\nb,$12\n", "pay", banded=("pay",)) == [("a", 4.5), ("b", 12)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_is_read_like_its_file(library):
    frame = pytest.importorskip(library).DataFrame({"id": ["a", "b"], "age": [31.0, None]})
    assert rows(frame_as_json_lines(frame), "age") == [("a", 31), ("b", "(empty)")]


def test_only_the_columns_in_use_are_held():
    data = (",".join(f"q{at}" for at in range(200)) + "\n" + (",".join(["some words"] * 200) + "\n") * 1000).encode()
    tracemalloc.start()
    taken, _ = read(data, "q7")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert taken.among == 1000 and peak < 1.6 * len(data)


def test_a_named_key_and_columns_replay_and_blank_ages_are_a_group(project):
    tally = FILES["panel.json"]["tally"] | {"groupBy": ["年齢"], "bands": {"年齢": [40]}}
    project.write("panel.json", FILES["panel.json"] | {"tally": tally})
    project.write("buyer.md", FILES["buyer.md"].replace("card.age", "card.年齢"))
    project.write("customers.csv", "Customer ID,Q1,年齢\nc1,student,21\nc2,retired,\nc3,retired,\n")
    run = project.ok(f"init {PEOPLE} --id 'Customer ID' --column segment=Q1")["run"]
    for unit in ("c1", "c2", "c3"):
        project.write_answer(run, unit, buys=True)
    project.ok(["tally", run])
    assert "(empty)" in project.swarm(f"show {run}").out
    assert "are those that customers.csv gives" in project.swarm(f"replay {run}").out
    project.ok(f"redact {run} --unit c2 --reason asked")
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_a_dry_run_shows_how_the_table_was_read(project):
    project.write("customers.csv", QUALTRICS)
    options = f"{PEOPLE} --column age=Q1 --column segment=Q2 --dry-run"
    said = project.swarm(f"init {options}").out
    assert "an export of Qualtrics (text with commas): 2 rows." in said and 'age: "Q1: How old are you?"' in said
    table = project.ok(f"run {options} --agent command --command true")["table"]
    assert table["columns"]["segment"] == ["Q2_1", "Q2_2"]


def test_units_take_json_lines_a_named_key_and_any_script(project):
    project.write(
        "units.jsonl", '{"page": "a", "scope": ["x", "y"], "Größe": 1.50}\n{"page": "b", "scope": "z", "Größe": 2}\n'
    )
    project.write("writer.md", "{{unit.id}} {{card.größe}}")
    run = project.ok("init --definition fanout.json --units units.jsonl --id page")["run"]
    assert json.loads(project.tree(run)["cards.json"])[0] == {"id": "a", "scope": ["x", "y"], "größe": "1.50"}
    assert project.ok(f"replay {run}")["status"] == "verified"


def test_a_run_that_took_heading_rows_for_people_replays_by_its_own_method(project, monkeypatch):
    project.write("customers.csv", "RespondentID,segment,age\n,Response,Response\n7,student,21\n")
    with monkeypatch.context() as before:
        before.setattr("ledger.storage.inputs.tables.TableRequest", lambda *_: TableRequest(method=1))
        made = project.ok(f"init {PEOPLE}")
    assert "method" not in project.events(made["run"])[0]["payload"]["people"]
    assert (made["n"], project.ok(f"init {PEOPLE}")["n"]) == (2, 1)
    assert "are those that customers.csv gives" in project.swarm(f"replay {made['run']}").out


def test_an_erasure_does_not_take_another_columns_id_for_the_same_person(project):
    project.write("customers.csv", "a,b,segment,age\nx,y,student,21\ny,x,retired,70\n")
    first, second = (project.ok(f"init {PEOPLE} --id {key}")["run"] for key in "ab")
    said = project.swarm(f"redact {first} --unit x --reason asked")
    assert second in said.out + said.err
    ages = {card["id"]: card["age"] for card in json.loads(project.tree(second)["cards.json"])}
    assert ages["x"] == 70 and ages["y"] != 21


@pytest.mark.parametrize(
    "table",
    [
        "Status,ResponseId,Q1\nAntworttyp,Antwort-ID,Wie alt sind Sie?\nIP-Adresse,R_1,30\nIP-Adresse,R_2,40\n",
        "StartDate,Finished,Q1\nStart Date,Finished,How old are you?\n2020,True,30\n2020,False,40\n",
        "Participant id,Status,Q1\na,RETURNED,33\nb,APPROVED,30\nc,TIMED-OUT,22\nd,APPROVED,40\n",
        "Participant id,Status,Q1\na,ACTIVE,30\nb,LAPSED,40\n",
        "StartDate,EndDate,Q1\nunknown,open,30\n2020,2021,40\n",
        "id,note,Q1\na, padded,30\nb,plain,40\n",
    ],
)
def test_a_trimmed_or_translated_export_gains_and_loses_nobody(table):
    assert [age for _, age in rows(table, "q1")] == [30, 40]


def test_cells_neither_shift_nor_merge_unseen():
    assert "may have shifted" in read("id,name,note,age\nC1,Smith, Jo,likes soup\nC2,Ann,x,33\n", "note")[1][0]
    assert "both as a key and nested" in read('{"id":1,"home.town":"X","home":{"town":"Y"}}', "home_town")[1][0]
    tabbed = 'id\tnote\tage\na\t"hello\t3\nb\tx\nc\tbye"\t4\n'
    assert rows(tabbed, "note") == [("a", '"hello'), ("b", "x"), ("c", 'bye"')]


def test_a_multi_select_in_survey_monkeys_numbers_or_in_typeforms_columns_is_one_value():
    numbered = "Respondent ID,Pets?,\n,Cat,Dog\na,1,\nb,1,2\n"
    typeform = '#,Cat,"Dog, big",Network ID\na,Cat,,n\nb,Cat,"Dog, big",n\n'
    assert rows(numbered, "pets") == [("a", "Cat"), ("b", "Cat; Dog")]
    assert rows(typeform, "pets", headings={"pets": "Cat,Dog, big"}) == [("a", "Cat"), ("b", "Cat; Dog, big")]
    assert "all the options of a multi-select" in read(typeform, "pets")[1][0]
