"""Agents draw from every kind of failure, the driver is killed and the disk fills, until the work is done. Seeded."""

import json
import os
import random
import resource
import shlex
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

import genai_prices
import pytest

from ledger.core import batches, pacing
from ledger.storage.ledger.store import Store
from tests.faults.children import linux_only
from tests.faults.interrupts import STAGES, WAYS, give, printed
from tests.faults.scenes import STRESS
from tests.support.mock_batches import Ended, MockBatches
from tests.support.mock_endpoint import MockEndpoint, Raw, Said, completion, error, valid
from tests.support.project import PANEL, Project, words
from tests.support.scripted import issue, make_repository, until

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


MODEL = "gpt-5.2"
SERVED = {
    "panel": (f"run {PANEL} --n 8 --wave {WAVE}", 8),
    "study": (f"run {PANEL} --n 3 --repeat 2 --wave {WAVE}", 6),
    "dear": (f"run {PANEL} --n 6 --wave {WAVE}", 6),
    "chain": ("chain served Go --file chains.json", 4),
}
ENDINGS = ["whole"] * 7 + ["endless", "error", "half", "dropped", "gateway", "rate-limit", "overloaded"]
STATEMENTS = ["tokens"] * 3 + ["none", "zero", "cost", "total cost", "upstream cost"]


class Provider:
    """A server's script that keeps books of its own: what it billed, and how many whole answers it sold."""

    def __init__(self, seed, markup):
        self.markup, self.is_brief = markup, False
        """How many times the list's price it bills, and whether its next replies are short and whole."""
        self.seed, self.billed, self.asked, self.sold = seed, 0.0, 0, 0
        self.command, self.pid, self.cut, self.lock = None, None, None, threading.Lock()
        listed = genai_prices.calc_price(genai_prices.Usage(input_tokens=0), MODEL, provider_id="openai")
        self.tiers = {
            tier: listed.model.get_prices(datetime.now(UTC), {"service_tier": tier})
            for tier in ("default", "flex", "priority")
        }

    def __call__(self, sent):
        with self.lock:
            self.asked += 1
            draw, command = random.Random(f"{self.seed} {self.asked}"), sent.headers["authorization"].split()[-1]
            if self.cut and self.cut[0] <= self.asked and self.pid and command == self.command:
                cut, self.cut = self.cut[1], None
                cut(self.pid)
            return self.reply(sent, draw)

    def reply(self, sent, draw):
        ending, tier = draw.choice(ENDINGS), draw.choice([*self.tiers, "priority"])
        ending, tier = "whole" if self.is_brief else ending, "priority" if self.markup > 1 else tier
        if ending in ("rate-limit", "overloaded"):
            return error(429 if ending == "rate-limit" else 503)
        limit = sent.body.get("max_tokens", 128_000)
        output = limit if ending == "endless" else min(limit, draw.choice([60, 900, limit, limit]))
        output = 60 if self.is_brief else output
        statement = draw.choice(STATEMENTS[-3:] if self.markup > 1 else STATEMENTS)
        if statement in ("none", "zero") or ending in ("dropped", "gateway"):  # What is not stated is the worst.
            tier, output = "priority", limit
        said = Said(valid(sent), input=len(sent.text.encode()), output=output, reasoning=max(output - 60, 0))
        cost = float(self.tiers[tier].input_mtok * said.input + self.tiers[tier].output_mtok * output) / 1e6
        self.billed += (cost := cost * self.markup)
        if ending in ("dropped", "gateway"):
            return Raw(0) if ending == "dropped" else error(504)
        if ending == "whole":
            self.sold += 1
        else:
            stop = {"endless": "length", "error": "error", "half": "insufficient_system_resource"}[ending]
            said = replace(said, text=said.text[:20], stop=stop)
        body = completion(MODEL, said) | {"service_tier": tier}
        usage = {
            "tokens": body["usage"],
            "none": None,
            "zero": dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0),
            "cost": body["usage"] | {"cost": cost},
            "total cost": body["usage"] | {"cost": {"total_cost": cost}},
            "upstream cost": body["usage"]
            | {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": cost}},
        }
        return Raw(200, body | {"usage": usage[statement]})


IN_FLIGHT = {
    "Ctrl-C": lambda pid: os.kill(pid, signal.SIGINT),
    "kill": lambda pid: os.kill(pid, signal.SIGKILL),
    "full disk": lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0)),
}


def whole_replies_on_record(project):
    ledgers = project.ledger("any").parent.glob("*.db")
    finishes = (event["payload"] for path in ledgers for event in project.events(path.stem, "AgentFinished"))
    return sum(not finish["failure"] for finish in finishes)


def interrupt_the_first_request(project, line, provider, server):
    """Its brief begins with a long context, for which the others wait. None of them may follow the Ctrl-C."""
    project.write("pitch.md", "Coffee comes to your door.\n" * 160)
    project.write("buyer.md", "{{context.pitch}}You are {{unit.id}}, aged {{card.age}}. Write {{answer.path}}\n")

    def script(sent):
        if not server.sent[1:]:
            until(lambda: provider.pid)
            os.kill(provider.pid, signal.SIGINT)
            until(lambda: "Waiting up to 60 s" in printed(project).read_text("utf-8"))
        return provider(sent)

    server.script, provider.is_brief = script, True
    give(project, line, None, None, partial(setattr, provider, "pid"))
    assert (len(server.sent), whole_replies_on_record(project)) == (1, 1)
    server.script, provider.is_brief = provider, False


@linux_only
@pytest.mark.parametrize("seed", range(30 if STRESS else 1))
@pytest.mark.parametrize("kind", SERVED)
def test_a_server_never_bills_more_than_the_cap_and_sells_no_answer_twice(project, tmp_path, monkeypatch, kind, seed):
    """Only a kill or a full disk can lose a reply, and only one that is in flight at that moment."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(pacing, "PAUSES", (0.01,) * len(pacing.PAUSES))
    steps = [{"agent": "writer", "prompt": f'$INPUT {{"id": "S{number}"}}'} for number in range(4)]
    project.write("chains.json", {"agents": {"writer": {"tools": ""}}, "chains": {"served": {"steps": steps}}})
    (line, units), draw = SERVED[kind], random.Random(f"{kind} {seed}")
    provider = Provider(seed, markup=3 if kind == "dear" else 1)
    cap, lost = 0.1, 0
    with MockEndpoint(provider) as server:
        line += f" --agent openai --model {MODEL} --base-url {server.url} --key-env DUMMY"
        if kind == "dear":
            monkeypatch.setenv("DUMMY", "dummy-key-of-the-first-command")
            interrupt_the_first_request(project, line, provider, server)
        monkeypatch.setattr(pacing, "GRACE", (60.0, 60.0))
        for number in range(200):
            provider.command, provider.pid, provider.cut = f"dummy-key-of-command-{number}", None, None
            monkeypatch.setenv("DUMMY", provider.command)
            stage, way = draw.choice([*STAGES, *["in flight"] * 3, *[None] * 5]), draw.choice([*WAYS])
            if in_flight := stage == "in flight":
                stage, provider.cut = None, (provider.asked + draw.randint(1, 4), IN_FLIGHT[way])
            code = give(project, f"{line} --max-cost {cap}", stage, way, partial(setattr, provider, "pid"))
            with provider.lock:
                provider.pid = None
            until(lambda: not server.at_once)
            assert provider.billed <= cap + 1e-9
            now_lost = provider.sold - whole_replies_on_record(project)
            assert now_lost - lost <= (WAVE if in_flight and way != "Ctrl-C" else 0), (stage, way)
            lost, said = now_lost, printed(project).read_text("utf-8")
            if code == 0:
                break
            cap = round(cap + draw.uniform(0.05, 1) * provider.markup**2, 4) if "higher --max-cost" in said else cap
    (run,) = [run for run in project.ok("runs")["runs"] if "-cell" not in run["id"]]
    assert run["valid"] == units == provider.sold - lost, said
    assert project.ok(f"replay {run['id']}")["status"] == "verified"
    print(f"\n{kind}, seed {seed}: {number + 1} commands, ${provider.billed:.4f} of ${cap}, {lost} lost in flight")


BATCHED = {
    "panel": (f"run {PANEL} --n 8 --seed 7", 8),
    "study": (f"run {PANEL} --n 2 --seed 7 --repeat 2 --vary model=a,b", 8),
}
FATES = ["whole"] * 6 + ["longest", "invalid", "cut", "refused", "down", "expired", "missing"]


class BatchProvider:
    """Makes a mock service fail in every way, and cuts the command short at one of its steps or of its commits."""

    def __init__(self, service, draw, monkeypatch):
        self.service, self.draw, self.pid, self.cut = service, draw, None, None
        self.steps_left = self.commits_left = -1
        self.is_calm, self.sold, self.billed = False, 0, 0.0
        service.script, service.looks = self.reply, 2
        service.before, service.after = self.step, self.step
        service.rearrange = lambda lines: draw.sample(lines * 2, 2 * len(lines))
        service.rejects = lambda _: {"code": "server_error"} if self.meets(0.1) else None
        append, ours = Store.append, os.getpid()

        def counted(*given):
            self.commits_left -= os.getpid() != ours and bool(given[1])
            if self.commits_left == 0 and os.getpid() != ours:
                self.commits_left = -1
                self.cut(os.getpid())
            return append(*given)

        monkeypatch.setattr(Store, "append", counted)

    def meets(self, chance):
        return not self.is_calm and self.draw.random() < chance

    def step(self, _):
        self.steps_left -= 1
        if self.steps_left == 0:
            until(lambda: self.pid)
            self.cut(self.pid)
        return self.draw.choice([Raw(0), error(503), error(504)]) if self.meets(0.05) else None

    def reply(self, sent):
        fate, limit = "whole" if self.is_calm else self.draw.choice(FATES), sent.body["max_tokens"]
        if fate in ("expired", "missing", "refused", "down"):
            return {"refused": error(400), "down": error(500)}.get(fate) or Ended(fate)
        text = {"invalid": "No JSON", "cut": "{"}.get(fate) or valid(sent)
        said = Said(text, "length" if fate == "cut" else "stop", output=limit if fate in ("longest", "cut") else 60)
        self.sold += fate in ("whole", "longest")
        self.billed += (said.input + 10 * said.output) / 2e6
        return said


def require_bought_once(project, provider, server, units):
    (run,) = [run for run in project.ok("runs")["runs"] if "-cell" not in run["id"]]
    seen = project.ok(f"inspect {run['id']}")
    assert (run["valid"], provider.sold, server.sent) == (units, units, [])
    assert seen["bill"]["costUsd"] == pytest.approx(provider.billed)
    nameless = {
        one.id for one in provider.service.batches if one.is_anthropics and not one.lines
    }  # It may be anyone's.
    assert (set(provider.service.left) - nameless, seen["batches"]) == (set(), [])
    assert project.ok(f"replay {run['id']}")["status"] == "verified"


@pytest.fixture
def batching(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(pacing, "PAUSES", (0.005,) * len(pacing.PAUSES))
    for name in ("agents.endpoints.client", "flows.batches", "flows.study", "actions.run", "cli.driving"):
        import_module(f"ledger.{name}")  # Or each forked command would.
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)
    monkeypatch.setattr(batches, "SETTLING", 0.05)
    with MockEndpoint() as server:
        yield server, f"--model m --price 1,10 --max-tokens 2000 --base-url {server.url} --batch"


@linux_only
@pytest.mark.parametrize("seed", range(25 if STRESS else 1))
@pytest.mark.parametrize("agent", ["openai", "anthropic"])
@pytest.mark.parametrize("kind", BATCHED)
def test_batches_fail_and_are_cut_short_and_none_is_lost_or_sent_twice(
    project, batching, monkeypatch, kind, agent, seed
):
    (line, units), (server, options), draw = BATCHED[kind], batching, random.Random(f"{kind} {agent} {seed}")
    provider, cap = BatchProvider(MockBatches(server), draw, monkeypatch), 0.06
    for _ in range(200):
        provider.pid, provider.cut = None, IN_FLIGHT[draw.choice([*IN_FLIGHT, "kill"])]
        provider.steps_left, provider.commits_left = draw.choice([(draw.randint(1, 30), -1), (-1, draw.randint(1, 25))])
        cancel = " --cancel" * (draw.random() < 0.1)
        provider.service.finishing = draw.randint(0, 3)
        typed = f"{line} --agent {agent} {options} --max-cost {cap}{cancel}"
        code = give(project, typed, None, None, partial(setattr, provider, "pid"))
        provider.steps_left = -1
        assert provider.billed <= cap + 1e-9
        if code == 0:
            break
        cap += 0.03 * ("higher --max-cost" in printed(project).read_text("utf-8"))
    provider.is_calm = True
    if project.ok("inspect latest")["batches"]:
        project.ok(f"run latest --agent {agent} {options} --cancel")
    require_bought_once(project, provider, server, units)


@linux_only
@pytest.mark.parametrize("agent", ["openai", "anthropic"])
@pytest.mark.parametrize("place", ["steps_left", "commits_left"])
@pytest.mark.parametrize("kind", [*BATCHED] if STRESS else ["panel"])
def test_a_kill_at_each_step_of_a_batch_costs_nothing(tmp_path, batching, monkeypatch, kind, place, agent):
    (line, units), (server, options) = BATCHED[kind], batching
    for number in count(1):
        with monkeypatch.context() as patch:
            project, provider = (
                Project(tmp_path / str(number)),
                BatchProvider(MockBatches(server), random.Random(), patch),
            )
            provider.is_calm, provider.cut, provider.service.looks = True, IN_FLIGHT["kill"], 1
            setattr(provider, place, number)
            if (
                give(
                    project, typed := f"{line} --agent {agent} {options}", None, None, partial(setattr, provider, "pid")
                )
                == 0
            ):
                break
            provider.steps_left = -1
            project.ok(typed)
            require_bought_once(project, provider, server, units)
    assert number > 6
