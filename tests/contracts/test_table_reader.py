import io
from datetime import datetime

import openpyxl
import pytest

from ledger.contracts.shape import Source
from ledger.contracts.tables.columns import matched_ids, numbers, yes_or_no
from ledger.contracts.tables.reader import read_table


def read(data, needed=("id",), encoding=None):
    problems = []
    data = data.encode() if isinstance(data, str) else data
    return read_table(Source("People", "t", data), needed, 100, problems, encoding), problems


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_title_empty_rows_and_accents_are_read_under_any_delimiter(delimiter):
    table, problems = read("Our customers\n\nID,Âge (ans)\n\n007,31\n,\nb,45\n".replace(",", delimiter), ["age_ans"])
    assert (table.column("id"), table.column("age_ans"), problems) == (["007", "b"], ["31", "45"], [])
    assert [row.line for row in table.rows] == [5, 7]


def test_a_workbook_is_read_from_the_sheet_with_the_columns_and_its_rows_keep_their_numbers():
    rows = [["Title"], [], ["Id", "Note", "Since"], [7, "a\nb", datetime(2024, 2, 1)], [8.0, True, 0.1 + 0.2]]
    table, problems = read(workbook(about=[["Read me"]], data=rows))
    assert [row.cells for row in table.rows] == [["7", "a\nb", "2024-02-01"], ["8", "TRUE", "0.3"]]
    assert (table.place(table.rows[1]), problems) == ("row 5", [])


def test_two_sheets_with_the_columns_are_refused():
    table, problems = read(workbook(a=[["id"], [1]], b=[["id"], [2]]))
    assert table is None and 'both "a" and "b"' in problems[0]


def test_a_cut_workbook_and_one_with_a_far_cell_are_refused():
    assert "damaged" in read(workbook(a=[["id"], [1]])[:-30])[1][0]
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(saved := io.BytesIO())
    assert "spans more than" in read(saved.getvalue())[1][0]


def test_a_legacy_code_page_is_named_and_read_with_its_encoding():
    data = "id,ville\n1,Orléans\n".encode("cp1252")
    assert "--encoding windows-1252" in read(data)[1][0]
    assert read(data, encoding="windows-1252")[0].column("ville") == ["Orléans"]
    assert "is unknown" in read(data, encoding="rot13")[1][0]


def test_a_missing_column_and_a_shifted_row_are_named():
    assert 'For "segmnt", did you mean "segment"?' in read("id;segmnt\n1;a", ["segment"])[1][0]
    assert "line 3 has a cell under no heading" in read("id,w\n1,2\n2,1,5")[1][0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1,234", "", "2"], [1.5, 1.234, None, 2]),
        (["1.5", "1,234", "-1e2"], [1.5, 1234, -100]),
        (["1.234,5", "1.234", "1\u202f000"], [1234.5, 1234, 1000]),
        (["1.234", ".5"], [1.234, 0.5]),
    ],
)
def test_a_column_tells_its_own_decimal_mark(cells, expected):
    table, problems = read("id\tw\n" + "".join(f"x\t{cell}\n" for cell in cells))
    assert (numbers(table, "w"), problems) == (expected, [])


@pytest.mark.parametrize(("cell", "said"), [("1,234", "two numbers"), ("1.234", "two numbers"), ("n/a", "a number")])
def test_what_is_not_surely_one_number_is_refused_with_its_row(cell, said):
    table, problems = read(f"id;w\na;2\nb;{cell}")
    assert numbers(table, "w") == [2, None]
    assert "line 3, column w" in problems[0] and said in problems[0]


def test_yes_and_no_have_many_spellings():
    said = ["Yes", "TRUE", "1", "1,0", "non", "0.0", "2", "", "10"]
    assert [yes_or_no(cell) for cell in said] == [True, True, True, True, False, False, None, None, None]


def test_ids_are_matched_as_a_spreadsheet_mangles_them():
    table, problems = read("id;x\n7\n12.0\nb001\n1,234\n5\n1.23457E+11\n99")
    known = ["007", "12", "B001", "1234", "05", "005", "123456789012"]
    assert matched_ids(table, "id", known, "unit") == ["007", "12", "B001", "1234", None, None, None]
    assert "two ids" in problems[0] and "rounded" in problems[1] and "line 8, column id matches no unit" in problems[2]
