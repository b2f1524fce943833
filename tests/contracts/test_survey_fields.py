import json

import jsonschema
import msgspec
import pytest

from ledger.contracts.questions.fields import TYPES, Field, form_of, parse_field
from ledger.contracts.shape import Source, document, json_schema
from tests.support.project import PANEL
from tests.support.survey import FIELDS, define

SCALE = {"type": "scale", "min": -1, "max": 2}
CHOICES = {"type": "choices", "values": ["a", "b", "c"], "minItems": 1, "maxItems": 2}
RANKING = {"type": "ranking", "values": ["list", "apple", "pear"]}


def parsed(declared):
    problems = []
    return parse_field(document(Source("Field", "field.json", json.dumps(declared).encode()), problems)), problems


@pytest.mark.parametrize(
    ("declared", "value", "problem"),
    [
        *((SCALE, value, None) for value in (-1, 0, 2, 2.0)),
        *((SCALE, value, "must be an integer from -1 to 2") for value in (-2, 3, 0.5, True, "1", None, [1])),
        (CHOICES, ["c", "a"], None),
        (CHOICES, [], "has fewer than 1 items"),
        (CHOICES, ["a", "b", "c"], "has more than 2 items"),
        (CHOICES, ["a", "a"], "has an item twice"),
        *((CHOICES, value, "must be a list with items from a, b, c") for value in ("a", ["A"], [["a"]], [{}], None)),
        (RANKING, ["pear", "list", "apple"], None),
        (RANKING, ["list", "list", "banana"], "must be a list with items from list, apple, pear"),
        (RANKING, ["list", "list", "pear"], "has an item twice"),
        (RANKING, ["pear"], "leaves out list, apple"),
    ],
)
def test_an_answer_is_judged_alike_by_its_field_and_by_its_schema(declared, value, problem):
    field, problems = parsed(declared)
    assert (problems, field.problem(value)) == ([], problem)
    assert jsonschema.Draft202012Validator(field.schema()).is_valid(value) == (problem is None)


@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        (["Low", "High"], {"-1": "Low", "2": "High"}),
        (["a", "b", "c", "d"], {"-1": "a", "0": "b", "1": "c", "2": "d"}),
        ({"2": "High", "0": "Even"}, {"0": "Even", "2": "High"}),
    ],
)
def test_labels_are_given_for_the_ends_for_each_point_or_by_point(labels, meant):
    field, problems = parsed(SCALE | {"labels": labels})
    assert (problems, field.labels) == ([], meant)
    jsonschema.validate(SCALE | {"labels": labels}, json_schema(form_of(TYPES["scale"])))


@pytest.mark.parametrize("declared", [*FIELDS.values(), CHOICES, {"type": "enum", "values": ["a"], "shuffle": True}])
def test_a_field_is_read_back_from_its_record_and_the_schema_takes_it(declared):
    field, problems = parsed(declared)
    assert problems == [] and msgspec.json.decode(msgspec.json.encode(field), type=Field) == field
    assert parsed(msgspec.to_builtins(field)) == (field, [])
    jsonschema.validate(declared, json_schema(form_of(type(field))))


@pytest.mark.parametrize(
    ("declared", "told"),
    [
        (SCALE | {"min": 2}, "min must be below max, 2"),
        ({"type": "scale", "min": 1}, "max must be an integer from -100 to 100"),
        (SCALE | {"labels": ["a", "b", "c"]}, "labels must be a list of 4 texts"),
        (SCALE | {"labels": {"3": "Top"}}, 'labels has an unknown key "3"'),
        (SCALE | {"shuffle": True}, 'has an unknown key "shuffle"'),
        (CHOICES | {"maxItems": 4}, "maxItems must be an integer from 1 to 3"),
        (CHOICES | {"minItems": 3}, "minItems must be an integer from 0 to 2"),
        (RANKING | {"values": ["only"]}, "values must be a list of 2 to 50 items"),
        (RANKING | {"shuffle": "yes"}, "shuffle must be true or false"),
        ({"type": "boolean", "ask": " "}, "ask must be a text of at most 1000 characters"),
    ],
)
def test_one_slip_in_a_field_makes_one_message(declared, told):
    [problem] = parsed(declared)[1]
    assert told in problem


@pytest.mark.parametrize(
    ("tally", "told"),
    [
        ({"measure": "extras"}, "tally.measure must be a field that is a boolean, a scale, an integer or a number"),
        ({"base": "asked"}, "tally.base must be one of all, answered"),
        ({"bands": {"age": [50, 30]}}, "tally.bands.age must rise"),
        ({"bands": {"segment": [1]}}, "tally.bands takes fields that are numbers on every card"),
        ({"bands": {"answer.buys": [1]}}, '"answer.buys" is no number'),
        ({"groupBy": ["buys"]}, 'For the answer, write "answer.buys"'),
        ({"groupBy": ["answer.price"]}, "is a number with no bands"),
        ({"groupBy": ["answer.reason"]}, "is free text"),
        ({"groupBy": ["answer.byus"]}, 'Did you mean "buys"?'),
        ({"groupBy": ["earlier.buys"]}, "needs an earlier run"),
    ],
)
def test_a_tally_that_cannot_be_counted_is_refused_with_its_fix(project, tally, told):
    define(project, tally=tally)
    done = project.swarm(f"init {PANEL} --n 4")
    assert done.code == 1 and told in done.err
