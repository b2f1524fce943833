"""The shared ratings of the same items by people and by six models, and how often our intervals hold their mean."""

import csv
import random
from statistics import fmean

from ledger.analysis.correction import Measure, correct
from tests.support.project import SHARED

FOLDER = SHARED / "human-ratings"
SETS = ("stars", "prompts", "relations")
SHARE = Measure(0, 1, 1, is_share=True)


def load(name):
    """People's ratings by item and rater; and the models' by model and item."""
    read, people = str if name == "relations" else int, {}
    with open(FOLDER / f"{name}-people.csv", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            people.setdefault(row["id"], {})[row["rater"]] = read(row["rating"])
    with open(FOLDER / f"{name}-models.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return people, {model: {row["id"]: read(row[model]) for row in rows} for model in list(rows[0])[1:]}


def questions(name):
    """What is averaged: the rating, or each category's share. For each, the people's values and every model's."""
    people, models = load(name)
    options = sorted({said for given in people.values() for said in given.values()})
    for score in [option.__eq__ for option in options] if name == "relations" else [float]:
        theirs = [fmean(map(score, given.values())) for given in people.values()]
        yield theirs, [[float(score(said[id])) for id in people] for said in models.values()]


def draws(name, theirs, model, size, times, seed):
    """The corrections of runs that draw their items from the set, with replacement.

    Without, a sample that is much of the set would hold the set's mean all too easily.
    """
    chance = random.Random(seed)
    for _ in range(times):
        order = chance.choices(range(len(theirs)), k=len(theirs))
        its, measure = [model[at] for at in order], SHARE if name == "relations" else Measure(1, 5, 1)
        yield correct([theirs[at] for at in order[:size]], its[:size], its[size:], measure)


def holds(found, truth):
    return found.low is not None and found.low <= truth <= found.high


def twins():
    """By outcome, the answers of the people who were asked and whose twins answered, and those of the twins."""
    tables = []
    for whose in ("people", "models"):
        with open(FOLDER / f"twins-{whose}.csv", encoding="utf-8") as file:
            tables.append(list(csv.DictReader(file)))
    for name in list(tables[0][0])[1:]:
        pairs = [(float(a[name]), float(b[name])) for a, b in zip(*tables, strict=True) if a[name] and b[name]]
        yield name, *map(list, zip(*pairs, strict=True))


def twin_draws(theirs, model, times, seed, size=60):
    """The corrections of a run of all the twins, where the question is an open number and a few people answer too."""
    chance = random.Random(seed)
    for _ in range(times):
        rated = chance.sample(range(len(theirs)), size)
        rest = [model[at] for at in sorted(set(range(len(theirs))).difference(rated))]
        yield correct([theirs[at] for at in rated], [model[at] for at in rated], rest, Measure())
