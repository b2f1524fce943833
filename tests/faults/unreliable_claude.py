"""A stand-in for `claude` that draws one of every kind of failure: `python unreliable_claude.py FOLDER SEED`.

It keeps books of its own in FOLDER/bought, a line per start that was paid for. Its replies are scripted.
"""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

if "--version" in sys.argv or "--help" in sys.argv:
    sys.exit(0)
folder, unit, role = Path(sys.argv[1]), os.environ["SWARM_UNIT"], os.environ.get("SWARM_ROLE", "")
sys.stdin.read()
with (folder / f"starts-{unit}").open("a") as starts:
    starts.write(".")
    draw = random.Random(f"{sys.argv[2]} {unit} {starts.tell()}")
FAULTS = ["limit", "outage", "key", "crash", "empty", "prose", "cut-off", "refusal", "hang", "bad exit", "long", "kill"]
fate = draw.choice(FAULTS) if draw.random() < 0.55 else "works"
with (folder / "fates").open("a") as fates:
    fates.write(f"{fate}\n")


def result(text, **more):
    print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": text} | more), flush=True)


if status := {"limit": 429, "outage": 502, "key": 401}.get(fate):
    result("Come back at 4pm", is_error=True, api_error_status=status)
    sys.exit(1)
with (folder / "bought").open("a") as bought:
    bought.write(f"{unit}\n")
if fate == "crash":
    sys.exit("SyntaxError in src/authentication.py")
if fate == "kill":
    os.kill(os.getppid(), 9)
if fate in ("hang", "kill"):
    time.sleep(600)
if role in ("coder", "patcher") and fate in ("works", "bad exit", "long", "empty"):
    Path(f"{unit}.txt").write_text(f"{draw.random()}\n")
    subprocess.run("git add -A && git commit -qm Work", shell=True, check=True)
verdict = {"id": unit, "summary": "I read it.", "findings": [], "verdict": "approved"}
whole = json.dumps(verdict if role == "reviewer" else {"id": unit, "buys": True, "reason": "It is close by"})
text = {"empty": "", "long": f"{'Hmm. ' * 60_000}{whole}", "cut-off": whole.replace("It is", "UNFINISHED")}.get(
    fate, whole
)
if fate == "prose" and role in ("", "reviewer"):
    text = "I would rather talk about it."
elif fate == "prose" and role in ("coder", "patcher"):
    sys.exit("It did not get to the end.")
result(text, total_cost_usd=1, stop_reason={"cut-off": "max_tokens", "refusal": "refusal"}.get(fate, "end_turn"))
sys.exit(3 if fate == "bad exit" else 0)
