"""A command agent for tests: `python scripted_agent.py FOLDER`. It runs FOLDER/script.py with the names below.

Each start leaves a note in FOLDER/starts: what the agent was given, where, and when.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
unit, role = os.environ["SWARM_UNIT"], os.environ.get("SWARM_ROLE", "")
prompt = sys.stdin.buffer.read().decode("utf-8")
attempt = 1 + len(list((folder / "starts").glob(f"{unit}.{role}.*.json")))
note = {"unit": unit, "role": role, "prompt": prompt, "cwd": os.getcwd(), "pid": os.getpid(), "time": time.time()}
note |= {"files": os.listdir(), "env": {k: v for k, v in os.environ.items() if k.startswith("SWARM_")}}
draft = folder / f"{os.getpid()}.draft"
draft.write_text(json.dumps(note), encoding="utf-8")
draft.replace(folder / "starts" / f"{unit}.{role}.{attempt}.json")


def answer(**fields):
    print(json.dumps({"id": unit, "buys": True, "reason": "It is close by"} | fields))


def verdict(*problems):
    findings = [{"file": "calc.py", "line": 2, "problem": problem} for problem in problems]
    said = {"verdict": "blocked" if problems else "approved", "summary": "I read it.", "findings": findings}
    print(json.dumps({"id": unit} | said))


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def sh(command):
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)


def commit(name, text):
    write(name, text)
    sh("git add -A && git commit -qm Work")


def wait_for(name):
    """Until the test, or another agent, creates FOLDER/name."""
    deadline = time.time() + 120
    while not (folder / name).exists():
        if time.time() > deadline:
            sys.exit(f"{name} never came")
        time.sleep(0.02)


exec((folder / "script.py").read_text(encoding="utf-8"))
