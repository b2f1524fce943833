"""An option that names something to erase or to check never drops one of two values."""

import pytest


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("redact latest --unit B001 --unit B002 --reason asked", "--unit"),
        ("redact latest --unit=B001 --juror B002 --reason asked", "--unit"),
        ("redact latest --context a --context b --reason asked", "--context"),
        ("redact latest --rater a --rater b --reason asked", "--rater"),
        ("redact latest --item a --item b --reason asked", "--item"),
        ("retry latest --gate lint --gate test", "--gate"),
        ("retry latest --feedback one --feedback two", "--feedback"),
        ("log latest --unit B001 --unit B002", "--unit"),
        ("verify latest --head aa --head bb", "--head"),
    ],
)
def test_two_values_are_refused(project, line, option):
    project.panel()
    done = project.swarm(line)
    assert done.code == 1 and f"{option} is given more than once" in done.err


def test_two_precisions_of_one_field_are_refused(project):
    assert "given twice" in project.swarm("calibrate latest --precision 3% --precision 5%").err


@pytest.mark.filterwarnings("error")
def test_the_same_value_a_setting_and_a_value_that_looks_like_an_option_pass(project):
    project.panel(options="--seed 7 --seed 8")
    assert project.ok("redact latest --unit U001 --unit U001 --reason --unit --dry-run")["unit"] == "U001"
