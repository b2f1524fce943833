"""The verbs that get a person started: `demo`, `new`, `schema` and `install`."""

from __future__ import annotations

import io
import os
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout

import click

import ledger
from ledger.errors import SwarmError

from .command import Call, run_argument, unit_argument, verb
from .main import main
from .output import columns, say, say_json

# What is said first, the command, and the exit code that it must give. PAGE stands for the page's name.
_SCRIPT = [
    ("One file says the whole run. Its 8 riders are over the budget of 6.", "init swarm/bike-care.toml", 2),
    ("A person approves it. The approved run has the same frozen inputs.", "approve latest --yes --by demo-owner", 0),
    ("Each unit gets a brief, for one agent.", "briefs latest", 0),
    (
        "This sample reply breaks the contract: it is refused, not repaired.",
        "save latest R002 --input replies/R002-bad.txt",
        1,
    ),
    ("The other samples are filed, with R002's second chance.", "save latest R001 --input replies/R001.txt", 0),
    *(("", f"save latest R00{i} --input replies/R00{i}.txt", 0) for i in range(2, 9)),
    ("The tally is counted from the log.", "tally latest", 0),
    ("The answers can be cut afterwards, with no agent asked.", "show latest --split rider", 0),
    ("Replay decides every event again, and proves the tally.", "replay latest", 0),
    ("The result goes on one page, with the ledger inside it.", "report latest --proof --out PAGE", 0),
]
_CHECK = ("Whoever is sent that page checks it with one command.", "verify PAGE", 0)
_CHECK_AGAIN = (
    "Whoever is sent that page checks it. It tells of the earlier runs in this folder, which we allow.",
    "verify PAGE --allow other-tries",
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
def demo(call: Call, folder: str) -> None:
    """Write an example project, and take it to a page that verifies.

    Each command is shown as it really runs. No model is called: the replies are bundled samples.
    """
    from ledger.actions.demo import PAGE

    place = os.path.join(call.directory, folder)
    written, steps = ledger.demo(place, play=False), []
    root = written.directory
    if not call.json:
        say([f"The example project is in {root}.", written.note])
    with chdir(root):
        for comment, written_line, expected in (*_SCRIPT, _CHECK_AGAIN if ledger.runs(directory=root).runs else _CHECK):
            line = written_line.replace("PAGE", PAGE)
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


def _kind_argument() -> list[click.Parameter]:
    from ledger.actions.new import KINDS, OTHER_NAMES

    class Kind(click.Choice[str]):
        def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
            return super().convert(OTHER_NAMES.get(value, value), param, ctx)

    return [click.Argument(["kind"], type=Kind(KINDS), metavar="KIND")]


@verb("new", "swarm new panel coffee", "swarm new review 12-login --briefs", late=_kind_argument)
@click.argument("name")
@click.option("--briefs", is_flag=True, help="For a review: copy the roles' briefs to .swarm/, to edit them.")
def new(call: Call, kind: str, name: str, briefs: bool) -> None:
    """Write starter files for a panel, study, jury, fanout, chain or review.

    \b
    panel      Simulated buyers react to a pitch     swarm/NAME/run.toml
    customers  A survey of the rows of your table    swarm/NAME/run.toml
    study      Buyers compare pitches and prices     swarm/NAME/run.toml
    jury       Jurors judge a plan, a lens each      swarm/NAME/run.toml
    items      Jurors judge each row of a table      swarm/NAME/run.toml
    pairs      Jurors pick the better of two texts   swarm/NAME/run.toml
    follow-up  Ask a run's units one more thing      swarm/NAME/run.toml
    debate     Jurors rebut each other, in rounds    swarm/NAME/run.toml
    fanout     Writers write a page each             swarm/NAME/
    chain      One agent drafts, another checks      .pi/agents/factory-chain.json
    review     An issue for a coder and a reviewer   issues/NAME.md

    The files work as they are, and nothing of yours is overwritten.
    """
    made = ledger.new(kind, name, briefs=briefs, directory=call.directory)
    files = columns([(f"  {path}", purpose) for path, purpose in made.files.items()])
    then = "Or, if you or your assistant start the agents" if made.next.startswith("swarm init") else "Next"
    call.show(made, [f"Starter {made.kind} {made.name}:", *files, *made.notes, f"{then}: {made.next}"])


def _subject_argument() -> list[click.Parameter]:
    from ledger.actions.schema import SUBJECTS

    return [click.Argument(["what"], type=click.Choice(SUBJECTS))]


@verb(
    "schema",
    "swarm schema run > run.schema.json",
    "swarm schema answer latest B001",
    late=_subject_argument,
)
@run_argument(required=False)
@unit_argument(required=False)
def schema(call: Call, what: str, run: str | None, unit: str | None) -> None:
    """Print the JSON Schema of an input file, the policy, or a run's answers.

    Name the saved schema under "$schema" in a JSON file, or in a first line `#:schema FILE` of a TOML file, and your
    editor completes and checks the file. `answer` takes a RUN, and with a UNIT allows only that unit's id. The output
    is the bare schema, with or without --json.
    """
    say_json(ledger.schema(what, run, unit, directory=call.directory))


def _assistant_argument() -> list[click.Parameter]:
    from ledger.actions.install import TARGETS

    return [click.Argument(["assistant"], type=click.Choice(list(TARGETS)))]


@verb("install", "swarm install claude", late=_assistant_argument)
def install(call: Call, assistant: str) -> None:
    """Teach this project's coding assistant to use swarm.

    \b
    claude  The skill, and a hook that asks you before a decision that is yours
    pi      The skill, and an extension: the same question, run_chain and /chains
    codex   The skill

    Run it again after an upgrade. A file that you have changed is never overwritten.
    """
    done = ledger.install(assistant, directory=call.directory)
    files = columns([(f"  {outcome}", path) for path, outcome in done.files.items()])
    call.show(done, [f"swarm for {done.assistant}:", *files, f"Next: {done.next}"], done.warnings)
