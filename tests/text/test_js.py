import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ledger.text import js
from tests.contracts.javascript import doubles, node_process, texts, values


@pytest.fixture(scope="module")
def node():
    with node_process() as call:
        yield call


@given(st.lists(doubles | st.builds(lambda m, e: m * 10.0**e, st.integers(-999, 999), st.integers(-10, 23))))
@example([4.0, -0.0, 1e16, 1e21, 1e-7, 0.00001, 2.0**53 + 2, 1.2345678901234568e20, 5e-324])
def test_numbers_are_written_as_javascript_writes_them(node, numbers):
    assert [js.number_text(n) for n in numbers] == node("(all) => all.map(String)", numbers)


@given(st.lists(doubles | st.integers(-(10**6), 10**6).map(lambda n: n / 200)), st.sampled_from([1, 2, 4]))
@example([0.125, -0.125, 1.005, 2.675, -0.001, 0.004999999999999999, 1e308], 2)
def test_rounding_is_math_round(node, numbers, decimals):
    expected = node("(all, d) => JSON.stringify(all.map((x) => Math.round(x * 10 ** d) / 10 ** d))", numbers, decimals)
    assert js.compact([js.rounded(n, decimals) for n in numbers]) == expected


def test_trim_removes_exactly_the_characters_that_javascript_does(node):
    blank = node("() => [...Array(65536).keys()].filter((c) => !String.fromCharCode(c).trim())")
    assert [code for code in range(65536) if not js.trim(chr(code))] == blank


@given(texts)
def test_lengths_count_utf16_units(node, text):
    assert js.length(text) == node("(text) => text.length", text)


@given(values)
def test_a_json_file_is_written_byte_for_byte_as_javascript_writes_it(node, value):
    source = json.dumps(value)
    assert js.dumps(js.loads(source)).decode() == node("(s) => JSON.stringify(JSON.parse(s), null, 2)", source) + "\n"


TOKENS = r'"a" "7" "\ud83d" "\u12" "\x" 1 4.0 1e400 true null NaN Infinity ٣'
PIECES = [*'{}[],:" \t\n\f\xa0-+.0eE', *TOKENS.split()]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
@example("9" * 5000)
@example('{"a": 1, "7": 123456789012345678901234567890, "a": -0}')
def test_the_same_texts_are_json_and_have_the_same_value(node, text):
    try:
        ours = js.compact(js.loads(text))
    except js.JsonSlip:
        ours = None
    assert ours == node("(s) => { try { return JSON.stringify(JSON.parse(s)) } catch { return null } }", text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n  'a': 1}", "line 2, column 3: JSON texts and keys take straight double quotes"),
        ('{"a": 1,\n}', "remove the comma"),
        ("// note\n{}", "line 1, column 1: JSON has no comments"),
        ('{"a": True}', "line 1, column 7: JSON spells them true"),
        ('{"NaN":\n NaN}', "line 2, column 2: NaN is not a JSON number"),
        ('{"a": 1', "ends before"),
        ("```json\n{}", "remove the Markdown fence"),
        (" ", "there is nothing in it"),
        ("[" * 100_000, "line 1, column 65: nested more than 64 levels deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_gets_its_place_and_its_fix(text, message):
    with pytest.raises(js.JsonSlip, match=message):
        js.loads(text)


def test_brackets_inside_a_text_are_not_nesting():
    assert js.compact(js.loads("[" * 64 + '"[[[["' + "]" * 64)).count("[") == 68


@settings(max_examples=300)
@given(values)
@example([4.0, -0.0, 1e-6, 1e-7, 1e16, 1e21, 2**53 + 1, 10**30, float("inf"), float("nan")])
@example({"a": ':4.0,"1":', "2": [4.0, float("-inf"), float("nan"), {}, []], "\ud83d": "\\\ud83d"})
@example(4.0)
def test_values_that_python_made_are_written_as_javascript_writes_them(node, value):
    write = "(s) => [0, 2].map((indent) => JSON.stringify(eval(`(${s})`), null, indent))"
    source = json.dumps(value).replace('"__proto__":', '["__proto__"]:')
    assert [js.compact(value), js.dumps(value).decode().removesuffix("\n")] == node(write, source)
