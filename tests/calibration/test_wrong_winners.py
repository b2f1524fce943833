"""A winner that real people do not share is not confirmed."""

import csv
import random

import pytest

from tests.support import ratings
from tests.support.confirming import model_at, study_of, verdicts


@pytest.mark.skipif(not ratings.FOLDER.is_dir(), reason="../shared/human-ratings is absent")
def test_the_twins_winner_for_organ_donation_is_not_confirmed(project):
    """Each twin answered only its person's arm. For the other it borrows the answer of a twin who had that one."""
    with open(ratings.FOLDER / "defaults.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    rng, arms = random.Random(7), ("in", "out")
    twins = {arm: [row for row in rows if row["organ_arm"] == arm] for arm in arms}
    said = {
        row["id"]: [a for a in arms if (row if row["organ_arm"] == a else rng.choice(twins[a]))["organ_twin"] == "1"]
        for row in rows
    }
    run = study_of(project, arms, said)
    lines = (f"{row['id']},{row['organ_arm']},{row['organ_person']}\n" for row in rows)
    project.write("people.csv", "id,vary_arm,buys\n" + "".join(lines))
    found = project.ok(f"calibrate {run} --human people.csv")["study"]
    assert found["model"]["winner"] == {"arm": "out"} and found["model"]["variants"][1]["behind"]["estimate"] > 0.38
    assert (found["winner"], found["calibration"]["verdict"], found["calibration"]["people"]) == (None, "too-few", 600)
    assert found["calibration"]["summary"].endswith("rule out its lead of 42 points: it is at most 12 points.")
    lead = found["variants"][1]["behind"]
    assert lead["low"] < 0 < 0.044 < lead["high"] < 0.15 and found["calibration"]["more"] > 1000


def test_a_wrong_winner_is_confirmed_at_most_one_time_in_twenty_and_a_right_one_mostly(project):
    said = model_at(random.Random(7), {"a": 0.7, "b": 0.3}, 60)
    run = study_of(project, "ab", said)
    for seed, truth in enumerate(({"a": 0.45, "b": 0.5}, {"a": 0.5, "b": 0.5})):
        assert verdicts(project, run, said, truth, 40, 120, seed)["confirmed"] <= 6
    assert verdicts(project, run, said, {"a": 0.8, "b": 0.2}, 40, 20, 2)["confirmed"] >= 16
