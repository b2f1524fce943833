import pytest

from ledger import events as ev
from ledger.projections.study import blocks, findings
from tests.support.project import FILES
from tests.support.study import Buyers
from tests.support.variants import table


def curve_of(*values):
    """Half of the cards buy at the first value, and a tenth fewer at each next one."""
    factor = ev.Factor("price", values, ())
    cards = ([float(card < 50 - 10 * at) for card in range(100)] for at in range(len(values)))
    xs = findings.amounts(factor)
    return xs and findings.curve(factor, xs, [table(own, share=True) for own in cards])


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (("4", "6", "8"), "by 1 gives -5 points (-"),
        (("¥30000", "¥60000", "¥90000"), "by 10000 gives -3 points (-"),
        (("0.1", "0.2", "0.3"), "by 0.1 gives -10 points (-"),
        (("4,99 €", "5,99 €"), "by 1 gives -10 points (-"),
        (("4 euros", "5 euros"), "by 1 gives -10 points (-"),
        (("$10/month", "$20/month"), "by 10 gives -10 points (-"),
    ],
)
def test_a_slope_is_told_for_a_step_of_the_size_that_was_tried(values, said):
    assert said in blocks.curve_sentence("price", curve_of(*values), share=True)


@pytest.mark.parametrize("values", [("v1", "v2"), ("$4/month", "$40/year"), ("1.2.3", "1.3.3"), ("4,500", "5,500")])
def test_values_that_are_not_amounts_of_one_thing_have_no_curve(values):
    assert curve_of(*values) is None


def test_models_whose_means_are_level_but_for_rounding_have_the_same_leader():
    answers = {("a", "x"): [0.1, 0.2], ("a", "y"): [0.3, 0], ("b", "x"): [1, 1], ("b", "y"): [1, 1]}
    scored = [findings.VariantTable({"model": m, "pitch": p}, table(cards)) for (m, p), cards in answers.items()]
    assert findings.agreement(scored).same_leader


def test_a_wording_heads_the_results_of_a_study_and_of_its_cells_without_its_braces(project):
    panel = FILES["panel.json"]
    fields = panel["answer"]["fields"] | {"buys": {"type": "boolean", "ask": "Yours for {{ vary.price }}?"}}
    project.write("panel.json", panel | {"answer": panel["answer"] | {"fields": fields}})
    run, cells = Buyers(project).study(n=1)
    for id in (run, cells[0]):
        assert "Yours for [price]? (buys)" in project.swarm(f"show {id}").out
        project.ok(f"report {id} --out {id}.html")
        page = (project.root / f"{id}.html").read_text("utf-8")
        assert "Yours for [price]?" in page and "Yours for {{" not in page
    assert "## Yours for [price]? (buys)" in project.tree(cells[0])["tally.md"].decode().replace("\\", "")
