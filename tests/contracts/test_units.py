import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.contracts.inputs import drafted, problems, problems_with

CARDS = (
    {"id": "tea", "scope": ["docs/tea.md"], "word_count": "007"},
    {"id": "milk", "scope": ["docs/milk"], "word_count": "1,5"},
)
PLAIN = 'id,scope,word_count\ntea,docs/tea.md,007\nmilk,docs/milk,"1,5"\n'
SEMICOLONS = "id;scope;word_count\r\ntea;docs/tea.md;007\r\nmilk;docs/milk;1,5\r\n"


def cards(table):
    return drafted("fanout", {"units.csv": table}, units="units.csv").cards


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("units.1.id", "tea", '"tea" comes twice'),
        ("units.1.id", "Milk", "lower-case"),
        ("units.1.lens", "cost", "belongs to a jury"),
        ("units.1.topic", ["a"], "must be a text, a number, true or false"),
        ("units.1.scope", "DOCS", "Units tea and milk share a write scope."),
        ("units.1.scope", ".\\docs\\milk\\", 'Write "docs/milk".'),
        ("units.1.scope", [], "a list of 1 to 20 items"),
        ("units.1.scope", ["a", ".git/hooks"], "units[1].scope[1] may not start with .git"),
    ],
)
def test_a_broken_rule_is_named_once(path, value, message):
    (problem,) = problems_with("units.json", path, value)
    assert message in problem


@pytest.mark.parametrize(
    "table",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        SEMICOLONS,
        "sep=;\r\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        "Pages to write;;\n;;\n" + SEMICOLONS + ";;\n\n",
        SEMICOLONS.replace("\r\n", ";;\r\n"),
        SEMICOLONS.replace("milk;", "id;scope;word_count\r\nmilk;", 1),
        'Word Count, ID , Scope\n007, tea , docs/tea.md\n"1,5", milk, docs/milk',
        f"```csv\n{PLAIN}```\n",
    ],
)
def test_a_table_gives_the_same_cards_however_a_spreadsheet_saved_it(table):
    assert cards(table) == CARDS


@given(st.text("ab é,;\t|\"\n'=", min_size=1).map(lambda text: f"x{text}x"), st.sampled_from(",;\t|"))
def test_any_cell_that_a_csv_writer_quotes_comes_back_as_it_was(cell, delimiter):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([["id", "scope", "note"], ["a", "a.md", cell]])
    assert cards(out.getvalue())[0]["note"] == cell


def test_a_cell_may_hold_several_scopes_and_an_empty_cell_is_no_value():
    assert cards('id,scope,note\na,"x.md\ny.md; z",\n') == ({"id": "a", "scope": ["x.md", "y.md", "z"]},)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLAIN + "Jam,jam.md,1\n", "Units line 4, column id must be up to 64 lower-case"),
        (PLAIN + "Total,,8\n", "line 4 has no scope. In units.csv, fill that cell, or remove the row"),
        (PLAIN + "Jam,jam.md,1,5,6\n", "line 4 has a cell under no heading"),
        (PLAIN + 'jam,"jam.md\n', "the row at line 4 has a misplaced or unclosed quote"),
        (PLAIN.replace("tea.md", "thé.md").encode("cp1252"), '"CSV UTF-8"'),
        ("name,path\na,b\n", 'no row names both the columns "id" and "scope"'),
        ("id,scope\n", "there are none under the header"),
        ("id,scope,a,A\nx,y,1,2\n", '"a" comes twice'),
        ("id,scope\n" + "".join(f"u{n},f{n}\n" for n in range(1001)), "1 to 1000 rows"),
    ],
    ids=lambda value: value[:30],
)
def test_a_table_that_cannot_be_read_is_refused_with_its_cause(table, message):
    (problem,) = problems("fanout", {"units.csv": table}, units="units.csv")
    assert message in problem


@pytest.mark.parametrize(
    "table",
    [
        "[Draft] Pages for spring\n" + PLAIN,
        "| id | scope | word count |\n|:---|---|--:|\n| tea | docs/tea.md | 007 |\n| milk | docs/milk | 1,5 |\n",
    ],
)
def test_a_bracketed_title_and_a_markdown_rule_are_not_units(table):
    assert cards(table) == CARDS


def test_a_misspelled_heading_gets_the_nearest_one():
    (problem,) = problems("fanout", {"units.csv": "ID;Scopes\ntea;docs\n"}, units="units.csv")
    assert problem.endswith('For "scopes", did you mean "scope"?')
