"""Juries over pairs: a small one that is answered by rule, simulated verdicts, and the shared votes of the arena."""

import csv
import json
from statistics import fmean

from ledger.analysis.estimates import estimate
from ledger.analysis.pairs import Vote, by_system, is_clear_win, standings, wins
from ledger.methods.pairing import TO_THE_FIRST, PairVerdict
from tests.support.ratings import FOLDER

ARENA, JUDGES = FOLDER / "arena.csv", ("gpt-4", "claude-3-opus", "gpt-3.5")
QUESTIONS = '[questions.why]\ntype = "string"\n[questions.better]\ntype = "preference"\nask = "Which helps more?"\n'


def write_rows(project, rows, name="outputs.jsonl"):
    project.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def outputs(count):
    """The new text is the good one, but for every fourth item."""
    words = [("good", "poor") if at % 4 == 0 else ("poor", "good") for at in range(count)]
    return [
        {"id": f"q{at}", "topic": "ab"[at % 2], "old": f"A {x} reply to {at}.", "new": f"A long, {y} reply to {at}."}
        for at, (x, y) in enumerate(words)
    ]


def begun(project, options="--items outputs.jsonl --pair old,new", top="", name="replies.toml"):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1000\n")
    project.write(name, top + QUESTIONS)
    project.ok(f"briefs {(run := project.ok(f'init {name} {options}')['run'])}")
    return run


def briefs(project, run):
    return {path.stem: path.read_text("utf-8") for path in sorted((project.folder(run) / "briefs").iterdir())}


def fair(first, second):
    return "tie" if ("good" in first) == ("good" in second) else "first" if "good" in first else "second"


def judged(project, run, rule=fair):
    """The rule sees only the brief's two texts. It gives None for no answer."""
    for unit, brief in briefs(project, run).items():
        texts = (brief.partition(f"<{place}>\n")[2].partition(f"\n</{place}>")[0] for place in ("first", "second"))
        if said := rule(*texts):
            project.write_answer(run, unit, {"id": unit, "why": f"The reason of {unit}.", "better": said})
    return project.ok(f"tally {run}")["pairs"]


def simulated(chance, pairs, better=0.5, to_the_first=0.0):
    """`pairs` has each item's. The judge picks the first text at that rate, and otherwise the better one."""
    found = []
    for at, own in enumerate(pairs):
        for pair in own:
            truth = float(chance.random() < better)
            said = tuple(1.0 if chance.random() < to_the_first else one for one in (truth, 1 - truth))
            found.append(PairVerdict(str(at), "judge", pair, ("", ""), said))
    return found


def winner(verdicts, systems, votes=None):
    places = standings([wins(system, own, votes) for system, own in by_system(verdicts, systems).items()])
    return systems[places[0].index] if is_clear_win(places, ()) else None


def false_winner_after_votes(chance, count, items, voted, bias=0.8):
    """People find the systems equal. The judge agrees with them on half of the items, and else favours the earlier."""
    systems, verdicts, votes = [f"s{at}" for at in range(count)], [], []
    for at in range(items):
        pair, person = tuple(sorted(chance.sample(systems, 2))), chance.choice((0.0, 0.0, 0.5, 1.0, 1.0))
        said = person if chance.random() < 0.5 else float(chance.random() < bias)
        verdicts.append(PairVerdict(str(at), "judge", pair, ("", ""), (said, 1 - said)))
        votes += [Vote(str(at), "", pair, person)] * (at < voted)
    return winner(verdicts, systems, votes or None) is not None


def arena():
    """Its rows, and each system's win rate by people."""
    with open(ARENA, encoding="utf-8") as file:
        rows, shares = list(csv.DictReader(file)), {}
    for row in rows:
        shares.setdefault(row["first"], []).append(TO_THE_FIRST[row["person"]])
        shares.setdefault(row["second"], []).append(1 - TO_THE_FIRST[row["person"]])
    return rows, {system: fmean(own) for system, own in shares.items()}


def arena_held(rows, truth, judge, voted):
    """For each system, whether its interval holds the truth. People voted on the first rows, if on any.

    A judge's vote is known in one order only, so it stands for both, and the judge keeps all of its bias.
    """
    verdicts, votes = [], []
    for at, row in enumerate(rows):
        pair, said = (row["first"], row["second"]), TO_THE_FIRST[row[judge]]
        verdicts.append(PairVerdict(str(at), judge, pair, ("", ""), (said, 1 - said)))
        votes += [Vote(str(at), "", pair, TO_THE_FIRST[row["person"]])] * (at < voted)
    found = {name: estimate(wins(name, own, votes or None)) for name, own in by_system(verdicts, list(truth)).items()}
    return [one.low is not None and one.low <= truth[name] <= one.high for name, one in found.items()]
