"""Stands in for `claude` or `codex` where the docs' commands are run: `python stand_in.py NAME`.

Its replies are made by rule, to be valid and no more. tests/agents holds the adapters to the real programs.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path


def valid(field):
    text = "A stand-in's reply".ljust(int(field.get("min", 0)), ".")
    by_type = {"boolean": True, "string": text, "list": [], "enum": field.get("values", [None])[0]}
    return by_type.get(field["type"], field.get("min", 0))


def reply(prompt, unit, role):
    if role == "reviewer":
        return json.dumps({"id": unit, "verdict": "approved", "summary": "A stand-in's verdict", "findings": []})
    if role == "coder":
        subprocess.run("echo done > work.txt && git add -A && git commit -qm Work", shell=True, check=True)
    if role:
        return "A stand-in's report"
    folder = Path(re.search(r"(/\S+)/answers/\S+\.json", prompt)[1])
    fields = json.loads((folder / "definition.json").read_text("utf-8"))["answer"]["fields"]
    return json.dumps({"id": unit} | {name: valid(field) for name, field in fields.items()})


text = reply(sys.stdin.read(), os.environ["SWARM_UNIT"], os.environ.get("SWARM_ROLE"))
envelopes = {
    "claude": {"type": "result", "subtype": "success", "result": text},
    "codex": {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
}
print(json.dumps(envelopes[sys.argv[1]]))
