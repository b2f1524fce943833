"""Quotations that must stand in their source, by every way in which an answer arrives."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import ledger
from ledger.text.passages import place_of, stands_in

PLAN = "It is unsafe to launch  in\r\nMay. We can't pay 2.5% more, "
PLAN += 'says the "chief" of the café.\n预算\n不够。<b>Ends</b>\n'
REAL = ["unsafe to launch in May.", "can’t pay 2.5%", "the “chief” of", "«chief»", "cafe\u0301", "预算不够", " It is "]
PLAN += "A -5% margin, .5 mg, -$3, non-stop, un\xadwise, anti-\nsocial.\n- 7 days\n"
REAL += ["-5% margin", ".5 mg", "non-stop", "unwise", "anti-social", "anti- social.", "7 days"]
PLAN += "Great product- it broke, pre- and post-war.\n"
REAL += ["it broke", "Great product", "and post-war", "product- it broke"]
INVENTED = [
    *("5% margin", "5 mg", "$3", "stop", "non", "wise", "social"),
    "safe to launch",
    "We can",
    "5% more",
    "it is unsafe",
    "It is ... in May",
    "It is … May",
    "inMay",
    "the chief",
]
QUESTIONS = {
    "sound": {"type": "boolean"},
    "proof": {"type": "quote", "of": "context.plan"},
    "more": {"type": "list", "of": "context.plan", "optional": True},
}


def jury(project, **keys):
    project.write("plan.md", PLAN)
    given = {"jurors": {"a": "Cost", "b": "Risk"}, "contexts": {"plan": "plan.md"}, "questions": QUESTIONS}
    return ledger.init(folder=given | keys, directory=project.root).run


def save(project, run, unit, **said):
    project.write("reply.txt", json.dumps({"id": unit, **said}))
    return project.swarm(f"save {run} {unit} --input reply.txt")


def page_of(project, run):
    project.ok(f"tally {run}")
    project.ok(f"report {run} --proof --out page.html")
    assert project.swarm("verify page.html --json").json["problem"] is None
    return (project.root / "page.html").read_text("utf-8")


def test_only_white_space_and_quotation_marks_may_differ():
    assert [one for one in REAL + INVENTED if stands_in(one, PLAN)] == REAL
    assert [PLAN[slice(*place_of(one, PLAN))] for one in REAL[:3]] == [
        "unsafe to launch  in\r\nMay.",
        "can't pay 2.5%",
        'the "chief" of',
    ]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_checker_for_node_agrees():
    checker = Path(ledger.__file__).parent / "methods/checks/swarm-validate.cjs"
    script = """const json = (q) => Buffer.from(JSON.stringify({ id: "a", q }));
    const [file, given] = process.argv.slice(1), { plan, said } = JSON.parse(given);
    const contract = { required: ["id"], fields: { q: { type: "quote", of: "context.plan", min: 1, max: 99 } } };
    const check = (q) => require(file).bytesProblems(contract, "a", json(q), { "context.plan": plan });
    console.log(JSON.stringify(said.map(check)));"""
    given = json.dumps({"plan": PLAN, "said": [*REAL, *INVENTED, "."]})
    found = json.loads(subprocess.run(["node", "-e", script, checker, given], capture_output=True, check=True).stdout)
    refused = ['field "q" does not stand in the text "plan": copy one passage word for word']
    assert found == [[]] * len(REAL) + [refused] * len(INVENTED) + [['field "q" quotes no words']]


def test_an_invented_quotation_is_refused_and_a_real_one_is_marked_on_the_page(project):
    run = jury(project)
    assert "does not stand in" in save(project, run, "a", sound=True, proof="safe to launch").err
    assert "quotes no words" in save(project, run, "a", sound=True, proof=".").err
    assert "item 2 does not stand" in save(project, run, "a", sound=True, proof="It is", more=["May", "June"]).err
    assert not save(project, run, "a", sound=False, proof="can’t pay", more=["<b>Ends</b>"]).code
    project.ok(f"briefs {run}")
    answer = next(project.root.rglob("briefs")).parent / "answers/b.json"
    answer.parent.mkdir(exist_ok=True)
    answer.write_text(json.dumps({"id": "b", "sound": True, "proof": "It is safe"}))
    assert "does not stand in" in project.swarm(f"check {run}").out
    page = page_of(project, run)
    assert "<mark>can't pay</mark> 2.5%" in page.replace("&#x27;", "'") and "<mark>&lt;b&gt;Ends" in page


def test_erasing_a_context_erases_its_shortest_quotation_and_the_run_replays(project):
    run = jury(project)
    save(project, run, "b", sound=True, proof="unsafe to", more=["June"])
    save(project, run, "a", sound=False, proof="unsafe to")
    project.ok(f"tally {run}")
    project.swarm(f"redact {run} --context plan --reason 'It was private'")
    assert b"unsafe to" not in project.ledger(run).read_bytes()
    assert save(project, run, "b", sound=True, proof="unsafe to").code
    project.ok(f"replay {run}")


def test_a_quotation_of_an_item_must_be_of_the_units_own(project):
    project.write("items.csv", "id,text\nx,Red apples fall\ny,Green pears rot\n")
    run = jury(project, items="items.csv", questions={"proof": {"type": "quote", "of": "item.text"}})
    assert save(project, run, "x-a", proof="pears rot").code
    assert not save(project, run, "y-a", proof="Green pears").code
    assert "<mark>Green pears</mark> rot" in page_of(project, run)
    project.swarm(f"redact {run} --item y --reason 'Its author asked'")
    assert b"Green pears" not in project.ledger(run).read_bytes()
    project.ok(f"replay {run}")


@pytest.mark.parametrize(
    ("of", "told"),
    [("context.paln", 'Did you mean "context.plan"'), ("item.text", "does not show"), ("plan", "context.NAME")],
)
def test_a_source_that_the_brief_does_not_show_is_refused(project, of, told):
    with pytest.raises(ledger.SwarmError, match=told):
        jury(project, questions={"proof": {"type": "quote", "of": of}})


@pytest.mark.filterwarnings("ignore")
def test_n_draws_a_seeded_sample_of_the_items(project):
    project.write("items.csv", "id,text\n" + "".join(f"i{at},Text {at}\n" for at in range(40)))

    def drawn(**keys):
        run = jury(project, items="items.csv", questions={"sound": {"type": "boolean"}}, **keys)
        assert "are those that items.csv gives" in project.swarm(f"replay {run}").out
        return {row["item"] for row in ledger.rows(run, directory=project.root)}

    assert len(five := drawn(n=5, seed=1)) == len(drawn(n=5)) == 5
    assert five == drawn(n=5, seed=1) != drawn(n=5, seed=2) and five < drawn(n=9, seed=1)
    with pytest.raises(ledger.SwarmError, match="--n is 41"):
        drawn(n=41)
