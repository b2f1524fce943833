import pytest

from ledger.contracts.questions.answer import Contract, judge
from ledger.contracts.questions.fields import BooleanField, EnumField, IntegerField, ListField, NumberField, StringField
from ledger.methods.reading import LATEST, METHODS

CONTRACT = Contract(("id", "buys", "why"), {"buys": BooleanField(), "why": StringField(), "n": NumberField()})
ITEMS = "items must be nonempty strings of at most 1000 characters"


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        (BooleanField(), 1, "must be true or false"),
        (BooleanField(), None, "must be true or false"),
        (IntegerField(), True, "must be a number"),
        (IntegerField(), 4.0, None),
        (IntegerField(5), 4.5, "must be an integer"),
        (NumberField(), float("inf"), "must be a number"),
        (NumberField(1e-7), 0, "is below 1e-7"),
        (NumberField(0, 4), 4.01, "is above 4"),
        (StringField(0, 9), 1, "must be a string"),
        (StringField(5, 9), "\0", "contains a NUL character"),
        (StringField(2, 9), " a\ufeff", "is shorter than 2"),
        (StringField(0, 1), "😀", "is longer than 1"),
        (EnumField(("a", "b")), ["a"], "must be one of a, b"),
        (ListField(max_items=1), "a", "must be a list of strings"),
        (ListField(max_items=1), [1, 2], "has more than 1 items"),
        (ListField(max_items=1), [" "], ITEMS),
        (ListField(max_items=1), ["a" * 1001], ITEMS),
        (ListField(max_items=1), ["a" * 1000], None),
    ],
)
def test_a_field_has_the_first_problem_that_applies(field, value, problem):
    assert field.problem(value) == problem


def test_problems_come_as_id_then_missing_fields_then_the_answers_own_order():
    reading = judge(CONTRACT, "U001", {"n": "4", "buy": True, "why": 1})
    assert reading.problems == (
        'id is undefined, expected "U001"',
        'missing required field "buys"',
        'field "n" must be a number',
        'unknown field "buy"',
        'field "why" must be a string',
    )
    assert reading.hint == 'For "buy", did you mean "buys"?'


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b'```json\n{"id": "U001", "buys": true, "why": ""}\n```', "the answer is not valid JSON"),
        (b'[{"id": "U001", "buys": true, "why": ""}]', "the answer is not a JSON object"),
        (b'{"id": "U001", "buys": true, "why": "caf\xe9"}', "the answer is not UTF-8 or UTF-16 text"),
    ],
)
def test_wrapping_is_not_forgiven_in_an_answer_file(data, problem):
    assert METHODS[LATEST].read_file(CONTRACT, "U001", data).problems == (problem,)


def test_unknown_fields_past_fifty_are_counted_and_hide_no_other_problem():
    named = [f'unknown field "k{i}"' for i in range(50)]
    fifty = {"id": "U001", "why": ""} | {f"k{i}": 1 for i in range(50)}
    assert judge(CONTRACT, "U001", fifty | {"buys": True}).problems == tuple(named)
    problems = judge(CONTRACT, "U001", fifty | {f"x{i}": 1 for i in range(950)} | {"buys": 1}).problems
    assert problems == (*named, 'field "buys" must be true or false', "1000 unknown fields in all")


def test_a_long_id_or_name_is_quoted_only_in_part():
    reading = judge(CONTRACT, "U001", {"id": "x" * 5000, "buys": True, "why": "", "😀" * 5000: 1})
    assert reading.problems == (f'id is "{"x" * 199}..., expected "U001"', f'unknown field "{"😀" * 200}..."')
