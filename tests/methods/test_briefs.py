from ledger.core.swarm.outputs import brief_renderer
from ledger.layout import answer_path
from tests.contracts.inputs import changed
from tests.core.given import RUN, given
from tests.support.project import FILES


def test_a_brief_is_filled_in_one_pass_with_values_as_javascript_shows_them():
    unit = {"lens": "{{run.id}}", "a": 4.0, "b": 1e21, "c": True, "d": "\ud83d"}
    files = {
        "jury.json": changed(changed(FILES["jury.json"], "units.list", [unit]), "brief.context", ["my-plan"]),
        "juror.md": "{{ card.lens }} {{card.a}} {{card.b}} {{card.c}} {{card.d}} {{context.my-plan}}\r\n"
        "{{unit.id}} {{run.id}} {{answer.path}} {{disclosure}}",
        "plan.md": "{{unit.id}}".encode("utf-16"),
    }
    contexts = {"my-plan": "plan.md"}
    render = brief_renderer(given("jury", files, contexts=contexts))
    assert render("J001", "/a.json").decode().split("\n") == [
        "{{run.id}} 4 1e+21 true \ufffd {{unit.id}}",
        f"J001 {RUN} /a.json These units are simulated.",
    ]


def test_the_answers_path_has_the_separators_of_the_projects_system():
    assert answer_path("/", "r", "U1") == "/.bmad-plus/swarm/runs/r/answers/U1.json"
    assert answer_path("C:\\shop", "r", "U1") == r"C:\shop\.bmad-plus\swarm\runs\r\answers\U1.json"
