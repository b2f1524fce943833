"""A scratch project with a panel, a jury and a fanout, and the `swarm` command to use on it."""

import io
import json
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from ledger.cli.main import main

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
SWARM = [sys.executable, "-m", "ledger"]

ANSWER = {
    "required": ["buys", "reason"],
    "fields": {
        "buys": {"type": "boolean"},
        "reason": {"type": "string", "max": 400},
        "price": {"type": "number", "min": 0},
        "worry": {"type": "enum", "values": ["cost", "time", "none"]},
    },
}
MEASURES = {"rate": "buys", "counts": ["worry"], "quotes": {"reason": 2}, "numbers": ["price"]}
COMMON = {"schemaVersion": 1, "answer": ANSWER, "tally": MEASURES, "disclosure": "These units are simulated."}
FILES = {
    "panel.json": COMMON
    | {
        "id": "coffee",
        "kind": "panel",
        "title": "Coffee by subscription",
        "units": {"source": "profile", "idPrefix": "U"},
        "brief": {"template": "buyer.md", "context": ["pitch"]},
        "tally": MEASURES | {"groupBy": ["segment"]},
    },
    "profile.json": {
        "schemaVersion": 1,
        "subject": "Coffee",
        "target": "People nearby",
        "dimensions": [
            {"name": "segment", "values": [{"value": "student", "share": 0.6}, {"value": "retired", "share": 0.4}]}
        ],
        "ranges": {"age": [18, 80]},
    },
    "buyer.md": "You are {{unit.id}}, a {{card.segment}} of {{card.age}}.\n{{context.pitch}}\nWrite {{answer.path}}\n",
    "pitch.md": "A café crème every day for 20 € a month.\n",
    "jury.json": COMMON
    | {
        "id": "critics",
        "kind": "jury",
        "title": "Three critics",
        "units": {"source": "list", "idPrefix": "J", "list": [{"lens": "cost"}, {"lens": "law"}, {"lens": "risk"}]},
        "brief": {"template": "juror.md"},
    },
    "juror.md": "You are {{unit.id}}. Judge by {{card.lens}}. Write {{answer.path}}\n",
    "fanout.json": COMMON
    | {
        "id": "pages",
        "kind": "fanout",
        "title": "A page each",
        "units": {"source": "input"},
        "brief": {"template": "writer.md"},
    },
    "units.json": {
        "schemaVersion": 1,
        "units": [{"id": "tea", "scope": "docs/tea.md"}, {"id": "milk", "scope": "docs/milk"}],
    },
    "writer.md": "You are {{unit.id}}. Write {{card.scope}}, then {{answer.path}}\n",
}
PANEL = "--definition panel.json --profile profile.json --context pitch=pitch.md"


def answer(unit, **fields):
    return {"id": unit, "buys": True, "reason": "It is close by"} | fields


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def words(line):
    return shlex.split(line) if isinstance(line, str) else [str(word) for word in line]


class Project:
    def __init__(self, root):
        self.root = root.resolve()
        for name, content in FILES.items():
            self.write(name, content)

    def write(self, name, content):
        """Bytes and text as they are, anything else as JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
        path.write_bytes(text if isinstance(text, bytes) else text.encode("utf-8"))
        return path

    def swarm(self, line):
        """In this process, which is quick. Use `spawn` for what needs a process of its own."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2))
        with redirect_stdout(out), redirect_stderr(err):
            given = words(line)
            code = main([*([] if {"-d", "--directory"} & {*given} else ["-d", str(self.root)]), *given])
        out.flush(), err.flush()
        return Done(code, out.buffer.getvalue().decode("utf-8"), err.buffer.getvalue().decode("utf-8"))

    def spawn(self, line, input=b"", **options):
        done = subprocess.run(
            SWARM + words(line), cwd=self.root, input=input, capture_output=True, timeout=300, check=False, **options
        )
        return Done(done.returncode, done.stdout.decode("utf-8"), done.stderr.decode("utf-8"))

    def ok(self, line):
        """The JSON of a command that must succeed."""
        done = self.swarm([*words(line), "--json"])
        assert done.code == 0, done.out + done.err
        return done.json

    def panel(self, n=4, options="--seed 7"):
        return self.swarm(f"init {PANEL} --n {n} {options} --json").json["run"]

    def jury(self):
        return self.ok("init --definition jury.json")["run"]

    def fanout(self, options=""):
        return self.ok(f"init --definition fanout.json --units units.json {options}")["run"]

    def folder(self, run):
        return self.root / ".bmad-plus/swarm/runs" / run

    def ledger(self, run):
        return self.root / ".bmad-plus/swarm/ledger" / f"{run}.db"

    def write_answer(self, run, unit, content=None, **fields):
        return self.write(
            self.folder(run) / "answers" / f"{unit}.json", answer(unit, **fields) if content is None else content
        )

    def tree(self, run):
        folder = self.folder(run)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def events(self, run, *types):
        return self.ok(["log", run, *(f"--type={name}" for name in types)])["events"]


def overridden(line, options):
    """`line` and `options` as one command, in which a file that both name is the one of `options`."""
    for flag in {"--definition", "--items", "--people"}.intersection(options.split()):
        line = re.sub(rf"{flag} \S+", "", line)
    return f"{line} {options}"
