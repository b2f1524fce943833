import csv
import io
import json
import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from ledger.projections.rows import is_export
from tests.results.samples import redefine, tallied
from tests.support.project import ANSWER


def saying(project, *texts, **fields):
    extra = {"reason": {"type": "string"}, "price": {"type": "number"}, "age": {"type": "list"}}
    redefine(project, answer=ANSWER | {"fields": ANSWER["fields"] | extra})
    run = project.panel(len(texts))
    for number, text in enumerate(texts, 1):
        unit = f"U{number:03}"
        project.write_answer(run, unit, json.dumps({"id": unit, "buys": True, "reason": text, **fields}))
    project.ok(f"tally {run}")
    return run


def cells(text, **dialect):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""), **dialect))


def test_pandas_reads_the_same_table_from_every_format(project):
    runs = [tallied(project, "yn-"), tallied(project, "-y"), project.jury()]
    for name in ("units.csv", "units.jsonl", "units.db"):
        project.ok(["export", *runs, "--out", name])
    with closing(sqlite3.connect(project.root / "units.db")) as database:
        stored = pd.read_sql("select * from units", database)
        assert database.execute("select run, seed from runs").fetchall() == list(zip(runs, (7, 7, None), strict=True))
    for table in (
        pd.read_csv(project.root / "units.csv"),
        pd.read_json(project.root / "units.jsonl", lines=True),
        stored,
    ):
        assert list(table.columns) == list(stored.columns) and set(table.disclosure) == {"These units are simulated."}
        assert list(table.state) == ["valid", "valid", "missing", "missing", "valid", *["missing"] * 3]
        assert table.answer_buys.sum() == 2 and table.answer_price.sum() == 18 + 6 + 19
        assert list(table.card_lens.dropna()) == ["cost", "law", "risk"]


def test_a_card_field_an_answer_field_and_our_column_of_one_name_stay_apart(project):
    row = json.loads(project.swarm(["export", saying(project, "Near", age=["old", "wise"]), "--format=jsonl"]).out)
    assert type(row["card_age"]) is int and row["answer_age"] == ["old", "wise"]
    assert (row["reason"], row["answer_reason"]) == (None, "Near")


def test_a_voided_unit_says_who_voided_it_and_why(project):
    run = tallied(project, "yn")
    project.ok(f"void {run} U001 --reason Copied --by ops-lead"), project.ok(f"tally {run}")
    row = cells(project.swarm(f"export {run}").out)[0]
    assert (row["state"], row["reason"], row["answer_buys"]) == ("voided", "voided by ops-lead: Copied", "")


def test_no_cell_becomes_a_formula_and_numbers_stay_numbers(project):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r1+1", "  =1+1", "＝1+1"]
    run = saying(project, *formulas, price=-2.5)
    rows = cells(project.swarm(f"export {run}").out)
    assert [row["answer_reason"] for row in rows] == ["'" + text for text in formulas]
    assert rows[0]["answer_price"] == "-2.5"
    lines = project.swarm(f"export {run} --format jsonl").out.splitlines()
    assert [json.loads(line)["answer_reason"] for line in lines] == formulas


@pytest.mark.parametrize(("option", "delimiter", "price"), [("", ",", "1.5"), ("--semicolons", ";", "1,5")])
def test_the_csv_has_what_excel_needs(project, option, delimiter, price):
    text = 'Café, "crème";\nthé ☕'
    out = project.swarm(f"export {saying(project, text, price=1.5)} {option}").out
    assert out.startswith("\ufeffdisclosure") and out.endswith("\r\n")
    assert [(row["answer_reason"], row["answer_price"]) for row in cells(out, delimiter=delimiter)] == [(text, price)]


def test_a_cell_too_long_for_excel_is_cut_with_a_warning(project):
    done = project.swarm(["export", saying(project, "Near", age=["😀" * 500] * 40)])
    cell = cells(done.out)[0]["answer_age"]
    assert 32700 < len(cell.encode("utf-16-le")) // 2 <= 32767 and "[cut" in cell and "Cut 1 cell" in done.err


def test_half_an_emoji_breaks_no_output(project):
    run = saying(project, "Near \ud83d")
    for line in ("export", "export --format jsonl", "show"):
        assert "Near \\ud83d" in project.swarm(f"{line} {run}").out
    for line in ("export --format sqlite", "report"):
        assert b"Near \\ud83d" in (project.root / project.ok(f"{line} {run}")["file"]).read_bytes()


def test_sqlite_types_come_from_all_rows_not_the_first_hundred(project):
    file = project.ok(["export", tallied(project, "-" * 120 + "y"), "--format=sqlite"])["file"]
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("select answer_price, answer_buys from units where state = 'valid'").fetchall() == [
            (19, 1)
        ]


@pytest.mark.parametrize("format", ["csv", "csv --semicolons", "jsonl"])
def test_the_provenance_comes_last_and_an_export_is_known_as_ours_with_or_without_it(project, format):
    data = project.swarm(f"export {saying(project, 'Fine')} --format {format}").out.encode()
    first = data.splitlines()[0]
    assert re.findall(rb"cost_usd|head|provenance", first) == [b"cost_usd", b"head", b"provenance"]
    assert is_export(data) and is_export(re.sub(rb',"provenance":.*(?=\})|[,;]provenance', b"", first))


def test_a_run_named_twice_is_refused(project):
    assert "named twice" in project.swarm(["export", tallied(project, "y"), "latest"]).err


def test_an_export_that_someone_added_a_column_to_is_not_replaced(project):
    run = tallied(project, "y")
    mine = project.write("units.csv", project.swarm(f"export {run}").out.replace("\r\n", ",notes\r\n"))
    assert project.swarm(f"export {run} --out units.csv").code == 1 and b",notes" in mine.read_bytes()


@pytest.mark.parametrize(("option", "ours", "other"), [("", ",", ";"), ("--semicolons", ";", ",")])
def test_no_formula_appears_where_excel_expects_the_other_separator(project, option, ours, other):
    harmless = f"Two things{other} -5 degrees:\n- cost (a little)\n- time"
    formulas = [f"So{other}=1+1{other}", "So\n=1+1\n", f"So{other}@SUM(A1)", "So\n-2+cmd|x", "So\r+(1)"]
    out = project.swarm(f"export {saying(project, harmless, *formulas)} {option}").out
    split = [cell for row in csv.reader(io.StringIO(out, newline=""), delimiter=other) for cell in row]
    assert [cell[:6] for cell in split if cell.startswith(tuple("=+-@"))] == ["- cost", "- time"]
    assert cells(out, delimiter=ours)[0]["answer_reason"] == harmless


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("export --out x.xlsx", "Name it x.csv"),
        ("export --out x.JSON", "Name it x.csv"),
        ("export --format jsonl --out x.csv", "Name it x.jsonl"),
        ("export --out -", "goes to stdout"),
        ("report --out x.pdf", "Name it x.html"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(project, line, advice):
    done = project.swarm(f"{line} {tallied(project, 'y')}")
    assert done.code == 1 and advice in done.err and not (project.root / line.split()[-1]).exists()
