import json

import msgspec
import pytest

from ledger.contracts.questions.fields import TYPES, EnumField, Field, parse_field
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
        "boolean": ("rate", False),
        "integer": ("numbers", False),
        "number": ("numbers", False),
        "string": ("quotes", True),
        "enum": ("counts", False),
        "list": (None, True),
        "scale": ("scales", False),
        "choices": ("choices", False),
        "ranking": ("rankings", False),
    }


def test_the_order_of_an_enums_values_is_not_one_of_its_terms():
    assert EnumField(("b", "a")).terms() == {"type": "enum", "values": ("a", "b")}


def test_an_unknown_type_is_not_taken_for_another():
    with pytest.raises(msgspec.ValidationError, match="matrix"):
        msgspec.json.decode('{"type":"matrix"}', type=Field)
