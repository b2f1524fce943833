"""Stands in for `claude`, `codex` or a `command` where the docs' commands are run: `python stand_in.py NAME`.

Its replies are made by rule. For the starter panel and jury it picks from model-written samples, so that the output
shown in the guides can be made again. tests/agents holds the adapters to the real programs.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

REACTIONS = {
    "none": "One list and no deciding at six o'clock: I would try a month.",
    "price": "Nice, but not at that price for a list.",
    "no need": "I have planned my own dinners for forty years.",
}
FINDINGS = {
    "premise": ("major", "Nothing shows that the database is what makes sign-in slow."),
    "delivery": ("major", "The rewrite rests on one engineer who is also on call."),
    "failure": ("blocker", "The old database is deleted before the new one meets a weekday peak."),
    "users": ("major", "Nobody tells customers that sign-in stops on Friday evening."),
    "security": ("blocker", "Real accounts are copied to the developers' test server."),
    "simplicity": ("minor", "An index on the old database might reach the goal."),
}


def buyer(prompt):
    """Retired buyers have no need. The others pay up to a fortieth of their spare money, and more to save time."""
    price = int(re.search(r"costs (\d+) euros", prompt)[1])
    spare = int(re.search(r"(?:about|Spare per month:) (\d+)", prompt)[1])
    if re.search("(situation|Segment): retired", prompt):
        objection, would_pay = "no need", 0
    else:
        would_pay = min(spare // 40, 10) + 3 * ("Never decide what to cook" in prompt)
        objection = "none" if would_pay >= price else "price"
    return {
        "reaction": REACTIONS[objection],
        "objection": objection,
        "buys": objection == "none",
        "would_pay": would_pay,
    }


def respondent(prompt):
    """Its answers to the guide's questionnaire follow from those of a buyer."""
    bought, is_parent = buyer(prompt), bool(re.search("(situation|Segment): parent", prompt))
    appeal = 1 if bought["objection"] == "no need" else min(5, 2 + bought["would_pay"] // 4 + is_parent)
    order = ["time", "waste", "variety"] if is_parent else ["variety", "time", "waste"]
    uses = ["recipes", "shopping list", "leftovers"][: appeal - 1]
    return {"reaction": bought["reaction"], "appeal": appeal, "uses": uses, "matters": order, "buys": bought["buys"]}


def juror(unit):
    severity, finding = FINDINGS[unit]
    return {"finding": finding, "severity": severity, "ready": severity == "minor"}


def editor(prompt, unit):
    """It likes a short tagline that names the dinner, and each editor has one more taste."""
    text = re.search(r"<(?:tagline|item)>\s*(.*)\s*</", prompt)[1]
    likes = {"skimmer": len(text) < 30, "sceptic": "!" not in text and "best" not in text, "parent": "you" in text}
    clarity = 2 + ("dinner" in text.lower()) + (len(text) < 45) + likes[unit.rpartition("-")[2]]
    return {"clarity": clarity - ("sceptic" in unit)}


def comparer(prompt):
    """It prefers the reply that says where to go, and the first where both do or neither does."""
    first, second = (
        " > " in re.search(f"<{place}>(.*)</{place}>", prompt, re.DOTALL)[1] for place in ("first", "second")
    )
    better = "second" if second and not first else "first"
    return {"why": f"The {better} says where to go." if first != second else "They are much alike.", "better": better}


def valid(field):
    text = "A stand-in's reply".ljust(int(field.get("min", 0)), ".")
    by_type = {"boolean": True, "string": text, "list": [], "enum": field.get("values", [None])[0]}
    by_type |= {"choices": field.get("values", [])[: field.get("minItems", 0)], "ranking": field.get("values")}
    by_type["preference"] = "tie"
    return by_type.get(field["type"], field.get("min", 0))


def reply(prompt, unit, role):
    if role == "reviewer":
        return json.dumps({"id": unit, "verdict": "approved", "summary": "A stand-in's verdict", "findings": []})
    if role == "coder":
        subprocess.run("echo done > work.txt && git add -A && git commit -qm Work", shell=True, check=True)
    if role:
        return "A stand-in's report"
    if prompt.startswith("Write one page"):
        (page := Path(re.search(r"project's folder: (\S+)", prompt)[1])).parent.mkdir(parents=True, exist_ok=True)
        page.write_text("A stand-in's page\n", encoding="utf-8")
        return json.dumps({"id": unit, "summary": "A stand-in's reply", "sources": [], "done": True})
    run = re.search(r"runs/(\S+)/answers/\S+\.json", prompt)[1]
    folder = next(Path(os.environ["STAND_IN_PROJECTS"]).glob(f"**/runs/{run}"))
    fields = json.loads((folder / "definition.json").read_text("utf-8"))["answer"]["fields"]
    answer = {"id": unit} | {name: valid(field) for name, field in fields.items()}
    if "would_pay" in fields:
        answer |= buyer(prompt)
    if "appeal" in fields and "matters" in fields:
        answer |= respondent(prompt)
    if "better" in fields:
        answer |= comparer(prompt)
    if "switches" in fields:
        answer["switches"] = "not at that price" in prompt
    if "severity" in fields and unit in FINDINGS:
        answer |= juror(unit)
    if "clarity" in fields and unit.endswith(("skimmer", "sceptic", "parent")):
        answer |= editor(prompt, unit)
    return json.dumps(answer)


text = reply(sys.stdin.read(), os.environ["SWARM_UNIT"], os.environ.get("SWARM_ROLE"))
envelopes = {
    "claude": {"type": "result", "subtype": "success", "result": text, "total_cost_usd": 0.001},
    "codex": {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
}
print(text if sys.argv[1] == "command" else json.dumps(envelopes[sys.argv[1]]))
