"""Agents draw from every kind of failure, the driver is killed and the disk fills, until the work is done. Seeded."""

import json
import os
import random
import resource
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.faults.scenes import STRESS
from tests.support.project import PANEL, words
from tests.support.scripted import issue, make_repository

WAVE = 4
# The command itself, but for pauses of hundredths where it has seconds.
SWARM = "import sys; from ledger.core import pacing; from ledger.cli.main import main; "
SWARM += "pacing.PAUSES = (0.02,) * 8; sys.exit(main(sys.argv[1:]))"
STEPS = [{"agent": "writer", "prompt": "$INPUT"}] * 8
LINES = {
    "panel": f"run {PANEL} --n 24 --wave {WAVE} --agent claude",
    "chain": "chain long Go --file chains.json --agent claude",
    "review": f"review 12-mean.md 13-sum.md 14-max.md --wave {WAVE}",
}


class Simulation:
    def __init__(self, project, folder, kind, seed):
        self.project, self.folder, self.kind, self.draw = project, folder, kind, random.Random(seed)
        project.write("chains.json", {"agents": {"writer": {"tools": "read"}}, "chains": {"long": {"steps": STEPS}}})
        project.write("13-sum.md", issue()), project.write("14-max.md", issue())
        make_repository(project)
        stand_in = shlex.join(
            [sys.executable, "-S", str(Path(__file__).with_name("unreliable_claude.py")), str(folder)]
        )
        (claude := folder / "bin/claude").parent.mkdir(parents=True)
        claude.write_text(f'#!/bin/sh\nexec {stand_in} {seed} "$@"\n', encoding="utf-8")
        claude.chmod(0o755)
        self.env = {"PATH": f"{claude.parent}:{os.defpath}", "HOME": str(folder)}

    def lines(self, name):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    def give_the_command(self, cap):
        ledgers = list(self.project.ledger("any").parent.glob("*.db"))
        full = ledgers and self.draw.random() < 0.3
        room = ledgers[0].stat().st_size + self.draw.randrange(150_000) if full else resource.RLIM_INFINITY
        done = subprocess.run(
            [sys.executable, "-c", SWARM, *words(f"{LINES[self.kind]} --timeout 2 --max-cost {cap} --json")],
            cwd=self.project.root,
            env=self.env,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            check=False,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.returncode, json.loads(done.stdout or "{}")


@pytest.mark.parametrize("seed", range(10 if STRESS else 1))
@pytest.mark.parametrize("kind", LINES)
def test_nothing_paid_for_is_lost_or_bought_twice_and_nothing_unfinished_passes(project, tmp_path, kind, seed):
    simulation, cap, code = Simulation(project, tmp_path / "claude", kind, seed), 6, None
    for _ in range(80):
        code, said = simulation.give_the_command(cap)
        assert len(simulation.lines("bought")) <= cap + WAVE
        cap += 6 if said.get("stopped") == "max-cost" else 0
        if code == 0:
            break
    assert code == 0, said
    (run,) = project.ok("runs")["runs"]
    assert run["valid"] == run["units"] and project.ok("replay latest")["status"] == "verified"
    assert "UNFINISHED" not in project.swarm("export latest").out

    events, settled = project.events("latest"), set()
    started = Counter(event["payload"]["unit"] for event in events if event["type"] == "AgentStarted")
    assert not Counter(simulation.lines("bought")) - started
    for event in events:
        payload = event["payload"]
        assert event["type"] != "AgentStarted" or payload["unit"] not in settled
        step_answered = kind == "chain" and event["type"] == "AgentFinished" and not payload["failure"]
        if step_answered or event["type"] == "AnswerFiled" or payload.get("outcome") == "approved":
            settled.add(payload["unit"])
    assert len(settled) == run["units"]
    print(f"\n{kind}, seed {seed}: {dict(Counter(simulation.lines('fates')))}")
