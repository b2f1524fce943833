import json

import msgspec
import pytest

from ledger.contracts.questions.fields import (
    TYPES,
    BooleanField,
    ChoicesField,
    EnumField,
    Field,
    RankingField,
    ScaleField,
    parse_field,
)
from ledger.contracts.shape import Source, document

CASES = [
    ({"type": "boolean"}, '{"type":"boolean"}', "true or false"),
    ({"type": "integer"}, '{"type":"integer"}', "an integer"),
    (
        {"max": 5, "min": 0, "type": "integer"},
        '{"type":"integer","min":0,"max":5}',
        "an integer, at least 0, at most 5",
    ),
    ({"type": "number", "max": 1.5}, '{"type":"number","max":1.5}', "a number, at most 1.5"),
    ({"type": "string"}, '{"type":"string","min":0,"max":4000}', "a text of 0 to 4000 characters"),
    ({"type": "enum", "values": ["b", "a"]}, '{"type":"enum","values":["b","a"]}', 'one of "b", "a"'),
    ({"type": "list"}, '{"type":"list","maxItems":50}', "a list of at most 50 texts"),
]


@pytest.mark.parametrize(("declared", "recorded", "described"), CASES)
def test_a_field_is_recorded_with_its_defaults_and_described_to_an_agent(declared, recorded, described):
    problems = []
    field = parse_field(document(Source("Field", "field.json", json.dumps(declared).encode()), problems))
    assert problems == []
    assert msgspec.json.encode(field).decode() == recorded
    assert msgspec.json.decode(recorded, type=Field) == field
    assert (field.type, field.describe()) == (declared["type"], described)
    assert list(field.values) == declared.get("values", [])


def test_each_type_says_how_it_is_measured_and_whether_it_is_free_text():
    assert {name: (struct.measure, struct.free_text) for name, struct in TYPES.items()} == {
        "quote": ("quotes", True),
        "boolean": ("rate", False),
        "integer": ("numbers", False),
        "number": ("numbers", False),
        "string": ("quotes", True),
        "enum": ("counts", False),
        "list": (None, True),
        "scale": ("scales", False),
        "choices": ("choices", False),
        "ranking": ("rankings", False),
        "preference": ("counts", False),
    }


def test_the_order_of_an_enums_values_is_not_one_of_its_terms():
    assert EnumField(("b", "a")).terms() == {"type": "enum", "values": ("a", "b")}


def test_an_unknown_type_is_not_taken_for_another():
    with pytest.raises(msgspec.ValidationError, match="matrix"):
        msgspec.json.decode('{"type":"matrix"}', type=Field)


ABC = ("a", "b", "c")


@pytest.mark.parametrize(
    ("field", "value", "picked", "shown"),
    [
        (BooleanField(), False, ["false"], "no"),
        (ScaleField(-1, 2), 2.0, ["2"], "2"),
        (EnumField(ABC), "b", ["b"], "b"),
        (ChoicesField(ABC), ["c", "a"], ["c", "a"], "\n• c\n• a"),
        (RankingField(ABC), ["c", "a", "b"], ["c"], "\n1. c\n2. a\n3. b"),
    ],
)
def test_a_closed_answer_puts_its_unit_in_some_of_its_fields_categories(field, value, picked, shown):
    assert list(field.picked(value)) == picked
    assert set(picked) < set(field.categories)
    assert field.shown(value) == shown


@pytest.mark.parametrize(
    ("field", "said", "together"),
    [
        (BooleanField(), [True, False, True], True),
        (BooleanField(), [True, False], None),
        (ScaleField(1, 5), [1, 2, 2], 1.6667),
        (ChoicesField(ABC), [["c", "a"], ["a", "c"], ["b"], ["a"]], ["a"]),
        (RankingField(ABC), [["b", "a", "c"], list(ABC), ["b", "a", "c"]], ("b", "a", "c")),
    ],
)
def test_jurors_together_say_their_mean_or_what_most_of_them_said(field, said, together):
    assert field.consensus(said) == together
    assert field.consensus([]) is None


def test_the_order_of_an_answer_counts_in_a_ranking_and_not_among_choices():
    assert ChoicesField(ABC).comparable(["c", "a"]) == ChoicesField(ABC).comparable(["a", "c"])
    assert RankingField(ABC).comparable(["c", "a", "b"]) != RankingField(ABC).comparable(list(ABC))
    assert [ChoicesField(ABC).option_cell(["c", "a"], option) for option in ABC] == [True, False, True]
    assert [RankingField(ABC).option_cell(["c", "a", "b"], option) for option in ABC] == [2, 3, 1]
