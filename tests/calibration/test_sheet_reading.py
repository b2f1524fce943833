import io

import openpyxl
import pytest

from ledger.contracts.questions.fields import (
    BooleanField,
    ChoicesField,
    EnumField,
    IntegerField,
    NumberField,
    ScaleField,
    StringField,
)
from ledger.contracts.shape import Source
from ledger.errors import InputError
from ledger.methods.human import Expected, read_plain, read_sheet
from ledger.methods.human_tables import Hints, read_answers

FIELDS = {
    "buys": BooleanField(ask="Would you subscribe?"),
    "duree": NumberField(min=0),
    "cups": IntegerField(),
    "appeal": ScaleField(1, 5, {"1": "Not at all", "5": "Very"}),
    "worry": EnumField(("cost", "Café", "N/A")),
    "again": EnumField(("yes", "no", "maybe")),
    "extras": ChoicesField(("milk", "cake, warm", "tea")),
    "reason": StringField(),
}


@pytest.fixture(params=[1, 2])
def read(request):
    def by_method(text, encoding=None, fields=FIELDS):
        source = Source("People's answers", "p.csv", text if isinstance(text, bytes) else text.encode())
        expected = Expected(fields, ["007", "1001", "c1"], "unit")
        if request.param == 1:
            return read_sheet(source, expected, encoding)
        sheet = read_answers(source, expected, Hints(encoding))
        kept = Source(source.label, source.path, sheet.without_spare or source.data)
        assert read_plain(kept, expected, None).ratings == sheet.ratings
        return sheet

    return by_method


@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        *(("buys", cell, {"buys": True}) for cell in ("Yes", "TRUE", "1", "1.0", "oui")),
        *(("Buys", cell, {"buys": False}) for cell in ("no", "FALSE", "0")),
        ("Would you subscribe?", "y", {"buys": True}),
        ("Durée", "1,5", {"duree": 1.5}),
        ("cups", "3.0", {"cups": 3}),
        ("appeal", "not at all", {"appeal": 1}),
        ("appeal", "4,0", {"appeal": 4}),
        ("worry", "CAFE\u0301", {"worry": "Café"}),
        ("worry", "cafe", {"worry": "Café"}),
        ("worry", "n/a", {"worry": "N/A"}),
        ("again", "FALSE", {"again": "no"}),
        ("extras", '"Tea; milk"', {"extras": ["milk", "tea"]}),
        ("extras", "tea, milk", {"extras": ["milk", "tea"]}),
        ("extras", "cake, warm", {"extras": ["cake, warm"]}),
        ("extras", '"[""cake, warm"",""tea""]"', {"extras": ["cake, warm", "tea"]}),
        ("extras", "None", {"extras": []}),
    ],
)
def test_a_cell_is_read_as_people_type_it(read, column, cell, said):
    sheet = read(f"Survey of March\n\nID;{column}\n\n7;{cell}\n")
    assert [(one.key, one.said) for one in sheet.ratings] == [("007", said)] and sheet.warnings == []


def test_a_workbook_and_a_legacy_code_page_give_the_same_answers(read):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "rater", "buys", "duree"], [1001, "Zoé", True, 2.5], [7, "Al", False, None]):
        book.active.append(row)
    book.save(saved)
    text = "id,rater,buys,duree\n1001,ZOÉ,yes,2.5\n007,al,no,\n"
    assert read(saved.getvalue()).ratings == read(text).ratings == read(text.encode("cp1252"), "windows-1252").ratings
    with pytest.raises(InputError, match="--encoding"):
        read(text.encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("id,buys\nc1,yes\nc2,no", 'line 3, column id matches no unit of the run. In p.csv, it is "c2"'),
        ("id,buys\nc1,perhaps", 'line 2, column buys must be yes or no. In p.csv, it is "perhaps"'),
        ("id,appeal\nc1,6", "line 2, column appeal must be an integer from 1 to 5"),
        ("id,appeal\nc1,3.5", "line 2, column appeal must be an integer from 1 to 5"),
        ("id,duree\nc1,-1", "line 2, column duree must be a number, at least 0"),
        ("id;duree\nc1;1,234", "line 2, column duree could be two numbers"),
        ("id,worry\nc1,costs", 'line 2, column worry must be one of "cost"'),
        ("id,extras\nc1,milk;rum", "line 2, column extras must be a list"),
        ("id,buys\nc1,yes\nC1,no", 'line 3, column id comes twice. In p.csv, "c1" is also at line 2. If two people'),
        ("id,rater,buys\nc1,Al,yes\nc1,al,no", "also at line 2 by the same rater"),
        ("id,rater,buys\nc1,Al,yes\n7,,no", "line 3, column rater is empty"),
        ("id,buy\nc1,yes", 'For "buy", did you mean "buys"?'),
        ("id,buys,Buys\nc1,yes,no", "must have distinct columns"),
        ("id,duree,Durée\nc1,1,2", "must have distinct columns"),
        ("id,buys\nc1,\n7,", "must not all be empty"),
        ("id,buys\nc1,yse\n7,yse\n1001,yse", 'it is "yse", as in 2 more rows (3, 4).'),
        ("id,buys\nc1,yes,no", "line 2 has a cell under no heading"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_row(read, text, told):
    with pytest.raises(InputError) as refused:
        read(text)
    assert told in str(refused.value)


def test_whatever_is_not_counted_is_told(read):
    sheet = read("id,card_age,buys,appeal,reason,email\nc1,3,yes,NA,Why not,a@b.c\n7,4,,,,\n")
    assert [one.said for one in sheet.ratings] == [{"buys": True}]
    assert sheet.warnings[:3] == [
        'In column appeal, "NA" and the like count as no answer: 1 cell.',
        "Left out 1 row with no answer: line 3.",
        'Neither counted nor kept in the ledger: the columns "reason", "email".',
    ]


def test_a_missing_accent_does_not_choose_between_two_values(read):
    with pytest.raises(InputError, match="must be one of"):
        read("id,side\nc1,cote", fields={"side": EnumField(("côte", "côté"))})
