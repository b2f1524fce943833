import msgspec
import pytest

from tests.contracts.inputs import GONE, changed, drafted, problems, problems_with
from tests.support.project import FILES

FIELD = "answer.fields.extra"


def test_a_definition_is_normalised_with_its_defaults():
    fields = {"why": {"type": "string"}, "tags": {"type": "list"}, "age": {"type": "integer", "max": 4.0}}
    plain = changed(FILES["jury.json"], "tally", GONE) | {"answer": {"fields": fields, "required": ["why", "id"]}}
    normal = msgspec.json.decode(msgspec.json.encode(drafted("jury", {"jury.json": plain}).definition))
    assert normal["answer"] == {
        "required": ["id", "why"],
        "fields": {
            "why": {"type": "string", "min": 0, "max": 4000},
            "tags": {"type": "list", "maxItems": 50},
            "age": {"type": "integer", "max": 4},
        },
    }
    assert normal["tally"] == {"rate": None, "groupBy": [], "counts": [], "quotes": {}, "numbers": []}
    assert (normal["pack"], normal["brief"]["context"]) == (None, [])
    assert drafted("jury", {"jury.json": normal}).definition == drafted("jury", {"jury.json": plain}).definition


@pytest.mark.parametrize(
    ("kind", "path", "value", "message"),
    [
        ("panel", "schemaVersion", True, "schemaVersion must be 1. In panel.json, it is true."),
        ("panel", "id", "coffee\n", "id must be up to 64 lower-case"),
        ("fanout", "id", "a" * 51, "at most 50 characters for a fanout"),
        ("panel", "kind", "pannel", 'Did you mean "panel"?'),
        ("panel", "title", "😀" * 101, "(202 characters)"),
        ("panel", "title", "\ufeff ", "not blank"),
        ("panel", "units.source", "list", 'must be "profile" for a panel'),
        ("panel", "units.idPrefix", GONE, "units.idPrefix must be 1 to 4 letters"),
        ("jury", "units.idPrefix", GONE, "units.idPrefix must be 1 to 4 letters"),
        ("fanout", "units.idPrefix", "F", "does not apply to a fanout"),
        ("panel", "units.list", [], "belongs to a jury"),
        ("jury", "units.list.1.id", "j001", '"j001" comes twice'),
        ("jury", "units.list.1.lens", GONE, "units.list[1].lens must be a text"),
        ("panel", "brief.template", "../buyer.md", 'no empty, "." or ".." part'),
        ("panel", "brief.template", "\ud83d.md", "brief.template may hold no control character"),
        ("panel", "brief.context", ["pitch", "pitch"], "distinct names"),
        ("panel", "answer.fields.id", {"type": "string"}, "is implicit"),
        ("panel", "answer.required.0", "buy", 'Did you mean "buys"?'),
        ("panel", FIELD, {"type": "bool"}, 'Did you mean "boolean"?'),
        ("panel", FIELD, {"type": "boolean", "max": 1}, 'unknown key "max"'),
        ("panel", FIELD, {"type": "integer", "min": 2, "max": 1}, "min may not be above max, 1"),
        ("panel", FIELD, {"type": "integer", "min": 0.5}, "min must be an integer"),
        ("panel", FIELD, {"type": "string", "max": 20001}, "from 0 to 20000"),
        ("panel", FIELD, {"type": "enum", "values": ["a", "a"]}, "distinct texts"),
        ("panel", "tally.rate", "price", "an answer field of type boolean"),
        ("panel", "tally.quotes.reason", 11, "from 1 to 10"),
        ("panel", "tally.groupBy", ["segmnt"], 'Tally groupBy field "segmnt" is absent from unit U001.'),
    ],
)
def test_a_broken_rule_is_named_once(kind, path, value, message):
    (problem,) = problems_with(f"{kind}.json", path, value)
    assert message in problem


@pytest.mark.parametrize(
    ("path", "value"),
    [("title", "😀" * 100), ("$schema", "x.json"), ("schemaVersion", 1.0), ("brief.template", ".\\buyer.md")],
)
def test_what_is_within_the_rules_passes(path, value):
    assert problems_with("panel.json", path, value) == []


def test_a_jury_numbers_only_the_units_that_have_no_id():
    jury = changed(FILES["jury.json"], "units.list.1.id", "Counsel")
    assert [card["id"] for card in drafted("jury", {"jury.json": jury}).cards] == ["J001", "Counsel", "J003"]


def test_separate_slips_in_separate_files_are_all_reported():
    files = {"panel.json": FILES["panel.json"] | {"title": ""}, "buyer.md": "{{card.segmnt}}", "pitch.md": b"\xe9"}
    assert [problem.split()[1] for problem in problems("panel", files)] == ["title", "pitch", "placeholder"]
