import io
import os
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout

import click

from ledger import demo, runs
from ledger.actions.demo import PAGE
from ledger.errors import SwarmError

from .main import main
from .shared.command import Call, say, say_json, verb

_INIT = "init --definition swarm/panel.json --profile swarm/riders.json --context pitch=swarm/pitch.md --n 8 --seed 7"
# What is said first, the command, and the exit code that it must give.
_SCRIPT = [
    ("A panel of 8 is over this project's budget of 6, so the run is refused.", _INIT, 2),
    ("A person approves it. The approved run has the same frozen inputs.", "approve latest --yes --by demo-owner", 0),
    ("Each unit gets a brief, for one sub-agent.", "briefs latest", 0),
    (
        "This sample reply breaks the contract: it is refused, not repaired.",
        "save latest R002 --input replies/R002-bad.txt",
        1,
    ),
    ("The other samples are filed, with R002's second chance.", "save latest R001 --input replies/R001.txt", 0),
    *(("", f"save latest R00{i} --input replies/R00{i}.txt", 0) for i in range(2, 9)),
    ("Every unit has answered.", "check latest", 0),
    ("The tally is counted from the log.", "tally latest", 0),
    ("This is what the simulated riders said.", "show latest", 0),
    ("The log tells who approved, when, and what was refused.", "log latest", 0),
    ("Replay decides every event again, and proves the tally.", "replay latest", 0),
    ("The result goes on one page, with the ledger inside it.", f"report latest --proof --out {PAGE}", 0),
]
_CHECK = ("Whoever is sent that page checks it with one command.", f"verify {PAGE}", 0)
_CHECK_AGAIN = (
    "Whoever is sent that page checks it. It tells of the earlier runs in this folder, which we allow.",
    f"verify {PAGE} --allow other-tries",
    0,
)


def _captured(words: list[str]) -> tuple[int, str]:
    """In the terminal's own encoding, by which a verb chooses what to draw with."""
    printed = io.TextIOWrapper(io.BytesIO(), getattr(sys.stdout, "encoding", None) or "utf-8")
    with redirect_stdout(printed), redirect_stderr(printed):
        code = main(words)
    printed.seek(0)
    return code, printed.read()


@verb("demo", "swarm demo", "swarm demo try-it")
@click.argument("folder", metavar="[DIR]", default="swarm-demo")
def command(call: Call, folder: str) -> None:
    """Write an example project, and take it to a page that verifies.

    Each command is shown as it really runs. No model is called: the replies are bundled samples.
    """
    place = os.path.join(call.directory, folder)
    written, steps = demo(place, play=False), []
    root = written.directory
    if not call.json:
        say([f"The example project is in {root}.", written.note])
    with chdir(root):
        for comment, line, expected in (*_SCRIPT, _CHECK_AGAIN if runs(directory=root).runs else _CHECK):
            code, printed = _captured([*(["--by", call.by] if call.by else []), *shlex.split(line)])
            steps.append({"command": f"swarm {line}", "exit": code, "output": printed})
            if not call.json:
                say([*(["", f"# {comment}"] if comment else []), f"$ swarm {line}", *printed.splitlines()])
                say([f"(exit {code})"] if code else [])
            if code != expected:
                raise SwarmError(f"The demo stopped: swarm {line} gave exit {code}, not {expected}. {printed.strip()}")
    if call.json:
        where = {"directory": root, "page": os.path.join(root, PAGE)}
        say_json({"schemaVersion": 1, "status": "verified", **where, "note": written.note, "steps": steps})
    else:
        say(["", f"Next: open {os.path.normpath(os.path.join(place, PAGE))}, or start your own: swarm new panel NAME"])
