import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.contracts.definitions.settings import CONFIG, parse_settings
from ledger.contracts.recorded import Settings
from ledger.contracts.shape import Source


def read(text):
    problems = []
    return parse_settings(
        Source("Config", CONFIG, text if isinstance(text, bytes) else text.encode()), problems
    ), problems


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        ("", 26),
        ("swarm:\nother: 1", 26),
        ("other: !custom {budget: 5}\nswarm: {budget: 12, media_credits: ask}", 12),
        ("swarm:\n  budget: 010", 10),
        ("swarm:\n  budget: 1e2", 100),
        ("base: &base {budget: 5}\nswarm:\n  <<: *base\n  budget: 6", 6),
        ("user_name: José\nswarm:\n  budget: 12".encode("cp1252"), 12),
        ("swarm:\r\n  budget: 12\r\n".encode("utf-16"), 12),
    ],
)
def test_only_the_swarm_block_is_read_and_as_yaml_1_2(text, budget):
    assert read(text) == (Settings(budget=budget), [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("swarm:\n  budget: 0", ": swarm.budget must be an integer from 1 to 1000. See line 2."),
        ("swarm:\n  wave: 2.5", ": swarm.wave must be an integer from 1 to 1000."),
        ("swarm:\n  wave: [1]", ": swarm.wave must be an integer from 1 to 1000."),
        ("swarm:\n  wave: '2'", "Write it without quotes."),
        ("swarm:\n  media_credits: no", ': swarm.media_credits must be "ask".'),
        ("swarm:\n  budgt: 5", ': swarm has an unknown key "budgt". See line 2. Did you mean "budget"?'),
        ("swarm:\n  budget: 5\n  budget: 500", "budget is given twice. See lines 2 and 3"),
        ("swarm: {budget: 5}\nswarm: {wave: 2}", "swarm is given twice"),
        ("swarm: 5", "must be a block"),
        ("swarm:\nbudget: 5", "indent the keys"),
        ("swarm:\n\xa0\xa0budget: 5", "plain spaces"),
        ("swarm:\n\tbudget: 5", "at line 2, column 1: use plain spaces"),
        ('swarm: "\\UFFFFFFFF"', "is not valid YAML"),
        ("swarm: " + "[" * 1000, "is not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_else_is_refused_with_its_place(text, message):
    (problem,) = read(text)[1]
    assert problem.startswith(CONFIG)
    assert message in problem


@given(st.lists(st.sampled_from([*"\n :-[]{}?'\"|1", "\n  ", "budget: ", "<<: ", "&a ", "*a", "!!set ", "= "])))
def test_any_yaml_gives_settings_within_the_limits(pieces):
    assert 1 <= read("swarm:" + "".join(pieces))[0].budget <= 1000
