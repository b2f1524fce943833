"""Studies whose model gives known answers, and seeded people who are dealt to their variants."""

import random
from collections import Counter
from statistics import fmean

import msgspec
from msgspec.structs import replace

from ledger import events as ev
from ledger.core.swarm.calibration import deal_people, drawn
from ledger.methods.human import Rating
from ledger.projections.study.confirmed import confirmed
from ledger.storage.ledger.open_run import open_run
from tests.support.project import FILES

_ASKED = {
    "brief": {"template": "arms.md"},
    "answer": {"required": ["buys"], "fields": {"buys": {"type": "boolean"}}},
    "tally": {"rate": "buys"},
}
_ECHO = r"""read unit arm yes
case " $yes " in *" $arm "*) buys=true ;; *) buys=false ;; esac
echo "{\"id\": \"$unit\", \"buys\": $buys}"
"""


def study_of(project, arms, said):
    """`said` has, for each card's id, the arms to which the model says yes."""
    project.write("echo.sh", _ECHO)
    project.write("arms.json", FILES["panel.json"] | _ASKED)
    project.write("arms.md", "{{unit.id}} {{vary.arm}} {{card.yes}}\nGive buys.\n")
    project.write("cards.csv", "id,yes\n" + "".join(f"{id},to {' '.join(yes)}\n" for id, yes in said.items()))
    given = f"--definition arms.json --people cards.csv --vary arm={','.join(arms)} --approved"
    return project.ok(f"run {given} --agent command --command 'sh {project.root / 'echo.sh'}'")["run"]


def model_at(rng, rates, cards):
    """By card, the arms to which it says yes. A card that says yes to one is likelier to say yes to another."""
    bents = {f"c{at}": rng.random() for at in range(cards)}
    return {
        id: [arm for arm, rate in rates.items() if (bent if rng.random() < 0.7 else rng.random()) < rate]
        for id, bent in bents.items()
    }


def verdicts(project, run, said, rates, people, times, seed, follows=0.4):
    """Of so many samples of people with those true rates. A yes is likelier by `follows` where it is the model's."""
    rng, arms, found = random.Random(seed), list(rates), Counter()
    its = {arm: fmean(arm in yes for yes in said.values()) for arm in arms}
    with open_run(project.root, run) as opened:
        for at in range(times):
            study, rows = replace(opened.run, id=f"{seed} {at}"), {}
            for id, place in deal_people(study, drawn(study)[:people]).variants.items():
                arm = arms[place]
                buys = rng.random() < rates[arm] + follows * ((arm in said[id]) - its[arm])
                rows[id] = msgspec.json.encode(Rating(id, "", {"buys": buys}, {"arm": arm}))
            event = ev.Calibrated(path="", file="", encoding=None, method=2, ratings=(*rows,), epsilon=0, precision={})
            study.calibrations, study.blob = [replace(study.tallied, event=event)], rows.__getitem__
            found[confirmed(study).calibration.verdict] += 1
    return found
