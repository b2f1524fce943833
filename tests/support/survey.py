"""A questionnaire with every type of question, a follow-up to it, and runs of both."""

import json

import ledger
from tests.support.project import FILES, PANEL

EXTRAS = ["oat milk", "pastry", "delivery"]
PLANS = ["daily", "weekly", "monthly"]
FIELDS = {
    "buys": {"type": "boolean", "ask": "Would you subscribe?"},
    "appeal": {"type": "scale", "min": 1, "max": 5, "labels": ["Not at all", "Very"], "ask": "How appealing is it?"},
    "extras": {"type": "choices", "values": EXTRAS, "shuffle": True},
    "plans": {"type": "ranking", "values": PLANS, "shuffle": True, "ask": "Put the plans in order."},
    "price": {"type": "number", "min": 0},
    "reason": {"type": "string"},
    "secret": {"type": "string"},
}
TALLY = {"rate": "buys", "groupBy": ["answer.buys"], "bands": {"age": [30, 50]}, "numbers": ["price"]}
WHY = FILES["panel.json"] | {
    "id": "why",
    "brief": {"template": "why.md"},
    "answer": {"required": ["sways"], "fields": {"sways": {"type": "boolean", "ask": "At {{earlier.price}}, then?"}}},
    "tally": {"rate": "sways", "groupBy": ["earlier.appeal"]},
}


def define(project, fields=FIELDS, tally=TALLY, required=(), name="panel.json"):
    project.write(name, FILES[name] | {"answer": {"required": list(required), "fields": fields}, "tally": tally})
    project.write("why.json", WHY)
    project.write("why.md", "You are {{unit.id}}, aged {{card.age}}. You said {{earlier.buys}}: {{earlier.reason}}\n")


def usual(at):
    said = {"buys": at % 3 == 0, "appeal": at % 5 + 1, "extras": EXTRAS[: at % 4], "price": at + 0.5}
    words = {"reason": f"My reason is number {at} of them all", "secret": f"Secret {at}"}
    return said | words | {"plans": PLANS[at % 2 :] + PLANS[: at % 2]}


def answered(project, run, say):
    """`say` takes a unit's position, and gives its answer or None. The run is then tallied."""
    for at, card in enumerate(cards(project, run)):
        if (said := say(at)) is not None:
            project.write_answer(run, card["id"], {"id": card["id"], **said})
    ledger.tally(run, directory=project.root)
    return run


def surveyed(project, say=usual, n=12, seed=7):
    return answered(project, project.ok(f"init {PANEL} --n {n} --seed {seed} --approved")["run"], say)


def cards(project, run):
    return json.loads((project.folder(run) / "cards.json").read_text("utf-8"))


def tally_of(project, run):
    return json.loads((project.folder(run) / "tally.json").read_text("utf-8"))
