import re

import pytest

from tests.results.samples import NO, YES, redefine, tallied
from tests.support.project import ANSWER, FILES, MEASURES

CHEAPER = "A café crème every day for 15 € a month.\n"


def compared(project, a, b, **options):
    return project.ok(["compare", tallied(project, a), tallied(project, b, **options)])["comparison"]


def test_58_against_50_percent_of_24_is_no_clear_difference(project):
    a, b = tallied(project, "y" * 12 + "n" * 12), tallied(project, "n" + "y" * 14 + "n" * 9, pitch=CHEAPER)
    text = project.swarm(f"compare {a} {b}").out
    assert text.startswith("Disclosure: These units are simulated.\n")
    assert (
        'No clear difference: "buys" is 50% in A (12 of 24) and 58% in B (14 of 24), a change of +8 points '
        "(95% interval -9 to +25; exact McNemar p = 0.625)."
    ) in text
    assert text.index("No clear") < text.index("-A café crème every day for 20 €") < text.index(f"+{CHEAPER}")
    assert "3 to yes, 1 to no" in text and "not real people" in text and "no claim of significance" in text


def test_only_units_that_answered_in_both_are_paired_and_those_who_changed_are_quoted_twice(project):
    found = compared(project, "yynn-y", "ynyny-", pitch=CHEAPER)
    assert found["paired"] and found["change"]["pairs"] == {"both": 1, "lost": 1, "gained": 1, "neither": 1}
    assert [(m["unit"], m["b"], m["quotes"]["reason"]) for m in found["changedMinds"]] == [
        ("U002", False, [YES[1], NO[1]]),
        ("U003", True, [NO[2], YES[2]]),
    ]
    assert found["counts"]["worry"]["all"] == {
        "a": {"cost": 2, "time": 0, "none": 2},
        "b": {"cost": 1, "time": 1, "none": 2},
    }
    assert sum(group["a"]["of"] for group in found["rate"]["groups"]["segment"].values()) == 4
    assert (found["change"]["lowest"], found["change"]["highest"]) == (-0.1667, 0.1667)


def test_a_clear_change_names_its_direction_and_swapping_the_runs_mirrors_it(project):
    a, b = tallied(project, "y" * 4 + "n" * 16), tallied(project, "y" * 14 + "n" * 6)
    up, down = (project.ok(f"compare {x} {y}")["comparison"] for x, y in ((a, b), (b, a)))
    assert up["sentence"].startswith("B is higher") and down["sentence"].startswith("B is lower")
    assert (up["change"]["low"], up["change"]["high"]) == (-down["change"]["high"], -down["change"]["low"])
    assert up["numbers"]["price"]["all"]["meanChange"] == 6.5


def test_an_interval_takes_in_zero_where_the_exact_test_does_not_rule_it_out(project):
    found = compared(project, "y" * 5 + "n" * 15, "y" * 10 + "n" * 10)
    assert -0.02 < found["change"]["low"] < 0 and found["change"]["p"] == 0.0625
    assert found["sentence"].startswith("No clear difference")


def test_missing_answers_that_could_undo_a_clear_result_are_said_to(project):
    found = compared(project, "n" * 8 + "-" * 10, "y" * 8 + "-" * 10)
    assert found["change"]["clear"] and any("could undo the result" in c for c in found["cautions"])


def test_other_cards_are_compared_unpaired_and_said_to_be(project):
    found = compared(project, "yynn", "yyynnn", seed=8)
    assert not found["paired"] and found["basis"].startswith("Unpaired") and found["changedMinds"] == []
    assert (found["change"]["method"], found["change"]["p"]) == ("newcombe-unpaired", None)
    assert [(d["what"], d["a"], d["b"]) for d in found["differences"]] == [("seed", "7", "8"), ("n", "4", "6")]


def test_the_same_seed_with_another_profile_is_unpaired_and_two_causes_are_warned_about(project):
    a = tallied(project, "yynn")
    project.write("profile.json", FILES["profile.json"] | {"ranges": {"age": [18, 30]}})
    project.write("buyer.md", FILES["buyer.md"] + "Be frank.\n")
    done = project.swarm(["compare", a, tallied(project, "yynn")])
    assert "Unpaired" in done.out and "+Be frank." in done.out and '"age": [18, 30]' in done.out
    assert "More than one thing differs (template, profile)" in done.err


def test_a_number_that_a_unit_gave_only_once_moves_neither_mean(project):
    a, b = project.panel(2), project.panel(2)
    for run, unit, fields in ((a, "U001", {"price": 4}), (a, "U002", {"price": 90}), (b, "U001", {"price": 5})):
        project.write_answer(run, unit, **fields)
    project.write_answer(b, "U002")
    project.ok(f"tally {a}"), project.ok(f"tally {b}")
    assert project.ok(f"compare {a} {b}")["comparison"]["numbers"]["price"]["all"]["meanChange"] == 1


def test_runs_with_no_rate_still_show_their_counts(project):
    redefine(project, tally={"counts": ["worry"]})
    a, b = tallied(project, "yn"), tallied(project, "yy")
    text = project.swarm(f"compare {a} {b}").out
    assert "No rate to compare" in text and "1 -> 2" in text and "Nothing on record" in text
    project.ok(f"report {a} {b}")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"fields": ANSWER["fields"] | {"mood": {"type": "string"}}}, 'field "mood" is only in {b}'),
        ({"fields": ANSWER["fields"] | {"price": {"type": "integer"}}}, 'type "number" in {a} and "integer" in {b}'),
        ({"fields": ANSWER["fields"] | {"price": {"type": "number"}}}, "min 0 in {a} and none in {b}"),
        ({"required": ["buys"]}, 'field "reason" is required only in {a}'),
    ],
)
def test_unlike_contracts_are_refused_with_the_reason(project, answer, reason):
    a = tallied(project, "yn")
    redefine(project, answer=ANSWER | answer)
    b = tallied(project, "yn")
    for verb in ("compare", "report"):
        done = project.swarm([verb, a, b])
        assert done.code == 1 and "unlike answer contracts" in done.err and reason.format(a=a, b=b) in done.err


def test_the_order_of_an_enums_values_and_what_is_grouped_by_do_not_make_a_contract_unlike(project):
    a = tallied(project, "yn")
    worry = {"type": "enum", "values": ["none", "time", "cost"]}
    redefine(project, answer=ANSWER | {"fields": ANSWER["fields"] | {"worry": worry}}, tally=MEASURES)
    found = project.ok(["compare", a, tallied(project, "yn")])["comparison"]
    assert found["counts"]["worry"]["all"]["a"] == found["counts"]["worry"]["all"]["b"]


@pytest.mark.parametrize(
    ("a", "b", "reason"), [("yn", "--", "no counted answer"), ("y-", "-n", "no unit has a counted answer in both")]
)
def test_runs_with_nothing_to_compare_are_refused(project, a, b, reason):
    done = project.swarm(["compare", tallied(project, a), tallied(project, b)])
    assert done.code == 1 and reason in done.err


def test_a_run_is_not_compared_with_itself(project):
    assert "Both names stand for" in project.swarm(["compare", tallied(project, "yn"), "latest"]).err


def test_a_change_at_the_end_of_a_long_line_is_shown(project):
    a, b = (tallied(project, "y", pitch="It is good. " * 300 + f"It costs {price}.") for price in (7, 4))
    text = project.swarm(f"compare {a} {b}").out
    assert "good. It costs 7.\n    +..." in text and "good. It costs 4.\n" in text


def test_counts_of_unlike_sizes_say_what_they_are_out_of(project):
    text = project.swarm(["compare", tallied(project, "yy"), tallied(project, "yyyyy")]).out
    assert re.search(r"none +out of\n +all +0 -> 0 +0 -> 0 +2 -> 5 +2 -> 5\n", text)


def test_other_jurors_are_a_second_cause(project):
    a, jury = project.jury(), FILES["jury.json"]
    project.write("jury.json", jury | {"units": jury["units"] | {"list": [{"lens": "kindness"}]}})
    project.write("juror.md", FILES["juror.md"] + "Be frank.\n")
    for run in (a, b := project.jury()):
        project.write_answer(run, "J001"), project.ok(f"tally {run}")
    assert "More than one thing differs (template, jurors)" in project.swarm(f"compare {a} {b}").err
