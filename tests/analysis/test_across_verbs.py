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
