import pytest

from ledger.contracts.definitions.brief import fill
from tests.contracts.inputs import changed, problems
from tests.support.project import FILES


def test_text_that_comes_in_is_never_expanded_again():
    assert fill("{{ a }} {{b}}", {"a": "{{b}}", "b": r"\1 $&"}) == r"{{b}} \1 $&"


def test_json_in_a_template_is_plain_text():
    assert fill('{"id": "{{a}}", "x": {"y": 1}} {{{a}}}', {"a": "U"}) == '{"id": "U", "x": {"y": 1}} {U}'


@pytest.mark.parametrize(
    ("template", "start", "end"),
    [
        ("\n{{unit.di}}", "Unknown placeholder {{unit.di}} in the brief template.", 'line 2. Did you mean "unit.id"?'),
        ("{{card.agee}}", "Brief placeholder {{card.agee}} is absent from unit U001.", 'Did you mean "age"?'),
        ("{{context.menu}}", "Unknown placeholder {{context.menu}}", "the definition's brief.context."),
        (" \n", "Brief template is blank: buyer.md.", "what each unit is to do."),
    ],
)
def test_a_template_that_cannot_be_filled_is_refused_with_the_place_and_the_fix(template, start, end):
    (problem,) = problems("panel", {"buyer.md": template})
    assert problem.startswith(start)
    assert problem.endswith(end)


def test_a_field_that_only_some_units_have_names_the_first_unit_without_it():
    jury = changed(FILES["jury.json"], "units.list.0.tone", "dry")
    (problem,) = problems("jury", {"jury.json": jury, "juror.md": "{{card.tone}}"})
    assert "absent from unit J002" in problem
