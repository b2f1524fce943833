import pytest

from tests.contracts.inputs import problems_with

VALUE = "dimensions.0.values.0"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (f"{VALUE}.share", 0.55, 'shares must add up to 1. In profile.json, "segment" adds up to 0.95.'),
        (f"{VALUE}.share", 60, "Write 25% as 0.25."),
        (f"{VALUE}.share", 0, "must be above 0"),
        (f"{VALUE}.value", "retired", '"retired" comes twice'),
        (f"{VALUE}.ranges", {"income": [1, 2]}, "the same names for every value"),
        ("ranges.age", [80, 18], "the lower one first"),
        ("ranges.age", [True, 18], "two numbers"),
        ("ranges.age", [0, 2**32], "at most 2^32 whole numbers"),
        ("ranges.segment", [1, 2], 'card field "segment" is taken'),
        ("ranges.segment_note", [1, 2], 'card field "segment_note" is taken'),
        ("pools", {"lens": ["a"]}, 'card field "lens" is taken'),
        ("pools", {"drink": []}, "pools.drink must be a list of 1 to 200 items"),
        ("dimensions", [], "a list of 1 to 10 items"),
    ],
)
def test_a_broken_rule_is_named_once(path, value, message):
    (problem,) = problems_with("profile.json", path, value)
    assert message in problem


@pytest.mark.parametrize(("path", "value"), [(f"{VALUE}.share", 0.6000009), ("ranges.age", [1, 2**32])])
def test_the_limits_themselves_pass(path, value):
    assert problems_with("profile.json", path, value) == []
