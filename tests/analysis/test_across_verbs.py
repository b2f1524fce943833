"""The same answers give the same estimate, interval, p and verdict in a tally, a study, `compare` and `calibrate`."""

import json

import pytest

import ledger
from tests.support.project import FILES

# Of 13 cards, as many as the brief says move up from A to B. `skips` of them skip the question in A.
SCRIPT = """
number=$((1${SWARM_UNIT#c} - 100))
said='"x": %(low)s,'
[ $number -gt 10 ] && said='"x": %(high)s,'
case "$(cat)" in
  *"version B"*) [ $number -le %(moved)d ] && said='"x": %(high)s,' ;;
  *) [ $number -le %(skips)d ] && said= ;;
esac
echo "{$said \\"id\\": \\"$SWARM_UNIT\\"}"
"""
QUESTIONS = {
    "rate": ({"type": "boolean"}, {"rate": "x"}, "false", "true"),
    "scale": ({"type": "scale", "min": 1, "max": 5}, {}, 3, 4),
}


def picked(found, *names):
    return [getattr(found, name) for name in names]


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize(
    ("moved", "skips", "weight", "p"), [(5, 0, None, 0.0625), (9, 0, "w", 2 / 2**8), (9, 4, None, 0.0625)]
)
def test_every_verb_gives_the_same_figures(project, kind, moved, skips, weight, p):
    field, tally, low, high = QUESTIONS[kind]
    contract = {"required": [], "fields": {"x": field}}
    project.write(
        "panel.json", FILES["panel.json"] | {"brief": {"template": "b.md"}, "answer": contract, "tally": tally}
    )
    project.write("b.md", "You are {{unit.id}}, a {{card.job}}. This is version {{vary.version}}.")
    project.write("people.csv", "id,job,w\n" + "".join(f"c{at:02},cook,{1 + at % 3}\n" for at in range(1, 14)))
    script = project.write("say.sh", SCRIPT % {"low": low, "high": high, "moved": moved, "skips": skips})
    line = "run --definition panel.json --people people.csv --vary version=A,B --approved --agent command --command"
    run = project.ok([*line.split(), f"sh {json.dumps(str(script))}", *(["--weight", weight] if weight else [])])["run"]

    study = ledger.show(run, directory=project.root).study
    second, first = study.variants
    [test] = ledger.compare(*first.runs, *second.runs, directory=project.root).comparison.tests
    assert picked(test, "change", "low", "high", "p", "corrected_p", "clear") == picked(
        first.behind, "estimate", "low", "high", "p", "p_holm", "clear"
    )
    assert study.effects["version"].levels[1].behind == first.behind
    assert test.p == p and test.clear == (p < 0.05) == (test.low > 0) == (study.winner is not None)

    own = picked(first, "estimate", "low", "high")
    doubts = ledger.show(*first.runs, directory=project.root).uncertainty
    alone = (
        picked(doubts.rate.all, "rate", "low", "high")
        if tally
        else picked(doubts.means["x"].all, "mean", "low", "high")
    )
    project.write("said.csv", f"id,x\nc05,{low}\nc06,{high}\n")
    model = project.ok(f"calibrate {first.runs[0]} --human said.csv")["fields"]["x"]["model"]
    assert own == alone == [model["estimate"], model["low"], model["high"]]


def asked(project, said, *options, base="answered"):
    """A study of 40 cards, and its two cells. `said` gives a card's answer from its number and the version."""
    fields = {"x": {"type": "boolean"}, "y": {"type": "scale", "min": 1, "max": 5}}
    own = {"answer": {"required": [], "fields": fields}, "tally": {"rate": "x", "base": base}}
    project.write("panel.json", FILES["panel.json"] | {"brief": {"template": "b.md"}} | own)
    project.write("b.md", "You are {{unit.id}}, a {{card.job}}. This is version {{vary.version}}.")
    project.write("people.csv", "id,job,w\n" + "".join(f"c{at:02},cook,{1 + at % 3}\n" for at in range(40)))
    replies = (
        f"*c{at:02}*'version {side}'*) echo '{json.dumps(said(at, side) | {'id': f'c{at:02}'})}' ;;"
        for at in range(40)
        for side in "AB"
    )
    script = project.write("say.sh", "\n".join(['case "$(cat)" in', *replies, "esac"]))
    line = "run --definition panel.json --people people.csv --vary version=A,B --approved --agent command --command"
    run = project.ok([*line.split(), f"sh {json.dumps(str(script))}", *options])["run"]
    return run, sorted(cell for one in ledger.show(run, directory=project.root).study.variants for cell in one.runs)


def half_skip_b(at, side):
    """Half say yes to each version, but the 20 that answer both all say yes to A."""
    return {"x": at < 20} if side == "A" else {"x": at < 10} if at < 20 else {}


def test_a_lead_that_only_the_pairs_show_is_clear_in_no_verb(project):
    run, cells = asked(project, half_skip_b)
    shown, found = ledger.show(run, directory=project.root), ledger.compare(*cells, directory=project.root).comparison
    gap, [test, _] = shown.study.variants[1].behind, found.tests
    assert shown.outcome[0].startswith("No clear winner.")
    assert not test.clear and test.also == gap.also == ("unpaired",)
    assert (test.p, test.low, test.high) == (gap.p, -gap.high, -gap.low)
    assert "100% against 50% of the 20 that answered both. Their own figures do not bear" in shown.outcome[3]
    assert "on the 20 units that answered it in both. By itself A has 50% of 40, and B 50% of 20." in found.sentence

    with_skips = ledger.compare(*cells, base="all", directory=project.root).comparison.sentence
    assert "combined p" in with_skips and "also allow for the comparison that leaves skips out" in with_skips


def test_a_weighted_comparison_says_what_each_figure_is_of_and_verify_repeats_it(project):
    def said(at, side):
        return {"y": 4 if side == "A" else 3} | ({"x": at < (15 if side == "A" else 13)} if at < 30 else {})

    _, cells = asked(project, said, "--weight", "w")
    told = ledger.compare(*cells, directory=project.root).comparison.sentence
    assert told.startswith('No clear difference in "x", but B is lower in "y": "x" is 50% in A (15 of 30, unweighted)')
    assert "weighted McNemar p" in told and "30 units that answered it in both (effective sample size 25.7)" in told

    project.ok(f"report {cells[0]} {cells[1]} --out both.html")
    verified = ledger.verify(project.root / "both.html", directory=project.root)
    assert verified.comparison == told and "50% of 30 answers, weighted" in verified.claims[0].result[0]


def test_compare_says_which_base_it_takes_where_the_runs_differ(project):
    a, b = (asked(project, half_skip_b, base=base)[1][1] for base in ("all", "answered"))
    told, chosen = (ledger.compare(a, b, base=base, directory=project.root).comparison for base in (None, "all"))
    assert [any("tally.base" in line for line in one.cautions) for one in (told, chosen)] == [True, False]
