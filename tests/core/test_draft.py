import pytest

from tests.contracts.inputs import drafted, problems
from tests.support.project import FILES


@pytest.mark.parametrize(
    ("kind", "options", "start"),
    [
        ("panel", {"definition": None}, "init needs --definition FILE."),
        ("panel", {"profile": None}, "A panel needs --profile FILE."),
        ("panel", {"n": None}, "A panel needs --n, the number of units to deal."),
        ("panel", {"units": "units.json"}, "A panel takes --profile, not --units."),
        ("panel", {"n": 0}, "--n must be an integer from 1 to 1000."),
        ("panel", {"n": "4"}, "--n must be an integer"),
        ("panel", {"seed": 2**31}, "--seed must be an integer from 0 to 2147483647."),
        ("panel", {"seed": "7"}, "--seed must be an integer"),
        ("panel", {"contexts": {}}, "The definition needs --context pitch=FILE."),
        ("panel", {"contexts": {"pich": "pitch.md"}}, 'Context "pich" is not declared by the definition. Did you'),
        ("jury", {"profile": "profile.json"}, "Only a panel takes --profile."),
        ("jury", {"n": 3}, "A jury has as many units as it lists; --n does not apply."),
        ("jury", {"seed": 0}, "A seed only applies to a dealt panel."),
        ("fanout", {"units": None}, "A fanout needs --units FILE."),
    ],
)
def test_an_option_that_does_not_fit_the_kind_is_named_once(kind, options, start):
    (problem,) = problems(kind, **options)
    assert problem.startswith(start)


def test_a_seed_is_drawn_only_for_a_panel_that_names_none():
    assert [drafted("panel", seed=None).seed, drafted("panel", seed=0).seed, drafted("jury").seed] == [99, 0, None]


def test_the_template_is_found_beside_the_definition():
    made = drafted("jury", {"a/jury.json": FILES["jury.json"], "a/juror.md": "Judge."}, definition="a/jury.json")
    assert (made.inputs.template.path, made.contents[made.inputs.template.sha256]) == ("a/juror.md", b"Judge.")
