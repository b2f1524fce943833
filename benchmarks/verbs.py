"""Every verb, through the command and through Python, each as a whole process."""

import json
import shlex
import shutil
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.size import driven
from benchmarks.stand_in import answer
from benchmarks.timing import Command, once, print_row, typical
from ledger.cli.main import VERBS
from tests.support.project import PANEL, Project
from tests.support.scripted import make_repository

UNITS = 1000
_PANEL = "definition='panel.json', profile='profile.json', contexts={'pitch': 'pitch.md'}"
_VERDICT = {
    "id": "12",
    "verdict": "blocked",
    "summary": "No.",
    "findings": [{"file": "calc.py", "line": 1, "problem": "No."}],
}
_AGENT = f"""case $SWARM_ROLE in
reviewer) echo '{json.dumps(_VERDICT)}' ;;
coder | patcher) echo "# $$" >> calc.py; git commit -qam Change; echo Done ;;
*) printf '{{"id": "%s", "buys": true, "reason": "It is close by"}}' "$SWARM_UNIT" ;;
esac
"""

Call = tuple[str, str, int]
"""The command's line, the same in Python, and the command's exit code."""


def _calls(bench: Bench) -> Iterator[Call]:
    """Each goes on from where the one before left the project."""
    project, script = bench.project, f"sh {bench.scratch / 'agent.sh'} {{tools}}"
    flags, keywords = f"--command {shlex.quote(script)}", f"command={script!r}"
    yield f"init {PANEL} --n {UNITS}", f"with suppress(ledger.NeedsApproval): ledger.init({_PANEL}, n={UNITS})", 2
    yield "approve latest --yes", "ledger.approve('latest', yes=True)", 0
    yield "briefs latest", "ledger.briefs('latest')", 0
    once(driven(bench, "latest"))
    shutil.copy(project.ledger(project.ok("inspect latest")["run"]["id"]), bench.scratch / "before.db")
    yield "void latest U0001 --reason Duplicate", "ledger.void('latest', 'U0001', 'Duplicate')", 0
    project.write("reply.txt", json.dumps(answer("U0001")))
    yield "save latest U0001 --input reply.txt", "ledger.save('latest', 'U0001', input='reply.txt')", 0
    for verb in ("check", "inspect", "tally", "show", "report", "log", "replay", "rebuild"):
        yield f"{verb} latest", f"ledger.{verb}('latest')", 0
    yield "verify latest", "ledger.verify('latest')", 1
    yield "export latest --out rows.csv", "ledger.export('latest', out='rows.csv')", 0
    yield "compare ../before.db latest", "ledger.compare('../before.db', 'latest')", 0
    project.write("people.csv", "id,buys\n" + "".join(f"U{at:04},{int(at % 5 < 3)}\n" for at in range(1, 101)))
    yield "calibrate latest --human people.csv", "ledger.calibrate('latest', human='people.csv')", 0
    yield "search Nobody", "ledger.search('Nobody')", 0
    yield "redact latest --unit U0002 --reason Asked", "ledger.redact('latest', unit='U0002', reason='Asked')", 0
    for verb in ("runs", "audit", "chains"):
        yield verb, f"ledger.{verb}()", 0
    bench.clear()
    yield "import ../before.db", "ledger.import_run('../before.db')", 0
    project.fanout()
    yield "plan latest", "ledger.plan('latest')", 0
    yield f"run {PANEL} --n 20 --agent command {flags}", f"ledger.run({_PANEL}, n=20, agent='command', {keywords})", 0
    yield (
        f"chain plan-only Tidy --agent command {flags}",
        f"ledger.chain('plan-only', 'Tidy', agent='command', {keywords})",
        0,
    )
    bench.clear()
    make_repository(project)
    yield f"review 12-mean.md --coder command {flags}", f"ledger.review(['12-mean.md'], coder='command', {keywords})", 1
    yield f"retry latest 12 {flags}", f"ledger.retry('latest', '12', {keywords})", 1
    yield "override latest 12 --reason Fine", "ledger.override('latest', '12', 'Fine')", 0
    yield "schema definition", "ledger.schema('definition')", 0
    yield "new panel tea", "ledger.new('panel', 'tea')", 0
    yield "install claude", "ledger.install('claude')", 0
    yield "demo", "ledger.demo()", 0


def verbs(bench: Bench) -> None:
    print(f"\n### Every verb\n\nA panel has {UNITS} units, but that of `run` has 20. Each agent is a shell script.\n")
    print_row("Verb", "Command (ms)", "CPU (ms)", "Peak (MB)", "Python (ms)", "CPU (ms)", "Peak (MB)")
    print("|---|---:|---:|---:|---:|---:|---:|")
    (bench.scratch / "agent.sh").write_text(_AGENT)
    usual, bench.project, untimed = bench.project, Project(bench.scratch / "verbs"), set(VERBS)
    for line, call, code in _calls(bench):
        restore, root = bench.snapshot(whole=True), bench.project.root
        python = [str(bench.programs / "python"), "-c", f"import ledger\nfrom contextlib import suppress\n{call}"]
        commands = Command(bench.swarm(line).words, root, restore, code), Command(python, root, restore)
        costs = [typical([once(command) for _ in range(min(bench.repeats, 3))]) for command in commands]
        figures = (figure for cost in costs for figure in (cost.seconds * 1000, cost.cpu * 1000, cost.peak / 1e6))
        print_row(f"`{line.split()[0]}`", *(f"{figure:.0f}" for figure in figures))
        untimed.discard(line.split()[0])
    bench.project = usual
    if untimed:
        raise SystemExit(f"These verbs are not timed: {', '.join(sorted(untimed))}.")
